package candidates

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// A Form is one that a page served, or the page's controls outside any form.
type Form struct {
	Element  *Location // nil for the controls outside any form
	event    *Event
	action   string // the normalized URL without its query
	isPost   bool
	controls map[string][]*Location
	sources  map[*codecs.Node]*Source
}

// Forms contains the forms that may still be submitted: those of the latest pages.
type Forms struct{ pages [][]*Form }

const (
	maxFormPages     = 12
	maxFormsSearched = 32 // for a control, in a page that has a form in every row
)

func removeQuery(url string) string {
	url, _, _ = strings.Cut(url, "?")
	return url
}

// Add adds the forms of a page.
func (fs *Forms) Add(page *Document) {
	newForm := func() *Form {
		return &Form{event: page.Event, controls: map[string][]*Location{}, sources: map[*codecs.Node]*Source{}}
	}
	forms := []*Form{newForm()}
	var read func(ancestors []*codecs.Node, form *Form)
	read = func(ancestors []*codecs.Node, form *Form) {
		at := Location{Document: page, Ancestors: ancestors}
		switch n := at.Node(); n.Name {
		case "form":
			form = newForm()
			form.Element, form.isPost = at.Retain(), strings.EqualFold(n.Attr("method"), "post")
			form.action = removeQuery(ResolveURL(page.Event.Entity, n.Attr("action")))
			forms = append(forms, form)
		case "input", "select", "textarea", "button":
			if name := cmp.Or(n.Attr("name"), n.Attr("id")); name != "" {
				form.controls[name] = append(form.controls[name], at.Retain())
			}
			return
		}
		for _, child := range at.Node().Children {
			read(append(ancestors, child), form)
		}
	}
	read([]*codecs.Node{page.Root}, forms[0])
	fs.pages = append(fs.pages[max(0, len(fs.pages)-maxFormPages):], forms)
}

// GetControlType returns the type of a control: "select", "textarea", or that of an input.
func GetControlType(n *codecs.Node) string {
	switch n.Name {
	case "input":
		return cmp.Or(strings.ToLower(n.Attr("type")), "text")
	case "button":
		return "submit"
	case "option":
		return "select"
	}
	return n.Name
}

// FindControl returns the latest control that has the name of a request's field, or nil.
func (fs *Forms) FindControl(field *Location) *codecs.Node {
	if field.Depth() > 0 || field.IsKey || field.Section() != "body" && field.Section() != "query" {
		return nil
	}
	for _, page := range slices.Backward(fs.pages) {
		for _, form := range page[:min(len(page), maxFormsSearched)] {
			if controls := form.controls[field.Node().Name]; controls != nil {
				return controls[0].Node()
			}
		}
	}
	return nil
}

// FindSubmitted returns the form from which a request's fields were submitted, or nil.
func (fs *Forms) FindSubmitted(request *Event, fields []*codecs.Node) (best *Form) {
	action, bestScore := removeQuery(NormalizeURL(request.Entity.Origin, request.Entity.Target)), 0
	for _, page := range slices.Backward(fs.pages) {
		for _, form := range page {
			controlCount, score := 0, 0
			for _, field := range fields {
				if form.controls[field.Name] != nil {
					controlCount++
				}
				// An equal token outweighs the plain fields, which every copy of the form shares.
				if form.findServedValue(field) == nil {
					continue
				} else if score += 2; valueclass.IsHighEntropy(field.Text) {
					score += 16
				}
			}
			// A script may submit a form to another URL than its action.
			isScripted := controlCount*2 >= len(fields) && controlCount >= 2 && request.IsUnsafe()
			if controlCount == 0 || form.isPost && !request.IsUnsafe() || form.action != action && !isScripted {
				continue
			}
			if score += controlCount; form.action == action {
				score += 4
			}
			if score > bestScore {
				best, bestScore = form, score
			}
		}
	}
	return best
}

// findServedValue returns where the form has the value of a field: in the control, or in an option.
func (f *Form) findServedValue(field *codecs.Node) *Location {
	for _, control := range f.controls[field.Name] {
		at, n := *control, control.Node()
		switch n.Name {
		case "select":
			if option := findOption(&at, field.Text); option != nil {
				return option
			}
			continue
		case "textarea":
			at.Text = n.Text
		default:
			var hasValue bool
			if at.Text, hasValue = n.Lookup("value"); !hasValue {
				continue
			}
			at.Attr = "value"
		}
		// A browser sends each line break as CR LF.
		if at.Text == field.Text || at.Text == strings.ReplaceAll(field.Text, "\r\n", "\n") {
			return &at
		}
	}
	return nil
}

func findOption(parent *Location, value string) *Location {
	for _, n := range parent.Node().Children {
		text, hasValue := n.Lookup("value")
		if isMatch := n.Name == "option" && (hasValue && text == value || !hasValue && n.Text == value); isMatch || n.Name == "optgroup" {
			at := &Location{Document: parent.Document, Ancestors: append(slices.Clip(parent.Ancestors), n), Text: value}
			if hasValue {
				at.Attr = "value"
			}
			if !isMatch {
				at = findOption(at, value)
			}
			if at != nil {
				return at
			}
		}
	}
	return nil
}

// FindServedSource returns where the value of a field of form was served, or nil: in the latest
// fragment that a script has loaded into the page, or else in the form.
func (fs *Forms) FindServedSource(form *Form, field *codecs.Node) *Source {
	for _, page := range slices.Backward(fs.pages) {
		if fragment := page[0]; fragment.event.Order > form.event.Order && fragment.findServedValue(field) != nil {
			form = fragment
			break
		}
	}
	at := form.findServedValue(field)
	if at == nil {
		return nil
	}
	if form.sources[at.Node()] == nil {
		form.sources[at.Node()] = &Source{Location: at, Field: DescribeField(at), Key: at.Text}
	}
	return form.sources[at.Node()]
}

// HasNumberedHiddenFields reports whether the form has hidden fields whose names differ only in
// a trailing number, as the parts of a split value do.
func (f *Form) HasNumberedHiddenFields() bool {
	counts := map[string]int{}
	for name, controls := range f.controls {
		if GetControlType(controls[0].Node()) == "hidden" && valueclass.IsHighEntropy(controls[0].Node().Attr("value")) {
			stem := strings.TrimRight(name, "0123456789")
			if counts[stem]++; counts[stem] > 1 {
				return f.Element != nil
			}
		}
	}
	return false
}

package correlator

import (
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
)

// findServedFields finds the form that a request submits, and for each field that has the value
// which the form served, that source. A browser would send the live form's values.
func (a *analyzer) findServedFields(r *request, isQueryFixed bool) {
	fields := r.Root.FindChild("body")
	if fields == nil && !isQueryFixed {
		fields = r.Root.FindChild("query")
	}
	if fields == nil {
		return
	}
	form := a.forms.FindSubmitted(r.Event, fields.Children)
	if form == nil {
		return
	}
	if fields.Name == "body" && form.HasNumberedHiddenFields() {
		a.addMerge(r, []*codecs.Node{r.Root, fields}, form.Element)
	}
	for _, field := range fields.Children {
		served := a.forms.FindServedSource(form, field)
		if served == nil || len(field.Children) > 0 || r.skipped[field] {
			continue
		}
		controlType := candidates.GetControlType(served.Node())
		isChoice := controlType == "select" || controlType == "checkbox" || controlType == "radio"
		switch {
		case controlType == "password" || controlType == "file":
		case valueclass.IsRandom(field.Name) && !valueclass.IsHighEntropy(field.Text): // the name is the token
		case controlType == "submit" && (served.Row() == nil || !valueclass.Varies(field.Text)),
			isChoice && !valueclass.Varies(field.Text) && a.findDefaultChoicePath(served) == "",
			controlType == "checkbox" && len(field.Text) == 1 && served.Row() == nil:
			r.skipped[field] = !valueclass.HasDigit(field.Name) // a label, a fixed option or a switch
		case field.Text != "":
			r.served[field] = served
		case controlType == "hidden": // a walk skips empty values
			u := a.newUse(candidates.Location{Document: r.Document, Ancestors: []*codecs.Node{r.Root, fields, field}})
			u.served = served
			u.candidates, r.uses = a.listCandidates(u), append(r.uses, u)
		}
	}
}

// findDefaultChoicePath returns the path to the option or radio button that a page preselects,
// if s is one, and otherwise "".
func (a *analyzer) findDefaultChoicePath(s *candidates.Source) string {
	if !s.IsInPage() || s.Outer != nil || s.Document.Outer != nil {
		return ""
	}
	n, suffix := s.Node(), ""
	if s.Attr != "" {
		suffix = "/@" + s.Attr
	}
	if _, isChecked := n.Lookup("checked"); isChecked && n.Attr("type") == "radio" {
		return "response/body//input[@name=" + codecs.QuoteXPath(n.Attr("name")) + "][@checked]" + suffix
	}
	index := slices.IndexFunc(s.Ancestors, func(n *codecs.Node) bool { return n.Name == "select" })
	if _, isSelected := n.Lookup("selected"); !isSelected || index < 0 {
		return ""
	}
	if _, isMultiple := s.Ancestors[index].Lookup("multiple"); isMultiple {
		return ""
	}
	return a.paths.ElementPath(&candidates.Location{Document: s.Document, Ancestors: s.Ancestors[:index+1]}) + "//option[@selected]" + suffix
}

// isFormDefault reports whether a served value specifies how to do something, and not to which
// record, so that the recorded one serves if the live form lacks it.
func isFormDefault(u *use) bool {
	isInRow := u.served.Row() != nil && u.served.Node().Name != "option"
	if !valueclass.Varies(u.Text) {
		return !isInRow || !isRare(u.Text)
	}
	isEditable := slices.Contains([]string{"text", "textarea", "date", "number", "email"}, candidates.GetControlType(u.served.Node()))
	return !u.field.HasIdentifierName() && !isInRow && (isEditable || len(u.Text) == 1 && u.served.Node().Name != "option")
}

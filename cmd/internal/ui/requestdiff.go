package ui

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// A requestEditor converts between a [requestForm] and the edits of one recorded entity.
type requestEditor struct {
	ctx      *codecs.Context
	recorded *codecs.Entity
	tree     *codecs.Node // of the recorded body, or nil
	root     string       // "request" or "message"
}

// applyEdits returns what a replay sends for constant edits, and its decoded body or nil.
func (e *requestEditor) applyEdits(edits scenario.ConstantEdits) (*codecs.Entity, *codecs.Node, error) {
	var filters []filter.Filter
	for _, pair := range edits.Set {
		path, pathErr := lang.ParsePath(pair.Key)
		value, valueErr := lang.NewScope().Template(pair.Value)
		if err := errors.Join(pathErr, valueErr); err != nil {
			return nil, nil, err
		}
		filters = append(filters, filter.Filter{Path: path, Value: value})
	}
	for _, text := range edits.Remove {
		path, err := lang.ParsePath(text)
		if err != nil {
			return nil, nil, err
		}
		filters = append(filters, filter.Filter{Path: path, Remove: true})
	}
	compiled, err := filter.Compile(e.ctx, e.recorded, filters, filter.Options{})
	if err != nil {
		return nil, nil, err
	}
	var buffer filter.Buffer
	if err := compiled.Resolve(&buffer, new(lang.Env)); err != nil {
		return nil, nil, err
	}
	entity := buffer.Entity()
	tree, _ := decodeTree(e.ctx, entity, nil) // nil if the edits removed the body
	return entity, tree, nil
}

// computeEdits returns the edits that convert the recorded entity into form.
func (e *requestEditor) computeEdits(form requestForm) (diff *treeDiff, err error) {
	diff = new(treeDiff)
	if e.tree != nil && form.HasXML {
		if diff, err = e.computeBodyEdits(form.XML); err != nil {
			return nil, err
		}
	}
	if e.recorded.Type != "" {
		return diff, nil
	}
	header, err := parseHeader(form.Headers)
	if err != nil {
		return nil, err
	}
	if method := strings.TrimSpace(form.Method); method != e.recorded.Method {
		diff.setValue("request/method", method)
	}
	_, target := splitURL(form.URL)
	e.addTargetEdits(diff, target)
	e.addHeaderEdits(diff, header.Without(automaticHeaders...))
	return diff, nil
}

// computeBodyEdits tries the smallest edits first, and returns those that produce the edited tree.
func (e *requestEditor) computeBodyEdits(xml string) (*treeDiff, error) {
	path := e.root + "/body"
	if strings.TrimSpace(xml) == "" {
		return &treeDiff{ConstantEdits: scenario.ConstantEdits{Remove: []string{path}}}, nil
	}
	edited, err := codecs.ParseXML([]byte(xml))
	if err != nil {
		return nil, fmt.Errorf("invalid XML in the body: %w", err)
	}
	if isEqualTree(e.tree, edited) {
		return new(treeDiff), nil
	}
	plain, err := e.recorded.Inflated()
	if err != nil {
		return nil, err
	}
	encoded := *plain
	if encoded.Body, err = e.ctx.Encode(plain, edited); err != nil {
		return nil, fmt.Errorf("cannot encode the body as %s: %w", e.tree.Attr("codec"), err)
	}
	expected, _ := decodeTree(e.ctx, &encoded, nil) // nil for a codec that needs the previous messages
	for _, replacesLeaves := range []bool{false, true} {
		diff := &treeDiff{replacesLeaves: replacesLeaves}
		if !diff.canUpdate(e.tree, edited) {
			continue
		}
		diff.updateNode(e.tree, edited, path)
		if expected == nil && len(encoded.Body) > 0 {
			return diff, nil
		}
		if _, actual, err := e.applyEdits(diff.ConstantEdits); err == nil && actual != nil && expected != nil && isEqualTree(actual, expected) {
			return diff, nil
		}
	}
	if !utf8.Valid(encoded.Body) {
		return nil, errors.New("the change to the root element cannot be stored as an edit; change only what is inside it")
	}
	diff := &treeDiff{addedNodes: slices.Collect(edited.All())}
	diff.setValue(e.root+"/text", string(encoded.Body))
	return diff, nil
}

// addTargetEdits edits single segments and parameters if that is possible, and else the entire target.
func (e *requestEditor) addTargetEdits(diff *treeDiff, target string) {
	if target == e.recorded.Target {
		return
	}
	listSegments := func(view *codecs.Node) *codecs.Node {
		return codecs.Element("request", slices.DeleteFunc(slices.Clone(view.Children), func(n *codecs.Node) bool { return n.Name != "segment" })...)
	}
	recorded, edited := codecs.BuildView(e.recorded, nil), codecs.BuildView(&codecs.Entity{From: session.Client, Target: target}, nil)
	var parts treeDiff
	parts.updateFields(listSegments(recorded), listSegments(edited), "request")
	parts.updateFields(recorded.FindChild("query"), edited.FindChild("query"), "request/query")
	if actual, _, err := e.applyEdits(parts.ConstantEdits); err == nil && len(parts.Set)+len(parts.Remove) > 0 {
		view := codecs.BuildView(actual, nil)
		if isEqualTree(listSegments(view), listSegments(edited)) && hasSameFields(view.FindChild("query"), edited.FindChild("query")) {
			diff.Set, diff.Remove = append(diff.Set, parts.Set...), append(diff.Remove, parts.Remove...)
			return
		}
	}
	diff.setValue("request/url", target)
}

// hasSameFields ignores the order of different names, as a new parameter is appended.
func hasSameFields(a, b *codecs.Node) bool {
	sortByName := func(n *codecs.Node) []*codecs.Node {
		return slices.SortedStableFunc(slices.Values(n.Children), func(x, y *codecs.Node) int { return strings.Compare(x.Name, y.Name) })
	}
	return slices.EqualFunc(sortByName(a), sortByName(b), isEqualTree)
}

// addHeaderEdits edits single cookies, so that the others still originate from the cookie jar.
func (e *requestEditor) addHeaderEdits(diff *treeDiff, header session.Header) {
	getSection := func(header session.Header, name string) *codecs.Node {
		if name == "header" {
			header = header.Without("Cookie")
		}
		section := codecs.BuildView(&codecs.Entity{From: session.Client, Header: header}, nil).FindChild(name)
		for _, child := range section.Children {
			child.Text = strings.TrimSpace(child.Text)
		}
		return section
	}
	recorded, firstNew := e.recorded.Header.Without(automaticHeaders...), len(diff.Set)
	for _, name := range []string{"header", "cookie"} {
		diff.updateFields(getSection(recorded, name), getSection(header, name), "request/"+name)
	}
	// A new header is sent in the letter case in which it was typed.
	for i := firstNew; i < len(diff.Set); i++ {
		for _, field := range header {
			if diff.Set[i].Key == "request/header/"+strings.ToLower(field.Name) && recorded.Get(field.Name) == "" {
				diff.Set[i].Key = "request/header/" + field.Name
			}
		}
	}
}

// updateFields compares two flat lists, pairing the fields of one name in order.
func (d *treeDiff) updateFields(recorded, edited *codecs.Node, path string) {
	unpaired := map[string]*codecs.Node{}
	for step, child := range recorded.Steps() {
		unpaired[step] = child
	}
	for step, child := range edited.Steps() {
		if previous := unpaired[step]; previous == nil || previous.Text != child.Text {
			d.setValue(path+"/"+step, child.Text)
		}
		delete(unpaired, step)
	}
	for step := range recorded.Steps() {
		if unpaired[step] != nil {
			d.Remove = append(d.Remove, path+"/"+step)
		}
	}
}

// checkConstants rejects edits that would store a recorded secret in the scenario, or send the
// recorded text of a correlated value.
func (e *requestEditor) checkConstants(diff *treeDiff, file *scenarioFile, id scenario.StepID) error {
	subject := lang.NewSubject(e.ctx, e.recorded)
	replacesTarget := slices.ContainsFunc(diff.Set, func(p scenario.Pair) bool { return p.Key == "request/url" })
	for _, pair := range file.listTemplates(id) {
		path, err := lang.ParsePath(pair.Key)
		if err != nil {
			return err
		}
		if replacesTarget && (strings.HasPrefix(pair.Key, "request/segment") || strings.HasPrefix(pair.Key, "request/query")) {
			return fmt.Errorf("this URL would replace the dynamic value at %s with its recorded text; change single segments or parameters", pair.Key)
		}
		for _, ref := range path.Select(subject) {
			if slices.ContainsFunc(diff.addedNodes, func(n *codecs.Node) bool { return n.Name == ref.Node.Name && n.Text != "" && n.Text == ref.Node.Text }) {
				return fmt.Errorf("%s is dynamic, and a moved or copied <%s> would be sent with its recorded text; leave it in its position, or give the copy another value", pair.Key, ref.Node.Name)
			}
		}
	}
	scrubber := redact.NewScrubber(file.recording, file.binder)
	for _, pair := range diff.Set {
		if isFragment := strings.HasSuffix(pair.Key, "::node()") || pair.Key == e.root+"/text" || pair.Key == "request/url"; isFragment && scrubber.Scrub(pair.Value) != pair.Value {
			return fmt.Errorf("the edit of %s would store a secret in the scenario; leave the element that contains it in its position", pair.Key)
		}
	}
	return nil
}

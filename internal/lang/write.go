package lang

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/zerocopy"
)

// ErrNoMatch is returned when the path of an edit matches nothing.
var ErrNoMatch = errors.New("the path matches nothing")

// Stages returns the stages that follow the path's XPath expression.
func (p *Path) Stages() Stages { return p.stages }

// Renames reports whether the XPath ends in /name(), and so addresses a key.
func (p *Path) Renames() bool { return p.xpath != nil && p.xpath.names }

// FieldName returns the name of the header that the path addresses, as written.
func (p *Path) FieldName() string { return p.field }

// Part returns the child of the root that the path selects, ignoring stages: "text", "body", "url"
// and so on. It returns "" for a deeper path.
func (p *Path) Part() string {
	if p.xpath == nil {
		return "text"
	}
	if s := p.xpath.simple; s != nil && len(s.steps) == 2 && s.steps[1].isPlain() && s.attr == "" && !p.xpath.names {
		return s.steps[1].name
	}
	return ""
}

// CheckWritable returns an error if the path can only be read.
func (p *Path) CheckWritable() error {
	if p.xpath != nil && p.xpath.trees {
		return errors.New("xml() is read-only")
	}
	for _, st := range p.stages {
		if st.kind == linkStage || st.kind == highestStage || st.kind == allStage || st.kind == onlyStage {
			return fmt.Errorf("the path stage >> %s is read-only", st.source)
		}
	}
	return nil
}

// Locations returns the nodes of s.View() for which the path's stages have a match. If there is
// none and create is set, it adds the node to the view, provided that the path determines its
// position.
func (p *Path) Locations(s *Subject, create bool) []codecs.Ref {
	if p.xpath == nil {
		return nil
	}
	return p.xpath.findLocations(s, p.stages, create)
}

func (sel *selector) findLocations(s *Subject, stages Stages, create bool) []codecs.Ref {
	all := sel.listRefs(s.getIndex(true))
	matched := slices.DeleteFunc(slices.Clone(all), func(ref codecs.Ref) bool { return !stages.hasMatch(s, zerocopy.ToBytes(sel.getValue(ref))) })
	switch {
	case len(matched) > 0 || !create:
		return matched
	case len(all) > 0:
		return all[:1] // the stages may create the missing value inside it
	case len(stages) > 0 || sel.names || sel.simple == nil:
		return nil
	}
	ref, ok := sel.simple.create(s.View())
	if !ok {
		return nil
	}
	s.fullIndex = nil
	return []codecs.Ref{ref}
}

// create adds the elements that the path names and the view lacks.
func (p *simplePath) create(view *codecs.Node) (codecs.Ref, bool) {
	if len(p.steps) < 2 || p.steps[0].name != view.Name || slices.ContainsFunc(p.steps, func(s step) bool { return s.descendant || s.any }) {
		return codecs.Ref{}, false
	}
	at := view
	var parent, added *codecs.Node // attached only after every step has succeeded
	for i, st := range p.steps[1:] {
		same := slices.DeleteFunc(slices.Clone(at.Children), func(child *codecs.Node) bool { return !st.matchesNode(child) })
		ordinal := int(max(st.index, 1))
		if ordinal <= len(same) {
			at = same[ordinal-1]
			continue
		}
		if ordinal > len(same)+1 || at.Text != "" || i == 0 && st.name != "segment" {
			return codecs.Ref{}, false
		}
		child := codecs.Element(st.name)
		for _, a := range st.attrs {
			child.Set(a.name, a.value)
		}
		if added == nil {
			parent, added = at, child
		} else {
			at.Add(child)
		}
		at = child
	}
	if added != nil {
		parent.Add(added).Span = codecs.Span{}
	}
	if p.attr != "" {
		at.Set(p.attr, "")
	}
	return codecs.Ref{Node: at, Attr: p.attr}, true
}

func (s *step) matchesNode(n *codecs.Node) bool {
	return !n.IsText && (s.any || n.Name == s.name) && !slices.ContainsFunc(s.attrs, func(test attrTest) bool {
		value, ok := n.Lookup(test.name)
		return !ok || !test.matches(zerocopy.ToBytes(value))
	})
}

// Remove deletes elements and attributes from a tree.
func Remove(root *codecs.Node, refs []codecs.Ref) {
	removed := map[*codecs.Node]bool{}
	for _, ref := range refs {
		if ref.Attr == "" {
			removed[ref.Node] = true
		} else {
			ref.Node.Attrs = slices.DeleteFunc(ref.Node.Attrs, func(a codecs.Attr) bool { return a.Name == ref.Attr })
		}
	}
	for n := range root.All() {
		n.Children = slices.DeleteFunc(n.Children, func(child *codecs.Node) bool { return removed[child] })
	}
}

// Rename changes the name of an element or attribute.
func Rename(ref codecs.Ref, name string) {
	if ref.Attr == "" {
		ref.Node.Name = name
	} else if i := slices.IndexFunc(ref.Node.Attrs, func(a codecs.Attr) bool { return a.Name == ref.Attr }); i >= 0 {
		ref.Node.Attrs[i].Name = name
	}
}

// StagesFrom converts the entire path to stages over a text that replaces one of the view's
// elements, such as "request/body", and is decoded with codec.
func (p *Path) StagesFrom(element, codec string) (Stages, error) {
	below, ok := strings.CutPrefix(strings.TrimPrefix(splitStages(p.source)[0], "/"), element)
	if !ok {
		return nil, fmt.Errorf("the path must start with %s", element)
	}
	st, err := parseStage(codec + below)
	return append(Stages{st}, p.stages...), err
}

// Locate returns the byte range in text that the first stage selects, if that range can be
// replaced in place and the remaining stages match in it. s is the entity that contains text.
func (stages Stages) Locate(s *Subject, text []byte) (span codecs.Span, ok bool) {
	switch st := stages[0]; st.kind {
	case unquoteStage:
		return codecs.Span{End: int32(len(text)), Escaping: st.escaping}, stages.hasMatch(s, text)
	case bytesStage:
		if st.end <= len(text) {
			span = codecs.Span{Start: int32(st.start), End: int32(st.end), Escaping: codecs.Verbatim}
		}
	case regexStage:
		for span := range st.matches(text) {
			if stages[1:].hasMatch(s, text[span.Start:span.End]) {
				return span, true
			}
		}
	case codecStage:
		inner := s.getNested(st.codec, text)
		if refs := st.selector.findLocations(inner, stages[1:], false); len(refs) > 0 && !st.selector.names && bytes.Equal(inner.doc.Source, text) {
			span = refs[0].Span()
		}
	}
	return span, span.Escaping != nil
}

// Write returns text with the value that the stages select replaced by value, and each enclosing
// layer re-encoded. If remove is set, the selected value is deleted instead.
func (stages Stages) Write(s *Subject, text, value []byte, remove bool) ([]byte, error) {
	if len(stages) == 0 {
		return value, nil
	}
	st, rest := stages[0], stages[1:]
	if st.kind == codecStage {
		return st.writeTree(s, text, rest, value, remove)
	}
	span, ok := stages.Locate(s, text)
	if !ok {
		return nil, ErrNoMatch
	}
	inner, err := rest.Write(s, span.Escaping.Unescape(nil, text[span.Start:span.End]), value, remove)
	out := span.Escaping.Escape(slices.Clone(text[:span.Start]), inner)
	return append(out, text[span.End:]...), err
}

func (st *stage) writeTree(s *Subject, text []byte, rest Stages, value []byte, remove bool) ([]byte, error) {
	inner := s.getNested(st.codec, text)
	d, err := inner.Document()
	if err != nil {
		return nil, err
	}
	refs := st.selector.findLocations(inner, rest, !remove)
	if len(refs) == 0 {
		return nil, ErrNoMatch
	}
	if remove && len(rest) == 0 {
		Remove(d.Root, refs)
		return s.ctx.Encode(inner.entity, d.Root)
	}
	if value, err = rest.Write(s, zerocopy.ToBytes(st.selector.getValue(refs[0])), value, remove); err != nil {
		return nil, err
	}
	if st.selector.names {
		Rename(refs[0], string(value))
		return s.ctx.Encode(inner.entity, d.Root)
	}
	return s.ctx.Edit(inner.entity, d, []codecs.Edit{{At: refs[0], Value: string(value)}})
}

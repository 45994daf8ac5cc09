package lang

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A RowPruner builds the tree of a list without the rows that cannot be the one searched for. It
// is safe for concurrent use.
type RowPruner struct {
	// steps are those below the root. The last one is row.
	steps []step
	row   step
	// depth is that of the rows below the root, or 0 if they may be at any depth.
	depth int
	// countsElements is set if a step has an index.
	countsElements bool
	// childNames are the children of a row that are read, or nil for all.
	childNames []string
	// testedAttrs are the attributes that the path of the rows tests. Nothing else outside a row is read.
	testedAttrs []string
}

// NewRowPruner returns a pruner for the elements that rows selects, of which only cells are read.
// It returns nil if their values could depend on other rows or on annotations.
func NewRowPruner(rows *Path, cells []*RelativePath) *RowPruner {
	if len(rows.stages) > 0 || rows.xpath == nil || rows.xpath.simple == nil {
		return nil
	}
	steps := rows.xpath.simple.steps
	if !rows.xpath.simple.scannable || !rows.xpath.simple.isBelowBody() {
		return nil
	}
	p := &RowPruner{steps: steps[2:], row: steps[len(steps)-1]}
	if !slices.ContainsFunc(steps, func(s step) bool { return s.descendant }) {
		p.depth = len(steps) - 2
	}
	for _, s := range steps {
		p.countsElements = p.countsElements || s.index != 0
		for _, test := range s.attrs {
			p.testedAttrs = append(p.testedAttrs, test.name)
		}
	}
	// An index counts rows that would be pruned, unless it is at a fixed depth above them.
	countsRows := func(s step) bool { return s.index != 0 && (s.any || p.row.any || s.name == p.row.name) }
	if p.row.index != 0 || p.depth == 0 && slices.ContainsFunc(steps, countsRows) {
		return nil
	}
	readsAllChildren := p.depth == 0
	for _, cell := range cells {
		switch steps := cell.steps.steps; {
		case cell.parentCount > 0 || cell.function == "xml()":
			return nil
		case len(steps) == 0 || steps[0].descendant || steps[0].any:
			readsAllChildren = true
		default:
			p.childNames = append(p.childNames, steps[0].name)
		}
	}
	if readsAllChildren {
		p.childNames = nil
	}
	return p
}

// ListNeedles returns texts of which an element has at least one, in its text or in an attribute value,
// if a value of the path from that element contains part. It returns nil if there are no such texts.
func (p *RelativePath) ListNeedles(part string) []string {
	needles := []string{part}
	for _, st := range p.stages {
		switch {
		case st.kind == regexStage, st.kind == bytesStage:
		case st.isURLComponent && !strings.Contains(part, " "):
			needles = append(needles, "%")
		default:
			return nil
		}
	}
	if p.function == "name()" {
		return nil
	}
	return needles
}

// Prune returns a subject for the entity of s that has at least the rows whose text, or an attribute
// value, contains one of needles. It builds no nodes for other rows.
// It returns s if the codec cannot scan, or fails.
func (p *RowPruner) Prune(s *Subject, needles []string) *Subject {
	walker := s.getWalker()
	if walker == nil {
		return s
	}
	v := rowVisitors.Get().(*rowVisitor)
	defer rowVisitors.Put(v)
	v.pruner, v.walker, v.source, v.needles, v.depth, v.rowDepth = p, walker, s.Text(), needles, 0, 0
	root, err := codecs.Build(nil, v) // Build would copy its source, of which few values are kept
	v.source, v.builder = nil, nil
	if err != nil {
		return s
	}
	root.Name = "body"
	pruned := NewSubject(s.ctx, s.inflated)
	pruned.Use(&codecs.Document{Root: root, Codec: s.codec, Source: s.Text()})
	return pruned
}

// A rowVisitor passes a walk on to a builder. It buffers the events of each row that the walker
// does not omit until its end.
type rowVisitor struct {
	pruner  *RowPruner
	walker  codecs.Walker
	source  []byte
	builder codecs.Visitor
	needles []string

	depth    int
	rowDepth int // of the buffered row, or 0
	// passedTests has a bit for each attribute test that the buffered element passes.
	passedTests uint8
	events      []rowEvent
	// The events' strings, one after another. texts is thus the string value of the row.
	names, values, texts []byte
}

type rowEvent struct {
	kind                 eventKind
	nameSize, stringSize int32
}

type eventKind uint8

const (
	openEvent eventKind = iota
	attrEvent
	textEvent
	closeEvent
)

var rowVisitors = sync.Pool{New: func() any { return new(rowVisitor) }}

// Walk implements [codecs.Walker] for v.source.
func (v *rowVisitor) Walk(_ []byte, builder codecs.Visitor) error {
	v.builder = builder
	return v.walker.Walk(v.source, v)
}

// GetNeedles implements [codecs.PruningVisitor].
func (v *rowVisitor) GetNeedles() []string { return v.needles }

// CanOmitChildren implements [codecs.PruningVisitor].
func (v *rowVisitor) CanOmitChildren() bool {
	p := v.pruner
	return v.endAttributes() != codecs.Stop && v.rowDepth == 0 && (p.depth == v.depth+1 || p.depth == 0 && !p.countsElements)
}

// hasNeedle reports whether the buffered row has a needle.
func (v *rowVisitor) hasNeedle() bool {
	return slices.ContainsFunc(v.needles, func(needle string) bool {
		return bytes.Contains(v.texts, zerocopy.ToBytes(needle)) || bytes.Contains(v.values, zerocopy.ToBytes(needle))
	})
}

// isOffPath reports whether an element outside the rows certainly is no row and contains none.
func (p *RowPruner) isOffPath(name []byte, depth int) bool {
	return p.depth > 0 && (depth > p.depth || !p.steps[depth-1].any && p.steps[depth-1].name != string(name))
}

func (p *RowPruner) mayBeRow(name []byte, depth int) bool {
	return (p.depth == 0 || p.depth == depth) && (p.row.any || p.row.name == string(name))
}

func (v *rowVisitor) Open(name []byte) codecs.VisitAction {
	if v.endAttributes() == codecs.Stop {
		return codecs.Stop
	}
	p := v.pruner
	if v.rowDepth > 0 && v.depth == v.rowDepth && p.childNames != nil && !slices.Contains(p.childNames, string(name)) {
		return codecs.Skip
	}
	if v.rowDepth == 0 && p.isOffPath(name, v.depth+1) {
		return codecs.Skip
	}
	v.depth++
	if v.rowDepth == 0 {
		if !p.mayBeRow(name, v.depth) {
			return v.builder.Open(name)
		}
		v.rowDepth, v.passedTests = v.depth, 0
		v.events, v.names, v.values, v.texts = v.events[:0], v.names[:0], v.values[:0], v.texts[:0]
	}
	v.events, v.names = append(v.events, rowEvent{openEvent, int32(len(name)), 0}), append(v.names, name...)
	return codecs.Continue
}

func (v *rowVisitor) Attr(name []byte, value codecs.Token) codecs.VisitAction {
	if v.rowDepth == 0 {
		if !slices.Contains(v.pruner.testedAttrs, string(name)) {
			return codecs.Continue
		}
		return v.builder.Attr(name, value)
	}
	start := len(v.values)
	v.names, v.values = append(v.names, name...), value.AppendText(v.values)
	v.events = append(v.events, rowEvent{attrEvent, int32(len(name)), int32(len(v.values) - start)})
	for i := 0; v.depth == v.rowDepth && i < len(v.pruner.row.attrs); i++ {
		if test := &v.pruner.row.attrs[i]; test.name == string(name) && test.matches(v.values[start:]) {
			v.passedTests |= 1 << i
		}
	}
	return codecs.Continue
}

// endAttributes stops buffering an element that fails an attribute test, since rows may be inside it.
func (v *rowVisitor) endAttributes() codecs.VisitAction {
	if v.rowDepth > 0 && int(v.passedTests) != 1<<len(v.pruner.row.attrs)-1 {
		return v.flushRow()
	}
	return codecs.Continue
}

func (v *rowVisitor) Text(value codecs.Token) codecs.VisitAction {
	if v.endAttributes() == codecs.Stop {
		return codecs.Stop
	}
	if v.rowDepth == 0 {
		return codecs.Continue
	}
	start := len(v.texts)
	v.texts = value.AppendText(v.texts)
	v.events = append(v.events, rowEvent{textEvent, 0, int32(len(v.texts) - start)})
	return codecs.Continue
}

func (v *rowVisitor) Close() codecs.VisitAction {
	if v.endAttributes() == codecs.Stop {
		return codecs.Stop
	}
	v.depth--
	if v.rowDepth == 0 {
		return v.builder.Close()
	}
	v.events = append(v.events, rowEvent{kind: closeEvent})
	if v.depth >= v.rowDepth {
		return codecs.Continue
	}
	if v.hasNeedle() {
		return v.flushRow()
	}
	v.rowDepth = 0
	return codecs.Continue
}

// flushRow passes the buffered events to the builder.
func (v *rowVisitor) flushRow() (action codecs.VisitAction) {
	names, values, texts := v.names, v.values, v.texts
	v.rowDepth = 0
	for _, e := range v.events {
		switch e.kind {
		case openEvent:
			action = v.builder.Open(names[:e.nameSize])
		case attrEvent:
			action, values = v.builder.Attr(names[:e.nameSize], codecs.Token{Raw: values[:e.stringSize]}), values[e.stringSize:]
		case textEvent:
			action, texts = v.builder.Text(codecs.Token{Raw: texts[:e.stringSize]}), texts[e.stringSize:]
		case closeEvent:
			action = v.builder.Close()
		}
		if action == codecs.Stop {
			break
		}
		names = names[e.nameSize:]
	}
	return action
}

package filter

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// An encoding is a tree that is encoded for each send, with that send's values.
type encoding struct {
	entity  *codecs.Entity
	doc     *codecs.Document
	targets []*target
	values  []rope
	// positions are those of the targets in document order. They are set only if one
	// is renamed, which requires a copy of the tree.
	positions   []int
	fixedLayout *fixedLayout
}

// encodePerSend returns the rope that encodes the tree for each send, with the
// sender's context.
func (b *bodyMapper) encodePerSend(targets []*target, textEdits []edit) (rope, error) {
	e := &encoding{entity: b.plain, doc: b.doc, targets: targets}
	for _, t := range targets {
		value, err := b.compileTargetValue(t)
		if err != nil {
			return nil, err
		}
		e.values = append(e.values, value)
	}
	if slices.ContainsFunc(targets, func(t *target) bool { return t.isName }) {
		order := indexNodes(b.doc.Root)
		for _, t := range targets {
			e.positions = append(e.positions, order[t.ref.Node])
		}
	} else if !b.stateful {
		e.fixedLayout = e.probeFixedLayout(b.ctx)
	}
	splices, err := b.applyDeferredEdits(b.plain.Body, newComputed(e.render), textEdits)
	if err != nil {
		return nil, err
	}
	return splices[0].with, nil
}

func (e *encoding) render(dst []byte, b *Buffer, env *Env) (_ []byte, err error) {
	// The values are rendered once, one after another.
	texts, ends := b.acquireScratch(), make([]int, 0, 16)
	defer func() { b.releaseScratch(texts) }()
	for _, value := range e.values {
		if texts, err = value.append(texts, b, env); err != nil {
			return dst, err
		}
		ends = append(ends, len(texts))
	}
	if out, ok := e.fixedLayout.append(dst, texts, ends); ok {
		return out, nil
	}
	body, err := e.encode(b.getContext(), texts, ends)
	return append(dst, body...), err
}

func (e *encoding) encode(ctx *codecs.Context, texts []byte, ends []int) ([]byte, error) {
	edits := make([]codecs.Edit, len(ends))
	start := 0
	for i, end := range ends {
		edits[i], start = codecs.Edit{At: e.targets[i].ref, Value: string(texts[start:end])}, end
	}
	if e.positions == nil {
		return ctx.Edit(e.entity, e.doc, edits)
	}
	nodes := slices.Collect(e.doc.Root.Clone().All())
	for i, t := range e.targets {
		t.set(codecs.Ref{Node: nodes[e.positions[i]], Attr: t.ref.Attr}, edits[i].Value)
	}
	return ctx.Encode(e.entity, nodes[0])
}

// A fixedLayout avoids the encoder in the usual case: tokens of the same length as the
// recorded ones, which change no length field.
type fixedLayout struct {
	body    []byte
	offsets []int // of each value in body
	ends    []int // of each value among the texts
}

// minTokenLength is the length from which a probe value is distinguishable from the surrounding bytes.
const minTokenLength = 8

// isPlainToken reports whether no format escapes text or parses it as a number.
func isPlainToken(text []byte) bool {
	return len(text) >= minTokenLength && !slices.ContainsFunc(text, func(c byte) bool { return !valueclass.InToken(c) && c != '.' }) &&
		slices.ContainsFunc(text, func(c byte) bool { return valueclass.IsAlnum(c) && !valueclass.IsDigit(c) && c|0x20 != 'e' })
}

// probeFixedLayout finds the values' offsets in the encoder's output. It returns nil unless
// two probes show that the values are copied verbatim and change no other byte.
func (e *encoding) probeFixedLayout(ctx *codecs.Context) *fixedLayout {
	s := new(fixedLayout)
	var first, second []byte
	for i, t := range e.targets {
		size := len(t.ref.Value())
		if !isPlainToken([]byte(t.ref.Value())) {
			return nil
		}
		first = append(first, ("Q" + strconv.Itoa(i) + strings.Repeat("qZ", size))[:size]...)
		second = append(second, ("w" + strconv.Itoa(i) + strings.Repeat("-7_.K", size))[:size]...)
		s.ends = append(s.ends, len(first))
	}
	var err error
	if s.body, err = e.encode(ctx, first, s.ends); err != nil {
		return nil
	}
	start := 0
	for _, end := range s.ends {
		if bytes.Count(s.body, first[start:end]) != 1 {
			return nil
		}
		s.offsets, start = append(s.offsets, bytes.Index(s.body, first[start:end])), end
	}
	expected, err := e.encode(ctx, second, s.ends)
	if actual, _ := s.append(nil, second, s.ends); err != nil || !bytes.Equal(actual, expected) {
		return nil
	}
	return s
}

// append appends the body with the texts at their offsets, if their lengths match.
func (s *fixedLayout) append(dst, texts []byte, ends []int) ([]byte, bool) {
	if s == nil || !slices.Equal(ends, s.ends) {
		return dst, false
	}
	out, start := append(dst, s.body...), 0
	for i, end := range ends {
		if !isPlainToken(texts[start:end]) {
			return dst, false
		}
		copy(out[len(dst)+s.offsets[i]:], texts[start:end])
		start = end
	}
	return out, true
}

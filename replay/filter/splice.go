package filter

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sort"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
)

// An edit is a filter relative to one text: a header's value, the target, the plain
// body, or a value nested in one of these. With neither stages nor a span, it replaces
// the complete text.
type edit struct {
	*Filter
	stages         lang.Stages // from the text to the value
	selectEscaping escapeSelector

	// span, if it has an Escaping, is the known location of the edit, and innerStages continue
	// from there. The stages are then used only if that span overlaps another; they may be nil.
	span        codecs.Span
	innerStages lang.Stages
}

func (e *edit) replacesAll() bool { return len(e.stages) == 0 && e.span.Escaping == nil }

// A splice replaces text[start:end] with a rope.
type splice struct {
	start, end int
	with       rope
}

// applySplices returns text with its splices, which are in order.
func applySplices(text []byte, splices []splice) rope {
	var ropes []rope
	done := 0
	for _, s := range splices {
		ropes = append(ropes, newLiteral(text[done:s.start]), s.with.withFallback(text[s.start:s.end]))
		done = s.end
	}
	return concatRopes(append(ropes, newLiteral(text[done:]))...)
}

// A spanEdits is one span of a text, with the edits inside it.
type spanEdits struct {
	span  codecs.Span
	edits []edit
}

// mapSplices maps edits onto a text. An edit without a span of its own is deferred: it is
// applied at each send, by following its stages in the output of the others.
func (c *compiler) mapSplices(text []byte, edits []edit) ([]splice, error) {
	for i, e := range slices.Backward(edits) {
		if e.replacesAll() {
			var value rope
			if !e.Remove {
				value = e.compileValue(text, e.selectEscaping)
			}
			return c.applyDeferredEdits(text, value, edits[i+1:])
		}
	}
	var groups []spanEdits // ordered by offset
	var deferred []edit
	for _, e := range edits {
		inner := edit{Filter: e.Filter, stages: e.innerStages, selectEscaping: e.selectEscaping}
		span := e.span
		if span.Escaping == nil {
			if inner.stages = e.stages[1:]; !e.Remove {
				span, _ = e.stages.Locate(c.subject, text)
			}
		}
		i, same := slices.BinarySearchFunc(groups, span, func(s spanEdits, span codecs.Span) int { return cmp.Compare(s.span.Start, span.Start) })
		switch {
		case span.Escaping != nil && same && groups[i].span == span:
			groups[i].edits = append(groups[i].edits, inner)
		case span.Escaping != nil && !same && (i == 0 || groups[i-1].span.End <= span.Start) && (i == len(groups) || span.End <= groups[i].span.Start):
			groups = slices.Insert(groups, i, spanEdits{span, []edit{inner}})
		case len(e.stages) == 0:
			return nil, e.wrapError(errors.New("it overlaps another change; set the two in one template"))
		default:
			if _, err := e.stages.Write(c.subject, text, []byte("0"), e.Remove); errors.Is(err, lang.ErrNoMatch) {
				return nil, c.newNoMatchError(e.Filter)
			}
			deferred = append(deferred, e)
		}
	}
	var all []splice
	for _, s := range groups {
		inner, err := c.mapEscapedSplices(text[s.span.Start:s.span.End], s.span.Escaping, s.edits)
		if err != nil {
			return nil, err
		}
		for _, sp := range inner {
			all = append(all, splice{sp.start + int(s.span.Start), sp.end + int(s.span.Start), sp.with})
		}
	}
	if len(deferred) > 0 {
		return c.applyDeferredEdits(text, applySplices(text, all), deferred)
	}
	return all, nil
}

// mapEscapedSplices maps edits onto the unescaped text of raw, and returns splices of raw.
// Where the escaping allows it, the rest of raw keeps its recorded encoding.
func (c *compiler) mapEscapedSplices(raw []byte, escaping *codecs.Escaping, edits []edit) ([]splice, error) {
	text := escaping.Unescape(nil, raw)
	inner, err := c.mapSplices(text, edits)
	if err != nil || escaping == codecs.Verbatim {
		return inner, err
	}
	outer := make([]splice, len(inner))
	for i, s := range inner {
		if s.start == 0 && s.end == len(text) {
			return []splice{{0, len(raw), s.with.escape(escaping.Escape)}}, nil
		}
		start, end := findRawOffset(raw, text, escaping, s.start), findRawOffset(raw, text, escaping, s.end)
		if start < 0 || end < 0 {
			return []splice{{0, len(raw), applySplices(text, inner).escape(escaping.Escape)}}, nil
		}
		outer[i] = splice{start, end, s.with.escape(escaping.Escape)}
	}
	return outer, nil
}

// findRawOffset returns the offset in raw that corresponds to offset in its unescaped text, or -1.
func findRawOffset(raw, text []byte, e *codecs.Escaping, offset int) int {
	switch {
	case e.NeedsCompleteText:
		return -1
	case bytes.Equal(raw, text):
		return offset
	}
	var scratch []byte
	unescapeRaw := func(raw []byte) []byte {
		scratch = e.Unescape(scratch[:0], raw)
		return scratch
	}
	// A partial escape sequence decodes longer than a complete one, so the search is approximate.
	const longestSequence = 16
	near := sort.Search(len(raw), func(i int) bool { return len(unescapeRaw(raw[:i])) >= offset })
	for step := range 2 * longestSequence {
		i := near + (step+1)/2*(step%2*2-1)
		if i >= 0 && i <= len(raw) && bytes.Equal(unescapeRaw(raw[:i]), text[:offset]) && bytes.Equal(unescapeRaw(raw[i:]), text[offset:]) {
			return i
		}
	}
	return -1
}

// applyDeferredEdits returns the one splice that replaces text by base with the deferred edits applied.
func (c *compiler) applyDeferredEdits(text []byte, base rope, deferred []edit) ([]splice, error) {
	for _, e := range deferred {
		if len(e.stages) == 0 {
			return nil, e.wrapError(errors.New("it is within a text that another change replaces; set the two in one template"))
		}
		var value rope
		if !e.Remove {
			value = e.compileValue(nil, e.selectEscaping)
		}
		old, isConstant := base.getConstant()
		if with, ok := value.getConstant(); ok && isConstant {
			changed, err := e.stages.Write(c.subject, old, with, e.Remove)
			if err != nil {
				return nil, e.wrapError(err)
			}
			base = newLiteral(changed)
			continue
		}
		base = base.withFallback(text).transform(func(dst, text []byte, b *Buffer, env *Env) ([]byte, error) {
			with, err := value.append(nil, b, env)
			if errors.Is(err, errOptional) {
				return append(dst, text...), nil
			} else if err != nil {
				return dst, err
			}
			if text, err = e.stages.Write(lang.NewSubject(b.getContext(), b.m.recorded), text, with, e.Remove); err != nil {
				return dst, e.wrapError(err)
			}
			return append(dst, text...), nil
		})
	}
	return []splice{{0, len(text), base}}, nil
}

// applyEdits returns the rope for raw with the edits applied.
func (c *compiler) applyEdits(raw []byte, escaping *codecs.Escaping, edits []edit) (rope, error) {
	if len(edits) == 0 {
		return newLiteral(raw), nil
	}
	splices, err := c.mapEscapedSplices(raw, escaping, edits)
	return applySplices(raw, splices), err
}

// newWriteOnlyEscaping returns the escaping of a text that is read verbatim, but cannot contain every byte.
func newWriteOnlyEscaping(escape escaper) *codecs.Escaping {
	return &codecs.Escaping{Escape: escape, Unescape: codecs.Verbatim.Unescape}
}

package filter

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/formats/form"
	"github.com/reprise/reprise/internal/formats/url"
	"github.com/reprise/reprise/internal/lang"
)

// A targetEdit changes a part of the request's target: the url, the path, the query,
// or one entry of the last two.
type targetEdit struct {
	edit
	part string
	at   *entry
}

var (
	urlPartPath = regexp.MustCompile(`^/?request/(segment|query/|path$)`)
	// pathStages select the path of a target.
	pathStages = lang.MustParsePath("request/url >> regex('^[^?]*')").Stages()

	targetEscaping = newWriteOnlyEscaping(func(dst, text []byte) []byte { return lang.AppendTarget(dst, text, "#") })
	pathEscaping   = newWriteOnlyEscaping(func(dst, text []byte) []byte { return lang.AppendTarget(dst, text, "?") })
)

// splitTarget returns segments and query fields, still escaped. A field's value
// keeps its equals sign, since it may have none.
func splitTarget(target string) (segments, query list) {
	path, rest, _ := strings.Cut(target, "?")
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		segments = append(segments, &entry{value: segment})
	}
	for pair := range strings.SplitSeq(rest, "&") {
		if name, _, _ := strings.Cut(pair, "="); pair != "" {
			query = append(query, &entry{name: name, value: pair[len(name):]})
		}
	}
	return segments, query
}

// isTargetReplaced reports whether an earlier filter replaces the complete target, so that
// the offsets in the recorded one no longer apply.
func (h *headerMapper) isTargetReplaced() bool {
	return slices.ContainsFunc(h.targetEdits, func(e targetEdit) bool { return e.part == "url" && len(e.stages) == 0 })
}

func newSpan(start, end int, e *codecs.Escaping) codecs.Span {
	return codecs.Span{Start: int32(start), End: int32(end), Escaping: e}
}

// buildTarget writes the target with its entries added and removed, and returns the span of each
// one's value and name.
func (h *headerMapper) buildTarget() (target []byte, values, names map[*entry]codecs.Span) {
	values, names = map[*entry]codecs.Span{}, map[*entry]codecs.Span{}
	for _, e := range h.lists["segment"] {
		if !e.removed {
			target = append(append(target, '/'), e.value...)
			values[e] = newSpan(len(target)-len(e.value), len(target), url.Segment)
		}
	}
	if len(target) == 0 {
		target = append(target, '/')
	}
	hasValue := map[*entry]bool{}
	for _, e := range h.targetEdits {
		hasValue[e.at] = hasValue[e.at] || !e.Path.Renames()
	}
	// Empty fields, as in "?" or "a=1&&b=2", have no entry and are kept here.
	_, recorded, hasQuery := strings.Cut(h.entity.Target, "?")
	fields, separator := h.lists["query"], byte('?')
	escaping := form.Escaping.WithCharset(h.entity.QueryCharset())
	write := func(e *entry) {
		name := e.name
		if e.added {
			name = string(escaping.Escape(nil, []byte(name)))
		}
		target, separator = append(append(target, separator), name...), '&'
		names[e] = newSpan(len(target)-len(name), len(target), escaping)
		if value, had := strings.CutPrefix(e.value, "="); had || hasValue[e] {
			target = append(append(target, '='), value...)
			values[e] = newSpan(len(target)-len(value), len(target), escaping)
		}
	}
	for pair := range strings.SplitSeq(recorded, "&") {
		if pair != "" {
			if !fields[0].removed {
				write(fields[0])
			}
			fields = fields[1:]
		} else if hasQuery && (recorded != "" || len(fields) == 0) {
			write(new(entry))
		}
	}
	for _, e := range fields {
		if !e.removed {
			write(e)
		}
	}
	return target, values, names
}

func (h *headerMapper) mapTarget() (err error) {
	isRestructured := slices.ContainsFunc(slices.Concat(h.lists["segment"], h.lists["query"]), (*entry).isModified)
	if len(h.targetEdits) == 0 && !isRestructured {
		h.m.target = newLiteral(h.entity.Target)
		return nil
	}
	target, values, names := h.buildTarget()
	pathEnd := bytes.IndexByte(target, '?')
	if pathEnd < 0 {
		pathEnd = len(target)
		if slices.ContainsFunc(h.targetEdits, func(e targetEdit) bool { return e.part == "query" && e.at == nil }) {
			target = append(target, '?')
		}
	}
	var edits []edit
	for _, t := range h.targetEdits {
		e := t.edit
		h.m.bodyFirst = h.m.bodyFirst || e.Value != nil && e.Value.NeedsSent()
		if t.part == "url" {
			if len(e.stages) == 0 {
				e.selectEscaping = newURLSelector(false)
			}
			edits = append(edits, e)
			continue
		}
		switch e.innerStages, e.stages = e.stages, nil; {
		case t.at != nil && t.at.removed:
			continue
		case t.part == "path":
			e.span = newSpan(0, pathEnd, pathEscaping)
		case t.part == "query" && t.at == nil:
			e.span = newSpan(pathEnd+1, len(target), codecs.Verbatim)
		case e.Path.Renames():
			e.span = names[t.at]
		default:
			e.span = values[t.at]
		}
		if e.Path.Part() == "path" && len(e.innerStages) == 0 {
			e.stages, e.selectEscaping = pathStages, newURLSelector(false)
		} else if t.at == nil && t.part != "" {
			if len(e.innerStages) == 0 {
				e.selectEscaping = newURLSelector(t.part == "query")
			}
		} else if e.stages, err = e.Path.StagesFrom("request", "url"); err != nil && t.at == nil {
			return e.wrapError(err)
		}
		edits = append(edits, e)
	}
	if h.m.target, err = h.applyEdits(target, targetEscaping, edits); err != nil || !h.isTargetReplaced() {
		return err
	}
	h.m.target = h.m.target.escape(appendOriginForm)
	return nil
}

// appendOriginForm converts a target that may be an absolute URL, as a Location is. The
// request is still sent to its own origin.
func appendOriginForm(dst, target []byte) []byte {
	if bytes.HasPrefix(target, []byte("http://")) || bytes.HasPrefix(target, []byte("https://")) {
		target = target[bytes.IndexByte(target, '/')+2:]
		if i := bytes.IndexAny(target, "/?"); i >= 0 {
			target = target[i:]
		} else {
			target = nil
		}
	}
	if len(target) == 0 || target[0] != '/' {
		dst = append(dst, '/')
	}
	return append(dst, target...)
}

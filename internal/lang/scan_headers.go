package lang

import (
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/formats/form"
	"github.com/reprise/reprise/internal/formats/url"
	"github.com/reprise/reprise/internal/zerocopy"
	"github.com/reprise/reprise/session"
)

// scanHeaders evaluates a path to the start line, a header, a cookie or a trailer, with the same
// result as on [codecs.View].
func (p *simplePath) scanHeaders(dst []byte, e *codecs.Entity) ([]byte, scanResult) {
	part, last := p.steps[1].name, &p.steps[len(p.steps)-1]
	ordinal := max(last.index, 1)
	switch {
	case part == "trailer":
		return scanFields(dst, e.Trailer, last.name, ordinal)
	case e.Type != "":
	case part == "header":
		return scanFields(dst, e.Header, last.name, ordinal)
	case part == "cookie":
		for name, value := range e.Cookies() {
			if name == last.name {
				if ordinal--; ordinal == 0 {
					return append(dst, value...), present
				}
			}
		}
	case e.From == session.Client:
		return scanRequestLine(dst, e, part, last.name, ordinal)
	case part == "status":
		return strconv.AppendInt(dst, int64(e.Status), 10), present
	}
	return dst, absent
}

func scanFields(dst []byte, h session.Header, name string, ordinal int32) ([]byte, scanResult) {
	for _, f := range h {
		if f.Is(name) {
			if ordinal--; ordinal == 0 {
				return append(dst, f.Value...), present
			}
		}
	}
	return dst, absent
}

func scanRequestLine(dst []byte, e *codecs.Entity, part, name string, ordinal int32) ([]byte, scanResult) {
	path, query, _ := strings.Cut(e.Target, "?")
	switch part {
	case "method":
		return append(dst, e.Method...), present
	case "url":
		return append(dst, e.Target...), present
	case "path":
		return append(dst, path...), present
	case "segment":
		for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
			if ordinal--; ordinal == 0 {
				return appendUnescaped(dst, segment, url.Segment), present
			}
		}
	case "query":
		start := len(dst)
		for pair := range strings.SplitSeq(query, "&") {
			key, value, _ := strings.Cut(pair, "=")
			if strings.ContainsAny(key, "%+") {
				dst = appendUnescaped(dst, key, form.Escaping.WithCharset(e.QueryCharset()))
				same := string(dst[start:]) == name
				if dst = dst[:start]; !same {
					continue
				}
			} else if key != name || pair == "" {
				continue
			}
			if ordinal--; ordinal == 0 {
				return appendUnescaped(dst, value, form.Escaping.WithCharset(e.QueryCharset())), present
			}
		}
	}
	return dst, absent
}

// appendUnescaped appends raw unescaped. Text with an unescaped percent sign is appended unchanged, as
// in the view.
func appendUnescaped(dst []byte, raw string, e *codecs.Escaping) []byte {
	for i := range len(raw) {
		if raw[i] == '%' && (i+2 >= len(raw) || !isHex(raw[i+1]) || !isHex(raw[i+2])) {
			return append(dst, raw...)
		}
	}
	return e.Unescape(dst, zerocopy.ToBytes(raw))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isHex(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

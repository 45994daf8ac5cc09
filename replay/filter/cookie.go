package filter

import (
	"bytes"
	"slices"
	"strings"
)

// cookieValue escapes what would terminate a cookie or its line.
var cookieValue = newWriteOnlyEscaping(func(dst, text []byte) []byte {
	for {
		before, rest, found := bytes.Cut(text, []byte(";"))
		if dst = fieldValue.Escape(dst, before); !found {
			return dst
		}
		dst, text = append(dst, "%3B"...), rest
	}
})

// editSetCookies transfers the edits of a response's cookies to their Set-Cookie lines.
func (h *headerMapper) editSetCookies() {
	lines := slices.DeleteFunc(slices.Clone(h.lists["header"]), func(e *entry) bool {
		pair, _, _ := strings.Cut(e.value, ";")
		return !strings.EqualFold(e.name, "Set-Cookie") || !strings.Contains(pair, "=")
	})
	for i, cookie := range h.lists["cookie"] {
		line := &entry{name: "Set-Cookie", value: cookie.name + "=; Path=/"}
		if cookie.added || i >= len(lines) {
			h.lists["header"] = append(h.lists["header"], line)
		} else {
			line = lines[i]
		}
		line.removed = line.removed || cookie.removed
		start := strings.IndexByte(line.value, '=') + 1
		start += strings.Index(line.value[start:], cookie.value)
		for _, e := range cookie.edits {
			line.edits = append(line.edits, edit{Filter: e.Filter, span: newSpan(start, start+len(cookie.value), cookieValue), innerStages: e.stages})
		}
	}
}

// A keptCookie is one that a request sends besides the jar's.
type keptCookie struct {
	name   string
	pair   rope
	edited bool // it takes precedence over the jar's cookie of that name
}

// buildCookieLine returns a request's one Cookie line, which is absent if there are no cookies.
func (h *headerMapper) buildCookieLine(name string) (rope, error) {
	cookies := h.lists["cookie"]
	if h.Jar == nil && !slices.ContainsFunc(cookies, (*entry).isModified) {
		if recorded := h.entity.Header.Values("Cookie"); len(recorded) > 0 && !slices.ContainsFunc(h.Drop, isCookie) {
			return newFieldLine(name, newLiteral(strings.Join(recorded, "; "))), nil
		}
		return nil, nil
	}
	var kept []keptCookie
	var overridden []string // names for which the jar is ignored
	for _, c := range cookies {
		if c.isModified() {
			overridden = append(overridden, c.name)
		}
		if c.removed || !c.isModified() && h.Jar != nil && h.Jar(c.name) {
			continue
		}
		value, err := h.applyEdits([]byte(c.value), cookieValue, c.edits)
		if err != nil {
			return nil, err
		}
		kept = append(kept, keptCookie{c.name, concatRopes(newLiteral(c.name+"="), value), c.isModified()})
	}
	prefix, useJar, origin := name+": ", h.Jar != nil, h.m.origin
	return newComputed(func(dst []byte, b *Buffer, env *Env) (_ []byte, err error) {
		dst = append(dst, prefix...)
		start := len(dst)
		if useJar && env.Jar != nil {
			dst = env.Jar.AppendCookies(dst, origin, b.target)
			dst = dst[:start+len(removeCookies(dst[start:], overridden))]
		}
		jarEnd := len(dst)
		for i := range kept {
			if c := &kept[i]; c.edited || !hasCookie(dst[start:jarEnd], c.name) {
				if len(dst) > start {
					dst = append(dst, "; "...)
				}
				if dst, err = c.pair.append(dst, b, env); err != nil {
					return dst, err
				}
			}
		}
		if len(dst) == start {
			return dst[:start-len(prefix)], nil
		}
		return append(dst, "\r\n"...), nil
	}), nil
}

func isCookie(name string) bool { return strings.EqualFold(name, "Cookie") }

func isPairOf(pair []byte, name string) bool {
	return len(pair) > len(name) && pair[len(name)] == '=' && string(pair[:len(name)]) == name
}

func hasCookie(cookies []byte, name string) bool {
	for pair := range bytes.SplitSeq(cookies, []byte("; ")) {
		if isPairOf(pair, name) {
			return true
		}
	}
	return false
}

// removeCookies removes the named cookies from a list, in place.
func removeCookies(cookies []byte, names []string) []byte {
	if len(names) == 0 {
		return cookies
	}
	out := cookies[:0]
	for pair := range bytes.SplitSeq(cookies, []byte("; ")) {
		if !slices.ContainsFunc(names, func(name string) bool { return isPairOf(pair, name) }) {
			if len(out) > 0 {
				out = append(out, "; "...)
			}
			out = append(out, pair...)
		}
	}
	return out
}

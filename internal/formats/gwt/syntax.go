package gwt

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// measureToken returns the length of the prefix of s that could be a number or a long.
func measureToken(s string) int {
	for i := range len(s) {
		if c := s[i]; c != '+' && c != '-' && c != '.' && strings.IndexByte(longDigits, c) < 0 {
			return i
		}
	}
	return len(s)
}

func readToken(r *graph.Reader, count int) string {
	if count >= codecs.MaxNodes {
		graph.Fail(r.Pos, "at most %d tokens", codecs.MaxNodes)
	}
	text := r.ReadBytes(int64(measureToken(r.Src[r.Pos:])), "")
	if text == "" {
		graph.Fail(r.Pos, "a number")
	}
	return text
}

// parseInteger parses an integer in canonical decimal form.
func parseInteger(text string) (int64, bool) {
	v, err := strconv.ParseInt(text, 10, 32)
	return v, err == nil && text[0] != '+' && (v == 0) == (text == "0") && (v == 0 || strings.TrimPrefix(text, "-")[0] != '0')
}

func (m *message) setHeader(root *codecs.Node, version, flags string, offset int) {
	var ok bool
	if m.version, ok = parseInteger(version); !ok || m.version < firstVersion || m.version > lastVersion {
		graph.Fail(offset, "a version from %d to %d", firstVersion, lastVersion)
	}
	if m.flags, ok = parseInteger(flags); !ok {
		graph.Fail(offset, "a version and flags")
	}
	if root.Set("version", version); m.flags != 0 {
		root.Set("flags", flags)
	}
}

func (m *message) addString(r *graph.Reader, scheme *escapestyle.Scheme, size int) {
	if len(m.strings) >= codecs.MaxNodes {
		graph.Fail(r.Pos, "at most %d strings", codecs.MaxNodes)
	}
	text := r.ReadBytes(int64(size), "a string")
	raw := []byte(text)
	if strings.ContainsAny(text, `\"`) {
		text = string(scheme.Escaping.Unescape(nil, raw))
	}
	m.strings = append(m.strings, entry{text, scheme.FormatAnnotation(raw, text)})
}

// readEnding records the optional trailing line break.
func readEnding(r *graph.Reader, root *codecs.Node) {
	for name, ending := range endings {
		if r.Src[r.Pos:] == ending {
			root.Set("ending", name)
			return
		}
	}
	r.ExpectEnd()
}

var endings = map[string]string{"lf": "\n", "crlf": "\r\n"}

func readRequest(r *graph.Reader, root *codecs.Node) *message {
	m := new(message)
	readField := func() string {
		text := readToken(r, len(m.tokens))
		r.Expect("|", "|")
		return text
	}
	m.setHeader(root, readField(), readField(), 0)
	start := r.Pos
	count, ok := parseInteger(readField())
	if !ok || count < 0 {
		graph.Fail(start, "a count of strings")
	}
	for range count {
		size := strings.IndexByte(r.Src[r.Pos:], '|')
		if size < 0 {
			graph.Fail(len(r.Src), "%d more strings, each before a |", count-int64(len(m.strings)))
		}
		m.addString(r, requestStrings, size)
		r.Pos++
	}
	for r.HasMore() && r.Src[r.Pos] > ' ' {
		m.tokens = append(m.tokens, token{text: readField()})
	}
	readEnding(r, root)
	return m
}

func (m *message) writeRequest(root *codecs.Node) []byte {
	out := make([]byte, 0, 512)
	for _, v := range []int64{m.version, m.flags, int64(len(m.strings))} {
		out = append(strconv.AppendInt(out, v, 10), '|')
	}
	for _, s := range m.strings {
		out = append(requestStrings.Append(out, s.text, s.escapes), '|')
	}
	for _, t := range m.tokens {
		out = append(append(out, t.text...), '|')
	}
	return append(out, endings[root.Attr("ending")]...)
}

// readArray reads [a,b] or [a].concat([b],[c]), which servers use for long arrays. It records the
// sizes of all parts except the last in attr.
func readArray(r *graph.Reader, root *codecs.Node, attr string, item func()) {
	readPart := func() (size int) {
		for r.Expect("[", "["); !r.Accept("]"); size++ {
			if size > 0 {
				r.Expect(",", ", or ]")
			}
			item()
		}
		return size
	}
	sizes := []int{readPart()}
	if !r.Accept(".concat(") {
		return
	}
	for last := readPart(); !r.Accept(")"); last = readPart() {
		sizes = append(sizes, last)
		r.Expect(",", ", or )")
	}
	root.Set(attr, graph.FormatCounts(sizes))
}

func appendArray(dst []byte, count int, sizes []int, item func(dst []byte, i int) []byte) []byte {
	done := 0
	for part, size := range append(sizes, count) {
		if part == 1 {
			dst = append(dst, ".concat("...)
		} else if part > 1 {
			dst = append(dst, ',')
		}
		dst = append(dst, '[')
		for i := range min(size, count-done) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item(dst, done)
			done++
		}
		dst = append(dst, ']')
	}
	if len(sizes) > 0 {
		dst = append(dst, ')')
	}
	return dst
}

func readResponse(r *graph.Reader, root *codecs.Node) *message {
	m := &message{outcome: "result"}
	if r.Accept("EX") {
		m.outcome = "exception"
	} else {
		r.Expect("OK", "//OK or //EX")
	}
	table, quote := -1, ""
	readArray(r, root, "pieces", func() {
		switch c := r.Peek("a token"); {
		case c == '[' && table < 0:
			table = len(m.tokens)
			readArray(r, root, "string-pieces", func() {
				r.Expect(`"`, "a string")
				m.addString(r, responseStrings, measureLiteral(r.Src[r.Pos:]))
				r.Expect(`"`, "the end of a string")
			})
		case table < 0 && (c == '"' || c == '\''):
			quote = cmp.Or(quote, string(c))
			r.Expect(quote, "the quote "+quote+", as before")
			m.tokens = append(m.tokens, token{readToken(r, len(m.tokens)), true})
			r.Expect(quote, "the end of a long")
		default:
			m.tokens = append(m.tokens, token{text: readToken(r, len(m.tokens))})
		}
	})
	if table < 0 || len(m.tokens) != table+2 {
		graph.Fail(r.Pos-1, "a table of strings, flags and a version before the end")
	}
	if m.setHeader(root, m.tokens[table+1].text, m.tokens[table].text, r.Pos-2); quote == "'" {
		root.Set("quote", quote)
	}
	m.tokens = m.tokens[:table]
	slices.Reverse(m.tokens)
	readEnding(r, root)
	return m
}

func (m *message) writeResponse(root *codecs.Node) []byte {
	out := append(make([]byte, 0, 512), "//OK"...)
	if m.outcome == "exception" {
		copy(out, "//EX")
	}
	quote := cmp.Or(root.Attr("quote"), `"`)
	if quote != `"` && quote != "'" {
		graph.Abort(nodes.NewAttrError(root, "quote", "a single or a double quote"))
	}
	table := len(m.tokens)
	out = appendArray(out, table+3, graph.ParseCounts(root, "pieces", codecs.MaxSize), func(dst []byte, i int) []byte {
		switch i - table {
		case 0:
			return appendArray(dst, len(m.strings), graph.ParseCounts(root, "string-pieces", codecs.MaxSize), m.appendLiteral)
		case 1:
			return strconv.AppendInt(dst, m.flags, 10)
		case 2:
			return strconv.AppendInt(dst, m.version, 10)
		}
		t := m.tokens[table-1-i]
		if t.quoted {
			return append(append(append(dst, quote...), t.text...), quote...)
		}
		return append(dst, t.text...)
	})
	return append(out, endings[root.Attr("ending")]...)
}

func (m *message) appendLiteral(dst []byte, i int) []byte {
	return append(responseStrings.Append(append(dst, '"'), m.strings[i].text, m.strings[i].escapes), '"')
}

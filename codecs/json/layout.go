package json

import (
	"bytes"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/jsonlex"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A style is a document's layout, stored once on its root in the attributes indent, newline,
// colon, comma and escape. The attributes prefix and suffix contain the text around the value. A
// node that deviates from the style has before, after, colon or close.
type style struct {
	newline     string // empty unless each member has a line
	indent      string
	colon       string
	comma       string // the space after a comma, on one line
	escapeFlags escapeFlags
}

func parseStyle(root *codecs.Node) style {
	s := style{colon: ":", comma: strings.TrimPrefix(root.Attr("comma"), ","), escapeFlags: parseEscapeFlags(root.Attr("escape"))}
	if colon, ok := root.Lookup("colon"); ok {
		s.colon = colon
	}
	if indent, ok := root.Lookup("indent"); ok {
		s.newline, s.indent = "\n", indent
		if root.Attr("newline") == "crlf" {
			s.newline = "\r\n"
		}
	}
	return s
}

// appendSpace appends the default white space before a member or a closing bracket.
func (s *style) appendSpace(dst []byte, depth int, afterComma bool) []byte {
	if s.newline == "" {
		if afterComma {
			dst = append(dst, s.comma...)
		}
		return dst
	}
	dst = append(dst, s.newline...)
	for range depth {
		dst = append(dst, s.indent...)
	}
	return dst
}

// maxIndent prevents a long first indentation from multiplying the cost of every line.
const maxIndent = 8

// A layoutAnnotator reports a document's style and each deviation from it, as attributes
// of the element that a walker has open.
type layoutAnnotator struct {
	style
	src     []byte
	visitor codecs.Visitor
	// mayHaveEscapes is false if every string is in its default form.
	mayHaveEscapes bool
	// memberStart is the offset after the bracket or comma that precedes the current member.
	memberStart       int
	text, defaultForm []byte
	deepestSpace      []byte // the default white space at some depth, of which that at lower depths is a prefix
}

func (a *layoutAnnotator) report(name, value string) {
	a.visitor.Attr(zerocopy.ToBytes(name), codecs.Token{Raw: zerocopy.ToBytes(value), Start: -1})
}

// annotateRoot infers the style of the document whose value starts at start.
func (a *layoutAnnotator) annotateRoot(start int) {
	value := bytes.TrimRight(a.src[start:], whitespaceBytes)
	a.style = style{colon: ":"}
	if a.mayHaveEscapes = a.mayHaveEscapes || jsonlex.HasEscapes(value); a.mayHaveEscapes {
		a.escapeFlags = detectEscapeFlags(a.src)
	}
	if start > 0 {
		a.report("prefix", string(a.src[:start]))
	}
	if len(value) > 0 && (value[0] == '{' || value[0] == '[') {
		a.inferSeparators(value)
	}
	if a.newline != "" {
		a.report("indent", a.indent)
	}
	if a.newline == "\r\n" {
		a.report("newline", "crlf")
	}
	if a.colon != ":" {
		a.report("colon", a.colon)
	}
	if a.comma != "" {
		a.report("comma", ","+a.comma)
	}
	if a.escapeFlags != 0 {
		a.report("escape", a.escapeFlags.String())
	}
	if suffix := a.src[start+len(value):]; len(suffix) > 0 {
		a.report("suffix", string(suffix))
	}
}

// inferSeparators sets the style from the first member, colon and comma of a container.
func (s *style) inferSeparators(container []byte) {
	first := jsonlex.SkipSpace(container, 1)
	whitespace := container[1:first]
	i := bytes.LastIndexByte(whitespace, '\n')
	if i >= 0 && len(whitespace)-i-1 <= maxIndent && first < len(container)-1 {
		s.newline, s.indent = "\n", string(whitespace[i+1:])
		if i > 0 && whitespace[i-1] == '\r' {
			s.newline = "\r\n"
		}
	}
	if colon := findSeparator(container, ':'); colon >= 0 {
		s.colon = string(container[len(bytes.TrimRight(container[:colon], whitespaceBytes)):jsonlex.SkipSpace(container, colon+1)])
	}
	if comma := findSeparator(container, ','); comma >= 0 && s.newline == "" {
		s.comma = string(container[comma+1 : jsonlex.SkipSpace(container, comma+1)])
	}
}

// findSeparator returns the offset of the first separator outside strings, or -1.
func findSeparator(src []byte, separator byte) int {
	for i := 0; i < len(src); i++ {
		switch src[i] {
		case separator:
			return i
		case '"':
			if i, _ = jsonlex.FindStringEnd(src, i+1); i < 0 {
				return -1
			}
		}
	}
	return -1
}

// annotateMember annotates the white space and the key before the value at valueStart.
func (a *layoutAnnotator) annotateMember(valueStart, depth int) {
	start := jsonlex.SkipSpace(a.src, a.memberStart)
	a.annotateSpace("before", a.src[a.memberStart:start], depth, a.src[a.memberStart-1] == ',')
	if start == valueStart {
		return // an array element
	}
	keyEnd, _ := jsonlex.FindStringEnd(a.src, start+1)
	a.annotateString(keyEscapesAttr, a.src[start+1:keyEnd])
	if colon := a.src[keyEnd+1 : valueStart]; string(colon) != a.colon {
		a.report("colon", string(colon))
	}
}

// annotateMemberEnd annotates the white space between the value that ends at valueEnd and a comma.
func (a *layoutAnnotator) annotateMemberEnd(valueEnd int) {
	if hasCommaAfterSpace(a.src, valueEnd) {
		a.report("after", string(a.src[valueEnd:jsonlex.SkipSpace(a.src, valueEnd)]))
	}
}

func hasCommaAfterSpace(src []byte, i int) bool {
	end := jsonlex.SkipSpace(src, i)
	return end > i && end < len(src) && src[end] == ','
}

func (a *layoutAnnotator) annotateSpace(attr string, whitespace []byte, depth int, afterComma bool) {
	if a.skipDefaultSpace(whitespace, 0, depth, afterComma) != len(whitespace) {
		a.report(attr, zerocopy.ToString(whitespace))
	}
}

// skipDefaultSpace returns the end of what appendSpace appends if that is at src[i:], and otherwise -1.
func (a *layoutAnnotator) skipDefaultSpace(src []byte, i, depth int, afterComma bool) int {
	if a.newline == "" {
		if afterComma {
			return jsonlex.SkipPrefix(src, i, a.comma)
		}
		return i
	}
	size := len(a.newline) + depth*len(a.indent)
	if size > len(a.deepestSpace) {
		a.deepestSpace = a.appendSpace(a.deepestSpace[:0], 2*depth, false)
	}
	if i+size > len(src) || string(src[i:i+size]) != string(a.deepestSpace[:size]) {
		return -1
	}
	return i + size
}

const keyEscapesAttr = "key-spelling"

// annotateString annotates the escapes of a string whose content between the quotes is raw.
func (a *layoutAnnotator) annotateString(attr string, raw []byte) {
	if !a.mayHaveEscapes || !slices.ContainsFunc(raw, func(c byte) bool { return mayEscape[c] }) {
		return
	}
	a.text = unescape(a.text[:0], raw)
	a.defaultForm = a.escapeFlags.escape(a.defaultForm[:0], a.text)
	if !bytes.Equal(raw, a.defaultForm) {
		a.report(attr, schemes[a.escapeFlags].FormatAnnotation(raw, string(a.text)))
	}
}

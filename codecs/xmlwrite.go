package codecs

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/codecutil/xmltext"
	"github.com/reprise/reprise/internal/zerocopy"
)

// The attributes that represent what XML cannot express directly.
const (
	nameAttr    = "_name"    // the element's name, if it is not a valid XML name
	escapedAttr = "_escaped" // the element's text, name and attribute values use \xHH and \\
	mixedAttr   = "_mixed"   // white space between the children is content, not indentation
)

// AppendXML appends the tree as indented, well-formed XML. [ParseXML] restores the same names,
// attributes and text, whatever bytes they contain.
func AppendXML(dst []byte, root *Node) []byte {
	w := xmlWriter{out: dst}
	w.writeElement(root, 0)
	return append(w.out, '\n')
}

type xmlWriter struct {
	out      []byte
	prefixes []string // the namespace prefixes in scope
}

// Classes of bytes.
const (
	nameStart    = xmltext.NameStart
	namePart     = xmltext.NamePart
	plainText    = 1 << iota // needs no escape anywhere
	plainContent             // needs no escape outside attributes
)

// maxPrefixes bounds the linear search for a namespace prefix.
const maxPrefixes = 256

var byteClass = func() [256]uint8 {
	classes := xmltext.NameClasses
	for c := range byte(utf8.RuneSelf) {
		if c >= ' ' && !strings.ContainsRune(`<>&"\`, rune(c)) {
			classes[c] |= plainText | plainContent
		}
		if c == ' ' || c == '\n' || c == '\t' {
			classes[c] |= plainContent
		}
	}
	return classes
}()

func (w *xmlWriter) isQualifiedName(s string) bool {
	if xmltext.IsName(s) {
		return true
	}
	prefix, local, _ := strings.Cut(s, ":")
	return xmltext.IsName(local) && slices.Contains(w.prefixes, prefix)
}

// getDeclaredPrefix returns the prefix that an attribute binds, if XML allows the binding.
func getDeclaredPrefix(a Attr) (string, bool) {
	prefix, ok := strings.CutPrefix(a.Name, "xmlns:")
	return prefix, ok && xmltext.IsName(prefix) && !strings.HasPrefix(prefix, "xml") && isNamespace(a.Value)
}

func isNamespace(uri string) bool {
	return uri != "" && !strings.ContainsAny(uri, " }") && !strings.HasPrefix(uri, "http://www.w3.org/XML/1998") &&
		!strings.HasPrefix(uri, "http://www.w3.org/2000/xmlns")
}

// copyAndClassify copies s to out[offset:], and clears in *classes each class that some byte of s
// lacks.
func copyAndClassify(out []byte, at int, s string, classes *uint8) int {
	dst, all := out[at:at+len(s)], *classes
	for i := range dst {
		dst[i] = s[i]
		all &= byteClass[s[i]]
	}
	*classes = all
	return at + len(s)
}

// writeSimpleStart writes the start tag of an element whose names and attribute values need no
// escaping, which is the common case. It reports whether n is such an element.
func (w *xmlWriter) writeSimpleStart(n *Node) bool {
	size := 1 + len(n.Name)
	for i := range n.Attrs {
		a := &n.Attrs[i]
		if a.Name == "" || !isLetter(a.Name[0]) || a.Name[0] == 'x' {
			return false
		}
		size += 4 + len(a.Name) + len(a.Value)
	}
	if n.Name == "" || byteClass[n.Name[0]]&nameStart == 0 {
		return false
	}
	w.out = slices.Grow(w.out, size)
	out, at := w.out[:len(w.out)+size], len(w.out)
	names, values := uint8(namePart), uint8(plainText)
	out[at] = '<'
	at = copyAndClassify(out, at+1, n.Name, &names)
	for i := range n.Attrs {
		out[at] = ' '
		at = copyAndClassify(out, at+1, n.Attrs[i].Name, &names)
		out[at], out[at+1] = '=', '"'
		at = copyAndClassify(out, at+2, n.Attrs[i].Value, &values)
		out[at] = '"'
		at++
	}
	if names == 0 || values == 0 {
		return false
	}
	w.out = out
	return true
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func (w *xmlWriter) writeElement(n *Node, depth int) {
	start := len(w.out)
	if len(n.Children) > 0 && (n.Text != "" || slices.ContainsFunc(n.Children, func(child *Node) bool { return child.IsText })) || !w.writeSimpleStart(n) {
		w.writeGeneralElement(n, depth)
		return
	}
	if n.Text == "" {
		w.writeContent(n, n.Name, depth, false, false)
		return
	}
	size := len(n.Text) + len(n.Name) + 4
	out, at := slices.Grow(w.out, size)[:len(w.out)+size], len(w.out)
	plain := uint8(plainText)
	out[at] = '>'
	at = copyAndClassify(out, at+1, n.Text, &plain)
	out[at], out[at+1], out[len(out)-1] = '<', '/', '>'
	copy(out[at+2:], n.Name)
	switch {
	case plain != 0:
		w.out = out
	case isXMLText(n.Text):
		w.writeContent(n, n.Name, depth, false, false)
	default:
		w.out = w.out[:start]
		w.writeGeneralElement(n, depth)
	}
}

// writeGeneralElement is the slow path, which writes any element.
func (w *xmlWriter) writeGeneralElement(n *Node, depth int) {
	scope := len(w.prefixes)
	escaped := !isXMLText(n.Text)
	for _, a := range n.Attrs {
		escaped = escaped || !isXMLText(a.Value)
		if prefix, ok := getDeclaredPrefix(a); ok && len(w.prefixes) < maxPrefixes {
			w.prefixes = append(w.prefixes, prefix)
		}
	}
	mixed, hasText := false, false
	for _, child := range n.Children {
		if child.IsText {
			mixed, hasText = true, hasText || !isSpace(child.Text)
			escaped = escaped || !isXMLText(child.Text)
		}
	}
	tag := n.Name
	isValidName := w.isQualifiedName(tag)
	if !isValidName {
		tag, escaped = "_", escaped || !isXMLText(n.Name)
	}
	w.out = append(append(w.out, '<'), tag...)
	if !isValidName {
		w.writeAttr(nameAttr, n.Name, escaped)
	}
	for _, a := range n.Attrs {
		w.out = append(w.out, ' ')
		w.writeAttrName(a)
		w.writeAttrValue(a.Value, escaped)
	}
	if escaped {
		w.writeAttr(escapedAttr, "true", false)
	}
	if mixed && !hasText {
		w.writeAttr(mixedAttr, "true", false)
	}
	w.writeContent(n, tag, depth, mixed, escaped)
	w.prefixes = w.prefixes[:scope]
}

// writeContent writes everything after an element's attributes.
func (w *xmlWriter) writeContent(n *Node, tag string, depth int, mixed, escaped bool) {
	if n.Text == "" && len(n.Children) == 0 {
		w.out = append(w.out, '/', '>')
		return
	}
	w.out = append(w.out, '>')
	w.writeText(n.Text, false, escaped)
	for _, child := range n.Children {
		if child.IsText {
			w.writeText(child.Text, false, escaped)
			continue
		}
		if !mixed {
			w.writeIndent(depth + 1)
		}
		w.writeElement(child, depth+1)
	}
	if len(n.Children) > 0 && !mixed {
		w.writeIndent(depth)
	}
	w.out = append(append(append(w.out, '<', '/'), tag...), '>')
}

func (w *xmlWriter) writeIndent(depth int) {
	w.out = xmltext.AppendShort(w.out, xmltext.GetIndentation(depth))
}

// writeAttrName encodes a name that XML or this serialization would misinterpret as "_-" followed
// by its bytes, with special bytes as _HH.
func (w *xmlWriter) writeAttrName(a Attr) {
	if _, ok := getDeclaredPrefix(a); ok || a.Name == "xml:lang" ||
		w.isQualifiedName(a.Name) && a.Name[0] != '_' && (a.Name != "xmlns" || a.Value == "" || isNamespace(a.Value)) {
		w.out = append(w.out, a.Name...)
		return
	}
	const upperHexDigits = "0123456789ABCDEF"
	out := append(w.out, "_-"...)
	for _, c := range []byte(a.Name) {
		if byteClass[c]&namePart == 0 || c == '_' {
			out = append(out, '_', upperHexDigits[c>>4], upperHexDigits[c&15])
		} else {
			out = append(out, c)
		}
	}
	w.out = out
}

func (w *xmlWriter) writeAttr(name, value string, escaped bool) {
	w.out = append(append(w.out, ' '), name...)
	w.writeAttrValue(value, escaped)
}

func (w *xmlWriter) writeAttrValue(value string, escaped bool) {
	w.out = append(w.out, '=', '"')
	w.writeText(value, true, escaped)
	w.out = append(w.out, '"')
}

// writeText writes s, which must be XML text unless escaped is set.
func (w *xmlWriter) writeText(s string, inAttr, escaped bool) {
	text, copied := zerocopy.ToBytes(s), 0
	for i, size := 0, 0; escaped && i < len(text); i += size {
		var r rune
		if r, size = utf8.DecodeRune(text[i:]); r != '\\' && isXMLRune(r, size) {
			continue
		}
		w.out, _ = xmltext.Append(w.out, text[copied:i], inAttr)
		if copied = i + size; r == '\\' {
			w.out = append(w.out, `\\`...)
			continue
		}
		for _, c := range text[i:copied] {
			w.out = append(w.out, '\\', 'x', hexDigits[c>>4], hexDigits[c&15])
		}
	}
	w.out, _ = xmltext.Append(w.out, text[copied:], inAttr)
}

const hexDigits = "0123456789abcdef"

func isXMLRune(r rune, size int) bool {
	return xmltext.IsValidRune(r) && (r != utf8.RuneError || size > 1)
}

func isXMLText(s string) bool {
	for i := 0; i < len(s); {
		if c := s[i]; c >= ' ' && c < utf8.RuneSelf {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if !isXMLRune(r, size) {
			return false
		}
		i += size
	}
	return true
}

func isSpace(s string) bool { return xmltext.IsSpace(zerocopy.ToBytes(s)) }

package json

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/jsonlex"
	"github.com/reprise/reprise/internal/codecutil/xmltext"
	"github.com/reprise/reprise/internal/zerocopy"
)

// This file passes the usual members of a document to a [codecs.PlainVisitor] in their XML form.
// Unusual escapes and separators, and every syntax error, are left to the general walk.

// typeAttrs contains the serialized attribute "type" of a literal or an array, by its first byte.
var typeAttrs = func() (attrs [256][]byte) {
	for _, first := range []byte("-0123456789tfn[") {
		attrs[first] = fmt.Appendf(make([]byte, 0, 32), " %s=%q", typeName, new(walker).getTypeAttr(first, 1))
	}
	return attrs
}()

// A copier converts members to XML in batches.
type copier struct {
	layout      *layoutAnnotator
	visitor     codecs.PlainVisitor
	batch, attr []byte
	// elementCount is the number of elements in the batch.
	elementCount int
	// retryBudget is how many more bytes of XML may be moved, or discarded because their container
	// turned out to need the general walk. It keeps the time linear.
	retryBudget int
}

// maxBatchSize is the size of XML after which a batch ends.
const maxBatchSize = 256 << 10

var copiers = sync.Pool{New: func() any { return new(copier) }}

func acquireCopier(layout *layoutAnnotator, v codecs.PlainVisitor) *copier {
	c := copiers.Get().(*copier)
	c.layout, c.visitor, c.retryBudget = layout, v, 16*len(layout.src)
	return c
}

func (c *copier) release() {
	if c.layout, c.visitor = nil, nil; cap(c.batch) <= 4*maxBatchSize {
		copiers.Put(c)
	}
}

// copyMembers reports consecutive members, of which the first follows the bracket or comma before
// start. If isDone is set, pos is the end of the container's last member. Otherwise the general walk
// must report the member that follows the bracket or comma before pos.
func (c *copier) copyMembers(start int, hasKey bool, depth int) (pos int, isDone bool, err error) {
	c.elementCount = 0
	c.batch, pos, isDone = c.appendMembers(c.batch[:0], start, hasKey, depth)
	if len(c.batch) > 0 && c.visitor.CopyChildren(c.batch, c.elementCount, pos) == codecs.Stop {
		err = errStopped
	}
	return pos, isDone, err
}

// appendMembers is like copyMembers, but appends the XML to dst.
func (c *copier) appendMembers(dst []byte, start int, hasKey bool, depth int) (_ []byte, pos int, isDone bool) {
	layout, indentation := c.layout, xmltext.GetIndentation(depth)
	src, isCompact := layout.src, layout.newline == "" && layout.comma == ""
	for len(dst) < maxBatchSize {
		i, name, elementCount := start, itemName, c.elementCount
		if !isCompact {
			i = layout.skipDefaultSpace(src, i, depth, src[start-1] == ',')
		}
		var before []byte // nil if the white space is the default
		if uint(i) >= uint(len(src)) || src[i] <= ' ' {
			i = jsonlex.SkipSpace(src, start)
			before = src[start:i]
		}
		out := append(xmltext.AppendShort(dst, indentation), '<')
		if !hasKey {
			out = append(out, "item"...)
		} else if end := findNameEnd(src, i); end >= 0 {
			name, i = src[i+1:end], jsonlex.SkipPrefix(src, end+1, layout.colon)
			out = xmltext.AppendShort(out, name)
		} else if end = c.findPlainKeyEnd(i); end >= 0 {
			name, i = src[i+1:end], jsonlex.SkipPrefix(src, end+1, layout.colon)
			out, name = appendName(out, name)
		} else {
			break
		}
		if uint(i) >= uint(len(src)) {
			break
		}

		first := src[i]
		if typeAttrs[first] != nil {
			out = xmltext.AppendShort(out, typeAttrs[first])
		} else if first == '{' && isAmbiguousObject(src[jsonlex.SkipSpace(src, i+1):]) {
			out = append(out, ` type="object"`...)
		}
		if before != nil {
			out, _ = xmltext.AppendAttr(out, "before", before)
		}
		out = append(out, '>')
		var end int // of the value
		content := len(out)
		switch first {
		case '"':
			if end = xmltext.FindSpecial(src, i+1); end < len(src) && src[end] == '"' && layout.escapeFlags&escapeSlash == 0 {
				out, end = xmltext.AppendShort(out, src[i+1:end]), end+1
			} else {
				out, end = c.appendString(out, i+1, end)
			}
		case '{', '[':
			out, end = c.appendContainer(out, i, depth+1)
		default:
			end = jsonlex.FindLiteralEnd(src, i)
			out = xmltext.AppendShort(out, src[i:end])
		}
		isLast := uint(end) >= uint(len(src)) || src[end] != ','
		if end <= i || isLast && hasCommaAfterSpace(src, end) {
			c.elementCount, c.retryBudget = elementCount, c.retryBudget-(len(out)-len(dst))
			break
		}

		if len(out) == content {
			dst = append(out[:content-1], '/', '>')
		} else {
			dst = append(xmltext.AppendShort(append(out, '<', '/'), name), '>')
		}
		if c.elementCount++; isLast {
			return dst, end, true
		}
		start = end + 1
	}
	return dst, start, false
}

// findNameEnd returns the offset of the closing quote of the key at src[i:] if it is an ASCII XML
// name, and otherwise -1.
func findNameEnd(src []byte, i int) int {
	if uint(i) >= uint(len(src)-1) || src[i] != '"' || xmltext.NameClasses[src[i+1]]&xmltext.NameStart == 0 {
		return -1
	}
	for i += 2; uint(i) < uint(len(src)); i++ {
		if c := src[i]; c == '"' {
			return i
		} else if xmltext.NameClasses[c] == 0 {
			break
		}
	}
	return -1
}

var encodedTag = []byte("_")

// appendName appends an element's name, which needs no escapes, and returns it as the end tag has it.
func appendName(dst, name []byte) (_, tag []byte) {
	if xmltext.IsName(zerocopy.ToString(name)) {
		return append(dst, name...), name
	}
	return append(append(append(dst, `_ _name="`...), name...), '"'), encodedTag
}

// findPlainKeyEnd is like findNameEnd, for any key that needs no escapes.
func (c *copier) findPlainKeyEnd(i int) int {
	src := c.layout.src
	if uint(i) >= uint(len(src)) || src[i] != '"' {
		return -1
	}
	end := xmltext.FindSpecial(src, i+1)
	if end == len(src) || src[end] != '"' || c.hasUnescapedSlash(src[i:end]) {
		return -1
	}
	return end
}

// hasUnescapedSlash reports whether raw, which has no escapes, has a slash that should be escaped.
func (c *copier) hasUnescapedSlash(raw []byte) bool {
	return c.layout.escapeFlags&escapeSlash != 0 && bytes.IndexByte(raw, '/') >= 0
}

// appendContainer appends the content of the object or array at start, whose members are at depth.
// It returns the offset after the closing bracket, or -1 if the general walk must report it.
func (c *copier) appendContainer(dst []byte, start, depth int) (_ []byte, end int) {
	src := c.layout.src
	closingBracket := src[start] + ']' - '[' // the braces are the same distance apart
	if depth >= codecs.MaxDepth || c.retryBudget < 0 || start+1 == len(src) {
		return dst, -1
	}
	if src[start+1] == closingBracket {
		return dst, start + 2
	}
	attrEnd := len(dst) - 1
	dst, valueEnd, isDone := c.appendMembers(dst, start+1, closingBracket == '}', depth)
	if end = jsonlex.SkipSpace(src, valueEnd); !isDone || end == len(src) || src[end] != closingBracket {
		return dst, -1
	}
	if c.layout.skipDefaultSpace(src, valueEnd, depth-1, false) != end {
		c.attr, _ = xmltext.AppendAttr(c.attr[:0], "close", src[valueEnd:end])
		dst, c.retryBudget = slices.Insert(dst, attrEnd, c.attr...), c.retryBudget-(len(dst)-attrEnd)
	}
	return xmltext.AppendShort(dst, xmltext.GetIndentation(depth-1)), end + 1
}

// appendString appends the text of the string whose content starts at start and has its first
// special byte at i. It returns the offset after the closing quote, or -1 unless the string has
// the default escapes and only characters that XML allows.
func (c *copier) appendString(dst []byte, start, i int) (_ []byte, end int) {
	src, flags := c.layout.src, c.layout.escapeFlags
	for i < len(src) && !c.hasUnescapedSlash(src[start:i]) {
		dst = xmltext.AppendShort(dst, src[start:i])
		r, size := rune(src[i]), 1
		switch r {
		case '"':
			return dst, i + 1
		case '\\':
			r, size = ParseEscape(src[i:])
		}
		var defaultForm [12]byte
		if size == 0 || !xmltext.IsValidRune(r) || flags.isEscaped(r) != (size > 1) ||
			size > 2 && !bytes.Equal(flags.appendEscape(defaultForm[:0], r), src[i:i+size]) {
			break
		}
		if r >= utf8.RuneSelf {
			dst = utf8.AppendRune(dst, r)
		} else {
			dst = xmltext.AppendByte(dst, byte(r))
		}
		if start, i = i+size, i+size; i < len(src) && src[i] != '\\' {
			i = xmltext.FindSpecial(src, i)
		}
	}
	return dst, -1
}

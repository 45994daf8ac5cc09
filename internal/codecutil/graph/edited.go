package graph

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// The functions in this file read a tree that a user may have edited. They abort instead of
// silently dropping content.

// RequireChildren returns the child elements of n, which must contain no text.
func RequireChildren(n *codecs.Node) []*codecs.Node {
	if n == nil {
		return nil
	}
	Abort(nodes.CheckNoText(n))
	return n.Children
}

// RequireText returns the text of n, which must contain no elements.
func RequireText(n *codecs.Node) string {
	Abort(nodes.CheckNoChildren(n))
	return n.Text
}

// RequireEmpty aborts unless n is empty.
func RequireEmpty(n *codecs.Node) {
	if len(n.Children) > 0 || nodes.TrimText(n) != "" {
		Reject(n, "cannot have content with these attributes; remove or change its attribute type or ref")
	}
}

// RequireChild returns the child called name, which must exist.
func RequireChild(n *codecs.Node, name string) *codecs.Node {
	child := n.FindChild(name)
	if child == nil {
		Reject(n, "is missing <%s>", name)
	}
	return child
}

// RequireSingleChild returns the only child of n.
func RequireSingleChild(n *codecs.Node) *codecs.Node {
	if len(RequireChildren(n)) != 1 {
		Reject(n, "must contain one element")
	}
	return n.Children[0]
}

// ParseInteger parses the text of n as a signed integer of the given bit size.
func ParseInteger(n *codecs.Node, bits int) int64 {
	RequireText(n)
	v, err := strconv.ParseInt(nodes.TrimText(n), 10, bits)
	if err != nil {
		Abort(nodes.NewTextError(n, "a "+strconv.Itoa(bits)+"-bit integer"))
	}
	return v
}

// ParseIntegerAttr parses an integer attribute. It returns defaultValue if n lacks it.
func ParseIntegerAttr(n *codecs.Node, attr string, defaultValue int64) int64 {
	text, ok := n.Lookup(attr)
	if !ok {
		return defaultValue
	}
	v, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		Abort(nodes.NewAttrError(n, attr, "an integer"))
	}
	return v
}

// SplitEntry is the inverse of [Reader.NewEntry].
func SplitEntry(entry *codecs.Node) (key, value *codecs.Node) {
	key, value, err := nodes.SplitMember(entry)
	Abort(err)
	if key == nil {
		key = codecs.Leaf(entry.Name, entry.Name)
	}
	return key, value
}

// FormatCounts formats counts as an attribute value.
func FormatCounts(counts []int) string { return strings.Trim(fmt.Sprint(counts), "[]") }

// ParseCounts is the inverse of FormatCounts, for counts from 0 to limit.
func ParseCounts(n *codecs.Node, attr string, limit int) (counts []int) {
	for word := range strings.FieldsSeq(n.Attr(attr)) {
		count, err := strconv.Atoi(word)
		if err != nil || count < 0 || count > limit {
			Abort(nodes.NewAttrError(n, attr, fmt.Sprintf("numbers from 0 to %d", limit)))
		}
		counts = append(counts, count)
	}
	return counts
}

// MakeSignature returns a map key that identifies a class and its fields.
func MakeSignature(class string, fields []string) string {
	out := make([]byte, 0, 256)
	for _, name := range fields {
		out = append(binary.AppendUvarint(out, uint64(len(name))+1), name...)
	}
	return string(append(append(out, 0), class...))
}

// ListNames returns the names of elements.
func ListNames(elements []*codecs.Node) []string {
	names := make([]string, len(elements))
	for i, n := range elements {
		names[i] = n.Name
	}
	return names
}

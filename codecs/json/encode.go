package json

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
)

// Append appends the JSON encoding of a tree; the root's name is ignored. Without a type
// attribute, a node with <item> children is an array, a node with other children is an object, and
// a leaf is a string. Text that is invalid for its type is encoded as a string.
func Append(dst []byte, root *codecs.Node) []byte {
	s := parseStyle(root)
	dst = s.appendValue(append(dst, root.Attr("prefix")...), root, 0)
	return append(dst, root.Attr("suffix")...)
}

func (s *style) appendValue(dst []byte, n *codecs.Node, depth int) []byte {
	kind := n.Attr("type")
	switch {
	case len(n.Children) > 0:
		isObject := kind == "object" || kind != "array" &&
			slices.ContainsFunc(n.Children, func(child *codecs.Node) bool { return !child.IsText && child.Name != "item" })
		return s.appendMembers(dst, n, isObject, depth)
	case kind == "array" || kind == "object":
		if strings.TrimSpace(n.Text) == "" {
			return s.appendMembers(dst, n, kind == "object", depth)
		}
	case kind == "null" && n.Text == "":
		return append(dst, "null"...)
	case kind == "number" && slices.Contains(nonFinite, n.Text):
		return append(dst, n.Text...)
	case kind == "number" || kind == "boolean" || kind == "null":
		return appendLiteral(dst, []byte(n.Text))
	case kind == "" && n.Text == "" && (n.Children != nil || n.Attr("codec") == "json"):
		return append(dst, "{}"...) // its last member was removed
	}
	return s.appendString(dst, n.Text, n.Attr(escapestyle.Attr))
}

func (s *style) appendString(dst []byte, text, annotation string) []byte {
	if annotation == "" {
		return append(s.escapeFlags.escape(append(dst, '"'), []byte(text)), '"')
	}
	return append(schemes[s.escapeFlags].Append(append(dst, '"'), text, annotation), '"')
}

func (s *style) appendMembers(dst []byte, n *codecs.Node, isObject bool, depth int) []byte {
	brackets := "[]"
	if isObject {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	var previous *codecs.Node
	for _, child := range n.Children {
		if child.IsText {
			continue
		}
		if previous != nil {
			dst = append(append(dst, previous.Attr("after")...), ',')
		}
		if whitespace, ok := child.Lookup("before"); ok {
			dst = append(dst, whitespace...)
		} else {
			dst = s.appendSpace(dst, depth+1, previous != nil)
		}
		if isObject {
			colon, ok := child.Lookup("colon")
			if !ok {
				colon = s.colon
			}
			dst = append(s.appendString(dst, child.Name, child.Attr(keyEscapesAttr)), colon...)
		}
		dst = s.appendValue(dst, child, depth+1)
		previous = child
	}
	if whitespace, ok := n.Lookup("close"); ok {
		dst = append(dst, whitespace...)
	} else if previous != nil {
		dst = s.appendSpace(dst, depth, false)
	}
	return append(dst, brackets[1])
}

// Package codecs decodes bodies and messages into a common tree, serialized as XML, and encodes
// that tree back to bytes. Naming, editing, correlation, rules, mock matching and redaction all
// operate on the tree, so they support every format.
//
// A [Binder] selects the [Decoder] for an [Entity], and the [Encoder] and [Namer] for a tree.
// Package builtin provides a binder with all built-in formats.
package codecs

import (
	"iter"
	"slices"
	"strings"
)

// A Node is an element of a decoded tree: a leaf with Text, or a parent of Children.
//
// Names, text and attribute values may contain any bytes; the XML form escapes those that XML
// disallows. The attributes of a node have distinct names.
type Node struct {
	Name     string
	Text     string
	Attrs    []Attr
	Children []*Node
	Span     Span // the location of Text in the decoded bytes
	IsText   bool // true for a text node between the elements of mixed content
}

// An Attr is encoding metadata or, if it has a Span, content (as in HTML and XML).
type Attr struct {
	Name, Value string
	Span        Span
}

// A Span is the location of a value in the decoded bytes. The zero Span indicates that the value
// cannot be replaced in place, as in formats with length prefixes; an edit then re-encodes the
// tree.
type Span struct {
	Start, End int32
	Escaping   *Escaping
}

// An Escaping converts between text and its escaped form in one syntactic context. Both functions
// append to dst.
type Escaping struct {
	Name     string
	Escape   func(dst, text []byte) []byte
	Unescape func(dst, raw []byte) []byte
	// NeedsCompleteText is set if Escape must receive the complete text in one call. Otherwise
	// substrings may be escaped separately and concatenated.
	NeedsCompleteText bool
}

// Verbatim is the identity escaping.
var Verbatim = &Escaping{Name: "verbatim", Escape: appendBytes, Unescape: appendBytes}

func appendBytes(dst, src []byte) []byte { return append(dst, src...) }

// Leaf returns a node that contains text.
func Leaf(name, text string) *Node { return &Node{Name: name, Text: text} }

// Element returns a node that contains children.
func Element(name string, children ...*Node) *Node { return &Node{Name: name, Children: children} }

// Add appends children and returns n.
func (n *Node) Add(children ...*Node) *Node {
	n.Children = append(n.Children, children...)
	return n
}

// Set sets an attribute and returns n.
func (n *Node) Set(name, value string) *Node {
	for i := range n.Attrs {
		if n.Attrs[i].Name == name {
			n.Attrs[i].Value = value
			return n
		}
	}
	n.Attrs = append(n.Attrs, Attr{Name: name, Value: value})
	return n
}

// Lookup returns an attribute's value. A nil node has no attributes.
func (n *Node) Lookup(name string) (string, bool) {
	if n != nil {
		for i := range n.Attrs {
			if n.Attrs[i].Name == name {
				return n.Attrs[i].Value, true
			}
		}
	}
	return "", false
}

// Attr returns an attribute's value, or "".
func (n *Node) Attr(name string) string {
	value, _ := n.Lookup(name)
	return value
}

// FindChild returns the first child element with that name, or nil. A nil node has no children.
func (n *Node) FindChild(name string) *Node {
	if n != nil {
		for _, child := range n.Children {
			if child.Name == name && !child.IsText {
				return child
			}
		}
	}
	return nil
}

// Value returns the concatenated text of n and its descendants, like XPath's string().
func (n *Node) Value() string {
	if n == nil {
		return ""
	}
	if len(n.Children) == 0 {
		return n.Text
	}
	var text strings.Builder
	for node := range n.All() {
		text.WriteString(node.Text)
	}
	return text.String()
}

// All yields n and its descendants in document order.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.visitNodes(yield) }
}

func (n *Node) visitNodes(yield func(*Node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, child := range n.Children {
		if !child.visitNodes(yield) {
			return false
		}
	}
	return true
}

// Clone returns a deep copy.
func (n *Node) Clone() *Node {
	clone := *n
	clone.Attrs = slices.Clone(n.Attrs)
	clone.Children = slices.Clone(n.Children)
	for i, child := range clone.Children {
		clone.Children[i] = child.Clone()
	}
	return &clone
}

// ShiftSpans adds offset to the spans of n and its descendants. It is for a tree that was decoded from
// a subslice of a larger body.
func (n *Node) ShiftSpans(offset int) {
	n.visitSpans(func(s *Span) {
		s.Start += int32(offset)
		s.End += int32(offset)
	})
}

// DropSpans clears the spans of n and its descendants. It is for a tree embedded in a format that
// an in-place replacement would corrupt.
func (n *Node) DropSpans() { n.visitSpans(func(s *Span) { *s = Span{} }) }

func (n *Node) visitSpans(change func(*Span)) {
	for node := range n.All() {
		if node.Span.Escaping != nil {
			change(&node.Span)
		}
		for i := range node.Attrs {
			if node.Attrs[i].Span.Escaping != nil {
				change(&node.Attrs[i].Span)
			}
		}
	}
}

// A Ref identifies one value of a tree: a node's text or one of its attributes.
type Ref struct {
	Node *Node
	Attr string // empty for the text
}

// Value returns the value that r identifies.
func (r Ref) Value() string {
	if r.Attr != "" {
		return r.Node.Attr(r.Attr)
	}
	return r.Node.Value()
}

// Span returns the location of the value.
func (r Ref) Span() Span {
	if r.Attr == "" {
		return r.Node.Span
	}
	for _, attr := range r.Node.Attrs {
		if attr.Name == r.Attr {
			return attr.Span
		}
	}
	return Span{}
}

// Set changes the value in the tree.
func (r Ref) Set(value string) {
	if r.Attr != "" {
		r.Node.Set(r.Attr, value)
		return
	}
	r.Node.Text, r.Node.Children = value, nil
}

// Package yamlconf is the strict YAML reader and writer for every configuration file:
// scenarios, mock rules, baselines and plug-in lists.
//
// [Parse] builds a tree of [Node] values that keeps positions, key order, comments and
// the source text of scalars, so that 007 and 1.10 are not converted to 7 and 1.1. A
// [Decoder] fills Go values from the tree and rejects unknown keys. An [Encoder] and
// [Document.Bytes] do the reverse. [Unmarshal] parses and decodes in one call.
package yamlconf

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// A Pos is a position in a file. The zero Pos means that there is no file.
type Pos struct {
	File         string
	Line, Column int
}

// String returns file:line:column, or only the file if the line is unknown.
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Wrap returns err prefixed with the position. It returns err itself if err is nil or
// p is zero.
func (p Pos) Wrap(err error) error {
	if err == nil || p == (Pos{}) {
		return err
	}
	return &Error{p, err}
}

// Errorf formats an error that is prefixed with the position.
func (p Pos) Errorf(format string, args ...any) error { return p.Wrap(fmt.Errorf(format, args...)) }

// An Error is an error at a position in a file.
type Error struct {
	Pos Pos
	Err error
}

func (e *Error) Error() string { return e.Pos.String() + ": " + e.Err.Error() }

// Unwrap returns the error without its position.
func (e *Error) Unwrap() error { return e.Err }

// A Kind is the type of a [Node].
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Scalar
	Mapping
	Sequence
)

// A Node is a YAML value. Aliases and merge keys are already expanded.
type Node struct {
	Kind Kind
	// Bare marks a number or a boolean, which is written without quotes.
	Bare bool
	// Flow marks a collection that is written on one line, in brackets.
	Flow bool
	Pos  Pos
	// Text is the value of a Scalar. For Null it is the source text: "null", "~" or "".
	Text     string
	Children []*Node

	// The remaining fields describe the node as a member of its parent.

	Key           string
	KeyPos        Pos      // of the key, or of the dash of a sequence item
	CommentsAbove []string // each with its "#"; "" is an empty line
	LineComment   string   // with its "#", at the end of the node's first line
}

// A Document is the content of a file.
type Document struct {
	Root          *Node // nil if the file contains no value
	CommentsBelow []string
}

// NewString returns a scalar that is quoted if it would otherwise be read as another type.
func NewString(text string) *Node { return &Node{Kind: Scalar, Text: text} }

// FormatComment returns text as a one-line comment, or "" for empty text. It replaces
// control characters, so that untrusted text cannot end the comment.
func FormatComment(text string) string {
	if text == "" {
		return ""
	}
	return "# " + strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// CommentText returns LineComment without its "#".
func (n *Node) CommentText() string {
	return strings.TrimSpace(strings.TrimPrefix(n.LineComment, "#"))
}

// Get returns the member of a mapping with exactly this key, or nil. n may be nil.
func (n *Node) Get(key string) *Node {
	return n.find(func(child *Node) bool { return child.Key == key })
}

// Field is like [Node.Get] but ignores case, as a [Decoder] does for struct fields.
func (n *Node) Field(key string) *Node {
	return n.find(func(child *Node) bool { return strings.EqualFold(child.Key, key) })
}

func (n *Node) find(matches func(*Node) bool) *Node {
	if n != nil && n.Kind == Mapping {
		if i := slices.IndexFunc(n.Children, matches); i >= 0 {
			return n.Children[i]
		}
	}
	return nil
}

// Items returns the items of a sequence. Any other node counts as a sequence of one
// item, and a nil or Null node as an empty one.
func (n *Node) Items() []*Node {
	switch {
	case n == nil || n.Kind == Null:
		return nil
	case n.Kind == Sequence:
		return n.Children
	}
	return []*Node{n}
}

// Add appends a member and returns it. The key of a sequence item is "".
func (n *Node) Add(key string, child *Node) *Node {
	child.Key = key
	n.Children = append(n.Children, child)
	return child
}

// Put sets the value of a key. An existing member keeps its index and its comments.
func (n *Node) Put(key string, value *Node) {
	existing := n.Get(key)
	if existing == nil {
		n.Add(key, value)
		return
	}
	value.Key, value.CommentsAbove, value.LineComment = key, existing.CommentsAbove, existing.LineComment
	*existing = *value
}

// Ensure returns the collection at a mapping's field, and adds it if it is absent or
// null. A single item is converted to a sequence of one if kind is Sequence.
func (n *Node) Ensure(key string, kind Kind) *Node {
	child := n.Field(key)
	switch {
	case child == nil:
		child, n.Flow = n.Add(key, &Node{Kind: kind}), false
	case child.Kind == Null:
		child.Kind, child.Text = kind, ""
	case child.Kind != Sequence && kind == Sequence:
		item := &Node{Kind: child.Kind, Text: child.Text, Bare: child.Bare, Flow: child.Flow, Children: child.Children}
		child.Kind, child.Text, child.Bare, child.Flow, child.Children = Sequence, "", false, false, []*Node{item}
	}
	return child
}

// DeleteFunc removes the members for which shouldDelete returns true, and returns their
// number. The comments above them move to an adjacent member. n may be nil.
func (n *Node) DeleteFunc(shouldDelete func(*Node) bool) (count int) {
	if n == nil {
		return 0
	}
	var comments []string
	var kept []*Node
	for _, child := range n.Children {
		comments = append(comments, child.CommentsAbove...)
		if shouldDelete(child) {
			count++
		} else {
			child.CommentsAbove, comments, kept = comments, nil, append(kept, child)
		}
	}
	n.Children = kept
	last := n
	if len(kept) > 0 {
		last = kept[len(kept)-1]
	}
	last.CommentsAbove = append(last.CommentsAbove, comments...)
	return count
}

// Clone returns a deep copy.
func (n *Node) Clone() *Node {
	clone := *n
	clone.CommentsAbove, clone.Children = slices.Clone(n.CommentsAbove), nil
	for _, child := range n.Children {
		clone.Children = append(clone.Children, child.Clone())
	}
	return &clone
}

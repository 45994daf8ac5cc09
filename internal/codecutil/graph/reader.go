// Package graph contains what the object graph codecs share: a byte cursor, back-reference tables,
// and the formatting of UTF-16 text and dates.
//
// The grammars are deeply recursive, so an error unwinds the stack with [Abort], and [Catch]
// converts it back to an error value at the codec's entry point.
package graph

import (
	"fmt"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

type aborted struct{ err error }

// Abort unwinds to the nearest Catch, unless err is nil.
func Abort(err error) {
	if err != nil {
		panic(aborted{err})
	}
}

// Must returns v, or aborts with err.
func Must[T any](v T, err error) T {
	Abort(err)
	return v
}

// Catch, when deferred, stores the error of an Abort. Other panics propagate.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case aborted:
		*err = r.err
	default:
		panic(r)
	}
}

// Try returns the error that f aborts with.
func Try(f func()) (err error) {
	defer Catch(&err)
	f()
	return nil
}

// Fail aborts with a syntax error at offset.
func Fail(offset int, expected string, args ...any) {
	Abort(codecs.Expected(offset, expected, args...))
}

// Reject aborts for an element that cannot be encoded.
func Reject(n *codecs.Node, format string, args ...any) {
	Abort(fmt.Errorf("<%s> %s", n.Name, fmt.Sprintf(format, args...)))
}

// A Reader is a cursor over big-endian bytes and the allocator of their tree. The description
// parameter of its methods names the item being read, for error messages.
type Reader struct {
	nodes.Arena
	Src   string
	Pos   int
	Depth int
	ids   int
}

// NewReader returns a reader of a copy of src, which the tree's text may share.
func NewReader(src []byte) *Reader {
	return &Reader{Arena: nodes.NewArena(nil, len(src)), Src: string(src)}
}

// HasMore reports whether unread bytes remain.
func (r *Reader) HasMore() bool { return r.Pos < len(r.Src) }

// ReadBytes reads n bytes.
func (r *Reader) ReadBytes(n int64, description string) string {
	if remaining := len(r.Src) - r.Pos; n < 0 || n > int64(remaining) {
		Fail(r.Pos, "%s of %d bytes, with %d left", description, n, remaining)
	}
	r.Pos += int(n)
	return r.Src[r.Pos-int(n) : r.Pos]
}

// ReadRest reads all remaining bytes.
func (r *Reader) ReadRest() string { return r.ReadBytes(int64(len(r.Src)-r.Pos), "") }

// Peek returns the next byte without consuming it.
func (r *Reader) Peek(description string) byte {
	if !r.HasMore() {
		Fail(r.Pos, "%s, not the end", description)
	}
	return r.Src[r.Pos]
}

// ReadUint8 reads one byte.
func (r *Reader) ReadUint8(description string) byte {
	c := r.Peek(description)
	r.Pos++
	return c
}

// Accept consumes text if the input continues with it.
func (r *Reader) Accept(text string) bool {
	if end := r.Pos + len(text); end > len(r.Src) || r.Src[r.Pos:end] != text {
		return false
	}
	r.Pos += len(text)
	return true
}

// Expect consumes text, or aborts.
func (r *Reader) Expect(text, description string) {
	if !r.Accept(text) {
		Fail(r.Pos, "%s", description)
	}
}

// ExpectEnd aborts if unread bytes remain.
func (r *Reader) ExpectEnd() {
	if r.HasMore() {
		Fail(r.Pos, "the end of the message")
	}
}

// ReadUnsigned reads a number of size bytes.
func (r *Reader) ReadUnsigned(size int, description string) uint64 {
	return nodes.DecodeBigEndian(r.ReadBytes(int64(size), description))
}

// ReadSigned reads a two's complement number of size bytes.
func (r *Reader) ReadSigned(size int, description string) int64 {
	return DecodeSigned(r.ReadBytes(int64(size), description))
}

// DecodeSigned decodes up to 8 bytes as a two's complement integer.
func DecodeSigned(s string) int64 {
	shift := 64 - 8*len(s)
	return int64(nodes.DecodeBigEndian(s)) << shift >> shift
}

// ReadLengthPrefixed reads a length of size bytes, and then that many bytes.
func (r *Reader) ReadLengthPrefixed(size int, description string) string {
	return r.ReadBytes(int64(r.ReadUnsigned(size, description)), description)
}

// NewNode returns a node, or aborts if the tree exceeds a limit.
func (r *Reader) NewNode(name string) *codecs.Node {
	Abort(r.CheckLimits(r.Pos, r.Depth))
	return r.Arena.NewNode(name)
}

// NewTypedLeaf returns a leaf with the attribute "type".
func (r *Reader) NewTypedLeaf(name, kind, text string) *codecs.Node {
	n := r.NewNode(name)
	n.Text = text
	r.AddAttr(n, "type", kind)
	return n
}

// NewLeaf returns a node that contains text.
func (r *Reader) NewLeaf(name, text string) *codecs.Node {
	n := r.NewNode(name)
	n.Text = text
	return n
}

// CountShared returns text, which the tree repeats, and counts it against the expansion limit.
func (r *Reader) CountShared(text string) string {
	r.AddSharedSize(len(text))
	Abort(r.CheckLimits(r.Pos, r.Depth))
	return text
}

// Enter increments the nesting depth.
func (r *Reader) Enter() {
	r.Depth++
	Abort(r.CheckLimits(r.Pos, r.Depth))
}

// Leave decrements the nesting depth.
func (r *Reader) Leave() { r.Depth-- }

// NewEntry combines a map's key and value; [SplitEntry] is its inverse. A key that may be
// referenced later remains a separate element.
func (r *Reader) NewEntry(key, value *codecs.Node) *codecs.Node {
	if key.Text == "" && len(key.Attrs) > 0 {
		return r.NewPair(key, value)
	}
	return r.NewMember(key, value)
}

// NewPair is like NewEntry, but always keeps the key as a separate element.
func (r *Reader) NewPair(key, value *codecs.Node) *codecs.Node {
	key.Name, value.Name = "key", "value"
	return r.NewTypedLeaf("entry", "pair", "").Add(key, value)
}

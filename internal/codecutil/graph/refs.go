package graph

import (
	"strconv"

	"github.com/reprise/reprise/codecs"
)

// SetReference makes n a reference to the object that target represents.
func (r *Reader) SetReference(n, target *codecs.Node) {
	id := target.Attr("id")
	if id == "" {
		r.ids++
		id = r.FormatInt(int64(r.ids))
		r.AddAttr(target, "id", id)
	}
	r.AddAttr(n, "ref", id)
}

// IDs maps the "id" attributes of elements to their encoded identities.
type IDs[T any] map[string]T

// Define records the encoded identity of n, if n has an id.
func (ids *IDs[T]) Define(n *codecs.Node, identity T) {
	if id, ok := n.Lookup("id"); ok {
		if *ids == nil {
			*ids = IDs[T]{}
		}
		(*ids)[id] = identity
	}
}

// Resolve returns the identity that n references, if n is a reference.
func (ids IDs[T]) Resolve(n *codecs.Node) (identity T, isRef bool) {
	id, isRef := n.Lookup("ref")
	if !isRef {
		return identity, false
	}
	RequireEmpty(n)
	identity, ok := ids[id]
	if !ok {
		Reject(n, "has ref=%q, but no element before it has that id; put the object itself here", id)
	}
	return identity, true
}

// An Occurrence is one appearance of a value that a stream may send inline once and then
// reference. The tree contains the value at every occurrence. The encoder references only an equal
// value, so editing one occurrence does not change the others.
type Occurrence struct {
	Ordinal     int  // 1-based index among the equal values that were sent inline
	IsReference bool // true for a reference to that value
}

// A ReferencePolicy is how a format's serializers usually encode a repeated value.
type ReferencePolicy bool

// The reference policies.
const (
	PreferInline    ReferencePolicy = false
	PreferReference ReferencePolicy = true
)

// Annotate records in attr how an occurrence deviates from policy: "true" for a reference to the
// first equal value, a number for a reference to a later one, and "false" for an inline value.
func (u Occurrence) Annotate(n *codecs.Node, attr string, policy ReferencePolicy) {
	if annotation := u.FormatAnnotation(policy); annotation != "" {
		n.Set(attr, annotation)
	}
}

// FormatAnnotation returns the attribute value that Annotate sets, or "".
func (u Occurrence) FormatAnnotation(policy ReferencePolicy) string {
	switch {
	case u.IsReference && u.Ordinal > 1:
		return strconv.Itoa(u.Ordinal)
	case u.IsReference && policy == PreferInline:
		return "true"
	case !u.IsReference && u.Ordinal > 1 && policy == PreferReference:
		return "false"
	}
	return ""
}

// A Table contains the values that were sent inline. The zero Table is empty.
type Table[K comparable, T any] struct {
	inlineValues map[K]copies[T]
}

type copies[T any] struct {
	first T
	later []T
}

// Add records a value that is sent inline.
func (t *Table[K, T]) Add(key K, identity T) Occurrence {
	if t.inlineValues == nil {
		t.inlineValues = map[K]copies[T]{}
	}
	c, seen := t.inlineValues[key]
	if seen {
		c.later = append(c.later, identity)
	} else {
		c.first = identity
	}
	t.inlineValues[key] = c
	return Occurrence{Ordinal: len(c.later) + 1}
}

// Find returns the identity to reference instead of key, given the occurrence's annotation.
func (t *Table[K, T]) Find(key K, annotation string, policy ReferencePolicy) (identity T, ok bool) {
	if annotation == "false" || annotation == "" && policy == PreferInline {
		return identity, false
	}
	c, ok := t.inlineValues[key]
	if !ok || annotation == "" || annotation == "true" {
		return c.first, ok
	}
	if ordinal, _ := strconv.Atoi(annotation); ordinal >= 2 && ordinal-2 < len(c.later) {
		return c.later[ordinal-2], true
	}
	return identity, false
}

// A LeafKey is the comparable identity of a leaf.
type LeafKey struct{ Class, Type, Text string }

// LeafKeyOf returns the key of the leaf n.
func LeafKeyOf(n *codecs.Node) LeafKey { return LeafKey{n.Attr("class"), n.Attr("type"), n.Text} }

// An ObjectTable lists a stream's objects in order of their start. A reference to an object that
// is represented as a leaf repeats the leaf's value.
type ObjectTable struct {
	slots  []slot
	values Table[LeafKey, struct{}]
}

type slot struct {
	node *codecs.Node
	leaf *leaf
}

type leaf struct {
	LeafKey
	encoding   string
	occurrence Occurrence
	policy     ReferencePolicy
}

// Len returns the number of objects.
func (o *ObjectTable) Len() int { return len(o.slots) }

// Add appends an object and returns its index.
func (o *ObjectTable) Add(n *codecs.Node) int {
	o.slots = append(o.slots, slot{node: n})
	return len(o.slots) - 1
}

// MarkLeaf records that the object at index is represented as a leaf.
func (o *ObjectTable) MarkLeaf(index int, policy ReferencePolicy) {
	n := o.slots[index].node
	value := LeafKeyOf(n)
	occurrence := o.values.Add(value, struct{}{})
	occurrence.Annotate(n, "shared", policy)
	o.slots[index].leaf = &leaf{value, n.Attr("encoding"), Occurrence{occurrence.Ordinal, true}, policy}
}

// ResolveReference makes n an occurrence of the object at index. offset is the location of the
// reference.
func (o *ObjectTable) ResolveReference(r *Reader, n *codecs.Node, index int64, offset int) {
	if index < 0 || index >= int64(len(o.slots)) {
		Fail(offset, "a reference to one of the %d objects so far, not to number %d", len(o.slots), index)
	}
	s := o.slots[index]
	if s.leaf == nil {
		r.SetReference(n, s.node)
		return
	}
	n.Text = r.CountShared(s.leaf.Text)
	for _, attr := range [...][2]string{{"class", s.leaf.Class}, {"type", s.leaf.Type}, {"encoding", s.leaf.encoding}} {
		if attr[1] != "" {
			r.AddAttr(n, attr[0], r.CountShared(attr[1]))
		}
	}
	s.leaf.occurrence.Annotate(n, "shared", s.leaf.policy)
}

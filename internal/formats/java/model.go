package java

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
)

// The tags of the stream grammar. They also identify the kinds of value.
const (
	tcNull = 0x70 + iota
	tcReference
	tcClassDesc
	tcObject
	tcString
	tcArray
	tcClass
	tcBlockData
	tcEndBlockData
	tcReset
	tcBlockDataLong
	tcException
	tcLongString
	tcProxyClassDesc
	tcEnum

	// unframed is a pseudo-tag for the rest of a stream, starting at Externalizable data whose length
	// only its class determines.
	unframed
)

const (
	baseHandle = 0x7e0000
	blockSize  = 1024 // the size at which the JDK splits block data
)

// A value is one item of a stream. A referenced object is one value with several parents; a string
// has a separate value per occurrence.
type value struct {
	tag   byte
	wide  bool   // a string or block uses the long form although its size does not require it
	class *class // the class of an object, array or enum, or the one that a class or descriptor denotes
	// data is the bytes of a string, a block or an array of primitives.
	data   string
	items  []*value    // an array's elements, an enum's name, or the exception that aborted the stream
	parts  []classData // for an object, one per class in its hierarchy
	length int         // of an array, as declared
	shared string      // for a string being encoded, the annotation of its occurrence

	// Set while reading and building the tree.
	first      *value // for a string reference, its target
	occurrence graph.Occurrence
	referenced bool
	aborted    bool // the stream was aborted within this value
	node       *codecs.Node
	leaf       *graph.LeafKey
}

var null = &value{tag: tcNull}

// getStringOccurrence returns the occurrence of a decoded string.
func (v *value) getStringOccurrence() graph.Occurrence {
	if v.first != nil {
		return graph.Occurrence{Ordinal: v.first.occurrence.Ordinal, IsReference: true}
	}
	return v.occurrence
}

// A classData is the data that one class in an object's hierarchy wrote.
type classData struct {
	primitives string   // the primitive fields
	objects    []*value // the other fields
	custom     []*value // the additional output of writeObject or writeExternal
	fieldsAt   int      // the number of custom items before the fields, or omitted
}

const omitted = -1

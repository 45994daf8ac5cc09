// Package cbor decodes and encodes CBOR (RFC 8949) and CBOR sequences, with the same tree
// structure as JSON. It resolves string references and the records of the cbor-x library.
package cbor

import (
	"bytes"
	"math"

	fxcbor "github.com/fxamacker/cbor/v2"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// Codec is the CBOR format.
type Codec struct{}

// When matches CBOR by media type or subprotocol, and untyped content that satisfies [Sniff].
var When = codecs.ContentType("*/cbor", "*/cbor-seq", "*+cbor", "*+cbor-seq", "*/x-amz-cbor-1.1", "*/cose", "*/cwt").Or(
	nodes.HasSubprotocol("cbor").And(nodes.IsBinaryMessage),
	func(e *codecs.Entity) bool { return nodes.IsUntyped(e) && Sniff(e.Body) },
)

// Sniff reports whether data starts with the self-described CBOR tag, or is exactly one
// item that is unlikely to parse by chance: a map whose first key is printable text, or
// an array or map that contains text.
func Sniff(data []byte) bool {
	if bytes.HasPrefix(data, []byte("\xd9\xd9\xf7")) {
		return true
	}
	if len(data) == 0 || data[0]>>5 != majorMap && data[0]>>5 != majorArray || fxcbor.Wellformed(data) != nil {
		return false
	}
	keyOffset := 1
	if info := data[0] & 0x1f; info >= 24 && info <= 27 {
		keyOffset += 1 << (info - 24)
	}
	if data[0]>>5 == majorMap && len(data) > keyOffset && data[keyOffset]>>5 == majorText {
		var key string
		_, err := fxcbor.UnmarshalFirst(data[keyOffset:], &key)
		return err == nil && key != "" && nodes.MeasurePrintable(key) == len(key)
	}
	return nodes.DecodesToText(Codec{}, data)
}

// Name returns the method or event that the message names.
func (Codec) Name(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) string {
	return nodes.FindOperation(root)
}

const (
	majorUint = iota
	majorNegative
	majorBytes
	majorText
	majorArray
	majorMap
	majorTag
	majorSimple
)

const (
	simpleFalse = 20 + iota
	simpleTrue
	simpleNull
	simpleUndefined
)

const (
	tagBignum         = 2
	tagNegativeBignum = 3
	tagStringRef      = 25
	tagUUID           = 37
	tagNamespace      = 256    // the scope of string references
	tagDefineRecord   = 0xdfff // cbor-x: [id, keys, values...]; the id is then a tag on [values...]

	firstRecord, lastRecord = 0xe000, 0xffff
)

const (
	indefinite = -1 // the size of an indefinite-length head
	breakCode  = 0xff
	// maxBignum is the maximum size in bytes of an integer that is formatted in decimal, which takes
	// superlinear time.
	maxBignum = 512
)

// A head is the initial byte and argument of a data item (RFC 8949, section 3).
type head struct {
	major byte
	arg   uint64
	size  int // the size of arg after the initial byte: 0, 1, 2, 4, 8 or indefinite
}

func getMinimalSize(arg uint64) int {
	switch {
	case arg < 24:
		return 0
	case arg <= math.MaxUint8:
		return 1
	case arg <= math.MaxUint16:
		return 2
	case arg <= math.MaxUint32:
		return 4
	}
	return 8
}

func (h head) isMinimal() bool { return h.size == getMinimalSize(h.arg) }

var sizeCodes = [...]byte{1: 24, 2: 25, 4: 26, 8: 27}

// appendHead writes arg in at least size bytes.
func appendHead(dst []byte, major byte, arg uint64, size int) []byte {
	if size == indefinite {
		return append(dst, major<<5|31)
	}
	if size = max(size, getMinimalSize(arg)); size == 0 {
		return append(dst, major<<5|byte(arg))
	}
	return nodes.AppendBigEndian(append(dst, major<<5|sizeCodes[size]), arg, size)
}

type sharedString struct {
	major byte
	data  string
}

// A namespace indexes the strings that may be referenced. It is nil outside tag 256.
type namespace struct {
	list  []sharedString
	first map[sharedString]uint64
}

// add indexes an inline string, if a reference to it would be shorter.
func (s *namespace) add(str sharedString) {
	if s == nil || len(str.data) < 3+getMinimalSize(uint64(len(s.list))) {
		return
	}
	if _, known := s.first[str]; !known {
		s.first[str] = uint64(len(s.list))
	}
	s.list = append(s.list, str)
}

func (s *namespace) find(str sharedString) (uint64, bool) {
	if s == nil {
		return 0, false
	}
	index, known := s.first[str]
	return index, known
}

func newNamespace() *namespace { return &namespace{first: map[sharedString]uint64{}} }

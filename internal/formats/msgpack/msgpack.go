// Package msgpack decodes and encodes MessagePack, with the same tree structure as JSON. It
// supports timestamps, value sequences and the records of the msgpackr library.
package msgpack

import (
	"math"

	"github.com/tinylib/msgp/msgp"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// Codec is the MessagePack format.
type Codec struct{}

// When matches MessagePack by media type or subprotocol, and untyped content that satisfies
// [Sniff].
var When = codecs.ContentType("*/msgpack", "*/x-msgpack", "*/vnd.msgpack", "*+msgpack", "*/x-messagepack").Or(
	nodes.HasSubprotocol("msgpack").And(nodes.IsBinaryMessage),
	func(e *codecs.Entity) bool { return nodes.IsUntyped(e) && Sniff(e.Body) },
)

// Sniff reports whether data is exactly one value that is unlikely to parse by chance:
// a map whose first key is printable, or an array or map that contains text.
func Sniff(data []byte) bool {
	if isStringKeyedMap(data) {
		return true
	}
	if kind := msgp.NextType(data); kind != msgp.ArrayType && kind != msgp.MapType {
		return false
	}
	rest, err := msgp.Skip(data)
	return err == nil && len(rest) == 0 && nodes.DecodesToText(Codec{}, data)
}

// isStringKeyedMap reports whether data is exactly one map whose first key is printable text.
func isStringKeyedMap(data []byte) bool {
	if msgp.NextType(data) != msgp.MapType {
		return false
	}
	_, members, _ := msgp.ReadMapHeaderBytes(data)
	if key, _, err := msgp.ReadStringZC(members); err != nil || len(key) == 0 || nodes.MeasurePrintable(string(key)) < len(key) {
		return false
	}
	rest, err := msgp.Skip(data)
	return err == nil && len(rest) == 0
}

// Name returns the method or event that the message names.
func (Codec) Name(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) string {
	return nodes.FindOperation(root)
}

type family uint8

const (
	integer family = iota
	str
	bin
	array
	object
	ext
	float
	constant
)

// A format is one encoding of a value's header: a code followed by a number, which is the value or
// a length.
type format struct {
	name     string
	family   family
	code     byte
	size     int // the size of the number in bytes; 0 if it is part of the code
	min, max int64
}

// formats lists each family from narrow to wide. The first that fits is the default.
var formats = [...][]*format{
	integer: {
		{"fixint", integer, 0x00, 0, 0, 127}, {"fixint", integer, 0xe0, 0, -32, -1},
		{"uint8", integer, 0xcc, 1, 0, math.MaxUint8}, {"int8", integer, 0xd0, 1, math.MinInt8, math.MaxInt8},
		{"uint16", integer, 0xcd, 2, 0, math.MaxUint16}, {"int16", integer, 0xd1, 2, math.MinInt16, math.MaxInt16},
		{"uint32", integer, 0xce, 4, 0, math.MaxUint32}, {"int32", integer, 0xd2, 4, math.MinInt32, math.MaxInt32},
		{"uint64", integer, codeUint64, 8, 0, math.MaxInt64}, {"int64", integer, 0xd3, 8, math.MinInt64, math.MaxInt64},
	},
	str: {
		{"fixstr", str, 0xa0, 0, 0, 31}, {"str8", str, 0xd9, 1, 0, math.MaxUint8},
		{"str16", str, 0xda, 2, 0, math.MaxUint16}, {"str32", str, 0xdb, 4, 0, math.MaxInt64},
	},
	bin: {
		{"bin8", bin, 0xc4, 1, 0, math.MaxUint8}, {"bin16", bin, 0xc5, 2, 0, math.MaxUint16}, {"bin32", bin, 0xc6, 4, 0, math.MaxInt64},
	},
	array: {
		{"fixarray", array, 0x90, 0, 0, 15}, {"array16", array, 0xdc, 2, 0, math.MaxUint16}, {"array32", array, 0xdd, 4, 0, math.MaxInt64},
	},
	object: {
		{"fixmap", object, 0x80, 0, 0, 15}, {"map16", object, 0xde, 2, 0, math.MaxUint16}, {"map32", object, 0xdf, 4, 0, math.MaxInt64},
	},
	ext: {
		{"fixext1", ext, codeFixext1, 0, 1, 1}, {"fixext2", ext, 0xd5, 0, 2, 2}, {"fixext4", ext, 0xd6, 0, 4, 4},
		{"fixext8", ext, 0xd7, 0, 8, 8}, {"fixext16", ext, 0xd8, 0, 16, 16},
		{"ext8", ext, 0xc7, 1, 0, math.MaxUint8}, {"ext16", ext, 0xc8, 2, 0, math.MaxUint16}, {"ext32", ext, 0xc9, 4, 0, math.MaxInt64},
	},
	float:    {{"float32", float, codeFloat32, 4, 0, 0}, {"float64", float, codeFloat64, 8, 0, 0}},
	constant: {{"", constant, codeNil, 0, 0, 0}, {"", constant, codeFalse, 0, 0, 0}, {"", constant, codeTrue, 0, 0, 0}},
}

const (
	codeNil     = 0xc0
	codeFalse   = 0xc2
	codeTrue    = 0xc3
	codeFloat32 = 0xca
	codeFloat64 = 0xcb
	codeUint64  = 0xcf
	codeFixext1 = 0xd4

	extTime   = 0xff
	extRecord = 'r' // msgpackr: defines the keys of a record under an id

	firstRecord, lastRecord = 0x40, 0x7f
)

var byCode = func() (table [256]*format) {
	for _, family := range formats {
		for _, f := range family {
			table[f.code] = f
			for i := int64(0); f.size == 0 && i <= f.max-f.min; i++ {
				table[f.code+byte(i)] = f
			}
		}
	}
	return table
}()

func (f *format) fits(v int64) bool { return f.min <= v && v <= f.max }

// selectFormat returns the format called wire if v fits it, and otherwise the family's default.
func selectFormat(of family, v int64, wire string) *format {
	if wire != "" {
		for _, f := range formats[of] {
			if f.name == wire && f.fits(v) {
				return f
			}
		}
	}
	for _, f := range formats[of] {
		if f.fits(v) {
			return f
		}
	}
	return nil // unreachable: the widest format of each family fits every value
}

func appendHeader(dst []byte, of family, v int64, wire string) []byte {
	f := selectFormat(of, v, wire)
	if f.size == 0 {
		return append(dst, f.code+byte(v-f.min))
	}
	return nodes.AppendBigEndian(append(dst, f.code), uint64(v), f.size)
}

func appendString(dst []byte, s, wire string) []byte {
	return append(appendHeader(dst, str, int64(len(s)), wire), s...)
}

// records maps each record id defined so far to its keys.
type records map[byte][]string

// selectIntegerWire returns the default format of an integer. A fixint that equals a record id
// would be ambiguous.
func (r records) selectIntegerWire(v int64) string {
	if len(r) > 0 && firstRecord <= v && v <= lastRecord && r[byte(v)] != nil {
		return "uint8"
	}
	return ""
}

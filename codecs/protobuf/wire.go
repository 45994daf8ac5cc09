package protobuf

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/reprise/reprise/codecs"
)

// A encodeField is a tag and its value. The content of a group is not parsed.
type encodeField struct {
	number             protowire.Number
	wire               protowire.Type
	value              uint64 // a number, or the length of src[start:end]
	start, end         int
	tagSize, valueSize int // the sizes of the two varints
}

func (f *encodeField) encodeTag() uint64 { return protowire.EncodeTag(f.number, f.wire) }

// isMinimal reports whether both varints have their minimal size.
func (f *encodeField) isMinimal() bool {
	return f.tagSize == protowire.SizeVarint(f.encodeTag()) && (f.valueSize <= 1 || f.valueSize == protowire.SizeVarint(f.value))
}

func readVarint(src []byte) (uint64, int) {
	if len(src) > 0 && src[0] < 0x80 {
		return uint64(src[0]), 1
	}
	return protowire.ConsumeVarint(src)
}

// read parses the field at pos. On failure it returns what it expected at f.start. It returns a
// string to avoid allocating, because most speculative parses fail.
func (f *encodeField) read(src []byte, pos int) (expected string) {
	tag, size := readVarint(src[pos:])
	if f.start = pos; size < 0 || tag>>3 == 0 || tag>>3 > uint64(protowire.MaxValidNumber) || tag&7 > 5 {
		return "a field's tag"
	}
	f.number, f.wire, f.tagSize = protowire.Number(tag>>3), protowire.Type(tag&7), size
	return f.readValue(src, pos+size)
}

// readValue parses a value of f's wire type at pos.
func (f *encodeField) readValue(src []byte, pos int) (expected string) {
	f.start, f.value, f.valueSize = pos, 0, 0
	size := 0
	switch f.wire {
	case protowire.VarintType:
		f.value, size = readVarint(src[pos:])
		f.valueSize, expected = size, "a varint"
	case protowire.Fixed32Type:
		var v uint32
		v, size = protowire.ConsumeFixed32(src[pos:])
		f.value, expected = uint64(v), "4 bytes"
	case protowire.Fixed64Type:
		f.value, size = protowire.ConsumeFixed64(src[pos:])
		expected = "8 bytes"
	case protowire.BytesType:
		f.value, f.valueSize = readVarint(src[pos:])
		if f.valueSize < 0 || f.value > uint64(len(src)-pos-f.valueSize) {
			return "a length that stays within the message"
		}
		f.start, size = pos+f.valueSize, int(f.value)
	}
	if size < 0 {
		return expected
	}
	f.end = f.start + size
	return ""
}

func (f *encodeField) mustRead(src []byte, pos int) error {
	if expected := f.read(src, pos); expected != "" {
		return codecs.Expected(f.start, "%s", expected)
	}
	return nil
}

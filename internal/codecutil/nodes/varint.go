package nodes

import (
	"encoding/binary"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/reprise/reprise/codecs"
)

// SetWidth records in attr that the varint v had a non-minimal width.
func (a *Arena) SetWidth(n *codecs.Node, attr string, v uint64, width int) {
	if width > 1 && width != protowire.SizeVarint(v) {
		a.AddAttr(n, attr, strconv.Itoa(width))
	}
}

// GetWidth returns the width that SetWidth recorded, or 0.
func GetWidth(n *codecs.Node, attr string) int {
	text := n.Attr(attr)
	if text == "" {
		return 0
	}
	width, _ := strconv.Atoi(text) // every width encodes the same value
	return min(width, binary.MaxVarintLen64)
}

// AppendVarint appends v in at least width bytes.
func AppendVarint(dst []byte, v uint64, width int) []byte {
	for ; v >= 0x80 || width > 1; width-- {
		dst = append(dst, byte(v)|0x80)
		v >>= 7
	}
	return append(dst, byte(v))
}

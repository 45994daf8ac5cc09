package binary

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A format is a fixed-size integer encoding.
type format struct {
	name         string
	size         int
	littleEndian bool
}

// formats are in descending order of confidence: a wide number matches by chance less often.
var formats = []format{
	{"u64be", 8, false}, {"u64le", 8, true}, {"u32be", 4, false}, {"u32le", 4, true},
	{"u16be", 2, false}, {"u16le", 2, true}, {"u8", 1, false},
}

// read returns the number at i, or -1 if it is outside src or too large for a length.
func (f format) read(src []byte, i int) int {
	if i < 0 || i+f.size > len(src) {
		return -1
	}
	var n uint64
	for k, c := range src[i : i+f.size] {
		if f.littleEndian {
			n |= uint64(c) << (8 * k)
		} else {
			n = n<<8 | uint64(c)
		}
	}
	if n >= 1<<31 {
		return -1
	}
	return int(n)
}

// readVarint returns the number at i and its size, if its encoding is minimal.
func readVarint(src []byte, i int) (n, size int) {
	value, size := binary.Uvarint(src[i:min(len(src), i+4)])
	if size <= 0 || size > 1 && src[i+size-1] == 0 {
		return -1, 0
	}
	return int(value), size
}

// parseDigits returns the value of digits and the name of their format.
func parseDigits(digits []byte) (n int, name string) {
	n, _ = strconv.Atoi(string(digits))
	if digits[0] == '0' {
		return n, "ascii" + strconv.Itoa(len(digits))
	}
	return n, "ascii"
}

const maxDigits = 10

func isDigit(c byte) bool { return c-'0' < 10 }

func appendNumber(dst []byte, name string, n int) ([]byte, error) {
	tooLarge := func() ([]byte, error) { return nil, fmt.Errorf("a length of %d does not fit the format %s", n, name) }
	if n < 0 {
		return tooLarge()
	}
	switch name {
	case "varint":
		return binary.AppendUvarint(dst, uint64(n)), nil
	case "ascii":
		return strconv.AppendInt(dst, int64(n), 10), nil
	}
	if width, err := strconv.Atoi(strings.TrimPrefix(name, "ascii")); err == nil && width <= maxDigits {
		if len(strconv.Itoa(n)) > width {
			return tooLarge()
		}
		return fmt.Appendf(dst, "%0*d", width, n), nil
	}
	i := slices.IndexFunc(formats, func(f format) bool { return f.name == name })
	if i < 0 {
		return nil, fmt.Errorf("invalid length format %q: expected one of u8, u16be, u16le, u32be, u32le, u64be, u64le, varint and ascii", name)
	}
	f := formats[i]
	if uint64(n)>>(8*f.size) != 0 {
		return tooLarge()
	}
	dst = append(dst, binary.BigEndian.AppendUint64(nil, uint64(n))[8-f.size:]...)
	if f.littleEndian {
		slices.Reverse(dst[len(dst)-f.size:])
	}
	return dst, nil
}

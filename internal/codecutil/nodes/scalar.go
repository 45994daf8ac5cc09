package nodes

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/x448/float16"

	"github.com/reprise/reprise/codecs"
)

// NewTextError returns the error for a node whose text cannot be encoded.
func NewTextError(n *codecs.Node, expected string) error {
	return fmt.Errorf("<%s> contains %.40q: expected %s", n.Name, n.Text, expected)
}

// NewAttrError returns the error for an attribute that cannot be encoded.
func NewAttrError(n *codecs.Node, attr, expected string) error {
	return fmt.Errorf("<%s> has %s=%.40q: expected %s", n.Name, attr, n.Attr(attr), expected)
}

// TrimText returns the text of n without surrounding white space.
func TrimText(n *codecs.Node) string { return strings.TrimSpace(n.Text) }

// CheckNoText returns an error if n contains text, which encoding would discard.
func CheckNoText(n *codecs.Node) error {
	if TrimText(n) != "" {
		return NewTextError(n, "no text here")
	}
	for _, child := range n.Children {
		if child.IsText {
			return fmt.Errorf("<%s> contains the text %.40q in addition to its elements", n.Name, child.Text)
		}
	}
	return nil
}

// CheckNoChildren returns an error if n contains elements.
func CheckNoChildren(n *codecs.Node) error {
	if len(n.Children) > 0 {
		return fmt.Errorf("<%s> contains elements: expected text", n.Name)
	}
	return nil
}

// ParseBool parses the text of n as true or false.
func ParseBool(n *codecs.Node) (bool, error) {
	v, err := strconv.ParseBool(TrimText(n))
	if err != nil {
		return false, NewTextError(n, "true or false")
	}
	return v, nil
}

// quietNaN is the canonical NaN for each float size in bytes.
var quietNaN = [...]uint64{2: 0x7e00, 4: 0x7fc00000, 8: 0x7ff8000000000000}

// FormatFloat returns the shortest text for an IEEE 754 float of 2, 4 or 8 bytes. A non-canonical
// NaN includes its bits.
func (a *Arena) FormatFloat(bits uint64, size int) string {
	f, precision := math.Float64frombits(bits), 64
	switch size {
	case 2:
		f, precision = float64(float16.Frombits(uint16(bits)).Float32()), 32
	case 4:
		f, precision = float64(math.Float32frombits(uint32(bits))), 32
	}
	if math.IsNaN(f) && bits != quietNaN[size] {
		return "NaN:" + strconv.FormatUint(bits, 16)
	}
	format := byte('f')
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		format = 'e'
	}
	var digits [32]byte
	// Fast path for monetary amounts, which are most floats in traffic.
	if cents := int64(f*100 + 0.5); size == 8 && f >= 0.01 && f < 1e12 && float64(cents)/100 == f {
		text := append(strconv.AppendInt(digits[:0], cents/100, 10), '.', byte('0'+cents/10%10), byte('0'+cents%10))
		return a.CopyString(bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte(".")))
	}
	return a.CopyString(strconv.AppendFloat(digits[:0], f, format, -1, precision))
}

// ParseFloat returns the bits of the nearest float of 4 or 8 bytes.
func ParseFloat(n *codecs.Node, size int) (uint64, error) {
	text := TrimText(n)
	if bits, ok := parseNaN(text, size); ok {
		return bits, nil
	}
	f, err := strconv.ParseFloat(text, 8*size)
	switch {
	case err != nil:
		return 0, NewTextError(n, fmt.Sprintf("a %d-bit floating-point number", 8*size))
	case size == 4:
		return uint64(math.Float32bits(float32(f))), nil
	}
	return math.Float64bits(f), nil
}

func parseNaN(text string, size int) (uint64, bool) {
	payload, ok := strings.CutPrefix(text, "NaN:")
	if !ok {
		return quietNaN[size], text == "NaN"
	}
	bits, err := strconv.ParseUint(payload, 16, 8*size)
	return bits, err == nil
}

// FitFloat returns the bits and the size of the narrowest float of at least size bytes that
// preserves all the digits of n.
func FitFloat(n *codecs.Node, size int) (uint64, int, error) {
	if bits, ok := parseNaN(TrimText(n), size); ok {
		return bits, size, nil
	}
	wide, err := ParseFloat(n, 8)
	if err != nil || size == 8 {
		return wide, 8, err
	}
	f := math.Float64frombits(wide)
	parsed, _ := strconv.ParseFloat(TrimText(n), 32) // an overflow returns infinity, which differs from f
	if reparsed, _ := strconv.ParseFloat(strconv.FormatFloat(parsed, 'e', -1, 32), 64); reparsed != f && parsed != f {
		return wide, 8, nil
	}
	single := float32(parsed)
	if half := float16.Fromfloat32(single); size == 2 && half.Float32() == single {
		return uint64(half.Bits()), 2, nil
	}
	return uint64(math.Float32bits(single)), 4, nil
}

// MeasurePrintable returns the length of the longest prefix of s that is UTF-8 with no control
// characters other than white space.
func MeasurePrintable(s string) int {
	for i := 0; i < len(s); {
		c := s[i]
		if ' ' <= c && c < 0x7f || c == '\n' || c == '\r' || c == '\t' {
			i++
			continue
		}
		_, size := utf8.DecodeRuneInString(s[i:])
		if size == 1 {
			return i
		}
		i += size
	}
	return len(s)
}

// SetBytes sets the content of n to binary data: as text if it is printable, otherwise in base64.
// Short data is always base64, because a few random bytes are often printable, and the two forms
// must not alternate between responses.
func SetBytes(n *codecs.Node, data string) {
	if len(data) > 4 && MeasurePrintable(data) == len(data) || data == "" {
		n.Text = data
		return
	}
	SetBase64(n, data)
}

// SetBase64 sets the content of n to data in base64.
func SetBase64(n *codecs.Node, data string) {
	n.Text = base64.StdEncoding.EncodeToString([]byte(data))
	n.Set("encoding", "base64")
}

// ParseBytes returns the content of a leaf, decoding base64 if its attribute "encoding" specifies
// it.
func ParseBytes(n *codecs.Node) (string, error) {
	if err := CheckNoChildren(n); err != nil {
		return "", err
	}
	switch n.Attr("encoding") {
	case "":
		return n.Text, nil
	case "base64":
		data, err := base64.StdEncoding.DecodeString(TrimText(n))
		if err != nil {
			return "", NewTextError(n, `base64; remove encoding="base64" to use plain text`)
		}
		return string(data), nil
	}
	return "", NewAttrError(n, "encoding", "base64")
}

// DecodeBigEndian decodes up to 8 bytes as an unsigned integer.
func DecodeBigEndian(s string) (v uint64) {
	for i := range len(s) {
		v = v<<8 | uint64(s[i])
	}
	return v
}

// AppendBigEndian appends the last size bytes of v.
func AppendBigEndian(dst []byte, v uint64, size int) []byte {
	for size > 0 {
		size--
		dst = append(dst, byte(v>>(8*size)))
	}
	return dst
}

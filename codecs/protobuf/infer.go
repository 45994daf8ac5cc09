package protobuf

import (
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// decodeUnknown decodes a field by its wire type alone.
func (d *decoder) decodeUnknown(f *encodeField, end, depth int) (*codecs.Node, error) {
	n := d.NewNode(formatUnknownName(f.number))
	switch f.wire {
	case protowire.VarintType:
		d.AddAttr(n, "type", "varint")
		n.Text = d.FormatInt(int64(f.value))
	case protowire.Fixed32Type:
		d.decodeFixed(n, f.value, 4, "fixed32", "float")
	case protowire.Fixed64Type:
		d.decodeFixed(n, f.value, 8, "fixed64", "double")
	case protowire.StartGroupType:
		d.AddAttr(n, "type", "group")
		return n, d.decodeGroup(n, nil, f, end, depth)
	default:
		return n, d.inferContent(n, f, depth)
	}
	return n, nil
}

// decodeFixed formats bits as a float if that has few digits and a moderate magnitude, and
// otherwise as an integer.
func (d *decoder) decodeFixed(n *codecs.Node, bits uint64, size int, integerType, floatType string) {
	f, digits := math.Float64frombits(bits), 13
	if size == 4 {
		f, digits = float64(math.Float32frombits(uint32(bits))), 7
	}
	if abs := math.Abs(f); abs >= 1e-6 && abs < getExactIntegerLimit(size) {
		if n.Text = d.FormatFloat(bits, size); len(n.Text) <= digits {
			d.AddAttr(n, "type", floatType)
			return
		}
	}
	d.AddAttr(n, "type", integerType)
	n.Text = d.FormatUint(bits)
}

// getExactIntegerLimit returns the bound below which a float of size bytes represents every
// integer. The bits of a typical float, interpreted as an integer, far exceed it.
func getExactIntegerLimit(size int) float64 {
	if size == 4 {
		return 1 << 24
	}
	return 1 << 53
}

// parseFixedBits is the inverse of decodeFixed. It accepts both forms of a value under either
// type, because the inferred type of a field can differ between a recorded message and a live one.
func parseFixedBits(n *codecs.Node, size int, isFloat bool) (uint64, error) {
	text := nodes.TrimText(n)
	if bits, err := strconv.ParseUint(text, 10, 8*size); err == nil && (!isFloat || float64(bits) >= getExactIntegerLimit(size)) {
		return bits, nil
	}
	if v, err := strconv.ParseInt(text, 10, 8*size); err == nil && !isFloat {
		return uint64(v), nil
	}
	if _, err := strconv.ParseUint(text, 10, 64); err == nil && !isFloat {
		return 0, nodes.NewTextError(n, "a number that fits its type")
	}
	return nodes.ParseFloat(n, size)
}

// inferContent decodes length-delimited data as a string, a message or bytes. Printable text is a
// string even if it parses as a message, so that a token has the same path in every response. The
// exception is text that starts with a control character, such as the line feed that is the tag of
// field 1.
func (d *decoder) inferContent(n *codecs.Node, f *encodeField, depth int) error {
	isText := d.isPrintable(f.start, f.end)
	if f.start < f.end && (!isText || d.src[f.start] < ' ') && depth < codecs.MaxDepth && d.isMessage(f.start, f.end, depth) {
		if _, err := d.decodeFields(n, nil, f.start, f.end, 0, depth+1); err != nil {
			return err
		}
		if len(n.Children) < 2 {
			d.AddAttr(n, "type", "message")
		}
	} else if n.Text = d.text[f.start:f.end]; !isText {
		nodes.SetBase64(n, n.Text)
	}
	return nil
}

// isPrintable scans each byte once, although nested fields query overlapping ranges.
func (d *decoder) isPrintable(start, end int) bool {
	if d.printable = max(d.printable, start); d.printable < end {
		d.printable += nodes.MeasurePrintable(d.text[d.printable:end])
	}
	return d.printable == end || d.printable > end && utf8.RuneStart(d.src[end])
}

// maxTokenSize is the maximum size of data that may be a random identifier.
const maxTokenSize = 64

// isMessage reports whether the bytes parse as fields. Short data must also be in canonical order
// or contain text, because random bytes occasionally parse.
func (d *decoder) isMessage(start, end, depth int) bool {
	parses, isCanonical := scanFields(d.src[start:end], codecs.MaxDepth-depth-1)
	return parses && (isCanonical || end-start > maxTokenSize || hasText(d.src[start:end], 0))
}

// scanFields scans one level of fields. They are canonical if their numbers are below 128 and
// non-decreasing, and a repeated field has a constant wire type.
func scanFields(src []byte, maxGroups int) (parses, isCanonical bool) {
	var f, last encodeField
	var groups []protowire.Number
	isCanonical = true
	for pos := 0; pos < len(src); pos, last = f.end, f {
		if f.read(src, pos) != "" || !f.isMinimal() {
			return false, false
		}
		switch f.wire {
		case protowire.StartGroupType:
			if groups = append(groups, f.number); len(groups) > maxGroups {
				return false, false
			}
		case protowire.EndGroupType:
			if len(groups) == 0 || groups[len(groups)-1] != f.number {
				return false, false
			}
			groups = groups[:len(groups)-1]
		}
		isCanonical = isCanonical && f.number < 128 && (f.number > last.number || f.number == last.number && f.wire == last.wire)
	}
	return len(groups) == 0, isCanonical
}

// hasText reports whether some field is printable text, searching nested messages to the given
// depth.
func hasText(src []byte, depth int) bool {
	const minTextSize, sampleSize = 3, 32
	var f encodeField
	for pos := 0; pos < len(src) && f.read(src, pos) == ""; pos = f.end {
		if f.wire != protowire.BytesType || f.value < minTextSize {
			continue
		}
		start := string(src[f.start:min(f.end, f.start+sampleSize)])
		if nodes.MeasurePrintable(start) >= min(len(start), sampleSize-utf8.UTFMax) || depth > 0 && hasText(src[f.start:f.end], depth-1) {
			return true
		}
	}
	return false
}

// Sniff reports whether src is exactly one message that is unlikely to parse by chance:
// its fields are in canonical order, and it contains text or a run of consecutive fields.
func Sniff(src []byte) bool {
	parses, isCanonical := scanFields(src, 0)
	return parses && isCanonical && !isPlainText(src) && (hasText(src, 3) || hasConsecutiveFields(src))
}

// hasConsecutiveFields reports whether src starts with fields 1, 2 and 3.
func hasConsecutiveFields(src []byte) bool {
	var f encodeField
	for number := protowire.Number(1); number <= 3; number++ {
		if f.read(src, f.end) != "" || f.number != number {
			return false
		}
	}
	return true
}

// isPlainText reports whether src starts as a text document, even if it also parses as a message.
func isPlainText(src []byte) bool {
	start := string(src[:min(len(src), 256)])
	return len(start) > 0 && start[0] >= ' ' && nodes.MeasurePrintable(start) > len(start)-utf8.UTFMax
}

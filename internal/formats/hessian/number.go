package hessian

import (
	"math"
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// An intFormat is one integer encoding: a tag, whose distance from zero may contain the high bits,
// followed by size bytes. Its width includes the tag.
type intFormat struct {
	first, zero, last byte
	size              int
}

// The integer formats of Hessian 2, narrowest first. Hessian 1 has only the last of each list.
var (
	intFormats  = []intFormat{{0x80, 0x90, 0xbf, 0}, {0xc0, 0xc8, 0xcf, 1}, {0xd0, 0xd4, 0xd7, 2}, {'I', 'I', 'I', 4}}
	longFormats = []intFormat{{0xd8, 0xe0, 0xef, 0}, {0xf0, 0xf8, 0xff, 1}, {0x38, 0x3c, 0x3f, 2}, {'Y', 'Y', 'Y', 4}, {'L', 'L', 'L', 8}}
)

func (f intFormat) fits(v int64) bool {
	if f.first == f.last {
		return f.size == 8 || v == int64(int32(v))
	}
	top := v>>(8*f.size) + int64(f.zero)
	return int64(f.first) <= top && top <= int64(f.last)
}

// selectIntFormat returns the narrowest format of at least width bytes that fits v.
func selectIntFormat(formats []intFormat, v, width int64) intFormat {
	for _, f := range formats {
		if int64(f.size)+1 >= width && f.fits(v) {
			return f
		}
	}
	return formats[len(formats)-1]
}

// readInteger reads the next value if it has one of the formats, and records a non-minimal width
// in attr.
func (d *decoder) readInteger(n *codecs.Node, attr string, formats []intFormat) (v int64, ok bool) {
	tag := d.Peek("an integer")
	for _, f := range formats {
		if tag < f.first || tag > f.last {
			continue
		}
		if d.Pos++; f.first == f.last {
			v = d.ReadSigned(f.size, "an integer")
		} else {
			v = (int64(tag)-int64(f.zero))<<(8*f.size) | int64(d.ReadUnsigned(f.size, "an integer"))
		}
		if selectIntFormat(formats, v, 0) != f {
			n.Set(attr, strconv.Itoa(f.size+1))
		}
		return v, true
	}
	return 0, false
}

// readCount reads a count or an index.
func (d *decoder) readCount(n *codecs.Node, attr string) int {
	start := d.Pos
	v, ok := d.readInteger(n, attr, intFormats)
	if !ok || v < 0 {
		graph.Fail(start, "a count or index")
	}
	return int(v)
}

// readExplicitCount reads a count that the preceding tag could have contained if it is below
// limit.
func (d *decoder) readExplicitCount(n *codecs.Node, attr string, limit int) int {
	start := d.Pos
	v := d.readCount(n, attr)
	if v < limit {
		n.Set(attr, strconv.Itoa(d.Pos-start))
	}
	return v
}

func (e *encoder) writeInteger(n *codecs.Node, attr string, formats []intFormat, v int64) {
	if e.v1 {
		formats = formats[len(formats)-1:]
	}
	f := selectIntFormat(formats, v, graph.ParseIntegerAttr(n, attr, 0))
	tag := f.zero
	if f.first != f.last {
		tag += byte(v >> (8 * f.size))
	}
	e.writeTagged(tag, v, f.size)
}

func (e *encoder) writeCount(n *codecs.Node, attr string, v int) {
	e.writeInteger(n, attr, intFormats, int64(v))
}

func (e *encoder) writeTagged(tag byte, v int64, size int) {
	e.out = nodes.AppendBigEndian(append(e.out, tag), uint64(v), size)
}

// The tags of the compact doubles.
const (
	doubleZero = 0x5b + iota
	doubleOne
	doubleByte
	doubleShort
	doubleMills
)

// fitDouble returns the narrowest format of at least width bytes that represents bits.
func fitDouble(bits uint64, width int64) (tag byte, v int64, size int) {
	f := math.Float64frombits(bits)
	if math.Abs(f) < math.MaxInt32/1000+1 && bits != 1<<63 {
		// Caucho's implementation truncates, and so does not use this format for some numbers that fit it.
		truncated, mills := int64(f), int64(f*1000)
		if width > 0 {
			mills = int64(math.Round(f * 1000))
		}
		switch isIntegral := float64(truncated) == f; {
		case width <= 1 && (f == 0 || f == 1):
			return doubleZero + byte(truncated), 0, 0
		case width <= 2 && isIntegral && truncated == int64(int8(truncated)):
			return doubleByte, truncated, 1
		case width <= 3 && isIntegral && truncated == int64(int16(truncated)):
			return doubleShort, truncated, 2
		case width <= 5 && mills == int64(int32(mills)) && 0.001*float64(mills) == f:
			return doubleMills, mills, 4
		}
	}
	return 'D', int64(bits), 8
}

func (d *decoder) decodeDouble(n *codecs.Node, tag byte) {
	start := d.Pos
	var bits uint64
	switch tag {
	case doubleZero, doubleOne:
		bits = math.Float64bits(float64(tag - doubleZero))
	case doubleByte, doubleShort:
		bits = math.Float64bits(float64(d.ReadSigned(int(tag-doubleOne), "a double")))
	case doubleMills:
		bits = math.Float64bits(0.001 * float64(d.ReadSigned(4, "a double")))
	default:
		bits = d.ReadUnsigned(8, "a double")
	}
	d.setScalar(n, "double", d.FormatFloat(bits, 8))
	if defaultValue, _, _ := fitDouble(bits, 0); defaultValue != tag && !d.v1 {
		n.Set("width", strconv.Itoa(d.Pos-start+1))
	}
}

const minute = 60_000

func fitsMinutes(ms int64) bool { return ms%minute == 0 && ms/minute == int64(int32(ms/minute)) }

func (e *encoder) encodeDate(n *codecs.Node) {
	switch ms := graph.RequireMillis(n); {
	case e.v1:
		e.writeTagged('d', ms, 8)
	case fitsMinutes(ms) && graph.ParseIntegerAttr(n, "width", 0) <= 5:
		e.writeTagged('K', ms/minute, 4)
	default:
		e.writeTagged('J', ms, 8)
	}
}

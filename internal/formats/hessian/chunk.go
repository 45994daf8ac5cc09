package hessian

import (
	"slices"
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// A framing is the set of chunk tags for strings or for binary data.
type framing struct {
	more, final   byte
	short, medium byte // the first tags that contain a length, or its high bits
	shorts        int  // the number of short tags; 0 if there are no short or medium tags
	text          bool // lengths count UTF-16 units
}

var (
	string1 = framing{more: 's', final: 'S', text: true}
	xml1    = framing{more: 'x', final: 'X', text: true}
	binary1 = framing{more: 'b', final: 'B'}
	string2 = framing{more: 'R', final: 'S', short: 0x00, shorts: 32, medium: 0x30, text: true}
	binary2 = framing{more: 'A', final: 'B', short: 0x20, shorts: 16, medium: 0x34}
)

const (
	maxMedium    = 0x3ff
	defaultChunk = 0x8000
	maxChunk     = 0xffff
)

// getHeaderSize returns the size of the chunk header that starts with tag, or 0 if tag is not a
// chunk tag.
func (f framing) getHeaderSize(tag byte) int {
	switch {
	case tag == f.more || tag == f.final:
		return 3
	case f.shorts > 0 && tag-f.medium <= maxMedium>>8:
		return 2
	case int(tag-f.short) < f.shorts:
		return 1
	}
	return 0
}

// getMinHeaderSize returns the minimum header size of a final chunk.
func (f framing) getMinHeaderSize(length int) int {
	switch {
	case length < f.shorts:
		return 1
	case f.shorts > 0 && length <= maxMedium:
		return 2
	}
	return 3
}

// measurePrefix returns the size and length of the longest prefix of data whose length is at most
// limit.
func (f framing) measurePrefix(data string, limit int) (size, length int) {
	if !f.text {
		return min(len(data), limit), min(len(data), limit)
	}
	for size < len(data) && length < limit {
		step, units := 1, 1
		switch c := data[size]; {
		case c < 0x80:
		case c&0xe0 == 0xc0:
			step = 2
		case c&0xf0 == 0xe0:
			step = 3
		case c&0xf8 == 0xf0:
			step, units = 4, 2
		default:
			return size, length
		}
		if size+step > len(data) || length+units > limit {
			break
		}
		size, length = size+step, length+units
	}
	return size, length
}

// computeChunkLengths returns the lengths of all chunks except the last: those of preferredLengths
// that fit, and then enough to keep the last chunk within limit.
func (f framing) computeChunkLengths(data string, preferredLengths []int, limit int) (lengths []int) {
	for _, preferred := range preferredLengths {
		size, length := f.measurePrefix(data, preferred)
		if length != preferred {
			break
		}
		lengths, data = append(lengths, length), data[size:]
	}
	for len(data) > limit {
		if _, length := f.measurePrefix(data, limit+2); length <= limit {
			break
		}
		size, length := f.measurePrefix(data, defaultChunk)
		if tail := data[size-3:]; f.text && tail[0] == 0xed && tail[1]&0xf0 == 0xa0 {
			size, length = size-3, length-1 // do not split a surrogate pair
		}
		lengths, data = append(lengths, length), data[size:]
	}
	return lengths
}

func (d *decoder) readChunk(f framing, length int) string {
	if !f.text {
		return d.ReadBytes(int64(length), "binary data")
	}
	size, found := f.measurePrefix(d.Src[d.Pos:], length)
	if found < length {
		graph.Fail(d.Pos+size, "%d more characters in UTF-8", length-found)
	}
	return d.ReadBytes(int64(size), "a string")
}

// readChunks reads the bytes of a string or binary value. Non-default chunk lengths and header
// widths are recorded in attributes of n whose names start with attrPrefix.
func (d *decoder) readChunks(n *codecs.Node, attrPrefix string, f framing) string {
	var joined []byte
	var lengths []int
	for {
		tag := d.ReadUint8("a string or binary data")
		width, length := f.getHeaderSize(tag), 0
		switch width {
		case 0:
			graph.Fail(d.Pos-1, "a chunk such as %c, not the tag %#02x", f.final, tag)
		case 1:
			length = int(tag - f.short)
		case 2:
			length = int(tag-f.medium)<<8 | int(d.ReadUint8("a length"))
		default:
			length = int(d.ReadUnsigned(2, "a length"))
		}
		data := d.readChunk(f, length)
		if tag == f.more {
			joined, lengths = append(joined, data...), append(lengths, length)
			continue
		}
		if width != f.getMinHeaderSize(length) {
			n.Set(attrPrefix+"width", strconv.Itoa(width))
		}
		if joined != nil {
			data = string(append(joined, data...))
		}
		if !slices.Equal(lengths, f.computeChunkLengths(data, nil, defaultChunk)) {
			n.Set(attrPrefix+"chunks", graph.FormatCounts(lengths))
		}
		return data
	}
}

func (e *encoder) writeChunks(n *codecs.Node, attrPrefix string, f framing, data string) {
	limit := defaultChunk
	if _, ok := n.Lookup(attrPrefix + "chunks"); ok {
		limit = maxChunk
	}
	for _, length := range f.computeChunkLengths(data, graph.ParseCounts(n, attrPrefix+"chunks", maxChunk), limit) {
		size, _ := f.measurePrefix(data, length)
		e.writeTagged(f.more, int64(length), 2)
		e.out, data = append(e.out, data[:size]...), data[size:]
	}
	length := f.measureSingleChunk(n, data)
	switch max(int64(f.getMinHeaderSize(length)), graph.ParseIntegerAttr(n, attrPrefix+"width", 0)) {
	case 1:
		e.writeBytes(f.short + byte(length))
	case 2:
		e.writeBytes(f.medium+byte(length>>8), byte(length))
	default:
		e.writeTagged(f.final, int64(length), 2)
	}
	e.out = append(e.out, data...)
}

// measureSingleChunk returns the length of data, which must fit in one chunk.
func (f framing) measureSingleChunk(n *codecs.Node, data string) int {
	size, length := f.measurePrefix(data, maxChunk)
	if size < len(data) {
		graph.Abort(nodes.NewTextError(n, "UTF-8, and in a name at most 65535 characters"))
	}
	return length
}

func (d *decoder) readString(n *codecs.Node, attrPrefix string, f framing) string {
	return graph.CESU.DecodeOrRaw(n, attrPrefix+"encoding", d.readChunks(n, attrPrefix, f))
}

func (e *encoder) writeString(n *codecs.Node, attrPrefix string, f framing, text string) {
	e.writeChunks(n, attrPrefix, f, graph.CESU.EncodeOrRaw(n, attrPrefix+"encoding", text))
}

func (d *decoder) decodeString(name string) *codecs.Node {
	n := d.NewNode(name)
	n.Text = d.readString(n, "", string2)
	return n
}

func (e *encoder) encodeString(n *codecs.Node) { e.writeString(n, "", string2, graph.RequireText(n)) }

// readText1 reads a Hessian 1 name, which has a length and no tag.
func (d *decoder) readText1(n *codecs.Node, attrPrefix string) string {
	return graph.CESU.DecodeOrRaw(n, attrPrefix+"encoding", d.readChunk(string1, int(d.ReadUnsigned(2, "a length"))))
}

func (d *decoder) decodeName1(name string) *codecs.Node {
	n := d.NewNode(name)
	n.Text = d.readText1(n, "")
	return n
}

func (e *encoder) writeName1(tag byte, n *codecs.Node, attrPrefix, text string) {
	wire := graph.CESU.EncodeOrRaw(n, attrPrefix+"encoding", text)
	e.writeTagged(tag, int64(string1.measureSingleChunk(n, wire)), 2)
	e.out = append(e.out, wire...)
}

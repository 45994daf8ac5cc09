package cbor

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

type decoder struct {
	nodes.Arena
	src     string
	pos     int
	strings *namespace
	records map[uint64][]string
}

// Decode decodes a single data item as the root, or several as its items.
func (Codec) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	d := decoder{Arena: nodes.NewArena(ctx, len(e.Body)), src: string(e.Body)}
	return d.DecodeSequence(func() (*codecs.Node, bool, error) {
		n, err := d.decodeValue("item", 0)
		return n, d.pos < len(d.src), err
	})
}

func (d *decoder) readBytes(size uint64, description string) (string, error) {
	remaining := d.src[d.pos:]
	if size > uint64(len(remaining)) {
		return "", codecs.Expected(d.pos, "%d bytes of %s, not %d", size, description, len(remaining))
	}
	d.pos += int(size)
	return remaining[:size], nil
}

func (d *decoder) readHead() (head, error) {
	if d.pos == len(d.src) {
		return head{}, codecs.Expected(d.pos, "an item")
	}
	h, info := head{major: d.src[d.pos] >> 5}, d.src[d.pos]&0x1f
	d.pos++
	switch {
	case info < 24:
		h.arg = uint64(info)
	case info < 28:
		h.size = 1 << (info - 24)
		raw, err := d.readBytes(uint64(h.size), "a number")
		h.arg = nodes.DecodeBigEndian(raw)
		return h, err
	case info == 31 && majorBytes <= h.major && h.major <= majorMap:
		h.size = indefinite
	default:
		return h, codecs.Expected(d.pos-1, "an item, not the code 0x%02x", d.src[d.pos-1])
	}
	return h, nil
}

// readMinimalHead reads the next head if it has that major type and a minimal encoding.
func (d *decoder) readMinimalHead(major byte) (uint64, bool) {
	start := d.pos
	if h, err := d.readHead(); err == nil && h.major == major && h.isMinimal() {
		return h.arg, true
	}
	d.pos = start
	return 0, false
}

// readPlainString reads the next item if it is a string with the default encoding.
func (d *decoder) readPlainString(major byte) (string, bool) {
	if d.strings != nil {
		return "", false
	}
	start := d.pos
	if size, ok := d.readMinimalHead(major); ok {
		if s, err := d.readBytes(size, "a string"); err == nil {
			return s, true
		}
	}
	d.pos = start
	return "", false
}

// hasMore reports whether the container has another element after the first count.
func (d *decoder) hasMore(h head, done uint64) bool {
	if h.size != indefinite {
		return done < h.arg
	}
	if d.pos < len(d.src) && d.src[d.pos] == breakCode {
		d.pos++
		return false
	}
	return true
}

func (d *decoder) decodeValue(name string, depth int) (*codecs.Node, error) {
	n, outer := d.NewNode(name), d.strings
	var tags []string
	for ; ; depth++ {
		if err := d.CheckLimits(d.pos, depth); err != nil {
			return nil, err
		}
		h, err := d.readHead()
		if err != nil {
			return nil, err
		}
		done := true
		if h.major == majorTag {
			done, err = d.decodeKnownTag(n, h, depth)
		} else {
			err = d.decodeContent(n, h, depth)
		}
		if done || err != nil {
			if tags != nil {
				d.AddAttr(n, "tag", strings.Join(tags, " "))
			}
			d.strings = outer
			return n, err
		}
		if tags = append(tags, d.formatHead(h)); h.arg == tagNamespace {
			d.strings = newNamespace()
		}
	}
}

// formatHead formats a head's argument as "5", or as "5:16" if it has a non-minimal width of 16
// bits.
func (d *decoder) formatHead(h head) string {
	if h.isMinimal() {
		return d.FormatUint(h.arg)
	}
	return d.FormatUint(h.arg) + ":" + strconv.Itoa(8*h.size)
}

func (d *decoder) decodeContent(n *codecs.Node, h head, depth int) (err error) {
	switch h.major {
	case majorUint:
		d.AddAttr(n, "type", "number")
		n.Text = d.FormatUint(h.arg)
	case majorNegative:
		d.AddAttr(n, "type", "number")
		if h.arg>>63 == 0 {
			n.Text = d.FormatInt(^int64(h.arg))
		} else {
			v := new(big.Int).SetUint64(h.arg)
			n.Text = v.Not(v).String()
		}
	case majorBytes, majorText:
		err = d.decodeString(n, h)
	case majorArray:
		err = d.decodeItems(n, h, depth)
	case majorMap:
		err = d.decodeMembers(n, h, depth)
	default:
		return d.decodeSimple(n, h)
	}
	if h.size == indefinite {
		d.AddAttr(n, "wire", "indefinite")
	} else if !h.isMinimal() {
		d.AddAttr(n, "wire", strconv.Itoa(8*h.size))
	}
	return err
}

func (d *decoder) decodeSimple(n *codecs.Node, h head) error {
	switch {
	case h.size > 1:
		d.AddAttr(n, "type", "float")
		if n.Text = d.FormatFloat(h.arg, h.size); h.size < 8 {
			d.AddAttr(n, "wire", strconv.Itoa(8*h.size))
		}
	case !h.isMinimal():
		return codecs.Expected(d.pos-1, "a simple value of 24 or more")
	case h.arg == simpleFalse, h.arg == simpleTrue:
		d.AddAttr(n, "type", "boolean")
		n.Text = strconv.FormatBool(h.arg == simpleTrue)
	case h.arg == simpleNull:
		d.AddAttr(n, "type", "null")
	case h.arg == simpleUndefined:
		d.AddAttr(n, "type", "undefined")
	default:
		d.AddAttr(n, "type", "simple")
		n.Text = d.FormatUint(h.arg)
	}
	return nil
}

func (d *decoder) setString(n *codecs.Node, s sharedString) {
	if s.major == majorText {
		n.Text = s.data
		return
	}
	d.AddAttr(n, "type", "bytes")
	nodes.SetBytes(n, s.data)
}

func (d *decoder) decodeString(n *codecs.Node, h head) error {
	if h.size == indefinite {
		return d.decodeChunks(n, h)
	}
	data, err := d.readBytes(h.arg, "a string")
	s := sharedString{h.major, data}
	d.setString(n, s)
	if _, known := d.strings.find(s); known {
		d.AddAttr(n, "shared", "false")
	}
	d.strings.add(s)
	return err
}

func (d *decoder) decodeChunks(n *codecs.Node, h head) error {
	var data, sizes strings.Builder
	for d.hasMore(h, 0) {
		start := d.pos
		chunk, err := d.readHead()
		if err != nil || chunk.major != h.major || chunk.size == indefinite {
			return codecs.Expected(start, "a chunk of the string, or its end")
		}
		chunkData, err := d.readBytes(chunk.arg, "a chunk")
		if err != nil {
			return err
		}
		if h.major == majorText && !utf8.ValidString(chunkData) {
			return codecs.Expected(start, "a chunk of complete UTF-8 characters")
		}
		data.WriteString(chunkData)
		sizes.WriteString(d.formatHead(chunk))
		sizes.WriteByte(' ')
	}
	d.setString(n, sharedString{h.major, data.String()})
	d.AddAttr(n, "chunks", strings.TrimSpace(sizes.String()))
	return nil
}

func (d *decoder) decodeItems(n *codecs.Node, h head, depth int) error {
	mark := d.BeginList()
	for i := uint64(0); d.hasMore(h, i); i++ {
		item, err := d.decodeValue("item", depth+1)
		if err != nil {
			return err
		}
		d.Push(item)
	}
	d.AddAttr(n, "type", "array")
	n.Children = d.EndList(mark)
	return nil
}

func (d *decoder) decodeMembers(n *codecs.Node, h head, depth int) error {
	mark := d.BeginList()
	for i := uint64(0); d.hasMore(h, i); i++ {
		member, err := d.decodeMember(depth + 1)
		if err != nil {
			return err
		}
		if h.size == indefinite && nodes.GetType(member) != "pair" {
			d.AddAttr(member, "key", member.Name)
		}
		d.Push(member)
	}
	d.EndContainer(n, mark, "object")
	return nil
}

func (d *decoder) decodeMember(depth int) (*codecs.Node, error) {
	if name, ok := d.readPlainString(majorText); ok {
		return d.decodeValue(name, depth)
	}
	key, err := d.decodeValue("", depth)
	if err != nil {
		return nil, err
	}
	value, err := d.decodeValue("", depth)
	if err != nil {
		return nil, err
	}
	return d.NewMember(key, value), nil
}

// decodeKnownTag decodes the content of a tag that has a dedicated representation. It consumes
// nothing if that representation would not round-trip.
func (d *decoder) decodeKnownTag(n *codecs.Node, tag head, depth int) (done bool, err error) {
	start := d.pos
	switch {
	case !tag.isMinimal():
	case tag.arg == tagBignum, tag.arg == tagNegativeBignum:
		data, _ := d.readPlainString(majorBytes)
		if done = len(data) > 8 && len(data) <= maxBignum && data[0] != 0; done {
			v := new(big.Int).SetBytes([]byte(data))
			if tag.arg == tagNegativeBignum {
				v.Not(v)
			}
			n.Set("type", "number").Text = v.String()
		}
	case tag.arg == tagUUID:
		data, _ := d.readPlainString(majorBytes)
		if done = len(data) == len(uuid.UUID{}); done {
			n.Set("type", "uuid").Text = uuid.UUID([]byte(data)).String()
		}
	case tag.arg == tagStringRef:
		done = d.decodeReference(n)
	case tag.arg == tagDefineRecord:
		if id, ok := d.defineRecord(n); ok {
			return true, d.decodeRecord(n, id, depth)
		}
	case d.records[tag.arg] != nil && d.strings == nil:
		if count, ok := d.readMinimalHead(majorArray); ok && count == uint64(len(d.records[tag.arg])) {
			return true, d.decodeRecord(n, tag.arg, depth)
		}
	}
	if !done {
		d.pos = start
	}
	return done, nil
}

func (d *decoder) decodeReference(n *codecs.Node) bool {
	index, ok := d.readMinimalHead(majorUint)
	if !ok || d.strings == nil || index >= uint64(len(d.strings.list)) {
		return false
	}
	s := d.strings.list[index]
	d.AddSharedSize(len(s.data))
	if first, _ := d.strings.find(s); first != index {
		return false
	}
	d.setString(n, s)
	return true
}

func (d *decoder) defineRecord(n *codecs.Node) (uint64, bool) {
	length, isArray := d.readMinimalHead(majorArray)
	id, hasID := d.readMinimalHead(majorUint)
	count, ok := d.readMinimalHead(majorArray)
	ok = ok && isArray && hasID && d.strings == nil && firstRecord <= id && id <= lastRecord &&
		count <= nodes.MaxRecordKeys && length == count+2
	keys := []string{}
	for ; ok && count > 0; count-- {
		var key string
		key, ok = d.readPlainString(majorText)
		keys = append(keys, key)
	}
	if !ok {
		return 0, false
	}
	if d.records == nil {
		d.records = map[uint64][]string{}
	} else if known := d.records[id]; known != nil && slices.Equal(known, keys) {
		d.AddAttr(n, "define", "again")
	}
	d.records[id] = keys
	return id, true
}

func (d *decoder) decodeRecord(n *codecs.Node, id uint64, depth int) error {
	return d.DecodeRecord(n, id, d.records[id], func(key string) (*codecs.Node, error) { return d.decodeValue(key, depth+1) })
}

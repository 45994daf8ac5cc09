package msgpack

import (
	"slices"
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

type decoder struct {
	nodes.Arena
	src     string
	pos     int
	records records
}

// Decode decodes a single value as the root, or several values as its items.
func (Codec) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	d := decoder{Arena: nodes.NewArena(ctx, len(e.Body)), src: string(e.Body)}
	return d.DecodeSequence(func() (*codecs.Node, bool, error) {
		n, err := d.decodeValue("item", 0)
		return n, d.pos < len(d.src), err
	})
}

func (d *decoder) readBytes(size int64, description string) (string, error) {
	if size > int64(len(d.src)-d.pos) {
		return "", codecs.Expected(d.pos, "%d bytes of %s, not %d", size, description, len(d.src)-d.pos)
	}
	d.pos += int(size)
	return d.src[d.pos-int(size) : d.pos], nil
}

// readHeader reads a code and its number.
func (d *decoder) readHeader() (*format, int64, error) {
	if d.pos == len(d.src) || byCode[d.src[d.pos]] == nil {
		return nil, 0, codecs.Expected(d.pos, "a value")
	}
	code := d.src[d.pos]
	d.pos++
	f := byCode[code]
	if f.size == 0 {
		return f, f.min + int64(code-f.code), nil
	}
	raw, err := d.readBytes(int64(f.size), f.name)
	v := int64(nodes.DecodeBigEndian(raw))
	if f.min < 0 {
		unused := 64 - 8*f.size
		v = v << unused >> unused
	}
	return f, v, err
}

func (d *decoder) decodeValue(name string, depth int) (*codecs.Node, error) {
	n := d.NewNode(name)
	if err := d.CheckLimits(d.pos, depth); err != nil {
		return nil, err
	}
	f, v, err := d.readHeader()
	if err != nil {
		return nil, err
	}
	defaultWire := ""
	switch f.family {
	case constant:
		if f.code == codeNil {
			d.AddAttr(n, "type", "null")
			return n, nil
		}
		d.AddAttr(n, "type", "boolean")
		n.Text = strconv.FormatBool(f.code == codeTrue)
		return n, nil
	case float:
		d.AddAttr(n, "type", "float")
		if n.Text = d.FormatFloat(uint64(v), f.size); f.code == codeFloat32 {
			d.AddAttr(n, "wire", f.name)
		}
		return n, nil
	case integer:
		if defaultWire = d.records.selectIntegerWire(v); defaultWire != "" && f.size == 0 {
			return n, d.decodeRecord(n, byte(v), depth)
		}
		d.AddAttr(n, "type", "number")
		if f.code == codeUint64 && v < 0 {
			n.Text = d.FormatUint(uint64(v))
			return n, nil
		}
		n.Text = d.FormatInt(v)
	case str:
		n.Text, err = d.readBytes(v, "a string")
	case bin:
		var data string
		data, err = d.readBytes(v, "binary data")
		d.AddAttr(n, "type", "bytes")
		nodes.SetBytes(n, data)
	case array:
		err = d.decodeItems(n, v, depth)
	case object:
		err = d.decodeMembers(n, v, depth)
	case ext:
		err = d.decodeExtension(n, f, v, depth)
	}
	if f.size > 0 && f != selectFormat(f.family, v, defaultWire) {
		d.AddAttr(n, "wire", f.name)
	}
	return n, err
}

func (d *decoder) decodeItems(n *codecs.Node, count int64, depth int) error {
	d.AddAttr(n, "type", "array")
	mark := d.BeginList()
	for range count {
		item, err := d.decodeValue("item", depth+1)
		if err != nil {
			return err
		}
		d.Push(item)
	}
	n.Children = d.EndList(mark)
	return nil
}

func (d *decoder) decodeMembers(n *codecs.Node, count int64, depth int) error {
	mark := d.BeginList()
	for range count {
		name, plain := d.readPlainString()
		var key *codecs.Node
		if !plain {
			var err error
			if key, err = d.decodeValue("", depth+1); err != nil {
				return err
			}
		}
		member, err := d.decodeValue(name, depth+1)
		if err != nil {
			return err
		}
		if key != nil {
			member = d.NewMember(key, member)
		}
		d.Push(member)
	}
	d.EndContainer(n, mark, "object")
	return nil
}

// readPlainString reads the next value if it is a string in its default format.
func (d *decoder) readPlainString() (string, bool) {
	start := d.pos
	if f, size, err := d.readHeader(); err == nil && f.family == str && (f.size == 0 || f == selectFormat(str, size, "")) {
		if s, err := d.readBytes(size, "a string"); err == nil {
			return s, true
		}
	}
	d.pos = start
	return "", false
}

func (d *decoder) decodeExtension(n *codecs.Node, f *format, size int64, depth int) error {
	raw, err := d.readBytes(1+size, "an extension")
	if err != nil {
		return err
	}
	kind, data := raw[0], raw[1:]
	if kind == extRecord && f.code == codeFixext1 && firstRecord <= data[0] && data[0] <= lastRecord {
		if keys := d.readRecordKeys(); keys != nil {
			if known := d.records[data[0]]; known != nil && slices.Equal(known, keys) {
				d.AddAttr(n, "define", "again")
			}
			if d.records == nil {
				d.records = records{}
			}
			d.records[data[0]] = keys
			return d.decodeRecord(n, data[0], depth)
		}
	}
	if kind == extTime && d.decodeTimestamp(n, data) {
		return nil
	}
	d.AddAttr(n, "type", "ext")
	d.AddAttr(n, "ext", d.FormatInt(int64(int8(kind))))
	nodes.SetBytes(n, data)
	return nil
}

// readRecordKeys reads the next value if it is an array of plain strings, and otherwise returns
// nil.
func (d *decoder) readRecordKeys() []string {
	start, keys := d.pos, []string{}
	f, count, err := d.readHeader()
	ok := err == nil && f.family == array && f == selectFormat(array, count, "") && count <= nodes.MaxRecordKeys
	for ; ok && count > 0; count-- {
		var key string
		key, ok = d.readPlainString()
		keys = append(keys, key)
	}
	if !ok {
		d.pos = start
		return nil
	}
	return keys
}

func (d *decoder) decodeRecord(n *codecs.Node, id byte, depth int) error {
	return d.DecodeRecord(n, uint64(id), d.records[id], func(key string) (*codecs.Node, error) { return d.decodeValue(key, depth+1) })
}

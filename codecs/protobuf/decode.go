package protobuf

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

type decoder struct {
	nodes.Arena
	schema    *Schema
	src       []byte
	text      string // a copy of src, of which string values are substrings
	printable int    // the end offset of the last printable range scanned
}

func (c Codec) newDecoder(ctx *codecs.Context, src []byte) *decoder {
	// Most messages have far fewer fields for their size than the arena assumes.
	return &decoder{Arena: nodes.NewArena(ctx, len(src)/2), schema: c.Schema, src: src, text: string(src)}
}

func (d *decoder) decodeDelimited(md protoreflect.MessageDescriptor) (*codecs.Node, error) {
	root := new(codecs.Node).Set("delimited", "true")
	for f := (encodeField{wire: protowire.BytesType}); f.end < len(d.src); {
		if f.readValue(d.src, f.end) != "" {
			return nil, codecs.Expected(f.start, "a length, and a message of that length")
		}
		n := d.NewNode("message")
		d.SetWidth(n, valueBytes, f.value, f.valueSize)
		if err := d.decodeMessage(n, md, f.start, f.end, 1); err != nil {
			return nil, err
		}
		root.Add(n)
	}
	return root, nil
}

// decodeMessage decodes a message and records its type in an attribute.
func (d *decoder) decodeMessage(n *codecs.Node, md protoreflect.MessageDescriptor, start, end, depth int) error {
	if md != nil && !md.IsPlaceholder() {
		d.AddAttr(n, typeAttr, string(md.FullName()))
	}
	_, err := d.decodeFields(n, md, start, end, 0, depth)
	return err
}

// decodeFields decodes the fields from pos to end. If group is not 0, it stops at that group's end
// tag and returns it.
func (d *decoder) decodeFields(parent *codecs.Node, md protoreflect.MessageDescriptor, pos, end int, group protowire.Number, depth int) (encodeField, error) {
	var f encodeField
	var last *codecs.Node
	src, mark := d.src[:end], d.BeginList()
	for ; ; pos = f.end {
		if err := d.CheckLimits(pos, depth); err != nil {
			return f, err
		}
		if pos == end && group == 0 {
			break
		}
		if err := f.mustRead(src, pos); err != nil {
			return f, err
		}
		if f.wire == protowire.EndGroupType {
			if f.number != group {
				return f, codecs.Expected(pos, "a field, not the end of group %d", f.number)
			}
			break
		}
		fd := d.schema.findFieldByNumber(md, f.number)
		n, err := d.decodeField(fd, &f, last, end, depth)
		if err != nil {
			return f, err
		}
		d.SetWidth(n, tagBytes, f.encodeTag(), f.tagSize)
		d.SetWidth(n, valueBytes, f.value, f.valueSize)
		if fd != nil && fd.IsMap() && f.wire == protowire.BytesType {
			n = d.mergeMapEntry(last, n)
		}
		if n != last {
			d.Push(n)
			last = n
		}
	}
	parent.Children = d.EndList(mark)
	return f, nil
}

// decodeGroup decodes up to the end tag, and extends f to include it.
func (d *decoder) decodeGroup(n *codecs.Node, md protoreflect.MessageDescriptor, f *encodeField, end, depth int) error {
	last, err := d.decodeFields(n, md, f.end, end, f.number, depth+1)
	d.SetWidth(n, endBytes, last.encodeTag(), last.tagSize)
	f.end = last.end
	return err
}

// decodeField decodes f as fd declares it or, if it does not conform, as an unknown field.
func (d *decoder) decodeField(fd protoreflect.FieldDescriptor, f *encodeField, previous *codecs.Node, end, depth int) (*codecs.Node, error) {
	if fd == nil {
		return d.decodeUnknown(f, end, depth)
	}
	n, kind := d.NewNode(getFieldName(fd)), fd.Kind()
	fits := true
	switch wire := wireTypes[kind]; {
	case wire != f.wire:
		fits = f.wire == protowire.BytesType && isNumber(wire) && fd.IsList() && d.decodePacked(n, fd, f)
	case kind == protoreflect.StringKind:
		n.Text = d.text[f.start:f.end]
	case kind == protoreflect.MessageKind:
		_, err := d.decodeFields(n, fd.Message(), f.start, f.end, 0, depth+1)
		return n, err
	case kind == protoreflect.GroupKind:
		return n, d.decodeGroup(n, fd.Message(), f, end, depth)
	case fd.FullName() == "google.protobuf.Any.value" && previous != nil && previous.Name == "type_url":
		if md := d.schema.findMessage(previous.Text[strings.LastIndexByte(previous.Text, '/')+1:]); md != nil {
			return n, d.decodeMessage(n, md, f.start, f.end, depth+1)
		}
		return n, d.inferContent(n, f, depth)
	case kind == protoreflect.BytesKind:
		nodes.SetBytes(n, d.text[f.start:f.end])
	default:
		n.Text, fits = d.formatScalar(fd, f.value)
	}
	if !fits {
		return d.decodeUnknown(f, end, depth)
	}
	return n, nil
}

func (d *decoder) decodePacked(n *codecs.Node, fd protoreflect.FieldDescriptor, list *encodeField) bool {
	mark, ok := d.BeginList(), true
	// If the node limit is exceeded, the caller's next check rejects the message.
	for f := (encodeField{wire: wireTypes[fd.Kind()], end: list.start}); ok && f.end < list.end && d.CheckLimits(f.end, 0) == nil; {
		if ok = f.readValue(d.src[:list.end], f.end) == ""; ok {
			item := d.NewNode("item")
			item.Text, ok = d.formatScalar(fd, f.value)
			d.SetWidth(item, valueBytes, f.value, f.valueSize)
			d.Push(item)
		}
	}
	d.EndContainer(n, mark, "packed")
	return ok
}

// mergeMapEntry converts a map entry to a member named by its key, because serializers write
// entries in any order. It returns the member's parent, which is last if that contains the
// preceding entries.
func (d *decoder) mergeMapEntry(last, entry *codecs.Node) *codecs.Node {
	children := entry.Children
	if len(entry.Attrs) > 0 || len(children) != 2 || children[0].Name != "key" || len(children[0].Attrs) > 0 || children[1].Name != "value" {
		return entry.Set("type", "entry")
	}
	member := children[1]
	member.Name = children[0].Text
	if last != nil && last.Name == entry.Name && len(last.Attrs) == 0 {
		return last.Add(member)
	}
	entry.Children = children[1:]
	return entry
}

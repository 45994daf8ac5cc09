package protobuf

import (
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// An encoder defers message lengths, which are known only at the end of each message, and inserts
// them all in one final copy.
type encoder struct {
	schema       *Schema
	out          []byte
	lengths      []length
	deferredSize int // the total size of the deferred lengths computed so far
}

type length struct{ at, value, width int }

// writeLengthPrefixed prefixes the output of write with its length.
func (e *encoder) writeLengthPrefixed(n *codecs.Node, write func() error) error {
	i, before := len(e.lengths), len(e.out)+e.deferredSize
	e.lengths = append(e.lengths, length{at: len(e.out)})
	err := write()
	l := &e.lengths[i]
	l.value = len(e.out) + e.deferredSize - before
	l.width = max(protowire.SizeVarint(uint64(l.value)), nodes.GetWidth(n, valueBytes))
	e.deferredSize += l.width
	return err
}

func (e *encoder) finish() []byte {
	if len(e.lengths) == 0 {
		return e.out
	}
	out, done := make([]byte, 0, len(e.out)+e.deferredSize), 0
	for _, l := range e.lengths {
		out = nodes.AppendVarint(append(out, e.out[done:l.at]...), uint64(l.value), l.width)
		done = l.at
	}
	return append(out, e.out[done:]...)
}

func (e *encoder) writeTag(n *codecs.Node, number protowire.Number, wire protowire.Type) {
	attr := tagBytes
	if wire == protowire.EndGroupType {
		attr = endBytes
	}
	e.out = nodes.AppendVarint(e.out, protowire.EncodeTag(number, wire), nodes.GetWidth(n, attr))
}

// encodeMessage encodes the fields of a message whose type, if any, is in an attribute.
func (e *encoder) encodeMessage(n *codecs.Node) error {
	name := n.Attr(typeAttr)
	if name == "" {
		return e.encodeFields(n, nil)
	}
	md, err := e.schema.Message(name)
	if err != nil {
		return err
	}
	return e.encodeFields(n, md)
}

func (e *encoder) encodeFields(parent *codecs.Node, md protoreflect.MessageDescriptor) error {
	if err := nodes.CheckNoText(parent); err != nil {
		return err
	}
	for _, n := range parent.Children {
		var err error
		if number, ok := strings.CutPrefix(n.Name, unknownPrefix); ok {
			err = e.encodeUnknown(n, number)
		} else if fd := e.schema.findFieldByName(md, n.Name); fd == nil {
			err = newUnknownFieldError(n, md)
		} else if fd.IsMap() && n.Attr("type") != "entry" {
			err = e.encodeMapEntries(n, fd)
		} else {
			err = e.encodeField(n, fd)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func newUnknownFieldError(n *codecs.Node, md protoreflect.MessageDescriptor) error {
	if md == nil {
		return fmt.Errorf("<%s> is in a message with no type: name it by its number, as <field-1>", n.Name)
	}
	names := make([]string, md.Fields().Len())
	for i := range names {
		names[i] = getFieldName(md.Fields().Get(i))
	}
	return fmt.Errorf("unknown field <%s> of %s: expected one of %s", n.Name, md.FullName(), strings.Join(names, ", "))
}

func (e *encoder) encodeMapEntries(n *codecs.Node, fd protoreflect.FieldDescriptor) error {
	for _, member := range n.Children {
		e.writeTag(nil, fd.Number(), protowire.BytesType)
		if err := e.writeLengthPrefixed(nil, func() error {
			if err := e.encodeField(&codecs.Node{Name: member.Name, Text: member.Name}, fd.MapKey()); err != nil {
				return err
			}
			return e.encodeField(member, fd.MapValue())
		}); err != nil {
			return err
		}
	}
	return nodes.CheckNoText(n)
}

func (e *encoder) encodeField(n *codecs.Node, fd protoreflect.FieldDescriptor) error {
	kind, number := fd.Kind(), fd.Number()
	switch wire := wireTypes[kind]; {
	case kind == protoreflect.GroupKind:
		return e.encodeGroup(n, number, fd.Message())
	case kind == protoreflect.MessageKind:
		e.writeTag(n, number, wire)
		return e.writeLengthPrefixed(n, func() error { return e.encodeFields(n, fd.Message()) })
	case kind == protoreflect.StringKind && len(n.Children) > 0:
		return nodes.CheckNoChildren(n)
	case wire == protowire.BytesType:
		return e.encodeLengthDelimited(n, number)
	case fd.IsList() && (len(n.Children) > 0 || n.Attr("type") == "packed"):
		e.writeTag(n, number, protowire.BytesType)
		return e.writeLengthPrefixed(n, func() error { return e.encodePacked(n, fd) })
	default:
		e.writeTag(n, number, wire)
		return e.encodeScalar(n, fd)
	}
}

func (e *encoder) encodePacked(n *codecs.Node, fd protoreflect.FieldDescriptor) error {
	for _, item := range n.Children {
		if err := e.encodeScalar(item, fd); err != nil {
			return err
		}
	}
	return nodes.CheckNoText(n)
}

func (e *encoder) encodeScalar(n *codecs.Node, fd protoreflect.FieldDescriptor) error {
	bits, err := parseScalar(fd, n)
	e.writeNumber(n, wireTypes[fd.Kind()], bits)
	return err
}

func (e *encoder) writeNumber(n *codecs.Node, wire protowire.Type, bits uint64) {
	switch wire {
	case protowire.Fixed32Type:
		e.out = protowire.AppendFixed32(e.out, uint32(bits))
	case protowire.Fixed64Type:
		e.out = protowire.AppendFixed64(e.out, bits)
	default:
		e.out = nodes.AppendVarint(e.out, bits, nodes.GetWidth(n, valueBytes))
	}
}

func (e *encoder) encodeGroup(n *codecs.Node, number protowire.Number, md protoreflect.MessageDescriptor) error {
	e.writeTag(n, number, protowire.StartGroupType)
	err := e.encodeFields(n, md)
	e.writeTag(n, number, protowire.EndGroupType)
	return err
}

// encodeLengthDelimited encodes a string, bytes or an undeclared message.
func (e *encoder) encodeLengthDelimited(n *codecs.Node, number protowire.Number) error {
	e.writeTag(n, number, protowire.BytesType)
	if len(n.Children) > 0 || n.Attr(typeAttr) != "" || n.Attr("type") == "message" && nodes.TrimText(n) == "" {
		return e.writeLengthPrefixed(n, func() error { return e.encodeMessage(n) })
	}
	data, err := nodes.ParseBytes(n)
	e.out = append(nodes.AppendVarint(e.out, uint64(len(data)), nodes.GetWidth(n, valueBytes)), data...)
	return err
}

func (e *encoder) encodeUnknown(n *codecs.Node, digits string) error {
	parsed, err := strconv.ParseUint(digits, 10, 29)
	if err != nil || parsed == 0 {
		return fmt.Errorf("<%s>: expected a field number from 1 to %d", n.Name, protowire.MaxValidNumber)
	}
	number, wire, bits := protowire.Number(parsed), protowire.VarintType, uint64(0)
	switch kind := n.Attr("type"); kind {
	case "", "message":
		return e.encodeLengthDelimited(n, number)
	case "group":
		return e.encodeGroup(n, number, nil)
	case "varint":
		bits, err = parseVarint(n)
	case "fixed32", "float":
		wire = protowire.Fixed32Type
		bits, err = parseFixedBits(n, 4, kind == "float")
	case "fixed64", "double":
		wire = protowire.Fixed64Type
		bits, err = parseFixedBits(n, 8, kind == "double")
	default:
		return nodes.NewAttrError(n, "type", "varint, fixed32, fixed64, float, double, message or group")
	}
	e.writeTag(n, number, wire)
	e.writeNumber(n, wire, bits)
	return err
}

func parseVarint(n *codecs.Node) (uint64, error) {
	if v, err := strconv.ParseInt(nodes.TrimText(n), 10, 64); err == nil {
		return uint64(v), nil
	}
	v, err := strconv.ParseUint(nodes.TrimText(n), 10, 64)
	if err != nil {
		return 0, nodes.NewTextError(n, "an integer of at most 64 bits")
	}
	return v, nil
}

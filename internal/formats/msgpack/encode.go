package msgpack

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

type encoder struct {
	out     []byte
	records records
}

// Encode encodes each value in its recorded format, or in a wider one if it no longer fits.
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	values, err := nodes.SplitSequence(root)
	if err != nil {
		return nil, err
	}
	e := encoder{out: make([]byte, 0, 128)}
	err = e.encodeValues(values)
	return e.out, err
}

func (e *encoder) encodeValues(list []*codecs.Node) error {
	for _, n := range list {
		if err := e.encodeValue(n); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) encodeValue(n *codecs.Node) error {
	kind, err := nodes.ValidateType(n)
	if err != nil {
		return err
	}
	wire := n.Attr("wire")
	switch kind {
	case "string":
		e.out = appendString(e.out, n.Text, wire)
	case "number":
		return e.encodeNumber(n, wire)
	case "float":
		return e.encodeFloat(n, wire)
	case "null":
		e.out = msgp.AppendNil(e.out)
	case "boolean":
		v, err := nodes.ParseBool(n)
		e.out = msgp.AppendBool(e.out, v)
		return err
	case "bytes":
		data, err := nodes.ParseBytes(n)
		e.out = append(appendHeader(e.out, bin, int64(len(data)), wire), data...)
		return err
	case "time":
		data, err := encodeTimestamp(n)
		e.writeExtension(extTime, string(data), wire)
		return err
	case "ext":
		code, err := strconv.ParseInt(n.Attr("ext"), 10, 8)
		if err != nil {
			return nodes.NewAttrError(n, "ext", "a number from -128 to 127")
		}
		data, err := nodes.ParseBytes(n)
		e.writeExtension(byte(code), data, wire)
		return err
	case "array":
		e.out = appendHeader(e.out, array, int64(len(n.Children)), wire)
		return e.encodeValues(n.Children)
	case "object":
		return e.encodeObject(n, wire)
	default:
		return nodes.NewAttrError(n, "type", "string, number, float, boolean, null, bytes, time, ext, array or object")
	}
	return nil
}

func (e *encoder) encodeNumber(n *codecs.Node, wire string) error {
	text := nodes.TrimText(n)
	if v, err := strconv.ParseInt(text, 10, 64); err == nil {
		if f := selectFormat(integer, v, wire); f.size == 0 {
			wire = e.records.selectIntegerWire(v)
		}
		e.out = appendHeader(e.out, integer, v, wire)
	} else if v, err := strconv.ParseUint(text, 10, 64); err == nil {
		e.out = msgp.AppendUint64(e.out, v)
	} else if !strings.ContainsAny(text, ".eE") || e.encodeFloat(n, "") != nil {
		return nodes.NewTextError(n, "a number of at most 64 bits")
	}
	return nil
}

func (e *encoder) encodeFloat(n *codecs.Node, wire string) error {
	size := 8
	if wire == "float32" {
		size = 4
	}
	bits, size, err := nodes.FitFloat(n, size)
	e.out = nodes.AppendBigEndian(append(e.out, formats[float][size/8].code), bits, size)
	return err
}

func (e *encoder) writeExtension(code byte, data, wire string) {
	e.out = append(append(appendHeader(e.out, ext, int64(len(data)), wire), code), data...)
}

func (e *encoder) encodeObject(n *codecs.Node, wire string) error {
	if _, ok := n.Lookup("record"); ok {
		return e.encodeRecord(n)
	}
	e.out = appendHeader(e.out, object, int64(len(n.Children)), wire)
	for _, member := range n.Children {
		key, value, err := nodes.SplitMember(member)
		if err != nil {
			return err
		}
		if key == nil {
			e.out = appendString(e.out, member.Name, "")
		} else if err := e.encodeValue(key); err != nil {
			return err
		}
		if err := e.encodeValue(value); err != nil {
			return err
		}
	}
	return nil
}

// encodeRecord redefines the keys if they differ from the current definition, so that editing one
// record does not change the others.
func (e *encoder) encodeRecord(n *codecs.Node) error {
	number, err := strconv.ParseUint(n.Attr("record"), 10, 7)
	keys, plain := nodes.ListKeys(n)
	if err != nil || number < firstRecord || !plain {
		return nodes.NewAttrError(n, "record", "an id from 64 to 127, on an object whose keys are strings")
	}
	id := byte(number)
	if known := e.records[id]; known != nil && slices.Equal(known, keys) && n.Attr("define") == "" {
		e.out = append(e.out, id)
		return e.encodeValues(n.Children)
	}
	if e.records == nil {
		e.records = records{}
	}
	e.records[id] = keys
	e.out = appendHeader(append(e.out, codeFixext1, extRecord, id), array, int64(len(keys)), "")
	for _, key := range keys {
		e.out = appendString(e.out, key, "")
	}
	return e.encodeValues(n.Children)
}

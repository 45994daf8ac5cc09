package amf

import (
	"cmp"
	"math"
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// The markers of AMF0.
const (
	number0 = iota
	boolean0
	string0
	object0
	_ // reserved for movie clips
	null0
	undefined0
	reference0
	ecmaArray0
	objectEnd0
	array0
	date0
	longString0
	unsupported0
	_ // reserved for record sets
	xmlDocument0
	typedObject0
	switchTo3
)

const endOfMembers = "\x00\x00\x09"

var emptyMarkers0 = map[string]byte{"null": null0, "undefined": undefined0, "unsupported": unsupported0}

func (d *decoder) decodeValue0(name string) *codecs.Node {
	start := d.Pos
	switch marker := d.ReadUint8("a value"); marker {
	case number0:
		return d.NewTypedLeaf(name, "number", d.FormatFloat(d.ReadUnsigned(8, "a number"), 8))
	case boolean0:
		v := d.ReadUint8("a boolean")
		n := d.NewTypedLeaf(name, "boolean", strconv.FormatBool(v != 0))
		if v > 1 {
			n.Set("byte", d.FormatInt(int64(v)))
		}
		return n
	case string0:
		return d.NewLeaf(name, d.ReadLengthPrefixed(2, "a string"))
	case longString0:
		n := d.NewLeaf(name, d.ReadLengthPrefixed(4, "a string"))
		if len(n.Text) <= 0xffff {
			n.Set("wide", "true")
		}
		return n
	case xmlDocument0:
		return d.NewTypedLeaf(name, "xml-document", d.ReadLengthPrefixed(4, "an XML document"))
	case null0:
		return d.NewTypedLeaf(name, "null", "")
	case undefined0:
		return d.NewTypedLeaf(name, "undefined", "")
	case unsupported0:
		return d.NewTypedLeaf(name, "unsupported", "")
	case date0:
		n := d.NewTypedLeaf(name, "date", d.readDate())
		if zone := d.ReadSigned(2, "a time zone"); zone != 0 {
			n.Set("zone", d.FormatInt(zone))
		}
		return n
	case reference0:
		// Serializers differ in which values they count, so an index may exceed the table.
		index := int64(d.ReadUnsigned(2, "a reference"))
		if index >= int64(d.objects0.Len()) {
			return d.NewTypedLeaf(name, "reference", "").Set("index", d.FormatInt(index))
		}
		n := d.NewNode(name)
		d.objects0.ResolveReference(d.Reader, n, index, start)
		return n
	case object0, typedObject0, ecmaArray0, array0:
		return d.decodeContainer0(name, marker)
	case switchTo3:
		return d.decodeValue3(name).Set("amf", "3")
	default:
		graph.Fail(start, "an AMF0 value, not the marker %#02x", marker)
		return nil
	}
}

func (d *decoder) decodeContainer0(name string, marker byte) *codecs.Node {
	n := d.NewNode(name)
	d.objects0.Add(n)
	d.Enter()
	defer d.Leave()
	mark := d.BeginList()
	var count uint64
	switch marker {
	case object0:
		d.AddAttr(n, "type", "object")
	case typedObject0:
		d.AddAttr(n, "class", d.ReadLengthPrefixed(2, "a class name"))
	case ecmaArray0:
		d.AddAttr(n, "type", "ecma-array")
		count = d.ReadUnsigned(4, "a count")
	case array0:
		d.AddAttr(n, "type", "array")
		count = d.ReadUnsigned(4, "a count")
		for i := uint64(0); i < count && !d.truncated; i++ {
			d.Push(d.decodeValue0("item"))
		}
	}
	for marker != array0 && !d.truncated && !d.Accept(endOfMembers) {
		d.Push(d.decodeValue0(d.ReadLengthPrefixed(2, "a member's name")))
	}
	if n.Children = d.EndList(mark); (marker == array0 || marker == ecmaArray0) && count != uint64(len(n.Children)) {
		n.Set("count", d.FormatUint(count))
	}
	return n
}

// readDate reads milliseconds as a double, which may not be a valid time.
func (d *decoder) readDate() string {
	bits := d.ReadUnsigned(8, "a date")
	if ms := math.Float64frombits(bits); math.Abs(ms) < 1<<53 && math.Float64bits(float64(int64(ms))) == bits {
		return graph.FormatMillis(int64(ms))
	}
	return d.FormatFloat(bits, 8)
}

func (e *encoder) encodeDate(n *codecs.Node) {
	bits, err := nodes.ParseFloat(n, 8)
	if err != nil {
		bits = math.Float64bits(float64(graph.RequireMillis(n)))
	}
	e.writeNumber(bits, 8)
}

func (e *encoder) encodeDouble(n *codecs.Node) {
	graph.RequireText(n)
	e.writeNumber(graph.Must(nodes.ParseFloat(n, 8)), 8)
}

// writeShortString writes a string that has only a 16-bit length form.
func (e *encoder) writeShortString(n *codecs.Node, text string) {
	if len(text) > 0xffff {
		graph.Reject(n, "has a name of more than 65535 bytes")
	}
	e.writeNumber(uint64(len(text)), 2)
	e.writeString(text)
}

func (e *encoder) writeLongString(marker byte, text string) {
	e.writeBytes(marker)
	e.writeNumber(uint64(len(text)), 4)
	e.writeString(text)
}

// getType returns the attribute "type", which is optional for strings and objects.
func getType(n *codecs.Node) string {
	if _, ok := n.Lookup("class"); ok {
		return cmp.Or(n.Attr("type"), "object")
	}
	return nodes.GetType(n)
}

func (e *encoder) encodeValue0(n *codecs.Node) {
	if n.Attr("amf") == "3" {
		e.writeBytes(switchTo3)
		e.encodeValue3(n)
		return
	}
	if index, ok := e.ids0.Resolve(n); ok {
		e.writeReference0(n, int64(index))
		return
	}
	switch kind := getType(n); kind {
	case "string":
		if text := graph.RequireText(n); len(text) > 0xffff || n.Attr("wide") == "true" {
			e.writeLongString(longString0, text)
		} else {
			e.writeBytes(string0)
			e.writeShortString(n, text)
		}
	case "number", "int":
		e.writeBytes(number0)
		e.encodeDouble(n)
	case "boolean":
		if graph.Must(nodes.ParseBool(n)) {
			e.writeBytes(boolean0, max(1, byte(graph.ParseIntegerAttr(n, "byte", 1))))
		} else {
			e.writeBytes(boolean0, 0)
		}
	case "xml-document":
		e.writeLongString(xmlDocument0, graph.RequireText(n))
	case "null", "undefined", "unsupported":
		graph.RequireEmpty(n)
		e.writeBytes(emptyMarkers0[kind])
	case "date":
		e.writeBytes(date0)
		e.encodeDate(n)
		e.writeNumber(uint64(graph.ParseIntegerAttr(n, "zone", 0)), 2)
	case "reference":
		e.writeReference0(n, graph.ParseIntegerAttr(n, "index", 0))
	case "object", "ecma-array", "array":
		e.encodeContainer0(n, kind)
	default:
		graph.Abort(nodes.NewAttrError(n, "type", "a type of AMF0, such as number, boolean, null, date, array or object"))
	}
}

func (e *encoder) writeReference0(n *codecs.Node, index int64) {
	if index > 0xffff {
		graph.Reject(n, "refers past the 65536 objects that AMF0 can number")
	}
	e.writeBytes(reference0)
	e.writeNumber(uint64(index), 2)
}

func (e *encoder) encodeContainer0(n *codecs.Node, kind string) {
	e.ids0.Define(n, e.count0)
	e.count0++
	children := graph.RequireChildren(n)
	count := uint64(graph.ParseIntegerAttr(n, "count", int64(len(children))))
	switch class, typed := n.Lookup("class"); {
	case kind == "array":
		e.writeBytes(array0)
		e.writeNumber(count, 4)
		for _, item := range children {
			e.encodeValue0(item)
		}
		return
	case kind == "ecma-array":
		e.writeBytes(ecmaArray0)
		e.writeNumber(count, 4)
	case typed:
		e.writeBytes(typedObject0)
		e.writeShortString(n, class)
	default:
		e.writeBytes(object0)
	}
	for _, member := range children {
		e.writeShortString(member, member.Name)
		e.encodeValue0(member)
	}
	e.writeString(endOfMembers)
}

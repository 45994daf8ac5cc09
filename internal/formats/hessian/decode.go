package hessian

import (
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// The non-letter tags of Hessian 2 lists and objects.
const (
	openTypedList  = 0x55
	openList       = 0x57
	countedList    = 0x58
	shortObject    = 0x60
	shortTypedList = 0x70
	shortList      = 0x78

	shortLists   = 8
	shortObjects = 16
)

const definitionsName = "definitions"

type decoder struct {
	*graph.Reader
	v1, enveloped bool

	objects         graph.ObjectTable
	types           []typeName
	typeOccurrences graph.Table[string, struct{}]
	classes         []*class
	signatures      graph.Table[string, struct{}]
	// explicitDefinitions are the class definitions that the encoder would not generate implicitly,
	// each with the number of preceding values.
	explicitDefinitions []*codecs.Node
	valueCount          int
}

type typeName struct {
	name       string
	occurrence graph.Occurrence
}

type class struct {
	name       string
	fields     []string
	occurrence graph.Occurrence
}

func (d *decoder) setScalar(n *codecs.Node, kind, text string) {
	n.Text = text
	d.AddAttr(n, "type", kind)
}

func (d *decoder) decodeValue(name string) *codecs.Node {
	n := d.NewNode(name)
	if !d.v1 {
		d.decodeDefinitions()
	}
	d.valueCount++
	switch tag := d.ReadUint8("a value"); tag {
	case 'N':
		d.setScalar(n, "null", "")
	case 'T', 'F':
		d.setScalar(n, "boolean", strconv.FormatBool(tag == 'T'))
	case 'D':
		d.decodeDouble(n, tag)
	default:
		if d.v1 {
			d.decodeValue1(n, tag)
		} else {
			d.decodeValue2(n, tag)
		}
	}
	return n
}

func (d *decoder) decodeBinary(n *codecs.Node, f framing) {
	d.AddAttr(n, "type", "binary")
	nodes.SetBase64(n, d.readChunks(n, "", f))
}

func (d *decoder) decodeValue1(n *codecs.Node, tag byte) {
	start := d.Pos - 1
	switch tag {
	case 'I':
		d.setScalar(n, "int", d.FormatInt(d.ReadSigned(4, "an int")))
	case 'L':
		d.setScalar(n, "long", d.FormatInt(d.ReadSigned(8, "a long")))
	case 'd':
		d.setScalar(n, "date", graph.FormatMillis(d.ReadSigned(8, "a date")))
	case 's', 'S':
		d.Pos = start
		n.Text = d.readString(n, "", string1)
	case 'x', 'X':
		d.Pos = start
		d.setScalar(n, "xml", d.readString(n, "", xml1))
	case 'b', 'B':
		d.Pos = start
		d.decodeBinary(n, binary1)
	case 'R':
		d.objects.ResolveReference(d.Reader, n, d.ReadSigned(4, "a reference"), start)
	case 'r':
		d.Expect("t", "the type of a remote object")
		n.Set("class", d.readText1(n, "class-"))
		d.setScalar(n, "remote", d.readString(n, "", string1))
	case 'V':
		d.decodeList1(n)
	case 'M':
		d.decodeMap1(n)
	default:
		graph.Fail(start, "a Hessian 1 value, not the tag %#02x", tag)
	}
}

func (d *decoder) decodeList1(n *codecs.Node) {
	d.objects.Add(n)
	if d.AddAttr(n, "type", "list"); d.Accept("t") {
		n.Set("class", d.readText1(n, "class-"))
	}
	counted, length := d.Accept("l"), int64(0)
	if counted {
		length = d.ReadSigned(4, "a list's length")
	} else {
		n.Set("open", "true")
	}
	if d.decodeItems(n, -1); counted && length != int64(len(n.Children)) {
		n.Set("length", d.FormatInt(length))
	}
}

// decodeMap1 decodes a map or an object, which Hessian 1 encodes as a typed map.
func (d *decoder) decodeMap1(n *codecs.Node) {
	index, class := d.objects.Add(n), ""
	if d.Accept("t") {
		class = d.readText1(n, "class-")
	} else {
		n.Set("typed", "false")
	}
	if class == "" {
		n.Set("type", "map")
	} else {
		n.Set("class", class)
	}
	d.decodeEntries(n)
	d.collapseWrapper(n, index)
}

func (d *decoder) decodeValue2(n *codecs.Node, tag byte) {
	start := d.Pos - 1
	switch {
	case string2.getHeaderSize(tag) > 0:
		d.Pos = start
		n.Text = d.readString(n, "", string2)
	case binary2.getHeaderSize(tag) > 0:
		d.Pos = start
		d.decodeBinary(n, binary2)
	case doubleZero <= tag && tag <= doubleMills:
		d.decodeDouble(n, tag)
	case tag == 'K':
		d.setScalar(n, "date", graph.FormatMillis(minute*d.ReadSigned(4, "a date")))
	case tag == 'J':
		ms := d.ReadSigned(8, "a date")
		if d.setScalar(n, "date", graph.FormatMillis(ms)); fitsMinutes(ms) {
			n.Set("width", "9")
		}
	case tag == 'Q':
		d.objects.ResolveReference(d.Reader, n, int64(d.readCount(n, "ref-width")), start)
	case tag == 'H' || tag == 'M':
		d.objects.Add(n)
		if d.AddAttr(n, "type", "map"); tag == 'M' {
			d.decodeTypeName(n)
		}
		d.decodeEntries(n)
	case openTypedList <= tag && tag <= countedList, shortTypedList <= tag && tag < shortList+shortLists:
		d.decodeList(n, tag)
	case tag == 'O':
		d.decodeObject(n, d.readExplicitCount(n, "class-width", shortObjects), start)
	case shortObject <= tag && tag < shortObject+shortObjects:
		d.decodeObject(n, int(tag-shortObject), start)
	default:
		d.Pos = start
		if v, ok := d.readInteger(n, "width", intFormats); ok {
			d.setScalar(n, "int", d.FormatInt(v))
		} else if v, ok := d.readInteger(n, "width", longFormats); ok {
			d.setScalar(n, "long", d.FormatInt(v))
		} else {
			graph.Fail(start, "a value, not the tag %#02x", tag)
		}
	}
}

func (d *decoder) acceptEnd() bool {
	if d.v1 {
		return d.Accept("z")
	}
	return d.Accept("Z")
}

// decodeItems decodes count values or, if count is negative, the values before an end tag.
func (d *decoder) decodeItems(n *codecs.Node, count int) {
	d.Enter()
	mark := d.BeginList()
	for i := 0; i < count || count < 0 && !d.acceptEnd(); i++ {
		d.Push(d.decodeValue("item"))
	}
	n.Children = d.EndList(mark)
	d.Leave()
}

func (d *decoder) decodeEntries(n *codecs.Node) {
	d.Enter()
	mark := d.BeginList()
	for !d.acceptEnd() {
		d.Push(d.NewEntry(d.decodeValue("key"), d.decodeValue("value")))
	}
	n.Children = d.EndList(mark)
	d.Leave()
}

func (d *decoder) decodeList(n *codecs.Node, tag byte) {
	d.objects.Add(n)
	if d.AddAttr(n, "type", "list"); tag < openList || shortTypedList <= tag && tag < shortList {
		d.decodeTypeName(n)
	}
	switch {
	case tag >= shortTypedList:
		d.decodeItems(n, int(tag%shortLists))
	case tag == openList || tag == openTypedList:
		d.decodeItems(n.Set("open", "true"), -1)
	default:
		d.decodeItems(n, d.readExplicitCount(n, "count-width", shortLists))
	}
}

func (d *decoder) decodeTypeName(n *codecs.Node) {
	if start := d.Pos; string2.getHeaderSize(d.Peek("a type")) == 0 {
		index := d.readCount(n, "class-width")
		if index >= len(d.types) {
			graph.Fail(start, "one of the %d types so far", len(d.types))
		}
		t := d.types[index]
		t.occurrence.Annotate(n.Set("class", d.CountShared(t.name)), "class-shared", graph.PreferReference)
		return
	}
	name := d.readString(n, "class-", string2)
	occurrence := d.typeOccurrences.Add(name, struct{}{})
	occurrence.Annotate(n.Set("class", name), "class-shared", graph.PreferReference)
	d.types = append(d.types, typeName{name, graph.Occurrence{Ordinal: occurrence.Ordinal, IsReference: true}})
}

// decodeDefinitions decodes the class definitions before a value. One that directly precedes its
// first instance is the default, and is omitted from the tree.
func (d *decoder) decodeDefinitions() {
	for d.Accept("C") {
		n := d.NewNode("definition")
		c := &class{name: d.readString(n, "class-", string2)}
		count := d.readCount(n, "count-width")
		plain := len(n.Attrs) == 0
		for range count {
			field := d.NewNode("field")
			name := d.readString(field, "", string2)
			plain = plain && len(field.Attrs) == 0
			n.Add(field.Set("name", name))
			c.fields = append(c.fields, name)
		}
		c.occurrence = graph.Occurrence{Ordinal: d.signatures.Add(graph.MakeSignature(c.name, c.fields), struct{}{}).Ordinal, IsReference: true}
		if !plain || c.occurrence.Ordinal > 1 || !d.isInstanceNext(len(d.classes)) {
			d.explicitDefinitions = append(d.explicitDefinitions, n.Set("class", c.name).Set("after", strconv.Itoa(d.valueCount)))
		}
		d.classes = append(d.classes, c)
	}
}

func (d *decoder) isInstanceNext(index int) bool {
	if start := d.Pos; d.Accept("O") {
		defer func() { d.Pos = start }()
		return d.readCount(new(codecs.Node), "") == index
	}
	return index < shortObjects && d.Peek("a value") == shortObject+byte(index)
}

func (d *decoder) decodeObject(n *codecs.Node, classIndex, start int) {
	if classIndex >= len(d.classes) {
		graph.Fail(start, "one of the %d classes defined so far", len(d.classes))
	}
	c, index := d.classes[classIndex], d.objects.Add(n)
	d.AddAttr(n, "class", d.CountShared(c.name))
	c.occurrence.Annotate(n, "class-shared", graph.PreferReference)
	d.Enter()
	mark := d.BeginList()
	for _, name := range c.fields {
		d.Push(d.decodeValue(d.CountShared(name)))
	}
	n.Children = d.EndList(mark)
	d.Leave()
	d.collapseWrapper(n, index)
}

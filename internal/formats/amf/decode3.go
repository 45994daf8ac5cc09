package amf

import (
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// The markers of AMF3. Those from xmlDocument3 onward denote objects that can be referenced.
const (
	undefined3 = iota
	null3
	false3
	true3
	int3
	double3
	string3
	xmlDocument3
	date3
	array3
	instance3
	xml3
	bytes3
	intVector3
	uintVector3
	doubleVector3
	vector3
	dictionary3
)

// typeNames3 maps each marker to its attribute "type".
var typeNames3 = []string{
	"undefined", "null", "boolean", "boolean", "int", "number", "string", "xml-document", "date", "array", "object",
	"xml", "bytes", "vector-int", "vector-uint", "vector-double", "vector", "dictionary",
}

// The low bits of an object's header.
const (
	inlineValue = 1 << iota
	inlineTraits
	externalTraits
	dynamicTraits
)

type sentString struct {
	text       string
	occurrence graph.Occurrence
}

type traits struct {
	class      string
	bits       uint32 // the header without the count of sealed members
	sealed     []string
	occurrence graph.Occurrence
}

func (t *traits) computeSignature() string {
	return graph.MakeSignature(t.class+"/"+strconv.Itoa(int(t.bits)), t.sealed)
}

// readU29 reads a variable-length integer of one to four bytes.
func (d *decoder) readU29(description string) (v uint32, width int) {
	for width = 1; width < 4; width++ {
		c := d.ReadUint8(description)
		if v = v<<7 | uint32(c&0x7f); c < 0x80 {
			return v, width
		}
	}
	return v<<8 | uint32(d.ReadUint8(description)), 4
}

func getMinimalWidth(v uint32) int {
	width := 1
	for width < 4 && v>>(7*width) != 0 {
		width++
	}
	return width
}

// readHeader reads a length or a reference.
func (d *decoder) readHeader(description string) uint32 {
	v, width := d.readU29(description)
	if width != getMinimalWidth(v) {
		graph.Fail(d.Pos-width, "%s without padding", description)
	}
	return v
}

func (d *decoder) readFlag(n *codecs.Node, name string) {
	if d.Accept("\x01") {
		n.Set(name, "true")
	} else {
		d.Expect("\x00", "0 or 1")
	}
}

// readString3 returns a string and the annotation of its occurrence.
func (d *decoder) readString3() (text, annotation string) {
	start := d.Pos
	header := d.readHeader("a string")
	if header&inlineValue == 0 {
		if int(header>>1) >= len(d.strings) {
			graph.Fail(start, "one of the %d strings so far", len(d.strings))
		}
		sent := d.strings[header>>1]
		return d.CountShared(sent.text), sent.occurrence.FormatAnnotation(graph.PreferReference)
	}
	if text = d.ReadBytes(int64(header>>1), "a string"); text == "" {
		return "", ""
	}
	occurrence := d.sent.Add(text, struct{}{})
	d.strings = append(d.strings, sentString{text, graph.Occurrence{Ordinal: occurrence.Ordinal, IsReference: true}})
	return text, occurrence.FormatAnnotation(graph.PreferReference)
}

func annotateNode(n *codecs.Node, attr, annotation string) *codecs.Node {
	if annotation != "" {
		n.Set(attr, annotation)
	}
	return n
}

func (d *decoder) readClass3(n *codecs.Node) string {
	class, annotation := d.readString3()
	annotateNode(n, "class-shared", annotation)
	return class
}

func (d *decoder) decodeValue3(name string) *codecs.Node {
	if d.truncated {
		return d.NewTypedLeaf(name, "unread", "")
	}
	switch marker := d.ReadUint8("a value"); {
	case marker <= null3:
		return d.NewTypedLeaf(name, typeNames3[marker], "")
	case marker <= true3:
		return d.NewTypedLeaf(name, "boolean", strconv.FormatBool(marker == true3))
	case marker == int3:
		v, width := d.readU29("an integer")
		n := d.NewTypedLeaf(name, "int", d.FormatInt(int64(int32(v<<3)>>3)))
		if width != getMinimalWidth(v) {
			n.Set("width", strconv.Itoa(width))
		}
		return n
	case marker == double3:
		return d.NewTypedLeaf(name, "number", d.FormatFloat(d.ReadUnsigned(8, "a number"), 8))
	case marker == string3:
		text, annotation := d.readString3()
		return annotateNode(d.NewLeaf(name, text), "shared", annotation)
	case marker <= dictionary3:
		return d.decodeObject3(d.NewNode(name), marker)
	default:
		graph.Fail(d.Pos-1, "an AMF3 value, not the marker %#02x", marker)
		return nil
	}
}

func (d *decoder) decodeObject3(n *codecs.Node, marker byte) *codecs.Node {
	start := d.Pos
	header := d.readHeader("a length or reference")
	size := int(header >> 1)
	if header&inlineValue == 0 {
		if d.objects3.ResolveReference(d.Reader, n, int64(size), start); marker != d.markers[size] {
			n.Set("marker", d.FormatInt(int64(marker)))
		}
		return n
	}
	index := d.objects3.Add(n)
	if d.markers = append(d.markers, marker); marker != instance3 {
		d.AddAttr(n, "type", typeNames3[marker])
	}
	switch marker {
	case xmlDocument3, xml3:
		n.Text = d.ReadBytes(int64(size), "XML")
	case bytes3:
		nodes.SetBase64(n, d.ReadBytes(int64(size), "a byte array"))
	case date3:
		if size != 0 {
			graph.Fail(start, "1, before a date")
		}
		n.Text = d.readDate()
	default:
		d.Enter()
		mark := d.BeginList()
		if marker == instance3 {
			d.decodeInstance(n, header, start)
		} else {
			d.decodeCollection(n, marker, size)
		}
		n.Children = d.EndList(mark)
		d.Leave()
		return n
	}
	d.objects3.MarkLeaf(index, graph.PreferInline)
	return n
}

// decodeMembers decodes named values up to an empty name.
func (d *decoder) decodeMembers(each func(*codecs.Node)) {
	for !d.truncated {
		name, annotation := d.readString3()
		if name == "" {
			return
		}
		member := annotateNode(d.decodeValue3(name), "name-shared", annotation)
		each(member)
		d.Push(member)
	}
}

func (d *decoder) decodeCollection(n *codecs.Node, marker byte, size int) {
	switch marker {
	case array3:
		d.decodeMembers(func(member *codecs.Node) { member.Set("member", "dynamic") })
	case dictionary3:
		d.readFlag(n, "weak")
	default:
		if d.readFlag(n, "fixed"); marker == vector3 {
			n.Set("class", d.readClass3(n))
		}
	}
	for i := 0; i < size && !d.truncated; i++ {
		switch marker {
		case intVector3:
			d.Push(d.NewLeaf("item", d.FormatInt(d.ReadSigned(4, "an int"))))
		case uintVector3:
			d.Push(d.NewLeaf("item", d.FormatUint(d.ReadUnsigned(4, "a uint"))))
		case doubleVector3:
			d.Push(d.NewLeaf("item", d.FormatFloat(d.ReadUnsigned(8, "a number"), 8)))
		case dictionary3:
			d.Push(d.NewPair(d.decodeValue3("key"), d.decodeValue3("value")))
		default:
			d.Push(d.decodeValue3("item"))
		}
	}
	if d.truncated {
		n.Set("count", strconv.Itoa(size))
	}
}

// readTraits returns an object's traits and, if they are inline, the annotations of their member
// names.
func (d *decoder) readTraits(n *codecs.Node, header uint32, start int) (t *traits, annotations []string) {
	if header&inlineTraits == 0 {
		if int(header>>2) >= len(d.traits) {
			graph.Fail(start, "one of the %d traits so far", len(d.traits))
		}
		t = d.traits[header>>2]
		t.occurrence.Annotate(n, "traits-shared", graph.PreferReference)
		return t, nil
	}
	t = &traits{class: d.readClass3(n), bits: header}
	if header&externalTraits == 0 {
		t.bits &= 0xf
		for range header >> 4 {
			name, annotation := d.readString3()
			t.sealed, annotations = append(t.sealed, name), append(annotations, annotation)
			if len(t.sealed) > codecs.MaxNodes {
				graph.Fail(start, "at most %d members", codecs.MaxNodes)
			}
		}
	}
	t.occurrence = d.sentTraits.Add(t.computeSignature(), struct{}{})
	t.occurrence.Annotate(n, "traits-shared", graph.PreferReference)
	t.occurrence.IsReference = true
	d.traits = append(d.traits, t)
	return t, annotations
}

// decodeInstance decodes an object. By default an anonymous object and its members are dynamic,
// and a typed object and its members are sealed.
func (d *decoder) decodeInstance(n *codecs.Node, header uint32, start int) {
	t, annotations := d.readTraits(n, header, start)
	anonymous := t.class == ""
	if anonymous {
		d.AddAttr(n, "type", "object")
	} else {
		d.AddAttr(n, "class", d.CountShared(t.class))
	}
	dynamic := t.bits&dynamicTraits != 0
	if dynamic != anonymous {
		n.Set("dynamic", strconv.FormatBool(dynamic))
	}
	if t.bits&externalTraits != 0 {
		if n.Set("external", "true"); t.bits>>4 != 0 {
			n.Set("traits-count", d.FormatUint(uint64(t.bits>>4)))
		}
		d.decodeExternal(n, t.class)
		return
	}
	for i, name := range t.sealed {
		member := d.decodeValue3(d.CountShared(name))
		if annotations != nil {
			annotateNode(member, "name-shared", annotations[i])
		}
		if anonymous && dynamic {
			member.Set("member", "sealed")
		}
		d.Push(member)
	}
	if dynamic {
		d.decodeMembers(func(member *codecs.Node) {
			if !anonymous {
				member.Set("member", "dynamic")
			}
		})
	}
}

package amf

import (
	"slices"
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

const maxU29 = 1<<29 - 1

// An object3 identifies the target of a reference.
type object3 struct {
	index  int
	marker byte
}

// writeU29 writes an integer in at least width bytes.
func (e *encoder) writeU29(v uint32, width int) {
	width = max(width, getMinimalWidth(v))
	last, lastBits := byte(v&0x7f), 7
	if width >= 4 {
		width, last, lastBits = 4, byte(v), 8
	}
	for i := width - 2; i >= 0; i-- {
		e.writeBytes(0x80 | byte(v>>(lastBits+7*i)))
	}
	e.writeBytes(last)
}

// writeHeader writes a length or reference v, shifted left by shift bits and combined with low.
func (e *encoder) writeHeader(n *codecs.Node, v, shift int, low uint32) {
	if v < 0 || v > maxU29>>shift {
		graph.Reject(n, "is too large for AMF3")
	}
	e.writeU29(uint32(v)<<shift|low, 0)
}

func (e *encoder) writeString3(n *codecs.Node, annotationAttr, text string) {
	if index, ok := e.strings.Find(text, n.Attr(annotationAttr), graph.PreferReference); ok {
		e.writeHeader(n, index, 1, 0)
		return
	}
	if text != "" {
		e.strings.Add(text, e.stringCount)
		e.stringCount++
	}
	e.writeLengthPrefixed(n, text)
}

func (e *encoder) writeLengthPrefixed(n *codecs.Node, data string) {
	e.writeHeader(n, len(data), 1, inlineValue)
	e.writeString(data)
}

func (e *encoder) writeFlag(n *codecs.Node, name string) {
	if n.Attr(name) == "true" {
		e.writeBytes(1)
	} else {
		e.writeBytes(0)
	}
}

func (e *encoder) writeReference3(n *codecs.Node, target object3) {
	e.writeBytes(byte(graph.ParseIntegerAttr(n, "marker", int64(target.marker))))
	e.writeHeader(n, target.index, 1, 0)
}

func (e *encoder) encodeValue3(n *codecs.Node) {
	if e.truncated {
		return
	}
	if target, ok := e.ids3.Resolve(n); ok {
		e.writeReference3(n, target)
		return
	}
	switch marker := slices.Index(typeNames3, getType(n)); marker {
	case -1:
		graph.Abort(nodes.NewAttrError(n, "type", "a type of AMF3, such as int, number, boolean, null, date, bytes, array or object"))
	case undefined3, null3:
		graph.RequireEmpty(n)
		e.writeBytes(byte(marker))
	case false3:
		if graph.Must(nodes.ParseBool(n)) {
			marker = true3
		}
		e.writeBytes(byte(marker))
	case int3, double3:
		if marker == int3 && len(n.Children) == 0 {
			if v, err := strconv.ParseInt(nodes.TrimText(n), 10, 29); err == nil {
				e.writeBytes(int3)
				e.writeU29(uint32(v)&maxU29, int(graph.ParseIntegerAttr(n, "width", 0)))
				return
			}
		}
		e.writeBytes(double3)
		e.encodeDouble(n)
	case string3:
		e.writeBytes(string3)
		e.writeString3(n, "shared", graph.RequireText(n))
	case xmlDocument3, xml3, date3, bytes3:
		e.encodeLeaf3(n, byte(marker))
	case instance3:
		e.registerObject3(n, instance3)
		e.encodeInstance(n)
	default:
		e.registerObject3(n, byte(marker))
		e.encodeCollection(n, byte(marker))
	}
}

func (e *encoder) registerObject3(n *codecs.Node, marker byte) object3 {
	self := object3{e.count3, marker}
	e.count3++
	e.ids3.Define(n, self)
	e.writeBytes(marker)
	return self
}

func (e *encoder) encodeLeaf3(n *codecs.Node, marker byte) {
	value := graph.LeafKey{Type: typeNames3[marker], Text: graph.RequireText(n)}
	var data string
	if marker == bytes3 {
		data = parseBytes(n)
		value.Text = data
	}
	if target, ok := e.leaves.Find(value, n.Attr("shared"), graph.PreferInline); ok {
		e.writeReference3(n, target)
		return
	}
	switch e.leaves.Add(value, e.registerObject3(n, marker)); marker {
	case date3:
		e.writeBytes(inlineValue)
		e.encodeDate(n)
	case bytes3:
		e.writeLengthPrefixed(n, data)
	default:
		e.writeLengthPrefixed(n, n.Text)
	}
}

// partitionMembers returns the sealed or indexed children of n, and the dynamic ones.
func partitionMembers(n *codecs.Node, isDynamicByDefault func(*codecs.Node) bool) (sealed, dynamic []*codecs.Node) {
	for _, child := range graph.RequireChildren(n) {
		if member := child.Attr("member"); member == "dynamic" || member == "" && isDynamicByDefault(child) {
			dynamic = append(dynamic, child)
		} else {
			sealed = append(sealed, child)
		}
	}
	return sealed, dynamic
}

func (e *encoder) encodeMembers(members []*codecs.Node) {
	for _, member := range members {
		if member.Name == "" {
			graph.Reject(member, "needs a name")
		}
		e.writeString3(member, "name-shared", member.Name)
		e.encodeValue3(member)
	}
	e.writeBytes(inlineValue)
}

func (e *encoder) encodeCollection(n *codecs.Node, marker byte) {
	items, named := graph.RequireChildren(n), []*codecs.Node(nil)
	if marker == array3 {
		items, named = partitionMembers(n, func(child *codecs.Node) bool { return child.Name != "item" })
	}
	e.writeHeader(n, int(graph.ParseIntegerAttr(n, "count", int64(len(items)))), 1, inlineValue)
	switch marker {
	case array3:
		e.encodeMembers(named)
	case dictionary3:
		e.writeFlag(n, "weak")
	default:
		if e.writeFlag(n, "fixed"); marker == vector3 {
			e.writeString3(n, "class-shared", n.Attr("class"))
		}
	}
	for _, item := range items {
		switch marker {
		case intVector3:
			e.writeNumber(uint64(graph.ParseInteger(item, 32)), 4)
		case uintVector3:
			v := graph.ParseInteger(item, 33)
			if v < 0 {
				graph.Abort(nodes.NewTextError(item, "a number that is not negative"))
			}
			e.writeNumber(uint64(v), 4)
		case doubleVector3:
			e.encodeDouble(item)
		case dictionary3:
			key, value := graph.SplitEntry(item)
			e.encodeValue3(key)
			e.encodeValue3(value)
		default:
			e.encodeValue3(item)
		}
	}
}

func (e *encoder) encodeInstance(n *codecs.Node) {
	t := traits{class: n.Attr("class"), bits: inlineValue | inlineTraits}
	anonymous := t.class == ""
	dynamic := n.Attr("dynamic") == "true" || anonymous && n.Attr("dynamic") != "false"
	var sealed, added []*codecs.Node
	external := n.Attr("external") == "true"
	if external {
		t.bits |= externalTraits | uint32(graph.ParseIntegerAttr(n, "traits-count", 0))<<4&maxU29
	} else {
		sealed, added = partitionMembers(n, func(*codecs.Node) bool { return anonymous && dynamic })
		t.sealed = graph.ListNames(sealed)
	}
	if dynamic = dynamic || len(added) > 0; dynamic {
		t.bits |= dynamicTraits
	}
	signature := t.computeSignature()
	if index, ok := e.traits.Find(signature, n.Attr("traits-shared"), graph.PreferReference); ok {
		e.writeHeader(n, index, 2, inlineValue)
	} else {
		e.traits.Add(signature, e.traitsCount)
		e.traitsCount++
		e.writeHeader(n, len(sealed), 4, t.bits)
		e.writeString3(n, "class-shared", t.class)
		for _, member := range sealed {
			e.writeString3(member, "name-shared", member.Name)
		}
	}
	if external {
		e.encodeExternal(n, t.class)
		return
	}
	for _, member := range sealed {
		e.encodeValue3(member)
	}
	if dynamic {
		e.encodeMembers(added)
	}
}

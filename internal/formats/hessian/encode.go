package hessian

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

type encoder struct {
	out []byte
	v1  bool

	ids                 graph.IDs[int]
	leaves              graph.Table[graph.LeafKey, int]
	types, classes      graph.Table[string, int]
	explicitDefinitions []*codecs.Node // the definitions not yet written

	objectCount, typeCount, classCount, valueCount int
}

func (e *encoder) writeBytes(bytes ...byte) { e.out = append(e.out, bytes...) }

// selectByVersion returns v1 or v2 according to the encoder's Hessian version.
func selectByVersion[T any](e *encoder, v1, v2 T) T {
	if e.v1 {
		return v1
	}
	return v2
}

func (e *encoder) encodeValues(list []*codecs.Node) {
	for _, n := range list {
		e.encodeValue(n)
	}
}

func (e *encoder) encodeValue(n *codecs.Node) {
	for !e.v1 && len(e.explicitDefinitions) > 0 && graph.ParseIntegerAttr(e.explicitDefinitions[0], "after", 0) <= int64(e.valueCount) {
		e.encodeDefinition(e.explicitDefinitions[0])
		e.explicitDefinitions = e.explicitDefinitions[1:]
	}
	e.valueCount++
	if index, ok := e.ids.Resolve(n); ok {
		e.encodeReference(n, index)
		return
	}
	_, hasClass := n.Lookup("class")
	switch kind := n.Attr("type"); {
	case kind == "" && hasClass:
		e.registerObject(n)
		e.encodeObject(n, graph.RequireChildren(n))
	case kind == "map" || kind == "" && len(n.Children) > 0:
		e.registerObject(n)
		e.encodeMap(n, graph.RequireChildren(n))
	case kind == "list":
		e.registerObject(n)
		e.encodeList(n)
	case kind == "enum" || kind == "value":
		fields := expandWrapper(n)
		if index, ok := e.leaves.Find(graph.LeafKeyOf(n), n.Attr("shared"), getReferencePolicy(kind)); ok {
			e.encodeReference(n, index)
			return
		}
		e.leaves.Add(graph.LeafKeyOf(n), e.objectCount)
		e.registerObject(n)
		e.encodeObject(n, fields)
	default:
		e.encodeScalar(n, kind)
	}
}

func (e *encoder) encodeScalar(n *codecs.Node, kind string) {
	switch text := graph.RequireText(n); {
	case kind == "":
		e.writeString(n, "", selectByVersion(e, string1, string2), text)
	case kind == "null":
		graph.RequireEmpty(n)
		e.writeBytes('N')
	case kind == "boolean" && graph.Must(nodes.ParseBool(n)):
		e.writeBytes('T')
	case kind == "boolean":
		e.writeBytes('F')
	case kind == "int" || kind == "long":
		if v := graph.ParseInteger(n, 64); kind == "int" && v == int64(int32(v)) {
			e.writeInteger(n, "width", intFormats, v)
		} else {
			e.writeInteger(n, "width", longFormats, v)
		}
	case kind == "double":
		e.writeTagged(fitDouble(graph.Must(nodes.ParseFloat(n, 8)), selectByVersion(e, 9, graph.ParseIntegerAttr(n, "width", 0))))
	case kind == "date":
		e.encodeDate(n)
	case kind == "binary":
		e.writeChunks(n, "", selectByVersion(e, binary1, binary2), graph.Must(nodes.ParseBytes(n)))
	case kind == "xml" && e.v1:
		e.writeString(n, "", xml1, text)
	case kind == "remote" && e.v1:
		e.writeBytes('r')
		e.writeName1('t', n, "class-", n.Attr("class"))
		e.writeString(n, "", string1, text)
	default:
		graph.Abort(nodes.NewAttrError(n, "type", "null, boolean, int, long, double, date, binary, list, map, enum or value"))
	}
}

// registerObject assigns the next reference index to a list, map or object.
func (e *encoder) registerObject(n *codecs.Node) {
	e.ids.Define(n, e.objectCount)
	e.objectCount++
}

func (e *encoder) encodeReference(n *codecs.Node, index int) {
	if e.v1 {
		e.writeTagged('R', int64(index), 4)
		return
	}
	e.writeBytes('Q')
	e.writeCount(n, "ref-width", index)
}

func (e *encoder) encodeEntries(n *codecs.Node) { e.encodePairs(graph.RequireChildren(n)) }

func (e *encoder) encodePairs(entries []*codecs.Node) {
	for _, entry := range entries {
		key, value := graph.SplitEntry(entry)
		e.encodeValue(key)
		e.encodeValue(value)
	}
	e.writeBytes(selectByVersion[byte](e, 'z', 'Z'))
}

func (e *encoder) encodeMap(n *codecs.Node, entries []*codecs.Node) {
	switch class, typed := n.Lookup("class"); {
	case e.v1:
		if e.writeBytes('M'); n.Attr("typed") != "false" {
			e.writeName1('t', n, "class-", class)
		}
	case typed:
		e.writeBytes('M')
		e.encodeTypeName(n, class)
	default:
		e.writeBytes('H')
	}
	e.encodePairs(entries)
}

func (e *encoder) encodeTypeName(n *codecs.Node, name string) {
	if index, ok := e.types.Find(name, n.Attr("class-shared"), graph.PreferReference); ok {
		e.writeCount(n, "class-width", index)
		return
	}
	e.types.Add(name, e.typeCount)
	e.typeCount++
	e.writeString(n, "class-", string2, name)
}

func (e *encoder) encodeList(n *codecs.Node) {
	items, open := graph.RequireChildren(n), n.Attr("open") == "true"
	class, typed := n.Lookup("class")
	if e.v1 {
		if e.writeBytes('V'); typed {
			e.writeName1('t', n, "class-", class)
		}
		if !open {
			e.writeTagged('l', graph.ParseIntegerAttr(n, "length", int64(len(items))), 4)
		}
		e.encodeValues(items)
		e.writeBytes('z')
		return
	}
	counted := !open && (len(items) >= shortLists || n.Attr("count-width") != "")
	tags := [2]byte{shortList + byte(len(items)), shortTypedList + byte(len(items))}
	if open {
		tags = [2]byte{openList, openTypedList}
	} else if counted {
		tags = [2]byte{countedList, 'V'}
	}
	if typed {
		e.writeBytes(tags[1])
		e.encodeTypeName(n, class)
	} else {
		e.writeBytes(tags[0])
	}
	if counted {
		e.writeCount(n, "count-width", len(items))
	}
	if e.encodeValues(items); open {
		e.writeBytes('Z')
	}
}

// encodeDefinition encodes a <definition>.
func (e *encoder) encodeDefinition(n *codecs.Node) int {
	e.writeBytes('C')
	e.writeString(n, "class-", string2, n.Attr("class"))
	e.writeCount(n, "count-width", len(n.Children))
	names := make([]string, len(n.Children))
	for i, field := range n.Children {
		names[i] = field.Attr("name")
		e.writeString(field, "", string2, names[i])
	}
	e.classes.Add(graph.MakeSignature(n.Attr("class"), names), e.classCount)
	e.classCount++
	return e.classCount - 1
}

// encodeObject encodes an instance, preceded by a definition if its fields are new to the stream.
func (e *encoder) encodeObject(n *codecs.Node, fields []*codecs.Node) {
	if e.v1 {
		e.encodeMap(n, fields)
		return
	}
	class, names := n.Attr("class"), graph.ListNames(fields)
	index, ok := e.classes.Find(graph.MakeSignature(class, names), n.Attr("class-shared"), graph.PreferReference)
	if !ok {
		definition := codecs.Element(n.Name).Set("class", class)
		for _, name := range names {
			definition.Add(codecs.Element(name).Set("name", name))
		}
		index = e.encodeDefinition(definition)
	}
	if index < shortObjects && n.Attr("class-width") == "" {
		e.writeBytes(shortObject + byte(index))
	} else {
		e.writeBytes('O')
		e.writeCount(n, "class-width", index)
	}
	e.encodeValues(fields)
}

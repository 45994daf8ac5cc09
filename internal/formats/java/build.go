package java

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// A graphBuilder converts a tree to a graph.
type graphBuilder struct {
	listed  map[string]*codecs.Node
	classes map[string]*class
	ids     graph.IDs[*value]
	leaves  graph.Table[graph.LeafKey, *value]
	depth   int
}

func buildStream(root *codecs.Node) (contents []*value) {
	b := graphBuilder{listed: map[string]*codecs.Node{}, classes: map[string]*class{}}
	listing := root.FindChild("classes")
	for _, n := range graph.RequireChildren(listing) {
		b.listed[n.Attr("name")] = n
	}
	for _, n := range graph.RequireChildren(root) {
		if n.Attr("type") == "reset" {
			contents = append(contents, &value{tag: tcReset})
		} else if n.Attr("type") == "stream" {
			contents = append(contents, &value{tag: tcReset, data: magic})
		} else if n != listing {
			contents = append(contents, b.buildContent(n))
		}
	}
	for _, n := range graph.RequireChildren(listing) {
		if annotation := n.FindChild("annotation"); annotation != nil {
			b.resolveClass(n, n.Attr("name")).annotation = b.buildContents(annotation)
		}
	}
	return contents
}

// resolveClass returns the class that n identifies by key.
func (b *graphBuilder) resolveClass(n *codecs.Node, key string) *class {
	if c := b.classes[key]; c != nil {
		if c.chain == nil {
			graph.Reject(n, "has the class %q, which extends itself", key)
		}
		return c
	}
	var c *class
	if listed := b.listed[key]; listed != nil {
		c = parseClass(listed)
	} else if known := jdk()[key]; known != nil {
		c = new(*known)
	} else {
		graph.Reject(n, "has the class %q, which <classes> does not describe", key)
	}
	b.classes[key] = c
	c.isJDKClass = c.isEqual(jdk()[key])
	var super *class
	if c.superKey != "" {
		super = b.resolveClass(n, c.superKey)
	}
	if c.setSuperclass(super); len(c.chain) > codecs.MaxDepth {
		graph.Reject(n, "has a class with more than %d superclasses", codecs.MaxDepth)
	}
	return c
}

func parseClass(n *codecs.Node) *class {
	c := &class{
		key: n.Attr("name"), superKey: n.Attr("extends"), proxy: n.Attr("proxy") == "true",
		uid: graph.ParseIntegerAttr(n, "uid", 0), flags: byte(graph.ParseIntegerAttr(n, "flags", scSerializable)),
	}
	c.name, _, _ = strings.Cut(c.key, "#")
	var objects []field
	for _, child := range graph.RequireChildren(n) {
		switch name, kind := child.Attr("name"), child.Attr("type"); {
		case child.Name == "annotation":
		case child.Name == "interface":
			c.interfaces = append(c.interfaces, name)
		case findPrimitiveCode(kind) != 0:
			c.fields = append(c.fields, field{name: name, code: findPrimitiveCode(kind)})
		case strings.HasPrefix(kind, "L") || strings.HasPrefix(kind, "["):
			objects = append(objects, field{name: name, code: kind[0], signature: kind, shared: child.Attr("shared")})
		default:
			graph.Abort(nodes.NewAttrError(child, "type", "a primitive such as int, or a signature such as Ljava/lang/String;"))
		}
	}
	if c.fields = append(c.fields, objects...); len(c.fields) > 0xffff {
		graph.Reject(n, "has more than 65535 fields")
	}
	return c
}

func (b *graphBuilder) buildContents(n *codecs.Node) (list []*value) {
	for _, child := range graph.RequireChildren(n) {
		list = append(list, b.buildContent(child))
	}
	return list
}

func (b *graphBuilder) buildContent(n *codecs.Node) *value {
	switch n.Attr("type") {
	case "block":
		return &value{tag: tcBlockData, data: encodeBlock(n), wide: n.Attr("wide") == "true"}
	case "unframed":
		return &value{tag: unframed, data: encodeBlock(n)}
	}
	return b.buildValue(n)
}

func (b *graphBuilder) buildValue(n *codecs.Node) *value {
	if v, ok := b.ids.Resolve(n); ok {
		v.referenced = true
		return v
	}
	key := n.Attr("class")
	switch n.Attr("type") {
	case "null":
		graph.RequireEmpty(n)
		return null
	case "aborted":
		return &value{tag: tcException, items: []*value{b.buildValue(graph.RequireSingleChild(n))}}
	case "descriptor":
		return &value{tag: tcClassDesc, class: b.resolveClass(n, key)}
	case "class":
		graph.RequireEmpty(n)
		return b.buildLeaf(n, tcClass, b.resolveClass(n, key))
	case "":
	default:
		graph.Abort(nodes.NewAttrError(n, "type", `null or class; a number needs its class, as in class="java.lang.Integer"`))
	}
	if key == "" {
		return newStringValue(n, n.Attr("shared"))
	}
	plain := n.Attr("view") == "fields"
	if view := views[key]; view != nil && !plain && !b.isViewShadowed(n, key) {
		return b.buildLeaf(n, tcObject, b.resolveClass(n, view.class))
	}
	c := b.resolveClass(n, key)
	tag := c.getInstanceTag()
	if tag == tcEnum || c.getElementCode() == 'B' || c.getElementCode() == 'C' {
		return b.buildLeaf(n, tag, c)
	}
	v := &value{tag: tag, class: c}
	b.ids.Define(n, v)
	if b.depth++; b.depth > codecs.MaxDepth {
		graph.Reject(n, "is nested more than %d levels deep", codecs.MaxDepth)
	}
	if index, spec := findCollection(c); tag == tcArray {
		b.buildArray(n, v)
	} else if spec != nil && !plain {
		b.buildCollection(n, v, index, spec)
	} else {
		b.buildObject(n, v)
	}
	b.depth--
	return v
}

// isViewShadowed reports whether the stream has an enum with the same name as a view.
func (b *graphBuilder) isViewShadowed(n *codecs.Node, key string) bool {
	return b.listed[key] != nil && b.resolveClass(n, key).getInstanceTag() != tcObject
}

func newStringValue(n *codecs.Node, shared string) *value {
	data := graph.Modified.EncodeOrRaw(n, "encoding", graph.RequireText(n))
	return &value{tag: tcString, data: data, shared: shared, wide: n.Attr("wide") == "true"}
}

func (b *graphBuilder) buildLeaf(n *codecs.Node, tag byte, c *class) *value {
	text := graph.RequireText(n)
	if v, ok := b.leaves.Find(graph.LeafKeyOf(n), n.Attr("shared"), getReferencePolicy(tag)); ok {
		v.referenced = true
		return v
	}
	v := &value{tag: tag, class: c}
	b.leaves.Add(graph.LeafKeyOf(n), v)
	switch {
	case tag == tcClass:
	case tag == tcEnum:
		v.items = []*value{newStringValue(n, n.Attr("inner-shared"))}
	case tag == tcObject:
		b.parseView(n, v)
	case c.getElementCode() == 'B':
		v.data = graph.Must(nodes.ParseBytes(n))
		v.length = len(v.data)
	default:
		data, ok := appendChars(nil, text)
		if !ok {
			graph.Abort(nodes.NewTextError(n, "UTF-8"))
		}
		v.data, v.length = string(data), len(data)/2
	}
	return v
}

func (b *graphBuilder) buildArray(n *codecs.Node, v *value) {
	code := v.class.getElementCode()
	var data []byte
	for _, item := range graph.RequireChildren(n) {
		if getPrimitiveSize(code) > 0 {
			data = appendField(data, code, item)
		} else {
			v.items = append(v.items, b.buildValue(item))
		}
	}
	v.data, v.length = string(data), max(len(n.Children), int(graph.ParseIntegerAttr(n, "length", 0)))
}

func (b *graphBuilder) buildObject(n *codecs.Node, v *value) {
	m := memberQueue{rest: graph.RequireChildren(n)}
	v.parts = make([]classData, len(v.class.chain))
	for i, c := range v.class.chain {
		v.parts[i] = b.buildClassData(c, m.takeCustom(c), func(f field) *codecs.Node { return m.take(member{name: f.name}) })
	}
	m.finish(v.class)
}

// buildClassData builds class data from its custom data, which may be nil, and its fields. An
// omitted field is zero or null, as in Java.
func (b *graphBuilder) buildClassData(c *class, custom *codecs.Node, child func(field) *codecs.Node) (p classData) {
	if c.isExternalizable() || custom.Attr("fields") == "omitted" {
		p.fieldsAt = omitted
	} else {
		data := make([]byte, 0, c.primitiveSize)
		p.objects = make([]*value, 0, len(c.fields)-c.primitiveCount)
		for _, f := range c.fields {
			switch n, size := child(f), getPrimitiveSize(f.code); {
			case size > 0 && n == nil:
				data = append(data, make([]byte, size)...)
			case size > 0:
				data = appendField(data, f.code, n)
			case n == nil:
				p.objects = append(p.objects, null)
			default:
				p.objects = append(p.objects, b.buildValue(n))
			}
		}
		p.primitives = string(data)
		p.fieldsAt = max(0, min(int(graph.ParseIntegerAttr(custom, "fields-after", 0)), len(graph.RequireChildren(custom))))
	}
	p.custom = b.buildContents(custom)
	return p
}

// A memberQueue yields the children of an object by name. Children with equal names, such as
// shadowed fields, are yielded in order.
type memberQueue struct {
	rest   []*codecs.Node // used while the children are in the order of the class
	byName map[member][]*codecs.Node
}

type member struct {
	name, of string
	custom   bool
}

func getMemberKey(n *codecs.Node) member {
	if n.Attr("type") == "custom" {
		return member{of: n.Attr("of"), custom: true}
	}
	return member{name: n.Name, of: n.Attr("of")}
}

func (m *memberQueue) takeCustom(c *class) *codecs.Node {
	if !c.hasEndMarker() && !c.isExternalizable() {
		return nil
	}
	return m.take(member{of: c.key, custom: true})
}

func (m *memberQueue) take(expected member) (n *codecs.Node) {
	if m.byName == nil {
		if len(m.rest) == 0 {
			return nil
		}
		if getMemberKey(m.rest[0]) == expected {
			n, m.rest = m.rest[0], m.rest[1:]
			return n
		}
		m.byName = map[member][]*codecs.Node{}
		for _, child := range m.rest {
			m.byName[getMemberKey(child)] = append(m.byName[getMemberKey(child)], child)
		}
	}
	if queue := m.byName[expected]; len(queue) > 0 {
		n, m.byName[expected] = queue[0], queue[1:]
	}
	return n
}

// finish rejects any child that was not consumed.
func (m *memberQueue) finish(c *class) {
	for _, child := range slices.Backward(m.rest) {
		if m.byName == nil || len(m.byName[getMemberKey(child)]) > 0 {
			graph.Reject(child, "is not a declared field of %s; declare it in <classes> first", c.key)
		}
	}
}

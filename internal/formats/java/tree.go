package java

import (
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// A treeBuilder converts a graph to a tree. A graphBuilder traverses the tree in the same order,
// so both agree on which of several equal values is the first.
type treeBuilder struct {
	*graph.Reader
	leaves graph.Table[graph.LeafKey, struct{}]
}

func (s *treeBuilder) buildStream(contents []*value, classes []*class) *codecs.Node {
	root := s.NewNode("body")
	root.Children = s.buildList("object", contents)
	if len(classes) > 0 {
		listing := s.NewNode("classes")
		for _, c := range classes {
			listing.Add(s.buildClass(c))
		}
		root.Add(listing)
	}
	return root
}

func (s *treeBuilder) buildList(name string, values []*value) []*codecs.Node {
	mark := s.BeginList()
	for _, v := range values {
		s.Push(s.buildValue(name, v))
	}
	return s.EndList(mark)
}

// buildClass represents a descriptor with attributes only, because it is not content.
func (s *treeBuilder) buildClass(c *class) *codecs.Node {
	n := s.NewNode("class").Set("name", c.key)
	if c.proxy {
		n.Set("proxy", "true")
	} else {
		n.Set("uid", s.FormatInt(c.uid))
	}
	if c.flags != scSerializable {
		n.Set("flags", s.FormatInt(int64(c.flags)))
	}
	if c.superKey != "" {
		n.Set("extends", s.CountShared(c.superKey))
	}
	for _, name := range c.interfaces {
		n.Add(s.NewNode("interface").Set("name", name))
	}
	for _, f := range c.fields {
		child := s.NewNode("field").Set("name", f.name).Set("type", primitives[f.code].name+s.CountShared(f.signature))
		if f.shared != "" {
			child.Set("shared", f.shared)
		}
		n.Add(child)
	}
	if len(c.annotation) > 0 {
		n.Add(s.NewNode("annotation").Add(s.buildList("item", c.annotation)...))
	}
	return n
}

func (s *treeBuilder) buildValue(name string, v *value) *codecs.Node {
	n := s.NewNode(name)
	switch v.tag {
	case tcNull:
		s.AddAttr(n, "type", "null")
	case tcString:
		n.Text = graph.Modified.DecodeOrRaw(n, "encoding", s.getStringData(v))
		v.getStringOccurrence().Annotate(n, "shared", graph.PreferInline)
	case tcBlockData, unframed:
		n.Name = "block"
		s.AddAttr(n, "type", blockTypes[v.tag])
		s.buildBlock(n, v.data)
	case tcReset:
		if n.Name = "reset"; v.data == magic {
			n.Name = "stream"
		}
		s.AddAttr(n, "type", n.Name)
	case tcException:
		s.AddAttr(n, "type", "aborted")
		n.Children = s.buildList("exception", v.items)
	case tcClassDesc:
		n.Set("type", "descriptor").Set("class", s.CountShared(v.class.key))
	default:
		s.buildInstance(n, v)
	}
	if v.wide {
		n.Set("wide", "true")
	}
	return n
}

var blockTypes = map[byte]string{tcBlockData: "block", unframed: "unframed"}

func (s *treeBuilder) getStringData(v *value) string {
	if v.first != nil {
		return s.CountShared(v.data)
	}
	return v.data
}

func (s *treeBuilder) buildInstance(n *codecs.Node, v *value) {
	if v.node != nil {
		s.SetReference(n, v.node)
		return
	}
	if leaf := s.findLeaf(v); leaf != nil {
		s.buildLeaf(n, v, leaf)
		return
	}
	v.node = n
	s.AddAttr(n, "class", s.CountShared(v.class.key))
	s.Enter()
	defer s.Leave()
	if v.tag == tcArray {
		s.buildArray(n, v)
		return
	}
	if index, spec := findCollection(v.class); spec != nil && s.buildCollection(n, v, index, spec) {
		return
	} else if spec != nil || views[v.class.key] != nil {
		n.Set("view", "fields")
	}
	mark := s.BeginList()
	for i, c := range v.class.chain {
		s.buildFields(c, v.parts[i], func(_ field, child *codecs.Node) { s.Push(child) })
		s.pushCustomData(c, v.parts[i])
	}
	n.Children = s.EndList(mark)
}

func (s *treeBuilder) buildArray(n *codecs.Node, v *value) {
	code := v.class.getElementCode()
	size := getPrimitiveSize(code)
	if size == 0 {
		if n.Children = s.buildList("item", v.items); v.aborted {
			n.Set("length", strconv.Itoa(v.length))
		}
		return
	}
	mark := s.BeginList()
	for i := 0; i < len(v.data); i += size {
		s.Push(s.NewLeaf("item", formatPrimitive(&s.Arena, code, v.data[i:i+size])))
	}
	n.Children = s.EndList(mark)
}

// buildFields builds the declared fields that are present in a classData.
func (s *treeBuilder) buildFields(c *class, p classData, add func(field, *codecs.Node)) {
	if p.fieldsAt == omitted || len(p.primitives) < c.primitiveSize {
		return
	}
	data := p.primitives
	for _, f := range c.fields[:c.primitiveCount] {
		size := getPrimitiveSize(f.code)
		add(f, s.NewLeaf(s.CountShared(f.name), formatPrimitive(&s.Arena, f.code, data[:size])))
		data = data[size:]
	}
	for i, v := range p.objects {
		f := c.fields[c.primitiveCount+i]
		add(f, s.buildValue(s.CountShared(f.name), v))
	}
}

// pushCustomData pushes the data that a class wrote in addition to its fields, if any.
func (s *treeBuilder) pushCustomData(c *class, p classData) {
	if len(p.custom) == 0 && (p.fieldsAt == 0 || c.isExternalizable()) {
		return
	}
	n := s.NewTypedLeaf("data", "custom", "").Set("of", s.CountShared(c.key))
	if p.fieldsAt > 0 {
		n.Set("fields-after", strconv.Itoa(p.fieldsAt))
	} else if p.fieldsAt == omitted && !c.isExternalizable() {
		n.Set("fields", "omitted")
	}
	n.Children = s.buildList("item", p.custom)
	s.Push(n)
}

// findLeaf returns the single value that represents v, or nil.
func (s *treeBuilder) findLeaf(v *value) *graph.LeafKey {
	if v.leaf != nil {
		return v.leaf
	}
	leaf := graph.LeafKey{Class: v.class.key}
	switch {
	case v.tag == tcClass:
		leaf.Type = "class"
	case v.tag == tcEnum:
		leaf.Text, _ = graph.Modified.Decode(s.getStringData(v.items[0]))
	case v.class.getElementCode() == 'B':
		var n codecs.Node
		nodes.SetBase64(&n, v.data)
		leaf.Text = n.Text
	case v.class.getElementCode() == 'C':
		leaf.Text = formatChars(v.data)
	case v.tag != tcObject || !s.applyView(v, &leaf):
		return nil
	}
	v.leaf = new(leaf)
	return v.leaf
}

func getReferencePolicy(tag byte) graph.ReferencePolicy { return tag == tcEnum || tag == tcClass }

// countOccurrence records another occurrence of a leaf.
func (s *treeBuilder) countOccurrence(v *value) graph.Occurrence {
	if v.occurrence.Ordinal > 0 {
		s.CountShared(v.leaf.Text)
		return graph.Occurrence{Ordinal: v.occurrence.Ordinal, IsReference: true}
	}
	v.occurrence = s.leaves.Add(*v.leaf, struct{}{})
	return v.occurrence
}

func (s *treeBuilder) buildLeaf(n *codecs.Node, v *value, leaf *graph.LeafKey) {
	n.Text = leaf.Text
	if leaf.Type != "" {
		s.AddAttr(n, "type", leaf.Type)
	}
	s.AddAttr(n, "class", s.CountShared(leaf.Class))
	if v.tag == tcArray && v.class.getElementCode() == 'B' {
		s.AddAttr(n, "encoding", "base64")
	}
	occurrence := s.countOccurrence(v)
	if occurrence.Annotate(n, "shared", getReferencePolicy(v.tag)); occurrence.IsReference {
		return
	}
	// A leaf may wrap one other value, whose occurrences are counted separately.
	switch inner := getInnerValue(v); {
	case inner == nil:
	case inner.tag == tcString:
		inner.getStringOccurrence().Annotate(n, "inner-shared", graph.PreferInline)
	case inner.tag == tcObject:
		s.countOccurrence(inner).Annotate(n, "inner-shared", graph.PreferInline)
	}
}

// getInnerValue returns the name of an enum constant, or the only non-primitive field of a leaf.
func getInnerValue(v *value) *value {
	if v.tag == tcEnum {
		return v.items[0]
	}
	if last := len(v.parts) - 1; last >= 0 && len(v.parts[last].objects) == 1 {
		return v.parts[last].objects[0]
	}
	return nil
}

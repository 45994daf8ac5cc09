package java

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// A collection describes where a JDK class writes its elements and their count. The tree contains
// only the elements, with tuning parameters in attributes.
type collection struct {
	pairs      bool
	comparator bool              // a comparator precedes the elements
	header     []field           // the block data before the elements
	nulls      int               // the number of nulls after the elements
	array      bool              // the elements are in the only non-primitive field
	defaults   map[string]string // non-zero defaults of tuning parameters, which are omitted from the tree
}

// The names of the fields that count the elements.
const (
	sizeWord   = "size"
	vectorSize = "elementCount"
	listLength = "length" // equal to the size by default
)

func newIntFields(names ...string) (header []field) {
	for _, name := range names {
		header = append(header, field{name: name, code: 'I'})
	}
	return header
}

var (
	hashTuning = map[string]string{"capacity": "16", "loadFactor": "0.75", "threshold": "12"}
	sized      = newIntFields(sizeWord)
)

var collections = map[string]*collection{
	"java.util.ArrayList":     {header: newIntFields(listLength)},
	"java.util.LinkedList":    {header: sized},
	"java.util.ArrayDeque":    {header: sized},
	"java.util.PriorityQueue": {header: newIntFields("capacity")},
	"java.util.Vector":        {array: true},
	"java.util.CollSer":       {header: sized},
	"java.util.TreeSet":       {header: sized, comparator: true},
	"java.util.HashSet": {
		header: slices.Concat(newIntFields("capacity"), []field{{name: "loadFactor", code: 'F'}}, sized), defaults: hashTuning,
	},
	"java.util.HashMap": {pairs: true, header: newIntFields("capacity", sizeWord), defaults: hashTuning},
	"java.util.Hashtable": {
		pairs: true, header: newIntFields("capacity", sizeWord),
		defaults: map[string]string{"capacity": "11", "loadFactor": "0.75", "threshold": "8"},
	},
	"java.util.TreeMap":         {pairs: true, header: sized},
	"java.util.EnumMap":         {pairs: true, header: sized},
	"java.util.IdentityHashMap": {pairs: true, header: sized},

	"java.util.concurrent.CopyOnWriteArrayList":  {header: sized},
	"java.util.concurrent.ConcurrentLinkedQueue": {nulls: 1},
	"java.util.concurrent.ConcurrentLinkedDeque": {nulls: 1},
	"java.util.concurrent.ConcurrentSkipListMap": {pairs: true, nulls: 1},
	"java.util.concurrent.ConcurrentHashMap":     {pairs: true, nulls: 2},
}

const objectArray = "[Ljava.lang.Object;"

// findCollection returns the index of the class in c's hierarchy that writes elements, and its
// description.
func findCollection(c *class) (int, *collection) {
	for i, link := range c.chain {
		if link.isJDKClass && collections[link.key] != nil {
			return i, collections[link.key]
		}
	}
	return 0, nil
}

// hasPairs reports whether the elements are keys and values. All immutable collections share one
// class, whose tag identifies the kind.
func (spec *collection) hasPairs(c *class, p classData) bool {
	const mapTag = 3
	return spec.pairs || c.key == "java.util.CollSer" && p.primitives[3] == mapTag
}

// formatSize returns the element count as the stream declares it.
func (spec *collection) formatSize(items int) string {
	if spec.pairs {
		items /= 2
	}
	return strconv.Itoa(items)
}

func (spec *collection) getDefault(name, size string) string {
	if name == sizeWord || name == vectorSize || name == listLength {
		return size
	}
	if name == "accessOrder" {
		return "false"
	}
	return cmp.Or(spec.defaults[name], "0")
}

// splitElements splits the class data p, and fails if it does not have the JDK's layout.
func (spec *collection) splitElements(p classData) (comparator *value, header string, items []*value, ok bool) {
	items = p.custom
	if spec.array {
		array, count := p.objects[0], graph.DecodeSigned(p.primitives[4:])
		if len(items) > 0 || array.tag != tcArray || array.class.key != objectArray || array.referenced ||
			count < 0 || count > int64(len(array.items)) {
			return nil, "", nil, false
		}
		return nil, "", array.items[:count], areAllNull(array.items[count:])
	}
	if spec.comparator && len(items) > 0 {
		comparator, items = items[0], items[1:]
	}
	if len(spec.header) > 0 {
		if len(items) == 0 || items[0].tag != tcBlockData || items[0].wide || len(items[0].data) != 4*len(spec.header) ||
			comparator != nil && comparator.tag == tcBlockData {
			return nil, "", nil, false
		}
		header, items = items[0].data, items[1:]
	}
	end := len(items) - spec.nulls
	if end < 0 || !areAllNull(items[end:]) || slices.ContainsFunc(items, func(v *value) bool { return v.tag == tcBlockData }) {
		return nil, "", nil, false
	}
	return comparator, header, items[:end], true
}

func areAllNull(values []*value) bool {
	return !slices.ContainsFunc(values, func(v *value) bool { return v != null })
}

// buildCollection represents v by its elements, and reports whether that is possible. Children
// that are not elements have the attribute "of", which names their class.
func (s *treeBuilder) buildCollection(n *codecs.Node, v *value, index int, spec *collection) bool {
	if v.aborted || v.parts[index].fieldsAt != 0 {
		return false
	}
	collectionClass := v.class.chain[index]
	comparator, header, items, ok := spec.splitElements(v.parts[index])
	pairs := spec.hasPairs(collectionClass, v.parts[index])
	if !ok || pairs && len(items)%2 != 0 || !s.setTuningAttrs(n, v, index, spec, header, spec.formatSize(len(items))) {
		return false
	}
	mark := s.BeginList()
	for i, c := range v.class.chain {
		p := v.parts[i]
		if i == index && spec.array {
			if spare := len(p.objects[0].items) - len(items); spare > 0 {
				n.Set("spare", strconv.Itoa(spare))
			}
			continue
		}
		s.buildFields(c, p, func(f field, child *codecs.Node) {
			if !hasTuningFields(c, i, index) || f.signature != "" && child.Attr("type") != "null" {
				s.Push(child.Set("of", s.CountShared(c.key)))
			}
		})
		if i != index {
			s.pushCustomData(c, p)
		}
	}
	if comparator != nil && comparator != null {
		s.Push(s.buildValue("comparator", comparator).Set("of", collectionClass.key))
	}
	for i := 0; i < len(items); i++ {
		item := s.buildValue("item", items[i])
		if pairs {
			i++
			item = s.NewEntry(item, s.buildValue("value", items[i]))
		}
		s.Push(item)
	}
	n.Children = s.EndList(mark)
	return true
}

// hasTuningFields reports whether the primitive fields of the ith class are tuning parameters
// instead of content.
func hasTuningFields(c *class, i, index int) bool {
	return i == index || i == index+1 && c.isJDKClass && (c.key == "java.util.LinkedHashMap" || c.key == "java.util.Properties")
}

// setTuningAttrs adds the non-default tuning parameters to n. It fails if a count is inconsistent.
func (s *treeBuilder) setTuningAttrs(n *codecs.Node, v *value, index int, spec *collection, header, size string) bool {
	var attrs []codecs.Attr
	add := func(fields []field, data string) {
		for _, f := range fields {
			width := getPrimitiveSize(f.code)
			if text := formatPrimitive(&s.Arena, f.code, data[:width]); text != spec.getDefault(f.name, size) {
				attrs = append(attrs, codecs.Attr{Name: f.name, Value: text})
			}
			data = data[width:]
		}
	}
	add(spec.header, header)
	for i, c := range v.class.chain {
		if hasTuningFields(c, i, index) && v.parts[i].fieldsAt != omitted {
			add(c.fields[:c.primitiveCount], v.parts[i].primitives)
		}
	}
	if slices.ContainsFunc(attrs, func(a codecs.Attr) bool { return a.Name == sizeWord }) {
		return false
	}
	n.Attrs = append(n.Attrs, attrs...)
	return true
}

func (b *graphBuilder) buildCollection(n *codecs.Node, v *value, index int, spec *collection) {
	var m memberQueue
	var elements []*codecs.Node
	for _, child := range graph.RequireChildren(n) {
		if child.Attr("of") != "" {
			m.rest = append(m.rest, child)
		} else {
			elements = append(elements, child)
		}
	}
	size := strconv.Itoa(len(elements))
	getTuningNode := func(f field) *codecs.Node {
		return codecs.Leaf(f.name, cmp.Or(n.Attr(f.name), spec.getDefault(f.name, size)))
	}
	v.parts = make([]classData, len(v.class.chain))
	for i, c := range v.class.chain {
		var custom *codecs.Node
		if i != index {
			custom = m.takeCustom(c)
		}
		v.parts[i] = b.buildClassData(c, custom, func(f field) *codecs.Node {
			if f.signature == "" && hasTuningFields(c, i, index) {
				return getTuningNode(f)
			}
			return m.take(member{name: f.name, of: c.key})
		})
	}
	collectionClass, p := v.class.chain[index], &v.parts[index]
	if spec.comparator {
		p.custom = []*value{null}
		if comparator := m.take(member{name: "comparator", of: collectionClass.key}); comparator != nil {
			p.custom[0] = b.buildValue(comparator)
		}
	}
	m.finish(v.class)
	items := b.buildElements(elements, spec.hasPairs(collectionClass, *p))
	if spec.array {
		spare := graph.ParseIntegerAttr(n, "spare", 0)
		if spare < 0 || spare > codecs.MaxSize {
			graph.Abort(nodes.NewAttrError(n, "spare", "a count of unused elements"))
		}
		items = append(items, slices.Repeat([]*value{null}, int(spare))...)
		p.objects[0] = &value{tag: tcArray, class: b.resolveClass(n, objectArray), items: items, length: len(items)}
		return
	}
	if size = spec.formatSize(len(items)); len(spec.header) > 0 {
		var header []byte
		for _, f := range spec.header {
			header = appendField(header, f.code, getTuningNode(f))
		}
		p.custom = append(p.custom, &value{tag: tcBlockData, data: string(header)})
	}
	p.custom = slices.Concat(p.custom, items, slices.Repeat([]*value{null}, spec.nulls))
}

func (b *graphBuilder) buildElements(elements []*codecs.Node, pairs bool) []*value {
	items := make([]*value, 0, len(elements))
	for _, element := range elements {
		if pairs {
			var key *codecs.Node
			key, element = graph.SplitEntry(element)
			items = append(items, b.buildValue(key))
		}
		items = append(items, b.buildValue(element))
	}
	return items
}

package lang

import (
	"cmp"
	"strings"

	"github.com/antchfx/xpath"

	"github.com/reprise/reprise/codecs"
)

// An index lists a tree in document order, with the links that XPath's axes need. Item 0 is the
// document node above the root, so a child or sibling link of 0 means none.
type index struct {
	items    []item
	children childIndex
}

type item struct {
	node                      *codecs.Node
	parent, child, next, prev int32
	text                      bool // a text node, or the text of a leaf element
}

func newIndex(root *codecs.Node) *index {
	count := 1
	for n := range root.All() {
		if count++; n.Text != "" {
			count++
		}
	}
	x := &index{items: make([]item, 1, count), children: childIndex{}}
	x.items[0].node = root
	x.add(root, 0, 0, false)
	return x
}

func (x *index) add(n *codecs.Node, parent, prev int32, text bool) int32 {
	self := int32(len(x.items))
	x.items = append(x.items, item{node: n, parent: parent, prev: prev, text: text})
	if prev != 0 {
		x.items[prev].next = self
	} else {
		x.items[parent].child = self
	}
	if !text {
		var last int32
		if n.Text != "" {
			last = x.add(n, self, 0, true)
		}
		for _, child := range n.Children {
			last = x.add(child, self, last, child.IsText)
		}
	}
	return self
}

func (x *index) getRef(at position) codecs.Ref {
	ref := codecs.Ref{Node: x.items[at.item].node}
	if at.attr >= 0 {
		ref.Attr = ref.Node.Attrs[at.attr].Name
	}
	return ref
}

// A position is an item or, if attr is not negative, one of its attributes.
type position struct{ item, attr int32 }

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.item, q.item), cmp.Compare(p.attr, q.attr))
}

// A navigator is the XPath library's cursor over an index.
type navigator struct {
	*index
	position
}

func (n *navigator) getCurrentItem() *item { return &n.items[n.item] }

func (n *navigator) Identity() uint64 { return uint64(n.item)<<32 | uint64(n.attr+1) }

func (n *navigator) NodeType() xpath.NodeType {
	switch {
	case n.item == 0:
		return xpath.RootNode
	case n.attr >= 0:
		return xpath.AttributeNode
	case n.getCurrentItem().text:
		return xpath.TextNode
	}
	return xpath.ElementNode
}

func (n *navigator) getName() (prefix, local string) {
	switch n.NodeType() {
	case xpath.AttributeNode:
		local = n.getCurrentItem().node.Attrs[n.attr].Name
	case xpath.ElementNode:
		local = n.getCurrentItem().node.Name
	}
	if prefix, rest, ok := strings.Cut(local, ":"); ok && prefix != "" && rest != "" {
		return prefix, rest
	}
	return "", local
}

func (n *navigator) LocalName() string {
	_, local := n.getName()
	return local
}

func (n *navigator) Prefix() string {
	prefix, _ := n.getName()
	return prefix
}

// NamespaceURL resolves the prefix by the xmlns attributes in scope.
func (n *navigator) NamespaceURL() string {
	declaration := "xmlns"
	if prefix := n.Prefix(); prefix != "" {
		declaration += ":" + prefix
	} else if n.NodeType() != xpath.ElementNode {
		return ""
	}
	for i := n.item; i != 0; i = n.items[i].parent {
		if uri, ok := n.items[i].node.Lookup(declaration); ok {
			return uri
		}
	}
	return ""
}

func (n *navigator) Value() string {
	if n.attr >= 0 {
		return n.getCurrentItem().node.Attrs[n.attr].Value
	}
	return n.getCurrentItem().node.Value()
}

func (n *navigator) Copy() xpath.NodeNavigator { return new(*n) }

func (n *navigator) MoveToRoot() { n.position = position{attr: -1} }

func (n *navigator) MoveToParent() bool {
	switch {
	case n.attr >= 0:
		n.attr = -1
	case n.item == 0:
		return false
	default:
		n.item = n.getCurrentItem().parent
	}
	return true
}

func (n *navigator) MoveToNextAttribute() bool {
	if it := n.getCurrentItem(); n.item == 0 || it.text || int(n.attr)+1 >= len(it.node.Attrs) {
		return false
	}
	n.attr++
	return true
}

func (n *navigator) follow(link int32) bool {
	if link == 0 || n.attr >= 0 {
		return false
	}
	n.item = link
	return true
}

func (n *navigator) MoveToChild() bool    { return n.follow(n.getCurrentItem().child) }
func (n *navigator) MoveToNext() bool     { return n.follow(n.getCurrentItem().next) }
func (n *navigator) MoveToPrevious() bool { return n.follow(n.getCurrentItem().prev) }

func (n *navigator) MoveToFirst() bool {
	return n.getCurrentItem().prev != 0 && n.follow(n.items[n.getCurrentItem().parent].child)
}

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	o, ok := other.(*navigator)
	if ok {
		*n = *o
	}
	return ok
}

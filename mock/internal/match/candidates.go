package match

import "github.com/reprise/reprise/codecs"

// minIndexedChildren is the number of children from which an unordered comparison uses a
// childIndex, to avoid comparing every pair.
const minIndexedChildren = 32

// A childIndex maps each member name and leaf value to the children of one element that contain it.
type childIndex struct {
	byKey map[childKey]*candidateList
	all   candidateList
}

// A childKey is a child's name, or a normalized value within it.
type childKey struct {
	text   string
	isName bool
}

// A candidateList contains child indexes, of which the first assignedCount are assigned.
type candidateList struct {
	indexes       []int32
	assignedCount int
}

func newChildIndex(parent *codecs.Node) *childIndex {
	x := &childIndex{byKey: map[childKey]*candidateList{}}
	for i, child := range parent.Children {
		add := func(key childKey) {
			list := x.byKey[key]
			if list == nil {
				list = new(candidateList)
				x.byKey[key] = list
			}
			if n := len(list.indexes); n == 0 || list.indexes[n-1] != int32(i) {
				list.indexes = append(list.indexes, int32(i))
			}
		}
		x.all.indexes = append(x.all.indexes, int32(i))
		add(childKey{LocalName(child.Name), true})
		for n := range child.All() {
			if len(n.Children) == 0 {
				add(childKey{text: normalizeValue(n.Text)})
			} else if n.Attr("type") == "" && n.Children[0].IsText { // XML mixed content
				add(childKey{text: normalizeValue(n.Value())})
			}
			for _, a := range n.Attrs {
				add(childKey{text: normalizeValue(a.Value)})
			}
		}
	}
	return x
}

// findCandidates returns the shortest list that contains every child that can match s.
func (x *childIndex) findCandidates(s *elementPattern) *candidateList {
	shortest := &x.all
	consider := func(key childKey) {
		if list := x.byKey[key]; list == nil {
			shortest = new(candidateList)
		} else if len(list.indexes) < len(shortest.indexes) {
			shortest = list
		}
	}
	considerValue := func(v *valuePattern) {
		if !v.wildcard && v.text != "" {
			consider(childKey{text: normalizeValue(v.text)})
		}
	}
	var visit func(*elementPattern)
	visit = func(s *elementPattern) {
		considerValue(&s.value)
		for i := range s.attrs {
			considerValue(&s.attrs[i].value)
		}
		for _, child := range s.children {
			visit(child)
		}
	}
	consider(childKey{LocalName(s.name), true})
	visit(s)
	return shortest
}

package candidates

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// A Row is one record of a list: a table row, a card, an option or an element of an array.
type Row struct {
	// Leaf is the location, in the row's document, that is or encodes the value.
	Leaf *Location
	// Index is that of the row in Leaf.Ancestors.
	Index int
}

// Node returns the row's element.
func (r *Row) Node() *codecs.Node { return r.Leaf.Ancestors[r.Index] }

// FindRow returns the innermost row that contains a retained location, or nil.
func FindRow(l *Location) *Row {
	for at := l; at != nil && at.BodyIndex() >= 0; at = at.Document.Outer {
		var index int
		leaf := at.Leaf()
		if leaf.IsInPage() {
			index = findPageRow(leaf, l.Text)
		} else {
			index = findDataRow(leaf, len(leaf.Ancestors))
		}
		if index >= 0 {
			return &Row{leaf, index}
		}
	}
	return nil
}

// FindOuterRow returns the row of data that contains r, or nil.
func (r *Row) FindOuterRow() *Row {
	if index := findDataRow(r.Leaf, r.Index); index >= 0 && !r.Leaf.IsInPage() {
		return &Row{r.Leaf, index}
	}
	return nil
}

// listSiblings returns a few other children of parent for which isSimilar is true.
func listSiblings(parent, n *codecs.Node, isSimilar func(*codecs.Node) bool) (siblings []*codecs.Node) {
	for _, child := range parent.Children[:min(len(parent.Children), maxRecordFields)] {
		if child != n && len(siblings) < 4 && isSimilar(child) {
			siblings = append(siblings, child)
		}
	}
	return siblings
}

// findDataRow returns the index of the innermost row among the first end ancestors, or -1.
func findDataRow(l *Location, end int) int {
	for i := end - 1; i > l.BodyIndex(); i-- {
		n, parent := l.Ancestors[i], l.Ancestors[i-1]
		if parent == l.Document.batch {
			break
		}
		isMapEntry := valueclass.IsNumber(n.Name) || valueclass.IsHighEntropy(n.Name)
		siblings := listSiblings(parent, n, func(other *codecs.Node) bool { return other.Name == n.Name || isMapEntry })
		if len(n.Children) == 0 {
			// A list of scalars. In the response to a write, its order is the request's.
			if n.Name == "item" && len(siblings) > 0 && !l.Event().RespondsToWrite() && valueclass.Fold(siblings[0].Text) == valueclass.Fold(n.Text) ||
				l.Attr != "" && len(siblings) > 0 {
				return i
			}
			continue
		}
		isTuple := n.Children[0].Name == "item"
		hasSameShape := func(other *codecs.Node) bool {
			return other.FindChild(n.Children[0].Name) != nil && (!isTuple || len(other.Children) == len(n.Children))
		}
		// Without an array type, as in XML, the only child of an element may be a list of one.
		isOnlyElement := l.Document.Codec != "json" && i > l.BodyIndex()+1 && len(parent.Children) == 1 && !l.Event().RespondsToWrite()
		if slices.ContainsFunc(siblings, hasSameShape) || len(siblings) == 0 && !isTuple && (n.Name == "item" || isMapEntry || isOnlyElement) {
			return i
		}
	}
	return -1
}

// findPageRow returns the index of the innermost ancestor with a sibling that has another value
// in a corresponding element. In a list of one, that is the enclosing list element.
func findPageRow(l *Location, value string) int {
	onlyRow := -1
	for i := len(l.Ancestors) - 1; i > l.BodyIndex(); i-- {
		n := l.Ancestors[i]
		isRepeated := false
		if isInline := n.Name == "span" || n.Name == "a" || n.Name == "label"; isInline && slices.ContainsFunc(l.Ancestors[:i], isListElement) {
			continue
		}
		for _, sibling := range listSiblings(l.Ancestors[i-1], n, func(other *codecs.Node) bool {
			return other.Name == n.Name && !n.IsText && n.Name != "td" && n.Name != "input" && valueclass.Fold(other.Attr("action")) == valueclass.Fold(n.Attr("action")) &&
				(isListElement(n) || getFirstClass(other) == getFirstClass(n))
		}) {
			found, hasValue := findCorrespondingElement(sibling, l, value)
			if found && !hasValue && (isListElement(n) || l.Attr != "" && n.Name != "meta" && n.Name != "script" && n.Name != "link") {
				return i
			}
			isRepeated = isRepeated || hasValue
		}
		switch {
		case n.Name == "tr" && isRepeated: // the value belongs to the page
			return -1
		case isListElement(n) && (onlyRow < 0 || l.Ancestors[onlyRow].Name == "li"):
			onlyRow = i
		}
	}
	return onlyRow
}

func isListElement(n *codecs.Node) bool {
	return n.Name == "tr" || n.Name == "li" || n.Name == "option" || n.Name == "article"
}

func getFirstClass(n *codecs.Node) string {
	class, _, _ := strings.Cut(n.Attr("class"), " ")
	return class
}

// findCorrespondingElement reports whether root contains an element like that of l, and whether
// one of those contains value.
func findCorrespondingElement(root *codecs.Node, l *Location, value string) (found, hasValue bool) {
	target, budget := l.Node(), maxRowNodes
	for n := range root.All() {
		if budget--; budget < 0 {
			break
		}
		text := n.Text
		if l.Attr != "" {
			text = n.Attr(l.Attr)
		}
		if n.Name == target.Name && text != "" && getFirstClass(n) == getFirstClass(target) &&
			valueclass.Fold(n.Attr("name")) == valueclass.Fold(target.Attr("name")) && strings.Count(text, "/") == strings.Count(l.Text, "/") {
			found, hasValue = true, hasValue || IndexToken(Unescape(text), value) >= 0
		}
	}
	return found, hasValue
}

// maxRowNodes bounds the nodes of a row that are examined.
const maxRowNodes = 300

// ListCells returns the texts and attributes of the row, without those of rows within it.
func (r *Row) ListCells() (cells []*Location) {
	budget, isPage := maxRowNodes, r.Leaf.IsInPage()
	var descend func(ancestors []*codecs.Node)
	descend = func(ancestors []*codecs.Node) {
		n := ancestors[len(ancestors)-1]
		if budget--; budget < 0 || isPage && (n.Name == "script" || n.Name == "style" || n.Name == "select") {
			return
		}
		if strings.TrimSpace(n.Text) != "" {
			cells = append(cells, &Location{Document: r.Leaf.Document, Ancestors: ancestors, Text: n.Text})
		}
		for _, a := range n.Attrs {
			if a.Span.Escaping != nil && a.Value != "" && (!isPage || a.Name == "value" || a.Name == "href" || a.Name == "id") {
				cells = append(cells, &Location{Document: r.Leaf.Document, Ancestors: ancestors, Attr: a.Name, Text: a.Value})
			}
		}
		for _, child := range n.Children {
			if isPage || child.Name != "item" || len(child.Children) == 0 && n == r.Node() {
				descend(append(slices.Clip(ancestors), child))
			}
		}
	}
	descend(r.Leaf.Ancestors[:r.Index+1])
	return cells
}

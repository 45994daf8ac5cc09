package validation

import (
	"iter"
	"strings"

	"github.com/reprise/reprise/codecs"
)

// A pageOutline has the visible elements and the displayed texts of a page, in document order.
type pageOutline []pageEntry

// A pageEntry is an element if text is "", and otherwise a text of that element.
type pageEntry struct {
	element *pageElement
	text    string
	span    codecs.Span // of the text
}

// A pageElement is a displayed element of a page with its context.
type pageElement struct {
	node     *codecs.Node
	parent   *pageElement
	identity elementIdentity
	key      uint64
	// row is the nearest element at or above this one that is one of several like it, or nil.
	row      *pageElement
	rowCount int // of a row: how many like it its parent has
	isHidden bool
	// isControl is set in a link, a button, a label or the title, whose texts report no result.
	isControl bool
}

func buildOutline(root *codecs.Node) (outline pageOutline) {
	return outline.appendContent(&pageElement{node: root})
}

// all yields the element and the text of each entry.
func (o pageOutline) all() iter.Seq2[*pageElement, string] {
	return func(yield func(*pageElement, string) bool) {
		for i := range o {
			if !yield(o[i].element, o[i].text) {
				return
			}
		}
	}
}

func (o pageOutline) appendText(e *pageElement, node *codecs.Node) pageOutline {
	if text := collapseSpace(node.Text); text != "" && !e.isHidden {
		return append(o, pageEntry{e, text, node.Span})
	}
	return o
}

func (o pageOutline) appendContent(e *pageElement) pageOutline {
	o = o.appendText(e, e.node)
	children := listChildren(e)
	for _, node := range e.node.Children {
		if node.IsText {
			o = o.appendText(e, node)
		} else if len(children) > 0 && children[0].node == node {
			o = append(o, pageEntry{element: &children[0]}).appendContent(&children[0])
			children = children[1:]
		}
	}
	return o
}

// listChildren returns the visible child elements of e.
func listChildren(e *pageElement) []pageElement {
	type signature struct{ tag, class string }
	isVisible := func(node *codecs.Node) bool { return !node.IsText && !isInvisibleTag(node.Name) }
	childCount := 0
	for _, node := range e.node.Children {
		if isVisible(node) {
			childCount++
		}
	}
	if childCount == 0 {
		return nil
	}
	children, counts := make([]pageElement, 0, childCount), map[signature]int{}
	for _, node := range e.node.Children {
		if isVisible(node) {
			identity := identifyNode(node)
			children = append(children, pageElement{node: node, parent: e, identity: identity, row: e.row, isHidden: e.isHidden, isControl: e.isControl})
			counts[signature{node.Name, identity.class}]++
		}
	}
	for i := range children {
		child := &children[i]
		tag, count := child.node.Name, counts[signature{child.node.Name, child.identity.class}]
		switch tag {
		case "tr", "li", "option", "article":
			child.row, child.rowCount = child, count
		case "a", "button", "label", "title", "textarea":
			child.isControl = true
		}
		if count > 1 && child.identity.class != "" && tag != "td" {
			child.row, child.rowCount = child, count
		}
		if child.row != nil {
			child.identity.id = "" // it may be that of a record
		}
		child.key = child.identity.getKey(hashTag(tag))
		for _, attribute := range child.node.Attrs {
			child.isHidden = child.isHidden || !isPageTag(tag) && isHidingAttribute(attribute.Name, attribute.Value)
		}
	}
	return children
}

// formatStep returns an XPath step for the elements with the identity of e.
func (e *pageElement) formatStep() string {
	node := e.node
	switch name, value := e.identity.getAttribute(); {
	case name == "":
		return codecs.FormatXPathStep(node.Name)
	case value != node.Attr(name):
		return codecs.FormatXPathStep(node.Name) + "[contains(@" + name + "," + codecs.QuoteXPath(value) + ")]"
	default:
		return codecs.FormatXPathStep(node.Name) + "[@" + name + "=" + codecs.QuoteXPath(value) + "]"
	}
}

// formatPath returns a short path for the element: the steps from the nearest identified ancestor, at most three.
func (e *pageElement) formatPath(bodyPath string) string {
	if e.parent == nil {
		return bodyPath
	}
	path := e.formatStep()
	for step, count := e, 1; !strings.Contains(path, "[") && step.parent.parent != nil && count < 3; count++ {
		step = step.parent
		path = step.formatStep() + "/" + path
	}
	return bodyPath + "//" + path
}

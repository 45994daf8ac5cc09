package ui

import (
	"iter"

	"github.com/reprise/reprise/codecs"
)

// A field is a value with the path that addresses it.
type field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Path  string `json:"path"` // empty if it cannot be addressed
}

// A line is one node of a tree, in document order.
type line struct {
	field
	Depth  int     `json:"depth"`
	Attrs  []field `json:"attrs"`
	Parent bool    `json:"parent"` // its children follow; otherwise Value is its text
}

// iterateLines walks a tree whose root has the given path. A run of text has no name and no path.
func iterateLines(root *codecs.Node, path string) iter.Seq[line] {
	return func(yield func(line) bool) {
		w := walker{root: path, anchors: map[string]int{}, yield: yield}
		if codec := root.Attr("codec"); codec == "html" || codec == "xml" {
			for n := range root.All() {
				w.anchors[makeAnchor(n)]++
			}
		}
		w.walk(root, path, 0)
	}
}

type walker struct {
	root    string
	anchors map[string]int // the number of elements that each selects
	yield   func(line) bool
}

// makeAnchor returns a step that selects an element by its name or id, which remains valid after a layout change.
func makeAnchor(n *codecs.Node) string {
	for _, key := range []string{"name", "id"} {
		if value := n.Attr(key); value != "" {
			return "//" + codecs.FormatXPathStep(n.Name) + "[@" + key + "=" + codecs.QuoteXPath(value) + "]"
		}
	}
	return ""
}

func (w *walker) walk(n *codecs.Node, path string, depth int) bool {
	if n.IsText {
		return w.yield(line{field: field{Value: n.Text}, Depth: depth})
	}
	if step := makeAnchor(n); step != "" && w.anchors[step] == 1 {
		path = w.root + step
	}
	l := line{field: field{n.Name, n.Text, path}, Depth: depth, Parent: len(n.Children) > 0}
	for _, a := range n.Attrs {
		l.Attrs = append(l.Attrs, field{a.Name, a.Value, path + "/@" + codecs.FormatXPathStep(a.Name)})
	}
	if !w.yield(l) {
		return false
	}
	for step, child := range n.Steps() {
		if !w.walk(child, path+"/"+step, depth+1) {
			return false
		}
	}
	return true
}

// listLeaves returns the values of the elements that have no children.
func listLeaves(root *codecs.Node, path string) (fields []field) {
	if root == nil {
		return nil
	}
	for l := range iterateLines(root, path) {
		if !l.Parent && l.Path != "" && l.Path != path {
			fields = append(fields, l.field)
		}
	}
	return fields
}

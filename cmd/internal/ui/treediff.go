package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/replay/scenario"
)

// A treeDiff collects the edits that convert a recorded tree into an edited one. Every path addresses
// the recorded tree, so unchanged elements keep their correlations.
type treeDiff struct {
	scenario.ConstantEdits
	// replacesLeaves replaces a changed leaf instead of setting its text, which also resets any
	// encoding that the recorded value had.
	replacesLeaves bool
	// addedNodes are the nodes of the edited tree that the edits contain as constants.
	addedNodes []*codecs.Node
}

func (d *treeDiff) setValue(path, value string) {
	d.Set = append(d.Set, scenario.Pair{Key: path, Value: lang.Quote(value)})
}

func (d *treeDiff) insertNodes(path string, nodes []*codecs.Node) {
	if len(nodes) == 0 {
		return
	}
	wrapped := strings.TrimSpace(string(codecs.AppendXML(nil, codecs.Element("body", nodes...))))
	d.setValue(path, strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(wrapped, "<body>"), "</body>")))
	for _, node := range nodes {
		d.addedNodes = slices.AppendSeq(d.addedNodes, node.All())
	}
}

func hasEqualAttributes(a, b *codecs.Node) bool {
	return slices.EqualFunc(a.Attrs, b.Attrs, func(x, y codecs.Attr) bool { return x.Name == y.Name && x.Value == y.Value })
}

func isEqualTree(a, b *codecs.Node) bool {
	return a.Name == b.Name && a.Text == b.Text && hasEqualAttributes(a, b) && slices.EqualFunc(a.Children, b.Children, isEqualTree)
}

func hasTextRuns(n *codecs.Node) bool {
	return slices.ContainsFunc(n.Children, func(child *codecs.Node) bool { return child.IsText })
}

// canUpdate reports whether recorded can be changed in place to edited.
func (d *treeDiff) canUpdate(recorded, edited *codecs.Node) bool {
	switch {
	case recorded.Name != edited.Name:
		return false
	case recorded.IsText || hasTextRuns(recorded) || hasTextRuns(edited):
		return isEqualTree(recorded, edited)
	case len(recorded.Children) == 0:
		// The attributes of a leaf may be its data type, which must change together with its text.
		return isEqualTree(recorded, edited) || !d.replacesLeaves && len(edited.Children) == 0 && hasEqualAttributes(recorded, edited)
	}
	return edited.Text == "" && (hasEqualAttributes(recorded, edited) || !d.replacesLeaves && recorded.Attr("type") == edited.Attr("type"))
}

// updateNode requires that canUpdate is true.
func (d *treeDiff) updateNode(recorded, edited *codecs.Node, path string) {
	if isEqualTree(recorded, edited) {
		return
	}
	for _, attr := range edited.Attrs {
		if value, ok := recorded.Lookup(attr.Name); !ok || value != attr.Value {
			d.setValue(path+"/@"+codecs.FormatXPathStep(attr.Name), attr.Value)
		}
	}
	for _, attr := range recorded.Attrs {
		if _, ok := edited.Lookup(attr.Name); !ok {
			d.Remove = append(d.Remove, path+"/@"+codecs.FormatXPathStep(attr.Name))
		}
	}
	if recorded.Text != edited.Text {
		d.setValue(path, edited.Text)
		d.addedNodes = append(d.addedNodes, edited)
	}
	d.updateChildren(recorded, edited, path)
}

func (d *treeDiff) updateChildren(recorded, edited *codecs.Node, path string) {
	paths, next := listChildPaths(recorded, path), 0
	for index, editedIndex := range d.alignChildren(recorded.Children, edited.Children) {
		if editedIndex < 0 {
			d.Remove = append(d.Remove, paths[index])
			continue
		}
		d.insertNodes(paths[index]+filter.InsertBefore, edited.Children[next:editedIndex])
		d.updateNode(recorded.Children[index], edited.Children[editedIndex], paths[index])
		next = editedIndex + 1
	}
	d.insertNodes(path+filter.AppendChild, edited.Children[next:])
}

// listChildPaths gives every repeated name a position, because remove applies to all matches.
func listChildPaths(parent *codecs.Node, path string) (paths []string) {
	totalByName, seenByName := map[string]int{}, map[string]int{}
	for _, child := range parent.Children {
		totalByName[child.Name]++
	}
	for _, child := range parent.Children {
		step := codecs.FormatXPathStep(child.Name)
		if seenByName[child.Name]++; totalByName[child.Name] > 1 {
			step = fmt.Sprintf("%s[%d]", step, seenByName[child.Name])
		}
		paths = append(paths, path+"/"+step)
	}
	return paths
}

// alignChildren returns, for each recorded node, the index of its edited node or -1. It is the
// order-preserving alignment that keeps the most leaves.
func (d *treeDiff) alignChildren(recorded, edited []*codecs.Node) []int {
	const maxCells = 1 << 18
	alignment := slices.Repeat([]int{-1}, len(recorded))
	start, rows, columns := 0, len(recorded), len(edited)
	for ; start < min(rows, columns) && isEqualTree(recorded[start], edited[start]); start++ {
		alignment[start] = start
	}
	for ; start < min(rows, columns) && isEqualTree(recorded[rows-1], edited[columns-1]); rows, columns = rows-1, columns-1 {
		alignment[rows-1] = columns - 1
	}
	if (rows-start)*(columns-start) > maxCells {
		for i := start; i < min(rows, columns); i++ {
			if d.canUpdate(recorded[i], edited[i]) {
				alignment[i] = i
			}
		}
		return alignment
	}
	recorded, edited = recorded[start:rows], edited[start:columns]
	best := make([][]int, len(recorded)+1) // best[i][j] is the score of recorded[i:] with edited[j:]
	for i := range slices.Backward(best) {
		best[i] = make([]int, len(edited)+1)
		for j := len(edited) - 1; j >= 0 && i < len(recorded); j-- {
			best[i][j] = max(best[i+1][j], best[i][j+1])
			if d.canUpdate(recorded[i], edited[j]) {
				best[i][j] = max(best[i][j], best[i+1][j+1]+1+2*countEqualLeaves(recorded[i], edited[j]))
			}
		}
	}
	for i, j := 0, 0; i < len(recorded) && j < len(edited); {
		switch best[i][j] {
		case best[i+1][j]:
			i++
		case best[i][j+1]:
			j++
		default:
			alignment[start+i] = start + j
			i, j = i+1, j+1
		}
	}
	return alignment
}

func countEqualLeaves(a, b *codecs.Node) (count int) {
	remaining := map[[2]string]int{}
	for node := range a.All() {
		remaining[[2]string{node.Name, node.Text}]++
	}
	for node := range b.All() {
		if key := [2]string{node.Name, node.Text}; len(node.Children) == 0 && remaining[key] > 0 {
			remaining[key]--
			count++
		}
	}
	return count
}

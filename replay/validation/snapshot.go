package validation

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
)

// A Snapshot contains the values of one body by path. A baseline is learned from snapshots, and
// compared with them.
type Snapshot struct {
	check *Check
	// isLoose is set for a page or a text, to which other texts may be added.
	isLoose bool
	groups  map[string]*nodeGroup // by the complete path
	columns map[string]*column    // by the path in the baseline
	// pageTexts are the texts of all columns of a page, in document order.
	pageTexts []string
	paths     []string // of the columns, in document order
	// counts contains the number of nodes by the path in the baseline.
	counts map[string]int
	masker
}

// A nodeGroup represents the nodes at one complete path.
type nodeGroup struct {
	id, path string
	parent   *nodeGroup
	count    int
	isRow    bool
}

// A column contains the texts at one path, in document order.
type column struct {
	name   string
	texts  []string
	groups []*nodeGroup
	// isVolatile is set if the texts are not worth learning, whether or not they are stable.
	isVolatile bool
}

// TakeSnapshot returns the values of live, or nil if the check does not read its body.
// A nil state represents the recording.
func (c *Check) TakeSnapshot(ctx *codecs.Context, live *codecs.Entity, state *State) *Snapshot {
	if c.codec == "" || c.codec == "binary" || c.root == "response" && live.Status != c.headers.status {
		return nil
	}
	document, err := ctx.Decode(live)
	if err != nil || document.Codec != c.codec {
		return nil
	}
	s := &Snapshot{check: c, isLoose: c.data == nil, groups: map[string]*nodeGroup{}, columns: map[string]*column{}, counts: map[string]int{}}
	s.masker = c.newMasker(state)
	switch {
	case c.page != nil:
		s.readPage(document.Root)
	case c.text != nil:
		s.readLines(string(document.Source))
	default:
		s.readData(document)
	}
	return s
}

func (s *Snapshot) getGroup(id, path string, parent *nodeGroup) *nodeGroup {
	if s.groups[id] == nil {
		s.groups[id] = &nodeGroup{id: id, path: path, parent: parent}
	}
	return s.groups[id]
}

func (s *Snapshot) addNodes(group *nodeGroup, count int, isRow bool) *nodeGroup {
	group.count, group.isRow = group.count+count, group.isRow || isRow
	s.counts[group.path] += count
	return group
}

func (s *Snapshot) addText(group *nodeGroup, name, text string) *column {
	target := s.columns[group.path]
	if target == nil {
		target = &column{name: name}
		s.columns[group.path], s.paths = target, append(s.paths, group.path)
	}
	if !slices.Contains(target.groups, group) {
		target.groups = append(target.groups, group)
	}
	target.texts = append(target.texts, text)
	return target
}

func (s *Snapshot) readData(document *codecs.Document) {
	live := buildSchema(document, s.check.bodyPath)
	groups := make([]*nodeGroup, len(live.elements))
	for _, e := range live.elements {
		var parent *nodeGroup
		if e.parent != nil {
			parent = groups[e.parent.index]
		}
		groups[e.index] = s.addNodes(s.getGroup(e.path, e.path, parent), e.count, e.isRow)
	}
	for _, leaf := range live.listLeaves(document.Root) {
		e, text := leaf.element, leaf.text
		if text == "" && e.types == typeArray {
			text = "[]"
		} else if text == "" && e.types == typeNull {
			text = "null"
		}
		s.addText(groups[e.index], e.name, string([]byte(text)))
	}
	for _, target := range s.columns {
		target.isVolatile = isIdentifierName(target.name) || timeHints.In(target.name)
	}
	for _, e := range s.check.data.elements {
		if target := s.columns[e.path]; target != nil && (e.rule == ruleEcho || e.returned != nil || e.isInChangingRecord()) {
			target.isVolatile = true
		}
	}
}

func (s *Snapshot) readPage(root *codecs.Node) {
	type childKey struct {
		parent *nodeGroup
		step   string
	}
	groups, children, cellCounts := map[*pageElement]*nodeGroup{}, map[childKey]*nodeGroup{}, map[*pageElement]int{}
	for e, text := range buildOutline(root).all() {
		if text != "" {
			if group := groups[e]; group != nil && !isRelativeTime(e) {
				text = strings.Clone(text)
				s.addText(group, "", text)
				s.pageTexts = append(s.pageTexts, text)
			}
			continue
		}
		key := childKey{groups[e.parent], e.node.Name} // rows differ in class: odd, even, selected
		switch e.node.Name {
		case "td":
			cellCounts[e.parent]++
			key.step = "td[" + strconv.Itoa(cellCounts[e.parent]) + "]"
		case "tr", "li":
		default:
			key.step = e.formatStep()
		}
		if children[key] == nil {
			id, path := key.step, e.formatPath(s.check.bodyPath)
			if e.node.Name == "td" {
				path = e.parent.formatPath(s.check.bodyPath) + "/" + key.step
			}
			if key.parent != nil {
				id = key.parent.id + "/" + id
			}
			children[key] = s.getGroup(id, path, key.parent)
		}
		groups[e] = s.addNodes(children[key], 1, e.row == e)
	}
}

// isRelativeTime reports whether an element shows a text such as "2 minutes ago", which is stable only briefly.
func isRelativeTime(e *pageElement) bool {
	for depth := 0; e != nil && depth < 2; e, depth = e.parent, depth+1 {
		if e.node.Name == "time" || slices.ContainsFunc(e.node.Attrs, func(attribute codecs.Attr) bool { return hasTimestamp(attribute.Value) }) {
			return true
		}
	}
	return false
}

func (s *Snapshot) readLines(text string) {
	for line := range strings.Lines(text) {
		if line = collapseSpace(line); line != "" {
			s.addText(s.addNodes(s.getGroup("line", s.check.bodyPath, nil), 1, true), "", line)
		}
	}
}

// getValues returns the texts at path as a baseline stores them, with volatile parts masked.
func (s *Snapshot) getValues(path string) []string {
	target := s.columns[path]
	if target == nil {
		return nil
	}
	return s.maskTexts(target.texts)
}

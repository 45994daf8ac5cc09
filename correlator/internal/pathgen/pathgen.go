// Package pathgen generates paths for locations in a recording: exact ones for edits of a request,
// and general ones that find the same location in a live response. A general path is verified on
// the recorded response, and repeats no token.
package pathgen

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/lang"
)

// A Generator generates the paths of one recording.
type Generator struct {
	ctx       *codecs.Context
	positions map[*codecs.Node]position
	compiled  map[string]*lang.RelativePath // nil for a path that is invalid
}

// NewGenerator returns a generator that decodes nested values with ctx.
func NewGenerator(ctx *codecs.Context) *Generator {
	return &Generator{ctx: ctx, positions: map[*codecs.Node]position{}, compiled: map[string]*lang.RelativePath{}}
}

// ExactPath returns the path of a location by position.
func (g *Generator) ExactPath(l *candidates.Location) string {
	if l.Outer != nil {
		return g.ExactPath(l.Outer) + formatPartStage(l)
	}
	steps := g.formatExactSteps(l.Ancestors) + formatLeafSuffix(l)
	if n := l.Node(); n.IsText {
		steps += "[" + strconv.Itoa(g.getPosition(l.Ancestors[len(l.Ancestors)-2], n).index) + "]"
	}
	if outer := l.Document.Outer; outer != nil {
		return g.ExactPath(outer) + " >> " + l.Document.Codec + steps
	}
	return l.Ancestors[0].Name + steps
}

// Evaluate returns the matches of a relative path from the last of ancestors, an element of d.
func (g *Generator) Evaluate(d *candidates.Document, ancestors []*codecs.Node, path string) []string {
	if compiled := g.compile(path); compiled != nil {
		return compiled.AppendValues(nil, lang.NewSubject(g.ctx, d.Event.Entity), slices.Clip(ancestors))
	}
	return nil
}

func (g *Generator) compile(path string) *lang.RelativePath {
	compiled, isCached := g.compiled[path]
	if !isCached {
		compiled, _ = lang.ParseRelativePath(path)
		g.compiled[path] = compiled
	}
	return compiled
}

// A Path is a general path.
type Path struct {
	Text string
	// IsPositional is set if only its position distinguishes the value from others.
	IsPositional bool
}

// GeneralPath returns a path whose matches in the recorded event are all the value at l.
func (g *Generator) GeneralPath(l *candidates.Location) (Path, bool) {
	return g.findPath(l, nil, "", func(values []string) bool { return areAllEqual(values, l.Text) })
}

func areAllEqual(values []string, expected string) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(value string) bool { return value != expected })
}

// findPath returns the most general path to l that, followed by suffix, has acceptable matches. It
// starts at the row, or at the root of the event if row is nil.
func (g *Generator) findPath(l *candidates.Location, row *candidates.Row, suffix string, accepts func([]string) bool) (path Path, ok bool) {
	for ; ; l = l.Document.Outer {
		start, isLast := 0, l.Document.Outer == nil
		if row != nil && l.Document == row.Leaf.Document {
			start, isLast = row.Index, true
		}
		steps, isPositional, ok := g.findSteps(l, start, suffix, accepts)
		path.IsPositional = path.IsPositional || isPositional
		switch {
		case !ok:
			return path, false
		case !isLast:
			suffix = " >> " + l.Document.Codec + steps
		case row == nil:
			path.Text = l.Ancestors[0].Name + steps
			return path, true
		default:
			path.Text = formatRelative(steps)
			return path, true
		}
	}
}

func formatRelative(steps string) string {
	if strings.HasPrefix(steps, "/") && !strings.HasPrefix(steps, "//") {
		return steps[1:]
	}
	return "." + steps
}

func (g *Generator) findSteps(l *candidates.Location, start int, suffix string, accepts func([]string) bool) (steps string, isPositional, ok bool) {
	variants, partStages := g.listSteps(l.Leaf(), start), listPartStages(l)
	if suffix != "" && l.Outer == nil {
		partStages = []string{""} // the suffix tests the text
	}
	for i, variant := range variants {
		for _, stages := range partStages {
			if steps = variant + stages + suffix; accepts(g.Evaluate(l.Document, l.Ancestors[:start+1], "."+steps)) {
				return steps, i == len(variants)-1, true
			}
		}
	}
	return "", false, false
}

// ValuePath returns the path from a row to the value at l.
func (g *Generator) ValuePath(l *candidates.Location, row *candidates.Row) (string, bool) {
	path, ok := g.findPath(l, row, "", func(values []string) bool { return areAllEqual(values, l.Text) })
	return path.Text, ok
}

// RowsPath returns the path of the rows of a list, from which valuePath leads to value in one.
func (g *Generator) RowsPath(row *candidates.Row, valuePath, value string) (string, bool) {
	leaf := row.Leaf
	ancestors := leaf.Ancestors[:row.Index+1]
	steps := g.formatGeneralSteps(ancestors, false)
	if leaf.IsInPage() {
		n, test := row.Node(), ""
		if n.Name != "tr" && n.Name != "option" {
			test = formatClassTest(n)
		}
		anchors := listAnchors(ancestors[leaf.BodyIndex():])
		anchor := anchors[0]
		if anchor == "" && len(anchors) > 1 {
			anchor = anchors[1]
		}
		steps = g.formatExactSteps(ancestors[:leaf.BodyIndex()+1]) + anchor + "//" + codecs.FormatXPathStep(n.Name) + test
	}
	outer := leaf.Document.Outer
	if outer == nil {
		return ancestors[0].Name + steps, true
	}
	suffix := " >> " + leaf.Document.Codec + steps
	path, ok := g.findPath(outer, nil, JoinPaths(suffix, valuePath), func(values []string) bool { return slices.Contains(values, value) })
	return strings.TrimSuffix(path.Text, JoinPaths(suffix, valuePath)) + suffix, ok
}

// JoinPaths returns the path to what relative selects from each match of path.
func JoinPaths(path, relative string) string {
	if rest, ok := strings.CutPrefix(relative, "."); ok {
		return path + rest
	}
	return path + "/" + relative
}

// KeyPath returns the path from a row to a cell, or to a part of one, of that row or of a row
// around it.
func (g *Generator) KeyPath(row, cellRow *candidates.Row, cell *candidates.Location) (string, bool) {
	ancestors := cell.Ancestors[cellRow.Index:]
	steps := g.formatGeneralSteps(ancestors, cell.IsInPage())
	if !cell.IsInPage() {
		steps = g.formatExactSteps(ancestors)
	}
	path := strings.Repeat("../", row.Index-cellRow.Index) + formatRelative(steps+formatLeafSuffix(cell))
	if cell.Outer == nil {
		return path, g.compile(path) != nil
	}
	stages := listPartStages(cell)
	if len(stages) == 0 {
		return "", false
	}
	return path + stages[0], true
}

// FormatInfixStage returns a stage that selects text[start:end] by all the text around it.
func FormatInfixStage(text string, start, end int) string {
	return formatRegexStage(`(?s)^\s*` + generalizePattern(text[:start]) + "(.+)" + generalizePattern(text[end:]) + `\s*$`)
}

// ElementPath returns a path whose first match is the element at the end of l.Ancestors.
func (g *Generator) ElementPath(l *candidates.Location) string {
	for _, steps := range g.listSteps(l, 0) {
		if compiled := g.compile("." + steps); compiled != nil {
			for ancestors := range compiled.Elements(l.Ancestors[:1:1]) {
				if ancestors[len(ancestors)-1] == l.Node() {
					return l.Ancestors[0].Name + steps
				}
				break
			}
		}
	}
	return g.ExactPath(l)
}

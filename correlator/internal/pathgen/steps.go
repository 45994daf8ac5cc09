package pathgen

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
)

// A position is that of a node among its siblings, from 1.
type position struct {
	index, count int // among those of its name
	elementIndex int // among all elements
}

// maxCachedPositions bounds the nodes, and so the trees, that a Generator keeps alive.
const maxCachedPositions = 1 << 17

// minCachedSiblings is the number of siblings from which positions are cached. One cached node keeps
// its entire tree alive.
const minCachedSiblings = 32

// findPosition returns the position of n without a cache.
func findPosition(parent, n *codecs.Node) (p position) {
	elementCount := 0
	for _, child := range parent.Children {
		if child.Name == n.Name {
			p.count++
		}
		if !child.IsText {
			elementCount++
		}
		if child == n {
			p.index, p.elementIndex = p.count, elementCount
		}
	}
	if p.index == 0 {
		return position{} // n is not a child of parent
	}
	return p
}

func (g *Generator) getPosition(parent, n *codecs.Node) position {
	if len(parent.Children) < minCachedSiblings {
		return findPosition(parent, n)
	}
	if _, isKnown := g.positions[n]; !isKnown {
		if len(g.positions) > maxCachedPositions {
			clear(g.positions)
		}
		counts, elementCount := map[string]int{}, 0
		for _, child := range parent.Children {
			counts[child.Name]++
		}
		indexes := map[string]int{}
		for _, child := range parent.Children {
			if indexes[child.Name]++; !child.IsText {
				elementCount++
			}
			g.positions[child] = position{indexes[child.Name], counts[child.Name], elementCount}
		}
	}
	return g.positions[n]
}

// formatExactSteps returns the steps from the first of ancestors to the last, by position.
func (g *Generator) formatExactSteps(ancestors []*codecs.Node) string {
	var steps strings.Builder
	for i, n := range ancestors[1:] {
		p := g.getPosition(ancestors[i], n)
		switch {
		case n.IsText:
			steps.WriteString("/text()")
		case len(n.Name) >= 12 && valueclass.IsHighEntropy(n.Name) && ancestors[i].Name != "header": // it may be a secret
			steps.WriteString("/*[" + strconv.Itoa(p.elementIndex) + "]")
		case p.count > 1 || n.Name == "item" || n.Name == "segment":
			steps.WriteString("/" + codecs.FormatXPathStep(n.Name) + "[" + strconv.Itoa(p.index) + "]")
		default:
			steps.WriteString("/" + codecs.FormatXPathStep(n.Name))
		}
	}
	return steps.String()
}

// formatGeneralSteps returns child steps that also select the siblings of the same kind.
func (g *Generator) formatGeneralSteps(ancestors []*codecs.Node, isPage bool) string {
	var steps strings.Builder
	for i, n := range ancestors[1:] {
		switch {
		case n.IsText:
			steps.WriteString("/text()")
		case isPage && (n.Name == "td" || n.Name == "th"):
			steps.WriteString("/" + n.Name + "[" + strconv.Itoa(g.getPosition(ancestors[i], n).index) + "]")
		case isPage:
			steps.WriteString("/" + codecs.FormatXPathStep(n.Name))
		case valueclass.IsNumber(n.Name) || valueclass.IsHighEntropy(n.Name):
			steps.WriteString("/*")
		default:
			steps.WriteString("/" + codecs.FormatXPathStep(n.Name) + formatIdentity(n))
		}
	}
	return steps.String()
}

// formatIdentity returns a test of the attribute that names an element, or "".
func formatIdentity(n *codecs.Node) string {
	for _, attr := range []string{"after", "name", "property", "id", "data-testid", "rel", "http-equiv"} {
		value := n.Attr(attr)
		isControlName := attr == "name" && n.Name != "form" && !valueclass.IsRandom(value)
		if value != "" && len(value) <= 80 && (isControlName || !valueclass.Varies(value)) && !strings.Contains(value, "'") {
			return "[@" + attr + "='" + value + "']"
		}
	}
	if n.Name != "form" {
		return ""
	}
	// The longest constant stretch of the action.
	_, action := candidates.SplitOrigin(n.Attr("action"))
	action, _, _ = strings.Cut(action, "?")
	textRanges := strings.Split(valueclass.Fold(action), "#")
	longest := slices.MaxFunc(textRanges, func(a, b string) int { return len(a) - len(b) })
	if len(longest) < 2 || strings.ContainsAny(longest, "' ") {
		return ""
	}
	return "[contains(@action,'" + longest + "')]"
}

// formatClassTest returns a test of the first constant class of an element, or "".
func formatClassTest(n *codecs.Node) string {
	for class := range strings.FieldsSeq(n.Attr("class")) {
		if !valueclass.Varies(class) && !strings.Contains(class, "'") {
			return "[contains(@class,'" + class + "')]"
		}
	}
	return ""
}

// maxAnchors bounds the ancestors that a path in a page names.
const maxAnchors = 4

// listAnchors returns prefixes for a descendant step to the last of ancestors, from the most
// general to the most specific. The first names the enclosing form or list, if there is one.
func listAnchors(ancestors []*codecs.Node) (anchors []string) {
	prefix, isAnchorOptional := "", true
	for _, n := range slices.Backward(ancestors[1:max(1, len(ancestors)-1)]) {
		test := formatIdentity(n)
		isContainer := test != "" && (n.Name == "form" || n.Name == "select" || n.Name == "table")
		if test == "" {
			test = formatClassTest(n)
		}
		if test == "" || n.Name == "body" || n.Name == "html" || len(anchors) == maxAnchors {
			continue
		}
		step := "//" + codecs.FormatXPathStep(n.Name) + test
		prefix = step + prefix
		if anchors = append(anchors, prefix); isContainer && isAnchorOptional {
			anchors, isAnchorOptional = slices.Insert(anchors, 0, step), false
		}
	}
	if isAnchorOptional {
		return slices.Insert(anchors, 0, "")
	}
	return anchors
}

// listSteps returns the steps from l.Ancestors[start] to the value's leaf, from the most general
// to the most specific. The last are by position.
func (g *Generator) listSteps(l *candidates.Location, start int) (variants []string) {
	ancestors, suffix := l.Ancestors[start:], formatLeafSuffix(l)
	if pageStart := max(start, l.BodyIndex()); l.IsInPage() && pageStart < len(l.Ancestors)-1 {
		prefix, inPage := g.formatExactSteps(l.Ancestors[start:pageStart+1]), l.Ancestors[pageStart:]
		if l.Node().IsText {
			inPage, suffix = inPage[:len(inPage)-1], "/text()"
		}
		n := inPage[len(inPage)-1]
		tests := []string{formatIdentity(n)}
		if l.Attr == "name" || l.Attr == "id" {
			tests[0] = ""
		}
		if tests[0] == "" {
			tests = append(tests, formatClassTest(n))
		} else if n.Attr("type") == "hidden" { // next to a checkbox of the same name
			tests = append(tests, tests[0]+"[@type='hidden']")
		}
		for _, anchor := range listAnchors(inPage) {
			for _, test := range slices.Compact(tests) {
				variants = append(variants, prefix+anchor+"//"+codecs.FormatXPathStep(n.Name)+test+suffix)
			}
		}
	}
	suffix = formatLeafSuffix(l)
	return append(variants, g.formatGeneralSteps(ancestors, l.IsInPage())+suffix, g.formatExactSteps(ancestors)+suffix)
}

func formatLeafSuffix(l *candidates.Location) string {
	switch {
	case l.IsKey:
		return "/name()"
	case l.Attr != "":
		return "/@" + codecs.FormatXPathStep(l.Attr)
	}
	return ""
}

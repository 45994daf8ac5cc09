package lang

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/zerocopy"
)

var errNotSimple = errors.New("expected child or descendant steps with attribute tests and an index, such as td[2]/a[@class='name']")

// CheckElements returns an error unless [Path.Elements] can evaluate the path.
func (p *Path) CheckElements() error {
	if sel, _ := p.splitLastSelector(); sel == nil || sel.simple == nil || sel.simple.attr != "" {
		return fmt.Errorf("path %s does not select elements: %w", p, errNotSimple)
	}
	return nil
}

// splitLastSelector returns the selector that the path ends in and, if that is a codec stage's,
// the path to the text which that stage decodes.
func (p *Path) splitLastSelector() (*selector, *Path) {
	last := len(p.stages) - 1
	if last < 0 {
		return p.xpath, nil
	}
	outer := *p
	outer.stages = p.stages[:last]
	return p.stages[last].selector, &outer
}

// Elements yields, for each element that the path selects, its ancestors followed by the element.
// The slice is valid until the next one is yielded.
func (p *Path) Elements(s *Subject) iter.Seq[[]*codecs.Node] {
	sel, outer := p.splitLastSelector()
	return func(yield func([]*codecs.Node) bool) {
		selectIn := func(s *Subject) bool {
			return matchSteps(sel.simple.steps, append(make([]*codecs.Node, 0, 32), codecs.Element("", s.View())), yield)
		}
		if outer == nil {
			selectIn(s)
			return
		}
		outer.forEachMatch(s, func(text []byte) bool {
			return selectIn(s.getNested(p.stages[len(p.stages)-1].codec, slices.Clone(text)))
		})
	}
}

// matchSteps yields the elements that steps select below the last of ancestors, in document order.
// It returns false once yield has.
func matchSteps(steps []step, ancestors []*codecs.Node, yield func([]*codecs.Node) bool) bool {
	if len(steps) == 0 {
		return yield(ancestors)
	}
	st, matchCount := &steps[0], int32(0)
	for _, child := range ancestors[len(ancestors)-1].Children {
		if st.matchesNode(child) {
			matchCount++
			if (st.index == 0 || st.index == matchCount) && !matchSteps(steps[1:], append(ancestors, child), yield) {
				return false
			}
		}
		if st.descendant && len(child.Children) > 0 && !matchSteps(steps, append(ancestors, child), yield) {
			return false
		}
	}
	return true
}

// A RelativePath addresses values from an element: "id", "../name", ".//a/@href >> link". Its
// steps are simple, and it may end in an attribute, name(), text() or xml().
type RelativePath struct {
	parentCount int
	steps       simplePath
	function    string
	stages      Stages
}

// ParseRelativePath compiles a relative path.
func ParseRelativePath(source string) (*RelativePath, error) {
	parts := splitStages(source)
	p, steps := new(RelativePath), "/"+parts[0]
	for ; strings.HasPrefix(steps, "/.."); steps = steps[len("/.."):] {
		p.parentCount++
	}
	steps = strings.TrimPrefix(steps, "/.")
	for _, function := range []string{"name()", "text()", "xml()"} {
		if rest, ok := strings.CutSuffix(steps, "/"+function); ok {
			steps, p.function = rest, function
		}
	}
	if steps != "" {
		simple := parseSimple(steps)
		if simple == nil {
			return nil, fmt.Errorf("invalid relative path %q: %w", source, errNotSimple)
		}
		p.steps = *simple
	}
	for _, part := range parts[1:] {
		st, err := parseStage(part)
		if err != nil {
			return nil, fmt.Errorf("relative path %s: %w", source, err)
		}
		p.stages = append(p.stages, st)
	}
	return p, nil
}

// Elements is like [Path.Elements], from the last of ancestors. It ignores the path's stages.
func (p *RelativePath) Elements(ancestors []*codecs.Node) iter.Seq[[]*codecs.Node] {
	return func(yield func([]*codecs.Node) bool) {
		if end := len(ancestors) - p.parentCount; p.parentCount == 0 {
			matchSteps(p.steps.steps, ancestors, yield)
		} else if end > 0 {
			matchSteps(p.steps.steps, ancestors[:end:end], yield)
		}
	}
}

// AppendValues appends the matches from the last of ancestors, an element of s. It may overwrite
// the spare capacity of ancestors.
func (p *RelativePath) AppendValues(values []string, s *Subject, ancestors []*codecs.Node) []string {
	start := len(values)
	for path := range p.Elements(ancestors) {
		switch n := path[len(path)-1]; {
		case p.steps.attr != "":
			if value, ok := n.Lookup(p.steps.attr); ok {
				values = append(values, value)
			}
		case p.function == "text()":
			for _, child := range n.Children {
				if child.IsText {
					values = append(values, child.Text)
				}
			}
		default:
			values = append(values, applyNodeFunction(p.function, n))
		}
	}
	if len(p.stages) == 0 {
		return values
	}
	texts := slices.Clone(values[start:])
	values = values[:start]
	p.stages.forEachMatch(s, func(yield func([]byte) bool) {
		for _, text := range texts {
			if !yield(zerocopy.ToBytes(text)) {
				return
			}
		}
	}, func(text []byte) bool {
		values = append(values, string(text))
		return true
	})
	return values
}

func applyNodeFunction(function string, n *codecs.Node) string {
	switch function {
	case "name()":
		return n.Name
	case "xml()":
		return string(codecs.AppendXML(nil, n))
	}
	return n.Value()
}

// A childIndex contains the children of elements by name, so that each of thousands of paths such as
// ids/item[4000] is resolved in constant time.
type childIndex map[*codecs.Node]map[string][]*codecs.Node

// find returns the first element of a path that has only child steps by name and index, or nil.
func (index childIndex) find(p *simplePath, view *codecs.Node) *codecs.Node {
	if p == nil || p.attr != "" || p.steps[0].name != view.Name || slices.ContainsFunc(p.steps, func(s step) bool { return !s.isPlain() }) {
		return nil
	}
	n := view
	for _, st := range p.steps[1:] {
		if index[n] == nil {
			index[n] = map[string][]*codecs.Node{}
			for _, child := range n.Children {
				index[n][child.Name] = append(index[n][child.Name], child)
			}
		}
		// A step without an index selects all elements of its name.
		children := index[n][st.name]
		if int(st.index) > len(children) || st.index == 0 && len(children) != 1 {
			return nil
		}
		n = children[max(st.index, 1)-1]
	}
	return n
}

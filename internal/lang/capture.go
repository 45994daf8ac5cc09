package lang

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/formats/html"
)

// GetTarget returns the elements of a page at which the matches of the path start. It returns false
// if a [Capture] cannot evaluate the path.
func (p *Path) GetTarget() (html.Target, bool) {
	if p.xpath == nil || slices.ContainsFunc(p.stages, (*stage).readsAllMatches) {
		return html.Target{}, false
	}
	target, ok := p.xpath.getTarget()
	// A link that is selected only by its URL is one of hundreds.
	if ok && target.Part == "" && len(p.xpath.simple.steps) == 3 && p.xpath.simple.attr != "" && len(p.stages) > 0 && p.stages[0].kind == regexStage {
		if unanchored, err := regexp.Compile(strings.TrimPrefix(p.stages[0].regex.String(), "^")); err == nil {
			target.Part, _ = unanchored.LiteralPrefix()
		}
	}
	return target, ok
}

// A Capture is an [html.Seeker] that finds the first match of a path, in a pass over a page that
// other seekers share. It is reusable, and must not be copied.
type Capture struct {
	scanner
	stages  Stages
	subject *Subject
	value   []byte
	accept  func([]byte) bool // acceptMatch, bound once so that Start does not allocate
}

// Start prepares the search for p, which must have a target, in the page of s.
func (c *Capture) Start(p *Path, s *Subject) {
	if c.accept == nil {
		c.accept = c.acceptMatch
	}
	c.stages, c.subject, c.value = p.stages, s, c.value[:0]
	c.start(p.xpath.simple, c.out[:0], c.accept)
}

func (c *Capture) acceptMatch(text []byte) (isContinued bool) {
	switch {
	case len(c.stages) == 0:
		c.value = append(c.value, text...)
		return false
	case c.stages[0].kind == regexStage && !c.stages[0].regex.Match(text):
		return true // as for most links of a page; this test does not allocate
	}
	var isFound bool
	c.value, isFound = c.stages.appendFirst(c.value, c.subject, text)
	return !isFound
}

// Finish returns the match, which is valid until the next Start. It is empty if the pass did not find one.
func (c *Capture) Finish() []byte {
	c.stages, c.subject = nil, nil
	return c.value
}

package lang

import (
	"math/bits"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/formats/html"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A scanner is a [codecs.Visitor] that finds the first match of a simple path below the root. It
// runs the steps as an automaton: each open element has the set of steps that its children may
// match. Elements with an empty set are skipped.
type scanner struct {
	steps []step
	attr  string
	out   []byte
	base  int // offset of the value in out
	// next, if set, is called with each match until it returns false, except the first yieldCount,
	// which an earlier pass has found.
	next                   func([]byte) bool
	matchCount, yieldCount int

	levels []level
	// candidates is the bit set of steps that the current element may match, pending its attributes.
	candidates  uint32
	passedTests [maxSteps]uint8 // per step, the bit set of attribute tests that have passed
	hasAttr     bool            // the selected attribute's value is in out
	scratch     []byte

	depth int  // nesting depth inside the matched element, whose text is being collected; 0 outside it
	mixed bool // the match has more than one text node, so it has no span
	found bool
	span  codecs.Span
	// mayHaveNestedMatch is set if the scan ended early, at a match that may contain another.
	mayHaveNestedMatch bool
}

type level struct {
	open   uint32 // bit set of the steps that children may match
	counts [maxSteps]int32
}

func (s *scanner) start(p *simplePath, dst []byte, next func([]byte) bool) {
	s.steps, s.attr, s.out, s.base, s.next, s.yieldCount = p.steps[2:], p.attr, dst, len(dst), next, 0
	s.rewind()
}

// rewind prepares another pass over the same document.
func (s *scanner) rewind() {
	s.levels, s.out, s.matchCount = append(s.levels[:0], level{open: 1}), s.out[:s.base], 0
	s.candidates, s.depth, s.mixed, s.found, s.span, s.mayHaveNestedMatch = 0, 0, false, false, codecs.Span{}, false
	if len(s.steps) == 0 {
		s.depth, s.found = 1, true
	}
}

func (s *scanner) finish() []byte {
	if s.mixed {
		s.span = codecs.Span{}
	}
	out := s.out
	s.out, s.next = nil, nil
	return out
}

// scanSource scans a document that w decodes. In a page it first tries a seek for the targets, if there are any.
func (s *scanner) scanSource(w codecs.Walker, source []byte, getTargets func() *html.Targets) error {
	if _, isPage := w.(html.Codec); isPage && getTargets() != nil {
		if html.Seek(source, getTargets(), nil, s) {
			return nil
		}
		s.rewind()
	}
	err := w.Walk(source, s)
	s.resolveCandidates()
	return err
}

// yieldMatch passes the match in s.out on, and reports whether the scan continues.
func (s *scanner) yieldMatch() bool {
	s.found = true
	if s.matchCount++; s.matchCount <= s.yieldCount {
		return true
	}
	s.yieldCount++
	return s.next != nil && s.next(s.out[s.base:])
}

// GetContentAction implements [html.Seeker].
func (s *scanner) GetContentAction() codecs.VisitAction {
	if s.candidates != 0 && s.resolveCandidates() {
		return codecs.Stop
	}
	for i := range s.levels {
		if s.depth > 0 || s.levels[i].open != 1 {
			return codecs.Continue
		}
	}
	return codecs.Skip
}

func (s *scanner) Open(name []byte) codecs.VisitAction {
	if s.candidates != 0 && s.resolveCandidates() {
		return codecs.Stop
	}
	if s.depth > 0 {
		s.depth, s.mixed = s.depth+1, true
		s.mayHaveNestedMatch = s.mayHaveNestedMatch || s.next != nil && s.mayMatchAtAnyDepth(name)
		return codecs.Continue
	}
	var open, candidates uint32
	needsAttributes := false
	for rest := s.levels[len(s.levels)-1].open; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros32(rest)
		st := &s.steps[i]
		if st.descendant {
			open |= 1 << i
		}
		if st.any || st.name == string(name) {
			candidates |= 1 << i
			s.passedTests[i] = 0
			needsAttributes = needsAttributes || len(st.attrs) > 0 || s.attr != "" && i == len(s.steps)-1
		}
	}
	if open|candidates == 0 {
		return codecs.Skip
	}
	s.levels = append(s.levels, level{open: open})
	s.candidates, s.hasAttr = candidates, false
	if !needsAttributes {
		if s.resolveCandidates(); s.depth == 0 && s.levels[len(s.levels)-1].open == 0 {
			s.levels = s.levels[:len(s.levels)-1]
			return codecs.Skip
		}
	}
	return codecs.Continue
}

func (s *scanner) mayMatchAtAnyDepth(name []byte) bool {
	last := &s.steps[len(s.steps)-1]
	return (last.any || last.name == string(name)) && slices.ContainsFunc(s.steps, func(st step) bool { return st.descendant })
}

func (s *scanner) Attr(name []byte, value codecs.Token) codecs.VisitAction {
	for rest := s.candidates; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros32(rest)
		for k, test := range s.steps[i].attrs {
			if test.name == string(name) {
				if s.scratch = value.AppendText(s.scratch[:0]); test.matches(s.scratch) {
					s.passedTests[i] |= 1 << k
				}
			}
		}
		if i == len(s.steps)-1 && !s.hasAttr && s.attr != "" && s.attr == string(name) {
			s.out, s.span, s.hasAttr = value.AppendText(s.out[:s.base]), value.Span(), true
		}
	}
	return codecs.Continue
}

// resolveCandidates decides which steps the innermost element matches, once its attributes are
// known. It reports whether the scan is complete.
func (s *scanner) resolveCandidates() bool {
	for ; s.candidates != 0; s.candidates &= s.candidates - 1 {
		i := bits.TrailingZeros32(s.candidates)
		st, parent := &s.steps[i], &s.levels[len(s.levels)-2]
		if bits.OnesCount8(s.passedTests[i]) != len(st.attrs) {
			continue
		}
		if parent.counts[i]++; st.index != 0 && parent.counts[i] != st.index {
			continue
		}
		switch {
		case i < len(s.steps)-1:
			s.levels[len(s.levels)-1].open |= 2 << i
		case s.attr == "":
			s.found, s.depth, s.out = true, 1, s.out[:s.base]
		case s.hasAttr && !s.yieldMatch():
			s.candidates = 0
			return true
		}
	}
	return false
}

func (s *scanner) Text(value codecs.Token) codecs.VisitAction {
	if s.candidates != 0 && s.resolveCandidates() {
		return codecs.Stop
	}
	switch {
	case s.depth == 0:
	case len(s.out) == s.base:
		s.out, s.span = value.AppendText(s.out), value.Span()
	case len(value.Raw) > 0:
		s.out, s.mixed = value.AppendText(s.out), true
	}
	return codecs.Continue
}

func (s *scanner) Close() codecs.VisitAction {
	if s.candidates != 0 && s.resolveCandidates() {
		return codecs.Stop
	}
	if s.depth > 0 {
		if s.depth--; s.depth > 0 {
			return codecs.Continue
		}
		isContinued := s.yieldMatch()
		if s.mayHaveNestedMatch = s.mayHaveNestedMatch && isContinued; !isContinued || s.mayHaveNestedMatch {
			return codecs.Stop
		}
	}
	s.levels = s.levels[:len(s.levels)-1]
	return codecs.Continue
}

// walkContent feeds a tree to the scanner as a [codecs.Walker] would. It returns false when the
// scan is complete.
func (s *scanner) walkContent(n *codecs.Node) bool {
	if len(n.Children) == 0 || n.Text != "" {
		empty := s.candidates != 0 || len(s.out) == s.base
		if s.Text(codecs.Token{Raw: zerocopy.ToBytes(n.Text)}) == codecs.Stop {
			return false
		}
		if s.depth > 0 && empty {
			s.span = n.Span
		}
	}
	for _, child := range n.Children {
		if child.IsText {
			if !s.walkContent(child) {
				return false
			}
			s.mixed = s.mixed || s.depth > 0
			continue
		}
		switch s.Open(zerocopy.ToBytes(child.Name)) {
		case codecs.Stop:
			return false
		case codecs.Skip:
			continue
		}
		for i := 0; i < len(child.Attrs) && s.candidates != 0; i++ {
			a, had := &child.Attrs[i], s.hasAttr
			if s.Attr(zerocopy.ToBytes(a.Name), codecs.Token{Raw: zerocopy.ToBytes(a.Value)}); s.hasAttr != had {
				s.span = a.Span
			}
		}
		if !s.walkContent(child) || s.Close() == codecs.Stop {
			return false
		}
	}
	return true
}

package validation

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/formats/html"
	"github.com/reprise/reprise/internal/lang"
)

// A pageSeek is a shortcut that validates a page and captures its values in one pass, which reads
// only the tags that can matter.
//
// It accepts no page that a complete pass rejects. It reads every tag that can be a finding against
// the page, and takes it for displayed unless it has seen what hides it. Findings in favor of the
// page, such as landmarks, can only be missed; probes guess where they are.
type pageSeek struct {
	targets *html.Targets // nil if another codec decodes the page
	probes  []pageProbe   // in the order of the recorded page
	// hidingKeys are the keys of the elements that hid a marker in the recorded page.
	hidingKeys []uint64
}

const maxHidingKeyCount = 16

// markerTargets select the tags that can be findings against a page.
var markerTargets = []html.Target{{Attribute: "role", Value: "alert"}, {Attribute: "type", Value: "password"}, {Attribute: "aria-invalid", Value: "true"}}

// contextTargets select the tags that change the meaning of later ones.
var contextTargets = []html.Target{{Name: "body"}, {Name: "template"}, {Name: "noscript"}}

// A pageProbe is a part of a recorded start tag.
type pageProbe struct {
	text     []byte
	position pagePosition
	// isLandmark is set if the probe is unnecessary once enough landmarks are found.
	isLandmark bool
}

// A pagePosition is a recorded offset, from both ends of the page. Usually one list between the ends
// varies in length, so that one of the two is nearly the same in a live page.
type pagePosition struct{ fromStart, fromEnd int }

// positionTolerance is how far from its expected offset a text is searched for first.
const positionTolerance = 1024

func newPagePosition(source []byte, offset int) pagePosition {
	return pagePosition{offset, len(source) - offset}
}

// search reports whether isFoundFrom is true for offset 0. It first tries an offset near the position.
func (p pagePosition) search(source []byte, isFoundFrom func(start int) bool) bool {
	start := min(p.fromStart, len(source)-p.fromEnd)
	if p.fromEnd < p.fromStart {
		start = len(source) - p.fromEnd
	}
	return start > positionTolerance && isFoundFrom(start-positionTolerance) || isFoundFrom(0)
}

func (c *Check) compilePageSeek(source []byte, outline pageOutline) {
	if _, isHTML := c.walker.(html.Codec); !isHTML {
		return
	}
	rules := c.page
	targets := slices.Concat(markerTargets, contextTargets)
	c.parseCaptures(func(path *lang.Path) bool {
		target, ok := path.GetTarget()
		if ok = ok && path.Root() == c.root; ok {
			targets = append(targets, target)
		}
		return ok
	})
	seek, isProbed, needsTableCell := &rules.seek, map[uint64]bool{}, rules.hasTableRows
	addTarget := func(e *pageElement) {
		attribute, value := e.identity.getAttribute()
		if target := (html.Target{Name: e.node.Name, Attribute: attribute, Value: value}); !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	for e, text := range outline.all() {
		if text != "" {
			continue
		}
		_, isLandmark := rules.landmarks[e.key]
		if isCell := e.node.Name == "td" && needsTableCell; isCell || isLandmark && !isProbed[e.key] {
			if start, end := e.locate(source); start >= 0 {
				seek.probes = append(seek.probes, pageProbe{bytes.Clone(source[start:end]), newPagePosition(source, start), !isCell})
				isProbed[e.key], needsTableCell = true, needsTableCell && !isCell
			}
		}
		if rules.findList(e.key) >= 0 {
			addTarget(e)
		}
		if e.isHidden && len(seek.hidingKeys) < maxHidingKeyCount && slices.ContainsFunc(markerTargets, e.hasAttribute) {
			for e.parent.isHidden {
				e = e.parent
			}
			if key := identifyNode(e.node).getKey(hashTag(e.node.Name)); !slices.Contains(seek.hidingKeys, key) {
				seek.hidingKeys = append(seek.hidingKeys, key)
				addTarget(e)
			}
		}
	}
	seek.targets = html.NewTargets(targets...)
}

func (e *pageElement) hasAttribute(t html.Target) bool { return e.node.Attr(t.Attribute) == t.Value }

// locate returns the range in source of a constant part of the element's start tag, or -1.
func (e *pageElement) locate(source []byte) (start, end int) {
	name, value := e.identity.getAttribute()
	for _, attribute := range e.node.Attrs {
		if start := int(attribute.Span.Start); attribute.Name == name && start > 0 {
			return bytes.LastIndexByte(source[:start], '='), min(start+len(value), int(attribute.Span.End))
		}
	}
	// The tree has the offsets of values only, and the first one below an element is near its start.
	tag := []byte("<" + e.node.Name)
	for node := range e.node.All() {
		offset := node.Span.Start
		if len(node.Attrs) > 0 {
			offset = cmp.Or(node.Attrs[0].Span.Start, offset)
		}
		if offset > 0 {
			start = bytes.LastIndex(source[:offset], tag)
			return start, start + len(tag)
		}
	}
	return -1, -1
}

// A pageSeeker is the reusable state of one pass of a pageSeek.
type pageSeeker struct {
	visitor *pageVisitor
	source  []byte
	probes  []pageProbe // those that remain
	hint    int         // the offset of the last probe that was found
	shift   int         // hint minus the recorded offset of that probe

	subject  lang.Subject
	captures []*lang.Capture
	seekers  []html.Seeker
}

var pageSeekers = sync.Pool{New: func() any { return new(pageSeeker) }}

// isStructureValidBySeek also sets the captures of state. If it returns false, a complete pass decides.
func (c *Check) isStructureValidBySeek(ctx *codecs.Context, plain *codecs.Entity, source []byte, state *State) bool {
	if c.page.seek.targets == nil {
		return false
	}
	v := c.acquirePageVisitor()
	defer v.release()
	s := pageSeekers.Get().(*pageSeeker)
	defer pageSeekers.Put(s)
	s.visitor, s.source, s.probes, s.hint, s.shift, s.seekers = v, source, c.page.seek.probes, -1, 0, append(s.seekers[:0], v)
	s.subject.Reset(ctx, plain)
	for i, path := range c.captures {
		if i == len(s.captures) {
			s.captures = append(s.captures, new(lang.Capture))
		}
		if path != nil && state != nil {
			s.captures[i].Start(path, &s.subject)
			s.seekers = append(s.seekers, s.captures[i])
		}
	}
	isComplete := html.Seek(source, c.page.seek.targets, s.findHint, s.seekers...)
	for i, path := range c.captures {
		if path != nil && state != nil {
			state.setCapture(i, s.captures[i].Finish())
		}
	}
	s.visitor, s.source, s.probes = nil, nil, nil
	s.subject.Reset(nil, nil)
	return isComplete && v.hasAllLists() && c.findPageMismatch(source, v) == nil
}

// findHint is the [html.HintFunc] that yields the live offsets of the probes.
func (s *pageSeeker) findHint(start int) int {
	for s.hint < start {
		if len(s.probes) == 0 {
			return len(s.source)
		}
		probe := &s.probes[0]
		if s.probes = s.probes[1:]; probe.isLandmark && s.visitor.hasEnoughLandmarks() {
			continue
		}
		if offset := s.findProbe(probe, start); offset >= 0 {
			s.hint, s.shift = offset, offset-probe.position.fromStart
		}
	}
	return s.hint
}

// findProbe returns an offset of probe from start on, or -1.
func (s *pageSeeker) findProbe(probe *pageProbe, start int) int {
	expectedOffsets := [...]int{probe.position.fromStart + s.shift, len(s.source) - probe.position.fromEnd}
	for _, tolerance := range [...]int{0, positionTolerance} {
		for _, expected := range expectedOffsets {
			from, to := max(expected-tolerance, start), min(expected+tolerance+len(probe.text), len(s.source))
			if offset := bytes.Index(s.source[min(from, max(to, 0)):max(to, 0)], probe.text); offset >= 0 {
				return from + offset
			}
		}
	}
	if probe.isLandmark {
		return -1
	}
	if offset := bytes.Index(s.source[start:], probe.text); offset >= 0 {
		return start + offset
	}
	return -1
}

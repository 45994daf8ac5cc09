package lang

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/antchfx/xpath"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/formats/html"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A selector is one XPath expression.
type selector struct {
	// compiled pools compiled expressions, because each keeps state during evaluation.
	compiled sync.Pool
	simple   *simplePath // nil unless the expression is a simplePath
	names    bool        // the source ended in /name(), so the values are the names of the selected nodes
	trees    bool        // the source ended in /xml(), so the values are the selected elements as XML
	// getTargets returns the tags of a page at which a scan can start, or nil if it must read all.
	getTargets func() *html.Targets
}

// longNumber finds comparisons with integers that a float64 would round.
var longNumber = regexp.MustCompile(`(^|[^<>])=\s*(-?\d{16,})($|[^.\d])`)

func newSelector(source string) (*selector, error) {
	if source == "" {
		return nil, errors.New("the path is empty; expected an XPath expression such as response/body/id")
	}
	sel := new(selector)
	source, sel.names = strings.CutSuffix(source, "/name()")
	source, sel.trees = strings.CutSuffix(source, "/xml()")
	source = replaceOutsideQuotes(source, func(code string) string { return longNumber.ReplaceAllString(code, "$1='$2'$3") })
	if _, err := xpath.Compile(source); err != nil {
		return nil, fmt.Errorf("invalid XPath (%w); for a name that is not an XML name, write *[name()='a b']", err)
	}
	sel.compiled.New = func() any { return xpath.MustCompile(source) }
	sel.simple = parseSimple(source)
	sel.getTargets = sync.OnceValue(func() *html.Targets {
		if target, ok := sel.getTarget(); ok {
			return html.NewTargets(target)
		}
		return nil
	})
	return sel, nil
}

// evaluate returns the selected positions in document order or, for a scalar expression, its value
// as text.
func (sel *selector) evaluate(x *index) (found []position, scalar *string) {
	// The XPath library panics on arguments of the wrong type. Such an expression selects nothing.
	defer func() {
		if recover() != nil {
			found, scalar = nil, nil
		}
	}()
	e := sel.compiled.Get().(*xpath.Expr)
	switch result := e.Evaluate(&navigator{index: x, position: position{attr: -1}}).(type) {
	case *xpath.NodeIterator:
		for result.MoveNext() {
			found = append(found, result.Current().(*navigator).position)
		}
	case string:
		scalar = &result
	case bool:
		scalar = new(strconv.FormatBool(result))
	case float64:
		scalar = new(strconv.FormatFloat(result, 'f', -1, 64))
	}
	sel.compiled.Put(e)
	slices.SortFunc(found, position.compare)
	return slices.Compact(found), scalar
}

func (sel *selector) listRefs(x *index) (refs []codecs.Ref) {
	if n := x.children.find(sel.simple, x.items[0].node); n != nil {
		return []codecs.Ref{{Node: n}}
	}
	found, _ := sel.evaluate(x)
	for _, at := range found {
		if at.item != 0 {
			refs = append(refs, x.getRef(at))
		}
	}
	return refs
}

// getValue returns the value of a match, or its name if the selector ends in /name().
func (sel *selector) getValue(ref codecs.Ref) string {
	switch {
	case sel.trees:
		return applyNodeFunction("xml()", ref.Node)
	case !sel.names:
		return ref.Value()
	case ref.Attr != "":
		return ref.Attr
	}
	return ref.Node.Name
}

func (sel *selector) forEachInTree(x *index, yield func([]byte) bool) {
	found, scalar := sel.evaluate(x)
	if scalar != nil {
		yield(zerocopy.ToBytes(*scalar))
	}
	for _, at := range found {
		if at.item != 0 && !yield(zerocopy.ToBytes(sel.getValue(x.getRef(at)))) {
			return
		}
	}
}

// forEachMatch yields every match. The bytes are valid only during the call. Those that a scan does not
// find are read from the tree.
func (sel *selector) forEachMatch(s *Subject, body bool, yield func([]byte) bool) {
	skipCount := 0
	if sel.isScannable() && sel.simple.isBelowBody() {
		if _, result := sel.scan(nil, s, yield); result == absent || !s.scanner.mayHaveNestedMatch {
			return
		}
		skipCount = s.scanner.yieldCount
	} else if first, result := sel.scan(nil, s, nil); result == absent || result == present && !yield(first) {
		return
	} else if result == present {
		skipCount = 1
	}
	sel.forEachInTree(s.getIndex(body), func(text []byte) bool {
		skipCount--
		return skipCount >= 0 || yield(text)
	})
}

func (sel *selector) findFirst(dst []byte, s *Subject, body bool) ([]byte, bool) {
	if out, result := sel.scan(dst, s, nil); result != unknown {
		return out, result == present
	}
	return sel.findFirstInTree(dst, s.getIndex(body))
}

func (sel *selector) findFirstInTree(dst []byte, x *index) (_ []byte, found bool) {
	sel.forEachInTree(x, func(text []byte) bool {
		dst, found = append(dst, text...), true
		return false
	})
	return dst, found
}

func (sel *selector) findSpan(s *Subject, body bool) (span codecs.Span, ok bool) {
	s.scanner.span = span
	if _, result := sel.scan(nil, s, nil); result == present {
		span = s.scanner.span
	} else if result == unknown && !sel.names {
		if refs := sel.listRefs(s.getIndex(body)); len(refs) > 0 {
			span = refs[0].Span()
		}
	}
	return span, span.Escaping != nil
}

// A scanResult is the outcome of evaluating a path by a streaming scan.
type scanResult uint8

const (
	unknown scanResult = iota // the scan cannot decide; use the XPath library
	absent
	present
)

func (sel *selector) isScannable() bool {
	return sel.simple != nil && sel.simple.scannable && !sel.names && !sel.trees
}

// getTarget returns the elements of a page at which all matches start, if they may be at any depth.
func (sel *selector) getTarget() (target html.Target, ok bool) {
	if !sel.isScannable() || !sel.simple.isBelowBody() {
		return target, false
	}
	first := &sel.simple.steps[2]
	target.Name = first.name
	for _, test := range first.attrs {
		if !test.partial && !target.IsByAttribute() {
			target.Attribute, target.Value = test.name, test.value
		}
		if len(test.value) > len(target.Part) {
			target.Part = test.value
		}
	}
	// A name with a dot is a pseudo-element of the codec, such as a comment, and not a tag.
	return target, first.descendant && !first.any && first.index == 0 && first.name != "" && !strings.Contains(first.name, ".")
}

// scan appends the first match to dst or, if next is set, passes each match to next.
func (sel *selector) scan(dst []byte, s *Subject, next func([]byte) bool) ([]byte, scanResult) {
	p := sel.simple
	switch {
	case !sel.isScannable():
		return dst, unknown
	case p.steps[0].name != RootOf(s.Entity()):
		return dst, absent
	case p.steps[1].name != "body":
		return p.scanHeaders(dst, s.Entity())
	}
	s.scanner.start(p, dst, next)
	isFound := sel.scanBody(s)
	if out := s.scanner.finish(); isFound {
		return out, present
	}
	return dst, absent
}

func (sel *selector) scanBody(s *Subject) (isFound bool) {
	v := &s.scanner
	for w := s.getWalker(); w != nil; w = s.getWalker() {
		err := v.scanSource(w, s.Text(), sel.getTargets)
		if v.yieldCount > 0 || v.found && err == nil {
			return true
		}
		if v.rewind(); s.selectCodec() {
			continue // the binder selected a codec other than the expected one
		}
		if err == nil {
			return false
		}
		break // another codec may still decode the body
	}
	d, err := s.Document()
	if err != nil {
		return false
	}
	v.walkContent(d.Root)
	v.resolveCandidates()
	return v.found
}

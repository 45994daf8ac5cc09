package lang

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/zerocopy"
)

// A simplePath is the subset of XPath that a streaming scan can evaluate: child and descendant
// steps by name, each with optional attribute tests and an index, and an optional final attribute.
type simplePath struct {
	steps []step
	attr  string
	// scannable is set if the steps begin with a root element and one of its parts, such as
	// response/body.
	scannable bool
}

type step struct {
	descendant bool
	any        bool // the name is *
	name       string
	attrs      []attrTest
	index      int32 // 1-based; 0 for none
}

// An attrTest is @name='value' or, if it is partial, contains(@name,'value').
type attrTest struct {
	name, value string
	partial     bool
}

func (t *attrTest) matches(value []byte) bool {
	if t.partial {
		return bytes.Contains(value, zerocopy.ToBytes(t.value))
	}
	return t.value == string(value)
}

// These limits let a scanner keep its state in fixed-size arrays.
const (
	maxSteps     = 16
	maxAttrTests = 8
)

const (
	xmlName     = `[A-Za-z_][\w.-]*(?::[A-Za-z_][\w.-]*)?`
	xpathString = `('[^']*'|"[^"]*")`
)

var (
	stepStart = regexp.MustCompile(`^(//?)(?:(` + xmlName + `)|\*\[name\(\) *= *` + xpathString + `\]|\*)`)
	predicate = regexp.MustCompile(`^(?:\[| and )(?:@(` + xmlName + `) *= *` + xpathString + `|contains\(@(` + xmlName + `), *('[^']+'|"[^"]+")\))\]?`)
	indexTest = regexp.MustCompile(`^\[([1-9]\d{0,8})\]`)
	lastAttr  = regexp.MustCompile(`^/@(` + xmlName + `)$`)
)

func unquoteText(literal string) string { return literal[1 : len(literal)-1] }

// parseSimple parses valid XPath. It returns nil if source is not a simplePath.
func parseSimple(source string) *simplePath {
	p := new(simplePath)
	if !strings.HasPrefix(source, "/") {
		source = "/" + source
	}
	for source != "" {
		if m := lastAttr.FindStringSubmatch(source); m != nil {
			p.attr = m[1]
			break
		}
		m := stepStart.FindStringSubmatch(source)
		if m == nil {
			return nil
		}
		s := step{descendant: m[1] == "//", name: m[2], any: m[2] == "" && m[3] == ""}
		if m[3] != "" {
			s.name = unquoteText(m[3])
		}
		source = source[len(m[0]):]
		for open := false; ; {
			m = predicate.FindStringSubmatch(source)
			if m == nil || open != (m[0][0] == ' ') {
				if open {
					return nil
				}
				break
			}
			s.attrs = append(s.attrs, attrTest{m[1] + m[3], unquoteText(m[2] + m[4]), m[3] != ""})
			source, open = source[len(m[0]):], !strings.HasSuffix(m[0], "]")
		}
		if m = indexTest.FindStringSubmatch(source); m != nil {
			index, _ := strconv.Atoi(m[1]) // nine digits at most
			s.index, source = int32(index), source[len(m[0]):]
		}
		p.steps = append(p.steps, s)
	}
	p.scannable = p.canScan()
	return p
}

func (s *step) isPlain() bool { return !s.descendant && !s.any && len(s.attrs) == 0 }

// isBelowBody reports whether a scannable path selects elements or attributes inside the body.
func (p *simplePath) isBelowBody() bool { return len(p.steps) > 2 && p.steps[1].name == "body" }

func (p *simplePath) canScan() bool {
	steps := p.steps
	if len(steps) < 2 || !steps[0].isPlain() || steps[0].index != 0 || !steps[1].isPlain() {
		return false
	}
	switch steps[1].name {
	case "body":
		// A walker does not report the attributes that the binder adds to the root.
		return steps[1].index == 0 && (len(steps) > 2 || p.attr == "") && len(steps) <= 2+maxSteps &&
			!slices.ContainsFunc(steps, func(s step) bool { return len(s.attrs) > maxAttrTests })
	case "header", "trailer", "cookie", "query":
		return len(steps) == 3 && steps[1].index == 0 && steps[2].isPlain() && p.attr == ""
	case "status", "method", "url", "path":
		return len(steps) == 2 && steps[1].index == 0 && p.attr == ""
	}
	return steps[1].name == "segment" && len(steps) == 2 && p.attr == ""
}

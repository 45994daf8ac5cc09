// Package lang implements the path, expression and template languages.
//
// A [Path] is an XPath expression over [codecs.View], followed by stages that decode nested
// encodings. An [Expr] is an expr-lang expression, and a [Template] is text with expressions in
// double braces. All three are compiled once and are then safe for concurrent use. Mutable state
// is in a [Subject] and an [Env], which belong to one goroutine and are reused.
package lang

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/memo"
)

// A Path addresses values in a request, response or message.
type Path struct {
	source, expression string
	root               string
	xpath              *selector // nil for the entire body as text
	stages             Stages
	field              string
	needsBody          bool
}

var (
	pathRoot     = regexp.MustCompile(`^\(*/?(request|response|message)(?:$|/)`)
	bodyTextPath = regexp.MustCompile(`^/?(request|response|message)/text$`)
	fieldStep    = regexp.MustCompile(`\b(?:request|response)/(?:header|trailer)/([A-Za-z][\w.-]*)`)
	headersOnly  = regexp.MustCompile(`^/?(request|response)/(method|url|path|segment|query|header|cookie|trailer|status)\b`)
)

// ParsePath compiles a path.
func ParsePath(source string) (*Path, error) {
	result := recentPaths.Get(source, func(source string) (result parsedPath) {
		if result.path, result.err = parsePath(source); result.err != nil {
			result.err = fmt.Errorf("path %s: %w", source, result.err)
		}
		return result
	})
	return result.path, result.err
}

type parsedPath struct {
	path *Path
	err  error
}

// recentPaths shares a path among the steps that repeat it.
var recentPaths memo.Cache[parsedPath]

// MustParsePath is like [ParsePath] but panics on error. It is for constant paths.
func MustParsePath(source string) *Path {
	p, err := ParsePath(source)
	if err != nil {
		panic(err)
	}
	return p
}

func parsePath(source string) (p *Path, err error) {
	parts := splitStages(source)
	expression := parts[0]
	p = &Path{source: source, expression: expression}
	if m := pathRoot.FindStringSubmatch(expression); m != nil {
		p.root = m[1]
	}
	// Header names in a path are case-insensitive; the view has them in lower case.
	expression = replaceOutsideQuotes(expression, func(code string) string {
		return fieldStep.ReplaceAllStringFunc(code, func(step string) string {
			p.field = step[strings.LastIndexByte(step, '/')+1:]
			return strings.ToLower(step)
		})
	})
	p.needsBody = !headersOnly.MatchString(expression) || strings.Contains(expression, "..") || strings.Contains(expression, "::") || strings.Contains(expression, "/body")
	if !bodyTextPath.MatchString(expression) {
		if p.xpath, err = newSelector(expression); err != nil {
			return nil, err
		}
	}
	for _, part := range parts[1:] {
		h, err := parseStage(part)
		if err != nil {
			return nil, err
		}
		p.stages = append(p.stages, h)
	}
	return p, nil
}

var quoted = regexp.MustCompile(`'[^']*'|"[^"]*"`)

// replaceOutsideQuotes applies change to the parts of XPath source that are not string literals.
func replaceOutsideQuotes(source string, change func(string) string) string {
	var out strings.Builder
	done := 0
	for _, q := range quoted.FindAllStringIndex(source, -1) {
		out.WriteString(change(source[done:q[0]]))
		out.WriteString(source[q[0]:q[1]])
		done = q[1]
	}
	return out.String() + change(source[done:])
}

func splitStages(source string) (parts []string) {
	masked := quoted.ReplaceAllStringFunc(source, func(q string) string { return strings.Repeat("_", len(q)) })
	for {
		i := strings.Index(masked, ">>")
		if i < 0 {
			return append(parts, strings.TrimSpace(source))
		}
		parts = append(parts, strings.TrimSpace(source[:i]))
		source, masked = source[i+2:], masked[i+2:]
	}
}

// String returns the source text of the path.
func (p *Path) String() string { return p.source }

// GetExpression returns the source text before the stages.
func (p *Path) GetExpression() string { return p.expression }

// HasStages reports whether the path has a stage after its expression.
func (p *Path) HasStages() bool { return len(p.stages) > 0 }

// ApplyStages appends the first output of the stages for match, the only match of the expression in s.
func (p *Path) ApplyStages(dst []byte, s *Subject, match []byte) []byte {
	dst, _ = p.stages.appendFirst(dst, s, match)
	return dst
}

// Root returns "request", "response" or "message", or "" if the path starts otherwise.
func (p *Path) Root() string { return p.root }

// NeedsBody reports whether the path may read the body.
func (p *Path) NeedsBody() bool { return p.needsBody }

// Append appends the first match to dst. A simple path is evaluated by a streaming scan, which
// builds no tree and does not allocate.
func (p *Path) Append(dst []byte, s *Subject) ([]byte, bool) {
	if s.Entity() == nil {
		return dst, false
	}
	if len(p.stages) == 0 && p.xpath != nil {
		return p.xpath.findFirst(dst, s, p.needsBody)
	}
	return p.appendThroughStages(dst, s)
}

func (p *Path) appendThroughStages(dst []byte, s *Subject) (_ []byte, found bool) {
	p.forEachMatch(s, func(text []byte) bool {
		dst, found = append(dst, text...), true
		return false
	})
	return dst, found
}

// First returns the first match.
func (p *Path) First(s *Subject) (string, bool) {
	text, ok := p.Append(nil, s)
	return string(text), ok
}

// All returns every match, in document order.
func (p *Path) All(s *Subject) (all []string) {
	if s.Entity() != nil {
		p.forEachMatch(s, func(text []byte) bool {
			all = append(all, string(text))
			return true
		})
	}
	return all
}

// forEachMatch yields the output of the last stage for every match, until yield returns false.
func (p *Path) forEachMatch(s *Subject, yield func([]byte) bool) {
	p.stages.forEachMatch(s, func(yield func([]byte) bool) {
		switch {
		case p.xpath != nil:
			p.xpath.forEachMatch(s, p.needsBody, yield)
		case p.root == RootOf(s.Entity()):
			yield(s.Text())
		}
	}, yield)
}

// Span returns the byte range of the first match in the plain body, if it has one. A path with
// stages has none.
func (p *Path) Span(s *Subject) (codecs.Span, bool) {
	if s.Entity() == nil || p.xpath == nil || len(p.stages) > 0 {
		return codecs.Span{}, false
	}
	return p.xpath.findSpan(s, p.needsBody)
}

// Select returns the nodes of s.View() that the XPath expression selects. It ignores the stages.
func (p *Path) Select(s *Subject) []codecs.Ref {
	if s.Entity() == nil || p.xpath == nil {
		return nil
	}
	return p.xpath.listRefs(s.getIndex(true))
}

// Package jsonpath evaluates JSONPath in the Jayway dialect, which WireMock uses, on the trees of
// the JSON codec. It differs from RFC 9535: a filter on an object tests that object and not its
// members, and filters have operators such as =~, in and size.
package jsonpath

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	jsoncodec "github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/mock/internal/pattern"
)

// maxDepth limits the nesting of filters and parentheses.
const maxDepth = 64

// A Path is a compiled JSONPath. It is safe for concurrent use.
type Path struct {
	// MissingAsNull makes the last step select null for a missing member.
	MissingAsNull bool

	isRelative bool // it starts at the filtered value, not at the document
	steps      []step
	function   string // applied to the result, if not empty
}

// A step selects from each value that the previous step selected. One selector field is set.
type step struct {
	isRecursive bool
	isWildcard  bool
	names       []string
	indexes     []int
	slice       *[2]int
	filter      predicate
}

// A parser consumes its input. After an error, the input is empty.
type parser struct {
	input string
	depth int
	err   error
}

var (
	memberName    = regexp.MustCompile(`^[^.\[\]()\s=!<>&|,]+`)
	functionCall  = regexp.MustCompile(`^\.(\w+)\(\s*\)`)
	stringLiteral = regexp.MustCompile(`(?s)^(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`)
	scalarLiteral = regexp.MustCompile(`^(?:true|false|null|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)`)
	regexpLiteral = regexp.MustCompile(`(?s)^/(?:[^/\\]|\\.)*/[imsx]*`)
	sliceBounds   = regexp.MustCompile(`^(?:-?\d+)?\s*:\s*(?:-?\d+)?`)
	integer       = regexp.MustCompile(`^-?\d+`)
	operatorName  = regexp.MustCompile(`^(?:===?|!==?|<=|>=|<|>|=~|[a-zA-Z]+)`)
	unescaper     = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\/`, "/")
)

// Compile parses a path. The leading $ is optional.
func Compile(source string) (*Path, error) {
	p := &parser{input: strings.TrimSpace(source)}
	if !strings.HasPrefix(p.input, "$") && !strings.HasPrefix(p.input, "@") {
		p.input = "$." + p.input
	}
	path := p.parsePath()
	if p.input != "" {
		p.fail("the end of the path")
	}
	if p.err != nil {
		return nil, fmt.Errorf("invalid JSONPath %.200q: %w", source, p.err)
	}
	return path, nil
}

func (p *parser) fail(expected string) {
	if p.err == nil {
		p.err = fmt.Errorf("expected %s at %.20q", expected, p.input)
	}
	p.input = ""
}

// accept consumes token and any preceding space, if token is next.
func (p *parser) accept(token string) bool {
	rest, found := strings.CutPrefix(strings.TrimSpace(p.input), token)
	if found {
		p.input = rest
	}
	return found
}

func (p *parser) require(token string) {
	if !p.accept(token) {
		p.fail(token)
	}
}

// scan consumes and returns the next match of token, or "".
func (p *parser) scan(token *regexp.Regexp) string {
	text := token.FindString(strings.TrimSpace(p.input))
	p.accept(text)
	return text
}

func (p *parser) parsePath() *Path {
	path := &Path{isRelative: p.accept("@")}
	if !path.isRelative {
		p.require("$")
	}
	for strings.HasPrefix(p.input, ".") || strings.HasPrefix(p.input, "[") {
		if call := functionCall.FindStringSubmatch(p.input); call != nil {
			if path.function = call[1]; functions[call[1]] == nil {
				p.fail("a supported function")
			}
			p.accept(call[0])
			break
		}
		s := step{isRecursive: p.accept("..")}
		p.accept(".")
		switch {
		case p.accept("["):
			p.parseBrackets(&s)
		case p.accept("*"):
			s.isWildcard = true
		default:
			if s.names = []string{p.scan(memberName)}; s.names[0] == "" {
				p.fail("a member name")
			}
		}
		path.steps = append(path.steps, s)
	}
	return path
}

func (p *parser) parseBrackets(s *step) {
	defer p.require("]")
	if s.isWildcard = p.accept("*"); s.isWildcard {
		return
	}
	if p.accept("?") {
		s.filter = p.parseOr()
		return
	}
	if bounds := p.scan(sliceBounds); bounds != "" {
		s.slice = &[2]int{0, math.MaxInt}
		for i, text := range strings.Split(bounds, ":") {
			if bound, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
				s.slice[i] = bound
			}
		}
		return
	}
	for more := true; more; more = p.accept(",") {
		if name := p.scan(stringLiteral); name != "" {
			s.names = append(s.names, unescaper.Replace(name[1:len(name)-1]))
		} else if index, err := strconv.Atoi(p.scan(integer)); err == nil {
			s.indexes = append(s.indexes, index)
		} else {
			p.fail("a quoted name, an index, a slice, * or a filter")
		}
	}
}

func (p *parser) parseOr() predicate { return p.parseChain("||", true, p.parseAnd) }

func (p *parser) parseAnd() predicate { return p.parseChain("&&", false, p.parseComparison) }

// parseChain parses operands joined by operator. An operand equal to decisive decides the result.
func (p *parser) parseChain(operator string, decisive bool, parseOperand func() predicate) predicate {
	operands := []predicate{parseOperand()}
	for p.accept(operator) {
		operands = append(operands, parseOperand())
	}
	return func(current, root *codecs.Node) bool {
		for _, operand := range operands {
			if operand(current, root) == decisive {
				return decisive
			}
		}
		return !decisive
	}
}

func (p *parser) parseComparison() predicate {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		p.fail("less nesting")
		return nil
	}
	if p.accept("!") {
		negated := p.parseComparison()
		return func(current, root *codecs.Node) bool { return !negated(current, root) }
	}
	if p.accept("(") {
		defer p.require(")")
		return p.parseOr()
	}
	left := p.parseOperand()
	name := strings.ToLower(p.scan(operatorName))
	switch name {
	case "":
		return func(current, root *codecs.Node) bool { return left(current, root) != nil }
	case "=~":
		re := p.parseRegexp()
		return func(current, root *codecs.Node) bool { return matchesRegexp(left(current, root), re) }
	}
	compare := operators[name]
	if compare == nil {
		p.fail("a supported operator instead of " + name)
	}
	right := p.parseOperand()
	return func(current, root *codecs.Node) bool { return compare(left(current, root), right(current, root)) }
}

func (p *parser) parseRegexp() *pattern.Regexp {
	source, flags, _ := strings.CutLast(strings.TrimPrefix(p.scan(regexpLiteral), "/"), "/")
	re, err := pattern.CompileAnchored("(?" + flags + ":" + pattern.TranslateJava(source) + ")")
	if err != nil || source == "" {
		p.fail("a valid /regular expression/ before the text")
	}
	return re
}

// An operand returns its value, or nil if that is missing.
type operand func(current, root *codecs.Node) *codecs.Node

func (p *parser) parseOperand() operand {
	if p.input = strings.TrimSpace(p.input); strings.HasPrefix(p.input, "@") || strings.HasPrefix(p.input, "$") {
		return p.parsePath().evaluate
	}
	value := p.parseScalar()
	if value == nil && p.accept("[") {
		var items []*codecs.Node
		for !p.accept("]") && p.err == nil {
			if items = append(items, p.parseScalar()); items[len(items)-1] == nil {
				p.fail("a literal")
				return nil
			}
			p.accept(",")
		}
		value = NewArray(items)
	}
	if value == nil {
		p.fail("a path or a literal")
	}
	return func(_, _ *codecs.Node) *codecs.Node { return value }
}

func (p *parser) parseScalar() *codecs.Node {
	if text := p.scan(stringLiteral); text != "" {
		return codecs.Leaf("item", unescaper.Replace(text[1:len(text)-1]))
	}
	value, _ := jsoncodec.Parse([]byte(p.scan(scalarLiteral))) // nil if there is no literal
	return value
}

// Package handlebars renders WireMock's response templates: the Handlebars syntax with WireMock's
// request model and helpers. As in WireMock, values are not escaped.
package handlebars

import (
	"fmt"
	"regexp"
	"strings"
)

// maxDepth limits the nesting of blocks and subexpressions.
const maxDepth = 64

// A Template is a compiled template. It is safe for concurrent use.
type Template struct{ statements []*statement }

// A statement is literal text, an expression, or a block if body is not nil.
type statement struct {
	text          string
	expression    *expression
	parameters    []string // the names in "as |item index|"
	body, inverse *Template
}

// An expression is a literal, a path, or a helper call.
type expression struct {
	literal   value
	name      string   // a path or a helper name, as written
	segments  []string // of the path
	levelsUp  int      // the number of leading ../
	helper    helper
	arguments []*expression
	options   map[string]*expression
}

// A parser consumes its input. After an error, the input is empty.
type parser struct {
	input string
	depth int
	err   error
}

var (
	quotedString = regexp.MustCompile(`(?s)^(?:'(?:\\'|[^'])*'|"(?:\\"|[^"])*")`)
	optionName   = regexp.MustCompile(`^[\w-]+\s*=`)
	pathToken    = regexp.MustCompile(`^(?:\[[^\]]*\]|[^\s\[\]{}()=~|'"])+`)
	pathSegment  = regexp.MustCompile(`\[[^\]]*\]|[^./\[]+`)
	numberToken  = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	blockNames   = regexp.MustCompile(`^as\s+\|([^|]*)\|`)
	commentTag   = regexp.MustCompile(`(?s)^!(?:--.*?--|.*?)~?\}\}`)
	elseKeyword  = regexp.MustCompile(`^(?:\s*else\b|\^\s*~?\}\})`)
)

// Compile parses a template. A call to an unknown helper is an error.
func Compile(source string) (*Template, error) {
	p := &parser{input: source}
	t := p.parseStatements()
	if p.input != "" {
		p.fail("unexpected {{%.20s", p.input)
	}
	return t, p.err
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("template: "+format, args...)
	}
	p.input = ""
}

func (p *parser) accept(token string) (found bool) {
	p.input, found = strings.CutPrefix(p.input, token)
	return found
}

func (p *parser) scan(token *regexp.Regexp) string {
	p.input = strings.TrimLeft(p.input, " \t\r\n")
	text := token.FindString(p.input)
	p.accept(text)
	return text
}

// enter increments the depth, and returns the function that restores it.
func (p *parser) enter() (leave func()) {
	if p.depth++; p.depth > maxDepth {
		p.fail("nesting exceeds %d levels", maxDepth)
	}
	return func() { p.depth-- }
}

// parseStatements stops at the end of the input, or after the "{{" of an else or closing tag.
func (p *parser) parseStatements() *Template {
	t := new(Template)
	for p.input != "" {
		text, rest, hasTag := strings.Cut(p.input, "{{")
		if p.input = rest; hasTag && strings.HasSuffix(text, `\`) {
			t.statements = append(t.statements, &statement{text: text[:len(text)-1] + "{{"})
			continue
		}
		if p.accept("~") {
			text = strings.TrimRight(text, " \t\r\n")
		}
		t.statements = append(t.statements, &statement{text: text})
		switch {
		case !hasTag, strings.HasPrefix(p.input, "/"), elseKeyword.MatchString(p.input):
			return t
		case commentTag.MatchString(p.input):
			p.scan(commentTag)
		case p.accept("#"):
			t.statements = append(t.statements, p.parseBlock(""))
		case p.accept("^"):
			block := p.parseBlock("")
			block.body, block.inverse = block.inverse, block.body
			t.statements = append(t.statements, block)
		default:
			isTriple := p.accept("{")
			p.accept("&")
			t.statements = append(t.statements, &statement{expression: p.parseCall()})
			p.closeTag(isTriple)
		}
	}
	return t
}

func (p *parser) closeTag(isTriple bool) {
	p.input = strings.TrimLeft(p.input, " \t\r\n")
	if isTriple && !p.accept("}") || !strings.HasPrefix(strings.TrimPrefix(p.input, "~"), "}}") {
		p.fail("expected }} at %.20q", p.input)
	}
	if p.accept("~}}") {
		p.input = strings.TrimLeft(p.input, " \t\r\n")
	} else {
		p.accept("}}")
	}
}

// parseBlock parses a block after its "{{#". In an else-if chain, outerName is the name that the
// closing tag has.
func (p *parser) parseBlock(outerName string) *statement {
	defer p.enter()()
	block := &statement{expression: p.parseCall(), inverse: new(Template)}
	if outerName == "" {
		outerName = block.expression.name
	}
	if names := p.scan(blockNames); names != "" {
		block.parameters = strings.Fields(strings.Trim(strings.TrimSpace(names[2:]), "|"))
	}
	p.closeTag(false)
	block.body = p.parseStatements()
	if elseKeyword.MatchString(p.input) {
		if !p.accept("^") {
			p.scan(elseKeyword)
		}
		if rest := strings.TrimLeft(p.input, " \t\r\n~"); !strings.HasPrefix(rest, "}}") {
			block.inverse.statements = []*statement{p.parseBlock(outerName)}
			return block
		}
		p.closeTag(false)
		block.inverse = p.parseStatements()
	}
	if !p.accept("/") || p.scan(pathToken) != outerName {
		p.fail("expected {{/%s}}", outerName)
	}
	p.closeTag(false)
	return block
}

// parseCall parses a path, or a helper name with its arguments.
func (p *parser) parseCall() *expression {
	call := p.parseArgument()
	if call.name == "" {
		return call
	}
	for {
		p.input = strings.TrimLeft(p.input, " \t\r\n")
		if p.input == "" || strings.ContainsAny(p.input[:1], "})~") || blockNames.MatchString(p.input) {
			break
		}
		if name := p.scan(optionName); name == "" {
			call.arguments = append(call.arguments, p.parseArgument())
		} else {
			call.options[strings.TrimSpace(strings.TrimSuffix(name, "="))] = p.parseArgument()
		}
	}
	if call.helper = helpers[call.name]; call.helper == nil && len(call.arguments)+len(call.options) > 0 {
		p.fail("unsupported helper %q", call.name)
	}
	return call
}

func (p *parser) parseArgument() *expression {
	defer p.enter()()
	if text := p.scan(quotedString); text != "" {
		return &expression{literal: strings.ReplaceAll(text[1:len(text)-1], `\`+text[:1], text[:1])}
	}
	if p.accept("(") {
		call := *p.parseCall()
		if call.name = ""; !p.accept(")") {
			p.fail("expected ) at %.20q", p.input)
		}
		return &call
	}
	switch token := p.scan(pathToken); {
	case token == "" || token[0] == '>':
		p.fail("expected a value at %.20q", token+p.input)
		return new(expression)
	case token == "true" || token == "false":
		return &expression{literal: token == "true"}
	case numberToken.MatchString(token):
		return &expression{literal: number(token)}
	default:
		e := &expression{name: token, options: map[string]*expression{}, levelsUp: strings.Count(token, "../"), segments: []string{}}
		for _, segment := range pathSegment.FindAllString(token, -1) {
			e.segments = append(e.segments, strings.TrimSuffix(strings.TrimPrefix(segment, "["), "]"))
		}
		return e
	}
}

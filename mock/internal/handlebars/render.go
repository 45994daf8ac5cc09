package handlebars

import (
	"errors"
	"fmt"
	"strings"

	"github.com/reprise/reprise/codecs"
)

// Limits on one rendering, which a request can drive through range and each.
const (
	MaxOutput     = 64 << 20 // bytes
	maxStatements = 10_000_000
)

// A renderer is the state of one rendering.
type renderer struct {
	context        *codecs.Context
	variables      map[string]value // set by assign and similar helpers
	statementCount int
	err            error
}

// A scope is the current value of a block, with its parameters and @data variables.
type scope struct {
	this      value
	variables map[string]value
	parent    *scope
}

// Render evaluates the template for a request.
func (t *Template) Render(request *Request) (string, error) {
	r := &renderer{context: request.Context, variables: map[string]value{}}
	text := r.renderTemplate(t, &scope{this: request.newModel()})
	return text, r.err
}

func (r *renderer) renderTemplate(t *Template, s *scope) string {
	var out strings.Builder
	for _, each := range t.statements {
		switch {
		case r.err != nil:
			return ""
		case each.expression == nil:
			out.WriteString(each.text)
		default:
			out.WriteString(formatValue(r.evaluate(each.expression, s, each)))
		}
		if r.statementCount++; r.statementCount > maxStatements || out.Len() > MaxOutput {
			r.err = errors.New("the template output is too large")
		}
	}
	return out.String()
}

// evaluate returns the value of e. block is the statement of which e is the top-level expression, or nil.
func (r *renderer) evaluate(e *expression, s *scope, block *statement) value {
	c := &call{renderer: r, scope: s, options: map[string]value{}}
	if block != nil && block.body != nil {
		c.block = block
	}
	invoke := e.helper
	switch {
	case invoke == nil && e.segments == nil:
		return e.literal
	case invoke == nil && c.block == nil:
		return r.resolvePath(e, s)
	case invoke == nil:
		invoke, c.arguments = renderSection, []value{r.resolvePath(e, s)}
	}
	for _, argument := range e.arguments {
		c.arguments = append(c.arguments, r.evaluate(argument, s, nil))
	}
	for name, option := range e.options {
		c.options[name] = r.evaluate(option, s, nil)
	}
	result, err := invoke(c)
	if err != nil { // WireMock also reports a helper's error in the output
		return fmt.Sprintf("[ERROR: %v]", err)
	}
	return result
}

// resolvePath looks the first segment up in the scopes from the inside out, as Handlebars.java does.
func (r *renderer) resolvePath(e *expression, s *scope) (result value) {
	for i := 0; i < e.levelsUp && s.parent != nil; i++ {
		s = s.parent
	}
	segments := e.segments
	switch {
	case len(segments) == 0:
		return s.this
	case segments[0] == "@root":
		for s.parent != nil {
			s = s.parent
		}
		result = s.this
	case segments[0] == "this":
		result = s.this
	default:
		for ; s != nil && result == nil; s = s.parent {
			if result = s.variables[segments[0]]; result == nil {
				result = getMember(s.this, segments[0])
			}
		}
		if result == nil {
			result = r.variables[segments[0]]
		}
	}
	for _, segment := range segments[1:] {
		result = getMember(result, segment)
	}
	return result
}

// A helper implements a named function or block.
type helper func(*call) (value, error)

// A call is one invocation of a helper.
type call struct {
	*renderer
	scope     *scope
	arguments []value
	options   map[string]value
	block     *statement // nil for an inline call
}

// getArgument returns nil for a missing argument.
func (c *call) getArgument(index int) value {
	if index < len(c.arguments) {
		return c.arguments[index]
	}
	return nil
}

func (c *call) getText(index int) string { return formatValue(c.getArgument(index)) }

func (c *call) getOption(name string) string { return formatValue(c.options[name]) }

// getInput returns the rendered block or, for an inline call, the first argument.
func (c *call) getInput() string {
	if c.block != nil {
		return c.renderTemplate(c.block.body, c.scope)
	}
	return c.getText(0)
}

// assignOrReturn stores result in the variable that the argument at index names, if there is one.
func (c *call) assignOrReturn(result value, index int) (value, error) {
	if index >= len(c.arguments) {
		return result, nil
	}
	c.variables[c.getText(index)] = result
	return nil, nil
}

// renderBranch renders a block or its else branch. An inline call returns the condition.
func (c *call) renderBranch(condition bool) (value, error) {
	switch option := c.options[map[bool]string{true: "yes", false: "no"}[condition]]; {
	case c.block == nil && option != nil:
		return option, nil
	case c.block == nil:
		return condition, nil
	case condition:
		return c.renderTemplate(c.block.body, c.scope), nil
	}
	return c.renderTemplate(c.block.inverse, c.scope), nil
}

// renderWith renders the block with this as its current value. The block's parameters receive
// this and key.
func (c *call) renderWith(this, key value, variables map[string]value) string {
	for i, name := range c.block.parameters[:min(2, len(c.block.parameters))] {
		variables[name] = []value{this, key}[i]
	}
	return c.renderTemplate(c.block.body, &scope{this, variables, c.scope})
}

func renderEach(c *call) (value, error) {
	keys, items := listMembers(c.getArgument(0))
	if c.block == nil || len(items) == 0 {
		return c.renderBranch(false)
	}
	var out strings.Builder
	for i, item := range items {
		variables := map[string]value{"@index": newInteger(i), "@index_1": newInteger(i + 1), "@key": newInteger(i), "@first": i == 0, "@last": i == len(items)-1}
		if keys != nil {
			variables["@key"] = keys[i]
		}
		if out.WriteString(c.renderWith(item, variables["@key"], variables)); out.Len() > MaxOutput || c.err != nil {
			break // renderTemplate reports it
		}
	}
	return out.String(), nil
}

// renderSection implements a block whose name is a value.
func renderSection(c *call) (value, error) {
	if keys, items := listMembers(c.arguments[0]); keys == nil && items != nil {
		return renderEach(c)
	}
	if condition, ok := c.arguments[0].(bool); ok {
		return c.renderBranch(condition)
	}
	return renderWithValue(c)
}

func renderWithValue(c *call) (value, error) {
	if c.block == nil || !isTruthy(c.getArgument(0)) {
		return c.renderBranch(false)
	}
	return c.renderWith(c.getArgument(0), nil, map[string]value{}), nil
}

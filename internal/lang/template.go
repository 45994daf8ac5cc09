package lang

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Template is text with expressions in double braces. The result of an expression is never
// evaluated again.
type Template struct {
	source string
	parts  []Part
	requirements
}

// A Part of a template is literal Text or, if it is not nil, an Expr.
type Part struct {
	Text string
	Expr *Expr
}

// Calls returns the name of the expression's outermost function, or "".
func (x *Expr) Calls() string { return x.outer }

// Template compiles a template.
func (s *Scope) Template(source string) (*Template, error) {
	t := &Template{source: source}
	compiled := map[string]*Expr{} // a generated document repeats a few expressions many times
	for rest := source; rest != ""; {
		start := strings.Index(rest, "{{")
		if start < 0 {
			t.addText(rest)
			break
		}
		// In {{{ x }}}, the first brace is text, as in a JSON object.
		for strings.HasPrefix(rest[start+1:], "{{") {
			start++
		}
		t.addText(rest[:start])
		rest = rest[start+2:]
		end, err := findExpressionEnd(rest)
		if err != nil {
			return nil, fmt.Errorf(`{{%.30s: %w; for literal braces write {{"{{"}}`, rest, err)
		}
		expression := strings.TrimSpace(rest[:end])
		x := compiled[expression]
		if x == nil {
			if x, err = s.compile(expression, false); err != nil {
				return nil, err
			}
			compiled[expression] = x
		}
		if rest = rest[end+2:]; x.constant != nil {
			t.addText(*x.constant)
			continue
		}
		t.parts = append(t.parts, Part{Expr: x})
		t.use(x.slots...)
		t.sentHeaders = t.sentHeaders || x.sentHeaders
		t.paths, t.sent, t.required = append(t.paths, x.paths...), t.sent || x.sent, t.required || x.required
	}
	return t, nil
}

// findExpressionEnd returns the offset of the closing braces, skipping strings and nested braces.
func findExpressionEnd(source string) (int, error) {
	var quote byte
	depth := 0
	for i := 0; i < len(source); i++ {
		switch c := source[i]; {
		case c == '\\' && quote != 0 && quote != '`':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(source[i:], "}}"):
			return i, nil
		}
	}
	if quote != 0 {
		return 0, errors.New("unterminated string")
	}
	return 0, errors.New("}} is missing")
}

func (t *Template) addText(text string) {
	if last := len(t.parts) - 1; last >= 0 && t.parts[last].Expr == nil {
		t.parts[last].Text += text
	} else if text != "" {
		t.parts = append(t.parts, Part{Text: text})
	}
}

// Literal returns a template that renders as text, even if text contains braces.
func Literal(text string) *Template {
	t := &Template{source: text}
	t.addText(text)
	return t
}

// Quote returns template source that renders as text, also when an expression follows it.
func Quote(text string) string { return strings.ReplaceAll(text, "{{", `{{"{{"}}`) }

// String returns the source text of the template.
func (t *Template) String() string { return t.source }

// Parts returns the template's texts and expressions, in order.
func (t *Template) Parts() []Part { return t.parts }

// MapText returns a copy of the template with change applied to each literal text.
func (t *Template) MapText(change func(string) string) *Template {
	mapped := *t
	mapped.parts = slices.Clone(t.parts)
	for i, part := range mapped.parts {
		if part.Expr == nil {
			mapped.parts[i].Text = change(part.Text)
		}
	}
	return &mapped
}

// Constant returns the text of a template that has no expressions.
func (t *Template) Constant() (string, bool) {
	if len(t.parts) == 0 {
		return "", true
	}
	if len(t.parts) > 1 || t.parts[0].Expr != nil {
		return "", false
	}
	return t.parts[0].Text, true
}

// GetVariable returns the variable of a template that has nothing else.
func (t *Template) GetVariable() (Slot, bool) {
	if len(t.parts) != 1 || t.parts[0].Expr == nil || t.parts[0].Expr.variable == nil {
		return 0, false
	}
	return t.parts[0].Expr.slot, true
}

// Append appends the rendered template. Text and bare variables cost no allocation.
func (t *Template) Append(dst []byte, env *Env) (_ []byte, err error) {
	start := len(dst)
	for i := range t.parts {
		if part := &t.parts[i]; part.Expr == nil {
			dst = append(dst, part.Text...)
		} else if dst, err = part.Expr.Append(dst, env); err != nil {
			return dst[:start], err
		}
	}
	return dst, nil
}

// Render returns the rendered template.
func (t *Template) Render(env *Env) (string, error) {
	text, err := t.Append(nil, env)
	return string(text), err
}

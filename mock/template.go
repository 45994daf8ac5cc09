package mock

import (
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/codecs"
	jsoncodec "github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/mock/internal/handlebars"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/session"
)

// A textTemplate is a compiled header value, URL or file name.
type textTemplate struct {
	constant string
	evaluate func(*worker) (string, error) // nil if the text is constant
}

func (t *textTemplate) render(w *worker) (string, error) {
	if t.evaluate == nil {
		return t.constant, nil
	}
	return t.evaluate(w)
}

func isTemplate(c *rule.Content) bool { return c.Template == nil || *c.Template }

// compileText compiles source in the template language that c selects. If isURL is true, the
// values of native expressions are percent-encoded.
func (k *ruleCompiler) compileText(source string, c *rule.Content, isURL bool) (t textTemplate, err error) {
	if t.constant = source; !isTemplate(c) || !strings.Contains(source, "{{") {
		return t, nil
	}
	if c.Handlebars {
		t.evaluate, err = compileHandlebars(source, k.Request.Path, c.Parameters)
		return t, err
	}
	template, err := k.scope.Template(source)
	t.evaluate = func(w *worker) (string, error) {
		if isURL {
			return renderURL(template, &w.input.Env)
		}
		return template.Render(&w.input.Env)
	}
	return t, err
}

func compileHandlebars(source, pathTemplate string, parametersJSON rule.JSON) (func(*worker) (string, error), error) {
	template, err := handlebars.Compile(source)
	var parameters *codecs.Node
	if err == nil && parametersJSON != "" {
		parameters, err = jsoncodec.Parse([]byte(parametersJSON))
	}
	return func(w *worker) (string, error) {
		return template.Render(&handlebars.Request{Input: &w.input, PathTemplate: pathTemplate, Parameters: parameters})
	}, err
}

// renderURL percent-encodes each value. A value that is not preceded by literal
// text, as in "{{ origin }}{{ path }}", is part of a URL already.
func renderURL(t *lang.Template, env *lang.Env) (address string, err error) {
	var literal string
	for _, part := range t.Parts() {
		if address, literal = address+part.Text, literal+part.Text; part.Expr == nil {
			continue
		}
		value, err := part.Expr.Append(nil, env)
		if err != nil {
			return "", err
		}
		function := part.Expr.Calls()
		if function != "verbatim" && function != "urlencode" && literal != "" {
			value = []byte(strings.ReplaceAll(url.QueryEscape(string(value)), "+", "%20"))
		}
		address += string(value)
	}
	return address, nil
}

// A fieldTemplate is a compiled header or trailer.
type fieldTemplate struct {
	name string
	textTemplate
}

func (k *ruleCompiler) compileFields(header session.Header, c *rule.Content) (fields []fieldTemplate, err error) {
	for _, f := range header {
		if !httpguts.ValidHeaderFieldName(f.Name) {
			return nil, fmt.Errorf("invalid header name %q", f.Name)
		}
		value, err := k.compileText(f.Value, c, f.Is("Location") || f.Is("Content-Location"))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		fields = append(fields, fieldTemplate{f.Name, value})
	}
	return fields, nil
}

func renderFields(dst session.Header, fields []fieldTemplate, w *worker) (session.Header, error) {
	for i := range fields {
		value, err := fields[i].render(w)
		if err != nil {
			return dst, fmt.Errorf("%s: %w", fields[i].name, err)
		}
		dst = append(dst, session.Field{Name: fields[i].name, Value: value})
	}
	return dst, nil
}

func convertFields(fields rule.Fields) (header session.Header) {
	for _, f := range fields {
		header = append(header, session.Field(f))
	}
	return header
}

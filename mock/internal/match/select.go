package match

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	xmlcodec "github.com/reprise/reprise/codecs/xml"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/session"
)

var (
	xpathLiteral = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	// xpathToken matches a name with its axis and suffix, or the slash that begins an absolute path.
	xpathToken = regexp.MustCompile(`'[^']*'|"[^"]*"|(^\s*|[(\[|,=]\s*)/|(@|::)?([\pL_][\pL\d_.-]*)(?::([\pL_][\pL\d_.-]*))?(\s*\(\s*/?|::)?`)
)

// rewriteXPath rewrites an XPath over an XML document to address the decoded tree. Names match by
// namespace, or by local name if their prefix is unbound.
func rewriteXPath(xpath string, namespaces map[string]string) string {
	return xpathToken.ReplaceAllStringFunc(xpath, func(token string) string {
		m := xpathToken.FindStringSubmatch(token)
		switch {
		case strings.HasSuffix(m[5], "/"): // an absolute path as a function's first argument
			return token + "message/body/"
		case xpathLiteral.MatchString(token), m[5] != "", m[2] == "@" && m[4] == "":
			return token
		case m[3] == "":
			return m[1] + "/message/body/"
		case m[4] == "" && slices.Contains([]string{"and", "or", "div", "mod"}, m[3]):
			return token
		case m[4] == "":
			return m[2] + "*[local-name()='" + m[3] + "']"
		case namespaces[m[3]] == "":
			return m[2] + "*[local-name()='" + m[4] + "']"
		}
		return m[2] + "*[local-name()='" + m[4] + "' and namespace-uri()=" + codecs.QuoteXPath(namespaces[m[3]]) + "]"
	})
}

// CompileSelector compiles an XPath relative to the root of a decoded body.
func CompileSelector(codec, xpath string, namespaces map[string]string) (*lang.Path, error) {
	const root = "/message/body"
	if xpath = strings.TrimSpace(xpath); codec == "xml" {
		xpath = rewriteXPath(xpath, namespaces)
	} else if strings.HasPrefix(xpath, "/") && !strings.HasPrefix(xpath, root) {
		xpath = root + xpath
	}
	if !strings.Contains(xpath, root) || strings.HasPrefix(xpath, "*") {
		xpath = root + "/" + xpath
	}
	return lang.ParsePath(xpath)
}

// NewSubject wraps a document for evaluation by a selector.
func NewSubject(ctx *codecs.Context, d *codecs.Document) *lang.Subject {
	return lang.NewSubject(ctx, &codecs.Entity{Type: session.Text, Body: d.Source, Decoded: d})
}

// A selector returns the values at a path in a document.
type selector func(*codecs.Context, *codecs.Document) []string

// xpathValue matches an XPath that ends in text or an attribute.
var xpathValue = regexp.MustCompile(`(?:text\(\)|@[^/\[\]]+)(?:\[[^\]]*\])*\s*$`)

// CompileMarkupSelector compiles an XPath over XML in which an element yields its indented XML.
func CompileMarkupSelector(xpath string, namespaces map[string]string) (func(*codecs.Context, *codecs.Document) []string, error) {
	if xpathCall.MatchString(xpath) {
		xpath = "string(" + xpath + ")"
	}
	path, err := CompileSelector("xml", xpath, namespaces)
	if xpathValue.MatchString(xpath) || xpathCall.MatchString(xpath) {
		return func(ctx *codecs.Context, d *codecs.Document) []string { return path.All(NewSubject(ctx, d)) }, err
	}
	return func(ctx *codecs.Context, d *codecs.Document) (elements []string) {
		for _, ref := range path.Select(NewSubject(ctx, d)) {
			if markup, err := xmlcodec.Append(nil, codecs.Element("body", ref.Node).Set("indent", "  ")); err == nil {
				elements = append(elements, strings.TrimSpace(string(markup))+"\n")
			}
		}
		return elements
	}, err
}

func (c *compiler) compileSelection(f *field, m rule.Match, required bool) predicate {
	if c.context.Binder().Decoder(m.As) == nil {
		c.fail(f.name, fmt.Errorf("select requires as, with one of: %s", strings.Join(c.context.Binder().Names(), ", ")))
	}
	path, err := CompileSelector(m.As, m.Select, m.Namespaces)
	selectValues := selector(func(ctx *codecs.Context, d *codecs.Document) []string { return path.All(NewSubject(ctx, d)) })
	isMarkup := m.Markup && m.Value != nil
	if isMarkup {
		selectValues, err = CompileMarkupSelector(m.Select, m.Namespaces)
	}
	c.fail(f.name, err)
	value := rule.Match{Absent: new(false)}
	if m.Value != nil {
		value = *m.Value
	} else if xpathCall.MatchString(m.Select) { // the result is a string, not a node
		value.Not = new(rule.Equal("false"))
	}
	name := strings.ReplaceAll(m.Select, "/message/body", "")
	return c.compileNested(f, name, fmt.Sprint(m.As, m.Namespaces, isMarkup), value, required, isMarkup, func(dst []string, in *Input, o operand) []string {
		for _, d := range o.decodeAll(in, m.As, nil) {
			dst = append(dst, selectValues(in.Context, d)...)
		}
		return dst
	})
}

// compileNested compiles a match of the values that selectValues finds within f. Selections with
// the same name and variant must find the same values. If isPerValue is true, one value must satisfy all of m.
func (c *compiler) compileNested(f *field, name, variant string, m rule.Match, required, isPerValue bool, selectValues func([]string, *Input, operand) []string) predicate {
	inner := &field{name: f.name + " " + name, codec: variant, values: func(dst []string, in *Input) []string {
		return selectValues(dst, in, operand{body: true})
	}}
	matches := c.compileMatch(inner, m, required && f == bodyField)
	return func(in *Input, o operand, difference *Difference) bool {
		values := selectValues(nil, in, o)
		if !isPerValue || len(values) == 0 {
			return matches(in, operand{values: values}, difference) && (!isPerValue || m.Not == nil)
		}
		return slices.ContainsFunc(values, func(value string) bool { return matches(in, operand{values: []string{value}}, difference) })
	}
}

var xpathCall = regexp.MustCompile(`^\s*[a-z-]+\(|[=<>][^\]]*$`)

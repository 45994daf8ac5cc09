package match

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/mock/internal/pattern"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/session"
)

// An operand is the values of a field, or the request body.
type operand struct {
	values []string
	body   bool
}

func (o operand) getTexts(in *Input) []string {
	if o.body && len(in.Entity.Body) > 0 {
		return bodyField.values(nil, in)
	}
	return o.values
}

// decodeAll returns the operand's values decoded by codec.
func (o operand) decodeAll(in *Input, codec string, buffer []*codecs.Document) []*codecs.Document {
	if o.body {
		if d := in.Document(codec); d != nil {
			return append(buffer, d)
		}
	}
	for _, text := range o.values {
		if d, err := DecodeText(in.Context, codec, text); err == nil {
			buffer = append(buffer, d)
		}
	}
	return buffer
}

var utf8Header = session.Header{{Name: "Content-Type", Value: "text/plain; charset=utf-8"}}

// DecodeText decodes UTF-8 text with a codec.
func DecodeText(ctx *codecs.Context, codec, text string) (*codecs.Document, error) {
	return ctx.DecodeAs(codec, &codecs.Entity{Kind: session.HTTP, From: session.Client, Header: utf8Header, Body: []byte(text)})
}

type predicate func(in *Input, o operand, difference *Difference) bool

func formatValues(values []string) string {
	if len(values) == 0 {
		return "nothing"
	}
	return fmt.Sprintf("%.200q", strings.Join(values, ", "))
}

// newValuesPredicate returns a predicate on the list of a field's values.
func newValuesPredicate(f *field, expected string, evaluate func(*Input, []string) bool) predicate {
	return func(in *Input, o operand, difference *Difference) bool {
		values := o.getTexts(in)
		if difference != nil {
			*difference = Difference{f.name, expected, formatValues(values)}
		}
		return evaluate(in, values)
	}
}

// newTextPredicate returns a predicate that at least one value must satisfy. An absent body is
// treated as empty.
func newTextPredicate(f *field, expected string, evaluate func(string) bool) predicate {
	return newValuesPredicate(f, expected, func(_ *Input, values []string) bool {
		return slices.ContainsFunc(values, evaluate) || f == bodyField && len(values) == 0 && evaluate("")
	})
}

var variable = regexp.MustCompile(`^\s*\{\{\s*([\pL_][\pL\d_]*)\s*\}\}\s*$`)

// compileMatch compiles m. If required is true, its equalities become index keys.
func (c *compiler) compileMatch(f *field, m rule.Match, required bool) predicate {
	predicates := c.compileTextPredicates(f, m, required)
	if m.Absent != nil {
		expected := map[bool]string{true: "nothing", false: "a value"}[*m.Absent]
		predicates = append(predicates, newValuesPredicate(f, expected, func(_ *Input, values []string) bool { return (len(values) == 0) == *m.Absent }))
	}
	if m.Count != nil {
		predicates = append(predicates, newValuesPredicate(f, fmt.Sprint(*m.Count, " values"), func(_ *Input, values []string) bool { return len(values) == *m.Count }))
	}
	if m.JSON != "" {
		predicates = append(predicates, c.compileDocument(f, "json", string(m.JSON), m, required))
	}
	if m.XML != "" {
		predicates = append(predicates, c.compileDocument(f, "xml", m.XML, m, required))
	}
	if m.Select != "" {
		predicates = append(predicates, c.compileSelection(f, m, required))
	}
	if m.JSONPath != "" {
		predicates = append(predicates, c.compileJSONPath(f, m, required))
	}
	if m.Schema != "" {
		predicates = append(predicates, c.compileSchema(f, m.Schema))
	}
	if m.Time != nil {
		predicates = append(predicates, c.compileTime(f, *m.Time))
	}
	for _, each := range m.All {
		predicates = append(predicates, c.compileMatch(f, each, required))
	}
	if m.Not != nil {
		inner := c.compileMatch(f, *m.Not, false)
		predicates = append(predicates, func(in *Input, o operand, difference *Difference) bool {
			matched := inner(in, o, difference)
			if difference != nil {
				difference.Field, difference.Expected = f.name, "not "+difference.Expected
			}
			return !matched
		})
	}
	if len(m.Any) > 0 {
		var choices []predicate
		for _, each := range m.Any {
			choices = append(choices, c.compileMatch(f, each, false))
		}
		predicates = append(predicates, func(in *Input, o operand, difference *Difference) bool {
			return slices.ContainsFunc(choices, func(t predicate) bool { return t(in, o, difference) })
		})
	}
	if len(predicates) == 0 {
		c.fail(f.name, errors.New("empty match: expected a value, or one of equals, contains, matches and absent"))
	} else if len(predicates) == 1 {
		return predicates[0]
	}
	return func(in *Input, o operand, difference *Difference) bool {
		return !slices.ContainsFunc(predicates, func(t predicate) bool { return !t(in, o, difference) })
	}
}

func (c *compiler) compileTextPredicates(f *field, m rule.Match, required bool) (predicates []predicate) {
	equal := func(expected string) {
		evaluate := func(text string) bool { return text == expected }
		if m.IgnoreCase {
			evaluate = func(text string) bool { return strings.EqualFold(text, expected) }
		} else if required {
			c.keys = append(c.keys, key{f, expected})
		}
		predicates = append(predicates, newTextPredicate(f, formatValues([]string{expected}), evaluate))
	}
	if name := variable.FindStringSubmatch(m.Is); name != nil {
		slot := c.scope.Var(name[1])
		predicates = append(predicates, newValuesPredicate(f, "a value", func(in *Input, values []string) bool {
			if len(values) > 0 {
				in.Env.SetString(slot, values[0])
			}
			return len(values) > 0
		}))
	} else if strings.Contains(m.Is, "{{") {
		c.fail(f.name, errPartial)
	} else if m.Is != "" {
		equal(m.Is)
	}
	if m.Equals != nil {
		equal(*m.Equals)
	}
	if m.Contains != "" {
		fold := func(text string) string { return text }
		if m.IgnoreCase {
			fold = strings.ToLower
		}
		predicates = append(predicates, newTextPredicate(f, "text with "+strconv.Quote(m.Contains), func(text string) bool { return strings.Contains(fold(text), fold(m.Contains)) }))
	}
	if m.Matches != "" {
		predicates = append(predicates, c.compileRegexp(f, m, required))
	}
	if m.Base64 != "" {
		expected, err := base64.StdEncoding.DecodeString(m.Base64)
		c.fail(f.name, err)
		predicates = append(predicates, newValuesPredicate(f, fmt.Sprint(len(expected), " specific bytes"), func(in *Input, values []string) bool {
			return f == bodyField && bytes.Equal(in.Entity.Body, expected) || slices.Contains(values, string(expected))
		}))
	}
	return predicates
}

var errPartial = errors.New(`only an entire value can be a "{{ name }}"; to capture a substring, use matches with (?P<name>…)`)

func getLiteralPrefix(source string) (prefix string) {
	if re, err := regexp.Compile(strings.TrimPrefix(source, "^")); err == nil {
		prefix, _ = re.LiteralPrefix()
	}
	return prefix
}

// compileRegexp compiles a regular expression, whose named groups become variables.
func (c *compiler) compileRegexp(f *field, m rule.Match, required bool) predicate {
	if m.IgnoreCase {
		m.Matches = "(?i)" + m.Matches
	}
	re, err := pattern.CompileAnchored(m.Matches)
	if c.fail(f.name, err); err != nil {
		return nil
	}
	if required && (f == urlField || f == pathField) {
		prefix, _, _ := strings.Cut(getLiteralPrefix(m.Matches), "?")
		if parts := strings.Split(prefix, "/"); len(parts) > 2 && parts[0] == "" {
			for i, part := range parts[1 : len(parts)-1] {
				c.addSegmentKey(i, rawurl.UnescapePath(part))
			}
		}
	}
	slots := map[int]lang.Slot{}
	for group, name := range re.GroupNames() {
		if name != "" {
			slots[group] = c.scope.Var(name)
		}
	}
	expected := "a match of " + m.Matches
	if len(slots) == 0 {
		return newTextPredicate(f, expected, re.MatchString)
	}
	return newValuesPredicate(f, expected, func(in *Input, values []string) bool {
		return slices.ContainsFunc(values, func(text string) bool {
			groups := re.FindGroups(text)
			for group, slot := range slots {
				if groups != nil {
					in.Env.SetString(slot, groups[group])
				}
			}
			return groups != nil
		})
	})
}

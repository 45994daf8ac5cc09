package match

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/mock/rule"
)

// A Matcher is a compiled request pattern. It is immutable.
type Matcher struct {
	client, origin lang.Slot
	codec          string // decodes the body for this rule
	checks         []condition
	inlineChecks   [4]condition // inline storage for checks
	keys           []key        // equalities that the checks imply, for the index
}

// A condition is one test of a request. If difference is not nil, a failure is described in it.
type condition struct {
	weight   int // the distance that a failure adds, for finding the nearest rule
	evaluate func(in *Input, difference *Difference) bool
}

type key struct {
	field *field
	value string
}

// A Difference is a field in which a request does not match a pattern.
type Difference struct {
	Field, Expected, Actual string
}

// A compiler builds one matcher.
type compiler struct {
	Matcher
	context *codecs.Context
	scope   *lang.Scope
	err     error
}

func (c *compiler) fail(location string, err error) {
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("%s: %w", location, err)
	}
}

var methodName = regexp.MustCompile(`^[\w-]*$`)

// Compile compiles a request pattern, and declares the variables that it captures in scope.
func Compile(r *rule.Request, ctx *codecs.Context, scope *lang.Scope) (*Matcher, error) {
	c := &compiler{context: ctx, scope: scope}
	c.client, c.origin = scope.Var("client"), scope.Var("origin")
	c.requireEqual(socketField, r.Socket, 100)
	if !methodName.MatchString(r.Method) {
		c.fail("method", fmt.Errorf("invalid method %q: expected one method; use when for several", r.Method))
	} else if r.Method != "" && !strings.EqualFold(r.Method, "ANY") {
		c.requireEqual(methodField, strings.ToUpper(r.Method), 3)
	}
	if r.Host != "" {
		c.requireEqual(hostField, strings.ToLower(r.Host), 3)
	}
	if r.Path != "" {
		c.fail("path", c.compilePath(r.Path))
	}
	if r.URL != nil {
		c.compileField(urlField, *r.URL)
	}
	c.compileFields(r.Query, newQueryField)
	c.compileFields(r.Headers, newHeaderField)
	c.compileFields(r.Cookies, newCookieField)
	c.compileFields(r.Form, func(name string) *field {
		c.codec = "form"
		return newLeafField("form", []string{name}, func(text string) string { return text })
	})
	if r.JSON != "" || r.XML != "" {
		c.compileField(bodyField, rule.Match{JSON: r.JSON, XML: r.XML})
	}
	if r.Decoded != "" {
		c.fail("decoded", c.compileDecoded(r.Decoded))
	}
	if r.Body != nil {
		c.compileField(bodyField, *r.Body)
	}
	c.compileFields(r.At, func(path string) *field {
		f, err := newPathField(path, c.codec)
		if err == nil && !strings.Contains(path, "request") && !strings.Contains(path, "//") {
			err = fmt.Errorf("%s selects nothing; expected a path that begins with request/, such as request/body/id", path)
		}
		c.fail("at", err)
		return f
	})
	for _, part := range r.Parts {
		c.compilePart(part)
	}
	if r.When != "" {
		c.fail("when", c.compileWhen(r.When))
	}
	// The copy releases the compiler and keeps the matcher in one allocation: with thousands of rules,
	// each additional allocation is a cache miss.
	m := new(c.Matcher)
	if len(m.checks) <= len(m.inlineChecks) {
		m.checks = m.inlineChecks[:copy(m.inlineChecks[:], m.checks)]
	}
	return m, c.err
}

func (c *compiler) compileFields(matches map[string]rule.Match, newField func(string) *field) {
	for _, name := range slices.Sorted(maps.Keys(matches)) {
		c.compileField(newField(name), matches[name])
	}
}

func (c *compiler) requireEqual(f *field, expected string, weight int) {
	c.keys = append(c.keys, key{f, expected})
	if shared, ok := commonConditions[key{f, expected}]; ok {
		c.checks = append(c.checks, condition{weight, shared})
	} else {
		c.checks = append(c.checks, condition{weight, newEqualityCheck(f, expected)})
	}
}

// commonConditions are shared by all rules, so that they remain in the CPU cache.
var commonConditions = func() map[key]func(*Input, *Difference) bool {
	checks := map[key]func(*Input, *Difference) bool{{socketField, ""}: newEqualityCheck(socketField, "")}
	for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
		checks[key{methodField, method}] = newEqualityCheck(methodField, method)
	}
	return checks
}()

func newEqualityCheck(f *field, expected string) func(*Input, *Difference) bool {
	return func(in *Input, difference *Difference) bool {
		return withValues(f, in, func(values []string) bool {
			if difference != nil {
				*difference = Difference{f.name, strconv.Quote(expected), formatValues(values)}
			}
			return slices.Contains(values, expected)
		})
	}
}

func (c *compiler) compileField(f *field, m rule.Match) {
	weight := 2
	if f == pathField || f == urlField {
		weight = 8
	}
	t := c.compileMatch(f, m, true)
	if f == bodyField {
		// Structural predicates do not need the body as text.
		c.checks = append(c.checks, condition{weight, func(in *Input, difference *Difference) bool { return t(in, operand{body: true}, difference) }})
		return
	}
	c.checks = append(c.checks, condition{weight, func(in *Input, difference *Difference) bool {
		return withValues(f, in, func(values []string) bool { return t(in, operand{values: values}, difference) })
	}})
}

// TrimCondition returns the expression in text, without optional enclosing braces.
func TrimCondition(text string) string {
	if inner, ok := strings.CutPrefix(strings.TrimSpace(text), "{{"); ok {
		return strings.TrimSuffix(inner, "}}")
	}
	return text
}

func (c *compiler) compileWhen(source string) error {
	x, err := c.scope.Expr(TrimCondition(source))
	c.checks = append(c.checks, condition{1, func(in *Input, difference *Difference) bool {
		ok, err := x.Bool(&in.Env)
		if difference != nil {
			if *difference = (Difference{"when", source, "false"}); err != nil {
				difference.Actual = "an error"
			}
		}
		return ok && err == nil
	}})
	return err
}

// newSegmentField returns the field of the path segment at a zero-based index.
func newSegmentField(index int) *field {
	return &field{name: "segment " + strconv.Itoa(index), values: func(dst []string, in *Input) []string {
		rest, ok := strings.CutPrefix(in.path, "/")
		for i := 0; i < index && ok; i++ {
			_, rest, ok = strings.Cut(rest, "/")
		}
		if segment, _, _ := strings.Cut(rest, "/"); ok {
			dst = append(dst, rawurl.UnescapePath(segment))
		}
		return dst
	}}
}

var (
	firstSegments = []*field{newSegmentField(0), newSegmentField(1), newSegmentField(2), newSegmentField(3), newSegmentField(4), newSegmentField(5)}
	segmentName   = regexp.MustCompile(`^([^{}]*)\{\{?\s*([\pL_][\pL\d_.-]*)\s*\}\}?([^{}]*)$`)
)

func (c *compiler) addSegmentKey(index int, text string) {
	if index < len(firstSegments) {
		c.keys = append(c.keys, key{firstSegments[index], text})
	} else {
		c.keys = append(c.keys, key{newSegmentField(index), text})
	}
}

// A segmentPattern is literal text or, if wildcard is set, a prefix and a suffix.
type segmentPattern struct {
	text, suffix string
	wildcard     bool
	slot         lang.Slot // -1 for none
}

func (c *compiler) compilePath(template string) error {
	switch {
	case strings.Contains(template, "://"):
		return errors.New("expected a path without an origin; put the host under host")
	case strings.Contains(template, "?"):
		return errors.New("expected a path without a query; put the query under query, or use url")
	}
	parts := strings.Split(strings.TrimPrefix(template, "/"), "/")
	more := parts[len(parts)-1] == "**"
	if more {
		parts = parts[:len(parts)-1]
	}
	segments := make([]segmentPattern, len(parts))
	for i, part := range parts {
		if before, after, ok := strings.Cut(part, "*"); ok && !strings.Contains(after, "*") {
			segments[i] = segmentPattern{before, after, true, -1}
		} else if m := segmentName.FindStringSubmatch(part); m != nil {
			segments[i] = segmentPattern{m[1], m[3], true, c.scope.Var(m[2])}
		} else if strings.ContainsAny(part, "*{}") {
			return fmt.Errorf("%q: a segment can have at most one {name} or *, and ** must be last", part)
		} else {
			segments[i].text = intern(rawurl.UnescapePath(part))
			c.addSegmentKey(i, segments[i].text)
		}
	}
	// Fast path: a path without wildcards is almost always sent exactly as written.
	exact := ""
	if !more && !slices.ContainsFunc(segments, func(s segmentPattern) bool { return s.wildcard }) {
		exact = intern("/" + strings.Join(parts, "/"))
	}
	c.checks = append(c.checks, condition{8, func(in *Input, difference *Difference) bool {
		if difference != nil {
			*difference = Difference{"path", strconv.Quote(template), strconv.Quote(in.path)}
		}
		if exact != "" && in.path == exact {
			return true
		}
		rest, left := strings.CutPrefix(in.path, "/")
		for i := range segments {
			if !left {
				return false
			}
			var part string
			if part, rest, left = strings.Cut(rest, "/"); !segments[i].matches(rawurl.UnescapePath(part), &in.Env) {
				return false
			}
		}
		return more || !left
	}})
	return nil
}

// intern makes equal strings of different rules share memory.
func intern(text string) string { return unique.Make(text).Value() }

func (s *segmentPattern) matches(part string, env *lang.Env) bool {
	if !s.wildcard {
		return part == s.text
	}
	part, begins := strings.CutPrefix(part, s.text)
	part, ends := strings.CutSuffix(part, s.suffix)
	if s.slot >= 0 {
		env.SetString(s.slot, part)
	}
	return begins && ends && part != ""
}

// Match reports whether the request matches. On success the rule's variables are set, and paths
// decode the body with the rule's codec.
func (m *Matcher) Match(in *Input) bool {
	m.resetVariables(in)
	for i := range m.checks {
		if !m.checks[i].evaluate(in, nil) {
			return false
		}
	}
	return true
}

func (m *Matcher) resetVariables(in *Input) {
	in.UseCodec(m.codec)
	in.Env.Clear()
	in.Env.SetString(m.client, in.endpoints.Client)
	in.Env.SetString(m.origin, in.Entity.Origin)
}

// FindNearest returns the index of the matcher nearest to a request, or -1, and the first field
// that differs. The difference is empty if that matcher matches.
func FindNearest(matchers []*Matcher, in *Input) (best int, difference Difference) {
	best, minDistance, closeness, compared := -1, 100, 0, 0
	for i, m := range matchers {
		m.resetVariables(in)
		distance, first := 0, -1
		for j := 0; j < len(m.checks) && distance <= minDistance; j++ {
			if !m.checks[j].evaluate(in, nil) {
				if distance += m.checks[j].weight; first < 0 {
					first = j
				}
			}
		}
		if distance < minDistance {
			compared, closeness = 0, -1
		}
		// Describing a difference is slow, so only the first 200 ties are compared.
		if compared++; distance > minDistance || distance >= 100 || compared > 200 {
			continue
		}
		var d Difference
		if first >= 0 {
			m.checks[first].evaluate(in, &d)
		}
		near := 100 * m.countSatisfiedKeys(in)
		for i := 0; i < min(len(d.Expected), len(d.Actual), 99) && d.Expected[i] == d.Actual[i]; i++ {
			near++
		}
		if near > closeness {
			best, minDistance, closeness, difference = i, distance, near, d
		}
	}
	return best, difference
}

// maxCountedKeys keeps countSatisfiedKeys linear: each key in an array reads all of its items.
const maxCountedKeys = 16

func (m *Matcher) countSatisfiedKeys(in *Input) (count int) {
	for _, k := range m.keys[:min(len(m.keys), maxCountedKeys)] {
		if withValues(k.field, in, func(values []string) bool { return slices.Contains(values, k.value) }) {
			count++
		}
	}
	return count
}

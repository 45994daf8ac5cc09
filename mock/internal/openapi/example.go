package openapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// maxGeneratedValues bounds one example, which shared schemas can otherwise grow exponentially.
const maxGeneratedValues = 2000

// A generator builds the example of one response.
type generator struct {
	path        string                    // whose parameters the example repeats
	isActive    map[*openapi3.Schema]bool // detects recursive schemas
	valueCount  int
	hasTemplate bool
}

var formatExamples = map[string]any{
	"uuid": template("{{ uuid() }}"), "date-time": template("{{ now() }}"), "date": template("{{ date() }}"),
	"email": "user@example.com", "uri": "https://example.com/", "url": "https://example.com/", "hostname": "example.com",
	"ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "byte": "c3RyaW5n", "time": "12:00:00Z",
}

func (g *generator) chooseExample(example any, examples openapi3.Examples, schema *openapi3.SchemaRef) any {
	for _, name := range slices.Sorted(maps.Keys(examples)) {
		if example == nil && examples[name] != nil && examples[name].Value != nil {
			example = examples[name].Value.Value
		}
	}
	if example != nil {
		return example
	}
	return g.generate("", schema)
}

// generate returns a value of a schema, or nil at a recursive reference. name is the property's.
func (g *generator) generate(name string, reference *openapi3.SchemaRef) any {
	if g.valueCount++; reference == nil || reference.Value == nil || g.isActive[reference.Value] || g.valueCount > maxGeneratedValues {
		return nil
	}
	s := reference.Value
	g.isActive[s] = true
	defer delete(g.isActive, s)
	isNumeric := s.Type.Includes("integer") || s.Type.Includes("number")
	if name != "" && len(g.isActive) == 2 && strings.Contains(g.path, "{"+name+"}") && (isNumeric || s.Type.Includes("string")) {
		if g.hasTemplate = true; isNumeric {
			return template("{{ " + name + " matches '^[0-9]+$' ? number(" + name + ") : 0 }}")
		}
		return template("{{ " + name + " }}")
	}
	for _, value := range slices.Concat([]any{s.Example, s.Const}, s.Examples, []any{s.Default}, s.Enum) {
		if value != nil {
			return value
		}
	}
	alternatives := slices.Concat(s.OneOf, s.AnyOf)
	switch {
	case len(s.Properties)+len(s.AllOf)+len(alternatives) > 0 || s.Type.Includes("object"):
		return g.generateObject(s, slices.Concat(s.AllOf, alternatives[:min(1, len(alternatives))]))
	case s.Items != nil:
		if item := g.generate("", s.Items); item != nil {
			return slices.Repeat([]any{item}, int(min(max(1, s.MinItems), 10)))
		}
		return []any{}
	case isNumeric && s.Min != nil:
		return *s.Min
	case isNumeric && s.Max != nil:
		return min(*s.Max, 1)
	case isNumeric:
		return 1
	case s.Type.Includes("boolean"):
		return true
	case formatExamples[s.Format] != nil:
		_, isTemplate := formatExamples[s.Format].(template)
		g.hasTemplate = g.hasTemplate || isTemplate
		return formatExamples[s.Format]
	}
	return "string"
}

// generateObject merges the properties of s and of its parts. A part that is not an object is the result.
func (g *generator) generateObject(s *openapi3.Schema, parts openapi3.SchemaRefs) any {
	object := map[string]any{}
	for _, part := range parts {
		value := g.generate("", part)
		members, isObject := value.(map[string]any)
		if !isObject && value != nil {
			return value
		}
		maps.Copy(object, members)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if property := s.Properties[name]; property != nil && property.Value != nil && !property.Value.WriteOnly {
			if value := g.generate(name, property); value != nil {
				object[name] = value
			}
		}
	}
	return object
}

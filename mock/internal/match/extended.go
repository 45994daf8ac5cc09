package match

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/reprise/reprise/codecs"
	jsoncodec "github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/mock/internal/javatime"
	"github.com/reprise/reprise/mock/internal/jsonpath"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/session"
)

// compileJSONPath follows WireMock: the items of a selected array are tested one by one, unless
// the nested match is a JSON pattern. Without a nested match, the result must not be empty.
func (c *compiler) compileJSONPath(f *field, m rule.Match, required bool) predicate {
	path, err := jsonpath.Compile(m.JSONPath)
	c.fail(f.name, err)
	value := cmp.Or(m.Value, &rule.Match{Absent: new(false)})
	isWhole := value.JSON != "" || value.Schema != ""
	return c.compileNested(f, m.JSONPath, fmt.Sprint("jsonPath", isWhole), *value, required, true, func(dst []string, in *Input, o operand) []string {
		for _, d := range o.decodeAll(in, "json", nil) {
			result := path.Evaluate(d.Root)
			items, kind := []*codecs.Node{result}, jsonpath.GetType(result)
			switch {
			case kind == "" || kind == "null" || kind == "object" && m.Value == nil && len(result.Children) == 0:
				continue
			case kind == "array" && !isWhole:
				items = result.Children
			}
			for _, item := range items {
				if jsonpath.GetType(item) == "string" {
					dst = append(dst, item.Text)
				} else {
					dst = append(dst, string(jsoncodec.Append(nil, item)))
				}
			}
		}
		return dst
	})
}

func (c *compiler) compileSchema(f *field, source rule.JSON) predicate {
	const location = "urn:reprise:schema"
	schemas := jsonschema.NewCompiler()
	schemas.UseLoader(jsonschema.SchemeURLLoader{}) // a $ref reads no file and no URL
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(source)))
	if err == nil {
		err = schemas.AddResource(location, document)
	}
	var schema *jsonschema.Schema
	if err == nil {
		schema, err = schemas.Compile(location)
	}
	c.fail(f.name, err)
	return newTextPredicate(f, "JSON that satisfies the schema", func(text string) bool {
		instance, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil || f != bodyField && schema.Validate(text) == nil { // a parameter is not quoted
			instance = text
		}
		return schema.Validate(instance) == nil
	})
}

// resolveTime evaluates a date, or "now" with an optional offset.
func resolveTime(text, truncation string) (time.Time, error) {
	t, err := javatime.Parse(text, "")
	if offset, isRelative := strings.CutPrefix(text, "now"); isRelative {
		t, err = javatime.AddOffset(time.Now().UTC(), offset)
	}
	if err != nil {
		return t, err
	}
	return javatime.Truncate(t, truncation)
}

func (c *compiler) compileTime(f *field, m rule.TimeMatch) predicate {
	bounds, description := [3]string{m.Before, m.Equals, m.After}, "a time"
	for i, bound := range bounds {
		if bound != "" {
			_, err := resolveTime(bound, m.TruncateExpected)
			c.fail(f.name, err)
			description += []string{" before ", " equal to ", " after "}[i] + bound
		}
	}
	_, err := javatime.Truncate(time.Time{}, m.TruncateActual)
	c.fail(f.name, err)
	return newTextPredicate(f, description, func(text string) bool {
		actual, err := javatime.Parse(text, m.Format)
		actual, _ = javatime.Truncate(actual, m.TruncateActual) // validated above
		for i, bound := range bounds {
			if expected, _ := resolveTime(bound, m.TruncateExpected); bound != "" && actual.Compare(expected) != i-1 {
				return false
			}
		}
		return err == nil
	})
}

// A Part is one part of a multipart request body.
type Part struct {
	Name string
	*codecs.Entity
}

// ListParts returns the well-formed parts of a multipart body.
func (in *Input) ListParts() (parts []Part) {
	media, parameters, _ := mime.ParseMediaType(in.Entity.Header.Get("Content-Type"))
	if !strings.HasPrefix(media, "multipart/") {
		return nil
	}
	for reader := multipart.NewReader(bytes.NewReader(in.Entity.Body), parameters["boundary"]); ; {
		part, err := reader.NextPart()
		if err != nil {
			return parts
		}
		e := &codecs.Entity{Kind: session.HTTP, From: session.Client}
		if e.Body, err = io.ReadAll(part); err != nil {
			return parts
		}
		for name, values := range part.Header {
			for _, value := range values {
				e.Header = append(e.Header, session.Field{Name: name, Value: value})
			}
		}
		parts = append(parts, Part{part.FormName(), e})
	}
}

func (c *compiler) compilePart(p rule.Part) {
	matcher, err := Compile(&rule.Request{Headers: p.Headers, Body: p.Body}, c.context, c.scope)
	c.fail("parts", err)
	c.checks = append(c.checks, condition{2, func(in *Input, difference *Difference) bool {
		parts := in.ListParts()
		count := len(parts)
		if difference != nil {
			*difference = Difference{"parts", strings.TrimSpace("a matching part " + p.Name), fmt.Sprint(count, " parts")}
		}
		parts = slices.DeleteFunc(parts, func(part Part) bool {
			partInput := &Input{Context: in.Context}
			partInput.Reset(part.Entity, in.endpoints)
			return p.Name != "" && part.Name != p.Name || !matcher.Match(partInput)
		})
		return len(parts) > 0 && (!p.Every || len(parts) == count)
	}})
}

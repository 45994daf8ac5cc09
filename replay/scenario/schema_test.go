package scenario

import (
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write scenario.schema.json from the structs")

type schema = map[string]any

// readFieldDocs returns the comment of each field, by "Type.Field".
func readFieldDocs(t *testing.T) map[string]string {
	docs := map[string]string{}
	names, _ := filepath.Glob("*.go")
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(file) {
			if spec, ok := n.(*ast.TypeSpec); ok {
				if s, ok := spec.Type.(*ast.StructType); ok {
					for _, f := range s.Fields.List {
						if len(f.Names) > 0 {
							docs[spec.Name.Name+"."+f.Names[0].Name] = strings.Join(strings.Fields(f.Doc.Text()), " ")
						}
					}
				}
			}
		}
	}
	return docs
}

// buildSchema returns the schema of a type, and adds the structs that it refers to to defined.
func buildSchema(t reflect.Type, docs map[string]string, defined schema) schema {
	buildTypeSchema := func(t reflect.Type) schema { return buildSchema(t, docs, defined) }
	switch t {
	case reflect.TypeFor[Pairs]():
		return buildTypeSchema(reflect.TypeFor[map[string]string]())
	case reflect.TypeFor[Extracts]():
		return schema{"type": "object", "additionalProperties": schema{"anyOf": []schema{buildTypeSchema(reflect.TypeFor[[]string]()), buildTypeSchema(t.Elem())}}}
	case reflect.TypeFor[Action]():
		return schema{"enum": actions}
	case reflect.TypeFor[Duration](), reflect.TypeFor[Think]():
		return schema{"anyOf": []schema{{"type": "string"}, {"const": 0}}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return buildTypeSchema(t.Elem())
	case reflect.String:
		return schema{"type": []string{"string", "number", "boolean"}}
	case reflect.Bool:
		return schema{"type": "boolean"}
	case reflect.Int:
		return schema{"type": "integer", "minimum": 0}
	case reflect.Float64:
		return schema{"type": "number", "minimum": 0}
	case reflect.Map:
		return schema{"type": "object", "additionalProperties": buildTypeSchema(t.Elem())}
	case reflect.Slice:
		list := schema{"type": "array", "items": buildTypeSchema(t.Elem())}
		if t.Elem().Kind() == reflect.String {
			list["type"] = []string{"array", "string"}
		}
		return list
	}
	if defined[t.Name()] == nil {
		properties := schema{}
		object := schema{"type": "object", "additionalProperties": false, "properties": properties}
		if defined[t.Name()] = object; reflect.PointerTo(t).Implements(reflect.TypeFor[shorthand]()) {
			object["type"] = []string{"object", "string"}
		}
		for field := range t.Fields() {
			key := field.Tag.Get("yaml")
			if key == "" {
				continue
			}
			property := buildTypeSchema(field.Type)
			property["description"] = key + strings.TrimPrefix(docs[t.Name()+"."+field.Name], field.Name)
			properties[key] = property
		}
	}
	return schema{"$ref": "#/$defs/" + t.Name()}
}

func TestSchemaMatchesStructs(t *testing.T) {
	defined := schema{}
	root := buildSchema(reflect.TypeFor[Definition](), readFieldDocs(t), defined)
	root["$schema"], root["title"], root["$defs"] = "https://json-schema.org/draft/2020-12/schema", "Reprise scenario", defined
	expected, _ := json.MarshalIndent(root, "", "  ")
	if expected = append(expected, '\n'); *update {
		os.WriteFile("scenario.schema.json", expected, 0o644)
	} else if Schema != string(expected) {
		t.Error("scenario.schema.json is out of date; run go test ./replay/scenario -update")
	}
	manual, _ := os.ReadFile("../../docs/scenarios.md")
	fixture, _ := os.ReadFile("testdata/version1.yaml")
	for name, object := range defined {
		for key := range object.(schema)["properties"].(schema) {
			if !regexp.MustCompile(`\b`+key+`:`).Match(fixture) && !regexp.MustCompile(`\b`+key+"[:`]").Match(manual) {
				t.Errorf("key %s of %s is in neither docs/scenarios.md nor testdata/version1.yaml", key, name)
			}
		}
	}
}

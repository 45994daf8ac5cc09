// Package openapi derives mock rules from an OpenAPI 3 document.
package openapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/reprise/reprise/codecs"
	xmlcodec "github.com/reprise/reprise/codecs/xml"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/mock/rule"
)

var (
	versionKey    = regexp.MustCompile(`(?m)^\x{feff}?["']?(?:openapi|swagger)["']?\s*:|[{,]\s*"(?:openapi|swagger)"\s*:\s*"\d`)
	pathParameter = regexp.MustCompile(`\{[^{}]*\}`)
	variableName  = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)
)

// IsDocument reports whether src declares an OpenAPI or Swagger version.
func IsDocument(src []byte) bool {
	return (bytes.Contains(src, []byte("openapi")) || bytes.Contains(src, []byte("swagger"))) && versionKey.Match(src)
}

// Convert returns a rule for each operation, which responds with its first success status. Each
// other status gets a rule for requests with a header such as "Prefer: code=404". References to
// other files and URLs are errors.
func Convert(src []byte) (rules []rule.Rule, err error) {
	document, err := openapi3.NewLoader().LoadFromData(src)
	if err != nil {
		return nil, fmt.Errorf("invalid OpenAPI document: %w", err)
	}
	if !strings.HasPrefix(document.OpenAPI, "3.") {
		return nil, errors.New(`unsupported document: expected the key "openapi" with a version of 3.x; convert Swagger 2 first`)
	}
	basePath, _ := document.Servers.BasePath() // "" for an invalid server URL
	paths := document.Paths.Map()
	// A literal segment takes precedence over a parameter, and "{" sorts after path characters.
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if paths[path] == nil {
			continue
		}
		operations := paths[path].Operations()
		for _, method := range slices.Sorted(maps.Keys(operations)) {
			request := rule.Request{Method: method, Path: convertPath(strings.TrimSuffix(basePath, "/") + path)}
			rules = append(rules, convertOperation(request, operations[method])...)
		}
	}
	if len(rules) == 0 {
		return nil, errors.New("the OpenAPI document has no operation under paths")
	}
	return rules, nil
}

// convertPath replaces the parameters that a rule's path cannot capture by wildcards.
func convertPath(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		switch parameters := pathParameter.FindAllString(segment, -1); {
		case len(parameters) > 1:
			segments[i] = "*"
		case len(parameters) == 1 && !variableName.MatchString(strings.Trim(parameters[0], "{}")):
			segments[i] = strings.Replace(segment, parameters[0], "*", 1)
		}
	}
	return strings.Join(segments, "/")
}

func convertOperation(request rule.Request, operation *openapi3.Operation) (rules []rule.Rule) {
	name := cmp.Or(operation.Summary, operation.OperationID)
	main := rule.Rule{Name: name, Request: request}
	responses := operation.Responses.Map()
	for i, key := range slices.Sorted(maps.Keys(responses)) { // 2xx first, and "default" last
		status, err := strconv.Atoi(strings.ReplaceAll(strings.ToUpper(key), "X", "0"))
		if responses[key] == nil || responses[key].Value == nil || err != nil && i > 0 || err == nil && status < http.StatusOK {
			continue
		}
		response := convertResponse(cmp.Or(status, http.StatusOK), responses[key].Value, request.Path)
		if main.Response.Status == 0 {
			main.Response = response
			continue
		}
		preferred := request
		preferred.Headers = map[string]rule.Match{"Prefer": {Is: fmt.Sprint("code=", status)}}
		rules = append(rules, rule.Rule{Name: strings.TrimSpace(fmt.Sprintf("%s (%d)", cmp.Or(name, request.Path), status)), Request: preferred, Response: response})
	}
	return append(rules, main)
}

func convertResponse(status int, source *openapi3.Response, path string) rule.Response {
	response := rule.Response{Status: status}
	g := &generator{path: path, isActive: map[*openapi3.Schema]bool{}}
	for _, name := range slices.Sorted(maps.Keys(source.Headers)) {
		if header := source.Headers[name]; header != nil && header.Value != nil && !strings.HasPrefix(strings.ToLower(name), "content-") {
			if value := g.chooseExample(header.Value.Example, header.Value.Examples, header.Value.Schema); value != nil {
				response.Headers = append(response.Headers, rule.Field{Name: name, Value: formatScalar(value)})
			}
		}
	}
	mediaTypes := slices.Sorted(maps.Keys(source.Content))
	if len(mediaTypes) == 0 {
		return response
	}
	media := mediaTypes[max(0, slices.IndexFunc(mediaTypes, func(media string) bool { return strings.Contains(media, "json") }))]
	content := cmp.Or(source.Content[media], new(openapi3.MediaType))
	if !strings.Contains(media, "*") {
		response.Headers = append(response.Headers, rule.Field{Name: "Content-Type", Value: media})
	}
	value := g.chooseExample(content.Example, content.Examples, content.Schema)
	_, isText := value.(string)
	switch {
	case value == nil:
	case isText && !strings.Contains(media, "json"):
		response.Text = formatScalar(value)
	case strings.Contains(media, "xml"):
		text, _ := xmlcodec.Append(nil, codecs.Element("body", buildElements(getXMLName(content.Schema), value)[:1]...)) // empty for invalid names
		response.XML = string(text)
	default:
		text, _ := json.Marshal(value) // the value was parsed from JSON or generated
		if response.JSON = rule.JSON(text); !g.hasTemplate && strings.Contains(string(text), "{{") {
			response.Template = new(false)
		}
	}
	return response
}

// A template is generated text that contains an expression.
type template string

func formatScalar(value any) string {
	if text, ok := value.(template); ok {
		return string(text)
	}
	return lang.Quote(lang.Text(value))
}

func getXMLName(schema *openapi3.SchemaRef) string {
	if schema != nil && schema.Value != nil && schema.Value.XML != nil && schema.Value.XML.Name != "" {
		return schema.Value.XML.Name
	} else if schema != nil && schema.Ref != "" {
		return schema.Ref[strings.LastIndexByte(schema.Ref, '/')+1:]
	}
	return "response"
}

// buildElements returns at least one element.
func buildElements(name string, value any) (elements []*codecs.Node) {
	element := codecs.Element(name)
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			elements = append(elements, buildElements(name, item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			element.Add(buildElements(key, value[key])...)
		}
	default:
		element.Text = formatScalar(value)
	}
	if elements == nil {
		return []*codecs.Node{element}
	}
	return elements
}

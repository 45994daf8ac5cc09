package handlebars

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/mock/internal/match"
)

// A Request is the input of a template.
type Request struct {
	*match.Input
	PathTemplate string       // names the path segments, as in /orders/{id}
	Parameters   *codecs.Node // the stub's transformerParameters; may be nil
}

// groupValues returns an object with a multiValue for each distinct name among the children of parent.
func groupValues(parent *codecs.Node) object {
	o := object{members: map[string]value{}}
	for _, child := range parent.Children {
		values, _ := o.members[child.Name].(multiValue)
		o.members[child.Name] = append(values, child.Text)
	}
	return o
}

// newModel returns WireMock's template model.
func (r *Request) newModel() value {
	e, view := r.Entity, codecs.BuildView(r.Entity, nil)
	rawPath, _, _ := strings.Cut(e.Target, "?")
	path := object{text: rawurl.UnescapePath(rawPath), members: map[string]value{}, items: list{}}
	names := strings.Split(strings.TrimPrefix(r.PathTemplate, "/"), "/")
	for i, segment := range strings.Split(strings.TrimPrefix(rawPath, "/"), "/") {
		segment = rawurl.UnescapePath(segment)
		if path.items = append(path.items, segment); i < len(names) && strings.HasPrefix(names[i], "{") {
			path.members[strings.Trim(names[i], "{}")] = segment
		}
	}
	headers := new(codecs.Node)
	for _, f := range e.Header {
		headers.Add(codecs.Leaf(f.Name, f.Value))
	}
	origin, _ := netio.ParseOrigin(e.Origin) // an invalid Host header gives empty values
	parts := object{members: map[string]value{}}
	for _, part := range r.ListParts() {
		parts.members[part.Name] = object{members: map[string]value{
			"name": part.Name, "body": string(part.Body), "bodyAsBase64": base64.StdEncoding.EncodeToString(part.Body),
			"headers": groupValues(codecs.BuildView(part.Entity, nil).FindChild("header")),
		}}
	}
	request := object{members: map[string]value{
		"id": uuid.NewString(), "method": object{text: e.Method}, "url": e.Target, "path": path, "pathSegments": path, "baseUrl": e.Origin,
		"scheme": origin.Scheme, "host": origin.Host, "port": number(cmp.Or(origin.Port, "0")),
		"query": groupValues(view.FindChild("query")), "headers": groupValues(headers), "cookies": groupValues(view.FindChild("cookie")),
		"body": r.GetText(), "bodyAsBase64": base64.StdEncoding.EncodeToString(e.Body), "clientIp": r.GetClient(),
		"parts": parts, "multipart": len(parts.members) > 0,
	}}
	requestLine := object{members: map[string]value{}}
	for _, name := range []string{"method", "path", "pathSegments", "baseUrl", "scheme", "host", "port", "query"} {
		requestLine.members[name] = request.members[name]
	}
	request.members["requestLine"] = requestLine
	return object{members: map[string]value{"request": request, "originalRequest": request, "parameters": fromJSON(r.Parameters)}}
}

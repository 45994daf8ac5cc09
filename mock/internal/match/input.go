// Package match compiles the request patterns of rules, indexes them, and explains mismatches.
package match

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/rawurl"
)

// An Input is a request that is decoded lazily and at most once per codec. It is reusable, and not
// safe for concurrent use.
type Input struct {
	Env     lang.Env // receives the variables of a successful matcher
	Context *codecs.Context
	Entity  *codecs.Entity

	endpoints   Endpoints
	path, query string
	codec       string
	subject     lang.Subject
	documents   []document
	values      []string // a stack, because lookups nest
	found       []int32
}

type document struct {
	requestedCodec string
	*codecs.Document
}

// Endpoints identifies the client and the destination of a request.
type Endpoints struct {
	Client       string
	Host, Socket string // only one is set
}

// Reset prepares the input for another request or socket message.
func (in *Input) Reset(e *codecs.Entity, at Endpoints) {
	in.Entity, in.endpoints, in.codec = e, at, ""
	in.path, in.query, _ = strings.Cut(e.Target, "?")
	in.subject.Reset(in.Context, e)
	clear(in.documents)
	in.Env.Request, in.Env.Host, in.documents = &in.subject, in, in.documents[:0]
}

// Document returns the body decoded by codec regardless of its Content-Type, or nil. An empty
// codec selects the one that the binder chooses.
func (in *Input) Document(codec string) *codecs.Document {
	for _, d := range in.documents {
		if d.requestedCodec == codec {
			return d.Document
		}
	}
	// A body that does not decode matches no field.
	d := in.Entity.Decoded
	switch {
	case len(in.Entity.Body) == 0, d != nil && (d.Codec == codec || codec == ""):
	case codec == "":
		d, _ = in.Context.Decode(in.Entity)
	case codec == "form" && strings.HasPrefix(in.Entity.Header.MediaType(), "multipart/"):
		d = in.Document("")
	default:
		// A JSON pattern also matches binary formats with the same data model.
		if d, _ = in.Context.DecodeAs(codec, in.Entity); d == nil && codec == "json" {
			if d = in.Document(""); d != nil && slices.Contains([]string{"form", "multipart", "xml", "html", "text"}, d.Codec) {
				d = nil
			}
		}
	}
	in.documents = append(in.documents, document{codec, d})
	return d
}

// UseCodec makes paths decode the body with codec or, if it is empty, with the binder's choice.
func (in *Input) UseCodec(codec string) {
	if codec != in.codec {
		if in.subject.Reset(in.Context, in.Entity); codec != "" {
			in.subject.Use(in.Document(codec))
		}
		in.codec = codec
	}
}

// ClearDocuments discards the decoded forms of the request, after its charset has changed.
func (in *Input) ClearDocuments() { in.Reset(in.Entity, in.endpoints) }

// GetText returns the body, decompressed and in UTF-8.
func (in *Input) GetText() string { return string(in.subject.Text()) }

// GetClient returns the client's IP address.
func (in *Input) GetClient() string { return in.endpoints.Client }

// A field is a part of a request, which can have any number of values.
type field struct {
	name   string // equal for fields that read the same part
	values func(dst []string, in *Input) []string
	codec  string // decodes the body, for a field in the body
}

// withValues calls use with the values of f, which are valid until it returns.
func withValues[T any](f *field, in *Input, use func([]string) T) T {
	base := len(in.values)
	in.values = f.values(in.values, in)
	result := use(in.values[base:])
	in.values = in.values[:base]
	return result
}

func newSingleValueField(name string, value func(*Input) string) *field {
	return &field{name: name, values: func(dst []string, in *Input) []string { return append(dst, value(in)) }}
}

var (
	methodField = newSingleValueField("method", func(in *Input) string { return in.Entity.Method })
	socketField = newSingleValueField("socket", func(in *Input) string { return in.endpoints.Socket })
	urlField    = &field{name: "url", values: func(dst []string, in *Input) []string {
		if in.query == "" && in.path != in.Entity.Target { // an empty query is the same as none
			dst = append(dst, in.path)
		}
		return append(dst, in.Entity.Target)
	}}
	pathField = newSingleValueField("path", func(in *Input) string { return in.path })
	bodyField = &field{name: "body", codec: "text", values: func(dst []string, in *Input) []string {
		return append(dst, in.GetText())
	}}
	hostField = &field{name: "host", values: func(dst []string, in *Input) []string {
		if i := strings.LastIndexByte(in.endpoints.Host, ':'); i > strings.LastIndexByte(in.endpoints.Host, ']') {
			dst = append(dst, in.endpoints.Host[:i])
		}
		return append(dst, in.endpoints.Host)
	}}
)

func newQueryField(name string) *field {
	return &field{name: "query/" + name, values: func(dst []string, in *Input) []string {
		for pair := range strings.SplitSeq(in.query, "&") {
			if key, value, _ := strings.Cut(pair, "="); pair != "" && rawurl.UnescapeQuery(key) == name {
				dst = append(dst, rawurl.UnescapeQuery(value))
			}
		}
		return dst
	}}
}

func newHeaderField(name string) *field {
	return &field{name: "header/" + strings.ToLower(name), values: func(dst []string, in *Input) []string {
		for _, f := range in.Entity.Header {
			if f.Is(name) {
				dst = append(dst, f.Value)
			}
		}
		return dst
	}}
}

func newCookieField(name string) *field {
	return &field{name: "cookie/" + name, values: func(dst []string, in *Input) []string {
		for key, value := range in.Entity.Cookies() {
			if key != name {
				continue
			}
			if dst = append(dst, value); len(value) > 1 && value[0] == '"' {
				dst = append(dst, strings.Trim(value, `"`))
			}
		}
		return dst
	}}
}

// newLeafField returns the field of the leaves at a path of local names.
func newLeafField(codec string, names []string, normalize func(string) string) *field {
	var collect func(dst []string, n *codecs.Node, names []string) []string
	collect = func(dst []string, n *codecs.Node, names []string) []string {
		if len(names) == 0 {
			return append(dst, normalize(n.Value()))
		}
		if name, ok := strings.CutPrefix(names[0], "\x00"); ok {
			return append(dst, normalize(n.Attr(name)))
		}
		for _, child := range n.Children {
			if !child.IsText && (child.Name == names[0] || codec == "xml" && LocalName(child.Name) == names[0]) {
				dst = collect(dst, child, names[1:])
			}
		}
		return dst
	}
	return &field{name: "body/" + strings.Join(names, "/"), codec: codec, values: func(dst []string, in *Input) []string {
		if d := in.Document(codec); d != nil {
			dst = collect(dst, d.Root, names)
		}
		return dst
	}}
}

// newPathField returns the field of a path expression, evaluated on the body as codec decodes it.
func newPathField(source, codec string) (*field, error) {
	switch source {
	case "request/path":
		return pathField, nil
	case "request/url":
		return urlField, nil
	case "request/method":
		return methodField, nil
	case "request/client":
		return newSingleValueField("client", (*Input).GetClient), nil
	case "request/scheme", "request/host", "request/port":
		return newSingleValueField(source, func(in *Input) string {
			origin, _ := netio.ParseOrigin(in.Entity.Origin) // an invalid Host header gives empty values
			return map[string]string{"request/scheme": origin.Scheme, "request/host": origin.Host, "request/port": origin.Port}[source]
		}), nil
	}
	p, err := lang.ParsePath(source)
	return &field{name: source, codec: codec, values: func(dst []string, in *Input) []string {
		in.UseCodec(codec)
		return append(dst, p.All(&in.subject)...)
	}}, err
}

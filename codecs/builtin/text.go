package builtin

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/codecs/xml"
	"github.com/reprise/reprise/internal/formats/base64"
	"github.com/reprise/reprise/internal/formats/binary"
	"github.com/reprise/reprise/internal/formats/form"
	"github.com/reprise/reprise/internal/formats/html"
	"github.com/reprise/reprise/internal/formats/jwt"
	"github.com/reprise/reprise/internal/formats/multipart"
	"github.com/reprise/reprise/internal/formats/rsc"
	"github.com/reprise/reprise/internal/formats/script"
	"github.com/reprise/reprise/internal/formats/sse"
	"github.com/reprise/reprise/internal/formats/text"
	"github.com/reprise/reprise/internal/formats/url"
	"github.com/reprise/reprise/session"
)

// bindText binds the text formats in ascending order of precedence.
func bindText(b *codecs.Binder) {
	b.Bind("url", codecs.Never, url.Codec{})
	b.Bind("base64", codecs.Never, base64.Codec{})
	b.Bind("binary", isUntyped.And(hasContent(binary.Sniff)), binary.Codec{})
	b.Bind("text", hasMediaType("text/*", "application/graphql").Or(isScript, isText, isUntyped.And(hasContent(text.Sniff))), text.Codec{})
	b.WhenEntity(codecs.TCP.And(hasContent(text.Sniff), hasContent(binary.IsFramed))).DecodeWith("binary", binary.Codec{})
	bindSniffed(b)
	b.Bind("script", isScript.And(hasContent(isSmall)), script.Codec{})
	b.Bind("jwt", hasMediaType("application/jwt", "*+jwt"), jwt.Codec{})
	b.Bind("multipart", hasMediaType("multipart/*"), multipart.Codec{})
	b.Bind("form", hasMediaType(formType).Or(isUntyped.And(codecs.Request, hasContent(form.Sniff))), form.Codec{})
	b.Bind("xml", isXML.Or(hasGenericType.And(hasContent(xml.Sniff))), xml.Codec{})
	b.Bind("html", hasMediaType("text/html", "application/xhtml+xml").Or(isUntyped.And(hasContent(html.Sniff))), html.Codec{})
	b.Bind("json", isJSON.Or(hasGenericType.Or(isScript, hasMediaType("text/html")).And(hasContent(json.Sniff))), json.Codec{})
	b.Bind("ndjson", isLines.Or(hasGenericType.Or(isJSON).And(hasContent(json.SniffLines))), json.Lines{})
	b.Bind("rsc", hasMediaType("text/x-component").And(hasContent(rsc.Sniff)), rsc.Codec{})
	b.Bind("rsc-page", codecs.Never, rsc.Page{})
	b.Bind("sse", hasMediaType("text/event-stream").Or(isEvent), sse.Codec{})
}

// maxScriptSize is the size above which a script is assumed to be a library and is decoded as
// text. The script codec accepts any size when it is selected by name.
const maxScriptSize = 64 << 10

func isSmall(script []byte) bool { return len(script) <= maxScriptSize }

func isEvent(e *codecs.Entity) bool { return e.Kind == session.SSE && e.Type != "" }

const formType = "application/x-www-form-urlencoded"

var (
	isJSON   = hasMediaType("application/json", "text/json", "*+json", "application/x-amz-json-*", "application/csp-report")
	isLines  = hasMediaType("application/x-ndjson", "application/ndjson", "application/jsonl", "*json-seq", "application/stream+json")
	isScript = hasMediaType("*javascript", "*ecmascript")
	isXML    = hasMediaType("application/xml", "text/xml", "*+xml").And(codecs.Not(hasMediaType("image/*")))

	// hasGenericType matches the media types that clients send for any content. For example, curl
	// sends JSON with the form media type by default.
	hasGenericType = isUntyped.Or(hasMediaType(formType))
)

// hasMediaType matches bodies with one of the media types. Messages have none.
func hasMediaType(types ...string) codecs.Predicate {
	is := codecs.ContentType(types...)
	return func(e *codecs.Entity) bool { return e.Type == "" && is(e) }
}

// isUntyped matches entities whose format can be detected only from their content.
var isUntyped codecs.Predicate = func(e *codecs.Entity) bool {
	if e.Type != "" {
		return e.Type == session.Text || e.Type == session.Binary
	}
	switch e.Header.MediaType() {
	case "", "text/plain", "application/octet-stream", "binary/octet-stream":
		return true
	}
	return false
}

func isText(e *codecs.Entity) bool { return e.Type == session.Text && e.Kind != session.TCP }

func hasContent(sniff func([]byte) bool) codecs.Predicate {
	return func(e *codecs.Entity) bool { return sniff(e.Body) }
}

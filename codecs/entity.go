package codecs

import (
	"net/http"
	"strings"

	"github.com/reprise/reprise/session"
)

// An Entity is one request, response or message, with its metadata.
type Entity struct {
	Kind    session.Kind
	From    session.Side
	Type    session.MessageType // empty for a request or a response
	Channel int                 // the ID of the exchange

	Origin, Method, Target string // of the request that began the exchange
	Status                 int    // of the response, once there is one

	// Header is the entity's header. For a message, it is the sender's handshake header.
	Header  session.Header
	Trailer session.Header
	// Handshake is the header of the response that opened a message's channel.
	Handshake session.Header

	// Body is the content as it was sent. A decoder receives it decompressed and, if the decoder is
	// Textual, in UTF-8.
	Body []byte

	// FormCharset is the request's [session.Request.FormCharset].
	FormCharset string

	// Decoded, if set, is the result of Context.Decode. It allows several readers to share one decoding,
	// which a Stateful codec requires.
	Decoded *Document

	// mediaType caches the media type while the rules are evaluated.
	mediaType      string
	isMediaTypeSet bool
}

// RequestOf returns the request of an exchange.
func RequestOf(x *session.Exchange) *Entity {
	r := &x.Request
	return &Entity{
		Kind: x.Kind, From: session.Client, Channel: x.ID,
		Origin: x.Origin, Method: r.Method, Target: r.Target,
		Header: r.Header, Trailer: r.Trailer, Body: r.Body.Data, FormCharset: r.FormCharset,
	}
}

// ResponseOf returns the response of an exchange, or nil if it has none.
func ResponseOf(x *session.Exchange) *Entity {
	r := x.Response
	if r == nil {
		return nil
	}
	e := RequestOf(x)
	e.From, e.Status, e.Header, e.Trailer, e.Body = session.Server, r.Status, r.Header, r.Trailer, r.Body.Data
	e.FormCharset = ""
	return e
}

// MessageOf returns a message of an exchange.
func MessageOf(x *session.Exchange, m *session.Message) *Entity {
	e := RequestOf(x)
	e.From, e.Type, e.Trailer, e.Body = m.From, m.Type, nil, m.Body.Data
	if x.Response != nil {
		e.Status, e.Handshake = x.Response.Status, x.Response.Header
	}
	if m.From == session.Server {
		e.Header = e.Handshake
	}
	return e
}

// QueryCharset returns the charset of the query's fields, or "" for UTF-8.
func (e *Entity) QueryCharset() string {
	if e.Method != http.MethodGet {
		return ""
	}
	return e.FormCharset
}

// URL returns the origin followed by the raw target.
func (e *Entity) URL() string { return e.Origin + e.Target }

// A Predicate matches entities. It may inspect the body, which is decompressed.
type Predicate func(*Entity) bool

// And matches if p and all the others match.
func (p Predicate) And(others ...Predicate) Predicate {
	return func(e *Entity) bool {
		matches := p(e)
		for _, q := range others {
			matches = matches && q(e)
		}
		return matches
	}
}

// Or matches if p or any of the others matches.
func (p Predicate) Or(others ...Predicate) Predicate {
	return func(e *Entity) bool {
		matches := p(e)
		for _, q := range others {
			matches = matches || q(e)
		}
		return matches
	}
}

// Not matches if p does not.
func Not(p Predicate) Predicate { return func(e *Entity) bool { return !p(e) } }

// Predicates on the transport and the direction. HTTP includes SSE and gRPC. Request and Response
// also match the messages from that side.
var (
	HTTP      Predicate = func(e *Entity) bool { return e.Kind != session.WebSocket && e.Kind != session.TCP }
	WebSocket Predicate = func(e *Entity) bool { return e.Kind == session.WebSocket }
	TCP       Predicate = func(e *Entity) bool { return e.Kind == session.TCP }
	Request   Predicate = func(e *Entity) bool { return e.From == session.Client }
	Response  Predicate = func(e *Entity) bool { return e.From == session.Server }
	// Never is the predicate of a codec that is selected only by name.
	Never Predicate = func(*Entity) bool { return false }
)

// ContentType matches any of the media types, which must be in lower case. A leading or trailing
// "*" is a wildcard, as in "*+json" and "text/*".
func ContentType(types ...string) Predicate {
	return func(e *Entity) bool {
		media := e.mediaType
		if !e.isMediaTypeSet {
			media = e.Header.MediaType()
		}
		for _, pattern := range types {
			if matchesMediaType(media, pattern) {
				return true
			}
		}
		return false
	}
}

func matchesMediaType(media, pattern string) bool {
	if suffix, ok := strings.CutPrefix(pattern, "*"); ok {
		return media != "" && strings.HasSuffix(media, suffix)
	}
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		return strings.HasPrefix(media, prefix)
	}
	return media == pattern && media != ""
}

// URLContains matches if the URL of the exchange contains text.
func URLContains(text string) Predicate {
	return func(e *Entity) bool { return strings.Contains(e.URL(), text) }
}

// HandshakeHeader matches the messages of a channel whose handshake response has the named header
// with a value that contains text.
func HandshakeHeader(name, text string) Predicate {
	return func(e *Entity) bool {
		for _, f := range e.Handshake {
			if f.Is(name) && strings.Contains(f.Value, text) {
				return true
			}
		}
		return false
	}
}

package session

import (
	"bytes"
	"io"
	"strings"
	"time"
)

// Kind is the protocol that carries the content of an exchange.
type Kind string

// The kinds of exchange.
const (
	HTTP      Kind = "http"      // a request body and a response body
	SSE       Kind = "sse"       // a request body, then one message per event
	GRPC      Kind = "grpc"      // one message per length-prefixed frame, in both directions
	WebSocket Kind = "websocket" // a handshake, then messages in both directions
	TCP       Kind = "tcp"       // messages only; Request is empty and Response nil
)

// Side identifies the sender of a request, response or message.
type Side string

// The two sides.
const (
	Client Side = "client"
	Server Side = "server"
)

// An Exchange is a request with its response, or a stream with its messages.
type Exchange struct {
	ID   int // 1-based, in order of start time
	Kind Kind
	Name string
	Conn int // the client connection that carried it

	// Origin is scheme://host[:port], without a default port. The scheme is http or
	// https, for WebSockets too, and tcp or tls for raw streams.
	Origin   string
	Request  Request
	Response *Response // nil if none was received
	Messages []Message
	Framing  string // the framing that split a TCP stream into messages, such as "length:4"

	Start   time.Time
	Timing  Timing
	Failure *Failure // nil if the exchange completed; an HTTP error status is not a Failure
	Notes   []string // human-readable diagnostics, such as why a body did not decode
}

// URL returns the origin followed by the raw target.
func (e *Exchange) URL() string { return e.Origin + e.Request.Target }

// End returns when the exchange finished.
func (e *Exchange) End() time.Time { return e.Start.Add(e.Timing.End) }

// Timing contains offsets from the start of an exchange. Zero means not reached.
type Timing struct {
	Sent      time.Duration // the request's last byte
	FirstByte time.Duration // the response headers
	End       time.Duration
}

// A Failure is a transport error that ended an exchange.
type Failure struct {
	By    Side // Client if it disconnected, Server if the origin failed
	Cause string
}

// CauseRecordingStopped starts the Cause of an exchange that was open when the recording stopped.
const CauseRecordingStopped = "the recording stopped"

// IsRecordingStop reports whether the end of the recording, and not a peer, ended the
// exchange. f may be nil.
func (f *Failure) IsRecordingStop() bool {
	return f != nil && strings.HasPrefix(f.Cause, CauseRecordingStopped)
}

// A Request is what the client sent.
type Request struct {
	Method  string
	Target  string // origin-form, exactly as sent
	Proto   string // "HTTP/1.0", "HTTP/1.1" or "HTTP/2.0"
	Header  Header // without proxy fields; HTTP/2's :authority is kept as "host"
	Body    Body
	Trailer Header
	// FormCharset is the charset in which a browser encoded the fields of a form
	// submission: in the query of a GET, otherwise in the body. The request does not
	// declare it, so it is derived from the submitting page. It is empty for UTF-8.
	FormCharset string
}

// Path returns the raw target up to its query.
func (r *Request) Path() string {
	path, _, _ := strings.Cut(r.Target, "?")
	return path
}

// IsSafe reports whether an HTTP method is read-only.
func IsSafe(method string) bool { return method == "GET" || method == "HEAD" || method == "OPTIONS" }

// A Response is what the origin returned.
type Response struct {
	Proto   string
	Status  int
	Reason  string
	Header  Header
	Body    Body
	Trailer Header
}

// A Body is content as it was sent: with its content encoding, without chunk framing.
type Body struct {
	Size int64
	// Data is the complete content, unless it is too large for memory or was not loaded. Identical
	// bodies may share it, so it must not be modified.
	Data []byte
	// Stream reads content that is not in Data.
	Stream    func() (io.ReadCloser, error)
	Truncated bool   // the sender stopped before the end
	Codec     string // empty if it was not decoded
	XML       []byte // the decoded form, if it was loaded
}

// NoResponseBody is the note on an imported exchange whose response body was not stored.
const NoResponseBody = "the HAR lacks the response's body"

// NewBody returns a body that contains data.
func NewBody(data []byte) Body { return Body{Size: int64(len(data)), Data: data} }

// Loaded reports whether Data is the complete content.
func (b *Body) Loaded() bool { return int64(len(b.Data)) == b.Size }

// Open returns a reader of the content, from Data or from Stream.
func (b *Body) Open() (io.ReadCloser, error) {
	if b.Loaded() || b.Stream == nil {
		return io.NopCloser(bytes.NewReader(b.Data)), nil
	}
	return b.Stream()
}

// MessageType is the transport-level type of a message.
type MessageType string

// The message types. Ping, Pong and Close are WebSocket control frames; a Close with no data also
// represents the half-close of a TCP or gRPC stream.
const (
	Text   MessageType = "text"
	Binary MessageType = "binary"
	Ping   MessageType = "ping"
	Pong   MessageType = "pong"
	Close  MessageType = "close"
)

// A Message is one unit of a stream. Its Data is an unmasked, inflated WebSocket
// payload; an SSE event with its closing blank line; or a gRPC or TCP frame with
// its prefix or delimiter.
type Message struct {
	Seq  int // 1-based within the exchange, counting both directions
	From Side
	Type MessageType
	At   time.Time
	Name string
	Body Body
}

// IsData reports whether the message carries content, not transport control.
func (m *Message) IsData() bool { return m.Type == Text || m.Type == Binary }

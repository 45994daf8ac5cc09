package proxy

import (
	"bytes"
	"context"
	"io"
	"strconv"

	"github.com/reprise/reprise/session"
)

// MaxEditedBodySize is the size of the largest body or message that is buffered for editing.
const MaxEditedBodySize = 64 << 20

// An Interceptor edits live traffic. The observer receives the edited request and response. Its
// method is called concurrently.
type Interceptor interface {
	// Intercept receives an exchange with its origin and request headers, and returns nil to forward
	// it unchanged. The Interception may call addNote from its methods to annotate the exchange.
	Intercept(x *session.Exchange, addNote func(string)) Interception
}

// An Interception edits one exchange. Its methods may block; their context ends when the client
// disconnects. An error fails the exchange with status 502, unless it is a [Fault].
type Interception interface {
	// NeedsRequestBody reports whether the request's body must be buffered for EditRequest. If not, it
	// is streamed unchanged.
	NeedsRequestBody() bool
	// EditRequest may change x.Origin and x.Request. If it returns a response, no request is sent.
	EditRequest(ctx context.Context, x *session.Exchange) (*Response, error)
	// EditResponse may change a response, including one from EditRequest, but not a protocol switch.
	EditResponse(ctx context.Context, response *Response) error
	// NeedsMessages reports whether EditMessage is to be called if the request opens a WebSocket. It is
	// called after EditRequest.
	NeedsMessages() bool
	// EditMessage may change the body of a text or binary message. It is called concurrently for the
	// two directions.
	EditMessage(ctx context.Context, message *session.Message) error
}

// A Response is a response whose body has not been read yet.
type Response struct {
	Status int
	Reason string
	Header session.Header
	// Body is the content, with its content encoding. If Header has a Content-Length, they must agree.
	// A read error truncates the response.
	Body io.Reader
}

// SetBody replaces the body and its Content-Length.
func (r *Response) SetBody(data []byte) {
	r.Body = bytes.NewReader(data)
	r.Header = r.Header.Without("Transfer-Encoding").With("Content-Length", strconv.Itoa(len(data)))
}

// A Fault is an error that breaks the client's connection instead of producing a 502. In HTTP/2 every
// fault resets the stream.
type Fault string

// The faults.
const (
	FaultClose   Fault = "the connection was closed without a response"
	FaultReset   Fault = "the connection was reset without a response"
	FaultGarbage Fault = "invalid bytes were sent instead of a response"
)

func (f Fault) Error() string { return string(f) }

package serve

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http2/hpack"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// A Call is one request, which gets one response. It is reused: its strings and bytes are valid
// until the handler returns, except Origin and Host, which may be retained.
type Call struct {
	codecs.Entity // Origin is the one that the client addressed
	Conn          *Conn
	Host          string // as in Origin
	IsLocalHost   bool   // see IsLocalHostName
	Proxied       bool   // the client uses the mock as a proxy
	RawHeaders    string // the raw request line and headers, over HTTP/1
	// Stream is the body of a gRPC call, which is not in Body until Load is called.
	Stream  io.Reader
	Scratch any // handler state, retained across the calls of a connection

	Writer
	onEnd func()
}

// OnEnd registers a function that releases Scratch after its last use.
func (c *Call) OnEnd(release func()) { c.onEnd = release }

func (c *Call) release() {
	if c.onEnd != nil {
		c.onEnd()
	}
}

// A Writer sends one response. After an error, further calls have no effect.
type Writer interface {
	// Send sends a complete response.
	Send(*Response)
	// Start sends the headers of a response whose body follows. length is -1 if unknown.
	Start(headerBlock *Response, length int64)
	io.Writer
	Finish(trailer session.Header)
	// Abort terminates an incomplete response, with a reset or an orderly close.
	Abort(reset bool)
	// Context is canceled when the client disconnects or the server stops.
	Context() context.Context
	// Detach must precede an operation that may block, which would otherwise delay the other
	// streams of an HTTP/2 connection. Start, Context and Delegate imply it.
	Detach()
	// Delegate passes the request to a standard handler.
	Delegate(http.Handler)
}

// ReadBody reads Stream into Body.
func (c *Call) ReadBody() error {
	if c.Stream == nil {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(c.Stream, MaxBody+1))
	if c.Body, c.Stream = body, nil; len(body) > MaxBody {
		return wire.ErrTooLarge
	}
	return err
}

// Path returns the raw request target without its query.
func (c *Call) Path() string {
	path, _, _ := strings.Cut(c.Target, "?")
	return path
}

// SendText responds with a plain-text message, or the equivalent gRPC status.
func (c *Call) SendText(status int, text string) {
	header := session.Header{{Name: "Content-Type", Value: "text/plain; charset=utf-8"}, {Name: "X-Content-Type-Options", Value: "nosniff"}}
	if c.Kind == session.GRPC {
		code := map[int]string{http.StatusNotFound: "12", http.StatusServiceUnavailable: "14"}[status]
		if code == "" {
			code = "13"
		}
		message := strings.Map(func(r rune) rune {
			if r < ' ' || r > '~' || r == '%' {
				return ' '
			}
			return r
		}, text)
		c.Send(&Response{Status: http.StatusOK, Header: session.Header{
			{Name: "Content-Type", Value: "application/grpc"}, {Name: "Grpc-Status", Value: code}, {Name: "Grpc-Message", Value: message},
		}})
		return
	}
	c.Send(&Response{Status: status, Header: header, Body: []byte(text + "\n")})
}

// setOrigin sets Origin and Host, without allocating if they are unchanged.
func (c *Call) setOrigin(secure bool, host string) {
	scheme, defaultPort := "http://", ":80"
	if secure {
		scheme, defaultPort = "https://", ":443"
	}
	if host == "" {
		host = c.Conn.LocalAddr().String()
	}
	if host = strings.TrimSuffix(host, defaultPort); host != c.Host || !strings.HasPrefix(c.Origin, scheme) {
		c.Origin = scheme + strings.ToLower(host)
		c.Host = c.Origin[len(scheme):]
		c.IsLocalHost = IsLocalHostName(c.Host)
	}
}

// IsLocalHostName reports whether a host is an IP address, or a name that public DNS cannot resolve.
func IsLocalHostName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return net.ParseIP(name) != nil || !strings.Contains(name, ".") ||
		slices.ContainsFunc([]string{".localhost", ".test", ".internal"}, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

func (c *Call) newBodyReader() io.ReadCloser {
	switch {
	case c.Stream != nil:
		return io.NopCloser(c.Stream)
	case len(c.Body) == 0:
		return http.NoBody
	}
	return io.NopCloser(bytes.NewReader(bytes.Clone(c.Body)))
}

// A Response is an HTTP response. Its Header has no framing fields, except the Content-Length of a
// response to HEAD.
type Response struct {
	serialized  []byte              // the HTTP/1 serialization, after Prepare
	http2Fields []hpack.HeaderField // after Prepare

	Status  int
	Reason  string
	Header  session.Header
	Body    []byte
	Trailer session.Header
}

// Prepare serializes a response that will be sent repeatedly and is no longer modified.
func (r *Response) Prepare() *Response {
	r.http2Fields = r.listHTTP2Fields(int64(len(r.Body)))
	if len(r.Trailer) == 0 && len(r.Body) <= maxCoalescedBody && !wire.IsBodiless("", r.Status) {
		r.serialized = append(append(r.appendHeaders(nil, int64(len(r.Body))), "\r\n"...), r.Body...)
		r.Body = r.serialized[len(r.serialized)-len(r.Body):]
	}
	return r
}

// maxCoalescedBody is the size of the largest body that is sent in one write with its headers.
const maxCoalescedBody = 32 << 10

// appendHeaders omits the final empty line, and Content-Length if length is negative.
func (r *Response) appendHeaders(dst []byte, length int64) []byte {
	dst = wire.AppendStatusLine(dst, r.Status, r.Reason)
	for _, f := range r.Header {
		dst = wire.AppendField(dst, f.Name, f.Value)
		if f.Is("Content-Length") {
			length = -1
		}
	}
	if length >= 0 && !wire.IsBodiless("", r.Status) {
		dst = append(strconv.AppendInt(append(dst, "Content-Length: "...), length, 10), "\r\n"...)
	}
	return dst
}

// RemoveFraming returns header without hop-by-hop and body framing fields.
func RemoveFraming(header session.Header) session.Header {
	return wire.FilterEndToEnd(header).Without("Content-Length", "Transfer-Encoding", "Trailer")
}

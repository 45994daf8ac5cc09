package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// Errors that classify a failed request. Each is wrapped together with its cause.
var (
	// ErrUnprocessed means that the server did not process the request, in any attempt.
	ErrUnprocessed = errors.New("the server refused the request without processing it")
	// ErrPossiblyProcessed means that an unsafe request was sent and got no response.
	ErrPossiblyProcessed = errors.New("the server closed the connection without a response; the request was not retried, because it may have been processed")
	// ErrTruncated means that a response ended before its body was complete.
	ErrTruncated = errors.New("the response was truncated")
)

// recentUseInterval is how long after its last use a connection is assumed to be open, for a safe
// request. No server's idle timeout is that short, and a wrong assumption costs only a retry.
const recentUseInterval = 20 * time.Millisecond

// A Client owns one virtual user's connections. It is safe for concurrent use, and the zero Client is
// ready.
type Client struct {
	mu            sync.Mutex
	sockets       map[net.Conn]struct{}
	idleHTTP1     []*http1Conn
	http2Pools    []*http2Pool
	jobs          chan http1Job // the idle workers receive from it
	isInterrupted bool
}

// A Request is ready to be written.
type Request struct {
	Origin  *Origin
	Method  string
	Wire    []byte        // headers and body, as HTTP/1.1
	Large   *session.Body // a body that follows Wire
	HTTP2   bool          // use HTTP/2 if the origin supports it
	Clear   bool          // use HTTP/2 even without TLS
	Keep    bool          // the caller needs the response's body
	Start   time.Time
	Timeout time.Duration // from Start to the end of the response
	// A Cancellable request ends with its context. Any other ends only when the client is interrupted,
	// which is cheaper.
	Cancellable bool
	// Written, if set, is called each time the request has been sent.
	Written func()

	isStream      bool // its response may remain open for long
	isUpgrade     bool // it needs a connection of its own
	requiresHTTP2 bool // as gRPC does
}

func (r *Request) getDeadline() time.Time { return r.Start.Add(r.Timeout) }

// A Response is reusable. Its strings and bytes are valid until its next use.
type Response struct {
	Status          int
	Header, Trailer session.Header
	Body            []byte
	Size            int64 // of headers and content

	buffer      []byte // backs Body
	headerBlock wire.HeaderBlock
	reader      *wire.Reader // for HTTP/1; backs Header, and a Body that arrived in one piece
	framing     wire.Body
	stream      http2Stream

	isAsyncHTTP1 bool
	asyncConn    atomic.Pointer[http1Conn] // while Cancel may close it
}

func (r *Response) reset() {
	r.Status, r.Header, r.Trailer, r.Body, r.Size, r.buffer = 0, nil, nil, nil, 0, r.buffer[:0]
	r.releaseReader()
}

// needsBody reports whether the body is retained. That of an error status explains a failed step.
func (r *Response) needsBody(req *Request) bool { return req.Keep || r.Status >= http.StatusBadRequest }

// Do sends a request and reads its complete response.
func (c *Client) Do(ctx context.Context, req *Request, resp *Response) error {
	if req.Cancellable { // such a request has a goroutine of its own
		reserveStack()
	}
	if c.shouldTryHTTP2(ctx, req) {
		if err := c.doHTTP2(ctx, req, resp, 1); !errors.Is(err, errHTTP2Unsupported) {
			return err
		}
	}
	return c.doHTTP1(ctx, req, resp)
}

// classifyLostConnection returns the error for a request whose connection ended before any response.
func classifyLostConnection(req *Request, err error) error {
	if session.IsSafe(req.Method) {
		return err
	}
	return fmt.Errorf("%w (%w)", ErrPossiblyProcessed, netio.RootCause(err))
}

// isConnectionLost reports whether err is a close or a reset by the peer.
func isConnectionLost(err error) bool {
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return !operation.Timeout() && !errors.Is(err, net.ErrClosed) && operation.Op != "remote error"
	}
	return netio.IsEOF(err)
}

// Reset closes every connection, and ends an interruption.
func (c *Client) Reset() { c.closeAll(false) }

// Interrupt closes every connection, and refuses new ones until Reset.
func (c *Client) Interrupt() { c.closeAll(true) }

func (c *Client) closeAll(isInterrupted bool) {
	c.StopWorkers()
	c.mu.Lock()
	sockets := c.sockets
	c.sockets, c.idleHTTP1, c.http2Pools, c.isInterrupted = nil, nil, nil, isInterrupted
	c.mu.Unlock()
	for socket := range sockets {
		socket.Close()
	}
}

// trackSocket registers a socket for closeAll, until the returned connection is closed.
func (c *Client) trackSocket(socket net.Conn) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isInterrupted {
		socket.Close()
		return nil, context.Canceled
	}
	if c.sockets == nil {
		c.sockets = map[net.Conn]struct{}{}
	}
	c.sockets[socket] = struct{}{}
	return netio.NotifyClose(socket, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.sockets, socket)
	}), nil
}

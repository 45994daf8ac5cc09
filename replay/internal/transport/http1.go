package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// An http1Conn carries one request at a time.
type http1Conn struct {
	net.Conn
	origin           *Origin
	idleChecker      netio.IdleChecker
	directWriter     *directWriter // nil if it cannot be used
	usesAbsoluteForm bool

	deadlines     socketDeadlines
	due           time.Time // of the current response; zero for a stream
	lastUsed      time.Time // when its last response ended
	responseCount int
	idleTimeout   time.Duration // from the server's Keep-Alive header; 0 without one
	mustClose     bool
}

func (c *Client) doHTTP1(ctx context.Context, req *Request, resp *Response) error {
	conn, stopWatching, err := c.startHTTP1(ctx, req, resp)
	if err != nil {
		return err
	}
	if req.HTTP2 && req.Clear {
		req.Origin.http2Support.CompareAndSwap(http2Unknown, http2Unsupported) // the probe was inconclusive
	}
	return c.finishHTTP1(conn, req, resp, stopWatching)
}

// finishHTTP1 reads the body, and releases or closes the connection. stopWatching may be nil.
func (c *Client) finishHTTP1(conn *http1Conn, req *Request, resp *Response, stopWatching func() bool) error {
	err := resp.readHTTP1Body(resp.needsBody(req))
	isCancelled := stopWatching != nil && !stopWatching()
	if isCancelled || err != nil || conn.mustClose || len(resp.reader.Buffered()) > 0 {
		conn.Close()
	} else {
		c.releaseHTTP1(conn, resp)
	}
	switch {
	case isCancelled:
		// Even without err: TLS sends close_notify before the socket closes, and the server may end the
		// response because of it.
		return context.Canceled
	case err != nil:
		return fmt.Errorf("%w: %w", ErrTruncated, err)
	}
	return nil
}

// startHTTP1 writes the request and reads the final response's headers. If stopWatching is not nil,
// the end of ctx closes the connection until it is called.
func (c *Client) startHTTP1(ctx context.Context, req *Request, resp *Response) (conn *http1Conn, stopWatching func() bool, err error) {
	if !req.isUpgrade {
		conn = c.reuseHTTP1(req)
	}
	for ; ; conn = nil {
		if conn == nil {
			if conn, err = c.dialHTTP1(ctx, req); err != nil {
				return nil, nil, err
			}
		}
		if req.Cancellable {
			socket := conn.Conn
			stopWatching = context.AfterFunc(ctx, func() { socket.Close() })
		}
		isStale, err := conn.exchangeHeaders(req, resp)
		if err == nil && !isStale {
			return conn, stopWatching, nil
		}
		conn.Close()
		if stopWatching != nil {
			stopWatching()
		}
		if !isStale {
			return nil, nil, err
		}
	}
}

// exchangeHeaders makes one attempt. It reports isStale if the server had closed this reused connection
// and the request can be sent again without repeating a change.
func (conn *http1Conn) exchangeHeaders(req *Request, resp *Response) (isStale bool, err error) {
	resp.reset()
	writtenCount, err := conn.writeRequest(req)
	conn.mustClose = err != nil
	if writtenCount == 0 {
		return conn.responseCount > 0 && isConnectionLost(err), err
	}
	if req.Written != nil {
		req.Written()
	}
	// A server may reject a body, respond and close while the body is still being written.
	readErr := resp.readHTTP1Headers(conn, req)
	if readErr == nil || err == nil {
		err = readErr
	}
	// A server may send 408 as it closes an idle connection (RFC 9110 section 15.5.9).
	isIdleTimeout := err == nil && resp.Status == http.StatusRequestTimeout
	if !isIdleTimeout && (err == nil || !isConnectionLost(err) || len(resp.reader.Buffered()) > 0) {
		return false, err
	}
	isOrderlyClose := isIdleTimeout || errors.Is(err, io.EOF)
	if conn.responseCount > 0 && (session.IsSafe(req.Method) || isOrderlyClose && req.Large == nil && netio.WasClosedBeforeWrite(conn.Conn, writtenCount)) {
		return true, err
	}
	if isIdleTimeout {
		return false, nil
	}
	return false, classifyLostConnection(req, err)
}

func (c *Client) dialHTTP1(ctx context.Context, req *Request) (*http1Conn, error) {
	origin := req.Origin
	socket, err := c.dialTracked(ctx, req, func(ctx context.Context, dialer *netio.Dialer) (net.Conn, error) {
		if req.isUpgrade {
			return dialer.DialOrigin(ctx, origin.Origin, "http/1.1")
		}
		return dialer.DialHTTP1(ctx, origin.Origin)
	})
	if err != nil {
		return nil, err
	}
	conn := &http1Conn{
		Conn: socket, origin: origin, idleChecker: netio.NewIdleChecker(wire.NewConn(socket)),
		usesAbsoluteForm: !req.isUpgrade && origin.dialer.UsesAbsoluteForm(origin.Origin),
	}
	if !req.isUpgrade && origin.dialer.Proxy == nil && origin.dialer.DialContext == nil {
		conn.directWriter = newDirectWriter(socket)
	}
	return conn, nil
}

// reuseHTTP1 returns an idle connection that can carry the request, or nil.
func (c *Client) reuseHTTP1(req *Request) *http1Conn {
	for {
		conn := c.takeIdleHTTP1(req.Origin)
		if conn == nil || conn.canCarry(req) {
			return conn
		}
		conn.Close()
	}
}

func (conn *http1Conn) canCarry(req *Request) bool {
	idleTime, isSafe := req.Start.Sub(conn.lastUsed), session.IsSafe(req.Method)
	switch {
	case isSafe && idleTime < recentUseInterval:
		return true
	case !isSafe && conn.idleTimeout > 0 && idleTime > conn.idleTimeout*3/4:
		return false // the server may close it while the request is in transit
	}
	conn.deadlines.clearReadDeadline()
	return conn.idleChecker.IsIdle()
}

func (c *Client) takeIdleHTTP1(origin *Origin) *http1Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, conn := range slices.Backward(c.idleHTTP1) {
		if conn.origin == origin {
			c.idleHTTP1 = slices.Delete(c.idleHTTP1, i, i+1)
			return conn
		}
	}
	return nil
}

func (c *Client) releaseHTTP1(conn *http1Conn, resp *Response) {
	if conn.responseCount == 0 {
		_, parameters, _ := strings.Cut(resp.Header.Get("Keep-Alive"), "timeout=")
		digits, _, _ := strings.Cut(parameters, ",")
		if seconds, err := strconv.Atoi(strings.TrimSpace(digits)); err == nil {
			conn.idleTimeout = time.Duration(seconds) * time.Second
		}
	}
	conn.responseCount++
	conn.lastUsed = time.Now()
	c.mu.Lock()
	c.idleHTTP1 = append(c.idleHTTP1, conn)
	c.mu.Unlock()
}

// Read times out at conn.due.
func (conn *http1Conn) Read(p []byte) (int, error) {
	for {
		n, err := conn.Conn.Read(p)
		if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) || !conn.deadlines.rearmRead(conn.Conn, conn.due) {
			return n, err
		}
	}
}

// clearDeadlines prepares the connection for a stream, which may be idle for any time.
func (conn *http1Conn) clearDeadlines() error {
	conn.due, conn.deadlines = time.Time{}, socketDeadlines{}
	return conn.SetDeadline(time.Time{})
}

// writeRequest returns how many bytes of req.Wire it wrote.
func (conn *http1Conn) writeRequest(req *Request) (writtenCount int, err error) {
	conn.due = req.getDeadline()
	conn.deadlines.armRead(conn.Conn, req.Start, conn.due)
	conn.deadlines.armWrite(conn.Conn, conn.due, req.Timeout)
	data := req.Wire
	if conn.usesAbsoluteForm {
		data = toAbsoluteForm(data, req.Origin)
	}
	if conn.directWriter != nil && req.Large == nil && req.Written == nil && conn.responseCount > 0 {
		writtenCount, err = conn.directWriter.writeAndWait(data)
	} else {
		writtenCount, err = conn.Write(data)
	}
	if err != nil || req.Large == nil {
		return writtenCount, err
	}
	body, err := req.Large.Open()
	if err == nil {
		_, err = io.Copy(conn.Conn, body)
		body.Close()
	}
	if err != nil && !errors.As(err, new(*net.OpError)) {
		conn.Close() // the recording could not be read, so no response will arrive
	}
	return writtenCount, err
}

// toAbsoluteForm gives a request the absolute target and the credentials that a proxy requires.
func toAbsoluteForm(request []byte, origin *Origin) []byte {
	method, rest, _ := bytes.Cut(request, []byte(" "))
	line, rest, _ := bytes.Cut(rest, []byte("\n"))
	requestLine := slices.Concat(method, []byte(" "+origin.String()), line, []byte("\n"))
	return append(origin.dialer.AppendProxyAuthorization(requestLine), rest...)
}

func (r *Response) readHTTP1Headers(conn *http1Conn, req *Request) error {
	switch {
	case req.isUpgrade:
		r.reader = wire.NewReader(conn, 0) // it buffers only the headers
	case req.isStream:
		r.reader = wire.NewReader(conn, initialReaderSize) // a pooled one may have grown
	default:
		r.acquireReader(conn)
	}
	for {
		if err := r.reader.ReadResponse(&r.headerBlock); err != nil {
			return err
		}
		if r.headerBlock.Status >= http.StatusOK || r.headerBlock.Status == http.StatusSwitchingProtocols {
			break
		}
	}
	r.Status, r.Header, r.Size = r.headerBlock.Status, r.headerBlock.Header, int64(len(r.headerBlock.Raw()))
	r.framing = r.headerBlock.ResponseBody(req.Method)
	conn.mustClose = conn.mustClose || r.headerBlock.Close || r.framing.UntilClose() || r.Status == http.StatusSwitchingProtocols
	return nil
}

func (r *Response) readHTTP1Body(needsBody bool) error {
	for !r.framing.Done() {
		if max(r.Size, r.headerBlock.Length) > initialReaderSize {
			r.reader.Grow(grownReaderSize)
		}
		data, _, err := r.reader.Next(&r.framing)
		if err != nil && !r.framing.Done() {
			return err
		}
		r.Size += int64(len(data))
		switch {
		case !needsBody:
		case len(r.buffer) == 0 && r.framing.Done():
			r.Body = data // it arrived in one piece, so it needs no copy
		default:
			r.appendBody(data)
		}
	}
	r.Trailer = r.framing.Trailer
	return nil
}

package proxy

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// maxUpstreamConns bounds the idle upstream connections of one client connection.
const maxUpstreamConns = 8

var (
	errUpstreamProxyCredentials = errors.New("the upstream proxy responded with 407; put a valid user and password in its URL")
	errNoResponse               = errors.New("the origin closed the connection without a response")
	// errKeepAliveRace passes the close on to the client, which decides whether to retry, as it does
	// without a proxy. A proxy must not retry the request itself (RFC 9110 section 9.2.2).
	errKeepAliveRace = fmt.Errorf("the origin closed a reused connection as the request arrived: %w", FaultClose)
)

// forwardingState is the upstream side of an HTTP/1 connection. Each client connection has its own
// connection to an origin, as NTLM and Negotiate require.
type forwardingState struct {
	upstreamConns []*upstreamConn // the most recent last
	upstream      *upstreamConn   // of the current exchange

	rawRequestHeaders string
	output            []byte // bytes for the origin, then for the client
	responseState

	hasFinalResponse   atomic.Bool
	hasInterimResponse bool
	uploadDone         chan struct{} // closed when the goroutine that sends the body ends; nil without one
	disconnectWatcher
}

type upstreamConn struct {
	*wire.Conn
	origin   netio.Origin
	lastUsed time.Time
}

// RoundTrip sends the request as the client formatted it. The body of the result is the entire
// response as it is to be sent to the client, including its headers and chunk framing.
func (h *http1Conn) RoundTrip(*http.Request, *goproxy.ProxyCtx) (*http.Response, error) {
	h.hasFinalResponse.Store(false)
	h.hasInterimResponse = false
	localResponse, err := h.prepareRequest()
	h.observeRequest()
	if h.isBodyBuffered && h.requestBody.Done() && !h.requestHeaders.Upgrade {
		h.tap.Done(session.Client, h.requestBody.Trailer)
	}
	if err == nil {
		err = h.formatRequest()
	}
	if err != nil {
		return nil, err
	}
	if localResponse != nil {
		h.drainRequestBody()
		return h.relayEditedResponse(localResponse, "HTTP/1.1")
	}
	if err := h.sendWithRetry(); err != nil {
		return nil, err
	}
	if h.responseHeaders.Status == http.StatusProxyAuthRequired && h.usesAbsoluteForm() {
		return nil, errUpstreamProxyCredentials
	}
	return h.relayResponse()
}

// prepareRequest applies reverse mode and the interceptor, and returns a local response, if any.
func (h *http1Conn) prepareRequest() (*Response, error) {
	if needsBody := h.beginEditing(); needsBody {
		if h.requestHeaders.Continue {
			h.request.Header = h.request.Header.Without("Expect")
			_, _ = io.WriteString(h.conn, "HTTP/1.1 100 Continue\r\n\r\n") // after a failure the read fails too
		}
		body := &stallCheckedBody{h.conn.Content(&h.requestBody), &h.observedExchange, session.Client, h.cancel}
		if err := h.bufferBody(body); err != nil {
			return nil, err
		}
	}
	if h.interception == nil {
		return nil, nil
	}
	if h.requestBody.Done() {
		h.startWatching()
		defer h.stopWatching()
	}
	return h.editRequest(h.editContext)
}

// formatRequest sets h.output to the request's headers and as much of its body as has arrived.
func (h *http1Conn) formatRequest() (err error) {
	h.output = h.appendRequestHeaders(h.output[:0])
	switch {
	case h.isBodyBuffered && h.requestHeaders.Chunked:
		h.output = wire.AppendLastChunk(wire.AppendChunk(h.output, h.bufferedBody), h.requestBody.Trailer)
	case h.isBodyBuffered:
		h.output = append(h.output, h.bufferedBody...)
	default:
		if h.output, err = h.appendBufferedBody(h.output, h.conn, &h.requestBody, session.Client); err != nil {
			h.recordFailure(session.Client, err)
		} else if h.requestBody.Done() && !h.requestHeaders.Upgrade {
			h.tap.Done(session.Client, h.requestBody.Trailer)
		}
	}
	return err
}

// usesAbsoluteForm reports whether the request is sent to an upstream proxy without a tunnel.
func (h *http1Conn) usesAbsoluteForm() bool {
	return h.tunnelAddress == "" && h.proxy.dialer.UsesAbsoluteForm(h.origin)
}

// appendRequestHeaders preserves the exact bytes of each field that has not been changed.
func (h *http1Conn) appendRequestHeaders(dst []byte) []byte {
	r := &h.request
	if h.usesAbsoluteForm() {
		dst = wire.AppendRequestLine(dst, r.Method, h.origin.String()+r.Target, r.Proto)
		dst = h.proxy.dialer.AppendProxyAuthorization(dst)
	} else {
		dst = wire.AppendRequestLine(dst, r.Method, r.Target, r.Proto)
	}
	_, lines, _ := strings.Cut(h.rawRequestHeaders, "\n")
	for _, f := range r.Header {
		if line, rest, found := findFieldLine(lines, f); found {
			dst, lines = append(append(dst, line...), "\r\n"...), rest
		} else {
			dst = wire.AppendField(dst, f.Name, f.Value)
		}
	}
	return append(dst, "\r\n"...)
}

// findFieldLine returns the first of lines that encodes field, and the lines after it.
func findFieldLine(lines string, field session.Field) (line, rest string, found bool) {
	for lines != "" {
		line, lines, _ = strings.Cut(lines, "\n")
		line = strings.TrimSuffix(line, "\r")
		if name, value, _ := strings.Cut(line, ":"); name == field.Name && strings.Trim(value, " \t") == field.Value {
			return line, lines, true
		}
	}
	return "", "", false
}

// sendWithRetry sends the request and reads the final response's headers. If a reused connection
// is found to be closed, it sends the request again only if that cannot repeat a change.
func (h *http1Conn) sendWithRetry() error {
	isBuffered := h.requestBody.Done()
	isRepeatable := isBuffered && session.IsSafe(h.request.Method)
	for {
		isReused, err := h.connectUpstream(isRepeatable)
		if err != nil {
			return err
		}
		err = h.sendRequest()
		// A server may send 408 as it closes an idle connection.
		isIdleTimeout := err == nil && h.responseHeaders.Status == http.StatusRequestTimeout
		isClosed := err != nil && len(h.upstream.Buffered()) == 0
		isStale := isReused && (isIdleTimeout || isClosed) && !h.hasInterimResponse && h.failure.Load() == nil && !h.isClientClosed.Load()
		isOrderlyClose := isIdleTimeout || errors.Is(err, io.EOF)
		switch {
		case isStale && (isRepeatable || isBuffered && isOrderlyClose && netio.WasClosedBeforeWrite(h.upstream, len(h.output))):
			h.stopWatching()
			h.closeUpstream()
			h.hasFinalResponse.Store(false)
		case err == nil:
			return nil
		case isStale:
			return errKeepAliveRace
		default:
			return h.recordReadError(err)
		}
	}
}

// connectUpstream sets h.upstream, and reports whether that connection was already open.
func (h *http1Conn) connectUpstream(isRepeatable bool) (isReused bool, err error) {
	if conn := h.takePreconnected(); conn != nil {
		h.upstreamConns = append(h.upstreamConns, &upstreamConn{Conn: conn, origin: h.fixedOrigin})
	}
	if i := slices.IndexFunc(h.upstreamConns, func(c *upstreamConn) bool { return c.origin == h.origin }); i >= 0 {
		h.upstream = h.upstreamConns[i]
		// IsIdle is a system call, which a repeatable request on a recently used connection can skip.
		skipsCheck := isRepeatable && len(h.upstream.Buffered()) == 0 && time.Since(h.upstream.lastUsed) < 20*time.Millisecond
		if skipsCheck || netio.NewIdleChecker(h.upstream.Conn).IsIdle() {
			return true, nil
		}
		h.closeUpstream()
	}
	if err := h.takePreconnectError(); err != nil && h.origin == h.fixedOrigin {
		return false, err
	}
	var conn net.Conn
	if h.usesAbsoluteForm() {
		conn, err = h.proxy.dialer.DialHTTP1(h.ctx, h.origin)
	} else {
		conn, err = h.dialOrigin(h.origin, "http/1.1")
	}
	if err != nil {
		return false, err
	}
	if len(h.upstreamConns) >= maxUpstreamConns {
		h.upstream = h.upstreamConns[0]
		h.closeUpstream()
	}
	h.upstream = &upstreamConn{Conn: wire.NewConn(conn), origin: h.origin}
	h.upstreamConns = append(h.upstreamConns, h.upstream)
	return false, nil
}

func (h *http1Conn) closeUpstream() {
	h.upstream.Close()
	h.upstreamConns = slices.DeleteFunc(h.upstreamConns, func(c *upstreamConn) bool { return c == h.upstream })
	h.upstream = nil
}

// sendRequest writes the request and reads the final response's headers. It relays interim responses.
func (h *http1Conn) sendRequest() error {
	if _, err := h.upstream.Write(h.output); err != nil {
		return err
	}
	if h.requestBody.Done() {
		h.startWatching()
	} else {
		h.uploadDone = make(chan struct{})
		go h.uploadBody()
	}
	for {
		if err := h.upstream.ReadResponse(&h.responseHeaders); err != nil {
			return err
		}
		if status := h.responseHeaders.Status; status >= http.StatusOK || status == http.StatusSwitchingProtocols {
			h.hasFinalResponse.Store(true)
			return nil
		}
		h.hasInterimResponse = true
		if _, err := io.WriteString(h.conn, h.responseHeaders.Raw()); err != nil {
			h.recordFailure(session.Client, err)
			return err
		}
	}
}

// recordReadError records an error in reading from the origin, which may be a consequence of the
// client's disconnect.
func (h *http1Conn) recordReadError(err error) error {
	if h.isClientClosed.Load() {
		h.recordFailure(session.Client, io.EOF)
	} else if errors.Is(err, io.EOF) {
		err = errNoResponse
	}
	h.recordFailure(session.Server, err)
	return err
}

// uploadBody sends the rest of the request's body, concurrently with reading the response.
func (h *http1Conn) uploadBody() {
	defer close(h.uploadDone)
	upstream := h.upstream.Conn
	var output []byte
	for !h.requestBody.Done() {
		var err error
		if output, err = h.readBodyWithTimeout(output[:0], h.conn, &h.requestBody, session.Client); err != nil {
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				h.recordFailure(session.Client, err)
				upstream.Close()
			}
			return
		}
		timer := h.startResponseTimer(upstream)
		_, err = upstream.Write(output)
		timer.Stop()
		if err != nil {
			return // the origin may have responded before it closed, which the read will show
		}
	}
	h.startWatching()
}

// startResponseTimer fails the exchange if it has no final response when the timeout expires.
func (h *http1Conn) startResponseTimer(upstream *wire.Conn) *time.Timer {
	return time.AfterFunc(h.proxy.options.Timeout, func() {
		if !h.hasFinalResponse.Load() {
			h.recordFailure(session.Server, fmt.Errorf("no response within %v", h.proxy.options.Timeout))
			upstream.Close()
		}
	})
}

// finishUpload ends an upload whose response has arrived first. An origin that keeps the connection
// open, as for an NTLM challenge, expects the remainder.
func (h *http1Conn) finishUpload(expectsRemainder bool) {
	timeout := 10 * time.Millisecond // the last write may be about to return
	if expectsRemainder {
		timeout = headerTimeout
	}
	select {
	case <-h.uploadDone:
	case <-time.After(timeout):
		h.responseHeaders.Close = true
		h.upstream.Close()
		h.conn.Interrupt(h.uploadDone)
	}
	h.uploadDone = nil
}

// drainRequestBody reads the remainder of a request that is not forwarded, so that it is recorded completely.
func (h *http1Conn) drainRequestBody() {
	if h.requestBody.Done() {
		h.tap.Done(session.Client, h.requestBody.Trailer)
	}
	if h.requestBody.Done() || h.requestHeaders.Continue {
		return
	}
	err := h.conn.SetReadDeadline(time.Now().Add(time.Second))
	for err == nil && !h.requestBody.Done() {
		h.output, err = h.readBody(h.output[:0], h.conn, &h.requestBody, session.Client)
	}
	_ = h.conn.SetReadDeadline(time.Time{})
}

package proxy

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// responseState is the response that an HTTP/1 connection is relaying.
type responseState struct {
	responseHeaders wire.HeaderBlock
	responseBody    wire.Body
	routerResponse  http.Response
	unreadOutput    []byte // the part of output that the router has not read
	isRelaying      bool
	isComplete      bool // the last byte for the client has been produced
	endsWithClose   bool // only the end of the client's connection delimits the body

	editedBody io.ReadCloser // nil if the origin's bytes are relayed unchanged
	isChunked  bool          // editedBody is sent in chunks
}

// relayResponse prepares the origin's response for the router to copy.
func (h *http1Conn) relayResponse() (*http.Response, error) {
	headerBlock := h.responseHeaders.Clone()
	h.responseBody = headerBlock.ResponseBody(h.request.Method)
	h.responseHeaders.Close = headerBlock.Close || h.responseBody.UntilClose()
	isSwitch := headerBlock.Status == http.StatusSwitchingProtocols
	if h.requestHeaders.Upgrade && h.uploadDone == nil && !isSwitch {
		h.tap.Done(session.Client, h.requestBody.Trailer)
	}
	header := headerBlock.Header
	if headerBlock.Chunked && header.Get("Content-Length") != "" {
		header = header.Without("Content-Length")
	}
	if !isSwitch && (h.interception != nil || h.isReverse && hasRewritableResponseBody(headerBlock.Status, header)) {
		response := &Response{Status: headerBlock.Status, Reason: headerBlock.Reason, Header: header, Body: h.upstream.Content(&h.responseBody)}
		return h.relayEditedResponse(response, headerBlock.Proto)
	}
	if h.isReverse {
		header = h.links.rewriteResponseHeaders(header, h.request.Header)
	}
	if slices.Equal(header, headerBlock.Header) {
		h.output = append(h.output[:0], headerBlock.Raw()...)
	} else {
		h.output = wire.AppendHeader(wire.AppendStatusLine(h.output[:0], headerBlock.Status, headerBlock.Reason), header)
	}
	h.tap.Respond(&session.Response{Proto: headerBlock.Proto, Status: headerBlock.Status, Reason: headerBlock.Reason, Header: headerBlock.Header})
	if err := h.appendBodyStart(); err != nil {
		_ = h.recordReadError(err)
	} else if h.responseBody.Done() && !isSwitch {
		h.tap.Done(session.Server, h.responseBody.Trailer)
	}
	h.isComplete, h.endsWithClose = h.responseBody.Done(), h.responseBody.UntilClose()
	return h.startRelaying(), nil
}

// coalesceTimeout is how long the start of a large body may be delayed to be sent with what follows.
// The rest has usually arrived, and sending both together saves a system call.
const coalesceTimeout = time.Millisecond

// appendBodyStart appends to h.output the part of the response's body that has arrived.
func (h *http1Conn) appendBodyStart() (err error) {
	upstream, body := h.upstream.Conn, &h.responseBody
	h.output, err = h.appendBufferedBody(h.output, upstream, body, session.Server)
	if err != nil || body.Done() || len(h.output) < bulkReadSize {
		return err
	}
	upstream.Grow(copyBufferSize)
	_ = upstream.SetReadDeadline(time.Now().Add(coalesceTimeout))
	defer func() { _ = upstream.SetReadDeadline(time.Time{}) }()
	for err == nil && !body.Done() && len(h.output) < copyBufferSize {
		if err = upstream.Fill(); errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, io.EOF) {
			return nil // the next read returns io.EOF again
		} else if err == nil {
			h.output, err = h.appendBufferedBody(h.output, upstream, body, session.Server)
		}
	}
	return err
}

// relayEditedResponse is relayResponse for a response whose body may change, and so is framed again.
func (h *http1Conn) relayEditedResponse(response *Response, proto string) (_ *http.Response, err error) {
	getTrailer, abortBody := func() session.Header { return nil }, func() {}
	if upstream := h.upstream; upstream != nil {
		getTrailer, abortBody = func() session.Header { return h.responseBody.Trailer }, func() { upstream.Close() }
	} else {
		h.responseHeaders, h.responseBody = wire.HeaderBlock{Header: h.responseHeaders.Header}, wire.Body{}
		if h.requestBody.Done() {
			h.startWatching()
		}
	}
	if h.editedBody, err = h.editResponse(h.editContext, response, proto, getTrailer, abortBody); err != nil {
		return nil, err
	}
	header := response.Header
	needsFraming := !wire.IsBodiless(h.request.Method, response.Status) && getContentLength(header) < 0
	h.isChunked = needsFraming && h.request.Proto != "HTTP/1.0"
	h.isComplete, h.endsWithClose = false, needsFraming && !h.isChunked
	if h.isChunked {
		header = header.With("Transfer-Encoding", "chunked")
	} else if h.endsWithClose {
		header = header.Without("Transfer-Encoding").With("Connection", "close")
	}
	h.output = wire.AppendHeader(wire.AppendStatusLine(h.output[:0], response.Status, response.Reason), header)
	return h.startRelaying(), nil
}

func (h *http1Conn) startRelaying() *http.Response {
	h.unreadOutput, h.isRelaying = h.output, true
	// The real status line is in the body. For status 101 the router would take over the connection.
	h.routerResponse = http.Response{StatusCode: http.StatusOK, Body: (*rawResponseReader)(h)}
	return &h.routerResponse
}

// A rawResponseReader reads the response as it is to be sent to the client.
type rawResponseReader http1Conn

func (r *rawResponseReader) Read(p []byte) (int, error) {
	h := (*http1Conn)(r)
	for len(h.unreadOutput) == 0 {
		if h.isComplete || h.failure.Load() != nil && h.editedBody == nil {
			return 0, io.EOF
		}
		if h.isClientClosed.Load() && h.upstream != nil {
			_ = h.upstream.SetReadDeadline(time.Now().Add(halfCloseTimeout))
		}
		var err error
		if h.editedBody != nil {
			err = h.readEditedBody(p)
		} else {
			h.output, err = h.readBodyWithTimeout(h.output[:0], h.upstream.Conn, &h.responseBody, session.Server)
			h.isComplete = h.responseBody.Done()
		}
		if err != nil {
			_ = h.recordReadError(err)
			_ = r.Close()
		}
		h.unreadOutput = h.output
	}
	n := copy(p, h.unreadOutput)
	h.unreadOutput = h.unreadOutput[n:]
	return n, nil
}

func (r *rawResponseReader) Close() error {
	body := r.editedBody
	if body == nil {
		return nil
	}
	r.editedBody = nil
	return body.Close()
}

// readEditedBody sets h.output to the next part of the edited body, with its framing.
func (h *http1Conn) readEditedBody(scratch []byte) error {
	n, err := h.editedBody.Read(scratch)
	h.isComplete = errors.Is(err, io.EOF)
	if h.isChunked {
		h.output = wire.AppendChunk(h.output[:0], scratch[:n])
	} else {
		h.output = append(h.output[:0], scratch[:n]...)
	}
	if !h.isComplete {
		return err
	}
	if h.isChunked {
		h.output = wire.AppendLastChunk(h.output, h.responseBody.Trailer)
	}
	return nil
}

// appendBufferedBody appends the buffered part of a body to dst with its framing, and reports its
// content to the tap.
func (h *http1Conn) appendBufferedBody(dst []byte, source *wire.Conn, body *wire.Body, side session.Side) ([]byte, error) {
	for {
		buffered := source.Buffered()
		content, n, err := body.Next(buffered)
		if len(content) > 0 {
			h.tap.Data(side, content)
		}
		dst = append(dst, buffered[:n]...)
		source.Discard(n)
		if n == 0 || err != nil {
			return dst, err
		}
	}
}

// readBody is appendBufferedBody that waits for at least one byte, or for the end of the body.
func (h *http1Conn) readBody(dst []byte, source *wire.Conn, body *wire.Body, side session.Side) ([]byte, error) {
	content, raw, err := source.Next(body)
	if len(content) > 0 {
		h.tap.Data(side, content)
	}
	dst = append(dst, raw...)
	if err == nil {
		dst, err = h.appendBufferedBody(dst, source, body, side)
		growForBulk(source.Reader, len(dst))
	}
	if body.Done() {
		h.tap.Done(side, body.Trailer)
		return dst, nil
	}
	return dst, err
}

// readBodyWithTimeout is readBody with the stall timeout, if the body has a declared length.
func (h *http1Conn) readBodyWithTimeout(dst []byte, source *wire.Conn, body *wire.Body, side session.Side) ([]byte, error) {
	isChunked := h.requestHeaders.Chunked
	if side == session.Server {
		isChunked = h.responseHeaders.Chunked
	}
	if !isChunked && !body.UntilClose() {
		upstream := h.upstream.Conn
		defer h.startStallTimer(side, func() { source.Close(); upstream.Close() }).Stop()
	}
	return h.readBody(dst, source, body, side)
}

// finishForwarding waits for the exchange's goroutines, relays an upgraded connection, and reports
// whether the client's connection can carry another request.
func (h *http1Conn) finishForwarding() (keepAlive bool) {
	hasSucceeded := h.isRelaying && h.isComplete && h.failure.Load() == nil
	if h.isRelaying && h.endsWithClose && !h.isComplete {
		netio.Reset(h.conn) // an orderly close would indicate that the body is complete
	}
	h.isRelaying = false
	if h.uploadDone != nil {
		h.finishUpload(hasSucceeded && !h.responseHeaders.Close && (h.hasInterimResponse || !h.requestHeaders.Continue))
	}
	h.stopWatching()
	if hasSucceeded && h.responseHeaders.Status == http.StatusSwitchingProtocols {
		h.relayUpgradedConnection()
		return false
	}
	keepAlive = hasSucceeded && h.requestBody.Done() && !h.requestHeaders.Close && !h.responseHeaders.Close && !h.endsWithClose && !h.isClientClosed.Load()
	if h.upstream != nil {
		h.upstream.lastUsed = time.Now()
		if !keepAlive || !h.responseBody.Done() {
			h.closeUpstream()
		}
		h.upstream = nil
	}
	return keepAlive
}

// relayUpgradedConnection relays what follows a 101: as part of the exchange for a WebSocket, and as a
// separate TCP exchange for any other protocol.
func (h *http1Conn) relayUpgradedConnection() {
	h.isUpgraded = true
	fromClient, fromServer := h.conn.Reader, h.upstream.Reader
	if !strings.EqualFold(h.responseHeaders.Header.Get("Upgrade"), "websocket") {
		_, isUnobserved := h.tap.(nopTap)
		h.tap.Done(session.Client, nil)
		h.tap.Done(session.Server, nil)
		h.endObserving()
		if !isUnobserved {
			scheme := map[string]string{"http": "tcp", "https": "tls"}[h.origin.Scheme]
			h.beginObserving(&session.Exchange{Kind: session.TCP, Origin: h.origin.WithScheme(scheme).String()})
		}
	} else if h.interception != nil && h.interception.NeedsMessages() {
		edit := func(message *session.Message) error { return h.interception.EditMessage(h.ctx, message) }
		fromClient = wire.NewReader(&messageEditor{source: fromClient, side: session.Client, edit: edit}, copyBufferSize)
		fromServer = wire.NewReader(&messageEditor{source: fromServer, side: session.Server, edit: edit}, copyBufferSize)
	}
	h.relay(h.upstream.Conn, fromClient, fromServer)
}

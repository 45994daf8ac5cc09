package serve

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// An http2Stream is one call of an HTTP/2 connection.
type http2Stream struct {
	call        Call
	conn        *http2Conn
	id          uint32
	isDetached  bool // its handler no longer runs on the reading goroutine
	isBodiless  bool
	isStreaming bool // its handler reads the body as it arrives

	// Guarded by the connection's mutex.
	body                                           []byte // received, and not yet consumed
	unackedBytes                                   uint32
	sendWindow                                     int
	isRunning, isRequestEnded, isClosed, isStarted bool
	ctx                                            context.Context
	cancel                                         context.CancelFunc
}

// receive adds request data, and returns h if its handler can now start.
func (h *http2Stream) receive(data []byte, isEnd bool) *http2Stream {
	if h.isRequestEnded = h.isRequestEnded || isEnd; h.isStreaming || !h.isRunning {
		h.body, h.conn.bufferedBytes = append(h.body, data...), h.conn.bufferedBytes+len(data)
	}
	if h.isRunning {
		h.conn.changed.Broadcast()
		return nil
	}
	if h.isRunning = isEnd || h.isStreaming || len(h.body) > MaxBody; !h.isRunning {
		return nil
	}
	if !h.isStreaming {
		h.call.Body = h.body
	}
	return h
}

// run calls the handler, and reports whether it has detached.
func (h *http2Stream) run() (isDetached bool) {
	c := h.conn
	if h.isStreaming {
		h.Detach()
	}
	if len(h.call.Body) > MaxBody {
		h.call.SendText(http.StatusRequestEntityTooLarge, fmt.Sprintf("reprise mock: the request body exceeds %d MiB", MaxBody>>20))
	} else {
		c.server.Handle(&h.call)
	}
	c.mutex.Lock()
	switch {
	case !h.isStarted:
		h.close(http2.ErrCodeInternal)
	case !h.isClosed:
		h.writeData(nil, true)
	}
	if h.cancel != nil {
		h.cancel()
	}
	c.removeStream(h)
	h.flushIfDetached()
	c.mutex.Unlock()
	if h.isDetached {
		h.call.release()
	} else {
		if c.idle != nil {
			c.idle.call.release()
		}
		c.idle = h
	}
	return h.isDetached
}

// Detach implements Writer.
func (h *http2Stream) Detach() {
	if !h.isDetached {
		h.isDetached = true
		h.conn.running.Go(h.conn.readFrames)
	}
}

// Context implements Writer.
func (h *http2Stream) Context() context.Context {
	h.Detach()
	h.conn.mutex.Lock()
	defer h.conn.mutex.Unlock()
	if h.ctx == nil {
		if h.ctx, h.cancel = context.WithCancel(h.conn.conn.Context); h.isClosed {
			h.cancel()
		}
	}
	return h.ctx
}

// A streamReader reads a request body as it arrives.
type streamReader struct{ *http2Stream }

func (r streamReader) Read(p []byte) (int, error) {
	r.conn.mutex.Lock()
	defer r.conn.mutex.Unlock()
	for len(r.body) == 0 {
		if r.isRequestEnded {
			return 0, io.EOF
		} else if r.isClosed {
			return 0, net.ErrClosed
		}
		r.conn.changed.Wait()
	}
	n := copy(p, r.body)
	r.body, r.conn.bufferedBytes = r.body[n:], r.conn.bufferedBytes-n
	return n, nil
}

// The unexported methods below require the connection's mutex. They do not check write errors; see
// serveHTTP2.

func (h *http2Stream) flushIfDetached() {
	if h.isDetached {
		_ = h.conn.out.Flush()
	}
}

// close ends the stream. It sends a reset for an error, and to stop a request that is incomplete.
func (h *http2Stream) close(code http2.ErrCode) {
	if !h.isClosed && (code != http2.ErrCodeNo || !h.isRequestEnded) {
		_ = h.conn.framer.WriteRSTStream(h.id, code)
	}
	if h.isClosed = true; h.isDetached {
		h.conn.changed.Broadcast()
	}
}

// appendHTTP2Fields appends header with lower-case names and without line breaks.
func appendHTTP2Fields(fields []hpack.HeaderField, header session.Header) []hpack.HeaderField {
	for _, f := range header {
		fields = append(fields, hpack.HeaderField{Name: strings.ToLower(f.Name), Value: strings.TrimSpace(string(wire.AppendValue(nil, f.Value)))})
	}
	return fields
}

// listHTTP2Fields returns the header block of r. length is -1 if unknown.
func (r *Response) listHTTP2Fields(length int64) []hpack.HeaderField {
	fields := appendHTTP2Fields([]hpack.HeaderField{{Name: ":status", Value: strconv.Itoa(r.Status)}}, r.Header)
	if length > 0 && !wire.IsBodiless("", r.Status) && r.Header.Get("Content-Length") == "" {
		fields = append(fields, hpack.HeaderField{Name: "content-length", Value: strconv.FormatInt(length, 10)})
	}
	return fields
}

func (h *http2Stream) writeHeaders(fields []hpack.HeaderField, isEnd bool) {
	c := h.conn
	if h.isStarted = true; h.isClosed {
		return
	}
	c.block.Reset()
	for _, f := range fields {
		_ = c.encoder.WriteField(f) // it writes to a buffer
	}
	fragment := c.block.Next(initialFrameSize)
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: h.id, BlockFragment: fragment, EndStream: isEnd, EndHeaders: c.block.Len() == 0})
	for c.block.Len() > 0 {
		fragment = c.block.Next(initialFrameSize)
		_ = c.framer.WriteContinuation(h.id, c.block.Len() == 0, fragment)
	}
	if isEnd {
		h.close(http2.ErrCodeNo)
	}
}

// writeData waits for the flow-control windows, and reports false if the stream closed first.
func (h *http2Stream) writeData(data []byte, isEnd bool) bool {
	for c := h.conn; !h.isClosed; {
		n := max(0, min(len(data), initialFrameSize, h.sendWindow, c.sendWindow))
		if n == 0 && len(data) > 0 {
			h.Detach()
			h.flushIfDetached()
			c.changed.Wait()
			continue
		}
		_ = c.framer.WriteData(h.id, isEnd && n == len(data), data[:n])
		if data, h.sendWindow, c.sendWindow = data[n:], h.sendWindow-n, c.sendWindow-n; len(data) == 0 {
			if isEnd {
				h.close(http2.ErrCodeNo)
			}
			return true
		}
	}
	return false
}

// Send implements Writer.
func (h *http2Stream) Send(r *Response) {
	fields, body, hasTrailer := r.http2Fields, r.Body, len(r.Trailer) > 0
	if hasTrailer {
		fields = r.listHTTP2Fields(-1)
	} else if fields == nil {
		fields = r.listHTTP2Fields(int64(len(body)))
	}
	if wire.IsBodiless(h.call.Method, r.Status) {
		body = nil
	}
	h.conn.mutex.Lock()
	defer h.conn.mutex.Unlock()
	if h.writeHeaders(fields, len(body) == 0 && !hasTrailer); len(body) > 0 {
		h.writeData(body, !hasTrailer)
	}
	if hasTrailer {
		h.writeHeaders(appendHTTP2Fields(nil, r.Trailer), true)
	}
	h.flushIfDetached()
}

// Start implements Writer.
func (h *http2Stream) Start(headerBlock *Response, length int64) {
	h.Detach()
	h.conn.mutex.Lock()
	defer h.conn.mutex.Unlock()
	h.isBodiless = wire.IsBodiless(h.call.Method, headerBlock.Status)
	h.writeHeaders(headerBlock.listHTTP2Fields(length), false)
	h.flushIfDetached()
}

func (h *http2Stream) Write(p []byte) (int, error) {
	h.conn.mutex.Lock()
	defer h.conn.mutex.Unlock()
	if len(p) > 0 && !h.isBodiless && !h.writeData(p, false) {
		return 0, net.ErrClosed
	}
	return len(p), h.conn.out.Flush()
}

// Finish implements Writer.
func (h *http2Stream) Finish(trailer session.Header) {
	h.conn.mutex.Lock()
	defer h.conn.mutex.Unlock()
	if len(trailer) > 0 {
		h.writeHeaders(appendHTTP2Fields(nil, trailer), true)
	} else {
		h.writeData(nil, true)
	}
	h.flushIfDetached()
}

// Abort implements Writer.
func (h *http2Stream) Abort(bool) {
	h.conn.mutex.Lock()
	defer h.conn.mutex.Unlock()
	h.close(http2.ErrCodeInternal)
	h.flushIfDetached()
}

// Delegate implements Writer.
func (h *http2Stream) Delegate(handler http.Handler) { h.call.runHandler(h.Context(), handler, 2) }

package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// An http1Conn serves the sequential requests of an HTTP/1 connection.
type http1Conn struct {
	call        Call
	conn        *Conn
	headerBlock wire.HeaderBlock
	framing     wire.Body
	in, out     []byte

	closing, chunked, bodiless bool

	// While a handler waits, a goroutine reads ahead to detect a client disconnect.
	readAheadContext context.Context
	readAheadDone    chan struct{}
}

func (s *Server) serveHTTP1(c *Conn) {
	h := &http1Conn{conn: c}
	h.call.Conn, h.call.Writer, h.call.From = c, h, session.Client
	defer h.call.release()
	for !h.closing {
		if err := h.readRequest(); err != nil {
			h.rejectRequest(err)
			return
		}
		if h.headerBlock.Method == http.MethodConnect && c.Tunnel == "" {
			c.Tunnel, c.Secure = strings.ToLower(strings.Clone(h.headerBlock.Target)), false
			if _, err := io.WriteString(c, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
				s.dispatchProtocol(c)
			}
			return
		}
		s.Handle(&h.call)
		h.stopReadAhead()
		if cap(h.in) > 1<<20 {
			h.in = nil
		}
	}
}

func (h *http1Conn) readRequest() (err error) {
	c, headerBlock := &h.call, &h.headerBlock
	if err := h.conn.ReadRequest(headerBlock); err != nil {
		return err
	}
	h.closing, h.in = headerBlock.Close, h.in[:0]
	c.Kind, c.Method, c.Target, c.Header, c.RawHeaders = session.HTTP, headerBlock.Method, headerBlock.Target, headerBlock.Header, headerBlock.Raw()
	c.Trailer, c.Body, c.Decoded, c.Proxied = nil, nil, nil, h.conn.Tunnel != ""
	secure, host := h.conn.Secure, h.conn.Tunnel
	if named := headerBlock.Header.Get("Host"); named != "" {
		host = named
	}
	if c.Target[0] != '/' {
		if origin, target, isAbsolute := rawurl.Split(c.Target); isAbsolute {
			scheme, authority, _ := strings.Cut(origin, "://")
			host, c.Target = authority, target
			secure, c.Proxied = strings.EqualFold(scheme, "https"), true
		}
	}
	c.setOrigin(secure, host)
	if headerBlock.Upgrade && wire.HasToken(headerBlock.Header.Get("Upgrade"), "websocket") {
		c.Kind = session.WebSocket
	}
	if headerBlock.Length > MaxBody {
		return fmt.Errorf("body %w: over %d MiB", wire.ErrTooLarge, MaxBody>>20)
	}
	if h.framing = headerBlock.RequestBody(); h.framing.Done() {
		return nil
	}
	if headerBlock.Continue {
		h.write([]byte("HTTP/1.1 100 Continue\r\n\r\n"))
	}
	h.in, err = h.conn.AppendBody(h.in, &h.framing, MaxBody)
	c.Body, c.Trailer = h.in, h.framing.Trailer
	return err
}

// rejectRequest responds to a malformed or oversized request; other errors get no response.
func (h *http1Conn) rejectRequest(err error) {
	status := http.StatusBadRequest
	if errors.Is(err, wire.ErrTooLarge) {
		status = http.StatusRequestEntityTooLarge
	} else if !errors.Is(err, wire.ErrMalformed) {
		return
	}
	h.closing, h.call.Method, h.call.Kind = true, "", session.HTTP
	h.call.SendText(status, "reprise mock: "+err.Error())
	// Closing with unread input would reset the connection and discard the response.
	_ = h.conn.SetReadDeadline(time.Now().Add(250 * time.Millisecond))
	_, _ = io.Copy(io.Discard, h.conn)
}

func (h *http1Conn) write(p []byte) {
	if _, err := h.conn.Write(p); err != nil {
		h.closing = true
	}
}

func (h *http1Conn) Send(r *Response) {
	switch {
	case r.serialized != nil && !h.closing && h.call.Method != http.MethodHead && h.headerBlock.Proto == "HTTP/1.1":
		h.write(r.serialized)
	case len(r.Trailer) > 0:
		h.Start(r, -1)
		_, _ = h.Write(r.Body) // a failure closes the connection
		h.Finish(r.Trailer)
	default:
		switch h.serializeHeaders(r, int64(len(r.Body))); {
		case h.bodiless:
			h.write(h.out)
		case len(r.Body) <= maxCoalescedBody:
			h.out = append(h.out, r.Body...)
			h.write(h.out)
		default:
			h.write(h.out)
			h.write(r.Body)
		}
	}
}

// serializeHeaders writes the status line and headers to h.out.
func (h *http1Conn) serializeHeaders(r *Response, length int64) {
	h.bodiless = wire.IsBodiless(h.call.Method, r.Status)
	isHTTP10 := h.headerBlock.Proto == "HTTP/1.0"
	h.out, h.chunked = r.appendHeaders(h.out[:0], length), length < 0 && !h.bodiless && !isHTTP10
	switch {
	case r.Status == http.StatusSwitchingProtocols:
	case h.closing || isHTTP10 && length < 0:
		h.out, h.closing = append(h.out, "Connection: close\r\n"...), true
	case isHTTP10:
		h.out = append(h.out, "Connection: keep-alive\r\n"...)
	}
	if h.chunked {
		h.out = append(h.out, "Transfer-Encoding: chunked\r\n"...)
	}
	h.out = append(h.out, "\r\n"...)
}

func (h *http1Conn) Start(headerBlock *Response, length int64) {
	h.serializeHeaders(headerBlock, length)
	h.write(h.out)
}

func (h *http1Conn) Write(p []byte) (int, error) {
	data := p
	if h.bodiless || len(p) == 0 {
		return len(p), nil
	} else if h.chunked {
		h.out = wire.AppendChunk(h.out[:0], p)
		data = h.out
	}
	if _, err := h.conn.Write(data); err != nil {
		h.closing = true
		return 0, err
	}
	return len(p), nil
}

func (h *http1Conn) Finish(trailer session.Header) {
	if h.chunked {
		h.out = wire.AppendLastChunk(h.out[:0], trailer)
		h.write(h.out)
	}
}

func (h *http1Conn) Abort(reset bool) {
	if h.closing = true; reset {
		h.conn.Reset()
	} else {
		h.conn.socket.Close()
	}
}

func (h *http1Conn) Context() context.Context {
	if h.readAheadContext == nil {
		ctx, cancel := context.WithCancel(h.conn.Context)
		h.readAheadContext, h.readAheadDone = ctx, make(chan struct{})
		go func() {
			defer close(h.readAheadDone)
			if h.conn.Fill() == nil {
				// A pipelined request arrived, so the client is still connected.
				h.readAheadDone <- struct{}{}
			}
			cancel()
		}()
	}
	return h.readAheadContext
}

func (h *http1Conn) stopReadAhead() {
	if h.readAheadContext != nil {
		h.conn.Interrupt(h.readAheadDone)
		h.readAheadContext = nil
	}
}

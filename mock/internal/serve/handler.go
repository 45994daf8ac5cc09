package serve

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// Delegate implements Writer.
func (h *http1Conn) Delegate(handler http.Handler) {
	ctx := h.conn.Context
	if h.call.Kind != session.WebSocket { // an upgraded connection must not be read ahead
		ctx = h.Context()
	}
	h.call.runHandler(ctx, handler, 1)
}

// Detach implements Writer. An HTTP/1 connection has one request at a time.
func (*http1Conn) Detach() {}

// runHandler allows a net/http handler to respond to the call.
func (c *Call) runHandler(ctx context.Context, handler http.Handler, majorVersion int) {
	target := strings.Clone(c.Target)
	u, err := url.ParseRequestURI(target)
	if err != nil { // such as /100%, which browsers send
		path, query, _ := strings.Cut(target, "?")
		u = &url.URL{Path: path, RawQuery: query}
	}
	r := &http.Request{
		Method: strings.Clone(c.Method), URL: u, RequestURI: target, Host: c.Host, Header: http.Header{},
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, RemoteAddr: c.Conn.RemoteAddr().String(),
		Body: c.newBodyReader(), ContentLength: int64(len(c.Body)),
	}
	for _, f := range c.Header {
		if !f.Is("Host") {
			r.Header.Add(strings.Clone(f.Name), strings.Clone(f.Value))
		}
	}
	if majorVersion == 2 {
		r.Proto, r.ProtoMajor, r.ProtoMinor = "HTTP/2.0", 2, 0
	}
	if c.Stream != nil {
		r.ContentLength = -1
	}
	// net/http handlers abort by panicking only if the context has a server.
	ctx = context.WithValue(ctx, http.ServerContextKey, &http.Server{})
	w := &responseWriter{call: c, header: http.Header{}}
	defer func() {
		switch failure := recover(); {
		case failure == nil:
			w.finish()
		case w.started || failure == http.ErrAbortHandler: //nolint:errorlint // it is panicked as it is
			c.Abort(false)
		default:
			c.SendText(http.StatusInternalServerError, fmt.Sprint("reprise mock: the handler panicked: ", failure))
		}
	}()
	handler.ServeHTTP(w, r.WithContext(ctx))
}

// A responseWriter buffers a small response, to send it with a Content-Length.
type responseWriter struct {
	call              *Call
	header            http.Header
	response          Response
	length            int64
	started, hijacked bool
}

func (w *responseWriter) Header() http.Header { return w.header }

func (w *responseWriter) WriteHeader(status int) {
	if w.response.Status != 0 || status < 200 && status != http.StatusSwitchingProtocols {
		return
	}
	w.response.Status, w.response.Header, w.length = status, convertHeader(w.header), -1
	if status == http.StatusSwitchingProtocols {
		w.Flush()
		return
	}
	w.response.Header = RemoveFraming(w.response.Header)
	if n, err := strconv.ParseInt(w.header.Get("Content-Length"), 10, 64); err == nil {
		w.length = n
	}
}

func convertHeader(header http.Header) session.Header {
	isTrailer := func(field session.Field) bool { return strings.HasPrefix(field.Name, http.TrailerPrefix) }
	return slices.DeleteFunc(wire.AppendSortedFields(nil, header), isTrailer)
}

func (w *responseWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if !w.started && len(w.response.Body)+len(p) <= maxCoalescedBody {
		w.response.Body = append(w.response.Body, p...)
		return len(p), nil
	}
	w.Flush()
	return w.call.Write(p)
}

func (w *responseWriter) Flush() {
	if w.WriteHeader(http.StatusOK); !w.started {
		w.started = true
		w.call.Start(&w.response, w.length)
		_, _ = w.call.Write(w.response.Body) // the next write reports the error
	}
}

func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	h, ok := w.call.Writer.(*http1Conn)
	if !ok {
		return nil, nil, http.ErrNotSupported
	}
	h.stopReadAhead()
	w.hijacked, h.closing = true, true
	return h.conn, bufio.NewReadWriter(bufio.NewReader(h.conn), bufio.NewWriter(h.conn)), nil
}

func (w *responseWriter) finish() {
	if w.hijacked {
		return
	}
	w.WriteHeader(http.StatusOK)
	trailer := http.Header{}
	for name, values := range w.header {
		if trailerName, ok := strings.CutPrefix(name, http.TrailerPrefix); ok || strings.Contains(w.header.Get("Trailer"), name) {
			trailer[trailerName] = values
		}
	}
	if w.response.Trailer = convertHeader(trailer); w.started || w.length >= 0 && w.call.Method == http.MethodHead {
		w.Flush()
		w.call.Finish(w.response.Trailer)
	} else {
		w.call.Send(&w.response)
	}
}

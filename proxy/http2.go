package proxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// probeTimeout bounds the test of whether a cleartext origin supports HTTP/2.
const probeTimeout = 2 * time.Second

// upstreamTransports are the transports of one HTTP/2 client, whose connections no other client shares.
type upstreamTransports struct {
	client       *clientConn
	preconnected atomic.Pointer[wire.Conn]

	mu       sync.Mutex
	byOrigin map[netio.Origin]*http.Transport
}

func (c *clientConn) serveHTTP2() {
	c.useHTTPScheme()
	transports := &upstreamTransports{client: c, byOrigin: map[netio.Origin]*http.Transport{}}
	transports.preconnected.Store(c.takePreconnected())
	var hasRequest atomic.Bool
	wire.ServeHTTP2(c.ctx, newHeaderOrderConn(c.conn), func(w http.ResponseWriter, r *http.Request) {
		hasRequest.Store(true)
		c.serveStream(w, r, transports)
	})
	if !hasRequest.Load() {
		c.reportEarlyClose(io.EOF)
	}
}

func (t *upstreamTransports) getTransport(origin netio.Origin) *http.Transport {
	t.mu.Lock()
	defer t.mu.Unlock()
	if transport := t.byOrigin[origin]; transport != nil {
		return transport
	}
	c, versions := t.client, netio.NegotiatedHTTP
	// In a cleartext tunnel the client has prior knowledge of HTTP/2. Elsewhere only a probe can find out.
	if !origin.IsSecure() && (!c.isReverse && origin == c.fixedOrigin || c.probeHTTP2(origin)) {
		versions = netio.OnlyHTTP2
	}
	dial := func(context.Context, string, string) (net.Conn, error) {
		var conn *wire.Conn
		if origin == c.fixedOrigin {
			conn = t.preconnected.Swap(nil)
		}
		switch {
		case conn == nil:
			return c.dialOrigin(origin, "h2", "http/1.1")
		case origin.IsSecure() && len(conn.Buffered()) == 0:
			return conn.Conn, nil // the transport reads the ALPN protocol from a *tls.Conn
		}
		return conn, nil
	}
	transport := c.proxy.dialer.NewTransport(c.ctx, versions)
	transport.DialContext, transport.DialTLSContext, transport.ResponseHeaderTimeout = dial, dial, c.proxy.options.Timeout
	t.byOrigin[origin] = transport
	return transport
}

// probeHTTP2 reports whether a cleartext origin is reachable and supports HTTP/2.
func (c *clientConn) probeHTTP2(origin netio.Origin) bool {
	conn, err := c.dialOrigin(origin)
	if err != nil {
		return false
	}
	isSupported, _ := netio.ProbeHTTP2(conn, probeTimeout)
	return isSupported
}

// An http2Stream is one HTTP/2 request, and the router's ResponseWriter for it.
type http2Stream struct {
	routedRequest
	http.ResponseWriter
	transports *upstreamTransports
	isRelaying bool
	remaining  int64 // bytes of the response's body still to write, or negative if unknown
}

func (c *clientConn) serveStream(w http.ResponseWriter, r *http.Request, transports *upstreamTransports) {
	c.reportData()
	request, err := unpackRequest(r)
	if err != nil {
		http.Error(w, "reprise: "+err.Error(), http.StatusBadRequest)
		return
	}
	s := &http2Stream{ResponseWriter: w, transports: transports}
	s.clientConn, s.tap, s.forwarder, s.origin, s.request = c, nopTap{}, s, c.fixedOrigin, request
	r = r.WithContext(context.WithValue(r.Context(), routedRequestKey{}, &s.routedRequest))
	r.URL = newRawURL(s.origin, request.Target)
	unpackTrailer(r)
	c.proxy.router.ServeHTTP(s, r)
	if hasSucceeded := s.endObserving(); !hasSucceeded && s.isRelaying {
		s.flush()
		panic(http.ErrAbortHandler) // resets the stream, so that a truncated body is not taken as complete
	} else if s.fault != "" {
		panic(http.ErrAbortHandler)
	}
}

// newRawURL returns a URL for which net/http sends exactly that target.
func newRawURL(origin netio.Origin, target string) *url.URL {
	u := &url.URL{Scheme: origin.Scheme, Host: origin.Address()}
	u.Opaque, u.RawQuery, u.ForceQuery = strings.Cut(target, "?")
	if strings.HasPrefix(u.Opaque, "//") { // such an Opaque would be parsed as an authority
		path, err := url.PathUnescape(u.Opaque)
		if err != nil {
			path = u.Opaque
		}
		u.Opaque, u.Path, u.RawPath = "", path, u.Opaque
	}
	return u
}

// RoundTrip forwards the request, and returns the response for the client.
func (s *http2Stream) RoundTrip(r *http.Request, _ *goproxy.ProxyCtx) (*http.Response, error) {
	ctx := r.Context()
	edited, err := s.prepareRequest(r)
	if err != nil {
		return nil, err
	}
	response := &http.Response{Proto: "HTTP/2.0", Body: http.NoBody, ContentLength: -1}
	if edited == nil {
		if response, err = s.sendWithRetry(r); err != nil {
			return nil, s.recordUpstreamError(ctx, err)
		}
		edited = &Response{Status: response.StatusCode, Header: toLowerCaseFields(response.Header), Body: response.Body}
	}
	originBody := response.Body
	getTrailer := func() session.Header { return toLowerCaseFields(response.Trailer) }
	body, err := s.editResponse(ctx, edited, response.Proto, getTrailer, func() { originBody.Close() })
	if err != nil {
		originBody.Close()
		return nil, err
	}
	// The headers of an empty response are not flushed early, since gRPC needs them to end the stream.
	s.isRelaying, s.remaining = true, getContentLength(edited.Header)
	if s.remaining < 0 && response.ContentLength == 0 || wire.IsBodiless(s.request.Method, edited.Status) {
		s.remaining = 0
	}
	// The nil values prevent the server from generating those fields.
	response.StatusCode, response.Header = edited.Status, http.Header{"Date": nil, "Content-Type": nil, "Content-Length": nil}
	for _, f := range wire.FilterEndToEnd(edited.Header) {
		response.Header.Add(f.Name, f.Value)
	}
	response.Body = &relayedBody{body, originBody, func(err error) { _ = s.recordUpstreamError(ctx, err) }}
	return response, nil
}

// A relayedBody is the body for the client, which owns the origin's body.
type relayedBody struct {
	edited, origin io.ReadCloser
	onError        func(error)
}

func (b *relayedBody) Read(p []byte) (int, error) {
	n, err := b.edited.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.onError(err)
	}
	return n, err
}

func (b *relayedBody) Close() error { return cmp.Or(b.edited.Close(), b.origin.Close()) }

// prepareRequest edits and observes the request, updates r for the transport, and returns a local
// response, if any.
func (s *http2Stream) prepareRequest(r *http.Request) (localResponse *Response, err error) {
	clientBody := r.Body
	var body io.Reader = clientBody
	if r.ContentLength > 0 {
		body = &stallCheckedBody{body, &s.observedExchange, session.Client, func() { clientBody.Close() }}
	}
	if needsBody := s.beginEditing(); needsBody {
		err = s.bufferBody(body)
	}
	if err == nil && s.interception != nil {
		localResponse, err = s.editRequest(r.Context())
	}
	s.observeRequest()
	getTrailer := func() session.Header { return toLowerCaseFields(r.Trailer) }
	switch {
	case s.isBodyBuffered && len(s.bufferedBody) > 0:
		s.tap.Done(session.Client, getTrailer())
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(s.bufferedBody)), nil }
		if r.ContentLength >= 0 {
			r.ContentLength = int64(len(s.bufferedBody))
		}
	case s.isBodyBuffered || r.ContentLength == 0:
		s.tap.Done(session.Client, nil)
		r.ContentLength, r.GetBody = 0, func() (io.ReadCloser, error) { return http.NoBody, nil }
	default:
		tapped := &tappedBody{source: body, tap: s.tap, side: session.Client, getTrailer: getTrailer, remaining: r.ContentLength, mayHaveTrailer: len(r.Trailer) > 0}
		r.GetBody = (&rewindableBody{source: tapped}).newReader
	}
	r.Method, r.URL, r.Host, r.Header = s.request.Method, newRawURL(s.origin, s.request.Target), "", http.Header{"User-Agent": nil}
	for _, f := range s.request.Header {
		if f.Is("Host") {
			r.Host = f.Value
		} else if !f.Is("Content-Length") && !f.Is("Trailer") {
			r.Header.Add(f.Name, f.Value)
		}
	}
	return localResponse, err
}

// sendWithRetry sends r. The transport itself retries a request that GOAWAY or REFUSED_STREAM marks as
// unprocessed. If a reused connection is lost instead, a safe request is sent again, and for any other
// the loss is passed on to the client.
func (s *http2Stream) sendWithRetry(r *http.Request) (response *http.Response, err error) {
	var isReused atomic.Bool
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		Got1xxResponse: s.relayInterimResponse,
		GotConn:        func(info httptrace.GotConnInfo) { isReused.Store(info.Reused) },
	})
	for isRetry := false; ; isRetry = true {
		attempt := r.WithContext(ctx)
		if attempt.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
		response, err = s.transports.getTransport(s.origin).RoundTrip(attempt)
		operation, _ := errors.AsType[*net.OpError](err)
		isConnectionLost := netio.IsEOF(err) || operation != nil && operation.Op != "dial"
		if !isConnectionLost || !isReused.Swap(false) || isRetry || ctx.Err() != nil {
			return response, err
		}
		if !session.IsSafe(r.Method) {
			return nil, errKeepAliveRace
		}
	}
}

func (s *http2Stream) relayInterimResponse(status int, header textproto.MIMEHeader) error {
	// The server sends 100 by itself when the transport first reads the body.
	if status != http.StatusContinue {
		maps.Copy(s.Header(), http.Header(header))
		s.ResponseWriter.WriteHeader(status)
		clear(s.Header())
	}
	return nil
}

// WriteHeader sends the headers immediately if the body may be a stream.
func (s *http2Stream) WriteHeader(status int) {
	if s.fault != "" {
		return
	}
	s.ResponseWriter.WriteHeader(status)
	if s.isRelaying && s.remaining < 0 {
		s.flush()
	}
}

func (s *http2Stream) Write(p []byte) (int, error) {
	if s.fault != "" {
		return len(p), nil
	}
	n, err := s.ResponseWriter.Write(p)
	s.remaining -= int64(n)
	if err != nil {
		s.recordFailure(session.Client, io.EOF)
	} else if s.isRelaying && s.remaining != 0 {
		s.flush()
	}
	return n, err
}

// flush ignores its error, which the next write reports.
func (s *http2Stream) flush() { _ = http.NewResponseController(s.ResponseWriter).Flush() }

// ReadFrom saves the router's io.Copy from allocating a buffer for each response.
func (s *http2Stream) ReadFrom(src io.Reader) (int64, error) { return copyPooled(s, src) }

// toLowerCaseFields lists a header as HTTP/2 sends it: with lower-case names. It is sorted by name.
func toLowerCaseFields(header http.Header) session.Header {
	fields := wire.AppendSortedFields(nil, header)
	for i, f := range fields {
		fields[i].Name = strings.ToLower(f.Name)
	}
	return slices.Clip(fields)
}

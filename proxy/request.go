package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/elazarl/goproxy"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// A routedRequest is the state of a request that HTTP/1 and HTTP/2 share. It is passed in the context of
// the router's http.Request, which cannot represent the target and the headers as they were sent.
type routedRequest struct {
	observedExchange
	forwarder          goproxy.RoundTripper
	request            session.Request // without its body
	origin             netio.Origin
	proxyAuthorization string
	editState
}

// editState is what reverse mode and the interceptor add to one exchange.
type editState struct {
	links          *linkMaps // nil except on a reverse port
	interception   Interception
	pendingNotes   []string // added before the observer has the exchange
	isBodyBuffered bool
	bufferedBody   []byte
	fault          Fault
}

type routedRequestKey struct{}

func getRoutedRequest(r *http.Request) *routedRequest {
	return r.Context().Value(routedRequestKey{}).(*routedRequest)
}

// removeProxyFields removes, in place, the fields that are addressed to the proxy. They include an h2c
// upgrade offer, after which the proxy could no longer parse requests.
func removeProxyFields(header session.Header) session.Header {
	offersH2C := strings.EqualFold(header.Get("Upgrade"), "h2c")
	return slices.DeleteFunc(header, func(f session.Field) bool {
		return f.Is("Proxy-Connection") || f.Is("Proxy-Authorization") ||
			offersH2C && (f.Is("Upgrade") || f.Is("HTTP2-Settings") || f.Is("Connection"))
	})
}

// beginEditing applies reverse mode to the request's headers and consults the interceptor. It reports
// whether the body must be passed to bufferBody.
func (r *routedRequest) beginEditing() (needsBody bool) {
	if r.isReverse {
		r.links = r.getLinkMaps(r.request.Header.Get("Host"))
		r.links.rewriteRequestHeaders(&r.request, r.origin)
		needsBody = hasRewritableRequestBody(r.request.Header)
	}
	if interceptor := r.proxy.options.Interceptor; interceptor != nil {
		r.interception = interceptor.Intercept(r.newExchange(), r.addNote)
	}
	if r.interception == nil || !r.interception.NeedsRequestBody() {
		return needsBody
	}
	if getContentLength(r.request.Header) > MaxEditedBodySize {
		r.addNote(fmt.Sprintf("no rule was applied: the request's body exceeds %d MiB", MaxEditedBodySize>>20))
		r.interception = nil
	}
	return r.interception != nil
}

func (r *routedRequest) newExchange() *session.Exchange {
	return &session.Exchange{Kind: session.HTTP, Origin: r.origin.String(), Request: r.request, Notes: r.pendingNotes}
}

func (r *routedRequest) addNote(text string) {
	switch tap := r.tap.(type) {
	case NoteTap:
		tap.AddNote(text)
	case nopTap:
		if !r.isUpgraded {
			r.pendingNotes = append(r.pendingNotes, text)
		}
	}
}

// bufferBody reads the request's body into memory. On an error the exchange has failed.
func (r *routedRequest) bufferBody(body io.Reader) (err error) {
	r.isBodyBuffered = true
	r.bufferedBody, err = io.ReadAll(io.LimitReader(body, MaxEditedBodySize+1))
	if len(r.bufferedBody) > MaxEditedBodySize {
		err = fmt.Errorf("a rule needs the request's body, which exceeds %d MiB", MaxEditedBodySize>>20)
	}
	if err != nil {
		r.recordFailure(session.Client, err)
	} else if r.isReverse && hasRewritableRequestBody(r.request.Header) {
		r.setBufferedBody(r.links.toOrigin.Rewrite(r.bufferedBody))
	}
	return err
}

func (r *routedRequest) setBufferedBody(data []byte) {
	if len(data) != len(r.bufferedBody) && r.request.Header.Get("Transfer-Encoding") == "" {
		r.request.Header = r.request.Header.With("Content-Length", strconv.Itoa(len(data)))
	}
	r.bufferedBody = data
}

// editRequest runs the interception's request phase, and returns its local response, if any.
func (r *routedRequest) editRequest(ctx context.Context) (*Response, error) {
	x := r.newExchange()
	x.Request.Body = session.NewBody(r.bufferedBody)
	response, err := r.interception.EditRequest(ctx, x)
	if err != nil {
		return nil, r.recordUpstreamError(ctx, err)
	}
	origin, err := netio.ParseOrigin(x.Origin)
	if err != nil {
		return nil, err
	}
	r.origin, r.request = origin, x.Request
	r.request.Body = session.Body{}
	if r.isBodyBuffered {
		r.setBufferedBody(x.Request.Body.Data)
	}
	if r.interception.NeedsMessages() {
		r.request.Header = r.request.Header.Without("Sec-WebSocket-Extensions") // so that frames are not compressed
	}
	return response, nil
}

// observeRequest gives the observer the edited request, with its body if that is buffered.
func (r *routedRequest) observeRequest() {
	if r.proxy.options.isObserved(r.origin, r.request.Target) {
		r.beginObserving(r.newExchange())
	}
	if len(r.bufferedBody) > 0 {
		r.tap.Data(session.Client, r.bufferedBody)
	}
}

// recordUpstreamError records and returns an error on the origin's side. If ctx has ended, the cause
// is that the client disconnected.
func (r *routedRequest) recordUpstreamError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		r.recordFailure(session.Client, io.EOF)
	}
	r.recordFailure(session.Server, err)
	return err
}

// editResponse passes a response through the interception, the tap and reverse mode, in that order.
// getTrailer is called at the end of the body, and abortBody must unblock a read of it. The caller
// closes the result, which is the body for the client.
func (r *routedRequest) editResponse(ctx context.Context, response *Response, proto string, getTrailer func() session.Header, abortBody func()) (io.ReadCloser, error) {
	if length := getContentLength(response.Header); length > 0 {
		response.Body = &stallCheckedBody{response.Body, &r.observedExchange, session.Server, abortBody}
	}
	if r.interception != nil {
		if err := r.interception.EditResponse(ctx, response); err != nil {
			return nil, r.recordUpstreamError(ctx, err)
		}
	}
	r.tap.Respond(&session.Response{Proto: proto, Status: response.Status, Reason: response.Reason, Header: slices.Clone(response.Header)})
	hasBody := !wire.IsBodiless(r.request.Method, response.Status)
	if !hasBody {
		response.Body = bytes.NewReader(nil)
	}
	response.Body = &tappedBody{
		source: response.Body, tap: r.tap, side: session.Server, getTrailer: getTrailer,
		remaining: getContentLength(response.Header), mayHaveTrailer: true,
	}
	if r.isReverse {
		response.Header = r.links.rewriteResponseHeaders(response.Header, r.request.Header)
		if hasBody && hasRewritableResponseBody(response.Status, response.Header) {
			return r.links.rewriteResponseBody(response, abortBody), nil
		}
	}
	return io.NopCloser(response.Body), nil
}

// getContentLength returns -1 if the length is not declared.
func getContentLength(header session.Header) int64 {
	length, err := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	if err != nil {
		return -1
	}
	return length
}

// A stallCheckedBody fails its exchange when a read exceeds the timeout. It is only for bodies of
// declared length: any other may be a stream, which can be idle for hours.
type stallCheckedBody struct {
	source   io.Reader
	exchange *observedExchange
	side     session.Side
	abort    func()
}

func (b *stallCheckedBody) Read(p []byte) (int, error) {
	defer b.exchange.startStallTimer(b.side, b.abort).Stop()
	return b.source.Read(p)
}

// A tappedBody reports what is read from it to a tap.
type tappedBody struct {
	source     io.Reader
	tap        Tap
	side       session.Side
	getTrailer func() session.Header
	// remaining counts down to the declared end, or is negative. A peer that has received the declared
	// length may respond or disconnect before the next read returns EOF.
	remaining      int64
	mayHaveTrailer bool
	isDone         bool
}

func (b *tappedBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if n > 0 {
		b.tap.Data(b.side, p[:n])
	}
	b.remaining -= int64(n)
	if b.remaining == 0 && err != nil {
		err = io.EOF
	}
	switch {
	case b.isDone:
	case b.remaining == 0 && !b.mayHaveTrailer || errors.Is(err, io.EOF):
		b.isDone = true
		b.tap.Done(b.side, b.getTrailer())
	}
	return n, err
}

package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// An http1Conn serves the requests of one HTTP/1 connection in sequence, and is the router's
// ResponseWriter for each. net/http's server rejects some targets that browsers send, and preserves
// neither the order nor the letter case of fields.
type http1Conn struct {
	routedRequest
	forwardingState
	requestHeaders wire.HeaderBlock
	requestBody    wire.Body

	// The origin of the last absolute target, as it was sent and parsed.
	lastOriginText string
	lastOrigin     netio.Origin

	routerRequest *http.Request
	routerURL     url.URL

	// A response that the proxy generates is buffered here. An origin's response is written through.
	localHeader http.Header
	localStatus int
	localBody   []byte
	isHijacked  bool
}

func (c *clientConn) serveHTTP1() {
	c.useHTTPScheme()
	h := &http1Conn{localHeader: http.Header{}}
	h.clientConn, h.tap, h.forwarder = c, nopTap{}, h
	h.editContext, h.cancelEdits = context.WithCancel(c.ctx)
	defer h.cancelEdits()
	h.routerRequest = (&http.Request{URL: &h.routerURL}).WithContext(context.WithValue(c.ctx, routedRequestKey{}, &h.routedRequest))
	for isFirst := true; ; isFirst = false {
		if err := h.readRequest(isFirst); err != nil {
			if isFirst && netio.IsEOF(err) {
				c.reportEarlyClose(err)
			}
			h.rejectRequest(err)
			return
		}
		c.reportData()
		if !h.serveRequest() {
			return
		}
	}
}

func (h *http1Conn) readRequest(isFirst bool) error {
	if len(h.conn.Buffered()) == 0 {
		if err := h.conn.Fill(); err != nil {
			return io.EOF
		}
	}
	if !bytes.Contains(h.conn.Buffered(), []byte("\r\n\r\n")) {
		_ = h.conn.SetReadDeadline(time.Now().Add(min(headerTimeout, h.proxy.options.Timeout)))
		defer func() { _ = h.conn.SetReadDeadline(time.Time{}) }()
	}
	if err := h.conn.ReadRequest(&h.requestHeaders); err != nil {
		return err
	}
	headerBlock := h.requestHeaders.Clone()
	h.editState = editState{}
	h.requestBody, h.rawRequestHeaders = headerBlock.RequestBody(), headerBlock.Raw()
	h.proxyAuthorization = headerBlock.Header.Get("Proxy-Authorization")
	h.request = session.Request{Method: headerBlock.Method, Target: headerBlock.Target, Proto: headerBlock.Proto, Header: removeProxyFields(headerBlock.Header)}
	if isFirst && h.tunnelAddress != "" && !h.isDecrypted {
		if named, err := netio.ParseOrigin("http://" + h.request.Header.Get("Host")); err == nil && named.Port == h.fixedOrigin.Port {
			h.nameTunnelHost(named.Authority())
		}
	}
	return h.resolveOrigin()
}

// resolveOrigin finds the request's origin, and converts its target to origin-form.
func (h *http1Conn) resolveOrigin() (err error) {
	r, isProxyRequest := &h.request, !h.hasFixedOrigin()
	h.routerRequest.Method, h.routerURL, h.origin = r.Method, url.URL{}, h.fixedOrigin
	switch originText, target, isAbsolute := rawurl.Split(r.Target); {
	case r.Method == http.MethodConnect:
		if !isProxyRequest {
			return fmt.Errorf("%w request: CONNECT is not supported on a connection to %s", wire.ErrMalformed, h.fixedOrigin)
		}
		h.origin, err = netio.ParseOrigin("tcp://" + r.Target)
	case r.Target[0] == '/' || r.Target == "*":
		if isProxyRequest {
			return nil // the router serves the setup page for a relative URL
		}
	case isAbsolute:
		r.Target = target
		if !isProxyRequest {
			break
		}
		if originText != h.lastOriginText {
			h.lastOriginText = originText
			h.lastOrigin, err = netio.ParseOrigin(originText)
		}
		h.origin = h.lastOrigin
		if h.proxy.isSetupOrigin(h.origin) {
			return nil
		}
	default:
		err = errors.New("neither a path nor a URL")
	}
	if err != nil || r.Method != http.MethodConnect && !h.origin.IsHTTP() {
		return fmt.Errorf("%w request target %.60q", wire.ErrMalformed, h.requestHeaders.Target)
	}
	h.routerURL.Scheme, h.routerURL.Host = h.origin.Scheme, h.origin.Address()
	return nil
}

// rejectRequest responds to a request that could not be read, unless the client has disconnected.
func (h *http1Conn) rejectRequest(err error) {
	switch {
	case errors.Is(err, wire.ErrMalformed):
		http.Error(h, "reprise: "+err.Error(), http.StatusBadRequest)
	case errors.Is(err, wire.ErrTooLarge):
		http.Error(h, "reprise: "+err.Error(), http.StatusRequestHeaderFieldsTooLarge)
	case errors.Is(err, os.ErrDeadlineExceeded):
		http.Error(h, "reprise: timeout while reading the request's headers", http.StatusRequestTimeout)
	default:
		return
	}
	h.request.Method = ""
	h.sendLocalResponse(false)
	h.lingerBeforeClose()
}

// serveRequest reports whether the connection can carry another request.
func (h *http1Conn) serveRequest() bool {
	h.proxy.router.ServeHTTP(h, h.routerRequest)
	if h.isHijacked {
		<-h.ctx.Done() // goproxy tunnels in the background, and closes the connection
		return false
	}
	keepAlive := h.finishForwarding()
	if h.localStatus == http.StatusBadGateway {
		h.drainRequestBody()
	}
	// The exchange ends before the client can react to a local response.
	hasSucceeded := h.endObserving()
	switch {
	case h.fault == FaultReset:
		netio.Reset(h.conn)
		return false
	case h.fault == FaultGarbage:
		_, _ = io.WriteString(h.conn, "\x00\xff\x1b invalid \xfe\x01\r\n\r\n")
		keepAlive = false
	case h.fault == FaultClose:
		keepAlive = false
	case h.localStatus != 0:
		keepAlive = h.requestBody.Done() && !h.requestHeaders.Close
		keepAlive = h.sendLocalResponse(keepAlive) && keepAlive
	default:
		keepAlive = keepAlive && hasSucceeded
	}
	if !keepAlive && (!h.requestBody.Done() || len(h.conn.Buffered()) > 0) {
		h.lingerBeforeClose()
	}
	return keepAlive
}

// lingerBeforeClose allows a client that is still sending to read the response, which a reset would discard.
func (h *http1Conn) lingerBeforeClose() {
	if h.conn.CloseWrite() == nil && h.conn.SetReadDeadline(time.Now().Add(time.Second)) == nil {
		_, _ = io.Copy(io.Discard, h.conn)
	}
}

func (h *http1Conn) sendLocalResponse(keepAlive bool) bool {
	h.localHeader.Set("Content-Length", strconv.Itoa(len(h.localBody)))
	if !keepAlive {
		h.localHeader.Set("Connection", "close")
	}
	response := wire.AppendHeader(wire.AppendStatusLine(nil, h.localStatus, ""), wire.AppendSortedFields(nil, h.localHeader))
	if !wire.IsBodiless(h.request.Method, h.localStatus) {
		response = append(response, h.localBody...)
	}
	h.localStatus, h.localBody = 0, nil
	clear(h.localHeader)
	_, err := h.conn.Write(response)
	return err == nil
}

func (h *http1Conn) Header() http.Header { return h.localHeader }

func (h *http1Conn) WriteHeader(status int) {
	if !h.isRelaying {
		h.localStatus = status
	}
}

func (h *http1Conn) Write(p []byte) (int, error) {
	if h.isRelaying {
		n, err := h.writeToClient(p)
		if err != nil {
			h.recordFailure(session.Client, err)
		}
		return n, err
	}
	if h.localStatus == 0 {
		h.localStatus = http.StatusOK
	}
	h.localBody = append(h.localBody, p...)
	return len(p), nil
}

func (h *http1Conn) writeToClient(p []byte) (int, error) {
	if h.batcher != nil && len(p) >= bulkReadSize {
		return h.batcher.writeBatch(h.conn, p)
	}
	return h.conn.Write(p)
}

// ReadFrom saves the router's io.Copy from allocating a buffer for each response.
func (h *http1Conn) ReadFrom(src io.Reader) (int64, error) { return copyPooled(h, src) }

// Hijack gives the router the connection of a CONNECT, with any pipelined bytes.
func (h *http1Conn) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	h.isHijacked = true
	return netio.NotifyClose(h.conn, h.cancel), &bufio.ReadWriter{}, nil
}

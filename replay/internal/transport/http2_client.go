package transport

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/session"
)

const (
	// maxAttempts bounds how often an HTTP/2 request is sent. From the third attempt on, each waits
	// retryDelay longer than the one before.
	maxAttempts = 5
	retryDelay  = 25 * time.Millisecond
)

var errHTTP2Unsupported = errors.New("the server does not support HTTP/2")

// mayUseHTTP2 reports whether the request asks for HTTP/2 and its origin is not known to lack it.
func (r *Request) mayUseHTTP2() bool {
	return r.HTTP2 && (r.Origin.IsSecure() || r.Clear) && r.Origin.http2Support.Load() != http2Unsupported
}

func (c *Client) shouldTryHTTP2(ctx context.Context, req *Request) bool {
	origin := req.Origin
	switch {
	case req.requiresHTTP2:
		return true
	case !req.mayUseHTTP2():
		return false
	case origin.IsSecure():
		return true
	}
	// A server that is starting may close a connection without a byte, so one probe is not conclusive.
	for attempt := 0; attempt < 2 && origin.http2Support.Load() == http2Unknown; attempt++ {
		c.probeHTTP2(ctx, req)
	}
	return origin.http2Support.Load() == http2Supported
}

// probeHTTP2 finds out whether a cleartext origin supports HTTP/2, without sending the request.
func (c *Client) probeHTTP2(ctx context.Context, req *Request) {
	probe := Request{Origin: req.Origin, Timeout: req.Timeout / 4}
	conn, err := c.dial(ctx, &probe)
	if err != nil {
		return // the request reports it
	}
	if isSupported, err := netio.ProbeHTTP2(conn, probe.Timeout); isSupported {
		req.Origin.http2Support.Store(http2Supported)
	} else if err == nil {
		req.Origin.http2Support.Store(http2Unsupported)
	}
}

// An http2Pool is a client's connections to one origin. It has several only while one is draining or
// has reached the server's stream limit.
type http2Pool struct {
	origin   *Origin
	dialLock chan struct{} // makes concurrent requests share one dial

	mu    sync.Mutex
	conns []*http2Conn
}

func (c *Client) getHTTP2Pool(origin *Origin) *http2Pool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pool := range c.http2Pools {
		if pool.origin == origin {
			return pool
		}
	}
	pool := &http2Pool{origin: origin, dialLock: make(chan struct{}, 1)}
	c.http2Pools = append(c.http2Pools, pool)
	return pool
}

// tryOpenStream opens s on a connection of the pool, and reports false if none can take it.
func (p *http2Pool) tryOpenStream(s *http2Stream) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := 0; i < len(p.conns); i++ {
		isOpened, isUsable := p.conns[i].tryOpenStream(s)
		if isOpened {
			return true
		} else if !isUsable {
			p.conns = slices.Delete(p.conns, i, i+1)
			i--
		}
	}
	return false
}

// openStream queues the headers of a request on a new stream, which is resp.stream. A stream with
// isStreamed has no fixed request body, and buffers its response for Read.
func (c *Client) openStream(ctx context.Context, req *Request, resp *Response, isStreamed bool) (*http2Stream, error) {
	s := &resp.stream
	if err := s.reset(ctx, req, resp, isStreamed); err != nil {
		return nil, err
	}
	pool := c.getHTTP2Pool(req.Origin)
	if pool.tryOpenStream(s) {
		return s, nil
	}
	select {
	case pool.dialLock <- struct{}{}:
		defer func() { <-pool.dialLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(req.Timeout):
		return nil, context.DeadlineExceeded
	}
	if pool.tryOpenStream(s) {
		return s, nil
	}
	conn, err := c.dialHTTP2(ctx, req)
	if err != nil {
		return nil, err
	}
	conn.tryOpenStream(s) // a new connection takes at least one
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.conns = append(pool.conns, conn)
	return s, nil
}

func (c *Client) dialHTTP2(ctx context.Context, req *Request) (*http2Conn, error) {
	origin := req.Origin
	if origin.http2Support.Load() == http2Unsupported && !req.requiresHTTP2 {
		return nil, errHTTP2Unsupported
	}
	socket, err := c.dial(ctx, req, "h2", "http/1.1")
	if err != nil {
		return nil, err
	}
	if origin.IsSecure() && netio.GetNegotiatedProtocol(socket) != "h2" {
		socket.Close()
		origin.http2Support.Store(http2Unsupported)
		return nil, errHTTP2Unsupported
	}
	if origin.IsSecure() {
		origin.http2Support.Store(http2Supported)
	}
	return newHTTP2Conn(socket, origin), nil
}

func (c *Client) doHTTP2(ctx context.Context, req *Request, resp *Response, firstAttempt int) error {
	for attempt := firstAttempt; ; attempt++ {
		s, err := c.openStream(ctx, req, resp, false)
		if err != nil {
			return err
		}
		if err = s.sendRequestBody(); err == nil {
			err = s.waitFor(streamEnded, req.getDeadline())
		}
		s.close()
		resp.Trailer = s.trailer
		if err == nil {
			return nil
		}
		if err = s.checkRetry(attempt, err); err != nil {
			return err
		}
	}
}

// sendRequestBody sends the fixed body of the request. If the stream ends first, it stops without an
// error, since waiting on the stream reports the outcome.
func (s *http2Stream) sendRequestBody() error {
	req := s.request
	err := s.send(s.requestBody, req.Large == nil, req.getDeadline())
	if err == nil && req.Large != nil {
		err = s.sendLargeBody()
	}
	if req.Written != nil {
		req.Written()
	}
	if errors.Is(err, errStreamEnded) {
		return nil
	}
	return err
}

func (s *http2Stream) sendLargeBody() error {
	body, err := s.request.Large.Open()
	if err != nil {
		return err
	}
	defer body.Close()
	buffer := make([]byte, 4*maxFrameSize)
	for {
		n, err := body.Read(buffer)
		isLast := errors.Is(err, io.EOF)
		if err == nil || isLast {
			err = s.send(buffer[:n], isLast, s.request.getDeadline())
		}
		if err != nil || isLast {
			return err
		}
	}
}

// checkRetry returns nil, after any backoff, if the closed stream's request may be sent again, and
// otherwise the error to report.
func (s *http2Stream) checkRetry(attempt int, err error) error {
	isLost := s.response.Status == 0 && isConnectionLost(err)
	isRetryable := errors.Is(err, ErrUnprocessed) || isLost && s.isOnReusedConn && session.IsSafe(s.request.Method)
	switch {
	case isRetryable && attempt < maxAttempts:
		select {
		case <-time.After(time.Duration(attempt-1) * retryDelay):
		case <-s.ctx.Done():
		}
		return s.ctx.Err()
	case isLost:
		return classifyLostConnection(s.request, err)
	}
	return s.wrapBodyError(err)
}

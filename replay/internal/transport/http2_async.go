package transport

import (
	"context"
	"os"
	"slices"
	"time"

	"golang.org/x/net/http2"
)

// tryStartHTTP2 sends a request on an open connection whose flow-control window has capacity for the body.
func (c *Client) tryStartHTTP2(req *Request, resp *Response, onEnd func(error)) bool {
	if !req.Origin.Multiplexes() || req.Large != nil {
		return false
	}
	s := &resp.stream
	if s.reset(context.Background(), req, resp, false) != nil || len(s.requestBody) > maxFrameSize {
		return false
	}
	s.onEnd, s.requiredWindow = onEnd, len(s.requestBody)
	return c.getHTTP2Pool(req.Origin).tryOpenStream(s)
}

// A dispatcher does the I/O of a connection's asynchronous streams, on one goroutine that exists while
// there are any. Requests that are started in a burst share one write. It is guarded by the
// connection's mu.
type dispatcher struct {
	// stream is not a request. It allows the dispatcher to wait and read as the caller of a request does.
	stream  http2Stream
	request Request

	pending []*http2Stream // their onEnd has not been called
	hasWork bool           // a stream was added or has ended
}

// startAsyncStream queues the body of s, whose headers are queued, and passes s to the dispatcher.
func (c *http2Conn) startAsyncStream(s *http2Stream) {
	if size := int64(len(s.requestBody)); size > 0 {
		_ = c.framer.WriteData(s.id, true, s.requestBody)
		s.isSendClosed, c.sendWindow = true, c.sendWindow-size
	}
	if c.dispatcher == nil {
		c.dispatcher = new(dispatcher)
		d := c.dispatcher
		d.stream.streamState = streamState{ctx: context.Background(), request: &d.request, conn: c}
		d.stream.receiver = waiter{stream: &d.stream, condition: dispatcherHasWork}
	}
	c.dispatcher.pending = append(c.dispatcher.pending, s)
	c.notifyDispatcher()
	if !c.isDispatching {
		c.isDispatching = true
		go c.runDispatcher()
	}
}

func (c *http2Conn) notifyDispatcher() {
	d := c.dispatcher
	if d.hasWork {
		return
	}
	d.hasWork = true
	if d.stream.isReader {
		c.deadlines.setRead(c.socket, expiredDeadline)
	} else if len(c.waiters) > 0 {
		d.stream.receiver.signal()
	}
}

func (c *http2Conn) runDispatcher() {
	reserveStack()
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.dispatcher
	for len(d.pending) > 0 {
		d.hasWork, d.request.Start = false, time.Now()
		next := d.pending[0]
		for _, s := range d.pending {
			if !s.isEnded && !d.request.Start.Before(s.request.getDeadline()) {
				c.resetStream(s, http2.ErrCodeCancel, os.ErrDeadlineExceeded)
			}
			if s.request.getDeadline().Before(next.request.getDeadline()) {
				next = s
			}
		}
		deadline, pendingCount := next.request.getDeadline(), len(d.pending)
		d.request.Timeout = next.request.Timeout
		d.pending = slices.DeleteFunc(d.pending, notifyIfEnded)
		hasEnded := len(d.pending) < pendingCount
		c.flushControlFrames(d.request.Timeout) // if another caller is writing, it sends the requests
		if !hasEnded {
			_ = c.wait(&d.stream.receiver, deadline) // the next round handles a timeout
		}
	}
	c.isDispatching = false
}

// notifyIfEnded calls the onEnd of s if s has ended. Its owner may then reuse s at any time.
func notifyIfEnded(s *http2Stream) bool {
	if !s.isEnded {
		return false
	}
	s.response.Trailer = s.trailer
	s.onEnd(s.err)
	return true
}

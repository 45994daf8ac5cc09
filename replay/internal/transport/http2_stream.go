package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/net/http2"

	"github.com/reprise/reprise/session"
)

// errStreamEnded is the result of sending on a stream that has completed or failed.
var errStreamEnded = errors.New("the stream has ended")

// An http2Stream is one request on an http2Conn. One goroutine may send while another receives.
type http2Stream struct {
	streamState
	receiver, sender waiter // reused by successive requests
}

// streamState is guarded by conn.mu once the stream is open.
type streamState struct {
	ctx                context.Context
	request            *Request
	response           *Response
	requestBody        []byte
	isStreamed         bool        // the response's body is buffered in unread
	hasStreamedRequest bool        // the request's body is sent later, in messages
	requiredWindow     int         // the send window without which the stream is not opened
	onEnd              func(error) // non-nil for an asynchronous stream, which the dispatcher waits for

	conn           *http2Conn
	id             uint32
	isOnReusedConn bool
	isReader       bool        // one of its goroutines is reading the socket
	stopWatching   func() bool // stops watching ctx; nil until it first reads

	sendWindow         int64
	isSendClosed       bool
	receivedSize       int64
	unacknowledgedSize int
	unread             bytes.Buffer
	trailer            session.Header
	isEnded            bool
	err                error
}

// reset prepares s for a request, whose parsed headers it leaves in resp.head.
func (s *http2Stream) reset(ctx context.Context, req *Request, resp *Response, isStreamed bool) error {
	resp.reset()
	if resp.headerBlock.Header == nil {
		resp.headerBlock.Header = make(session.Header, 0, 8)
	}
	headerSize, err := resp.headerBlock.ParseRequest(req.Wire)
	s.streamState = streamState{
		ctx: ctx, request: req, response: resp, requestBody: req.Wire[headerSize:],
		isStreamed: isStreamed, hasStreamedRequest: isStreamed && req.requiresHTTP2,
	}
	s.receiver.stream, s.sender.stream, s.sender.condition = s, s, sendWindowOpen
	return err
}

// A streamCondition is something that a caller waits for. The end of the stream satisfies all.
type streamCondition uint8

const (
	streamEnded streamCondition = iota
	headersReceived
	dataReceived
	sendWindowOpen
	dispatcherHasWork
)

func (s *http2Stream) satisfies(condition streamCondition) bool {
	switch {
	case s.isEnded:
		return true
	case condition == headersReceived:
		return s.response.Status != 0
	case condition == dataReceived:
		return s.unread.Len() > 0
	case condition == sendWindowOpen:
		return min(s.sendWindow, s.conn.sendWindow) > 0
	case condition == dispatcherHasWork:
		return s.conn.dispatcher.hasWork
	}
	return false
}

// waitFor waits for the end of the stream or for its headers. It returns the error of a stream that
// failed before that.
func (s *http2Stream) waitFor(condition streamCondition, deadline time.Time) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.receiver.condition = condition
	if err := s.conn.wait(&s.receiver, deadline); err != nil || condition == headersReceived && s.response.Status != 0 {
		return err
	}
	return s.err
}

// pollCompletion processes the frames that have arrived, and reports whether the response is complete. On
// a busy load generator, a wait often times out although its frames arrived in time.
func (s *http2Stream) pollCompletion() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if !s.isEnded && !s.conn.isReading {
		s.conn.processPendingFrames()
	}
	return s.isEnded && s.err == nil
}

// send writes any queued frames and data, and then ends the request's body if isLast is set.
func (s *http2Stream) send(data []byte, isLast bool, deadline time.Time) error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	for !s.isEnded && !s.isSendClosed && (len(data) > 0 || isLast) {
		size := max(0, min(int64(len(data)), s.sendWindow, c.sendWindow, maxFrameSize))
		if size > 0 || len(data) == 0 {
			s.isSendClosed = isLast && size == int64(len(data))
			_ = c.framer.WriteData(s.id, s.isSendClosed, data[:size])
			data, s.sendWindow, c.sendWindow = data[size:], s.sendWindow-size, c.sendWindow-size
			if len(c.output) < 2*maxFrameSize {
				continue
			}
		}
		c.flush(deadline, s.request.Timeout)
		if len(data) > 0 {
			if err := c.wait(&s.sender, deadline); err != nil {
				return err
			}
		}
	}
	c.flush(deadline, s.request.Timeout)
	if len(data) > 0 || isLast && !s.isSendClosed {
		return errStreamEnded
	}
	return nil
}

// Read reads the body of a streamed response, with no deadline.
func (s *http2Stream) Read(p []byte) (int, error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	s.receiver.condition = dataReceived
	switch err := c.wait(&s.receiver, time.Time{}); {
	case err != nil:
		return 0, err
	case s.unread.Len() > 0:
		n, _ := s.unread.Read(p)
		s.acknowledgeData(n)
		c.flushControlFrames(s.request.Timeout)
		return n, nil
	case s.err != nil:
		return 0, s.wrapBodyError(s.err)
	}
	s.response.Trailer = s.trailer
	return 0, io.EOF
}

// acknowledgeData returns consumed bytes to the stream's receive window.
func (s *http2Stream) acknowledgeData(size int) {
	s.unacknowledgedSize += size
	if s.unacknowledgedSize > streamReceiveWindow/2 && !s.isEnded {
		_ = s.conn.framer.WriteWindowUpdate(s.id, uint32(s.unacknowledgedSize))
		s.unacknowledgedSize = 0
	}
}

// wrapBodyError marks an error that occurred after the response's headers. It never matches io.EOF,
// which would read as the regular end of the body.
func (s *http2Stream) wrapBodyError(err error) error {
	if s.response.Status == 0 {
		return err
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("%w: %w", ErrTruncated, err)
}

// closeWhenDone closes the stream at the end of ctx, or now if the stream has ended.
func (s *http2Stream) closeWhenDone(ctx context.Context) {
	s.conn.mu.Lock()
	isEnded := s.isEnded
	s.conn.mu.Unlock()
	if isEnded {
		s.close()
	} else {
		context.AfterFunc(ctx, s.close)
	}
}

func (s *http2Stream) setContext(ctx context.Context) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.ctx = ctx
}

// close cancels the stream if it is still open.
func (s *http2Stream) close() { s.fail(context.Canceled) }

// fail ends the stream with err if it is still open.
func (s *http2Stream) fail(err error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.stopWatching != nil {
		s.stopWatching()
	}
	if !s.isEnded {
		c.resetStream(s, http2.ErrCodeCancel, err)
		c.wakeReadyWaiters()
		c.flushControlFrames(s.request.Timeout)
	}
}

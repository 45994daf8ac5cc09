package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// maxHistorySize bounds the gRPC messages that are retained for a retry.
const maxHistorySize = 4 << 20

// An httpStream is a response that is read as it arrives: an event stream, or a gRPC call, whose request
// is a stream too.
type httpStream struct {
	messageSource
	client *Client
	req    *Request
	resp   Response
	body   io.Reader

	// Until the response's headers arrive, the server may still refuse the call, so what has been sent
	// is retained. What is sent before the stream opens is sent in the same write as its headers.
	sendMu       sync.Mutex
	stream       *http2Stream // nil while none is open
	history      []byte
	isSendClosed bool
	isCommitted  bool  // there will be no retry, and history is discarded
	openErr      error // why Open failed

	started    *http2Stream // the first attempt, if TryComplete has sent it
	isComplete bool         // started has ended without an error
}

// completionGracePeriod is how long TryComplete waits for the end of a stream after its headers.
const completionGracePeriod = 2 * time.Millisecond

// TryComplete sends a half-closed gRPC call on an open connection, and waits until deadline for the
// response. It is called before Open, on the goroutine that called Send. If it returns true, the response
// is complete, and neither Open nor Next blocks. Otherwise Open continues the call.
//
// The wait ends early if the client is interrupted.
func TryComplete(ctx context.Context, call Stream, deadline time.Time) bool {
	s, ok := call.(*httpStream)
	if !ok || !s.req.requiresHTTP2 || !s.isSendClosed || len(s.history) > maxFrameSize {
		return false
	}
	stream := &s.resp.stream
	if stream.reset(ctx, s.req, &s.resp, true) != nil {
		return false
	}
	stream.requiredWindow = len(s.history)
	if !s.client.getHTTP2Pool(s.req.Origin).tryOpenStream(stream) {
		return false
	}
	s.started, s.req.Cancellable = stream, false
	defer func() { s.req.Cancellable = true }()
	if err := s.sendHistory(stream); err != nil {
		stream.fail(err)
		return false
	}
	if stream.waitFor(headersReceived, deadline) != nil {
		return false
	}
	if limit := time.Now().Add(completionGracePeriod); limit.Before(deadline) {
		deadline = limit
	}
	s.isComplete = stream.waitFor(streamEnded, deadline) == nil || stream.pollCompletion()
	return s.isComplete
}

func (s *httpStream) Open(ctx context.Context) (*Response, error) {
	if s.started == nil {
		reserveStack()
	}
	if s.isComplete {
		s.body = s.started
		return &s.resp, nil
	}
	err := errHTTP2Unsupported
	if s.client.shouldTryHTTP2(ctx, s.req) {
		err = s.openHTTP2(ctx)
	}
	if errors.Is(err, errHTTP2Unsupported) && !s.req.requiresHTTP2 {
		var conn *http1Conn
		if conn, _, err = s.client.startHTTP1(ctx, s.req, &s.resp); err == nil {
			s.body, err = s.resp.reader.Content(&s.resp.framing), conn.clearDeadlines()
		}
	}
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	s.isCommitted, s.history, s.openErr = true, nil, err
	if err != nil {
		return nil, err
	}
	return &s.resp, nil
}

// openHTTP2 waits for the headers with no deadline: a gRPC server need not send them before it has
// received a message.
func (s *httpStream) openHTTP2(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		stream, err := s.started, error(nil)
		if stream != nil && attempt == 1 {
			stream.setContext(ctx)
		} else if stream, err = s.client.openStream(ctx, s.req, &s.resp, true); err != nil {
			return err
		} else {
			err = s.sendHistory(stream)
		}
		if err == nil {
			err = stream.waitFor(headersReceived, time.Time{})
		}
		if err == nil {
			s.body = stream
			stream.closeWhenDone(ctx)
			return nil
		}
		stream.close()
		s.sendMu.Lock()
		s.stream = nil
		if s.isCommitted {
			attempt = maxAttempts
		}
		s.sendMu.Unlock()
		if err = stream.checkRetry(attempt, err); err != nil {
			return err
		}
	}
}

func (s *httpStream) sendHistory(stream *http2Stream) error {
	if !stream.hasStreamedRequest {
		return stream.sendRequestBody()
	}
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	s.stream = stream
	if err := stream.send(s.history, s.isSendClosed, time.Now().Add(s.req.Timeout)); !errors.Is(err, errStreamEnded) {
		return err
	}
	return nil // waiting on the stream reports the outcome
}

func (s *httpStream) Next() (session.MessageType, []byte, error) {
	if s.isComplete && s.resp.Header.Get("Content-Encoding") == "" {
		if s.reader == nil {
			s.reader, s.resp.Trailer = wire.NewBufferedMessageReader(s.started.unread.Bytes(), s.framing), s.started.trailer
		}
		message, err := s.reader.Next()
		return s.messageType, message, err
	}
	if s.reader == nil {
		// Not in Open, because a decompressor waits for its first bytes.
		plain, err := codecs.InflateStream(s.resp.Header.Get("Content-Encoding"), s.body)
		if err != nil {
			return "", nil, err
		}
		s.reader = wire.NewMessageReader(plain, s.framing)
	}
	return s.messageSource.Next()
}

func (s *httpStream) Send(messageType session.MessageType, data []byte) error {
	isClose := messageType == session.Close
	switch {
	case isClose && !s.req.requiresHTTP2:
		return nil
	case isClose:
		data = nil
	case !s.req.requiresHTTP2:
		return errors.New("a message cannot be sent on an event stream")
	}
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	switch {
	case s.isSendClosed && !isClose:
		return io.ErrClosedPipe
	case s.openErr != nil && !isClose:
		return s.openErr
	case s.stream != nil && len(s.history)+len(data) > maxHistorySize:
		s.isCommitted, s.history = true, nil
	case !s.isCommitted:
		s.history = append(s.history, data...)
	}
	s.isSendClosed = isClose
	if s.stream == nil {
		return nil
	}
	err := s.stream.send(data, isClose, time.Now().Add(s.req.Timeout))
	if !errors.Is(err, errStreamEnded) {
		return err
	}
	if isClose || !s.isCommitted {
		return nil // Open retries, or reports the outcome
	}
	return fmt.Errorf("%w: %w", err, io.ErrClosedPipe)
}

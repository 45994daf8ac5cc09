package transport

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

const (
	frameHeaderSize = 9
	// The protocol's initial values, which every peer supports (RFC 9113 section 6.5.2).
	maxFrameSize      = 16 << 10
	defaultSendWindow = 65535
	headerTableSize   = 4096

	// streamReceiveWindow is Chromium's. It bounds what is buffered for a stream that is not being read,
	// so the connection's window need not.
	streamReceiveWindow = 6 << 20
	connReceiveWindow   = 1 << 30

	defaultMaxStreamCount = 100
	maxStreamID           = 1 << 30
)

// An http2Conn multiplexes streams without a goroutine of its own. Of the callers that are waiting, one
// reads frames for all, and passes that role on when its own wait ends. A single request thus costs one
// write and one read on the caller's goroutine. net/http's client needs several goroutine switches and
// dozens of allocations for each request, and reorders header fields.
type http2Conn struct {
	socket      *wire.Conn
	origin      *Origin
	idleChecker netio.IdleChecker

	writeMu sync.Mutex // held while writing to the socket; locked before mu
	writing []byte     // guarded by writeMu

	mu         sync.Mutex
	framer     *http2.Framer // reads complete frames from socket's buffer, and writes to output
	output     frameBuffer
	block      []byte // the request header block being encoded
	deadlines  socketDeadlines
	isReading  bool
	waiters    []*waiter // all but the reader
	streams    []*http2Stream
	headerSink headerSink
	decoder    *hpack.Decoder

	dispatcher    *dispatcher // nil until the first asynchronous stream
	isDispatching bool

	nextStreamID            uint32
	maxStreamCount          uint32
	sendWindow              int64
	initialStreamSendWindow int64
	unacknowledgedSize      uint32 // received since the last WINDOW_UPDATE
	lastUsed                time.Time
	hasResponded            bool
	isDraining              bool // it takes no new stream, and closes after its last
}

// A frameBuffer collects frames. Since it cannot fail and the framer is given only valid frames, the
// errors of the framer's write methods are ignored.
type frameBuffer []byte

func (b *frameBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	return len(p), nil
}

func newHTTP2Conn(socket net.Conn, origin *Origin) *http2Conn {
	c := &http2Conn{
		socket: wire.NewConn(socket), origin: origin, output: frameBuffer(http2.ClientPreface), nextStreamID: 1,
		maxStreamCount: cmp.Or(origin.maxStreamCount.Load(), defaultMaxStreamCount),
		sendWindow:     defaultSendWindow, initialStreamSendWindow: defaultSendWindow,
	}
	c.idleChecker = netio.NewIdleChecker(c.socket)
	c.decoder = hpack.NewDecoder(headerTableSize, c.headerSink.addField)
	c.decoder.SetMaxStringLength(wire.MaxHeaderBytes)
	c.framer = http2.NewFramer(&c.output, c.socket)
	c.framer.SetMaxReadFrameSize(maxFrameSize)
	c.framer.SetReuseFrames()
	_ = c.framer.WriteSettings(http2.Setting{ID: http2.SettingEnablePush}, http2.Setting{ID: http2.SettingInitialWindowSize, Val: streamReceiveWindow})
	_ = c.framer.WriteWindowUpdate(0, connReceiveWindow)
	return c
}

// tryOpenStream assigns s an ID and queues its headers. A connection that is not usable never will be.
func (c *http2Conn) tryOpenStream(s *http2Stream) (isOpened, isUsable bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	req := s.request
	isRecentlyUsed := session.IsSafe(req.Method) && req.Start.Sub(c.lastUsed) < recentUseInterval
	if c.nextStreamID > 1 && !c.isReading && !isRecentlyUsed {
		c.processPendingFrames()
	}
	if c.isDraining || uint32(len(c.streams)) >= c.maxStreamCount {
		return false, !c.isDraining
	}
	if s.requiredWindow > 0 && int64(s.requiredWindow) > min(c.sendWindow, c.initialStreamSendWindow) {
		return false, true
	}
	s.conn, s.id, s.sendWindow, s.isOnReusedConn = c, c.nextStreamID, c.initialStreamSendWindow, c.hasResponded
	c.nextStreamID += 2
	c.streams, c.lastUsed, c.isDraining = append(c.streams, s), req.Start, c.nextStreamID > maxStreamID
	c.queueHeaders(s)
	if s.onEnd != nil {
		c.startAsyncStream(s)
	}
	return true, true
}

// processPendingFrames handles what arrived while no caller was reading, such as GOAWAY or a close.
func (c *http2Conn) processPendingFrames() {
	c.deadlines.clearReadDeadline()
	for !c.isDraining && !c.idleChecker.IsIdle() {
		size := len(c.socket.Buffered())
		c.processBufferedFrames()
		if len(c.socket.Buffered()) < size {
			continue
		}
		// Either the connection has ended, or a frame is incomplete.
		if err := c.socket.FillWithin(time.Millisecond); errors.Is(err, os.ErrDeadlineExceeded) {
			break
		} else if err != nil {
			c.fail(err)
		}
	}
	c.wakeReadyWaiters()
}

// flush writes the queued frames. It releases mu meanwhile, so concurrent callers share a write.
func (c *http2Conn) flush(deadline time.Time, timeout time.Duration) {
	if len(c.output) == 0 {
		return
	}
	if !c.writeMu.TryLock() {
		c.mu.Unlock()
		c.writeMu.Lock()
		c.mu.Lock()
	}
	c.writeOutput(deadline, timeout)
}

// flushControlFrames is flush for a reader, which must not wait for a blocked writer. That writer sends
// the frames instead.
func (c *http2Conn) flushControlFrames(timeout time.Duration) {
	if len(c.output) > 0 && c.writeMu.TryLock() {
		c.writeOutput(time.Now().Add(timeout), timeout)
	}
}

// writeOutput is called with both locks, and releases writeMu.
func (c *http2Conn) writeOutput(deadline time.Time, timeout time.Duration) {
	defer c.writeMu.Unlock()
	for len(c.output) > 0 {
		c.writing, c.output = c.output, c.writing[:0]
		c.deadlines.armWrite(c.socket, deadline, timeout)
		c.mu.Unlock()
		_, err := c.socket.Write(c.writing)
		c.mu.Lock()
		if cap(c.writing) > 4*maxFrameSize {
			c.writing = nil
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.fail(err)
		} else if err != nil {
			c.isDraining = true // frames that have arrived may still contain a response or GOAWAY
		}
	}
}

// A waiter is a caller that is blocked until a condition of its stream is true.
type waiter struct {
	stream    *http2Stream
	condition streamCondition
	wake      chan struct{}
	timer     *time.Timer
}

// wait blocks until the waiter's condition is true, its stream fails or its context ends. The deadline
// may be zero. It releases mu meanwhile.
func (c *http2Conn) wait(w *waiter, deadline time.Time) (err error) {
	s := w.stream
	for err == nil && !s.satisfies(w.condition) {
		if c.isReading {
			err = c.waitForReader(w, deadline)
		} else {
			err = c.readFrames(s, deadline)
		}
	}
	if !c.isReading && len(c.waiters) > 0 {
		c.waiters[0].signal() // it becomes the reader, or passes the role on
	}
	return err
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (c *http2Conn) wakeReadyWaiters() {
	for _, w := range c.waiters {
		if w.stream.satisfies(w.condition) {
			w.signal()
		}
	}
}

func (c *http2Conn) waitForReader(w *waiter, deadline time.Time) (err error) {
	if w.wake == nil {
		w.wake, w.timer = make(chan struct{}, 1), time.NewTimer(time.Hour)
	}
	defer w.timer.Stop()
	var timeout <-chan time.Time
	if !deadline.IsZero() {
		w.timer.Reset(time.Until(deadline))
		timeout = w.timer.C
	}
	c.waiters = append(c.waiters, w)
	ctx := w.stream.ctx
	c.mu.Unlock()
	select {
	case <-w.wake:
	case <-timeout:
		err = os.ErrDeadlineExceeded
	case <-ctx.Done():
		err = ctx.Err()
	}
	c.mu.Lock()
	index := slices.Index(c.waiters, w)
	c.waiters = slices.Delete(c.waiters, index, index+1)
	return err
}

// readFrames reads from the socket once on behalf of s, and processes the complete frames. It returns
// only the errors that are specific to s: its timeout and its cancellation.
func (c *http2Conn) readFrames(s *http2Stream, deadline time.Time) error {
	c.deadlines.armRead(c.socket, s.request.Start, deadline)
	if s.request.Cancellable && s.stopWatching == nil {
		s.stopWatching = context.AfterFunc(s.ctx, func() { c.cancelStream(s) })
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	c.isReading, s.isReader = true, true
	c.mu.Unlock()
	err := c.socket.Fill()
	c.mu.Lock()
	c.isReading, s.isReader = false, false
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		if !c.deadlines.rearmRead(c.socket, deadline) {
			return err
		}
	case err != nil:
		c.fail(err)
	default:
		if len(c.socket.Buffered()) > 3<<10 {
			c.socket.Grow(2 * maxFrameSize)
		}
		c.processBufferedFrames()
		c.wakeReadyWaiters()
		c.flushControlFrames(s.request.Timeout)
	}
	return nil
}

// cancelStream interrupts the read that s is blocked in, if any. The reader then finds its context ended.
func (c *http2Conn) cancelStream(s *http2Stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.streams, s) && s.isReader {
		c.deadlines.setRead(c.socket, expiredDeadline)
	}
}

// endStream removes s from the connection with its outcome, which is nil for a complete response.
func (c *http2Conn) endStream(s *http2Stream, err error) {
	s.isEnded, s.err = true, err
	if s.isReader {
		c.deadlines.setRead(c.socket, expiredDeadline)
	}
	if s.onEnd != nil {
		c.notifyDispatcher()
	}
	if c.headerSink.stream == s {
		c.headerSink.stream = nil
	}
	index := slices.Index(c.streams, s)
	c.streams = slices.Delete(c.streams, index, index+1)
	c.closeIfDrained()
}

// resetStream is endStream for a stream that the server considers open.
func (c *http2Conn) resetStream(s *http2Stream, code http2.ErrCode, err error) {
	_ = c.framer.WriteRSTStream(s.id, code)
	c.endStream(s, err)
}

func (c *http2Conn) closeIfDrained() {
	if c.isDraining && len(c.streams) == 0 {
		c.socket.Close()
	}
}

// fail ends the connection and all its streams.
func (c *http2Conn) fail(err error) {
	c.isDraining = true
	for len(c.streams) > 0 {
		c.endStream(c.streams[0], err)
	}
	c.closeIfDrained()
	c.wakeReadyWaiters()
}

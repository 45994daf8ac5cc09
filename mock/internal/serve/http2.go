package serve

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/reprise/reprise/session"
)

const (
	maxStreams        = 1000
	maxHeaderListSize = 1 << 20
	receiveWindow     = 1 << 20 // of the connection, and of each stream
	// maxBufferedBodies limits the incomplete request bodies of one connection.
	maxBufferedBodies = 4 * MaxBody
	// The protocol's initial values.
	initialWindow, initialFrameSize, initialTableSize = 65535, 16384, 4096
)

// An http2Conn serves an HTTP/2 connection on the framer of x/net/http2.
//
// The goroutine that reads frames also runs handlers, and flushes only before it would block, so
// that a constant response costs no goroutine switch. A handler that may block calls Detach, which
// passes the reading to a new goroutine.
type http2Conn struct {
	server  *Server
	conn    *Conn
	framer  *http2.Framer
	running sync.WaitGroup

	// Owned by the reading goroutine.
	lastStreamID uint32
	idle         *http2Stream // a finished stream, for reuse
	unackedBytes uint32       // received, and not yet returned to the connection's window

	mutex         sync.Mutex // guards writing, and the mutable fields of the connection and its streams
	changed       sync.Cond  // broadcast when a window, a body or the state of a stream changes
	out           *bufio.Writer
	encoder       *hpack.Encoder
	block         bytes.Buffer
	streams       map[uint32]*http2Stream
	sendWindow    int
	streamWindow  int // the initial send window of a stream
	bufferedBytes int
}

// flushingReader flushes the pending output before a read that may block.
type flushingReader struct{ *http2Conn }

func (r flushingReader) Read(p []byte) (int, error) {
	if len(r.conn.Buffered()) == 0 {
		r.mutex.Lock()
		err := r.out.Flush()
		r.mutex.Unlock()
		if err == nil {
			err = r.conn.Fill()
		}
		if err != nil {
			return 0, err
		}
	}
	return r.conn.Read(p)
}

// Write errors are not checked: they persist in c.out, and end the read loop at its next flush.
//
//nolint:errcheck
func (s *Server) serveHTTP2(conn *Conn) {
	if _, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface))); err != nil {
		return
	}
	c := &http2Conn{
		server: s, conn: conn, out: bufio.NewWriterSize(conn, maxCoalescedBody), streams: map[uint32]*http2Stream{},
		sendWindow: initialWindow, streamWindow: initialWindow,
	}
	c.changed.L, c.encoder, c.framer = &c.mutex, hpack.NewEncoder(&c.block), http2.NewFramer(c.out, flushingReader{c})
	c.framer.ReadMetaHeaders, c.framer.MaxHeaderListSize = hpack.NewDecoder(initialTableSize, nil), maxHeaderListSize
	c.framer.SetMaxReadFrameSize(initialFrameSize)
	c.framer.WriteSettings(
		http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: maxStreams},
		http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: maxHeaderListSize},
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow},
	)
	c.framer.WriteWindowUpdate(0, receiveWindow-initialWindow)
	c.readFrames()
	c.running.Wait()
	if c.idle != nil {
		c.idle.call.release()
	}
}

// readFrames returns when the connection ends, or when a handler has detached from this goroutine.
//
//nolint:errcheck // see serveHTTP2
func (c *http2Conn) readFrames() {
	for {
		frame, err := c.framer.ReadFrame()
		var ready *http2Stream
		c.mutex.Lock()
		if err == nil {
			ready, err = c.processFrame(frame)
		}
		if streamErr, ok := errors.AsType[http2.StreamError](err); ok {
			c.lastStreamID = max(c.lastStreamID, streamErr.StreamID)
			c.framer.WriteRSTStream(streamErr.StreamID, streamErr.Code)
			c.resetStream(c.streams[streamErr.StreamID])
		} else if err != nil {
			if code, ok := errors.AsType[http2.ConnectionError](err); ok {
				c.framer.WriteGoAway(c.lastStreamID, http2.ErrCode(code), nil)
				c.out.Flush()
			}
			for _, stream := range c.streams {
				c.resetStream(stream)
			}
			c.mutex.Unlock()
			return
		}
		c.mutex.Unlock()
		if ready != nil && ready.run() {
			return
		}
	}
}

// processFrame returns the stream whose handler can now start, if any.
func (c *http2Conn) processFrame(frame http2.Frame) (*http2Stream, error) {
	stream := c.streams[frame.Header().StreamID]
	switch frame := frame.(type) {
	case *http2.MetaHeadersFrame:
		if stream != nil { // request trailers
			return stream.receive(nil, true), nil
		}
		return c.openStream(frame)
	case *http2.DataFrame:
		if c.unackedBytes += frame.Length; c.unackedBytes >= receiveWindow/2 {
			_ = c.framer.WriteWindowUpdate(0, c.unackedBytes) // see serveHTTP2
			c.unackedBytes = 0
		}
		if stream == nil {
			return nil, nil
		}
		if c.bufferedBytes > maxBufferedBodies || stream.isStreaming && len(stream.body) > MaxBody {
			return nil, http2.StreamError{StreamID: stream.id, Code: http2.ErrCodeEnhanceYourCalm}
		}
		if stream.unackedBytes += frame.Length; stream.unackedBytes >= receiveWindow/2 {
			_ = c.framer.WriteWindowUpdate(stream.id, stream.unackedBytes) // see serveHTTP2
			stream.unackedBytes = 0
		}
		return stream.receive(frame.Data(), frame.StreamEnded()), nil
	case *http2.WindowUpdateFrame:
		if frame.StreamID == 0 {
			c.sendWindow += int(frame.Increment)
		} else if stream != nil {
			stream.sendWindow += int(frame.Increment)
		}
		c.changed.Broadcast()
	case *http2.RSTStreamFrame:
		c.resetStream(stream)
	case *http2.PingFrame:
		if !frame.IsAck() {
			return nil, c.framer.WritePing(true, frame.Data)
		}
	case *http2.SettingsFrame:
		if !frame.IsAck() {
			return nil, errors.Join(frame.ForeachSetting(c.applySetting), c.framer.WriteSettingsAck())
		}
	}
	return nil, nil
}

func (c *http2Conn) applySetting(setting http2.Setting) error {
	switch setting.ID {
	case http2.SettingHeaderTableSize:
		c.encoder.SetMaxDynamicTableSize(setting.Val)
	case http2.SettingInitialWindowSize:
		for _, stream := range c.streams {
			stream.sendWindow += int(setting.Val) - c.streamWindow
		}
		c.streamWindow = int(setting.Val)
		c.changed.Broadcast()
	}
	return setting.Valid()
}

func (c *http2Conn) openStream(frame *http2.MetaHeadersFrame) (*http2Stream, error) {
	id, method, target := frame.StreamID, frame.PseudoValue("method"), frame.PseudoValue("path")
	switch {
	case id%2 == 0:
		return nil, http2.ConnectionError(http2.ErrCodeProtocol)
	case id <= c.lastStreamID: // trailers of a stream that has already been closed
		return nil, nil
	case len(c.streams) >= maxStreams:
		return nil, http2.StreamError{StreamID: id, Code: http2.ErrCodeRefusedStream}
	case method == "" || target == "" || frame.Truncated || strings.ContainsAny(method+target, " \t"):
		return nil, http2.StreamError{StreamID: id, Code: http2.ErrCodeProtocol}
	}
	stream := c.idle
	if c.idle, c.lastStreamID = nil, id; stream == nil {
		stream = new(http2Stream)
	}
	*stream = http2Stream{call: stream.call, conn: c, id: id, sendWindow: c.streamWindow}
	call, host := &stream.call, frame.PseudoValue("authority")
	header, cookieIndex := append(call.Header[:0], session.Field{Name: "Host", Value: host}), 0
	for _, f := range frame.RegularFields() {
		switch {
		case f.Name == "host" && host == "":
			host, header[0].Value = f.Value, f.Value
		case f.Name == "cookie" && cookieIndex > 0: // HTTP/2 may split the header
			header[cookieIndex].Value += "; " + f.Value
		case f.Name == "cookie":
			cookieIndex = len(header)
			fallthrough
		default:
			header = append(header, session.Field{Name: f.Name, Value: f.Value})
		}
	}
	call.Kind, call.From, call.Method, call.Target, call.Header = session.HTTP, session.Client, method, target, header
	call.Conn, call.Writer, call.Proxied, call.Body, call.Decoded, call.Stream = c.conn, stream, c.conn.Tunnel != "", nil, nil, nil
	call.setOrigin(c.conn.Secure, host)
	if media := header.MediaType(); media == "application/grpc" || strings.HasPrefix(media, "application/grpc+") {
		call.Kind, call.Stream, stream.isStreaming = session.GRPC, streamReader{stream}, true
	}
	c.streams[id] = stream
	return stream.receive(nil, frame.StreamEnded()), nil
}

// resetStream ends a stream, which may be nil. A running handler keeps it counted against maxStreams.
func (c *http2Conn) resetStream(stream *http2Stream) {
	if stream == nil {
		return
	}
	if stream.isClosed = true; stream.cancel != nil {
		stream.cancel()
	}
	if !stream.isRunning {
		c.removeStream(stream)
	}
	c.changed.Broadcast()
}

func (c *http2Conn) removeStream(stream *http2Stream) {
	c.bufferedBytes -= len(stream.body)
	stream.body = nil
	delete(c.streams, stream.id)
}

package transport

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/session"
)

// idleReadBufferSize is small because each socket retains its buffer. The rest of a larger frame is
// read directly into the buffer of a messageCodec.
const idleReadBufferSize = 256

// A webSocket passes its frames to coder/websocket, which implements the protocol; see messageCodec.
type webSocket struct {
	handshake *webSocketHandshake // nil after Open
	codecs    *codecPool          // nil unless the server has switched protocols
	frames    frameReader
	socket    net.Conn
	timeout   time.Duration // of a write

	writeMu      sync.Mutex // keeps a pong out of a message that takes several writes
	deadlines    socketDeadlines
	hasSentClose bool
}

func (s *webSocket) Open(ctx context.Context) (*Response, error) {
	h := s.handshake
	s.handshake = nil
	if err := h.send(ctx); err != nil {
		return nil, err
	}
	if h.resp.Status != http.StatusSwitchingProtocols {
		return &h.resp, nil
	}
	s.socket, s.timeout, s.codecs = h.conn.Conn, h.req.Timeout, &h.req.Origin.plainCodecs
	if h.resp.Header.Get("Sec-WebSocket-Extensions") != "" {
		s.codecs = &h.req.Origin.compressedCodecs
	}
	input := io.Reader(s.socket)
	if early := h.resp.reader.Buffered(); len(early) > 0 {
		input = io.MultiReader(bytes.NewReader(early), input)
	}
	s.frames.input = bufio.NewReaderSize(input, idleReadBufferSize)
	return &h.resp, h.conn.clearDeadlines()
}

func (s *webSocket) Next() (session.MessageType, []byte, error) {
	if s.codecs == nil {
		return "", nil, io.EOF
	}
	for {
		var messageType session.MessageType
		var data []byte
		isControl, err := s.frames.awaitFrame()
		if err == nil {
			messageType, data, err = s.readMessage()
		}
		if err != nil {
			s.socket.Close()
			return "", nil, err
		}
		if !isControl {
			return messageType, data, nil
		}
	}
}

func (s *webSocket) readMessage() (session.MessageType, []byte, error) {
	const maxInitialSize, usualCompressionRatio = 64 << 10, 4
	expectedSize := min(s.frames.remainingSize, maxInitialSize)
	if s.codecs.isCompressed {
		expectedSize *= usualCompressionRatio
	}
	// It is allocated first, so that a goroutine that waits for the garbage collector has no codec.
	data := make([]byte, 0, expectedSize)
	codec, err := s.codecs.acquire(&s.frames, (*controlWriter)(s))
	if err != nil {
		return "", nil, err
	}
	kind, reader, err := codec.conn.Reader(context.Background())
	if err == nil {
		data, err = appendAll(data, reader)
	}
	s.codecs.release(codec, err == nil && s.frames.remainingSize == 0)
	if err == nil && kind == websocket.MessageText {
		return session.Text, data, nil
	} else if err == nil {
		return session.Binary, data, nil
	}
	if status := websocket.CloseStatus(err); status == websocket.StatusNormalClosure || status == websocket.StatusNoStatusRcvd {
		err = io.EOF
	}
	return "", nil, err
}

// appendAll is io.ReadAll into the capacity of dst.
func appendAll(dst []byte, reader io.Reader) ([]byte, error) {
	for {
		if len(dst) == cap(dst) {
			dst = slices.Grow(dst, max(len(dst), bytes.MinRead))
		}
		n, err := reader.Read(dst[len(dst):cap(dst)])
		dst = dst[:len(dst)+n]
		if err == io.EOF { // a wrapped io.EOF is a failure
			return dst, nil
		} else if err != nil {
			return dst, err
		}
	}
}

func (s *webSocket) Send(messageType session.MessageType, data []byte) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if s.codecs == nil || s.hasSentClose {
		return io.ErrClosedPipe
	}
	codec, err := s.codecs.acquire(http.NoBody, s.socket)
	if err != nil {
		return err
	}
	s.armWriteDeadline()
	switch messageType {
	case session.Close:
		status, reason := websocket.StatusNoStatusRcvd, ""
		if len(data) >= 2 {
			status, reason = websocket.StatusCode(binary.BigEndian.Uint16(data)), string(data[2:])
		}
		s.hasSentClose = true
		_ = codec.conn.Close(status, reason) // it fails to read the server's close frame, which Next reads
	case session.Text:
		err = codec.conn.Write(context.Background(), websocket.MessageText, data)
	default:
		err = codec.conn.Write(context.Background(), websocket.MessageBinary, data)
	}
	s.codecs.release(codec, err == nil && !s.hasSentClose)
	return err
}

func (s *webSocket) armWriteDeadline() {
	s.deadlines.armWrite(s.socket, time.Now().Add(s.timeout), s.timeout)
}

// A controlWriter sends the pongs and close frames with which a reading codec responds, each in one write.
type controlWriter webSocket

func (w *controlWriter) Write(frame []byte) (int, error) {
	s := (*webSocket)(w)
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if s.hasSentClose {
		return len(frame), nil
	}
	s.armWriteDeadline()
	return s.socket.Write(frame)
}

// A frameReader ends each read at the end of a frame, so that a messageCodec buffers no part of the
// next message.
type frameReader struct {
	input         *bufio.Reader
	remainingSize int64 // of the current frame
	isControl     bool  // the current frame is a control frame between two messages
}

// errTruncatedFrame replaces io.EOF, which the library would report as the end of the message.
var errTruncatedFrame = errors.New("the connection was closed within a message")

// emptyMessage follows a control frame, because the library returns only at a message.
const emptyMessage = "\x82\x00"

// awaitFrame blocks until a message or a control frame begins.
func (r *frameReader) awaitFrame() (isControl bool, err error) {
	const controlOpcodeBit = 0x08
	first, err := r.input.Peek(1)
	if err != nil {
		return false, err
	}
	r.isControl = first[0]&controlOpcodeBit != 0
	return r.isControl, r.readFrameSize()
}

// readFrameSize sets remainingSize from the next header (RFC 6455 section 5.2), and consumes nothing.
func (r *frameReader) readFrameSize() error {
	const maskBit, maskSize = 0x80, 4
	header, err := r.input.Peek(2)
	if err != nil {
		return err
	}
	isMasked, size, headerSize := header[1]&maskBit != 0, uint64(header[1]&^maskBit), 2
	if size >= 126 {
		headerSize = [...]int{4, 10}[size-126]
		if header, err = r.input.Peek(headerSize); err != nil {
			return err
		}
		size = 0
		for _, digit := range header[2:] {
			size = size<<8 | uint64(digit)
		}
	}
	if isMasked {
		headerSize += maskSize
	}
	r.remainingSize = int64(min(size, math.MaxInt64/2)) + int64(headerSize) // the library enforces the limit
	return nil
}

func (r *frameReader) Read(p []byte) (n int, err error) {
	if r.remainingSize == 0 {
		if r.isControl {
			return copy(p, emptyMessage), nil
		}
		err = r.readFrameSize()
	}
	if err == nil {
		n, err = r.input.Read(p[:min(int64(len(p)), r.remainingSize)])
		r.remainingSize -= int64(n)
	}
	if netio.IsEOF(err) {
		if err = errTruncatedFrame; n > 0 {
			err = nil // TLS returns the last bytes together with io.EOF, which the next read repeats
		}
	}
	return n, err
}

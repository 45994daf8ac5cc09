package recorder

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// A webSocket extracts the messages from the frames that two peers exchange. It is passive: unlike
// a library's endpoint it sends nothing, rejects no frame, and reports control frames in sequence.
type webSocket struct {
	tap            *tap
	client, server socketSide
	closed         bool         // a close frame was received
	firstClosed    session.Side // the side that closed its connection first
}

type socketSide struct {
	header    []byte // of the current frame
	remaining uint64 // payload bytes not yet received
	received  int    // payload bytes received, which index the mask

	control    []byte
	data       []byte // of the current message, across all its fragments
	kind       session.MessageType
	compressed bool
	truncated  bool

	takeover bool   // compression context is retained between messages
	window   []byte // the end of the earlier messages
}

const (
	finalBit, compressedBit, controlBit, maskBit = 0x80, 0x40, 0x08, 0x80

	maxControl = 64 << 10 // far above the 125 bytes that RFC 6455 allows
	windowSize = 32 << 10
)

var opcodes = map[byte]session.MessageType{1: session.Text, 2: session.Binary, 8: session.Close, 9: session.Ping, 10: session.Pong}

func newWebSocket(t *tap) *webSocket {
	extensions := strings.Join(t.x.Response.Header.Values("Sec-WebSocket-Extensions"), ",")
	w := &webSocket{tap: t}
	w.client.takeover = !strings.Contains(extensions, "client_no_context_takeover")
	w.server.takeover = !strings.Contains(extensions, "server_no_context_takeover")
	return w
}

func (w *webSocket) getSide(from session.Side) *socketSide {
	if from == session.Client {
		return &w.client
	}
	return &w.server
}

// getHeaderSize returns the size of the frame header that starts with h, or a lower bound if h is
// too short.
func getHeaderSize(h []byte) int {
	if len(h) < 2 {
		return 2
	}
	size := 2 + int(h[1]>>7)*4
	switch h[1] &^ maskBit {
	case 126:
		return size + 2
	case 127:
		return size + 8
	}
	return size
}

func (w *webSocket) add(from session.Side, p []byte) {
	for s := w.getSide(from); len(p) > 0; {
		if missing := getHeaderSize(s.header) - len(s.header); missing > 0 {
			n := min(missing, len(p))
			if s.header, p = append(s.header, p[:n]...), p[n:]; len(s.header) < getHeaderSize(s.header) {
				continue
			}
			s.beginFrame()
		}
		n := min(s.remaining, uint64(len(p)))
		s.addPayload(p[:n])
		if p, s.remaining = p[n:], s.remaining-n; s.remaining == 0 {
			w.endFrame(from, s)
		}
	}
}

func (s *socketSide) beginFrame() {
	switch s.remaining, s.received = uint64(s.header[1]&^maskBit), 0; s.remaining {
	case 126:
		s.remaining = uint64(binary.BigEndian.Uint16(s.header[2:]))
	case 127:
		s.remaining = binary.BigEndian.Uint64(s.header[2:])
	}
	if s.header[0]&controlBit == 0 && s.kind == "" {
		s.kind, s.compressed = session.Binary, s.header[0]&compressedBit != 0
		if opcodes[s.header[0]&0x0f] == session.Text {
			s.kind = session.Text
		}
	}
}

func (s *socketSide) addPayload(p []byte) {
	to, limit := &s.data, wire.MaxMessage
	if s.header[0]&controlBit != 0 {
		to, limit = &s.control, maxControl
	}
	start := len(*to)
	if len(p) > limit-start {
		p, s.truncated = p[:limit-start], true
	}
	*to = append(*to, p...)
	if s.header[1]&maskBit != 0 {
		mask, added := [4]byte(s.header[len(s.header)-4:]), (*to)[start:]
		for i := range added {
			added[i] ^= mask[(s.received+i)&3]
		}
	}
	s.received += len(p)
}

func (w *webSocket) endFrame(from session.Side, s *socketSide) {
	first := s.header[0]
	s.header = s.header[:0]
	switch kind := opcodes[first&0x0f]; {
	case first&controlBit == 0:
		if first&finalBit != 0 {
			w.endMessage(from, s)
		}
	case kind == "":
		w.tap.addNote("the %s sent a control frame with the reserved opcode %d", from, first&0x0f)
		s.control = nil
	default:
		w.closed = w.closed || kind == session.Close
		w.tap.enqueueMessage(from, kind, session.NewBody(s.control), time.Now())
		s.control = nil
	}
}

func (w *webSocket) endMessage(from session.Side, s *socketSide) {
	content := session.NewBody(s.data)
	if s.compressed {
		plain, err := s.inflate()
		if err == nil {
			content = session.NewBody(plain)
		} else {
			w.tap.addNote("message %d is stored compressed: %v", w.tap.messageCount+1, err)
			s.truncated = true
		}
	}
	content.Truncated = s.truncated
	w.tap.enqueueMessage(from, s.kind, content, time.Now())
	if s.data, s.kind, s.truncated = s.data[:0], "", false; cap(s.data) > 16<<10 {
		s.data = nil
	}
}

var inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}

// deflateTail is the empty block that the sender removed, followed by a final block.
const deflateTail = "\x00\x00\xff\xff\x01\x00\x00\xff\xff"

func (s *socketSide) inflate() ([]byte, error) {
	if s.truncated {
		return nil, errors.New("the message is truncated")
	}
	src := inflaters.Get().(io.Reader)
	defer inflaters.Put(src)
	if err := src.(flate.Resetter).Reset(bytes.NewReader(append(s.data, deflateTail...)), s.window); err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(src, wire.MaxMessage+1))
	if len(plain) > wire.MaxMessage {
		return nil, fmt.Errorf("the decompressed message exceeds %d MiB", wire.MaxMessage>>20)
	}
	if s.takeover {
		s.window = append(s.window, plain[max(0, len(plain)-windowSize):]...)
		s.window = s.window[max(0, len(s.window)-windowSize):]
	}
	return plain, err
}

func (w *webSocket) end(from session.Side, clean bool) {
	if clean && w.firstClosed == "" {
		w.firstClosed = from
	}
	if s := w.getSide(from); s.kind != "" {
		s.truncated = true
		w.endMessage(from, s)
	}
}

// resolveFailure returns the WebSocket's failure. There is none after a close frame, regardless of
// how the connection ended.
func (w *webSocket) resolveFailure(transport *session.Failure) *session.Failure {
	switch {
	case w.closed:
		return nil
	case w.firstClosed != "" && !transport.IsRecordingStop():
		return &session.Failure{By: w.firstClosed, Cause: "the " + string(w.firstClosed) + " disconnected without a close frame"}
	}
	return transport
}

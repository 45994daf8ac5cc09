package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// A Splitter splits its input into messages, each with its prefix or delimiter. It does no I/O, so
// under an idle framing the caller ends each message with TakeRemainder.
type Splitter struct {
	Framing  Framing
	buf      []byte
	start    int // of the next message
	searched int // bytes of that message already searched for its end
}

// Add appends a copy of data. It invalidates the messages returned so far.
func (s *Splitter) Add(data []byte) {
	s.compact()
	s.buf = append(s.buf, data...)
}

// readFrom is Add for one read of src, without a copy.
func (s *Splitter) readFrom(src io.Reader) error {
	const minReadSize = 2 << 10
	s.compact()
	if cap(s.buf)-len(s.buf) < minReadSize/4 {
		s.buf = slices.Grow(s.buf, minReadSize)
	}
	n, err := src.Read(s.buf[len(s.buf):cap(s.buf)])
	s.buf = s.buf[:len(s.buf)+n]
	return err
}

// compact discards the messages that have been returned.
func (s *Splitter) compact() {
	if s.start > 0 {
		s.buf, s.start = s.buf[:copy(s.buf, s.buf[s.start:])], 0
		if len(s.buf) == 0 && cap(s.buf) > 256<<10 {
			s.buf = nil
		}
	}
}

// Pending returns the count of bytes that are in no message yet.
func (s *Splitter) Pending() int { return len(s.buf) - s.start }

// Next returns the next complete message, or nil if more bytes are needed.
func (s *Splitter) Next() ([]byte, error) {
	b := s.buf[s.start:]
	size := 0
	switch f := &s.Framing; f.kind {
	case byIdle:
		if len(b) >= MaxMessage {
			size = len(b)
		}
	case byDelimiter:
		from := max(0, s.searched-len(f.delimiter)+1)
		if i := bytes.Index(b[from:], []byte(f.delimiter)); i >= 0 {
			size = from + i + len(f.delimiter)
		}
	case byBlankLine:
		size = findEventEnd(b, max(0, s.searched-3))
	default:
		var err error
		if _, size, err = f.parsePrefix(b); err != nil || size > len(b) {
			return nil, err
		}
	}
	if size == 0 {
		if s.searched = len(b); len(b) > MaxMessage {
			return nil, errMessageSize
		}
		return nil, nil
	}
	s.start, s.searched = s.start+size, 0
	return b[:size:size], nil
}

// TakeRemainder consumes and returns the bytes that are in no message yet.
func (s *Splitter) TakeRemainder() []byte {
	rest := s.buf[s.start:]
	s.start, s.searched = len(s.buf), 0
	return rest
}

// findEventEnd returns the end of the first blank line in b[from:] that follows a
// line, or 0. Lines end in CR, LF or both.
func findEventEnd(b []byte, from int) int {
	// An extra blank line between two events belongs to the second.
	for from < min(len(b), 64) && len(bytes.TrimLeft(b[:from+1], "\r\n")) == 0 {
		from++
	}
	for {
		i := bytes.IndexAny(b[from:], "\r\n")
		if i < 0 {
			return 0
		}
		first := getLineBreakSize(b[from+i:])
		from += i + first
		second := getLineBreakSize(b[from:])
		// After CR LF, a CR at the very end is the first half of another.
		if second > 0 && (first == 1 || from+1 < len(b) || b[from] == '\n') {
			return from + second
		}
	}
}

func getLineBreakSize(b []byte) int {
	switch {
	case bytes.HasPrefix(b, []byte("\r\n")):
		return 2
	case len(b) > 0 && (b[0] == '\r' || b[0] == '\n'):
		return 1
	}
	return 0
}

// A MessageReader splits a stream into messages.
type MessageReader struct {
	src   io.Reader
	split Splitter
	err   error
}

// NewMessageReader returns a reader of src's messages. Under an idle framing, src
// should be a net.Conn, whose read deadline then belongs to the reader: close it
// to interrupt Next.
func NewMessageReader(src io.Reader, f Framing) *MessageReader {
	return &MessageReader{src: src, split: Splitter{Framing: f}}
}

// NewBufferedMessageReader returns a reader of a stream that has ended with the content data. Its messages
// are slices of data.
func NewBufferedMessageReader(data []byte, f Framing) *MessageReader {
	return &MessageReader{split: Splitter{Framing: f, buf: data}, err: io.EOF}
}

// Next returns a message, which is valid until the next call. Bytes left over at
// the end of the stream are a last message. The error after it is io.EOF for a clean end.
func (r *MessageReader) Next() ([]byte, error) {
	for {
		if message, err := r.split.Next(); message != nil || err != nil {
			return message, err
		}
		if r.err != nil {
			if r.split.Pending() > 0 {
				return r.split.TakeRemainder(), nil
			}
			return nil, r.err
		}
		if r.fill() {
			return r.split.TakeRemainder(), nil
		}
	}
}

// fill reads once, and reports whether the idle time ended the pending message instead.
func (r *MessageReader) fill() (timedOut bool) {
	conn, timed := r.src.(net.Conn)
	idle := r.split.Framing.Idle()
	if timed = timed && idle > 0 && r.split.Pending() > 0; timed {
		// Setting a deadline fails only on a closed connection, which the read reports.
		_ = conn.SetReadDeadline(time.Now().Add(idle))
		defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	}
	err := r.split.readFrom(r.src)
	if timed && errors.Is(err, os.ErrDeadlineExceeded) {
		return true
	}
	r.err = err
	return false
}

package recorder

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// A frameSplitter splits one side's body into gRPC frames or events.
type frameSplitter struct {
	tap       *tap
	kind      session.MessageType
	split     wire.Splitter
	hasFailed bool
}

func newFrameSplitter(t *tap, framing wire.Framing, kind session.MessageType) *frameSplitter {
	return &frameSplitter{tap: t, kind: kind, split: wire.Splitter{Framing: framing}}
}

func (f *frameSplitter) add(from session.Side, p []byte) {
	if f.hasFailed {
		f.tap.addToBody(from, p)
		return
	}
	for f.split.Add(p); ; {
		frame, err := f.split.Next()
		if err != nil {
			f.fallBackToBody(from, err, f.split.TakeRemainder())
		}
		if frame == nil {
			return
		}
		f.tap.enqueueMessage(from, f.kind, session.NewBody(frame), time.Now())
	}
}

// fallBackToBody stores the rest of the stream as a body, so that nothing is lost.
func (f *frameSplitter) fallBackToBody(from session.Side, err error, rest []byte) {
	f.tap.addNote("the rest of the %s is stored as its body: %v", bodyNames[from], err)
	f.hasFailed = true
	f.tap.addToBody(from, rest)
	f.split = wire.Splitter{}
}

func (f *frameSplitter) end(from session.Side, clean bool) {
	if rest := session.NewBody(f.split.TakeRemainder()); rest.Size > 0 {
		rest.Truncated = !clean || f.kind == session.Binary
		f.tap.enqueueMessage(from, f.kind, rest, time.Now())
	}
}

// maxCompressionRatio is the ratio above which an event stream is treated as a decompression bomb.
// The first megabyte is exempt.
const maxCompressionRatio = 200

// A compressedEventSplitter splits a compressed stream into events. A decompressor pulls its
// input, so it runs as a coroutine that is resumed for each chunk.
type compressedEventSplitter struct {
	*frameSplitter
	input  []byte
	budget int // the remaining budget of decompressed bytes
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
}

func newEventSplitter(t *tap, encoding string) messageSplitter {
	events := newFrameSplitter(t, wire.SSE, session.Text)
	if encoding == "" {
		return events
	}
	e := &compressedEventSplitter{frameSplitter: events, budget: 1 << 20}
	e.resume, e.stop = iter.Pull(func(yield func(struct{}) bool) {
		e.yield = yield
		if err := e.inflate(encoding); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			e.fallBackToBody(session.Server, err, e.input)
		}
	})
	return e
}

func (e *compressedEventSplitter) inflate(encoding string) error {
	src, err := codecs.InflateStream(encoding, e)
	if err != nil {
		return err
	}
	for buffer := make([]byte, 4<<10); err == nil && !e.hasFailed; {
		var n int
		n, err = src.Read(buffer)
		if e.budget -= n; e.budget < 0 {
			return fmt.Errorf("the decompressed event stream exceeds the maximum compression ratio of %d:1", maxCompressionRatio)
		}
		e.frameSplitter.add(session.Server, buffer[:n])
	}
	if err == nil {
		return io.EOF
	}
	return err
}

func (e *compressedEventSplitter) Read(p []byte) (int, error) {
	for len(e.input) == 0 {
		if !e.yield(struct{}{}) {
			return 0, io.EOF
		}
	}
	n := copy(p, e.input)
	e.input = e.input[n:]
	return n, nil
}

func (e *compressedEventSplitter) add(from session.Side, p []byte) {
	if e.hasFailed {
		e.frameSplitter.add(from, p)
		return
	}
	e.input, e.budget = p, min(e.budget+maxCompressionRatio*len(p), MaxDecoded)
	e.resume()
	e.input = nil
}

func (e *compressedEventSplitter) end(from session.Side, clean bool) {
	e.stop()
	e.frameSplitter.end(from, clean)
}

package recorder

import (
	"errors"
	"math/bits"
	"strconv"
	"strings"
	"sync"

	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

const (
	maxSmallBodySize = 256 << 10 // a body up to this size is buffered and stored with its exchange
	maxBufferedSize  = 48 << 20  // the total size of larger bodies that are also buffered, for decoding
)

var errBufferLimit = errors.New("the memory limit for concurrent large bodies was reached")

// A bodyBuffer is the content of a request or response that is being received.
type bodyBuffer struct {
	data         []byte // the content so far, unless dropped
	size         int64
	writer       *storage.BodyWriter // non-nil once the body is too large or too slow to buffer until the end
	dropped      bool
	reservedSize int64 // the share of Recorder.bufferedSize that data accounts for
	done         bool
}

// add appends content. It returns an error, once, if the body will not be decoded.
func (b *bodyBuffer) add(t *tap, from session.Side, p []byte) (err error) {
	b.size += int64(len(p))
	if b.size > maxSmallBodySize {
		b.startStreaming(t, from)
		err = b.reserveMemory(t.recorder, t.getHeader(from))
	}
	if b.writer != nil {
		_, _ = b.writer.Write(p) // the store retains a write error
	}
	if !b.dropped {
		b.grow(len(b.data) + len(p))
		b.data = append(b.data, p...)
	}
	return err
}

// startStreaming starts storing the content incrementally.
func (b *bodyBuffer) startStreaming(t *tap, from session.Side) {
	if b.writer == nil {
		b.writer = t.recorder.store.Body(t.x.ID, from)
		t.save()
		_, _ = b.writer.Write(b.data)
	}
}

// reserveMemory decides whether to keep buffering a large body for decoding.
func (b *bodyBuffer) reserveMemory(r *Recorder, header session.Header) (err error) {
	if b.dropped || b.size <= b.reservedSize {
		return nil
	}
	declared, _ := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	requiredSize := max(b.size, declared)
	switch kind, subtype, _ := strings.Cut(header.MediaType(), "/"); {
	case (kind == "image" || kind == "video" || kind == "audio" || kind == "font") && !strings.HasSuffix(subtype, "+xml"):
	case requiredSize > MaxDecoded:
		err = newSizeError(MaxDecoded)
	default:
		if declared == 0 {
			requiredSize = min(4*requiredSize, MaxDecoded)
		}
		more := requiredSize - b.reservedSize
		if b.reservedSize = requiredSize; r.bufferedSize.Add(more) <= maxBufferedSize {
			b.grow(int(requiredSize))
			return nil
		}
		err = errBufferLimit
	}
	b.release(r)
	b.dropped = true
	return err
}

func (b *bodyBuffer) release(r *Recorder) {
	if b.reservedSize > 0 {
		r.bufferedSize.Add(-b.reservedSize)
	}
	recycleBuffer(b.data)
	b.data, b.reservedSize = nil, 0
}

// bufferPools[n] contains buffers with a capacity of 1<<n bytes.
var bufferPools [bits.UintSize]sync.Pool

// minPooledSize is the size below which allocating is cheaper than pooling.
const minPooledSize = 2 << 10

// grow ensures that b.data has a capacity of at least size bytes.
func (b *bodyBuffer) grow(size int) {
	if size <= cap(b.data) || size < minPooledSize {
		return
	}
	class := bits.Len(uint(size - 1))
	buffer, ok := bufferPools[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 0, 1<<class))
	}
	previous := b.data
	b.data = append((*buffer)[:0], previous...)
	recycleBuffer(previous)
}

func recycleBuffer(buffer []byte) {
	if size := cap(buffer); size >= minPooledSize && size <= maxRetainedBufferSize {
		bufferPools[bits.Len(uint(size))-1].Put(new(buffer))
	}
}

// updateBody sets the fields by which the store finds the content: Data, or only Size if it was
// streamed.
func (b *bodyBuffer) updateBody(to *session.Body) {
	to.Size, to.Data = b.size, nil
	if b.writer == nil {
		to.Data = b.data
	}
}

func (b *bodyBuffer) close() {
	if b.writer != nil {
		_ = b.writer.Close()
	}
}

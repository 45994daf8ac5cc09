package transport

import (
	"io"
	"strconv"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/wire"
)

const (
	// maxSmallBufferSize is the capacity up to which a buffer remains with its Response. Larger ones are
	// shared, so that their number follows the large responses in use and not the users.
	maxSmallBufferSize = 256 << 10
	// maxPreallocatedSize bounds the trust in a Content-Length, and the size of a shared buffer.
	maxPreallocatedSize = 16 << 20
)

var largeBuffers sync.Pool // of *[]byte

// appendBody retains at most one byte more than can be decoded, which suffices to detect the excess.
func (r *Response) appendBody(data []byte) {
	data = data[:min(len(data), codecs.MaxSize+1-len(r.buffer))]
	if size := len(r.buffer) + len(data); size > cap(r.buffer) {
		r.growLargeBuffer(size)
	}
	r.buffer = append(r.buffer, data...)
	r.Body = r.buffer
}

// growLargeBuffer makes room for minSize bytes in one step if the body is large.
func (r *Response) growLargeBuffer(minSize int) {
	declaredSize, _ := strconv.Atoi(r.Header.Get("Content-Length"))
	size := max(minSize, min(declaredSize, maxPreallocatedSize))
	if size <= maxSmallBufferSize {
		return
	}
	buffer, ok := largeBuffers.Get().(*[]byte)
	if !ok || cap(*buffer) < size {
		spareSize := size / 2
		if size == declaredSize {
			spareSize = size / 8 // for the next response, whose size is similar
		}
		buffer = new(make([]byte, 0, size+spareSize))
	}
	r.buffer = append((*buffer)[:0], r.buffer...)
}

// The sizes of the read buffer for HTTP/1, which grows once a response exceeds it.
const initialReaderSize, grownReaderSize = 8 << 10, 64 << 10

// readers are acquired as late as possible, which after a direct write is when the response has arrived.
// Few are then in use at a time, and they stay in the CPU's cache.
var readers = sync.Pool{New: func() any { return wire.NewReader(nil, initialReaderSize) }}

func (r *Response) acquireReader(source io.Reader) {
	r.reader = readers.Get().(*wire.Reader)
	r.reader.Reset(source)
}

func (r *Response) releaseReader() {
	if r.reader != nil {
		r.reader.Reset(nil)
		readers.Put(r.reader)
		r.reader = nil
	}
}

// Trim releases the shared buffers, and with them the headers and the body.
func (r *Response) Trim() {
	r.releaseReader()
	if cap(r.buffer) <= maxSmallBufferSize {
		return
	}
	if cap(r.buffer) <= maxPreallocatedSize {
		largeBuffers.Put(new(r.buffer))
	}
	r.buffer, r.Body = nil, nil
}

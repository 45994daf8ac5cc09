package proxy

import (
	"fmt"
	"io"
	"net/http"
	"sync"
)

// maxRewindSize bounds the copy of a request's body that is kept for a retry.
const maxRewindSize = 8 << 20

// A rewindableBody allows a streamed request body to be sent again from its start, by keeping what has been
// read. Only its latest reader is valid.
type rewindableBody struct {
	source io.Reader

	mu           sync.Mutex
	changed      sync.Cond
	data         []byte // what has been read, from droppedCount on
	droppedCount int
	err          error // of the last read of source
	isReading    bool
}

func (b *rewindableBody) newReader() (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed.L == nil {
		b.changed.L = &b.mu
	}
	if b.droppedCount > 0 {
		return nil, fmt.Errorf("the origin refused the request, and its body cannot be sent again because it exceeds %d MiB", maxRewindSize>>20)
	}
	return &rewindReader{body: b}, nil
}

// readSource runs on its own goroutine, because the transport waits for its Read to return before it
// retries, and the client may send nothing for a long time.
func (b *rewindableBody) readSource() {
	buffer := copyBuffers.Get().(*[copyBufferSize]byte)
	defer copyBuffers.Put(buffer)
	n, err := b.source.Read(buffer[:])
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data, b.err, b.isReading = append(b.data, buffer[:n]...), err, false
	b.changed.Broadcast()
}

type rewindReader struct {
	body     *rewindableBody
	offset   int
	isClosed bool
}

func (r *rewindReader) Read(p []byte) (int, error) {
	b := r.body
	b.mu.Lock()
	defer b.mu.Unlock()
	for !r.isClosed && r.offset >= b.droppedCount {
		if unread := b.data[r.offset-b.droppedCount:]; len(unread) > 0 {
			n := copy(p, unread)
			r.offset += n
			return n, nil
		}
		if b.err != nil {
			return 0, b.err
		}
		if r.offset > maxRewindSize {
			b.data, b.droppedCount = nil, r.offset
		}
		if !b.isReading {
			b.isReading = true
			go b.readSource()
		}
		b.changed.Wait()
	}
	return 0, http.ErrBodyReadAfterClose
}

func (r *rewindReader) Close() error {
	r.body.mu.Lock()
	defer r.body.mu.Unlock()
	r.isClosed = true
	r.body.changed.Broadcast()
	return nil
}

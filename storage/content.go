package storage

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/reprise/reprise/session"
)

// generationSize bounds the memory of the deduplication index, which has two generations.
const generationSize = 1 << 16

// A fingerprint identifies a chunk by its size and a hash with a secret seed, so that traffic cannot
// be crafted to collide.
type fingerprint struct {
	size int
	hash uint64
}

// A dedupIndex maps recently stored or repeated chunks to their offsets. It is in memory, because
// random keys cause write amplification in bbolt.
type dedupIndex struct{ current, previous map[fingerprint]int64 }

func (k *dedupIndex) lookup(f fingerprint) (int64, bool) {
	offset, ok := k.current[f]
	if !ok {
		if offset, ok = k.previous[f]; ok {
			k.add(f, offset)
		}
	}
	return offset, ok
}

func (k *dedupIndex) add(f fingerprint, offset int64) {
	if len(k.current) >= generationSize {
		clear(k.previous)
		k.current, k.previous = k.previous, k.current
	}
	if k.current == nil {
		k.current = map[fingerprint]int64{}
	}
	k.current[f] = offset
}

// storeBody stores the in-memory content of b, which was sent with header. The locations of
// its bytes are appended to data. b.XML is stored unless xml already locates it.
func (w *Writer) storeBody(b *session.Body, header session.Header, data []ref, xml StoredXML) bodyLocation {
	if b.Loaded() {
		for p := range slices.Chunk(b.Data, chunkSize) {
			data = append(data, w.storeChunk(p, fastCompression, true))
		}
	}
	if len(b.XML) > 0 && xml.chunks == nil {
		writer := w.NewXMLWriter(header, b.Size)
		_, _ = writer.Write(b.XML) // never fails
		xml = writer.Finish()
	}
	return bodyLocation{data, xml.chunks}
}

// storeChunk stores p with the given compression, unless an equal chunk is already stored.
func (w *Writer) storeChunk(p []byte, level compression, wait bool) ref {
	f := fingerprint{len(p), maphash.Bytes(w.seed, p)}
	w.mu.Lock()
	offset, isStored := w.dedup.lookup(f)
	w.mu.Unlock()
	if isStored {
		return ref{offset, int64(len(p))}
	}

	buffer := compressionBuffers.Get().(*[]byte)
	defer compressionBuffers.Put(buffer)
	payload, kind := compressChunk(*buffer, p, level)
	header := makeFrameHeader(kind, payload)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil && (!wait || w.waitForCapacity()) {
		// Another goroutine may have stored the chunk while the lock was released.
		if offset, isStored = w.dedup.lookup(f); !isStored {
			offset = w.enqueue(contentLog, header, payload)
			w.dedup.add(f, offset)
		}
	}
	return ref{offset, int64(len(p))}
}

var chunkBuffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// A BodyWriter stores a body incrementally, buffering at most one chunk. Data written to it
// remains valid after a crash even if the exchange never ends.
type BodyWriter struct {
	w    *Writer
	id   int
	from session.Side

	// mu is never held while waiting for the queue, because the goroutine that drains the queue also
	// acquires it.
	mu         sync.Mutex
	buffer     []byte
	storedSize int64
	isActive   bool // a chunk was started since the previous tick
}

// Body returns a writer for the request body (from the client) or the response body (from the
// server) of an exchange. Close it before calling [Writer.Put].
func (w *Writer) Body(id int, from session.Side) *BodyWriter {
	b := &BodyWriter{w: w, id: id, from: from}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bodies[b] = struct{}{}
	return b
}

// Write returns an error only if the session's Writer has failed or is closed.
func (b *BodyWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		b.w.mu.Lock()
		b.w.waitForCapacity()
		err := b.w.err
		b.w.mu.Unlock()
		if err != nil {
			return len(p) - len(rest), err
		}
		rest = b.fillChunk(rest)
	}
	return len(p), nil
}

// minPooledBodySize keeps many small, slow bodies from each occupying a full-size buffer.
const minPooledBodySize = chunkSize / 4

// fillChunk consumes bytes up to the next multiple of chunkSize, so that identical bodies are
// split into identical chunks, and returns the remainder.
func (b *BodyWriter) fillChunk(p []byte) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	capacity := chunkSize - int((b.storedSize+int64(len(b.buffer)))%chunkSize)
	n := min(capacity, len(p))
	b.isActive = b.isActive || len(b.buffer) == 0
	if b.buffer == nil && b.storedSize+int64(n) > minPooledBodySize {
		b.buffer = chunkBuffers.Get().(*[chunkSize]byte)[:0]
	}
	b.buffer = append(b.buffer, p[:n]...)
	if n == capacity {
		b.flushBuffer()
	}
	return p[n:]
}

func (b *BodyWriter) flushBuffer() {
	if len(b.buffer) == 0 {
		return
	}
	var e encoder
	e.writeStreamedChunk(b.id, streamedChunk{b.from, b.storedSize, b.w.storeChunk(b.buffer, fastCompression, false)})
	b.storedSize += int64(len(b.buffer))
	b.buffer = b.buffer[:0]
	b.w.mu.Lock()
	defer b.w.mu.Unlock()
	if b.w.err == nil {
		b.w.enqueueRecord(streamedChunkFrame, e)
	}
}

func (b *BodyWriter) flushIfIdle(always bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if always || !b.isActive {
		b.flushBuffer()
	}
	b.isActive = false
}

// Close stores the buffered data.
func (b *BodyWriter) Close() error {
	b.mu.Lock()
	b.flushBuffer()
	if cap(b.buffer) >= chunkSize {
		chunkBuffers.Put((*[chunkSize]byte)(b.buffer[:chunkSize]))
	}
	b.buffer = nil
	b.mu.Unlock()
	b.w.mu.Lock()
	delete(b.w.bodies, b)
	b.w.mu.Unlock()
	return b.w.Err()
}

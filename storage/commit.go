package storage

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	commitInterval  = 200 * time.Millisecond
	commitThreshold = 3 << 20 // queued bytes that trigger an early commit
	maxQueuedSize   = 8 << 20 // queued bytes, including those being written, at which callers block
)

// A queue contains the blocks that are not yet on disk. Each begins with space for its label. The
// last block of each log is still being filled.
type queue struct {
	blocks      [logCount][]block
	pendingSize int // bytes
	writingSize int
	freeBuffers [][]byte
}

// waitForCapacity blocks until the queue has capacity, and reports whether the writer still
// accepts data. The caller holds mu.
func (w *Writer) waitForCapacity() bool {
	for w.err == nil && w.queue.pendingSize+w.queue.writingSize > maxQueuedSize {
		w.capacityChanged.Wait()
	}
	return w.err == nil
}

func (w *Writer) enqueueRecord(kind byte, payload []byte) {
	w.enqueue(recordLog, makeFrameHeader(kind, payload), payload)
}

// enqueueInfo also writes the session's description to the log, where Recover finds it.
func (w *Writer) enqueueInfo() {
	var e encoder
	e.writeSummary(&w.info)
	w.enqueueRecord(infoFrame, e)
}

// enqueue appends a frame to a log and returns its offset. The caller holds mu.
func (w *Writer) enqueue(log logID, header [frameHeaderSize]byte, payload []byte) int64 {
	q, offset, size := &w.queue, w.info.ends[log], frameHeaderSize+len(payload)
	last := len(q.blocks[log]) - 1
	if last < 0 || len(q.blocks[log][last].frames)+size > labelSize+blockSize {
		q.blocks[log] = append(q.blocks[log], block{offset, q.takeBuffer()})
		last++
	}
	b := &q.blocks[log][last]
	b.frames = append(append(b.frames, header[:]...), payload...)
	w.info.ends[log] += int64(size)
	if q.pendingSize += size; q.pendingSize >= commitThreshold {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
	return offset
}

func (q *queue) takeBuffer() []byte {
	if last := len(q.freeBuffers) - 1; last >= 0 {
		buffer := q.freeBuffers[last]
		q.freeBuffers = q.freeBuffers[:last]
		return buffer[:labelSize]
	}
	return make([]byte, labelSize, blockSize+2*labelSize)
}

func (w *Writer) runCommitLoop() {
	defer close(w.stopped)
	tick := time.NewTicker(commitInterval)
	defer tick.Stop()
	for {
		select {
		case <-w.stop:
			return
		case <-w.wake:
		case <-tick.C:
			w.flushBodies(false)
		}
		w.commit(false)
	}
}

// Flush blocks until everything stored before the call is on disk.
func (w *Writer) Flush() error {
	w.flushBodies(true)
	w.commit(false)
	return w.Err()
}

// commit writes the queue in one transaction. If final is set, it closes the queue.
func (w *Writer) commit(final bool) {
	w.committing.Lock()
	defer w.committing.Unlock()

	w.mu.Lock()
	if w.err != nil {
		w.mu.Unlock()
		return
	}
	for id, e := range w.open {
		if e != nil {
			w.enqueueRecord(exchangeFrame, *e)
			encoders.Put(e)
			w.open[id] = nil
		}
	}
	if w.queue.pendingSize == 0 && !final {
		w.mu.Unlock()
		return
	}
	if final {
		w.err, w.info.Finished = errClosed, true
		if w.info.Ended.IsZero() {
			w.info.Ended = time.Now()
		}
		w.enqueueInfo()
	}
	info, blocks := w.info, w.queue.blocks
	w.queue.blocks, w.queue.writingSize, w.queue.pendingSize = [logCount][]block{}, w.queue.pendingSize, 0
	w.mu.Unlock()

	if info.Ended.IsZero() {
		info.Ended = time.Now() // remains the end time if the process is killed
	}
	err := w.writeBlocks(&info, blocks)
	if err == nil && final {
		// bbolt handles a corrupt meta page by silently reverting one commit, so commit twice.
		err = w.writeBlocks(&info, [logCount][]block{})
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, b := range slices.Concat(blocks[:]...) {
		w.queue.freeBuffers = append(w.queue.freeBuffers, b.frames)
	}
	w.queue.writingSize = 0
	if err != nil {
		w.err = fmt.Errorf("cannot write %s: %w; previously stored data is intact", w.path, unwrapPathError(err))
		close(w.failed)
	}
	w.capacityChanged.Broadcast()
}

func (w *Writer) writeBlocks(info *summary, blocks [logCount][]block) error {
	var e encoder
	e.writeSummary(info)
	header := makeFrameHeader(infoFrame, e)
	return w.db.Update(func(tx *bolt.Tx) error {
		for log := range logCount {
			bucket, err := tx.CreateBucketIfNotExists(logBuckets[log])
			if err != nil {
				return err
			}
			bucket.FillPercent = 1
			for _, b := range blocks[log] {
				l := label{log: log, tag: w.tag, offset: b.offset, length: len(b.frames) - labelSize}
				l.append(b.frames[:0])
				l.closing = true
				if err := bucket.Put(encodeBlockKey(b.offset), l.append(b.frames)); err != nil {
					return err
				}
			}
		}
		meta, err := tx.CreateBucketIfNotExists(metaBucket)
		if err == nil {
			err = meta.Put(versionKey, []byte(strconv.Itoa(formatVersion)))
		}
		if err == nil {
			err = meta.Put(infoKey, append(header[:], e...))
		}
		return err
	})
}

// flushBodies stores the data buffered by body writers: all of it if all is set, and otherwise
// that of the bodies that have not filled a chunk since the previous call.
func (w *Writer) flushBodies(all bool) {
	w.mu.Lock()
	bodies := slices.Collect(maps.Keys(w.bodies))
	w.mu.Unlock()
	for _, b := range bodies {
		b.flushIfIdle(all)
	}
}

func (w *Writer) shutDown() error {
	close(w.stop)
	w.flushBodies(true)
	<-w.stopped
	w.commit(true)

	var size int64
	err := w.db.View(func(tx *bolt.Tx) error {
		size = tx.Size()
		return nil
	})
	w.live.close()
	if err == nil {
		err = w.db.Close()
	}
	if err == nil {
		// bbolt grows the file in large steps. If a reader prevents truncation, the file only remains
		// larger.
		_ = os.Truncate(w.path, size)
	}
	if failed := w.Err(); failed != nil {
		return failed
	}
	return err
}

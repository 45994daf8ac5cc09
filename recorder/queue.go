package recorder

import (
	"sync"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

const (
	maxQueuedSize = 4 << 20 // bytes awaiting decoding at which traffic blocks
	jobOverhead   = 1 << 10 // the size that a job counts for in addition to its content
	// batchDelay is how long jobs accumulate before they are processed together. Waking the worker for
	// each job costs more than decoding a small body.
	batchDelay = 2 * time.Millisecond
)

// A job is a message to decode and store or, if message is nil, an exchange that has ended.
type job struct {
	tap     *tap
	message *session.Message
	entity  *codecs.Entity // of the message
}

// A queue delivers jobs to the worker in order.
type queue struct {
	mu        sync.Mutex
	changed   sync.Cond
	jobs      []job
	size      int // of the pending jobs and those in progress
	batchSize int
	closed    bool
}

func newQueue() *queue {
	q := &queue{}
	q.changed.L = &q.mu
	return q
}

// add never blocks, so it may be called with a tap locked.
func (q *queue) add(j job, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.jobs, q.size = append(q.jobs, j), q.size+size+jobOverhead
	if len(q.jobs) == 1 {
		q.changed.Broadcast()
	}
}

// waitForCapacity blocks a sender while the queue is full.
func (q *queue) waitForCapacity() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.size > maxQueuedSize {
		q.changed.Wait()
	}
}

// takeBatch waits for jobs, and returns none once the queue is closed and empty. done is the
// previous batch, which has been processed.
func (q *queue) takeBatch(done []job) []job {
	clear(done)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.size, q.batchSize = q.size-q.batchSize, 0
	q.changed.Broadcast()
	if len(q.jobs) == 0 {
		for len(q.jobs) == 0 && !q.closed {
			q.changed.Wait()
		}
		q.mu.Unlock()
		time.Sleep(batchDelay)
		q.mu.Lock()
	}
	jobs := q.jobs
	q.jobs, q.batchSize = done[:0], q.size
	return jobs
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Broadcast()
}

package correlator

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/codecs"
)

// ErrNoReply reports that the timeout for a reply has expired.
var ErrNoReply = errors.New("no reply arrived within the timeout")

// A Reply is a request that a receiver accepted. The matching sender owns its entity.
type Reply struct {
	Entity *codecs.Entity
	At     time.Time
}

// ReplyCounts counts a receiver's replies and waiting senders by outcome.
type ReplyCounts struct {
	Matched   int // delivered to a sender
	Late      int // arrived after the sender's timeout
	Duplicate int // arrived after another with the same key
	Unmatched int // had no key, or an unknown one
	TimedOut  int // senders whose timeout expired
	Waiting   int // senders that are currently waiting
}

const (
	// DefaultWaiters is how many senders may wait concurrently, unless another limit is given.
	DefaultWaiters = 1 << 20
	// minRetainedKeys is the minimum number of finished keys by which late and duplicate
	// replies are distinguished from unmatched ones. At most twice as many are kept.
	minRetainedKeys = 1 << 16
)

// Waiters is the table in which senders wait for their replies, one for each receiver.
// Its memory is bounded, and it is safe for concurrent use.
type Waiters struct {
	limit int
	seed  maphash.Seed

	mu      sync.Mutex
	waiting map[string][]*Waiter // senders with the same key are served in order
	// recent and older record, by the hash of a finished key, whether it received a reply.
	recent, older map[uint64]bool
	counts        ReplyCounts
}

// NewWaiters returns a table for up to limit senders concurrently; 0 means [DefaultWaiters].
func NewWaiters(limit int) *Waiters {
	if limit <= 0 {
		limit = DefaultWaiters
	}
	return &Waiters{limit: limit, seed: maphash.MakeSeed(), waiting: map[string][]*Waiter{}, recent: map[uint64]bool{}}
}

// A Waiter is one sender's entry in the table. It ends with Wait or Cancel.
type Waiter struct {
	table *Waiters
	key   string
	reply chan Reply
}

// Expect registers a sender. Call it before sending, since the reply may come before the response.
func (w *Waiters) Expect(key string) (*Waiter, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts.Waiting >= w.limit {
		return nil, fmt.Errorf("%d requests are awaiting replies already; reduce the load or the timeout of the await", w.limit)
	}
	waiter := &Waiter{w, key, make(chan Reply, 1)}
	w.waiting[key] = append(w.waiting[key], waiter)
	w.counts.Waiting++
	return waiter, nil
}

// Deliver passes a reply to the sender that waits for key, and reports whether there was one. It never blocks.
func (w *Waiters) Deliver(key string, r Reply) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if queue := w.waiting[key]; len(queue) > 0 {
		queue[0].reply <- r
		w.removeWaiter(queue[0], true)
		w.counts.Matched++
		return true
	}
	hash := maphash.String(w.seed, key)
	hasReply, known := w.recent[hash]
	if !known {
		hasReply, known = w.older[hash]
	}
	switch {
	case !known:
		w.counts.Unmatched++
	case hasReply:
		w.counts.Duplicate++
	default:
		w.counts.Late++
		w.retainKey(key, true)
	}
	return false
}

// CountUnmatched counts a reply that has no key.
func (w *Waiters) CountUnmatched() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts.Unmatched++
}

// Counts returns the counts so far.
func (w *Waiters) Counts() ReplyCounts {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counts
}

// removeWaiter removes a sender from the table, and reports whether it was present.
func (w *Waiters) removeWaiter(waiter *Waiter, hasReply bool) bool {
	queue := w.waiting[waiter.key]
	i := slices.Index(queue, waiter)
	switch {
	case i < 0:
		return false
	case len(queue) == 1:
		delete(w.waiting, waiter.key)
	default:
		w.waiting[waiter.key] = slices.Delete(queue, i, i+1)
	}
	w.counts.Waiting--
	w.retainKey(waiter.key, hasReply)
	return true
}

func (w *Waiters) retainKey(key string, hasReply bool) {
	if len(w.recent) >= minRetainedKeys {
		w.recent, w.older = map[uint64]bool{}, w.recent
	}
	w.recent[maphash.String(w.seed, key)] = hasReply
}

// Wait returns the reply, or ErrNoReply after timeout, or the cause for which ctx ended.
func (w *Waiter) Wait(ctx context.Context, timeout time.Duration) (Reply, error) {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	err := ErrNoReply
	select {
	case r := <-w.reply:
		return r, nil
	case <-timer.C:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	w.table.mu.Lock()
	defer w.table.mu.Unlock()
	if !w.table.removeWaiter(w, false) && len(w.reply) > 0 {
		return <-w.reply, nil // it arrived concurrently with the timeout, and is counted as matched
	}
	if ctx.Err() == nil {
		w.table.counts.TimedOut++
	}
	return Reply{}, err
}

// Cancel stops waiting, as when the request could not be sent. After Wait it does nothing.
func (w *Waiter) Cancel() {
	w.table.mu.Lock()
	defer w.table.mu.Unlock()
	w.table.removeWaiter(w, false)
}

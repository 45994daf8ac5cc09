package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A clock measures the time of a test, excluding pauses.
type clock struct {
	paused atomic.Bool // written under mu

	mu        sync.Mutex
	startedAt time.Time
	origin    time.Time // advanced by each pause
	pausedAt  time.Duration
	changed   chan struct{} // closed and replaced by each pause and resumption
}

func (c *clock) start(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.startedAt, c.origin, c.pausedAt = now, now, 0
}

func (c *clock) setPaused(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.paused.Swap(on) == on {
		return
	}
	if on {
		c.pausedAt = time.Since(c.origin)
	} else {
		c.origin = time.Now().Add(-c.pausedAt)
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *clock) read() (now time.Duration, paused bool, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.paused.Load() {
		return c.pausedAt, true, c.changed
	}
	return time.Since(c.origin), false, c.changed
}

// getPausedTime returns the total duration of the pauses so far.
func (c *clock) getPausedTime() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.paused.Load() {
		return time.Since(c.startedAt) - c.pausedAt
	}
	return c.origin.Sub(c.startedAt)
}

// waitUntil blocks until the clock is running and has reached at, and returns the time then. It returns
// false if ctx is canceled first.
func (c *clock) waitUntil(ctx context.Context, at time.Duration) (time.Duration, bool) {
	for ctx.Err() == nil {
		now, paused, changed := c.read()
		var deadline <-chan time.Time
		if !paused {
			if now >= at {
				return now, true
			}
			deadline = time.After(at - now)
		}
		select {
		case <-deadline:
		case <-changed:
		case <-ctx.Done():
		}
	}
	return 0, false
}

package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/replay/report"
)

// rampInterval is how often the number of virtual users is adjusted to the schedule.
const rampInterval = 10 * time.Millisecond

// A userPool contains the virtual users of the closed model. Those with an index below target are
// active.
type userPool struct {
	target      atomic.Int64 // written under mu
	remaining   atomic.Int64 // users that have not terminated, including those not yet created
	onExhausted func()       // called when no iteration is left to start
	mu          sync.Mutex
	changed     sync.Cond
}

func (c *userPool) setTarget(n int64) {
	if c.target.Load() != n {
		c.mu.Lock()
		c.target.Store(n)
		c.mu.Unlock()
		c.changed.Broadcast()
	}
}

// testEnded is the value of userPool.target after the test.
const testEnded = -1

// awaitActivation blocks until the user at index is active again, and returns false if the test ends
// first.
func (c *userPool) awaitActivation(index int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for n := c.target.Load(); n <= index && n != testEnded; n = c.target.Load() {
		c.changed.Wait()
	}
	return c.target.Load() != testEnded
}

// runClosedModel returns when no more iterations may start.
func (t *Test) runClosedModel(ctx context.Context) {
	var c userPool
	c.changed.L = &c.mu
	defer c.setTarget(testEnded)
	shard, end := t.config.Shard, t.schedule.getDuration()
	userCount := min(shard.getShare(int64(t.schedule.getPeak())), t.quota)
	ramping, stopRamp := context.WithCancel(t.starting)
	defer stopRamp()
	c.onExhausted = stopRamp
	c.remaining.Store(userCount)
	for createdCount, next := int64(0), time.Duration(0); userCount > 0; {
		now, running := t.clock.waitUntil(ramping, next)
		if !running || now >= end {
			return
		}
		target := min(shard.getShare(int64(t.schedule.getUserCount(now))), userCount)
		c.setTarget(target)
		for ; createdCount < target; createdCount++ {
			index := createdCount
			t.users.Go(func() { t.runClosedUser(ctx, &c, index) })
		}
		next = min(max(now+rampInterval, t.schedule.getConstantUntil(now)), end)
	}
}

func (t *Test) runClosedUser(ctx context.Context, c *userPool, index int64) {
	u := t.newUser(int(index))
	defer func() {
		if c.remaining.Add(-1) == 0 {
			c.onExhausted()
		}
	}()
	defer u.close()
	t.activeUsers.add(1)
	isInactive := false
	defer func() {
		if !isInactive {
			t.activeUsers.add(-1)
		}
	}()
	for t.starting.Err() == nil {
		switch target := c.target.Load(); {
		case target == testEnded:
			return
		case t.clock.paused.Load():
			t.activeUsers.add(-1)
			t.clock.waitUntil(t.starting, 0)
			t.activeUsers.add(1)
		case target <= index:
			u.close()
			t.activeUsers.add(-1)
			if isInactive = !c.awaitActivation(index); isInactive {
				return
			}
			t.activeUsers.add(1)
		default:
			n := t.startedCount.Add(1) - 1
			if n >= t.quota {
				c.onExhausted() // users that start later would have no iteration
				return
			}
			if !u.iterate(ctx, n, time.Time{}) || t.config.isSingleIteration() {
				return
			}
			if t.startedCount.Load() < t.quota {
				u.current.AwaitPacing(t.starting)
			}
		}
	}
}

// A scheduledIteration is an iteration with its scheduled start time.
type scheduledIteration struct {
	number int64
	due    time.Time
}

// An idlePool contains the idle virtual users of the open model. It is a stack, so that few users are
// needed and their connections are reused.
type idlePool struct {
	mu      sync.Mutex
	idle    []chan scheduledIteration
	retired int
	freed   chan struct{} // has a value if idle or retired may have changed
}

// release returns a user to the pool. nil represents a user that must not iterate again.
func (p *idlePool) release(user chan scheduledIteration) {
	p.mu.Lock()
	if user == nil {
		p.retired++
	} else {
		p.idle = append(p.idle, user)
	}
	p.mu.Unlock()
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

func (p *idlePool) acquire() (user chan scheduledIteration, retired int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.idle); n > 0 {
		user, p.idle = p.idle[n-1], p.idle[:n-1]
	}
	return user, p.retired
}

// runOpenModel returns when no more iterations may start. It needs no queue: the overdue iterations are
// the part of the schedule that it has not reached.
func (t *Test) runOpenModel(ctx context.Context) {
	p := idlePool{freed: make(chan struct{}, 1)}
	var users []chan scheduledIteration
	defer func() {
		for _, user := range users {
			close(user)
		}
	}()
	shard, end := t.config.Shard, t.schedule.getDuration()
	maxUsers := max(int(shard.getShare(int64(t.config.Users))), 1)
	for n := int64(0); n < t.quota; {
		due := t.schedule.getStartTime(n*int64(shard.Of) + int64(shard.Index))
		now, running := t.clock.waitUntil(t.starting, due)
		user, retired := p.acquire()
		if !running || retired == maxUsers {
			return
		}
		if user == nil && len(users) < maxUsers {
			u, starts := t.newUser(len(users)), make(chan scheduledIteration, 1)
			user, users = starts, append(users, starts)
			t.users.Go(func() { t.runOpenUser(ctx, &p, u, starts) })
		}
		switch timeout := min(due+maxShardWait, end) - now; {
		case user != nil && now-due <= maxShardWait:
			user <- scheduledIteration{n, time.Now().Add(due - now)}
		case user == nil && timeout > 0:
			select {
			case <-p.freed:
			case <-time.After(timeout):
			case <-t.starting.Done():
			}
			continue
		case now >= end:
			t.collector.recordDropped(t.quota - n)
			return
		default:
			t.collector.recordDropped(1)
			if user != nil {
				p.release(user)
			}
		}
		n = t.startedCount.Add(1)
	}
	if t.config.Iterations == 0 {
		t.clock.waitUntil(t.starting, end)
	}
}

func (t *Test) runOpenUser(ctx context.Context, p *idlePool, u *virtualUser, starts chan scheduledIteration) {
	defer u.close()
	for s := range starts {
		t.activeUsers.add(1)
		canContinue := u.iterate(ctx, s.number, s.due)
		t.activeUsers.add(-1)
		if !canContinue {
			p.release(nil)
			return
		}
		p.release(starts)
	}
}

// getProgress returns the completed fraction of this shard, from 0 to 1.
func (t *Test) getProgress(it report.Iterations) float64 {
	now, _, _ := t.clock.read()
	return min(max(float64(now)/float64(t.schedule.getDuration()), float64(it.Finished()+it.Dropped)/float64(max(t.quota, 1))), 1)
}

// Package engine executes a compiled plan: it sends the steps of one virtual user, validates the
// responses and reports a [Result] for each.
//
// A [User] does everything on the goroutine that calls Iterate. Only requests that overlapped in the
// recording, and streams, use other goroutines, which do nothing but I/O and post events to
// the user's queue. A sequential HTTP/1 request allocates no memory.
package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/datafeed"
	"github.com/reprise/reprise/replay/internal/jar"
)

// A Run is the state that the virtual users of one plan share. It is safe for concurrent use.
type Run struct {
	plan          *compile.Plan
	feed          *datafeed.Feed
	receivers     map[string]*receiver
	children      map[*compile.Plan]*Run // of the life-cycle files
	setupValues   variableValues
	needsTeardown bool
	cancel        context.CancelFunc
	workers       sync.WaitGroup
	// clearCookiesEachIteration is set once the plan has proved to work only for users without cookies.
	clearCookiesEachIteration atomic.Bool
	// userCount also counts one for each other process of the test.
	userCount      atomic.Int64
	documentWrites documentWrites
}

// A DataPartition selects one process's share of the unique data. The zero value selects all of it.
type DataPartition struct {
	Index int // 0-based
	Of    int // the number of partitions
}

// A ReplyCount contains the counters of one receiver.
type ReplyCount struct {
	Receiver  string `json:"receiver"`
	Matched   int64  `json:"matched"`
	Late      int64  `json:"late"`
	Duplicate int64  `json:"duplicate"`
	Unmatched int64  `json:"unmatched"`
}

// Start opens the plan's receivers, which remain open until Close is called or ctx is done.
func Start(ctx context.Context, plan *compile.Plan, partition DataPartition) (*Run, error) {
	r := &Run{plan: plan, feed: datafeed.New(plan.Scenario, plan.Scope, partition.Index, max(partition.Of, 1)), receivers: map[string]*receiver{}}
	r.userCount.Store(int64(max(partition.Of-1, 0)))
	ctx, r.cancel = context.WithCancel(ctx)
	for name, source := range plan.Scenario.Receivers {
		var err error
		if r.receivers[name], err = r.openReceiver(ctx, source); err != nil {
			r.Close()
			return nil, source.Pos.Errorf("receiver %s: %w", name, err)
		}
	}
	r.children = map[*compile.Plan]*Run{}
	for _, file := range plan.ListLifecyclePlans() {
		child, err := Start(ctx, file, partition)
		if err != nil {
			r.Close()
			return nil, err
		}
		r.children[file] = child
	}
	return r, nil
}

// NewUser returns a virtual user. number is 0-based and unique over all partitions. It does no I/O.
func (r *Run) NewUser(number int, hooks Hooks) *User {
	r.userCount.Add(1)
	plan := r.plan
	u := &User{plan: plan, run: r, hooks: hooks, number: number, codecs: plan.Options.Binder.NewContext()}
	u.env.Jar, u.cookies.jars = &u.cookies, make([]jar.Jar, plan.CookieJarCount)
	if len(plan.Channels) > 0 {
		u.channels, u.matches = make([]channelState, len(plan.Channels)), make([]*matchState, plan.ExpectationCount)
		u.clearMessages()
	}
	return u
}

// CountReplies returns the current counters of each receiver, sorted by name.
func (r *Run) CountReplies() (counts []ReplyCount) {
	for _, name := range slices.Sorted(maps.Keys(r.receivers)) {
		n := r.receivers[name].waiters.Counts()
		counts = append(counts, ReplyCount{name, int64(n.Matched), int64(n.Late), int64(n.Duplicate), int64(n.Unmatched)})
	}
	return counts
}

// Close stops the receivers and waits for their goroutines. It does not close the users.
func (r *Run) Close() {
	r.cancel()
	r.workers.Wait()
	for _, child := range r.children {
		child.Close()
	}
}

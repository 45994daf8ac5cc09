package replay

import (
	"context"
	"fmt"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/replay/internal/engine"
)

// MaxWhile limits the consecutive executions of a step or group that has a while and no repeat.
const MaxWhile = engine.MaxWhile

// A DataPartition selects one process's share of the unique data: partition Index (0-based) Of a
// total. The zero value selects all of it.
type DataPartition = engine.DataPartition

// A ReplyCount contains the Matched, Late, Duplicate and Unmatched counters of one Receiver.
type ReplyCount = engine.ReplyCount

// A Run is the state that the virtual users of one plan share: receivers and data. It is safe for concurrent use.
type Run struct{ run *engine.Run }

// Start opens the plan's receivers, which remain open until the run is closed or ctx is done, and
// runs the scenario's setup. The error of a failed setup wraps its [Failure].
func (p *Plan) Start(ctx context.Context, partition DataPartition) (*Run, error) {
	run, err := engine.Start(ctx, p.compiled, partition)
	if err != nil {
		return nil, err
	}
	setup := run.Setup(ctx, Hooks{})
	if setup.Failure != nil {
		run.Close()
		return nil, fmt.Errorf("no virtual user was started: %w", setup.Failure)
	}
	return &Run{run}, nil
}

// Teardown runs the scenario's teardown, even if ctx is done, and returns its first failure or nil.
// Call it after all users are closed. Further calls do nothing.
func (r *Run) Teardown(ctx context.Context) *Failure { return r.run.Teardown(ctx, Hooks{}) }

// NewUser returns a virtual user. number is 0-based and unique over all partitions. It does no I/O.
func (r *Run) NewUser(number int, hooks Hooks) *User { return &User{r.run.NewUser(number, hooks)} }

// Replies returns the current counters of each receiver, sorted by name.
func (r *Run) Replies() []ReplyCount { return r.run.CountReplies() }

// Close runs the teardown if [Run.Teardown] was not called, and stops the receivers. It does not close the users.
func (r *Run) Close() {
	_ = r.Teardown(context.Background()) // a caller that needs the failure calls Teardown first
	r.run.Close()
}

// A User is one virtual user. Its cookies, variables, data row and connections persist between
// iterations. It is not safe for concurrent use.
type User struct{ user *engine.User }

// Iterate executes one iteration, after a login if the user has no valid session. It returns promptly
// when ctx is done. Passing the same ctx to every call avoids allocations.
func (u *User) Iterate(ctx context.Context) Iteration { return u.user.Iterate(ctx) }

// AwaitPacing waits until the scenario's pacing allows the user's next iteration, or ctx is done.
func (u *User) AwaitPacing(ctx context.Context) { u.user.AwaitPacing(ctx) }

// Logout runs the scenario's logout if the user has a session, and returns its first failure or nil.
func (u *User) Logout(ctx context.Context) *Failure { return u.user.Logout(ctx) }

// Sample formats an entity of a [Failure] as text without secrets, or returns "" for nil. It must
// be called from a hook, while the user still has the secrets that the entity contains.
func (u *User) Sample(entity *codecs.Entity) string { return u.user.FormatSample(entity) }

// Reset discards the user's session, cookies, cache, variables and connections, without a logout.
func (u *User) Reset() { u.user.Reset() }

// Close logs the user out, unless the context of its last iteration is done, and releases its connections.
func (u *User) Close() { u.user.Close() }

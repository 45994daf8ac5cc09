package load

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/report"
)

// A virtualUser has one replay.User for each scenario that it has run.
type virtualUser struct {
	test        *Test
	number      int // unique over all shards
	bufferIndex int // of the sample buffer that it tries first
	replayUsers []*replay.User

	// The state of the current iteration.
	scenario *runningScenario
	current  *replay.User
	// The time by which the iteration started late. It is added to the first step and to that step's
	// group, since a real client would have waited that long for them.
	stepDelay, groupDelay time.Duration
}

func (t *Test) newUser(index int) *virtualUser {
	shard := t.config.Shard
	return &virtualUser{test: t, number: index*shard.Of + shard.Index, bufferIndex: index, replayUsers: make([]*replay.User, len(t.scenarios))}
}

// iterate runs this process's iteration number n, and reports whether the user may run another. due is
// zero in the closed model.
func (u *virtualUser) iterate(ctx context.Context, n int64, due time.Time) (canContinue bool) {
	t := u.test
	scenarioIndex := t.mix[(t.firstIteration+n)%int64(len(t.mix))]
	u.scenario = t.scenarios[scenarioIndex]
	if u.replayUsers[scenarioIndex] == nil {
		u.replayUsers[scenarioIndex] = u.scenario.run.NewUser(u.number, replay.Hooks{Step: u.recordStep, Group: u.recordGroup, Pause: t.config.Ask})
	}
	var delay time.Duration
	if !due.IsZero() {
		delay = time.Since(due)
	}
	u.current, u.stepDelay, u.groupDelay = u.replayUsers[scenarioIndex], delay, 0
	it := u.current.Iterate(ctx)
	if it.Outcome == replay.Exhausted {
		t.collector.recordWarning("the unique data of " + t.labels[u.scenario.row].Name + " is exhausted, so the test ended early; add rows, or reuse them with per: iteration")
		t.stop()
		return false
	}
	if it.Outcome == replay.Interrupted && t.isGraceOver.Load() && u.recordUnfinished(&it) {
		it.Outcome = replay.Failed
	}
	t.collector.record(u.bufferIndex, measurement{row: int32(u.scenario.row), kind: kindIteration, outcome: it.Outcome, micros: toMicros(it.Duration - it.ThinkTime + delay)})
	switch {
	case it.EndsTest && it.Failure != nil:
		t.collector.withMetrics(func(all *metrics) { all.addProblem("a rule with the action terminate ended the test") })
		t.stop()
	case it.EndsTest:
		t.Stop()
	case it.Stop && ctx.Err() == nil:
		t.collector.recordWarning("a rule, a rejected login or a variable that could not be set stopped some virtual users, so the load was lower than requested")
	}
	return !it.Stop
}

// recordUnfinished fails a request that got no response in at least half of the grace period, and
// reports whether there was one. A request that was sent later may merely have been unlucky.
func (u *virtualUser) recordUnfinished(it *replay.Iteration) bool {
	elapsed := time.Since(it.UnfinishedSince)
	if it.UnfinishedSince.IsZero() || elapsed < u.test.config.Grace/2 {
		return false
	}
	failure := &replay.Failure{
		Code: "timeout", Cause: "no response before the end of the test",
		Message: fmt.Sprintf("no response after %v, when the grace period ended", elapsed.Round(time.Second/10)),
	}
	u.stepDelay = 0
	u.recordStep(&replay.Result{Step: it.UnfinishedStep, Outcome: replay.Failed, Duration: elapsed, Failure: failure})
	return true
}

func toMicros(d time.Duration) int64 { return max(d.Microseconds(), 0) }

func (u *virtualUser) recordStep(r *replay.Result) {
	if r.Outcome == replay.Skipped {
		return
	}
	row := u.scenario.steps + r.Step
	e := measurement{row: int32(row), kind: u.scenario.kinds[r.Step], outcome: r.Outcome, micros: toMicros(r.Duration + u.stepDelay), sent: r.Sent, received: r.Received}
	if u.stepDelay > 0 && u.test.labels[row].group >= 0 {
		u.groupDelay = u.stepDelay
	}
	u.stepDelay = 0
	if r.Outcome == replay.Failed {
		if r.Duration == 0 && r.Status == 0 {
			e.kind = kindUnsent
		}
		u.test.collector.recordFailure(row, r.Failure, func() report.Sample { return newSample(u.current, u.number, r) })
	}
	u.test.collector.record(u.bufferIndex, e)
}

// newSample describes a failed step. It must be called from the Step hook of v.
func newSample(v *replay.User, number int, r *replay.Result) report.Sample {
	f := r.Failure
	s := report.Sample{
		At: time.Now(), User: number + 1, Message: f.Message, Details: f.Details(),
		Request: v.Sample(f.Request), Live: v.Sample(f.LiveEntity), Recorded: v.Sample(f.RecordedEntity),
	}
	if r.ID != uuid.Nil {
		s.ID = r.ID.String()
	}
	return s
}

func (u *virtualUser) recordGroup(g *replay.GroupResult) {
	e := measurement{row: int32(u.scenario.groups + g.Group), kind: kindGroup, micros: toMicros(g.Duration + u.groupDelay)}
	u.groupDelay = 0
	if g.Failed {
		e.outcome = replay.Failed
	}
	u.test.collector.record(u.bufferIndex, e)
}

// close logs out and releases the replay users. A later iteration creates new ones.
func (u *virtualUser) close() {
	for i, v := range u.replayUsers {
		if v != nil {
			u.scenario, u.current, u.stepDelay = u.test.scenarios[i], v, 0 // for the results of the logout
			v.Close()
		}
	}
	clear(u.replayUsers)
}

package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/engine"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/replay/validation"
)

// BaselinePath returns the path of the baseline file that the plan uses, or "".
func (p *Plan) BaselinePath() string { return p.compiled.BaselinePath }

// A BaselineLearner replays a session several times and derives its baseline.
type BaselineLearner struct {
	plan     *Plan
	samples  map[*validation.Check]*validation.Samples
	runCount int
	isSecret func(path, value string) bool // of the last run
}

// NewBaselineLearner compiles a scenario as [Compile] does. Its replays check the
// invariants, but accept the codes, flags and amounts of the live server.
func NewBaselineLearner(source *scenario.Scenario, options Options) (*BaselineLearner, error) {
	options.Binder = cmp.Or(options.Binder, builtin.Binder())
	if source.Session == nil {
		return nil, fmt.Errorf("%s has no recording, which a baseline refers to", source.Name)
	}
	compiled, err := compile.CompileForLearning(source, compile.Options(options))
	if err != nil {
		return nil, err
	}
	return &BaselineLearner{plan: &Plan{compiled}, samples: map[*validation.Check]*validation.Samples{}}, nil
}

// Plan returns the plan that the learner replays.
func (l *BaselineLearner) Plan() *Plan { return l.plan }

// Path returns the path of the baseline file that later replays read.
func (l *BaselineLearner) Path() string { return compile.GetBaselinePath(l.plan.compiled.Scenario) }

// Replay runs the plan once with a new virtual user, and keeps the responses if it passes.
func (l *BaselineLearner) Replay(ctx context.Context, hooks Hooks) (*Summary, error) {
	observations := map[*validation.Check][]engine.Sample{}
	var isSecret func(path, value string) bool
	summary, err := l.plan.runOnce(ctx, hooks, func(user *User) Iteration {
		user.user.ObserveSamples(func(sample engine.Sample) { observations[sample.Check] = append(observations[sample.Check], sample) })
		iteration := user.Iterate(ctx)
		isSecret = user.user.NewSecretTest()
		return iteration
	})
	if err != nil || !summary.Passed {
		return summary, err
	}
	l.runCount, l.isSecret = l.runCount+1, isSecret
	for check, observed := range observations {
		if l.samples[check] == nil {
			l.samples[check] = &validation.Samples{}
		}
		samples := l.samples[check]
		samples.Durations = append(samples.Durations, observed[0].Duration)
		// A repeated step has no one response.
		if len(observed) == 1 && observed[0].Snapshot != nil {
			samples.Live = append(samples.Live, observed[0].Snapshot)
		}
	}
	return summary, nil
}

// MinBaselineRuns is the number of replays that is needed to see what varies.
const MinBaselineRuns = 2

// Learn returns what was stable in the replays. previous is the baseline that it replaces, or nil.
func (l *BaselineLearner) Learn(previous *validation.Baseline) (*validation.Baseline, error) {
	if l.runCount < MinBaselineRuns {
		return nil, errors.New("a baseline needs at least 2 replays that passed")
	}
	context := l.plan.compiled.Options.Binder.NewContext()
	defer context.Close()
	var all []validation.Samples
	useCounts := map[[2]int]int{}
	addSamples := func(step *compile.Step, messageNumber int, check *validation.Check, recorded *codecs.Entity) {
		if l.samples[check] == nil {
			return
		}
		samples := *l.samples[check]
		samples.Exchange, samples.Message, samples.Name = step.Recorded.ID, messageNumber, step.GetBaselineName()
		// An intermediate read of a job has no one response.
		if len(samples.Live) < l.runCount || step.JobPoll != nil && !step.IsFinalJobPoll() {
			samples.Live = nil
		} else {
			samples.Recorded = check.TakeSnapshot(context, recorded, nil)
		}
		all = append(all, samples)
		useCounts[[2]int{samples.Exchange, samples.Message}]++
	}
	for _, step := range l.plan.compiled.Steps {
		// The time of a held request or a stream is not that of the server's work.
		if step.Check != nil && !step.Static && !step.IsHeld && step.Channel == nil {
			addSamples(step, 0, step.Check, codecs.ResponseOf(step.Recorded))
		}
		for _, e := range step.Expectations {
			addSamples(step, e.BaselineNumber, e.Check, e.Entity)
		}
	}
	all = slices.DeleteFunc(all, func(samples validation.Samples) bool { return useCounts[[2]int{samples.Exchange, samples.Message}] > 1 })
	// A value is learned only if it is equal in every run, so one run's secrets suffice.
	return validation.Learn(all, previous, l.isSecret), nil
}

package replay

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/reprise/reprise/replay/internal/engine"
)

// A Summary is the result of a single replay. Its JSON form contains no secrets.
type Summary struct {
	Name     string  `json:"name"`
	Passed   bool    `json:"passed"`
	Outcome  Outcome `json:"outcome"`
	Requests int     `json:"requests"` // sent
	Messages int     `json:"messages"` // sent and received
	Failed   int     `json:"failed"`   // steps
	NotRun   int     `json:"not_run"`  // steps that the replay did not reach
	Millis   float64 `json:"ms"`

	Baseline string            `json:"baseline,omitempty"` // the path of the file that was used
	Failure  *Failure          `json:"failure,omitempty"`  // the first
	Steps    []StepSummary     `json:"steps"`
	Excluded []ExcludedTraffic `json:"left_out,omitempty"`
	Replies  []ReplyCount      `json:"replies,omitempty"`
}

// A StepSummary is one execution of one step. Summary.Steps is in order of completion.
type StepSummary struct {
	Step     int      `json:"step"` // 1-based
	Name     string   `json:"name"`
	Kind     StepKind `json:"kind"`
	Group    string   `json:"group,omitempty"`
	Exchange int      `json:"exchange,omitempty"`
	Outcome  Outcome  `json:"outcome"`
	Status   int      `json:"status,omitempty"`
	Millis   float64  `json:"ms"`
	ID       string   `json:"correlation_id,omitempty"`
	Values   []Value  `json:"values,omitempty"`
	Note     string   `json:"note,omitempty"`
	// Compared lists what validation compared, if the step passed.
	Compared string `json:"compared,omitempty"`
	// Slowdown is the ratio of Millis to the baseline's time, if the step has become several times slower.
	Slowdown float64  `json:"slowdown,omitempty"`
	Failure  *Failure `json:"failure,omitempty"`
}

// Once replays the plan with one virtual user. A failed or interrupted replay is reported in the
// summary, not as an error.
func (p *Plan) Once(ctx context.Context, hooks Hooks) (*Summary, error) {
	return p.runOnce(ctx, hooks, func(user *User) Iteration { return user.Iterate(ctx) })
}

func (p *Plan) runOnce(ctx context.Context, hooks Hooks, iterate func(*User) Iteration) (*Summary, error) {
	run, err := engine.Start(ctx, p.compiled, DataPartition{})
	if err != nil {
		return nil, err
	}
	defer run.Close()
	summary := &Summary{Name: p.Name(), Steps: []StepSummary{}, Excluded: p.Excluded(), Baseline: p.BaselinePath()}
	isReached := map[int]bool{}
	callerHook := hooks.Step
	hooks.Explain, hooks.Step = true, func(result *Result) {
		isReached[result.Step] = true
		summary.addStep(p.Describe(result))
		if callerHook != nil {
			callerHook(result)
		}
	}
	start := time.Now()
	iteration := run.Setup(ctx, hooks)
	if iteration.Failure == nil {
		user := &User{run.NewUser(0, hooks)}
		defer user.Close()
		iteration = iterate(user)
		iteration.Failure = cmp.Or(iteration.Failure, user.Logout(ctx), run.Teardown(ctx, hooks))
	}
	if iteration.Failure != nil {
		iteration.Outcome = Failed
	}
	if iteration.Outcome == Exhausted {
		return nil, errors.New("the scenario's unique data has no rows")
	}
	for _, block := range p.compiled.Blocks {
		for _, step := range block.Steps {
			if !isReached[step.Index] {
				summary.NotRun++
			}
		}
	}
	summary.Outcome, summary.Failure, summary.Millis, summary.Replies = iteration.Outcome, iteration.Failure, toMillis(time.Since(start)), run.CountReplies()
	summary.Passed = iteration.Outcome == Passed || iteration.Outcome == Skipped
	return summary, nil
}

func toMillis(duration time.Duration) float64 { return float64(duration.Microseconds()) / 1000 }

// Describe resolves the indexes in a result to names. The return value remains valid after the hook returns.
func (p *Plan) Describe(result *Result) StepSummary {
	step := p.compiled.AllSteps[result.Step]
	summary := StepSummary{
		Step: result.Step + 1, Name: step.Name, Kind: step.Kind, Exchange: max(step.Exchange, 0), Outcome: result.Outcome,
		Status: result.Status, Millis: toMillis(result.Duration), Values: result.Values, Note: result.Note, Failure: result.Failure,
	}
	summary.Slowdown = math.Round(result.Slowdown*10) / 10
	if result.Outcome == Passed {
		summary.Compared = step.DescribeCheck()
	}
	if step.Group >= 0 {
		summary.Group = p.compiled.Groups[step.Group]
	}
	if result.ID != uuid.Nil {
		summary.ID = result.ID.String()
	}
	return summary
}

func (s *Summary) addStep(step StepSummary) {
	s.Steps = append(s.Steps, step)
	if step.Outcome == Failed {
		s.Failed++
	}
	isUnsent := step.Outcome == Skipped || step.Outcome == Failed && step.Millis == 0 && step.Status == 0
	switch {
	case isUnsent:
	case step.Kind == Request:
		s.Requests++
	default:
		s.Messages++
	}
}

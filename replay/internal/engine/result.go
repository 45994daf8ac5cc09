package engine

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/scenario"
)

// An Outcome is how a step or an iteration ended.
type Outcome uint8

// The outcomes; package replay documents them.
const (
	Passed Outcome = iota
	Failed
	Skipped
	Abandoned
	Interrupted
	Exhausted
)

func (o Outcome) String() string {
	return [...]string{"passed", "failed", "skipped", "abandoned", "interrupted", "exhausted"}[o]
}

// MarshalText returns the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// A Result describes one execution of one step.
type Result struct {
	Step           int // the index in Plan.Steps
	Outcome        Outcome
	Status         int
	Start          time.Time // for a received message, when its request was sent
	Duration       time.Duration
	Sent, Received int64     // bytes
	ID             uuid.UUID // the correlation ID, or zero
	Values         []Value   // the extracted and generated variables, if Hooks.Explain is set
	Note           string
	// Slowdown is the ratio of Duration to the baseline's time if the step is reported as slow, or 0.
	Slowdown float64
	Failure  *Failure
}

// A Value is a variable for display.
type Value struct {
	Name   string `json:"name"`
	Text   string `json:"text"`
	Source string `json:"source,omitempty"`
	// IsHidden is set if the value is secret or long, and Text gives only its length.
	IsHidden bool `json:"-"`
}

// A GroupResult describes one execution of a group of steps.
type GroupResult struct {
	Group    int // the index in Plan.Groups
	Failed   bool
	Start    time.Time
	Duration time.Duration // excluding think time
}

// An Iteration describes one execution of the plan by one virtual user.
type Iteration struct {
	Outcome   Outcome
	Stop      bool     // the user must not iterate again
	EndsTest  bool     // a rule with the action "terminate" failed, so no user may iterate again
	Failure   *Failure // the first
	Start     time.Time
	Duration  time.Duration // including ThinkTime
	ThinkTime time.Duration
	// UnfinishedSince is when the oldest request that an interruption left without a response was
	// sent, or zero. UnfinishedStep is its index in Plan.Steps.
	UnfinishedSince time.Time
	UnfinishedStep  int
}

// Hooks observe and control a virtual user. All are optional. They are called on the goroutine that
// iterates. Their arguments, except a Failure, are valid only during the call.
type Hooks struct {
	Step  func(*Result)
	Group func(*GroupResult)
	// Inspect receives the request or sent message of a step, and the recorded and live response or
	// received message, before the step's result. Each may be nil. They contain secrets.
	Inspect func(step int, request, recorded, live *codecs.Entity)
	// Before is called before a step is sent, and may block to suspend the user.
	Before func(ctx context.Context, step int)
	// Pause decides whether to resume after a rule with the action "pause". If it is nil, the user stops.
	Pause func(ctx context.Context, failure *Failure) (resume bool)
	// Ask is called, with Options.Interactive, before a step fails on an undecided value. It returns
	// the scenario with one of the question's choices added, by which the user continues from that
	// step, or nil to fail it.
	Ask func(ctx context.Context, question *Failure) *scenario.Scenario
	// Explain fills Result.Values, which allocates.
	Explain bool
}

// getReportedIndex returns the index of a step in the main plan's AllSteps.
func (u *User) getReportedIndex(step *compile.Step) int { return u.plan.IndexOffset + step.Index }

// reportStep records the result of a step and passes it to the Step hook.
func (u *User) reportStep(step *compile.Step, result *Result) {
	values := u.explainedValues
	u.explainedValues = nil
	u.finishGuards(step, result)
	if failure := result.Failure; failure != nil {
		if u.ctx.Err() != nil {
			u.flow = interrupted
			u.noteUnfinished(step, result.Start)
		}
		if u.flow >= restartIteration {
			return
		}
		result.Outcome, u.group.Failed, u.canRestart = Failed, true, false
		if u.iteration.Failure == nil {
			u.iteration.Failure = failure
		}
	}
	if step.Credentials != compile.NoCredentials {
		u.trackLogin(step, result)
	}
	if u.hooks.Step != nil {
		// The copy keeps the caller's Result on its stack.
		u.result = *result
		u.result.Step, u.result.Values = u.getReportedIndex(step), values
		u.hooks.Step(&u.result)
	}
}

// failUnsentStep reports a step that failed before anything was sent.
func (u *User) failUnsentStep(step *compile.Step, failure *Failure) {
	u.failStep(step, Result{Start: time.Now()}, failure)
}

// failStep reports a failed step without evaluating its rules.
func (u *User) failStep(step *compile.Step, result Result, failure *Failure) {
	result.Failure = failure
	u.reportStep(step, &result)
	u.flow = max(u.flow, u.getFlowAfter(step, failure))
}

func (u *User) skipStep(step *compile.Step, reason string) {
	if u.flow == proceed {
		u.reportStep(step, &Result{Outcome: Skipped, Note: reason})
	}
}

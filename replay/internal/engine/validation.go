package engine

import (
	"fmt"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/validation"
)

// reportedSlowdown is the ratio to the baseline's response time from which a step is reported as slow.
const reportedSlowdown = 3

// validationState is the part of a User that validation reads and writes.
type validationState struct {
	validation validation.State
	onSample   func(Sample)
}

// A Sample is a valid response or reply, from which a baseline is learned.
type Sample struct {
	Check    *validation.Check
	Snapshot *validation.Snapshot // nil if the check reads no body
	Duration time.Duration
}

// ObserveSamples makes the user pass each sample to observe.
func (u *User) ObserveSamples(observe func(Sample)) { u.onSample = observe }

// NewSecretTest returns a function that reports whether a value at a path is or contains a
// secret of the recording or of this user.
func (u *User) NewSecretTest() func(path, value string) bool {
	return u.plan.Scrubber.With(u.listSecrets()...).IsSensitive
}

func (u *User) resetValidation() {
	u.validation.Reset()
	u.validation.IsConcurrent, u.validation.HasCookies = u.plan.Options.Load, !u.cookies.isEmpty()
}

// observeSent passes the request or message in u.buffers to validation.
func (u *User) observeSent(step *compile.Step) {
	u.validation.IsLoggingIn = step.Phase == compile.LoginPhase
	if step.Sender == nil || step.Template == nil {
		return
	}
	var target []byte
	if step.Kind == compile.Request {
		target = u.buffers.rendered.Target()
	}
	step.Sender.Observe(u.codecs, &u.validation, target, u.buffers.rendered.Body())
}

// checkResponseTime compares the time of a response or reply that passed check with its baseline.
func (u *User) checkResponseTime(step *compile.Step, check *validation.Check, baseline *validation.StepBaseline, result *Result, live *codecs.Entity) *Failure {
	if u.onSample != nil && check != nil {
		u.onSample(Sample{check, check.TakeSnapshot(u.codecs, live, &u.validation), result.Duration})
	}
	slowdown, limit := baseline.GetSlowdown(result.Duration), u.plan.Options.MaxSlowdown
	if slowdown >= reportedSlowdown {
		result.Slowdown = slowdown
	}
	if limit == 0 || slowdown <= limit {
		return nil
	}
	return u.newFailure(step, CodeSlowResponse, fmt.Sprintf("the response took %d ms, %.1f times the baseline's %d ms; the limit is %g times",
		result.Duration.Milliseconds(), slowdown, baseline.Milliseconds, limit))
}

// noteUnfinished records a step that was waiting for its response when the iteration was interrupted.
func (u *User) noteUnfinished(step *compile.Step, sentAt time.Time) {
	iteration := &u.iteration
	if !sentAt.IsZero() && (iteration.UnfinishedSince.IsZero() || sentAt.Before(iteration.UnfinishedSince)) {
		iteration.UnfinishedSince, iteration.UnfinishedStep = sentAt, u.getReportedIndex(step)
	}
}

// noteUnfinishedCalls calls noteUnfinished for each open request that the server may not hold.
func (u *User) noteUnfinishedCalls() {
	for _, c := range u.calls {
		if step := c.step; u.flow == interrupted && step.Channel == nil && !step.IsHeld && !step.IgnoresFailure {
			u.noteUnfinished(step, c.result.Start)
		}
	}
}

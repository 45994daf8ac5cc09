package compile

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// A Dependency is a state of a background step that another step waits for before it is sent.
type Dependency struct {
	Step  *Step
	State StepState
	// Timeout, if set, limits a wait whose result no step is known to need. Its expiry is not a failure.
	Timeout time.Duration
}

// StepState is the progress of a background step.
type StepState uint8

// The states.
const (
	RequestWritten StepState = iota
	StreamOpened             // the response headers were received
	Completed                // the response is complete
	Disconnected             // the client closed the exchange in the recording, and does so again
)

// orderingDelay is the most time that a server gets to accept one request before the next is
// sent, if the first was still pending in the recording.
const orderingDelay = 25 * time.Millisecond

// scheduleSteps determines the background steps, their dependents, and the think times.
func (c *compiler) scheduleSteps() {
	c.markBackgroundSteps()
	var pending []Dependency
	var previous *Step
	var busyUntil time.Time // the latest recorded time at which the client was still waiting
	phase := IterationPhase // background steps of the login may complete in the first iteration
	addFinalDependencies := func(dependencies ...Dependency) {
		c.Phases[phase].FinalDependencies = append(c.Phases[phase].FinalDependencies, dependencies...)
	}
	for _, step := range c.sequence {
		if step.Phase > phase {
			addFinalDependencies(pending...)
			phase, pending = step.Phase, nil
		}
		pending = slices.DeleteFunc(pending, func(d Dependency) bool {
			isNeeded := step.readsVariableOf(d.Step) && d.State != Disconnected && (d.State == StreamOpened || !d.Step.Recorded.IsStream())
			if !isNeeded && !d.precedes(step) {
				return false
			}
			if isNeeded && !d.Step.IsPoll() {
				d.Timeout = 0
			}
			step.Dependencies = append(step.Dependencies, d)
			wasAwaited := d.State != Disconnected && d.Timeout == 0 && d.Step.wasAwaited()
			if at := d.getRecordedTime(); wasAwaited && at.After(busyUntil) && !at.After(step.StartedAt) {
				busyUntil = at
			}
			return true
		})
		if step.IsOutgoing() {
			if !busyUntil.IsZero() && step.StartedAt.After(busyUntil) {
				step.RecordedPause = step.StartedAt.Sub(busyUntil)
			}
			c.selectThinkTime(step, previous)
			previous = step
		}
		at := step.CompletedAt
		if step.IsBackground {
			at, pending = step.StartedAt, append(pending, step.listAwaitedStates()...)
			if step.IsHeld && !step.isExpiredLongPoll() {
				// Later steps wait only briefly, since it may be a long poll, but its response is required.
				addFinalDependencies(Dependency{Step: step, State: Completed})
			}
		}
		if at.After(busyUntil) && !at.Equal(streams.Never) && (step.IsOutgoing() || step.wasAwaited()) {
			busyUntil = at
		}
	}
	addFinalDependencies(pending...)
}

func (c *compiler) markBackgroundSteps() {
	outgoing := slices.DeleteFunc(slices.Clone(c.sequence), func(step *Step) bool { return !step.IsOutgoing() })
	for i, step := range outgoing {
		later := outgoing[i+1:]
		if step.Kind == Request && step.Channel == nil {
			step.IsHeld = step.JobPoll == nil && step.isSingleLongPoll(later)
			isConcurrent := step.IgnoresFailure || step.IsHeld || step.IsCacheable || len(later) > 0 && step.overlaps(later[0])
			step.IsBackground = isConcurrent && step.Await == nil && step.While == nil && step.Repeat == 0 && !step.IsFinalJobPoll()
		}
		if step.IsBackground && !step.Recorded.IsStream() && !step.Static && (!step.IgnoresFailure || step.IsPoll()) {
			step.preserveSendOrder(later)
		}
	}
}

// wasAwaited reports whether the recorded client was blocked, not idle, until the step completed.
func (s *Step) wasAwaited() bool {
	return s.Kind != Receive && !s.IsPoll() || slices.ContainsFunc(s.Expectations, (*Expectation).wasAwaited)
}

// preserveSendOrder makes s reach the server before the first later step whose order may matter,
// even without think time.
func (s *Step) preserveSendOrder(later []*Step) {
	for _, next := range later {
		if next.StartedAt.Before(s.StartedAt) || !next.StartedAt.Before(s.CompletedAt) {
			return
		}
		if !next.Static && (next.Kind == Send || next.isUnsafeRequest() || s.isUnsafeRequest()) {
			s.NotifiesWritten = true
			next.Dependencies = append(next.Dependencies, Dependency{s, RequestWritten, min(next.StartedAt.Sub(s.StartedAt), orderingDelay)})
			return
		}
	}
}

// overlaps reports whether next may be sent while s is pending.
func (s *Step) overlaps(next *Step) bool {
	if s.StartedAt.IsZero() || next.StartedAt.Before(s.StartedAt) || !next.StartedAt.Before(s.CompletedAt) || next.readsVariableOf(s) {
		return false
	}
	// A rule may prevent the next step, so it is evaluated first unless the response was slow.
	return len(s.Rules) == 0 || s.getRecordedDuration() >= streams.MinLongPollDuration
}

func (s *Step) getRecordedDuration() time.Duration { return s.CompletedAt.Sub(s.StartedAt) }

// isSingleLongPoll reports whether s is a slow read whose response no step uses, and during
// which the client completed other requests.
func (s *Step) isSingleLongPoll(later []*Step) bool {
	if s.IgnoresFailure || s.Static || !session.IsSafe(s.Recorded.Request.Method) || s.getRecordedDuration() < streams.MinLongPollDuration ||
		len(s.Extractions)+len(s.Rules) > 0 || namer.Classify(s.Recorded) == namer.Page {
		return false
	}
	for _, next := range later {
		if !next.StartedAt.Before(s.CompletedAt) {
			break
		}
		if !next.Static && next.StartedAt.After(s.StartedAt) && next.CompletedAt.Before(s.CompletedAt) {
			return true
		}
	}
	return false
}

// isExpiredLongPoll reports whether the server held s and then returned no data. The time at which
// that happens is arbitrary, so the live response is not required.
func (s *Step) isExpiredLongPoll() bool {
	return s.IsHeld && s.Recorded.Response.Body.Size == 0 && s.getRecordedDuration() >= time.Second
}

func (s *Step) readsVariableOf(other *Step) bool {
	return slices.ContainsFunc(other.DefinedSlots, func(slot lang.Slot) bool { return slices.Contains(s.UsedSlots, slot) }) ||
		slices.ContainsFunc(s.Guards, func(g Guard) bool { return g.isReadFrom(other) })
}

// listAwaitedStates returns the states of a background step that later steps wait for.
func (s *Step) listAwaitedStates() []Dependency {
	x := s.Recorded
	isSafe := session.IsSafe(x.Request.Method)
	switch {
	case s.IsPoll():
		return []Dependency{{Step: s, State: Completed}}
	case s.IgnoresFailure && (isSafe || s.Channel != nil) && len(s.DefinedSlots) == 0:
		return []Dependency{{Step: s, State: Disconnected}}
	case s.IgnoresFailure:
		return []Dependency{{s, Completed, time.Second}}
	case s.isExpiredLongPoll():
		return []Dependency{{s, Completed, time.Nanosecond}}
	case s.IsHeld:
		return []Dependency{{s, Completed, min(2*s.getRecordedDuration(), 8*time.Second) + 2*time.Second}}
	case s.Channel == nil:
		return []Dependency{{Step: s, State: Completed}}
	case streams.IsStreamedResponse(x) && (x.Kind == session.GRPC || !isSafe):
		return []Dependency{{Step: s, State: StreamOpened}, {Step: s, State: Completed}}
	case s.IsPersistent():
		return []Dependency{{Step: s, State: StreamOpened}}
	}
	return []Dependency{{Step: s, State: StreamOpened}, {Step: s, State: Disconnected}}
}

// getRecordedTime returns when the state was reached in the recording.
func (d Dependency) getRecordedTime() time.Time {
	if d.State == StreamOpened {
		return d.Step.StartedAt.Add(d.Step.Recorded.Timing.FirstByte)
	}
	return d.Step.CompletedAt
}

// precedes reports whether the state must be reached before step is sent.
func (d Dependency) precedes(step *Step) bool {
	other := d.Step
	// A gRPC server may delay its headers until it has received a message.
	isHandshake := d.State == StreamOpened && other.Recorded.Kind != session.GRPC
	switch {
	case !step.IsOutgoing() || other.IsCacheable && step.IsCacheable:
		return false
	case step.Channel == other.Channel && step.Kind == Send, other.StartedAt.IsZero():
		return isHandshake // a stream outlives its messages, regardless of timestamps
	case step.StartedAt.Before(other.StartedAt):
		return other.Channel == nil || isHandshake // the scenario added or moved step, so timestamps do not order them
	}
	return !d.getRecordedTime().After(step.StartedAt) || other.IsCacheable
}

// selectThinkTime sets the think time before a step that has none of its own.
func (c *compiler) selectThinkTime(step, previous *Step) {
	if step.Think != nil {
		return
	}
	step.Think = cmp.Or(c.Options.Think, c.Scenario.Think)
	if step.Think == nil {
		step.Think = &scenario.Think{Recorded: true, Scale: 1}
		if !c.Options.Load {
			step.RecordedPause = min(step.RecordedPause, MaxPause)
		}
	}
	// A configured think time applies only before a user action.
	if step.IsCacheable || !step.Think.Recorded && !c.isUserAction(step, previous) {
		step.Think = nil
	}
}

// isUserAction reports whether a person, as opposed to the client program, may have initiated step.
func (c *compiler) isUserAction(step, previous *Step) bool {
	x := step.Recorded
	if step.Static || step.IsPoll() || step.Kind == Send && (step.Template == nil || x.Kind == session.GRPC && previous == step.Channel.Opener) {
		return false
	}
	if previous == nil {
		return c.Options.Load
	}
	response := previous.Recorded.Response
	followsRedirect := response != nil && response.Header.Get("Location") != "" && response.Status/100 == 3
	isScriptRequest := !step.StartedAt.IsZero() && namer.IsBrowser(x) && step.RecordedPause < streams.MinLongPollDuration && namer.Classify(x) != namer.Page
	return !followsRedirect && !isScriptRequest
}

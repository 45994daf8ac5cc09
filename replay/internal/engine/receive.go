package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/session"
)

const (
	// mismatchGracePeriod is how long a valid reply is awaited after an invalid one has arrived.
	mismatchGracePeriod = 2 * time.Second
	// unexpectedMessageTimeout limits the wait for a reply after a message of another type has arrived.
	unexpectedMessageTimeout = 10 * time.Second
)

func (u *User) runReceiveStep(step *compile.Step, isRepetition bool) {
	c := u.getChannelState(step.Channel).call
	if c == nil {
		u.skipStep(step, streamNotOpened)
		return
	}
	if (u.plan.HasLogin() || c.step.UsesDigest) && step.Recorded.Kind != session.GRPC {
		// The handshake may have to be repeated with new credentials.
		u.awaitStream(c, compile.StreamOpened)
		u.retryQueuedSteps()
	}
	result := &Result{}
	u.reportMessages(step, result, u.collectMessages(step, result, isRepetition))
}

// reportMessages is separate from runReceiveStep to keep that frame small, since a user waits below it.
func (u *User) reportMessages(step *compile.Step, result *Result, anyArrived bool) {
	switch {
	case anyArrived:
		u.applyRules(step, result)
	case result.Failure != nil:
		u.failStep(step, *result, result.Failure)
	default:
		u.skipStep(step, "optional message not received")
	}
}

// collectMessages waits for the messages of a step and extracts their values.
func (u *User) collectMessages(step *compile.Step, result *Result, isRepetition bool) (anyArrived bool) {
	for _, e := range step.Expectations {
		if match := u.matches[e.Index]; !match.isActive {
			requestWasSkipped := e.Request != nil && !match.wasActivated && !isRepetition
			if requestWasSkipped || step.IsPoll() && match.wasActivated {
				continue
			}
			u.activateExpectation(e, cmp.Or(u.lastSendAt, time.Now()))
		}
		result.Failure = u.awaitMessage(e)
		u.removePending(e)
		match := u.matches[e.Index]
		u.matches[e.Index] = unmatchedState
		if !anyArrived {
			result.Start = match.activatedAt
		}
		if live := match.matched; live != nil {
			anyArrived, result.Duration, result.Received = true, max(live.at.Sub(result.Start), 0), int64(len(live.Container.Body))
			u.env.ReceivedAt = live.at
			if u.hooks.Inspect != nil && !step.IsPoll() {
				u.hooks.Inspect(u.getReportedIndex(step), nil, e.Container, live.Container)
			}
			if result.Failure == nil && e.BaselineNumber > 0 {
				result.Failure = u.checkResponseTime(step, e.Check, e.Baseline, result, live.Entity)
			}
			result.Failure = cmp.Or(result.Failure, u.extractFromMessage(e, live))
			u.matches[e.Index] = consumedState
			if result.Failure == nil {
				u.releaseMessage(step, live)
			}
		} else if result.Failure != nil {
			result.Duration = time.Since(result.Start)
		}
		if result.Failure != nil || u.flow != proceed {
			break
		}
	}
	return anyArrived
}

// extractFromMessage extracts the values of an expectation from its live message.
func (u *User) extractFromMessage(e *compile.Expectation, live *liveMessage) *Failure {
	target, entity := &u.env.Message, live.Container
	if len(e.Extractions)+len(e.Step.Rules)+len(e.Step.Probes) > 0 {
		entity = live.RebatchAs(u.plan.Options.Binder, e.Item)
	}
	if entity.Type == "" {
		target = &u.env.Response
	}
	return u.extractValues(e.Step, e.Extractions, u.setSubject(target, u.getChannelState(live.channel).codecs, entity, ""), nil)
}

// awaitMessage waits until e is matched or its deadline passes.
func (u *User) awaitMessage(e *compile.Expectation) *Failure {
	match, state := u.matches[e.Index], u.getChannelState(e.Channel)
	if !u.plan.ReadsPreviousStep && len(e.Step.Rules) == 0 && e.Until == nil {
		u.releaseBuffers() // with a slow server, most users wait here
	}
	start := time.Now()
	for match.matched == nil && u.flow == proceed {
		if e.IsRequired && e.Channel.IsPolled && !state.isOpen() && state.pollFailure == nil && state.currentPoll != nil {
			u.sendPoll(state, true)
		}
		deadline := u.getMessageDeadline(e, start)
		if !u.canMessageArrive(e) || !time.Now().Before(deadline) {
			break
		}
		eventCount := u.eventCount
		u.waitUntil(deadline, func() bool { return u.eventCount != eventCount })
	}
	match.matched = cmp.Or(match.matched, match.fallback)
	if match.matched != nil || !e.IsRequired || u.flow != proceed || u.isSatisfiedByAlternative(e) {
		return nil
	}
	return u.newMissingMessageFailure(e, time.Since(start))
}

// isSatisfiedByAlternative reports whether another recorded candidate for the reply has arrived,
// and nothing that contradicts the recording.
func (u *User) isSatisfiedByAlternative(e *compile.Expectation) bool {
	return slices.ContainsFunc(e.Alternatives, u.isMatched) && u.matches[e.Index].mismatch == nil && u.findUnexpectedMessage(e) == nil
}

func (u *User) isMatched(e *compile.Expectation) bool { return u.matches[e.Index].matched != nil }

func (u *User) canMessageArrive(e *compile.Expectation) bool {
	if u.getChannelState(e.Channel).isOpen() {
		return true
	}
	// A push is awaited only on its recorded channel.
	return e.IsRequired && slices.ContainsFunc(u.calls, func(c *call) bool {
		return c.step.Channel != nil && isAlternateTransport(c.step.Channel, e.Channel)
	})
}

func (u *User) getMessageDeadline(e *compile.Expectation, start time.Time) time.Time {
	match, defaultTimeout := u.matches[e.Index], u.plan.Options.Timeout
	timeout := cmp.Or(time.Duration(e.Step.Source.Timeout), defaultTimeout+2*e.GetRecordedDelay())
	extension := max(timeout-defaultTimeout, 0)
	deadline := start.Add(timeout)
	earlier := deadline
	switch {
	case !e.IsRequired || match.fallback != nil || u.isSatisfiedByAlternative(e):
		earlier = u.lastSendAt.Add(e.OptionalTimeout)
	case match.mismatch != nil:
		earlier = match.nearest.at.Add(mismatchGracePeriod + extension)
	case e.Until == nil && defaultTimeout <= compile.DefaultTimeout && u.findUnexpectedMessage(e) != nil:
		earlier = start.Add(unexpectedMessageTimeout + extension)
	}
	if earlier.Before(deadline) {
		return earlier
	}
	return deadline
}

// findUnexpectedMessage returns the first unmatched message on e's channel since e was activated, or nil.
func (u *User) findUnexpectedMessage(e *compile.Expectation) *liveMessage {
	for _, message := range u.backlog {
		if message.channel == e.Channel && message.at.After(u.matches[e.Index].activatedAt) && !streams.IsEmpty(message.Entity) {
			return message
		}
	}
	return nil
}

// newMissingMessageFailure describes a required message that did not arrive or was invalid.
func (u *User) newMissingMessageFailure(e *compile.Expectation, elapsed time.Duration) *Failure {
	step, match, state := e.Step, u.matches[e.Index], u.getChannelState(e.Channel)
	var f *Failure
	switch {
	case match.mismatch != nil:
		match.matched = match.nearest
		return u.newMismatchFailure(step, match.mismatch, e.Container, match.nearest.Container)
	case state.pollFailure != nil:
		return state.pollFailure
	case !e.Channel.IsPolled && state.call.isEnded:
		f = u.newStreamClosedFailure(step, "this message was received", state.call.err)
	default:
		f = u.newFailure(step, CodeNoReply, fmt.Sprintf("no matching message was received within %v", elapsed.Round(time.Second/10)))
	}
	if e.Container != nil {
		f.RecordedEntity, f.Recorded = e.Container, u.summarizeMessage(e.Entity)
	}
	if unexpected := u.findUnexpectedMessage(e); unexpected != nil {
		f.LiveEntity, f.Live = unexpected.Container, u.summarizeMessage(unexpected.Entity)
		f.appendHint("an unexpected message was received instead")
	}
	return f
}

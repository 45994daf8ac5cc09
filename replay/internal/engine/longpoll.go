package engine

import (
	"net/http"
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/replay/internal/compile"
)

// pollState is one user's state of a long-poll series. At most one poll of a series is open.
type pollState struct {
	currentPoll  *compile.Step  // the last recorded poll that the user has reached
	isPollNeeded bool           // currentPoll was still open at this point of the recording
	lastResponse *codecs.Entity // the last one with a body
	pollFailure  *Failure       // why polling cannot continue
	backoff      time.Duration
}

// runPollStep sends a long poll, unless an earlier poll makes it redundant.
func (u *User) runPollStep(step *compile.Step) {
	state := u.getChannelState(step.Channel)
	state.currentPoll, state.isPollNeeded = step, true
	if state.lastResponse != nil {
		u.updateCursors(step, state, state.lastResponse)
	}
	switch {
	case state.isOpen():
		u.skipStep(step, "the previous poll is still open")
	case state.lastResponse != nil && u.hasReceivedAll(step):
		u.skipStep(step, "its messages were already received")
	default:
		u.sendPoll(state, false)
	}
}

// hasReceivedAll reports whether a poll has expectations and all of them are matched.
func (u *User) hasReceivedAll(step *compile.Step) bool {
	return len(step.Expectations) > 0 && !slices.ContainsFunc(step.Expectations, func(e *compile.Expectation) bool { return !u.isMatched(e) })
}

// sendPoll sends the current poll. An auxiliary poll is not reported, and is delayed by the backoff.
func (u *User) sendPoll(state *channelState, isAuxiliary bool) {
	buffers, step := u.acquireBuffers(), state.currentPoll
	result, ok := u.renderRequest(step, buffers)
	if !ok {
		state.currentPoll = nil
		return
	}
	var delay time.Duration
	if isAuxiliary {
		delay = state.backoff
	}
	state.call = u.startRequest(step, buffers, result, delay)
	state.call.isAuxiliary = isAuxiliary
}

func (u *User) handlePollResponse(c *call, e event) {
	step, result, recorded := c.step, &c.result, c.step.Recorded.Response
	state := u.getChannelState(step.Channel)
	state.pollFailure = nil
	isDenied := false
	switch live := e.entity; {
	case e.err != nil:
		state.pollFailure = u.newTransportFailure(step, e.err)
	case live.Status >= http.StatusMultipleChoices && !streams.IsPollTimeout(live.Status) && (recorded == nil || live.Status != recorded.Status):
		result.Status, state.pollFailure = live.Status, u.newErrorStatusFailure(step, live)
	default:
		isDenied = streams.IsAccessDenied(live.Status)
		u.processPollBody(state, step, live, e.at)
	}
	// The server may reject a poll that the recorded client had already closed.
	isRequired := state.isPollNeeded && state.currentPoll != nil && !state.currentPoll.IgnoresFailure && step.Source.IsValidated()
	if u.hooks.Inspect != nil && !c.isAuxiliary {
		u.hooks.Inspect(u.getReportedIndex(step), c.parseRequest(), codecs.ResponseOf(step.Recorded), e.entity)
	}
	switch {
	case c.isAuxiliary:
	case state.pollFailure != nil && isRequired:
		u.failStep(step, *result, state.pollFailure)
	case state.pollFailure != nil:
		result.Outcome, result.Note = Abandoned, "no longer needed"
		u.reportStep(step, result)
	default:
		result.Status = e.entity.Status
		u.applyRules(step, result)
	}
	if isDenied {
		state.pollFailure = u.newErrorStatusFailure(step, e.entity) // as recorded, but it must not be repeated
	}
	state.backoff = min(2*state.backoff+5*time.Millisecond, time.Second)
	if result.Duration > state.backoff+streams.MinLongPollDuration {
		state.backoff = 0
	}
	// The recorded client kept a poll open at this point, and heartbeats arrive through it.
	if poll := state.currentPoll; state.pollFailure == nil && state.isPollNeeded && poll != nil && poll.HasNextPoll && !u.hasReceivedAll(poll) && u.flow == proceed {
		u.sendPoll(state, true)
	}
}

func (u *User) processPollBody(state *channelState, step *compile.Step, live *codecs.Entity, at time.Time) {
	if inflated, err := live.Inflated(); err == nil {
		live = inflated
	}
	if streams.IsPollTimeout(live.Status) {
		live.Body = nil
	}
	u.handleMessage(step.Channel, live, at)
	// One live poll may replace several recorded ones, and may be repeated.
	for _, poll := range [...]*compile.Step{step.PreviousPoll, step, state.currentPoll} {
		if poll != nil {
			u.updateCursors(poll, state, live)
		}
	}
	u.setSubject(&u.env.Response, state.codecs, live, "")
	if len(live.Body) > 0 {
		state.lastResponse = live
	}
}

// updateCursors extracts the values of a poll that belong to the response instead of to one of its
// items. A value that the response lacks is unchanged.
func (u *User) updateCursors(step *compile.Step, state *channelState, live *codecs.Entity) {
	for _, extraction := range step.Extractions {
		subject := u.setSubject(&u.env.Response, state.codecs, live, "")
		if extraction.Row != nil {
			u.extract(&extraction, subject, new(rowCache))
			continue
		}
		for _, path := range extraction.Paths {
			if value, found := path.First(subject); found {
				u.env.SetString(extraction.Slot, value)
				break
			}
		}
	}
}

// awaitPollMessages waits for the messages that a recorded poll returned.
func (u *User) awaitPollMessages(step *compile.Step) {
	state := u.getChannelState(step.Channel)
	if state.currentPoll == nil || step.Phase == compile.LoginPhase && !u.loggedInAt.IsZero() && !u.isFirstOfSession {
		return
	}
	var result Result
	u.collectMessages(step, &result, false)
	if result.Failure != nil {
		u.failStep(step, result, result.Failure)
	}
	if state.currentPoll == step {
		state.isPollNeeded = false
	}
}

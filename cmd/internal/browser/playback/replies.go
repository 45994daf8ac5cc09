package playback

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// A replyExpectation is a server message on a stream that an action caused, or that has rules.
// Without it, a write that is rejected over a WebSocket would go unnoticed.
type replyExpectation struct {
	*replay.ExpectedMessage
	triggerID int

	isRequestSent bool
	isReceived    bool
	failure       *replay.Failure // of the latest live message of the same kind
}

// getRecordedTime returns when the step's request or message began.
func getRecordedTime(st *scenario.Step) time.Time {
	if st.RecordedMessage != nil {
		return st.RecordedMessage.At
	}
	return st.RecordedExchange.Start
}

// listReplyExpectations returns the messages with rules, and the replies to the first request
// that each action caused. Later requests of an action depend on the page's timing.
func listReplyExpectations(sc *scenario.Scenario, messages []*replay.ExpectedMessage, recorded []*expectation) (replies []*replyExpectation) {
	firstRequests := map[*session.Action]*scenario.Step{}
	for _, message := range messages {
		request := message.Request
		if request == nil {
			continue
		}
		trigger := findLastAction(sc.Session.Actions, getRecordedTime(request), isTrigger)
		if first := firstRequests[trigger]; isCausedBy(request, trigger, sc.Session.Actions, recorded) && (first == nil || getRecordedTime(request).Before(getRecordedTime(first))) {
			firstRequests[trigger] = request
		}
	}
	for _, message := range messages {
		trigger := findLastAction(sc.Session.Actions, getRecordedTime(cmp.Or(message.Request, message.Step)), isTrigger)
		if trigger != nil && (len(message.Step.Rules) > 0 || message.Request != nil && message.Request == firstRequests[trigger]) {
			replies = append(replies, &replyExpectation{ExpectedMessage: message, triggerID: trigger.ID})
		}
	}
	return replies
}

// isCausedBy reports whether the page sends request whenever trigger, which may be nil, is performed.
func isCausedBy(request *scenario.Step, trigger *session.Action, actions []*session.Action, recorded []*expectation) bool {
	x, sent := request.RecordedExchange, request.RecordedMessage
	if sent == nil {
		return slices.ContainsFunc(recorded, func(e *expectation) bool { return e.step == request && e.isRequired })
	}
	// The first messages of a socket vary with the timing of the page load.
	if trigger == nil || trigger.At.Before(x.Start) || sent.At.Sub(trigger.At) > effectWindow {
		return false
	}
	// A series of equal requests that was in progress continues regardless of the action.
	var previous *session.Message
	for _, m := range x.Messages {
		if m.From != session.Client || !m.IsData() {
			continue
		}
		followsAction := previous == nil || slices.ContainsFunc(actions, func(a *session.Action) bool { return !a.At.Before(previous.At) && !a.At.After(m.At) })
		if m.Name == sent.Name && m.At.Before(trigger.At) && sent.At.Sub(m.At) < streams.MaxAutomatedDelay && !followsAction {
			return false
		}
		previous = &m
	}
	return true
}

// isDue reports whether the action that causes r has started, and r has not been received.
func (m *monitor) isDue(r *replyExpectation) bool { return !r.isReceived && r.triggerID <= m.actionID }

// toEntity returns a message of the live stream with the given ID as if it were on the
// recorded stream, whose handshake selects the codec.
func toEntity(recorded *session.Exchange, streamID int, live *session.Message) *codecs.Entity {
	entity := codecs.MessageOf(recorded, live)
	entity.Channel, entity.Body = streamID, bytes.Clone(entity.Body)
	return entity
}

// matchRequest passes a live client message to the validator, if a due reply must repeat its
// values. The caller holds mu.
func (m *monitor) matchRequest(streamID int, live *session.Message) {
	var request *scenario.Step
	for _, r := range m.replies {
		if !m.isDue(r) || r.isRequestSent || r.Request == nil || !r.Request.IsSend() || r.Request.RecordedMessage.Name != live.Name {
			continue
		}
		request = cmp.Or(request, r.Request)
		r.isRequestSent = r.Request == request
	}
	if request != nil {
		m.observer.ObserveSentMessage(request, toEntity(request.RecordedExchange, streamID, live), live.At)
	}
}

// matchReply validates a live server message against the replies that are due. The caller holds mu.
func (m *monitor) matchReply(streamID int, live *session.Message) {
	dueByStream := map[*session.Exchange][]*replyExpectation{}
	for _, r := range m.replies {
		if m.isDue(r) {
			dueByStream[r.Step.RecordedExchange] = append(dueByStream[r.Step.RecordedExchange], r)
		}
	}
	for recorded, due := range dueByStream {
		for _, item := range m.observer.SplitMessage(toEntity(recorded, streamID, live)) {
			for _, r := range due {
				if r.isReceived {
					continue
				}
				failure, isSameKind := m.observer.ValidateMessage(r.ExpectedMessage, item)
				if isSameKind && failure == nil {
					r.isReceived = true
					m.addVerdict(r.Step, m.observer.ApplyMessageRules(r.ExpectedMessage, item, live.At))
					break
				}
				r.failure = cmp.Or(failure, r.failure)
			}
		}
	}
}

// findMissingReply returns the error for a reply that had arrived at recordedAt, or nil.
// The caller holds mu.
func (m *monitor) findMissingReply(recordedAt time.Time, isPerformed map[int]bool) error {
	for _, r := range m.replies {
		if r.isReceived || !isPerformed[r.triggerID] || !getRecordedTime(r.Step).Before(recordedAt) {
			continue
		}
		if r.failure != nil {
			return &trafficError{replay.Verdict{Failure: r.failure, EndsRun: true}}
		}
		return &actionError{CodeMissingReply, "the server did not send the recorded reply " + r.Step.Name + " on " + r.Step.RecordedExchange.Name}
	}
	return nil
}

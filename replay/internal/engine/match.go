package engine

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/validation"
)

// maxBacklog is how many unmatched messages are retained for later expectations.
const maxBacklog = 64

// minPooledSize is the size below which a message that may remain in the backlog has no pooled tree.
const minPooledSize = 512

// A messageMatcher pairs one user's live messages with the expectations of the plan.
type messageMatcher struct {
	matches    []*matchState          // by Expectation.Index
	pending    []*compile.Expectation // active and unmatched
	backlog    []*liveMessage
	lastSendAt time.Time
	itemBuffer []streams.Item
}

// A liveMessage is one logical message from the live server.
type liveMessage struct {
	streams.Item
	channel  *compile.Channel
	at       time.Time
	isShared bool // it is also the fallback of an expectation, or was in the backlog
}

// matchState is one user's state of an expectation.
type matchState struct {
	activatedAt time.Time
	echoValue   string // what the message must repeat, if hasEchoValue is set

	matched  *liveMessage
	fallback *liveMessage // a match that arrived early, or that was assigned to an earlier push
	nearest  *liveMessage // a message of the expected type that failed validation
	mismatch *validation.Mismatch

	isActive, wasActivated, hasEchoValue bool
}

// All users share the states of inactive expectations, which are immutable. A user's memory thus follows
// the messages in flight and not the length of the plan.
var (
	initialState   = &matchState{}
	unmatchedState = &matchState{wasActivated: true}
	consumedState  = &matchState{wasActivated: true, matched: &liveMessage{}}
)

func (m *messageMatcher) clearMessages() {
	for i := range m.matches {
		m.matches[i] = initialState
	}
	clear(m.backlog)
	m.pending, m.backlog = m.pending[:0], m.backlog[:0]
}

// activateExpectations starts matching the messages that may follow step, which is rendered in u.buffers.
func (u *User) activateExpectations(step *compile.Step, now time.Time) {
	if u.matches == nil || step.IsPoll() && u.getChannelState(step.Channel).call != nil {
		return
	}
	if step.CanTriggerMessages() && !step.IgnoresFailure || u.lastSendAt.IsZero() {
		u.lastSendAt = now
	}
	var sent *codecs.Entity
	for _, e := range step.Activates {
		u.activateExpectation(e, now)
		if e.Echo == nil {
			continue
		}
		match := u.matches[e.Index]
		match.echoValue, match.hasEchoValue = e.Echo.Recorded, true
		if bytes.Equal(u.buffers.rendered.Body(), e.ReplyTo.Entity.Body) {
			continue
		}
		if sent == nil {
			sent = u.buffers.rendered.Entity()
			sent.Decoded, _ = u.codecs.Decode(sent) // without a tree, the echo is not checked
		}
		value, found := e.Echo.RequestPath.GetValue(sent)
		match.echoValue, match.hasEchoValue = value, found && (e.Echo.IsIdentifier || value == e.Echo.Recorded)
	}
}

// activateExpectation starts matching e. A push may already be in the backlog.
func (u *User) activateExpectation(e *compile.Expectation, now time.Time) {
	match := u.matches[e.Index]
	isRepetition := match.wasActivated
	if !match.isActive || match.matched != nil {
		u.pending = append(u.pending, e)
	}
	if !match.isActive {
		match = new(matchState)
		u.matches[e.Index] = match
	}
	*match = matchState{isActive: true, wasActivated: true, activatedAt: now}
	if (e.Request != nil || e.Echo != nil) && !isRepetition {
		return
	}
	for i, message := range u.backlog {
		if mismatch, isSameType := u.compareMessage(e, message); !isSameType || mismatch != nil && e.IsRequired {
			continue
		}
		if !message.at.Before(u.lastSendAt) || !e.IsRequired {
			u.backlog = slices.Delete(u.backlog, i, i+1)
			u.acceptMessage(e, message)
			return
		}
		if e.Until == nil && e.Request == nil {
			match.fallback = message
		}
	}
}

func (u *User) acceptMessage(e *compile.Expectation, message *liveMessage) {
	u.matches[e.Index].matched = message
	u.removePending(e)
}

// setFallback keeps live for e, so that releaseMessage does not recycle its tree.
func (u *User) setFallback(e *compile.Expectation, live *liveMessage) {
	u.matches[e.Index].fallback, live.isShared = live, true
}

func (u *User) removePending(e *compile.Expectation) {
	if index := slices.Index(u.pending, e); index >= 0 {
		u.pending = slices.Delete(u.pending, index, index+1)
	}
}

// compareMessage reports whether live has the expected type and replies to the expected request
// and, if so, returns the result of its validation.
func (u *User) compareMessage(e *compile.Expectation, live *liveMessage) (mismatch *validation.Mismatch, isSameType bool) {
	if e.Channel != live.channel && !isAlternateTransport(e.Channel, live.channel) {
		return nil, false
	}
	if e.IsFinal && e.IsIntermediate(live.Entity) {
		return nil, false
	}
	context := u.getChannelState(live.channel).codecs
	if e.Until != nil {
		u.runIsolated(func() {
			u.setSubject(&u.env.Message, context, live.Container, "")
			isSameType, _ = e.Until.Bool(&u.env) // an evaluation error means another type of message
		})
		return nil, isSameType
	}
	if match := u.matches[e.Index]; match.hasEchoValue {
		if value, _ := e.Echo.ReplyPath.GetValue(live.Entity); value != match.echoValue {
			return nil, false
		}
	}
	if !e.Check.Resembles(context, live.Entity) || u.isOtherMessage(e, live) {
		return nil, false
	}
	if !e.Step.Source.IsValidated() {
		return nil, true
	}
	return e.Check.Validate(context, live.Entity, &u.validation), true
}

// isOtherMessage reports whether live is the counterpart of another recorded message, and so must
// not be the source of e's values.
func (u *User) isOtherMessage(e *compile.Expectation, live *liveMessage) bool {
	if len(e.Extractions) == 0 || e.Class == nil || e.Echo != nil && e.Echo.IsIdentifier {
		return false
	}
	if len(e.Step.Source.Ignore) == 0 && e.Step.Source.IsValidated() && e.HasOtherLabels(live.Entity) {
		return true
	}
	if !e.IsIntermediate(live.Entity) {
		return false
	}
	subject := lang.NewSubject(u.getChannelState(live.channel).codecs, live.RebatchAs(u.plan.Options.Binder, e.Item))
	return !compile.CanExtractAll(e.Extractions, subject)
}

// isAlternateTransport reports whether a message that was recorded on one channel may arrive on the
// other, as when a WebSocket replaces long polling at a different time.
func isAlternateTransport(a, b *compile.Channel) bool {
	return a.IsPolled != b.IsPolled && a.Opener.Origin == b.Opener.Origin
}

// handleMessage processes a stream message or a poll response.
func (u *User) handleMessage(channel *compile.Channel, container *codecs.Entity, at time.Time) {
	// It is decoded once and in order, as stateful codecs require.
	if state := u.getChannelState(channel); len(container.Body) >= minPooledSize || state.call != nil && isUnary(state.call.step) {
		container.Decoded, _ = state.codecs.DecodePooled(container)
	} else {
		container.Decoded, _ = state.codecs.Decode(container)
	}
	u.itemBuffer = streams.AppendItems(u.itemBuffer[:0], u.plan.Options.Binder, container, channel.IsPolled)
	for _, item := range u.itemBuffer {
		message := &liveMessage{Item: item, channel: channel, at: at}
		if u.respondToHeartbeat(message) || u.matchMessage(message) {
			continue
		}
		if len(u.backlog) == maxBacklog {
			u.backlog = slices.Delete(u.backlog, 0, 1)
		}
		u.backlog, message.isShared = append(u.backlog, message), true
	}
	clear(u.itemBuffer)
}

// releaseMessage recycles the tree of a message that step has consumed without a failure, unless anything
// may still read it. Trees are most of the garbage that a message leaves.
func (u *User) releaseMessage(step *compile.Step, live *liveMessage) {
	isReadLater := u.plan.ReadsPreviousStep || len(step.Rules) > 0 || step.IsPoll() || u.hooks.Inspect != nil || u.onSample != nil
	entity, subject := live.Container, &u.acquireBuffers().subject
	if isReadLater || live.isShared || live.Entity != entity || subject.Entity() != entity ||
		entity.Decoded == nil || u.plan.Options.Binder.IsStateful(entity.Decoded.Codec) {
		return
	}
	// A reader that remains would decode the message again.
	entity.Decoded.Release()
	entity.Decoded, live.Node = nil, nil
	subject.Reset(u.getChannelState(live.channel).codecs, entity)
}

// matchMessage assigns a message to the first pending expectation whose validation it passes, or
// else to a push of its type. It reports whether it was assigned.
func (u *User) matchMessage(live *liveMessage) bool {
	var exact, sameTypePush, mismatched *compile.Expectation
	var firstMismatch *validation.Mismatch
	var comparedClass *streams.Class
	for _, e := range u.pending {
		if !e.IsRequired && (exact != nil || e.Echo == nil && e.Class == comparedClass) {
			continue
		}
		if e.Echo == nil {
			comparedClass = e.Class
		}
		switch mismatch, isSameType := u.compareMessage(e, live); {
		case !isSameType:
		case mismatch == nil && exact != nil:
			u.setFallback(e, live)
		case mismatch == nil:
			exact = e
		case !e.IsRequired:
			sameTypePush = cmp.Or(sameTypePush, e)
		case mismatched == nil && u.matches[e.Index].mismatch == nil:
			mismatched, firstMismatch = e, mismatch
		}
		if exact != nil && exact.IsRequired {
			u.offerToFinalMessage(exact, live)
			break
		}
	}
	if exact == nil && mismatched != nil {
		match := u.matches[mismatched.Index]
		match.nearest, match.mismatch = live, firstMismatch
		return false
	}
	matchedExpectation := cmp.Or(exact, sameTypePush)
	if matchedExpectation != nil {
		u.acceptMessage(matchedExpectation, live)
	}
	return matchedExpectation != nil
}

// offerToFinalMessage lets live end its stream too, if it has the schema of the recorded final message
// and not that of matched. A stream that finishes at once has no progress message for matched.
func (u *User) offerToFinalMessage(matched *compile.Expectation, live *liveMessage) {
	index := slices.IndexFunc(u.pending, func(e *compile.Expectation) bool { return e.IsFinal && e != matched && e.Channel == matched.Channel })
	if index < 0 || matched.Class == nil || !matched.IsIntermediate(live.Entity) {
		return
	}
	if mismatch, isSameType := u.compareMessage(u.pending[index], live); isSameType && mismatch == nil {
		u.setFallback(u.pending[index], live)
	}
}

// respondToHeartbeat sends the recorded response if live is a heartbeat, and reports whether it is one.
func (u *User) respondToHeartbeat(live *liveMessage) bool {
	heartbeats := live.channel.Heartbeats
	if len(heartbeats) == 0 {
		return false
	}
	key := streams.GetHeartbeatKey(live.Entity)
	index := slices.IndexFunc(heartbeats, func(h *compile.Heartbeat) bool { return h.Key == key })
	if index < 0 {
		return false
	}
	response, state := heartbeats[index].Response, u.getChannelState(live.channel)
	u.runIsolated(func() {
		_ = u.extractFromMessage(heartbeats[index].Sample, live) // the response reports a missing value
		if response.Kind == compile.Send {
			if !state.call.isHalfClosed {
				u.sendMessage(response, state)
			}
			return
		}
		result, ok := u.renderRequest(response, u.acquireBuffers())
		if ok {
			u.startRequest(response, u.buffers, result, 0)
		}
	})
	return true
}

package playback

import (
	"context"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

const (
	// gracePeriod is how much longer than in the recording the mock waits for an uncertain cause.
	gracePeriod = 300 * time.Millisecond
	// MaxHold is how long a long poll waits for its cause.
	MaxHold = 2 * time.Minute
)

// A sendCondition delays server output until the client has performed the action that caused it.
// The zero sendCondition is satisfied.
type sendCondition struct {
	at      time.Time         // the recorded time of the action
	read    *recordedExchange // the action, if it is a safe request
	timeout time.Duration     // for a stream message, 0 if the cause is certain
}

func (g *sendCondition) isSatisfied(c *clientState) bool {
	return !c.clock.Before(g.at) || c.hasUsed(g.read)
}

// waitForCondition returns true when g is satisfied or times out, and false if ctx ends first.
func (c *clientState) waitForCondition(ctx func() context.Context, g *sendCondition) bool {
	var timeout <-chan time.Time
	for !g.at.IsZero() {
		c.Lock()
		if g.isSatisfied(c) {
			c.Unlock()
			break
		}
		changed := c.getChangeSignal()
		c.Unlock()
		if timeout == nil {
			timeout = time.After(g.timeout)
		}
		select {
		case <-changed:
		case <-timeout:
			return true
		case <-ctx().Done():
			return false
		}
	}
	return true
}

// assignCauses derives the send conditions from the stream model.
func (t *Player) assignCauses(model *streams.Model) {
	for _, k := range t.exchanges {
		if k.stream != nil {
			k.stream.assignTriggers(t, model)
		} else if k.group != nil && k.class == namer.API {
			k.assignCause(model)
		}
	}
	// A request that the client canceled has no response, but the last long poll remains pending.
	for _, r := range t.routes {
		for _, group := range r.groups {
			last := group.exchanges[len(group.exchanges)-1]
			group.exchanges = slices.DeleteFunc(group.exchanges, (*recordedExchange).isAbandoned)
			if last.isAbandoned() && (group.isLongPoll || len(group.exchanges) == 0) {
				group.exchanges = append(group.exchanges, last)
			}
		}
	}
}

func (k *recordedExchange) isAbandoned() bool {
	return k.Response == nil && k.stream == nil && (k.Failure == nil || k.Failure.By == session.Client)
}

func (k *recordedExchange) assignCause(model *streams.Model) {
	held, action := streams.GetHoldDuration(k.Exchange), model.GetAction(k.Exchange, nil)
	isPoll := action != nil && action.IsPoll()
	if k.Response == nil {
		k.group.isLongPoll = k.group.isLongPoll || isPoll || k.isAbandoned() && held >= streams.MaxCauseDelay
		return
	}
	isRepeated := isPoll || len(k.group.exchanges) > 1
	cause := model.FindResponseCause(k.Exchange, isRepeated)
	if cause.IsCertain {
		k.sendCondition = sendCondition{at: cause.At, timeout: MaxHold}
	} else if cause.Action != nil {
		k.sendCondition = sendCondition{at: cause.At, timeout: held + gracePeriod}
	}
	k.group.isLongPoll = k.group.isLongPoll || isPoll || cause.Action != nil || isRepeated && held >= streams.MinTimerDelay
}

// assignTriggers assigns each server message to what triggers it: the client message that it
// replies to, the client's latest message, or an action on another exchange.
func (s *recordedStream) assignTriggers(t *Player, model *streams.Model) {
	x := s.exchange.Exchange
	for _, m := range s.clientMessages {
		m.isHeartbeat = model.IsPeriodic(model.GetAction(x, m.Message))
	}
	var latest *clientMessage
	pending, previous := s.clientMessages, x.HeadersAt()
	hasReply, isPush := true, false
	for _, m := range s.serverMessages {
		for ; len(pending) > 0 && pending[0].Seq < m.Seq; pending = pending[1:] {
			latest, previous, hasReply, isPush = pending[0], pending[0].At, false, false
		}
		m.pause = m.At.Sub(previous)
		switch cause := model.FindMessageCause(x, m.Message, previous, !hasReply && m.pause < streams.MaxCauseDelay); {
		case cause.IsCertain:
			m.cause, m.pause, isPush = sendCondition{at: cause.At}, m.At.Sub(cause.At), true
		case cause.Action != nil && cause.IsWrite():
			m.cause = sendCondition{at: cause.At, timeout: min(m.pause, streams.MinTimerDelay) + gracePeriod}
		case cause.Action != nil:
			m.cause = sendCondition{at: cause.At, read: t.byExchange[cause.Exchange], timeout: m.pause + gracePeriod}
		}
		for _, item := range model.GetMessages(x, m.Message) {
			if request := item.ReplyTo; item.Echo != nil && item.Echo.IsIdentifier && request.Exchange == x && request.Message != nil {
				m.echoedSeq = max(m.echoedSeq, request.Message.Seq)
			}
		}
		trigger := latest
		if echoed := s.getClientMessage(m.echoedSeq); echoed != nil && latest != nil && latest.At.Sub(echoed.At) < streams.MaxCauseDelay {
			trigger = echoed
		}
		if isPush || trigger == nil {
			trigger, s.unsolicited = nil, append(s.unsolicited, m)
		} else {
			trigger.replies = append(trigger.replies, m)
		}
		if trigger != latest {
			m.predecessor = latest
		}
		previous, hasReply = m.At, true
	}
}

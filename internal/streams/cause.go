package streams

import (
	"time"

	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

const (
	// MaxCauseDelay is the longest time between an action and a message that it certainly caused.
	MaxCauseDelay = time.Second
	// MinTimerDelay is the shortest silence that is attributed to a timer.
	MinTimerDelay = 5 * time.Second

	maxCauseCandidates = 256
	// maxHeldBodySize distinguishes a body that the server delayed from a slow download.
	maxHeldBodySize = 64 << 10
)

// A Cause is a client action on one exchange that triggered server output on another. The zero
// Cause is none.
type Cause struct {
	*Action
	// IsCertain is false if the output only followed the action, and may be independent of it.
	IsCertain bool
}

// IsWrite reports whether the action can change the server's state: a message or an unsafe request.
func (a *Action) IsWrite() bool {
	x := a.Exchange
	return a.Message != nil || x.Kind != session.TCP && x.Kind != session.GRPC && !session.IsSafe(x.Request.Method)
}

// IsPeriodic reports whether a client message is a keep-alive: a response to a heartbeat, or a
// message that recurs at long, equal intervals. It does not indicate the client's progress.
func (m *Model) IsPeriodic(a *Action) bool {
	m.findPeriodic.Do(func() {
		type seriesKey struct {
			exchange *session.Exchange
			content  string
		}
		series := map[seriesKey][]*Action{}
		for _, action := range m.Actions {
			if action.Message != nil && action.Entity != nil {
				key := seriesKey{action.Exchange, GetHeartbeatKey(action.Entity)}
				series[key] = append(series[key], action)
			}
		}
		m.periodic = map[*Action]bool{}
		for key, actions := range series {
			isPeriodic := key.content != "" && (len(actions) > 2 || len(actions) == 2 && actions[0].Message.Body.Size <= 32)
			for i := 1; i < len(actions) && isPeriodic; i++ {
				gap := actions[i].At.Sub(actions[i-1].At)
				isPeriodic = gap >= MinTimerDelay && (gap-actions[1].At.Sub(actions[0].At)).Abs() < MaxCauseDelay
			}
			for _, action := range actions {
				m.periodic[action] = isPeriodic
			}
		}
	})
	return a != nil && (a.IsHeartbeat || m.periodic[a])
}

// findLatest returns the last write, or plain read, before at on an exchange other than x.
func (m *Model) findLatest(at time.Time, x *session.Exchange, isWrite bool) *Action {
	end := searchActions(m.Actions, at)
	for i := end - 1; i >= max(0, end-maxCauseCandidates); i-- {
		a := m.Actions[i]
		if a.Exchange != x && a.IsWrite() == isWrite && (isWrite || !a.Exchange.IsStream()) && !m.IsPeriodic(a) && namer.Classify(a.Exchange) != namer.Noise {
			return a
		}
	}
	return nil
}

// GetHoldDuration returns how long the server delayed a response. A small body that arrived long
// after its headers was delayed too.
func GetHoldDuration(x *session.Exchange) time.Duration {
	end := x.Timing.FirstByte
	if end == 0 || !x.IsStream() && x.Response != nil && x.Response.Body.Size <= maxHeldBodySize && x.Timing.End-end >= MinLongPollDuration {
		end = x.Timing.End
	}
	return max(0, end-x.Timing.Sent)
}

// FindResponseCause returns the write that was in progress while the server held the request of
// x. isRepeated indicates that the recording has several equivalent requests.
func (m *Model) FindResponseCause(x *session.Exchange, isRepeated bool) Cause {
	held := GetHoldDuration(x)
	respondedAt := x.Start.Add(x.Timing.Sent + held)
	write := m.findLatest(respondedAt, x, true)
	if write == nil || write.At.Before(x.Start) && (write.Message != nil || !write.Exchange.End().After(x.Start)) {
		return Cause{}
	}
	switch delay := respondedAt.Sub(write.At); {
	case held >= 50*time.Millisecond && delay < held/2 && (delay < 100*time.Millisecond || isRepeated && delay < MaxCauseDelay):
		return Cause{write, true}
	case isRepeated && session.IsSafe(x.Request.Method):
		return Cause{write, false}
	}
	return Cause{}
}

// FindMessageCause returns the action on another exchange that preceded a server message of x,
// if it came after since, the previous event of that stream. isReplyDue indicates that a client
// message of the stream had no reply yet.
func (m *Model) FindMessageCause(x *session.Exchange, message *session.Message, since time.Time, isReplyDue bool) Cause {
	if write := m.findLatest(message.At, x, true); write != nil && write.At.After(since) && message.IsData() {
		return Cause{write, !isReplyDue && message.At.Sub(write.At) < MaxCauseDelay}
	}
	if read := m.findLatest(message.At, x, false); read != nil && read.At.After(x.Start) && read.At.After(since) && message.At.Sub(read.At) < MaxCauseDelay {
		return Cause{read, false}
	}
	return Cause{}
}

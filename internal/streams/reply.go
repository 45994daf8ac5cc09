package streams

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// findReplies selects a reply, by timing and structure, for each request that no message echoes.
func (a *analyzer) findReplies(channel *Channel) {
	messages := slices.DeleteFunc(slices.Clone(channel.Messages), func(m *ServerMessage) bool { return m.Role == KeepAlive })
	markUnsolicitedClasses(channel, messages)
	isEchoed, hasExclusiveReply := map[*Action]bool{}, map[*Action]bool{}
	for _, message := range messages {
		isEchoed[message.ReplyTo] = true
		if message.Role == Reply && !message.Class.IsUnsolicited {
			hasExclusiveReply[message.ReplyTo] = true
		}
	}
	// With such a reply, a broadcast that names the request is a progress report, and may be lost.
	for _, message := range messages {
		if message.Role == Reply && message.Class.IsUnsolicited && hasExclusiveReply[message.ReplyTo] {
			message.Role = Push
		}
	}
	var pending []*Action
	for i, request := range channel.requests {
		pending = append(pending, request)
		if isEchoed[request] {
			pending = nil
		}
		start, end := searchMessages(messages, request.At), len(messages)
		if i+1 < len(channel.requests) {
			end = searchMessages(messages, channel.requests[i+1].At)
		}
		if start < end {
			pending = a.assignReplies(channel, pending, messages[start:end])
		}
	}
}

// markUnsolicitedClasses marks the classes that occur before any request, long after the last one,
// or more often than requests.
func markUnsolicitedClasses(channel *Channel, messages []*ServerMessage) {
	requests, next := channel.requests, 0
	for _, message := range messages {
		for next < len(requests) && !requests[next].At.After(message.At) {
			next++
		}
		isUnsolicited := next == 0 || message.At.Sub(requests[next-1].At) > maxReplyDelay && !channel.repliesToEveryRequest()
		if message.Echo == nil && isUnsolicited || message.Class.Count > len(requests) {
			message.Class.IsUnsolicited = true
		}
	}
}

// The evidence that a message is the reply to a request, in order of strength.
const (
	noCandidate = iota
	firstOfUnsolicitedClass
	followsRequest
	repeatsRequestName
	isValueSource
)

// assignReplies selects, for each pending request, one of the messages that followed the last of
// them. It returns the requests that still have no reply.
func (a *analyzer) assignReplies(channel *Channel, pending []*Action, messages []*ServerMessage) []*Action {
	if len(pending) == 0 {
		return nil
	}
	newest := pending[len(pending)-1]
	pending = slices.DeleteFunc(pending, func(request *Action) bool {
		delay := messages[0].At.Sub(request.At)
		if request == channel.Opener {
			// A server greets a new connection immediately or not at all.
			return request != newest || !request.isUnsafeRequest() && delay >= request.Exchange.Timing.FirstByte+MinLongPollDuration/2
		}
		return request != newest && !channel.repliesToEveryRequest() && delay > maxReplyDelay
	})
	if len(pending) == 0 {
		return nil
	}
	scores := a.scoreReplies(channel, newest, messages)
	candidates := slices.DeleteFunc(slices.Clone(messages), func(m *ServerMessage) bool { return scores[m] == noCandidate })
	slices.SortStableFunc(candidates, func(x, y *ServerMessage) int { return scores[y] - scores[x] })
	count := min(len(candidates), len(pending))
	for count > 1 && scores[candidates[count-1]] == firstOfUnsolicitedClass {
		count--
	}
	replies, remaining := candidates[:count], candidates[count:]
	slices.SortStableFunc(replies, func(x, y *ServerMessage) int { return x.At.Compare(y.At) })
	for i, reply := range replies {
		reply.Role, reply.ReplyTo = Reply, pending[i]
		for _, other := range remaining {
			if scores[other] == scores[reply] {
				reply.Alternatives = append(reply.Alternatives, other)
			}
		}
	}
	return pending[count:]
}

func (a *analyzer) scoreReplies(channel *Channel, request *Action, messages []*ServerMessage) map[*ServerMessage]int {
	const summaryLength = 64
	var requestWords valueclass.Set
	if request.Entity != nil {
		requestWords = valueclass.NewSet(strings.Join(valueclass.Split(Summarize(request.Entity, summaryLength)), " "))
	}
	ignoresDelay := channel.repliesToEveryRequest()
	scores := map[*ServerMessage]int{}
	for _, message := range messages {
		delay := message.At.Sub(request.At)
		switch {
		case message.Echo != nil:
		case message.Class.IsUnsolicited:
			// The first of a series may be the reply, as the first row of a result set is.
			if message.Class.First == message && (ignoresDelay || delay <= MinLongPollDuration && request != channel.Opener) {
				scores[message] = firstOfUnsolicitedClass
			}
		case !ignoresDelay && delay > maxReplyDelay:
		case a.IsValueSource != nil && a.IsValueSource(message.Exchange, message.Message):
			scores[message] = isValueSource
		case requestWords.In(Summarize(message.Entity, summaryLength)):
			scores[message] = repeatsRequestName
		case ignoresDelay || delay <= MaxAutomatedDelay || len(messages) == 1:
			scores[message] = followsRequest
		}
	}
	return scores
}

// markFinalMessage makes the last message a reply if the server ended the stream directly after
// it: such a stream is the response to its request, and is incomplete without that message.
func markFinalMessage(channel *Channel) {
	x := channel.Opener.Exchange
	if !IsStreamedResponse(x) || len(channel.Messages) == 0 {
		return
	}
	last := channel.Messages[len(channel.Messages)-1]
	if last.Role == KeepAlive || x.End().Sub(last.At) > MaxAutomatedDelay {
		return
	}
	// On a bidirectional stream, the end may be a reaction to the client's half-close.
	if x.Messages[len(x.Messages)-1].From == session.Client {
		return
	}
	last.Role, last.IsFinal, last.Alternatives = Reply, true, nil
	if last.ReplyTo == nil {
		last.ReplyTo = channel.Opener
	}
}

// IsStreamedResponse reports whether x is an event stream or a gRPC call that the server completed.
func IsStreamedResponse(x *session.Exchange) bool {
	return (x.Kind == session.SSE || x.Kind == session.GRPC) && x.Failure == nil && x.Timing.End > 0
}

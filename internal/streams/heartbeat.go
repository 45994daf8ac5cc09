package streams

import (
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// A Heartbeat is a server keep-alive message to which the client responds. Its timing differs in
// every run, so the response is outside the order of the other actions.
type Heartbeat struct {
	Key      string         // see [GetHeartbeatKey]
	Sample   *ServerMessage // the first occurrence
	Response *Action        // the response to Sample
}

const (
	// maxHeartbeatLength limits the summary of a heartbeat.
	maxHeartbeatLength = 96
	// maxInterleavedRequests is how many other actions may separate a heartbeat from its response.
	maxInterleavedRequests = 2
)

// GetHeartbeatKey returns a key that is equal for repetitions of a heartbeat, or "" for a message
// that is too long to be one. Counters, timestamps and nonces are ignored, unless a short number
// is all that distinguishes the message.
func GetHeartbeatKey(entity *codecs.Entity) string {
	summary := Summarize(entity, maxHeartbeatLength)
	if len(summary) == maxHeartbeatLength {
		return ""
	}
	if entity.Decoded != nil {
		for node := range entity.Decoded.Root.All() {
			if slices.ContainsFunc(strings.FieldsFunc(node.Text, isSeparator), isSymbol) {
				return valueclass.Fold(summary)
			}
		}
	}
	fields := strings.Fields(summary)
	for i, field := range fields {
		if len(field) > 3 {
			fields[i] = valueclass.Fold(field)
		}
	}
	return strings.Join(fields, " ")
}

// findHeartbeats marks the heartbeats of a channel and the client's responses to them.
func (a *analyzer) findHeartbeats(channel *Channel) {
	var keys []string
	messagesByKey, requestsByKey, requestKeys := map[string][]*ServerMessage{}, map[string][]*Action{}, map[*Action]string{}
	for _, message := range channel.Messages {
		if key := GetHeartbeatKey(message.Entity); key != "" {
			if messagesByKey[key] == nil {
				keys = append(keys, key)
			}
			messagesByKey[key] = append(messagesByKey[key], message)
		}
	}
	requests := slices.DeleteFunc(slices.Clone(channel.requests), func(r *Action) bool { return r == channel.Opener })
	for _, request := range requests {
		if request.Entity != nil {
			key := GetHeartbeatKey(request.Entity)
			requestKeys[request], requestsByKey[key] = key, append(requestsByKey[key], request)
		}
	}
	for _, key := range keys {
		messages := messagesByKey[key]
		start := searchActions(requests, messages[0].At)
		for _, response := range requests[start:min(start+maxInterleavedRequests+1, len(requests))] {
			responses := requestsByKey[requestKeys[response]]
			if requestKeys[response] == "" || response.IsHeartbeat || !a.isHeartbeatSeries(channel, messages, responses) {
				continue
			}
			channel.Heartbeats = append(channel.Heartbeats, &Heartbeat{key, messages[0], response})
			for _, message := range messages {
				message.Role = KeepAlive
			}
			for _, response := range responses {
				response.IsHeartbeat = true
			}
			break
		}
	}
	channel.requests = slices.DeleteFunc(channel.requests, func(r *Action) bool { return r.IsHeartbeat })
}

// isHeartbeatSeries reports whether messages are unsolicited and each gets one of responses immediately.
func (a *analyzer) isHeartbeatSeries(channel *Channel, messages []*ServerMessage, responses []*Action) bool {
	// The stream may end between the last heartbeat and its response.
	if len(responses) > len(messages) || len(responses) < len(messages)-1 {
		return false
	}
	unsolicitedCount, repliedCount := 0, 0
	var longestIdle time.Duration
	for i, response := range responses {
		delay := response.At.Sub(messages[i].At)
		if delay < 0 || delay > MaxAutomatedDelay || a.isPinned(response) {
			return false
		}
		idle := messages[i].At.Sub(channel.Opener.At)
		if previous := searchActions(channel.requests, messages[i].At) - 1; previous >= 0 {
			idle = messages[i].At.Sub(channel.requests[previous].At)
		}
		if longestIdle = max(longestIdle, idle); idle > 4*delay {
			unsolicitedCount++
		}
		if next := searchMessages(channel.Messages, response.At.Add(time.Nanosecond)); next < len(channel.Messages) && channel.Messages[next].At.Sub(response.At) < MinLongPollDuration/2 {
			repliedCount++
		}
	}
	first := messages[0]
	switch {
	case 2*unsolicitedCount <= len(responses):
		return false
	case len(first.Container.Body) <= 2 && len(Summarize(responses[0].Entity, 3)) <= 2:
		return len(responses) > 1 || longestIdle > MinLongPollDuration/2
	case len(responses) > 1 && len(responses) == len(messages):
		return true // in a dialogue, the last reply would have no response
	}
	// With little repetition, it takes a long idle time, symmetric messages and no further reply.
	return longestIdle >= maxReplyDelay && repliedCount == 0 && getStructure(first.Entity).schema == getStructure(responses[0].Entity).schema
}

// searchMessages returns the index of the first message at or after t.
func searchMessages(messages []*ServerMessage, t time.Time) int {
	index, _ := slices.BinarySearchFunc(messages, t, func(m *ServerMessage, t time.Time) int { return m.At.Compare(t) })
	return index
}

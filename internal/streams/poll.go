package streams

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

const (
	// maxPollGap is the longest time between a poll response and the next poll of its series.
	maxPollGap = time.Second
	// certainHoldDuration is the response time that alone makes a repeated read a long poll.
	certainHoldDuration = 5 * time.Second
	// maxParallelSeries is how many series on one route are distinguished.
	maxParallelSeries = 8
)

// IsPollTimeout reports whether status ends a long poll that has no messages.
func IsPollTimeout(status int) bool {
	return status == http.StatusNotModified || status == http.StatusRequestTimeout || status == http.StatusGatewayTimeout
}

// IsAccessDenied reports whether status rejects the credentials. Repeating such a request is
// never polling, and may lock the account.
func IsAccessDenied(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusProxyAuthRequired
}

// GetRequestKey returns a key that is equal for requests that differ only in timestamps, cache
// busters and opaque cursors.
func GetRequestKey(x *session.Exchange) string {
	route, numbers := splitRequestKey(x)
	return route + "\x00" + strings.Join(numbers, "\x00")
}

// splitRequestKey returns the request key without its short numeric query values, and those values.
func splitRequestKey(x *session.Exchange) (route string, numbers []string) {
	request := &x.Request
	path, query, _ := strings.Cut(request.Target, "?")
	parts := []string{x.Origin, request.Method, path, valueclass.Fold(string(request.Body.Data[:min(len(request.Body.Data), 512)]))}
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, hasValue := strings.Cut(parameter, "=")
		switch {
		case !hasValue && valueclass.Varies(name):
			parameter = ""
		case len(value) >= 6 && (len(name) == 1 || valueclass.Varies(value)):
			parameter = name
		case valueclass.IsNumber(strings.TrimPrefix(value, "-")):
			parameter, numbers = name+"=", append(numbers, value)
		}
		parts = append(parts, parameter)
	}
	return strings.Join(parts, "\x00"), numbers
}

// A requestSeries is a run of equivalent requests, each sent when the previous one completed.
type requestSeries struct {
	actions []*Action
	numbers []string // of the last request
}

// isContinuedBy reports whether next follows the last request. A number that changes must be a
// cursor from the last response.
func (s *requestSeries) isContinuedBy(next *Action, numbers []string) bool {
	last := s.actions[len(s.actions)-1]
	response := last.Exchange.Response
	if gap := next.At.Sub(last.CompletedAt); gap < 0 || gap >= maxPollGap || response != nil && IsAccessDenied(response.Status) {
		return false
	}
	if slices.Equal(s.numbers, numbers) {
		return true
	}
	if response == nil {
		return false
	}
	inflated, err := codecs.ResponseOf(last.Exchange).Inflated()
	if err != nil {
		return false
	}
	for i, number := range numbers {
		if number != s.numbers[i] && !bytes.Contains(inflated.Body, []byte(number)) {
			return false
		}
	}
	return true
}

// findLongPolls adds a channel for each series of long polls.
func (a *analyzer) findLongPolls() {
	var allSeries []*requestSeries
	seriesByRoute := map[string][]*requestSeries{}
	for _, action := range a.Actions {
		if action.Channel != nil || a.isPinned(action) || namer.Classify(action.Exchange) == namer.Page {
			continue
		}
		route, numbers := splitRequestKey(action.Exchange)
		candidates := seriesByRoute[route]
		index := slices.IndexFunc(candidates, func(s *requestSeries) bool { return s.isContinuedBy(action, numbers) })
		if index >= 0 {
			candidates[index].actions, candidates[index].numbers = append(candidates[index].actions, action), numbers
			continue
		}
		series := &requestSeries{[]*Action{action}, numbers}
		allSeries = append(allSeries, series)
		seriesByRoute[route] = slices.Insert(candidates[:min(len(candidates), maxParallelSeries-1)], 0, series)
	}
	streamsByPath := map[string][]*session.Exchange{}
	for _, channel := range a.Channels {
		x := channel.Opener.Exchange
		streamsByPath[x.Request.Path()] = append(streamsByPath[x.Request.Path()], x)
	}
	for _, series := range allSeries {
		first := series.actions[0].Exchange
		isFallbackTransport := session.IsSafe(first.Request.Method) &&
			slices.ContainsFunc(streamsByPath[first.Request.Path()], func(stream *session.Exchange) bool { return shareQueryToken(stream, first) })
		if !isFallbackTransport && !a.isLongPollSeries(series.actions) {
			continue
		}
		channel := &Channel{Opener: series.actions[0], IsPolled: true, Polls: series.actions}
		for _, poll := range series.actions {
			poll.Channel = channel
		}
		a.Channels = append(a.Channels, channel)
	}
}

// isLongPollSeries reports whether the server held the requests of a series to push messages.
// An unsafe method needs more evidence, since a replay may send more or fewer polls than were recorded.
func (a *analyzer) isLongPollSeries(series []*Action) bool {
	if len(series) < 2 {
		return false
	}
	last := series[len(series)-1].Exchange
	isSafe := session.IsSafe(last.Request.Method)
	isAborted := last.Failure != nil && last.Failure.By == session.Client && (last.Response == nil || last.Response.Body.Size == 0)
	if isAborted && (isSafe || len(series) > 2) {
		return true // the client polled until it disconnected
	}
	score := 0
	for _, poll := range series {
		index := searchActions(a.Actions, poll.CompletedAt) - 1
		if index < 0 || !a.Actions[index].At.After(poll.At) {
			continue
		}
		trigger := a.Actions[index] // the last action while the poll was open
		holdDuration := trigger.At.Sub(poll.At)
		isReleasedByWrite := poll.CompletedAt.Sub(trigger.At) < MinLongPollDuration &&
			(trigger.Message != nil || !session.IsSafe(trigger.Exchange.Request.Method))
		switch {
		case isSafe && poll.CompletedAt.Sub(poll.At) >= certainHoldDuration:
			return true
		case !isReleasedByWrite:
		case isSafe && (holdDuration >= MinLongPollDuration/10 || shareQueryToken(trigger.Exchange, poll.Exchange)):
			return true
		case holdDuration >= MinLongPollDuration:
			score++
		}
	}
	return score >= 2
}

// shareQueryToken reports whether the queries of two exchanges contain the same session token.
func shareQueryToken(a, b *session.Exchange) bool {
	_, query, _ := strings.Cut(a.Request.Target, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		_, value, _ := strings.Cut(parameter, "=")
		if len(value) >= 12 && !valueclass.IsNumber(value) && a.Origin == b.Origin && strings.Contains(b.Request.Target, parameter) && valueclass.Varies(value) {
			return true
		}
	}
	return false
}

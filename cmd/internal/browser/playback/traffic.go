package playback

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// A monitor pairs the live exchanges with the recorded ones as they finish, validates them,
// and learns bindings from them. It is safe for concurrent use.
type monitor struct {
	mu        sync.Mutex
	codecs    *codecs.Context
	observer  *replay.Observer
	recorded  []*expectation
	replies   []*replyExpectation
	origins   *originRules
	bindings  *bindings
	history   valueHistory
	keepGoing bool // after a mismatch

	actionID      int // of the latest recorded action that was performed
	pending       []pendingRequest
	lastRequestAt time.Time // when a request last began or finished
	lastMessageAt time.Time
	lastPairedAt  time.Time // when an exchange that was due was last repeated
	requestCount  int
	messageCount  int
	writeEnds     []time.Time             // of the live writes
	failures      []*trafficError         // not reported yet
	isEvaluated   map[*scenario.Step]bool // whether its rules have run
}

type pendingRequest struct {
	conn     int
	url      string
	actionID int
	// isLongLived is true for a long poll or a stream, which the next action does not wait for.
	isLongLived bool
}

// A trafficError is a mismatch or a failed rule. Its Failure is nil if a rule ends the run
// without reporting one.
type trafficError struct{ replay.Verdict }

func (e *trafficError) Error() string {
	if e.Failure == nil {
		return "a rule ended the replay"
	}
	return e.Failure.Error()
}

// beginRequest is called when the proxy has read the headers of x.
func (m *monitor) beginRequest(x *session.Exchange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	route := namer.Route(x.Request.Target)
	isLongLived := x.Kind != session.HTTP || x.Request.Header.Get("Upgrade") != "" || strings.Contains(x.Request.Header.Get("Accept"), "event-stream") ||
		slices.ContainsFunc(m.recorded, func(e *expectation) bool {
			return e.isLongLived && e.Request.Method == x.Request.Method && e.route == route
		})
	m.pending = append(m.pending, pendingRequest{x.Conn, x.URL(), m.actionID, isLongLived})
	m.requestCount++
	if !isLongLived {
		m.lastRequestAt = time.Now()
	}
}

// handleEvent is a subscriber of the recorder.
func (m *monitor) handleEvent(e recorder.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.Kind == recorder.MessageStored && e.Message.IsData() {
		m.messageCount++
		m.lastMessageAt = time.Now()
		if e.Message.From == session.Server {
			m.matchReply(e.ID, e.Message)
		} else {
			m.matchRequest(e.ID, e.Message)
		}
	}
	if e.Kind != recorder.Finished {
		return
	}
	x := e.Exchange
	i := slices.IndexFunc(m.pending, func(p pendingRequest) bool { return p.conn == x.Conn && p.url == x.URL() })
	if i < 0 {
		return
	}
	request := m.pending[i]
	m.pending = slices.Delete(m.pending, i, i+1)
	if !request.isLongLived {
		m.lastRequestAt = time.Now()
	}
	// A page cancels its requests when it is unloaded.
	if (x.Failure == nil || x.Failure.By != session.Client) && m.origins.isAllowed(x.Origin) && namer.Classify(x) != namer.Noise {
		m.pairExchange(x, request.actionID)
	}
}

// pairExchange validates live, which began during the action with the given ID.
func (m *monitor) pairExchange(live *session.Exchange, actionID int) {
	candidates := m.findCounterparts(live, actionID)
	var values newValues
	if namer.Classify(live) != namer.Static {
		values = m.history.addExchange(m.codecs, live)
	}
	if len(candidates) == 0 {
		if r := live.Response; r != nil && r.Status >= http.StatusInternalServerError && namer.Classify(live) != namer.Static {
			m.addMismatch(&replay.Failure{
				Name: live.Name, Code: CodeMismatch, Message: "a request that is not in the recording failed",
				Path: "response/status", Recorded: "no such request", Live: http.StatusText(r.Status),
			})
		}
		return
	}
	isOrdered := !slices.ContainsFunc(m.writeEnds, live.Start.Before)
	if !session.IsSafe(live.Request.Method) && !candidates[0].isLongLived {
		m.writeEnds = append(m.writeEnds, live.End())
	}
	// The timing of a browser's requests varies, so a response is valid if it equals any nearby counterpart.
	likeliest := candidates[0]
	var first *replay.Failure
	for i, e := range candidates[:min(len(candidates), maxCounterparts)] {
		isRepeatable := session.IsSafe(live.Request.Method) && namer.Classify(live) != namer.Page || e.isBackground
		if i > 0 && !isRepeatable && (e.isPaired || e.actionID != likeliest.actionID) {
			continue
		}
		if failure := m.validateExchange(e, live, isOrdered); failure != nil {
			first = cmp.Or(first, failure)
			continue
		}
		if i > 0 && isOrdered && m.hasWriteBetween(e, likeliest) {
			likeliest.staleResponse = first
		}
		if !e.isPaired {
			e.isPaired = true
			if e.actionID <= m.actionID {
				m.lastPairedAt = time.Now()
			}
			m.bindings.learn(e.values, values)
			m.addVerdict(e.step, m.observer.ApplyRules(e.step, live))
		}
		return
	}
	if isUnrecordedRead := likeliest.isPaired || likeliest.actionID != actionID; isUnrecordedRead && isReadAfterLogout(live) {
		return // had the session ended too early, a required request would fail
	}
	likeliest.isPaired = true
	m.addMismatch(first)
}

// isReadAfterLogout reports whether x resembles a script's read that a timer sent after the session ended.
func isReadAfterLogout(x *session.Exchange) bool {
	return session.IsSafe(x.Request.Method) && x.Request.Header.Get("Sec-Fetch-Mode") != "navigate" && !strings.Contains(x.Request.Header.Get("Accept"), "text/html") &&
		x.Response != nil && (streams.IsAccessDenied(x.Response.Status) || x.Response.Header.Get("Location") != "")
}

// hasWriteBetween reports whether the recording has a write between two reads, which an action
// caused and this run has repeated.
func (m *monitor) hasWriteBetween(earlier, later *expectation) bool {
	return slices.ContainsFunc(m.recorded, func(write *expectation) bool {
		return write.isRequired && write.isPaired && !session.IsSafe(write.Request.Method) && earlier.Start.Before(write.End()) && write.End().Before(later.Start)
	})
}

func (m *monitor) addMismatch(failure *replay.Failure) {
	m.failures = append(m.failures, &trafficError{replay.Verdict{Failure: failure, EndsRun: !m.keepGoing}})
}

// addVerdict notes the result of a step's rules.
func (m *monitor) addVerdict(step *scenario.Step, verdict replay.Verdict) {
	m.isEvaluated[step] = true
	if verdict.Failure != nil || verdict.EndsRun {
		m.failures = append(m.failures, &trafficError{verdict})
	}
}

// maxCounterparts bounds the comparisons for one response of a request that is polled.
const maxCounterparts = 8

// findCounterparts returns the recorded exchanges that live may repeat, the most likely first.
func (m *monitor) findCounterparts(live *session.Exchange, actionID int) (candidates []*expectation) {
	for _, matches := range []func(*expectation) bool{
		func(e *expectation) bool { return e.Name == live.Name },
		func(e *expectation) bool {
			return !e.isPaired && e.actionID <= actionID && m.differsInID(e.Exchange, live)
		},
	} {
		for _, e := range m.recorded {
			if e.Request.Method == live.Request.Method && m.origins.mapOrigin(e.Origin) == live.Origin && matches(e) {
				candidates = append(candidates, e)
			}
		}
		if len(candidates) > 0 {
			break
		}
	}
	getCost := func(e *expectation) int {
		cost := 2 * max(e.actionID-actionID, actionID-e.actionID)
		if e.isPaired {
			cost += 5
		}
		if e.actionID > actionID {
			cost++
		}
		if e.Request.Target != live.Request.Target {
			cost++
		}
		return cost
	}
	slices.SortStableFunc(candidates, func(a, b *expectation) int { return cmp.Compare(getCost(a), getCost(b)) })
	return candidates
}

// differsInID reports whether the two paths are equal except for one segment that names a record.
func (m *monitor) differsInID(recorded, live *session.Exchange) bool {
	a, b := strings.Split(recorded.Request.Path(), "/"), strings.Split(live.Request.Path(), "/")
	if len(a) != len(b) || namer.Classify(recorded) == namer.Static {
		return false
	}
	differenceCount := 0
	for i := range a {
		from, _ := url.PathUnescape(a[i])
		to, _ := url.PathUnescape(b[i])
		if from == to {
			continue
		}
		if i < 2 || !valueclass.Varies(from) && !valueclass.Varies(to) && m.bindings.values[from] != to && (i < len(a)-1 || len(from) != len(to)) {
			return false
		}
		differenceCount++
	}
	return differenceCount == 1
}

func (m *monitor) validateExchange(e *expectation, live *session.Exchange, isOrdered bool) *replay.Failure {
	switch {
	case live.Failure == nil:
		return m.observer.ValidateExchange(e.step, live, isOrdered)
	case e.Response == nil || e.Failure != nil || !e.step.IsValidated():
		return nil
	}
	return &replay.Failure{Name: e.Name, Code: CodeMismatch, Message: "the request failed", Recorded: "a complete response", Live: live.Failure.Cause}
}

// A trafficState is what the traffic has reached before an action.
type trafficState struct {
	hasPendingRequest                          bool
	lastRequestAt, lastMessageAt, lastPairedAt time.Time
	// missing is the error for a required request or reply that has not been repeated yet.
	missing error
	// expectsMore is true if another exchange had finished by this point of the recording.
	expectsMore bool
	failure     *trafficError
}

// getState reports on the recorded exchanges that had finished at recordedAt. isPerformed
// reports which of the recorded actions this run has performed.
func (m *monitor) getState(recordedAt time.Time, isPerformed map[int]bool) trafficState {
	m.mu.Lock()
	defer m.mu.Unlock()
	state := trafficState{lastRequestAt: m.lastRequestAt, lastMessageAt: m.lastMessageAt, lastPairedAt: m.lastPairedAt, missing: m.findMissingReply(recordedAt, isPerformed)}
	state.hasPendingRequest = slices.ContainsFunc(m.pending, func(p pendingRequest) bool { return !p.isLongLived })
	if len(m.failures) > 0 {
		state.failure = m.failures[0]
	}
	for _, e := range m.recorded {
		if e.isPaired || !e.End().Before(recordedAt) {
			continue
		}
		if e.staleResponse != nil && state.missing == nil {
			state.missing = &trafficError{replay.Verdict{Failure: e.staleResponse, EndsRun: true}}
		}
		if e.isRequired && isPerformed[e.triggerID] && state.missing == nil {
			state.missing = &actionError{CodeMissingRequest, "the page did not send the recorded request " + e.Name}
		}
		state.expectsMore = state.expectsMore || e.isAwaited && isPerformed[e.actionID]
	}
	return state
}

// startAction attributes further requests to the action, and stops waiting for the
// optional exchanges before it.
func (m *monitor) startAction(a *session.Action) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.actionID = cmp.Or(a.ID, m.actionID)
	for _, e := range m.recorded {
		e.isAwaited = e.isAwaited && !e.End().Before(a.At)
	}
}

// applyBindings is [bindings.apply] under the lock.
func (m *monitor) applyBindings(text string) (result string, inserted []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.bindings.apply(text)
}

// bindValue replaces recorded by live from now on.
func (m *monitor) bindValue(recorded, live string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bindings.values[recorded] = live
}

// listLiveValues returns the live counterpart of each recorded value that matches.
func (m *monitor) listLiveValues(matches func(recorded string) bool) (values []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for recorded, live := range m.bindings.values {
		if matches(recorded) {
			values = append(values, live)
		}
	}
	return values
}

// dropFailure removes the oldest failure, after it has been reported.
func (m *monitor) dropFailure() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failures = m.failures[1:]
}

package playback

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

const (
	// effectWindow is how long after an action a request is still considered its effect.
	effectWindow = 2 * time.Second
	// directEffectWindow is the same for a request that is also sent after many other actions.
	directEffectWindow = 300 * time.Millisecond
	// minLongPollDuration is the least duration of a request that the tester did not wait for.
	minLongPollDuration = 2 * time.Second
)

// An expectation is a recorded exchange with its role in a browser replay.
type expectation struct {
	*session.Exchange
	route  string
	values newValues
	step   *scenario.Step
	// actionID is the latest action before it; triggerID is the latest that was not text entry.
	actionID, triggerID int

	isLongLived  bool // a long poll or a stream
	isBackground bool // a timer also sends this request
	// isRequired makes the replay fail without it: it is a page load or a write that an action
	// caused, or it has rules.
	isRequired bool
	// isAwaited makes the next action wait for it, until the page is idle.
	isAwaited bool
	isPaired  bool
	// staleResponse is the mismatch of a live response that equalled only one from before a write.
	// It fails the replay unless the page repeats the request and then gets a valid response.
	staleResponse *replay.Failure
}

// isTrigger reports whether a is an input that commonly submits something.
func isTrigger(a *session.Action) bool {
	switch a.Kind {
	case session.ActionFill, session.ActionWait, session.ActionPopup, session.ActionAuthenticate:
		return false
	}
	return !a.Synthetic
}

// findLastAction returns the latest action up to at for which matches is true, or nil.
func findLastAction(actions []*session.Action, at time.Time, matches func(*session.Action) bool) *session.Action {
	for _, a := range slices.Backward(actions) {
		if !a.At.After(at) && matches(a) {
			return a
		}
	}
	return nil
}

// listExpectations analyses the recorded exchanges that the scenario replays.
func listExpectations(ctx *codecs.Context, sc *scenario.Scenario) (all []*expectation) {
	history, delays := valueHistory{}, map[*expectation]time.Duration{}
	isBackground, triggers := map[string]bool{}, map[string]map[int]*expectation{}
	for st := range sc.All() {
		x := st.RecordedExchange
		if x.ID <= 0 || st.IsSend() || st.IsReceive() {
			continue
		}
		e := &expectation{Exchange: x, route: namer.Route(x.Request.Target), step: st}
		all = append(all, e)
		actions := sc.Session.Actions
		latest := cmp.Or(findLastAction(actions, x.Start, func(a *session.Action) bool { return isTrigger(a) || a.Kind == session.ActionFill }), &session.Action{})
		trigger := cmp.Or(findLastAction(actions, x.Start, isTrigger), &session.Action{})
		e.actionID, e.triggerID = latest.ID, trigger.ID
		spansAction := slices.ContainsFunc(actions, func(a *session.Action) bool { return a.At.After(x.Start) && a.At.Before(x.End()) })
		class := namer.Classify(x)
		if class == namer.Static {
			continue
		}
		e.values = history.addExchange(ctx, x)
		isPage := class == namer.Page && !strings.HasSuffix(x.Request.Header.Get("Sec-Fetch-Dest"), "frame") && x.Request.Header.Get("Sec-Purpose") == ""
		isSafe := session.IsSafe(x.Request.Method)
		e.isLongLived = x.Kind != session.HTTP || !isPage && (isSafe && x.Failure != nil || spansAction) && x.Timing.End > minLongPollDuration
		if e.isLongLived || x.Failure != nil || x.Response == nil {
			continue
		}
		delays[e] = x.Start.Sub(trigger.At)
		e.isAwaited = isPage || x.Start.Sub(latest.At) < effectWindow
		if delays[e] > effectWindow {
			isBackground[x.Name] = isBackground[x.Name] || !isPage
		} else if isPage || !isSafe {
			if triggers[x.Name] == nil {
				triggers[x.Name] = map[int]*expectation{}
			}
			if triggers[x.Name][e.triggerID] == nil {
				triggers[x.Name][e.triggerID] = e
			}
		}
	}
	for _, e := range all {
		e.isBackground = isBackground[e.Name]
		isFrequent := len(triggers[e.Name]) > 2 && namer.Classify(e.Exchange) != namer.Page
		e.isRequired = triggers[e.Name][e.triggerID] == e && !e.isBackground && (!isFrequent || delays[e] < directEffectWindow)
		e.isRequired = e.isRequired || len(e.step.Rules) > 0 && !e.isLongLived && e.Failure == nil
	}
	return all
}

// getLoadTime returns how long after start the recorded page completed its last request before
// end. A request that it had sent before does not count, since a timer may repeat it.
func getLoadTime(recorded []*expectation, start, end time.Time) (duration time.Duration) {
	isSeen := map[string]bool{}
	for _, e := range recorded {
		if !isSeen[e.Name] && !e.isLongLived && e.End().Before(end) {
			duration = max(duration, e.End().Sub(start))
		}
		isSeen[e.Name] = true
	}
	return duration
}

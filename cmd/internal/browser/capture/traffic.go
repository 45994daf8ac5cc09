package capture

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

const (
	// attributionWindow is how long a request is retained, since the action that caused it
	// may be reported later: a navigation is reported when it commits.
	attributionWindow = time.Minute
	// maxEventDelay is how much later than its request the start of a navigation may be reported.
	maxEventDelay = 2 * time.Second
)

// A trafficState is what the log needs to know of the traffic.
type trafficState struct {
	recent      []request
	challenged  map[string]bool   // the origins that requested Basic authentication
	credentials map[string]string // the latest Authorization header, by origin
}

type request struct {
	url string // empty for a message
	at  time.Time
}

// ObserveRequest reports that the browser sends a request to url now, or a message if url is empty.
func (l *Log) ObserveRequest(url string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.traffic.recent = append(l.traffic.recent, request{url, time.Now()})
}

// ObserveExchange adds an action if x contains credentials that the tester entered in the
// browser's authentication dialog, for which the DevTools protocol has no event.
func (l *Log) ObserveExchange(x *session.Exchange) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := &l.traffic
	if t.challenged == nil {
		t.challenged, t.credentials = map[string]bool{}, map[string]string{}
	}
	header := x.Request.Header.Get("Authorization")
	user, password, isBasic := (&http.Request{Header: http.Header{"Authorization": {header}}}).BasicAuth()
	if isBasic && t.challenged[x.Origin] && t.credentials[x.Origin] != header {
		t.credentials[x.Origin] = header
		l.appendEntry(&entry{Action: &session.Action{
			Kind: session.ActionAuthenticate, At: x.Start, URL: x.Origin, User: user, Value: password, Secret: true,
		}})
	}
	if x.Response != nil && x.Response.Status == http.StatusUnauthorized && x.Response.Header.Get("WWW-Authenticate") != "" {
		t.challenged[x.Origin] = true
	}
}

// findRequestTime returns when the request of a navigation to url began, which may be
// before reportedAt.
func (l *Log) findRequestTime(url string, reportedAt time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	url, _, _ = strings.Cut(url, "#")
	for _, r := range slices.Backward(l.traffic.recent) {
		if delay := reportedAt.Sub(r.at); r.url == url && delay > 0 && delay < maxEventDelay {
			return r.at
		}
	}
	return reportedAt
}

var wordPattern = regexp.MustCompile(`[\w-]+`)

// maskTokens returns a copy of a whose title has no generated token. A step's name appears
// in reports, and must be equal in every run.
func maskTokens(a *session.Action) *session.Action {
	masked := a.Clone()
	for _, text := range masked.ListStrings() {
		*text = wordPattern.ReplaceAllStringFunc(*text, func(word string) string {
			if valueclass.IsRandom(word) {
				return namer.Placeholder
			}
			return word
		})
	}
	return masked
}

// markSteps names a step after each action that was the latest one before a request.
// The caller holds mu.
func (l *Log) markSteps() {
	recent := slices.DeleteFunc(l.traffic.recent, func(r request) bool { return time.Since(r.at) > attributionWindow })
	l.traffic.recent = recent
	end := time.Now()
	for _, e := range slices.Backward(l.entries) {
		// These are effects of the action before them.
		if e.Synthetic || e.Kind == session.ActionPopup || e.Kind == session.ActionAuthenticate || e.Kind == session.ActionWait ||
			e.Kind == session.ActionAccept || e.Kind == session.ActionDismiss {
			continue
		}
		if !e.isMarked && slices.ContainsFunc(recent, func(r request) bool { return !r.at.Before(e.At) && r.at.Before(end) }) {
			e.isMarked = true
			l.store.MarkAction(maskTokens(e.Action))
		}
		if end = e.At; time.Since(end) > attributionWindow {
			return
		}
	}
}

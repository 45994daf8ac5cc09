package scenario

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// selectApplicationTraffic returns the exchanges with the application under test, and a summary of
// the excluded ones.
//
// If a browser navigated, the application consists of the sites that it displayed and the hosts
// that are evidently their API. Otherwise no host can be distinguished from another, and all are selected.
func selectApplicationTraffic(all []*session.Exchange, include []string) (own []*session.Exchange, excluded []ExcludedTraffic) {
	sites := map[string]bool{}
	for _, x := range all {
		if isNavigation(x) {
			sites[getSite(x.Origin)] = true
		}
	}
	if len(sites) == 0 {
		// The recording began on a page that was already open; its API calls name it in Referer.
		for _, x := range all {
			if h := x.Request.Header; h.Get("Sec-Fetch-Dest") == "empty" && h.Get("Referer") != "" && namer.Classify(x) == namer.API {
				sites[getSite(h.Get("Referer"))] = true
			}
		}
	}
	apis := map[string]bool{}
	for _, x := range all {
		h := x.Request.Header
		called := sites[getSite(cmp.Or(h.Get("Origin"), h.Get("Referer")))] && h.Get("Sec-Fetch-Mode") != "no-cors" && namer.Classify(x) == namer.API
		if called && h.Get("Authorization") != "" || (called || !namer.IsBrowser(x)) && isLocal(x.Origin) {
			apis[x.Origin] = true
		}
	}
	index := map[ExcludedTraffic]int{}
	for _, x := range all {
		class, reason := namer.Classify(x), ""
		included := slices.Contains(include, x.Origin)
		switch {
		case class == namer.Noise && !included:
			reason = namer.NoiseReason(x)
		case len(sites) > 0 && !sites[getSite(x.Origin)] && !apis[x.Origin] && !included:
			reason = "another site"
		case x.Kind == session.TCP:
			if len(x.Messages) == 0 {
				reason = "nothing was recorded on the connection"
			}
		case x.Response == nil && (class == namer.Static || x.Failure != nil && x.Failure.By == session.Server):
			reason = "no response was recorded"
		case x.Request.Body.Truncated:
			reason = "the recorded upload is truncated"
		}
		if reason == "" {
			own = append(own, x)
			continue
		}
		out := ExcludedTraffic{Origin: x.Origin, Reason: reason}
		if _, ok := index[out]; !ok {
			index[out], excluded = len(excluded), append(excluded, out)
		}
		excluded[index[out]].Count++
	}
	return own, excluded
}

// isNavigation reports whether x loaded a top-level page. A frame does not count, because the page
// and not the tester chooses its content.
func isNavigation(x *session.Exchange) bool {
	return x.Response != nil && namer.Classify(x) == namer.Page && !strings.HasSuffix(x.Request.Header.Get("Sec-Fetch-Dest"), "frame")
}

// getHost returns the host name of a URL, or "" if it has none. The scheme may be an app's own.
func getHost(rawURL string) string {
	origin, _, _ := rawurl.Split(rawURL)
	_, authority, _ := strings.Cut(origin, "://")
	return rawurl.GetHostName(authority)
}

// getSite returns the registrable domain of origin, or its host if it has none.
func getSite(origin string) string {
	host := getHost(origin)
	if _, err := netip.ParseAddr(host); err != nil {
		if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
			return site
		}
	}
	return host
}

// isLocal reports whether an origin is on this machine or a private network, and so is not a third
// party.
func isLocal(origin string) bool {
	host := getHost(origin)
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsPrivate()
	}
	return !strings.Contains(host, ".") || strings.HasSuffix(host, ".localhost")
}

// buildRecordedSteps returns a step for each exchange and message in chronological order, with a
// group for each step mark.
func buildRecordedSteps(own []*session.Exchange, marks []session.Mark) (steps []*Step) {
	var flat []*Step
	for _, x := range own {
		flat = append(append(flat, &Step{Exchange: x.ID, RecordedExchange: x}), buildMessageSteps(x)...)
	}
	marks = slices.DeleteFunc(slices.Clone(marks), func(m session.Mark) bool { return m.Kind != session.StepMark })
	into := &steps
	for _, st := range sortByRecordedTime(flat) {
		var group *Step
		for ; len(marks) > 0 && !marks[0].At.After(st.getRecordedTime()); marks = marks[1:] {
			group = &Step{Group: cmp.Or(marks[0].Text, "step")}
		}
		if group != nil {
			steps, into = append(steps, group), &group.Steps
		}
		*into = append(*into, st)
	}
	return steps
}

// buildMessageSteps omits pings, pongs and the server's close frame, which the transport handles.
func buildMessageSteps(x *session.Exchange) (steps []*Step) {
	for i := range x.Messages {
		m := &x.Messages[i]
		st := &Step{Name: getName(x, m), Exchange: x.ID, RecordedExchange: x, RecordedMessage: m}
		if m.From == session.Client && (m.IsData() || m.Type == session.Close) {
			st.Send = m.Seq
		} else if m.IsData() {
			st.Receive = m.Seq
		} else {
			continue
		}
		steps = append(steps, st)
	}
	return steps
}

// sortByRecordedTime sorts steps by time. The steps of one exchange keep their order even if their
// timestamps contradict it.
func sortByRecordedTime(steps []*Step) []*Step {
	times, latest := map[*Step]int64{}, map[*session.Exchange]int64{}
	for _, st := range steps {
		at := st.getRecordedTime().UnixMicro()
		if before, ok := latest[st.RecordedExchange]; ok {
			at = max(at, before)
		}
		times[st], latest[st.RecordedExchange] = at, at
	}
	slices.SortStableFunc(steps, func(a, b *Step) int { return cmp.Compare(times[a], times[b]) })
	return steps
}

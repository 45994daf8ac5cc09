package playback

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"

	"github.com/reprise/reprise/cmd/internal/browser/devtools"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/session"
)

// originRules keep the browser to the application under test. A page still needs its
// third-party scripts and styles, so those are served from the recording.
type originRules struct {
	allowed   []string          // the live origins
	targets   map[string]string // recorded origin to live origin
	recording *session.Session

	mu       sync.Mutex
	excluded map[replay.ExcludedTraffic]int // the key's Count is 0
}

func (r *originRules) mapOrigin(recorded string) string { return cmp.Or(r.targets[recorded], recorded) }

func (r *originRules) isAllowed(origin string) bool { return slices.Contains(r.allowed, origin) }

// mapURL moves rawURL to its target, and returns it with its live origin.
func (r *originRules) mapURL(rawURL string) (mapped, origin string) {
	parsed, err := netio.ParseURLOrigin(rawURL)
	if err != nil {
		return rawURL, ""
	}
	if origin = parsed.String(); r.isAllowed(origin) && r.targets[origin] == "" {
		return rawURL, origin
	}
	_, rest, _ := strings.Cut(rawURL, "://")
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		return r.mapOrigin(origin) + rest[i:], r.mapOrigin(origin)
	}
	return r.mapOrigin(origin), r.mapOrigin(origin)
}

// isAllowedAddress allows the proxy to block what DevTools cannot intercept: WebSockets and the
// browser's own requests.
func (r *originRules) isAllowedAddress(address string) bool {
	return slices.ContainsFunc(r.allowed, func(allowed string) bool {
		origin, err := netio.ParseOrigin(allowed)
		return err == nil && origin.Address() == address
	})
}

func (r *originRules) interceptRequest(s *devtools.Session, e fetch.EventRequestPaused) {
	mapped, origin := r.mapURL(e.Request.URL)
	if origin == "" || r.isAllowed(origin) {
		params := fetch.ContinueRequestParams{RequestID: e.RequestID}
		// A URL at a live origin is not moved again, even if that origin was recorded too.
		if requested, _ := netio.ParseURLOrigin(e.Request.URL); !r.isAllowed(requested.String()) && origin != "" {
			params.URL = mapped
		}
		devtools.Send(s, fetch.ContinueRequest, params)
		return
	}
	excluded := replay.ExcludedTraffic{Origin: origin, Reason: "another site; blocked"}
	if params, ok := r.findRecordedResponse(e.Request); ok {
		params.RequestID, excluded.Reason = e.RequestID, "another site; served from the recording"
		devtools.Send(s, fetch.FulfillRequest, params)
	} else {
		devtools.Send(s, fetch.FailRequest, fetch.FailRequestParams{RequestID: e.RequestID, ErrorReason: network.ErrorReasonBlockedByClient})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.excluded[excluded]++
}

func (r *originRules) findRecordedResponse(request *network.Request) (params fetch.FulfillRequestParams, ok bool) {
	i := slices.IndexFunc(r.recording.Exchanges, func(x *session.Exchange) bool {
		return request.Method == http.MethodGet && x.Request.Method == request.Method && x.URL() == request.URL &&
			x.Response != nil && x.Failure == nil && x.Response.Status != http.StatusNotModified && x.Response.Body.Loaded()
	})
	if i < 0 {
		return params, false
	}
	x := r.recording.Exchanges[i]
	plain, err := codecs.ResponseOf(x).Inflated()
	if err != nil {
		return params, false
	}
	params.ResponseCode, params.Body = int64(x.Response.Status), plain.Body
	for _, field := range x.Response.Header {
		if field.Is("Access-Control-Allow-Origin") {
			field.Value = r.mapOrigin(field.Value)
		}
		if !field.Is("Content-Encoding") && !field.Is("Content-Length") && !field.Is("Transfer-Encoding") {
			params.ResponseHeaders = append(params.ResponseHeaders, &fetch.HeaderEntry{Name: field.Name, Value: field.Value})
		}
	}
	return params, true
}

func (r *originRules) listExcluded() (list []replay.ExcludedTraffic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, excluded := range slices.SortedFunc(maps.Keys(r.excluded), func(a, b replay.ExcludedTraffic) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Reason, b.Reason))
	}) {
		excluded.Count = r.excluded[excluded]
		list = append(list, excluded)
	}
	return list
}

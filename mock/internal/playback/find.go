package playback

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// A Match is a live request with the recorded exchange that responds to it. It can be reused for
// the sequential requests of a connection.
type Match struct {
	player        *Player
	call          *serve.Call
	in            *match.Input
	clientState   *clientState
	exchange      *recordedExchange
	origin        string // the mock's origin, if it replaces the recorded origins
	cookie        string // a Set-Cookie value that identifies this browser
	differs       string // the field that differs in a loose match
	jsonpCallback string // the live callback name
	isRepeat      bool   // the client has already received this response
	isBrowser     bool

	live        map[string]string // the request's fields; nil after a cache hit
	cookieNames []string          // of the request's cookies that the recording sets
	cacheKey    []byte
}

// Label returns the display name of the matched exchange.
func (q *Match) Label() string { return q.exchange.label }

// Status returns the recorded status, or 0.
func (q *Match) Status() int {
	if q.exchange.response == nil {
		return 0
	}
	return q.exchange.response.entity.Status
}

// Find stores the match for a request in q, or returns the reason that there is none.
func (t *Player) Find(q *Match, call *serve.Call, in *match.Input) *Miss {
	*q = Match{
		player: t, call: call, in: in, isBrowser: strings.HasPrefix(call.Header.Get("User-Agent"), "Mozilla/"),
		cookieNames: t.appendCookieNames(q.cookieNames[:0], &call.Entity), cacheKey: q.cacheKey[:0],
	}
	if !slices.Contains(t.origins, call.Origin) {
		if call.Proxied && call.Host != call.Conn.LocalAddr().String() {
			return t.explainUnknownRoute(call)
		}
		q.origin = call.Origin
	}
	if len(t.formCharsets) > 0 { // a live request does not declare the charset of its page
		call.FormCharset = t.formCharsets[call.Method+call.Path()]
		defer func() { call.FormCharset = "" }()
		in.ClearDocuments()
	}
	in.UseCodec("")
	nearest := q.lookUpCache()
	var groups []*equivalenceGroup
	if nearest == nil {
		if groups = q.findCandidates(); len(groups) == 0 {
			return t.explainUnknownRoute(call)
		}
	}
	v := t.lookUpClient(call)
	v.Lock()
	defer func() { v.Unlock() }()
	if nearest == nil {
		var miss *Miss
		if nearest, miss = q.findNearest(v.clientState, groups); miss != nil {
			return miss
		}
	}
	if t.startsNewRun(v, nearest, len(q.cookieNames) > 0) {
		v.Unlock()
		t.clients.Lock()
		v.clientState = t.clients.startRun(v.key)
		v.Lock() // before another request can find it
		t.clients.Unlock()
	}
	q.clientState, q.exchange = v.clientState, t.selectExchange(v.clientState, q.filterByCookies(nearest))
	if q.exchange == t.first && !v.hasUsed(t.first) {
		q.bindClient()
	}
	if q.exchange == t.last {
		call.Conn.Values.Delete(t)
	}
	q.isRepeat, v.sendsCookies = v.hasUsed(q.exchange), v.sendsCookies || len(q.cookieNames) > 0
	t.markUsed(v.clientState, q.exchange)
	if request := &q.exchange.request; request.isPatterned {
		request.bindTokens(q.live, v.generated)
		if i := slices.IndexFunc(request.fields, func(f field) bool { return f.mode == matchCallback }); i >= 0 && callbackName.MatchString(q.live[request.fields[i].key]) {
			q.jsonpCallback = q.live[request.fields[i].key]
		}
	}
	extractFields(&v.env, q.exchange.extractors, in.Env.Request)
	return nil
}

// filterByCookies returns the exchanges that share most cookies with the request, so that each
// user of a recording with several users gets their own responses.
func (q *Match) filterByCookies(nearest []*recordedExchange) (kept []*recordedExchange) {
	if len(nearest) == 1 || !slices.ContainsFunc(nearest[1:], func(k *recordedExchange) bool { return k.cookieSet != nearest[0].cookieSet }) {
		return nearest
	}
	live, maxShared := maps.Collect(q.call.Cookies()), 0
	for name, value := range live {
		live[name] = q.player.normalizeValue(value)
	}
	for _, k := range nearest {
		sharedCount := 0
		for name, value := range k.request.cookies {
			if live[name] == value {
				sharedCount++
			}
		}
		if sharedCount > maxShared {
			kept, maxShared = kept[:0], sharedCount
		}
		if sharedCount == maxShared {
			kept = append(kept, k)
		}
	}
	return kept
}

// bindClient associates a run with the cookie or connection that identifies its later requests.
func (q *Match) bindClient() {
	if q.exchange.class == namer.Page && q.isBrowser {
		q.player.assignCookieID(q.clientState)
		q.cookie = clientCookie + "=" + q.clientState.id + "; Path=/; HttpOnly"
	} else {
		q.call.Conn.Values.Store(q.player, q.clientState)
	}
}

// findCandidates computes q.live, and returns the groups on the request's route.
func (q *Match) findCandidates() []*equivalenceGroup {
	request, d := q.call.Entity, q.in.Document("")
	if request.Kind == session.GRPC { // its body consists of messages, which the stream session compares
		request.Body, d = nil, nil
	}
	q.live = q.player.getLiveFields(&request, d, q.origin)
	findForMethod := func(method string) []*equivalenceGroup {
		exact, open := getRouteKeys(request.Kind, method, request.Target)
		groups := slices.Concat(q.player.routes[exact].findCandidates(q.live), q.player.routes[open].findCandidates(q.live))
		return slices.DeleteFunc(groups, func(group *equivalenceGroup) bool {
			first := group.exchanges[0]
			return q.origin == "" && first.Origin != request.Origin || slices.ContainsFunc(first.request.fields, func(f field) bool {
				return f.inPath() && q.live[f.key] != f.value && (f.mode == matchExact || f.hasSegment(undecidedSegment) && f.computeCost(q.live[f.key], nil) >= mismatchCost)
			})
		})
	}
	groups := findForMethod(request.Method)
	if len(groups) == 0 && request.Method == http.MethodHead {
		return findForMethod(http.MethodGet)
	}
	return groups
}

func (f *field) hasSegment(kind segmentKind) bool {
	return slices.ContainsFunc(f.segments, func(p valueSegment) bool { return p.kind == kind })
}

func (q *Match) computeDistance(c *clientState, k *recordedExchange, first *mismatch) int {
	distance := k.request.computeDistance(q.live, c.generated, first)
	if q.origin != "" && k.Origin != q.player.origins[0] {
		distance += minorCost
	}
	// Cookie names distinguish an anonymous user from a logged-in one, if the client stores cookies.
	if q.isBrowser || len(q.cookieNames) > 0 {
		distance += minorCost * (len(q.cookieNames) + len(k.request.cookieNames))
		for _, name := range q.cookieNames {
			if slices.Contains(k.request.cookieNames, name) {
				distance -= 2 * minorCost
			}
		}
	}
	return distance
}

// findNearest returns the nearest exchanges in recorded order, or a miss if they do not match.
func (q *Match) findNearest(c *clientState, groups []*equivalenceGroup) (nearest []*recordedExchange, _ *Miss) {
	minDistance, isCacheable := 0, true
	for _, group := range groups {
		first := group.exchanges[0]
		isCacheable = isCacheable && !first.request.isPatterned
		switch distance := q.computeDistance(c, first, nil); {
		case nearest == nil || distance < minDistance:
			nearest, minDistance = slices.Clip(group.exchanges), distance
		case distance == minDistance:
			nearest = append(nearest, group.exchanges...)
		}
	}
	if len(nearest) > len(nearest[0].group.exchanges) {
		slices.SortFunc(nearest, func(a, b *recordedExchange) int { return cmp.Compare(a.index, b.index) })
	}
	if minDistance < mismatchCost {
		// An exact match of a request whose tokens were not regenerated is nearest for every client.
		if isCacheable || !slices.ContainsFunc(nearest, func(k *recordedExchange) bool { return !k.request.isUndecidedOnly(q.live) }) {
			q.storeInCache(nearest)
		}
		return nearest, nil
	}
	k := q.player.selectExchange(c, nearest)
	var first mismatch
	q.computeDistance(c, k, &first)
	if q.differs = first.key; q.player.Loose || isAcknowledgement(k, first.key) {
		return nearest, nil
	}
	return nil, q.player.describeMiss(k, first)
}

// isUndecidedOnly reports whether the only variable segments of p are undecided ones that live has unchanged.
func (p *requestFingerprint) isUndecidedOnly(live map[string]string) bool {
	return !slices.ContainsFunc(p.fields, func(f field) bool {
		return f.mode == matchCallback || f.mode == matchPattern && (live[f.key] != f.value ||
			slices.ContainsFunc(f.segments, func(p valueSegment) bool { return p.kind != literalSegment && p.kind != undecidedSegment }))
	})
}

// isAcknowledgement reports whether a script's write got an empty 2xx response, which is also
// valid for any other request body.
func isAcknowledgement(k *recordedExchange, key string) bool {
	r := k.Response
	return r != nil && k.isWrite && k.class != namer.Page && namer.IsBrowser(k.Exchange) && r.Status/100 == 2 && r.Body.Size == 0 &&
		r.Header.Get("Set-Cookie") == "" && r.Header.Get("Location") == "" && strings.HasPrefix(key, "body") &&
		!slices.ContainsFunc(k.request.fields, func(f field) bool {
			return f.value != "" && f.mode == matchExact && f.key == key && valueclass.IsPasswordName(f.name)
		})
}

// explainUnknownRoute describes the miss of a request whose route was not recorded.
func (t *Player) explainUnknownRoute(call *serve.Call) *Miss {
	var nearest *recordedExchange
	bestScore, live := 0, splitPath(call.Target)
	for _, r := range t.routes {
		k := r.groups[0].exchanges[0]
		recorded, score := splitPath(k.Request.Target), 0
		for i := 1; i < min(len(live), len(recorded)); i++ {
			if live[i] == recorded[i] {
				score += 4
			}
		}
		if len(live) == len(recorded) {
			score += 2
		}
		if k.Request.Method == call.Method {
			score++
		}
		if score > bestScore || score == bestScore && nearest != nil && k.index < nearest.index {
			nearest, bestScore = k, score
		}
	}
	if bestScore < 4 {
		return &Miss{}
	}
	key, expected, actual := "origin", nearest.Origin, call.Origin
	switch {
	case nearest.Request.Path() != call.Path():
		key, expected, actual = "path", t.Scrubber.ScrubTarget(nearest.Request.Path()), t.Scrubber.ScrubTarget(call.Path())
	case nearest.Request.Method != call.Method:
		key, expected, actual = "method", nearest.Request.Method, call.Method
	case expected == actual || !call.Proxied:
		key, expected, actual = "kind", string(nearest.Kind), string(call.Kind)
	}
	return t.describeMiss(nearest, mismatch{key, &expected, &actual})
}

// An extractor reads a value to echo from a live request or message.
type extractor struct {
	slot  lang.Slot
	paths []*lang.Path
}

func extractFields(env *lang.Env, extractors []extractor, from *lang.Subject) {
	for _, e := range extractors {
		env.Extract(e.slot, from, e.paths...)
	}
}

func newSubject(ctx *codecs.Context, e *codecs.Entity) *lang.Subject {
	e.Decoded, _ = ctx.Decode(e) // only once, because a codec can be stateful
	return lang.NewSubject(ctx, e)
}

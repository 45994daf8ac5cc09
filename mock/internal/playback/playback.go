// Package playback replays the server's side of a recording. It finds the recorded request that
// matches a live one, tracks each client's progress, and echoes the live client's values in the
// responses.
package playback

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

// Options configure playback.
type Options struct {
	Binder  *codecs.Binder
	Latency bool     // delay responses by their recorded response time
	Loose   bool     // respond with the nearest exchange of a route, regardless of differences
	Ignore  []string // the names of fields that may differ
	// IsAllowedOrigin reports whether pages of an origin other than the recorded one may read responses.
	IsAllowedOrigin func(origin string) bool
	// OnMessageMiss is called for each stream message that matches no recorded message.
	OnMessageMiss func(client string, x *session.Exchange, message []byte, miss *Miss)
}

// A Player is a recording prepared for playback. It is safe for concurrent use.
type Player struct {
	Options
	Scrubber *redact.Scrubber // for the secrets of the recording

	exchanges      []*recordedExchange
	byExchange     map[*session.Exchange]*recordedExchange
	varyHeaders    map[string]bool   // the request headers that any response varies by
	ignoredHeaders map[string]bool   // excluded from cache keys
	formCharsets   map[string]string // by method and path, for forms in a legacy charset
	cache          matchCache
	signer         jwtSigner
	routes         map[string]*route
	origins        []string // the HTTP origins, the main one first
	originMasker   *strings.Replacer
	scope          *lang.Scope

	first           *recordedExchange   // the exchange that starts a run
	last            *recordedExchange   // the exchange that ends a run
	formSubmissions []*recordedExchange // the unsafe navigations
	firstRaw        *recordedExchange   // the first stream that is not HTTP
	clients         clientTable
}

// A recordedExchange is an exchange with the results of its analysis.
type recordedExchange struct {
	*session.Exchange
	index         int
	class         namer.Class
	label         string
	isWrite       bool
	varyHeaders   []string
	cookieSet     unique.Handle[string] // equal for exchanges with the same cookies
	echoesOrigin  bool                  // Access-Control-Allow-Origin equals Origin
	jsonpCallback string                // the function that the response body calls
	request       requestFingerprint
	group         *equivalenceGroup
	extractors    []extractor
	response      *recordedResponse // nil if none was recorded
	sendCondition sendCondition
	stream        *recordedStream // nil unless the exchange is a stream
}

func (k *recordedExchange) isSignificant() bool { return k.class == namer.Page || k.class == namer.API }

// An equivalenceGroup contains the recorded exchanges whose requests are equal when volatile
// fields are ignored.
type equivalenceGroup struct {
	exchanges  []*recordedExchange
	isLongPoll bool // the server delayed some responses until an event occurred
}

// A route contains the exchanges of one method and path.
type route struct {
	groups      []*equivalenceGroup
	bySignature map[string]*equivalenceGroup
	// A route with many groups is indexed by its most selective field.
	pivot   string
	byPivot map[string][]*equivalenceGroup
}

// New prepares a recording whose bodies are loaded.
func New(s *session.Session, o Options) *Player {
	t := &Player{
		Options: o, Scrubber: redact.NewScrubber(s, o.Binder), routes: map[string]*route{}, scope: lang.NewScope(),
		byExchange: map[*session.Exchange]*recordedExchange{}, varyHeaders: map[string]bool{}, formCharsets: map[string]string{},
	}
	t.clients.cookies, t.signer.algorithms = map[string]bool{}, map[string]bool{}
	for _, x := range s.Exchanges {
		t.addExchange(x)
	}
	t.findIgnoredHeaders()
	t.findOrigins(s.Exchanges)
	t.prepareResponses()
	decoded := t.analyzeRequests(s.Exchanges)
	t.compileEchoes(s.Exchanges)
	for _, k := range t.exchanges {
		// A request that the client canceled immediately has no information about the server.
		if k.response != nil || k.stream != nil || k.Failure != nil && k.Failure.By == session.Server || k.Response == nil && k.class == namer.API {
			t.addToRoute(k)
		}
	}
	t.assignCauses(streams.Analyze(s.Exchanges, o.Binder, streams.Hints{Decoded: decoded}))
	for _, r := range t.routes {
		r.choosePivot()
	}
	return t
}

func (t *Player) addExchange(x *session.Exchange) {
	k := &recordedExchange{Exchange: x, index: len(t.exchanges), class: namer.Classify(x), varyHeaders: listVaryHeaders(x)}
	k.label = strings.TrimSpace("exchange " + strconv.Itoa(x.ID) + ": " + x.Request.Method + " " + cmp.Or(x.Request.Path(), x.Origin))
	k.isWrite = (&streams.Action{Exchange: x}).IsWrite()
	k.cookieSet = unique.Make(strings.Join(x.Request.Header.Values("Cookie"), ";"))
	if origin := x.Request.Header.Get("Origin"); x.Response != nil && origin != "" {
		k.echoesOrigin = x.Response.Header.Get("Access-Control-Allow-Origin") == origin
	}
	if x.Kind == session.TCP || x.IsStream() && x.Response != nil && (x.Kind != session.WebSocket || x.Response.Status == http.StatusSwitchingProtocols) {
		k.stream = newRecordedStream(k)
	}
	if charset := x.Request.FormCharset; charset != "" {
		t.formCharsets[x.Request.Method+x.Request.Path()] = charset
	}
	for _, name := range k.varyHeaders {
		t.varyHeaders[name] = true
	}
	t.exchanges, t.byExchange[x] = append(t.exchanges, k), k
}

// findIgnoredHeaders lists the usual letter cases of the headers that are not compared.
func (t *Player) findIgnoredHeaders() {
	t.ignoredHeaders = map[string]bool{}
	names := slices.Collect(maps.Keys(ambientHeaders))
	for _, k := range t.exchanges {
		for _, f := range k.Request.Header {
			names = append(names, f.Name)
		}
	}
	for _, name := range names {
		if lower := strings.ToLower(name); !t.ignoredHeaders[name] && !t.isComparedHeader(lower) {
			t.ignoredHeaders[name], t.ignoredHeaders[lower], t.ignoredHeaders[http.CanonicalHeaderKey(name)] = true, true, true
		}
	}
}

func (t *Player) findOrigins(exchanges []*session.Exchange) {
	exchanges = slices.DeleteFunc(slices.Clone(exchanges), func(x *session.Exchange) bool { return x.Kind == session.TCP })
	significant := slices.DeleteFunc(slices.Clone(exchanges), func(x *session.Exchange) bool { return !t.byExchange[x].isSignificant() })
	if main := session.FindMainOrigin(significant, func(x *session.Exchange) bool { return t.byExchange[x].class == namer.Page }); main != "" {
		t.origins = []string{main}
	}
	for _, x := range exchanges {
		if !slices.Contains(t.origins, x.Origin) {
			t.origins = append(t.origins, x.Origin)
		}
	}
	t.originMasker = newOriginMasker(t.origins...)
}

// newOriginMap maps the recorded origins to the mock's. It returns nil, which maps nothing, if
// origin is empty or invalid.
func (t *Player) newOriginMap(origin string) *filter.Origins {
	mapping := map[string]string{}
	for _, recorded := range t.origins {
		mapping[recorded] = cmp.Or(origin, recorded)
	}
	origins, _ := filter.NewOrigins(mapping)
	return origins
}

// newOriginMasker replaces the origins by one placeholder, so that URLs on them compare equal.
func newOriginMasker(origins ...string) *strings.Replacer {
	var pairs []string
	for _, origin := range slices.Backward(slices.Sorted(slices.Values(origins))) { // longer prefixes first
		pairs = append(pairs, origin, "ORIGIN", url.QueryEscape(origin), "ORIGIN")
	}
	return strings.NewReplacer(pairs...)
}

// Origins returns the recorded web origins, the main one first.
func (t *Player) Origins() []string { return t.origins }

func splitPath(target string) []string {
	path, _, _ := strings.Cut(target, "?")
	parts := strings.Split(path, "/")
	for i, part := range parts {
		parts[i] = rawurl.UnescapePath(part)
	}
	return parts
}

// getRouteKeys returns the key of the exact path, and the key shared by all paths with the same
// number of segments, for paths with a client-generated segment.
func getRouteKeys(kind session.Kind, method, target string) (exact, open string) {
	if kind == session.WebSocket {
		method = "WebSocket"
	}
	parts := splitPath(target)
	return method + strings.Join(parts, "\x00"), method + " " + strconv.Itoa(len(parts))
}

func (t *Player) addToRoute(k *recordedExchange) {
	key, open := getRouteKeys(k.Kind, k.Request.Method, k.Request.Target)
	if k.Kind == session.TCP {
		key, t.firstRaw = k.Origin, cmp.Or(t.firstRaw, k)
	} else if slices.ContainsFunc(k.request.fields, func(f field) bool { return f.inPath() && f.mode != matchExact }) {
		key = open
	}
	r := t.routes[key]
	if r == nil {
		r = &route{bySignature: map[string]*equivalenceGroup{}}
		t.routes[key] = r
	}
	signature := k.Origin + k.request.getSignature()
	if k.group = r.bySignature[signature]; k.group == nil {
		k.group = new(equivalenceGroup)
		r.bySignature[signature], r.groups = k.group, append(r.groups, k.group)
	}
	k.group.exchanges = append(k.group.exchanges, k)
	if k.isSignificant() {
		t.first = cmp.Or(t.first, k)
		if k.isWrite || k.class == namer.Page || !namer.IsBrowser(k.Exchange) {
			t.last = k
		}
		if k.isWrite && k.class == namer.Page {
			t.formSubmissions = append(t.formSubmissions, k)
		}
	}
}

func (r *route) choosePivot() {
	if r.bySignature = nil; len(r.groups) < 8 {
		return
	}
	groups := map[string]map[string][]*equivalenceGroup{}
	counts := map[string]int{}
	for _, each := range r.groups {
		for _, f := range each.exchanges[0].request.fields {
			if f.mode == matchExact && f.value != "" {
				if groups[f.key] == nil {
					groups[f.key] = map[string][]*equivalenceGroup{}
				}
				groups[f.key][f.value] = append(groups[f.key][f.value], each)
				counts[f.key]++
			}
		}
	}
	for key, group := range groups {
		if counts[key] == len(r.groups) && (len(group) > len(r.byPivot) || len(group) == len(r.byPivot) && key < r.pivot) {
			r.pivot, r.byPivot = key, group
		}
	}
}

// findCandidates returns the groups with the request's pivot value, or all groups if none has it.
func (r *route) findCandidates(live map[string]string) []*equivalenceGroup {
	if r == nil {
		return nil
	}
	if found := r.byPivot[live[r.pivot]]; found != nil {
		return found
	}
	return r.groups
}

package playback

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

// A recordedResponse is a recorded response or server message, with the edits that echo client
// values.
type recordedResponse struct {
	entity  *codecs.Entity
	body    *session.Body
	sent    time.Time
	filters []filter.Filter

	clientTokens     map[string]bool // those that the client had sent before the server did
	hasJWT, isKeySet bool

	sync.Mutex
	variants map[string]*responseVariant // by the mock origin that replaces the recorded origins
}

// A responseVariant is a response compiled for one mock origin.
type responseVariant struct {
	entity     *codecs.Entity
	splices    *filter.Map                    // nil if the response is constant
	serialized atomic.Pointer[serve.Response] // the constant response, once it has been sent
}

func newRecordedResponse(e *codecs.Entity, body *session.Body, sent time.Time) *recordedResponse {
	return &recordedResponse{entity: e, body: body, sent: sent, clientTokens: map[string]bool{}}
}

// maxVariants bounds the memory that requests with distinct Host headers can make a Player retain.
const maxVariants = 4

func (t *Player) prepareResponses() {
	lastFullResponse := map[string]*recordedResponse{}
	for _, k := range t.exchanges {
		r := k.Response
		if r == nil || r.Body.Truncated && k.stream == nil && k.Failure != nil && k.Failure.By == session.Client && lastFullResponse[k.URL()] != nil {
			continue
		}
		k.response = newRecordedResponse(codecs.ResponseOf(k.Exchange), &r.Body, k.HeadersAt())
		if r.Status == http.StatusOK && k.Request.Method == http.MethodGet {
			lastFullResponse[k.URL()] = k.response
		} else if r.Status == http.StatusNotModified && lastFullResponse[k.URL()] != nil {
			// The live request's conditional headers decide between 200 and 304.
			k.response = lastFullResponse[k.URL()]
		}
	}
}

func (t *Player) compileEchoes(exchanges []*session.Exchange) {
	echoes := correlator.Echoes(exchanges, t.Binder)
	byID := map[int]*recordedExchange{}
	for _, k := range t.exchanges {
		byID[k.ID] = k
	}
	sources := map[lang.Slot]correlator.Location{}
	for _, v := range echoes.Values {
		r := extractor{slot: t.scope.Optional(v.Name)}
		if p, err := lang.ParsePath(v.Source.Path); err == nil {
			r.paths = append(r.paths, p)
		}
		sources[r.slot] = v.Source
		if k := byID[v.Source.Exchange]; v.Source.Message == 0 {
			k.extractors = append(k.extractors, r)
		} else if p := k.stream.getClientMessage(v.Source.Message); p != nil {
			p.extractors = append(p.extractors, r)
		}
	}
	for _, edit := range echoes.Edits {
		path, err := lang.ParsePath(edit.Path)
		value, templateErr := t.scope.Template(edit.Template)
		k := byID[edit.Exchange]
		a := k.response
		if edit.Message != 0 {
			l := k.stream.getServerMessage(edit.Message)
			if l == nil || templateErr != nil {
				continue
			}
			a = l.response
			for _, slot := range value.Uses() {
				if source := sources[slot]; source.Exchange == k.ID {
					l.echoedSeq = max(l.echoedSeq, source.Message)
				}
			}
		}
		// An echo that cannot be compiled leaves the response as recorded.
		if a != nil && a.entity.Channel == k.ID && err == nil && templateErr == nil {
			a.filters = append(a.filters, filter.Filter{Path: path, Value: value})
		}
	}
}

func (t *Player) getVariant(a *recordedResponse, ctx *codecs.Context, origin string) *responseVariant {
	a.Lock()
	defer a.Unlock()
	if f := a.variants[origin]; f != nil {
		return f
	}
	if ctx == nil { // a request's context recycles its trees, which a variant retains
		ctx = t.Binder.NewContext()
		defer ctx.Close()
	}
	f := &responseVariant{entity: a.entity}
	if a.entity.Type == "" {
		e := *a.entity
		e.Header, f.entity = refreshHeaders(e.Header, time.Since(a.sent), origin), &e
	}
	options := filter.Options{Origins: t.newOriginMap(origin)}
	if !a.body.Loaded() {
		options.Large = a.body
	}
	if len(a.filters) > 0 || options.Origins != nil {
		if f.splices, _ = filter.Compile(ctx, f.entity, a.filters, options); len(a.filters) == 0 {
			f = &responseVariant{entity: f.resolve(ctx, new(lang.Env))}
		}
	}
	if a.variants == nil || len(a.variants) >= maxVariants {
		a.variants = map[string]*responseVariant{}
	}
	a.variants[origin] = f
	return f
}

func (f *responseVariant) resolve(ctx *codecs.Context, env *lang.Env) *codecs.Entity {
	if b := (&filter.Buffer{Context: ctx}); f.splices != nil && f.splices.Resolve(b, env) == nil {
		return b.Entity()
	}
	return f.entity
}

var (
	cookieExpiry = regexp.MustCompile(`(?i)(;\s*expires=)([^;]+)`)
	cookieDomain = regexp.MustCompile(`(?i);\s*domain=[^;]*`)
	cookieSecure = regexp.MustCompile(`(?i);\s*(secure|partitioned|samesite=none)\b`)
)

// refreshHeaders advances the dates in header by age, and adapts its cookies to origin.
func refreshHeaders(header session.Header, age time.Duration, origin string) session.Header {
	advanceDate := func(date string) string {
		t, err := http.ParseTime(strings.ReplaceAll(date, "-", " "))
		if err != nil || t.Year() < 2000 || age < time.Minute { // a date in the distant past means "expired"
			return date
		}
		return t.Add(age).Format(http.TimeFormat)
	}
	// These would make a browser bypass the mock, or refuse plain HTTP.
	if header = header.Without("Alt-Svc"); origin != "" {
		header = header.Without("Strict-Transport-Security")
	}
	for i, f := range header {
		switch {
		case f.Is("Date") || f.Is("Expires"):
			f.Value = advanceDate(f.Value)
		case f.Is("Set-Cookie"):
			if m := cookieExpiry.FindStringSubmatchIndex(f.Value); m != nil {
				f.Value = f.Value[:m[4]] + advanceDate(f.Value[m[4]:m[5]]) + f.Value[m[5]:]
			}
			if origin != "" {
				f.Value = cookieDomain.ReplaceAllString(f.Value, "")
			}
			if strings.HasPrefix(origin, "http:") && !strings.HasPrefix(f.Value, "__") {
				f.Value = cookieSecure.ReplaceAllString(f.Value, "")
			}
		}
		header[i] = f
	}
	return header
}

// renderResponse returns the response for this client.
func (q *Match) renderResponse() *serve.Response {
	k := q.exchange
	f := q.player.getVariant(k.response, nil, q.origin)
	e := f.entity
	if a := k.response; f.splices != nil || a.needsRewrite() || q.jsonpCallback != "" {
		q.clientState.Lock()
		// A concurrent request of the same client may have overwritten these values.
		extractFields(&q.clientState.env, k.extractors, q.in.Env.Request)
		e = f.resolve(q.in.Context, &q.clientState.env)
		bindings := q.clientState.listBindings(a)
		q.clientState.Unlock()
		e = q.rewriteEntity(e, a, bindings)
	}
	return q.newResponse(e)
}

func (q *Match) newResponse(e *codecs.Entity) *serve.Response {
	k := q.exchange
	r := &serve.Response{Status: e.Status, Header: q.echoCORSHeaders(serve.RemoveFraming(e.Header)), Body: e.Body, Trailer: k.Response.Trailer}
	if k.Response.Status == e.Status {
		r.Reason = k.Response.Reason
	}
	if length := k.Response.Header.Get("Content-Length"); length != "" && k.Request.Method == http.MethodHead {
		r.Header = r.Header.With("Content-Length", length)
	}
	if q.cookie != "" {
		r.Header = append(r.Header, session.Field{Name: "Set-Cookie", Value: q.cookie})
	}
	if q.differs != "" {
		r.Header = append(r.Header, session.Field{Name: "Reprise-Differs", Value: q.differs})
	}
	return r
}

// Respond sends the response when its send condition is satisfied.
func (q *Match) Respond() {
	k, call := q.exchange, q.call
	switch {
	case k.stream != nil:
		q.serveStream()
	case k.isAbandoned():
		<-call.Context().Done()
	case !q.waitUntilDue():
		call.Abort(false)
	case k.response == nil:
		call.SendText(http.StatusBadGateway, "reprise mock: the recorded server failed here: "+k.Failure.Cause)
	case !q.sendConstantResponse():
		q.sendResponse(q.renderResponse())
	}
}

// sendConstantResponse is the fast path for a response that is the same for every request. It
// reports whether it applies.
func (q *Match) sendConstantResponse() bool {
	k, a, header := q.exchange, q.exchange.response, q.call.Header
	if len(a.filters) > 0 || a.hasJWT || a.isKeySet || k.echoesOrigin || q.cookie != "" || q.differs != "" || q.jsonpCallback != "" ||
		!a.body.Loaded() || a.body.Truncated || a.entity.Channel != k.ID || header.Get("If-None-Match") != "" || header.Get("If-Modified-Since") != "" {
		return false
	}
	if len(a.clientTokens) > 0 {
		q.clientState.Lock()
		bindings := q.clientState.listBindings(a)
		q.clientState.Unlock()
		if len(bindings) > 0 {
			return false
		}
	}
	variant := q.player.getVariant(a, nil, q.origin)
	r := variant.serialized.Load()
	if r == nil {
		r = q.newResponse(variant.entity).Prepare()
		variant.serialized.Store(r)
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !acceptsEncoding(header, encoding) {
		return false
	}
	q.call.Send(r)
	return true
}

// waitUntilDue waits for the response's cause, and returns false if the client disconnects.
func (q *Match) waitUntilDue() bool {
	k := q.exchange
	if !q.player.Latency && !k.group.isLongPoll {
		return true
	}
	start := time.Now()
	if !q.clientState.waitForCondition(q.call.Context, &k.sendCondition) {
		return false
	}
	// A long poll without a cause, or a repeated one, lasts its recorded duration, because the client
	// would poll again immediately.
	if wait := streams.GetHoldDuration(k.Exchange); q.player.Latency || k.group.isLongPoll && (q.isRepeat || wait >= streams.MinTimerDelay && k.sendCondition.timeout != MaxHold) {
		return serve.Sleep(q.call.Context(), wait-time.Since(start))
	}
	return true
}

func (q *Match) sendResponse(r *serve.Response) {
	call, body := q.call, q.exchange.response.body
	if r.Status == http.StatusOK && session.IsSafe(call.Method) && isNotModified(call.Header, r.Header) && len(q.exchange.response.filters) == 0 && !q.exchange.response.needsRewrite() {
		r.Status, r.Reason, r.Body = http.StatusNotModified, "", nil
		call.Send(r)
		return
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && body.Loaded() && !acceptsEncoding(call.Header, encoding) {
		if plain, err := codecs.Inflate(encoding, r.Body); err == nil {
			r.Body, r.Header = plain, r.Header.Without("Content-Encoding")
		}
	}
	if body.Loaded() && !body.Truncated || wire.IsBodiless(call.Method, r.Status) {
		call.Send(r)
		return
	}
	length := body.Size
	if body.Truncated {
		length = -1
	}
	call.Start(r, length)
	content, err := body.Open()
	if err == nil {
		defer content.Close()
		_, err = io.Copy(call, content)
	}
	if err != nil || body.Truncated {
		call.Abort(false)
	}
}

// isNotModified reports whether a conditional request matches the response's validators.
func isNotModified(request, response session.Header) bool {
	if tags := request.Get("If-None-Match"); tags != "" {
		tag := strings.TrimPrefix(response.Get("ETag"), "W/")
		return tag != "" && wire.HasToken(strings.ReplaceAll(tags, "W/", ""), tag)
	}
	since := request.Get("If-Modified-Since")
	return since != "" && since == response.Get("Last-Modified")
}

func acceptsEncoding(request session.Header, encoding string) bool {
	for offer := range strings.SplitSeq(request.Get("Accept-Encoding"), ",") {
		name, weight, _ := strings.Cut(offer, ";")
		if name = strings.TrimSpace(name); (strings.EqualFold(name, encoding) || name == "*") && strings.TrimSpace(weight) != "q=0" {
			return true
		}
	}
	return false
}

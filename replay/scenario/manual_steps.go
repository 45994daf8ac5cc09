package scenario

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

// A manually written step gets an empty exchange or message, with its content as edits, so that it
// is replayed like a recorded one.

var urlParts = regexp.MustCompile(`(?s)^(?:([A-Za-z]+)://[^/?#]*)?(.*)$`)

func (s *Scenario) bindRequest(step *Step, id int) error {
	r := step.Request
	parts := urlParts.FindStringSubmatch(r.URL)
	scheme, target := strings.ToLower(parts[1]), parts[2]
	origin := strings.TrimSuffix(r.URL, target)
	if origin == "" && s.Main == "" && len(s.Targets) == 1 {
		for recorded := range s.Targets {
			s.Main = recorded
		}
	}
	switch {
	case strings.Contains(origin, "{{"):
		return r.Pos.Errorf("the origin of a url cannot be a template; map it with targets or --target")
	case origin == "" && (s.Main == "" || !strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "{{")):
		return r.Pos.Errorf("%s needs an origin, as in https://shop.test/orders", r.URL)
	}
	origin, err := filter.ParseOrigin(cmp.Or(origin, s.Main))
	if _, framingErr := wire.ParseFraming(r.Framing); cmp.Or(err, framingErr) != nil {
		return r.Pos.Errorf("%w", cmp.Or(err, framingErr))
	}
	s.Main = cmp.Or(s.Main, origin)
	step.RecordedExchange = &session.Exchange{ID: id, Kind: session.HTTP, Origin: origin, Framing: r.Framing}
	if scheme == "tcp" || scheme == "tls" {
		step.RecordedExchange.Kind, step.RecordedExchange.Name = session.TCP, strings.ToUpper(scheme)+" "+strings.TrimPrefix(origin, scheme+"://")
		return nil
	}
	if parts[1] != "" && !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	method := "GET"
	if r.Body != nil {
		method = "POST"
	}
	literalPrefix, _, _ := strings.Cut(target, "{{")
	route, _, _ := strings.Cut(target, "?")
	request := &step.RecordedExchange.Request
	*request = session.Request{Method: strings.ToUpper(cmp.Or(r.Method, method)), Target: cmp.Or(literalPrefix, "/"), Proto: "HTTP/1.1"}
	if !httpguts.ValidHeaderFieldName(request.Method) {
		return r.Pos.Errorf("invalid HTTP method %q: expected a token such as GET", r.Method)
	}
	if step.RecordedExchange.Name = request.Method + " " + route; scheme == "ws" || scheme == "wss" {
		step.RecordedExchange.Kind, step.RecordedExchange.Name = session.WebSocket, "WS "+route
	}
	content := Pairs{{Pos: r.Pos, Key: "request/url", Value: target, implied: true}}
	for _, h := range r.Headers {
		// The headers that determine how to decode a body or a stream must be known before sending.
		if strings.Contains(h.Value, "{{") || !httpguts.ValidHeaderFieldName(h.Key) || !httpguts.ValidHeaderFieldValue(h.Value) {
			content = append(content, convertHeaders(Pairs{h})...)
		} else {
			request.Header = append(request.Header, session.Field{Name: h.Key, Value: h.Value})
		}
	}
	if strings.Contains(request.Header.Get("Accept"), "text/event-stream") {
		step.RecordedExchange.Kind = session.SSE
	}
	if r.Body != nil {
		if media := inferMediaType(*r.Body); media != "" && request.Header.MediaType() == "" {
			request.Header = request.Header.With("Content-Type", media)
		}
		content = append(content, Pair{Pos: r.Pos, Key: "request/text", Value: *r.Body, implied: true})
	}
	step.Set = slices.Concat(content, step.Set)
	return nil
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\[\s*["\[\]{\d-]|\{\s*["}])`)
	xmlStart  = regexp.MustCompile(`^\s*<[?\pL]`)
	formStart = regexp.MustCompile(`^[\w.%\[\]-]+=`)
)

func inferMediaType(body string) string {
	switch {
	case jsonStart.MatchString(body):
		return "application/json"
	case xmlStart.MatchString(body):
		return "application/xml"
	case formStart.MatchString(body):
		return "application/x-www-form-urlencoded"
	}
	return ""
}

// convertHeaders converts headers to the paths and values that a step sets.
func convertHeaders(headers Pairs) (set Pairs) {
	for _, h := range headers {
		step := codecs.FormatXPathStep(h.Key)
		if step != h.Key {
			step = codecs.FormatXPathStep(strings.ToLower(h.Key))
		}
		set = append(set, Pair{Pos: h.Pos, Key: "request/header/" + step, Value: h.Value, implied: true})
	}
	return set
}

func bindMessage(step *Step) {
	step.RecordedMessage = &session.Message{From: session.Client, Type: session.Text, Name: "send"}
	if step.RecordedExchange.Kind != session.WebSocket {
		step.RecordedMessage.Type = session.Binary
	}
	step.Set = slices.Concat(Pairs{{Pos: step.KeyPos("message"), Key: "message/text", Value: *step.Message, implied: true}}, step.Set)
}

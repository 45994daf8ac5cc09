package har

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// convertEntry returns nil for an entry that is not a request to a server.
func (r *reader) convertEntry(e *entry) (*session.Exchange, error) {
	x := &session.Exchange{Kind: session.HTTP}
	if e.Extension != nil {
		x.Kind, x.Framing = cmp.Or(e.Extension.Kind, session.HTTP), e.Extension.Framing
	}
	if e.Comment != "" && e.Extension != nil {
		x.Notes = strings.Split(string(e.Comment), "\n")
	}
	if x.Kind == session.TCP {
		x.Origin = e.Request.URL
	} else if isHTTP, err := e.convertRequest(x); !isHTTP || err != nil {
		return nil, err
	}
	var err error
	if x.Start, err = parseTime(e.Started); err != nil {
		if r.lastStart.IsZero() {
			return nil, err
		}
		r.addIgnoredPart(err.Error())
		x.Start = r.lastStart
	}
	r.lastStart = x.Start
	for _, field := range slices.Concat(e.Request.Headers, e.Response.Headers) {
		if !strings.HasPrefix(field.Name, ":") && !httpguts.ValidHeaderFieldName(field.Name) {
			r.addIgnoredPart(fmt.Sprintf("invalid header name %.40q", field.Name))
		}
	}
	t := e.Timings
	x.Timing.Sent = t.Blocked.toDuration() + t.DNS.toDuration() + t.Connect.toDuration() + t.Send.toDuration()
	x.Timing.FirstByte = x.Timing.Sent + t.Wait.toDuration()
	x.Timing.End = max(e.Time.toDuration(), x.Timing.FirstByte+t.Receive.toDuration(), 1)
	if r.connectionIDs[e.Connection] == 0 {
		r.connectionIDs[e.Connection] = len(r.connectionIDs) + 1
	}
	x.Conn = r.connectionIDs[e.Connection]
	e.convertResponse(x)
	r.convertBodies(e, x)
	r.convertMessages(e, x)

	h := x.Request.Header
	r.isFromBrowser = r.isFromBrowser || e.Extension == nil && strings.HasPrefix(h.Get("User-Agent"), "Mozilla/")
	r.hasWrites = r.hasWrites || x.Request.Method != http.MethodGet && e.ResourceType != ""
	r.hasCredentials = r.hasCredentials || h.Get("Cookie") != "" || h.Get("Authorization") != "" ||
		x.Response != nil && x.Response.Header.Get("Set-Cookie") != ""
	return x, nil
}

func parseTime(text string) (time.Time, error) {
	iso := strings.ToUpper(strings.Replace(strings.TrimSpace(text), " ", "T", 1))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, iso); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("invalid startedDateTime %.40q: expected a time such as 2027-01-31T15:04:05.000Z", text)
}

var schemes = map[string]struct{ name, port string }{
	"http": {"http", ":80"}, "ws": {"http", ":80"}, "https": {"https", ":443"}, "wss": {"https", ":443"},
}

// convertRequest preserves the escaping of the target, which net/url would not.
func (e *entry) convertRequest(x *session.Exchange) (isHTTP bool, err error) {
	q := &e.Request
	address, _, _ := strings.Cut(strings.TrimSpace(q.URL), "#")
	name, rest, hasScheme := strings.Cut(address, ":")
	scheme, isHTTP := schemes[strings.ToLower(name)]
	rest, hasHost := strings.CutPrefix(rest, "//")
	method := q.Method
	if e.Extension == nil {
		method = strings.ToUpper(method)
	}
	if method == "" && strings.HasPrefix(strings.ToLower(name), "ws") {
		method = http.MethodGet
	}
	if hasScheme && !isHTTP || method == http.MethodConnect {
		return false, nil
	}
	end := strings.IndexAny(rest+"/", "/?")
	at := strings.LastIndexByte(rest[:end], '@')
	host, target := strings.ToLower(rest[at+1:end]), "/"+strings.TrimPrefix(rest[end:], "/")
	if !hasHost || host == "" || strings.ContainsFunc(host, isSpaceOrControl) {
		return false, fmt.Errorf("the url %.80q has no host", q.URL)
	}
	if !httpguts.ValidHeaderFieldName(method) {
		return false, fmt.Errorf("invalid method %.40q", q.Method)
	}
	if !strings.Contains(target, "?") && len(q.Query) > 0 {
		var params []param
		for _, p := range q.Query {
			params = append(params, param{Name: p.Name, Value: p.Value})
		}
		target += "?" + string(encodeQuery(params, url.QueryEscape))
	}
	x.Origin = scheme.name + "://" + strings.TrimSuffix(host, scheme.port)
	x.Request = session.Request{
		Method: method, Target: escapeTarget(target), Proto: normalizeProtocol(q.Proto),
		Header: q.Headers.toHeader(), Trailer: q.Trailers.toHeader(),
	}
	if e.Extension != nil {
		return true, nil
	}
	var cookies []string
	for _, c := range q.Cookies {
		cookies = append(cookies, c.Name+"="+string(c.Value))
	}
	addIfAbsent(&x.Request.Header, "Cookie", strings.Join(cookies, "; "))
	if user, err := url.PathUnescape(rest[:max(at, 0)]); user != "" && err == nil {
		addIfAbsent(&x.Request.Header, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user)))
	}
	return true, nil
}

func isSpaceOrControl(r rune) bool { return r <= ' ' || r == 0x7f }

// escapeTarget escapes the bytes that are invalid in a request line or in JSON.
func escapeTarget(target string) string {
	if !strings.ContainsFunc(target, isSpaceOrControl) && utf8.ValidString(target) {
		return target
	}
	var escaped strings.Builder
	for _, c := range []byte(target) {
		if c <= ' ' || c >= 0x7f {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

// addIfAbsent adds a field that a tool stored outside the header list, unless h has it.
func addIfAbsent(h *session.Header, name, value string) {
	if _, ok := h.Lookup(name); !ok && value != "" {
		*h = append(*h, pairs{{Name: name, Value: text(value)}}.toHeader()...)
	}
}

func normalizeProtocol(version string) string {
	switch strings.TrimPrefix(strings.ToLower(version), "http/") {
	case "1.0":
		return "HTTP/1.0"
	case "2", "2.0", "h2", "3", "3.0", "h3":
		return "HTTP/2.0"
	}
	return "HTTP/1.1"
}

// toHeader drops pseudo-headers, and splits the values that Firefox joins with line feeds.
func (list pairs) toHeader() (h session.Header) {
	for _, p := range list {
		name, value := p.Name, cmp.Or(string(p.Bytes), string(p.Value))
		if name == ":authority" && !slices.ContainsFunc(list, func(p pair) bool { return strings.EqualFold(p.Name, "host") }) {
			name = "host"
		}
		if httpguts.ValidHeaderFieldName(name) {
			for line := range strings.SplitSeq(value, "\n") {
				h = append(h, session.Field{Name: name, Value: strings.ReplaceAll(line, "\r", "")})
			}
		}
	}
	return h
}

func (e *entry) convertResponse(x *session.Exchange) {
	a := &e.Response
	cause, hasResponse := string(cmp.Or(a.Error, a.Failure)), a.Status >= 100 && a.Status <= 999
	switch {
	case e.Extension != nil && e.Extension.FailedBy != "":
		x.Failure = &session.Failure{By: e.Extension.FailedBy, Cause: cause}
	case e.Extension != nil || hasResponse:
	case cause == "" || strings.Contains(cause, "ABORT") || strings.Contains(cause, "BLOCKED"):
		x.Failure = &session.Failure{By: session.Client, Cause: cmp.Or(cause, "the HAR has no response")}
	default:
		x.Failure = &session.Failure{By: session.Server, Cause: cause}
	}
	if !hasResponse {
		x.Timing.FirstByte = 0
		return
	}
	x.Response = &session.Response{
		Proto: normalizeProtocol(a.Proto), Status: int(a.Status), Reason: strings.Join(strings.Fields(a.Reason), " "),
		Header: a.Headers.toHeader(), Trailer: a.Trailers.toHeader(),
	}
	if e.Extension != nil {
		return
	}
	var cookies []string
	for _, c := range a.Cookies {
		cookies = append(cookies, c.Name+"="+string(c.Value)+"; Path="+string(cmp.Or(c.Path, "/")))
	}
	addIfAbsent(&x.Response.Header, "Set-Cookie", strings.Join(cookies, "\n"))
	if x.Response.Status/100 == 3 {
		addIfAbsent(&x.Response.Header, "Location", string(a.Redirect))
	}
	if a.Status == http.StatusSwitchingProtocols && strings.EqualFold(x.Response.Header.Get("Upgrade"), "websocket") || e.Frames != nil {
		x.Kind = session.WebSocket
	}
}

func (r *reader) convertMessages(e *entry, x *session.Exchange) {
	list := e.Frames
	if e.Extension != nil {
		list = append(list, e.Extension.Messages...)
	} else if x.Response != nil && x.Response.Status == http.StatusOK && x.Response.Header.MediaType() == "text/event-stream" {
		splitEvents(x)
		if x.Messages == nil {
			list = convertEvents(e.Events)
		}
	}
	for _, m := range list {
		out := session.Message{Seq: len(x.Messages) + 1, From: session.Server, At: time.UnixMicro(int64(math.Round(float64(m.Time) * 1e6)))}
		for kind, opcode := range opcodes {
			if opcode == m.Opcode {
				out.Type = kind
			}
		}
		if out.Type == "" {
			r.addIgnoredPart(fmt.Sprintf("a message has opcode %d: %.60q", m.Opcode, m.Data)) // Chrome lists errors so
			continue
		}
		if m.Type == "send" {
			out.From = session.Client
		}
		data := []byte(m.Data)
		if out.Type != session.Text || m.Encoding != "" {
			var err error
			if data, err = base64.StdEncoding.DecodeString(m.Data); err != nil {
				r.addIgnoredPart(fmt.Sprintf("message %d: %v", out.Seq, err))
				continue
			}
		}
		out.Body = session.NewBody(data)
		x.Messages, x.Timing.End = append(x.Messages, out), max(x.Timing.End, out.At.Sub(x.Start))
	}
}

// convertEvents formats the events that Chrome lists instead of the body of an event stream.
func convertEvents(events []serverEvent) (messages []message) {
	for _, event := range events {
		var fields string
		if event.Name != "" && event.Name != "message" {
			fields = "event: " + event.Name + "\n"
		}
		if event.ID != "" {
			fields += "id: " + event.ID + "\n"
		}
		fields += "data: " + strings.ReplaceAll(event.Data, "\n", "\ndata: ") + "\n\n"
		messages = append(messages, message{Time: event.Time, Opcode: opcodes[session.Text], Data: fields})
	}
	return messages
}

// splitEvents converts the response body to messages. An incomplete last event remains in the body.
func splitEvents(x *session.Exchange) {
	events := wire.Splitter{Framing: wire.SSE}
	rest := x.Response.Body.Data
	events.Add(rest)
	x.Kind, x.Response.Body, x.Response.Header = session.SSE, session.Body{}, x.Response.Header.Without("Content-Length")
	for event, _ := events.Next(); event != nil; event, _ = events.Next() {
		x.Messages = append(x.Messages, session.Message{
			Seq: len(x.Messages) + 1, From: session.Server, Type: session.Text,
			At: x.Start.Add(x.Timing.FirstByte), Body: session.NewBody(slices.Clone(event)),
		})
		rest = rest[min(len(event), len(rest)):]
	}
	if len(rest) > 0 {
		x.Response.Body = session.NewBody(rest)
	}
}

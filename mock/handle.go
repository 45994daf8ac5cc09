package mock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/internal/playback"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/mock/state"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

// A worker contains the buffers for handling requests, reused across the requests of a connection.
type worker struct {
	input           match.Input
	match           playback.Match
	buffer          filter.Buffer
	response        serve.Response
	key, number     []byte
	transaction     stateTransaction
	transactionFunc state.Change  // the method value of runTransaction, allocated once
	rejectedByState *compiledRule // the first rule that matched except for its state condition
}

func newWorker(ctx *codecs.Context) *worker {
	w := new(worker)
	w.input.Context, w.buffer.Context, w.transactionFunc = ctx, ctx, w.runTransaction
	return w
}

func (s *Server) handle(call *serve.Call) {
	defer func() {
		if failure := recover(); failure != nil {
			s.logf("%s: %v", s.describeRequest(call), failure)
			call.Abort(true)
		}
	}()
	if strings.HasPrefix(call.Target, adminPrefix) && (!call.Proxied || call.Host == s.addr) {
		call.Delegate(s.admin)
		return
	}
	if isDNSRebinding(call) && !s.options.AllowRemote && !slices.Contains(s.Origins(), call.Origin) {
		call.SendText(http.StatusForbidden, "reprise mock: a browser must address this mock by IP address or as localhost, unless it runs with --allow-remote")
		return
	}
	w, _ := call.Scratch.(*worker)
	if w == nil {
		w = newWorker(s.options.Binder.NewContext())
		call.Scratch = w
		call.OnEnd(w.input.Context.Close)
	}
	e := s.rules.getSnapshot()
	// A streaming call needs a response before its body ends, so the body is buffered only if a rule
	// has its path.
	if call.Stream != nil && slices.ContainsFunc(e.rules, func(c *compiledRule) bool { return c.Request.Path == call.Target }) {
		if call.ReadBody() != nil {
			call.Abort(true)
			return
		}
	}
	if s.options.Redis != "" {
		call.Detach()
	}
	w.input.Context.Recycle()
	w.input.Reset(match.ConvertToUTF8(&call.Entity, e.charsets), match.Endpoints{Host: call.Host, Client: call.Conn.Client})
	c, err := w.selectRule(e, s.store)
	if c == nil {
		s.handleUnmatched(call, w, e)
		return
	}
	c.hits.Add(1)
	if c.isStatic && err == nil {
		s.journal.add(call, outcome{rule: c, status: c.constantResponse.Status})
		call.Send(c.constantResponse)
		return
	}
	s.respondWithRule(call, w, c, err)
}

// isDNSRebinding reports whether a browser addressed the port by a public host name. Anyone can
// point such a name at the mock, and pages of that origin could then read its responses.
func isDNSRebinding(call *serve.Call) bool {
	return !call.Proxied && !call.IsLocalHost && strings.HasPrefix(call.Header.Get("User-Agent"), "Mozilla/")
}

// renderRule renders the response and the callbacks of the selected rule.
func (w *worker) renderRule(c *compiledRule, err error) (_ *serve.Response, callbacks []pendingCallback, _ error) {
	if err == nil {
		err = c.loadError
	}
	for i := 0; i < len(c.callbacks) && err == nil; i++ {
		var d pendingCallback
		d, err = c.callbacks[i].render(w)
		callbacks = append(callbacks, d)
	}
	if err != nil || c.constantResponse != nil {
		return c.constantResponse, callbacks, err
	}
	return &w.response, callbacks, c.renderResponse(w)
}

func (s *Server) respondWithRule(call *serve.Call, w *worker, c *compiledRule, err error) {
	response, callbacks, err := w.renderRule(c, err)
	if err != nil {
		status := http.StatusInternalServerError
		if errors.Is(err, errState) {
			status = http.StatusServiceUnavailable
		} else if errors.Is(err, errUnsupported) {
			status = http.StatusNotImplemented
		} else {
			s.logf("%s: rule %q failed; the response contains the error", s.describeRequest(call), c.label)
		}
		s.journal.add(call, outcome{rule: c, status: status})
		call.SendText(status, fmt.Sprintf("reprise mock: rule %q: %v", c.label, err))
		return
	}
	r, status := &c.Response, response.Status
	if r.Fault != "" || r.Forward != "" {
		status = 0
	}
	s.journal.add(call, outcome{rule: c, status: status})
	if r.Delay.Max > 0 {
		call.Detach()
	}
	if !serve.Sleep(s.ctx, r.Delay.Sample()) {
		return
	}
	if r.Fault == rule.Hang {
		s.scheduleCallbacks(c, callbacks, nil)
		callbacks = nil
	}
	switch {
	case r.Fault != "":
		injectFault(call, r.Fault, response)
	case r.Forward != "":
		s.forwardByRule(call, w, c, response.Header)
	case r.Dribble != nil:
		dribbleResponse(call, response, r.Dribble)
	default:
		call.Send(response)
	}
	s.scheduleCallbacks(c, callbacks, nil)
}

func dribbleResponse(call *serve.Call, response *serve.Response, dribble *rule.Dribble) {
	body := response.Body
	chunkCount := min(dribble.Chunks, len(body))
	call.Start(response, int64(len(body)))
	for i := range chunkCount {
		if !serve.Sleep(call.Context(), time.Duration(dribble.Duration)/time.Duration(chunkCount)) {
			call.Abort(false)
			return
		}
		_, _ = call.Write(body[i*len(body)/chunkCount : (i+1)*len(body)/chunkCount]) // a failure cancels the context
	}
}

func injectFault(call *serve.Call, fault rule.Fault, response *serve.Response) {
	switch fault {
	case rule.Hang:
		<-call.Context().Done()
	case rule.Cut:
		call.Start(response, int64(max(len(response.Body), 1)))
		_, _ = call.Write(response.Body[:len(response.Body)/2]) // the connection is aborted regardless
	case rule.Garbage:
		if call.RawHeaders != "" { // an HTTP/2 stream cannot carry invalid bytes
			_, _ = call.Conn.Write(generateGarbage())
		}
	}
	call.Abort(fault == rule.Reset)
}

func generateGarbage() []byte { return []byte("\x00\xff" + rand.Text() + "\r\n\r\n") }

// handleUnmatched handles a request that no rule matches.
func (s *Server) handleUnmatched(call *serve.Call, w *worker, e *ruleSnapshot) {
	var nearest *Miss
	converted, endpoints := w.input.Entity, match.Endpoints{Host: call.Host, Client: call.Conn.Client}
	if converted != &call.Entity { // recorded requests are compared in their original charset
		w.input.Reset(&call.Entity, endpoints)
	}
	for _, t := range s.listPlayers() {
		found := &w.match
		miss := t.Find(found, call, &w.input)
		if miss == nil {
			s.journal.add(call, outcome{responder: found.Label(), status: found.Status()})
			found.Respond()
			return
		}
		nearest = chooseNearerMiss(nearest, s.newMiss(miss.Nearest, miss.Difference))
	}
	call.Detach()
	if response, err := s.callPlugins(call); response != nil || err != nil {
		if err != nil {
			call.SendText(http.StatusInternalServerError, "reprise mock: "+err.Error())
		} else {
			call.Send(response)
		}
		return
	}
	if handler := s.options.Handler; handler != nil {
		s.journal.add(call, outcome{responder: "the handler"})
		call.Delegate(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Host == "" && call.Proxied {
				r.URL.Scheme, r.URL.Host, _ = strings.Cut(call.Origin, "://")
			}
			handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), stateKey{}, s.store)))
		}))
		return
	}
	if s.serveKeySet(call) || s.serveStaticFile(call) || s.passThrough(call) {
		return
	}
	w.input.Reset(converted, endpoints)
	nearest = combineMisses(s.findNearestRule(w, e), nearest)
	s.journal.add(call, outcome{status: http.StatusNotFound, miss: nearest})
	s.logMiss(s.describeRequest(call), nearest)
	call.SendText(http.StatusNotFound, "reprise mock: nothing matches "+s.describeRequest(call)+"\n"+nearest.String())
}

// serveKeySet serves the keys that verify a recording's JWTs, and reports whether call requests them.
func (s *Server) serveKeySet(call *serve.Call) bool {
	for _, t := range s.listPlayers() {
		if call.Method == http.MethodGet && t.IsKeySetPath(call.Path()) && t.KeySet() != nil {
			s.journal.add(call, outcome{responder: "the key set", status: http.StatusOK})
			header := session.Header{{Name: "Content-Type", Value: "application/json"}, {Name: "Access-Control-Allow-Origin", Value: "*"}}
			call.Send(&serve.Response{Status: http.StatusOK, Header: header, Body: t.KeySet()})
			return true
		}
	}
	return false
}

// isAllowedOrigin reports whether pages of origin may read recorded responses. A public site may
// not, because the recording can contain secrets.
func (s *Server) isAllowedOrigin(origin string) bool {
	parsed, err := netio.ParseOrigin(origin)
	if ip := net.ParseIP(parsed.Host); ip != nil && !s.options.AllowRemote {
		return ip.IsLoopback() || ip.IsPrivate()
	}
	return err == nil && strings.Contains(origin, "://") && (s.options.AllowRemote || serve.IsLocalHostName(parsed.Host))
}

func (s *Server) findRawHandler(conn *serve.Conn) *serve.RawHandler {
	for _, t := range s.listPlayers() {
		if raw := t.FindRawHandler(conn); raw != nil {
			return raw
		}
	}
	return nil
}

// describeRequest formats a request without its query, which may contain secrets.
func (s *Server) describeRequest(call *serve.Call) string {
	if call.Kind == session.TCP {
		return "a message to " + call.Origin
	}
	return fmt.Sprintf("%s %s%.200s", call.Method, call.Origin, s.scrubTarget(call.Path()))
}

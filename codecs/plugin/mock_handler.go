package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// State atomically updates the values that a mock stores under key. change returns nil to leave
// them unchanged, and may be called more than once.
type State func(key string, change func(old map[string]string) map[string]string) error

// HandlesRequests reports whether the plug-in responds to a mock's requests.
func (p *Plugin) HandlesRequests() bool { return p.description.Answers }

// A Response is a plug-in's response to a mock's request. It has no body framing headers.
type Response struct {
	session.Response
	Delay time.Duration // for which the mock waits before it sends the response
}

// HandleRequest passes a request from the IP address client to the plug-in, which may read and update the
// state before it replies. The response is nil if the plug-in declines the request.
func (p *Plugin) HandleRequest(ctx context.Context, request *codecs.Entity, client string, state State) (*Response, error) {
	request, err := request.Inflated()
	if err != nil {
		return nil, err
	}
	w := p.acquire(len(p.workers))
	defer p.release(w)
	r, err := p.call(w, &call{Op: "answer", Client: client, Entity: newEntity(request), Body: ensureNonNil(request.Body)},
		func(*process) error { return ctx.Err() }, state.serve)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Name(), err)
	}
	if r.Pass {
		return nil, nil
	}
	response := &Response{Delay: time.Duration(r.DelayMillis * float64(time.Millisecond))}
	response.Response = session.Response{Proto: "HTTP/1.1", Status: cmp.Or(r.Status, http.StatusOK), Body: session.NewBody(r.Body)}
	if response.Status < 200 || response.Status > 599 {
		return nil, fmt.Errorf("%s: invalid status %d: expected 200 to 599", p.Name(), r.Status)
	}
	for _, f := range r.Header {
		if !httpguts.ValidHeaderFieldName(f[0]) || !httpguts.ValidHeaderFieldValue(f[1]) {
			return nil, fmt.Errorf("%s: the header %q has a character that HTTP does not allow", p.Name(), f[0])
		}
		response.Header = append(response.Header, session.Field{Name: f[0], Value: f[1]})
	}
	response.Reason, response.Header = http.StatusText(response.Status), response.Header.Without("Content-Length", "Transfer-Encoding")
	return response, nil
}

// A stateReply is the reply to "get" or "set", with the key's resulting values.
type stateReply struct {
	OK     bool              `json:"ok"`
	Values map[string]string `json:"values"`
	Error  string            `json:"error,omitzero"`
}

func (s State) serve(request *reply) (result stateReply) {
	if request.Op != "get" && request.Op != "set" {
		return stateReply{Error: fmt.Sprintf(`%q is not "get" or "set"`, request.Op)}
	}
	err := s(request.Key, func(old map[string]string) map[string]string {
		result = stateReply{OK: request.If == nil || maps.Equal(request.If, old), Values: map[string]string{}}
		if request.Op == "get" || !result.OK {
			maps.Copy(result.Values, old)
			return nil
		}
		maps.Copy(result.Values, request.Values)
		return result.Values
	})
	if err != nil {
		return stateReply{Error: err.Error()}
	}
	return result
}

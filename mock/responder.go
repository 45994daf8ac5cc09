package mock

import (
	"cmp"
	"errors"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/session"
)

// A Responder renders the response of one rule without a server. It is safe for concurrent use.
type Responder struct{ rule compiledRule }

// NewResponder compiles a request pattern and its response. Body files are read from dir. The
// response's delay, fault and forwarding are left to the caller.
func NewResponder(ctx *codecs.Context, request rule.Request, response rule.Response, dir string) (*Responder, error) {
	r := &Responder{rule: compiledRule{Rule: rule.Rule{Request: request, Response: response}, trusted: true}}
	server := &Server{options: Options{Dir: dir, Binder: ctx.Binder()}}
	return r, server.compileRule(&r.rule, ctx, new(ruleEdit))
}

// Respond renders the response to a request that matches the pattern.
func (r *Responder) Respond(ctx *codecs.Context, request *codecs.Entity) (*session.Response, error) {
	w := newWorker(ctx)
	w.input.Reset(request, match.Endpoints{Host: request.Header.Get("Host")})
	isMatch, err := w.matchRule(&r.rule)
	if !isMatch {
		return nil, cmp.Or(err, errors.New("the request does not match the rule"))
	}
	response, _, err := w.renderRule(&r.rule, err)
	if err != nil {
		return nil, err
	}
	return &session.Response{
		Status: response.Status, Reason: response.Reason, Header: slices.Clone(response.Header), Body: session.NewBody(response.Body),
	}, nil
}

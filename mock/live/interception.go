package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing/iotest"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/mock/internal/match"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
)

var (
	connectionFaults = map[rule.Fault]proxy.Fault{rule.Reset: proxy.FaultReset, rule.Close: proxy.FaultClose, rule.Garbage: proxy.FaultGarbage}
	errCutFault      = errors.New("a rule truncated the response")
)

// An interception applies the matching rules to one exchange, in the order of the file.
type interception struct {
	interceptor *Interceptor
	candidates  []*compiledRule // those that match the request's headers
	addNote     func(string)

	request *codecs.Entity // as it was last edited
	matches []*ruleMatch
}

// A ruleMatch is a rule with the variables that its pattern captured from the request.
type ruleMatch struct {
	*compiledRule
	mu    sync.Mutex // guards input, which the two directions of a WebSocket share
	input match.Input
}

func (x *interception) noteAction(r *compiledRule, format string, args ...any) {
	x.addNote(r.label + ": " + fmt.Sprintf(format, args...))
}

func isGRPC(header session.Header) bool {
	return strings.HasPrefix(header.MediaType(), "application/grpc")
}

// NeedsRequestBody is false only for a gRPC call whose body no rule reads. It may be a stream that
// does not end before the response begins.
func (x *interception) NeedsRequestBody() bool {
	return !isGRPC(x.request.Header) || slices.ContainsFunc(x.candidates, func(r *compiledRule) bool { return r.needsBody[RequestPhase] })
}

func (x *interception) EditRequest(ctx context.Context, exchange *session.Exchange) (localResponse *proxy.Response, err error) {
	codecContext := x.interceptor.binder.NewContext()
	defer codecContext.Close()
	original := codecs.RequestOf(exchange)
	for _, r := range x.candidates {
		m := &ruleMatch{compiledRule: r, input: match.Input{Context: codecContext}}
		resetInput(&m.input, original, original.Header)
		if r.matcher.Match(&m.input) {
			x.matches = append(x.matches, m)
		}
	}
	x.request = original
	for _, m := range x.matches {
		x.request = x.applyFilters(m, RequestPhase, x.request)
		if m.needsBody[ResponsePhase] && session.IsSafe(x.request.Method) {
			x.removeCacheValidators(m)
		}
		if m.Forward != "" {
			x.noteAction(m.compiledRule, "forwarded from %s", x.request.Origin)
			x.request = withOrigin(x.request, m.forwardOrigin)
		}
		if x.request, err = x.holdAtBreakpoint(ctx, m, RequestPhase, x.request); err != nil {
			return nil, err
		}
		if m.responder != nil && localResponse == nil {
			response, err := m.responder.Respond(codecContext, original)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", m.label, err)
			}
			localResponse = &proxy.Response{Status: response.Status, Reason: response.Reason, Header: response.Header}
			localResponse.SetBody(response.Body.Data)
			x.noteAction(m.compiledRule, "responded locally")
		}
		if m.messageMatcher == nil {
			if err := x.simulateNetwork(ctx, m, len(x.request.Body)); err != nil {
				return nil, err
			}
		}
	}
	r := &exchange.Request
	exchange.Origin, r.Method, r.Target, r.Body = x.request.Origin, x.request.Method, x.request.Target, session.NewBody(x.request.Body)
	r.Header = restoreFraming(x.request.Header, original.Header)
	return localResponse, nil
}

// removeCacheValidators prevents a 304, after which the client would use a body that the rule never saw.
func (x *interception) removeCacheValidators(m *ruleMatch) {
	if header := x.request.Header.Without("If-None-Match", "If-Modified-Since"); len(header) < len(x.request.Header) {
		x.request = new(*x.request)
		x.request.Header = header
		x.noteAction(m.compiledRule, "removed the request's cache validators")
	}
}

func withOrigin(request *codecs.Entity, origin netio.Origin) *codecs.Entity {
	moved := *request
	moved.Origin, moved.Header = origin.String(), request.Header.With("Host", origin.Authority())
	return &moved
}

// restoreFraming returns header with the framing fields of original, which the proxy adjusts itself.
func restoreFraming(header, original session.Header) session.Header {
	for _, name := range []string{"Content-Length", "Transfer-Encoding"} {
		if value, ok := original.Lookup(name); ok {
			header = header.With(name, value)
		} else {
			header = header.Without(name)
		}
	}
	return header
}

// simulateNetwork applies a rule's delay, its bandwidth limit for size bytes, and any fault but cut.
func (x *interception) simulateNetwork(ctx context.Context, m *ruleMatch, size int) error {
	delay := m.Delay.Sample()
	if delay > 0 {
		x.noteAction(m.compiledRule, "delayed by %v", delay.Round(time.Millisecond))
	}
	if err := sleepContext(ctx, delay+m.Bandwidth.getTransferTime(size)); err != nil || m.Fault == "" {
		return err
	}
	x.noteAction(m.compiledRule, "injected the fault %s", m.Fault)
	if m.Fault == rule.Hang {
		<-ctx.Done()
		return ctx.Err()
	}
	if fault, ok := connectionFaults[m.Fault]; ok {
		return fault
	}
	return nil
}

func (x *interception) EditResponse(ctx context.Context, response *proxy.Response) error {
	codecContext := x.interceptor.binder.NewContext()
	defer codecContext.Close()
	entity := &codecs.Entity{
		Kind: session.HTTP, From: session.Server, Origin: x.request.Origin, Method: x.request.Method, Target: x.request.Target,
		Status: response.Status, Header: response.Header,
	}
	hasBody, err := x.bufferResponseBody(response, entity)
	if err != nil {
		return err
	}
	for _, m := range x.matches {
		m.input.Context = codecContext
		resetInput(&m.input, x.request, x.request.Header)
		m.input.Env.Response = lang.NewSubject(codecContext, entity)
		if !x.checkResponseCondition(m) {
			continue
		}
		entity = x.applyFilters(m, ResponsePhase, entity)
		if entity, err = x.holdAtBreakpoint(ctx, m, ResponsePhase, entity); err != nil {
			return err
		}
	}
	gainsBody := wire.IsBodiless(x.request.Method, response.Status) && !wire.IsBodiless(x.request.Method, entity.Status)
	if entity.Status != response.Status {
		response.Status, response.Reason = entity.Status, ""
	}
	response.Header = restoreFraming(entity.Header, response.Header)
	if hasBody || gainsBody || len(entity.Body) > 0 {
		response.SetBody(entity.Body)
	}
	for _, m := range x.matches {
		if m.Fault == rule.Cut {
			response.SetBody(slices.Grow(entity.Body, 1)[:max(len(entity.Body), 1)])
			response.Body = io.MultiReader(bytes.NewReader(entity.Body[:len(entity.Body)/2]), iotest.ErrReader(errCutFault))
		}
		if m.Bandwidth > 0 && m.messageMatcher == nil {
			response.Body = &throttledReader{ctx: ctx, source: response.Body, rate: m.Bandwidth}
			x.noteAction(m.compiledRule, "limited to %.0f bytes per second", m.Bandwidth)
		}
	}
	return nil
}

// bufferResponseBody reads the body into entity if a rule needs it, and reports whether it did.
func (x *interception) bufferResponseBody(response *proxy.Response, entity *codecs.Entity) (isBuffered bool, err error) {
	index := slices.IndexFunc(x.matches, func(m *ruleMatch) bool { return m.needsBody[ResponsePhase] || m.Fault == rule.Cut })
	if index < 0 || wire.IsBodiless(x.request.Method, response.Status) {
		return false, nil
	}
	if response.Header.MediaType() == "text/event-stream" {
		x.skipResponseBodyRules("an event stream has no complete body")
		return false, nil
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, proxy.MaxEditedBodySize+1))
	if len(data) > proxy.MaxEditedBodySize {
		response.Body = io.MultiReader(bytes.NewReader(data), response.Body)
		x.skipResponseBodyRules(fmt.Sprintf("the body exceeds %d MiB", proxy.MaxEditedBodySize>>20))
		return false, nil
	}
	entity.Body = data
	return true, err
}

func (x *interception) skipResponseBodyRules(reason string) {
	x.matches = slices.DeleteFunc(x.matches, func(m *ruleMatch) bool {
		needsBody := m.needsBody[ResponsePhase] || m.Fault == rule.Cut
		if needsBody {
			x.noteAction(m.compiledRule, "not applied to the response: %s", reason)
		}
		return needsBody
	})
}

func (x *interception) checkResponseCondition(m *ruleMatch) bool {
	if m.responseCondition == nil {
		return true
	}
	isTrue, err := m.responseCondition.Bool(&m.input.Env)
	if err != nil {
		x.noteAction(m.compiledRule, "whenResponse failed: %v", err)
	}
	return isTrue
}

func (x *interception) NeedsMessages() bool {
	return slices.ContainsFunc(x.matches, func(m *ruleMatch) bool { return m.messageMatcher != nil })
}

func (x *interception) EditMessage(ctx context.Context, message *session.Message) (err error) {
	codecContext := x.interceptor.binder.NewContext()
	defer codecContext.Close()
	entity := &codecs.Entity{
		Kind: session.WebSocket, From: message.From, Type: message.Type, Body: message.Body.Data,
		Origin: x.request.Origin, Method: x.request.Method, Target: x.request.Target, Header: x.request.Header, Handshake: x.request.Header,
	}
	for _, m := range x.matches {
		if m.messageMatcher == nil || cmp.Or(m.From, message.From) != message.From {
			continue
		}
		m.mu.Lock()
		m.input.Context = codecContext
		resetInput(&m.input, entity, x.request.Header)
		m.input.Env.Message = m.input.Env.Request
		isMatch := m.messageMatcher.Match(&m.input)
		if isMatch {
			entity = x.applyFilters(m, MessagePhase, entity)
		}
		m.mu.Unlock()
		if !isMatch {
			continue
		}
		if entity, err = x.holdAtBreakpoint(ctx, m, MessagePhase, entity); err != nil {
			return err
		}
		if err := x.simulateNetwork(ctx, m, len(entity.Body)); err != nil {
			return err
		}
	}
	message.Body = session.NewBody(entity.Body)
	return nil
}

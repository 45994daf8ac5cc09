package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/internal/zerocopy"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/transport"
	"github.com/reprise/reprise/session"
)

// runRequestStep executes a step that sends a request or opens a stream.
func (u *User) runRequestStep(step *compile.Step) {
	if step.Static && step.IsBackground {
		u.awaitConnectionSlot(step)
	}
	buffers := u.acquireBuffers()
	result, ok := u.renderRequest(step, buffers)
	if !ok {
		return
	}
	if step.IsCacheable && u.applyCache(step, buffers, result.Start) {
		u.skipStep(step, "cached")
		return
	}
	waiter, ok := u.registerWaiter(step, buffers)
	switch {
	case !ok:
	case step.IsBackground:
		u.startRequest(step, buffers, result, 0)
	case len(u.calls) > 0:
		// Events of the open streams must be handled during the request.
		u.awaitCall(u.startRequest(step, buffers, result, 0))
	default:
		u.roundTrip(step, buffers, &result)
	}
	if waiter != nil {
		u.awaitReply(step.Await, waiter, result.Start)
	}
}

// prepareEnvironment sets what the templates of a step read, and evaluates its assignments.
func (u *User) prepareEnvironment(step *compile.Step, now time.Time) error {
	u.env.Shift, u.env.SentAt, u.cookies.step = 0, now, step
	if !step.StartedAt.IsZero() {
		u.env.Shift = now.Sub(step.StartedAt)
	}
	if len(step.Assignments) == 0 {
		return nil
	}
	// Assignments precede the rendering of the request, but cookie() needs its origin and target.
	if !u.acquireBuffers().isRendered {
		u.env.SetOutgoing(u.codecs, unrenderedRequest{step})
	}
	u.cookies.targetOverride = zerocopy.ToBytes(step.Recorded.Request.Target)
	err := u.assignVariables(step.Assignments)
	u.cookies.targetOverride = nil
	return err
}

// An unrenderedRequest is what expressions read as the sent request before the step is rendered.
type unrenderedRequest struct{ step *compile.Step }

func (r unrenderedRequest) Origin() string           { return r.step.Origin.URL }
func (r unrenderedRequest) Target() []byte           { return zerocopy.ToBytes(r.step.Recorded.Request.Target) }
func (r unrenderedRequest) Recorded() *codecs.Entity { return r.step.Source.Entity() }
func (unrenderedRequest) Body() []byte               { return nil }
func (unrenderedRequest) Entity() *codecs.Entity     { return nil }
func (unrenderedRequest) Raw(string) (string, bool)  { return "", false }

// renderRequest fills buffers with the step's request. If it cannot, it reports the step and
// returns false. Every request passes through it before it is sent.
func (u *User) renderRequest(step *compile.Step, buffers *requestBuffers) (result Result, ok bool) {
	result.Start = time.Now()
	buffers.request = transport.Request{Origin: step.Origin.Origin, Start: result.Start, Timeout: step.Timeout, Keep: step.NeedsBody}
	err := u.prepareEnvironment(step, result.Start)
	if err == nil && step.Template != nil {
		buffers.rendered.Context, buffers.isRendered = u.codecs, true
		buffers.wire, err = step.Template.AppendHTTP1(buffers.wire[:0], &buffers.rendered, &u.env)
	}
	if err == nil && step == u.retryingStep {
		u.applyCorrectedTarget(step, buffers)
	}
	if err == nil && step.UsesDigest {
		err = u.applyDigest(step, buffers)
	}
	if err == nil {
		err = u.checkGuards(step)
	}
	if err != nil {
		if err = u.askQuestion(step, err); err == nil {
			return u.renderRequest(step, buffers)
		}
	}
	switch {
	case err != nil && step.IgnoresFailure:
		u.skipStep(step, "a value is missing, and the request failed in the recording too")
		return result, false
	case err != nil:
		u.failUnsentStep(step, u.newRenderFailure(step, err))
		return result, false
	case step.Template != nil:
		request, x := &buffers.request, step.Recorded
		request.Method, request.Wire, request.Large = step.Template.Method(), buffers.wire, step.Template.Large()
		if request.Method != string(buffers.rendered.Method()) {
			request.Method = string(buffers.rendered.Method())
		}
		request.HTTP2 = x.Request.Proto == "HTTP/2.0" && x.Kind != session.WebSocket || x.Kind == session.GRPC
		request.Clear = request.HTTP2 && (x.Kind == session.GRPC || strings.HasPrefix(x.Origin, "http:"))
		result.ID, result.Sent = buffers.rendered.UUID(), int64(len(buffers.wire))
		if request.Large != nil {
			result.Sent += request.Large.Size
		}
		u.canRestart = u.canRestart && session.IsSafe(request.Method)
	}
	u.observeSent(step)
	u.activateExpectations(step, result.Start)
	return result, true
}

// roundTrip sends a request on the calling goroutine, without allocating.
func (u *User) roundTrip(step *compile.Step, buffers *requestBuffers, result *Result) {
	err := u.client.Do(u.ctx, &buffers.request, &buffers.response)
	result.Duration = time.Since(result.Start)
	if err != nil {
		u.env.Response = nil // the request has released the memory of the previous response
		u.reportNoResponse(step, *result, err)
		return
	}
	buffers.entity = toEntity(step, buffers.request.Method, zerocopy.ToString(buffers.rendered.Target()), &buffers.response)
	result.Received = buffers.response.Size
	u.storeCookies(step, &buffers.entity, result.Start)
	u.processResponse(step, result, &buffers.entity, buffers.rendered.Entity)
}

func toEntity(step *compile.Step, method, target string, response *transport.Response) codecs.Entity {
	return codecs.Entity{
		Kind: step.Recorded.Kind, From: session.Server, Channel: step.Recorded.ID, Origin: step.Origin.URL, Method: method, Target: target,
		Status: response.Status, Header: response.Header, Trailer: response.Trailer, Body: response.Body,
	}
}

// startRequest sends the request in buffers concurrently, after delay.
func (u *User) startRequest(step *compile.Step, buffers *requestBuffers, result Result, delay time.Duration) *call {
	request := buffers.request
	request.Wire, request.Cancellable = slices.Clone(request.Wire), true
	c := &call{step: step, result: result, method: request.Method, wire: request.Wire}
	if step.Template != nil {
		c.target = string(buffers.rendered.Target())
	}
	if step.Channel == nil {
		if len(step.Rules) > 0 && step.IsBackground {
			c.rendered, u.buffers = &buffers.rendered, nil // the rules may read the request
		}
		for _, slot := range step.DefinedSlots {
			if !slices.Contains(step.UsedSlots, slot) {
				u.env.Unset(slot) // a stale value must not be used if no response arrives
			}
		}
	} else if !step.IsPoll() {
		c.stream = u.client.NewStream(step.Recorded.Kind, &request, step.Channel.Framing)
		u.setStreamCall(step.Channel, c)
		if u.canDeferStream(c) {
			u.deferStream(c)
		} else {
			u.startStream(c)
		}
		return c
	}
	if delay == 0 && !step.NotifiesWritten && u.tryStartAsync(c, &request) {
		return c
	}
	u.startCall(c, func(ctx context.Context) event {
		if delay > 0 {
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
		}
		if step.NotifiesWritten {
			request.Written = func() { c.postEvent(ctx, event{kind: writtenEvent}) }
		}
		buffers := bufferPool.Get().(*requestBuffers)
		return c.newResponseEvent(buffers, u.client.Do(ctx, &request, &buffers.response))
	})
	return c
}

// newResponseEvent returns the end event of a request whose response is in buffers, and takes them over.
func (c *call) newResponseEvent(buffers *requestBuffers, err error) event {
	if err != nil {
		buffers.release()
		return event{err: err}
	}
	buffers.entity = toEntity(c.step, c.method, c.target, &buffers.response)
	if c.step.IsBackground && !c.step.IsPoll() {
		return event{entity: &buffers.entity, size: buffers.response.Size, buffers: buffers}
	}
	// Later steps may read this response, so it must outlive the buffers.
	defer buffers.release()
	return event{entity: cloneEntity(&buffers.entity), size: buffers.response.Size}
}

// handleResponse processes the end of a request that ran concurrently.
func (u *User) handleResponse(c *call, e event) {
	step, result := c.step, &c.result
	result.Duration, result.Received = e.at.Sub(result.Start), e.size
	if e.err == nil {
		u.storeCookies(step, e.entity, e.at)
	}
	switch {
	case step.IsPoll():
		u.handlePollResponse(c, e)
	case e.err != nil:
		u.reportNoResponse(step, *result, e.err)
	default:
		u.env.SentAt = result.Start
		if c.rendered != nil {
			u.env.SetOutgoing(u.codecs, c.rendered)
		}
		u.processResponse(step, result, e.entity, c.parseRequest)
	}
}

// A browser's limits on concurrent requests to one origin.
const (
	maxConcurrentHTTP1 = 6
	maxConcurrentHTTP2 = 100
)

// awaitConnectionSlot waits until a browser would send another request for a static resource.
func (u *User) awaitConnectionSlot(step *compile.Step) {
	u.waitUntil(streams.Never, func() bool {
		freeSlots := maxConcurrentHTTP1
		if step.Origin.Multiplexes() {
			freeSlots = maxConcurrentHTTP2
		}
		for _, c := range u.calls {
			if c.step.Static && !c.step.IgnoresFailure && c.step.Origin == step.Origin {
				freeSlots--
			}
		}
		return freeSlots > 0
	})
}

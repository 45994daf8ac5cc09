package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/replay/internal/compile"
)

// registerWaiter registers the rendered step with its receiver, if it has one. On error it fails
// the step and returns false.
func (u *User) registerWaiter(step *compile.Step, buffers *requestBuffers) (waiter *correlator.Waiter, ok bool) {
	if step.Await == nil {
		return nil, true
	}
	r := u.run.receivers[step.Await.Receiver]
	err := errors.New("the receiver's correlator found no key in the request")
	if key, found := r.correlator.RequestKey(buffers.rendered.Entity(), u.codecs); found {
		waiter, err = r.waiters.Expect(key)
	}
	if err != nil {
		u.failUnsentStep(step, u.newFailure(step, CodeNoReplyKey, "not sent: "+err.Error()))
	}
	return waiter, err == nil
}

// awaitReply waits for the asynchronous reply to the step that was sent at start, unless that step failed.
func (u *User) awaitReply(await *compile.Await, waiter *correlator.Waiter, start time.Time) {
	if u.flow != proceed {
		waiter.Cancel()
		return
	}
	step := await.Step
	var reply correlator.Reply
	var err error
	if len(u.calls) == 0 {
		reply, err = waiter.Wait(u.ctx, step.Timeout)
	} else {
		// Events of the open streams must be handled during the wait.
		c := &call{step: step, isAuxiliary: true}
		u.startCall(c, func(ctx context.Context) event {
			reply, err := waiter.Wait(ctx, step.Timeout)
			return event{entity: reply.Entity, err: err}
		})
		if !u.awaitCall(c) {
			return
		}
		reply, err = correlator.Reply{Entity: c.response, At: time.Now()}, c.err
	}
	result := Result{Start: start, Duration: time.Since(start)}
	if err != nil {
		u.failStep(step, result, u.newFailure(step, CodeNoReply, fmt.Sprintf("receiver %s got no reply within %v", await.Receiver, step.Timeout)))
		return
	}
	result.Duration, result.Received, u.env.ReceivedAt = reply.At.Sub(start), int64(len(reply.Entity.Body)), reply.At
	target := &u.env.Message
	if reply.Entity.Type == "" {
		target = &u.env.Request
	}
	result.Failure = u.extractValues(step, step.Extractions, u.setSubject(target, u.codecs, reply.Entity, ""), nil)
	u.applyRules(step, &result)
}

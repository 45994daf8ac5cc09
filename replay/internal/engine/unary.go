package engine

import (
	"time"

	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/transport"
	"github.com/reprise/reprise/session"
)

// A unary gRPC call is three steps: the headers, the message and the reply. If the user has no other
// call, its stream is not opened until the user first waits, and the user's goroutine then does the I/O.
// Whatever does not complete that way continues as any other stream.

func isUnary(opener *compile.Step) bool {
	const unaryMessageCount = 3 // the request, the half-close and the reply
	return opener.Recorded.Kind == session.GRPC && len(opener.Recorded.Messages) <= unaryMessageCount
}

// canDeferStream reports whether the stream of c may be opened later.
func (u *User) canDeferStream(c *call) bool {
	return isUnary(c.step) && len(u.calls) == 0 && u.hooks.Before == nil
}

func (u *User) deferStream(c *call) {
	c.cancel = func() { u.deferredCall = nil }
	u.addCall(c)
	u.deferredCall = c
}

// startDeferredStream opens the deferred stream, if any, on its own goroutine.
func (u *User) startDeferredStream() {
	if c := u.deferredCall; c != nil {
		u.deferredCall = nil
		u.removeCall(c)
		u.startStream(c)
	}
}

// runDeferredStream opens the deferred stream, if any, and queues its events if it completes by deadline.
func (u *User) runDeferredStream(deadline time.Time) {
	c := u.deferredCall
	if c == nil || !c.isHalfClosed || !transport.TryComplete(u.ctx, c.stream, deadline) {
		u.startDeferredStream()
		return
	}
	u.deferredCall, c.cancel = nil, func() {}
	now := time.Now()
	reader := streamReader{call: c, post: func(e event) bool {
		e.call, e.at = c, now
		u.localEvents = append(u.localEvents, e)
		return true
	}}
	if reader.open(u.ctx) {
		reader.readAll()
	}
}

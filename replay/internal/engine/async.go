package engine

import (
	"context"
	"time"

	"github.com/reprise/reprise/replay/internal/transport"
)

// maxAsyncCalls is how many requests of one user can be in flight through [transport.Client.TryStart].
const maxAsyncCalls = maxConcurrentHTTP2

// An asyncRequest is the state of a call that was started by [transport.Client.TryStart].
type asyncRequest struct {
	call    *call
	request *transport.Request
	buffers *requestBuffers // contains the response
	endedAt time.Time
	err     error
}

// tryStartAsync sends the request of c without a context, if an open connection can take it.
func (u *User) tryStartAsync(c *call, request *transport.Request) bool {
	if u.asyncCount == maxAsyncCalls {
		return false
	}
	if u.completions == nil {
		u.completions = make(chan *asyncRequest, maxAsyncCalls)
	}
	a, completions := &asyncRequest{call: c, request: request, buffers: bufferPool.Get().(*requestBuffers)}, u.completions
	onEnd := func(err error) {
		a.endedAt, a.err = time.Now(), err
		completions <- a // it has capacity for every request in flight
	}
	if !u.client.TryStart(request, &a.buffers.response, onEnd) {
		a.buffers.release()
		return false
	}
	u.asyncCount++
	c.cancel = a.buffers.response.Cancel
	u.addCall(c)
	return true
}

// handleCompletion processes the end of an asynchronous request. A failed one continues on a goroutine with a
// context, because a retry may dial.
func (u *User) handleCompletion(a *asyncRequest) {
	u.asyncCount--
	switch c := a.call; {
	case c.isEnded:
		a.buffers.release()
	case a.err != nil:
		u.removeCall(c)
		u.startCall(c, func(ctx context.Context) event {
			return c.newResponseEvent(a.buffers, u.client.Resume(ctx, a.request, &a.buffers.response, a.err))
		})
	default:
		e := c.newResponseEvent(a.buffers, nil)
		e.call, e.at, c.cancel = c, a.endedAt, func() {} // the buffers may already have another owner
		u.handleEvent(e)
	}
}

package proxy

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/session"
)

// An Observer is notified of exchanges. Its methods and those of its taps are called from many
// goroutines, and traffic blocks until they return.
type Observer interface {
	// Begin receives an exchange with its Kind (HTTP or TCP), Conn, Origin, Notes and request headers,
	// and takes ownership of it. It returns nil to ignore the exchange.
	Begin(x *session.Exchange) Tap
}

// A Tap observes one exchange. Calls for one side are ordered, but the two sides are concurrent.
// Calls after End must be ignored.
type Tap interface {
	// Respond receives the status and headers of the final response, and takes ownership of them.
	Respond(r *session.Response)
	// Data receives body content without chunk framing, or the bytes of a TCP stream or of a WebSocket
	// after its handshake. The tap must not retain p.
	Data(from session.Side, p []byte)
	// Done reports that a side has sent its complete body or stream.
	Done(from session.Side, trailer session.Header)
	// End reports that the exchange is over. The failure is nil if it completed.
	End(failure *session.Failure)
}

// A NoteTap is a Tap that also receives the notes that an [Interceptor] adds after Begin.
type NoteTap interface {
	Tap
	AddNote(text string)
}

// nopTap is the tap of unobserved traffic.
type nopTap struct{}

func (nopTap) Respond(*session.Response)         {}
func (nopTap) Data(session.Side, []byte)         {}
func (nopTap) Done(session.Side, session.Header) {}
func (nopTap) End(*session.Failure)              {}

// An observedExchange is the tap and the first failure of an exchange in progress.
type observedExchange struct {
	*clientConn
	tap     Tap
	failure atomic.Pointer[session.Failure]
}

func (e *observedExchange) beginObserving(x *session.Exchange) {
	x.Conn = e.id
	if tap := e.proxy.observer.Begin(x); tap != nil {
		e.tap = tap
	}
}

// recordFailure attributes err to a side, unless the exchange has already failed, in which case err
// is a consequence. It returns the first failure.
func (e *observedExchange) recordFailure(side session.Side, err error) *session.Failure {
	cause := netio.RootCause(err).Error()
	switch {
	case e.proxy.ctx.Err() != nil:
		side, cause = session.Client, "the recording stopped"
	case side == session.Client && (netio.IsEOF(err) || errors.Is(err, net.ErrClosed)):
		cause = "the client disconnected"
	case netio.IsEOF(err):
		cause = "the origin closed the connection before the end of its response"
	}
	e.failure.CompareAndSwap(nil, &session.Failure{By: side, Cause: cause})
	return e.failure.Load()
}

// startStallTimer fails the exchange and calls abort after the timeout, unless it is stopped first.
func (e *observedExchange) startStallTimer(side session.Side, abort func()) *time.Timer {
	timeout := e.proxy.options.Timeout
	return time.AfterFunc(timeout, func() {
		e.recordFailure(side, fmt.Errorf("the body stalled for %v before reaching its Content-Length", timeout))
		abort()
	})
}

// endObserving ends the exchange, reports whether it succeeded, and resets e for the next one.
func (e *observedExchange) endObserving() bool {
	failure := e.failure.Swap(nil)
	e.tap.End(failure)
	e.tap = nopTap{}
	return failure == nil
}

package engine

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/transport"
	"github.com/reprise/reprise/session"
)

// backgroundState contains a user's concurrent requests and streams. Only those of persistent
// channels outlive an iteration.
type backgroundState struct {
	calls        []*call // those that have not ended
	events       chan event
	completions  chan *asyncRequest
	asyncCount   int // asynchronous requests whose completion is not handled yet
	eventCount   int // handled so far
	workers      sync.WaitGroup
	channels     []channelState // by Channel.Index
	deferredCall *call          // one of calls, whose stream is not opened yet
	localEvents  []event        // of a stream that the user's goroutine has read
	messageMatcher
}

// A call is a request or a stream that runs concurrently with the steps: on its own goroutine, or as an
// [asyncRequest].
type call struct {
	// The goroutine reads only these fields, which are immutable.
	step           *compile.Step
	method, target string
	wire           []byte
	stream         transport.Stream
	events         chan<- event
	// The goroutine of a stream sets trailer before it posts the end.
	trailer session.Header

	cancel       context.CancelFunc
	result       Result
	rendered     *filter.Buffer // the request, if rules need it
	response     *codecs.Entity // the headers of a stream, or the reply on a receiver
	writtenAt    time.Time
	waitDeadline time.Time // after which no step waits for it
	err          error     // why it ended
	isOpened     bool
	isEnded      bool
	isReported   bool
	isHalfClosed bool
	sentLast     bool // the last message on the stream was the client's
	isAuxiliary  bool // it is not the execution of a step, so it is not reported
}

// An event is a notification from the goroutine of a call.
type event struct {
	call   *call
	kind   eventKind
	at     time.Time
	entity *codecs.Entity
	size   int64
	err    error
	// buffers, if set, back entity, and are released once the event is handled.
	buffers *requestBuffers
}

type eventKind uint8

const (
	endEvent eventKind = iota
	writtenEvent
	headersEvent
	messageEvent
)

// startCall runs work on a new goroutine, and posts its result as the call's last event.
func (u *User) startCall(c *call, work func(context.Context) event) {
	ctx := u.registerCall(c)
	u.workers.Go(func() { c.postEvent(ctx, work(ctx)) })
}

// eventQueueSize is small because each virtual user has a queue. A sender blocks while it is full.
const eventQueueSize = 4

// registerCall adds c to the open calls, and returns the context that ends with it.
func (u *User) registerCall(c *call) (ctx context.Context) {
	ctx, c.cancel = context.WithCancel(u.ctx)
	u.addCall(c)
	return ctx
}

func (u *User) addCall(c *call) {
	u.startDeferredStream()
	if u.events == nil {
		u.events = make(chan event, eventQueueSize)
	}
	c.events, u.calls = u.events, append(u.calls, c)
}

func (u *User) removeCall(c *call) {
	if index := slices.Index(u.calls, c); index >= 0 {
		u.calls = slices.Delete(u.calls, index, index+1)
	}
}

// postEvent returns false if ctx is done before the event is queued.
func (c *call) postEvent(ctx context.Context, e event) bool {
	e.call, e.at = c, time.Now()
	select {
	case c.events <- e:
		return true
	case <-ctx.Done():
		return false
	}
}

// parseRequest returns the request that the call sent, or nil.
func (c *call) parseRequest() *codecs.Entity {
	var headerBlock wire.HeaderBlock
	headerLength, err := headerBlock.ParseRequest(c.wire)
	if err != nil {
		return nil
	}
	x := c.step.Recorded
	return &codecs.Entity{
		Kind: x.Kind, From: session.Client, Channel: x.ID, Origin: c.step.Origin.URL,
		Method: c.method, Target: c.target, Header: headerBlock.Header, Body: c.wire[headerLength:], FormCharset: x.Request.FormCharset,
	}
}

func (u *User) handleEvent(e event) {
	c := e.call
	u.eventCount++
	switch {
	case c.isEnded:
	case e.kind == writtenEvent:
		c.writtenAt = e.at
	case e.kind == headersEvent:
		u.runIsolated(func() { u.handleStreamOpened(c, e) })
	case e.kind == messageEvent:
		c.sentLast = false
		u.handleMessage(c.step.Channel, e.entity, e.at)
	case c.step.Kind == compile.Reply:
		u.endCall(c, e.err)
		c.response = e.entity
	case c.stream != nil:
		u.endCall(c, e.err)
		u.runIsolated(func() { u.handleStreamClosed(c, e) })
	case c.step.IsBackground:
		u.endCall(c, e.err)
		u.runIsolated(func() { u.handleResponse(c, e) })
	default:
		u.endCall(c, e.err)
		u.handleResponse(c, e)
	}
	if e.buffers != nil {
		e.buffers.release()
	}
}

func (u *User) endCall(c *call, err error) {
	if !c.isEnded {
		c.cancel()
	}
	c.isEnded, c.err = true, err
	u.removeCall(c)
}

// handleReadyEvent handles one event that needs no select, if there is one.
func (u *User) handleReadyEvent() {
	switch {
	case len(u.localEvents) > 0:
		e := u.localEvents[0]
		u.localEvents = slices.Delete(u.localEvents, 0, 1)
		u.handleEvent(e)
	case len(u.events) > 0:
		u.handleEvent(<-u.events)
	case len(u.completions) > 0:
		u.handleCompletion(<-u.completions)
	}
}

func (u *User) countReadyEvents() int { return len(u.localEvents) + len(u.events) + len(u.completions) }

// drainEvents handles the queued events without blocking.
func (u *User) drainEvents() {
	for remaining := u.countReadyEvents(); remaining > 0 && u.flow == proceed; remaining-- {
		u.handleReadyEvent()
	}
}

// waitUntil handles events until condition is true, deadline passes or the control flow changes.
// It reports whether condition is true.
func (u *User) waitUntil(deadline time.Time, condition func() bool) bool {
	if condition() {
		return true
	}
	u.runDeferredStream(deadline)
	// Events tend to arrive together, so most waits need neither the timer nor a select.
	for remaining := u.countReadyEvents(); remaining > 0 && u.flow == proceed; remaining-- {
		u.handleReadyEvent()
		if condition() {
			return true
		}
	}
	timeout := time.Until(deadline)
	if timeout <= 0 {
		u.drainEvents()
		return condition()
	}
	if u.timer == nil {
		u.timer = time.NewTimer(timeout)
	} else {
		u.timer.Reset(timeout)
	}
	defer u.timer.Stop()
	for u.flow == proceed {
		select {
		case e := <-u.events:
			u.handleEvent(e)
			if condition() {
				return true
			}
		case request := <-u.completions:
			u.handleCompletion(request)
			if condition() {
				return true
			}
		case <-u.timer.C:
			u.drainEvents()
			return condition()
		case <-u.ctx.Done():
			u.flow = interrupted
		}
	}
	return false
}

// sleepUntil handles events until deadline.
func (u *User) sleepUntil(deadline time.Time) { u.waitUntil(deadline, func() bool { return false }) }

// awaitCall waits for a call that has its own timeout, and reports whether it ended.
func (u *User) awaitCall(c *call) bool { return u.awaitCallUntil(c, streams.Never) }

func (u *User) awaitCallUntil(c *call, deadline time.Time) bool {
	return u.waitUntil(deadline, func() bool { return c.isEnded })
}

func (u *User) awaitDependencies(dependencies []compile.Dependency) {
	for _, dependency := range dependencies {
		if u.flow != proceed {
			return
		}
		if dependency.Step.IsPoll() && dependency.State == compile.Completed {
			u.awaitPollMessages(dependency.Step)
			continue
		}
		switch c := u.findCall(dependency.Step); {
		case c == nil:
		case dependency.State == compile.RequestWritten:
			if u.waitUntil(streams.Never, func() bool { return c.isEnded || !c.writtenAt.IsZero() }) {
				u.awaitCallUntil(c, c.writtenAt.Add(dependency.Timeout))
			}
		case dependency.State == compile.Disconnected:
			u.disconnectCall(c)
		case dependency.Timeout > 0:
			c.waitDeadline = cmp.Or(c.waitDeadline, time.Now().Add(dependency.Timeout))
			u.awaitCallUntil(c, c.waitDeadline)
		case c.stream == nil:
			u.awaitCall(c)
		default:
			u.awaitStream(c, dependency.State)
		}
	}
	u.retryQueuedSteps()
}

// findCall returns the open call of a step, or nil.
func (u *User) findCall(step *compile.Step) *call {
	if index := slices.IndexFunc(u.calls, func(c *call) bool { return c.step == step }); index >= 0 {
		return u.calls[index]
	}
	return nil
}

// awaitStream waits for a stream to be opened or completed, and fails its step on timeout.
func (u *User) awaitStream(c *call, state compile.StepState) {
	step, timeout := c.step, c.step.Timeout
	if state == compile.Completed {
		timeout += 2 * step.Recorded.Timing.End
		if step.Recorded.Kind == session.GRPC {
			u.halfCloseStream(c, nil)
		}
	}
	isReached := u.waitUntil(time.Now().Add(timeout), func() bool { return c.isEnded || state == compile.StreamOpened && c.isOpened })
	if !isReached && u.flow == proceed {
		u.endCall(c, os.ErrDeadlineExceeded)
		c.result.Duration, c.isReported = time.Since(c.result.Start), true
		u.reportNoResponse(step, c.result, c.err)
	}
}

// closeTimeout is how long a peer gets to read the last data before its connection is closed.
const closeTimeout = 500 * time.Millisecond

// goingAwayPayload is the WebSocket close frame with status 1001.
var goingAwayPayload = []byte{0x03, 0xe9}

// disconnectCall ends a call from the client's side.
func (u *User) disconnectCall(c *call) {
	if c.isOpened && u.flow == proceed && (c.step.Recorded.Kind == session.WebSocket || c.sentLast) {
		u.halfCloseStream(c, goingAwayPayload)
		u.awaitCallUntil(c, time.Now().Add(closeTimeout))
	}
	if c.isEnded {
		return
	}
	u.endCall(c, context.Canceled)
	switch result := &c.result; {
	case c.isReported || c.isAuxiliary || u.flow >= restartIteration:
	case c.response != nil && u.flow == proceed:
		u.processResponse(c.step, result, c.response, c.parseRequest)
	default:
		result.Outcome, result.Duration, result.Note = Abandoned, time.Since(result.Start), "still open"
		u.reportStep(c.step, result)
	}
}

// A closeScope selects the calls that closeBackgroundCalls ends.
type closeScope bool

const (
	closeAll       closeScope = false
	keepPersistent closeScope = true
)

// closeBackgroundCalls ends calls and discards their messages. If none remains, it waits for their goroutines.
func (u *User) closeBackgroundCalls(scope closeScope) {
	if u.events == nil {
		return
	}
	u.startDeferredStream()
	u.noteUnfinishedCalls()
	mustClose := func(c *call) bool { return scope == closeAll || !c.step.IsPersistent() }
	for index := slices.IndexFunc(u.calls, mustClose); index >= 0; index = slices.IndexFunc(u.calls, mustClose) {
		u.disconnectCall(u.calls[index])
	}
	if len(u.calls) == 0 {
		u.workers.Wait()
		for u.asyncCount > 0 {
			u.handleCompletion(<-u.completions)
		}
		for len(u.events) > 0 {
			<-u.events
		}
		u.localEvents = slices.Delete(u.localEvents, 0, len(u.localEvents))
	}
	for i, channel := range u.plan.Channels {
		state := &u.channels[i]
		if scope == keepPersistent && channel.IsPersistent {
			continue
		}
		if state.codecs != nil {
			state.codecs.Close()
		}
		*state = channelState{codecs: state.codecs}
	}
	u.clearMessages()
}

package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/session"
)

// channelState is one user's state of a [compile.Channel].
type channelState struct {
	call   *call // the most recent, which may have ended
	codecs *codecs.Context
	pollState
}

func (s *channelState) isOpen() bool { return s.call != nil && !s.call.isEnded }

func (u *User) getChannelState(channel *compile.Channel) *channelState {
	state := &u.channels[channel.Index]
	if state.codecs == nil {
		state.codecs = u.plan.Options.Binder.NewContext()
	}
	return state
}

// setStreamCall makes c the stream of a channel, and ends the one that a repeated step opened before.
func (u *User) setStreamCall(channel *compile.Channel, c *call) {
	state := u.getChannelState(channel)
	if state.isOpen() {
		u.endCall(state.call, context.Canceled)
	}
	state.codecs.Close()
	state.call = c
}

// handleStreamOpened processes the response headers of a stream. Those of a gRPC call are
// validated later, with its trailers.
func (u *User) handleStreamOpened(c *call, e event) {
	step, result := c.step, &c.result
	c.isOpened, c.response = true, e.entity
	result.Duration, result.Received = e.at.Sub(result.Start), e.size
	if c.response == nil {
		c.isReported = true
		u.reportStep(step, result)
		return
	}
	u.storeCookies(step, c.response, e.at)
	if step.Recorded.Kind == session.GRPC {
		u.extractSilently(step.Extractions, u.setSubject(&u.env.Response, u.codecs, c.response, ""))
		return
	}
	c.isReported = true
	u.processResponse(step, result, c.response, c.parseRequest)
	c.wire, c.response = nil, nil // the stream may remain open for long
}

// handleStreamClosed processes the end of a stream. A premature end is reported by the steps that need the stream.
func (u *User) handleStreamClosed(c *call, e event) {
	if c.isReported {
		return
	}
	c.isReported, c.result.Duration = true, e.at.Sub(c.result.Start)
	if !c.isOpened || !errors.Is(e.err, io.EOF) {
		u.reportNoResponse(c.step, c.result, e.err)
		return
	}
	response := c.response
	response.Trailer = c.trailer
	if response.Trailer.Get("Grpc-Status")+response.Header.Get("Grpc-Status") == "" && response.Status == http.StatusOK {
		c.result.Failure = u.newFailure(c.step, CodeNoGRPCStatus, "the call ended without a gRPC status")
	}
	u.processResponse(c.step, &c.result, response, c.parseRequest)
}

func (u *User) halfCloseStream(c *call, payload []byte) {
	if !c.isHalfClosed && !c.isEnded {
		c.isHalfClosed = true
		_ = c.stream.Send(session.Close, payload) // an error means that it is already closed
	}
}

const streamNotOpened = "its stream was not opened"

func (u *User) runSendStep(step *compile.Step) {
	state := u.getChannelState(step.Channel)
	c := state.call
	if c != nil && step.Recorded.Kind != session.GRPC {
		u.awaitStream(c, compile.StreamOpened)
	}
	switch {
	case c == nil || u.flow != proceed || c.isEnded && !c.isOpened:
		u.skipStep(step, streamNotOpened)
	case step.Template == nil:
		result := Result{Start: time.Now()}
		u.activateExpectations(step, result.Start)
		u.halfCloseStream(c, step.Source.RecordedMessage.Body.Data)
		u.reportStep(step, &result)
	default:
		u.sendMessage(step, state)
	}
}

// renderMessage fills buffers with the step's message. Every message passes through it before it is sent.
func (u *User) renderMessage(step *compile.Step, buffers *requestBuffers, context *codecs.Context, now time.Time) error {
	if err := u.prepareEnvironment(step, now); err != nil {
		return err
	}
	buffers.rendered.Context, buffers.isRendered = context, true
	if err := step.Template.Resolve(&buffers.rendered, &u.env); err != nil {
		return err
	}
	if err := checkDelimiters(step, buffers.rendered.Body()); err != nil {
		return err
	}
	return u.checkGuards(step)
}

// sendMessage renders a message and sends it on an open stream.
func (u *User) sendMessage(step *compile.Step, state *channelState) {
	buffers, c := u.acquireBuffers(), state.call
	result := Result{Start: time.Now()}
	err := u.renderMessage(step, buffers, state.codecs, result.Start)
	if err != nil {
		if err = u.askQuestion(step, err); err == nil {
			u.sendMessage(step, state)
		} else {
			u.failUnsentStep(step, u.newRenderFailure(step, err))
		}
		return
	}
	waiter, ok := u.registerWaiter(step, buffers)
	if !ok {
		return
	}
	u.observeSent(step)
	u.activateExpectations(step, result.Start)
	if u.hooks.Inspect != nil {
		u.hooks.Inspect(u.getReportedIndex(step), buffers.rendered.Entity(), nil, nil)
	}
	u.canRestart, c.sentLast = false, true
	data := buffers.rendered.Body()
	if framing := step.Channel.Framing; step.Recorded.Kind != session.WebSocket && step.Message == 0 {
		data, err = framing.AppendFrame(nil, framing.Payload(data), nil) // a manual message is not framed yet
	}
	err = cmp.Or(err, c.err)
	if err == nil {
		err = c.stream.Send(step.Source.RecordedMessage.Type, data)
	}
	result.Duration, result.Sent = time.Since(result.Start), int64(len(data))
	if err != nil && step.Recorded.Kind == session.GRPC {
		u.awaitStream(c, compile.Completed) // the gRPC status is more specific than the write error
	}
	switch {
	case err == nil:
		u.applyRules(step, &result)
	case !step.IgnoresFailure && u.flow == proceed:
		u.failStep(step, result, u.newStreamClosedFailure(step, "this message was sent", err))
	}
	if waiter != nil {
		u.awaitReply(step.Await, waiter, result.Start)
	}
}

// checkDelimiters rejects a frame that a substituted value would split. Delimiters in the
// recorded message or in the scenario's literal text are intentional.
func checkDelimiters(step *compile.Step, frame []byte) error {
	framing := step.Channel.Framing
	addedCount := framing.Delimiters(framing.Payload(frame))
	if addedCount == 0 {
		return nil
	}
	addedCount -= framing.Delimiters(framing.Payload(step.Source.RecordedMessage.Body.Data))
	for _, pair := range step.Source.Set {
		addedCount -= framing.Delimiters(framing.Payload([]byte(pair.Value)))
	}
	if addedCount > 0 {
		return fmt.Errorf("a substituted value contains the frame delimiter (%s), which would split the message", framing)
	}
	return nil
}

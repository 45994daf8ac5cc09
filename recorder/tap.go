package recorder

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// A messageSplitter splits the data of one side, or of both, into messages. Its tap is locked
// during every call.
type messageSplitter interface {
	add(from session.Side, p []byte)
	// end signals that the side sends no more data. clean is set if it closed normally.
	end(from session.Side, clean bool)
}

// A tap records one exchange.
type tap struct {
	recorder *Recorder

	mu           sync.Mutex
	x            *session.Exchange
	request      directionState
	response     directionState
	messageCount int
	changed      bool // since the exchange was last stored
	saved        bool // it has been stored in an unfinished state
	ended        bool
	stored       bool // its final state has been stored
	// isSuspended is set for an exchange that began during a pause. It has no ID, and is stored
	// only if it is a stream that has a message after the pause.
	isSuspended        bool
	hasOmittedMessages bool
}

// A directionState is the data from one side: messages if it has a splitter, and otherwise a body.
type directionState struct {
	bodyBuffer
	splitter messageSplitter
}

func newTap(r *Recorder, x *session.Exchange) *tap {
	t := &tap{recorder: r, x: x, changed: true}
	switch {
	case x.Kind == session.TCP:
		stream := newTCPStream(t, r.framing)
		t.request.splitter, t.response.splitter = stream, stream
	case x.Request.Method == http.MethodPost && isGRPC(x.Request.Header):
		x.Kind, t.request.splitter = session.GRPC, newFrameSplitter(t, wire.GRPC, session.Binary)
	}
	return t
}

func isGRPC(h session.Header) bool {
	media := h.MediaType()
	return media == "application/grpc" || strings.HasPrefix(media, "application/grpc+")
}

func (t *tap) getDirection(from session.Side) *directionState {
	if from == session.Client {
		return &t.request
	}
	return &t.response
}

func (t *tap) getHeader(from session.Side) session.Header {
	if from == session.Client {
		return t.x.Request.Header
	}
	return t.x.Response.Header
}

// getElapsed returns the time since the exchange started. It is never zero, which means "not
// reached".
func (t *tap) getElapsed() time.Duration { return max(time.Since(t.x.Start), 1) }

func (t *tap) Respond(r *session.Response) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return
	}
	x := t.x
	x.Response, x.Timing.FirstByte, t.changed = r, t.getElapsed(), true
	switch {
	case r.Status == http.StatusSwitchingProtocols && strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		socket := newWebSocket(t)
		x.Kind, x.Timing.Sent, t.request.splitter, t.response.splitter = session.WebSocket, 1, socket, socket
	case x.Kind == session.GRPC:
		if isGRPC(r.Header) {
			t.response.splitter = newFrameSplitter(t, wire.GRPC, session.Binary)
		}
	case r.Status == http.StatusOK && x.Request.Method != http.MethodHead && r.Header.MediaType() == "text/event-stream":
		x.Kind, t.response.splitter = session.SSE, newEventSplitter(t, r.Header.Get("Content-Encoding"))
	}
}

func (t *tap) Data(from session.Side, p []byte) {
	t.mu.Lock()
	before := t.messageCount
	if direction := t.getDirection(from); t.ended || direction.done {
	} else if direction.splitter != nil {
		direction.splitter.add(from, p)
	} else {
		t.addToBody(from, p)
	}
	queued := t.messageCount > before
	t.mu.Unlock()
	if queued {
		t.recorder.queue.waitForCapacity()
	}
}

var bodyNames = map[session.Side]string{session.Client: "request", session.Server: "response"}

func (t *tap) addToBody(from session.Side, p []byte) {
	if t.isSuspended || t.x.Kind != session.HTTP && t.getDirection(from).splitter != nil && t.recorder.Paused() {
		return
	}
	if err := t.getDirection(from).add(t, from, p); err != nil {
		t.addNote("the %s's body is not decoded: %v", bodyNames[from], err)
	}
	t.changed = true
}

func (t *tap) Done(from session.Side, trailer session.Header) {
	t.mu.Lock()
	defer t.mu.Unlock()
	direction := t.getDirection(from)
	if t.ended || direction.done {
		return
	}
	if direction.splitter != nil {
		direction.splitter.end(from, true)
	}
	direction.done, t.changed = true, true
	switch x := t.x; {
	case x.Kind == session.TCP || x.Kind == session.WebSocket:
	case from == session.Server:
		x.Response.Trailer = trailer
	default:
		x.Request.Trailer, x.Timing.Sent = trailer, t.getElapsed()
		if x.Kind == session.GRPC {
			t.enqueueMessage(from, session.Close, session.Body{}, time.Now())
		}
	}
}

func (t *tap) End(failure *session.Failure) {
	defer t.recorder.queue.waitForCapacity()
	t.mu.Lock()
	defer t.mu.Unlock()
	x := t.x
	x.Failure, x.Timing.End = failure, t.getElapsed()
	for _, from := range [...]session.Side{session.Client, session.Server} {
		direction := t.getDirection(from)
		if direction.splitter != nil && !direction.done {
			direction.splitter.end(from, false)
		}
		direction.close()
	}
	if t.isSuspended {
		t.ended = true
		t.recorder.unregister(t)
		return
	}
	if socket, ok := t.request.splitter.(*webSocket); ok {
		x.Failure = socket.resolveFailure(failure)
	}
	x.Request.Body.Truncated = t.request.splitter == nil && !t.request.done
	if x.Response != nil {
		x.Response.Body.Truncated = t.response.splitter == nil && !t.response.done
	}
	t.updateBodies()
	t.ended, t.changed = true, true
	// Large bodies have their own memory limit, but count enough to keep the worker's backlog short.
	t.recorder.queue.add(job{tap: t}, min(len(t.request.data)+len(t.response.data), maxQueuedSize/2))
}

func (t *tap) updateBodies() {
	t.request.updateBody(&t.x.Request.Body)
	if t.x.Response != nil {
		t.response.updateBody(&t.x.Response.Body)
	}
}

// enqueueMessage queues a message with a copy of its content.
func (t *tap) enqueueMessage(from session.Side, kind session.MessageType, content session.Body, at time.Time) {
	if !t.admitMessage(kind, at) {
		return
	}
	if !t.saved {
		t.save() // a message is never stored before its exchange
	}
	t.messageCount++
	content.Data = bytes.Clone(content.Data)
	m := &session.Message{Seq: t.messageCount, From: from, Type: kind, At: at, Body: content}
	t.recorder.queue.add(job{t, m, codecs.MessageOf(t.x, m)}, len(content.Data))
}

func (t *tap) addNote(format string, args ...any) {
	t.x.Notes, t.changed = appendNote(t.x.Notes, fmt.Sprintf(format, args...)), true
}

// saveProgress stores the data that a crash would otherwise lose.
func (t *tap) saveProgress(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stored || now.Sub(t.x.Start) < saveInterval/2 {
		return
	}
	if !t.ended {
		if stream, ok := t.request.splitter.(*tcpStream); ok {
			stream.flushPending(now)
		}
		for _, from := range [...]session.Side{session.Client, session.Server} {
			if direction := t.getDirection(from); direction.size > 0 && !direction.done {
				direction.startStreaming(t, from)
			}
		}
	}
	if t.changed && !t.isSuspended {
		t.save()
	}
}

// save stores the current state of the exchange, named by its route only.
func (t *tap) save() {
	if !t.ended {
		t.updateBodies()
	}
	x := *t.x // the worker may be reading the original
	x.Name = namer.Exchange(nil, &x, nil)
	t.recorder.store.Progress(&x)
	if !t.saved && !t.ended {
		t.recorder.publish(Event{Kind: Started, Exchange: &x, ID: x.ID})
	}
	t.saved, t.changed = true, false
}

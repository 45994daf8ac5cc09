package engine

import (
	"context"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/replay/internal/transport"
	"github.com/reprise/reprise/session"
)

// startStream opens the stream of c, and posts its headers, its messages and its end.
//
// The handshake and each read have their own goroutine. A stack grows during both and the runtime
// does not shrink it below 8 kB, whereas a new goroutine waits on a 4 kB stack.
func (u *User) startStream(c *call) {
	ctx := u.registerCall(c)
	reader := &streamReader{call: c, workers: &u.workers, post: func(e event) bool { return c.postEvent(ctx, e) }}
	u.workers.Go(func() {
		switch {
		case !reader.open(ctx):
		case c.step.Recorded.Kind == session.GRPC:
			reader.readAll() // most calls are brief
		default:
			u.workers.Go(reader.readNext)
		}
	})
}

// A streamReader posts the events of a stream.
type streamReader struct {
	call      *call
	post      func(event) bool // returns false once the call has ended
	workers   *sync.WaitGroup
	prototype codecs.Entity       // has the fields that all messages share
	response  *transport.Response // nil for TCP and WebSocket
}

// open posts the headers of the stream or its failure, and reports whether messages may follow.
func (r *streamReader) open(ctx context.Context) bool {
	c, step := r.call, r.call.step
	response, err := c.stream.Open(ctx)
	if err != nil {
		r.post(event{err: err})
		return false
	}
	if response == nil {
		r.prototype = codecs.Entity{Kind: step.Recorded.Kind, From: session.Server, Channel: step.Recorded.ID, Origin: step.Origin.URL}
		return r.post(event{kind: headersEvent})
	}
	r.prototype = toEntity(step, c.method, c.target, response)
	if step.Recorded.Kind == session.WebSocket {
		r.prototype.Header = cloneHeader(response.Header) // so that the buffers of the handshake are not retained
	} else {
		r.response = response
	}
	headers := new(r.prototype)
	r.prototype.Handshake = r.prototype.Header
	return r.post(event{kind: headersEvent, entity: headers, size: response.Size})
}

// readNext posts the next message and continues on a new goroutine, or posts the end of the stream.
func (r *streamReader) readNext() {
	messageType, body, err := r.call.stream.Next()
	if r.postResult(messageType, body, err) {
		r.workers.Go(r.readNext)
	}
}

// readAll posts all messages and the end of the stream.
func (r *streamReader) readAll() {
	for hasMore := true; hasMore; {
		hasMore = r.postResult(r.call.stream.Next())
	}
}

func (r *streamReader) postResult(messageType session.MessageType, body []byte, err error) (hasMore bool) {
	if err != nil {
		if r.response != nil {
			r.call.trailer = r.response.Trailer
		}
		r.post(event{err: err})
		return false
	}
	message := new(r.prototype)
	message.Type, message.Body = messageType, body
	return r.post(event{kind: messageEvent, entity: message})
}

package engine

import (
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/replay/internal/transport"
	"github.com/reprise/reprise/session"
)

// requestBuffers is the reusable memory of one request and its response. A user returns it to the
// pool while it thinks or awaits a message.
type requestBuffers struct {
	rendered   filter.Buffer
	isRendered bool // rendered contains a request or message of this user
	wire       []byte
	request    transport.Request
	response   transport.Response
	entity     codecs.Entity
	subject    lang.Subject
}

var bufferPool = sync.Pool{New: func() any { return new(requestBuffers) }}

func (u *User) acquireBuffers() *requestBuffers {
	if u.buffers == nil {
		u.buffers = bufferPool.Get().(*requestBuffers)
	}
	return u.buffers
}

func (u *User) releaseBuffers() {
	u.env.Request, u.env.Response, u.env.Message = nil, nil, nil
	u.env.SetOutgoing(nil, nil)
	if u.buffers != nil {
		u.buffers.release()
		u.buffers = nil
	}
}

// release returns the buffers to the pool.
func (b *requestBuffers) release() {
	b.isRendered, b.entity = false, codecs.Entity{}
	b.response.Trim()
	b.subject.Reset(nil, nil)
	bufferPool.Put(b)
}

// setSubject makes entity what expressions read as the last received. target is the field of
// u.env for its kind, and codec the expected codec or "".
func (u *User) setSubject(target **lang.Subject, context *codecs.Context, entity *codecs.Entity, codec string) *lang.Subject {
	subject := &u.acquireBuffers().subject
	subject.Reset(context, entity)
	subject.Expect(codec)
	u.env.Request, u.env.Response, u.env.Message = nil, nil, nil
	*target = subject
	return subject
}

// runIsolated calls action between two steps, and then restores the previous step as the one that
// expressions read.
func (u *User) runIsolated(action func()) {
	buffers, values, env := u.buffers, u.explainedValues, &u.env
	request, response, message, sentAt, receivedAt := env.Request, env.Response, env.Message, env.SentAt, env.ReceivedAt
	u.buffers, u.explainedValues = nil, nil
	action()
	u.releaseBuffers()
	u.buffers, u.explainedValues = buffers, values
	env.Request, env.Response, env.Message, env.SentAt, env.ReceivedAt = request, response, message, sentAt, receivedAt
	if buffers != nil && buffers.isRendered {
		env.SetOutgoing(buffers.rendered.Context, &buffers.rendered)
	}
}

// cloneEntity copies an entity out of buffers that will be reused.
func cloneEntity(entity *codecs.Entity) *codecs.Entity {
	clone := *entity
	clone.Target, clone.Body, clone.Decoded = strings.Clone(entity.Target), slices.Clone(entity.Body), nil
	clone.Header, clone.Trailer = cloneHeader(entity.Header), cloneHeader(entity.Trailer)
	return &clone
}

func cloneHeader(header session.Header) session.Header {
	clone := slices.Clone(header)
	for i, field := range header {
		clone[i] = session.Field{Name: strings.Clone(field.Name), Value: strings.Clone(field.Value)}
	}
	return clone
}

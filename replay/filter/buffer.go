package filter

import (
	"bytes"
	"iter"
	"slices"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// A Buffer contains the last resolved entity, for one goroutine. The results of its methods
// are read-only, and valid until the buffer is used again. The zero Buffer is ready to use.
type Buffer struct {
	// Context encodes the bodies that cannot be spliced. For a Stateful codec it must
	// be the sender's own for this channel; otherwise it may be left nil.
	Context *codecs.Context

	m                                         *Map
	start, target, headerBlock, trailer, body []byte // each is the map's own, or in memory
	status                                    int
	id                                        []byte
	uuid                                      uuid.UUID

	memory      struct{ start, target, headerBlock, trailer, body []byte }
	scratchPool [][]byte
}

func (b *Buffer) getContext() *codecs.Context {
	if b.Context == nil || b.Context.Binder() != b.m.binder {
		b.Context = b.m.binder.NewContext()
	}
	return b.Context
}

// acquireScratch returns an empty buffer for a text that is not yet escaped.
func (b *Buffer) acquireScratch() (memory []byte) {
	if last := len(b.scratchPool) - 1; last >= 0 {
		memory, b.scratchPool = b.scratchPool[last], b.scratchPool[:last]
	}
	return memory
}

func (b *Buffer) releaseScratch(memory []byte) { b.scratchPool = append(b.scratchPool, memory[:0]) }

// Resolve renders the computed segments of the map into b, and sets the result as the sent
// entity of env. After an error, such as an unset variable, nothing must be sent.
func (m *Map) Resolve(b *Buffer, env *Env) (err error) {
	b.m, b.status, b.id, b.uuid = m, m.status, b.id[:0], uuid.Nil
	b.target, b.headerBlock, b.trailer, b.body = nil, nil, nil, nil
	// Each stage may read the earlier ones, so env is updated after each.
	env.SetOutgoing(b.getContext(), b)
	if b.start, err = m.start.resolve(&b.memory.start, b, env); err != nil {
		return err
	}
	if _, isConstant := m.start.getConstant(); !isConstant {
		if m.recorded.From == session.Client {
			err = checkMethod(b.start)
		} else {
			b.status, err = parseStatus(b.start)
		}
		if err != nil {
			return err
		}
	}
	if !m.bodyFirst {
		if err := m.resolveTarget(b, env); err != nil {
			return err
		}
	}
	if b.status == 0 || !wire.IsBodiless("", b.status) {
		if b.body, err = m.body.resolve(&b.memory.body, b, env); err != nil {
			return err
		}
		env.SetOutgoing(b.Context, b)
	}
	if m.bodyFirst {
		if err := m.resolveTarget(b, env); err != nil {
			return err
		}
		env.SetOutgoing(b.Context, b)
	}
	if b.headerBlock, err = m.headerBlock.resolve(&b.memory.headerBlock, b, env); err != nil {
		return err
	}
	if err := m.resolveDeferred(b, env); err != nil {
		return err
	}
	b.trailer, err = m.trailer.resolve(&b.memory.trailer, b, env)
	env.SetOutgoing(b.Context, b)
	return err
}

func (m *Map) resolveTarget(b *Buffer, env *Env) (err error) {
	b.target, err = m.target.resolve(&b.memory.target, b, env)
	return err
}

// AppendHTTP1 resolves a request or response and appends it as HTTP/1.1, with its
// body unless that is [Map.Large].
func (m *Map) AppendHTTP1(dst []byte, b *Buffer, env *Env) ([]byte, error) {
	if err := m.Resolve(b, env); err != nil {
		return dst, err
	}
	switch {
	case m.recorded.From == session.Client:
		dst = append(append(append(append(dst, b.start...), ' '), b.target...), " HTTP/1.1\r\n"...)
	case m.status != 0:
		dst = append(dst, m.statusLine...)
	default:
		dst = wire.AppendStatusLine(dst, b.status, "")
	}
	return append(append(append(dst, b.headerBlock...), "\r\n"...), b.body...), nil
}

// Origin returns the origin to which the entity is sent.
func (b *Buffer) Origin() string { return b.m.origin }

// Method returns a request's method.
func (b *Buffer) Method() []byte { return b.start }

// Target returns a request's target. Until that is resolved, and for a response or
// message, it is the recorded one.
func (b *Buffer) Target() []byte {
	if b.target == nil {
		return []byte(b.m.recorded.Target)
	}
	return b.target
}

// Status returns a response's status.
func (b *Buffer) Status() int { return b.status }

// Body returns the body as it is sent, or a message's payload.
func (b *Buffer) Body() []byte { return b.body }

// BodyLen returns how many bytes at the end of AppendHTTP1's output are the body.
func (b *Buffer) BodyLen() int { return len(b.body) }

// ID returns the generated correlation ID, or an empty slice.
func (b *Buffer) ID() []byte { return b.id }

// UUID returns ID as a UUID, which is zero if none was generated.
func (b *Buffer) UUID() uuid.UUID { return b.uuid }

// Fields yields the header's names and values, in order and in their original case.
func (b *Buffer) Fields() iter.Seq2[[]byte, []byte] { return parseFields(b.headerBlock) }

// Trailers is Fields for the trailer, which AppendHTTP1 does not write.
func (b *Buffer) Trailers() iter.Seq2[[]byte, []byte] { return parseFields(b.trailer) }

func parseFields(lines []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for line := range bytes.Lines(lines) {
			if name, value, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\r\n")), []byte(": ")); !yield(name, value) {
				return
			}
		}
	}
}

func parseHeader(lines []byte) (header session.Header) {
	for name, value := range parseFields(lines) {
		header = append(header, session.Field{Name: string(name), Value: string(value)})
	}
	return header
}

// Entity returns a copy of the resolved entity.
func (b *Buffer) Entity() *codecs.Entity {
	e := *b.m.recorded
	e.Origin, e.Target, e.Body, e.Decoded = b.m.origin, string(b.Target()), bytes.Clone(b.body), nil
	if e.Type != "" {
		return &e
	}
	if e.Header, e.Trailer = parseHeader(b.headerBlock), parseHeader(b.trailer); b.headerBlock == nil {
		e.Header = b.m.recorded.Header // while the header is being resolved
	}
	if e.From == session.Client {
		e.Method = string(b.start)
	} else {
		e.Status = b.status
	}
	return &e
}

// Recorded returns the entity that the last map was compiled from.
func (b *Buffer) Recorded() *codecs.Entity { return b.m.recorded }

// Raw returns the template, as written, that the last map sets a path to.
func (b *Buffer) Raw(path string) (string, bool) {
	for _, f := range slices.Backward(b.m.filters) {
		if f.Value != nil && f.Path.String() == path {
			return f.Value.String(), true
		}
	}
	return "", false
}

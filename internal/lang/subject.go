package lang

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// A Subject is an entity that is decompressed and decoded lazily, at most once. The zero Subject
// and a nil Subject have no entity.
type Subject struct {
	decodeState
	scanner scanner
}

// decodeState caches the decoded forms of the current entity.
type decodeState struct {
	ctx    *codecs.Context
	entity *codecs.Entity
	source Outgoing // builds the entity on first use

	codec         string
	codecSelected bool // the binder selected codec; otherwise it is only a hint from Expect
	forced        bool // a path stage named codec

	inflated    *codecs.Entity
	plain       []byte
	doc         *codecs.Document
	err         error
	view        *codecs.Node
	fullIndex   *index
	headersOnly *index
}

// NewSubject returns a subject that reads e with ctx.
func NewSubject(ctx *codecs.Context, e *codecs.Entity) *Subject {
	s := new(Subject)
	s.Reset(ctx, e)
	return s
}

// Reset switches to the entity e, which must not change until the next Reset.
func (s *Subject) Reset(ctx *codecs.Context, e *codecs.Entity) {
	s.decodeState = decodeState{ctx: ctx, entity: e}
	if e != nil {
		s.doc = e.Decoded
	}
}

// Expect names the likely codec of the entity, so that a scan can start without running the
// binder's rules. If the scan finds nothing, the rules are applied.
func (s *Subject) Expect(codec string) { s.codec = codec }

// Use supplies an already decoded document for the entity.
func (s *Subject) Use(d *codecs.Document) { s.doc, s.err, s.view, s.fullIndex = d, nil, nil, nil }

// Entity returns the entity, or nil.
func (s *Subject) Entity() *codecs.Entity {
	if s == nil {
		return nil
	}
	if s.entity == nil && s.source != nil {
		s.entity = s.source.Entity()
	}
	return s.entity
}

// RootOf returns the name with which paths into e begin.
func RootOf(e *codecs.Entity) string {
	switch {
	case e.Type != "":
		return "message"
	case e.From == session.Client:
		return "request"
	}
	return "response"
}

// inflate returns the entity without its content encoding, or nil if that fails.
func (s *Subject) inflate() *codecs.Entity {
	if s.inflated == nil && s.err == nil {
		s.inflated, s.err = s.Entity().Inflated()
	}
	return s.inflated
}

// Document returns the decoded body.
func (s *Subject) Document() (*codecs.Document, error) {
	switch {
	case s.Entity() == nil || s.ctx == nil && s.doc == nil:
		return nil, codecs.ErrNoCodec
	case s.doc != nil:
		return s.doc, nil
	case s.inflate() == nil || s.err != nil:
	case s.forced:
		s.doc, s.err = s.ctx.DecodeAs(s.codec, s.inflated)
	default:
		s.doc, s.err = s.ctx.Decode(s.inflated)
	}
	return s.doc, s.err
}

// View returns the tree that paths address. A body that does not decode is absent.
func (s *Subject) View() *codecs.Node {
	if s.view == nil {
		var body *codecs.Node
		if d, err := s.Document(); err == nil {
			body = d.Root
		}
		s.view = codecs.BuildView(s.Entity(), body)
	}
	return s.view
}

// Text returns the decompressed body, converted to UTF-8 if it is text.
func (s *Subject) Text() []byte {
	if s.Entity() == nil {
		return nil
	}
	if s.doc != nil && s.doc.Source != nil {
		return s.doc.Source
	}
	if s.plain == nil && s.inflate() != nil {
		if s.plain = s.inflated.Body; s.ctx != nil {
			if s.codec == "" {
				s.selectCodec()
			}
			s.plain, _ = s.ctx.PrepareBody(s.codec, s.inflated) // fails only on decompression, which has succeeded
		}
	}
	return s.plain
}

// selectCodec applies the binder's rules, and reports whether the codec changed.
func (s *Subject) selectCodec() bool {
	if s.codecSelected {
		return false
	}
	expected := s.codec
	s.codec, s.codecSelected = s.ctx.SelectCodec(s.inflated), true
	if s.codec != expected {
		s.plain = nil
	}
	return s.codec != expected
}

// getWalker returns the streaming decoder for the body, or nil if there is none or a tree has been
// built.
func (s *Subject) getWalker() codecs.Walker {
	if s.doc != nil || s.ctx == nil || s.inflate() == nil || s.err != nil || len(s.inflated.Body) == 0 {
		return nil
	}
	if s.codec == "" {
		s.selectCodec()
	}
	w, _ := s.ctx.Binder().Decoder(s.codec).(codecs.Walker)
	return w
}

func (s *Subject) getIndex(body bool) *index {
	if body || s.fullIndex != nil {
		if s.fullIndex == nil {
			s.fullIndex = newIndex(s.View())
		}
		return s.fullIndex
	}
	if s.headersOnly == nil {
		s.headersOnly = newIndex(codecs.BuildView(s.Entity(), nil))
	}
	return s.headersOnly
}

// getNested returns a subject for an encoded text inside s. Its entity is a message, so that its view
// has only a body.
func (s *Subject) getNested(codec string, text []byte) *Subject {
	outer := s.Entity()
	e := &codecs.Entity{
		Kind: session.HTTP, From: outer.From, Type: session.Text, Channel: outer.Channel,
		Origin: outer.Origin, Method: outer.Method, Target: outer.Target, Body: text,
	}
	return &Subject{decodeState: decodeState{ctx: s.ctx, entity: e, codec: codec, codecSelected: true, forced: true}}
}

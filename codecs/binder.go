package codecs

import (
	"maps"
	"slices"
)

// A Decoder decodes e.Body into a tree. It must not modify or retain the bytes. The caller names
// the root "body" and sets its attribute "codec".
type Decoder interface {
	Decode(ctx *Context, e *Entity) (*Node, error)
}

// An Encoder encodes a tree without modifying it. e describes the destination and may be nearly
// empty; its Body must not be read. The root's name is not significant, because the tree may be
// embedded in another.
type Encoder interface {
	Encode(ctx *Context, e *Entity, root *Node) ([]byte, error)
}

// A Namer names an entity by its decoded content, or returns "" to defer to the next Namer. It may
// retain the tree's strings, but not its nodes.
type Namer interface {
	Name(ctx *Context, e *Entity, root *Node) string
}

// A Codec decodes and encodes one format.
type Codec interface {
	Decoder
	Encoder
}

// A Textual decoder expects UTF-8. Its input is converted from the charset in the Content-Type
// header or, if there is none, from the one that Charset finds declared in the body ("" for none).
type Textual interface {
	Charset(body []byte) string
}

// A Stateful codec depends on earlier messages. On its channels every message is decoded, and
// every sent message is encoded, in order and per virtual user.
type Stateful interface {
	Stateful() bool
}

// DecoderFunc adapts a function to [Decoder].
type DecoderFunc func(*Context, *Entity) (*Node, error)

// Decode calls f.
func (f DecoderFunc) Decode(ctx *Context, e *Entity) (*Node, error) { return f(ctx, e) }

// EncoderFunc adapts a function to [Encoder].
type EncoderFunc func(*Context, *Entity, *Node) ([]byte, error)

// Encode calls f.
func (f EncoderFunc) Encode(ctx *Context, e *Entity, root *Node) ([]byte, error) {
	return f(ctx, e, root)
}

// NamerFunc adapts a function to [Namer].
type NamerFunc func(*Context, *Entity, *Node) string

// Name calls f.
func (f NamerFunc) Name(ctx *Context, e *Entity, root *Node) string { return f(ctx, e, root) }

// A Binder contains the rules that select decoders, encoders and namers. A later rule takes
// precedence over an earlier one. It is safe for concurrent use once all rules are added. The zero
// Binder has no rules.
type Binder struct {
	decoders []decodeRule
	byName   map[string]Decoder
	encoders []objectRule[Encoder]
	namers   []objectRule[Namer]

	functions map[string]Function
}

type decodeRule struct {
	predicate Predicate
	name      string
	decoder   Decoder
}

type objectRule[T any] struct {
	predicate ObjectPredicate
	handler   T
}

// An ObjectPredicate matches decoded trees.
type ObjectPredicate func(root *Node) bool

// DecodedBy matches the trees of the named codecs.
func DecodedBy(names ...string) ObjectPredicate {
	return func(root *Node) bool { return slices.Contains(names, root.Attr("codec")) }
}

// An EntityRule is a decoding rule that has its predicate and awaits its decoder.
type EntityRule struct {
	binder    *Binder
	predicate Predicate
}

// An ObjectRule is a rule that has its predicate and awaits its encoder or namer.
type ObjectRule struct {
	binder    *Binder
	predicate ObjectPredicate
}

// WhenEntity begins a rule for the entities that match the predicate.
func (b *Binder) WhenEntity(predicate Predicate) EntityRule { return EntityRule{b, predicate} }

// WhenObject begins a rule for the trees that match the predicate.
func (b *Binder) WhenObject(predicate ObjectPredicate) ObjectRule { return ObjectRule{b, predicate} }

// DecodeWith completes the rule. name appears in the XML, and selects the decoder on the command
// line and in paths.
func (r EntityRule) DecodeWith(name string, d Decoder) {
	b := r.binder
	b.decoders = append(b.decoders, decodeRule{r.predicate, name, d})
	if b.byName == nil {
		b.byName = map[string]Decoder{}
	}
	b.byName[name] = d
}

// EncodeWith adds an encoder for the rule's trees.
func (r ObjectRule) EncodeWith(e Encoder) ObjectRule {
	r.binder.encoders = append(r.binder.encoders, objectRule[Encoder]{r.predicate, e})
	return r
}

// NameWith adds a namer for the rule's trees.
func (r ObjectRule) NameWith(n Namer) ObjectRule {
	r.binder.namers = append(r.binder.namers, objectRule[Namer]{r.predicate, n})
	return r
}

// Bind adds all rules for a format: c decodes the entities that match the predicate, encodes the
// resulting trees and, if it is a [Namer], names them.
func (b *Binder) Bind(name string, predicate Predicate, c Codec) {
	b.WhenEntity(predicate).DecodeWith(name, c)
	rule := b.WhenObject(DecodedBy(name)).EncodeWith(c)
	if n, ok := c.(Namer); ok {
		rule.NameWith(n)
	}
}

// Decoder returns the decoder of that name, or nil.
func (b *Binder) Decoder(name string) Decoder { return b.byName[name] }

// Names returns the names of the codecs, sorted.
func (b *Binder) Names() []string { return slices.Sorted(maps.Keys(b.byName)) }

// IsStateful reports whether the named codec is Stateful.
func (b *Binder) IsStateful(name string) bool {
	s, ok := b.byName[name].(Stateful)
	return ok && s.Stateful()
}

// Package json decodes and encodes JSON, preserving member order, duplicate keys, white space,
// number formatting and escapes.
//
// An object's members are elements named by their keys, and an array's are <item>. The attribute
// "type" is number, boolean, null or array; it is object only where the members do not imply that.
// A string has no type.
//
// The parser is not encoding/json/jsontext, because it must accept what servers send (NaN, invalid
// escapes, control characters in strings) and skip subtrees without validating them.
package json

import (
	"bytes"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/jsonlex"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// Codec is the codec for one JSON document, which may follow a byte order mark or an anti-XSSI
// prefix such as )]}'.
type Codec struct{}

// Charset implements [codecs.Textual]. JSON declares none.
func (Codec) Charset([]byte) string { return "" }

// Walk implements [codecs.Walker]. It reports no layout attributes, and does not validate the
// values that the visitor skips.
func (Codec) Walk(src []byte, v codecs.Visitor) error {
	w := walker{src: src, visitor: v, pos: measurePrefix(src)}
	if pruning, ok := v.(codecs.PruningVisitor); ok {
		if w.pruner = acquirePruner(src, pruning); w.pruner != nil {
			defer w.pruner.release()
		}
	}
	return w.walkDocument()
}

// WalkLossless implements [codecs.LosslessWalker].
func (Codec) WalkLossless(src []byte, v codecs.Visitor) error {
	layout := layoutAnnotator{src: src, visitor: v}
	w := walker{src: src, visitor: v, pos: measurePrefix(src), layout: &layout}
	if plain, ok := v.(codecs.PlainVisitor); ok {
		w.copier = acquireCopier(&layout, plain)
		defer w.copier.release()
		layout.mayHaveEscapes = true // the few members that the copier declines are not worth a scan
	}
	return w.walkDocument()
}

// losslessWalker adapts WalkLossless to [codecs.Walker].
type losslessWalker struct{}

func (losslessWalker) Walk(src []byte, v codecs.Visitor) error { return Codec{}.WalkLossless(src, v) }

// Decode implements [codecs.Decoder].
func (Codec) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	return ctx.Build(e.Body, losslessWalker{})
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	return Append(nil, root), nil
}

// Parse returns the tree of src, which must be exactly one document. The root has no name.
func Parse(src []byte) (*codecs.Node, error) {
	return Codec{}.Decode(nil, &codecs.Entity{Body: src})
}

// Length returns the end offset of the value at the start of src, without validating it.
func Length(src []byte) int { return skipValue(src, jsonlex.SkipSpace(src, 0)) }

// Embed returns src as a named subtree of another format, in whose bytes src starts at offset. It
// returns nil unless src is an object or an array.
func Embed(name string, src []byte, offset int) *codecs.Node {
	if !startsWithContainer(src) {
		return nil
	}
	root, err := Parse(src)
	if err != nil {
		return nil
	}
	return nodes.MarkEmbedded(root, name, "json", offset)
}

// Sniff reports whether src is a well-formed object or array.
func Sniff(src []byte) bool {
	return startsWithContainer(src) && Codec{}.Walk(src, nopVisitor{}) == nil
}

func startsWithContainer(src []byte) bool {
	i := jsonlex.SkipSpace(src, measurePrefix(src))
	return i < len(src) && (src[i] == '{' || src[i] == '[')
}

// xssiPrefixes are the prefixes with which servers prevent JSON from executing as a script.
var xssiPrefixes = []string{")]}',", ")]}'", ")]}", "while(1);", "while (1);", "for(;;);", "for (;;);", "{}&&", "{} &&"}

func measurePrefix(src []byte) int {
	if len(src) > 1 && (src[0] == '[' || src[1] == '"') {
		return 0
	}
	rest := bytes.TrimPrefix(src, []byte("\uFEFF"))
	for _, prefix := range xssiPrefixes {
		if len(rest) >= len(prefix) && string(rest[:len(prefix)]) == prefix {
			rest = rest[len(prefix):]
			break
		}
	}
	return len(src) - len(rest)
}

// nopVisitor visits every node and stores nothing.
type nopVisitor struct{}

func (nopVisitor) Open([]byte) codecs.VisitAction               { return codecs.Continue }
func (nopVisitor) Attr([]byte, codecs.Token) codecs.VisitAction { return codecs.Continue }
func (nopVisitor) Text(codecs.Token) codecs.VisitAction         { return codecs.Continue }
func (nopVisitor) Close() codecs.VisitAction                    { return codecs.Continue }

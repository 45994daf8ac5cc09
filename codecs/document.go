package codecs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Document is a decoded entity.
type Document struct {
	Root   *Node
	Codec  string
	Source []byte // the bytes that spans index: the decompressed body, in UTF-8 if it is text

	slabs *slabs // non-nil if Release can recycle them
}

// Binder returns the rules that the context uses.
func (c *Context) Binder() *Binder { return c.binder }

// getContentEncoding returns the encoding of e.Body. Messages are stored decompressed.
func (e *Entity) getContentEncoding() string {
	if e.Type != "" {
		return ""
	}
	return e.Header.Get("Content-Encoding")
}

// Inflated returns a copy of e that is decompressed and has no Content-Encoding header, or e
// itself if it is not compressed. Several readers can share the result.
func (e *Entity) Inflated() (*Entity, error) { return e.inflate(Inflate) }

// InflateInto is like Inflated, but a decompressed body is in the memory of *buffer, which it grows as needed.
func (e *Entity) InflateInto(buffer *[]byte) (*Entity, error) {
	return e.inflate(func(encodings string, data []byte) (_ []byte, err error) {
		*buffer, err = AppendInflated((*buffer)[:0], encodings, data, MaxSize)
		return *buffer, err
	})
}

func (e *Entity) inflate(decompress func(encodings string, data []byte) ([]byte, error)) (*Entity, error) {
	if len(e.Body) > MaxSize {
		return nil, fmt.Errorf("the size exceeds the decoding limit of %d MiB", MaxSize>>20)
	}
	encoding := e.getContentEncoding()
	if encoding == "" {
		return e, nil
	}
	body, err := decompress(encoding, e.Body)
	if err != nil {
		return nil, err
	}
	plain := *e
	plain.Body, plain.Header = body, e.Header.Without("Content-Encoding")
	return &plain, nil
}

// Decode decodes an entity with the decoder that the rules select. It returns [ErrNoCodec] if no
// rule matches or the body is empty.
func (c *Context) Decode(e *Entity) (*Document, error) {
	if e.Decoded != nil {
		return e.Decoded, nil
	}
	var document *Document
	err := c.tryRules(e, func(rule decodeRule, e *Entity) (err error) {
		document, err = c.decode(rule.name, rule.decoder, e)
		return err
	})
	return document, err
}

// tryRules calls decode with the decompressed e and each matching rule, in order of
// precedence, until it returns something other than [ErrNoCodec].
func (c *Context) tryRules(e *Entity, decode func(decodeRule, *Entity) error) error {
	if len(e.Body) == 0 {
		return ErrNoCodec
	}
	e, err := e.Inflated()
	if err != nil {
		return err
	}
	rules := c.binder.decoders
	for i := c.findLastMatch(rules, e); i >= 0; i = c.findLastMatch(rules[:i], e) {
		if err := decode(rules[i], e); !errors.Is(err, ErrNoCodec) {
			return err
		}
	}
	return ErrNoCodec
}

// findLastMatch returns the index of the last rule that matches e, or -1.
func (c *Context) findLastMatch(rules []decodeRule, e *Entity) int {
	c.candidate = *e
	c.candidate.mediaType, c.candidate.isMediaTypeSet = e.Header.MediaType(), true
	i := len(rules) - 1
	for i >= 0 && !rules[i].predicate(&c.candidate) {
		i--
	}
	c.candidate = Entity{}
	return i
}

// SelectCodec returns the name of the first codec whose rule matches e, or "". Decode uses a
// different one if that codec returns [ErrNoCodec].
func (c *Context) SelectCodec(e *Entity) string {
	e, err := e.Inflated()
	if err != nil || len(e.Body) == 0 {
		return ""
	}
	if i := c.findLastMatch(c.binder.decoders, e); i >= 0 {
		return c.binder.decoders[i].name
	}
	return ""
}

// DecodeAs decodes an entity with the named codec.
func (c *Context) DecodeAs(codec string, e *Entity) (*Document, error) {
	d := c.binder.byName[codec]
	if d == nil {
		return nil, c.binder.newUnknownCodecError(codec)
	}
	e, err := e.Inflated()
	if err != nil {
		return nil, err
	}
	return c.decode(codec, d, e)
}

func (b *Binder) newUnknownCodecError(codec string) error {
	return fmt.Errorf("unknown codec %q: expected one of %s", codec, strings.Join(b.Names(), ", "))
}

// PrepareBody returns the bytes that DecodeAs would pass to the decoder. It does not copy a body that
// needs no conversion.
func (c *Context) PrepareBody(codec string, e *Entity) ([]byte, error) {
	e, err := e.Inflated()
	if err != nil {
		return nil, err
	}
	plain, _ := convertToUTF8(findDeclaredCharset(e, c.binder.byName[codec]), e.Body)
	return plain, nil
}

// recoverPanic converts a codec's panic to an error, so that one malformed body cannot terminate a
// recording.
func recoverPanic(codec string, err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("%s: the codec panicked: %v", codec, r)
	}
}

func (c *Context) decode(codec string, d Decoder, e *Entity) (_ *Document, err error) {
	defer recoverPanic(codec, &err)
	plain, charset := convertToUTF8(findDeclaredCharset(e, d), e.Body)
	if charset != "" {
		converted := *e
		converted.Body, e = plain, &converted
	}
	root, err := d.Decode(c, e)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", codec, err)
	}
	root.Name = "body"
	root.Attrs = slices.DeleteFunc(root.Attrs, func(a Attr) bool { return a.Name == "codec" })
	root.Attrs = slices.Insert(root.Attrs, 0, Attr{Name: "codec", Value: codec})
	if charset != "" {
		root.Set("charset", charset)
	}
	return &Document{Root: root, Codec: codec, Source: plain}, nil
}

// Encode encodes a tree as the body of e, with the encoder that the rules select.
func (c *Context) Encode(e *Entity, root *Node) (_ []byte, err error) {
	codec := root.Attr("codec")
	defer recoverPanic(codec, &err)
	for _, rule := range slices.Backward(c.binder.encoders) {
		if rule.predicate(root) {
			plain, err := rule.handler.Encode(c, e, root)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", codec, err)
			}
			return c.ApplyEncodings(e, root, plain)
		}
	}
	if codec == "" {
		return nil, fmt.Errorf(`<%s> has no codec attribute: expected, for example, <%[1]s codec="json">`, root.Name)
	}
	return nil, c.binder.newUnknownCodecError(codec)
}

// ApplyEncodings converts plain to the root's charset and then applies the content encoding of e.
func (c *Context) ApplyEncodings(e *Entity, root *Node, plain []byte) ([]byte, error) {
	data, err := convertFromUTF8(root.Attr("charset"), plain)
	if err != nil {
		return nil, err
	}
	return Deflate(e.getContentEncoding(), data)
}

// Name returns the first non-empty name that a namer returns for the tree, or "".
func (c *Context) Name(e *Entity, root *Node) string {
	var err error
	defer recoverPanic("", &err) // a namer's panic results in an empty name
	for _, rule := range slices.Backward(c.binder.namers) {
		if rule.predicate(root) {
			if name := rule.handler.Name(c, e, root); name != "" {
				return name
			}
		}
	}
	return ""
}

// An Edit replaces one value of a document.
type Edit struct {
	At    Ref
	Value string
}

// Edit returns the body of e with the edits applied. If every edited value has a span, all other
// bytes are preserved; otherwise the tree is re-encoded. d is not modified.
func (c *Context) Edit(e *Entity, d *Document, edits []Edit) ([]byte, error) {
	if plain, ok := d.splice(edits); ok && !c.binder.IsStateful(d.Codec) {
		return c.ApplyEncodings(e, d.Root, plain)
	}
	byNode := make(map[*Node][]Edit, len(edits))
	for _, edit := range edits {
		byNode[edit.At.Node] = append(byNode[edit.At.Node], edit)
	}
	return c.Encode(e, applyEdits(d.Root, byNode))
}

func (d *Document) splice(edits []Edit) ([]byte, bool) {
	edits = slices.Clone(edits)
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Compare(a.At.Span().Start, b.At.Span().Start) })
	out, done := make([]byte, 0, len(d.Source)+64), int32(0)
	for _, edit := range edits {
		span := edit.At.Span()
		if span.Escaping == nil || span.Start < done {
			return nil, false
		}
		out = span.Escaping.Escape(append(out, d.Source[done:span.Start]...), []byte(edit.Value))
		done = span.End
	}
	return append(out, d.Source[done:]...), true
}

// applyEdits returns the edited tree, which shares the unedited subtrees with n.
func applyEdits(n *Node, edits map[*Node][]Edit) *Node {
	out := n
	copyOnce := func() {
		if out == n {
			copied := *n
			copied.Attrs, copied.Children = slices.Clone(n.Attrs), slices.Clone(n.Children)
			out = &copied
		}
	}
	for i, child := range n.Children {
		if changed := applyEdits(child, edits); changed != child {
			copyOnce()
			out.Children[i] = changed
		}
	}
	for _, edit := range edits[n] {
		copyOnce()
		Ref{out, edit.At.Attr}.Set(edit.Value)
	}
	return out
}

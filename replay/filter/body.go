package filter

import (
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
)

// A bodyMapper maps filters onto a body.
type bodyMapper struct {
	*compiler
	plain       *codecs.Entity   // without content encoding
	doc         *codecs.Document // a copy that may be changed; nil if the body does not decode
	decodeError error            // why it does not
	stateful    bool
	changed     bool // plain is no longer what was recorded
}

// A location is a value of the tree or, if isName is set, the name of one.
type location struct {
	ref    codecs.Ref
	isName bool
}

// A target is a location with the edits that change it.
type target struct {
	location
	edits []edit
}

func (c *compiler) mapBody(filters []*Filter) (err error) {
	if c.Large != nil {
		if len(filters) == 0 {
			return nil
		}
		if !slices.ContainsFunc(filters, replacesBody) {
			return filters[0].wrapError(errors.New("the body is too large to edit; it can only be replaced completely"))
		}
		c.m.large = nil
	}
	c.m.body = newLiteral(c.entity.Body)
	b := &bodyMapper{compiler: c}
	if d := c.entity.Decoded; d != nil {
		b.stateful = c.m.binder.IsStateful(d.Codec)
	} else {
		b.stateful = c.m.binder.IsStateful(c.ctx.SelectCodec(c.entity))
	}
	isRewritten := len(filters) > 0 || b.stateful || c.Transform != nil
	if !isRewritten && c.Origins == nil {
		return nil
	}
	if b.plain, err = c.entity.Inflated(); err != nil {
		if len(filters) == 0 {
			return nil // an undecodable body is sent as recorded
		}
		return filters[0].wrapError(err)
	}
	if err := b.rewriteOrigins(); err != nil {
		return fmt.Errorf("rewriting the origins in the body: %w", err)
	}
	if !isRewritten && !b.changed {
		return nil
	}
	body, err := b.apply(filters)
	if err != nil {
		return err
	}
	if transform := c.Transform; transform != nil {
		body = body.transform(func(dst, text []byte, b *Buffer, env *Env) ([]byte, error) {
			text, err := transform(b.getContext(), env, text)
			return append(dst, text...), err
		})
	}
	if encoding := c.entity.Header.Get("Content-Encoding"); encoding != "" && c.root != "message" {
		body, err = body.convert(func(text []byte) ([]byte, error) { return codecs.Deflate(encoding, text) })
	}
	c.m.body = body
	return err
}

func replacesBody(f *Filter) bool {
	part := f.Path.Part()
	return (part == "body" || part == "text") && len(f.Path.Stages()) == 0
}

// convert returns r with convert applied to its text, immediately if r is constant.
func (r rope) convert(convert func([]byte) ([]byte, error)) (rope, error) {
	if text, ok := r.getConstant(); ok {
		text, err := convert(text)
		return newLiteral(text), err
	}
	return r.transform(func(dst, text []byte, _ *Buffer, _ *Env) ([]byte, error) {
		text, err := convert(text)
		return append(dst, text...), err
	}), nil
}

func (b *bodyMapper) decode() {
	if b.doc != nil || b.decodeError != nil {
		return
	}
	d, err := b.ctx.Decode(b.plain)
	if b.decodeError = err; err == nil {
		b.doc = new(*d)
		if b.plain.Decoded != nil {
			b.doc.Root = d.Root.Clone()
		}
	}
}

// replaceBody sets the body that the remaining filters address.
func (b *bodyMapper) replaceBody(body []byte) {
	b.plain = new(*b.plain)
	b.plain.Body, b.plain.Decoded = body, nil
	b.doc, b.decodeError, b.changed = nil, nil, true
}

// encodeCharset converts a rope from UTF-8 to the charset of the body.
func (b *bodyMapper) encodeCharset(r rope) (rope, error) {
	root := new(codecs.Node)
	if b.doc != nil {
		root.Set("charset", b.doc.Root.Attr("charset"))
	} else if _, params, _ := mime.ParseMediaType(b.plain.Header.Get("Content-Type")); len(b.plain.Body) == 0 && b.root != "message" {
		root.Set("charset", params["charset"])
	}
	if charset := strings.ToLower(root.Attr("charset")); charset == "" || charset == "utf-8" || charset == "utf8" {
		return r, nil
	}
	binder, plain := b.m.binder, b.plain
	return r.convert(func(text []byte) ([]byte, error) { return binder.NewContext().ApplyEncodings(plain, root, text) })
}

// getText returns the body that paths address: in UTF-8 if it decodes.
func (b *bodyMapper) getText() []byte {
	if b.doc != nil {
		return b.doc.Source
	}
	return b.plain.Body
}

// apply returns the body with the filters applied, before its content encoding.
func (b *bodyMapper) apply(filters []*Filter) (rope, error) {
	if len(filters) == 0 && !b.stateful {
		return newLiteral(b.plain.Body), nil
	}
	b.decode()
	// A body that is one scalar, such as a JSON string, is a leaf like any other.
	scalar := b.doc != nil && len(b.doc.Root.Children) == 0 && b.doc.Root.Text != ""
	for i, f := range slices.Backward(filters) {
		if replacesBody(f) && (f.Remove || !scalar || f.Path.Part() == "text") {
			return b.applyToReplacement(f, filters[i+1:])
		}
	}
	targets, textEdits, isRestructured, err := b.resolve(filters)
	if err != nil {
		return nil, err
	}
	if isRestructured && !b.stateful {
		if err := b.reencode(targets); err != nil {
			return nil, filters[0].wrapError(err)
		}
	}
	edits := textEdits
	for _, t := range targets {
		if t.isName || t.ref.Span().Escaping == nil || b.stateful {
			return b.encodePerSend(targets, textEdits)
		}
		for _, e := range t.edits {
			edits = append(edits, edit{Filter: e.Filter, span: t.ref.Span(), innerStages: e.stages})
		}
	}
	if b.stateful && b.doc != nil {
		return b.encodePerSend(nil, textEdits)
	}
	// Edits with spans are first, since only the others can be deferred.
	body, err := b.applyEdits(b.getText(), codecs.Verbatim, slices.Concat(edits[len(textEdits):], textEdits))
	if err != nil {
		return nil, err
	}
	return b.encodeCharset(body)
}

// applyToReplacement applies filters to the body that replacement sets.
func (b *bodyMapper) applyToReplacement(replacement *Filter, filters []*Filter) (rope, error) {
	edits := []edit{{Filter: replacement, selectEscaping: newBodySelector(b.plain, replacement.Value)}}
	if replacement.Remove {
		return nil, nil
	}
	if text, ok := replacement.Value.Constant(); ok && len(filters) > 0 {
		body, err := b.encodeCharset(newLiteral(text))
		if err != nil {
			return nil, replacement.wrapError(err)
		}
		b.replaceBody(body[0].text)
		return b.apply(filters)
	}
	sample := *b.plain
	sample.Body = []byte(replacement.Value.String())
	for _, f := range filters {
		e := edit{Filter: f, stages: f.Path.Stages()}
		if f.Path.Part() != "text" {
			var err error
			if e.stages, err = f.Path.StagesFrom(b.root+"/body", b.ctx.SelectCodec(&sample)); err != nil {
				return nil, f.wrapError(err)
			}
		}
		edits = append(edits, e)
	}
	body, err := b.applyEdits(b.getText(), codecs.Verbatim, edits)
	if err != nil {
		return nil, err
	}
	return b.encodeCharset(body)
}

// resolve finds every filter's location in the recorded tree. It then applies the constant
// changes that need the tree, so that none of them shifts another's location.
func (b *bodyMapper) resolve(filters []*Filter) (targets []*target, textEdits []edit, isRestructured bool, err error) {
	s := lang.NewSubject(b.ctx, b.plain)
	s.Use(b.doc)
	var removed []codecs.Ref
	var insertions []*insertion
	known := map[location]*target{}
	for _, f := range filters {
		if f.Path.Part() == "text" {
			textEdits = append(textEdits, edit{Filter: f, stages: f.Path.Stages()})
			continue
		}
		if b.doc == nil {
			if len(b.plain.Body) == 0 {
				return nil, nil, false, f.wrapError(fmt.Errorf("the recorded %s has no body; set %[1]s/body itself", b.root))
			}
			return nil, nil, false, f.wrapError(fmt.Errorf("the body does not decode (%w); change it through %s/text >> regex('...')", b.decodeError, b.root))
		}
		if in, err := resolveInsertion(f, s); err != nil {
			return nil, nil, false, f.wrapError(err)
		} else if in != nil {
			insertions, isRestructured = append(insertions, in), true
			continue
		}
		refs := f.Path.Locations(s, false)
		if len(refs) == 0 && !f.Remove {
			if refs = f.Path.Locations(s, true); len(refs) > 0 && len(f.Path.Stages()) == 0 {
				refs[0].Set("0") // a placeholder that is valid for every type
				isRestructured, f.isAddition = true, true
			}
		}
		if len(refs) == 0 {
			return nil, nil, false, b.newNoMatchError(f)
		}
		if f.Remove && len(f.Path.Stages()) == 0 {
			removed = append(removed, refs...)
			continue
		}
		key := location{refs[0], f.Path.Renames()}
		if known[key] == nil {
			known[key] = &target{location: key}
			targets = append(targets, known[key])
		}
		known[key].edits = append(known[key].edits, edit{Filter: f, stages: f.Path.Stages()})
	}
	if b.doc == nil {
		return nil, textEdits, false, nil
	}
	var open []*target
	for _, t := range targets {
		value, err := b.compileTargetValue(t)
		if err != nil {
			return nil, nil, false, err
		}
		if text, ok := value.getConstant(); ok && (t.isName || t.ref.Span().Escaping == nil) {
			t.set(t.ref, string(text))
			isRestructured = true
		} else {
			open = append(open, t)
		}
	}
	applyInsertions(b.doc.Root, insertions)
	lang.Remove(b.doc.Root, removed)
	// A node that was removed, or was inside an element that now has text, needs no value.
	order := indexNodes(b.doc.Root)
	open = slices.DeleteFunc(open, func(t *target) bool {
		_, isPresent := order[t.ref.Node]
		return !isPresent || slices.Contains(removed, t.ref)
	})
	return open, textEdits, isRestructured || len(removed) > 0, nil
}

func indexNodes(root *codecs.Node) map[*codecs.Node]int {
	order := map[*codecs.Node]int{}
	for n := range root.All() {
		order[n] = len(order)
	}
	return order
}

func (t *target) set(ref codecs.Ref, value string) {
	if t.isName {
		lang.Rename(ref, value)
	} else {
		ref.Set(value)
	}
}

func (b *bodyMapper) compileTargetValue(t *target) (rope, error) {
	recorded := t.ref.Value()
	if t.isName {
		if recorded = t.ref.Attr; recorded == "" {
			recorded = t.ref.Node.Name
		}
	}
	return b.applyEdits([]byte(recorded), codecs.Verbatim, t.edits)
}

// reencode encodes the modified tree and decodes it again, which gives the targets spans
// in the new bytes. If the structure then differs, they have no spans.
func (b *bodyMapper) reencode(targets []*target) error {
	old := b.doc
	body, err := b.ctx.Encode(b.plain, old.Root)
	if err != nil {
		return err
	}
	b.replaceBody(body)
	if b.decode(); len(targets) == 0 {
		return nil
	}
	if b.doc != nil {
		before, after := slices.Collect(old.Root.All()), slices.Collect(b.doc.Root.All())
		if slices.EqualFunc(before, after, func(x, y *codecs.Node) bool { return x.Name == y.Name }) {
			order := indexNodes(old.Root)
			for _, t := range targets {
				t.ref.Node = after[order[t.ref.Node]]
			}
			return nil
		}
	}
	old.Root.DropSpans()
	b.doc, b.decodeError = old, nil
	return nil
}

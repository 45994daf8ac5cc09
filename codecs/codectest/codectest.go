// Package codectest checks that a codec satisfies the invariants on which every feature depends.
// It applies equally to built-in formats and to plug-ins.
package codectest

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
)

// A Subject is a codec under test. Each call uses a new context.
type Subject struct {
	Binder *codecs.Binder
	Codec  string
	Entity codecs.Entity // the metadata passed with each body
}

// NewSubject returns the subject for a codec that depends on no other codec.
func NewSubject(name string, c codecs.Codec) Subject {
	b := new(codecs.Binder)
	b.Bind(name, codecs.Never, c)
	return Subject{Binder: b, Codec: name}
}

// T is the subset of [testing.TB] that property-testing libraries also implement.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

func (s Subject) newEntity(body []byte) *codecs.Entity {
	s.Entity.Body = body
	return &s.Entity
}

// Decode decodes a body.
func (s Subject) Decode(body []byte) (*codecs.Document, error) {
	ctx := s.Binder.NewContext()
	defer ctx.Close()
	return ctx.DecodeAs(s.Codec, s.newEntity(body))
}

func (s Subject) mustDecode(t T, body []byte) *codecs.Document {
	t.Helper()
	d, err := s.Decode(body)
	if err != nil {
		t.Fatalf("decoding %.2000q: %v", body, err)
	}
	return d
}

// XML checks the round trip of a body and returns its XML.
func (s Subject) XML(t T, body []byte) string {
	t.Helper()
	return string(codecs.AppendXML(nil, s.RoundTrip(t, body)))
}

// Encode returns the bytes of a tree that is given as XML.
func (s Subject) Encode(t T, xml string) []byte {
	t.Helper()
	root, err := codecs.ParseXML([]byte(xml))
	if err != nil {
		t.Fatalf("%v in\n%.4000s", err, xml)
	}
	return s.encode(t, root)
}

func (s Subject) encode(t T, root *codecs.Node) []byte {
	t.Helper()
	ctx := s.Binder.NewContext()
	defer ctx.Close()
	body, err := ctx.Encode(s.newEntity(nil), root)
	if err != nil {
		t.Fatalf("%v in\n%.4000s", err, codecs.AppendXML(nil, root))
	}
	return body
}

// RoundTrip returns the tree of a body. The tree and its XML must both encode to that body, every
// span must contain its value, and a Walker must report the same values.
func (s Subject) RoundTrip(t T, body []byte) *codecs.Node {
	t.Helper()
	d := s.mustDecode(t, body)
	xml := string(codecs.AppendXML(nil, d.Root))
	for _, encoded := range [][]byte{s.encode(t, d.Root), s.Encode(t, xml)} {
		if !bytes.Equal(encoded, body) {
			at := 0
			for at < min(len(encoded), len(body)) && encoded[at] == body[at] {
				at++
			}
			from := max(at-200, 0)
			t.Fatalf("the round trip differs at byte %d:\n got %.400q\nexpected %.400q\n%.4000s", at, encoded[from:], body[from:], xml)
		}
	}
	for _, ref := range listSpannedValues(d.Root) {
		span := ref.Span()
		if actual := span.Escaping.Unescape(nil, d.Source[span.Start:span.End]); string(actual) != ref.Value() {
			t.Fatalf("the span of <%s> %s contains %q, expected %q", ref.Node.Name, ref.Attr, actual, ref.Value())
		}
	}
	if w, ok := s.Binder.Decoder(s.Codec).(codecs.Walker); ok {
		walked, err := codecs.Build(d.Source, w)
		if err != nil || !slices.EqualFunc(listSpannedValues(walked), listSpannedValues(d.Root), hasEqualSpan) {
			t.Fatalf("the walk of %.2000q differs from its tree (error: %v)", body, err)
		}
	}
	if _, ok := s.Binder.Decoder(s.Codec).(codecs.LosslessWalker); ok {
		s.checkStreamedXML(t, body, xml)
	}
	return d.Root
}

// checkStreamedXML checks that the XML written without a tree is equivalent to treeXML.
func (s Subject) checkStreamedXML(t T, body []byte, treeXML string) {
	t.Helper()
	binder := new(codecs.Binder)
	binder.WhenEntity(codecs.Not(codecs.Never)).DecodeWith(s.Codec, s.Binder.Decoder(s.Codec))
	var streamed bytes.Buffer
	_, _, err := binder.NewContext().WriteXML(&streamed, s.newEntity(body), 0)
	if len(body) == 0 || err == nil && streamed.String() == treeXML {
		return
	}
	normalize := func(xml []byte) string {
		root, err := codecs.ParseXML(xml)
		if err != nil {
			t.Fatalf("%v in\n%.4000s", err, xml)
		}
		slices.SortFunc(root.Attrs, func(a, b codecs.Attr) int { return strings.Compare(a.Name, b.Name) })
		return string(codecs.AppendXML(nil, root))
	}
	if err != nil || normalize(streamed.Bytes()) != normalize([]byte(treeXML)) {
		t.Fatalf("WriteXML of %.2000q returned the error %v and\n%.4000s\nexpected\n%.4000s", body, err, &streamed, treeXML)
	}
}

func hasEqualSpan(a, b codecs.Ref) bool {
	return a.Attr == b.Attr && a.Span().Start == b.Span().Start && a.Span().End == b.Span().End
}

// listSpannedValues returns the values that have a span, in document order.
func listSpannedValues(root *codecs.Node) (refs []codecs.Ref) {
	for n := range root.All() {
		for _, a := range n.Attrs {
			if a.Span.Escaping != nil {
				refs = append(refs, codecs.Ref{Node: n, Attr: a.Name})
			}
		}
		if n.Span.Escaping != nil {
			refs = append(refs, codecs.Ref{Node: n})
		}
	}
	return refs
}

// CheckEdits replaces each value that has a span with value, both in place and by re-encoding the
// tree. The result must decode to value, with all other values unchanged.
func (s Subject) CheckEdits(t T, body []byte, value string) {
	t.Helper()
	ctx := s.Binder.NewContext()
	defer ctx.Close()
	d := s.mustDecode(t, body)
	refs := listSpannedValues(d.Root)
	if len(refs) == 0 {
		t.Fatalf("nothing in %q has a span", body)
	}
	for i, ref := range refs {
		spliced, err := ctx.Edit(s.newEntity(body), d, []codecs.Edit{{At: ref, Value: value}})
		if err != nil {
			t.Fatalf("editing <%s> %s: %v", ref.Node.Name, ref.Attr, err)
		}
		changed := d.Root.Clone()
		expected := listSpannedValues(changed)
		expected[i].Set(value)
		for _, edited := range [][]byte{spliced, s.encode(t, changed)} {
			actual := listSpannedValues(s.mustDecode(t, edited).Root)
			if !slices.EqualFunc(actual, expected, func(a, b codecs.Ref) bool { return a.Value() == b.Value() }) {
				t.Fatalf("%q in <%s> %s does not stay one value:\n%q", value, ref.Node.Name, ref.Attr, edited)
			}
		}
	}
}

// Fuzz checks that no input makes the decoder panic, and that every input that decodes
// round-trips.
func (s Subject) Fuzz(f *testing.F, seeds ...[]byte) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		ctx := s.Binder.NewContext()
		defer ctx.Close()
		// The decoder is called directly, because a context converts panics into errors.
		if _, err := s.Binder.Decoder(s.Codec).Decode(ctx, s.newEntity(body)); err != nil {
			return
		}
		if _, err := s.Decode(body); err == nil { // conversion from a declared charset may still fail
			s.RoundTrip(t, body)
		}
	})
}

// ToBytes converts seeds for Fuzz.
func ToBytes(texts ...string) (bodies [][]byte) {
	for _, text := range texts {
		bodies = append(bodies, []byte(text))
	}
	return bodies
}

// Bench benchmarks decoding, XML serialization and encoding of a body.
func (s Subject) Bench(b *testing.B, name string, body []byte) {
	ctx, e := s.Binder.NewContext(), s.newEntity(body)
	defer ctx.Close()
	root := s.mustDecode(b, body).Root
	measure := func(step string, once func() error) {
		b.Run(name+"/"+step, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				if err := once(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	var xml []byte
	measure("decode", func() error { _, err := ctx.DecodeAs(s.Codec, e); return err })
	measure("xml", func() error {
		d, err := ctx.DecodeAs(s.Codec, e)
		if err == nil {
			xml = codecs.AppendXML(xml[:0], d.Root)
		}
		return err
	})
	measure("encode", func() error { _, err := ctx.Encode(e, root); return err })
	if w, ok := s.Binder.Decoder(s.Codec).(codecs.Walker); ok {
		measure("walk", func() error { return w.Walk(body, ConstantVisitor(codecs.Continue)) })
		measure("skip", func() error { return w.Walk(body, ConstantVisitor(codecs.Skip)) })
	}
}

// ConstantVisitor is a visitor that returns the same action for every element.
type ConstantVisitor codecs.VisitAction

// Open returns the visitor's action.
func (a ConstantVisitor) Open([]byte) codecs.VisitAction { return codecs.VisitAction(a) }

// Attr continues.
func (ConstantVisitor) Attr([]byte, codecs.Token) codecs.VisitAction { return codecs.Continue }

// Text continues.
func (ConstantVisitor) Text(codecs.Token) codecs.VisitAction { return codecs.Continue }

// Close continues.
func (ConstantVisitor) Close() codecs.VisitAction { return codecs.Continue }

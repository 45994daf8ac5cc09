package candidates

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// A Document is one tree of an event: its view, or a format nested in one of its values.
type Document struct {
	Event *Event
	Outer *Location // nil for the view
	Codec string
	Root  *codecs.Node
	// batch is the element whose children are separate messages, which a replay aligns by itself.
	batch *codecs.Node
}

// A batcher is a codec whose body may contain several messages.
type batcher interface {
	Batch(root *codecs.Node) *codecs.Node
}

// Decode returns the view of an event. A body that no codec reads is absent from it.
func Decode(ctx *codecs.Context, e *Event) *Document {
	d := &Document{Event: e}
	var body *codecs.Node
	if decoded, err := ctx.Decode(e.Entity); err == nil {
		body, d.Codec = decoded.Root, decoded.Codec
		if codec, isBatcher := ctx.Binder().Decoder(d.Codec).(batcher); isBatcher {
			d.batch = codec.Batch(body)
		}
	}
	d.Root = codecs.BuildView(e.Entity, body)
	return d
}

// A Location is where one value occurs: in a node of a document, or in a part of the text of
// another Location.
type Location struct {
	Document *Document
	// Ancestors runs from the document's root to the node. It is valid only during a walk; see Retain.
	Ancestors []*codecs.Node
	Attr      string
	IsKey     bool // the value is the node's name, or is in it
	Text      string

	Outer *Location // set for a part
	Part  Part
}

const (
	maxNestingDepth = 5       // of encodings within encodings that are searched
	maxValueLength  = 8 << 20 // of a value that is searched
)

// Retain returns a copy that remains valid after the walk.
func (l Location) Retain() *Location {
	l.Ancestors = slices.Clone(l.Ancestors)
	for inner := &l; inner.Outer != nil; inner = inner.Outer {
		inner.Outer = new(*inner.Outer)
		inner.Outer.Ancestors = l.Ancestors
	}
	return &l
}

// Event returns the event that contains the value.
func (l *Location) Event() *Event { return l.Document.Event }

// Node returns the node that contains the value.
func (l *Location) Node() *codecs.Node { return l.Ancestors[len(l.Ancestors)-1] }

// Depth returns the number of encodings around the value, not counting the body's own.
func (l *Location) Depth() int {
	switch {
	case l.Outer != nil:
		return l.Outer.Depth() + 1
	case l.Document.Outer != nil:
		return l.Document.Outer.Depth() + 1
	}
	return 0
}

// Leaf returns the location of the node text or attribute that l is, or is a part of.
func (l *Location) Leaf() *Location {
	for l.Outer != nil {
		l = l.Outer
	}
	return l
}

// Section returns the child of the view that contains the value: "body", "header", "cookie",
// "trailer", "query" or "segment".
func (l *Location) Section() string {
	for l.Document.Outer != nil {
		l = l.Document.Outer
	}
	return l.Ancestors[min(1, len(l.Ancestors)-1)].Name
}

// BodyIndex returns the index in Ancestors of the root of the decoded body, or -1 outside a body.
func (l *Location) BodyIndex() int {
	switch {
	case l.Document.Outer != nil:
		return 0
	case l.Section() == "body":
		return 1
	}
	return -1
}

// IsInPage reports whether the node is HTML.
func (l *Location) IsInPage() bool { return l.Document.Codec == "html" && l.BodyIndex() >= 0 }

// ignoredHeaders are set by the browser or the server's infrastructure, so they neither provide
// nor carry an application's values.
var ignoredHeaders = valueclass.NewSet(`host user-agent origin referer connection keep-alive cache-control pragma upgrade te priority dnt
	cookie set-cookie range if-range if-none-match if-modified-since date expires server vary age via transfer-encoding
	upgrade-insecure-requests x-requested-with x-frame-options x-content-type-options x-xss-protection referrer-policy
	strict-transport-security content-type content-length content-encoding content-language content-security-policy
	grpc-timeout grpc-encoding grpc-accept-encoding alt-svc`)

// isIgnored reports whether a child of the last of a view's ancestors is not searched.
func isIgnored(ancestors []*codecs.Node, name string) bool {
	if len(ancestors) == 1 {
		return name == "method" || name == "url" || name == "path" || name == "status"
	}
	return len(ancestors) == 2 && ancestors[1].Name == "header" && (ignoredHeaders[name] || strings.HasPrefix(name, "accept") ||
		strings.HasPrefix(name, "access-control-") || strings.HasPrefix(name, "sec-") && name != "sec-websocket-protocol")
}

// IsDataKey reports whether a key may be a value rather than the name of a field.
func IsDataKey(name string) bool {
	return valueclass.HasDigit(name) && !valueclass.IsFieldNumber(name) || strings.ContainsAny(name, ". ") || valueclass.IsRandom(name)
}

// Walk visits every value of the document.
func (d *Document) Walk(visit func(Location)) {
	ancestors := make([]*codecs.Node, 0, 32)
	var descend func(n *codecs.Node)
	descend = func(n *codecs.Node) {
		ancestors = append(ancestors, n)
		at := Location{Document: d, Ancestors: ancestors}
		if len(ancestors) > 1 && !n.IsText && n.Name != "item" && !at.IsInPage() && IsDataKey(n.Name) {
			visit(Location{Document: d, Ancestors: ancestors, IsKey: true, Text: n.Name})
		}
		for _, a := range n.Attrs {
			if isContent := a.Span.Escaping != nil || n.Name == "Wire.comment"; isContent && a.Value != "" && !strings.HasPrefix(a.Name, "xmlns") {
				visit(Location{Document: d, Ancestors: ancestors, Attr: a.Name, Text: a.Value})
			}
		}
		if at.Text = n.Text; n.Text != "" && len(n.Text) <= maxValueLength && (n.Text[0] > ' ' || strings.TrimSpace(n.Text) != "") {
			visit(at)
		}
		for _, child := range n.Children {
			if d.Outer != nil || !isIgnored(ancestors, child.Name) {
				descend(child)
			}
		}
		ancestors = ancestors[:len(ancestors)-1]
	}
	descend(d.Root)
}

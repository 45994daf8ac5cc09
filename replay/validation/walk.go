package validation

import (
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/zerocopy"
)

// walkTree reports the content of node to visitor as a [codecs.Walker] would, so that one visitor
// serves the codecs with a Walker and those without. It ignores the visitor's actions.
func walkTree(node *codecs.Node, visitor codecs.Visitor) {
	for i := range node.Attrs {
		attribute := &node.Attrs[i]
		token := codecs.Token{Raw: zerocopy.ToBytes(attribute.Value), Start: -1}
		if attribute.Span.Escaping != nil {
			token.Start, token.Escaping = 0, codecs.Verbatim
		}
		visitor.Attr(zerocopy.ToBytes(attribute.Name), token)
	}
	if node.Text != "" {
		visitor.Text(codecs.Token{Raw: zerocopy.ToBytes(node.Text), Start: -1})
	}
	for _, child := range node.Children {
		if child.IsText {
			visitor.Text(codecs.Token{Raw: zerocopy.ToBytes(child.Text), Start: -1})
			continue
		}
		visitor.Open(zerocopy.ToBytes(child.Name))
		walkTree(child, visitor)
		visitor.Close()
	}
}

// isContentAttribute reports whether an attribute is data, and not a codec's annotation.
func isContentAttribute(value codecs.Token) bool { return value.Escaping != nil && value.Start >= 0 }

// isWireName reports whether an element is a comment or another construct of the wire format.
func isWireName(name string) bool { return strings.HasPrefix(name, "Wire.") }

// A leafReader is a visitor that reports each leaf and content attribute of a document with a
// hash of its position, which is equal for the same position in another document.
type leafReader struct {
	report func(position uint64, name string, text []byte)
	levels []leafLevel
	names  []byte
	text   []byte
}

type leafLevel struct {
	position    uint64
	nameStart   int
	hasChildren bool
	// Consecutive children of one name are numbered.
	previousName uint64
	repeatCount  uint64
}

const (
	fnvOffset = 14695981039346656037
	fnvPrime  = 1099511628211
)

// hashBytes continues an FNV-1a hash.
func hashBytes(hash uint64, data []byte) uint64 {
	for _, c := range data {
		hash = (hash ^ uint64(c)) * fnvPrime
	}
	return (hash ^ 0xff) * fnvPrime
}

func (r *leafReader) begin() {
	r.levels, r.names, r.text = append(r.levels[:0], leafLevel{position: fnvOffset}), r.names[:0], r.text[:0]
}

func (r *leafReader) Open(name []byte) codecs.VisitAction {
	parent := &r.levels[len(r.levels)-1]
	hash := hashBytes(parent.position, name)
	if parent.repeatCount++; hash != parent.previousName {
		parent.repeatCount = 0
	}
	parent.hasChildren, parent.previousName = true, hash
	r.levels = append(r.levels, leafLevel{position: (hash + parent.repeatCount) * fnvPrime, nameStart: len(r.names)})
	r.names, r.text = append(r.names, name...), r.text[:0]
	return codecs.Continue
}

func (r *leafReader) Attr(name []byte, value codecs.Token) codecs.VisitAction {
	if isContentAttribute(value) {
		r.text = value.AppendText(r.text[:0])
		r.report(hashBytes(^r.levels[len(r.levels)-1].position, name), zerocopy.ToString(name), r.text)
		r.text = r.text[:0]
	}
	return codecs.Continue
}

func (r *leafReader) Text(value codecs.Token) codecs.VisitAction {
	r.text = value.AppendText(r.text)
	return codecs.Continue
}

func (r *leafReader) Close() codecs.VisitAction {
	level := r.levels[len(r.levels)-1]
	if !level.hasChildren {
		r.report(level.position, zerocopy.ToString(r.names[level.nameStart:]), r.text)
	}
	r.levels, r.names, r.text = r.levels[:len(r.levels)-1], r.names[:level.nameStart], r.text[:0]
	return codecs.Continue
}

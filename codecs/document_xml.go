package codecs

import (
	"errors"
	"fmt"
	"math"
)

// maxRetainedXMLSize bounds the serialization buffers that a Context keeps for reuse.
const maxRetainedXMLSize = 2 * xmlFlushSize

// WriteXML decodes e like [Context.Decode], writes its XML to sink, and returns the name of
// the codec. If the decoder is a [LosslessWalker] and e is large, the complete tree is never
// built, so memory does not grow with the number of elements.
//
// If nodeLimit is positive, root is the tree or, for a large e, at least its first nodeLimit
// elements. Otherwise root may be nil. After an error the content of sink is undefined.
func (c *Context) WriteXML(sink XMLSink, e *Entity, nodeLimit int) (codec string, root *Node, err error) {
	if c.stream == nil || cap(c.stream.out) > maxRetainedXMLSize {
		c.stream = new(xmlStream)
	}
	err = c.tryRules(e, func(rule decodeRule, e *Entity) (err error) {
		codec = rule.name
		// An element takes at least two bytes of source.
		if walker, ok := rule.decoder.(LosslessWalker); ok && len(e.Body) > 2*nodeLimit {
			if root, err = c.streamXML(sink, rule, walker, e, nodeLimit); !errors.Is(err, errNeedsTree) {
				return err
			}
			sink.Reset()
		}
		document, err := c.decode(rule.name, rule.decoder, e)
		if err != nil {
			return err
		}
		root, c.stream.out = document.Root, AppendXML(c.stream.out[:0], document.Root)
		_, err = sink.Write(c.stream.out)
		return err
	})
	if err != nil {
		return "", nil, err
	}
	return codec, root, nil
}

func (c *Context) streamXML(sink XMLSink, rule decodeRule, walker LosslessWalker, e *Entity, nodeLimit int) (root *Node, err error) {
	defer recoverPanic(rule.name, &err)
	plain, charset := convertToUTF8(findDeclaredCharset(e, rule.decoder), e.Body)
	attrs := []Attr{{Name: "codec", Value: rule.name}}
	if charset != "" {
		attrs = append(attrs, Attr{Name: "charset", Value: charset})
	}
	err = c.stream.writeDocument(sink, walker, plain, attrs, xmlFlushSize)
	if errors.Is(err, errAlreadyFlushed) {
		sink.Reset()
		err = c.stream.writeDocument(sink, walker, plain, attrs, math.MaxInt)
	}
	if err == nil && nodeLimit > 0 {
		root, err = c.Build(plain, limitedWalker{walker, nodeLimit})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", rule.name, err)
	}
	if root != nil {
		root.Name, root.Attrs = "body", append(attrs, root.Attrs...)
	}
	return root, nil
}

// A limitedWalker stops after nodeLimit elements.
type limitedWalker struct {
	walker    LosslessWalker
	nodeLimit int
}

func (w limitedWalker) Walk(src []byte, v Visitor) error {
	return w.walker.WalkLossless(src, &limitedVisitor{v, w.nodeLimit})
}

type limitedVisitor struct {
	Visitor
	remaining int
}

func (v *limitedVisitor) Open(name []byte) VisitAction {
	if v.remaining--; v.remaining < 0 {
		return Stop
	}
	return v.Visitor.Open(name)
}

package codecs

import "sync"

// Build returns the tree that w reports for src.
func Build(src []byte, w Walker) (*Node, error) { return (*Context)(nil).Build(src, w) }

// Build is like the function [Build], but allocates from memory that [Context.Recycle] reclaims.
func (c *Context) Build(src []byte, w Walker) (*Node, error) {
	b := builders.Get().(*builder)
	defer b.release()
	// b is zero. Assigning it a literal would add its size to a frame that is on every user's stack.
	b.Arena = c.NewArena(len(src) / 20)
	b.src = string(src) // most values have no escapes, so they can be substrings of one copy
	root := b.NewNode("")
	b.open = append(b.inlineLevels[:0], level{node: root})
	b.scratch = b.inlineScratch[:0]
	if err := w.Walk(src, b); err != nil {
		return nil, err
	}
	if b.err != nil {
		return nil, b.err
	}
	for len(b.open) > 0 {
		b.Close()
	}
	return root, nil
}

// A builder is the visitor that constructs a tree.
type builder struct {
	Arena
	src     string
	open    []level
	scratch []byte
	offset  int
	err     error

	// Inline storage for the common case.
	inlineLevels  [8]level
	inlineScratch [64]byte
}

// builders are pooled and not kept in a Context, of which each virtual user has several.
var builders = sync.Pool{New: func() any { return new(builder) }}

func (b *builder) release() {
	*b = builder{}
	builders.Put(b)
}

type level struct {
	node *Node
	mark int
}

func (b *builder) getText(t Token) string {
	if t.Escaping == nil {
		return b.CopyString(t.Raw)
	}
	b.scratch = t.AppendText(b.scratch[:0])
	if t.Start >= 0 && t.Start+len(t.Raw) <= len(b.src) {
		b.offset = t.Start
		if raw := b.src[t.Start : t.Start+len(t.Raw)]; raw == string(b.scratch) {
			return raw
		}
	}
	return b.CopyString(b.scratch)
}

func (b *builder) getInnermost() level { return b.open[len(b.open)-1] }

// addChild appends a child to the innermost element, whose existing text becomes a text node.
func (b *builder) addChild(name string) *Node {
	if parent := b.getInnermost().node; parent.Text != "" {
		textNode := b.NewNode("")
		textNode.IsText, textNode.Text, textNode.Span = true, parent.Text, parent.Span
		parent.Text = ""
		b.Push(textNode)
	}
	child := b.NewNode(name)
	b.Push(child)
	return child
}

func (b *builder) Open(name []byte) VisitAction {
	switch {
	case len(b.open) > MaxDepth:
		b.err = NewDepthError(b.offset)
		return Stop
	case b.count > MaxNodes:
		b.err = Expected(b.offset, "at most %d elements", MaxNodes)
		return Stop
	}
	child := b.addChild(b.CopyString(name))
	b.open = append(b.open, level{child, b.BeginList()})
	return Continue
}

func (b *builder) Attr(name []byte, value Token) VisitAction {
	n := b.getInnermost().node
	if len(n.Attrs) == cap(n.Attrs) {
		n.Attrs = append(b.getSlabs().attrs.allocate(max(1, 3*len(n.Attrs)), b.batchSize/2)[:0], n.Attrs...)
	}
	n.Attrs = append(n.Attrs, Attr{b.CopyString(name), b.getText(value), value.Span()})
	return Continue
}

func (b *builder) Text(value Token) VisitAction {
	top := b.getInnermost()
	n := top.node
	if b.BeginList() > top.mark || n.Text != "" {
		if len(value.Raw) == 0 {
			return Continue
		}
		n = b.addChild("")
		n.IsText = true
	}
	n.Text, n.Span = b.getText(value), value.Span()
	return Continue
}

func (b *builder) Close() VisitAction {
	top := b.getInnermost()
	if b.BeginList() > top.mark {
		top.node.Children, top.node.Span = b.EndList(top.mark), Span{}
	}
	b.open = b.open[:len(b.open)-1]
	return Continue
}

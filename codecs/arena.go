package codecs

import (
	"strings"
	"sync"
)

// An Arena allocates the nodes of one tree from shared blocks, so that a tree needs a few
// allocations instead of several per node. Using one is optional for a codec. The zero Arena is
// ready to use and is sized for a small tree.
type Arena struct {
	slabs     *slabs
	pending   []*Node
	text      strings.Builder
	batchSize int
	count     int
}

// slabs are the memory from which arenas allocate.
type slabs struct {
	nodes slab[Node]
	attrs slab[Attr]
	lists slab[*Node]
}

// blockLen keeps a block of nodes within the allocator's small size classes, which are faster.
const blockLen = 256

// pooledBlockLen is smaller, because a tree that is never released retains entire blocks.
const pooledBlockLen = 64

type slab[T any] struct {
	free      []T
	pool      *sync.Pool // non-nil if the blocks are recycled
	allocated []*[pooledBlockLen]T
}

var nodePool, attrPool, listPool sync.Pool

func (s *slab[T]) allocate(n, batchSize int) []T {
	if len(s.free) < n {
		if n > blockLen/2 || s.pool != nil && n > pooledBlockLen/2 {
			return make([]T, n)
		}
		s.refill(max(n, batchSize))
	}
	items := s.free[:n:n]
	s.free = s.free[n:]
	return items
}

func (s *slab[T]) refill(n int) {
	if s.pool == nil {
		s.free = make([]T, n)
		return
	}
	block, ok := s.pool.Get().(*[pooledBlockLen]T)
	if !ok {
		block = new([pooledBlockLen]T)
	}
	s.free, s.allocated = block[:], append(s.allocated, block)
}

// recycle zeroes the allocated blocks and returns all but the last to the pool.
func (s *slab[T]) recycle() {
	if len(s.allocated) == 0 {
		return
	}
	last := s.allocated[len(s.allocated)-1]
	for _, block := range s.allocated[:len(s.allocated)-1] {
		clear(block[:])
		s.pool.Put(block)
	}
	clear(last[:pooledBlockLen-len(s.free)])
	clear(s.allocated)
	s.free, s.allocated = last[:], append(s.allocated[:0], last)
}

// Recycle declares that the trees that c decoded since the previous call are no longer used, so
// that later trees can reuse their memory. Their strings remain valid. After the first call it
// must be called regularly, or c retains every tree.
func (c *Context) Recycle() {
	if c.slabs == nil {
		c.slabs = newPooledSlabs()
	}
	c.slabs.recycle()
}

func newPooledSlabs() *slabs {
	return &slabs{slab[Node]{pool: &nodePool}, slab[Attr]{pool: &attrPool}, slab[*Node]{pool: &listPool}}
}

func (s *slabs) recycle() {
	s.nodes.recycle()
	s.attrs.recycle()
	s.lists.recycle()
}

var slabsPool = sync.Pool{New: func() any { return newPooledSlabs() }}

// DecodePooled is like [Context.Decode] for a tree that is probably short-lived. The caller may pass
// its memory to later trees with [Document.Release]. Until then it retains about 10 kB, however small it is.
func (c *Context) DecodePooled(e *Entity) (*Document, error) {
	if c.slabs != nil || e.Decoded != nil {
		return c.Decode(e)
	}
	c.slabs = slabsPool.Get().(*slabs)
	document, err := c.Decode(e)
	if err == nil {
		document.slabs = c.slabs
	}
	c.slabs = nil
	return document, err
}

// Release declares that no node of d is used any more. Its strings remain valid. It has no effect
// unless d is the result of [Context.DecodePooled].
func (d *Document) Release() {
	if d != nil && d.slabs != nil {
		d.slabs.recycle()
		slabsPool.Put(d.slabs)
		d.Root, d.slabs = nil, nil
	}
}

// NewArena returns an arena for a tree of approximately nodeCount nodes. c may be nil.
func (c *Context) NewArena(nodeCount int) Arena {
	a := Arena{batchSize: min(nodeCount+2, blockLen)}
	if c != nil {
		a.slabs = c.slabs
	}
	return a
}

func (a *Arena) getSlabs() *slabs {
	if a.slabs == nil {
		a.slabs = new(slabs)
	}
	return a.slabs
}

// NewNode returns a new, empty node.
func (a *Arena) NewNode(name string) *Node {
	a.count++
	n := &a.getSlabs().nodes.allocate(1, a.batchSize)[0]
	n.Name = name
	return n
}

// Count returns the number of nodes allocated.
func (a *Arena) Count() int { return a.count }

// AddAttr adds an attribute that n does not have yet.
func (a *Arena) AddAttr(n *Node, name, value string) {
	if n.Attrs != nil {
		n.Attrs = append(n.Attrs, Attr{Name: name, Value: value})
		return
	}
	n.Attrs = a.getSlabs().attrs.allocate(1, a.batchSize/2)
	n.Attrs[0].Name, n.Attrs[0].Value = name, value
}

// BeginList begins a list of children, which Push extends and Children ends. Lists nest.
func (a *Arena) BeginList() int { return len(a.pending) }

// Push adds a child to the innermost list.
func (a *Arena) Push(n *Node) {
	if a.pending == nil {
		a.pending = a.getSlabs().lists.allocate(min(a.batchSize, 32), 2*a.batchSize)[:0]
	}
	a.pending = append(a.pending, n)
}

// EndList returns the children pushed since mark.
func (a *Arena) EndList(mark int) []*Node {
	children := a.getSlabs().lists.allocate(len(a.pending)-mark, a.batchSize)
	copy(children, a.pending[mark:])
	a.pending = a.pending[:mark]
	return children
}

// CopyString returns text as a string.
func (a *Arena) CopyString(text []byte) string {
	if a.text.Cap()-a.text.Len() < len(text) {
		a.text.Reset()
		a.text.Grow(len(text) + 6*a.batchSize)
	}
	a.text.Write(text)
	all := a.text.String()
	return all[len(all)-len(text):]
}

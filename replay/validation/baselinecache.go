package validation

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A baselineCache is a shortcut for JSON and XML under load. One pass digests all that the baseline's
// values and row counts depend on. A body passes if one with the same digest has passed as a snapshot.
type baselineCache struct {
	root          *coverage
	passedDigests [64]atomic.Uint64
}

// A coverage represents the nodes with one sequence of names that have a rule at or below them.
type coverage struct {
	children           map[string]*coverage // by local name
	comparedAttributes []string
	isCompared         bool // a rule reads the text
	// isComplete is set if all content counts, because the rules select children by position or by "*".
	isComplete bool
}

// compileBaselineCache returns nil if the baseline has a path that the recorded body lacks.
func (c *Check) compileBaselineCache() *baselineCache {
	b := c.options.Baseline
	if b.countRules() == 0 || c.codec != "json" && c.codec != "xml" {
		return nil
	}
	elements := map[string]*element{}
	for _, e := range c.data.elements {
		elements[e.path] = e
	}
	cache := &baselineCache{root: new(coverage)}
	for _, path := range slices.Concat(getSortedKeys(b.Values), getSortedKeys(b.Unordered), getSortedKeys(b.Rows)) {
		switch e := elements[path]; {
		case e == nil:
			return nil
		case e.parent != nil && slices.Contains(e.parent.attributes, e):
			owner := cache.root.addElement(e.parent)
			owner.comparedAttributes = append(owner.comparedAttributes, e.name)
		default:
			node := cache.root.addElement(e)
			node.isCompared = node.isCompared || b.covers(path)
		}
	}
	return cache
}

// addElement returns the coverage of e below root, or the complete one that contains it.
func (root *coverage) addElement(e *element) *coverage {
	if e.parent == nil {
		return root
	}
	parent := root.addElement(e.parent)
	if parent.isComplete = parent.isComplete || e.parent.isTuple || e == e.parent.entry; parent.isComplete {
		return parent
	}
	if parent.children == nil {
		parent.children = map[string]*coverage{}
	}
	if parent.children[e.name] == nil {
		parent.children[e.name] = new(coverage)
	}
	return parent.children[e.name]
}

// hasPassed is false for the digest 0, with which cache may be nil.
func (cache *baselineCache) hasPassed(digest uint64) bool {
	return digest != 0 && cache.passedDigests[digest%uint64(len(cache.passedDigests))].Load() == digest
}

func (cache *baselineCache) addPassed(digest uint64) {
	if digest != 0 {
		cache.passedDigests[digest%uint64(len(cache.passedDigests))].Store(digest)
	}
}

var (
	digestSeed     = maphash.MakeSeed()
	digestVisitors = sync.Pool{New: func() any { return new(digestVisitor) }}
)

// computeBaselineDigest returns 0 if only a snapshot can decide.
func (c *Check) computeBaselineDigest(ctx *codecs.Context, live *codecs.Entity, state *State) uint64 {
	if c.baselineCache == nil || c.walker == nil || !state.IsConcurrent || live.Decoded != nil {
		return 0
	}
	source, err := ctx.PrepareBody(c.codec, live)
	if err != nil {
		return 0
	}
	v := digestVisitors.Get().(*digestVisitor)
	defer digestVisitors.Put(v)
	v.schema, v.masker, v.isAmbiguous = c.data, c.newMasker(state), false
	v.frames, v.text = append(v.frames[:0], digestFrame{coverage: c.baselineCache.root}), v.text[:0]
	v.hash.SetSeed(digestSeed)
	if c.walker.Walk(source, v) != nil || v.isAmbiguous {
		return 0
	}
	v.Close()
	return v.hash.Sum64()
}

// A digestVisitor hashes the covered nodes. Of their other children it hashes what [isTuple] and [isMap]
// read, since those determine the paths of a snapshot.
type digestVisitor struct {
	schema      *schema
	masker      masker
	hash        maphash.Hash
	frames      []digestFrame
	text        []byte // of the open nodes, one after another
	isAmbiguous bool
}

type digestFrame struct {
	coverage  *coverage // nil for a child that is not covered
	textStart int
}

func (f *digestFrame) readsText() bool {
	return f.coverage != nil && (f.coverage.isCompared || f.coverage.isComplete)
}

// writeEvent hashes the kind and the length too, so that different events have different input.
func (v *digestVisitor) writeEvent(kind byte, text string) {
	size := len(text)
	_, _ = v.hash.Write([]byte{kind, byte(size), byte(size >> 8), byte(size >> 16), byte(size >> 24)}) // a hash cannot fail
	_, _ = v.hash.WriteString(text)
}

func (v *digestVisitor) Open(qualifiedName []byte) codecs.VisitAction {
	name, parent := zerocopy.ToString(qualifiedName), v.frames[len(v.frames)-1].coverage
	v.writeEvent('<', name)
	child := parent
	switch {
	case parent == nil:
		// With such members, the length of an array next to this object could affect isMap.
		v.isAmbiguous = v.isAmbiguous || name == "item"
		return codecs.Skip
	case !parent.isComplete:
		if child = parent.children[v.schema.getLocalName(name)]; child == nil && v.schema.isXML {
			return codecs.Skip
		}
	}
	v.frames = append(v.frames, digestFrame{child, len(v.text)})
	return codecs.Continue
}

func (v *digestVisitor) Attr(rawName []byte, value codecs.Token) codecs.VisitAction {
	name, node := zerocopy.ToString(rawName), v.frames[len(v.frames)-1].coverage
	switch {
	case !isContentAttribute(value):
		v.writeEvent('!', name)
		if v.writeEvent('=', zerocopy.ToString(value.Raw)); node == nil && string(value.Raw) == "array" {
			v.Close()
			return codecs.Skip
		}
	case node != nil && (node.isComplete || slices.Contains(node.comparedAttributes, name)):
		v.writeEvent('@', name)
		start := len(v.text)
		v.text = value.AppendText(v.text)
		v.writeText(start)
	}
	return codecs.Continue
}

func (v *digestVisitor) Text(value codecs.Token) codecs.VisitAction {
	if v.frames[len(v.frames)-1].readsText() {
		v.text = value.AppendText(v.text)
	}
	return codecs.Continue
}

func (v *digestVisitor) Close() codecs.VisitAction {
	if frame := &v.frames[len(v.frames)-1]; frame.readsText() {
		v.writeText(frame.textStart)
	} else {
		v.writeEvent('>', "")
	}
	v.frames = v.frames[:len(v.frames)-1]
	return codecs.Continue
}

// writeText hashes and removes v.text from start on.
func (v *digestVisitor) writeText(start int) {
	v.writeEvent('"', v.masker.maskText(zerocopy.ToString(bytes.TrimSpace(v.text[start:]))))
	v.text = v.text[:start]
}

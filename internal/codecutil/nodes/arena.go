// Package nodes contains what the codecs of self-describing data share: efficient node allocation,
// and a common representation of numbers, bytes and map members.
package nodes

import (
	"strconv"

	"github.com/reprise/reprise/codecs"
)

// An Arena allocates the nodes of one tree and enforces the limits on its size.
type Arena struct {
	codecs.Arena
	subtreeNodeCount int
	sharedSize       int
}

// NewArena returns an arena for the tree of size bytes of input. The context may be nil.
func NewArena(ctx *codecs.Context, size int) Arena { return Arena{Arena: ctx.NewArena(size / 8)} }

// AddSharedSize accounts for size bytes of text that occur once in the input and are repeated in
// the tree.
func (a *Arena) AddSharedSize(size int) { a.sharedSize += size }

// AddSubtree accounts for a subtree that another codec allocated.
func (a *Arena) AddSubtree(root *codecs.Node) {
	for range root.All() {
		a.subtreeNodeCount++
	}
}

// CheckLimits returns an error if the tree exceeds a limit at this depth.
func (a *Arena) CheckLimits(offset, depth int) error {
	if depth <= codecs.MaxDepth && a.Count()+a.subtreeNodeCount <= codecs.MaxNodes && a.sharedSize <= codecs.MaxSize {
		return nil
	}
	return a.newLimitError(offset, depth)
}

func (a *Arena) newLimitError(offset, depth int) error {
	switch {
	case depth > codecs.MaxDepth:
		return codecs.NewDepthError(offset)
	case a.Count()+a.subtreeNodeCount > codecs.MaxNodes:
		return codecs.Expected(offset, "at most %d values", codecs.MaxNodes)
	}
	return codecs.Expected(offset, "content that expands to at most %d MiB", codecs.MaxSize>>20)
}

// FormatUint formats v in decimal.
func (a *Arena) FormatUint(v uint64) string {
	if v < 100 {
		return strconv.FormatUint(v, 10) // does not allocate
	}
	var digits [20]byte
	return a.CopyString(strconv.AppendUint(digits[:0], v, 10))
}

// FormatInt formats v in decimal.
func (a *Arena) FormatInt(v int64) string {
	if v >= 0 {
		return a.FormatUint(uint64(v))
	}
	var digits [20]byte
	return a.CopyString(strconv.AppendInt(digits[:0], v, 10))
}

// Package memo caches the results of a pure function for its recent arguments, in bounded memory.
package memo

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
)

// maxKeySize is the size of the largest argument whose result is retained.
const maxKeySize = 512

var seed = maphash.MakeSeed()

// A Cache keeps one result for each hash of an argument. The zero Cache is ready for concurrent use.
type Cache[V any] struct {
	slots [2048]atomic.Pointer[entry[V]]
}

type entry[V any] struct {
	key   string
	value V
}

// Get returns compute(key). It passes compute a copy, so key may be part of a reused buffer.
func (c *Cache[V]) Get(key string, compute func(key string) V) V {
	slot := &c.slots[maphash.String(seed, key)%uint64(len(c.slots))]
	if cached := slot.Load(); cached != nil && cached.key == key {
		return cached.value
	}
	computed := &entry[V]{key: strings.Clone(key)}
	if computed.value = compute(computed.key); len(key) <= maxKeySize {
		slot.Store(computed)
	}
	return computed.value
}

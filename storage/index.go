package storage

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/reprise/reprise/session"
)

// An index locates the records of each exchange. It is built in one pass over the record log, and
// extended as a recording grows.
type index struct {
	scanned        int64
	entries        []exchangeEntry // in order of ID
	messages       map[int][]int64
	streamedChunks map[bodyID][]streamedChunk
	marks          []session.Mark
	actions        map[int]int64 // the offset of the latest frame, by action ID
}

type exchangeEntry struct {
	id     int
	offset int64
}

type bodyID struct {
	exchange int
	from     session.Side
}

// add indexes a frame, and reports whether it is well formed.
func (ix *index) add(offset int64, kind byte, payload []byte) bool {
	switch kind {
	case exchangeFrame:
		id, n := binary.Varint(payload)
		ix.entries = append(ix.entries, exchangeEntry{int(id), offset})
		return n > 0
	case messageFrame:
		id, n := binary.Varint(payload)
		if ix.messages == nil {
			ix.messages = map[int][]int64{}
		}
		ix.messages[int(id)] = append(ix.messages[int(id)], offset)
		return n > 0
	case streamedChunkFrame:
		d := decoder{rest: string(payload)}
		id, p := d.readStreamedChunk()
		if ix.streamedChunks == nil {
			ix.streamedChunks = map[bodyID][]streamedChunk{}
		}
		if key := (bodyID{id, p.from}); !d.failed {
			ix.streamedChunks[key] = append(ix.streamedChunks[key], p)
		}
		return !d.failed
	case actionFrame:
		id, n := binary.Varint(payload)
		if ix.actions == nil {
			ix.actions = map[int]int64{}
		}
		ix.actions[int(id)] = offset
		return n > 0
	case markFrame:
		d := decoder{rest: string(payload)}
		ix.marks = append(ix.marks, d.readMark())
		return !d.failed
	}
	return true
}

// sortEntries restores the order after add, and keeps only the last record of each exchange.
func (ix *index) sortEntries() {
	slices.SortFunc(ix.entries, func(a, b exchangeEntry) int {
		if a.id != b.id {
			return cmp.Compare(a.id, b.id)
		}
		return cmp.Compare(b.offset, a.offset)
	})
	ix.entries = slices.CompactFunc(ix.entries, func(a, b exchangeEntry) bool { return a.id == b.id })
	slices.SortStableFunc(ix.marks, func(a, b session.Mark) int { return a.At.Compare(b.At) })
}

// find returns the position of the first exchange whose ID is at least id.
func (ix *index) find(id int) (int, bool) {
	return slices.BinarySearchFunc(ix.entries, id, func(e exchangeEntry, id int) int { return cmp.Compare(e.id, id) })
}

// listStreamedChunks returns the chunks of a body, up to the first missing one.
func (ix *index) listStreamedChunks(id bodyID) []ref {
	var refs []ref
	var size int64
	for _, p := range ix.streamedChunks[id] {
		if p.bodyOffset != size {
			break
		}
		refs, size = append(refs, p.ref), size+p.size
	}
	return refs
}

package state

import (
	"cmp"
	"hash/maphash"
	"maps"
	"strings"
	"sync"
	"time"
)

// maxKeys is the number of keys that a Memory is guaranteed to retain. Beyond it, the least
// recently updated keys are evicted before they expire.
const maxKeys = 500_000

const shards = 64

var seed = maphash.MakeSeed()

// Memory is a Store in this process. The zero value is empty and ready.
type Memory struct {
	shards [shards]shard
	keys   int // overrides maxKeys if not zero
}

// A shard has two generations, so that evicting the older one takes constant time.
type shard struct {
	sync.Mutex
	recent, old map[string]*entry
}

type entry struct {
	Record
	changed time.Time
	ttl     time.Duration
}

func (e *entry) isLive(now time.Time) bool { return e != nil && now.Sub(e.changed) < e.ttl }

// Update implements Store. It does not retain key, which may alias a reused buffer.
func (m *Memory) Update(key string, change Change) error {
	s := &m.shards[maphash.String(seed, key)%shards]
	s.Lock()
	defer s.Unlock()
	now := time.Now()
	e, recent := s.recent[key]
	if !recent {
		e = s.old[key]
	}
	var current Record
	if e.isLive(now) {
		current = e.Record
	}
	next, ttl := change(current)
	if ttl <= 0 {
		return nil
	}
	if !recent {
		delete(s.old, key)
		s.evict(now, cmp.Or(m.keys, maxKeys))
		e = new(entry)
		s.recent[strings.Clone(key)] = e
	}
	*e = entry{next, now, ttl}
	return nil
}

func (s *shard) evict(now time.Time, keys int) {
	// Sampling a few keys per insertion keeps the fraction of expired keys small.
	sampled := 0
	for key, e := range s.recent {
		if !e.isLive(now) {
			delete(s.recent, key)
		}
		if sampled++; sampled == 3 {
			break
		}
	}
	// The additional 10% allows for uneven distribution across shards.
	if s.recent == nil || len(s.recent) >= keys/shards*11/10 {
		s.recent, s.old = map[string]*entry{}, s.recent
	}
}

func (m *Memory) visitGenerations(visit func(map[string]*entry)) {
	for i := range m.shards {
		s := &m.shards[i]
		s.Lock()
		visit(s.recent)
		visit(s.old)
		s.Unlock()
	}
}

// List implements Store.
func (m *Memory) List(prefix string, limit int) (map[string]Record, error) {
	found, now := map[string]Record{}, time.Now()
	m.visitGenerations(func(entries map[string]*entry) {
		for key, e := range entries {
			if len(found) >= limit {
				return
			}
			if e.isLive(now) && strings.HasPrefix(key, prefix) {
				found[key] = e.Record
			}
		}
	})
	return found, nil
}

// Reset implements Store.
func (m *Memory) Reset(prefix string) error {
	m.visitGenerations(func(entries map[string]*entry) {
		maps.DeleteFunc(entries, func(key string, _ *entry) bool { return strings.HasPrefix(key, prefix) })
	})
	return nil
}

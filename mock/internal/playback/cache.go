package playback

import (
	"sync"

	"github.com/reprise/reprise/session"
)

// Limits of a matchCache. It is cleared when it is full.
const (
	maxCacheKey   = 8 << 10
	maxCacheBytes = 16 << 20
)

// A matchCache maps the compared parts of a request to its nearest exchanges, so that a repeated
// request is not decoded and compared again.
type matchCache struct {
	sync.RWMutex
	nearest map[string][]*recordedExchange
	size    int
}

// lookUpCache builds q.cacheKey, which remains empty for a request that cannot be cached.
func (q *Match) lookUpCache() []*recordedExchange {
	call, t := q.call, q.player
	if call.Kind != session.HTTP || len(call.Body) > maxCacheKey {
		return nil
	}
	key := q.cacheKey
	for _, text := range [...]string{call.Method, call.Origin, call.Target} {
		key = append(append(key, text...), '\n')
	}
	if q.isBrowser {
		key = append(key, 'b')
	}
	for _, name := range q.cookieNames {
		key = append(append(key, ';'), name...)
	}
	for _, f := range call.Header {
		if !t.ignoredHeaders[f.Name] || len(call.Body) > 0 && (f.Is("Content-Type") || f.Is("Content-Encoding")) {
			key = append(append(append(append(key, '\n'), f.Name...), ':'), f.Value...)
		}
	}
	if key = append(append(key, "\n\n"...), call.Body...); len(key) > maxCacheKey {
		return nil
	}
	q.cacheKey = key
	t.cache.RLock()
	defer t.cache.RUnlock()
	return t.cache.nearest[string(key)]
}

func (q *Match) storeInCache(nearest []*recordedExchange) {
	if len(q.cacheKey) == 0 {
		return
	}
	cache := &q.player.cache
	cache.Lock()
	defer cache.Unlock()
	if cache.size += len(q.cacheKey) + 64 + 8*len(nearest); cache.nearest == nil || cache.size > maxCacheBytes {
		cache.nearest, cache.size = map[string][]*recordedExchange{}, 0
	}
	cache.nearest[string(q.cacheKey)] = nearest
}

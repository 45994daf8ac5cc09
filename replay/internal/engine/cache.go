package engine

import (
	"hash/maphash"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/internal/zerocopy"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/session"
)

// maxCacheEntries is the size at which a user's cache is cleared.
const maxCacheEntries = 4096

// A cacheEntry is the metadata that a browser cache has for a resource. The body is not stored.
type cacheEntry struct {
	expires   time.Time
	validator session.Field
}

var cacheSeed = maphash.MakeSeed()

func hashCacheKey(origin string, target []byte) uint64 {
	return maphash.String(cacheSeed, origin) ^ maphash.Bytes(cacheSeed, target)
}

// applyCache reports whether the cache has a fresh response to the request in buffers. If it has
// a stale one, the request is made conditional.
func (u *User) applyCache(step *compile.Step, buffers *requestBuffers, now time.Time) (isFresh bool) {
	entry := u.cache[hashCacheKey(step.Origin.URL, buffers.rendered.Target())]
	if now.Before(entry.expires) {
		return true
	}
	if validator := entry.validator; validator.Value != "" && buffers.rendered.BodyLen() == 0 {
		buffers.wire = append(wire.AppendField(buffers.wire[:len(buffers.wire)-2], validator.Name, validator.Value), "\r\n"...)
		buffers.request.Wire = buffers.wire
	}
	return false
}

// storeCacheEntry records the validator and the freshness lifetime (RFC 9111) of a response.
func (u *User) storeCacheEntry(response *codecs.Entity, now time.Time) {
	header := response.Header
	cacheControl := strings.ToLower(strings.Join(header.Values("Cache-Control"), ","))
	if response.Status != http.StatusOK && response.Status != http.StatusNotModified || wire.HasToken(cacheControl, "no-store") {
		return
	}
	if u.cache == nil || len(u.cache) >= maxCacheEntries {
		u.cache = map[uint64]cacheEntry{}
	}
	key := hashCacheKey(response.Origin, zerocopy.ToBytes(response.Target))
	entry := u.cache[key]
	if tag := header.Get("ETag"); tag != "" {
		entry.validator = session.Field{Name: "If-None-Match", Value: strings.Clone(tag)}
	} else if date := header.Get("Last-Modified"); date != "" {
		entry.validator = session.Field{Name: "If-Modified-Since", Value: strings.Clone(date)}
	}
	entry.expires = now.Add(computeFreshnessLifetime(header, cacheControl, now))
	u.cache[key] = entry
}

func computeFreshnessLifetime(header session.Header, cacheControl string, now time.Time) time.Duration {
	if wire.HasToken(cacheControl, "no-cache") {
		return 0
	}
	for directive := range strings.SplitSeq(cacheControl, ",") {
		if digits, isMaxAge := strings.CutPrefix(strings.TrimSpace(directive), "max-age="); isMaxAge {
			seconds, _ := strconv.ParseInt(digits, 10, 32) // an invalid value means stale
			return time.Duration(seconds) * time.Second
		}
	}
	if text, hasExpires := header.Lookup("Expires"); hasExpires {
		expires, _ := http.ParseTime(text) // an invalid date means expired
		return max(expires.Sub(now), 0)
	}
	if modified, err := http.ParseTime(header.Get("Last-Modified")); err == nil {
		return now.Sub(modified) / 10
	}
	return 0
}

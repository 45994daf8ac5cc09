package recorder

import (
	"bytes"
	"hash/maphash"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/codecs/xml"
	"github.com/reprise/reprise/internal/formats/html"
	"github.com/reprise/reprise/internal/formats/script"
	"github.com/reprise/reprise/internal/formats/text"
	"github.com/reprise/reprise/storage"
)

const (
	maxCachedResponses = 4096
	maxCachedPlainSize = 32 << 20
)

// A responseCache finds the stored XML of a repeated response body, so that the body is
// neither decompressed nor decoded again.
type responseCache struct {
	seed      maphash.Seed // secret, so that traffic cannot be crafted to collide
	entries   map[responseKey]*cachedResponse
	plainSize int
}

type responseKey struct {
	hash                  uint64
	size                  int
	contentType, encoding string
}

type cachedResponse struct {
	codec string
	xml   storage.StoredXML
	// plain is the decompressed form of a compressed body, on which the binder's rules are
	// evaluated. It is retained only once the body has repeated.
	plain []byte
}

func newResponseCache() *responseCache {
	return &responseCache{seed: maphash.MakeSeed(), entries: map[responseKey]*cachedResponse{}}
}

func (c *responseCache) makeKey(e *codecs.Entity) responseKey {
	return responseKey{maphash.Bytes(c.seed, e.Body), len(e.Body), e.Header.Get("Content-Type"), e.Header.Get("Content-Encoding")}
}

// add caches the result of a decoder whose output depends only on the key.
func (c *responseCache) add(key responseKey, decoder codecs.Decoder, entry cachedResponse) {
	switch decoder.(type) {
	case json.Codec, json.Lines, html.Codec, xml.Codec, script.Codec, text.Codec:
	default:
		return
	}
	if len(c.entries) >= maxCachedResponses {
		c.clear()
	}
	key.contentType, key.encoding = strings.Clone(key.contentType), strings.Clone(key.encoding)
	c.entries[key] = &entry
}

func (c *responseCache) retainPlain(entry *cachedResponse, plain []byte) {
	if c.plainSize+len(plain) > maxCachedPlainSize {
		c.clear()
		return
	}
	entry.plain = bytes.Clone(plain)
	c.plainSize += len(plain)
}

func (c *responseCache) clear() {
	clear(c.entries)
	c.plainSize = 0
}

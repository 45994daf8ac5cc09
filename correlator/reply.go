package correlator

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
)

// A Correlator matches an asynchronous reply to the request with the same key.
// It is used by many goroutines concurrently, each with a context of its own.
type Correlator interface {
	// Stamp returns a header to add to the next request, or "" for none.
	Stamp() (header, value string)
	// RequestKey returns the key of a request or message as it was sent.
	RequestKey(sent *codecs.Entity, ctx *codecs.Context) (string, bool)
	// ReplyKey returns the key of a received request.
	ReplyKey(reply *codecs.Entity, ctx *codecs.Context) (string, bool)
}

// DefaultHeader carries the correlation ID unless another header is named.
const DefaultHeader = "X-Correlation-ID"

// ByHeader returns the correlator that gives each request a new UUID in a header, and
// reads it from the same header of replies. An empty name means [DefaultHeader].
func ByHeader(name string) Correlator { return byHeader(cmp.Or(name, DefaultHeader)) }

type byHeader string

func (h byHeader) Stamp() (header, value string) { return string(h), uuid.NewString() }

func (h byHeader) RequestKey(sent *codecs.Entity, _ *codecs.Context) (string, bool) {
	key := strings.TrimSpace(sent.Header.Get(string(h)))
	return strings.Clone(key), key != "" // the header may be a view of a reused buffer
}

func (h byHeader) ReplyKey(reply *codecs.Entity, ctx *codecs.Context) (string, bool) {
	return h.RequestKey(reply, ctx)
}

// ByPrefix returns the correlator whose key is a body's text up to a boundary, which
// is ":" if it is empty.
func ByPrefix(boundary string) Correlator { return byPrefix(cmp.Or(boundary, ":")) }

type byPrefix string

func (byPrefix) Stamp() (header, value string) { return "", "" }

func (p byPrefix) RequestKey(sent *codecs.Entity, ctx *codecs.Context) (string, bool) {
	key, _, found := bytes.Cut(lang.NewSubject(ctx, sent).Text(), []byte(p))
	if !found || len(key) == 0 {
		return "", false
	}
	return string(key), true
}

func (p byPrefix) ReplyKey(reply *codecs.Entity, ctx *codecs.Context) (string, bool) {
	return p.RequestKey(reply, ctx)
}

// ByPath returns the correlator whose keys are at a path of the request, such as
// request/body/orderId, and at a path of the reply.
func ByPath(request, reply string) (Correlator, error) {
	inRequest, errRequest := lang.ParsePath(request)
	inReply, errReply := lang.ParsePath(reply)
	if err := cmp.Or(errRequest, errReply); err != nil {
		return nil, err
	}
	return byPath{inRequest, inReply}, nil
}

type byPath struct{ request, reply *lang.Path }

func (byPath) Stamp() (header, value string) { return "", "" }

func (p byPath) RequestKey(sent *codecs.Entity, ctx *codecs.Context) (string, bool) {
	return p.request.First(lang.NewSubject(ctx, sent))
}

func (p byPath) ReplyKey(reply *codecs.Entity, ctx *codecs.Context) (string, bool) {
	return p.reply.First(lang.NewSubject(ctx, reply))
}

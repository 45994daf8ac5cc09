package redact

import (
	"hash/maphash"
	"iter"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// An entity is a request, response or message of a session.
type entity struct {
	*codecs.Entity
	exchange *session.Exchange
	body     *session.Body
	name     string
	class    namer.Class
}

// iterateEntities yields the traffic of s in timeline order, with increasing positions from 1.
func iterateEntities(s *session.Session) iter.Seq2[int, entity] {
	return func(yield func(int, entity) bool) {
		classes := map[*session.Exchange]namer.Class{}
		for index, event := range session.Timeline(s.Exchanges) {
			x := event.Exchange
			if _, ok := classes[x]; !ok {
				classes[x] = namer.Classify(x)
			}
			e := entity{exchange: x, name: x.Name, class: classes[x]}
			switch event.Kind {
			case session.RequestSent:
				e.Entity, e.body = codecs.RequestOf(x), &x.Request.Body
			case session.ResponseHeaders:
				e.Entity, e.body = codecs.ResponseOf(x), &x.Response.Body
			case session.MessageSent:
				e.Entity, e.body, e.name = codecs.MessageOf(x, event.Message), &event.Message.Body, event.Message.Name
			default:
				continue
			}
			if !yield(index+1, e) {
				return
			}
		}
	}
}

func (e entity) isMessage() bool { return e.Type != "" }

func (e entity) isStaticResponse() bool {
	return e.class == namer.Static && e.From == session.Server && !e.isMessage()
}

// isMedia reports whether e is a static resource that contains neither data nor code.
func (e entity) isMedia() bool {
	mediaType := e.Header.MediaType()
	category, _, _ := strings.Cut(mediaType, "/")
	return e.isStaticResponse() && (mediaType == "text/css" || category != "text" && category != "application")
}

// A resourceKey identifies the content of a static response, which a session may have many times.
type resourceKey struct {
	hash     uint64
	encoding string
}

var resourceSeed = maphash.MakeSeed()

// getResourceKey returns false unless e is a static response.
func (e entity) getResourceKey() (key resourceKey, isStatic bool) {
	if !e.isStaticResponse() {
		return key, false
	}
	return resourceKey{maphash.Bytes(resourceSeed, e.Body), e.Header.Get("Content-Encoding")}, true
}

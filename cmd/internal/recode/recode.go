// Package recode runs codecs over a finished recording, to check their round trip or to replace
// the stored XML.
package recode

import (
	"fmt"
	"iter"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// A part is a body or a message with content to decode.
type part struct {
	entity  *codecs.Entity
	body    *session.Body
	message *session.Message // nil for a request or a response
}

func (p part) String() string {
	switch {
	case p.message != nil:
		return fmt.Sprintf("message %d", p.message.Seq)
	case p.entity.From == session.Client:
		return "the request's body"
	}
	return "the response's body"
}

// iterateParts yields the request body, the response body and then the messages of an exchange.
func iterateParts(x *session.Exchange) iter.Seq[part] {
	return func(yield func(part) bool) {
		emit := func(p part) bool { return len(p.body.Data) == 0 || p.body.Truncated || yield(p) }
		if !emit(part{codecs.RequestOf(x), &x.Request.Body, nil}) ||
			x.Response != nil && !emit(part{codecs.ResponseOf(x), &x.Response.Body, nil}) {
			return
		}
		for i := range x.Messages {
			if m := &x.Messages[i]; m.IsData() && !emit(part{codecs.MessageOf(x, m), &m.Body, m}) {
				return
			}
		}
	}
}

// Counts are the numbers of bodies and messages on which one codec succeeded and failed.
type Counts struct{ Succeeded, Failed int }

// A Result has the counts of each codec that was used, and under "" the count of unmatched
// content.
type Result map[string]Counts

func (r Result) count(codec string, err error) {
	t := r[codec]
	if err == nil {
		t.Succeeded++
	} else {
		t.Failed++
	}
	r[codec] = t
}

// A Failure is a body or message on which a codec fails.
type Failure struct {
	Exchange int
	Part     string
	Err      error
}

func (f Failure) String() string {
	return fmt.Sprintf("exchange %d, %s: %v", f.Exchange, f.Part, f.Err)
}

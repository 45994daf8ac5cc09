// Package inspect queries recorded sessions for the command line and the workbench: the content of an
// exchange, text search, the differences between two sessions, and curl commands.
package inspect

import (
	"errors"
	"strconv"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// decodeBody parses a body's stored XML, or else decodes the body. Both results are nil if there is
// nothing to decode.
func decodeBody(ctx *codecs.Context, e *codecs.Entity, b *session.Body) (*codecs.Node, error) {
	if len(b.XML) > 0 {
		return codecs.ParseXML(b.XML)
	}
	if !b.Loaded() || b.Truncated {
		return nil, nil
	}
	doc, err := ctx.Decode(e)
	if errors.Is(err, codecs.ErrNoCodec) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return doc.Root, nil
}

// BuildView returns an exchange as one tree, which contains the request, response and messages as paths
// address them.
func BuildView(ctx *codecs.Context, x *session.Exchange) *codecs.Node {
	root := codecs.Element("exchange").Set("id", strconv.Itoa(x.ID)).Set("name", x.Name).Set("kind", string(x.Kind)).
		Set("origin", x.Origin).Set("start", x.Start.Format(timeLayout)).Set("duration", FormatDuration(x.Timing.End))
	if x.Failure != nil {
		root.Add(codecs.Leaf("failure", x.Failure.Cause).Set("by", string(x.Failure.By)))
	}
	for _, note := range x.Notes {
		root.Add(codecs.Leaf("note", note))
	}
	if x.Kind != session.TCP {
		root.Add(buildEntityView(ctx, codecs.RequestOf(x), &x.Request.Body))
	}
	if x.Response != nil {
		root.Add(buildEntityView(ctx, codecs.ResponseOf(x), &x.Response.Body))
	}
	for i := range x.Messages {
		m := &x.Messages[i]
		root.Add(buildEntityView(ctx, codecs.MessageOf(x, m), &m.Body).Set("seq", strconv.Itoa(m.Seq)).Set("from", string(m.From)).
			Set("type", string(m.Type)).Set("name", m.Name).Set("after", FormatDuration(m.At.Sub(x.Start))))
	}
	return root
}

const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// maxUndecodedSize limits the displayed bytes of a body that no codec decodes.
const maxUndecodedSize = 4 << 10

func buildEntityView(ctx *codecs.Context, e *codecs.Entity, b *session.Body) *codecs.Node {
	var body *codecs.Node
	if e.Type == "" || e.Type == session.Text || e.Type == session.Binary {
		body, _ = decodeBody(ctx, e, b)
	}
	if body == nil && b.Size > 0 {
		data := b.Data
		if plain, err := e.Inflated(); err == nil {
			data = plain.Body
		}
		body = codecs.Leaf("body", string(data[:min(len(data), maxUndecodedSize)])).Set("size", strconv.FormatInt(b.Size, 10))
		if len(data) > maxUndecodedSize || !b.Loaded() {
			body.Set("shown", strconv.Itoa(len(body.Text)))
		}
		if b.Truncated {
			body.Set("cut", "true")
		}
	}
	return codecs.BuildView(e, body)
}

// FormatDuration formats a duration with about three digits.
func FormatDuration(d time.Duration) string {
	unit := time.Microsecond
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}

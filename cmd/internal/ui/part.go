package ui

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/session"
)

// These limit the part of a body that is sent to the page. The complete body can be downloaded.
const (
	maxShownBytes = 2 << 20 // bytes
	maxLines      = 20_000  // of its tree
)

// A part is a request, a response or a message.
type part struct {
	Start    string  `json:"start"` // the request line or the status
	Segments []field `json:"segments"`
	Query    []field `json:"query"`
	Header   []field `json:"header"`
	Cookies  []field `json:"cookies"`
	Trailer  []field `json:"trailer"`

	Size    int64  `json:"size"` // as it was sent
	Media   string `json:"media"`
	Codec   string `json:"codec"`
	Lines   []line `json:"lines"`
	Text    string `json:"text"`            // empty for binary content
	Bytes   []byte `json:"bytes,omitempty"` // inflated
	Partial bool   `json:"partial"`
	Warning string `json:"warning"`
}

// newPart describes an entity. stored is its body in the session, or nil if it is live.
func newPart(ctx *codecs.Context, e *codecs.Entity, stored *session.Body) *part {
	if e == nil {
		return nil
	}
	p := &part{Size: int64(len(e.Body))}
	root := lang.RootOf(e)
	if e.Type == "" {
		p.addHeaders(e, root)
	}
	if stored != nil && !stored.Loaded() {
		p.Size, p.Partial = stored.Size, true
		src, err := stored.Open()
		if err == nil {
			defer src.Close()
			p.Bytes, err = io.ReadAll(io.LimitReader(src, maxShownBytes))
		}
		if err != nil {
			p.Warning = err.Error()
		}
		return p
	}
	if stored != nil && stored.Truncated {
		p.Warning = "The body is truncated: the sender stopped before its end."
	}
	if tree, err := decodeTree(ctx, e, stored); err != nil {
		p.Warning = "The body cannot be decoded: " + err.Error()
	} else if tree != nil {
		p.addTree(tree, root)
	}
	p.Bytes = e.Body
	if plain, err := e.Inflated(); err == nil {
		p.Bytes = plain.Body
	}
	if len(p.Bytes) > maxShownBytes {
		p.Bytes, p.Partial = p.Bytes[:maxShownBytes], true
	}
	if text := lang.NewSubject(ctx, e).Text(); utf8.Valid(text) && !slices.Contains(text, 0) {
		p.Text = string(text[:min(len(text), maxShownBytes)])
	}
	return p
}

// decodeTree prefers the stored form, as a message of a stateful codec cannot be decoded alone.
func decodeTree(ctx *codecs.Context, e *codecs.Entity, stored *session.Body) (*codecs.Node, error) {
	if stored != nil && len(stored.XML) > 0 {
		return codecs.ParseXML(stored.XML)
	}
	doc, err := ctx.Decode(e)
	if errors.Is(err, codecs.ErrNoCodec) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return doc.Root, nil
}

func (p *part) addHeaders(e *codecs.Entity, root string) {
	view := codecs.BuildView(e, nil)
	listSection := func(name string) []field { return listLeaves(view.FindChild(name), root+"/"+name) }
	p.Start, p.Media = strconv.Itoa(e.Status), e.Header.MediaType()
	if e.From == session.Client {
		p.Start = e.Method + " " + e.Target
	}
	p.Query, p.Header, p.Cookies, p.Trailer = listSection("query"), listSection("header"), listSection("cookie"), listSection("trailer")
	for i, f := range e.Header {
		p.Header[i].Name = f.Name // in its original letter case
	}
	for _, f := range listLeaves(view, root) {
		if strings.HasPrefix(f.Path, "request/segment") && f.Value != "" {
			p.Segments = append(p.Segments, field{strconv.Itoa(len(p.Segments) + 1), f.Value, f.Path})
		}
	}
}

func (p *part) addTree(tree *codecs.Node, root string) {
	p.Codec = tree.Attr("codec")
	size := 0
	for l := range iterateLines(tree, root+"/body") {
		if size += len(l.Value) + len(l.Path); len(p.Lines) == maxLines || size > 2*maxShownBytes {
			p.Partial = true
			return
		}
		if l.Name != "" || strings.TrimSpace(l.Value) != "" {
			p.Lines = append(p.Lines, l)
		}
	}
}

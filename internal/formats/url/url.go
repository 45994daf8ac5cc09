// Package url decodes and encodes an absolute or relative URL as <origin>, a <segment> per path
// segment, <query> (a form) and <fragment>. Absent components are omitted. The root has the
// attribute "relative" if the path does not start with a slash.
package url

import (
	"bytes"
	"fmt"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/percent"
	"github.com/reprise/reprise/internal/formats/form"
)

var segments = percent.NewScheme("percent-path", "-._~!$&'()*+,;=:@", "/?#", false)

// The escapings of a name or value in the query, and of one segment of the path.
var (
	Query   = form.Escaping
	Segment = segments.Escaping
)

// Codec is the codec "url". It accepts any input.
type Codec struct{}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	src, root := e.Body, new(codecs.Node)
	newLeaf := func(name string, start int, raw []byte, escaping *codecs.Escaping) *codecs.Node {
		token := codecs.Token{Raw: raw, Start: start, Escaping: escaping}
		n := &codecs.Node{Name: name, Text: string(token.AppendText(nil)), Span: token.Span()}
		root.Add(n)
		return n
	}
	rest, fragment, hasFragment := bytes.Cut(src, []byte("#"))
	path, query, hasQuery := bytes.Cut(rest, []byte("?"))
	pos := measureOrigin(path)
	if pos > 0 {
		newLeaf("origin", 0, path[:pos], codecs.Verbatim)
	}
	if bytes.Count(path, []byte("/")) > codecs.MaxNodes {
		return nil, codecs.Expected(pos, "at most %d segments", codecs.MaxNodes)
	}
	if pos < len(path) {
		if path[pos] == '/' {
			pos++
		} else {
			root.Set("relative", "true")
		}
		for raw := range bytes.SplitSeq(path[pos:], []byte("/")) {
			n := newLeaf("segment", pos, raw, Segment)
			segments.Annotate(n, escapestyle.Attr, raw, n.Text)
			pos += len(raw) + 1
		}
	}
	if hasQuery {
		n, err := form.Parse(query)
		if err != nil {
			return nil, err
		}
		n.Name = "query"
		n.ShiftSpans(len(path) + 1)
		root.Add(n)
	}
	if hasFragment {
		newLeaf("fragment", len(rest)+1, fragment, codecs.Verbatim)
	}
	return root, nil
}

// measureOrigin returns the length of the "scheme://host" or "//host" prefix of path.
func measureOrigin(path []byte) int {
	i := bytes.IndexByte(path, '/')
	if i < 0 || i > 0 && path[i-1] != ':' || !bytes.HasPrefix(path[i:], []byte("//")) {
		return 0
	}
	host, _, _ := bytes.Cut(path[i+2:], []byte("/"))
	return i + 2 + len(host)
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	out := []byte(root.FindChild("origin").Value())
	slash := len(out) > 0 || root.Attr("relative") == ""
	for _, n := range root.Children {
		switch n.Name {
		case "segment":
			if slash {
				out = append(out, '/')
			}
			out, slash = segments.Append(out, n.Text, n.Attr(escapestyle.Attr)), true
		case "origin", "query", "fragment":
		default:
			return nil, fmt.Errorf("invalid URL component <%s>: expected <origin>, <segment>, <query> or <fragment>", n.Name)
		}
	}
	if query := root.FindChild("query"); query != nil {
		out = form.Append(append(out, '?'), query)
	}
	if fragment := root.FindChild("fragment"); fragment != nil {
		out = append(append(out, '#'), fragment.Text...)
	}
	return out, nil
}

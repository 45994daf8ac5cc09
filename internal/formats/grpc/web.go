package grpc

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// Web is the codec "grpc-web": gRPC frames, in binary or in base64.
type Web struct{ Codec }

// Decode decodes binary frames or base64 text; the first byte distinguishes them. For a text body,
// the offset of an error within the frames counts decoded bytes.
func (w Web) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	if len(e.Body) == 0 || e.Body[0] < ' ' || e.Body[0] >= flagTrailer {
		return w.Codec.Decode(ctx, e)
	}
	plain, breaks, err := decodeText(e.Body)
	if err != nil {
		return nil, err
	}
	frames := *e
	frames.Body = plain
	root, err := w.Codec.Decode(ctx, &frames)
	if err != nil {
		return nil, err
	}
	if root.Set("text", "base64"); len(breaks) > 0 {
		root.Set("breaks", strings.Join(breaks, " "))
	}
	return root, nil
}

// decodeText decodes base64 that is padded wherever the sender flushed. breaks are the decoded
// sizes of the padded segments, except the last.
func decodeText(src []byte) (plain []byte, breaks []string, err error) {
	if i := bytes.IndexAny(src, "\r\n"); i >= 0 {
		return nil, nil, codecs.Expected(i, "base64 without line breaks")
	}
	encoding := base64.StdEncoding.Strict()
	for pos := 0; pos < len(src); {
		end, before := len(src), len(plain)
		if i := bytes.IndexByte(src[pos:], '='); i >= 0 {
			end = min(pos+i/4*4+4, end)
		}
		if plain, err = encoding.AppendDecode(plain, src[pos:end]); err != nil {
			return nil, nil, codecs.Expected(pos+(len(plain)-before)/3*4, "four characters of base64")
		}
		if pos = end; pos < len(src) {
			breaks = append(breaks, strconv.Itoa(len(plain)-before))
		}
	}
	return plain, breaks, nil
}

// Encode encodes the frames, in base64 if the root has the attribute "text".
func (w Web) Encode(ctx *codecs.Context, e *codecs.Entity, root *codecs.Node) ([]byte, error) {
	plain, err := w.Codec.Encode(ctx, e, root)
	if err != nil || root.Attr("text") == "" {
		return plain, err
	}
	var out []byte
	for field := range strings.FieldsSeq(root.Attr("breaks")) {
		size, err := strconv.Atoi(field)
		if err != nil || size < 0 {
			return nil, nodes.NewAttrError(root, "breaks", "numbers, with spaces between them")
		}
		size = min(size, len(plain))
		out, plain = base64.StdEncoding.AppendEncode(out, plain[:size]), plain[size:]
	}
	return base64.StdEncoding.AppendEncode(out, plain), nil
}

// The default separators of a trailer line.
const colon, lineEnd = ": ", "\r\n"

func (d *decoder) decodeTrailer(src string) (*codecs.Node, error) {
	trailer := d.NewNode("trailer")
	for pos := 0; pos < len(src); {
		line := src[pos:]
		if i := strings.IndexAny(line, lineEnd); i >= 0 {
			line = line[:i]
		}
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, codecs.Expected(pos, "a trailer as NAME: VALUE")
		}
		n := d.NewNode(name)
		n.Text = strings.TrimLeft(value, " \t")
		if separator := line[len(name) : len(line)-len(n.Text)]; separator != colon {
			n.Set("colon", separator)
		}
		end := pos + len(line)
		if pos = len(src) - len(strings.TrimLeft(src[end:], lineEnd)); src[end:pos] != lineEnd {
			n.Set("end", src[end:pos])
		}
		if err := d.CheckLimits(pos, 0); err != nil {
			return nil, err
		}
		trailer.Add(n)
	}
	return trailer, nil
}

func encodeTrailer(trailer *codecs.Node) (out []byte, err error) {
	for i, n := range trailer.Children {
		if strings.ContainsAny(n.Name+n.Text, lineEnd) {
			return nil, nodes.NewTextError(n, "one line")
		}
		separator, ok := n.Lookup("colon")
		if !ok {
			separator = colon
		}
		end, ok := n.Lookup("end")
		if !ok || end == "" && i < len(trailer.Children)-1 {
			end = lineEnd
		}
		out = append(out, n.Name+separator+n.Text+end...)
	}
	return out, nodes.CheckNoText(trailer)
}

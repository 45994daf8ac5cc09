// Package base64 decodes base64 into the root's text, which may be any bytes, and encodes it
// again. The attributes "alphabet" (url), "padding" (none), "line" (the width), "newline" (crlf)
// and "suffix" preserve the original variant.
package base64

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"

	"github.com/reprise/reprise/codecs"
)

// Codec is the codec "base64".
type Codec struct{}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	root, src := new(codecs.Node), bytes.TrimRight(e.Body, " \r\n")
	width := bytes.IndexAny(src, "\r\n")
	padded, isUnpadded := bytes.HasSuffix(src, []byte("=")), (len(src)-bytes.Count(src, []byte("\n"))-bytes.Count(src, []byte("\r")))%4 != 0
	// If the input is ambiguous, the URL alphabet is assumed to imply no padding, and vice versa.
	url := bytes.ContainsAny(src, "-_") || isUnpadded && !bytes.ContainsAny(src, "+/")
	if url {
		root.Set("alphabet", "url")
	}
	if !padded && (isUnpadded || url) {
		root.Set("padding", "none")
	}
	if width > 0 {
		if root.Set("line", strconv.Itoa(width)); src[width] == '\r' {
			root.Set("newline", "crlf")
		}
	}
	if len(src) < len(e.Body) {
		root.Set("suffix", string(e.Body[len(src):]))
	}
	v := parseVariant(root)
	data, err := v.encoding.AppendDecode(nil, src)
	if offset, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return nil, codecs.Expected(int(offset), "base64")
	}
	if width >= 0 && !bytes.Equal(v.escape(nil, data), src) {
		return nil, codecs.Expected(width, "lines of one length")
	}
	escaping := &codecs.Escaping{Name: "base64", Escape: v.escape, Unescape: v.unescape, NeedsCompleteText: true}
	root.Text, root.Span = string(data), codecs.Token{Raw: src, Escaping: escaping}.Span()
	return root, nil
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	return append(parseVariant(root).escape(nil, []byte(root.Value())), root.Attr("suffix")...), nil
}

type variant struct {
	encoding *base64.Encoding
	width    int
	newline  string
}

var encodings = map[[2]bool]*base64.Encoding{ // keyed by URL alphabet and absence of padding
	{false, false}: base64.StdEncoding.Strict(), {false, true}: base64.RawStdEncoding.Strict(),
	{true, false}: base64.URLEncoding.Strict(), {true, true}: base64.RawURLEncoding.Strict(),
}

func parseVariant(root *codecs.Node) variant {
	v := variant{encoding: encodings[[2]bool{root.Attr("alphabet") == "url", root.Attr("padding") == "none"}], newline: "\n"}
	if line, ok := root.Lookup("line"); ok {
		v.width, _ = strconv.Atoi(line)
	}
	if root.Attr("newline") == "crlf" {
		v.newline = "\r\n"
	}
	return v
}

func (v variant) escape(dst, data []byte) []byte {
	if v.width <= 0 {
		return v.encoding.AppendEncode(dst, data)
	}
	newline := ""
	for line := range slices.Chunk(v.encoding.AppendEncode(nil, data), v.width) {
		dst, newline = append(append(dst, newline...), line...), v.newline
	}
	return dst
}

func (v variant) unescape(dst, raw []byte) []byte {
	dst, _ = v.encoding.AppendDecode(dst, raw) // Decode has validated raw
	return dst
}

// Package multipart decodes and encodes multipart bodies, such as a form with files.
//
// Each part is an element named by its field, or <part>, with the attributes "filename" and
// "content-type". JSON and XML parts are subtrees, and binary parts have encoding="base64". A
// part's attribute "head" preserves header lines that differ from a browser's default.
package multipart

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/codecs/xml"
	"github.com/reprise/reprise/internal/codecutil/content"
	"github.com/reprise/reprise/internal/codecutil/fields"
	"github.com/reprise/reprise/internal/formats/text"
	"github.com/reprise/reprise/session"
)

// Codec is the codec "multipart".
type Codec struct{}

// maxBoundary is well above the 70 bytes that the standard allows.
const maxBoundary = 200

func getDeclaredBoundary(e *codecs.Entity) string {
	_, params, _ := mime.ParseMediaType(e.Header.Get("Content-Type"))
	return params["boundary"]
}

// findBoundary returns the declared boundary if the body contains it, or else the boundary of the
// first line that starts with two hyphens. It also returns the offset of that line.
func findBoundary(e *codecs.Entity) (boundary string, at int) {
	declared := getDeclaredBoundary(e)
	for _, candidate := range []string{declared, ""} {
		at = 0
		for line := range bytes.Lines(e.Body) {
			if found, ok := bytes.CutPrefix(line, []byte("--")); ok && len(found) <= maxBoundary {
				boundary = strings.TrimRight(string(found), " \t\r\n")
				if candidate != "" && (boundary == candidate || boundary == candidate+"--") {
					return candidate, at
				}
				if candidate == "" && boundary != "" {
					return boundary, at
				}
			}
			at += len(line)
		}
	}
	return "", 0
}

// A framing is the boundary and line ending of one body.
type framing struct{ boundary, newline string }

func (f framing) getDelimiter() []byte { return []byte(f.newline + "--" + f.boundary) }

// findDelimiter returns the offset of the first delimiter in src, or -1.
func (f framing) findDelimiter(src []byte) int {
	delimiter := f.getDelimiter()
	for pos := 0; ; {
		i := bytes.Index(src[pos:], delimiter)
		if i < 0 {
			return -1
		}
		pos += i + len(delimiter)
		if rest := src[pos:]; bytes.HasPrefix(rest, []byte("--")) || bytes.HasPrefix(bytes.TrimLeft(rest, " \t"), []byte(f.newline)) {
			return pos - len(delimiter)
		}
	}
}

// newEscaping returns the escaping of a text part. The format has no escapes, so a line that would
// terminate the part is indented.
func (f framing) newEscaping() *codecs.Escaping {
	dashed := []byte("--" + f.boundary)
	escape := func(dst, text []byte) []byte {
		for line := range bytes.Lines(text) {
			if bytes.HasPrefix(line, dashed) {
				dst = append(dst, ' ')
			}
			dst = append(dst, line...)
		}
		return dst
	}
	return &codecs.Escaping{Name: "multipart", Escape: escape, Unescape: codecs.Verbatim.Unescape, NeedsCompleteText: true}
}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	src := e.Body
	boundary, pos := findBoundary(e)
	if boundary == "" {
		return nil, codecs.Expected(0, "a boundary line")
	}
	root, f := new(codecs.Node).Set("boundary", boundary), framing{boundary, "\r\n"}
	if pos > 0 {
		root.Set("prefix", string(src[:pos]))
	}
	pos += len("--" + boundary)
	if bytes.HasPrefix(bytes.TrimLeft(src[pos:], " \t"), []byte("\n")) {
		f.newline = "\n"
		root.Set("newline", "lf")
	}
	options := partOptions{
		escaping:       f.newEscaping(),
		charset:        fields.SelectCharset(e),
		isServerAction: e.From == session.Client && strings.Contains(e.Header.Get("Accept"), "text/x-component"),
	}
	for !bytes.HasPrefix(src[pos:], []byte("--")) {
		size := f.findDelimiter(src[pos:])
		if size < 0 {
			return nil, codecs.Expected(len(src), "the closing boundary --%s--", boundary)
		}
		if len(root.Children) == codecs.MaxNodes {
			return nil, codecs.Expected(pos, "at most %d parts", codecs.MaxNodes)
		}
		part, err := f.decodePart(src[pos:pos+size], pos, options)
		if err != nil {
			return nil, err
		}
		root.Add(part)
		pos += size + len(f.newline) + len("--") + len(boundary)
	}
	if suffix := string(src[pos+2:]); suffix != f.newline {
		root.Set("suffix", suffix)
	}
	fields.ConvertToUTF8(root, options.charset, isTextField)
	return root, nil
}

// isTextField reports whether a part is a form field, as opposed to a file or a subtree.
func isTextField(part *codecs.Node) bool {
	_, isFile := part.Lookup("filename")
	return !isFile && part.Attr("content-type") == "" && part.Attr("codec") == "" && part.Attr("encoding") == ""
}

// partOptions are the decoding options that all parts of a body share.
type partOptions struct {
	escaping *codecs.Escaping
	charset  string // of the form's fields; "" for UTF-8
	// isServerAction is set for a React server action, whose numbered fields are JSON
	// without a Content-Type.
	isServerAction bool
}

// decodePart decodes the part src, which starts at offset in the body.
func (f framing) decodePart(src []byte, offset int, options partOptions) (*codecs.Node, error) {
	lines, body, ok := bytes.Cut(src, []byte(f.newline+f.newline))
	if !ok {
		return nil, codecs.Expected(offset+len(src), "an empty line after the part's header")
	}
	h := parseHeader(string(lines))
	name, start := h.getFieldName(), offset+len(src)-len(body)
	var n *codecs.Node
	switch media := strings.ToLower(h.getText(h.contentType)); {
	case strings.Contains(media, "json"), options.isServerAction && media == "" && strings.Trim(name, "0123456789") == "":
		n = json.Embed(name, body, start)
	case strings.Contains(media, "xml"):
		n = xml.Embed(name, body, start)
	}
	switch {
	case n != nil:
	case text.Sniff(body), options.charset != "" && !h.filename.isPresent() && !h.contentType.isPresent():
		n = content.NewTextLeaf(name, body, start, options.escaping)
	default:
		n = content.NewBytesLeaf(name, body)
	}
	h.setAttrs(n, offset, len(body), f.newline)
	return n, nil
}

// Encode implements [codecs.Encoder]. It uses the root's boundary, or else the Content-Type's.
func (Codec) Encode(_ *codecs.Context, e *codecs.Entity, root *codecs.Node) ([]byte, error) {
	root, err := fields.ConvertFromUTF8(root, isTextField)
	if err != nil {
		return nil, err
	}
	f := framing{cmp.Or(root.Attr("boundary"), getDeclaredBoundary(e), "----RepriseFormBoundary"), "\r\n"}
	if root.Attr("newline") == "lf" {
		f.newline = "\n"
	}
	out := []byte(root.Attr("prefix") + "--" + f.boundary)
	var body []byte
	for _, n := range root.Children {
		if body, err = content.Append(body[:0], n); err != nil {
			return nil, err
		}
		start := len(out)
		out = append(append(out, formatHeader(n, len(body), f.newline)+f.newline+f.newline...), body...)
		size := len(out) - start
		if out = append(out, f.getDelimiter()...); f.findDelimiter(append(out[start:], "--"...)) < size {
			return nil, fmt.Errorf("the part %q contains the boundary %q; change the boundary attribute and the Content-Type header", n.Name, f.boundary)
		}
	}
	suffix, ok := root.Lookup("suffix")
	if !ok {
		suffix = f.newline
	}
	return append(append(out, "--"...), suffix...), nil
}

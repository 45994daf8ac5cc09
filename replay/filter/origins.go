package filter

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/session"
)

// Origins maps recorded origins to live ones. A nil *Origins maps none.
type Origins struct {
	mappings netio.OriginMap
	// encoded are substrings of the recorded hosts in base64, at each of its three alignments.
	encoded [][]byte
}

// ParseOrigin returns an origin in the form that sessions store: in lower case, without a
// default port or a trailing slash, and with http or https for WebSockets.
func ParseOrigin(origin string) (string, error) {
	parsed, err := netio.ParseOrigin(origin)
	return parsed.String(), err
}

// NewOrigins returns the mapping from recorded to live origins, or nil if none differ.
func NewOrigins(oldToNew map[string]string) (*Origins, error) {
	o := new(Origins)
	for _, old := range slices.Sorted(maps.Keys(oldToNew)) {
		from, errFrom := netio.ParseOrigin(old)
		to, errTo := netio.ParseOrigin(oldToNew[old])
		if err := cmp.Or(errFrom, errTo); err != nil {
			return nil, err
		}
		o.mappings.Add(from, to)
	}
	for _, host := range o.mappings.Hosts() {
		for skip := range min(3, len(host)) {
			segment := host[skip:]
			encoded := base64.StdEncoding.EncodeToString([]byte(segment[:len(segment)/3*3]))
			// Plus and slash may be escaped, or replaced as in the URL alphabet.
			plain := strings.Split(strings.ReplaceAll(encoded, "+", "/"), "/")
			o.encoded = append(o.encoded, []byte(slices.MaxFunc(plain, func(a, b string) int { return len(a) - len(b) })))
		}
	}
	if len(o.mappings.Mappings()) == 0 {
		return nil, nil
	}
	return o, nil
}

// Origin returns the live origin for a recorded one.
func (o *Origins) Origin(recorded string) string {
	if o != nil {
		for _, m := range o.mappings.Mappings() {
			if m.From.String() == recorded {
				return m.To.String()
			}
		}
	}
	return recorded
}

func (o *Origins) mayBeEncodedIn(text []byte) bool {
	return slices.ContainsFunc(o.encoded, func(segment []byte) bool { return bytes.Contains(text, segment) })
}

// base64Sequence includes a dot and what follows it, so that a signed token matches
// completely, fails to decode, and keeps a valid signature.
var base64Sequence = regexp.MustCompile(`(?:[\w+/-]|%2[BFbf]){12,}(?:=|%3[Dd]){0,2}(?:\.[\w-]{12,})*`)

// rewriteEncoded rewrites the origins in base64 sequences.
func (o *Origins) rewriteEncoded(text []byte) []byte {
	if !o.mayBeEncodedIn(text) {
		return text
	}
	return base64Sequence.ReplaceAllFunc(text, func(rope []byte) []byte {
		// A sequence may begin with segments of a path.
		for start := 0; o.mayBeEncodedIn(rope[start:]) && start < 256; {
			if rewritten, ok := o.rewriteBase64(string(rope[start:])); ok {
				return append(rope[:start:start], rewritten...)
			}
			i := bytes.IndexByte(rope[start:], '/')
			if i < 0 {
				break
			}
			start += i + 1
		}
		return rope
	})
}

func (o *Origins) rewriteBase64(raw string) (string, bool) {
	encoded, _ := url.PathUnescape(raw) // the sequence has only complete escapes
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(encoded, "-_") {
		encoding = base64.RawURLEncoding
	}
	text, err := encoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil || !isText(text) {
		return "", false
	}
	rewritten := o.mappings.Rewrite(text)
	if bytes.Equal(rewritten, text) {
		return "", false
	}
	if len(encoded)%4 == 0 {
		encoding = encoding.WithPadding(base64.StdPadding)
	}
	if encoded != raw {
		return url.QueryEscape(encoding.EncodeToString(rewritten)), true
	}
	return encoding.EncodeToString(rewritten), true
}

// isText distinguishes text from binary data, which may contain length fields.
func isText(data []byte) bool {
	return utf8.Valid(data) && !slices.ContainsFunc(data, func(c byte) bool { return c < '\t' || '\r' < c && c < ' ' })
}

// Rewrite maps every origin in a text, and keeps its encoding: plain, with percent,
// JSON or HTML escapes, or in base64.
func (o *Origins) Rewrite(text string) string {
	if o == nil {
		return text
	}
	return string(o.rewriteEncoded(o.mappings.Rewrite([]byte(text))))
}

// rewritePath rewrites the origins in the strings and regular expressions of a path.
func (o *Origins) rewritePath(path string) string {
	if o == nil {
		return path
	}
	path = string(o.mappings.Rewrite([]byte(path)))
	for _, m := range o.mappings.Mappings() {
		if from := m.From.String(); regexp.QuoteMeta(from) != from {
			path = strings.ReplaceAll(path, regexp.QuoteMeta(from), regexp.QuoteMeta(m.To.String()))
		}
	}
	return path
}

// rewriteHeaders returns a copy of e with the origins in its target and header rewritten. Its
// Origin is unchanged, since the binder's rules match the recorded one.
func (o *Origins) rewriteHeaders(e *codecs.Entity) *codecs.Entity {
	if o == nil || e.Type != "" {
		return e
	}
	rewritten := *e
	if rewritten.Header = slices.Clone(e.Header); e.From == session.Client {
		rewritten.Target = o.Rewrite(e.Target)
	}
	for i, f := range rewritten.Header {
		rewritten.Header[i].Value = o.Rewrite(f.Value)
	}
	return &rewritten
}

// rewriteOrigins rewrites the origins in the body: in place in a text format, and through the
// tree in any other, or within a nested encoding.
func (b *bodyMapper) rewriteOrigins() error {
	o, body := b.Origins, b.plain.Body
	if o == nil || len(body) == 0 {
		return nil
	}
	codec := b.ctx.SelectCodec(b.plain)
	_, textual := b.m.binder.Decoder(codec).(codecs.Textual)
	// A raw stream's text may have a length prefix.
	if textual = (textual || codec == "" && isText(body)) && !b.stateful && b.plain.Kind != session.TCP; textual {
		if rewritten := o.mappings.Rewrite(body); !bytes.Equal(rewritten, body) {
			b.replaceBody(rewritten)
		}
	}
	media := b.plain.Header.MediaType()
	if kind, _, _ := strings.Cut(media, "/"); (textual || slices.Contains([]string{"image", "font", "audio", "video"}, kind)) && !o.mayBeEncodedIn(body) {
		return nil
	}
	if b.decode(); b.doc == nil {
		return nil
	}
	var edits []codecs.Edit
	for n := range b.doc.Root.All() {
		for i := -1; i < len(n.Attrs); i++ {
			ref, value := codecs.Ref{Node: n}, n.Text
			if i >= 0 {
				ref.Attr, value = n.Attrs[i].Name, n.Attrs[i].Value
			}
			rewritten := []byte(value)
			if len(rewritten) == 0 || i >= 0 && n.Attrs[i].Span.Escaping == nil || !isText(rewritten) {
				continue
			}
			if !textual {
				rewritten = o.mappings.Rewrite(rewritten)
			}
			if rewritten = o.rewriteEncoded(rewritten); string(rewritten) != value {
				edits = append(edits, codecs.Edit{At: ref, Value: string(rewritten)})
			}
		}
	}
	if b.stateful || len(edits) == 0 {
		for _, e := range edits {
			e.At.Set(e.Value)
		}
		return nil
	}
	rewritten, err := b.ctx.Edit(b.plain, b.doc, edits)
	b.replaceBody(rewritten)
	return err
}

package match

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/reprise/reprise/codecs"
	xmlcodec "github.com/reprise/reprise/codecs/xml"
)

// LookUpCharset returns the encoding with a name such as GBK.
func LookUpCharset(name string) (encoding.Encoding, error) {
	charset, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("unknown charset %q: expected a name such as GBK, Shift_JIS or ISO-8859-1", name)
	}
	return charset, nil
}

// ConvertToUTF8 returns a copy of a request whose query and text body are converted from the first
// charset in which they are valid. Text that is valid UTF-8 or declares its charset is unchanged.
func ConvertToUTF8(e *codecs.Entity, charsets []encoding.Encoding) *codecs.Entity {
	if len(charsets) == 0 {
		return e
	}
	convert := func(text string) string {
		for i := 0; i < len(charsets) && !utf8.ValidString(text); i++ {
			if converted, err := charsets[i].NewDecoder().String(text); err == nil && !strings.ContainsRune(converted, utf8.RuneError) {
				text = converted
			}
		}
		return text
	}
	convertEscaped := func(pairs string) string {
		var out strings.Builder
		for pairs != "" {
			end := strings.IndexAny(pairs+"&", "&=")
			token := pairs[:end]
			if text, err := url.QueryUnescape(token); err == nil && !utf8.ValidString(text) {
				token = url.QueryEscape(convert(text))
			}
			next := min(end+1, len(pairs))
			out.WriteString(token + pairs[end:next])
			pairs = pairs[next:]
		}
		return out.String()
	}
	converted := *e
	if path, query, _ := strings.Cut(e.Target, "?"); strings.Contains(query, "%") {
		converted.Target = path + "?" + convertEscaped(query)
	}
	switch media := e.Header.MediaType(); {
	case strings.Contains(strings.ToLower(e.Header.Get("Content-Type")), "charset=") || e.Header.Get("Content-Encoding") != "":
	case media == "application/x-www-form-urlencoded" && !bytes.HasPrefix(e.Body, []byte("<")):
		converted.Body = []byte(convertEscaped(string(e.Body)))
	case utf8.Valid(e.Body) || xmlcodec.Codec{}.Charset(e.Body) != "":
	case strings.HasPrefix(media, "text/") || strings.HasSuffix(media, "xml") || strings.HasSuffix(media, "json") || bytes.HasPrefix(e.Body, []byte("<")):
		converted.Body = []byte(convert(string(e.Body)))
	}
	return &converted
}

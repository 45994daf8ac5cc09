package codecs

import (
	"bytes"
	"fmt"
	"mime"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// findDeclaredCharset returns the charset of a [Textual] decoder's body, or "" for UTF-8.
func findDeclaredCharset(e *Entity, d Decoder) string {
	t, ok := d.(Textual)
	if !ok {
		return ""
	}
	name := ""
	if contentType := e.Header.Get("Content-Type"); strings.Contains(contentType, "=") {
		if strings.HasSuffix(contentType, "=utf-8") || strings.HasSuffix(contentType, "=UTF-8") {
			return "" // fast path that avoids parsing the header
		}
		_, params, _ := mime.ParseMediaType(contentType)
		name = params["charset"]
	}
	if name == "" {
		name = t.Charset(e.Body)
	}
	if strings.EqualFold(name, "utf-8") || strings.EqualFold(name, "utf8") {
		return ""
	}
	return name
}

// convertToUTF8 converts data from charset. If the conversion is lossy it returns data and no
// charset, because unedited content must encode to the recorded bytes.
func convertToUTF8(charset string, data []byte) (_ []byte, from string) {
	if charset == "" {
		return data, ""
	}
	enc, err := htmlindex.Get(charset)
	if err != nil || enc == encoding.Replacement {
		return data, ""
	}
	name, _ := htmlindex.Name(enc) // enc is from that index
	extendsASCII := !strings.HasPrefix(name, "utf-16") && name != "iso-2022-jp"
	decoder, encoder := enc.NewDecoder(), enc.NewEncoder()
	var text, restored []byte
	for rest := data; len(rest) > 0; {
		start, end := 0, len(rest)
		if extendsASCII {
			if start, end = findNonASCIIRange(rest); start == len(data) {
				return data, charset
			}
		}
		if text == nil {
			text = make([]byte, 0, len(data)+len(data)/8)
		}
		decodedStart := len(text) + start
		if text, _, err = transform.Append(decoder, append(text, rest[:start]...), rest[start:end]); err != nil {
			return data, ""
		}
		if restored, _, err = transform.Append(encoder, restored[:0], text[decodedStart:]); err != nil || !bytes.Equal(restored, rest[start:end]) {
			return data, ""
		}
		rest = rest[end:]
	}
	return text, charset
}

// findNonASCIIRange returns the first range of data that needs a conversion, which is much slower than
// a copy. It ends before a byte that no charset uses inside a multibyte character.
func findNonASCIIRange(data []byte) (start, end int) {
	start = valueclass.MeasureASCII(zerocopy.ToString(data))
	for end = start; end < len(data) && data[end] >= '0' && data[end] != '<'; {
		end++
	}
	return start, end
}

func convertFromUTF8(charset string, text []byte) ([]byte, error) {
	if charset == "" {
		return text, nil
	}
	enc, err := htmlindex.Get(charset)
	if err != nil {
		return nil, fmt.Errorf("unknown charset %q", charset)
	}
	data, err := enc.NewEncoder().Bytes(text)
	if err != nil {
		return nil, fmt.Errorf("the text has a character that %s cannot encode: %w", charset, err)
	}
	return data, nil
}

// WithCharset returns the escaping that converts UTF-8 text to charset before applying
// e, as a browser does with form fields: a character that charset lacks becomes a
// numeric character reference. It returns e if charset is empty or unknown.
func (e *Escaping) WithCharset(charset string) *Escaping {
	if charset == "" {
		return e
	}
	enc, err := htmlindex.Get(charset)
	if err != nil {
		return e
	}
	// Neither transformer fails: each substitutes what it cannot convert.
	return &Escaping{
		Name: e.Name, NeedsCompleteText: true,
		Escape: func(dst, text []byte) []byte {
			converted, _ := encoding.HTMLEscapeUnsupported(enc.NewEncoder()).Bytes(text)
			return e.Escape(dst, converted)
		},
		Unescape: func(dst, raw []byte) []byte {
			text, _ := enc.NewDecoder().Bytes(e.Unescape(nil, raw))
			return append(dst, text...)
		},
	}
}

// Package fields converts the fields of a form, URL-encoded or multipart, between their
// charset and UTF-8. The charset applies inside the form's syntax, so form codecs convert
// each field and do not implement [codecs.Textual].
package fields

import (
	"cmp"
	"fmt"
	"mime"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/reprise/reprise/codecs"
)

// charsetAttr is the root attribute that names the fields' charset.
const charsetAttr = "field-charset"

// SelectCharset returns the charset that the Content-Type declares, or else
// e.FormCharset. It returns "" for UTF-8 and for an unknown charset.
func SelectCharset(e *codecs.Entity) string {
	name := e.FormCharset
	if contentType := e.Header.Get("Content-Type"); strings.Contains(contentType, ";") {
		_, params, _ := mime.ParseMediaType(contentType)
		name = cmp.Or(params["charset"], name)
	}
	if name == "" {
		return ""
	}
	if charset, err := htmlindex.Get(name); err != nil || charset == unicode.UTF8 {
		return ""
	}
	return name
}

// ConvertToUTF8 converts the names of root's children, and the text of those that
// satisfy isText, from charsetName to UTF-8. It leaves root unchanged if the conversion
// is lossy, because an unedited form must encode to the recorded bytes.
func ConvertToUTF8(root *codecs.Node, charsetName string, isText func(*codecs.Node) bool) {
	if charsetName == "" {
		return
	}
	charset, err := htmlindex.Get(charsetName)
	if err != nil {
		return
	}
	converted, err := convertFields(root, isText, charset.NewDecoder().String)
	if err != nil {
		return
	}
	restored, err := convertFields(converted, isText, charset.NewEncoder().String)
	if err != nil {
		return
	}
	for i, field := range root.Children {
		if restored.Children[i].Name != field.Name || restored.Children[i].Text != field.Text {
			return
		}
	}
	var escaping *codecs.Escaping // all text fields of a form share one
	for _, field := range converted.Children {
		if field.Span.Escaping != nil && isText(field) {
			if escaping == nil {
				escaping = field.Span.Escaping.WithCharset(charsetName)
			}
			field.Span.Escaping = escaping
		}
	}
	root.Children = converted.Children
	root.Set(charsetAttr, charsetName)
}

// ConvertFromUTF8 is the inverse of [ConvertToUTF8]. It does not modify root.
func ConvertFromUTF8(root *codecs.Node, isText func(*codecs.Node) bool) (*codecs.Node, error) {
	name, ok := root.Lookup(charsetAttr)
	if !ok {
		return root, nil
	}
	charset, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("invalid %s %q: expected a charset such as Shift_JIS or windows-1252", charsetAttr, name)
	}
	return convertFields(root, isText, encoding.HTMLEscapeUnsupported(charset.NewEncoder()).String)
}

func convertFields(root *codecs.Node, isText func(*codecs.Node) bool, convert func(string) (string, error)) (_ *codecs.Node, err error) {
	root = root.Clone()
	for _, field := range root.Children {
		if field.Name, err = convert(field.Name); err != nil {
			return nil, err
		}
		if !isText(field) {
			continue
		}
		if field.Text, err = convert(field.Text); err != nil {
			return nil, err
		}
	}
	return root, nil
}

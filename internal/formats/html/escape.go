package html

import (
	"bytes"
	"html"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/markup"
	"github.com/reprise/reprise/internal/memo"
	"github.com/reprise/reprise/internal/zerocopy"
)

var references markup.References = resolveReference

// Escaping is the escaping of text and quoted attribute values. Its output is valid in both.
var Escaping = references.Escaping("html", `&<>"'`)

// resolveReference applies the rule for attributes everywhere: a named reference without a
// semicolon is resolved only if it is a complete name and no "=" follows, so that "?a=1&copy=2"
// remains a query.
func resolveReference(dst, raw []byte) ([]byte, int) {
	code, size := markup.ParseReference(raw)
	last := raw[size-1]
	if size < 3 || last != ';' && raw[1] != '#' && size < len(raw) && raw[size] == '=' {
		return dst, 0
	}
	if code > 0 && (code < 0x80 || code > 0x9F) && last == ';' {
		return utf8.AppendRune(dst, code), size
	}
	text := recentReferences.Get(zerocopy.ToString(raw[:size]), html.UnescapeString)
	if len(text) > 1 && text[len(text)-1] == last {
		return dst, 0
	}
	return append(dst, text...), size
}

// recentReferences avoids an allocation for each of the few references that a page repeats many times.
var recentReferences memo.Cache[string]

var dialect = &markup.Dialect{
	IgnoreCase: true,
	Text:       references.Scheme("&<>", func(raw []byte) bool { return findTextEnd(raw, 0) == len(raw) }),
	Double:     references.Scheme(`&<>"`, markup.ForbidDelimiter('"')),
	Single:     references.Scheme(`&<>'`, markup.ForbidDelimiter('\'')),
	Unquoted: references.Scheme("&", func(raw []byte) bool {
		return len(raw) > 0 && raw[0] != '"' && raw[0] != '\'' && !bytes.ContainsAny(raw, " \t\r\n\f>")
	}),
	QuotedSpan:    Escaping,
	UnquotedSpan:  newQuotingEscaping("html-unquoted", `"`),
	BareSpan:      newQuotingEscaping("html-bare", `="`),
	IsBooleanAttr: isBooleanAttr,
}

// newQuotingEscaping returns the escaping of an unquoted value, which adds quotes.
func newQuotingEscaping(name, opening string) *codecs.Escaping {
	return &codecs.Escaping{
		Name: name, NeedsCompleteText: true,
		Escape: func(dst, text []byte) []byte { return append(Escaping.Escape(append(dst, opening...), text), '"') },
		Unescape: func(dst, raw []byte) []byte {
			if inner, ok := bytes.CutPrefix(raw, []byte(opening)); ok {
				raw = bytes.TrimSuffix(inner, []byte(`"`))
			}
			return Escaping.Unescape(dst, raw)
		},
	}
}

// rawEscapings are the escapings of raw text elements such as <script>. Raw text has no escapes,
// so the element's end tag is neutralized in the way that scripts and styles allow: <\/script>.
var rawEscapings = func() map[string]*codecs.Escaping {
	all := map[string]*codecs.Escaping{}
	for _, name := range []string{"script", "style", "iframe", "noembed", "noframes", "xmp"} {
		escape := func(dst, text []byte) []byte {
			for {
				end := findEndTag(text, 0, []byte(name))
				if end == len(text) {
					return append(dst, text...)
				}
				dst, text = append(append(dst, text[:end+1]...), '\\'), text[end+1:]
			}
		}
		all[name] = &codecs.Escaping{Name: "html-raw", Escape: escape, Unescape: codecs.Verbatim.Unescape, NeedsCompleteText: true}
	}
	return all
}()

// rcdataSchemes are the escape schemes of the elements that only their own end tag closes.
var rcdataSchemes = map[string]*escapestyle.Scheme{"textarea": newRCDATAScheme("textarea"), "title": newRCDATAScheme("title")}

func newRCDATAScheme(name string) *escapestyle.Scheme {
	return references.Scheme("&<>", func(raw []byte) bool { return findEndTag(raw, 0, []byte(name)) == len(raw) })
}

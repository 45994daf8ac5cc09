package filter

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/codecs/xml"
	"github.com/reprise/reprise/internal/formats/form"
	"github.com/reprise/reprise/internal/formats/html"
	"github.com/reprise/reprise/internal/formats/url"
	"github.com/reprise/reprise/internal/lang"
)

// In a template for a complete body or URL, the literal text determines each value's escaping.

// jsonStart allows for the digits that some protocols put before their JSON.
var jsonStart = regexp.MustCompile(`^[\s\d]*(\{\s*("|$)|\[\s*(["\[{\d-]|$))`)

// newBodySelector selects by the media type or, for a message, by the start of the template.
func newBodySelector(e *codecs.Entity, t *Template) escapeSelector {
	if t == nil || len(t.Parts()) < 2 {
		return nil // a single expression is the body itself
	}
	media := e.Header.MediaType()
	if e.Type != "" || media == "" {
		switch media = ""; {
		case jsonStart.MatchString(t.Parts()[0].Text):
			media = "json"
		case strings.HasPrefix(strings.TrimSpace(t.Parts()[0].Text), "<"):
			media = "xml"
		}
	}
	switch {
	case strings.HasSuffix(media, "json"):
		return skipEscaped("json", newJSONSelector())
	case strings.HasSuffix(media, "xml"):
		return skipEscaped("html", newMarkupSelector(xml.Escaping))
	case strings.HasSuffix(media, "html"):
		return skipEscaped("html", newMarkupSelector(html.Escaping))
	case media == "application/x-www-form-urlencoded":
		return skipEscaped("urlencode", func(string, *lang.Expr) escaper { return form.Escaping.Escape })
	}
	return nil
}

// skipEscaped excludes the values that verbatim() or the named function has already escaped.
func skipEscaped(function string, selectEscaping escapeSelector) escapeSelector {
	return func(before string, x *lang.Expr) escaper {
		if escape := selectEscaping(before, x); x.Calls() != "verbatim" && x.Calls() != function {
			return escape
		}
		return nil
	}
}

func newJSONSelector() escapeSelector {
	inString := false
	return func(before string, _ *lang.Expr) escaper {
		for i := 0; i < len(before); i++ {
			switch before[i] {
			case '\\':
				i++
			case '"':
				inString = !inString
			}
		}
		if inString {
			return json.String.Escape
		}
		return json.Literal.Escape
	}
}

func newMarkupSelector(escaping *codecs.Escaping) escapeSelector {
	inCDATA := false
	return func(before string, _ *lang.Expr) escaper {
		if open, end := strings.LastIndex(before, "<![CDATA["), strings.LastIndex(before, "]]>"); open != end {
			inCDATA = open > end
		}
		if inCDATA {
			return appendCDATA
		}
		return escaping.Escape
	}
}

func appendCDATA(dst, text []byte) []byte {
	for {
		before, rest, found := bytes.Cut(text, []byte("]]>"))
		if dst = append(dst, before...); !found {
			return dst
		}
		dst, text = append(dst, "]]]]><![CDATA[>"...), rest
	}
}

// newURLSelector escapes values as path segments or, after the question mark, as query
// fields. An expression that starts the template is already a URL.
func newURLSelector(inQuery bool) escapeSelector {
	started := false
	return skipEscaped("urlencode", func(before string, _ *lang.Expr) escaper {
		first := !started && before == ""
		started, inQuery = true, inQuery || strings.Contains(before, "?")
		switch {
		case first:
			return nil
		case inQuery:
			return form.Escaping.Escape
		}
		return url.Segment.Escape
	})
}

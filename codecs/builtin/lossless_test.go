package builtin_test

import (
	"testing"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
)

// The fragments combine the cases in which streamed XML needs a patch or a fallback, and in
// which a memoized escape annotation could be wrong.
func TestRandomMarkupRoundTrips(t *testing.T) {
	text := []string{
		"a", " ", "\n", "\r", "\\", "\x01", "é", "\xff", "'", `"`, "A", "/", ";", "=",
		"&amp;", "&eacute;", "&#233;", "&#65;", "&#x2F;", "&#39;", "&quot;", "&nbsp;", "&copy", "&lt;", "&x;", "&", "&nvlt;",
	}
	for codec, patterns := range map[string]map[string][]string{
		"html": {
			"<p>%s</p>":  text,
			`<a b="%s">`: text,
			"%s":         append(text[:7:7], "<b>", "</b>", "<LI>", "<br>", "<!--c-->", `<x:y xmlns:x="u">`, "</x:y>", `<i @a="\" x:b=1>`, "</i>"),
		},
		"xml": {
			"<a>%s</a>": append(text[:len(text):len(text)], "<b/>", `<x:c xmlns:x="u" x:d="\"/>`, "<![CDATA[ ]]>", "<!--c-->"),
		},
		"json": {
			`{"a b":["%s"], "c" :1 }`: {"a", `\\`, `\n`, `\u0001`, `\/`, "/", "é", `\u00e9`, `","`, `" , "`, "<", "\t"},
		},
	} {
		for pattern, fragments := range patterns {
			codectest.Subject{Binder: builtin.Binder(), Codec: codec}.CheckRandomInputs(t, pattern, fragments...)
		}
	}
}

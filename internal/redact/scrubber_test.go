package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
)

func TestTextUsesNamesAndShapes(t *testing.T) {
	for text, expected := range map[string]string{
		"GET /cb?code=SplxlOBeZQQYbYS6WxSbIA&state=1":                             "GET /cb?code=[redacted]&state=1",
		"GET /cities?code=AMS&key=name":                                           "",
		`{"user":"ann","password": "a \" b"}`:                                     `{"user":"ann","password": "[redacted]"}`,
		"/go?next=%2Fin%3Ftoken%3Dabc%26x%3D1":                                    "/go?next=%2Fin%3Ftoken%3D[redacted]%26x%3D1",
		"dial redis://:hunter2@db.test: refused":                                  "dial redis://:[redacted]@db.test: refused",
		"sent Bearer 8f14e45fceea167a5a36 twice":                                  "sent Bearer [redacted] twice",
		"token: it was never set":                                                 "",
		"//input[@name='csrf']/@value":                                            "",
		"token={{ token }}&a=1":                                                   "",
		"is eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.dBjftJeZ4CVP-mB92K27uhbUJU1p1r.": "is [redacted].",
	} {
		if expected == "" {
			expected = text
		}
		if actual := (*Scrubber)(nil).Scrub(text); actual != expected {
			t.Errorf("%s: actual %s", text, actual)
		}
	}
}

type encoding struct{ encode, decode func(string) string }

var encodings = []encoding{
	{url.QueryEscape, func(s string) string { s, _ = url.QueryUnescape(s); return s }},
	{html.EscapeString, html.UnescapeString},
	{
		func(s string) string { data, _ := json.Marshal(s); return string(data) },
		func(s string) (plain string) { _ = json.Unmarshal([]byte(s), &plain); return plain },
	},
	{
		func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		func(s string) string { s, _ = url.PathUnescape(s); return decodeBase64(strings.TrimRight(s, "=")) },
	},
}

func TestKnownValueIsHiddenInAnyTwoEncodings(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		value := rapid.StringMatching(`k[a-z0-9 +/&<'"\\%=é😀]{6,20}7`).Draw(t, "value")
		inner := encodings[rapid.IntRange(0, len(encodings)-1).Draw(t, "inner")]
		outer := encodings[rapid.IntRange(0, len(encodings)-1).Draw(t, "outer")]
		actual := (*Scrubber)(nil).With(value).Scrub(outer.encode(inner.encode("ann: " + value + ";")))
		if plain := inner.decode(outer.decode(actual)); strings.Contains(plain, value) {
			t.Fatalf("%q still contains it", actual)
		}
	})
}

func FuzzScrub(f *testing.F) {
	f.Add(`a=%5Cu0041&amp;token="x" eyJ YTpodW50ZXIy`, "hunter2")
	f.Fuzz(func(t *testing.T, text, value string) {
		value = "k9" + value + "Z4k9"
		if actual := (*Scrubber)(nil).With(value).Scrub(text + value + text); strings.Contains(actual, value) && !strings.Contains(value, "]") {
			t.Errorf("%q still contains %q", actual, value)
		}
	})
}

// BenchmarkRepeats shows that the scanners take linear time: each size should take ten times the last.
func BenchmarkRepeats(b *testing.B) {
	for _, unit := range []string{"a.token=", "key:'", strings.Repeat("a", 70) + "_code:", "eyJ", "://", "%25", "k9k9", `pin:\"`, "a=b;Password=", "4111 ", "sk_live_"} {
		for _, size := range []int{100_000, 1_000_000} {
			text, scrubber := strings.Repeat(unit, size/len(unit))+" x", (*Scrubber)(nil).With("k9k9k9k9k9k9k9k9")
			b.Run(fmt.Sprintf("%.8s/%d", unit, size), func(b *testing.B) {
				for b.Loop() {
					scrubber.Scrub(text)
					newFinder(nil).scanText(text)
				}
			})
		}
	}
}

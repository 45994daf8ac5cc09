package rule

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
)

const sample = `version: 1
rules:
  - name: a
    request: &common
      headers: {X-Id: 007, X-No: ""}
    response:
      headers: {Set-Cookie: [b, a]}
      json: {z: 1.10, big: 123456789012345678901234567890, zip: 007, quoted: "1", none: ~, list: [true]}
      delay: 1s - 2s
  -
  - Request:
      <<: *common
      method: GET
    state: {key: k, expire: never}
    response:
      text: |
        two
        lines
`

func TestValuesKeepTheirFormatting(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, text := range []string{sample, "\ufeff---\n" + strings.ReplaceAll(sample, "\n", "\r\n"), utf16} {
		path := filepath.Join(t.TempDir(), "r.yaml")
		os.WriteFile(path, []byte(text), 0o600)
		f, err := Load(path)
		if err != nil || len(f.Rules) != 2 {
			t.Fatal(f, err)
		}
		a, b := f.Rules[0], f.Rules[1]
		if a.Response.JSON != `{"z":1.10,"big":123456789012345678901234567890,"zip":"007","quoted":"1","none":null,"list":[true]}` ||
			a.Response.Delay != (Delay{time.Second, 2 * time.Second}) || len(a.Response.Headers) != 2 ||
			b.Request.Headers["X-Id"].Is != "007" || *b.Request.Headers["X-No"].Equals != "" || b.State.Expire != Never || b.Response.Text != "two\nlines\n" {
			t.Errorf("got %+v\nand %+v", a, b)
		}
	}
}

func TestOversizedInputIsRejected(t *testing.T) {
	bomb := "response:\n  json:\n    a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("    a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for _, text := range []string{bomb, "response: {json: " + strings.Repeat("[", 1e6), strings.Repeat("- ", 1e6), "response: {json: " + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}"} {
		if _, err := Parse("r", []byte(text)); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.30q: got %v", text, err)
		}
	}
}

func checkRoundTrip(t interface{ Errorf(string, ...any) }, r Rule) {
	block, _ := Marshal(r)
	flow, _ := json.Marshal([]Rule{r})
	for _, text := range [][]byte{block, flow} {
		if f, err := Parse("r", text); err != nil || len(f.Rules) != 1 || !Equivalent(f.Rules[0], r) {
			t.Errorf("%s reads as %+v, %v", text, f, err)
		}
	}
}

func TestMarshalRoundTripsAnyText(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[-:#{}\[\]'"\\ \n\t\r|>&*!a1<]*`)).Draw(t, "text")
		checkRoundTrip(t, Rule{Name: text, Request: Request{Query: map[string]Match{text: Equal(text)}},
			Response: Response{Headers: Fields{{"a", text}}, Content: Content{JSON: "[" + Quote(text) + "]"}}})
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(`{"request":{"query":{"a":{"any":["b",{"not":"c"}]}}},"callback":{"after":"1s..2s"}}`))
	f.Fuzz(func(t *testing.T, src []byte) {
		if file, err := Parse("r", src); err == nil {
			for _, r := range file.Rules {
				checkRoundTrip(t, r)
			}
		}
	})
}

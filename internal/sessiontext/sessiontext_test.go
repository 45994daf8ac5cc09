package sessiontext_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/sessiontext"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

// exampleText is also a file of format version 1, which every later version must read.
const exampleText = `reprise-session 1
session "" 2027-01-15T08:00:00Z 2027-01-15T08:00:03Z

mark 1s step pay the order

exchange http https://shop.test POST /orders
at 1 1 1s 1ms 3ms 20ms
request POST /orders HTTP/1.1
  Content-Length: 26
body codec=json json=compact
|{
|  "item": "pen",
|  "n": [
|    1.50
|  ]
|}
response HTTP/1.1 201 Created
  ETag: "\"v1\""
body
"saved\r\n"
+done

exchange websocket https://shop.test
at 2 1 2s 1ms 3ms 20ms
request GET /socket HTTP/1.1
  Upgrade: websocket
response HTTP/1.1 101 Switching Protocols
  Upgrade: websocket
message 4ms client text
body
=/wA=

end
`

func newExample() *session.Session {
	order := traffic.HTTP("POST /orders\nContent-Length: 26\n\n"+`{"item":"pen","n":[1.50]}`, "201\nETag: \"v1\"\n\nsaved\r\ndone")
	order.Name, order.Request.Body.Codec = "POST /orders", "json"
	s := traffic.Session(order, traffic.Stream(session.WebSocket, ">\xff\x00"))
	s.Marks = []session.Mark{{At: order.Start, Kind: session.StepMark, Text: "pay the order"}}
	return s
}

func formatText(t rapid.TB, s *session.Session) string {
	var text strings.Builder
	if err := sessiontext.Write(&text, s); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestExampleIsWrittenAndParsed(t *testing.T) {
	if actual := formatText(t, newExample()); actual != exampleText {
		t.Errorf("text is\n%s\nexpected\n%s", actual, exampleText)
	}
	// The example's Content-Length is wrong, as it is after a manual edit.
	expected := strings.Replace(exampleText, "Length: 26", "Length: 25", 1)
	for _, text := range []string{exampleText, "\uFEFF" + strings.ReplaceAll(exampleText, "\n", "\r\n")} {
		s, err := sessiontext.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if actual := formatText(t, s); actual != expected {
			t.Errorf("text is\n%s\nexpected\n%s", actual, expected)
		}
	}
}

func TestAnyContentRoundTrips(t *testing.T) {
	anyText := rapid.OneOf(
		rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(data []byte) string { return string(data) }),
		rapid.StringMatching(`[a-c<&; "|#\r\n\t]{0,400}`), rapid.StringMatching(`\{"a": ?\["\\u00e9<", ?1\.0\]\}\n?`),
	)
	testenv.CheckProperty(t, func(t *rapid.T) {
		s := newExample()
		x, message := s.Exchanges[0], &s.Exchanges[1].Messages[0]
		x.Request.FormCharset = "gbk"
		x.Request.Header = session.Header{{Name: anyText.Draw(t, "name"), Value: anyText.Draw(t, "value")}}
		x.Response.Trailer, x.Notes, x.Request.Target = x.Request.Header, []string{anyText.Draw(t, "note")}, anyText.Draw(t, "target")
		x.Failure, x.Response.Body.Truncated = &session.Failure{By: session.Server, Cause: anyText.Draw(t, "cause")}, true
		x.Request.Body, message.Body = session.NewBody([]byte(anyText.Draw(t, "body"))), session.NewBody([]byte(anyText.Draw(t, "message")))
		s.Actions = []*session.Action{{ID: 1, At: x.Start, Kind: session.ActionUpload, Files: []session.File{{Name: "a", Content: message.Body}}}}
		text := formatText(t, s)
		parsed, err := sessiontext.Parse(text)
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		formatFields := func(s *session.Session) string {
			x := s.Exchanges[0]
			return fmt.Sprint(x.Request, x.Response, x.Notes, x.Failure, x.Start, x.Timing, s.Exchanges[1].Messages, s.Marks, s.Actions[0].Files)
		}
		if actual, expected := formatFields(parsed), formatFields(s); actual != expected || strings.Contains(text, " \n") || strings.Contains(text, "\r") {
			t.Fatalf("parsed %s, expected %s\n%s", actual, expected, text)
		}
	})
}

func TestErrorsNameTheLine(t *testing.T) {
	for _, c := range []struct{ old, replacement, expected string }{
		{"session 1", "session 2", "line 1: expected"},
		{"\nend\n", "", "truncated"},
		{"mark 1s", "<<<<<<< HEAD\nmark 1s", "line 4: found a merge conflict"},
		{"at 2 1", "at 1 1", "greater id"},
		{"|}", "|", "not valid JSON"},
		{"201 Created", "OK", `line 17: invalid number "OK"`},
	} {
		if _, err := sessiontext.Parse(strings.Replace(exampleText, c.old, c.replacement, 1)); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%q: error is %v, expected %q", c.replacement, err, c.expected)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(exampleText)
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := sessiontext.Parse(text); err == nil {
			formatText(t, s)
		}
	})
}

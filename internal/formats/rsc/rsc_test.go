package rsc_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/rsc"
)

var (
	payloadSubject = codectest.NewSubject("rsc", rsc.Codec{})
	pageSubject    = codectest.NewSubject("rsc-page", rsc.Page{})
)

const payload = `1:"$Sreact.fragment"
2:I[4707,[],""]
:HL["/a.css","style"]
a:T4,é
!0:["$","a",null,{"href":"/notes/7?a=1&b","n":7,"children":"<é>\n"}]
`

func TestRows(t *testing.T) {
	payloadSubject.ExpectXML(t, map[string]string{
		"0:{\"id\":7}\n": `<body codec="rsc"><row id="0"><id type="number">7</id></row></body>`,
		":HL[\"a\"]":     `<body codec="rsc"><row id="" tag="HL" type="array" end="none"><item>a</item></row></body>`,
		"1f:T2,hi2:X\n":  `<body codec="rsc"><row id="1f" tag="T" format="sized">hi</row><row id="2" tag="X" format="text"/></body>`,
		"3:o2,\x00\xff":  `<body codec="rsc"><row id="3" tag="o" format="sized" encoding="base64">AP8=</row></body>`,
	})
	payloadSubject.ExpectBytes(t, map[string]string{
		`<body codec="rsc"><row id="1" tag="T" format="sized">seventeen letters</row></body>`: "1:T11,seventeen letters",
	})
	payloadSubject.ExpectSyntaxErrors(t, map[string]int{"0:1\n<p>": 4, "1:Tff,short": 3})
	payloadSubject.CheckEdits(t, []byte(payload), codectest.DelimiterText)
	payloadSubject.CheckRandomInputs(t, "0:%s", "1:", "\n", "\n2:", "T1,", "I", "[", "]", `"a"`, "{}", " ", "7", "x")
}

// embedChunks returns a page that pushes each chunk from its own script.
func embedChunks(chunks ...string) []byte {
	page := `<p>text</p><script>(self.q=self.q||[]).push([0])</script>`
	for _, chunk := range chunks {
		literal, _ := json.Marshal(chunk)
		page += `<script>self.q.push([1,` + string(literal) + `])</script>`
	}
	return []byte(page)
}

func TestPageValuesDoNotDependOnChunkBoundaries(t *testing.T) {
	expected := payloadSubject.RoundTrip(t, []byte(payload)).Value()
	for boundary := range payload {
		page := embedChunks(payload[:boundary], payload[boundary:])
		if actual := pageSubject.RoundTrip(t, page).Value(); actual != expected {
			t.Fatalf("boundary %d: values %q, expected %q", boundary, actual, expected)
		}
		document, _ := pageSubject.Decode(page)
		href := document.Root.Children[4].Children[3].FindChild("href")
		edited, err := pageSubject.Binder.NewContext().Edit(&codecs.Entity{}, document, []codecs.Edit{{At: codecs.Ref{Node: href}, Value: `</script>"é`}})
		if err != nil || strings.Count(string(edited), "</script>") != 3 {
			t.Fatalf("boundary %d: edited page %q, error %v", boundary, edited, err)
		}
		if actual := pageSubject.RoundTrip(t, edited).Value(); actual != strings.Replace(expected, href.Text, `</script>"é`, 1) {
			t.Fatalf("boundary %d: edited values %q", boundary, actual)
		}
	}
}

func TestIsEmbedded(t *testing.T) {
	for page, expected := range map[string]bool{
		string(embedChunks(payload)):                    true,
		`<script>(self.q||=[]).push("0:[]\n")</script>`: true,
		`<script>list.push("0:[]\n")</script>`:          false,
		`<script>list.push([1,"plain text"])</script>`:  false,
		`<script>list.push([1,"0:unterminated</script>`: false,
	} {
		if actual := rsc.IsEmbedded([]byte(page)); actual != expected {
			t.Errorf("IsEmbedded(%q) = %v, expected %v", page, actual, expected)
		}
	}
}

func FuzzPayload(f *testing.F) { payloadSubject.Fuzz(f, []byte(payload)) }

func FuzzPage(f *testing.F) { pageSubject.Fuzz(f, embedChunks(payload[:30], payload[30:])) }

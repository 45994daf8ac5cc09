package codecs_test

import (
	"bytes"
	"runtime"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/session"
)

func newResponse(contentType, body string) *codecs.Entity {
	return &codecs.Entity{From: session.Server, Header: session.Header{{Name: "Content-Type", Value: contentType}}, Body: []byte(body)}
}

func TestWriteXMLEqualsTreeXML(t *testing.T) {
	// Each of these is more XML than is buffered before a flush.
	numbers, items := strings.Repeat("7,", 150_000), strings.Repeat("<i>"+strings.Repeat("x", 100)+"</i>", 40_000)
	for name, e := range map[string]*codecs.Entity{
		"flushed":                         newResponse("application/json", `{"a":[`+numbers+`7],"b c":"é\n"}`+"\n"),
		"annotation after a flush":        newResponse("application/json", `[`+numbers+`7 ]`),
		"text after a flush":              newResponse("text/html", "<p>"+items+"tail</p>"),
		"control character after a batch": newResponse("application/json", `{"a":{"b":[`+numbers+`"\b",`+numbers+`7]}}`),
		"deeply nested irregularity":      newResponse("application/json", strings.Repeat(`[1,`, codecs.MaxDepth-1)+`[2 ,3]`+strings.Repeat(`,4 ]`, codecs.MaxDepth-1)),
		"control character":               newResponse("application/json", `["\u0001\\"]`),
		"backslash, then control":         newResponse("text/html", "<p title='\\'>\x01</p>"),
		"namespaces":                      newResponse("text/xml", `<s:a xmlns:s="urn:s" s:b="1"><s:c/><t:d/></s:a>`),
		"mixed content":                   newResponse("text/html", "<ul>\n<li><b>a</b> <i>b</i><li> <b>c</b>d</ul>"),
		"no walker":                       newResponse("text/plain", "a < b"),
	} {
		ctx := builtin.Binder().NewContext()
		document, err := ctx.Decode(e)
		if err != nil {
			t.Fatal(err)
		}
		var actual bytes.Buffer
		codec, _, err := ctx.WriteXML(&actual, e, 0)
		if expected := codecs.AppendXML(nil, document.Root); err != nil || codec != document.Codec || !bytes.Equal(actual.Bytes(), expected) {
			t.Errorf("%s: codec %q, error %v, XML\n%.400s\nexpected\n%.400s", name, codec, err, &actual, expected)
		}
	}
}

func TestWriteXMLRejectsExcessiveDepth(t *testing.T) {
	e := newResponse("application/json", strings.Repeat("[", codecs.MaxDepth+1)+strings.Repeat("]", codecs.MaxDepth+1))
	binder := new(codecs.Binder)
	binder.WhenEntity(codecs.Not(codecs.Never)).DecodeWith("json", json.Codec{})
	_, expected := binder.NewContext().Decode(e)
	if _, _, err := binder.NewContext().WriteXML(new(bytes.Buffer), e, 0); err == nil || expected == nil || err.Error() != expected.Error() {
		t.Errorf("the error is %v, expected %v", err, expected)
	}
}

// countingSink counts bytes and discards them.
type countingSink struct{ size int }

func (s *countingSink) Write(p []byte) (int, error) { s.size += len(p); return len(p), nil }
func (s *countingSink) Reset()                      { s.size = 0 }

func TestWriteXMLAllocatesLessThanItsOutput(t *testing.T) {
	e := newResponse("application/json", `{"method":"save","params":[`+strings.Repeat("7, ", 2_000_000)+"7]}")
	var sink countingSink
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, root, err := builtin.Binder().NewContext().WriteXML(&sink, e, 100)
	runtime.ReadMemStats(&after)
	if allocated := int(after.TotalAlloc - before.TotalAlloc); err != nil || allocated > sink.size && !testenv.HasRaceDetector {
		t.Errorf("allocated %d bytes for %d bytes of XML, error %v", allocated, sink.size, err)
	}
	if method, count := root.FindChild("method").Value(), len(root.FindChild("params").Children); method != "save" || count != 98 {
		t.Errorf("the partial tree has method %q and %d params, expected save and 98", method, count)
	}
}

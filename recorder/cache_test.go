package recorder_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/recorder"
)

func TestRepeatedBodyIsDecodedByTheRuleForEachURL(t *testing.T) {
	binder := builtin.Binder()
	binder.WhenEntity(codecs.URLContains("/raw")).DecodeWith("text", binder.Decoder("text"))
	r := newHarness(t, recorder.Options{Binder: binder})
	origin, body := r.serveHTTP(echoRequest), deflate(t, "gzip", `{"a":"b"}`)
	paths := []string{"/one", "/two", "/three", "/raw", "/four"}
	for _, path := range paths {
		r.fetch("POST", origin+path, body, "Content-Type", "application/json", "Content-Encoding", "gzip")
	}
	for i, x := range r.finish(len(paths)) {
		expectedCodec, expectedXML := "json", "<a>b</a>"
		if paths[i] == "/raw" {
			expectedCodec, expectedXML = "text", `{"a":"b"}`
		}
		if actual := x.Response.Body; actual.Codec != expectedCodec || !strings.Contains(string(actual.XML), expectedXML) || string(actual.Data) != body {
			t.Errorf("%s: codec %q and XML %s, expected %s", paths[i], actual.Codec, actual.XML, expectedXML)
		}
	}
}

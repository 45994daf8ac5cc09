package har_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage/har"
)

var attachments = fstest.MapFS{"5d1c.json": {Data: []byte("attached")}, ".env": {Data: []byte("private")}}

func readHAR(text string) (exchanges []*session.Exchange, a *har.Archive, err error) {
	a, err = har.Read(strings.NewReader(text), attachments, func(x *session.Exchange) error {
		x.Start = x.Start.Local()
		exchanges = append(exchanges, x)
		return nil
	})
	return exchanges, a, err
}

func makeHAR(request, response string, more ...string) string {
	return `{"log":{"entries":[{"startedDateTime":"2027-01-02T15:04:05.1234567+01:00","time":null,"connection":7,` +
		`"request":{"method":"POST","url":"https://shop.test/a","cookies":{}` + request + `},` +
		`"response":{"status":"200"` + response + `}` + strings.Join(more, "") + `}]}}`
}

func makeHeaders(lines ...string) string {
	var list []string
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		list = append(list, fmt.Sprintf(`{"name":%q,"value":%q}`, name, value))
	}
	return `,"headers":[` + strings.Join(list, ",") + "]"
}

func readOne(t *testing.T, text string) (*session.Exchange, *har.Archive) {
	t.Helper()
	exchanges, a, err := readHAR(text)
	if err != nil || len(exchanges) != 1 {
		t.Fatalf("%s: %d exchanges, %v", text, len(exchanges), err)
	}
	return exchanges[0], a
}

func TestRequestsAsToolsWriteThem(t *testing.T) {
	const form = `"mimeType":"application/x-www-form-urlencoded"`
	for fragment, expected := range map[string]string{
		`,"postData":{"mimeType":"","text":"","params":[]}`:                                      "https://shop.test/a [] ",
		`,"postData":{"_file":"5d1c.json"}`:                                                      " attached",
		`,"method":"","url":"ws://shop.test/a"`:                                                  "http://shop.test/a [] ",
		`,"postData":{"mimeType":"","text":"x"}`:                                                 "https://shop.test/a [] x",
		`,"url":"HTTPS://Shop.test:443?a=%2F b#top"`:                                             "https://shop.test/?a=%2F%20b [] ",
		`,"url":"ws://u:p@[::1]:81/100%"`:                                                        "http://[::1]:81/100% [{Authorization Basic dTpw}] ",
		`,"queryString":[{"name":"q","value":"a&b"}]`:                                            "https://shop.test/a?q=a%26b [] ",
		`,"cookies":[{"name":"a","value":1},{"name":"b","value":"2"}]`:                           "https://shop.test/a [{Cookie a=1; b=2}] ",
		makeHeaders(":authority: shop.test", ":path: /a", "X-a: 1\r\nEvil: 2"):                   "https://shop.test/a [{host shop.test} {X-a 1} {X-a Evil: 2}] ",
		`,"postData":{` + form + `,"params":[{"name":"a b","value":"é&"}]}`:                      "a+b=%C3%A9%26",
		makeHeaders("Content-Length: 5") + `,"postData":{"params":[{"name":"a","value":"%26"}]}`: " a=%26",
		makeHeaders("Content-Length: 2") + `,"postData":{"text":"\u00ff\u0000"}`:                 " \xff\x00",
		makeHeaders("Content-Type: text/plain; charset=gbk") + `,"postData":{"text":"中"}`:        " \xd6\xd0",
		`,"postData":{"mimeType":"multipart/form-data; boundary=b","params":[{"name":"f","fileName":"a.gif","contentType":"image/gif","value":"R0lG/w=="}]}`: "" +
			"--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.gif\"\r\nContent-Type: image/gif\r\n\r\nGIF\xff\r\n--b--\r\n",
	} {
		x, a := readOne(t, makeHAR(fragment, ""))
		if actual := fmt.Sprintf("%s %v %s", x.URL(), x.Request.Header, x.Request.Body.Data); !strings.HasSuffix(actual, expected) || a.Warnings() != nil {
			t.Errorf("%s: actual %q, %q", fragment, actual, a.Warnings())
		}
	}
}

func TestResponsesAsToolsWriteThem(t *testing.T) {
	for fragment, expected := range map[string]string{
		makeHeaders("Content-Encoding: gzip", "Content-Length: 99") + `,"content":{"text":"é","size":2,"mimeType":null}`: "[{Content-Length 2}] é",
		`,"content":{"_file":"5d1c.json"}`:                                                             "[] attached",
		`,"headers":[{"name":"set-cookie","value":["a=1","b=2"]}]`:                                     "[{set-cookie a=1} {set-cookie b=2}] ",
		makeHeaders("Content-Encoding: br") + `,"content":{"_isBinary":true,"text":"[\"61\",\"62\"]"}`: "[{Content-Encoding br}] ab",
		`,"content":{"encoding":"base64","text":"[\"YQ==\",\"Yg==\"]"}`:                                "[] ab",
		`,"content":{"text":"[\"61\"]"}`:                                                               `[] ["61"]`,
		makeHeaders("Set-Cookie: a=1\nb=2"):                                                            "[{Set-Cookie a=1} {Set-Cookie b=2}] ",
		`,"content":{"text":"/wA=","encoding":"base64","mimeType":"image/png"}`:                        "[{Content-Type image/png}] \xff\x00",
		`,"status":302,"redirectURL":"/b","content":{"size":9}`:                                        "[{Location /b}] ",
	} {
		x, a := readOne(t, makeHAR("", fragment))
		if actual := fmt.Sprintf("%v %s", x.Response.Header, x.Response.Body.Data); actual != expected || a.Warnings() != nil {
			t.Errorf("%s: actual %q, %q", fragment, actual, a.Warnings())
		}
	}
	if x, _ := readOne(t, makeHAR("", `,"status":0,"_error":"net::ERR_CONNECTION_REFUSED"`)); x.Response != nil || x.Failure.By != session.Server {
		t.Errorf("a failure: %+v", x)
	}
	x, _ := readOne(t, makeHAR("", `,"content":{"mimeType":"text/event-stream","text":"data: 1\n\ndata: 2\n\n"}`))
	if x.Kind != session.SSE || len(x.Messages) != 2 || string(x.Messages[1].Body.Data) != "data: 2\n\n" {
		t.Errorf("events: %+v", x)
	}
}

func TestMissingContentIsReported(t *testing.T) {
	x, a := readOne(t, makeHAR(makeHeaders("Content-Length: 55", "User-Agent: Mozilla/5.0"), `,"content":{"size":10}`, `,"_resourceType":"fetch"`))
	warnings := strings.Join(a.Warnings(), "\n")
	for _, expected := range []string{"Request bodies", "Response bodies that the HAR lacks: 1 (POST /a)", "no cookies"} {
		if !strings.Contains(warnings, expected) || len(x.Notes) != 2 {
			t.Errorf("%q is not in %q; notes %q", expected, warnings, x.Notes)
		}
	}
	if exchanges, a, err := readHAR(makeHAR(`,"url":"data:image/png;base64,AA"`, "")); err != nil || exchanges != nil || len(a.Warnings()) != 1 {
		t.Errorf("a data: URL: %v, %+v", err, a)
	}
}

func TestInvalidEntryIsReportedAndTheRestImported(t *testing.T) {
	valid := strings.TrimSuffix(makeHAR("", ""), "]}}") + ","
	for _, c := range []struct {
		text, expected string
		count          int
	}{
		{makeHAR(`,"url":5`, ""), `entry 2: "request.url" cannot be a JSON number`, 2},
		{makeHAR(`,"url":"/a"`, ""), "has no host", 1},
		{makeHAR(`,"method":"GET / HTTP/1.1"`, ""), "invalid method", 1},
		{makeHAR("", "", `,"startedDateTime":"1/2/27"`), "invalid startedDateTime", 2},
		{makeHAR(makeHeaders("a b: c"), ""), "invalid header name", 2},
		{makeHAR("", `,"content":{"text":"!","encoding":"base64"}`), "entry 2: content", 2},
		{makeHAR("", `,"content":{"_file":"../a.json"}`), "outside the directory", 2},
		{makeHAR(`,"postData":{"_file":".env"}`, ""), "is hidden", 2},
	} {
		exchanges, a, err := readHAR(valid + strings.TrimPrefix(c.text, `{"log":{"entries":[`))
		if warnings := strings.Join(a.Warnings(), "\n"); err != nil || len(exchanges) != c.count || !strings.Contains(warnings, c.expected) {
			t.Errorf("%d exchanges, error %v, warnings %q; expected %d and %q", len(exchanges), err, warnings, c.count, c.expected)
		}
	}
}

func TestCachedBodyIsImported(t *testing.T) {
	x, a := readOne(t, makeHAR(`,"method":"GET"`+makeHeaders("If-None-Match: v7"), `,"status":304,"content":{"text":"cached"}`))
	if x.Response.Status != 200 || string(x.Response.Body.Data) != "cached" || len(x.Request.Header) != 0 || len(a.Warnings()) != 1 {
		t.Errorf("request %v, response %v, warnings %q", x.Request, x.Response, a.Warnings())
	}
}

func TestChromeEventsAreImported(t *testing.T) {
	x, _ := readOne(t, makeHAR("", makeHeaders("Content-Type: text/event-stream"), `,"_eventSourceMessages":[{"time":1,"eventName":"tick","data":"a\nb"}]`))
	if expected := "event: tick\ndata: a\ndata: b\n\n"; len(x.Messages) != 1 || string(x.Messages[0].Body.Data) != expected {
		t.Errorf("messages are %v, expected %q", x.Messages, expected)
	}
}

func TestByteOrderMarks(t *testing.T) {
	clean := makeHAR(`,"postData":{"text":"é"}`, "")
	expected, _ := readOne(t, clean)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{"\uFEFF" + clean, wide} {
		if actual, _ := readOne(t, text); !reflect.DeepEqual(actual, expected) {
			t.Errorf("actual %+v", actual)
		}
	}
}

func TestErrorsLocateTheProblem(t *testing.T) {
	complete := makeHAR("", "")
	for text, expected := range map[string]string{
		"":                         "is empty",
		"<html>":                   "not a HAR file",
		`{"info":{}}`:              `no "log"`,
		complete[:len(complete)/2]: "truncated after 0 entries",
		complete[:len(complete)-3]: "truncated after 1 entries",
		`{"log":{"pages":` + strings.Repeat("[", 1e5): "depth",
	} {
		if _, _, err := readHAR(text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60s: actual %v, expected %q", text, err, expected)
		}
	}
}

func newSessionOfEveryKind() *session.Session {
	upload := traffic.HTTP("PUT /a%2Fb?x=1;2&y\nX-Latin: \xe9\nCookie: a=1; b=2\nContent-Length: 2\n\n\xff\x00", "200\nSet-Cookie: a=1\nSet-Cookie: b=2\n\né😀")
	upload.Response.Trailer, upload.Notes = session.Header{{Name: "grpc-status", Value: "0"}}, []string{"one", "two"}
	truncated := traffic.HTTP("GET /big", "200\nContent-Encoding: gzip\nContent-Length: 99\n\n\x1f\x8b")
	truncated.Response.Body.Truncated, truncated.Failure = true, &session.Failure{By: session.Server, Cause: "reset"}
	socket := traffic.Stream(session.WebSocket, ">é", "<\xff", "<\x00", ">\x03\xe8")
	socket.Messages[2].Type, socket.Messages[3].Type = session.Binary, session.Close
	tcp := traffic.Stream(session.TCP, "<hello\n")
	tcp.Framing = "line"
	s := traffic.Session(upload, truncated, socket, traffic.Stream(session.SSE, "<data: 1\n\n"), tcp)
	s.Marks = []session.Mark{{At: truncated.Start, Kind: session.StepMark, Text: "download"}}
	return s
}

func writeHAR(t testing.TB, s *session.Session) string {
	t.Helper()
	var out bytes.Buffer
	if err := har.Write(&out, s, har.Options{Version: "1", Inflate: codecs.Inflate}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestWriteAndReadPreserveTraffic(t *testing.T) {
	s := newSessionOfEveryKind()
	actual, a, err := readHAR(writeHAR(t, s))
	if err != nil || len(actual) != len(s.Exchanges) || a.Warnings() != nil || a.Marks[0].Text != "download" {
		t.Fatalf("%v, %+v", err, a)
	}
	for i, expected := range s.Exchanges {
		formatFields := func(x *session.Exchange) string {
			return fmt.Sprintf("%v %v %v %q %q %q %v %v %v %v", x.ID, x.Kind, x.Start, x.Origin, x.Framing, x.Notes, x.Request, x.Response, x.Messages, x.Failure)
		}
		if formatFields(actual[i]) != formatFields(expected) || actual[i].Timing.End != expected.Timing.End {
			t.Errorf("actual  %s\nwant %s", formatFields(actual[i]), formatFields(expected))
		}
	}
}

func TestCompressedBodyIsWrittenAsText(t *testing.T) {
	data, _ := codecs.Deflate("br", []byte("héllo"))
	text := writeHAR(t, traffic.Session(traffic.HTTP("GET /", "200\nContent-Encoding: br\n\n"+string(data))))
	if x, _ := readOne(t, text); !strings.Contains(text, `"text":"héllo"`) || len(x.Response.Header) != 0 || string(x.Response.Body.Data) != "héllo" {
		t.Errorf("%s\n%+v", text, x.Response)
	}
}

// The fields of HAR 1.2, with "!" before those that it requires.
var fields = map[string]string{
	"log":      "!version !creator browser pages !entries",
	"creator":  "!name !version",
	"pages":    "!startedDateTime !id !title !pageTimings",
	"entries":  "pageref !startedDateTime !time !request !response !cache !timings serverIPAddress connection",
	"request":  "!method !url !httpVersion !cookies !headers !queryString postData !headersSize !bodySize",
	"response": "!status !statusText !httpVersion !cookies !headers !content !redirectURL !headersSize !bodySize",
	"cookies":  "!name !value path domain expires httpOnly secure",
	"headers":  "!name !value", "queryString": "!name !value", "postData": "!mimeType !text",
	"content": "!size compression !mimeType text encoding", "timings": "blocked dns connect !send !wait !receive ssl",
}

func assertConforms(t *testing.T, name string, value any) {
	switch value := value.(type) {
	case nil:
		t.Errorf("%s is null", name)
	case []any:
		for _, element := range value {
			assertConforms(t, name, element)
		}
	case map[string]any:
		for field := range strings.FieldsSeq(fields[name]) {
			if required, ok := strings.CutPrefix(field, "!"); ok && value[required] == nil {
				t.Errorf("%s lacks %s", name, required)
			}
		}
		for key, child := range value {
			if !strings.HasPrefix(key, "_") && key != "comment" {
				if !strings.Contains(strings.ReplaceAll(" "+fields[name]+" ", "!", ""), " "+key+" ") {
					t.Errorf("%s has %s", name, key)
				}
				assertConforms(t, key, child)
			}
		}
	}
}

func TestWrittenFileIsHAR12(t *testing.T) {
	text := []byte(writeHAR(t, newSessionOfEveryKind()))
	var loose map[string]any
	var strict struct {
		Log struct {
			Pages   []struct{ ID, Title string }
			Entries []struct {
				Pageref         string
				StartedDateTime time.Time
				Time            float64
				Timings         struct{ Send, Wait, Receive float64 }
			}
		}
	}
	if json.Unmarshal(text, &loose) != nil || json.Unmarshal(text, &strict) != nil {
		t.Fatalf("%s", text)
	}
	assertConforms(t, "log", loose["log"])
	pages := strict.Log.Pages
	if len(pages) != 2 || pages[1].Title != "download: https://shop.test/big" {
		t.Fatalf("pages: %+v", pages)
	}
	for i, e := range strict.Log.Entries {
		if sum := e.Timings.Send + e.Timings.Wait + e.Timings.Receive; math.Abs(sum-e.Time) > 1e-6 || e.Pageref != pages[min(i, 1)].ID {
			t.Errorf("%+v", e)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(writeHAR(f, newSessionOfEveryKind()))
	f.Add(makeHAR(makeHeaders("Content-Length: 5")+`,"postData":{"mimeType":"multipart/form-data","params":[{"name":"a","fileName":"b"}]}`, ""))
	f.Fuzz(func(t *testing.T, text string) {
		exchanges, _, err := readHAR(text)
		if err != nil {
			return
		}
		again, _, err := readHAR(writeHAR(t, traffic.Session(exchanges...)))
		if err != nil || len(again) != len(exchanges) {
			t.Errorf("%d of %d exchanges came back: %v", len(again), len(exchanges), err)
		}
	})
}

package wire

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/reprise/reprise/session"
)

const sampleResponse = "HTTP/1.1 200 OK\r\nServer: nginx\r\nDate: Sat, 02 Jan 2027 15:00:00 GMT\r\n" +
	"Content-Type: application/json\r\nContent-Length: 2\r\nConnection: keep-alive\r\nETag: \"1-2\"\r\n\r\n{}"

func TestHeadersKeepOrderAndCase(t *testing.T) {
	b := []byte("\r\nGET /100%?a=| HTTP/1.1\r\nhOST: a\r\nX-Build-JNLP-Port:1 \nX-Empty:\r\n\r\nrest")
	var h HeaderBlock
	n, err := h.ParseRequest(b)
	if err != nil || string(b[n:]) != "rest" {
		t.Fatal(n, err)
	}
	cloned := h.Clone()
	clear(b)
	expected := session.Header{{Name: "hOST", Value: "a"}, {Name: "X-Build-JNLP-Port", Value: "1"}, {Name: "X-Empty"}}
	if cloned.Method != http.MethodGet || cloned.Target != "/100%?a=|" || !reflect.DeepEqual(cloned.Header, expected) {
		t.Errorf("%+v", cloned)
	}
}

func TestAmbiguousRequestsAreRefused(t *testing.T) {
	for _, fields := range []string{
		"Content-Length: 1\r\nContent-Length: 2", "Content-Length: +1", "Content-Length: 1 1", "Content-Length:",
		"Content-Length: 1\r\nTransfer-Encoding: chunked", "Transfer-Encoding: chunked, gzip",
		"Transfer-Encoding : chunked", "A: b\r\n c", "A: b\rC: d", "no colon", "Content-Length: 99999999999999999999",
	} {
		var h HeaderBlock
		if _, err := h.ParseRequest([]byte("POST / HTTP/1.1\r\n" + fields + "\r\n\r\n")); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q: %v", fields, err)
		}
	}
}

func TestResponses(t *testing.T) {
	for _, c := range []struct {
		method, in, body, trailer string
		close                     bool
		err                       error
	}{
		{in: sampleResponse, body: "{}"},
		{in: "HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n1\r\nc\r\n0\r\nSum: 3\r\n\r\n", body: "abc", trailer: "3"},
		{in: "HTTP/1.0 200 OK\nFolded: a\n b\n\nall of it", body: "all of it", close: true},
		{in: "HTTP/1.1 200 OK\r\nContent-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", close: true},
		{in: "http/2 200 OK\r\nnot a field\r\n: no name\r\nContent-Length: 1\r\n\r\nx", body: "x"},
		{in: "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"},
		{method: "HEAD", in: "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"},
		{in: "HTTP/1.1 200 OK\r\nBig: " + strings.Repeat("x", 100_000) + "\r\nContent-Length: 1\r\n\r\nx", body: "x"},
		{in: "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc", err: io.ErrUnexpectedEOF},
		{in: "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\nx\r\n0\r\n\r\n", err: ErrMalformed},
		{in: "HTTP/1.1 200 OK\r\nBig: " + strings.Repeat("x", MaxHeaderBytes), err: ErrTooLarge},
		{in: "SSH-2.0", err: ErrMalformed},
		{in: "", err: io.EOF},
	} {
		for _, src := range []io.Reader{strings.NewReader(c.in), iotest.OneByteReader(strings.NewReader(c.in))} {
			r := NewReader(src, 0)
			var h HeaderBlock
			var body Body
			var content []byte
			err := r.ReadResponse(&h)
			if err == nil {
				body = h.ResponseBody(c.method)
				content, err = r.AppendBody(nil, &body, 100)
			}
			if !errors.Is(err, c.err) {
				t.Errorf("%.70q: %v, expected %v", c.in, err, c.err)
			}
			if err == nil && (string(content) != c.body || body.Trailer.Get("sum") != c.trailer || h.Close != c.close || !strings.EqualFold(h.Raw()[:5], "HTTP/")) {
				t.Errorf("%.70q: body %q, trailer %v, close %v", c.in, content, body.Trailer, h.Close)
			}
		}
	}
}

type repeatingReader struct{ offset int }

func (e *repeatingReader) Read(p []byte) (int, error) {
	n := copy(p, sampleResponse[e.offset:])
	e.offset = (e.offset + n) % len(sampleResponse)
	return n, nil
}

func readResponses(tb testing.TB) func() {
	r := NewReader(&repeatingReader{}, 4096)
	var h HeaderBlock
	return func() {
		err := r.ReadResponse(&h)
		body := h.ResponseBody("GET")
		if n, _ := r.SkipBody(&body); err != nil || n != 2 {
			tb.Fatal(n, err)
		}
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, readResponses(t)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkReadResponse(b *testing.B) {
	read := readResponses(b)
	for b.Loop() {
		read()
	}
}

// FuzzMessage checks that the size of reads does not affect the result, and that formatting and
// parsing a request again preserves its headers.
func FuzzMessage(f *testing.F) {
	f.Add([]byte(sampleResponse), false)
	f.Add([]byte("POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nA: b\r\n\r\n"), true)
	f.Fuzz(func(t *testing.T, in []byte, request bool) {
		read := func(src io.Reader) (h HeaderBlock, content string, ok bool) {
			r := NewReader(src, 0)
			if r.readHeaderBlock(&h, request) != nil {
				return h, "", false
			}
			body := h.RequestBody()
			all, err := io.ReadAll(r.Content(&body))
			return h, string(all), err == nil
		}
		h, content, ok := read(bytes.NewReader(in))
		slow, slowContent, slowOK := read(iotest.OneByteReader(bytes.NewReader(in)))
		if ok != slowOK || ok && (content != slowContent || len(h.Header) != len(slow.Header)) {
			t.Fatalf("in one read: %v %q; by bytes: %v %q", ok, content, slowOK, slowContent)
		}
		if !ok || !request {
			return
		}
		var again HeaderBlock
		_, err := again.ParseRequest(AppendHeader(AppendRequestLine(nil, h.Method, h.Target, h.Proto), h.Header))
		if err != nil || !reflect.DeepEqual(again.Header, h.Header) {
			t.Fatalf("%v: %v became %v", err, h.Header, again.Header)
		}
	})
}

package mock_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/mocktest"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/storage"
)

func TestOnePortServesAllProtocols(t *testing.T) {
	ca := nettest.NewCA(t)
	s := mocktest.Start(t, mock.Options{CA: ca})
	s.Add(`response: {text: "{{ origin }}"}`)
	h2c := &http.Transport{Protocols: new(http.Protocols)}
	h2c.Protocols.SetUnencryptedHTTP2(true)
	secure := &tls.Config{RootCAs: ca.Pool()}
	for _, c := range []struct {
		client        *http.Client
		origin, proto string
	}{
		{directClient, s.URL(), "HTTP/1.1"},
		{&http.Client{Transport: h2c}, s.URL(), "HTTP/2.0"},
		{&http.Client{Transport: &http.Transport{TLSClientConfig: secure.Clone()}}, "https://" + s.Addr(), "HTTP/1.1"},
		{&http.Client{Transport: &http.Transport{TLSClientConfig: secure.Clone(), ForceAttemptHTTP2: true}}, "https://" + s.Addr(), "HTTP/2.0"},
		{s.Client(), "http://bank.test", "HTTP/1.1"},
		{s.Client(), "https://bank.test", "HTTP/2.0"},
		{s.Client(), "https://[::1]:8443", "HTTP/2.0"},
	} {
		a := sendRequest(t, c.client, c.origin, "GET /")
		if expectResponse(t, a, c.origin); a.Proto != c.proto {
			t.Errorf("%s: %s", c.origin, a.Proto)
		}
	}
}

func TestHTTP1OnTheWire(t *testing.T) {
	s := mocktest.New(t, `
- {request: {path: /none}, response: {status: 204, text: unsent}}
- {request: {method: POST}, response: {text: "{{ at('request/text') }}", template: true}}
- {response: {headers: {X-Build-JNLP-Port: 1, content-type: a/b, Transfer-Encoding: chunked}, text: four}}`)
	const headerBlock = "HTTP/1.1 200 OK\r\nX-Build-JNLP-Port: 1\r\ncontent-type: a/b\r\nContent-Length: 4\r\n"
	peer := nettest.Dial(t, s.Addr())
	peer.WriteString("HEAD / HTTP/1.1\r\n\r\nGET /none HTTP/1.1\r\n\r\nGET /100% HTTP/1.1\r\n\r\n")
	peer.ExpectString(headerBlock + "\r\n" + "HTTP/1.1 204 No Content\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n" + headerBlock + "\r\nfour")
	peer.WriteString("POST / HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
	peer.ExpectString("HTTP/1.1 100 Continue\r\n\r\n")
	peer.WriteString("1\r\na\r\n1\r\nb\r\n0\r\n\r\n")
	if _, body := peer.ReadFullResponse(); body != "ab" {
		t.Errorf("got %q", body)
	}
	peer.WriteString("GET / HTTP/1.0\r\n\r\n")
	if rest := peer.ReadRemainder(); rest != headerBlock+"Connection: close\r\n\r\nfour" {
		t.Errorf("got %q", rest)
	}
	for request, status := range map[string]int{"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n": 413, "nonsense\r\n\r\n": 400} {
		peer := nettest.Dial(t, s.Addr())
		peer.WriteString(request)
		if headerBlock, _ := peer.ReadFullResponse(); headerBlock.Status != status {
			t.Errorf("%q: got %d", request, headerBlock.Status)
		}
	}
}

func TestListensOnLoopbackByDefault(t *testing.T) {
	if _, err := mock.Start(mock.Options{Listen: ":0"}); !errors.Is(err, proxy.ErrRemote) {
		t.Errorf("got %v", err)
	}
}

func TestRealServerIsCalledOnlyWhenConfigured(t *testing.T) {
	ca := nettest.NewCA(t)
	real := mocktest.Start(t, mock.Options{CA: ca})
	real.Add(`response: {text: "real {{ at('request/url') }}"}`)
	upstream := proxy.Upstream{Roots: ca.Pool(), DialContext: nettest.DialLoopback}
	secure := "https://" + real.Addr()

	s := mocktest.Start(t, mock.Options{Upstream: upstream})
	if expectContains(t, sendRequest(t, s.Client(), real.URL(), "GET /a"), "404"); len(real.Journal(0)) != 0 {
		t.Error("the real server was called")
	}
	s.Add(`{request: {path: /a}, response: {forward: "` + real.URL() + `/base"}}`)
	expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /a?x"), "real /base/a?x")

	name := filepath.Join(t.TempDir(), "misses")
	for _, o := range []mock.Options{{PassThrough: true}, {RecordMisses: name}} {
		o.Upstream, o.Origin = upstream, real.URL()
		s = mocktest.Start(t, o)
		s.Add(`{request: {path: /mocked}, response: {text: mocked}}`)
		expectResponse(t, sendRequest(t, s.Client(), secure, "GET /mocked"), "mocked")
		expectResponse(t, sendRequest(t, s.Client(), secure, "GET /a%2Fb?b=1;2&a=3"), "real /a%2Fb?b=1;2&a=3")
		expectResponse(t, sendRequest(t, directClient, s.URL(), "POST /c%2Fd", "x"), "real /c%2Fd")
		s.Close()
	}
	if recorded, err := storage.Load(name); err != nil || len(recorded.Exchanges) != 2 {
		t.Fatal(recorded, err)
	}
	real.Close()
	expectResponse(t, sendRequest(t, mocktest.Open(t, name).Client(), secure, "GET /a%2Fb?a=3&b=1;2"), "real /a%2Fb?b=1;2&a=3")

	s = mocktest.Start(t, mock.Options{})
	s.Add(`response: {forward: "` + s.URL() + `"}`)
	expectContains(t, sendRequest(t, directClient, s.URL(), "GET /"), "508")
}

func TestAdminCalls(t *testing.T) {
	s := mocktest.Start(t, mock.Options{Journal: 3})
	callAdmin := func(parts ...string) testResponse { return sendRequest(t, directClient, s.URL()+"/__admin", parts...) }
	expectContains(t, callAdmin("POST /rules", "id: r\nrequest: {path: /a}\nstate: {key: k}\nresponse: {text: '{{ state.calls }}'}"), "201", `"r"`)
	expectContains(t, callAdmin("POST /rules", `{"request": {"pth": 1}}`), "422", "request:1:14")
	for i := range 4 {
		expectResponse(t, sendRequest(t, directClient, s.URL(), "POST /a?token=s3cret", "Authorization: s3cret", fmt.Sprintf(`{"n":%d,"password":"s3cret"}`, i)), fmt.Sprint(i+1))
	}
	expectContains(t, callAdmin("GET /rules"), `"hits": 4`, `"path": "/a"`)
	expectContains(t, callAdmin("GET /state"), `"calls": 4`)
	expectContains(t, callAdmin("POST /journal/find", "json: {n: 2}"), `"count": 1`, `"forgotten": 1`, `"by": "r"`)
	if listed := callAdmin("GET /journal"); strings.Contains(listed.body, "s3cret") {
		t.Errorf("the journal shows a secret without ?values=true: %s", listed)
	}
	expectContains(t, callAdmin("GET /journal?values=true"), `"count": 3`, "s3cret")
	callAdmin("DELETE /state")
	expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /a"), "1")
	callAdmin("PUT /rules/r", "response: {text: changed}")
	expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /a"), "changed")
	expectResponse(t, callAdmin("DELETE /rules/r"), "")
	expectContains(t, callAdmin("DELETE /rules/r"), "404")
	expectContains(t, sendRequest(t, directClient, s.URL(), "GET /a"), "404")
}

func TestAdminGuards(t *testing.T) {
	dir := t.TempDir()
	outside := writeFile(t, filepath.Join(dir, "outside.txt"), "private")
	s := mocktest.Open(t, writeFile(t, filepath.Join(dir, "mock", "r.yaml"), "rules:\n"))
	for _, header := range []string{"Origin: http://page.test", "Origin: null", "Sec-Fetch-Site: same-origin", "Referer: " + s.URL(), "Host: rebound.test"} {
		expectContains(t, sendRequest(t, directClient, s.URL(), "POST /__admin/rules", header, "response: {}"), "403")
	}
	expectContains(t, sendRequest(t, s.Client(), "http://bank.test", "POST /__admin/rules", "response: {}"), "404")
	expectContains(t, sendRequest(t, directClient, s.URL(), "GET /", "Host: rebound.example.com", "User-Agent: Mozilla/5.0"), "403")
	names := []string{"../outside.txt", outside}
	if os.Symlink(outside, filepath.Join(dir, "mock", "link")) == nil {
		names = append(names, "link")
	}
	for _, name := range names {
		expectContains(t, sendRequest(t, directClient, s.URL(), "POST /__admin/rules", "response: {file: '"+name+"'}"), "422")
	}
	expectContains(t, sendRequest(t, directClient, s.URL(), "POST /__admin/mappings", `{"request":{},"response":{"bodyFileName":"../../outside.txt"}}`), "422")
	if len(s.Rules()) != 0 {
		t.Errorf("rules were added: %v", s.Rules())
	}
	t.Setenv("MOCK_TEST_SECRET", "private")
	sendRequest(t, directClient, s.URL(), "POST /__admin/rules", `response: {text: '{{ env("MOCK_TEST_SECRET") }}'}`)
	expectContains(t, sendRequest(t, directClient, s.URL(), "GET /"), "500", "cannot read the environment")

	s = mocktest.Start(t, mock.Options{AdminToken: "t"})
	expectContains(t, sendRequest(t, directClient, s.URL(), "GET /__admin/health"), "403")
	expectContains(t, sendRequest(t, directClient, s.URL(), "GET /__admin/health", "Authorization: Bearer t"), "healthy")
}

func TestJournalIsBoundedInBytes(t *testing.T) {
	s := mocktest.New(t, "response: {}")
	for range 70 {
		sendRequest(t, directClient, s.URL(), "POST /", strings.Repeat("x", mock.MaxJournalBody+1))
	}
	if kept := s.Journal(0); len(kept) > 65 || !kept[0].Truncated || kept[len(kept)-1].Seq != 70 {
		t.Errorf("%d are kept", len(kept))
	}
}

func TestConstantResponseDoesNotAllocate(t *testing.T) {
	s := mocktest.Start(t, mock.Options{Journal: 10})
	for i := range 10 {
		s.Add(fmt.Sprintf("{request: {method: GET, path: /a/%d, headers: {x: y}}, response: {text: hi}}", i))
	}
	peer, buffer := nettest.Dial(t, s.Addr()), make([]byte, 1000)
	request := []byte("GET /a/3 HTTP/1.1\r\nHost: h\r\nX: y\r\n\r\n")
	if allocations := testing.AllocsPerRun(500, func() {
		peer.Write(request)
		peer.Read(buffer)
	}); allocations > 0 || s.Rules()[6].Hits != 501 {
		t.Errorf("%v allocations, %d hits", allocations, s.Rules()[6].Hits)
	}
}

func TestHTTP2StreamsAreIndependent(t *testing.T) {
	s := mocktest.New(t, `
- {request: {path: /hang}, response: {fault: hang}}
- {request: {path: /slow}, response: {delay: 1h}}
- {request: {path: /echo}, response: {text: "{{ at('request/text') }}", headers: {X-Large: "{{ at('request/header/x-large') }}"}}}
- {response: {text: constant}}`)
	client := s.Client()
	expectResponse(t, sendRequest(t, client, "https://bank.test", "GET /"), "constant")
	ctx, cancel := context.WithCancel(t.Context())
	var blocked, active sync.WaitGroup
	for _, path := range []string{"/hang", "/slow"} {
		blocked.Go(func() { trySendRequest(ctx, client, "https://bank.test", "GET "+path) })
	}
	nettest.WaitUntil(t, "the blocked requests", func() bool { return len(s.Journal(1)) == 2 })
	// The bodies exceed every flow-control window, and the header exceeds one frame.
	for i := range 8 {
		active.Go(func() {
			body, header := strings.Repeat(fmt.Sprint(i), 5<<20), strings.Repeat("~", 40<<10)
			response := sendRequest(t, client, "https://bank.test", "POST /echo", "X-Large: "+header, body)
			if response.body != body || response.Header.Get("X-Large") != header || response.ProtoMajor != 2 {
				t.Errorf("got %d bytes over %s", len(response.body), response.Proto)
			}
			expectResponse(t, sendRequest(t, client, "https://bank.test", "HEAD /"), "")
			expectResponse(t, sendRequest(t, client, "https://bank.test", "GET /"), "constant")
		})
	}
	active.Wait()
	cancel()
	blocked.Wait()
}

// After any frames, the server must close the connection once the client has, and keep serving.
func FuzzHTTP2Frames(f *testing.F) {
	const settings, get = "\x00\x00\x00\x04\x00\x00\x00\x00\x00", "\x00\x00\x03\x01\x05\x00\x00\x00\x01\x82\x86\x84"
	f.Add(settings + get + get)
	f.Add(settings + "\x00\x00\x03\x01\x04\x00\x00\x00\x01\x83\x86\x84\x00\x00\x01\x00\x01\x00\x00\x00\x01x")
	s := mocktest.New(f, "response: {text: ok}")
	f.Fuzz(func(t *testing.T, frames string) {
		peer := nettest.Dial(t, s.Addr())
		peer.Write([]byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frames))
		peer.CloseWrite()
		if _, err := io.Copy(io.Discard, peer); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("the connection stayed open")
		}
		expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /"), "ok")
	})
}

package live_test

import (
	"compress/gzip"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/mock/live"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// A testHarness is a client, a recorder with rules, and a shop.
type testHarness struct {
	*testing.T
	*live.Interceptor
	recorder *recorder.Recorder
	client   *http.Client
	origin   string
}

func serveShop(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/echo":
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		w.Header().Set("X-Request", r.Method+" "+r.URL.RawQuery+" "+r.Header.Get("X-Test")+r.Header.Get("X-Old"))
		io.Copy(w, r.Body)
	case "/chat":
		socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover})
		for err == nil {
			socket.SetReadLimit(-1)
			var data []byte
			if _, data, err = socket.Read(context.Background()); err == nil {
				err = socket.Write(context.Background(), websocket.MessageText, data)
			}
		}
	default:
		if r.Header.Get("If-None-Match") != "" {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", "gzip")
		body := gzip.NewWriter(w)
		io.WriteString(body, `{"name": "lamp", "price": 12.5, "token": "short"}`)
		body.Close()
	}
}

func newTestHarness(t *testing.T, protocol, rules string) *testHarness {
	ca := nettest.NewCA(t)
	h := &testHarness{T: t, Interceptor: live.NewInterceptor(builtin.Binder()), origin: nettest.ServeHTTP(t, nettest.NewTLSConfig(ca, protocol), serveShop)}
	err := h.SetRules("rules.yaml", []byte(rules))
	if err == nil {
		options := proxy.Options{CA: ca, Interceptor: h.Interceptor, Upstream: proxy.Upstream{Roots: ca.Pool(), DialContext: nettest.DialLoopback}}
		h.recorder, err = recorder.Start(filepath.Join(t.TempDir(), "live"), recorder.Options{Proxy: options})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { h.recorder.Close() })
	h.client = nettest.NewClient(t, h.recorder.Addr(), ca)
	return h
}

func forEachProtocol(t *testing.T, rules string, test func(*testHarness)) {
	for _, protocol := range []string{"http/1.1", "h2"} {
		t.Run(protocol, func(t *testing.T) { test(newTestHarness(t, protocol, rules)) })
	}
}

// send returns the decompressed body. It sends a POST if there is a content type.
func (h *testHarness) send(path, contentType, body string) (*http.Response, string, error) {
	request, _ := http.NewRequestWithContext(h.Context(), http.MethodGet, h.origin+path, strings.NewReader(body))
	request.Header.Set("X-Old", "old")
	if contentType != "" {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", contentType)
	}
	response, err := h.client.Do(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	var plain io.Reader = response.Body
	if response.Header.Get("Content-Encoding") == "gzip" {
		if plain, err = gzip.NewReader(plain); err != nil {
			return nil, "", err
		}
	}
	data, err := io.ReadAll(plain)
	return response, string(data), err
}

func (h *testHarness) expectBody(path, contentType, body, expected string) *http.Response {
	h.Helper()
	response, actual, err := h.send(path, contentType, body)
	if err != nil || actual != expected {
		h.Fatalf("%s: received %q, %v; expected %q", path, actual, err, expected)
	}
	return response
}

// finish ends the recording and returns its exchanges.
func (h *testHarness) finish() []*session.Exchange {
	h.Helper()
	closeErr := h.recorder.Close()
	recorded, err := storage.Load(h.recorder.Path())
	if err := errors.Join(closeErr, err); err != nil {
		h.Fatal(err)
	}
	return recorded.Exchanges
}

func (h *testHarness) expectNotes(x *session.Exchange, expected ...string) {
	h.Helper()
	for _, text := range expected {
		if !strings.Contains(strings.Join(x.Notes, "\n"), text) {
			h.Errorf("the notes %q lack %q", x.Notes, text)
		}
	}
}

func (h *testHarness) waitForHeld() live.Held {
	h.Helper()
	nettest.WaitUntil(h, "a breakpoint", func() bool { return len(h.ListHeld()) > 0 })
	return h.ListHeld()[0]
}

const lampJSON = `{"name": "lamp", "price": 12.5, "token": "short"}`

func TestEditsByPath(t *testing.T) {
	forEachProtocol(t, `
rules:
  - name: discount
    request: {path: "/items/{id}"}
    whenResponse: at("response/status") == 200
    set: {response/body/price: "{{ id }}", response/body/token: other, response/status: 203}
  - request: {path: /echo, json: {count: 1}}
    set: {request/body/count: 1000, request/header/x-test: new, request/query/debug: "a b"}
    remove: request/header/x-old
  - request: {headers: {content-type: application/cbor}}
    set: {request/body/a: longer}
  - {disabled: true, fault: reset}`, func(h *testHarness) {
		if response := h.expectBody("/items/7", "", "", `{"name": "lamp", "price": 7, "token": "other"}`); response.StatusCode != http.StatusNonAuthoritativeInfo {
			h.Errorf("status %d", response.StatusCode)
		}
		if actual := h.expectBody("/echo", "application/json", `{"count": 1}`, `{"count": 1000}`).Header.Get("X-Request"); !strings.HasSuffix(actual, "b new") {
			h.Errorf("the origin received %q", actual)
		}
		h.expectBody("/echo", "application/json", `{"count": 2}`, `{"count": 2}`)
		h.expectBody("/echo", "application/cbor", "\xa1\x61a\x61b", "\xa1\x61a\x66longer")
		exchanges := h.finish()
		h.expectNotes(exchanges[0], `rule "discount": set response/body/price (was "12.5"); set response/body/token; set response/status (was "200")`)
		h.expectNotes(exchanges[1], "rule 2: set request/body/count;", "removed request/header/x-old")
		if string(exchanges[1].Request.Body.Data) != `{"count": 1000}` || len(exchanges[2].Notes) > 0 {
			h.Errorf("recorded %q and the notes %q", exchanges[1].Request.Body.Data, exchanges[2].Notes)
		}
	})
}

func TestResponseEditIsNotHiddenByTheClientsCache(t *testing.T) {
	h := newTestHarness(t, "http/1.1", `[{set: {response/body/price: 1}}]`)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, h.origin+"/items", nil)
	request.Header.Set("If-None-Match", `"1"`)
	if response, err := h.client.Do(request); err != nil || response.StatusCode != http.StatusOK {
		t.Errorf("received %v, %v", response, err)
	}
}

func TestEditsAGRPCCall(t *testing.T) {
	h := newTestHarness(t, "h2", `[{set: {"request/body/message/*[1]": chair}}]`)
	_, actual, err := h.send("/echo", "application/grpc", "\x00\x00\x00\x00\x06\x0a\x04lamp")
	if err != nil || actual != "\x00\x00\x00\x00\x07\x0a\x05chair" {
		t.Errorf("received %s, %v; notes %q", hex.EncodeToString([]byte(actual)), err, h.finish()[0].Notes)
	}
}

func TestLocalResponseAndForwarding(t *testing.T) {
	local := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) { io.WriteString(w, "http://"+r.Host+r.URL.Path) })
	forEachProtocol(t, `
- request: {path: /orders, json: {item: "{{ item }}"}}
  response: {status: 201, json: {ordered: "{{ item }}"}}
- request: {path: /app.js}
  forward: `+local, func(h *testHarness) {
		if response := h.expectBody("/orders", "application/json", `{"item": "a \"b\""}`, `{"ordered":"a \"b\""}`); response.StatusCode != http.StatusCreated {
			h.Errorf("status %d", response.StatusCode)
		}
		h.expectBody("/app.js", "", "", local+"/app.js")
		h.expectBody("/items", "", "", lampJSON)
		exchanges := h.finish()
		h.expectNotes(exchanges[0], "responded locally")
		h.expectNotes(exchanges[1], "forwarded from "+h.origin)
		if exchanges[0].Failure != nil || exchanges[0].Request.Body.Truncated || exchanges[0].Response.Body.Truncated {
			h.Errorf("recorded %+v", exchanges[0])
		}
	})
}

func TestDelayBandwidthAndFaults(t *testing.T) {
	forEachProtocol(t, `
- {request: {path: /echo}, delay: 100ms, bandwidth: 80kbit/s}
- {request: {path: /reset}, fault: reset}
- {request: {path: /close}, fault: close}
- {request: {path: /garbage}, fault: garbage}
- {request: {path: /cut}, fault: cut}
- {request: {path: /hang}, fault: hang}`, func(h *testHarness) {
		body, start := strings.Repeat("x", 1000), time.Now()
		h.expectBody("/echo", "text/plain", body, body)
		if elapsed := time.Since(start); elapsed < 300*time.Millisecond {
			h.Errorf("the delay and two transfers of 100 ms took %v", elapsed)
		}
		for _, path := range []string{"/reset", "/close", "/garbage", "/cut", "/hang"} {
			if path == "/hang" {
				h.client.Timeout = 300 * time.Millisecond
			}
			if _, body, err := h.send(path, "text/plain", "x"); err == nil {
				h.Errorf("%s: received %q", path, body)
			}
		}
		for _, x := range h.finish()[1:] {
			if h.expectNotes(x, "injected the fault "+x.Request.Target[1:]); x.Failure == nil {
				h.Errorf("%s was recorded as a success", x.Request.Target)
			}
		}
	})
}

func TestBreakpoints(t *testing.T) {
	forEachProtocol(t, `[{break: [request, response]}]`, func(h *testHarness) {
		results := make(chan string)
		startRequest := func() {
			go func() {
				_, body, err := h.send("/echo", "application/json", `{"count":1}`)
				if err != nil {
					body = "failed"
				}
				results <- body
			}()
		}
		startRequest()
		held := h.waitForHeld()
		if err := h.Release(held.ID, func(e *live.Editable) { e.Body = "<broken" }); err == nil || len(h.ListHeld()) != 1 {
			h.Fatalf("invalid XML was released: %v", err)
		}
		h.Release(held.ID, func(e *live.Editable) { e.URL += "?a=1"; e.Body = strings.Replace(e.Body, ">1<", ">22<", 1) })
		if held = h.waitForHeld(); held.Phase != live.ResponsePhase || held.Header.Get("X-Request") != "POST a=1 old" {
			h.Errorf("held %+v", held)
		}
		h.Release(held.ID, func(e *live.Editable) { e.Status, e.Body = 500, strings.Replace(e.Body, ">22<", ">333<", 1) })
		if body := <-results; body != `{"count":333}` || !errors.Is(h.Abort(held.ID), live.ErrNotHeld) {
			h.Errorf("received %q", body)
		}

		startRequest()
		h.Abort(h.waitForHeld().ID)
		if body := <-results; body != "failed" {
			h.Errorf("an aborted request received %q", body)
		}

		ctx, disconnect := context.WithCancel(h.Context())
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, h.origin, nil)
		go h.client.Do(request)
		h.waitForHeld()
		disconnect()
		nettest.WaitUntil(h, "the disconnect to end the breakpoint", func() bool { return len(h.ListHeld()) == 0 })
		h.expectNotes(h.finish()[0], "changed: URL, body/count", "changed: status (was 200), body/count")
	})
}

func TestWebSocketMessages(t *testing.T) {
	h := newTestHarness(t, "http/1.1", `
- {from: client, message: {json: {type: say}}, set: {message/body/text: "edited {{ at('message/body/text') }}"}}
- {from: server, message: {json: {type: hold}}, break: message}`)
	socket, _, err := websocket.Dial(t.Context(), h.origin+"/chat", &websocket.DialOptions{HTTPClient: h.client, CompressionMode: websocket.CompressionContextTakeover})
	if err != nil {
		t.Fatal(err)
	}
	defer socket.CloseNow()
	socket.SetReadLimit(-1)
	long := strings.Repeat("x", 70_000)
	for sent, expected := range map[string]string{
		`{"type":"say","text":"` + long + `"}`: `{"type":"say","text":"edited ` + long + `"}`,
		`{"type":"other"}`:                     `{"type":"other"}`,
		`{"type":"hold"}`:                      `{"type":"released"}`,
	} {
		writer, _ := socket.Writer(t.Context(), websocket.MessageText) // which sends fragments
		io.WriteString(writer, sent)
		writer.Close()
		if sent == `{"type":"hold"}` {
			h.Release(h.waitForHeld().ID, func(e *live.Editable) { e.Body = strings.Replace(e.Body, "hold", "released", 1) })
		}
		if _, actual, err := socket.Read(t.Context()); string(actual) != expected {
			t.Errorf("received %.60q, %v; expected %.60q", actual, err, expected)
		}
	}
	h.expectNotes(h.finish()[0], "rule 1: set message/body/text", "the message was held")
}

func TestInvalidRulesNameTheirPosition(t *testing.T) {
	for rules, expected := range map[string]string{
		"- request: {path: /}":                 "rules.yaml:1:3: rule 1: it has no action",
		"- {sett: {}}":                         "sett",
		"- {set: {body/a: 1}}":                 "must start with request/",
		"- {set: {request/body/a: '{{ x }}'}}": "set request/body/a",
		"- {bandwidth: fast}":                  "50kB/s",
		"- {break: later}":                     "expected request, response or message",
		"- {forward: 'tcp://a:1'}":             "http or https",
		"- {response: {delay: 1s}}":            "as its sibling keys",
	} {
		if err := live.NewInterceptor(builtin.Binder()).SetRules("rules.yaml", []byte(rules)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: %v, expected %q", rules, err, expected)
		}
	}
}

func TestFileIsReloadedAndRejectsBreakpoints(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rules.yaml")
	os.WriteFile(path, []byte("rules: []"), 0o600)
	var hint string
	interceptor, err := live.LoadFile(builtin.Binder(), path, func(text string) { hint = text })
	x := &session.Exchange{Kind: session.HTTP, Request: session.Request{Method: "GET", Target: "/"}}
	if err != nil || interceptor.Intercept(x, nil) != nil {
		t.Fatalf("an empty list of rules: %v", err)
	}
	for _, step := range [][2]string{{"- delay: 1s\n", "reloaded"}, {"- break: request\n", "needs the workbench"}} {
		os.WriteFile(path, []byte(step[0]), 0o600)
		if interceptor.Intercept(x, nil) == nil || !strings.Contains(hint, step[1]) {
			t.Errorf("%s: the hint is %q", step[0], hint)
		}
	}
}

package ui

import (
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestOtherOriginsAndHostsAreRejected(t *testing.T) {
	r := newTestHarness(t)
	_, port, _ := strings.Cut(r.addr, ":")
	for name, c := range map[string]struct {
		change   func(*http.Request)
		expected int
	}{
		"the page":          {nil, 200},
		"through localhost": {func(q *http.Request) { q.Host = "localhost:" + port; q.Header.Set("Origin", "http://"+q.Host) }, 200},
		"no token":          {func(q *http.Request) { q.Header.Del("Authorization") }, 401},
		"another token":     {func(q *http.Request) { q.Header.Set("Authorization", "Bearer x") }, 401},
		"a rebound name":    {func(q *http.Request) { q.Host = "shop.test:" + port; q.Header.Set("Origin", "http://"+q.Host) }, 403},
		"another site":      {func(q *http.Request) { q.Header.Set("Origin", "https://shop.test") }, 403},
		"another port":      {func(q *http.Request) { q.Header.Set("Origin", "http://127.0.0.1:1") }, 403},
		"a sandboxed frame": {func(q *http.Request) { q.Header.Set("Origin", "null") }, 403},
	} {
		if response, body := r.send("POST", "/api/overview", []byte("{}"), c.change); response.StatusCode != c.expected {
			t.Errorf("%s: %s %s, expected %d", name, response.Status, body, c.expected)
		}
	}
	for _, route := range append(r.buildRoutes(), r.listTransferRoutes()...) {
		if response, _ := r.send("POST", "/api/"+route.name, nil, func(q *http.Request) { q.Header.Del("Authorization") }); response.StatusCode != http.StatusUnauthorized {
			t.Errorf("%s returns %s without the token", route.name, response.Status)
		}
	}
}

func TestListensOnlyOnLoopback(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if s, err := Start(Options{Dir: t.TempDir(), Listen: address}); err == nil {
			s.Close()
			t.Errorf("Start accepted the address %s", address)
		}
	}
}

func TestTicketIsSingleUse(t *testing.T) {
	r := newTestHarness(t)
	_, ticket, _ := strings.Cut(r.TicketURL(), "=")
	setBearerTicket := func(q *http.Request) { q.Header.Set("Authorization", "Bearer "+ticket) }
	if response, _ := r.send("POST", "/api/overview", []byte("{}"), setBearerTicket); response.StatusCode != http.StatusUnauthorized {
		t.Errorf("the ticket works as the token: %s", response.Status)
	}
	for _, expected := range []bool{true, false} {
		if _, body := r.send("POST", "/enter", nil, setBearerTicket); strings.Contains(body, r.token) != expected {
			t.Errorf("POST /enter returned %s; expected it to contain the token: %v", body, expected)
		}
	}
}

func TestContentPolicyIsStrict(t *testing.T) {
	r := newTestHarness(t)
	response, body := r.send("GET", "/", nil, nil)
	policy := response.Header.Get("Content-Security-Policy")
	for _, expected := range []string{"default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
		if !strings.Contains(policy, expected) || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy %q lacks %q", policy, expected)
		}
	}
	if !strings.Contains(body, "main.js") || strings.Contains(body, r.token) || len(response.Cookies()) > 0 {
		t.Errorf("the page is missing, or gives the token away: %s", body)
	}
	sinks := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|srcdoc|iframe|document\.write|\beval\(|(from|src=|href=) ?"(https?:)?//`)
	fs.WalkDir(page, ".", func(path string, _ fs.DirEntry, _ error) error {
		if source, _ := page.ReadFile(path); sinks.Match(source) {
			t.Errorf("%s has %s", path, sinks.Find(source))
		}
		return nil
	})
}

func TestRecordedBodyIsServedAsADownload(t *testing.T) {
	r := newTestHarness(t)
	name := mustCall[sessionRef](r, "demo", noContent{}).Session
	response, body := r.send("POST", "/api/body?from=server&id=1&session="+name, nil, nil)
	if h := response.Header; !strings.Contains(body, "<form") || h.Get("Content-Type") != "application/octet-stream" ||
		h.Get("Content-Disposition") != "attachment" || h.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("actual %v with %s", h, body)
	}
}

func TestNamesCannotLeaveTheDirectory(t *testing.T) {
	r := newTestHarness(t)
	r.generateSession("../outside", 1)
	r.generateSession("inside", 1)
	for _, name := range []string{"../outside", `..\outside`, r.getPath("../outside"), "a/../../outside", "..", "C:outside", "a\x00"} {
		for _, route := range []string{"remove", "remove/preview", "export/preview", "request", "recover", "rows", "exchange", "scenario", "scenario/save", "mark", "record/start", "replay/start", "load/start", "mock/start", "mock/remove"} {
			if message := expectError(r, route, sessionRef{name}); !strings.Contains(message, "invalid name") {
				t.Errorf("%s of %q: %s", route, name, message)
			}
		}
		for _, route := range []string{"import", "body"} {
			if _, body := r.send("POST", "/api/"+route+"?session="+url.QueryEscape(name), nil, nil); !strings.Contains(body, "invalid name") {
				t.Errorf("%s of %q: %s", route, name, body)
			}
		}
		expectError(r, "compare", compareCall{sessionRef: sessionRef{"inside"}, Other: name})
	}
	expectError(r, "table/add", tableCall{stepRef: newStepRef("inside", 1), Table: "x/../../table", Columns: []string{"a"}, Rows: [][]string{{"1"}}})
	if entries, _ := os.ReadDir(filepath.Dir(r.options.Dir)); len(entries) != 2 {
		t.Errorf("the parent directory contains %v", entries)
	}
}

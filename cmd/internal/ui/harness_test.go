package ui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// A testHarness is a workbench on an empty directory, which reaches nothing but loopback.
type testHarness struct {
	testing.TB
	*Server
}

func newTestHarness(t testing.TB) testHarness {
	ca := nettest.NewCA(t)
	dir := filepath.Join(t.TempDir(), "sessions")
	os.Mkdir(dir, 0o700)
	s, err := Start(Options{Dir: dir, Binder: builtin.Binder(), CA: ca, Upstream: proxy.Upstream{Roots: ca.Pool(), DialContext: nettest.DialLoopback}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return testHarness{t, s}
}

// send makes a request as the page would, after applying change if it is not nil.
func (r testHarness) send(method, path string, body []byte, change func(*http.Request)) (*http.Response, string) {
	r.Helper()
	request, _ := http.NewRequest(method, "http://"+r.addr+path, bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+r.token)
	request.Header.Set("Origin", "http://"+r.addr)
	if change != nil {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response, string(content)
}

// mustCall makes a call that must succeed.
func mustCall[Out, In any](r testHarness, name string, in In) (out Out) {
	r.Helper()
	body, _ := json.Marshal(in)
	response, content := r.send("POST", "/api/"+name, body, nil)
	if response.StatusCode != http.StatusOK || json.Unmarshal([]byte(content), &out) != nil {
		r.Fatalf("%s: %s %s", name, response.Status, content)
	}
	return out
}

// expectError makes a call that must fail, and returns the message.
func expectError[In any](r testHarness, name string, in In) string {
	r.Helper()
	body, _ := json.Marshal(in)
	response, content := r.send("POST", "/api/"+name, body, nil)
	var message text
	if response.StatusCode != http.StatusUnprocessableEntity || json.Unmarshal([]byte(content), &message) != nil {
		r.Fatalf("%s did not fail: %s %s", name, response.Status, content)
	}
	return message.Text
}

func (r testHarness) getPath(file string) string { return filepath.Join(r.options.Dir, file) }

func (r testHarness) readFile(name string) string {
	content, _ := os.ReadFile(r.getPath(name))
	return string(content)
}

// generateSession saves n exchanges in tens: a page, six images, two calls and a beacon. Each
// hundred begins with a mark, and its last call fails.
func (r testHarness) generateSession(name string, n int) {
	s := new(session.Session)
	for i := range n {
		at := time.Unix(1_800_000_000+int64(i/10)*2, int64(i%10)*2e7)
		origin, target, dest, status := "https://shop.test", fmt.Sprintf("/img/%d.png", i), "image", 200
		switch i % 10 {
		case 0:
			target, dest = fmt.Sprintf("/products/%d", i), "document"
		case 7, 8:
			target, dest = fmt.Sprintf("/api/stock/%d", i), "empty"
		case 9:
			origin, target, dest = "https://www.google-analytics.com", "/collect", "empty"
		}
		switch i % 100 {
		case 0:
			s.Marks = append(s.Marks, session.Mark{At: at, Kind: session.StepMark, Text: fmt.Sprint("round ", i/100)})
		case 98:
			status = 500
		}
		s.Exchanges = append(s.Exchanges, &session.Exchange{
			ID: i + 1, Kind: session.HTTP, Origin: origin, Start: at, Timing: session.Timing{FirstByte: 2e7, End: 3e7},
			Request: session.Request{Method: "GET", Target: target, Proto: "HTTP/2.0", Header: session.Header{
				{Name: "user-agent", Value: "Mozilla/5.0 Chrome/140.0"}, {Name: "sec-fetch-dest", Value: dest},
				{Name: "sec-fetch-mode", Value: map[bool]string{true: "navigate", false: "no-cors"}[dest == "document"]},
			}},
			Response: &session.Response{Status: status, Body: session.NewBody(fmt.Appendf(nil, "body of number %d.", i+1))},
		})
	}
	if err := storage.Save(r.getPath(name), s); err != nil {
		r.Fatal(err)
	}
}

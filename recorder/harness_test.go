package recorder_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

func TestMain(m *testing.M) {
	status := m.Run()
	time.Sleep(50 * time.Millisecond)
	if leaked := nettest.CheckGoroutineLeaks("reprise/recorder."); status == 0 && len(leaked) > 0 {
		os.Stderr.WriteString("goroutines outlived their recorder:\n" + strings.Join(leaked, "\n\n"))
		status = 1
	}
	os.Exit(status)
}

// A testHarness is a recording. Clients trust ca, and the recorder trusts originCA.
type testHarness struct {
	*recorder.Recorder
	t            *testing.T
	ca, originCA *certs.CA
	finished     atomic.Int32
}

func newHarness(t *testing.T, o recorder.Options) *testHarness {
	t.Helper()
	r := &testHarness{t: t, ca: nettest.NewCA(t), originCA: nettest.NewCA(t)}
	o.Proxy.CA, o.Proxy.Upstream = r.ca, proxy.Upstream{Roots: r.originCA.Pool(), DialContext: nettest.DialLoopback}
	var err error
	if r.Recorder, err = recorder.Start(filepath.Join(t.TempDir(), "test"), o); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	r.Subscribe(func(e recorder.Event) {
		if e.Kind == recorder.Finished {
			r.finished.Add(1)
		}
	})
	return r
}

func (r *testHarness) serveHTTP(handler http.HandlerFunc) string {
	return nettest.ServeHTTP(r.t, nettest.NewTLSConfig(r.originCA, "h2", "http/1.1"), handler)
}

// dial returns a client's end of a tunnel to a raw server.
func (r *testHarness) dial(serve func(nettest.Conn)) nettest.Conn {
	return nettest.OpenTunnel(r.t, r.Addr(), nettest.Serve(r.t, nettest.Listen(r.t), serve))
}

func (r *testHarness) send(method, url, body string, fields ...string) *http.Response {
	r.t.Helper()
	request, _ := http.NewRequest(method, url, strings.NewReader(body))
	for f := range slices.Chunk(fields, 2) {
		request.Header.Set(f[0], f[1])
	}
	response, err := nettest.NewClient(r.t, r.Addr(), r.ca).Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (r *testHarness) fetch(method, url, body string, fields ...string) string {
	r.t.Helper()
	reply, err := io.ReadAll(r.send(method, url, body, fields...).Body)
	if err != nil {
		r.t.Fatal(err)
	}
	return string(reply)
}

// readSession returns the session as it currently is on disk.
func (r *testHarness) readSession() *session.Session {
	r.t.Helper()
	stored, err := storage.Open(r.Path())
	if err != nil {
		r.t.Fatal(err)
	}
	defer stored.Close()
	s, err := stored.Session(storage.XML)
	if err != nil {
		r.t.Fatal(err)
	}
	return s
}

// finish waits for count exchanges to end, and closes the recording.
func (r *testHarness) finish(count int) []*session.Exchange {
	r.t.Helper()
	nettest.WaitUntil(r.t, "the exchanges to end", func() bool { return int(r.finished.Load()) >= count })
	if err := r.Close(); err != nil {
		r.t.Fatal(err)
	}
	return r.readSession().Exchanges
}

// formatMessages formats each message as "> text hello", where > is the client and < the server.
func formatMessages(x *session.Exchange, sides ...session.Side) (lines []string) {
	for _, m := range x.Messages {
		line := fmt.Sprintf("%s %s %s", map[session.Side]string{session.Client: ">", session.Server: "<"}[m.From], m.Type, m.Body.Data)
		if m.Body.Truncated {
			line += " (truncated)"
		}
		if len(sides) == 0 || sides[0] == m.From {
			lines = append(lines, line)
		}
	}
	return lines
}

func expectMessages(t *testing.T, actual []string, expected ...string) {
	t.Helper()
	if !slices.Equal(actual, expected) {
		t.Errorf("recorded %.100q\n    expected %.100q", actual, expected)
	}
}

package recording

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/cmd/internal/browser"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/storage"
)

// fakeClient exits with exitErr as soon as it is launched.
type fakeClient struct{ launchErr, exitErr error }

func (fakeClient) Configure(*recorder.Options) {}

func (c fakeClient) Launch(context.Context, *Recording) (Client, error) { return c, c.launchErr }

func (fakeClient) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

func (c fakeClient) Close() error { return c.exitErr }

func newOptions(t *testing.T) (path string, o Options) {
	t.Setenv("REPRISE_HOME", t.TempDir())
	o.Recorder.Proxy = proxy.Options{CA: nettest.NewCA(t), Upstream: proxy.Upstream{DialContext: nettest.DialLoopback}}
	return filepath.Join(t.TempDir(), "test"+storage.Ext), o
}

func TestClientFailureLeavesNoEmptySession(t *testing.T) {
	failure := errors.New("no display")
	for _, client := range []fakeClient{{launchErr: failure}, {exitErr: failure}} {
		path, o := newOptions(t)
		o.Client, o.StopWithClient = client, true
		r, err := Start(t.Context(), path, o)
		if err == nil {
			err = r.Wait()
		}
		if _, statErr := os.Stat(path); !errors.Is(err, failure) || statErr == nil {
			t.Errorf("%+v: error = %v, stat error = %v", client, err, statErr)
		}
	}
}

func TestClientCanBeRestarted(t *testing.T) {
	path, o := newOptions(t)
	hints := make(chan string, 2)
	o.Client, o.Recorder.Proxy.Hint = fakeClient{exitErr: errors.New("crashed")}, func(hint string) { hints <- hint }
	r, err := Start(t.Context(), path, o)
	if err != nil {
		t.Fatal(err)
	}
	nettest.WaitUntil(t, "the client to exit", func() bool { return !r.IsClientRunning() })
	if err := r.StartClient(); err != nil {
		t.Error(err)
	}
	r.Stop()
	if err := r.Wait(); err != nil || len(hints) != 2 || r.StartClient() == nil {
		t.Errorf("error = %v, hint count = %d", err, len(hints))
	}
	if s, err := storage.Load(path); err != nil || !s.Finished {
		t.Errorf("stored %+v, %v", s, err)
	}
}

const streamsPage = `<!doctype html><script type="module">
const next = (source) => new Promise((resolve) => source.onmessage = (e) => resolve(e.data));
const events = new EventSource('/events'), socket = new WebSocket('wss://' + location.host + '/socket');
const received = await Promise.all([next(events), next(socket), fetch(%q).then((r) => r.text())]);
await fetch('/done', {method: 'POST', body: received.join(' ')});
</script>`

func TestChromiumTrafficIsRecorded(t *testing.T) {
	if _, err := browser.Find(); err != nil {
		testenv.SkipOrFail(t, err.Error())
	}
	path, o := newOptions(t)
	originCA, done := nettest.NewCA(t), make(chan string, 1)
	o.Recorder.Proxy.Upstream.Roots = originCA.Pool()
	// net/http would reject this path.
	invalidURL := "https://" + nettest.Serve(t, tls.NewListener(nettest.Listen(t), nettest.NewTLSConfig(originCA)), func(conn nettest.Conn) {
		if request, _ := conn.ReadFullRequest(); request.Method != "" {
			conn.WriteString("HTTP/1.1 200 OK\r\nAccess-Control-Allow-Origin: *\r\nConnection: close\r\n\r\n" + request.Target)
		}
	}) + "/100%"
	origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(originCA, "h2", "http/1.1"), func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			io.WriteString(w, "data: event\n\n")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/socket":
			conn, _ := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1})
			conn.Write(r.Context(), websocket.MessageText, []byte("message"))
			conn.Read(context.Background())
		case "/done":
			body, _ := io.ReadAll(r.Body)
			done <- string(body)
		default:
			fmt.Fprintf(w, streamsPage, invalidURL)
		}
	})
	r, err := Start(t.Context(), path, o)
	if err != nil {
		t.Fatal(err)
	}
	b, err := browser.Start(t.Context(), browser.Options{Proxy: r.Addr(), SPKI: r.CA().SPKI(), URL: origin, Args: []string{
		"--headless", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}})
	if err != nil {
		t.Fatal(err)
	}
	select {
	case received := <-done:
		if received != "event message /100%" {
			t.Errorf("the page received %q", received)
		}
	case <-b.Done():
	case <-time.After(2 * time.Minute):
	}
	err = b.Close()
	r.Stop()
	if err := errors.Join(err, r.Wait()); err != nil {
		t.Fatal(err)
	}
	s, err := storage.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	var stored []string
	for _, x := range s.Exchanges {
		line := x.Request.Proto + " " + x.Name
		if len(x.Messages) > 0 {
			line += " < " + string(x.Messages[0].Body.Data)
		}
		stored = append(stored, line)
	}
	for _, expected := range []string{
		"HTTP/2.0 GET /", "HTTP/2.0 GET /events < data: event\n\n", "HTTP/1.1 WS /socket < message", "HTTP/1.1 GET /100%", "HTTP/2.0 POST /done",
	} {
		if !slices.Contains(stored, expected) {
			t.Errorf("%q is not in %q", expected, stored)
		}
	}
}

package recording

import (
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/storage"
)

func TestFirefoxIsRecordedOverHTTPS(t *testing.T) {
	t.Setenv("REPRISE_BROWSER", testenv.RequireProgram(t, "firefox-esr"))
	temporary := t.TempDir()
	for _, name := range []string{"HOME", "REPRISE_HOME", "TMPDIR"} {
		t.Setenv(name, temporary)
	}
	t.Setenv("MOZ_HEADLESS", "1")
	ca, reports := nettest.NewCA(t), make(chan string, 1)
	origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(ca, "h2", "http/1.1"), func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			io.WriteString(w, `<!doctype html><link rel="icon" href="data:,"><script>fetch("/report?secure=" + isSecureContext)</script>`)
		case "/report":
			reports <- r.URL.RawQuery
		}
	})
	// The proxy refuses every other host, so Firefox's background requests do not leave the machine.
	options := recorder.Options{Proxy: proxy.Options{CA: nettest.NewCA(t), Upstream: proxy.Upstream{Roots: ca.Pool(), DialContext: nettest.DialLoopback}}}
	r, err := Start(t.Context(), filepath.Join(temporary, "firefox"), Options{Recorder: options, Client: &Browser{URL: origin}, StopWithClient: true})
	if err != nil {
		t.Fatal(err)
	}
	select {
	case report := <-reports:
		if report != "secure=true" {
			t.Errorf("the page reported %s", report)
		}
	case <-time.After(2 * time.Minute):
		t.Error("the page did not load")
	}
	r.Stop()
	if err := r.Wait(); err != nil {
		t.Fatal(err)
	}
	recorded, err := storage.Load(r.Path())
	if err != nil {
		t.Fatal(err)
	}
	var urls []string
	for _, x := range recorded.Exchanges {
		urls = append(urls, x.URL())
	}
	if expected := []string{origin + "/", origin + "/report?secure=true"}; !slices.Equal(urls, expected) {
		t.Errorf("recorded %q, expected %q", urls, expected)
	}
	if profiles, _ := filepath.Glob(filepath.Join(temporary, "reprise-browser-*")); len(profiles) > 0 {
		t.Errorf("the profile %s remains", profiles[0])
	}
}

package browser

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/internal/testenv"
)

func TestChromiumTrustsTheProxyAndSendsLoopbackThroughIt(t *testing.T) {
	t.Setenv("REPRISE_BROWSER", testenv.RequireProgram(t, "chromium"))
	ca, err := certs.New()
	if err != nil {
		t.Fatal(err)
	}
	// This proxy serves one host itself, and forwards nothing.
	requestedPaths := make(chan string, 100)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Host, "localhost:") {
			http.Error(w, "refused", http.StatusForbidden)
			return
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		if inner, err := http.ReadRequest(bufio.NewReader(tls.Server(conn, ca.ServerConfig("")))); err == nil {
			requestedPaths <- inner.URL.Path
		}
	}))
	defer proxy.Close()

	profiles := filepath.Join(os.TempDir(), "reprise-browser-*")
	before, _ := filepath.Glob(profiles)
	address := proxy.Listener.Addr().String()
	_, port, _ := strings.Cut(address, ":")
	b, err := Start(t.Context(), Options{
		Proxy: address, SPKI: ca.SPKI(), URL: "https://localhost:" + port + "/cart",
		Args: []string{"--headless", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"},
	})
	if err != nil {
		t.Fatal(err)
	}
	during, _ := filepath.Glob(profiles)
	select {
	case path := <-requestedPaths:
		if path != "/cart" {
			t.Errorf("requested path = %s, expected /cart", path)
		}
	case <-b.Done():
		t.Error("the browser exited early")
	case <-time.After(2 * time.Minute):
		t.Error("timed out waiting for a request")
	}
	if err := b.Close(); err != nil {
		t.Error(err)
	}
	after, _ := filepath.Glob(profiles)
	if !slices.ContainsFunc(during, func(p string) bool { return !slices.Contains(before, p) && !slices.Contains(after, p) }) {
		t.Error("the profile was not removed")
	}
}

func TestFailedBrowserReportsStderr(t *testing.T) {
	program := filepath.Join(t.TempDir(), "chrome")
	script := "#!" + testenv.RequireProgram(t, "sh") + "\necho Missing X server >&2; exit 1\n"
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("REPRISE_BROWSER", program)
	b, err := Start(t.Context(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	<-b.Done()
	if err := b.Close(); err == nil || !strings.Contains(err.Error(), "Missing X server") {
		t.Errorf("got %v", err)
	}
}

func TestArguments(t *testing.T) {
	for url, expected := range map[string]string{
		"": "about:blank", "shop.test/a": "https://shop.test/a", "localhost:8000": "http://localhost:8000",
		"--renderer-cmd-prefix=x": "https://--renderer-cmd-prefix=x", "HTTP://a": "HTTP://a",
	} {
		args := Options{Proxy: "0.0.0.0:8080", URL: url}.buildArguments("p", false)
		if args[len(args)-1] != expected || slices.Contains(args, "--no-sandbox") || !slices.Contains(args, "--proxy-server=127.0.0.1:8080") ||
			!slices.Contains(args, "--do-not-de-elevate") || !slices.Contains(args, "--edge-skip-compat-layer-relaunch") {
			t.Errorf("%q: %q", url, args)
		}
	}
}

func TestCandidatesOfEachSystem(t *testing.T) {
	for system, expected := range map[string]string{
		"darwin":  "/HOME/Applications/Chromium.app/Contents/MacOS/Chromium",
		"windows": "ProgramFiles(x86)/Microsoft/Edge/Application/msedge.exe",
		"linux":   "google-chrome",
	} {
		if actual := listCandidates(system, func(name string) string { return name }); !slices.Contains(actual, filepath.FromSlash(expected)) {
			t.Errorf("%s: %q", system, actual)
		}
	}
}

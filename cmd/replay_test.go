package cmd_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

func TestReplayCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("REPRISE_HOME", "home")
	err := storage.Save("visit", &session.Session{Exchanges: []*session.Exchange{{
		ID: 1, Kind: session.HTTP, Name: "POST /order", Origin: "https://shop.test", Start: time.Now(),
		Request:  session.Request{Method: "POST", Target: "/order", Proto: "HTTP/1.1"},
		Response: &session.Response{Status: http.StatusOK},
	}}})
	own, caErr := certs.Default()
	if err != nil || caErr != nil {
		t.Fatal(err, caErr)
	}
	requireID := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Correlation-ID") == "" {
			w.WriteHeader(http.StatusTeapot)
		}
	}
	mock, foreign := nettest.ServeHTTP(t, nettest.NewTLSConfig(own), requireID), nettest.ServeHTTP(t, nettest.NewTLSConfig(nettest.NewCA(t)), requireID)
	var stdout bytes.Buffer
	for _, c := range []struct {
		args     string
		status   int
		expected string
	}{
		{"visit --target " + mock, 0, "PASSED: 1 request"},
		{"visit --target " + foreign, 1, "not trusted"},
		{"visit --insecure --target " + foreign, 0, "PASSED"},
		{"absent --target " + mock, 2, "absent.reprise"},
		{"visit --think soon --target " + mock, 2, "--think"},
		{"visit --junit no/such/directory.xml --target " + mock, 2, "--junit"},
		{"visit --json --junit out.xml --correlation-header off --target " + mock, 1, "418"},
	} {
		var stderr bytes.Buffer
		stdout.Reset()
		status := cmd.Run(t.Context(), strings.Fields("replay "+c.args), nil, &stdout, &stderr)
		if out := stdout.String() + stderr.String(); status != c.status || !strings.Contains(out, c.expected) {
			t.Errorf("%s: exit %d, and not %d with %q:\n%s", c.args, status, c.status, c.expected, out)
		}
	}
	result := struct {
		Requests, Failed int
		Passed           bool
	}{Passed: true}
	if err := json.Unmarshal(stdout.Bytes(), &result); err != nil || result.Requests != 1 || result.Failed != 1 || result.Passed {
		t.Errorf("%v, %+v in %s", err, result, &stdout)
	}
	if report, _ := os.ReadFile("out.xml"); !bytes.Contains(report, []byte(`failures="1"`)) {
		t.Errorf("the JUnit report is %s", report)
	}
}

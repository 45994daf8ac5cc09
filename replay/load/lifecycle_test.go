package load

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/report"
)

// runScenarioFiles runs test.yaml, one of files, against an in-memory server.
func runScenarioFiles(t *testing.T, files map[string]string, config Config, handler http.HandlerFunc) *report.Report {
	t.Helper()
	directory := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	dial := httptest.NewTestServer(t, handler).Client().Transport.(*http.Transport).DialContext
	plan, err := replay.Open(filepath.Join(directory, "test.yaml"), replay.Options{Load: true, Upstream: proxy.Upstream{DialContext: dial}})
	if err != nil {
		t.Fatal(err)
	}
	config.Scenarios = []Scenario{{Plan: plan}}
	test, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	result, err := test.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestPacedLoadOutlivesItsTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tokenLifetime = 5 * time.Minute
		var mu sync.Mutex
		counts := map[string]int{}
		result := runScenarioFiles(t, map[string]string{
			"login.yaml":   `steps: [{request: POST /login, extract: {token: response/text}}]`,
			"logout.yaml":  `steps: [{request: POST /logout}]`,
			"cleanup.yaml": `steps: [{request: POST /cleanup}]`,
			"test.yaml": `{login: login.yaml, logout: logout.yaml, teardown: cleanup.yaml, pacing: 70s,
  steps: [{request: {url: "http://127.0.0.1/orders", body: x, headers: {Authorization: "{{ token }}"}}}]}`,
		}, Config{Profile: Profile{Users: 5, Duration: time.Hour}}, func(w http.ResponseWriter, r *http.Request) {
			if expiry, _ := strconv.ParseInt(r.Header.Get("Authorization"), 10, 64); r.URL.Path == "/orders" && time.Now().Unix() >= expiry {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			counts[r.URL.Path]++
			io.WriteString(w, strconv.FormatInt(time.Now().Add(tokenLifetime).Unix(), 10))
		})
		if !result.Passed || result.Iterations.Failed != 0 || result.Iterations.Passed != 5*52 {
			t.Errorf("iterations %+v, problems %q; expected 52 passed iterations per user", result.Iterations, result.Problems)
		}
		for path, expected := range map[string]int{"/orders": 5 * 52, "/login": 5 * 11, "/logout": 5, "/cleanup": 1} {
			if counts[path] != expected {
				t.Errorf("%s was processed %d times, expected %d", path, counts[path], expected)
			}
		}
	})
}

func TestTerminateEndsTheTestAndStopOneUser(t *testing.T) {
	for action, expectedEarlyEnd := range map[string]bool{"terminate": true, "stop": false} {
		synctest.Test(t, func(t *testing.T) {
			var requestCount atomic.Int32
			files := map[string]string{"test.yaml": `steps: [{request: "http://127.0.0.1/", think: 20ms, rules: [{expect: 'at("response/text") != "10"', otherwise: ` + action + `}]}]`}
			config := Config{Profile: Profile{Users: 4, Iterations: 400}, Thresholds: []string{"errors < 50%"}}
			result := runScenarioFiles(t, files, config, func(w http.ResponseWriter, _ *http.Request) {
				io.WriteString(w, strconv.Itoa(int(requestCount.Add(1))))
			})
			if hasEndedEarly := requestCount.Load() < 20; hasEndedEarly != expectedEarlyEnd || result.Passed == expectedEarlyEnd {
				t.Errorf("%s: %d requests, problems %q", action, requestCount.Load(), result.Problems)
			}
		})
	}
}

func TestFailedLogoutOrTeardownFailsTheTest(t *testing.T) {
	for _, key := range []string{"logout", "teardown"} {
		synctest.Test(t, func(t *testing.T) {
			files := map[string]string{"end.yaml": `steps: [{request: POST /end}]`, "test.yaml": key + ": end.yaml\nsteps: [{request: http://127.0.0.1/}]"}
			result := runScenarioFiles(t, files, Config{Profile: Profile{Users: 2, Iterations: 4}}, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/end" {
					w.WriteHeader(http.StatusInternalServerError)
				}
			})
			if result.Passed || !slices.ContainsFunc(result.Problems, func(problem string) bool { return strings.Contains(problem, key+": POST /end") }) {
				t.Errorf("%s: actual problems %q, expected one that names the step", key, result.Problems)
			}
		})
	}
}

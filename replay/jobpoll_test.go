package replay

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestJobIsPolledUntilComplete(t *testing.T) {
	const running, queued, broken = `{"status":"running"}`, `{"status":"queued"}`, `{"status":"failed"}`
	const finished = `{"status":"finished","file":"Live0Pa7Tt3Vb9Km2"}`
	record := func(earlier ...string) *fixture {
		var f fixture
		f.appendExchange("POST /exports", "202")
		for _, response := range append(earlier, "200\n\n"+`{"status":"finished","file":"`+recordedToken+`"}`) {
			f.appendExchange("GET /exports/last", response)
		}
		f.appendExchange("GET /files/"+recordedToken, "200")
		return &f
	}
	polled := record("200\n\n"+running, "304")
	for name, c := range map[string]struct {
		recording *fixture
		responses []string // the last one is repeated
		failure   string
	}{
		"sooner":        {polled, []string{finished}, ""},
		"later":         {polled, []string{queued, queued, queued, running, running, finished}, ""},
		"recorded once": {record(), []string{running, finished}, ""},
		"it fails":      {polled, []string{running, running, running, broken}, "failed"},
		"it never ends": {polled, []string{running}, "running"},
	} {
		t.Run(name, func(t *testing.T) {
			responses := make(chan string, len(c.responses))
			for _, response := range c.responses {
				responses <- response
			}
			var received requestLog
			options := newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.Method == http.MethodPost:
					w.WriteHeader(http.StatusAccepted)
				case strings.HasPrefix(r.URL.Path, "/files"):
					received.addLine(r.URL.Path)
				case len(responses) > 0:
					writeBody(w, <-responses)
				default:
					writeBody(w, c.responses[len(c.responses)-1])
				}
			}))
			if c.failure == "" {
				expectPass(t, c.recording.compilePlan(t, options))
				received.expectLines(t, "/files/Live0Pa7Tt3Vb9Km2")
				return
			}
			options.Timeout = 2 * time.Second
			t.Parallel()
			expectFailure(t, c.recording.compilePlan(t, options), "step 4", c.failure)
		})
	}
}

func TestUnsetEnvironmentIsRejectedBeforeAnyStep(t *testing.T) {
	var f fixture
	f.appendExchange("POST /login\n\n"+`{"password":"REPRISE_SECRET_NEVER_SET"}`, "200")
	if _, err := FromSession(&f.Session, newOptions("http://127.0.0.1:1")); err == nil || !strings.Contains(err.Error(), "REPRISE_SECRET_NEVER_SET is not set") {
		t.Fatalf("actual %v", err)
	}
}

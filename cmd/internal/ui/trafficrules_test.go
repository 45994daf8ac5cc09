package ui

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/storage"
)

func TestHeldTrafficIsEditedInChromium(t *testing.T) {
	r := newTestHarness(t)
	origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(r.options.CA, "http/1.1"), func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/chat" {
			echoMessages(w, request)
			return
		}
		if request.URL.RawQuery == "aborted" {
			t.Error("the server received an aborted request")
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Channel", request.Header.Get("X-Channel"))
		body, _ := io.ReadAll(request.Body)
		w.Write(body)
	})
	mustCall[noContent](r, "record/start", recordCall{Session: "live", Source: "reverse", URL: origin})

	runBrowserScript(t, "trafficrules.mjs", r.TicketURL(), r.recording.Addr())

	mustCall[noContent](r, "record/stop", noContent{})
	recording, err := storage.Load(r.getPath("live"))
	if err != nil || !strings.Contains(r.readFile(trafficRulesFile), "break: response") {
		t.Fatalf("error %v, rules:\n%s", err, r.readFile(trafficRulesFile))
	}
	response, request := recording.Exchanges[0].Response.Body.Data, recording.Exchanges[1].Request.Body.Data
	if !bytes.HasSuffix(response, []byte(":0.01}")) || !bytes.HasSuffix(request, []byte(":7}")) {
		t.Errorf("the session has the response %s and the request %s, expected the edited ones", response, request)
	}
}

func TestStoppingARecordingEndsItsBreakpoints(t *testing.T) {
	r := newTestHarness(t)
	mustCall[noContent](r, "record/start", recordCall{Session: "live", Source: "reverse", URL: nettest.ServeHTTP(t, nil, http.NotFound)})
	mustCall[noContent](r, "rules/apply", text{"- break: request"})
	go http.Get("http://" + r.recording.Addr())
	countHeld := func() int { return len(mustCall[heldList](r, "rules/held", heldQuery{}).IDs) }
	nettest.WaitUntil(t, "a breakpoint", func() bool { return countHeld() == 1 })
	mustCall[noContent](r, "record/stop", noContent{})
	nettest.WaitUntil(t, "the end of the breakpoint", func() bool { return countHeld() == 0 })
}

func TestTurningRulesOffReleasesTraffic(t *testing.T) {
	r := newTestHarness(t)
	mustCall[noContent](r, "record/start", recordCall{Session: "live", Source: "manual"})
	for range 2 { // the second replaces the file
		mustCall[noContent](r, "rules/apply", text{"- break: request"})
	}
	client, origin := nettest.NewClient(t, r.recording.Addr(), r.options.CA), nettest.ServeHTTP(t, nil, http.NotFound)
	if _, err := client.Get("http://" + r.addr + "/"); err != nil {
		t.Fatalf("the workbench's own page through the proxy: %v", err)
	}
	result := make(chan error)
	go func() {
		_, err := client.Get(origin)
		result <- err
	}()
	nettest.WaitUntil(t, "a breakpoint", func() bool { return len(mustCall[heldList](r, "rules/held", heldQuery{}).Added) == 1 })
	mustCall[noContent](r, "rules/disable", noContent{})
	if err := <-result; err != nil || mustCall[text](r, "rules", noContent{}).Text != "- break: request" {
		t.Errorf("the request returned %v, or the saved rules changed", err)
	}
}

package ui

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/traffic"
)

// saveUndecided saves a session in which only an equal number links a write to an id, so that a
// replay has to ask.
func (r testHarness) saveUndecided(name, origin, id string) sessionRef {
	return r.saveSession(name, origin,
		traffic.HTTP("POST /drafts", "200"+jsonHeader+`{"nr":`+id+`}`),
		traffic.HTTP("POST /print"+jsonHeader+`{"font":`+id+`}`, "200"+jsonHeader+"{}"))
}

// startDraftServer responds to the session of saveUndecided with the id 58. The returned function
// lists the requests so far.
func startDraftServer(t testing.TB) (origin string, listRequests func() []string) {
	var mu sync.Mutex
	var requests []string
	origin = nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, r.URL.Path+string(body))
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, map[string]string{"/drafts": `{"nr":58}`, "/print": "{}"}[r.URL.Path])
	})
	return origin, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(requests)
	}
}

func TestAnswerContinuesTheReplayInChromium(t *testing.T) {
	r := newTestHarness(t)
	origin, listRequests := startDraftServer(t)
	r.saveUndecided("draft", origin, "12")

	runBrowserScript(t, "question.mjs", r.URL(), r.options.Dir)

	// The runs: stopped at the question, linked, linked without a question, and declared constant.
	expected := []string{"/drafts", "/drafts", `/print{"font":58}`, "/drafts", `/print{"font":58}`, "/drafts", `/print{"font":12}`}
	if actual := listRequests(); !slices.Equal(actual, expected) {
		t.Errorf("the server received %q, expected %q", actual, expected)
	}
}

func TestQuestionTakesOneValidAnswer(t *testing.T) {
	r := newTestHarness(t)
	origin, listRequests := startDraftServer(t)
	ref := r.saveUndecided("draft", origin, "12")
	run := mustCall[runRef](r, "replay/start", replayCall{planCall: planCall{sessionRef: ref, Think: "0"}})
	r.waitForReplay(ref, "waiting")

	expectError(r, "replay/answer", answerCall{run, 1, 2})
	os.WriteFile(r.getPath("draft.yaml"), []byte("recording: draft.reprise\nunknown: 1\n"), 0o600)
	expectError(r, "replay/answer", answerCall{run, 1, 0})
	os.Remove(r.getPath("draft.yaml"))
	mustCall[noContent](r, "replay/answer", answerCall{run, 1, 0})
	if message := expectError(r, "replay/answer", answerCall{run, 1, 1}); !strings.Contains(message, "no longer waits") {
		t.Error(message)
	}
	r.waitForReplay(ref, "passed")
	if actual := listRequests(); len(actual) != 2 || strings.Contains(r.readFile("draft.yaml"), "constant") {
		t.Errorf("the server received %q, and the scenario is\n%s", actual, r.readFile("draft.yaml"))
	}
}

func TestMaintenanceTasksInChromium(t *testing.T) {
	var isChanged atomic.Bool
	var requestCount atomic.Int64
	r, origin := newTestHarness(t), nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		isChanged.CompareAndSwap(false, r.URL.Path == "/change")
		if r.URL.Path == "/mug" && r.Header.Get("X-Channel") == "web" {
			requestCount.Add(1)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"colour":%q}`, map[bool]string{false: "blue", true: "green"}[isChanged.Load()])
	})
	const response = "200" + jsonHeader + `{"colour":"blue"}`
	r.saveSession("shop", origin, traffic.HTTP("GET /mug", response))
	r.saveSession("newer", origin, traffic.HTTP("GET /banner", response), traffic.HTTP("GET /mug", response))
	r.saveUndecided("undecided", origin, "12")
	r.saveUndecided("undecided-again", origin, "31")
	os.WriteFile(r.getPath("shop.yaml"), []byte("recording: shop.reprise\nchanges:\n  - {exchange: 1, set: {request/header/x-channel: web}}\n"), 0o600)

	runBrowserScript(t, "maintain.mjs", r.TicketURL(), r.options.Dir, origin)

	// Two baselines, two replays, and both scenarios in the suite.
	if expected := int64(2*baselineRunCount + 2 + 2); requestCount.Load() != expected {
		t.Errorf("the server received %d edited requests, expected %d", requestCount.Load(), expected)
	}
}

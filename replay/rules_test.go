package replay

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/internal/nettest"
)

func TestEveryRuleAction(t *testing.T) {
	var received requestLog
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		received.addLine(r.URL.Path)
		writeBody(w, `{"state":"OPEN"}`)
	})
	all, rest, none := []string{"/a", "/b", "/c"}, []string{"/a", "/c"}, []string{"/a"}
	alwaysResume := func(context.Context, *Failure) bool { return true }
	neverResume := func(context.Context, *Failure) bool { return false }
	for _, c := range []struct {
		action   string
		report   bool
		pause    func(context.Context, *Failure) bool
		received []string
		outcome  Outcome
		stop     bool
		message  string
	}{
		{"continue", true, nil, all, Failed, false, `"OPEN" == "PAID"`},
		{"continue", false, nil, all, Passed, false, ""},
		{"next", true, nil, rest, Failed, false, "rule paid"},
		{"next", false, nil, rest, Passed, false, ""},
		{"skip", true, nil, none, Failed, false, "rule paid"},
		{"skip", false, nil, none, Skipped, false, ""},
		{"stop", true, nil, none, Failed, true, "rule paid"},
		{"terminate", true, nil, none, Failed, true, "rule paid"},
		{"terminate", false, nil, none, Skipped, true, ""},
		{"pause", true, alwaysResume, all, Failed, false, "rule paid"},
		{"pause", false, alwaysResume, all, Passed, false, ""},
		{"pause", false, neverResume, none, Skipped, true, ""},
		{"pause", false, nil, none, Failed, true, "not interactive"},
	} {
		p := compileScenario(t, nil, fmt.Sprintf(`
rules:
  paid: {expect: 'at("response/body/state") == "PAID"', otherwise: %s, report: %v}
steps:
  - group: first
    steps:
      - {request: {url: "%s/a"}, rules: [paid]}
      - request: {url: /b}
  - group: second
    steps:
      - request: {url: /c}
`, c.action, c.report, live), Options{})
		var groups []GroupResult
		it := newUser(t, p, Hooks{Pause: c.pause, Group: func(g *GroupResult) { groups = append(groups, *g) }}).Iterate(t.Context())
		if it.Outcome != c.outcome || it.Stop != c.stop || it.EndsTest != (c.action == "terminate") || c.message != "" && !strings.Contains(it.Failure.Message, c.message) || groups[0].Failed != (c.outcome == Failed) {
			t.Errorf("%s, report %v: %+v, %v, groups %+v", c.action, c.report, it, it.Failure, groups)
		}
		received.expectLines(t, c.received...)
	}
}

func TestStoredValuesConditionsAndLoops(t *testing.T) {
	var received requestLog
	var requested atomic.Int32
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received.addLine(r.RequestURI, string(body))
		writeBody(w, fmt.Sprintf(`{"note":"order 9007199254740993 taken","size":%d,"ready":%v}`, len(body), r.URL.Path == "/status" && requested.Add(1) == 3))
	})
	expectPass(t, compileScenario(t, nil, `
steps:
  - request: {url: "`+live+`/order", body: "user {{ user }}"}
    rules:
      - expect: at("response/body/size") == sentLength() && sent("request/text") == "user 1" && receivedAt() >= sentAt()
        store: {order: 'group(at("response/body/note"), "order (\\d+)")'}
  - request: {url: "/status?of={{ order }}"}
    while: at("response/body/ready") != "true"
  - {request: {url: /never}, if: order == 9007199254740992}
  - {request: {url: /twice}, repeat: 2}
`, Options{}))
	status := "/status?of=9007199254740993"
	received.expectLines(t, "/order user 1", status, status, status, "/twice", "/twice")
}

func TestErrorStatusFailsAManualStep(t *testing.T) {
	expectFailure(t, compileScenario(t, nil, `steps: [{request: {url: "`+startServer(t, http.NotFound)+`"}}]`, Options{}), "404 Not Found")
}

func TestManualStream(t *testing.T) {
	address := nettest.Serve(t, nettest.Listen(t), func(p nettest.Conn) {
		p.WriteString("welcome\n")
		p.ExpectString("login\n")
		p.WriteString("wait\nkey=k7\n")
		p.ExpectString("use k7\n")
		p.WriteString("bye\n")
	})
	expectPass(t, compileScenario(t, nil, `
steps:
  - {name: line, request: {url: "tcp://`+address+`", framing: 'delimiter:\n'}}
  - {stream: line, message: login}
  - {stream: line, until: 'at("message/text") contains "key"', extract: {key: "message/text >> regex('key=(\\w+)')"}}
  - {stream: line, message: "use {{ key }}"}
  - {stream: line, until: 'at("message/text") contains "bye"'}
`, Options{}))
}

func TestShuffledCallbacksReachTheirOwnSenders(t *testing.T) {
	const users, iterations = 200, 50
	type job struct{ callback, id, body string }
	jobs := make(chan job, users)
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		jobs <- job{r.Header.Get("Callback"), r.Header.Get("perfcake.correlation.id"), string(body)}
	})
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	call := func(j job) {
		req, _ := http.NewRequest(http.MethodPost, j.callback, strings.NewReader(j.body))
		req.Header.Set("perfcake.correlation.id", j.id)
		if resp, err := client.Do(req); err != nil {
			t.Error(err)
		} else {
			resp.Body.Close()
		}
	}
	p := compileScenario(t, nil, `
receivers:
  hook: {http: "127.0.0.1:0", correlator: {header: perfcake.correlation.id}}
steps:
  - request: {url: "`+live+`/jobs", headers: {Callback: "{{ receivers.hook }}"}, body: "job {{ user }} {{ iteration }}"}
    await:
      receiver: hook
      within: 1m
      rules: [{expect: 'at("request/text") == sent("request/text")'}]
`, Options{Load: true})
	run, err := p.Start(t.Context(), DataPartition{})
	if err != nil {
		t.Fatal(err)
	}
	defer run.Close()
	var wg sync.WaitGroup
	for n := range users {
		wg.Go(func() {
			u := run.NewUser(n, Hooks{})
			defer u.Close()
			for range iterations {
				if it := u.Iterate(t.Context()); it.Outcome != Passed {
					t.Error(it.Failure)
				}
			}
		})
	}
	random, round := rand.New(rand.NewPCG(1, 2)), make([]job, users)
	for range iterations {
		for i := range round {
			round[i] = <-jobs
		}
		for _, i := range random.Perm(users) {
			call(round[i])
		}
	}
	wg.Wait()
	call(round[0])
	call(job{round[0].callback, "unknown", ""})
	if actual, expected := run.Replies()[0], (ReplyCount{Receiver: "hook", Matched: users * iterations, Duplicate: 1, Unmatched: 1}); actual != expected {
		t.Fatalf("actual %+v, expected %+v", actual, expected)
	}
}

func TestRepliesOnStreams(t *testing.T) {
	keys := make(chan string, 1)
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/feed" {
			body, _ := io.ReadAll(r.Body)
			key, _, _ := strings.Cut(string(body), ":")
			keys <- key
		} else if conn, err := websocket.Accept(w, r, nil); err == nil {
			serverConn{conn}.writeMessages("other:no", <-keys+":done")
			conn.Read(r.Context())
		}
	})
	startTCPServer := func() string {
		return nettest.Serve(t, nettest.Listen(t), func(p nettest.Conn) {
			p.WriteString("\x08other:no\x29" + <-keys + ":done")
			p.ReadRemainder()
		})
	}
	for _, receiver := range []string{"websocket: ws" + live[4:] + "/feed", `framing: "length:1", tcp: "` + startTCPServer() + `"`} {
		summary := expectPass(t, compileScenario(t, nil, `
receivers:
  feed: {`+receiver+`, correlator: prefix}
steps:
  - request: {url: "`+live+`/jobs", body: "{{ uuid() }}:work"}
    await: {receiver: feed, rules: [{expect: 'at("message/text") endsWith ":done"'}]}
`, Options{}))
		if actual := summary.Replies[0]; actual.Matched != 1 || actual.Unmatched != 1 || summary.Steps[1].Kind != Reply {
			t.Errorf("%s: %s", receiver, formatTranscript(summary))
		}
	}
}

func TestReceivers(t *testing.T) {
	yaml := `
receivers: {hook: {http: "%s", correlator: header}}
steps: [{request: {url: "` + startServer(t, func(http.ResponseWriter, *http.Request) {}) + `"}, await: {receiver: hook, within: 20ms}}]`
	expectFailure(t, compileScenario(t, nil, fmt.Sprintf(yaml, "127.0.0.1:0"), Options{}), "receiver hook got no reply")
	if _, err := compileScenario(t, nil, fmt.Sprintf(yaml, "0.0.0.0:0"), Options{}).Once(t.Context(), Hooks{}); err == nil || !strings.Contains(err.Error(), "--listen-anywhere") {
		t.Fatalf("actual %v", err)
	}
}

func TestScenarioEditsARecording(t *testing.T) {
	var f fixture
	f.appendExchange("GET /form", "200\n\n"+`{"token":"`+recordedToken+`"}`)
	f.appendExchange("POST /save\n\n"+`{"token":"`+recordedToken+`","name":"old"}`, "200")
	var received requestLog
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			received.addLine(string(body))
		} else {
			writeBody(w, `{"token":"Live0Pa7Tt3Vb9Km2"}`)
		}
	})
	u := newUser(t, compileScenario(t, &f, `
steps:
  - {exchange: 1, if: iteration == 1}
  - {exchange: 2, set: {request/body/name: 'a "{{ iteration }}"'}}
`, newOptions(live)), Hooks{})
	for range 2 {
		if it := u.Iterate(t.Context()); it.Outcome != Passed {
			t.Fatal(it.Failure)
		}
	}
	received.expectLines(t, `{"token":"Live0Pa7Tt3Vb9Km2","name":"a \"1\""}`, `{"token":"Live0Pa7Tt3Vb9Km2","name":"a \"2\""}`)
}

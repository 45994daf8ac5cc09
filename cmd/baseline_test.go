package cmd_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

func TestBaselineCommand(t *testing.T) {
	useEmptyDirectory(t)
	const profile = `{"plan":%q,"visits":%d,"api_key":"k3Jd92mXq7Lp0Zr5Tb8w"}`
	var plan atomic.Value
	var visitCount, delay atomic.Int64
	plan.Store("basic")
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(time.Duration(delay.Load()))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, profile, plan.Load(), visitCount.Add(1))
	})
	recording := traffic.Session(traffic.HTTP("GET /me", "200\nContent-Type: application/json\n\n"+fmt.Sprintf(profile, "basic", 0)))
	recording.Exchanges[0].Name = "GET /me"
	if err := storage.Save("me", recording); err != nil {
		t.Fatal(err)
	}
	replay, learn := "replay me --target "+origin, "baseline me --target "+origin

	expectRun(t, 0, learn, "Each replay sends the recorded writes", "Wrote me.baseline.yaml: 1 rule")
	content, err := os.ReadFile("me.baseline.yaml")
	if err != nil || strings.Contains(string(content), "k3Jd") || !strings.Contains(string(content), "response/body/plan: basic") {
		t.Fatalf("%v:\n%s", err, content)
	}
	expectRun(t, 0, replay, "Baseline: me.baseline.yaml", "[status, type, 3 fields, 1 baseline rule]")

	plan.Store("premium")
	expectRun(t, 1, replay, `baseline  "basic"`, "changes: [{exchange: 1, ignore: [response/body/plan]}]")
	expectRun(t, 1, replay+" --users 2", "a value differs from the baseline")
	expectRun(t, 0, replay+" --no-baseline")
	expectRun(t, 0, learn, `~ response/body/plan: "basic" -> "premium"`)
	expectRun(t, 0, replay)

	// A usual time of 1 ms makes the result independent of the machine's speed.
	const fastBaseline = "version: 1\nsteps: [{exchange: 1, name: %s, ms: 1}]\n"
	os.WriteFile("me.baseline.yaml", fmt.Appendf(nil, fastBaseline, "GET /me"), 0o600)
	delay.Store(int64(150 * time.Millisecond))
	expectRun(t, 0, replay, "Slow: step 1")
	expectRun(t, 1, replay+" --max-slowdown 5x", "the limit is 5 times")

	os.WriteFile("me.baseline.yaml", fmt.Appendf(nil, fastBaseline, "GET /other"), 0o600)
	expectRun(t, 2, replay, "learn it again")
	expectRun(t, 2, learn+" --runs 1", "at least 2")
}

func TestBaselineCoversReplies(t *testing.T) {
	useEmptyDirectory(t)
	const reply = `{"id":%d,"result":{"city":%q,"total":%s,"visits":"visit %d"}}`
	var city, total atomic.Value
	var visitCount atomic.Int64
	city.Store("Le Havre")
	total.Store("12.5")
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		for id := 1; err == nil; id++ {
			if _, _, err = conn.Read(t.Context()); err == nil {
				err = conn.Write(t.Context(), websocket.MessageText, fmt.Appendf(nil, reply, id, city.Load(), total.Load(), visitCount.Add(1)))
			}
		}
	})
	recording := traffic.Session(traffic.Stream(session.WebSocket,
		`>{"id":1,"method":"getOrder"}`, "<"+fmt.Sprintf(reply, 1, "Le Havre", "12.5", 1),
		`>{"id":2,"method":"getInvoice"}`, "<"+fmt.Sprintf(reply, 2, "Le Havre", "12.5", 2)))
	if err := storage.Save("rpc", recording); err != nil {
		t.Fatal(err)
	}
	replay, learn := "replay rpc --think 0 --target "+origin, "baseline rpc --target "+origin
	expectRun(t, 0, learn)
	content, _ := os.ReadFile("rpc.baseline.yaml")
	if !strings.Contains(string(content), "message: 2") || !strings.Contains(string(content), "message/body/result/city: Le Havre") || strings.Contains(string(content), "visit 1") {
		t.Fatalf("unexpected baseline:\n%s", content)
	}
	expectRun(t, 0, replay)

	city.Store("New York")
	expectRun(t, 0, replay+" --no-baseline")
	expectRun(t, 1, replay, `baseline  "Le Havre"`)
	total.Store("1250")
	expectRun(t, 0, learn, `"Le Havre" -> "New York"`, `"12.5" -> "1250"`)
	expectRun(t, 0, replay)
}

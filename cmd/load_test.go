package cmd_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/report"
)

// A orderServer notes the accounts of the orders that it gets.
type orderServer struct {
	sync.Mutex
	orders map[string]int
}

func (s *orderServer) resetCounts() (distinct, all int) {
	s.Lock()
	defer s.Unlock()
	for _, n := range s.orders {
		distinct, all = distinct+1, all+n
	}
	clear(s.orders)
	return distinct, all
}

// startOrderServer writes order.yaml, each iteration of which uses one of 100 accounts, and
// broken.yaml, into a new working directory.
func startOrderServer(t *testing.T) *orderServer {
	t.Chdir(t.TempDir())
	t.Setenv("REPRISE_HOME", t.TempDir())
	t.Setenv("REPRISE_REDIS", "")
	s := &orderServer{orders: map[string]int{}}
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		s.Lock()
		defer s.Unlock()
		switch r.URL.Path {
		case "/broken":
			http.Error(w, "upstream unavailable", http.StatusBadGateway)
		case "/order":
			s.orders[r.URL.RawQuery]++
		}
	})
	accounts := "id\n"
	for i := range 100 {
		accounts += fmt.Sprintln(i)
	}
	for name, text := range map[string]string{
		"accounts.csv": accounts,
		"broken.yaml":  "version: 1\nsteps:\n  - request: GET " + origin + "/broken\n",
		"order.yaml": "version: 1\ndata: {account: {csv: accounts.csv, per: unique}}\nload: {users: 2, iterations: 6, thresholds: [p95 < 1m]}\nsteps:\n" +
			"  - request: GET " + origin + "/\n  - request: POST " + origin + "/order?{{ account.id }}\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func parseResult(t *testing.T, output string) *report.Report {
	t.Helper()
	r, err := report.Read(strings.NewReader(output))
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return r
}

func TestLoadCommand(t *testing.T) {
	s := startOrderServer(t)
	out := expectRun(t, 0, "replay order.yaml --load --json --junit load.xml --report load.html", `"requests":12,`, `"failed":0`, `"passed":true`, "p95 < 1m: ok")
	os.WriteFile("a.json", []byte(out), 0o600)
	if _, orders := s.resetCounts(); orders != 6 || strings.Count(out, "\n") != 1 {
		t.Errorf("%d orders, and on stdout:\n%s", orders, out)
	}
	expectRun(t, 0, "replay order.yaml --report once.html")
	for name, expected := range map[string]string{"load.xml": `failures="0"`, "load.html": "<svg", "once.html": "2 requests"} {
		if text, _ := os.ReadFile(name); !strings.Contains(string(text), expected) {
			t.Errorf("%s lacks %s", name, expected)
		}
	}
	expectRun(t, 0, "replay order.yaml --users 3 --duration 10m", "100 passed", "is exhausted")
	os.WriteFile("b.json", []byte(expectRun(t, 1, "replay order.yaml broken.yaml --weights 3,1 --rate 500 --iterations 8 --json", "2 × status 502")), 0o600)
	expectRun(t, 0, "replay order.yaml broken.yaml --iterations 8 --threshold errors<=50%")
	expectRun(t, 0, "compare a.json b.json", "worse  error rate")
	expectRun(t, 1, "compare a.json b.json --check")
	expectRun(t, 0, "report b.json", "status 502", "upstream unavailable")

	s.resetCounts()
	for line, expected := range map[string]string{
		"--users 0": "greater than 0", "--rate fast": "invalid rate", "--stage 5": "invalid stage", "--shard 4/3": "invalid shard", "--weights 1,2": "each of the",
		"--threshold quick": "such as p95", "--redis 127.0.0.1:1": "--shard", "--users 1 --report no/such.html": "--report", "--prometheus 0.0.0.0:0": "--listen-anywhere",
	} {
		expectRun(t, 2, "replay order.yaml "+line, expected)
	}
	if _, orders := s.resetCounts(); orders > 0 {
		t.Errorf("%d orders were sent by command lines that were rejected", orders)
	}
}

// A screen is output that a test can read while it is written.
type screen struct {
	sync.Mutex
	text bytes.Buffer
}

func (s *screen) Write(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.Lock()
	defer s.Unlock()
	return s.text.String()
}

func TestLoadServesMetricsAndReportsWhenInterrupted(t *testing.T) {
	startOrderServer(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var out screen
	status := make(chan int)
	go func() {
		status <- cmd.Run(ctx, strings.Fields("replay order.yaml --rate 1 --duration 99s --prometheus 0 --json"), nil, &out, &out)
	}()
	nettest.WaitUntil(t, "metrics that show a request", func() bool {
		response, err := http.Get(regexp.MustCompile(`http://127.0.0.1:\d+/metrics`).FindString(out.String()))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return regexp.MustCompile(`\nreprise_requests_total [1-9]`).Match(text)
	})
	interrupt()
	if <-status != 1 || !parseResult(t, out.String()).Interrupted || parseResult(t, out.String()).Requests == 0 {
		t.Error(out.String())
	}
}

// TestShardProcess is the main function of the processes that startShard starts.
func TestShardProcess(t *testing.T) {
	if line := os.Getenv("REPRISE_TEST_SHARD"); line != "" {
		os.Exit(cmd.Run(t.Context(), strings.Split(line, "\n"), nil, os.Stdout, os.Stderr))
	}
	startOrderServer(t)
	if status, out := startShard(t, strings.Fields("replay order.yaml --shard 1/2 --json")...).end(); status != 0 || parseResult(t, out).Iterations.Passed != 3 {
		t.Errorf("without Redis, a shard ends with %d:\n%s", status, out)
	}
}

type shard struct {
	*exec.Cmd
	out screen
}

func startShard(t *testing.T, args ...string) *shard {
	self, _ := os.Executable()
	s := &shard{Cmd: exec.CommandContext(t.Context(), self, "-test.run=^TestShardProcess$")}
	s.Env, s.Stdout, s.Stderr = append(os.Environ(), "REPRISE_TEST_SHARD="+strings.Join(args, "\n")), &s.out, &s.out
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *shard) end() (status int, output string) {
	s.Wait()
	return s.ProcessState.ExitCode(), s.out.String()
}

func findFreeAddress(t *testing.T) string {
	listener := nettest.Listen(t)
	defer listener.Close()
	return listener.Addr().String()
}

// startServer runs a program until the test ends, and returns once it has reported that it is ready.
func startServer(t *testing.T, ready, program string, args ...string) {
	var out screen
	server := exec.CommandContext(t.Context(), testenv.RequireProgram(t, program), args...)
	server.Stdout, server.Stderr = &out, &out
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Wait() })
	nettest.WaitUntil(t, program, func() bool { return strings.Contains(out.String(), ready) })
}

func startRedis(t *testing.T) string {
	address := findFreeAddress(t)
	startServer(t, "Ready to accept", "redis-server", "--bind", "127.0.0.1", "--port", strings.TrimPrefix(address, "127.0.0.1:"), "--save", "")
	return address
}

func TestShards(t *testing.T) {
	s := startOrderServer(t)
	redis := startRedis(t)
	start := func(flags string, numbers ...int) (shards []*shard) {
		for _, n := range numbers {
			shards = append(shards, startShard(t, strings.Fields(fmt.Sprintf("replay %s --json --redis %s --shard %d/3", flags, redis, n))...))
		}
		return shards
	}
	formatTotals := func(r *report.Report) string {
		return fmt.Sprint(r.Passed, r.Requests, r.Failed, r.Iterations, r.Latency.Count, r.Sent, r.Received, r.Steps[1].Passed, r.Failures[0].Count)
	}
	// The same run twice, counted from 1 and from 0.
	for i, flags := range []string{"--users 7 --iterations 100", "--rate 200 --duration 500ms --users 100"} {
		flags = "order.yaml broken.yaml --weights 4,1 --threshold errors<25% " + flags
		alone := parseResult(t, expectRun(t, 0, "replay --json "+flags))
		s.resetCounts()
		var medians []float64
		for _, shard := range start(flags, 1, 2, 3*i) {
			status, out := shard.end()
			r := parseResult(t, out)
			if medians = append(medians, r.Latency.P50); status != 0 || formatTotals(r) != formatTotals(alone) || len(r.Shards) != 3 || r.Latency.P50 != medians[0] {
				t.Errorf("%s: one process has %s; a shard ends with %d and %s\n%s", flags, formatTotals(alone), status, formatTotals(r), out)
			}
		}
		if distinct, all := s.resetCounts(); distinct != 80 || all != 80 {
			t.Errorf("%s: %d orders from %d accounts", flags, all, distinct)
		}
	}

	expectMissing := func(shards []*shard, expected string) {
		t.Helper()
		for _, shard := range shards {
			if status, out := shard.end(); status != 1 || !strings.Contains(strings.Join(parseResult(t, out).Problems, ";"), expected) {
				t.Errorf("exit %d, and expected %q:\n%s", status, expected, out)
			}
		}
	}
	expectMissing(start("order.yaml --shard-wait 1s", 1, 3), "shard 2/3 did not join")
	if _, all := s.resetCounts(); all > 0 {
		t.Errorf("%d orders, though the test did not start", all)
	}

	shards := start("order.yaml --rate 30 --duration 3s --shard-wait 8s", 1, 2, 3)
	nettest.WaitUntil(t, "the first order", func() bool { _, all := s.resetCounts(); return all > 0 })
	shards[0].Process.Kill()
	shards[0].end()
	expectMissing(shards[1:], "shard 1/3 stopped responding")
}

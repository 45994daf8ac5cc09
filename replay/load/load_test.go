package load

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/report"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// These tests use synctest's clock and in-memory pipes, so their times are exact and they never sleep.

const (
	asJSON    = "\nContent-Type: application/json\n\n"
	liveToken = "Lv7mQ2xK9pT4wZ8rB3nC6yH1"
)

// A shopServer returns a token and accepts an order with it. Each response takes 10 ms plus the time
// that getStatus blocks.
type shopServer struct {
	orders, dials atomic.Int64
	getStatus     func(path string) (status int)
	dialError     error
}

func (s *shopServer) dial(context.Context, string, string) (net.Conn, error) {
	if s.dials.Add(1); s.dialError != nil {
		time.Sleep(time.Millisecond)
		return nil, s.dialError
	}
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		for in := bufio.NewReader(server); ; {
			r, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			io.Copy(io.Discard, r.Body)
			status, body := 0, `{"token":"`+liveToken+`"}`
			if s.getStatus != nil {
				status = s.getStatus(r.URL.Path)
			}
			time.Sleep(10 * time.Millisecond)
			if status != 0 {
				body = `{"error":"<script>alert(1)</script>","seen":"` + r.Header.Get("Authorization") + `"}`
			} else if r.Header.Get("Authorization") == "Bearer "+liveToken {
				s.orders.Add(1)
				body = `{"state":"PAID"}`
			}
			fmt.Fprintf(server, "HTTP/1.1 %d X\r\nSet-Cookie: sid=livecookie\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", cmp.Or(status, 200), len(body), body)
		}
	}()
	return instantProbeConn{client}, nil
}

// An instantProbeConn makes the transport's check of an idle connection take no time, as it does on a socket.
type instantProbeConn struct{ net.Conn }

func (c instantProbeConn) SetReadDeadline(deadline time.Time) error {
	if !deadline.IsZero() && time.Until(deadline) <= time.Millisecond {
		deadline = time.Now()
	}
	return c.Conn.SetReadDeadline(deadline)
}

func (s *shopServer) compileScenario(t *testing.T, name string, think time.Duration) Scenario {
	const token = "Zq8vN2xL5tR7wY1bK4mP9cH3"
	recording := traffic.Session(
		traffic.HTTP("GET /token", "200"+asJSON+`{"token":"`+token+`"}`),
		traffic.HTTP("GET /order\nAuthorization: Bearer "+token+"\nContent-Length: 28"+asJSON+`{"password":"open sesame 1"}`, "200"+asJSON+`{"state":"PAID"}`),
	)
	recording.Name, recording.Exchanges[0].Name, recording.Exchanges[1].Name = name, "GET /token", "GET /order"
	recording.Marks = []session.Mark{{At: traffic.Start, Kind: session.StepMark, Text: "checkout"}}
	plan, err := replay.FromSession(recording, replay.Options{
		Targets: []string{"http://127.0.0.1:1"}, Load: true, Think: &scenario.Think{Min: think, Max: think}, Upstream: proxy.Upstream{DialContext: s.dial},
	})
	if err != nil {
		t.Fatal(err)
	}
	return Scenario{Plan: plan}
}

// runTest runs a test against the shop, and each of concurrently in its own goroutine.
func (s *shopServer) runTest(t *testing.T, c Config, concurrently ...func(*Test, context.CancelFunc)) (r *report.Report) {
	t.Helper()
	if c.Scenarios == nil {
		c.Scenarios = []Scenario{s.compileScenario(t, "shop", 0)}
	}
	synctest.Test(t, func(t *testing.T) {
		test, err := New(c)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, f := range concurrently {
			go f(test, cancel)
		}
		if r, err = test.Run(ctx); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour) // lets the shop's handlers finish
	})
	return r
}

func expectReport(t *testing.T, r *report.Report, isTrue bool, phrases ...string) {
	t.Helper()
	var text strings.Builder
	r.WriteText(&text)
	for _, phrase := range phrases {
		isTrue = isTrue && strings.Contains(text.String(), phrase)
	}
	if !isTrue {
		t.Errorf("expected %q and other metrics than these:\n%s", phrases, &text)
	}
}

func TestIterationsAreSharedAndConnectionsKept(t *testing.T) {
	var s shopServer
	r := s.runTest(t, Config{Profile: Profile{Users: 4, Iterations: 10}})
	expectReport(t, r, r.Passed && r.Requests == 20 && r.Iterations.Passed == 10 && s.orders.Load() == 10 && r.PeakUsers == 4 && s.dials.Load() == 4 && r.Groups[0].Latency.P50 == 20)
	expectReport(t, r, r.Latency == report.Latency{Count: 20, Min: 10, Mean: 10, P50: 10, P90: 10, P95: 10, P99: 10, P999: 10, Max: 10})
	r = s.runTest(t, Config{Profile: Profile{Users: 3, Ramp: 3 * sec}})
	expectReport(t, r, r.Iterations.Passed == 3 && r.PeakUsers == 1)
}

func TestRunningIterationsFinishWithinTheGrace(t *testing.T) {
	var s shopServer
	c := Config{Scenarios: []Scenario{s.compileScenario(t, "shop", 2*sec)}, Profile: Profile{Users: 5, Duration: sec}}
	r := s.runTest(t, c)
	expectReport(t, r, r.Passed && r.Iterations.Passed == 5 && s.orders.Load() == 5 && r.Iterations.Latency.Max == 20 && r.Groups[0].Latency.Max == 20)

	c.Scenarios, c.Grace = []Scenario{s.compileScenario(t, "shop", time.Hour)}, 3*sec
	r = s.runTest(t, c)
	expectReport(t, r, r.Iterations == report.Iterations{Interrupted: 5} && r.Millis == 4000 && !r.Passed, "--grace", "no iteration finished")

	c.Profile = Profile{Users: 5, Iterations: 5} // without a duration, there is no grace period
	c.Scenarios = []Scenario{s.compileScenario(t, "shop", 5*sec)}
	r = s.runTest(t, c)
	expectReport(t, r, r.Iterations.Passed == 5)
}

func TestStagesRaiseAndLowerTheUsers(t *testing.T) {
	var s shopServer
	var users []int
	r := s.runTest(t, Config{
		Profile:  Profile{Stages: []Stage{{0, 6, 0}, {3 * sec / 2, 6, 0}, {0, 2, 0}, {2 * sec, 2, 0}, {0, 4, 0}, {sec / 2, 4, 0}}},
		Progress: func(s Snapshot) { users = append(users, s.Recent.Users) },
	})
	expectReport(t, r, fmt.Sprint(users[:4]) == "[6 6 2 4]" && r.Iterations.Passed == s.orders.Load() && r.Failed == 0)
}

// stall blocks every response during the third second.
func (s *shopServer) stall() {
	s.getStatus = func(string) int {
		if since := time.Since(time.Now().Truncate(time.Hour)); since >= 2*sec && since < 3*sec {
			time.Sleep(3*sec - since)
		}
		return 0
	}
}

func TestStallShowsInTheOpenModel(t *testing.T) {
	var s shopServer
	s.stall()
	r := s.runTest(t, Config{Profile: Profile{Users: 1, Duration: 5 * sec}})
	expectReport(t, r, r.Latency.P99 < 11 && r.Latency.Max > 1000) // a closed model sends nothing meanwhile, so only one request sees it
	for _, users := range []int{0, 4} {
		r = s.runTest(t, Config{Profile: Profile{Rate: 50, Users: users, Duration: 5 * sec}})
		expectReport(t, r, r.Latency.P99 > 850 && r.Groups[0].Latency.P99 > 900 && r.Iterations.Latency.P99 > 900 && r.Iterations.Passed == 250 && r.Millis == 5000)
	}
}

func TestStartsWithoutAUserAreDropped(t *testing.T) {
	var s shopServer
	r := s.runTest(t, Config{Profile: Profile{Rate: 100, Users: 1, Duration: 15 * sec}, Thresholds: []string{"dropped == 0"}})
	it := r.Iterations
	expectReport(t, r, !r.Passed && it.Passed+it.Dropped == 1500 && it.Passed >= 750 && it.Passed < 760 && it.Latency.Max < 5100 && it.Latency.P95 > 4900, "rate was not reached")
}

func TestWeightsAndShardsAddUp(t *testing.T) {
	var s shopServer
	mix := []Scenario{s.compileScenario(t, "browse", 0), s.compileScenario(t, "buy", 0)}
	mix[0].Weight = 3
	for _, p := range []Profile{{Users: 7, Iterations: 40}, {Users: 2, Iterations: 40}, {Rate: 20, Duration: 2 * sec}, {Rate: 20, Iterations: 40}} {
		var counts [2]int64
		for i := range 3 {
			r := s.runTest(t, Config{Scenarios: mix, Profile: p, Shard: Shard{Index: i, Of: 3}})
			counts[0], counts[1] = counts[0]+r.Scenarios[0].Passed, counts[1]+r.Scenarios[1].Passed
			expectReport(t, r, r.Passed)
		}
		if counts != [2]int64{30, 10} {
			t.Errorf("%v: %v", p, counts)
		}
	}
}

func TestPauseStopsTheClock(t *testing.T) {
	for _, p := range []Profile{{Rate: 50, Duration: 2 * sec}, {Users: 1, Duration: 2*sec - time.Millisecond}} {
		var s shopServer
		r := s.runTest(t, Config{Profile: p}, func(test *Test, _ context.CancelFunc) {
			time.Sleep(sec / 2)
			test.Pause()
			time.Sleep(3 * sec)
			test.Resume()
		})
		expectReport(t, r, r.Iterations.Passed >= 100 && r.Iterations.Passed <= 101 && r.Timeline[1].Steps+r.Timeline[2].Steps == 0 && r.Latency.Max == 10 && r.Millis > 4990)
		expectReport(t, r, r.PausedMillis == 3000 && r.PerSecond > 99 && r.PerSecond < 102, "paused for 3 s")
	}
}

func TestStopAndInterruption(t *testing.T) {
	for _, p := range []Profile{{Users: 2, Duration: time.Minute}, {Rate: 100, Duration: time.Minute}} {
		var s shopServer
		r := s.runTest(t, Config{Profile: p}, func(test *Test, _ context.CancelFunc) { time.Sleep(1005 * time.Millisecond); test.Stop() })
		expectReport(t, r, r.Passed && r.Iterations.Passed == s.orders.Load() && r.Millis == 1020 && r.Stopped, "stopped early")
		r = s.runTest(t, Config{Profile: p}, func(_ *Test, cancel context.CancelFunc) { time.Sleep(1005 * time.Millisecond); cancel() })
		expectReport(t, r, !r.Passed && r.Iterations.Passed >= 99 && r.Failed == 0 && r.Millis == 1005, "INTERRUPTED")
	}
}

func TestFailuresAndThresholds(t *testing.T) {
	var s shopServer
	var n atomic.Int64
	s.getStatus = func(path string) int {
		if path == "/order" && n.Add(1)%10 == 0 {
			time.Sleep(sec)
			return 503
		}
		return 0
	}
	c := Config{Scenarios: []Scenario{s.compileScenario(t, "shop", 0)}, Profile: Profile{Users: 2, Iterations: 50}}
	r := s.runTest(t, c)
	expectReport(t, r, r.Failed == 5 && r.ErrorRate == 0.1 && r.Latency.Max == 10 && r.Steps[1].FailedLatency.Min == 1010 && r.Groups[0].Failed == 5 &&
		len(r.Failures) == 1 && len(r.Failures[0].Samples) == samplesPerCause, "5 × status 503", "5 of 50 iterations failed")

	var page, junit strings.Builder
	text, _ := json.Marshal(r)
	r.WriteHTML(&page)
	r.WriteJUnit(&junit)
	for _, secret := range []string{liveToken, "Zq8vN2xL5tR7", "sesame", "livecookie", "<script"} {
		if strings.Contains(string(text)+page.String()+junit.String(), secret) {
			t.Errorf("%q is in a report: %s", secret, text)
		}
	}
	expectReport(t, r, strings.Contains(page.String(), "&lt;script&gt;alert(1)") && strings.Contains(junit.String(), "5 of 50 failed"))

	for thresholds, passes := range map[string]bool{
		"errors < 11%": true, "Error rate <= 0.1": true, "errors < 10%": false, "p95 < 1s": false,
		"checkout: errors < 20%": true, "get /order: errors < 20%": true, "GET /token: errors < 20%": false,
		"errors<50%;p(99.9) ≤ 10 ms;iteration: max == 20ms;checkout: median > 19ms;2 GET /order: avg < 11ms;rps > 60/m": true,
		"errors<50%;checkout: p95 < 20ms": false,
	} {
		c.Thresholds = strings.Split(thresholds, ";")
		r := s.runTest(t, c)
		expectReport(t, r, r.Passed == passes, c.Thresholds...)
	}
	for threshold, phrases := range map[string]string{
		"p95": "such as p95 < 300ms", "p95 < 300": "with a unit", "p101 < 1s": "unknown metric", "errors < 5": "such as 1%", "chekout: p95 < 1s": `did you mean "checkout"`,
	} {
		c.Thresholds = []string{threshold}
		if _, err := New(c); err == nil || !strings.Contains(err.Error(), phrases) {
			t.Errorf("%s: %v", threshold, err)
		}
	}
}

func TestResourceExhaustionNamesTheRemedy(t *testing.T) {
	for errno, remedy := range map[syscall.Errno]string{syscall.EMFILE: "ulimit -n", syscall.EADDRNOTAVAIL: "ip_local_port_range"} {
		s := shopServer{dialError: &net.OpError{Op: "dial", Err: os.NewSyscallError("socket", errno)}}
		r := s.runTest(t, Config{Profile: Profile{Iterations: 2}, Thresholds: []string{"p95 < 1s"}})
		expectReport(t, r, !r.Passed, remedy, "nothing to measure")
	}
}

func TestUnfinishedRequestIsAFailure(t *testing.T) {
	var s shopServer
	var orderCount atomic.Int64
	s.getStatus = func(path string) int {
		if path == "/order" && orderCount.Add(1) == 5 {
			time.Sleep(20 * sec)
		}
		return 0
	}
	r := s.runTest(t, Config{Profile: Profile{Users: 2, Duration: sec}, Grace: sec})
	expectReport(t, r, !r.Passed && r.Iterations.Passed > 40 && r.Iterations.Failed == 1 && r.Steps[1].Failed == 1, "no response before the end of the test")
}

func TestMostlyDroppedIterationsFailTheTest(t *testing.T) {
	var s shopServer
	config := Config{Profile: Profile{Rate: 500, Users: 1, Duration: 2 * sec}}
	r := s.runTest(t, config)
	expectReport(t, r, !r.Passed, "the requested load was not applied")
	config.Thresholds = []string{"dropped < 1000"}
	r = s.runTest(t, config)
	expectReport(t, r, r.Passed)
}

func TestScenariosWithOneNameAreNumbered(t *testing.T) {
	var s shopServer
	r := s.runTest(t, Config{Scenarios: []Scenario{s.compileScenario(t, "shop", 0), s.compileScenario(t, "shop", 0)}, Profile: Profile{Iterations: 2}})
	expectReport(t, r, r.Passed, "shop: 1 GET /token", "shop (2): 1 GET /token")
}

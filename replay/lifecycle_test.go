package replay

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/google/uuid"
)

const oncePerUser = "changes: [{exchange: 1, phase: login}, {exchange: 5, phase: logout}]"

// newOrderFixture returns a login, a write, two overlapping reads and a logout.
func newOrderFixture() *fixture {
	const authorization = "\nAuthorization: Bearer " + recordedToken
	var f fixture
	f.addExchange(0, 5, "POST /login\n\n"+`{"password":"sunflower42"}`, "200\n\n"+`{"token":"`+recordedToken+`"}`)
	f.addExchange(10, 15, "POST /orders"+authorization, "200")
	f.addExchange(20, 40, "GET /orders"+authorization, "200")
	f.addExchange(25, 45, "GET /account"+authorization, "200")
	f.addExchange(50, 55, "POST /logout"+authorization, "200")
	return &f
}

// A tokenServer issues bearer tokens that expire after a number of requests.
type tokenServer struct {
	tokenLifetime int
	mu            sync.Mutex
	remaining     map[string]int
	counts        map[string]int // of processed requests, by method and path
}

func (s *tokenServer) start(t *testing.T) Options {
	s.remaining, s.counts = map[string]int{}, map[string]int{}
	options := newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch {
		case r.URL.Path == "/login":
			token = uuid.NewString()
			s.remaining[token] = s.tokenLifetime
			writeBody(w, `{"token":"`+token+`"}`)
		case s.remaining[token] == 0:
			w.WriteHeader(http.StatusUnauthorized)
			return
		default:
			s.remaining[token]--
		}
		s.counts[r.Method+" "+r.URL.Path]++
	}))
	options.Load = true
	return options
}

func (s *tokenServer) getCount(request string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[request]
}

func expectIterationsPass(t *testing.T, user *User, count int) {
	t.Helper()
	for i := range count {
		if iteration := user.Iterate(t.Context()); iteration.Outcome != Passed {
			t.Errorf("iteration %d %v: %v", i+1, iteration.Outcome, iteration.Failure)
			return
		}
	}
}

func TestLoginAndLogoutRunOncePerUser(t *testing.T) {
	server := &tokenServer{tokenLifetime: 1000}
	user := newUser(t, compileScenario(t, newOrderFixture(), oncePerUser, server.start(t)), Hooks{})
	expectIterationsPass(t, user, 5)
	user.Close()
	if actual := fmt.Sprint(server.getCount("POST /login"), server.getCount("POST /orders"), server.getCount("POST /logout")); actual != "1 5 1" {
		t.Errorf("logins, orders and logouts: actual %s, expected 1 5 1", actual)
	}
}

func TestUsersOutliveTheirTokens(t *testing.T) {
	const userCount, iterationCount = 4, 20
	// 7 is coprime with the 3 requests of an iteration, so the token expires at every step.
	server := &tokenServer{tokenLifetime: 7}
	run, err := compileScenario(t, newOrderFixture(), oncePerUser, server.start(t)).Start(t.Context(), DataPartition{})
	if err != nil {
		t.Fatal(err)
	}
	defer run.Close()
	var users sync.WaitGroup
	for number := range userCount {
		users.Go(func() {
			user := run.NewUser(number, Hooks{})
			defer user.Close()
			expectIterationsPass(t, user, iterationCount)
		})
	}
	users.Wait()
	for _, request := range []string{"POST /orders", "GET /orders", "GET /account"} {
		if count := server.getCount(request); count != userCount*iterationCount {
			t.Errorf("%s was processed %d times, expected %d", request, count, userCount*iterationCount)
		}
	}
	if count := server.getCount("POST /login"); count != userCount*9 {
		t.Errorf("%d logins, expected %d", count, userCount*9)
	}
}

func TestSessionIsRenewedAtMostOncePerRequest(t *testing.T) {
	server := &tokenServer{tokenLifetime: 0}
	options := server.start(t)
	iteration := newUser(t, compileScenario(t, newOrderFixture(), oncePerUser, options), Hooks{}).Iterate(t.Context())
	if iteration.Outcome != Failed || server.getCount("POST /login") != 2 {
		t.Errorf("the iteration %v after %d logins, expected a failure after 2", iteration.Outcome, server.getCount("POST /login"))
	}
	server = &tokenServer{tokenLifetime: 1}
	options = server.start(t)
	options.Load = false
	expectFailure(t, compileScenario(t, newOrderFixture(), oncePerUser, options), "401")
}

func TestSessionLifetimeRepeatsTheLogin(t *testing.T) {
	server := &tokenServer{tokenLifetime: 1000}
	expectIterationsPass(t, newUser(t, compileScenario(t, newOrderFixture(), oncePerUser+"\nsessionLifetime: 1ns", server.start(t)), Hooks{}), 3)
	if count := server.getCount("POST /login"); count != 3 {
		t.Errorf("%d logins, expected 3", count)
	}
}

func TestCookieSessionAfterFailureAndExpiry(t *testing.T) {
	var f fixture
	f.appendExchange("POST /login", "200\nSet-Cookie: sid=recorded")
	f.appendExchange("GET /account\nCookie: sid=recorded", "200")
	for _, c := range []struct {
		change         string
		secondStatus   int
		expected       string
		expectedLogins int32
	}{
		{"phase: login", http.StatusInternalServerError, "passed failed passed", 2},
		{"if: iteration == 1", http.StatusInternalServerError, "passed failed passed", 1},
		{"phase: login", http.StatusFound, "passed passed passed", 2},
	} {
		var loginCount, requestCount atomic.Int32
		options := newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/login" && r.Header.Get("Cookie") == "":
				w.Header().Set("Set-Cookie", fmt.Sprint("sid=", loginCount.Add(1)))
			case r.Header.Get("Cookie") != fmt.Sprint("sid=", loginCount.Load()) || r.URL.Path == "/login":
				w.WriteHeader(http.StatusBadRequest)
			case requestCount.Add(1) == 2:
				w.Header().Set("Location", "/login?next=/account")
				w.WriteHeader(c.secondStatus)
			}
		}))
		user := newUser(t, compileScenario(t, &f, "changes: [{exchange: 1, "+c.change+"}]", options), Hooks{})
		actual := fmt.Sprint(user.Iterate(t.Context()).Outcome, user.Iterate(t.Context()).Outcome, user.Iterate(t.Context()).Outcome)
		if actual != c.expected || loginCount.Load() != c.expectedLogins {
			t.Errorf("%s, status %d: actual %s with %d logins, expected %s with %d", c.change, c.secondStatus, actual, loginCount.Load(), c.expected, c.expectedLogins)
		}
	}
}

func TestWebSocketOfTheLoginStaysOpen(t *testing.T) {
	var f fixture
	f.addWebSocket(0, 100, "/", `10 > {"op":"login"}`, `20 < {"op":"welcome"}`, `30 > {"op":"buy","id":1}`, `40 < {"op":"sold","id":1}`)
	var received requestLog
	live := startWebSocketServer(t, func(c serverConn) {
		received.addLine(c.readMessage())
		c.writeMessages(`{"op":"welcome"}`)
		for range 2 {
			if message := c.readMessage(); message != "" {
				received.addLine(message)
				c.writeMessages(`{"op":"sold","id":1}`)
			}
		}
		c.Close(websocket.StatusNormalClosure, "")
	})
	user := newUser(t, compileScenario(t, &f, "pacing: 300ms\nchanges: [{exchange: 1, send: 1, phase: login}]", newOptions(live)), Hooks{})
	expectIterationsPass(t, user, 2)
	user.AwaitPacing(t.Context()) // the user sees the server's close meanwhile
	expectIterationsPass(t, user, 1)
	const login, buy = `{"op":"login"}`, `{"op":"buy","id":1}`
	received.expectLines(t, login, buy, buy, login, buy)
}

func writeScenarioFiles(t *testing.T, files map[string]string) (directory string) {
	directory = t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return directory
}

func TestLifecycleFiles(t *testing.T) {
	var received requestLog
	var failingPath atomic.Value
	failingPath.Store("")
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received.addLine(r.URL.Path, string(body)+r.Header.Get("Cookie"))
		switch r.URL.Path {
		case failingPath.Load():
			w.WriteHeader(http.StatusInternalServerError)
		case "/shops":
			writeBody(w, `{"id":"s7"}`)
		case "/login":
			w.Header().Set("Set-Cookie", "sid=live")
			writeBody(w, `{"token":"t9"}`)
		}
	})
	directory := writeScenarioFiles(t, map[string]string{
		"seed.yaml":    `steps: [{request: POST /shops, extract: {shop: response/body/id}}]`,
		"login.yaml":   `steps: [{request: {url: /login, body: "{{ account }}@{{ shop }}"}, extract: {token: response/body/token}}]`,
		"logout.yaml":  `steps: [{request: "POST /logout/{{ token }}"}]`,
		"cleanup.yaml": `steps: [{request: "DELETE /shops/{{ shop }}"}]`,
		"buy.yaml": `{setup: seed.yaml, login: login.yaml, logout: logout.yaml, teardown: cleanup.yaml, vars: {account: "buyer{{ user }}"},
  steps: [{request: "POST http://shop.test/buy/{{ shop }}/{{ token }}"}]}`,
	})
	plan, err := Open(filepath.Join(directory, "buy.yaml"), newOptions(live))
	if err != nil {
		t.Fatal(err)
	}
	const login, buy, logout = "/login buyer1@s7", "/buy/s7/t9 sid=live", "/logout/t9 sid=live"
	if transcript := formatTranscript(expectPass(t, plan)); !strings.Contains(transcript, "teardown: DELETE") {
		t.Errorf("the teardown is not reported:\n%s", transcript)
	}
	received.expectLines(t, "/shops", login, buy, logout, "/shops/s7")

	run, err := plan.Start(t.Context(), DataPartition{})
	if err != nil {
		t.Fatal(err)
	}
	for number := range 2 {
		user := run.NewUser(number, Hooks{})
		expectIterationsPass(t, user, 2)
		user.Close()
	}
	run.Close()
	received.expectLines(t, "/shops", login, buy, buy, logout, "/login buyer2@s7", buy, buy, logout, "/shops/s7")

	for path, expected := range map[string][]string{
		"/shops":     {"/shops"},
		"/login":     {"/shops", login, "/shops/s7"},
		"/buy/s7/t9": {"/shops", login, buy, logout, "/shops/s7"},
		"/shops/s7":  {"/shops", login, buy, logout, "/shops/s7"},
	} {
		failingPath.Store(path)
		expectFailure(t, plan, "500")
		received.expectLines(t, expected...)
	}
}

func TestLoginWithoutUniqueDataExhaustsTheUser(t *testing.T) {
	directory := writeScenarioFiles(t, map[string]string{
		"accounts.csv": "name\nbuyer1\n",
		"login.yaml":   `{data: {account: {csv: accounts.csv, per: unique}}, steps: [{request: "POST /login/{{ account.name }}"}]}`,
		"test.yaml":    `{login: login.yaml, sessionLifetime: 1ns, steps: [{request: "http://shop.test/"}]}`,
	})
	plan, err := Open(filepath.Join(directory, "test.yaml"), newOptions(startServer(t, func(http.ResponseWriter, *http.Request) {})))
	if err != nil {
		t.Fatal(err)
	}
	user := newUser(t, plan, Hooks{})
	if actual := fmt.Sprint(user.Iterate(t.Context()).Outcome, user.Iterate(t.Context()).Outcome); actual != "passed exhausted" {
		t.Errorf("actual %s, expected passed exhausted", actual)
	}
}

func TestLifecycleErrors(t *testing.T) {
	const steps = "\nsteps: [{request: http://127.0.0.1:1/}]"
	for scenario, expected := range map[string]string{
		"login: absent.yaml" + steps:                            "login: ",
		"login: test.yaml" + steps:                              "cannot have these keys itself",
		"pacing: recorded" + steps:                              "invalid pacing",
		"steps: [{request: http://127.0.0.1:1/, phase: login}]": "no step is left for the iterations",
		"steps: [{request: http://127.0.0.1:1/, phase: once}]":  "expected login or logout",
	} {
		_, err := Open(filepath.Join(writeScenarioFiles(t, map[string]string{"test.yaml": scenario}), "test.yaml"), Options{})
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: actual %v, expected %q", scenario, err, expected)
		}
	}
}

func TestPacingDelaysTheNextIteration(t *testing.T) {
	steps := `steps: [{request: "` + startServer(t, func(http.ResponseWriter, *http.Request) {}) + `"}]`
	user := newUser(t, compileScenario(t, nil, "pacing: 100ms\n"+steps, Options{}), Hooks{})
	first := user.Iterate(t.Context())
	user.AwaitPacing(t.Context())
	if interval := user.Iterate(t.Context()).Start.Sub(first.Start); interval < 100*time.Millisecond {
		t.Errorf("the iterations started %v apart, expected at least 100ms", interval)
	}

	user = newUser(t, compileScenario(t, nil, "pacing: 1h\n"+steps, Options{}), Hooks{})
	expectIterationsPass(t, user, 1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	user.AwaitPacing(ctx)
	expectIterationsPass(t, user, 1)
}

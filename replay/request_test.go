package replay

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

const recordedToken = "Zq81hLx0Pa7Tt3Vb9Km2"

// A requestLog records what a server received.
type requestLog struct {
	mu    sync.Mutex
	lines []string
}

func (l *requestLog) addLine(parts ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, strings.TrimSpace(fmt.Sprintln(parts...)))
}

func (l *requestLog) expectLines(t testing.TB, lines ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.lines, lines) {
		t.Fatalf("the server received %q, expected %q", l.lines, lines)
	}
	l.lines = nil
}

func TestRequestIsSentAsRecorded(t *testing.T) {
	var f fixture
	f.appendExchange("GET /files/a%2Fb/100%?b=1;2&a=3\nX-Build-JNLP-Port: 1\naccept-encoding: gzip, dcb, br\ncookie: a=1\ncookie: b=2\nReferer: http://shop.test/", "204")
	headers := make(chan string, 1)
	address := nettest.Serve(t, nettest.Listen(t), func(p nettest.Conn) {
		rawHeaders, _ := p.ReadFullRequest()
		headers <- rawHeaders.Raw()
		p.WriteString("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n")
	})
	summary := expectPass(t, f.compilePlan(t, newOptions("http://"+address)))
	expected := "GET /files/a%2Fb/100%?b=1;2&a=3 HTTP/1.1\r\nHost: " + address + "\r\nX-Build-JNLP-Port: 1\r\naccept-encoding: gzip, br\r\n" +
		"cookie: a=1; b=2\r\nReferer: http://" + address + "/\r\nX-Correlation-ID: " + summary.Steps[0].ID + "\r\n\r\n"
	if actual := <-headers; actual != expected || uuid.Validate(summary.Steps[0].ID) != nil {
		t.Fatalf("actual   %q\nexpected %q", actual, expected)
	}
}

func TestValueInTheMiddleOfThreeRedirects(t *testing.T) {
	var f fixture
	f.appendExchange("GET /a", "302\nLocation: /b")
	f.appendExchange("GET /b", "302\nLocation: /c\nX-Ticket: "+recordedToken)
	f.appendExchange("GET /c", "302\nLocation: /d")
	f.appendExchange("POST /d\n\n"+`{"ticket":"`+recordedToken+`"}`, "200\n\n"+`{"ok":true}`)
	var received requestLog
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if received.addLine(r.URL.Path, string(body)); r.URL.Path == "/d" {
			writeBody(w, `{"ok":true}`)
			return
		}
		if r.URL.Path == "/b" {
			w.Header().Set("X-Ticket", "a-much-longer-ticket-81hLx0Pa7Tt3")
		}
		http.Redirect(w, r, "/"+string(r.URL.Path[1]+1), http.StatusFound)
	})
	expectPass(t, f.compilePlan(t, newOptions(live)))
	received.expectLines(t, "/a", "/b", "/c", `/d {"ticket":"a-much-longer-ticket-81hLx0Pa7Tt3"}`)
}

func TestRedirectThatCorrectsAHashIsFollowed(t *testing.T) {
	for location, isFollowed := range map[string]bool{
		"/notes?page=2&_h=9zq4k": true, "/notes?page=1&_h=1wtp7": false, "/login?page=2&_h=9zq4k": false,
		"/notes?page=2&_h=9zq4k&all=1": false, "http://other.test/notes?page=2&_h=9zq4k": false,
	} {
		var f fixture
		f.appendExchange("GET /notes?page=2&_h=1wtp7", "200\n\n"+`{"notes":[1]}`)
		var received requestLog
		plan := f.compilePlan(t, newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
			if received.addLine(r.RequestURI); r.RequestURI == location {
				writeBody(w, `{"notes":[2]}`)
				return
			}
			http.Redirect(w, r, location, http.StatusTemporaryRedirect)
		})))
		if isFollowed {
			expectPass(t, plan)
			received.expectLines(t, "/notes?page=2&_h=1wtp7", location)
		} else {
			expectFailure(t, plan, "307")
			received.expectLines(t, "/notes?page=2&_h=1wtp7")
		}
	}
}

func TestIDThatAWriteSendsIsNotComparedWithTheRecording(t *testing.T) {
	var f fixture
	f.appendExchange("POST /vurns\n\n"+`{"fren":"Jarnu"}`, "201\n\n"+`{"vurn":8,"fren":"Jarnu"}`)
	f.appendExchange("PATCH /vurn/8\n\n"+`{"jeb":25}`, "200\n\n"+`{"vurn":8,"fren":"Jarnu"}`)
	var received requestLog
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if received.addLine(r.URL.Path); r.Method == http.MethodPost {
			w.WriteHeader(http.StatusCreated)
		}
		io.WriteString(w, `{"vurn":16,"fren":"Jarnu"}`)
	})
	expectPass(t, f.compilePlan(t, newOptions(live)))
	received.expectLines(t, "/vurns", "/vurn/16")
}

func TestMissingValueStopsBeforeSending(t *testing.T) {
	var f fixture
	f.appendExchange("GET /form", "200\nX-Ticket: "+recordedToken)
	f.appendExchange("DELETE /things/"+recordedToken, "204")
	var received requestLog
	options := newOptions(startServer(t, func(_ http.ResponseWriter, r *http.Request) { received.addLine(r.Method) }))
	options.KeepGoing = true
	summary := expectFailure(t, f.compilePlan(t, options), "was not found", "response/header/x-ticket of step 1")
	if received.expectLines(t, "GET"); summary.Requests != 1 {
		t.Fatalf("%d requests", summary.Requests)
	}
}

func TestCookies(t *testing.T) {
	var f fixture
	f.appendExchange("GET /\nCookie: old=1", "200\nSet-Cookie: sid=recorded; Domain=shop.test; Secure\nSet-Cookie: gone=1")
	f.appendExchange("GET /app\nCookie: old=1; sid=recorded; gone=1; theme=dark", "200")
	f.appendExchange("GET /anonymous", "200")
	f.appendExchange("GET /last\nCookie: old=1; sid=recorded; theme=dark", "200")
	var received requestLog
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch received.addLine(r.Header.Get("Cookie")); r.URL.Path {
		case "/":
			w.Header().Add("Set-Cookie", `sid="live|1"; Domain=shop.test; Secure`)
		case "/app":
			w.Header().Add("Set-Cookie", "old=2")
		}
	})
	expectPass(t, f.compilePlan(t, newOptions(live)))
	received.expectLines(t, "old=1", `sid="live|1"; old=1; theme=dark`, "", `sid="live|1"; old=2; theme=dark`)
}

func TestCookiesPersistUnlessTheFlowNeedsAnEmptyJar(t *testing.T) {
	for _, redirectsKnownUser := range []bool{false, true} {
		var f fixture
		f.appendExchange("GET /", "200\nSet-Cookie: sid=recorded")
		f.appendExchange("POST /order\nCookie: sid=recorded", "200")
		var sessionCount atomic.Int32
		live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
			if _, err := r.Cookie("sid"); err != nil {
				w.Header().Set("Set-Cookie", fmt.Sprint("sid=", sessionCount.Add(1)))
			} else if redirectsKnownUser && r.URL.Path == "/" {
				http.Redirect(w, r, "/home", http.StatusFound)
			}
		})
		u := newUser(t, f.compilePlan(t, newOptions(live)), Hooks{})
		for range 3 {
			if it := u.Iterate(t.Context()); it.Outcome != Passed {
				t.Fatal(it.Failure)
			}
		}
		if expected := map[bool]int32{false: 1, true: 3}[redirectsKnownUser]; sessionCount.Load() != expected {
			t.Errorf("%d sessions, expected %d", sessionCount.Load(), expected)
		}
	}
}

func TestCacheValidatorsAreDroppedWhenTheBodyIsNeeded(t *testing.T) {
	var f fixture
	f.appendExchange("GET /page\nIf-None-Match: \"v1\"", "200\n\n"+`{"token":"`+recordedToken+`"}`)
	f.appendExchange("GET /logo\nIf-None-Match: \"v0\"", "304")
	f.appendExchange("POST /use/"+recordedToken, "204")
	var received requestLog
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch received.addLine(r.URL.Path); {
		case r.Header.Get("If-None-Match") == `"v1"`:
			w.WriteHeader(http.StatusNotModified)
		case r.Method == http.MethodPost:
			w.WriteHeader(http.StatusNoContent)
		default:
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Encoding", "gzip")
			zip := gzip.NewWriter(w)
			zip.Write([]byte(`{"token":"Live0Pa7Tt3Vb9Km2"}`))
			zip.Close()
		}
	})
	expectPass(t, f.compilePlan(t, newOptions(live)))
	received.expectLines(t, "/page", "/logo", "/use/Live0Pa7Tt3Vb9Km2")
}

func TestFirstFailureIsReportedWithoutSecrets(t *testing.T) {
	const password, liveToken = "correct horse 9", "Nw55hLx0Pa7Tt3Vb9Km2aa"
	var f fixture
	f.appendExchange("GET /login", "200\n\n"+`{"csrf":"`+recordedToken+`"}`)
	f.appendExchange("POST /login\n\n"+`{"csrf":"`+recordedToken+`","password":"`+password+`"}`, "200\n\n"+`{"success":true}`)
	f.appendExchange("GET /home", "200")
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			writeBody(w, `{"csrf":"`+liveToken+`"}`)
		} else {
			writeBody(w, `{"error":"`+password+` is wrong for `+liveToken+`"}`)
		}
	})
	summary := expectFailure(t, f.compilePlan(t, newOptions(live)), "step 2, POST /login", "is wrong for", "sent      csrf", "1 step not run")
	var report bytes.Buffer
	if err := summary.WriteJUnit(&report); err != nil {
		t.Fatal(err)
	}
	var junit struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
	}
	if err := xml.Unmarshal(report.Bytes(), &junit); err != nil || junit.Tests != 2 || junit.Failures != 1 {
		t.Fatalf("%v in\n%s", err, &report)
	}
	json.NewEncoder(&report).Encode(summary)
	for _, secret := range []string{password, liveToken, recordedToken} {
		if out := report.String() + formatTranscript(summary); strings.Contains(out, secret) {
			t.Errorf("%q is in\n%s", secret, out)
		}
	}
	if f := summary.Failure; !bytes.Contains(f.LiveEntity.Body, []byte("error")) || !bytes.Contains(f.RecordedEntity.Body, []byte("success")) || f.Request.Method != http.MethodPost {
		t.Fatalf("the samples are wrong: %+v", f)
	}
}

func TestCompileErrors(t *testing.T) {
	var f fixture
	f.appendExchange("GET /", "200")
	f.appendExchange("GET /price", "200").Origin = "https://prices.test"
	f.appendExchange("POST /pay", "200").Origin = "https://pay.test"
	var ntlm fixture
	ntlm.appendExchange("GET /\nAuthorization: NTLM TlRMTVNTUAABAAAA", "200")
	var pluginFixture fixture
	pluginFixture.appendExchange("GET /", "200\n\nhello").Response.Body.Codec = "homemade"
	const liveOrigin = "http://127.0.0.1:1"
	for _, c := range []struct {
		recording *fixture
		options   Options
		expected  string
	}{
		{&f, Options{Targets: []string{liveOrigin}}, "would still write to https://pay.test"},
		{&f, Options{Targets: []string{liveOrigin, "https://pay.test=https://pay.test"}}, ""},
		{&f, Options{Targets: []string{liveOrigin, "https://pay.test=" + liveOrigin}, Load: true}, "https://prices.test is neither"},
		{&f, Options{Load: true}, "http://shop.test is neither"},
		{&f, Options{Targets: []string{"https://typo.test=" + liveOrigin}}, "the recording has no origin https://typo.test"},
		{&f, Options{Targets: []string{"127.0.0.1:1"}}, "invalid origin"},
		{&ntlm, Options{}, "needs credentials"},
		{&pluginFixture, Options{}, "homemade, which is not loaded"},
		{&fixture{}, Options{}, "no traffic"},
	} {
		// Compiling sends nothing.
		if _, err := FromSession(&c.recording.Session, c.options); (err == nil) != (c.expected == "") || !strings.Contains(fmt.Sprint(err), c.expected) {
			t.Errorf("%v: actual %v, expected %q", c.options.Targets, err, c.expected)
		}
	}
}

func TestHTTP2WhereRecordedAndSupported(t *testing.T) {
	ca := nettest.NewCA(t)
	var f fixture
	for _, request := range []string{"POST //a%2Fb?x=%zz\n\nhello", "HEAD /"} {
		x := f.appendExchange(request, "200")
		x.Origin, x.Request.Proto = "https://shop.test", "HTTP/2.0"
	}
	for proto, protocols := range map[string][]string{"HTTP/2.0": {"h2", "http/1.1"}, "HTTP/1.1": {"http/1.1"}} {
		var received requestLog
		options := newOptions(nettest.ServeHTTP(t, nettest.NewTLSConfig(ca, protocols...), func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			received.addLine(r.Proto, r.RequestURI, r.UserAgent()+string(body))
			w.Header().Set("Content-Length", map[string]string{"HEAD": "5", "POST": "0"}[r.Method])
		}))
		expectFailure(t, f.compilePlan(t, options), "--upstream-ca")
		options.Upstream = proxy.Upstream{Roots: ca.Pool()}
		expectPass(t, f.compilePlan(t, options))
		received.expectLines(t, proto+" //a%2Fb?x=%zz hello", proto+" /")
	}
}

func TestOverlappingRequestsOverlapAgain(t *testing.T) {
	var f fixture
	f.addExchange(0, 50, "POST /wait", "200\n\n"+`{"token":"`+recordedToken+`"}`)
	f.addExchange(10, 20, "POST /release", "200")
	f.addExchange(60, 70, "POST /use/"+recordedToken, "200")
	var received requestLog
	released := make(chan struct{})
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/wait":
			<-released
			writeBody(w, `{"token":"Live0Pa7Tt3Vb9Km2"}`)
		case "/release":
			close(released)
		default:
			received.addLine(r.URL.Path)
		}
	})
	expectPass(t, f.compilePlan(t, newOptions(live)))
	received.expectLines(t, "/use/Live0Pa7Tt3Vb9Km2")
}

func TestRecordedFailuresAreIgnored(t *testing.T) {
	var f fixture
	f.addExchange(0, 5, "GET /hangs", "")
	f.addExchange(10, 15, "POST /beacon", "")
	f.addExchange(20, 25, "GET /broken", "").Failure.By = session.Server
	f.addExchange(30, 30_000, "GET /hangs?quietly", "204")
	f.addExchange(40, 45, "POST /work", "200")
	var received requestLog
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/hangs":
			<-r.Context().Done()
		case "/broken":
			panic(http.ErrAbortHandler)
		case "/beacon":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			received.addLine(r.URL.Path)
		}
	})
	options := newOptions(live)
	options.Timeout = time.Hour
	expectPass(t, f.compilePlan(t, options))
	received.expectLines(t, "/work")
}

func TestTimeoutAndInterruption(t *testing.T) {
	var f fixture
	f.appendExchange("GET /", "200")
	requested := make(chan struct{}, 2)
	options := newOptions(startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		requested <- struct{}{}
		<-r.Context().Done()
	}))
	options.Timeout = time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-requested; cancel() }()
	if summary, err := f.compilePlan(t, options).Once(ctx, Hooks{}); err != nil || summary.Outcome != Interrupted || summary.Passed || summary.Failed != 0 {
		t.Fatal(err, formatTranscript(summary))
	}
	options.Timeout = 50 * time.Millisecond
	if summary := expectFailure(t, f.compilePlan(t, options)); summary.Failure.Code != "timeout" {
		t.Fatal(summary.Failure.Code)
	}
}

func TestStaticResources(t *testing.T) {
	var f fixture
	f.appendExchange("GET /", "200")
	f.appendExchange("GET /fresh.png", "200\nContent-Type: image/png")
	f.appendExchange("GET /tagged.png", "200\nContent-Type: image/png")
	for mode, expected := range map[Static]string{FetchStatic: "2 2 0", SkipStatic: "0 0 0", CacheStatic: "1 1 1"} {
		var fresh, tagged, revalidated atomic.Int32
		options := newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/fresh.png":
				fresh.Add(1)
				w.Header().Set("Cache-Control", "public, max-age=3600")
			case r.Header.Get("If-None-Match") == `"1"`:
				revalidated.Add(1)
				w.WriteHeader(http.StatusNotModified)
			case r.URL.Path == "/tagged.png":
				tagged.Add(1)
				w.Header().Set("ETag", `"1"`)
			}
		}))
		options.Static = mode
		u := newUser(t, f.compilePlan(t, options), Hooks{})
		for range 2 {
			if it := u.Iterate(t.Context()); it.Outcome != Passed {
				t.Fatal(it.Failure)
			}
		}
		if actual := fmt.Sprint(fresh.Load(), tagged.Load(), revalidated.Load()); actual != expected {
			t.Errorf("mode %d: fresh, tagged and revalidated are %s, expected %s", mode, actual, expected)
		}
	}
}

func TestThinkTimes(t *testing.T) {
	var f fixture
	f.addExchange(0, 100, "POST /login", "302\nLocation: /home")
	f.addExchange(105, 200, "GET /home", "200")
	f.addExchange(60_200, 60_300, "POST /order", "200")
	for expected, options := range map[string]Options{
		"0s 5ms 2s":    {},
		"0s 5ms 1m0s":  {Load: true},
		"0s 2.5ms 30s": {Think: &scenario.Think{Recorded: true, Scale: 0.5}},
		"3s 0s 3s":     {Think: &scenario.Think{Min: 3 * time.Second, Max: 3 * time.Second}, Load: true},
	} {
		options.Targets = []string{"http://127.0.0.1:1"}
		var pauses []string
		for _, s := range f.compilePlan(t, options).compiled.Steps {
			var d time.Duration
			if s.Think != nil {
				d = s.Think.Pause(s.RecordedPause)
			}
			pauses = append(pauses, d.String())
		}
		if actual := strings.Join(pauses, " "); actual != expected {
			t.Errorf("actual %s, expected %s", actual, expected)
		}
	}
}

func TestPendingWriteIsSentBeforeLaterRequests(t *testing.T) {
	var f fixture
	f.addExchange(0, 5, "GET /warm", "200")
	f.addExchange(10, 500, "POST /slow", "200").Origin = "http://jobs.test"
	f.addExchange(100, 110, "GET /status", "200")
	var dialed atomic.Bool
	var received requestLog
	requested := make(chan struct{})
	jobs := startServer(t, func(http.ResponseWriter, *http.Request) { <-requested })
	options := newOptions(startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/status" {
			received.addLine(dialed.Load())
			close(requested)
		}
	}))
	options.Targets = []string{recordedOrigin + "=" + options.Targets[0], "http://jobs.test=" + jobs}
	options.Upstream.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if strings.HasSuffix(jobs, address) {
			time.Sleep(100 * time.Millisecond)
			dialed.Store(true)
		}
		return nettest.DialLoopback(ctx, network, address)
	}
	expectPass(t, f.compilePlan(t, options))
	received.expectLines(t, "true")
}

func TestRequestThatRacedTheLogoutKeepsItsCookie(t *testing.T) {
	var f fixture
	f.appendExchange("POST /login", "200\nSet-Cookie: sid=recorded")
	f.appendExchange("POST /logout\nCookie: sid=recorded", "200\nSet-Cookie: sid=; Max-Age=0")
	f.appendExchange("PUT /draft\nCookie: sid=recorded", "200")
	f.appendExchange("GET /", "200")
	var received requestLog
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		received.addLine(r.Header.Get("Cookie"))
		if line, ok := map[string]string{"/login": "sid=live", "/logout": "sid=; Max-Age=0"}[r.URL.Path]; ok {
			w.Header().Set("Set-Cookie", line)
		}
	})
	expectPass(t, f.compilePlan(t, newOptions(live)))
	received.expectLines(t, "", "sid=live", "sid=live", "")
}

func TestSlowOverlappingRequestMustComplete(t *testing.T) {
	var f fixture
	f.addExchange(0, 400, "GET /report", "200\n\n"+`{"rows":[]}`)
	f.addExchange(150, 160, "GET /settings", "200")
	options := newOptions(startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/report" {
			<-r.Context().Done()
		}
	}))
	options.Timeout = 500 * time.Millisecond
	if failure := expectFailure(t, f.compilePlan(t, options)).Failure; failure.Code != "timeout" || failure.Name != "GET /report" {
		t.Errorf("actual failure %q of %q, expected a timeout of GET /report", failure.Code, failure.Name)
	}
}

func TestSendRequest(t *testing.T) {
	rawHeaders := make(chan string, 1)
	address := nettest.Serve(t, nettest.Listen(t), func(p nettest.Conn) {
		head, _ := p.ReadFullRequest()
		rawHeaders <- head.Raw()
		p.WriteString("HTTP/1.1 302 Found\r\nlocation: /next\r\nContent-Length: 2\r\n\r\nok")
	})
	request := session.Request{Method: "POST", Target: "/a%2Fb", Header: session.Header{{Name: "x-b", Value: "1"}, {Name: "X-A", Value: "2"}}, Body: session.NewBody([]byte("data"))}
	x, err := SendRequest(t.Context(), "http://"+address, request, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if actual, expected := <-rawHeaders, "POST /a%2Fb HTTP/1.1\r\nHost: "+address+"\r\nx-b: 1\r\nX-A: 2\r\nContent-Length: 4\r\n\r\n"; actual != expected {
		t.Errorf("actual   %q\nexpected %q", actual, expected)
	}
	if response := x.Response; response.Status != http.StatusFound || response.Header[0].Name != "location" || string(response.Body.Data) != "ok" {
		t.Errorf("unexpected response %+v", response)
	}
	request.Header[0].Value = "1\r\nX-Injected: 1"
	if _, err := SendRequest(t.Context(), "http://"+address, request, Options{}); err == nil || !strings.Contains(err.Error(), `invalid header "x-b"`) {
		t.Errorf("a header value with a line break returned %v", err)
	}
}

package replay

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/icholy/digest"
)

func TestRejectedLoginIsSentOnce(t *testing.T) {
	var f fixture
	f.appendExchange("GET /report", "401\nWWW-Authenticate: Basic realm=\"shop\"")
	f.appendExchange("GET /report\nAuthorization: Basic YnV5ZXIxOmZpcnN0", "200\n\n"+`{"ok":true}`)
	var received requestLog
	options := newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
		received.addLine(r.Header.Get("Authorization") != "")
		w.Header().Set("WWW-Authenticate", `Basic realm="shop"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	expectFailure(t, f.compilePlan(t, options), "step 2", "401")
	received.expectLines(t, "false", "true")

	options.Load = true
	if iteration := newUser(t, f.compilePlan(t, options), Hooks{}).Iterate(t.Context()); !iteration.Stop {
		t.Errorf("under load, the user continues after %v", iteration.Failure)
	}
}

func TestUserStopsOnlyIfItsPasswordWasNeverAccepted(t *testing.T) {
	var f fixture
	f.appendExchange("POST /login\nContent-Type: application/x-www-form-urlencoded\n\nname=buyer1&password=sunflower42", "302\nLocation: /home")
	for expected, statuses := range map[bool][]int{true: {503, 200}, false: {302, 401}} {
		var requestCount atomic.Int32
		options := newOptions(startServer(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/home")
			w.WriteHeader(statuses[requestCount.Add(1)-1])
		}))
		options.Load = true
		user := newUser(t, f.compilePlan(t, options), Hooks{})
		if first, second := user.Iterate(t.Context()), user.Iterate(t.Context()); first.Stop || second.Stop != expected {
			t.Errorf("statuses %v: Stop is %v and %v, expected false and %v", statuses, first.Stop, second.Stop, expected)
		}
	}
}

// newDigestHandler requires Digest credentials for buyer1. A nonce is stale after two requests.
func newDigestHandler(password string, received *requestLog) http.HandlerFunc {
	hash := func(parts ...string) string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, ":"))))
	}
	var mu sync.Mutex
	nonce, useCount := "", 0
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		isValid := false
		c, err := digest.ParseCredentials(r.Header.Get("Authorization"))
		if err == nil {
			isValid = c.Response == hash(hash("buyer1", "shop", password), c.Nonce, fmt.Sprintf("%08x", c.Nc), c.Cnonce, "auth", hash(r.Method, r.RequestURI))
		}
		if useCount++; isValid && c.Nonce == nonce && c.Nc == useCount && useCount <= 2 {
			body, _ := io.ReadAll(r.Body)
			received.addLine(r.Method, string(body))
			return
		}
		if err == nil && !isValid {
			received.addLine("rejected")
		}
		nonce, useCount = uuid.NewString(), 0
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Digest realm="shop", algorithm=SHA-256, qop="auth", nonce=%q, stale=%v`, nonce, isValid))
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func TestDigestAuthentication(t *testing.T) {
	const authorization = "\nAuthorization: " + `Digest username="buyer1", realm="shop", nonce="recorded", uri="/", response="0"`
	var f fixture
	f.appendExchange("GET /report?page=1"+authorization, "200")
	f.appendExchange("PUT /report"+authorization+"\n\nfirst", "200")
	f.appendExchange("POST /report"+authorization+"\n\nsecond", "200")
	var received requestLog
	options := newOptions(startServer(t, newDigestHandler("sunflower42", &received)))

	expectPass(t, compileScenario(t, &f, "digest: {username: buyer1, password: sunflower42}", options))
	received.expectLines(t, "GET", "PUT first", "POST second")

	expectFailure(t, compileScenario(t, &f, "digest: {username: buyer1, password: wrong}", options), "rejected the Digest username or password")
	received.expectLines(t, "rejected")

	expectFailure(t, f.compilePlan(t, options), "requires Digest authentication", "digest: {username:")
	received.expectLines(t, "rejected")
}

func TestRecordedClientsKeepSeparateCookies(t *testing.T) {
	const buyer, admin = "Bu7yEr0Pa7Tt3Vb9Km2x", "Ad3mIn0Pa7Tt3Vb9Km2y"
	var f fixture
	f.appendExchange("POST /login\n\nbuyer", "200\nSet-Cookie: sid="+buyer+"\nSet-Cookie: language=en")
	f.appendExchange("POST /login\n\nadmin", "200\nSet-Cookie: sid="+admin+"\nSet-Cookie: language=en")
	f.appendExchange("POST /order\nCookie: language=en; sid="+buyer, "200")
	f.appendExchange("POST /approve\nCookie: language=en; sid="+admin, "200")
	f.appendExchange("POST /pay\nCookie: language=en; sid="+buyer, "200")
	var received requestLog
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			account, _ := io.ReadAll(r.Body)
			w.Header().Add("Set-Cookie", "sid="+string(account))
			w.Header().Add("Set-Cookie", "language=en")
		} else if sid, err := r.Cookie("sid"); err == nil {
			received.addLine(r.URL.Path, sid.Value)
		}
	})
	user := newUser(t, f.compilePlan(t, newOptions(live)), Hooks{})
	for range 2 {
		if iteration := user.Iterate(t.Context()); iteration.Outcome != Passed {
			t.Fatal(iteration.Failure)
		}
		received.expectLines(t, "/order buyer", "/approve admin", "/pay buyer")
	}
}

func TestRotatedCookieStaysInOneJar(t *testing.T) {
	var f fixture
	f.appendExchange("GET /", "200\nSet-Cookie: sid=An0nYm0Pa7Tt3Vb9Km2x")
	f.appendExchange("POST /login\nCookie: sid=An0nYm0Pa7Tt3Vb9Km2x", "200\nSet-Cookie: sid="+recordedToken)
	f.appendExchange("GET /late\nCookie: sid=An0nYm0Pa7Tt3Vb9Km2x", "200")
	f.appendExchange("GET /home\nCookie: sid="+recordedToken, "200")
	if count := f.compilePlan(t, newOptions("http://127.0.0.1:1")).compiled.CookieJarCount; count != 1 {
		t.Errorf("%d cookie jars, expected 1", count)
	}
}

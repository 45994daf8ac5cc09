package replay

import (
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
)

const browserHeaders = "\nUser-Agent: Mozilla/5.0 Chrome/140.0\nSec-Fetch-Mode: navigate\nSec-Fetch-Dest: document"

// startLoginServer sets a session cookie with the attributes, and requires it for /account alone.
func startLoginServer(t *testing.T, attributes string) string {
	return startServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		if r.URL.Path == "/login" {
			w.Header().Set("Set-Cookie", "sid=live-c41b08de; Path=/; "+attributes)
		} else if _, err := r.Cookie("sid"); (err == nil) != (r.URL.Path == "/account") {
			w.WriteHeader(http.StatusUnauthorized)
		}
		io.WriteString(w, "page")
	})
}

func newLoginFixture(origin, clientHeaders, attributes string) *fixture {
	var f fixture
	f.appendExchange("GET /login"+clientHeaders, "200\nSet-Cookie: sid=recorded-7f3a91c2; Path=/; "+attributes+"\n\npage").Origin = origin
	f.appendExchange("GET /account"+clientHeaders+"\nCookie: sid=recorded-7f3a91c2", "200\n\npage").Origin = origin
	return &f
}

func TestCookieThatBrowsersRejectFailsOnlyABrowsersReplay(t *testing.T) {
	options := newOptions(startLoginServer(t, "SameSite=None"))
	f := newLoginFixture(recordedOrigin, browserHeaders, "")
	expectFailure(t, f.compilePlan(t, options), `the cookie "sid" was not sent`, "SameSite=None without Secure")
	expectPass(t, newLoginFixture(recordedOrigin, "", "").compilePlan(t, options))
	// This browser accepted such a cookie in the recording.
	expectPass(t, newLoginFixture(recordedOrigin, browserHeaders, "SameSite=None").compilePlan(t, options))
}

func TestStrictCookieIsOmittedFromACrossSiteRequest(t *testing.T) {
	f := newLoginFixture(recordedOrigin, browserHeaders, "SameSite=Strict")
	f.appendExchange("GET /paid"+browserHeaders+"\nSec-Fetch-Site: cross-site\nCookie: theme=dark", "200\n\npage")
	expectPass(t, f.compilePlan(t, newOptions(startLoginServer(t, "SameSite=Strict"))))
}

func TestSecureCookieOnAnHTTPTargetGetsAHint(t *testing.T) {
	options := newOptions("http://staging.shop.test")
	options.Upstream.Proxy, _ = url.Parse(startLoginServer(t, "Secure"))
	options.Upstream.DialContext = nettest.DialLoopback
	for _, clientHeaders := range []string{browserHeaders, ""} {
		expectFailure(t, newLoginFixture("https://shop.test", clientHeaders, "Secure").compilePlan(t, options), "marked Secure", "https target")
	}
}

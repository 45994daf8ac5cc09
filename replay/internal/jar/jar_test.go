package jar

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newSecureSite(host string) *Site { return &Site{Host: host, RecordedHost: host, IsSecure: true} }

// getSentCookies stores lines from a response for /a/login at from, and returns the header for to.
func getSentCookies(from *Site, to Request, lines ...string) (string, *Jar) {
	var j Jar
	for _, line := range lines {
		j.Set(Request{Site: from, Path: []byte("/a/login"), IsBrowser: to.IsBrowser}, []byte(line), now)
	}
	return string(j.Append(nil, to, now)), &j
}

func TestScope(t *testing.T) {
	shop, api, localhost := newSecureSite("www.shop.test"), newSecureSite("api.shop.test"), newSecureSite("localhost")
	mappedShop := &Site{Host: "127.0.0.1", Port: "1", RecordedHost: "www.shop.test", IsSecure: true}
	mappedAPI := &Site{Host: "127.0.0.1", Port: "2", RecordedHost: "api.shop.test", IsSecure: true}
	for _, c := range []struct {
		name     string
		from, to *Site
		lines    []string
		path     string
		expected string
	}{
		{"bytes are preserved", shop, shop, []string{`user-127-0-0-1="2|1:0|a b,c"`, "a[b]=é", "bare"}, "/a/", `user-127-0-0-1="2|1:0|a b,c"; a[b]=é; bare`},
		{"a new value keeps its position", shop, shop, []string{"a=1", "b=2", "a=3"}, "/a", "a=3; b=2"},
		{"longer paths come first", shop, shop, []string{"a=1; Path=/", "a=2; path=/x"}, "/x/y", "a=2; a=1"},
		{"a path matches complete segments", shop, shop, []string{"a=1; Path=/x"}, "/xy", ""},
		{"the default path is the directory", shop, shop, []string{"a=1"}, "/b", ""},
		{"host-only", shop, api, []string{"a=1; Path=/"}, "/", ""},
		{"a domain", shop, api, []string{"a=1; Path=/; Domain=.Shop.test"}, "/", "a=1"},
		{"a foreign domain", shop, newSecureSite("bank.test"), []string{"a=1; Path=/; Domain=bank.test"}, "/", ""},
		{"a public suffix", newSecureSite("a.co.uk"), newSecureSite("b.co.uk"), []string{"a=1; Path=/; Domain=co.uk"}, "/", ""},
		{"an address as domain is host-only", mappedShop, mappedShop, []string{"a=1", "a=2; Domain=127.0.0.1"}, "/a", "a=2"},
		{"a single label as domain is host-only", localhost, localhost, []string{"a=1", "a=2; Domain=localhost"}, "/a", "a=2"},
		{"the recorded domain of a mapped site", mappedShop, mappedAPI, []string{"a=1; Path=/; Domain=shop.test"}, "/", "a=1"},
		{"mapped hosts stay separate", mappedShop, mappedAPI, []string{"a=1; Path=/"}, "/", ""},
		{"secure", shop, &Site{Host: shop.Host, RecordedHost: shop.Host}, []string{"a=1; Secure", "b=2"}, "/a", "b=2"},
		{"deleted by Max-Age", shop, shop, []string{"a=1", "a=; Max-Age=0", "b=1; Max-Age=-99999999999999999999"}, "/a", ""},
		{"Max-Age overrides Expires", shop, shop, []string{"a=1; Max-Age=5; Expires=Thu, 01 Jan 1970 00:00:00 GMT"}, "/a", "a=1"},
	} {
		if actual, _ := getSentCookies(c.from, Request{Site: c.to, Path: []byte(c.path)}, c.lines...); actual != c.expected {
			t.Errorf("%s: sent %q, expected %q", c.name, actual, c.expected)
		}
	}
}

func TestExpiresFormats(t *testing.T) {
	site := newSecureSite("shop.test")
	for date, isPast := range map[string]bool{
		"Thu, 01 Jan 1970 00:00:00 GMT": true, "Thursday, 1-Jan-70 0:0:1 GMT": true, "01 January 1970 00:00:00": true,
		"Thu Jan  1 00:00:00 1970": true, "Mon, 01 Jan 0001 00:00:00 GMT": true, "Thu Jan 01 1970 01:00:00 GMT+0100 (CET)": true,
		"Thursday, 1-Jan-2099 00:00:00 GMT": false, "1 Jan 69 00:00:00": false,
		"31 Feb 1970 00:00:00": false, "1 Jan 1970 24:00:00": false, "1 Jan 1970 00:61:00": false, "1 Jan 1970": false, "0": false,
	} {
		if actual, _ := getSentCookies(site, Request{Site: site, Path: []byte("/a")}, "a=1", "a=2; Expires="+date); (actual == "") != isPast {
			t.Errorf("Expires=%s: sent %q", date, actual)
		}
	}
}

func TestBrowserRejections(t *testing.T) {
	site := newSecureSite("shop.test")
	for _, line := range []string{
		"__Secure-a=1", "__secure-a=1", "__Host-a=1; Secure", "__Host-a=1; Secure; Path=/; Domain=shop.test", "__Http-a=1; Secure",
		"a=1; SameSite=None", "a=1; Partitioned", "a=" + strings.Repeat("x", maxPairSize), "a=\x01",
	} {
		request := Request{Site: site, Path: []byte("/a")}
		if actual, _ := getSentCookies(site, request, line); actual == "" {
			t.Errorf("%.40q was rejected for a client that is no browser", line)
		}
		request.IsBrowser = true
		name, _, _ := strings.Cut(line, "=")
		if actual, j := getSentCookies(site, request, line); actual != "" || !strings.Contains(j.ExplainOmission(name, request, now), "browsers reject") {
			t.Errorf("%.40q: a browser sent %.40q", line, actual)
		}
	}
	request := Request{Site: site, Path: []byte("/a"), IsBrowser: true}
	if actual, _ := getSentCookies(site, request, "__Host-a=1; Secure; Path=/", "__Host-a=2; Path=/"); actual != "__Host-a=1" {
		t.Errorf("a rejected cookie changed the stored one: %q", actual)
	}
}

func TestSameSite(t *testing.T) {
	site := newSecureSite("shop.test")
	for context, expected := range map[Context]string{
		SameSite: "strict=1; lax=1; default=1; none=1", CrossSiteNavigation: "lax=1; default=1; none=1",
		CrossSitePost: "default=1; none=1", CrossSiteSubresource: "none=1",
	} {
		request := Request{Site: site, Path: []byte("/a"), IsBrowser: true, Context: context}
		if actual, _ := getSentCookies(site, request, "strict=1; SameSite=Strict", "lax=1; samesite=lax", "default=1", "none=1; SameSite=None; Secure"); actual != expected {
			t.Errorf("context %d: sent %q, expected %q", context, actual, expected)
		}
	}
}

func TestOldestCookieIsEvicted(t *testing.T) {
	var j Jar
	request := Request{Site: newSecureSite("shop.test"), Path: rootPath}
	for i := range MaxCookies + 1 {
		j.Set(request, fmt.Appendf(nil, "c%d=1", i), now)
	}
	if first := string(j.Append(nil, request, now)[:5]); j.Len() != MaxCookies || first != "c1=1;" {
		t.Fatalf("%d cookies, starting with %s", j.Len(), first)
	}
}

func TestRotatingCookieDoesNotAllocate(t *testing.T) {
	var j Jar
	request := Request{Site: newSecureSite("shop.test"), Path: rootPath, IsBrowser: true}
	line, buffer := []byte("sid=abc; Path=/; Expires=Thu, 01 Jan 2099 00:00:00 GMT; Max-Age=60; HttpOnly"), make([]byte, 0, 64)
	if count := testing.AllocsPerRun(10, func() {
		j.Set(request, line, now)
		buffer = j.Append(buffer[:0], request, now)
	}); count != 0 {
		t.Fatalf("%v allocations", count)
	}
}

func FuzzSet(f *testing.F) {
	f.Add("/a/b", `a="b"; Path=/x; Domain=.shop.test; Max-Age=3; Expires=1 Jan 70 0:0:0; Secure`)
	f.Fuzz(func(t *testing.T, path, line string) {
		request := Request{Site: newSecureSite("other.example"), Path: []byte(path), IsBrowser: true}
		if actual, _ := getSentCookies(newSecureSite("www.shop.test"), request, line); actual != "" {
			t.Fatalf("%q was sent to another site", actual)
		}
	})
}

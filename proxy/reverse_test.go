package proxy_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
)

// forEachVersion runs test with a direct client of a reverse proxy for handler, in HTTP/1 and HTTP/2.
func forEachVersion(t *testing.T, handler http.HandlerFunc, test func(t *testing.T, r *testHarness, client *http.Client, origin string), configure ...func(*testHarness, *proxy.Options)) {
	for name, versions := range map[string]netio.HTTPVersions{"HTTP1": netio.OnlyHTTP1, "HTTP2": netio.OnlyHTTP2} {
		t.Run(name, func(t *testing.T) {
			var origin string
			r := newHarness(t, append(configure, func(r *testHarness, o *proxy.Options) {
				origin = nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA, "h2", "http/1.1"), handler)
				o.Reverse = origin
			})...)
			test(t, r, &http.Client{Transport: new(netio.Dialer).NewTransport(t.Context(), versions)}, origin)
		})
	}
}

func TestReverseRewritesCookies(t *testing.T) {
	const setCookie = "sid=a; Domain=shop.test; Path=/shop; Secure; SameSite=None; HttpOnly"
	forEachVersion(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Set-Cookie", setCookie) },
		func(t *testing.T, r *testHarness, client *http.Client, _ string) {
			for fetchSite, expected := range map[string]string{"": "sid=a; Path=/shop; HttpOnly", "none": "sid=a; Path=/shop; Secure; SameSite=None; HttpOnly"} {
				request, _ := http.NewRequest(http.MethodGet, "http://"+r.Addr(), nil)
				request.Header.Set("Sec-Fetch-Site", fetchSite)
				response, err := client.Do(request)
				if err != nil {
					t.Fatal(err)
				}
				response.Body.Close()
				if actual := response.Header.Get("Set-Cookie"); actual != expected || r.nextExchange().Response.Header.Get("Set-Cookie") != setCookie {
					t.Errorf("the client received %q, expected %q", actual, expected)
				}
			}
		})
}

func TestReverseRewritesLinks(t *testing.T) {
	formatPage := func(origin string) string {
		return `{"next":"` + strings.ReplaceAll(origin, "/", `\/`) + `\/items","other":"https://bank.test/"}`
	}
	forEachVersion(t, func(w http.ResponseWriter, r *http.Request) {
		page := formatPage("https://" + r.Host)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Link", "<https://"+r.Host+"/items>; rel=next")
		var body io.Writer = w
		if strings.Contains(r.URL.Path, "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			compressor := gzip.NewWriter(w)
			defer compressor.Close()
			body = compressor
		}
		if strings.Contains(r.URL.Path, "split") { // in the middle of the link
			io.WriteString(body, page[:24])
			w.(http.Flusher).Flush()
			page = page[24:]
		}
		io.WriteString(body, page)
	}, func(t *testing.T, r *testHarness, client *http.Client, origin string) {
		for _, path := range []string{"/", "/gzip", "/split", "/gzip/split"} {
			response, body := getURL(t, client, "http://"+r.Addr()+path)
			if body != formatPage("http://"+r.Addr()) || response.Header.Get("Link") != "<http://"+r.Addr()+"/items>; rel=next" {
				t.Errorf("%s: the client received %q with %v", path, body, response.Header)
			}
			x := r.nextExchange()
			stored := x.Response.Body.Data
			if decompressor, err := gzip.NewReader(bytes.NewReader(stored)); err == nil {
				stored, _ = io.ReadAll(decompressor)
			}
			if string(stored) != formatPage(origin) || x.Failure != nil || x.Response.Body.Truncated {
				t.Errorf("%s: recorded %q, %v", path, stored, x.Failure)
			}
		}
	})
}

func TestReverseRestoresLinksInRequests(t *testing.T) {
	forEachVersion(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		io.Copy(w, r.Body)
	}, func(t *testing.T, r *testHarness, client *http.Client, origin string) {
		response, err := client.Post("http://"+r.Addr()+"/?next=http://"+r.Addr(), "application/json", strings.NewReader(`"http://`+r.Addr()+`/1"`))
		if err != nil {
			t.Fatal(err)
		}
		echo, _ := io.ReadAll(response.Body)
		x, expected := r.nextExchange(), `"`+origin+`/1"`
		if string(echo) != expected || string(x.Request.Body.Data) != expected || x.Request.Body.Truncated || x.Request.Target != "/?next="+origin {
			t.Errorf("the origin received %q; recorded %+v", echo, x.Request)
		}
	})
}

func TestReverseDoesNotWithholdAnIdleStream(t *testing.T) {
	forEachVersion(t, func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, "tick")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}, func(t *testing.T, r *testHarness, client *http.Client, _ string) {
		response, err := client.Get("http://" + r.Addr())
		if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(io.LimitReader(response.Body, 4))
		response.Body.Close()
		if string(data) != "tick" || string(r.nextExchange().Response.Body.Data) != "tick" {
			t.Errorf("received %q", data)
		}
	})
}

package proxy_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
)

func TestRawStreams(t *testing.T) {
	greetingServer := func(p nettest.Conn) {
		p.WriteString("220 hello\r\n")
		p.WriteString(strings.ToUpper(p.ReadRemainder()))
	}
	upperCaseServer := func(p nettest.Conn) { p.WriteString(strings.ToUpper(p.ReadRemainder())) }
	var forwarded string
	r := newHarness(t, func(r *testHarness, o *proxy.Options) {
		forwarded = r.serveRaw(greetingServer)
		o.Forward = []proxy.Forward{{Target: "tcp://" + forwarded}}
	})
	secure := nettest.Serve(t, tls.NewListener(nettest.Listen(t), nettest.NewTLSConfig(r.originCA, "imap")), greetingServer)
	for name, c := range map[string]struct {
		client           func() nettest.Conn
		scheme, greeting string
	}{
		"client first": {func() nettest.Conn { return nettest.OpenTunnel(t, r.Addr(), r.serveRaw(upperCaseServer)) }, "tcp", ""},
		"server first": {func() nettest.Conn { return nettest.OpenTunnel(t, r.Addr(), r.serveRaw(greetingServer)) }, "tcp", "220 hello\r\n"},
		"forwarded":    {func() nettest.Conn { return nettest.Dial(t, r.Forwarded()[0]) }, "tcp", "220 hello\r\n"},
		"in TLS": {func() nettest.Conn {
			return nettest.OpenTunnel(t, r.Addr(), secure).StartTLS(r.ca, "127.0.0.1", "imap")
		}, "tls", "220 hello\r\n"},
	} {
		client := c.client()
		client.ExpectString(c.greeting)
		client.WriteString("GET key\r\n")
		client.CloseWrite()
		response, x := client.ReadRemainder(), r.nextExchange()
		if response != "GET KEY\r\n" || x.Kind != session.TCP || !strings.HasPrefix(x.Origin, c.scheme+"://") || x.Failure != nil ||
			string(x.Request.Body.Data) != "GET key\r\n" || string(x.Response.Body.Data) != c.greeting+response {
			t.Errorf("%s: received %q; recorded %+v", name, response, x)
		}
	}
}

func TestPreconnectedAndPipelinedTunnels(t *testing.T) {
	r := newHarness(t)
	origin := strings.TrimPrefix(nettest.ServeHTTP(t, nil, serveHello), "http://")
	const request = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"
	slow := nettest.OpenTunnel(t, r.Addr(), origin)
	time.Sleep(150 * time.Millisecond)
	slow.WriteString(request)
	pipeliningClient := nettest.Dial(t, r.Addr())
	pipeliningClient.WriteString("CONNECT " + origin + " HTTP/1.1\r\n\r\n" + request)
	pipeliningClient.ExpectString("HTTP/1.1 200 Connection established\r\n\r\n")
	for _, client := range []nettest.Conn{slow, pipeliningClient} {
		if _, body := client.ReadFullResponse(); body != "hello" || r.nextExchange().Kind != session.HTTP {
			t.Errorf("received %q", body)
		}
	}
}

func TestSlowClientCostsTheOriginOneConnection(t *testing.T) {
	r := newHarness(t)
	var connections atomic.Int32
	client := nettest.OpenTunnel(t, r.Addr(), nettest.Serve(t, tls.NewListener(nettest.Listen(t), nettest.NewTLSConfig(r.originCA)), func(p nettest.Conn) {
		connections.Add(1)
		p.ReadFullRequest()
		p.WriteString(okResponse)
	}))
	nettest.WaitUntil(t, "the proxy to preconnect", func() bool { return connections.Load() > 0 })
	client = client.StartTLS(r.ca, "127.0.0.1", "h2", "http/1.1")
	client.WriteString("GET / HTTP/1.1\r\n\r\n")
	if client.ExpectString(okResponse); connections.Load() != 1 {
		t.Errorf("%d connections", connections.Load())
	}
}

func TestReverse(t *testing.T) {
	for _, protocol := range []string{"", "h2", "http/1.1"} {
		var origin string
		r := newHarness(t, func(r *testHarness, o *proxy.Options) {
			var config *tls.Config
			if protocol != "" {
				config = nettest.NewTLSConfig(r.originCA, protocol)
			}
			origin = nettest.ServeHTTP(t, config, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Location", origin+"/next")
				w.Header().Set("Content-Type", "application/octet-stream") // whose links are not rewritten
				io.WriteString(w, r.Host+" "+r.Referer())
			})
			o.Reverse = origin + "/"
		})
		for _, mode := range []string{"http", "https", "h2c"} {
			client, recorderURL := r.newClient(), strings.Replace(mode, "h2c", "http", 1)+"://"+r.Addr()
			transport := client.Transport.(*http.Transport)
			if transport.Proxy = nil; mode == "h2c" {
				transport.Protocols = new(http.Protocols)
				transport.Protocols.SetUnencryptedHTTP2(true)
			}
			request, _ := http.NewRequest(http.MethodGet, recorderURL+"/a?b", nil)
			request.Header.Set("Referer", recorderURL+"/before")
			response, err := client.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(response.Body)
			x := r.nextExchange()
			if _, host, _ := strings.Cut(origin, "//"); string(body) != host+" "+origin+"/before" || response.Header.Get("Location") != recorderURL+"/next" {
				t.Errorf("%s to %q: received %q, %v", mode, protocol, body, response.Header)
			} else if x.URL() != origin+"/a?b" || x.Response.Header.Get("Location") != origin+"/next" {
				t.Errorf("%s to %q: recorded %s, %v", mode, protocol, x.URL(), x.Response.Header)
			}
		}
	}
}

func TestHostLists(t *testing.T) {
	var included, other, pinned string
	r := newHarness(t, func(r *testHarness, o *proxy.Options) {
		startOrigin := func() string { return nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA), serveHello) }
		included, other, pinned = startOrigin(), startOrigin(), startOrigin()
		o.Include, o.Exclude, o.PassThrough = parseHosts(t, included+", "+pinned), parseHosts(t, "127.*/health"), parseHosts(t, pinned+"/")
	})
	direct := nettest.NewClient(t, r.Addr(), r.originCA) // fails where the proxy decrypts
	getURL(t, direct, other)
	getURL(t, direct, pinned)
	getURL(t, direct, nettest.ServeHTTP(t, nil, serveHello))
	getURL(t, r.newClient(), included+"/health/live")
	getURL(t, r.newClient(), included+"/cart")
	if r.Close(); r.nextExchange().URL() != included+"/cart" || len(r.ended) > 0 {
		t.Error("other traffic was observed")
	}
	for _, bad := range []string{"shop.test:http", `^.*\.test$`, "https://"} {
		if _, err := proxy.ParseHosts(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestUpstreamProxyAndCredentials(t *testing.T) {
	corporate := newHarness(t, func(_ *testHarness, o *proxy.Options) { o.Credentials = "ann:s:cret" })
	origins := []string{nettest.ServeHTTP(t, nil, serveHello), nettest.ServeHTTP(t, nettest.NewTLSConfig(corporate.originCA), serveHello)}
	for password, status := range map[string]int{"s%3Acret": 200, "wrong": 502} {
		r := newHarness(t, func(_ *testHarness, o *proxy.Options) {
			o.Upstream.Proxy, _ = proxy.ParseProxy("ann:" + password + "@" + corporate.Addr())
			o.Upstream.Roots = corporate.ca.Pool()
		})
		for _, origin := range origins {
			response, body := getURL(t, r.newClient(), origin)
			if response.StatusCode != status || status == 502 && !strings.Contains(body, "407") {
				t.Errorf("%s with %s: %s, %q", origin, password, response.Status, body)
			} else if status == 200 && corporate.nextExchange().Origin != origin {
				t.Errorf("%s did not pass the upstream proxy", origin)
			}
		}
	}
	if response, _ := getURL(t, corporate.newClient(), origins[0]); response.StatusCode != http.StatusProxyAuthRequired || len(corporate.ended) > 0 {
		t.Errorf("without credentials: %s", response.Status)
	}
}

func TestSOCKSProxy(t *testing.T) {
	r := newHarness(t, func(r *testHarness, o *proxy.Options) {
		o.Upstream.Proxy = &url.URL{Scheme: "socks5", Host: r.serveRaw(func(p nettest.Conn) {
			p.ExpectString("\x05\x01\x00")
			p.WriteString("\x05\x00")
			p.ExpectString("\x05\x01\x00\x03\x09shop.test\x00\x50")
			p.WriteString("\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
			p.ReadFullRequest()
			p.WriteString(okResponse)
		})}
	})
	if _, body := getURL(t, r.newClient(), "http://SHOP.test:80/"); body != "ok" || r.nextExchange().Origin != "http://shop.test" {
		t.Errorf("received %q", body)
	}
}

func TestClientCertificate(t *testing.T) {
	identity, _ := nettest.NewCA(t).Leaf("ann.test")
	var known, unknown string
	r := newHarness(t, func(r *testHarness, o *proxy.Options) {
		config := nettest.NewTLSConfig(r.originCA, "h2")
		config.ClientAuth = tls.RequestClientCert
		writeClientName := func(w http.ResponseWriter, r *http.Request) {
			for _, c := range r.TLS.PeerCertificates[:min(1, len(r.TLS.PeerCertificates))] {
				io.WriteString(w, c.DNSNames[0])
			}
		}
		known, unknown = nettest.ServeHTTP(t, config, writeClientName), nettest.ServeHTTP(t, config, writeClientName)
		o.Upstream.Certificates = []proxy.ClientCertificate{{Hosts: parseHosts(t, known), Certificate: *identity}}
	})
	for origin, expected := range map[string]string{known: "ann.test", unknown: ""} {
		if _, actual := getURL(t, r.newClient(), origin); actual != expected {
			t.Errorf("the origin saw %q, expected %q", actual, expected)
		}
	}
}

func TestProxyVariablesCauseNoLoop(t *testing.T) {
	r := newHarness(t)
	t.Setenv("HTTPS_PROXY", r.Addr())
	t.Setenv("HTTP_PROXY", r.Addr())
	inner := newHarness(t)
	if _, body := getURL(t, inner.newClient(), nettest.ServeHTTP(t, nettest.NewTLSConfig(inner.originCA, "h2"), serveHello)); body != "hello" || len(r.ended) > 0 {
		t.Errorf("received %q", body)
	}
}

func TestSetupPages(t *testing.T) {
	r := newHarness(t)
	for _, client := range []*http.Client{r.newClient(), {Transport: &http.Transport{DisableKeepAlives: true}}} {
		_, pem := getURL(t, client, "http://"+r.Addr()+"/ca.pem")
		_, der := getURL(t, client, "http://"+r.Addr()+"/ca.crt")
		_, pac := getURL(t, client, "http://"+r.Addr()+"/proxy.pac")
		_, page := getURL(t, client, "http://"+r.Addr())
		if _, err := x509.ParseCertificate([]byte(der)); err != nil || pem != string(r.ca.PEM()) ||
			!strings.Contains(pac, `"PROXY `+r.Addr()+`"`) || !strings.Contains(page, "/ca.crt") {
			t.Errorf("%v\n%s\n%s\n%s", err, pem, pac, page)
		}
	}
	if len(r.ended) > 0 {
		t.Error("the proxy's own pages were observed")
	}
}

func TestListeningBeyondLoopbackNeedsAllowRemote(t *testing.T) {
	for _, o := range []proxy.Options{
		{Listen: ":0"}, {Listen: "0.0.0.0:0"},
		{Credentials: "a:b", Forward: []proxy.Forward{{Listen: ":0", Target: "tcp://127.0.0.1:1"}}},
	} {
		o.CA = nettest.NewCA(t)
		if _, err := proxy.Listen(o); !errors.Is(err, proxy.ErrRemote) {
			t.Errorf("%+v: %v", o, err)
		}
	}
}

func TestCARejectionGetsOneHint(t *testing.T) {
	r := newHarness(t)
	origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA), serveHello)
	for range 3 {
		if _, err := nettest.NewClient(t, r.Addr(), nettest.NewCA(t)).Get(origin); err == nil {
			t.Fatal("a client trusted an unknown CA")
		}
	}
	nettest.WaitUntil(t, "a hint", func() bool { return len(r.hints) > 0 })
	if r.Close(); !strings.Contains(<-r.hints, "reprise ca trust") || len(r.hints) > 0 {
		t.Error("expected exactly one hint, which names the remedy")
	}
}

func TestCloseEndsEverything(t *testing.T) {
	var passed string
	requestArrived := make(chan bool)
	silentServer := func(p nettest.Conn) { p.Fill(); requestArrived <- true; p.ReadRemainder() }
	r := newHarness(t, func(r *testHarness, o *proxy.Options) {
		passed = r.serveRaw(silentServer)
		o.PassThrough = parseHosts(t, passed)
	})
	for origin, text := range map[string]string{passed: "a", r.serveRaw(silentServer): "a", r.serveRaw(silentServer): "GET / HTTP/1.1\r\n\r\n"} {
		nettest.OpenTunnel(t, r.Addr(), origin).WriteString(text)
		<-requestArrived
	}
	go r.newClient().Get(nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA, "h2"), func(_ http.ResponseWriter, r *http.Request) {
		requestArrived <- true
		<-r.Context().Done()
	}))
	<-requestArrived
	if r.Close(); len(r.ended) != 3 {
		t.Fatalf("%d exchanges had ended", len(r.ended))
	}
	for range 3 {
		if x := r.nextExchange(); x.Failure == nil || x.Failure.Cause != "the recording stopped" {
			t.Errorf("%s: %+v", x.Origin, x.Failure)
		}
	}
}

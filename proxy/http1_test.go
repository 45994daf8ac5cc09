package proxy_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
)

const okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func formatGetRequest(origin, path string) string {
	return "GET http://" + origin + path + " HTTP/1.1\r\nHost: " + origin + "\r\n\r\n"
}

func TestBytesPassUnchanged(t *testing.T) {
	big := strings.Repeat("0123456789", 30_000)
	exchanges := []struct{ request, response, sent, received string }{
		{
			request:  "GET /100%?b=1;2&a=3|{} HTTP/1.1\r\nzebra:1 \r\nhOST: x\r\nX-Build-JNLP-Port: 1\r\nPragma: no-cache\r\n\r\n",
			response: "HTTP/1.1 200 Fine\r\nset-cookie: b=2\r\nZ: 1\r\nSet-Cookie: a=1\r\nContent-Length: 0\r\n\r\n",
		},
		{
			request:  "POST //files/a%2Fb/../é HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n02;x=y\r\nab\r\n0\r\nSum: 2\r\n\r\n",
			response: "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nc\r\n1\r\nd\r\n0\r\nSum: 3\r\n\r\n",
			sent:     "ab", received: "cd",
		},
		{request: "HEAD / HTTP/1.1\r\nHost: x\r\n\r\n", response: "HTTP/1.1 200 OK\r\nContent-Length: 77\r\n\r\n"},
		{request: "GET / HTTP/1.1\r\nHost: x\r\n\r\n", response: "HTTP/1.1 304 Not Modified\r\nContent-Length: 77\r\n\r\n"},
		{
			request:  "PUT /big HTTP/1.1\r\nHost: x\r\nContent-Length: 300000\r\n\r\n" + big,
			response: "HTTP/1.1 200 OK\r\nContent-Length: 300000\r\n\r\n" + big, sent: big, received: big,
		},
		{request: "GET /old HTTP/1.0\r\n\r\n", response: "HTTP/1.0 200 OK\r\n\r\nuntil close", received: "until close"},
	}
	for _, mode := range []string{"plain", "tunnel", "tls"} {
		t.Run(mode, func(t *testing.T) {
			r := newHarness(t)
			listener, scheme := nettest.Listen(t), "http://"
			if mode == "tls" {
				listener, scheme = tls.NewListener(listener, nettest.NewTLSConfig(r.originCA)), "https://"
			}
			// One connection carries all exchanges, as NTLM requires.
			origin := nettest.Serve(t, listener, func(p nettest.Conn) {
				for _, c := range exchanges {
					if p.ExpectString(c.request) {
						p.WriteString(c.response)
					}
				}
			})
			client := nettest.Dial(t, r.Addr())
			if mode != "plain" {
				client = nettest.OpenTunnel(t, r.Addr(), origin)
			}
			if mode == "tls" {
				client = client.StartTLS(r.ca, "127.0.0.1")
			}
			for _, c := range exchanges {
				request := c.request
				if mode == "plain" {
					request = strings.Replace(request, " /", " http://"+origin+"/", 1)
					request = strings.Replace(request, "\r\n", "\r\nproxy-authorization: secret\r\nProxy-Connection: keep-alive\r\n", 1)
				}
				client.WriteString(request)
				client.ExpectString(c.response)
				x := r.nextExchange()
				line := x.Request.Method + " " + x.Request.Target + " " + x.Request.Proto + "\r\n"
				if x.Origin != scheme+origin || !strings.HasPrefix(c.request, line) || x.Failure != nil || x.Request.Header.Get("Proxy-Authorization") != "" {
					t.Errorf("recorded %s %q, %v, %v", x.Origin, line, x.Request.Header, x.Failure)
				}
				if sent, received := x.Request.Body, x.Response.Body; string(sent.Data) != c.sent || string(received.Data) != c.received || sent.Truncated || received.Truncated {
					t.Errorf("%q: recorded %.20q (truncated: %v) and %.20q (%v)", line, sent.Data, sent.Truncated, received.Data, received.Truncated)
				}
				if c.sent == "ab" && x.Request.Trailer.Get("Sum")+x.Response.Trailer.Get("Sum") != "23" {
					t.Errorf("trailers %v, %v", x.Request.Trailer, x.Response.Trailer)
				}
				if x.Response.Reason == "Fine" && !slices.Equal(x.Response.Header.Values("Set-Cookie"), []string{"b=2", "a=1"}) {
					t.Errorf("cookies %v", x.Response.Header)
				}
			}
			if rest := client.ReadRemainder(); rest != "" {
				t.Errorf("after the last response: %q", rest)
			}
		})
	}
}

func TestPipeliningAndChangeOfHost(t *testing.T) {
	r := newHarness(t)
	var origins [2]string
	var connections atomic.Int32
	for i := range origins {
		origins[i] = r.serveRaw(func(p nettest.Conn) {
			connections.Add(1)
			for headerBlock, _ := p.ReadFullRequest(); headerBlock.Method != ""; headerBlock, _ = p.ReadFullRequest() {
				p.WriteString(fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n%d%s", i, headerBlock.Target))
			}
		})
	}
	client := nettest.Dial(t, r.Addr())
	client.WriteString(formatGetRequest(origins[0], "/a") + formatGetRequest(origins[1], "/b") + formatGetRequest(origins[0], "/c"))
	for _, expected := range []string{"0/a", "1/b", "0/c"} {
		if _, actual := client.ReadFullResponse(); actual != expected {
			t.Errorf("received %q, expected %q", actual, expected)
		}
	}
	if n := connections.Load(); n != 2 {
		t.Errorf("%d connections to two origins", n)
	}
}

func TestExpectContinue(t *testing.T) {
	r := newHarness(t)
	headerBlock := " HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n"
	origin := r.serveRaw(func(p nettest.Conn) {
		p.ExpectString("POST /yes" + headerBlock)
		p.WriteString("HTTP/1.1 100 Continue\r\n\r\n")
		p.ExpectString("body")
		p.WriteString(okResponse)
		p.ExpectString("POST /no" + headerBlock)
		p.WriteString("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
		p.ReadRemainder()
	})
	client := nettest.OpenTunnel(t, r.Addr(), origin)
	client.WriteString("POST /yes" + headerBlock)
	client.ExpectString("HTTP/1.1 100 Continue\r\n\r\n")
	client.WriteString("body")
	client.ExpectString(okResponse)
	if x := r.nextExchange(); x.Response.Status != 200 || string(x.Request.Body.Data) != "body" {
		t.Errorf("recorded %+v", x)
	}
	client.WriteString("POST /no" + headerBlock)
	if x := r.nextExchange(); x.Response.Status != 413 || !x.Request.Body.Truncated || x.Failure != nil || !strings.HasPrefix(client.ReadRemainder(), "HTTP/1.1 413") {
		t.Errorf("recorded %+v", x)
	}
}

func TestChallengeDuringUploadKeepsTheConnection(t *testing.T) {
	r := newHarness(t)
	const post, challenge = "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\n\r\nab", "HTTP/1.1 401 No\r\nWWW-Authenticate: NTLM abc\r\nContent-Length: 0\r\n\r\n"
	origin := r.serveRaw(func(p nettest.Conn) {
		p.ExpectString(post)
		p.WriteString(challenge)
		p.ExpectString("cd" + post + "cd")
		p.WriteString(okResponse)
	})
	client := nettest.OpenTunnel(t, r.Addr(), origin)
	client.WriteString(post)
	client.ExpectString(challenge)
	client.WriteString("cd" + post + "cd")
	client.ExpectString(okResponse)
}

func TestClosedOriginConnectionIsReplaced(t *testing.T) {
	r := newHarness(t)
	closed := make(chan bool)
	origin := r.serveRaw(func(p nettest.Conn) {
		p.ReadFullRequest()
		p.WriteString(okResponse)
		p.Close()
		closed <- true
	})
	client := nettest.OpenTunnel(t, r.Addr(), origin)
	for _, method := range []string{"GET", "GET", "POST"} {
		client.WriteString(method + " / HTTP/1.1\r\nHost: x\r\n\r\n")
		client.ExpectString(okResponse)
		<-closed
	}
}

func TestPostIsNeverSentTwice(t *testing.T) {
	r := newHarness(t)
	var posts atomic.Int32
	origin := r.serveRaw(func(p nettest.Conn) {
		for headerBlock, _ := p.ReadFullRequest(); headerBlock.Method == http.MethodGet; headerBlock, _ = p.ReadFullRequest() {
			p.WriteString(okResponse)
		}
		posts.Add(1)
	})
	client := nettest.OpenTunnel(t, r.Addr(), origin)
	client.WriteString("GET / HTTP/1.1\r\n\r\nPOST / HTTP/1.1\r\n\r\n")
	client.ExpectString(okResponse)
	// The close is passed on, so that the client decides whether to retry.
	if rest := client.ReadRemainder(); rest != "" || posts.Load() != 1 {
		t.Errorf("received %q after %d posts", rest, posts.Load())
	}
}

func resetConnection(p nettest.Conn) {
	p.NetConn().(*net.TCPConn).SetLinger(0)
	p.Close()
}

func TestFailingOriginIsA502WithItsCause(t *testing.T) {
	r := newHarness(t, func(_ *testHarness, o *proxy.Options) { o.Timeout = 200 * time.Millisecond })
	startOrigin := func(response func(nettest.Conn)) string {
		return "http://" + r.serveRaw(func(p nettest.Conn) { p.ReadFullRequest(); response(p) })
	}
	closedListener := nettest.Listen(t)
	for cause, origin := range map[string]string{
		"cannot connect to":       "http://" + closedListener.Addr().String(),
		"without a response":      startOrigin(func(nettest.Conn) {}),
		"reset":                   startOrigin(resetConnection),
		"no response within":      startOrigin(func(p nettest.Conn) { p.ReadRemainder() }),
		"malformed status line":   startOrigin(func(p nettest.Conn) { p.WriteString("220 mail\r\n"); p.ReadRemainder() }),
		"malformed Content-Lengt": startOrigin(func(p nettest.Conn) { p.WriteString("HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n") }),
		"too large":               startOrigin(func(p nettest.Conn) { p.Write([]byte("HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", 1<<20))) }),
		"--upstream-ca":           nettest.ServeHTTP(t, nettest.NewTLSConfig(nettest.NewCA(t), "h2"), serveHello),
		"does not support TLS":    strings.Replace(nettest.ServeHTTP(t, nil, serveHello), "http", "https", 1),
		"own address":             "https://" + r.Addr(),
	} {
		closedListener.Close()
		response, body := getURL(t, r.newClient(), origin)
		x := r.nextExchange()
		if response.StatusCode != http.StatusBadGateway || !strings.Contains(body, cause) {
			t.Errorf("%s: %s, %q", cause, response.Status, body)
		}
		if x.Response != nil || x.Failure == nil || x.Failure.By != session.Server || !strings.Contains(x.Failure.Cause, cause) {
			t.Errorf("%s: recorded %+v", cause, x.Failure)
		}
	}
}

func TestFailedRequestIsRecordedCompletely(t *testing.T) {
	r, closedListener := newHarness(t), nettest.Listen(t)
	closedListener.Close()
	body := strings.Repeat("a", 20_000)
	client := nettest.Dial(t, r.Addr())
	for _, rest := range []string{"Content-Length: 20000\r\n\r\n" + body, "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"} {
		client.WriteString("POST http://" + closedListener.Addr().String() + " HTTP/1.1\r\n" + rest)
		headerBlock, _ := client.ReadFullResponse()
		if sent := r.nextExchange().Request.Body; headerBlock.Status != http.StatusBadGateway || sent.Truncated || !strings.HasSuffix(rest, "\n"+string(sent.Data)) {
			t.Errorf("%d; recorded %d bytes, truncated: %v", headerBlock.Status, len(sent.Data), sent.Truncated)
		}
	}
}

func TestTruncatedBodyStaysTruncated(t *testing.T) {
	r := newHarness(t)
	for _, response := range []string{
		"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 9\r\nX-Large: " + strings.Repeat("a", 5000) + "\r\n\r\nabc",
	} {
		client := nettest.Dial(t, r.Addr())
		client.WriteString(formatGetRequest(r.serveRaw(func(p nettest.Conn) { p.ReadFullRequest(); p.WriteString(response) }), "/"))
		if actual := client.ReadRemainder(); actual != response {
			t.Errorf("received %q", actual)
		}
		if x := r.nextExchange(); string(x.Response.Body.Data) != "abc" || !x.Response.Body.Truncated || x.Failure.By != session.Server {
			t.Errorf("recorded %+v, %+v", x.Response, x.Failure)
		}
	}
}

func TestLargeStartOfABodyDoesNotWaitForTheRest(t *testing.T) {
	r, startReceived := newHarness(t), make(chan bool)
	start, rest := strings.Repeat("a", 20_000), strings.Repeat("b", 100_000)
	config := nettest.NewTLSConfig(r.originCA)
	config.DynamicRecordSizingDisabled = true // so that the first record is large
	origin := nettest.Serve(t, tls.NewListener(nettest.Listen(t), config), func(p nettest.Conn) {
		p.ReadFullRequest()
		p.WriteString("HTTP/1.1 200 OK\r\nContent-Length: 120000\r\n\r\n" + start)
		<-startReceived
		time.Sleep(5 * time.Millisecond) // beyond coalesceTimeout, which must no longer apply
		p.WriteString(rest)
	})
	response, err := r.newClient().Get("https://" + origin)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	actualStart, startErr := io.ReadAll(io.LimitReader(response.Body, int64(len(start))))
	close(startReceived)
	actualRest, restErr := io.ReadAll(response.Body)
	if string(actualStart) != start || string(actualRest) != rest {
		t.Errorf("received %d and %d bytes, with the errors %v and %v", len(actualStart), len(actualRest), startErr, restErr)
	}
	if x := r.nextExchange(); string(x.Response.Body.Data) != start+rest || x.Failure != nil {
		t.Errorf("recorded %d bytes, with the failure %+v", len(x.Response.Body.Data), x.Failure)
	}
}

func TestResetOfABodyWithoutLengthIsPassedOn(t *testing.T) {
	r, bodyReceived := newHarness(t), make(chan bool)
	const start = "HTTP/1.0 200 OK\r\n\r\nabc"
	client := nettest.Dial(t, r.Addr())
	client.WriteString(formatGetRequest(r.serveRaw(func(p nettest.Conn) { p.ReadFullRequest(); p.WriteString(start); <-bodyReceived; resetConnection(p) }), "/"))
	client.ExpectString(start)
	close(bodyReceived)
	if _, err := io.ReadAll(client); err == nil || !r.nextExchange().Response.Body.Truncated {
		t.Errorf("the truncated body was reported as complete: %v", err)
	}
}

func TestOtherUpgrades(t *testing.T) {
	r := newHarness(t)
	const upgrade = "Connection: Upgrade\r\nUpgrade: shell\r\n\r\n"
	client := nettest.OpenTunnel(t, r.Addr(), r.serveRaw(func(p nettest.Conn) {
		p.ExpectString("GET / HTTP/1.1\r\nHost: x\r\n\r\n")
		p.WriteString(okResponse)
		p.ExpectString("GET / HTTP/1.1\r\n" + upgrade)
		p.WriteString("HTTP/1.1 101 Yes\r\n" + upgrade + "$ ")
	}))
	client.WriteString("GET / HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nHost: x\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n")
	client.ExpectString(okResponse)
	client.WriteString("GET / HTTP/1.1\r\n" + upgrade)
	client.ExpectString("HTTP/1.1 101 Yes\r\n" + upgrade + "$ ")
	client.Close()
	if plain, handshake, stream := r.nextExchange(), r.nextExchange(), r.nextExchange(); plain.Response.Status != 200 || handshake.Response.Status != 101 ||
		stream.Kind != session.TCP || string(stream.Response.Body.Data) != "$ " {
		t.Errorf("recorded %+v, then %+v", handshake, stream)
	}
}

func TestClientDisconnectEndsItsExchange(t *testing.T) {
	r := newHarness(t)
	for _, c := range []struct{ request, response string }{
		{"GET / HTTP/1.1\r\n\r\n", ""},
		{"GET / HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"},
		{"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc", ""},
	} {
		requestArrived, released := make(chan bool), make(chan bool)
		client := nettest.OpenTunnel(t, r.Addr(), r.serveRaw(func(p nettest.Conn) {
			p.ExpectString(c.request)
			p.WriteString(c.response)
			close(requestArrived)
			p.ReadRemainder()
			close(released)
		}))
		client.WriteString(c.request)
		client.ExpectString(c.response)
		<-requestArrived
		client.Close()
		<-released
		if x := r.nextExchange(); x.Failure == nil || x.Failure.By != session.Client {
			t.Errorf("%q: recorded %+v", c, x.Failure)
		}
	}
}

func TestSlowPeersDoNotBlockOthers(t *testing.T) {
	r := newHarness(t)
	writeSlowly := func(p nettest.Conn, text string) {
		for i := range len(text) {
			p.WriteString(text[i : i+1])
			time.Sleep(200 * time.Microsecond)
		}
	}
	origin := r.serveRaw(func(p nettest.Conn) { p.ReadFullRequest(); writeSlowly(p, okResponse) })
	for range 20 {
		nettest.Dial(t, r.Addr()).WriteString("GET http://")
	}
	client := nettest.Dial(t, r.Addr())
	writeSlowly(client, formatGetRequest(origin, "/"))
	client.ExpectString(okResponse)
}

func TestMalformedRequestsAreRejected(t *testing.T) {
	r := newHarness(t)
	origin := r.serveRaw(func(p nettest.Conn) { t.Errorf("the origin received %q", p.ReadRemainder()) })
	post := "POST http://" + origin + "/ HTTP/1.1\r\n"
	for request, status := range map[string]int{
		"\x00\x01\x02": 400,
		"GET ftp://" + origin + "/ HTTP/1.1\r\n\r\n":                     400,
		"CONNECT nowhere HTTP/1.1\r\n\r\n":                               400,
		post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n": 400,
		post + "Transfer-Encoding: chunked\r\n\r\nxyz\r\n":               400,
		post + "A: " + strings.Repeat("a", 2*wire.MaxHeaderBytes):        431,
	} {
		client := nettest.Dial(t, r.Addr())
		client.WriteString(request)
		if headerBlock, body := client.ReadFullResponse(); headerBlock.Status != status || !headerBlock.Close {
			t.Errorf("%.60q: %d %s", request, headerBlock.Status, body)
		}
	}
}

package transport

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/session"
)

const okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

type testClient struct {
	Client
	t      *testing.T
	origin *Origin
}

func newTestClient(t *testing.T, address string, upstream netio.Dialer) *testClient {
	origin, err := NewOrigin(address, upstream)
	if err != nil {
		t.Fatal(err)
	}
	c := &testClient{t: t, origin: origin}
	t.Cleanup(c.Reset)
	return c
}

func newRawServerClient(t *testing.T, serve func(nettest.Conn)) *testClient {
	return newTestClient(t, "http://"+nettest.Serve(t, nettest.Listen(t), serve), netio.Dialer{})
}

func (c *testClient) newRequest(method string, edits ...func(*Request)) *Request {
	req := &Request{Origin: c.origin, Method: method, Wire: []byte(method + " / HTTP/1.1\r\nHost: a\r\n\r\n"), Keep: true, Start: time.Now(), Timeout: time.Minute}
	for _, f := range edits {
		f(req)
	}
	return req
}

func (c *testClient) send(method string, edits ...func(*Request)) (*Response, error) {
	resp := new(Response)
	return resp, c.Do(c.t.Context(), c.newRequest(method, edits...), resp)
}

func (c *testClient) expectBody(method, body string, edits ...func(*Request)) *Response {
	c.t.Helper()
	resp, err := c.send(method, edits...)
	if err != nil || string(resp.Body) != body {
		c.t.Fatalf("%s: received %.40q, %v", method, resp.Body, err)
	}
	return resp
}

func TestOneConnectionCarriesEveryFraming(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	var connections atomic.Int32
	c := newRawServerClient(t, func(p nettest.Conn) {
		connections.Add(1)
		for _, response := range []string{
			"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n",
			"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n",
			"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n2\r\nbc\r\n0\r\nSum: 6\r\n\r\n",
			"HTTP/1.1 200 OK\r\nContent-Length: 200000\r\n\r\n" + long,
			"HTTP/1.1 200 OK\r\n\r\nto the end",
		} {
			p.ReadFullRequest()
			p.WriteString(response)
		}
	})
	c.expectBody("HEAD", "")
	c.expectBody("GET", "")
	if actual := c.expectBody("POST", "abc").Trailer.Get("Sum"); actual != "6" {
		t.Errorf("the trailer is %q", actual)
	}
	c.expectBody("GET", long)
	if c.expectBody("GET", "to the end"); connections.Load() != 1 {
		t.Errorf("%d connections", connections.Load())
	}
}

func TestClosedConnectionIsDialledAgain(t *testing.T) {
	closed := make(chan struct{}, 3)
	c := newRawServerClient(t, func(p nettest.Conn) {
		p.ReadFullRequest()
		p.WriteString(okResponse)
		p.Close()
		closed <- struct{}{}
	})
	for _, method := range []string{"GET", "POST", "GET"} {
		c.expectBody(method, "ok")
		<-closed
	}
}

func TestWriteIsNeverSentTwice(t *testing.T) {
	var writes atomic.Int32
	c := newRawServerClient(t, func(p nettest.Conn) {
		for headerBlock, _ := p.ReadFullRequest(); headerBlock.Method != ""; headerBlock, _ = p.ReadFullRequest() {
			if headerBlock.Method == http.MethodPost {
				writes.Add(1)
				return
			}
			p.WriteString(okResponse)
		}
	})
	c.expectBody("GET", "ok")
	if _, err := c.send("POST"); !errors.Is(err, ErrPossiblyProcessed) || writes.Load() != 1 {
		t.Fatalf("%d writes, %v", writes.Load(), err)
	}
}

func TestTruncatedBodyIsAnError(t *testing.T) {
	c := newRawServerClient(t, func(p nettest.Conn) {
		p.ReadFullRequest()
		p.WriteString(okResponse[:len(okResponse)-1])
	})
	if _, err := c.send("GET"); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
}

func useHTTP2(r *Request) { r.HTTP2, r.Clear = true, true }

func TestCleartextHTTP2AndFallback(t *testing.T) {
	c := newTestClient(t, nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, r.Proto)
		w.Header().Set(http.TrailerPrefix+"Sum", "6")
	}), netio.Dialer{})
	if actual := c.expectBody("GET", "HTTP/2.0", useHTTP2).Trailer.Get("Sum"); actual != "6" {
		t.Errorf("the trailer is %q", actual)
	}
	c = newRawServerClient(t, func(p nettest.Conn) {
		if p.Fill(); strings.HasPrefix(string(p.Buffered()), "PRI") {
			p.WriteString("HTTP/1.1 505 No\r\n\r\n")
		} else {
			p.WriteString(okResponse)
		}
	})
	c.expectBody("POST", "ok", useHTTP2)
}

func TestLargeBodyIsStreamed(t *testing.T) {
	c := newTestClient(t, nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Write(body)
	}), netio.Dialer{})
	setLargeBody := func(r *Request) {
		r.Wire = []byte("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\n")
		r.Large = &session.Body{Size: 5, Stream: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("large")), nil }}
	}
	c.expectBody("PUT", "large", setLargeBody)
	c.expectBody("PUT", "large", setLargeBody, useHTTP2)
}

func TestPlainRequestThroughAProxy(t *testing.T) {
	address := nettest.Serve(t, nettest.Listen(t), func(p nettest.Conn) {
		if headerBlock, _ := p.ReadFullRequest(); headerBlock.Target != "http://shop.test/" || headerBlock.Header.Get("Proxy-Authorization") != "Basic YTpi" {
			t.Errorf("the proxy received %q", headerBlock.Raw())
		}
		p.WriteString(okResponse)
	})
	newTestClient(t, "http://shop.test", netio.Dialer{Proxy: &url.URL{Scheme: "http", Host: address, User: url.UserPassword("a", "b")}, DialContext: nettest.DialLoopback}).expectBody("GET", "ok")
}

func TestHTTP2ReusesItsConnectionUntilGoAway(t *testing.T) {
	ca := nettest.NewCA(t)
	var connections sync.Map
	c := newTestClient(t, nettest.ServeHTTP(t, nettest.NewTLSConfig(ca, "h2"), func(w http.ResponseWriter, r *http.Request) {
		connections.Store(r.RemoteAddr, true)
		switch r.Method {
		case http.MethodDelete:
			w.Header().Set("Connection", "close") // which is a GOAWAY
		case http.MethodPatch:
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		case http.MethodGet:
			w.WriteHeader(http.StatusEarlyHints)
		}
		body, _ := io.ReadAll(r.Body)
		io.WriteString(w, r.Proto+r.Header.Get("Long")+string(body))
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"Sum", "6")
	}), netio.Dialer{Roots: ca.Pool()})
	if actual := c.expectBody("GET", "HTTP/2.0", useHTTP2).Trailer.Get("Sum"); actual != "6" {
		t.Errorf("the trailer is %q", actual)
	}
	// A header block of several frames, and a body that is larger than the server's window.
	field, body := strings.Repeat("~", 40_000), strings.Repeat("x", 3<<20)
	c.expectBody("PUT", "HTTP/2.0"+field+body, useHTTP2, func(r *Request) {
		r.Wire = fmt.Appendf(nil, "PUT / HTTP/1.1\r\nHost: a\r\nLong: %s\r\nContent-Length: %d\r\n\r\n%s", field, len(body), body)
	})
	c.expectBody("DELETE", "HTTP/2.0", useHTTP2)
	c.expectBody("POST", "HTTP/2.0", useHTTP2)
	if _, err := c.send("PATCH", useHTTP2); !errors.Is(err, ErrTruncated) {
		t.Errorf("a reset stream returned %v", err)
	}
	n := 0
	for range connections.Range {
		n++
	}
	if n != 2 {
		t.Errorf("%d connections", n)
	}
}

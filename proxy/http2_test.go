package proxy_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/session"
)

func TestClientGetsTheOriginsProtocol(t *testing.T) {
	r := newHarness(t)
	for protocol, expected := range map[string]string{"h2": "HTTP/2.0", "http/1.1": "HTTP/1.1"} {
		origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA, protocol), func(w http.ResponseWriter, r *http.Request) { io.WriteString(w, r.Proto) })
		response, body := getURL(t, r.newClient(), origin)
		if x := r.nextExchange(); response.Proto != expected || body != expected || x.Request.Proto != expected || x.Response.Proto != expected {
			t.Errorf("%s: the client had %s, the origin %s, the record %s", protocol, response.Proto, body, x.Request.Proto)
		}
	}
}

// A framedClient sends HTTP/2 header fields in a chosen order, which no client library allows.
type framedClient struct {
	*http2.Framer
	t       *testing.T
	block   bytes.Buffer
	encoder *hpack.Encoder
	stream  uint32
}

func newFramedClient(t *testing.T, p nettest.Conn) *framedClient {
	c := &framedClient{Framer: http2.NewFramer(p, p), t: t, stream: 1}
	c.encoder, c.ReadMetaHeaders = hpack.NewEncoder(&c.block), hpack.NewDecoder(4096, nil)
	p.WriteString(http2.ClientPreface)
	c.WriteSettings()
	return c
}

func (c *framedClient) sendRequest(method, path string, fields ...string) (header session.Header, body string) {
	c.t.Helper()
	c.block.Reset()
	for f := range slices.Chunk(append([]string{":method", method, ":scheme", "https", ":authority", "shop.test", ":path", path}, fields...), 2) {
		c.encoder.WriteField(hpack.HeaderField{Name: f[0], Value: f[1]})
	}
	c.WriteHeaders(http2.HeadersFrameParam{StreamID: c.stream, BlockFragment: c.block.Next(3), EndStream: true})
	c.WriteContinuation(c.stream, true, c.block.Bytes())
	for c.stream += 2; ; {
		frame, err := c.ReadFrame()
		if err != nil {
			c.t.Fatal(err)
		}
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			for _, f := range frame.Fields {
				header = append(header, session.Field{Name: f.Name, Value: f.Value})
			}
		case *http2.DataFrame:
			body += string(frame.Data())
		case *http2.RSTStreamFrame:
			return nil, frame.ErrCode.String()
		default:
			continue
		}
		if frame.Header().Flags.Has(http2.FlagDataEndStream) {
			return header, body
		}
	}
}

func TestHTTP2ToAnHTTP1Origin(t *testing.T) {
	r := newHarness(t)
	origin := nettest.Serve(t, tls.NewListener(nettest.Listen(t), nettest.NewTLSConfig(r.originCA)), func(p nettest.Conn) {
		p.ExpectString("GET /100%/a%2Fb|?x=1;2 HTTP/1.1\r\nHost: shop.test\r\nAlpha: 2\r\nCookie: a=1; b=2\r\nZebra: 1\r\n\r\n")
		p.WriteString("HTTP/1.1 200 OK\r\nKeep-Alive: timeout=5\r\nConnection: keep-alive, X-Hop\r\nX-Hop: 1\r\nSet-Cookie: b=2\r\nSet-Cookie: a=1\r\nContent-Length: 2\r\n\r\nok")
		p.ExpectString("HEAD //a%2Fb HTTP/1.1\r\nHost: shop.test\r\n\r\n")
		p.WriteString("HTTP/1.1 200 OK\r\nContent-Length: 77\r\n\r\n")
		for _, status := range []string{"204", "304"} {
			p.ReadFullRequest()
			p.WriteString("HTTP/1.1 " + status + " Empty\r\n\r\n")
		}
	})
	client := newFramedClient(t, nettest.OpenTunnel(t, r.Addr(), origin).StartTLS(r.ca, "127.0.0.1", "h2"))
	newHeader := func(pairs ...string) (h session.Header) {
		for f := range slices.Chunk(pairs, 2) {
			h = append(h, session.Field{Name: f[0], Value: f[1]})
		}
		return h
	}

	header, body := client.sendRequest("GET", "/100%/a%2Fb|?x=1;2", "zebra", "1", "cookie", "a=1", "alpha", "2", "cookie", "b=2")
	if expected := newHeader(":status", "200", "set-cookie", "b=2", "set-cookie", "a=1", "content-length", "2"); !slices.Equal(header, expected) || body != "ok" {
		t.Errorf("received %v, %q", header, body)
	}
	x := r.nextExchange()
	if expected := newHeader("host", "shop.test", "zebra", "1", "cookie", "a=1; b=2", "alpha", "2"); !slices.Equal(x.Request.Header, expected) || x.Request.Target != "/100%/a%2Fb|?x=1;2" {
		t.Errorf("recorded %s, %v", x.Request.Target, x.Request.Header)
	}
	if _, errorCode := client.sendRequest("GET", "/", "Capital", "1"); errorCode != "PROTOCOL_ERROR" {
		t.Errorf("a malformed header block received %q", errorCode)
	}
	if header, body := client.sendRequest("HEAD", "//a%2Fb"); header.Get("content-length") != "77" || body != "" {
		t.Errorf("HEAD received %v, %q", header, body)
	}
	for _, status := range []string{"204", "304"} {
		if header, body := client.sendRequest("GET", "/"); !slices.Equal(header, newHeader(":status", status)) || body != "" {
			t.Errorf("received %v, %q", header, body)
		}
	}
	for range 3 {
		if x := r.nextExchange(); x.Failure != nil || x.Response.Body.Truncated {
			t.Errorf("%d recorded as broken: %v", x.Response.Status, x.Failure)
		}
	}
}

func TestHTTP2StreamsBothWaysWithTrailers(t *testing.T) {
	r := newHarness(t)
	origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA, "h2"), func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		for b := make([]byte, 1); ; w.(http.Flusher).Flush() {
			if _, err := io.ReadFull(r.Body, b); err != nil {
				break
			}
			w.Write(bytes.ToUpper(b))
		}
		w.Header().Set(http.TrailerPrefix+"Echo", r.Trailer.Get("Sum"))
	})
	body, send := io.Pipe()
	request, _ := http.NewRequest(http.MethodPost, origin, body)
	request.Trailer = http.Header{"Sum": {"7"}}
	response, err := r.newClient().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for _, letter := range []string{"a", "b"} {
		io.WriteString(send, letter)
		if echo, _ := io.ReadAll(io.LimitReader(response.Body, 1)); string(echo) != strings.ToUpper(letter) {
			t.Fatalf("%s came back as %q", letter, echo)
		}
	}
	send.Close()
	io.ReadAll(response.Body)
	x := r.nextExchange()
	if response.Trailer.Get("Echo") != "7" || x.Request.Trailer.Get("sum") != "7" || x.Response.Trailer.Get("echo") != "7" || string(x.Response.Body.Data) != "AB" {
		t.Errorf("trailer %v; recorded %+v and %+v", response.Trailer, x.Request, x.Response)
	}
}

func TestHTTP2Failures(t *testing.T) {
	r := newHarness(t)
	origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA, "h2"), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/early" {
			io.WriteString(w, "abc")
			w.(http.Flusher).Flush()
		}
		if r.URL.Path == "/endless" {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	})
	client := r.newClient()
	if response, _ := getURL(t, client, origin+"/early"); response.StatusCode != http.StatusBadGateway || r.nextExchange().Failure.By != session.Server {
		t.Errorf("a reset before the headers returned %s", response.Status)
	}
	for path, by := range map[string]session.Side{"/late": session.Server, "/endless": session.Client} {
		response, err := client.Get(origin + path)
		if err != nil {
			t.Fatal(err)
		}
		if by == session.Server {
			if body, err := io.ReadAll(response.Body); err == nil || string(body) != "abc" {
				t.Errorf("a truncated body read as %q, %v", body, err)
			}
		}
		response.Body.Close()
		if x := r.nextExchange(); x.Failure == nil || x.Failure.By != by || !x.Response.Body.Truncated {
			t.Errorf("%s: recorded %+v", path, x.Failure)
		}
	}
}

func TestIPv6Literal(t *testing.T) {
	r := newHarness(t)
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		// Without IPv6, the failure still shows how the origin is formatted.
		getURL(t, r.newClient(), "https://[::1]:1/")
		if x := r.nextExchange(); x.Origin != "https://[::1]:1" || !strings.Contains(x.Failure.Cause, "to [::1]:1:") {
			t.Errorf("recorded %s, %v", x.Origin, x.Failure)
		}
		return
	}
	origin := "https://" + nettest.Serve(t, tls.NewListener(listener, r.originCA.ServerConfig("::1")), func(p nettest.Conn) { p.ReadFullRequest(); p.WriteString(okResponse) })
	if _, body := getURL(t, r.newClient(), origin); body != "ok" || r.nextExchange().Origin != origin {
		t.Errorf("received %q", body)
	}
}

package proxy_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
)

func newHTTP2ReverseProxy(t *testing.T, handle func(nettest.HTTP2Stream)) (url string, client *http.Client) {
	r := newHarness(t, func(_ *testHarness, o *proxy.Options) { o.Reverse = nettest.ServeHTTP2Frames(t, handle) })
	return "http://" + r.Addr(), &http.Client{Transport: new(netio.Dialer).NewTransport(t.Context(), netio.OnlyHTTP2)}
}

func TestUnprocessedHTTP2PostIsRetried(t *testing.T) {
	for _, frameType := range []http2.FrameType{http2.FrameGoAway, http2.FrameRSTStream} {
		var receivedCount atomic.Int32
		url, client := newHTTP2ReverseProxy(t, func(s nettest.HTTP2Stream) {
			if receivedCount.Add(1) == 1 {
				s.Refuse(frameType)
			} else {
				s.Respond(s.Body)
			}
		})
		response, err := client.Post(url, "application/grpc", io.MultiReader(strings.NewReader("one "), strings.NewReader("lamp")))
		if err != nil {
			t.Fatal(err)
		}
		if echo, _ := io.ReadAll(response.Body); string(echo) != "one lamp" || receivedCount.Load() != 2 {
			t.Errorf("%v: received %q after %d attempts", frameType, echo, receivedCount.Load())
		}
	}
}

func TestLostHTTP2ConnectionIsNotA502(t *testing.T) {
	url, client := newHTTP2ReverseProxy(t, func(s nettest.HTTP2Stream) {
		if s.ID > 1 {
			s.Conn.Close()
		}
		s.Respond("ok")
	})
	for range 2 {
		if _, body := getURL(t, client, url); body != "ok" {
			t.Errorf("GET received %q", body)
		}
	}
	if response, err := client.Post(url, "", strings.NewReader("lamp")); err == nil {
		t.Errorf("POST received %s, expected a reset stream", response.Status)
	}
}

func TestIdle408IsNotRelayed(t *testing.T) {
	r := newHarness(t)
	client := nettest.OpenTunnel(t, r.Addr(), r.serveRaw(func(conn nettest.Conn) {
		conn.ReadFullRequest()
		conn.WriteString(okResponse)
		conn.ReadFullRequest()
		io.WriteString(conn, "HTTP/1.1 408 Timeout\r\nConnection: close\r\n\r\n")
	}))
	for range 2 {
		client.WriteString("GET / HTTP/1.1\r\n\r\n")
		client.ExpectString(okResponse)
	}
}

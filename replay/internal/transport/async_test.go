package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/nettest"
)

// sendAsync is send through TryStart.
func (c *testClient) sendAsync(method string, edits ...func(*Request)) (*Response, error) {
	resp, wait := c.start(c.newRequest(method, edits...))
	return resp, wait()
}

// The server responds to the first request of each connection, and then runs the test's function.
func TestAsyncHTTP1RequestHasTheOutcomeOfASynchronousOne(t *testing.T) {
	newResponder := func(response string) func(nettest.Conn) {
		return func(conn nettest.Conn) {
			conn.ReadFullRequest()
			io.WriteString(conn, response)
		}
	}
	for name, test := range map[string]struct {
		method        string
		serve         func(nettest.Conn)
		expectedBody  string
		expectedError error
	}{
		"large body":     {"GET", newResponder("HTTP/1.1 200 OK\r\n\r\n" + strings.Repeat("x", 200_000)), strings.Repeat("x", 200_000), nil},
		"lost GET":       {"GET", newResponder(""), "ok", nil},
		"lost POST":      {"POST", newResponder(""), "", ErrPossiblyProcessed},
		"reset POST":     {"POST", func(conn nettest.Conn) { conn.ReadFullRequest(); netio.Reset(conn.Conn) }, "", ErrPossiblyProcessed},
		"truncated body": {"GET", newResponder("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc"), "abc", ErrTruncated},
		"no response":    {"GET", func(conn nettest.Conn) { io.Copy(io.Discard, conn) }, "", os.ErrDeadlineExceeded},
	} {
		for mode, send := range map[string]func(*testClient, string, ...func(*Request)) (*Response, error){"Do": (*testClient).send, "TryStart": (*testClient).sendAsync} {
			c := newRawServerClient(t, func(conn nettest.Conn) {
				newResponder(okResponse)(conn)
				test.serve(conn)
			})
			c.expectBody("GET", "ok")
			resp, err := send(c, test.method, func(r *Request) {
				if errors.Is(test.expectedError, os.ErrDeadlineExceeded) {
					r.Timeout = 20 * time.Millisecond
				}
			})
			if !errors.Is(err, test.expectedError) || string(resp.Body) != test.expectedBody {
				t.Errorf("%s with %s: received %.20q, %v", name, mode, resp.Body, err)
			}
			c.Reset()
		}
	}
}

func TestCancelClosesOnlyAnHTTP1ConnectionInUse(t *testing.T) {
	for _, isSecure := range []bool{false, true} {
		ca, arrived := nettest.NewCA(t), make(chan struct{})
		config := nettest.NewTLSConfig(ca, "http/1.1")
		if !isSecure {
			config = nil
		}
		var isCancelled atomic.Bool
		c := newTestClient(t, nettest.ServeHTTP(t, config, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodDelete {
				close(arrived)
				<-r.Context().Done()
				isCancelled.Store(true)
			}
			io.WriteString(w, r.RemoteAddr)
		}), netio.Dialer{Roots: ca.Pool()})
		if c.TryStart(c.newRequest("GET"), new(Response), func(error) {}) {
			t.Fatal("TryStart returned true without a connection")
		}
		first, err := c.send("GET")
		if err != nil {
			t.Fatal(err)
		}
		ended, err := c.sendAsync("GET")
		if err != nil {
			t.Fatal(err)
		}
		ended.Cancel()
		c.expectBody("GET", string(first.Body))

		open, wait := c.start(c.newRequest("DELETE"))
		<-arrived
		open.Cancel()
		if err := wait(); !errors.Is(err, context.Canceled) {
			t.Errorf("the cancelled request returned %v", err)
		}
		nettest.WaitUntil(t, "the server to see the cancellation", isCancelled.Load)
	}
}

// A halfClosingConn remains readable after Close, as a TLS connection does while it sends close_notify.
type halfClosingConn struct{ *net.TCPConn }

func (c halfClosingConn) Close() error { return c.CloseWrite() }

func TestResponseThatEndsAfterCancelIsNotComplete(t *testing.T) {
	arrived := make(chan struct{})
	address := nettest.Serve(t, nettest.Listen(t), func(conn nettest.Conn) {
		conn.ReadFullRequest()
		conn.WriteString(okResponse)
		conn.ReadFullRequest()
		conn.WriteString("HTTP/1.1 200 OK\r\n\r\nthe first part")
		close(arrived)
		io.Copy(io.Discard, conn)
	})
	c := newTestClient(t, "http://"+address, netio.Dialer{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := nettest.DialLoopback(ctx, network, address)
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { conn.Close() })
		return halfClosingConn{conn.(*net.TCPConn)}, nil
	}})
	c.expectBody("GET", "ok")
	resp, wait := c.start(c.newRequest("GET"))
	<-arrived
	resp.Cancel()
	if err := wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled request returned %q, %v", resp.Body, err)
	}
}

package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

func TestHTTP2BodyMustMatchContentLength(t *testing.T) {
	for length, expected := range map[string]error{"2": nil, "5000": io.ErrUnexpectedEOF, "1": wire.ErrMalformed, "two": wire.ErrMalformed} {
		c := newTestClient(t, nettest.ServeHTTP2Frames(t, func(s nettest.HTTP2Stream) { s.Respond("ok", "content-length", length) }), netio.Dialer{})
		if _, err := c.send("GET", useHTTP2); !errors.Is(err, expected) {
			t.Errorf("content-length %s returned %v, expected %v", length, err, expected)
		}
	}
}

func TestConcurrentHTTP2RequestsShareAConnection(t *testing.T) {
	const requestCount = 40
	var arrived sync.WaitGroup
	var connections sync.Map
	arrived.Add(requestCount)
	c := newTestClient(t, nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		connections.Store(r.RemoteAddr, true)
		arrived.Done()
		arrived.Wait()
		body, _ := io.ReadAll(r.Body)
		w.Write(body)
	}), netio.Dialer{})
	var requests sync.WaitGroup
	for i := range requestCount {
		requests.Go(func() {
			body := strings.Repeat(fmt.Sprint(i%10), 500*i)
			resp, err := c.send("POST", useHTTP2, withBodyText(body), func(r *Request) { r.Cancellable = i%2 == 0 })
			if err != nil || string(resp.Body) != body {
				t.Errorf("request %d received %d bytes, %v", i, len(resp.Body), err)
			}
		})
	}
	requests.Wait()
	connectionCount := 0
	for range connections.Range {
		connectionCount++
	}
	if connectionCount != 1 {
		t.Errorf("%d connections", connectionCount)
	}
}

func TestHTTP2TimeoutAndCancellationAffectOneStream(t *testing.T) {
	arrived, release := make(chan struct{}, 3), make(chan struct{})
	c := newTestClient(t, nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-release:
			w.Write(make([]byte, 2*streamReceiveWindow))
		case <-r.Context().Done():
		}
	}), netio.Dialer{})
	ctx, cancel := context.WithCancel(t.Context())
	results := make(chan error)
	// The first request is the reader when it is cancelled, and the second must take over.
	for _, ctx := range []context.Context{ctx, t.Context()} {
		go func() {
			results <- c.Do(ctx, c.newRequest("GET", useHTTP2, func(r *Request) { r.Cancellable = true }), new(Response))
		}()
		<-arrived
	}
	if _, err := c.send("GET", useHTTP2, func(r *Request) { r.Timeout = 50 * time.Millisecond }); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the request with a timeout returned %v", err)
	}
	cancel()
	if err := <-results; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled request returned %v", err)
	}
	close(release)
	if err := <-results; err != nil {
		t.Errorf("the remaining request returned %v", err)
	}
}

func TestGRPCStreamsInBothDirections(t *testing.T) {
	c := newTestClient(t, nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		for messages := wire.NewMessageReader(r.Body, wire.GRPC); ; w.(http.Flusher).Flush() {
			message, err := messages.Next()
			if err != nil {
				break
			}
			w.Write(message)
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	}), netio.Dialer{})
	stream := c.NewStream(session.GRPC, c.newRequest("POST"), wire.GRPC)
	resp, err := stream.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// Together the messages exceed the flow-control windows of both sides.
	message, _ := wire.GRPC.AppendFrame(nil, make([]byte, 2<<20), nil)
	go func() {
		for range 4 {
			stream.Send(session.Binary, message)
		}
		stream.Send(session.Close, nil)
	}()
	for range 4 {
		if _, data, err := stream.Next(); !bytes.Equal(data, message) {
			t.Fatalf("received %d bytes, %v", len(data), err)
		}
	}
	if _, _, err := stream.Next(); !errors.Is(err, io.EOF) || resp.Trailer.Get("grpc-status") != "0" {
		t.Errorf("the stream ended with %v and the trailer %v", err, resp.Trailer)
	}
}

// FuzzHTTP2Frames reads arbitrary bytes as a server's frames.
func FuzzHTTP2Frames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x04\x00\x00\x00\x00\x00" + "\x00\x00\x01\x01\x04\x00\x00\x00\x01\x88" + "\x00\x00\x02\x00\x01\x00\x00\x00\x01ok"))
	f.Fuzz(func(t *testing.T, frames []byte) {
		c := newTestClient(t, "http://127.0.0.1", netio.Dialer{})
		var resp Response
		resp.stream.reset(t.Context(), c.newRequest("GET"), &resp, false)
		newHTTP2Conn(scriptedConn{input: bytes.NewReader(frames)}, c.origin).tryOpenStream(&resp.stream)
		if err := resp.stream.waitFor(streamEnded, time.Time{}); err == nil && resp.Status < http.StatusOK {
			t.Fatalf("a response with status %d", resp.Status)
		}
	})
}

// A scriptedConn reads from input and discards what is written.
type scriptedConn struct {
	net.Conn
	input io.Reader
}

func (c scriptedConn) Read(p []byte) (int, error)     { return c.input.Read(p) }
func (scriptedConn) Write(p []byte) (int, error)      { return len(p), nil }
func (scriptedConn) Close() error                     { return nil }
func (scriptedConn) SetReadDeadline(time.Time) error  { return nil }
func (scriptedConn) SetWriteDeadline(time.Time) error { return nil }

// start calls TryStart, and returns a function that waits for the outcome as the engine does.
func (c *testClient) start(req *Request) (resp *Response, wait func() error) {
	c.t.Helper()
	resp, ended := new(Response), make(chan error, 1)
	if !c.TryStart(req, resp, func(err error) { ended <- err }) {
		c.t.Fatal("TryStart returned false")
	}
	return resp, func() error {
		if err := <-ended; err != nil {
			return c.Resume(c.t.Context(), req, resp, err)
		}
		return nil
	}
}

func withBodyText(body string) func(*Request) {
	return func(r *Request) {
		r.Wire = fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	}
}

func TestAsyncRequestsEqualSynchronousOnes(t *testing.T) {
	c := newTestClient(t, nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set(http.TrailerPrefix+"Size", fmt.Sprint(len(body)))
		w.Write(bytes.Repeat(body, 3))
	}), netio.Dialer{})
	if c.TryStart(c.newRequest("GET", useHTTP2), new(Response), func(error) {}) {
		t.Fatal("TryStart returned true without a connection")
	}
	c.expectBody("GET", "", useHTTP2)
	if c.TryStart(c.newRequest("POST", useHTTP2, withBodyText(strings.Repeat("x", maxFrameSize+1))), new(Response), func(error) {}) {
		t.Fatal("TryStart returned true for a body that needs several frames")
	}
	random := rand.New(rand.NewPCG(5, 6))
	for range 50 {
		var checks sync.WaitGroup
		for i := range 1 + random.IntN(12) {
			body := strings.Repeat(fmt.Sprint(i%10), random.IntN(4000))
			resp, wait := c.start(c.newRequest("POST", useHTTP2, withBodyText(body)))
			checks.Go(func() {
				expected, expectedErr := c.send("POST", useHTTP2, withBodyText(body))
				if err := cmp.Or(wait(), expectedErr); err != nil {
					t.Error(err)
				} else if resp.Status != expected.Status || !bytes.Equal(resp.Body, expected.Body) || !slices.Equal(resp.Trailer, expected.Trailer) {
					t.Errorf("status %d, %d bytes, trailer %v; expected %d, %d, %v",
						resp.Status, len(resp.Body), resp.Trailer, expected.Status, len(expected.Body), expected.Trailer)
				}
			})
		}
		checks.Wait()
	}
}

func TestAsyncTimeoutAndCancellationAffectOneStream(t *testing.T) {
	arrived, release := make(chan struct{}, 3), make(chan struct{})
	c := newTestClient(t, nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			arrived <- struct{}{}
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
	}), netio.Dialer{})
	c.expectBody("GET", "", useHTTP2)
	_, waitForRemaining := c.start(c.newRequest("POST", useHTTP2))
	cancelled, waitForCancelled := c.start(c.newRequest("POST", useHTTP2))
	<-arrived
	<-arrived
	_, waitForTimeout := c.start(c.newRequest("POST", useHTTP2, func(r *Request) { r.Timeout = 50 * time.Millisecond }))
	if err := waitForTimeout(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the request with a timeout returned %v", err)
	}
	cancelled.Cancel()
	if err := waitForCancelled(); !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled request returned %v", err)
	}
	close(release)
	if err := waitForRemaining(); err != nil {
		t.Errorf("the remaining request returned %v", err)
	}
}

func TestAsyncRequestIsRetriedOnlyIfThatIsSafe(t *testing.T) {
	c := newTestClient(t, nettest.ServeHTTP2Frames(t, func(s nettest.HTTP2Stream) {
		if s.ID > 1 {
			s.Conn.Close()
		}
		s.Respond("ok")
	}), netio.Dialer{})
	c.expectBody("GET", "ok", useHTTP2)
	resp, wait := c.start(c.newRequest("GET", useHTTP2))
	if err := wait(); err != nil || string(resp.Body) != "ok" {
		t.Fatalf("GET received %q, %v", resp.Body, err)
	}
	_, wait = c.start(c.newRequest("POST", useHTTP2))
	if err := wait(); !errors.Is(err, ErrPossiblyProcessed) {
		t.Errorf("POST returned %v", err)
	}
}

package transport

import (
	"errors"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// markRecentlyUsed selects the path of a connection that is in constant use.
func (c *testClient) markRecentlyUsed() { c.idleHTTP1[0].lastUsed = time.Now().Add(time.Hour) }

func TestIdleCloseIsNotTakenAsTheNextResponse(t *testing.T) {
	for name, closingBytes := range map[string]string{"408": "HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n", "half-close": ""} {
		for _, method := range []string{"GET", "POST"} {
			t.Run(name+" "+method, func(t *testing.T) {
				isIdle, isClosed := make(chan struct{}), make(chan struct{}, 2)
				c := newRawServerClient(t, func(conn nettest.Conn) {
					conn.ReadFullRequest()
					conn.WriteString(okResponse)
					<-isIdle
					io.WriteString(conn, closingBytes)
					conn.CloseWrite()
					isClosed <- struct{}{}
					conn.ReadRemainder()
				})
				c.expectBody("GET", "ok")
				close(isIdle)
				<-isClosed
				c.markRecentlyUsed()
				c.expectBody(method, "ok")
			})
		}
	}
}

func TestPostIsRetriedIfTheCloseProvablyCameFirst(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux reports unacknowledged bytes")
	}
	isClosed := make(chan struct{}, 2)
	c := newRawServerClient(t, func(conn nettest.Conn) {
		conn.ReadFullRequest()
		conn.WriteString(okResponse)
		conn.Close()
		isClosed <- struct{}{}
	})
	c.expectBody("GET", "ok")
	<-isClosed
	// The check passes, as if the close were still in transit.
	c.idleHTTP1[0].idleChecker = netio.NewIdleChecker(nettest.Dial(t, nettest.Listen(t).Addr().String()).Conn)
	c.expectBody("POST", "ok")
}

func newRefusingClient(t *testing.T, frameType http2.FrameType, refusalCount int32) (c *testClient, processedCount *atomic.Int32) {
	var receivedCount atomic.Int32
	processedCount = new(atomic.Int32)
	return newTestClient(t, nettest.ServeHTTP2Frames(t, func(s nettest.HTTP2Stream) {
		if receivedCount.Add(1) <= refusalCount {
			s.Refuse(frameType)
			return
		}
		processedCount.Add(1)
		s.Respond(s.Body)
	}), netio.Dialer{}), processedCount
}

func withBody(r *Request) {
	r.Wire = []byte("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nlamp")
}

func TestUnprocessedHTTP2RequestIsRetried(t *testing.T) {
	for _, frameType := range []http2.FrameType{http2.FrameGoAway, http2.FrameRSTStream} {
		c, processedCount := newRefusingClient(t, frameType, 2)
		if c.expectBody("POST", "lamp", useHTTP2, withBody); processedCount.Load() != 1 {
			t.Errorf("%v: processed %d times", frameType, processedCount.Load())
		}
		c, _ = newRefusingClient(t, frameType, maxAttempts)
		if _, err := c.send("POST", useHTTP2); !errors.Is(err, ErrUnprocessed) {
			t.Errorf("%v: a server that always refuses returned %v", frameType, err)
		}
	}
}

func TestUnprocessedGRPCCallIsRetried(t *testing.T) {
	const message = "\x00\x00\x00\x00\x04lamp"
	c, processedCount := newRefusingClient(t, http2.FrameGoAway, 1)
	stream := c.NewStream(session.GRPC, c.newRequest("POST"), wire.GRPC)
	go func() {
		stream.Send(session.Binary, []byte(message))
		stream.Send(session.Close, nil)
	}()
	if _, err := stream.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, data, err := stream.Next(); string(data) != message || processedCount.Load() != 1 {
		t.Errorf("received %q, %v; processed %d times", data, err, processedCount.Load())
	}
}

func TestLostHTTP2ConnectionRetriesOnlySafeRequests(t *testing.T) {
	c := newTestClient(t, nettest.ServeHTTP2Frames(t, func(s nettest.HTTP2Stream) {
		if s.ID > 1 {
			s.Conn.Close()
		}
		s.Respond("ok")
	}), netio.Dialer{})
	c.expectBody("GET", "ok", useHTTP2)
	c.expectBody("GET", "ok", useHTTP2)
	if _, err := c.send("POST", useHTTP2); !errors.Is(err, ErrPossiblyProcessed) {
		t.Errorf("POST returned %v", err)
	}
}

func TestInconclusiveProbeDoesNotDisableHTTP2(t *testing.T) {
	var connectionCount atomic.Int32
	c := newRawServerClient(t, func(conn nettest.Conn) {
		if connectionCount.Add(1) > 3 {
			conn.ServeHTTP2Frames(func(s nettest.HTTP2Stream) { s.Respond("ok") })
		}
	})
	if _, err := c.send(http.MethodGet, useHTTP2); err == nil {
		t.Fatal("a server that closes every connection responded")
	}
	c.expectBody(http.MethodGet, "ok", useHTTP2)
}

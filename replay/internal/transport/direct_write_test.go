//go:build unix

package transport

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/nettest"
)

func TestDirectWriteSendsARequestOfAnySize(t *testing.T) {
	c := newRawServerClient(t, func(conn nettest.Conn) {
		for headerBlock, body := conn.ReadFullRequest(); headerBlock.Method != ""; headerBlock, body = conn.ReadFullRequest() {
			conn.WriteString("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n" + ("-" + body)[len(body):])
		}
	})
	c.expectBody("GET", "-")
	// The larger body exceeds the socket's buffer, so its write blocks inside the wait.
	for _, size := range []int{1, 16 << 20} {
		c.markRecentlyUsed()
		writer := c.idleHTTP1[0].directWriter
		writer.writtenCount = 0
		c.expectBody("POST", "z", func(r *Request) {
			r.Start = time.Now().Add(time.Minute) // so that the read deadline cannot pass before the write
			r.Wire = fmt.Appendf(nil, "POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n%sz", size, strings.Repeat("x", size-1))
		})
		if writer.writtenCount == 0 {
			t.Errorf("a body of %d bytes did not use the direct write", size)
		}
	}
}

// BenchmarkHTTP1Write reports the process's CPU time for a request with and without the direct write.
// It includes the server's, which is the same in both.
func BenchmarkHTTP1Write(b *testing.B) {
	origin, _ := NewOrigin("http://"+nettest.Serve(b, nettest.Listen(b), func(conn nettest.Conn) {
		for conn.Fill() == nil {
			conn.Discard(len(conn.Buffered()))
			io.WriteString(conn, okResponse)
		}
	}), netio.Dialer{})
	getCPUTime := func() int64 {
		var usage syscall.Rusage
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	for _, name := range []string{"direct", "standard"} {
		b.Run(name, func(b *testing.B) {
			var client Client
			defer client.Reset()
			req, resp := Request{Origin: origin, Method: "GET", Wire: []byte("GET / HTTP/1.1\r\nHost: a\r\n\r\n"), Timeout: time.Minute}, Response{}
			start := getCPUTime()
			for b.Loop() {
				req.Start = time.Now()
				if err := client.Do(b.Context(), &req, &resp); err != nil {
					b.Fatal(err)
				}
				if name == "standard" {
					client.idleHTTP1[0].directWriter = nil
				}
			}
			b.ReportMetric(float64(getCPUTime()-start)/float64(b.N), "cpu-ns/op")
		})
	}
}

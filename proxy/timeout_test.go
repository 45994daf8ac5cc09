package proxy_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
)

const shortTimeout = time.Second

func useShortTimeout(_ *testHarness, o *proxy.Options) { o.Timeout = shortTimeout }

func TestStalledHeadersGet408(t *testing.T) {
	t.Parallel()
	client := nettest.Dial(t, newHarness(t, useShortTimeout).Addr())
	client.WriteString("GET http://")
	if headerBlock, _ := client.ReadFullResponse(); headerBlock.Status != http.StatusRequestTimeout {
		t.Errorf("received %d", headerBlock.Status)
	}
}

func TestStalledUploadTimesOut(t *testing.T) {
	t.Parallel()
	r := newHarness(t, useShortTimeout)
	client := nettest.Dial(t, r.Addr())
	client.WriteString("POST http://" + r.serveRaw(func(p nettest.Conn) { p.ReadRemainder() }) + "/ HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc")
	if x := r.nextExchange(); x.Failure.By != session.Client || !strings.Contains(x.Failure.Cause, "stalled") || string(x.Request.Body.Data) != "abc" {
		t.Errorf("recorded %+v, %+v", x.Request, x.Failure)
	}
}

func TestStalledDownloadTimesOutButIdleStreamDoesNot(t *testing.T) {
	for _, protocol := range []string{"http/1.1", "h2"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			r, resume := newHarness(t, func(_ *testHarness, o *proxy.Options) { o.Timeout = 2 * shortTimeout }), make(chan struct{})
			origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA, protocol), func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/download" {
					w.Header().Set("Content-Length", "6")
				}
				io.WriteString(w, "abc")
				w.(http.Flusher).Flush()
				<-resume
				io.WriteString(w, "def")
			})
			read := func(path string) func() (string, error) {
				response, err := r.newClient().Get(origin + path)
				if err != nil {
					t.Fatal(err)
				}
				return func() (string, error) {
					defer response.Body.Close()
					body, err := io.ReadAll(response.Body)
					return string(body), err
				}
			}
			stream := read("/stream")
			body, err := read("/download")()
			if x := r.nextExchange(); err == nil || body != "abc" || x.Failure.By != session.Server || !strings.Contains(x.Failure.Cause, "stalled") {
				t.Errorf("the download returned %q, %v, %+v", body, err, x.Failure)
			}
			close(resume)
			if body, err := stream(); err != nil || body != "abcdef" {
				t.Errorf("the stream returned %q, %v", body, err)
			}
		})
	}
}

// A lateTrailer sets a trailer field at its end, too late for it to be declared.
type lateTrailer struct {
	io.Reader
	trailer http.Header
}

func (l lateTrailer) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if err != nil {
		l.trailer.Set("Sum", "a=1&b")
	}
	return n, err
}

func TestUndeclaredHTTP2TrailerIsKept(t *testing.T) {
	r := newHarness(t)
	origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA, "h2"), func(_ http.ResponseWriter, r *http.Request) {
		if io.Copy(io.Discard, r.Body); len(r.Trailer) > 0 {
			t.Errorf("the origin received the trailer %v", r.Trailer)
		}
	})
	trailer := http.Header{}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, origin, lateTrailer{strings.NewReader("abc"), trailer})
	request.Trailer = trailer
	response, err := r.newClient().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if x := r.nextExchange(); len(x.Request.Trailer) != 1 || x.Request.Trailer.Get("sum") != "a=1&b" {
		t.Errorf("recorded %+v", x.Request)
	}
}

package proxy_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
)

func TestMain(m *testing.M) {
	status := m.Run()
	time.Sleep(50 * time.Millisecond)
	if leaked := nettest.CheckGoroutineLeaks("reprise/proxy."); status == 0 && len(leaked) > 0 {
		os.Stderr.WriteString("goroutines outlived their proxy:\n" + strings.Join(leaked, "\n\n"))
		status = 1
	}
	os.Exit(status)
}

// A testHarness is a proxy that records what it observes. Clients trust ca, and the proxy trusts
// originCA.
type testHarness struct {
	*proxy.Proxy
	t            *testing.T
	ca, originCA *certs.CA
	ended        chan *session.Exchange
	hints        chan string
}

func newHarness(t *testing.T, configure ...func(*testHarness, *proxy.Options)) *testHarness {
	t.Helper()
	r := &testHarness{t: t, ca: nettest.NewCA(t), originCA: nettest.NewCA(t), ended: make(chan *session.Exchange, 1000), hints: make(chan string, 100)}
	o := proxy.Options{
		CA: r.ca, Hint: func(hint string) { r.hints <- hint },
		Upstream: proxy.Upstream{Roots: r.originCA.Pool(), DialContext: nettest.DialLoopback},
	}
	for _, f := range configure {
		f(r, &o)
	}
	var err error
	if r.Proxy, err = proxy.Listen(o); err != nil {
		t.Fatal(err)
	}
	r.Start(r)
	t.Cleanup(r.Close)
	return r
}

func (r *testHarness) nextExchange() *session.Exchange {
	r.t.Helper()
	nettest.WaitUntil(r.t, "an exchange to end", func() bool { return len(r.ended) > 0 })
	return <-r.ended
}

func (r *testHarness) newClient() *http.Client { return nettest.NewClient(r.t, r.Addr(), r.ca) }

// serveRaw starts a cleartext server of raw bytes, and returns its address.
func (r *testHarness) serveRaw(serve func(nettest.Conn)) string {
	return nettest.Serve(r.t, nettest.Listen(r.t), serve)
}

func getURL(t *testing.T, client *http.Client, url string) (*http.Response, string) {
	t.Helper()
	response, err := client.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response, string(body)
}

func serveHello(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "hello") }

func parseHosts(t *testing.T, patterns ...string) proxy.Hosts {
	t.Helper()
	h, err := proxy.ParseHosts(patterns...)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func (r *testHarness) Begin(x *session.Exchange) proxy.Tap {
	return &recordingTap{x: x, ended: r.ended, data: map[session.Side][]byte{}, done: map[session.Side]bool{}}
}

type recordingTap struct {
	mu      sync.Mutex
	x       *session.Exchange
	data    map[session.Side][]byte
	done    map[session.Side]bool
	trailer [2]session.Header
	ended   chan<- *session.Exchange
}

func (c *recordingTap) Respond(r *session.Response) { c.x.Response = r }

func (c *recordingTap) Data(from session.Side, p []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.data[from] = append(c.data[from], p...)
}

func (c *recordingTap) Done(from session.Side, trailer session.Header) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done[from] = true; from == session.Client {
		c.trailer[0] = trailer
	} else {
		c.trailer[1] = trailer
	}
}

// End stores the bytes of a stream as the request and response bodies.
func (c *recordingTap) End(failure *session.Failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	getBody := func(from session.Side) session.Body {
		return session.Body{Data: c.data[from], Truncated: !c.done[from]}
	}
	c.x.Failure, c.x.Request.Body, c.x.Request.Trailer = failure, getBody(session.Client), c.trailer[0]
	if c.x.Kind == session.TCP {
		c.x.Response = &session.Response{}
	}
	if c.x.Response != nil {
		c.x.Response.Body, c.x.Response.Trailer = getBody(session.Server), c.trailer[1]
	}
	c.ended <- c.x
}

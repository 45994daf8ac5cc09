package recorder_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
)

// echoRequest responds with the request's body, type and encoding.
func echoRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header()["Content-Type"], w.Header()["Content-Encoding"] = r.Header["Content-Type"], r.Header["Content-Encoding"]
	w.Write(body)
}

func deflate(t *testing.T, encoding, text string) string {
	t.Helper()
	data, err := codecs.Deflate(encoding, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestBodiesAreStoredAsSentAndDecoded(t *testing.T) {
	r := newHarness(t, recorder.Options{})
	origin := r.serveHTTP(echoRequest)
	cases := []struct{ media, encoding, body, xml, note string }{
		{media: "application/json", body: `{"id":9007199254740993}`, xml: ">9007199254740993<"},
		{media: "application/json", body: `{"a":"` + strings.Repeat("b", 600_000) + `c"}`, xml: "bc</a>"},
		{media: "application/json; charset=ISO-8859-1", body: "{\"a\":\"caf\xe9\"}", xml: "café"},
		{media: "application/json", encoding: "gzip", body: deflate(t, "gzip", `{"a":"b"}`), xml: "<a>b</a>"},
		{media: "application/json", encoding: "deflate", body: deflate(t, "deflate", `{"a":"b"}`), xml: "<a>b</a>"},
		{media: "application/json", encoding: "br", body: deflate(t, "br", `{"a":"b"}`), xml: "<a>b</a>"},
		{media: "application/json", encoding: "zstd", body: deflate(t, "zstd", `{"a":"b"}`), xml: "<a>b</a>"},
		{media: "application/json", encoding: "gzip", body: "not gzip at all", note: "gzip"},
		{media: "application/json", encoding: "gzip, gzip", body: deflate(t, "gzip, gzip", strings.Repeat(" ", 70<<20)), note: "MiB"},
		{media: "application/json", body: strings.Repeat("[", 100_000), note: "not decoded"},
	}
	for _, c := range cases {
		fields := []string{"Content-Type", c.media, "Content-Encoding", c.encoding}
		if actual := r.fetch("POST", origin+"/orders/17", c.body, fields...); actual != c.body {
			t.Errorf("%s %s came back changed", c.media, c.encoding)
		}
	}
	for i, x := range r.finish(len(cases)) {
		c := cases[i]
		for _, body := range []session.Body{x.Request.Body, x.Response.Body} {
			if string(body.Data) != c.body || !strings.Contains(string(body.XML), c.xml) || body.Truncated {
				t.Errorf("case %d: stored %.40q as %.80q", i, body.Data, body.XML)
			}
		}
		if notes := strings.Join(x.Notes, "\n"); !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("case %d: notes %q", i, notes)
		}
		if timing := x.Timing; x.ID != i+1 || x.Name != "POST /orders/{id}" || timing.Sent == 0 || timing.FirstByte == 0 || timing.End < timing.FirstByte {
			t.Errorf("case %d: stored as %d, %q, %+v", i, x.ID, x.Name, timing)
		}
	}
}

func TestFailuresAreStored(t *testing.T) {
	r := newHarness(t, recorder.Options{})
	for _, reply := range []string{"", "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n[1,"} {
		client := r.dial(func(p nettest.Conn) { p.ReadFullRequest(); p.WriteString(reply) })
		client.WriteString("GET / HTTP/1.1\r\nConnection: close\r\n\r\n")
		client.ReadRemainder()
	}
	stored := r.finish(2)
	if x := stored[0]; x.Response != nil || x.Failure.By != session.Server {
		t.Errorf("a missing response was stored as %+v", x)
	}
	if x := stored[1]; string(x.Response.Body.Data) != "[1," || !x.Response.Body.Truncated || x.Failure.By != session.Server {
		t.Errorf("a truncated response was stored as %+v", x.Response)
	}
}

func TestUnfinishedExchangeReachesTheDisk(t *testing.T) {
	r := newHarness(t, recorder.Options{})
	client := r.dial(func(p nettest.Conn) {
		p.ReadFullRequest()
		p.WriteString("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 5\r\n\r\n[1,")
		p.ReadRemainder()
	})
	client.WriteString("POST /slow HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi")
	nettest.WaitUntil(t, "the start of the body on disk", func() bool {
		x := r.readSession().Exchange(1)
		return x != nil && x.Name == "POST /slow" && string(x.Request.Body.Data) == "hi" && x.Response != nil && string(x.Response.Body.Data) == "[1,"
	})
}

// blockingCodec counts its bodies in the context, and blocks until it is closed.
type blockingCodec chan struct{}

func (b blockingCodec) Decode(ctx *codecs.Context, _ *codecs.Entity) (*codecs.Node, error) {
	<-b
	count := codecs.State[int](ctx)
	*count++
	return codecs.Leaf("body", fmt.Sprint(*count)), nil
}

func TestSlowCodecBlocksNeitherTrafficNorStorage(t *testing.T) {
	slow, binder := make(blockingCodec), builtin.Binder()
	release := sync.OnceFunc(func() { close(slow) })
	defer release()
	binder.WhenEntity(codecs.Response).DecodeWith("slow", slow)
	r := newHarness(t, recorder.Options{Binder: binder})
	origin := r.serveHTTP(echoRequest)
	for range 3 {
		r.fetch("POST", origin, "hello")
	}
	nettest.WaitUntil(t, "the bodies on disk", func() bool {
		x := r.readSession().Exchange(3)
		return x != nil && x.Response != nil && string(x.Response.Body.Data) == "hello"
	})
	release()
	var counts string
	for _, x := range r.finish(3) {
		counts += string(x.Response.Body.XML)
	}
	if !strings.Contains(counts, ">3<") {
		t.Errorf("the codec's context did not last: %s", counts)
	}
}

func TestLargeTransfersTakeLittleMemory(t *testing.T) {
	const size = 96 << 20
	newContent := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
	r := newHarness(t, recorder.Options{})
	var peak uint64
	measure := func() {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		peak = max(peak, stats.HeapAlloc)
	}
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		io.Copy(w, newContent())
	})
	response, err := nettest.NewClient(t, r.Addr(), r.ca).Post(origin, "application/json", newContent())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for ; err == nil; measure() {
		_, err = io.CopyN(io.Discard, response.Body, size/4)
	}
	x := r.finish(1)[0]
	if peak > size*3/4 || x.Request.Body.Size != size || x.Response.Body.Size != size || len(x.Notes) != 2 {
		t.Errorf("%d MB of heap; stored %d and %d bytes, with the notes %q", peak>>20, x.Request.Body.Size, x.Response.Body.Size, x.Notes)
	}
}

func TestPauseMarksAndConsole(t *testing.T) {
	r := newHarness(t, recorder.Options{Ignore: func(x *session.Exchange) bool { return x.Request.Target == "/noise" }})
	var printed bytes.Buffer
	console := recorder.NewConsole(&printed)
	r.Subscribe(console.Show)
	origin := r.serveHTTP(echoRequest)
	console.ReadCommands(strings.NewReader(" log in \r\n\n# slow today\n/pause\n"), r.Recorder)
	if r.fetch("POST", origin+"/private", "hello") != "hello" {
		t.Error("traffic stopped during the pause")
	}
	console.ReadCommands(strings.NewReader("/resume\n"), r.Recorder)
	r.fetch("GET", origin+"/noise", "")
	r.fetch("GET", origin+"/cart?token=secret", "")
	stored, marks := r.finish(1), r.readSession().Marks
	if len(stored) != 1 || stored[0].ID != 1 || len(marks) != 2 || marks[0].Text != "log in" || marks[1].Kind != session.NoteMark {
		t.Errorf("stored %d exchanges and %+v", len(stored), marks)
	}
	if console.Close(); !strings.Contains(printed.String(), "1 200 GET /cart  "+origin) || strings.Contains(printed.String(), "secret") {
		t.Errorf("printed:\n%s", &printed)
	}
}

func TestFailedStartLeavesNothing(t *testing.T) {
	r := newHarness(t, recorder.Options{})
	name := filepath.Join(t.TempDir(), "second")
	if _, err := recorder.Start(name, recorder.Options{Proxy: proxy.Options{CA: r.ca, Listen: r.Addr()}}); err == nil || !strings.Contains(err.Error(), r.Addr()) {
		t.Errorf("a port in use: %v", err)
	}
	if remaining, _ := os.ReadDir(filepath.Dir(name)); len(remaining) > 0 {
		t.Errorf("left %v", remaining)
	}
	if _, err := recorder.Start(r.Path(), recorder.Options{Proxy: proxy.Options{CA: r.ca}}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a name in use: %v", err)
	}
}

package replay

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/scenario"
)

const chainSteps = 20

func formatChainBody(token string) string {
	row := `{"id":17,"name":"A plain product","price":"12.50","tags":["new","sale"]}`
	return `{"state":"OPEN","items":[` + strings.Repeat(row+",", 12) + row + `],"token":"` + token + `"}`
}

func fillToken(dst []byte) {
	var random [16]byte
	binary.BigEndian.PutUint64(random[:], rand.Uint64())
	binary.BigEndian.PutUint64(random[8:], rand.Uint64())
	hex.Encode(dst, random[:])
}

// newChainPlan returns a plan in which each step needs the token from the previous response,
// against a server that checks it and does not allocate.
func newChainPlan(t testing.TB) *Plan {
	var f fixture
	token := make([]byte, 32)
	for i := range chainSteps {
		request := fmt.Sprintf("POST /step/%d\nCookie: sid=recorded\nAuthorization: Bearer %s\n\n{\"token\":\"%[2]s\"}", i, token)
		if fillToken(token); i == 0 {
			request = "GET /start"
		}
		f.appendExchange(request, "200\nSet-Cookie: sid=recorded; Path=/\n\n"+formatChainBody(string(token)))
	}
	body := formatChainBody(string(token))
	address := nettest.Serve(t, nettest.Listen(t), func(p nettest.Conn) {
		response := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nSet-Cookie: sid=live; Path=/\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		token := response[len(response)-34 : len(response)-2]
		var rawHeaders wire.HeaderBlock
		for p.ReadRequest(&rawHeaders) == nil {
			framing := rawHeaders.RequestBody()
			p.SkipBody(&framing)
			if rawHeaders.Method == http.MethodPost && (rawHeaders.Header.Get("Authorization")[7:] != string(token) || rawHeaders.Header.Get("Cookie") != "sid=live") {
				return
			}
			fillToken(token)
			p.Write(response)
		}
	})
	return f.compilePlan(t, newOptions("http://"+address))
}

func TestChainDoesNotAllocate(t *testing.T) {
	steps := 0
	u, ctx := newUser(t, newChainPlan(t), Hooks{Step: func(*Result) { steps++ }}), t.Context()
	iterate := func() {
		if it := u.Iterate(ctx); it.Outcome != Passed {
			t.Fatal(it.Failure)
		}
	}
	// The minimum of several runs: on a slow machine the client probes an idle connection.
	minAllocations := testing.AllocsPerRun(1, iterate)
	for range 100 {
		minAllocations = min(minAllocations, testing.AllocsPerRun(1, iterate))
	}
	// With the race detector, pools drop items at random, so the count has no upper bound.
	if minAllocations > 0 && !testenv.HasRaceDetector || steps != 202*chainSteps {
		t.Fatalf("%v allocations in an iteration; %d steps", minAllocations, steps)
	}
}

// BenchmarkChain's time includes the server's.
func BenchmarkChain(b *testing.B) {
	u, ctx := newUser(b, newChainPlan(b), Hooks{Step: func(*Result) {}}), b.Context()
	b.ReportAllocs()
	for b.Loop() {
		if it := u.Iterate(ctx); it.Outcome != Passed {
			b.Fatal(it.Failure)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*chainSteps), "ns/request")
}

// newRPCFixture returns a WebSocket on which each call needs the token from the previous reply.
func newRPCFixture(n int) *fixture {
	var f fixture
	var messages []string
	token := make([]byte, 32)
	fillToken(token)
	for i := range n {
		messages = append(messages, fmt.Sprintf(`%d > {"op":"call","id":%d,"token":"%s"}`, 10+10*i, i+1, token))
		fillToken(token)
		messages = append(messages, fmt.Sprintf(`%d < {"op":"result","id":%d,"ok":true,"token":"%s"}`, 15+10*i, i+1, token))
	}
	f.addWebSocket(0, 10*n+20, "/", messages...)
	return &f
}

// BenchmarkWebSocket's time includes the server's.
func BenchmarkWebSocket(b *testing.B) {
	const n = 200
	live := startWebSocketServer(b, func(c serverConn) {
		token := make([]byte, 32)
		for id := 1; c.readMessage() != ""; id++ {
			fillToken(token)
			c.writeMessages(fmt.Sprintf(`{"op":"result","id":%d,"ok":true,"token":"%s"}`, id, token))
		}
	})
	u, ctx := newUser(b, newRPCFixture(n).compilePlan(b, newOptions(live)), Hooks{}), b.Context()
	b.ReportAllocs()
	for b.Loop() {
		if it := u.Iterate(ctx); it.Outcome != Passed {
			b.Fatal(it.Failure)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/call")
}

func BenchmarkCompile(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		f := newRPCFixture(n)
		for i := range n {
			f.addExchange(10*i+1, 10*i+14, fmt.Sprintf("POST /things/%d\n\n{\"n\":1}", i), "200\n\n{\"ok\":true}")
		}
		options := newOptions("http://127.0.0.1:1")
		options.Binder = builtin.Binder()
		sc, err := scenario.FromSession(&f.Session, options.Binder)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if _, err := Compile(sc, options); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

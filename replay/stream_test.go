package replay

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/formats/sse"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// A serverConn is the server's end of a WebSocket.
type serverConn struct{ *websocket.Conn }

func (c serverConn) writeMessages(messages ...string) {
	for _, m := range messages {
		c.Write(context.Background(), websocket.MessageText, []byte(m))
	}
}

func (c serverConn) readMessage() string {
	_, data, _ := c.Read(context.Background())
	return string(data)
}

func startWebSocketServer(t testing.TB, handler func(serverConn)) string {
	return startServer(t, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"b"}, CompressionMode: websocket.CompressionContextTakeover})
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.CloseNow()
		handler(serverConn{conn})
		conn.Read(context.Background())
	})
}

func newChatFixture() *fixture {
	var f fixture
	x := f.addWebSocket(0, 9000, "/chat",
		`2 < {"type":"hello"}`,
		`3000 < {"type":"joined","who":"ann"}`,
		`4000 > {"type":"post","id":1}`,
		`4005 < {"type":"typing","who":"ann"}`,
		`4010 < {"type":"posted","id":1,"ok":true,"key":"`+recordedToken+`"}`,
		`6000 > {"type":"edit","id":2,"key":"`+recordedToken+`"}`,
		`6010 < {"type":"edited","id":2,"ok":true}`,
	)
	x.Request.Header = x.Request.Header.With("Sec-WebSocket-Protocol", "a, b").With("Sec-WebSocket-Extensions", "permessage-deflate; client_max_window_bits")
	return &f
}

func TestWebSocketRepliesAmongOtherPushes(t *testing.T) {
	var received requestLog
	live := startWebSocketServer(t, func(c serverConn) {
		c.writeMessages(`{"type":"hello"}`, `{"type":"joined","who":"bob"}`)
		received.addLine(c.Subprotocol(), c.readMessage())
		c.writeMessages(`{"type":"weather"}`, `{"type":"posted","id":7,"ok":true,"key":"Else0Pa7Tt3Vb9Km2"}`, `{"type":"posted","id":1,"ok":true,"key":"Live0Pa7Tt3Vb9Km2"}`)
		received.addLine(c.readMessage())
		c.writeMessages(`{"type":"edited","id":2,"ok":true,"padding":"` + strings.Repeat("x", 100_000) + `"}`)
	})
	expectPass(t, newChatFixture().compilePlan(t, newOptions(live)))
	received.expectLines(t, `b {"type":"post","id":1}`, `{"type":"edit","id":2,"key":"Live0Pa7Tt3Vb9Km2"}`)
	nettest.WaitUntil(t, "the stream's goroutines to end", func() bool { return len(nettest.CheckGoroutineLeaks("engine.(*User).startStream")) == 0 })
}

func TestMissingOrInvalidReplyFails(t *testing.T) {
	for expected, last := range map[string]func(serverConn){
		"message/body/ok":     func(c serverConn) { c.writeMessages(`{"type":"edited","id":2,"ok":false}`) },
		"unexpected message":  func(c serverConn) { c.writeMessages(`{"type":"denied"}`) },
		"no matching message": func(serverConn) {},
		"the stream ended":    func(c serverConn) { c.Close(websocket.StatusPolicyViolation, "no") },
	} {
		t.Run(expected, func(t *testing.T) {
			t.Parallel()
			options := newOptions(startWebSocketServer(t, func(c serverConn) {
				c.writeMessages(`{"type":"hello"}`, `{"type":"joined","who":"bob"}`)
				c.readMessage()
				c.writeMessages(`{"type":"posted","id":1,"ok":true,"key":"Live0Pa7Tt3Vb9Km2"}`)
				c.readMessage()
				last(c)
			}))
			options.Timeout = 2 * time.Second
			expectFailure(t, newChatFixture().compilePlan(t, options), expected)
		})
	}
}

func TestRejectedHandshakeFails(t *testing.T) {
	live := startServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	expectFailure(t, newChatFixture().compilePlan(t, newOptions(live)), "403 Forbidden")
}

func TestEveryLiveHeartbeatGetsAResponse(t *testing.T) {
	for _, heartbeat := range [][4]string{
		{"2", "3", "2", "3"},
		{`{"op":"ping","nonce":"` + recordedToken + `"}`, `{"op":"pong","nonce":"` + recordedToken + `"}`, `{"op":"ping","nonce":"Live0Pa7Tt3Vb9Km2"}`, `{"op":"pong","nonce":"Live0Pa7Tt3Vb9Km2"}`},
	} {
		var f fixture
		f.addWebSocket(0, 40_000, "/", "25000 < "+heartbeat[0], "25001 > "+heartbeat[1], `30000 > {"op":"ask"}`, `30010 < {"op":"result"}`)
		var received requestLog
		live := startWebSocketServer(t, func(c serverConn) {
			received.addLine(c.readMessage())
			for range 2 {
				c.writeMessages(heartbeat[2])
				received.addLine(c.readMessage())
			}
			c.writeMessages(`{"op":"result"}`)
		})
		expectPass(t, f.compilePlan(t, newOptions(live)))
		received.expectLines(t, `{"op":"ask"}`, heartbeat[3], heartbeat[3])
	}
}

func TestRepeatedRequestsAreNotHeartbeats(t *testing.T) {
	var f fixture
	f.addWebSocket(0, 1000, "/", "10 > more", "200 < ok", "201 > more", "400 < ok", "401 > more", "600 < ok")
	var received requestLog
	live := startWebSocketServer(t, func(c serverConn) {
		for m := c.readMessage(); m != ""; m = c.readMessage() {
			received.addLine(m)
			c.writeMessages("ok")
		}
	})
	expectPass(t, f.compilePlan(t, newOptions(live)))
	received.expectLines(t, "more", "more", "more")
}

func TestEventStreamCommentIsNotRequired(t *testing.T) {
	var f fixture
	x := f.addExchange(0, 1, "GET /events", "200\nContent-Type: text/event-stream")
	x.Kind, x.Timing.End, x.Failure = session.SSE, time.Hour, &session.Failure{By: session.Client}
	addMessages(x, "2 < : open\n\n")
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	expectPass(t, f.compilePlan(t, newOptions(live)))
}

func TestEventStreamThatNeverEnds(t *testing.T) {
	var f fixture
	x := f.addExchange(0, 1, "GET /events", "200\nContent-Type: text/event-stream; charset=utf-8")
	x.Kind, x.Timing.End, x.Failure = session.SSE, time.Hour, &session.Failure{By: session.Client}
	f.addExchange(1000, 1010, "POST /jobs", "202")
	addMessages(x, "500 < : keep-alive\n\n", "1500 < event: done\ndata: {\"file\":\""+recordedToken+"\"}\n\n")
	f.addExchange(1510, 1520, "GET /files/"+recordedToken, "200")
	var received requestLog
	started := make(chan struct{})
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			w.(http.Flusher).Flush()
			<-started
			io.WriteString(w, "event: tick\ndata: 1\n\nevent: done\ndata: {\"file\":\"Live0Pa7Tt3Vb9Km2\"}\n\n")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/jobs":
			close(started)
			w.WriteHeader(http.StatusAccepted)
		default:
			received.addLine(r.URL.Path)
		}
	})
	expectPass(t, f.compilePlan(t, newOptions(live)))
	received.expectLines(t, "/files/Live0Pa7Tt3Vb9Km2")
}

func TestFramedTCP(t *testing.T) {
	frameText := func(text string) string { return string([]byte{0, byte(len(text))}) + text }
	x := &session.Exchange{ID: 1, Kind: session.TCP, Origin: "tcp://shop.test:7", Framing: "length:2", Start: epoch, Timing: session.Timing{End: time.Second}}
	addMessages(x, "10 > "+frameText(`{"op":"login"}`), "20 < "+frameText(`{"op":"in","key":"`+recordedToken+`"}`), "30 > "+frameText(`{"op":"buy","key":"`+recordedToken+`"}`), "40 < "+frameText(`{"op":"sold"}`))
	for i := range x.Messages {
		x.Messages[i].Type = session.Binary
	}
	address := nettest.Serve(t, nettest.Listen(t), func(p nettest.Conn) {
		p.ExpectString(frameText(`{"op":"login"}`))
		// Two messages in one packet, and one over two.
		both := frameText(`{"op":"news"}`) + frameText(`{"op":"in","key":"Live0Pa7Tt3Vb9Km2"}`)
		p.WriteString(both[:20])
		time.Sleep(10 * time.Millisecond)
		p.WriteString(both[20:])
		if p.ExpectString(frameText(`{"op":"buy","key":"Live0Pa7Tt3Vb9Km2"}`)) {
			p.WriteString(frameText(`{"op":"sold"}`))
		}
	})
	f := fixture{session.Session{Exchanges: []*session.Exchange{x}}}
	expectPass(t, f.compilePlan(t, newOptions("tcp://"+address)))
}

// A longPollServer rejects a second poll while one is open.
type longPollServer struct {
	mu      sync.Mutex
	events  []string
	polling bool
	changed chan struct{}
	batch   int // the maximum number of events in one response
}

func (m *longPollServer) push(events ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events = append(m.events, events...)
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// poll waits for the events after a cursor, and returns them with the next cursor.
func (m *longPollServer) poll(ctx context.Context, cursor int) (events []string, next int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.polling {
		return nil, 0
	}
	m.polling = true
	defer func() { m.polling = false }()
	for len(m.events) <= cursor && ctx.Err() == nil {
		m.mu.Unlock()
		select {
		case <-m.changed:
		case <-ctx.Done():
		}
		m.mu.Lock()
	}
	next = min(len(m.events), cursor+m.batch)
	return m.events[cursor:next], next
}

func TestLongPollsBatchedDifferently(t *testing.T) {
	formatCursor := func(n int) string { return fmt.Sprintf("c9Xk2Lm7Qp4Zr%d", n) }
	formatResponse := func(next string, events ...string) string {
		return `{"cursor":"` + next + `","events":[` + strings.Join(events, ",") + `]}`
	}
	var f fixture
	f.addExchange(0, 5, "POST /join", "200\n\n"+`{"cursor":"`+formatCursor(100)+`"}`)
	f.addExchange(10, 1010, "GET /poll?after="+formatCursor(100), "200\n\n"+formatResponse(formatCursor(101), `{"type":"queued"}`))
	f.addExchange(1000, 1005, "POST /order", "202")
	f.addExchange(1012, 1020, "GET /poll?after="+formatCursor(101), "200\n\n"+formatResponse(formatCursor(103), `{"type":"packed"}`, `{"type":"billed","bill":"`+recordedToken+`"}`))
	f.addExchange(1022, 5000, "GET /poll?after="+formatCursor(103), "")
	f.addExchange(2000, 2005, "POST /pay/"+recordedToken, "200")
	for _, batch := range []int{1, 2, 10} {
		var received requestLog
		server := &longPollServer{changed: make(chan struct{}, 1), batch: batch}
		live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/join":
				writeBody(w, `{"cursor":"`+formatCursor(0)+`"}`)
			case "/order":
				server.push(`{"type":"queued"}`, `{"type":"advert"}`, `{"type":"advert"}`, `{"type":"packed"}`, `{"type":"billed","bill":"Live0Pa7Tt3Vb9Km2"}`)
				w.WriteHeader(http.StatusAccepted)
			case "/poll":
				var after int
				fmt.Sscanf(r.URL.Query().Get("after"), "c9Xk2Lm7Qp4Zr%d", &after)
				if events, next := server.poll(r.Context(), after); len(events) > 0 {
					writeBody(w, formatResponse(formatCursor(next), events...))
				} else if r.Context().Err() == nil {
					received.addLine("two polls at once")
				}
			default:
				received.addLine(r.URL.Path)
			}
		})
		expectPass(t, f.compilePlan(t, newOptions(live)))
		received.expectLines(t, "/pay/Live0Pa7Tt3Vb9Km2")
	}
}

func TestPolledMessageMayArriveOverTheWebSocket(t *testing.T) {
	const query = "/socket.io/?EIO=4&sid=Ab3dE6gH9jK2mN5pQ8sT&transport="
	var f fixture
	f.addExchange(0, 10, "GET "+query+"polling", "200\n\n"+`42["hello"]`+"\x1e"+`42["room",{"key":"`+recordedToken+`"}]`)
	f.addWebSocket(5, 100, query+"websocket", `20 > 420["enter","`+recordedToken+`"]`, `30 < 430["ok"]`)
	var received requestLog
	socket := startWebSocketServer(t, func(c serverConn) {
		c.writeMessages(`42["room",{"key":"Live0Pa7Tt3Vb9Km2"}]`)
		received.addLine(c.readMessage())
		c.writeMessages(`430["ok"]`)
	})
	polled := make(chan struct{}, 1)
	live := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("transport") == "websocket" {
			newReverseProxy(socket).ServeHTTP(w, r)
			return
		}
		select {
		case polled <- struct{}{}:
			writeBody(w, `42["hello"]`)
		default:
			w.WriteHeader(http.StatusBadRequest) // the session has upgraded to the WebSocket
		}
	})
	expectPass(t, f.compilePlan(t, newOptions(live)))
	received.expectLines(t, `420["enter","Live0Pa7Tt3Vb9Km2"]`)
}

func TestStreamEventsAreHandledDuringThinkTime(t *testing.T) {
	var f fixture
	f.addWebSocket(0, 40_000, "/", "25000 < ping", "25001 > pong", "30000 > bye")
	ctx, cancel := context.WithCancel(t.Context())
	options := newOptions(startWebSocketServer(t, func(c serverConn) {
		if c.writeMessages("ping"); c.readMessage() == "pong" {
			cancel()
		}
	}))
	options.Think = &scenario.Think{Recorded: true, Scale: 1}
	if it := newUser(t, f.compilePlan(t, options), Hooks{}).Iterate(ctx); it.Outcome != Interrupted {
		t.Fatal(it.Outcome, it.Failure)
	}
}

func newReverseProxy(origin string) http.Handler {
	to, _ := url.Parse(origin)
	return httputil.NewSingleHostReverseProxy(to)
}

func TestReplyIsMatchedByTheLiveID(t *testing.T) {
	const id = "0f8fad5b-d9cb-469f-a165-70867728950e"
	var f fixture
	f.addWebSocket(0, 100, "/", `10 > {"msg_id":"`+id+`"}`, `20 < {"parent":"`+id+`","key":"`+recordedToken+`"}`, `30 > {"use":"`+recordedToken+`"}`)
	var received requestLog
	live := startWebSocketServer(t, func(c serverConn) {
		liveID := strings.Split(c.readMessage(), `"`)[3]
		c.writeMessages(`{"parent":"`+id+`","key":"Else0Pa7Tt3Vb9Km2"}`, `{"parent":"`+liveID+`","key":"Live0Pa7Tt3Vb9Km2"}`)
		received.addLine(c.readMessage())
	})
	expectPass(t, compileScenario(t, &f, `steps: [{exchange: 1}, {exchange: 1, send: 1, set: {message/body/msg_id: "{{ uuid() }}"}}, {exchange: 1, receive: 2}, {exchange: 1, send: 3}]`, newOptions(live)))
	received.expectLines(t, `{"use":"Live0Pa7Tt3Vb9Km2"}`)
}

func TestStreamedResponseMustReachItsFinalMessage(t *testing.T) {
	const chunk, final = "data: {\"delta\":\"some text \"}\n\n", "data: [DONE]\n\n"
	var f fixture
	x := f.addExchange(0, 1, "POST /completions", "200\nContent-Type: text/event-stream")
	x.Kind, x.Timing.End = session.SSE, millis(41)
	addMessages(x, "10 < "+chunk, "20 < "+chunk, "30 < "+chunk, "40 < "+final)
	for body, expected := range map[string]Outcome{
		chunk + final:                    Passed,
		strings.Repeat(chunk, 9) + final: Passed,
		chunk + chunk:                    Failed,
		chunk + "event: error\ndata: {\"message\":\"overloaded\"}\n\n": Failed,
	} {
		live := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			io.WriteString(w, body)
		})
		if summary := replayOnce(t, f.compilePlan(t, newOptions(live))); summary.Outcome != expected {
			t.Errorf("body %q: expected %v:\n%s", body, expected, formatTranscript(summary))
		}
	}
}

func TestStreamThatFinishesAtOnceNeedsNoProgressMessage(t *testing.T) {
	const progress, final = "data: {\"msg\":\"update\",\"size\":23}\n\n", "data: {\"msg\":\"done\"}\n\n"
	var f fixture
	x := f.addExchange(0, 1, "GET /progress", "200\nContent-Type: text/event-stream")
	x.Kind, x.Timing.End = session.SSE, millis(56)
	addMessages(x, "6 < "+progress, "55 < "+final)
	for body, expected := range map[string]Outcome{progress + final: Passed, final: Passed, progress: Failed} {
		live := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			io.WriteString(w, body)
		})
		if summary := replayOnce(t, f.compilePlan(t, newOptions(live))); summary.Outcome != expected {
			t.Errorf("body %q: expected %v:\n%s", body, expected, formatTranscript(summary))
		}
	}
}

// A countingDecoder counts the calls of Decode for live messages.
type countingDecoder struct {
	codecs.Codec
	callCount *atomic.Int32
}

func (d countingDecoder) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	if bytes.Contains(e.Body, []byte("Live")) {
		d.callCount.Add(1)
	}
	return d.Codec.Decode(ctx, e)
}

// One live message matches both recorded ones. If its pooled tree were recycled after the first, the
// second would decode it again.
func TestTreeOfAFinalMessageIsRetainedUntilItIsRead(t *testing.T) {
	const progressToken = "Hq4Wn8Rc2Xv6Jd9Tb3" // both messages are required, because a later request sends their values
	formatFinal := func(token string) string {
		return `data: {"msg":"` + strings.Repeat("all done ", 80) + `","key":"` + token + "\"}\n\n"
	}
	var f fixture
	x := f.addExchange(0, 1, "GET /progress", "200\nContent-Type: text/event-stream")
	x.Kind, x.Timing.End = session.SSE, millis(56)
	addMessages(x, `6 < data: {"msg":"one half done","size":23,"key":"`+progressToken+"\"}\n\n", "55 < "+formatFinal(recordedToken))
	f.addExchange(60, 65, "GET /result?first="+progressToken+"&key="+recordedToken, "200\n\nok")
	var received requestLog
	options := newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/result" {
			received.addLine(r.URL.RawQuery)
			writeBody(w, "ok")
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		io.WriteString(w, formatFinal("Live0Pa7Tt3Vb9Km2"))
	}))
	decoder := countingDecoder{sse.Codec{}, new(atomic.Int32)}
	options.Binder = builtin.Binder()
	options.Binder.Bind("sse", codecs.ContentType("text/event-stream"), decoder)
	if failure := newUser(t, f.compilePlan(t, options), Hooks{}).Iterate(t.Context()).Failure; failure != nil {
		t.Fatal(failure)
	}
	received.expectLines(t, "first=Live0Pa7Tt3Vb9Km2&key=Live0Pa7Tt3Vb9Km2")
	if count := decoder.callCount.Load(); count != 1 {
		t.Errorf("the message was decoded %d times, expected once", count)
	}
}

func TestTransientPushIsNotRequired(t *testing.T) {
	var f fixture
	f.addWebSocket(0, 9000, "/", `4000 > {"op":"lagre"}`, `4005 < {"tilstand":"opptatt"}`, `4010 < {"kvittering":"mottatt"}`)
	for expected, messages := range map[Outcome][]string{
		Passed: {`{"kvittering":"mottatt"}`},
		Failed: {`{"feil":"avvist"}`},
	} {
		options := newOptions(startWebSocketServer(t, func(c serverConn) {
			c.readMessage()
			c.writeMessages(messages...)
		}))
		options.Timeout = 2 * time.Second
		if summary := replayOnce(t, f.compilePlan(t, options)); summary.Outcome != expected {
			t.Errorf("messages %q: expected %v:\n%s", messages, expected, formatTranscript(summary))
		}
	}
}

// A server that renders a form widget by widget may drop the widgets of a form that it replaces at once.
func TestWidgetsAreMatchedByLabelWhenMessagesAreDropped(t *testing.T) {
	formatWidget := func(label, id string) string { return fmt.Sprintf(`{"input":{"label":%q,"id":%q}}`, label, id) }
	const userID, recordedID, liveID = "u7Kq2Zp9Xw41", "r5Tb8Lm3Vc60", "n4Hd6Ys1Jg82"
	for _, c := range []struct{ isRecorded, isLive bool }{{true, false}, {false, true}} {
		var f fixture
		messages := []string{"10 < " + formatWidget("User", userID), `20 > {"widget":"` + userID + `","text":"ann"}`}
		if c.isRecorded {
			messages = append(messages, "30 < "+formatWidget("User", userID))
		}
		f.addWebSocket(0, 100, "/", append(messages, "40 < "+formatWidget("Note", recordedID), `50 > {"widget":"`+recordedID+`","text":"hi"}`, `60 < {"saved":true}`)...)
		var received requestLog
		live := startWebSocketServer(t, func(conn serverConn) {
			conn.writeMessages(formatWidget("User", userID))
			conn.readMessage()
			if c.isLive {
				conn.writeMessages(formatWidget("User", userID))
			}
			conn.writeMessages(formatWidget("Note", liveID))
			received.addLine(conn.readMessage())
			conn.writeMessages(`{"saved":true}`)
		})
		expectPass(t, f.compilePlan(t, newOptions(live)))
		received.expectLines(t, `{"widget":"`+liveID+`","text":"hi"}`)
	}
}

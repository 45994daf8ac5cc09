package recorder_test

import (
	"compress/gzip"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
)

func TestEventsAreStoredIncrementally(t *testing.T) {
	for _, encoding := range []string{"", "gzip"} {
		r := newHarness(t, recorder.Options{})
		origin := r.serveHTTP(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
			w.Header().Set("Content-Encoding", encoding)
			zipped := gzip.NewWriter(w)
			for _, part := range []string{"data: {\"a\"", ":1}\n\n: ping\n", "\n"} {
				if encoding == "" {
					io.WriteString(w, part)
				} else {
					io.WriteString(zipped, part)
					zipped.Flush()
				}
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})
		response := r.send("GET", origin, "")
		if _, err := io.ReadFull(response.Body, make([]byte, 20)); err != nil {
			t.Fatal(err)
		}
		nettest.WaitUntil(t, "two events on disk", func() bool { x := r.readSession().Exchange(1); return x != nil && len(x.Messages) == 2 })
		response.Body.Close()
		x := r.finish(1)[0]
		expectMessages(t, formatMessages(x), "< text data: {\"a\":1}\n\n", "< text : ping\n\n")
		if x.Kind != session.SSE || x.Failure.By != session.Client || x.Messages[0].Body.Codec != "sse" {
			t.Errorf("stored as %s, %+v, codec %q", x.Kind, x.Failure, x.Messages[0].Body.Codec)
		}
	}
}

func TestEventBombIsStoredCompressed(t *testing.T) {
	r := newHarness(t, recorder.Options{})
	bomb := deflate(t, "gzip, gzip", "data: "+strings.Repeat("a", 20<<20))
	fields := []string{"Content-Type", "text/event-stream", "Content-Encoding", "gzip, gzip"}
	if r.fetch("POST", r.serveHTTP(echoRequest), bomb, fields...) != bomb {
		t.Error("the stream was changed")
	}
	x := r.finish(1)[0]
	if notes := strings.Join(x.Notes, "\n"); !strings.Contains(notes, "compression ratio") || len(x.Messages) > 1 || len(x.Messages) == 1 && x.Messages[0].Body.Size > 4<<20 {
		t.Errorf("%d messages, and the notes %q", len(x.Messages), notes)
	}
}

func TestWebSocketWithCompressionAndSubprotocol(t *testing.T) {
	text := `{"say":"` + strings.Repeat("again and ", 100) + `"}`
	for _, mode := range []websocket.CompressionMode{websocket.CompressionContextTakeover, websocket.CompressionNoContextTakeover} {
		r, ctx := newHarness(t, recorder.Options{}), t.Context()
		origin := r.serveHTTP(func(w http.ResponseWriter, r *http.Request) {
			conn, _ := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"b"}, CompressionMode: mode})
			for kind, data, err := conn.Read(context.Background()); err == nil; kind, data, err = conn.Read(context.Background()) {
				conn.Write(ctx, kind, data)
			}
		})
		conn, response, err := websocket.Dial(ctx, origin+"/chat", &websocket.DialOptions{
			HTTPClient: nettest.NewClient(t, r.Addr(), r.ca), Subprotocols: []string{"a", "b"}, CompressionMode: mode,
		})
		if err != nil || conn.Subprotocol() != "b" || response.Header.Get("Sec-WebSocket-Extensions") == "" {
			t.Fatal(response, err)
		}
		for range 2 {
			conn.Write(ctx, websocket.MessageText, []byte(text))
			conn.Read(ctx)
		}
		conn.Close(4000, "bye")
		x := r.finish(1)[0]
		expectMessages(t, formatMessages(x), "> text "+text, "< text "+text, "> text "+text, "< text "+text, "> close \x0f\xa0bye", "< close \x0f\xa0bye")
		if x.Kind != session.WebSocket || x.Name != "WS /chat" || x.Failure != nil || !strings.Contains(string(x.Messages[3].Body.XML), "<say>") {
			t.Errorf("stored as %s %q, %+v, %.40s", x.Kind, x.Name, x.Failure, x.Messages[3].Body.XML)
		}
	}
}

func encodeFrame(first byte, masked bool, payload string) string {
	out := []byte{first, byte(len(payload))}
	if len(payload) > 0xffff {
		out = binary.BigEndian.AppendUint64([]byte{first, 127}, uint64(len(payload)))
	} else if len(payload) > 125 {
		out = binary.BigEndian.AppendUint16([]byte{first, 126}, uint16(len(payload)))
	}
	if !masked {
		return string(out) + payload
	}
	const mask = "\x11\x22\x33\x44"
	out[1] |= 0x80
	out = append(out, mask...)
	for i := range len(payload) {
		out = append(out, payload[i]^mask[i%4])
	}
	return string(out)
}

func TestUnusualFramesAreRelayedUnchanged(t *testing.T) {
	type f struct {
		first   byte
		payload string
	}
	makeText := func(n int) string { return strings.Repeat("x", n) }
	for name, c := range map[string]struct {
		frames   []f
		expected []string
	}{
		"lengths": {
			[]f{{0x81, ""}, {0x82, makeText(125)}, {0x82, makeText(126)}, {0x81, makeText(65535)}, {0x81, makeText(65536)}},
			[]string{"text ", "binary " + makeText(125), "binary " + makeText(126), "text " + makeText(65535), "text " + makeText(65536)},
		},
		"control frames between fragments": {
			[]f{{0x01, "caf\xc3"}, {0x89, "p"}, {0x00, ""}, {0x8a, makeText(125)}, {0x80, "\xa9"}},
			[]string{"ping p", "pong " + makeText(125), "text café"},
		},
		"close codes":          {[]f{{0x88, ""}, {0x88, "\x03"}, {0x88, "\x03\xedno"}}, []string{"close ", "close \x03", "close \x03\xedno"}},
		"text that is invalid": {[]f{{0x81, "\xff\xfe"}}, []string{"text \xff\xfe"}},
		"reserved":             {[]f{{0xb1, "a"}, {0x83, "b"}, {0x8b, "c"}, {0x80, "d"}}, []string{"text a", "binary b", "binary d"}},
		"compressed fragments": { // the examples of RFC 7692
			[]f{{0x41, "\xf2\x48\xcd"}, {0x80, "\xc9\xc9\x07\x00"}, {0xc1, "\xf2\x00\x11\x00\x00"}, {0xc1, "\xf3\x48\xcd\xc9\xc9\x07\x00\x00"}, {0xc1, "\xff"}},
			[]string{"text Hello", "text Hello", "text Hello", "text \xff (truncated)"},
		},
		"lost between fragments": {[]f{{0x01, "half"}}, []string{"text half (truncated)"}},
	} {
		t.Run(name, func(t *testing.T) {
			const upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
			sent, hasResponse := "GET / HTTP/1.1\r\n"+upgrade, "HTTP/1.1 101 Switching Protocols\r\n"+upgrade
			var frames string
			for _, f := range c.frames {
				frames, hasResponse = frames+encodeFrame(f.first, true, f.payload), hasResponse+encodeFrame(f.first, false, f.payload)
			}
			r := newHarness(t, recorder.Options{})
			client := r.dial(func(p nettest.Conn) {
				p.ExpectString(sent)
				p.WriteString(hasResponse)
				p.ExpectString(frames)
			})
			client.WriteString(sent)
			client.ExpectString(hasResponse)
			for i := 0; i < len(frames); i += 1 + i/16 {
				client.WriteString(frames[i:min(len(frames), i+1+i/16)])
			}
			client.ReadRemainder()
			client.Close()
			x := r.finish(1)[0]
			for side, arrow := range map[session.Side]string{session.Client: "> ", session.Server: "< "} {
				var expected []string
				for _, line := range c.expected {
					expected = append(expected, arrow+line)
				}
				expectMessages(t, formatMessages(x, side), expected...)
			}
			if clean := name == "close codes"; clean != (x.Failure == nil) || !clean && x.Failure.By != session.Server {
				t.Errorf("failure %+v", x.Failure)
			}
		})
	}
}

func TestTCPMessagesIgnorePacketBounds(t *testing.T) {
	for _, c := range []struct{ given, framing, one, two, kind string }{
		{"", "length:4", "\x00\x00\x00\x07{\"a\":1}", "\x00\x00\x00\x02hi", "binary"},
		{"", `delimiter:\n`, "{\"a\":1}\n", "hi\n", "text"},
		{"digits:2", "digits:2", "05hello", "02hi", "text"},
	} {
		r := newHarness(t, recorder.Options{Framing: c.given})
		client := r.dial(func(p nettest.Conn) {
			p.ExpectString(c.one + c.two + c.one)
			p.WriteString(c.two)
			p.ReadRemainder()
		})
		client.WriteString(c.one + c.two + c.one[:3])
		time.Sleep(70 * time.Millisecond)
		client.WriteString(c.one[3:])
		client.ExpectString(c.two)
		client.Close()
		x := r.finish(1)[0]
		from := "> " + c.kind + " "
		expectMessages(t, formatMessages(x), from+c.one, from+c.two, from+c.one, "< "+c.kind+" "+c.two, "> close ", "< close ")
		if x.Framing != c.framing || x.Kind != session.TCP || x.Failure != nil {
			t.Errorf("stored as %s with %q, %+v", x.Kind, x.Framing, x.Failure)
		}
	}
}

func TestOpenTCPStreamReachesTheDisk(t *testing.T) {
	r := newHarness(t, recorder.Options{})
	client := r.dial(func(p nettest.Conn) { p.ExpectString("\x01ask"); p.WriteString("\x02answer"); p.ReadRemainder() })
	client.WriteString("\x01ask")
	nettest.WaitUntil(t, "two messages on disk", func() bool { x := r.readSession().Exchange(1); return x != nil && len(x.Messages) == 2 })
	expectMessages(t, formatMessages(r.readSession().Exchange(1)), "> binary \x01ask", "< binary \x02answer")
}

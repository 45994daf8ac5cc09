package transport

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

func newWebSocketClient(t *testing.T, handler http.HandlerFunc) *testClient {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newTestClient(t, server.URL, netio.Dialer{})
}

func (c *testClient) openWebSocket(extraHeaders string) Stream {
	c.t.Helper()
	request := c.newRequest("GET", func(r *Request) { r.Wire = []byte("GET / HTTP/1.1\r\nHost: a\r\n" + extraHeaders + "\r\n") })
	stream := c.NewStream(session.WebSocket, request, wire.Framing{})
	if response, err := stream.Open(c.t.Context()); err != nil || response.Status != http.StatusSwitchingProtocols {
		c.t.Fatalf("Open returned %+v, %v", response, err)
	}
	return stream
}

// The server sends each message back twice without a pause, once in fragments, and pings meanwhile.
func TestSocketsThatShareCodecsReceiveTheirOwnMessages(t *testing.T) {
	c := newWebSocketClient(t, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover})
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		conn.SetReadLimit(-1)
		for {
			kind, message, err := conn.Read(t.Context())
			if err != nil {
				return
			}
			go func() { _ = conn.Ping(t.Context()) }()
			// The client reports a failed write.
			_ = conn.Write(t.Context(), kind, message)
			if writer, err := conn.Writer(t.Context(), kind); err == nil {
				_, _ = writer.Write(message[:len(message)/2])
				_, _ = writer.Write(message[len(message)/2:])
				writer.Close()
			}
		}
	})
	var sockets sync.WaitGroup
	for seed := range 6 {
		stream := c.openWebSocket([]string{"", "Sec-WebSocket-Extensions: permessage-deflate\r\n"}[seed%2])
		sockets.Go(func() {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			for range 40 {
				sent := make([]byte, []int{0, 1, 125, 126, idleReadBufferSize, 1000, 4096, 65535, 65536}[random.IntN(9)])
				for i := range sent {
					sent[i] = byte('a' + random.IntN(8))
				}
				if err := stream.Send(session.Text, sent); err != nil {
					t.Errorf("socket %d: %v", seed, err)
					return
				}
				for range 2 {
					if messageType, received, err := stream.Next(); err != nil || messageType != session.Text || !bytes.Equal(received, sent) {
						t.Errorf("socket %d: sent %d bytes, received %d bytes of type %q, %v", seed, len(sent), len(received), messageType, err)
						return
					}
				}
			}
			if err := stream.Send(session.Close, []byte{0x03, 0xe8}); err != nil {
				t.Errorf("socket %d: %v", seed, err)
			}
			if _, _, err := stream.Next(); !errors.Is(err, io.EOF) {
				t.Errorf("socket %d: expected io.EOF after the close frame, received %v", seed, err)
			}
		})
	}
	sockets.Wait()
}

func TestIdleSocketRespondsToPings(t *testing.T) {
	c := newWebSocketClient(t, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		ctx := conn.CloseRead(t.Context())
		for range 2 {
			if conn.Ping(ctx) != nil {
				return
			}
		}
		_ = conn.Write(ctx, websocket.MessageText, []byte("two pongs")) // the client reports a failed write
	})
	if _, received, err := c.openWebSocket("").Next(); string(received) != "two pongs" {
		t.Errorf("received %q, %v", received, err)
	}
}

func TestFramesThatFollowTheHandshake(t *testing.T) {
	for _, test := range []struct{ name, frames, expectedMessages, expectedError string }{
		{"empty messages", "\x81\x00\x8a\x00\x82\x00\x81\x01a", ",,a", "EOF"},
		{"pong between fragments", "\x01\x01a\x8a\x01p\x80\x01b\x81\x01c", "ab,c", "EOF"},
		{"missing payload", "\x81\x01a\x81\x05", "a", errTruncatedFrame.Error()},
		{"missing fragment", "\x01\x01a", "", errTruncatedFrame.Error()},
		{"compression that was not negotiated", "\xc1\x01a", "", "rsv"},
		{"close with an error status", "\x88\x02\x03\xf3", "", "StatusInternalError"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := newWebSocketClient(t, func(w http.ResponseWriter, r *http.Request) {
				accepted, _ := new(attachment).RoundTrip(r) // it cannot fail
				if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
					defer conn.Close()
					_, _ = io.WriteString(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: "+
						accepted.Header.Get("Sec-WebSocket-Accept")+"\r\n\r\n"+test.frames)
				}
			})
			stream := c.openWebSocket("")
			var messages []string
			_, message, err := stream.Next()
			for ; err == nil; _, message, err = stream.Next() {
				messages = append(messages, string(message))
			}
			if strings.Join(messages, ",") != test.expectedMessages || !strings.Contains(err.Error(), test.expectedError) {
				t.Errorf("received %q and %v, expected %q and %s", messages, err, test.expectedMessages, test.expectedError)
			}
		})
	}
}

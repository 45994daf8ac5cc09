package playback

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/session"
)

func (q *Match) serveStream() {
	call := q.call
	call.Detach()
	if q.player.Latency && !serve.Sleep(call.Conn.Context, streams.GetHoldDuration(q.exchange.Exchange)) {
		return
	}
	if q.exchange.Kind == session.WebSocket {
		call.Delegate(http.HandlerFunc(q.acceptWebSocket))
		return
	}
	s := &httpStream{Match: q}
	if q.exchange.Kind == session.GRPC {
		source := call.Stream
		if source == nil {
			source = bytes.NewReader(bytes.Clone(call.Body))
		}
		s.messages = wire.NewMessageReader(source, wire.GRPC)
	}
	// The choice of response can depend on the first message, unless the recorded headers preceded it.
	if clientMessages := q.exchange.stream.clientMessages; q.exchange.Kind == session.SSE || len(clientMessages) > 0 && len(q.exchange.stream.serverMessages) > 1 && q.exchange.HeadersAt().Before(clientMessages[0].At) {
		s.sendHeaders()
	}
	q.runStream(call.Context(), s, call.Conn.Client)
	if !s.ended {
		call.Abort(false)
	}
}

// An httpStream is an event stream or a gRPC call.
type httpStream struct {
	*Match
	messages           *wire.MessageReader // nil for an event stream
	headersSent, ended bool
}

func (s *httpStream) sendHeaders() {
	if !s.headersSent {
		head := s.renderResponse()
		head.Header, s.headersSent = head.Header.Without("Content-Encoding"), true // messages are stored decompressed
		s.call.Start(head, -1)
	}
}

func (s *httpStream) receive() (session.MessageType, []byte, error) {
	if s.messages == nil {
		return "", nil, io.EOF
	}
	data, err := s.messages.Next()
	return session.Binary, bytes.Clone(data), err
}

func (s *httpStream) send(_ session.MessageType, data []byte) error {
	s.sendHeaders()
	_, err := s.call.Write(data)
	return err
}

func (s *httpStream) closeStream([]byte) {
	if s.ended = s.exchange.Failure == nil; !s.ended {
		return
	}
	if s.headersSent {
		s.call.Finish(s.exchange.Response.Trailer)
	} else {
		s.call.Send(s.renderResponse())
	}
}

func (s *httpStream) rejectMessage(miss *Miss) bool {
	text := "reprise mock: no recorded call matches. The nearest is " + s.player.Scrubber.Scrub(miss.Nearest) + ", which differs in " + miss.Field
	if s.ended = true; s.headersSent {
		s.call.Finish(session.Header{{Name: "Grpc-Status", Value: "12"}, {Name: "Grpc-Message", Value: "reprise mock: no recorded message matches"}})
	} else {
		s.call.SendText(http.StatusNotFound, text)
	}
	return false
}

func (q *Match) acceptWebSocket(w http.ResponseWriter, r *http.Request) {
	header := q.renderResponse().Header
	for _, f := range header {
		if !strings.HasPrefix(strings.ToLower(f.Name), "sec-websocket-") {
			w.Header().Add(f.Name, f.Value)
		}
	}
	origin := r.Header.Get("Origin")
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols:       header.Values("Sec-WebSocket-Protocol"),
		InsecureSkipVerify: origin == q.exchange.Request.Header.Get("Origin") || q.player.IsAllowedOrigin(origin),
	})
	if err != nil {
		return // Accept has sent the error response
	}
	defer conn.CloseNow() //nolint:errcheck // it may be closed already
	conn.SetReadLimit(wire.MaxMessage)
	q.runStream(r.Context(), &webSocket{r.Context(), conn}, q.call.Conn.Client)
}

type webSocket struct {
	ctx  context.Context
	conn *websocket.Conn
}

func (w *webSocket) receive() (session.MessageType, []byte, error) {
	kind, data, err := w.conn.Read(w.ctx)
	if err != nil {
		return "", nil, net.ErrClosed // WebSocket has no half-close
	} else if kind == websocket.MessageText {
		return session.Text, data, nil
	}
	return session.Binary, data, nil
}

func (w *webSocket) send(kind session.MessageType, data []byte) error {
	if kind == session.Text {
		return w.conn.Write(w.ctx, websocket.MessageText, data)
	}
	return w.conn.Write(w.ctx, websocket.MessageBinary, data)
}

// closeStream sends the recorded close code and reason. Without them, the connection is dropped.
func (w *webSocket) closeStream(data []byte) {
	if len(data) >= 2 {
		w.conn.Close(websocket.StatusCode(binary.BigEndian.Uint16(data)), string(data[2:]))
	}
}

func (*webSocket) rejectMessage(*Miss) bool { return true }

// FindRawHandler returns the handler for a connection that is not HTTP, or nil: the recorded
// server that its tunnel addresses or, without a tunnel, the first one recorded.
func (t *Player) FindRawHandler(conn *serve.Conn) *serve.RawHandler {
	scheme := map[bool]string{false: "tcp://", true: "tls://"}[conn.Secure]
	r := t.routes[scheme+conn.Tunnel]
	if conn.Tunnel == "" && t.firstRaw != nil {
		r = t.routes[t.firstRaw.Origin]
	}
	if r == nil {
		return nil
	}
	exchanges := r.groups[0].exchanges
	// Browsers open idle connections in advance, so a port that also serves HTTP sends no greeting.
	greets := (conn.Tunnel != "" || len(t.origins) == 0) && slices.ContainsFunc(exchanges[0].stream.unsolicited, func(l *serverMessage) bool { return l.IsData() })
	return &serve.RawHandler{Greets: greets, Serve: func(conn *serve.Conn) {
		v := t.lookUpClient(&serve.Call{Conn: conn})
		v.Lock()
		q := &Match{player: t, clientState: v.clientState, exchange: t.selectExchange(v.clientState, exchanges)}
		q.isRepeat = v.hasUsed(q.exchange)
		t.markUsed(v.clientState, q.exchange)
		v.Unlock()
		framing, _ := wire.ParseFraming(q.exchange.Framing) // without framing, idle gaps delimit messages
		q.runStream(conn.Context, &socket{conn, wire.NewMessageReader(conn, framing)}, conn.Client)
	}}
}

type socket struct {
	conn     net.Conn
	messages *wire.MessageReader
}

func (s *socket) receive() (session.MessageType, []byte, error) {
	data, err := s.messages.Next()
	return session.Binary, bytes.Clone(data), err
}

func (s *socket) send(_ session.MessageType, data []byte) error {
	_, err := s.conn.Write(data)
	return err
}

func (*socket) closeStream([]byte) {}

func (*socket) rejectMessage(*Miss) bool { return false }

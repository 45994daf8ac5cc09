package transport

import (
	"context"
	"net"
	"time"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// A Stream carries messages. One goroutine calls Open and then Next. Another may call Send after Open
// has returned, or at any time on a gRPC stream. The stream ends with Open's context.
type Stream interface {
	// Open returns the response's status and headers, or nil for TCP.
	Open(ctx context.Context) (*Response, error)
	// Source returns the messages. After the last, the response has its trailer.
	Source
	// Send sends a message. The type Close half-closes the stream, and does not wait for the peer.
	Send(messageType session.MessageType, data []byte) error
}

// A Source returns messages.
type Source interface {
	// Next returns a message that the caller may retain, or io.EOF after the last.
	Next() (session.MessageType, []byte, error)
}

// NewMessages splits an open connection into messages.
func NewMessages(conn net.Conn, framing wire.Framing) Source {
	return &messageSource{framing, session.Binary, wire.NewMessageReader(conn, framing)}
}

// NewStream returns a stream of any kind but HTTP. It retains req, and does no I/O. The framing
// applies to a TCP stream.
func (c *Client) NewStream(kind session.Kind, req *Request, framing wire.Framing) Stream {
	req.Cancellable, req.isStream = true, true
	switch kind {
	case session.WebSocket:
		return &webSocket{handshake: &webSocketHandshake{client: c, req: req}}
	case session.TCP:
		return &tcpStream{client: c, req: req, framing: framing, messageType: session.Binary}
	case session.GRPC:
		req.requiresHTTP2 = true
		return &httpStream{client: c, req: req, framing: wire.GRPC, messageType: session.Binary}
	}
	return &httpStream{client: c, req: req, framing: wire.SSE, messageType: session.Text}
}

type messageSource struct {
	framing     wire.Framing
	messageType session.MessageType
	reader      *wire.MessageReader
}

func (m *messageSource) Next() (session.MessageType, []byte, error) {
	data, err := m.reader.Next()
	return m.messageType, append([]byte(nil), data...), err
}

type tcpStream struct {
	messageSource
	client *Client
	req    *Request
	conn   net.Conn
}

func (s *tcpStream) Open(ctx context.Context) (_ *Response, err error) {
	if s.conn, err = s.client.dial(ctx, s.req); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { s.conn.Close() })
	s.reader = wire.NewMessageReader(s.conn, s.framing)
	return nil, nil
}

func (s *tcpStream) Send(messageType session.MessageType, data []byte) error {
	if messageType == session.Close {
		return wire.CloseWrite(s.conn)
	}
	if err := s.conn.SetWriteDeadline(time.Now().Add(s.req.Timeout)); err != nil {
		return err
	}
	_, err := s.conn.Write(data)
	return err
}

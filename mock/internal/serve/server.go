// Package serve is the mock's transport. One port acts as a server and as a proxy, over HTTP/1,
// HTTP/2 and TLS, and passes every request to one function.
package serve

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
)

// MaxBody is the size of the largest request body.
const MaxBody = 64 << 20

const (
	handshakeTimeout = 10 * time.Second
	// firstByteTimeout is how long the server waits for the client before it sends a greeting.
	firstByteTimeout = 150 * time.Millisecond
)

// A Server serves connections. Set its fields before the first method call.
type Server struct {
	CA     func() (*certs.CA, error)
	Handle func(*Call)
	// FindRaw, if set, returns the handler for a connection that is not HTTP, or nil.
	FindRaw func(*Conn) *RawHandler

	running sync.WaitGroup
}

// A RawHandler serves a protocol other than HTTP.
type RawHandler struct {
	Greets bool // the server sends the first message
	Serve  func(*Conn)
}

// A Conn is a client's connection, inside any tunnel and TLS.
type Conn struct {
	*wire.Conn
	Context context.Context // canceled when the server stops
	Client  string          // the peer's IP address
	Tunnel  string          // the host:port of its CONNECT, or ""
	Secure  bool
	Values  sync.Map // handler state for this connection

	socket net.Conn
}

// Reset closes the connection with a TCP reset.
func (c *Conn) Reset() { netio.Reset(c.socket) }

// Listen serves l until ctx is canceled. If raw is not nil, it handles every connection.
func (s *Server) Listen(ctx context.Context, l net.Listener, raw func(*Conn)) {
	if raw == nil {
		raw = s.dispatchProtocol
	}
	s.running.Go(func() {
		netio.Serve(ctx, l, func(socket net.Conn) {
			client, _, _ := net.SplitHostPort(socket.RemoteAddr().String())
			raw(&Conn{Conn: wire.NewConn(netio.WithRawSyscalls(socket)), Context: ctx, Client: client, socket: socket})
		})
	})
}

// Wait blocks until all listeners and connections have closed.
func (s *Server) Wait() { s.running.Wait() }

// Sleep waits for d, and returns false if ctx is canceled first.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// dispatchProtocol detects the protocol from the first bytes and serves it.
func (s *Server) dispatchProtocol(c *Conn) {
	var raw *RawHandler
	if s.FindRaw != nil {
		raw = s.FindRaw(c)
	}
	if raw != nil && raw.Greets && len(c.Buffered()) == 0 && c.FillWithin(firstByteTimeout) != nil {
		raw.Serve(c)
		return
	}
	switch protocol, err := netio.SniffProtocol(c.Conn); {
	case err != nil:
	case protocol == netio.TLS && !c.Secure:
		s.serveTLS(c)
	case protocol == netio.HTTP2:
		s.serveHTTP2(c)
	case protocol != netio.HTTP1 && raw != nil:
		raw.Serve(c)
	default:
		s.serveHTTP1(c)
	}
}

func (s *Server) serveTLS(c *Conn) {
	ca, err := s.CA()
	if err != nil {
		return
	}
	name := c.Tunnel
	if name == "" {
		name = c.LocalAddr().String()
	}
	config := ca.ServerConfig(name)
	config.NextProtos = []string{"h2", "http/1.1"}
	secure, err := netio.AcceptTLS(c.Context, c, handshakeTimeout, func(*tls.ClientHelloInfo) *tls.Config { return config })
	if err != nil {
		return
	}
	defer secure.Close()
	s.dispatchProtocol(&Conn{Conn: wire.NewConn(secure), Context: c.Context, Client: c.Client, Tunnel: c.Tunnel, Secure: true, socket: c.socket})
}

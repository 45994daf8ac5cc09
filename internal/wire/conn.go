package wire

import (
	"net"
	"time"
)

// A Conn is a connection with its Reader. As a net.Conn it returns the buffered bytes first, so it
// can be passed on after they have been inspected.
type Conn struct {
	net.Conn
	*Reader
}

// NewConn buffers conn.
func NewConn(conn net.Conn) *Conn { return &Conn{conn, NewReader(conn, 4<<10)} }

func (c *Conn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

// NetConn returns the underlying connection, as tls.Conn.NetConn does.
func (c *Conn) NetConn() net.Conn { return c.Conn }

// CloseWrite half-closes the connection.
func (c *Conn) CloseWrite() error { return CloseWrite(c.Conn) }

// CloseWrite half-closes conn, or closes it if it does not support that.
func CloseWrite(conn net.Conn) error {
	if halfCloser, ok := conn.(interface{ CloseWrite() error }); ok {
		return halfCloser.CloseWrite()
	}
	return conn.Close()
}

// FillWithin is Fill with a timeout. It clears the read deadline.
func (c *Conn) FillWithin(d time.Duration) error {
	// Setting a deadline fails only on a closed connection, which the read reports.
	_ = c.SetReadDeadline(time.Now().Add(d))
	defer func() { _ = c.SetReadDeadline(time.Time{}) }()
	return c.Fill()
}

// Interrupt cancels the read in which another goroutine is blocked, and waits for that goroutine
// to send on done or close it. The connection remains usable.
func (c *Conn) Interrupt(done <-chan struct{}) {
	_ = c.SetReadDeadline(time.Unix(1, 0))
	<-done
	_ = c.SetReadDeadline(time.Time{})
}

package netio

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"

	"github.com/reprise/reprise/internal/wire"
)

// NotifyClose returns conn with a Close that also calls onClose. The result supports half-close.
func NotifyClose(conn net.Conn, onClose func()) net.Conn { return &notifyingConn{conn, onClose} }

type notifyingConn struct {
	net.Conn
	onClose func()
}

func (c *notifyingConn) Close() error {
	defer c.onClose()
	return c.Conn.Close()
}

func (c *notifyingConn) NetConn() net.Conn { return c.Conn }
func (c *notifyingConn) CloseWrite() error { return wire.CloseWrite(c.Conn) }

// CloseRead does nothing, but without it goproxy ends a tunnel at the first half-close.
func (c *notifyingConn) CloseRead() error { return nil }

// FindSocket returns the TCP connection under all wrappers of conn, or nil.
func FindSocket(conn net.Conn) *net.TCPConn {
	for {
		wrapper, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			socket, _ := conn.(*net.TCPConn)
			return socket
		}
		conn = wrapper.NetConn()
	}
}

// Reset closes conn with a TCP reset, so that the peer gets an error instead of EOF.
func Reset(conn net.Conn) {
	if socket := FindSocket(conn); socket != nil {
		_ = socket.SetLinger(0) // fails only if the socket is already closed
		socket.Close()
	}
	conn.Close()
}

// GetNegotiatedProtocol returns the ALPN protocol of a TLS connection, and "" for any other.
func GetNegotiatedProtocol(conn net.Conn) string {
	if secured, ok := conn.(*tls.Conn); ok {
		return secured.ConnectionState().NegotiatedProtocol
	}
	return ""
}

// An IdleChecker tests whether a pooled connection can carry another request.
type IdleChecker struct {
	conn   *wire.Conn
	peeker *socketPeeker // nil if the socket cannot be peeked
}

// NewIdleChecker returns a checker for conn. Its checks do not allocate.
func NewIdleChecker(conn *wire.Conn) IdleChecker {
	return IdleChecker{conn, newSocketPeeker(FindSocket(conn))}
}

// IsIdle reports whether the peer has neither sent data nor closed the connection. Data that has
// arrived is left in the connection's buffer. The read deadline may be cleared.
func (c IdleChecker) IsIdle() bool {
	const maxReads = 3
	conn := c.conn
	for range maxReads {
		if len(conn.Buffered()) > 0 {
			return false
		}
		if c.peeker != nil && !c.peeker.isReadable() {
			return true
		}
		// The pending bytes may belong to TLS, as a session ticket does, so only a read can decide.
		if !errors.Is(conn.FillWithin(time.Millisecond), os.ErrDeadlineExceeded) {
			return false
		}
		if c.peeker == nil {
			return true
		}
	}
	return false
}

// WasClosedBeforeWrite reports whether the peer, whose orderly close has just been read, closed the
// connection before the last byteCount written bytes reached it. The closing segment acknowledges all
// that the peer had received, so bytes that are still unacknowledged were provably not processed.
// A reset proves nothing. The result is false on systems other than Linux.
func WasClosedBeforeWrite(conn net.Conn, byteCount int) bool {
	return countUnacknowledgedBytes(FindSocket(conn)) >= max(byteCount, 1)
}

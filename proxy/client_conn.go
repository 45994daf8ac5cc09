package proxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
)

const (
	// headerTimeout bounds a client's handshakes, and a request's headers once they have begun.
	headerTimeout = 30 * time.Second
	// firstByteTimeout is how long a tunnel's client may send nothing before the proxy connects to the
	// origin, in case the server sends first.
	firstByteTimeout = 50 * time.Millisecond
)

// A clientConn is one accepted connection. Its state changes as tunnel and TLS layers are removed.
type clientConn struct {
	proxy   *Proxy
	ctx     context.Context // ends with the connection, and closes the upstream connections
	cancel  context.CancelFunc
	id      int
	conn    *wire.Conn     // the innermost layer
	batcher *recordBatcher // under conn, if that is TLS

	fixedOrigin   netio.Origin // of a tunnel or a reverse port; zero on the forward proxy's port
	tunnelAddress string       // the host:port that the tunnel was opened to, which may be an IP address
	isReverse     bool
	isDecrypted   bool
	isUpgraded    bool // it has switched protocols
	linkMapCache  atomic.Pointer[linkMaps]

	// An upstream connection that was dialed before the first request, or the error of that attempt.
	preconnected   *wire.Conn
	preconnectErr  error
	preconnectTime time.Time
}

func (p *Proxy) serveConnection(socket net.Conn, origin netio.Origin) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { socket.Close() })
	c := &clientConn{proxy: p, ctx: ctx, cancel: cancel, id: int(p.connectionCount.Add(1)), conn: wire.NewConn(socket), fixedOrigin: origin}
	c.isReverse = c.hasFixedOrigin()
	switch {
	case origin.IsHTTP():
		c.serveSniffedProtocol()
	case c.isReverse:
		c.serveRawStream()
	case c.conn.FillWithin(DefaultTimeout) != nil:
	case c.conn.Buffered()[0] == socksVersion:
		c.serveSOCKS()
	default:
		c.serveHTTP1()
	}
}

func (c *clientConn) hasFixedOrigin() bool { return c.fixedOrigin != netio.Origin{} }

// dialOrigin connects to origin. For a tunnel's origin it dials the address that the client named.
func (c *clientConn) dialOrigin(origin netio.Origin, protocols ...string) (net.Conn, error) {
	address := origin.Address()
	if origin == c.fixedOrigin {
		address = cmp.Or(c.tunnelAddress, address)
	}
	return c.proxy.dialer.DialOriginAt(c.ctx, origin, address, protocols...)
}

func (c *clientConn) preconnect(protocols ...string) {
	conn, err := c.dialOrigin(c.fixedOrigin, protocols...)
	if err == nil {
		c.preconnected = wire.NewConn(conn)
	}
	c.preconnectErr, c.preconnectTime = err, time.Now()
}

// takePreconnectError returns the error of a recent preconnect, which saves a second dial timeout.
func (c *clientConn) takePreconnectError() error {
	err := c.preconnectErr
	c.preconnectErr = nil
	if err == nil || time.Since(c.preconnectTime) > time.Second {
		return nil
	}
	return err
}

// takePreconnected returns the preconnected connection, or nil.
func (c *clientConn) takePreconnected() *wire.Conn {
	conn := c.preconnected
	c.preconnected = nil
	return conn
}

// serveTunnel confirms a CONNECT or SOCKS5 request with reply, and serves the tunnel.
func (c *clientConn) serveTunnel(origin netio.Origin, reply string) {
	defer c.cancel()
	if _, err := io.WriteString(c.conn, reply); err == nil {
		c.fixedOrigin, c.tunnelAddress = origin, origin.Address()
		c.serveSniffedProtocol()
	}
}

func (c *clientConn) serveSniffedProtocol() {
	if !c.isReverse && c.isServerFirstProtocol() {
		c.serveRawStream()
		return
	}
	protocol, err := netio.SniffProtocol(c.conn)
	switch {
	case err != nil:
		c.reportEarlyClose(err)
	case protocol == netio.TLS && !c.isDecrypted:
		c.serveTLS()
	case protocol == netio.HTTP2:
		c.serveHTTP2()
	case protocol == netio.HTTP1 || c.isReverse:
		c.serveHTTP1()
	default:
		c.serveRawStream()
	}
}

// isServerFirstProtocol waits until either side sends. A timeout alone cannot distinguish a mail
// client that waits for a greeting from a browser that preconnects.
func (c *clientConn) isServerFirstProtocol() bool {
	if len(c.conn.Buffered()) > 0 || !errors.Is(c.conn.FillWithin(firstByteTimeout), os.ErrDeadlineExceeded) {
		return false
	}
	if c.preconnected == nil {
		c.preconnect()
	}
	upstream := c.preconnected
	if upstream == nil {
		// A client that waits for a greeting must get the failure. A slow client gets more time first.
		return errors.Is(c.conn.FillWithin(2*time.Second), os.ErrDeadlineExceeded)
	}
	clientReadable, upstreamReadable := watchReadable(c.conn), watchReadable(upstream)
	select {
	case <-clientReadable:
		upstream.Interrupt(upstreamReadable)
		return false
	case <-upstreamReadable:
		c.conn.Interrupt(clientReadable)
		// A web server whose idle timeout expires sends 408 or just closes.
		if greeting := upstream.Buffered(); len(greeting) == 0 || bytes.HasPrefix(greeting, []byte("HTTP/")) {
			c.takePreconnected().Close()
			return false
		}
		return true
	}
}

// watchReadable closes its result when conn has data or fails. The next read returns the same error.
func watchReadable(conn *wire.Conn) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = conn.Fill()
	}()
	return done
}

func (c *clientConn) serveTLS() {
	c.batcher = &recordBatcher{Conn: c.conn}
	conn, err := netio.AcceptTLS(c.ctx, c.batcher, headerTimeout+2*netio.DialTimeout, func(hello *tls.ClientHelloInfo) *tls.Config {
		c.isDecrypted = true
		return c.newTLSConfig(hello)
	})
	if err != nil {
		c.reportEarlyClose(err)
		return
	}
	defer conn.Close()
	c.proxy.caRejections.recordHandshake(c.fixedOrigin.Host)
	c.conn = wire.NewConn(conn)
	switch netio.GetNegotiatedProtocol(conn) {
	case "h2":
		c.serveHTTP2()
	case "http/1.1":
		c.serveHTTP1()
	default:
		c.serveSniffedProtocol()
	}
}

// newTLSConfig selects the certificate, and the ALPN protocol that the origin selects, so that the
// client behaves as it does without a proxy.
func (c *clientConn) newTLSConfig(hello *tls.ClientHelloInfo) *tls.Config {
	defaultName := c.conn.LocalAddr().String()
	if !c.isReverse {
		defaultName = c.fixedOrigin.Host
		c.fixedOrigin.Scheme = "tls"
		c.nameTunnelHost(hello.ServerName)
	}
	offered := hello.SupportedProtos
	if c.preconnected != nil {
		c.securePreconnected(offered)
	}
	config := c.proxy.options.CA.ServerConfig(defaultName)
	switch {
	case slices.Contains(offered, "http/1.1"):
		config.NextProtos = []string{"http/1.1"}
	case slices.Contains(offered, "h2"):
		config.NextProtos = []string{"h2"}
		return config // the origin's version is negotiated with the first request
	}
	if c.preconnected == nil && c.fixedOrigin.IsSecure() && slices.ContainsFunc(offered, func(p string) bool { return p != "http/1.1" }) {
		c.preconnect(offered...) // the first request reports a failure
	}
	if c.preconnected != nil {
		if protocol := netio.GetNegotiatedProtocol(c.preconnected.Conn); protocol != "" {
			config.NextProtos = []string{protocol}
		}
	}
	return config
}

// nameTunnelHost gives a tunnel to an IP address the host name that the client resolved to it.
func (c *clientConn) nameTunnelHost(name string) {
	if named, err := netio.ParseOrigin("http://" + name); err == nil && net.ParseIP(c.fixedOrigin.Host) != nil {
		c.fixedOrigin.Host = named.Host
	}
}

// securePreconnected starts TLS on the connection that isServerFirstProtocol dialed. After a failure
// the next dial fails in the same way, and reports it.
func (c *clientConn) securePreconnected(protocols []string) {
	ctx, cancel := context.WithTimeout(c.ctx, netio.DialTimeout)
	defer cancel()
	cleartext := c.takePreconnected()
	if secured, err := c.proxy.dialer.StartTLS(ctx, cleartext, c.fixedOrigin, protocols); err != nil {
		cleartext.Close()
	} else {
		c.preconnected = wire.NewConn(secured)
	}
}

// useHTTPScheme changes a tunnel's scheme to http or https, once the client has sent HTTP.
func (c *clientConn) useHTTPScheme() {
	switch c.fixedOrigin.Scheme {
	case "tcp":
		c.fixedOrigin.Scheme = "http"
	case "tls":
		c.fixedOrigin.Scheme = "https"
	}
}

// Package transport sends one virtual user's prepared requests and messages: HTTP/1, HTTP/2, WebSocket,
// event streams, gRPC and framed TCP. All I/O runs on the callers' goroutines, except that of
// [Client.TryStart]. It follows no redirect and adds no header.
//
// A request is retried only if it is safe, or if the server provably did not process it.
package transport

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/reprise/reprise/internal/netio"
)

// An Origin is a server to connect to. All virtual users share it.
type Origin struct {
	netio.Origin
	URL string // scheme://host[:port]

	dialer         netio.Dialer
	http2Support   atomic.Int32
	maxStreamCount atomic.Uint32 // from the server's latest SETTINGS; 0 if none has arrived

	plainCodecs, compressedCodecs codecPool // for its WebSockets
}

// The values of Origin.http2Support.
const (
	http2Unknown = iota
	http2Supported
	http2Unsupported
)

// keyExchanges is the default set of crypto/tls. With an explicit set, the first key shares are a
// browser's, X25519MLKEM768 and X25519. The default has a P-384 share, which would cost the tested server
// and the load generator several times the CPU time of a real client's handshake.
var keyExchanges = []tls.CurveID{
	tls.X25519MLKEM768, tls.SecP256r1MLKEM768, tls.SecP384r1MLKEM1024, tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521,
}

// NewOrigin parses an http, https, tcp or tls origin.
func NewOrigin(text string, dialer netio.Dialer) (*Origin, error) {
	parsed, err := netio.ParseOrigin(text)
	if err != nil {
		return nil, err
	}
	dialer.KeyExchanges = keyExchanges
	return &Origin{Origin: parsed, URL: text, dialer: dialer, compressedCodecs: codecPool{isCompressed: true}}, nil
}

// Multiplexes reports whether the origin is known to support HTTP/2.
func (o *Origin) Multiplexes() bool { return o.http2Support.Load() == http2Supported }

// dial connects to the request's origin, and offers the ALPN protocols if it is secure.
func (c *Client) dial(ctx context.Context, req *Request, protocols ...string) (net.Conn, error) {
	return c.dialTracked(ctx, req, func(ctx context.Context, dialer *netio.Dialer) (net.Conn, error) {
		return dialer.DialOrigin(ctx, req.Origin.Origin, protocols...)
	})
}

// dialTracked opens a connection that outlives ctx, and that the client closes when it is interrupted.
func (c *Client) dialTracked(ctx context.Context, req *Request, open func(context.Context, *netio.Dialer) (net.Conn, error)) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, req.Timeout)
	defer cancel()
	dialer, dialTCP := req.Origin.dialer, req.Origin.dialer.DialContext
	if dialTCP == nil {
		dialTCP = netio.DialTCP
	}
	stopWatching := func() bool { return true }
	dialer.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
		socket, err := dialTCP(ctx, network, address)
		if err == nil {
			socket, err = c.trackSocket(netio.WithRawSyscalls(socket))
		}
		if err == nil {
			stopWatching = context.AfterFunc(ctx, func() { socket.Close() })
		}
		return socket, err
	}
	conn, err := open(context.Background(), &dialer) // the connection retains this context
	if !stopWatching() {
		return nil, fmt.Errorf("cannot connect to %s: %w", req.Origin.URL, ctx.Err())
	}
	return conn, err
}

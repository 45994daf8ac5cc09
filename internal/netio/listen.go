package netio

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

// acceptRetryDelay follows a failed accept. The usual cause is the limit on open files, and closing
// connections free some.
const acceptRetryDelay = 50 * time.Millisecond

// ErrRemote is the refusal to listen, without authentication, on an address that is not loopback.
var ErrRemote = errors.New("would let anyone on the network connect")

// Listen listens on a TCP address. A bare port is on 127.0.0.1, and the empty address is a free port
// there. Unless allowRemote is set, an address that is not loopback fails with [ErrRemote].
func Listen(address string, allowRemote bool) (net.Listener, error) {
	if isPort(address) || address == "" {
		address = "127.0.0.1:" + cmp.Or(address, "0")
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; give an address such as 127.0.0.1:8080", address, RootCause(err))
	}
	if !allowRemote && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("listening on %s %w", address, ErrRemote)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; choose another address", address, RootCause(err))
	}
	return listener, nil
}

// GetLocalAddress returns the address at which a client on this machine reaches a listener's
// address: a wildcard host becomes 127.0.0.1.
func GetLocalAddress(listenAddress string) string {
	if host, port, err := net.SplitHostPort(listenAddress); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return listenAddress
}

// Serve calls handle on a new goroutine for each connection, and closes the connection afterwards.
// The end of ctx closes the listener and all connections. Serve returns when the listener is closed
// and every handler has returned.
func Serve(ctx context.Context, listener net.Listener, handle func(net.Conn)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptRetryDelay)
			continue
		}
		handlers.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			handle(conn)
		})
	}
}

// AcceptTLS performs the server's TLS handshake on conn, with the configuration that getConfig
// returns for the client's hello.
func AcceptTLS(ctx context.Context, conn net.Conn, timeout time.Duration, getConfig func(*tls.ClientHelloInfo) *tls.Config) (*tls.Conn, error) {
	secured := tls.Server(conn, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config := getConfig(hello)
		config.SessionTicketsDisabled = true // each connection has its own ticket key, so none could resume
		return config, nil
	}})
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return secured, secured.HandshakeContext(ctx)
}

// Package nettest provides tests with loopback servers, and with clients that exchange raw bytes
// with them through a proxy.
package nettest

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
)

// timeout bounds each wait, so that a fault fails its test instead of hanging it.
const timeout = 30 * time.Second

// NewCA returns a new in-memory certificate authority.
func NewCA(t testing.TB) *certs.CA {
	t.Helper()
	ca, err := certs.New()
	if err != nil {
		t.Fatal(err)
	}
	return ca
}

// Listen opens a free port until the test ends.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// DialLoopback dials loopback and refuses all other hosts, so that a browser's background requests do not
// leave the machine.
func DialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	if !netio.IsLoopback(address) {
		return nil, errors.New("tests may dial only loopback addresses")
	}
	return netio.DialTCP(ctx, network, address)
}

// ServeHTTP serves handler and returns its origin. With a config it serves TLS and the ALPN protocols of
// that config; without one, cleartext HTTP/1 and HTTP/2.
func ServeHTTP(t testing.TB, config *tls.Config, handler http.HandlerFunc) string {
	t.Helper()
	listener, scheme := Listen(t), "http://"
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if config != nil {
		listener, scheme = tls.NewListener(listener, config), "https://"
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return scheme + listener.Addr().String()
}

// NewTLSConfig returns a server's configuration, signed by ca.
func NewTLSConfig(ca *certs.CA, protocols ...string) *tls.Config {
	config := ca.ServerConfig("127.0.0.1")
	config.NextProtos = protocols
	return config
}

// Serve runs serve for each connection to listener, and returns its address.
func Serve(t testing.TB, listener net.Listener, serve func(Conn)) string {
	done := make(chan struct{})
	go func() {
		defer close(done)
		netio.Serve(t.Context(), listener, func(conn net.Conn) { serve(Conn{wire.NewConn(conn), t}) })
	}()
	t.Cleanup(func() { <-done })
	return listener.Addr().String()
}

// NewClient returns a client that uses proxy, trusts ca alone, and follows no redirect.
func NewClient(t testing.TB, proxy string, ca *certs.CA) *http.Client {
	transport := netio.NewProxyTransport(&url.URL{Scheme: "http", Host: proxy}, ca.Pool(), netio.NegotiatedHTTP)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// A Conn is one end of a connection. Its methods mark the test as failed, and may be called from any goroutine.
type Conn struct {
	*wire.Conn
	t testing.TB
}

// Dial connects to address until the test ends.
func Dial(t testing.TB, address string) Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(timeout))
	return Conn{wire.NewConn(conn), t}
}

// OpenTunnel opens a CONNECT tunnel through proxy to address.
func OpenTunnel(t testing.TB, proxy, address string) Conn {
	t.Helper()
	p := Dial(t, proxy)
	p.WriteString("CONNECT " + address + " HTTP/1.1\r\nHost: " + address + "\r\n\r\n")
	p.ExpectString("HTTP/1.1 200 Connection established\r\n\r\n")
	return p
}

// StartTLS starts TLS as a client of host that trusts ca alone.
func (p Conn) StartTLS(ca *certs.CA, host string, protocols ...string) Conn {
	return Conn{wire.NewConn(tls.Client(p.Conn, &tls.Config{RootCAs: ca.Pool(), ServerName: host, NextProtos: protocols})), p.t}
}

// WriteString sends text.
func (p Conn) WriteString(text string) {
	p.t.Helper()
	if _, err := io.WriteString(p, text); err != nil {
		p.t.Errorf("sending %.80q: %v", text, err)
	}
}

// ExpectString reports whether exactly the expected bytes arrive next.
func (p Conn) ExpectString(expected string) bool {
	p.t.Helper()
	actual := make([]byte, len(expected))
	n, err := io.ReadFull(p, actual)
	if string(actual[:n]) != expected {
		p.t.Errorf("received %.400q (%v)\nexpected %.400q", actual[:n], err, expected)
	}
	return string(actual[:n]) == expected
}

// ReadRemainder returns all that arrives until the connection ends.
func (p Conn) ReadRemainder() string {
	rest, _ := io.ReadAll(p)
	return string(rest)
}

// ReadFullRequest reads a request, and returns its headers and content. Both are empty if none arrived.
func (p Conn) ReadFullRequest() (headerBlock wire.HeaderBlock, content string) {
	if p.ReadRequest(&headerBlock) != nil {
		return wire.HeaderBlock{}, ""
	}
	body := headerBlock.RequestBody()
	data, _ := io.ReadAll(p.Content(&body))
	return headerBlock.Clone(), string(data)
}

// ReadFullResponse reads the response to a GET.
func (p Conn) ReadFullResponse() (headerBlock wire.HeaderBlock, content string) {
	p.t.Helper()
	if err := p.ReadResponse(&headerBlock); err != nil {
		p.t.Errorf("reading a response: %v", err)
		return wire.HeaderBlock{}, ""
	}
	body := headerBlock.ResponseBody(http.MethodGet)
	data, _ := io.ReadAll(p.Content(&body))
	return headerBlock.Clone(), string(data)
}

// WaitUntil polls condition until it is true.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for " + description)
		}
	}
}

// CheckGoroutineLeaks returns the stacks of the goroutines that are in, or were started by, a function whose name contains text.
func CheckGoroutineLeaks(text string) []string {
	stacks := make([]byte, 16<<20)
	var found []string
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, text) {
			found = append(found, stack)
		}
	}
	return found
}

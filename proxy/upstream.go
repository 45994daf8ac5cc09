package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"

	"github.com/reprise/reprise/internal/netio"
)

// Upstream configures how the recorder, a replay or a mock connects to origins. The zero value
// connects directly and verifies certificates against the system's roots. The environment's proxy
// variables are never read.
type Upstream struct {
	// Proxy is an http, https or socks5 proxy; see [ParseProxy].
	Proxy *url.URL
	// Direct lists the hosts that bypass Proxy.
	Direct Hosts
	// Roots replaces the system's root certificates.
	Roots *x509.CertPool
	// Insecure accepts any server certificate, and TLS 1.0 and 1.1.
	Insecure bool
	// Certificates are the client certificates. An origin gets the first whose hosts match.
	Certificates []ClientCertificate
	// KeyExchanges replaces the default CurvePreferences of crypto/tls.
	KeyExchanges []tls.CurveID
	// AllowAddress, if set, is called with an origin's host:port before it is dialed, and can refuse it.
	AllowAddress func(address string) bool
	// DialContext, if set, opens the TCP connections.
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
}

// Dial connects to an origin such as https://shop.test, through a tunnel if there is a proxy. For a
// secure origin it offers the ALPN protocols and returns a *tls.Conn. The connection is closed when
// ctx ends.
func (u *Upstream) Dial(ctx context.Context, origin string, protocols ...string) (net.Conn, error) {
	return (*netio.Dialer)(u).Dial(ctx, origin, protocols...)
}

// A ClientCertificate has the fields Certificate, a tls.Certificate, and Hosts, the origins to which
// it is presented; empty for all.
type ClientCertificate = netio.ClientCertificate

// Hosts is a list of host patterns, created by [ParseHosts].
type Hosts = netio.Hosts

// ParseHosts parses patterns of the form host[:port][/path], as --include takes them.
func ParseHosts(patterns ...string) (Hosts, error) { return netio.ParseHosts(patterns...) }

// ParseProxy parses the address of an upstream proxy, as --upstream-proxy takes it.
func ParseProxy(text string) (*url.URL, error) { return netio.ParseProxy(text) }

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// preventLoops returns a dial function that fails for the proxy's own ports.
func (p *Proxy) preventLoops(dial dialFunc) dialFunc {
	if dial == nil {
		dial = netio.DialTCP
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		// Checking the peer's address instead of the name covers every alias of this machine.
		if peer, ok := conn.RemoteAddr().(*net.TCPAddr); ok && p.isListeningOn(peer.IP, peer.Port) {
			conn.Close()
			return nil, errors.New("that is this proxy's own address")
		}
		return conn, nil
	}
}

// isListeningOn reports whether a connection to ip and port would reach this proxy.
func (p *Proxy) isListeningOn(ip net.IP, port int) bool {
	for _, listener := range p.ports {
		address := listener.Addr().(*net.TCPAddr)
		if address.Port == port && (address.IP.Equal(ip) || ip.IsUnspecified() || address.IP.IsUnspecified() && isLocalAddress(ip)) {
			return true
		}
	}
	return false
}

func isLocalAddress(ip net.IP) bool {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.Equal(ip) {
			return true
		}
	}
	return ip.IsLoopback()
}

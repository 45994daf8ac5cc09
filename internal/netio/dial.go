package netio

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"time"
)

// DialTimeout bounds connecting to an origin, including the proxy and TLS handshakes.
const DialTimeout = 20 * time.Second

// A Dialer connects to origins. The zero value connects directly and verifies certificates against
// the system's roots. The environment's proxy variables are never read, because they may name the
// recorder itself.
type Dialer struct {
	// Proxy is an http, https or socks5 proxy, with its user and password if it requires them.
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
	// DialContext replaces DialTCP.
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
}

// A ClientCertificate identifies the client to some hosts.
type ClientCertificate struct {
	Hosts       Hosts // empty for all
	Certificate tls.Certificate
}

// DialTCP connects to host:port. As browsers do, it resolves localhost and its subdomains to
// loopback without a DNS query.
func DialTCP(ctx context.Context, network, address string) (net.Conn, error) {
	var dialer net.Dialer
	host, port, _ := net.SplitHostPort(address) // the dialer reports a malformed address
	if !isLocalhostName(host) {
		return dialer.DialContext(ctx, network, address)
	}
	conn, err := dialer.DialContext(ctx, network, net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		if conn, err := dialer.DialContext(ctx, network, net.JoinHostPort("::1", port)); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// Dial is DialOrigin for an origin that is not yet parsed.
func (d *Dialer) Dial(ctx context.Context, origin string, protocols ...string) (net.Conn, error) {
	parsed, err := ParseOrigin(origin)
	if err != nil {
		return nil, err
	}
	return d.DialOrigin(ctx, parsed, protocols...)
}

// DialOrigin connects to an origin, through a tunnel if there is a proxy. For a secure origin it
// offers the ALPN protocols and returns a *tls.Conn. The connection is closed when ctx ends.
func (d *Dialer) DialOrigin(ctx context.Context, origin Origin, protocols ...string) (net.Conn, error) {
	return d.DialOriginAt(ctx, origin, origin.Address(), protocols...)
}

// DialOriginAt is DialOrigin with another host:port in place of the origin's, such as an address that
// a client has already resolved. The certificate is still verified for the origin's host.
func (d *Dialer) DialOriginAt(ctx context.Context, origin Origin, address string, protocols ...string) (net.Conn, error) {
	return d.dial(ctx, route{origin: origin, address: address, useTunnel: true, protocols: protocols})
}

// DialHTTP1 is DialOrigin for HTTP/1 requests. If [Dialer.UsesAbsoluteForm], the connection ends at
// the proxy.
func (d *Dialer) DialHTTP1(ctx context.Context, origin Origin) (net.Conn, error) {
	return d.dial(ctx, route{origin: origin, address: origin.Address(), useTunnel: !d.UsesAbsoluteForm(origin), protocols: []string{"http/1.1"}})
}

// A route describes a connection to be made.
type route struct {
	origin    Origin
	address   string
	useTunnel bool // if there is an HTTP proxy
	protocols []string
}

func (d *Dialer) dial(lifetime context.Context, r route) (net.Conn, error) {
	if d.AllowAddress != nil && !d.AllowAddress(r.origin.Address()) {
		return nil, fmt.Errorf("connecting to %s is not allowed", r.origin.Address())
	}
	ctx, cancel := context.WithTimeout(lifetime, DialTimeout)
	defer cancel()
	address, description := r.address, r.address
	if d.usesProxy(r.origin) {
		address = d.getProxyAddress()
		description += " through the proxy " + address
	}
	dialTCP := d.DialContext
	if dialTCP == nil {
		dialTCP = DialTCP
	}
	socket, err := dialTCP(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", description, RootCause(err))
	}
	stopWatching := context.AfterFunc(lifetime, func() { socket.Close() })
	conn := NotifyClose(socket, func() { stopWatching() })
	established, err := d.runHandshakes(ctx, conn, r)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot connect to %s: %w", description, describeHandshakeError(err))
	}
	return established, nil
}

// runHandshakes performs the proxy and TLS handshakes that r needs, within the deadline of ctx.
func (d *Dialer) runHandshakes(ctx context.Context, conn net.Conn, r route) (net.Conn, error) {
	deadline, _ := ctx.Deadline()
	err := conn.SetDeadline(deadline)
	if err == nil && d.usesProxy(r.origin) {
		conn, err = d.connectProxy(ctx, conn, r)
	}
	if err == nil && r.origin.IsSecure() {
		conn, err = d.StartTLS(ctx, conn, r.origin, r.protocols)
	}
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Time{})
}

func describeHandshakeError(err error) error {
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("its certificate is not trusted (%w); name its CA with --upstream-ca", invalid.Err)
	}
	switch {
	case errors.As(err, new(tls.RecordHeaderError)):
		return errors.New("it does not support TLS; use the scheme http or tcp")
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the handshake did not finish within %v: %w", DialTimeout, os.ErrDeadlineExceeded)
	case IsEOF(err):
		return errors.New("it closed the connection during the handshake")
	}
	return RootCause(err)
}

// cipherSuites is Go's default list and the RSA key exchange suites that Chromium offers, which are
// all that some older appliances support. Go prefers forward secrecy whatever the order.
var cipherSuites = func() []uint16 {
	suites := []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	}
	for _, suite := range tls.CipherSuites() {
		suites = append(suites, suite.ID)
	}
	return suites
}()

// StartTLS performs the client's TLS handshake with origin on conn.
func (d *Dialer) StartTLS(ctx context.Context, conn net.Conn, origin Origin, protocols []string) (*tls.Conn, error) {
	config := &tls.Config{
		ServerName: origin.Host, RootCAs: d.Roots, InsecureSkipVerify: d.Insecure, NextProtos: protocols, CipherSuites: cipherSuites,
		CurvePreferences: d.KeyExchanges,
		// Some servers request a client certificate only after they have read the path.
		Renegotiation: tls.RenegotiateFreelyAsClient,
	}
	if d.Insecure {
		config.MinVersion = tls.VersionTLS10
	}
	for _, identity := range d.Certificates {
		if len(identity.Hosts) == 0 || identity.Hosts.MatchesPath(origin, "") {
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &identity.Certificate, nil }
			break
		}
	}
	secured := tls.Client(conn, config)
	return secured, secured.HandshakeContext(ctx)
}

// IsEOF reports whether err is the end of a stream, expected or not.
func IsEOF(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// RootCause removes the operation and the addresses from a network error.
func RootCause(err error) error {
	switch typed := err.(type) { //nolint:errorlint // an error that is wrapped with a message keeps that message
	case *net.OpError:
		if typed.Op != "remote error" {
			return RootCause(typed.Err)
		}
	case *os.SyscallError:
		return typed.Err
	}
	return err
}

package netio

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/reprise/reprise/internal/wire"
)

// HTTPVersions selects the HTTP versions of a transport.
type HTTPVersions int

const (
	// NegotiatedHTTP uses HTTP/2 if the TLS handshake selects it, and HTTP/1.1 otherwise.
	NegotiatedHTTP HTTPVersions = iota
	// OnlyHTTP1 always uses HTTP/1.1.
	OnlyHTTP1
	// OnlyHTTP2 always uses HTTP/2, with prior knowledge if there is no TLS, as gRPC requires.
	OnlyHTTP2
)

var alpnProtocols = map[HTTPVersions][]string{NegotiatedHTTP: {"h2", "http/1.1"}, OnlyHTTP1: {"http/1.1"}, OnlyHTTP2: {"h2"}}

// NewTransport returns a net/http transport that connects through d and does not decompress. Its
// connections are closed when lifetime ends.
func (d *Dialer) NewTransport(lifetime context.Context, versions HTTPVersions) *http.Transport {
	dialScheme := func(scheme string) func(context.Context, string, string) (net.Conn, error) {
		return func(_ context.Context, _, address string) (net.Conn, error) {
			return d.Dial(lifetime, scheme+"://"+address, alpnProtocols[versions]...)
		}
	}
	transport := newTransport(versions)
	transport.DialContext, transport.DialTLSContext = dialScheme("http"), dialScheme("https")
	return transport
}

// NewProxyTransport returns a net/http transport for a client of the recorder: it sends all requests
// through proxy, trusts only roots and does not decompress.
func NewProxyTransport(proxy *url.URL, roots *x509.CertPool, versions HTTPVersions) *http.Transport {
	transport := newTransport(versions)
	transport.Proxy, transport.TLSClientConfig = http.ProxyURL(proxy), &tls.Config{RootCAs: roots}
	return transport
}

func newTransport(versions HTTPVersions) *http.Transport {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(versions != OnlyHTTP2)
	protocols.SetHTTP2(versions != OnlyHTTP1)
	protocols.SetUnencryptedHTTP2(versions == OnlyHTTP2)
	return &http.Transport{
		Protocols: protocols, DisableCompression: true, MaxIdleConnsPerHost: 256,
		ExpectContinueTimeout: time.Second, MaxResponseHeaderBytes: wire.MaxHeaderBytes,
		// The window bounds what is buffered for a slow reader.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 20},
	}
}

// ProbeHTTP2 reports whether the server at the other end of a cleartext connection supports HTTP/2
// with prior knowledge. It sends no request, and closes conn. If the server sends nothing, the result
// is an error, since that is no evidence for either version.
func ProbeHTTP2(conn net.Conn, timeout time.Duration) (bool, error) {
	const (
		prefaceAndSettings = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
		settingsFrameType  = 4
	)
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(timeout)) // on a closed connection the write fails too
	if _, err := io.WriteString(conn, prefaceAndSettings); err != nil {
		return false, err
	}
	var lengthAndType [4]byte
	if _, err := io.ReadFull(conn, lengthAndType[:]); err != nil {
		return false, err
	}
	return lengthAndType[0] == 0 && lengthAndType[3] == settingsFrameType, nil
}

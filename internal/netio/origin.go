// Package netio is the network layer that the proxy, the replay and the mock share: origin and host
// pattern parsing, dialing, listening, protocol sniffing, TLS accept and HTTP client set-up.
package netio

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/rawurl"
)

// An Origin identifies a server. Origins are comparable, and the zero Origin identifies none.
type Origin struct {
	Scheme string // http, https, tcp or tls
	Host   string // in lower case, without brackets
	Port   string // explicit even if it is the scheme's default
}

// defaultPorts lists the supported schemes. Those of raw streams have no default port.
var defaultPorts = map[string]string{"http": "80", "https": "443", "tcp": "", "tls": ""}

// handshakeSchemes maps each WebSocket scheme to the scheme of its handshake.
var handshakeSchemes = map[string]string{"ws": "http", "wss": "https"}

// ParseOrigin parses scheme://host[:port], with an optional trailing slash. The schemes ws and wss
// become http and https.
func ParseOrigin(text string) (Origin, error) {
	origin, parsed, err := parseURL(text)
	if err == nil && (parsed.User != nil || strings.Trim(parsed.Path, "/") != "" || parsed.RawQuery != "") {
		return Origin{}, fmt.Errorf("invalid origin %q: an origin has no user, path or query; write %s", parsed.Redacted(), origin)
	}
	return origin, err
}

// ParseURLOrigin returns the origin of an absolute URL, and ignores its other components.
func ParseURLOrigin(rawURL string) (Origin, error) {
	if originText, _, isAbsolute := rawurl.Split(rawURL); isAbsolute {
		rawURL, _, _ = strings.Cut(originText, "#")
	}
	origin, _, err := parseURL(rawURL)
	return origin, err
}

// ParseHTTPURL parses an absolute http or https URL. Its error does not contain the URL, which may
// have a password.
func ParseHTTPURL(text string) (*url.URL, error) {
	_, parsed, err := parseURL(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("expected a URL that begins with http:// or https://")
	}
	return parsed, nil
}

func parseURL(text string) (Origin, *url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" {
		return Origin{}, nil, fmt.Errorf("invalid origin %q: expected a URL such as https://shop.test:8443 or tcp://127.0.0.1:6379", text)
	}
	scheme := cmp.Or(handshakeSchemes[parsed.Scheme], parsed.Scheme)
	defaultPort, isSupported := defaultPorts[scheme]
	origin := Origin{Scheme: scheme, Host: strings.ToLower(parsed.Hostname()), Port: cmp.Or(parsed.Port(), defaultPort)}
	switch {
	case !isSupported:
		return Origin{}, nil, fmt.Errorf("invalid origin %q: the scheme must be http, https, tcp or tls", parsed.Redacted())
	case !isPort(origin.Port):
		return Origin{}, nil, fmt.Errorf("invalid origin %q: it needs a port of at most 65535", parsed.Redacted())
	}
	return origin, parsed, nil
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// String returns the origin as sessions store it: without a default port.
func (o Origin) String() string { return o.Scheme + "://" + o.Authority() }

// Authority returns the value of the Host header.
func (o Origin) Authority() string {
	if o.Port == defaultPorts[o.Scheme] {
		return o.formatHost()
	}
	return o.Address()
}

// Address returns host:port, as it is dialed.
func (o Origin) Address() string { return net.JoinHostPort(o.Host, o.Port) }

// formatHost returns the host as it occurs in a URL.
func (o Origin) formatHost() string {
	if strings.Contains(o.Host, ":") {
		return "[" + o.Host + "]"
	}
	return o.Host
}

// WithScheme returns the same host and port under another scheme.
func (o Origin) WithScheme(scheme string) Origin {
	o.Scheme = scheme
	return o
}

// IsHTTP reports whether the scheme is http or https.
func (o Origin) IsHTTP() bool { return o.Scheme == "http" || o.Scheme == "https" }

// IsSecure reports whether connections to the origin use TLS.
func (o Origin) IsSecure() bool { return o.Scheme == "https" || o.Scheme == "tls" }

// IsLoopback reports whether a host is a loopback address, or a name that RFC 6761 section 6.3
// reserves for one. The host may have brackets and a port. No resolver is queried.
func IsLoopback(host string) bool {
	host = rawurl.GetHostName(host)
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || isLocalhostName(host)
}

func isLocalhostName(host string) bool {
	return strings.HasSuffix("."+strings.ToLower(strings.TrimSuffix(host, ".")), ".localhost")
}

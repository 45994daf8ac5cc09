package netio

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	socks "golang.org/x/net/proxy"

	"github.com/reprise/reprise/internal/wire"
)

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// ParseProxy parses the address of an upstream proxy, for [Dialer.Proxy]. The default scheme is http.
func ParseProxy(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || proxyPorts[parsed.Scheme] == "" {
		// The message omits the text, which may contain a password.
		return nil, errors.New("invalid upstream proxy: expected http://[USER:PASSWORD@]HOST:PORT, or the scheme https or socks5")
	}
	return parsed, nil
}

func (d *Dialer) usesProxy(origin Origin) bool {
	return d.Proxy != nil && !d.Direct.MatchesPath(origin, "")
}

func (d *Dialer) getProxyAddress() string {
	return net.JoinHostPort(d.Proxy.Hostname(), cmp.Or(d.Proxy.Port(), proxyPorts[d.Proxy.Scheme]))
}

// UsesAbsoluteForm reports whether HTTP/1 requests for origin go to an HTTP proxy without a tunnel,
// since a proxy may refuse CONNECT to any port but 443. Each request then needs an absolute target
// and [Dialer.AppendProxyAuthorization].
func (d *Dialer) UsesAbsoluteForm(origin Origin) bool {
	return origin.Scheme == "http" && d.usesProxy(origin) && strings.HasPrefix(d.Proxy.Scheme, "http")
}

// AppendProxyAuthorization appends the Proxy-Authorization line, if Proxy has credentials.
func (d *Dialer) AppendProxyAuthorization(dst []byte) []byte {
	if d.Proxy == nil || d.Proxy.User == nil {
		return dst
	}
	password, _ := d.Proxy.User.Password()
	credentials := base64.StdEncoding.EncodeToString([]byte(d.Proxy.User.Username() + ":" + password))
	return wire.AppendField(dst, "Proxy-Authorization", "Basic "+credentials)
}

// connectProxy performs the handshake with the proxy at the other end of conn.
func (d *Dialer) connectProxy(ctx context.Context, conn net.Conn, r route) (_ net.Conn, err error) {
	switch d.Proxy.Scheme {
	case "https":
		host, port, _ := net.SplitHostPort(d.getProxyAddress())
		if conn, err = d.StartTLS(ctx, conn, Origin{Scheme: "https", Host: strings.ToLower(host), Port: port}, nil); err != nil {
			return nil, err
		}
	case "socks5", "socks5h":
		dialer, err := socks.FromURL(d.Proxy, connectedDialer{conn})
		if err == nil {
			_, err = dialer.Dial("tcp", r.address)
		}
		return conn, err
	}
	if !r.useTunnel {
		return conn, nil
	}
	request := wire.AppendRequestLine(nil, http.MethodConnect, r.address, "HTTP/1.1")
	request = d.AppendProxyAuthorization(wire.AppendField(request, "Host", r.address))
	if _, err := conn.Write(append(request, "\r\n"...)); err != nil {
		return nil, err
	}
	tunnel := wire.NewConn(conn)
	var response wire.HeaderBlock
	if err := tunnel.ReadResponse(&response); err != nil {
		return nil, err
	}
	if response.Status/100 != 2 {
		return nil, fmt.Errorf("the proxy responded with %d %s", response.Status, response.Reason)
	}
	return tunnel, nil
}

// A connectedDialer gives the SOCKS client a connection that is already open.
type connectedDialer struct{ conn net.Conn }

func (d connectedDialer) Dial(string, string) (net.Conn, error) { return d.conn, nil }

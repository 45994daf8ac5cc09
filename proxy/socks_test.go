package proxy_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/proxy"
)

func TestSOCKSClients(t *testing.T) {
	var pinned string
	r := newHarness(t, func(r *testHarness, o *proxy.Options) {
		pinned = nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA), serveHello)
		o.Credentials, o.PassThrough = "ann:secret", parseHosts(t, pinned)
	})
	newClient := func(user *url.Userinfo, isPinned bool) *http.Client {
		roots := r.ca.Pool()
		if isPinned {
			roots = r.originCA.Pool()
		}
		return &http.Client{Transport: netio.NewProxyTransport(&url.URL{Scheme: "socks5", Host: r.Addr(), User: user}, roots, netio.NegotiatedHTTP)}
	}
	ann := url.UserPassword("ann", "secret")
	cleartext := strings.Replace(nettest.ServeHTTP(t, nil, serveHello), "127.0.0.1", "shop.localhost", 1)
	for _, origin := range []string{cleartext, nettest.ServeHTTP(t, nettest.NewTLSConfig(r.originCA, "h2"), serveHello)} {
		if _, body := getURL(t, newClient(ann, false), origin); body != "hello" || r.nextExchange().Origin != origin {
			t.Errorf("%s: received %q", origin, body)
		}
	}
	if _, body := getURL(t, newClient(ann, true), pinned); body != "hello" {
		t.Errorf("the pass-through host returned %q", body)
	}
	for _, user := range []*url.Userinfo{nil, url.UserPassword("ann", "wrong")} {
		if _, err := newClient(user, false).Get(cleartext); err == nil || len(r.ended) > 0 {
			t.Errorf("the credentials %v were accepted", user)
		}
	}
}

func TestTunnelToAnAddressIsNamedByItsHostHeader(t *testing.T) {
	r := newHarness(t)
	address := strings.TrimPrefix(nettest.ServeHTTP(t, nil, serveHello), "http://")
	host := strings.Replace(address, "127.0.0.1", "shop.test", 1)
	client := nettest.OpenTunnel(t, r.Addr(), address)
	client.WriteString("GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n")
	if _, body := client.ReadFullResponse(); body != "hello" || r.nextExchange().Origin != "http://"+host {
		t.Errorf("received %q", body)
	}
}

func TestSOCKSRejectsOtherCommands(t *testing.T) {
	client := nettest.Dial(t, newHarness(t).Addr())
	client.WriteString("\x05\x01\x00" + "\x05\x03\x00\x01\x7f\x00\x00\x01\x00\x35") // UDP ASSOCIATE
	client.ExpectString("\x05\x00" + "\x05\x07")
}

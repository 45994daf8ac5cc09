package netio_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/wire"
)

func parseOrigin(t testing.TB, text string) netio.Origin {
	t.Helper()
	origin, err := netio.ParseOrigin(text)
	if err != nil {
		t.Fatal(err)
	}
	return origin
}

func TestParseOrigin(t *testing.T) {
	for text, expected := range map[string]string{
		"HTTPS://Shop.Test:443/": "https://shop.test", "wss://shop.test:8443": "https://shop.test:8443",
		"http://[::1]": "http://[::1]", "tcp://[::1]:80": "tcp://[::1]:80",
	} {
		if actual := parseOrigin(t, text).String(); actual != expected {
			t.Errorf("ParseOrigin(%q) = %q, expected %q", text, actual, expected)
		}
	}
	for _, text := range []string{"shop.test", "ftp://shop.test", "tcp://shop.test", "http://shop.test/a", "http://a:secret@shop.test", "http://shop.test:70000"} {
		if _, err := netio.ParseOrigin(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("ParseOrigin(%q) returned the error %v", text, err)
		}
	}
	if origin, err := netio.ParseURLOrigin("https://shop.test/100%?a"); err != nil || origin.Address() != "shop.test:443" {
		t.Errorf("ParseURLOrigin returned %v, %v", origin, err)
	}
}

func FuzzParseOrigin(f *testing.F) {
	f.Add("wss://[::1]:443/")
	f.Fuzz(func(t *testing.T, text string) {
		origin, err := netio.ParseOrigin(text)
		if err != nil || strings.ContainsAny(origin.Host, "%[]") {
			return
		}
		if reparsed, err := netio.ParseOrigin(origin.String()); err == nil && reparsed != origin {
			t.Fatalf("%#v was reparsed as %#v", origin, reparsed)
		}
	})
}

func TestIsLoopback(t *testing.T) {
	for host, expected := range map[string]bool{
		"localhost": true, "App.Localhost.:80": true, "[::1]:80": true, "[::1]": true, "127.8.0.1": true,
		"notlocalhost": false, "localhost.test": false, "0.0.0.0:80": false, "": false,
	} {
		if netio.IsLoopback(host) != expected {
			t.Errorf("IsLoopback(%q) is not %v", host, expected)
		}
	}
}

func TestOriginMapKeepsEncoding(t *testing.T) {
	var origins netio.OriginMap
	origins.Add(parseOrigin(t, "https://shop.test"), parseOrigin(t, "http://127.0.0.1:81"))
	for text, expected := range map[string]string{
		`<https://shop.test/a>`:         `<http://127.0.0.1:81/a>`,
		`"https:\/\/shop.test:443\/a"`:  `"http:\/\/127.0.0.1:81\/a"`,
		`next=https%3A%2F%2Fshop.test&`: `next=http%3A%2F%2F127.0.0.1%3A81&`,
		`wss://shop.test //shop.test/a`: `ws://127.0.0.1:81 //127.0.0.1:81/a`,
	} {
		if actual := origins.RewriteString(text); actual != expected {
			t.Errorf("%s became %s, expected %s", text, actual, expected)
		}
	}
	const unrelated = `ann@shop.test https://shop.test.example https://shop.test:444 http://shop.test <a xmlns:s="https://shop.test/v1">`
	if actual := origins.RewriteString(unrelated); actual != unrelated {
		t.Errorf("unrelated text became %s", actual)
	}
}

func TestLocalhostSubdomainNeedsNoResolver(t *testing.T) {
	_, port, _ := net.SplitHostPort(nettest.Listen(t).Addr().String())
	if _, err := new(netio.Dialer).Dial(t.Context(), "http://app.localhost:"+port); err != nil {
		t.Fatal(err)
	}
}

func TestDialSupportsRSAKeyExchange(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	origin := nettest.ServeHTTP(t, &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		MaxVersion:   tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256},
	}, http.NotFound)
	if _, err := (&netio.Dialer{Insecure: true}).Dial(t.Context(), origin); err != nil {
		t.Fatal(err)
	}
}

func connectPair(t testing.TB) (client *wire.Conn, server net.Conn) {
	listener := nettest.Listen(t)
	client = nettest.Dial(t, listener.Addr().String()).Conn
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return client, server
}

func TestIsIdle(t *testing.T) {
	for name, act := range map[string]func(net.Conn){
		"data":  func(server net.Conn) { io.WriteString(server, "x") },
		"close": func(server net.Conn) { server.Close() },
	} {
		client, server := connectPair(t)
		if !netio.NewIdleChecker(client).IsIdle() {
			t.Error("a new connection is not idle")
		}
		act(server)
		nettest.WaitUntil(t, "IsIdle to detect "+name, func() bool { return !netio.NewIdleChecker(client).IsIdle() })
	}
}

// BenchmarkIsIdle compares the system call with the portable read, which hiding the socket selects.
func BenchmarkIsIdle(b *testing.B) {
	client, _ := connectPair(b)
	for name, conn := range map[string]*wire.Conn{"peek": client, "read": wire.NewConn(struct{ net.Conn }{client})} {
		b.Run(name, func(b *testing.B) {
			checker := netio.NewIdleChecker(conn)
			for b.Loop() {
				checker.IsIdle()
			}
		})
	}
}

func TestWasClosedBeforeWrite(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux reports unacknowledged bytes")
	}
	for _, closesFirst := range []bool{true, false} {
		client, server := connectPair(t)
		if closesFirst {
			server.Close()
		}
		io.WriteString(client, "request")
		io.ReadFull(server, make([]byte, len("request")))
		server.Close()
		if err := client.Fill(); !netio.IsEOF(err) || netio.WasClosedBeforeWrite(client, len("request")) != closesFirst {
			t.Errorf("closesFirst=%v: the result is wrong after the error %v", closesFirst, err)
		}
	}
}

func TestSniffProtocol(t *testing.T) {
	for prefix, expected := range map[string]netio.Protocol{
		"\x16\x03\x01": netio.TLS, "PRI * HTTP/2.0\r\n": netio.HTTP2, "PROPFIND /a HTTP/1.1\r\n": netio.HTTP1, "GET key\r\n": netio.UnknownProtocol,
	} {
		client, server := connectPair(t)
		io.WriteString(server, prefix)
		if actual, err := netio.SniffProtocol(client); actual != expected || err != nil || string(client.Buffered()) != prefix {
			t.Errorf("%q: protocol %d, %v; expected %d", prefix, actual, err, expected)
		}
	}
}

func TestProbeHTTP2(t *testing.T) {
	for response, expected := range map[string]bool{"\x00\x00\x00\x04\x00": true, "HTTP/1.1 400": false, "": false} {
		client, server := connectPair(t)
		io.WriteString(server, response)
		wire.CloseWrite(server)
		if actual, err := netio.ProbeHTTP2(client, time.Minute); actual != expected || (err != nil) != (response == "") {
			t.Errorf("%q: %v, %v", response, actual, err)
		}
	}
}

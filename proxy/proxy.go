// Package proxy intercepts connections and reports their traffic to an [Observer]: HTTP/1 and HTTP/2,
// in cleartext or TLS, and the bytes of WebSockets and other streams. Its port accepts HTTP proxy
// requests, CONNECT and SOCKS5. An [Interceptor] can edit the traffic.
//
// goproxy routes every request and CONNECT: it decides on authentication, pass-through, observation
// and error responses. Forwarding is implemented here, because net/http reorders, canonicalizes and
// adds header fields, and HTTP/1 must be relayed byte for byte.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/internal/netio"
)

// DefaultTimeout is how long an origin may take to send its response headers, and how long either
// side may stall within a body of declared length. It is long enough for long polls.
const DefaultTimeout = 10 * time.Minute

// ErrRemote is the refusal to listen, without credentials, on an address that is not loopback.
var ErrRemote = netio.ErrRemote

// Options configure a proxy. Only CA is required.
type Options struct {
	// Listen is the proxy's address; by default a free port of 127.0.0.1.
	Listen string
	// Credentials are the "user:password" that clients must send.
	Credentials string
	// AllowRemote permits listening beyond loopback without credentials.
	AllowRemote bool

	// Reverse makes Listen a reverse proxy for one http, https, tcp or tls origin, for clients that
	// have no proxy setting.
	Reverse string
	// Forward opens additional reverse proxy ports.
	Forward []Forward

	// Include, unless empty, limits what is observed; Exclude is never observed. A host is not
	// decrypted if none of its paths is observed, or if it is in PassThrough.
	Include, Exclude, PassThrough Hosts

	// CA signs the certificates that are presented to clients.
	CA *certs.CA
	// Upstream configures the connections to origins.
	Upstream Upstream
	// Interceptor, if set, can edit every decrypted HTTP exchange.
	Interceptor Interceptor
	// Timeout replaces DefaultTimeout.
	Timeout time.Duration
	// Hint receives one-line diagnostics for the tester. It may be called concurrently.
	Hint func(string)
}

// isObserved reports whether a request for path is reported to the observer.
func (o *Options) isObserved(origin netio.Origin, path string) bool {
	isIncluded := len(o.Include) == 0 || o.Include.MatchesPath(origin, path)
	return isIncluded && !o.Exclude.MatchesPath(origin, path) && !o.PassThrough.MatchesPath(origin, path)
}

// isDecrypted reports whether a tunnel to origin may carry anything that is observed.
func (o *Options) isDecrypted(origin netio.Origin) bool {
	isIncluded := len(o.Include) == 0 || o.Include.MatchesAnyPath(origin)
	return isIncluded && !o.Exclude.MatchesPath(origin, "") && !o.PassThrough.MatchesPath(origin, "")
}

// A Forward is a reverse proxy port.
type Forward struct {
	Listen string
	Target string // as Options.Reverse
}

// A Proxy is a set of listening ports.
type Proxy struct {
	options      Options
	dialer       netio.Dialer
	observer     Observer
	ports        []port
	router       *goproxy.ProxyHttpServer
	caRejections caRejectionNotifier

	ctx             context.Context
	cancel          context.CancelFunc
	acceptLoops     sync.WaitGroup
	connectionCount atomic.Int64
}

type port struct {
	net.Listener
	origin netio.Origin // of a reverse proxy port; zero on the forward proxy's port
}

// Listen opens the ports. Connections are queued until [Proxy.Start].
func Listen(o Options) (*Proxy, error) {
	switch {
	case o.CA == nil:
		return nil, errors.New("proxy.Options.CA is required")
	case o.Credentials != "" && !strings.Contains(o.Credentials, ":"):
		return nil, errors.New("invalid proxy credentials: expected USER:PASSWORD")
	case o.Credentials != "" && o.Reverse != "":
		return nil, errors.New("a reverse proxy cannot require credentials, because its clients send none; omit them")
	}
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	if o.Hint == nil {
		o.Hint = func(string) {}
	}
	p := &Proxy{options: o, caRejections: caRejectionNotifier{hint: o.Hint}}
	p.dialer = netio.Dialer(o.Upstream)
	p.dialer.DialContext = p.preventLoops(o.Upstream.DialContext)
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.router = p.newRouter()
	for _, forward := range append([]Forward{{o.Listen, o.Reverse}}, o.Forward...) {
		if err := p.openPort(forward); err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

func (p *Proxy) openPort(forward Forward) (err error) {
	var opened port
	isReverse := forward.Target != "" || len(p.ports) > 0
	if isReverse {
		if opened.origin, err = netio.ParseOrigin(forward.Target); err != nil {
			return err
		}
	}
	isAuthenticated := !isReverse && p.options.Credentials != ""
	if opened.Listener, err = netio.Listen(forward.Listen, isAuthenticated || p.options.AllowRemote); err != nil {
		return err
	}
	p.ports = append(p.ports, opened)
	return nil
}

// Start serves clients until Close. Call it once.
func (p *Proxy) Start(observer Observer) {
	p.observer = observer
	for _, port := range p.ports {
		p.acceptLoops.Go(func() {
			netio.Serve(p.ctx, port, func(conn net.Conn) { p.serveConnection(conn, port.origin) })
		})
	}
}

// Addr returns the host:port of Options.Listen.
func (p *Proxy) Addr() string { return p.ports[0].Addr().String() }

// Forwarded returns the host:port of each of Options.Forward.
func (p *Proxy) Forwarded() []string {
	var addresses []string
	for _, port := range p.ports[1:] {
		addresses = append(addresses, port.Addr().String())
	}
	return addresses
}

// Close closes every connection, and returns once each exchange has ended for the observer.
func (p *Proxy) Close() {
	p.cancel()
	for _, port := range p.ports {
		port.Close()
	}
	p.acceptLoops.Wait()
	p.caRejections.flush()
}

// Package mock simulates a server from a recording, from rules, or from a WireMock directory. One
// port acts as a server and as a proxy, over HTTP/1, HTTP/2 and TLS.
//
// A request is handled by the first of these that matches it: a rule, the recording, a plug-in,
// [Options.Handler], the real server if [Options.PassThrough] is set. Otherwise it gets a 404 that
// names the nearest rule and exchange and the field that differs.
//
// Package rule defines the rules, and package mocktest starts a mock for a test.
package mock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/plugin"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/mock/internal/playback"
	"github.com/reprise/reprise/mock/internal/redisstore"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/mock/state"
	"github.com/reprise/reprise/mock/wiremock"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/session"
)

// Options configure a mock. The zero value is one without rules, on a free port of 127.0.0.1.
type Options struct {
	// Source is a recording's name, a YAML rule file, an OpenAPI document, or a WireMock directory. Rules are reloaded when
	// their files change.
	Source string
	// Rules take precedence over those of Source.
	Rules []rule.Rule
	// Recording overrides the recording that Source names. Its bodies must be loaded.
	Recording *session.Session
	// More names additional recordings, which are searched after the first.
	More []string
	// Dir is the root directory of the files that rules can reference. It defaults to the directory of
	// Source's rules; if it is empty, rules cannot reference files.
	Dir string

	// WireMock applies to stubs from Source and from the admin API.
	WireMock wiremock.Options

	Listen string
	// AllowRemote permits addresses other than loopback.
	AllowRemote bool
	// AdminToken, if set, is the bearer token that every admin request must carry. Without it, the
	// admin API accepts only loopback clients.
	AdminToken string

	Binder *codecs.Binder // the built-in codecs if nil
	CA     *certs.CA      // this install's if nil, opened for the first TLS client
	// Redis is the URL of a server through which instances share rules and state.
	Redis string
	// Journal is the journal's capacity in requests: DefaultJournal if 0, disabled if negative.
	Journal int

	// Latency delays recorded responses by their recorded response time.
	Latency bool
	// Ignore names fields in which a request may differ from the recorded one.
	Ignore []string
	// Loose responds with the nearest recorded exchange of a route, regardless of differences.
	Loose bool

	// Plugins are called, in order, for requests that match no rule and no recording.
	Plugins []*plugin.Plugin
	// Handler handles the remaining requests. It can access the mock's state with [StateOf].
	Handler http.Handler
	// PassThrough forwards unmatched requests to the real server: the one that a proxy client
	// addressed, else Origin, else the recording's main origin.
	PassThrough bool
	Origin      string
	// RecordMisses names a new session that records the forwarded traffic. It implies PassThrough.
	RecordMisses string
	// Upstream configures the connections to real servers and callback receivers.
	Upstream proxy.Upstream

	// Log receives a line for each miss, reload and failure. The lines contain no request values. It
	// may be called concurrently.
	Log func(string)
}

// A Server is a running mock. It is safe for concurrent use.
type Server struct {
	options      Options
	addr         string
	sockets      map[string]*socket
	store        state.Store
	rules        *ruleStore
	players      atomic.Pointer[[]*playback.Player] // the main recording, then extraPlayers
	extraPlayers []*playback.Player
	journal      *journal
	source       ruleSource
	admin        http.Handler
	upstream     upstreamTransports

	pendingCallbacks, missSecond, missLines atomic.Int64

	transport serve.Server
	ctx       context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
	closers   []func() error
	close     func() error
}

func newServer(o Options) *Server {
	if o.Binder == nil {
		o.Binder = builtin.Binder()
	}
	if o.Log == nil {
		o.Log = func(string) {}
	}
	s := &Server{options: o, store: new(state.Memory), journal: newJournal(cmp.Or(o.Journal, DefaultJournal)), sockets: map[string]*socket{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	s.rules = &ruleStore{server: s}
	return s
}

// Start loads the rules or the recording and starts serving.
func Start(o Options) (_ *Server, err error) {
	s := newServer(o)
	defer func() {
		if err != nil {
			_ = s.Close() // the start-up error takes precedence
		}
	}()
	listener, err := s.initialize()
	if err != nil {
		return nil, err
	}
	s.transport.Handle, s.transport.FindRaw = s.handle, s.findRawHandler
	s.transport.CA = sync.OnceValues(func() (*certs.CA, error) {
		if o.CA != nil {
			return o.CA, nil
		}
		ca, err := certs.Default()
		if err != nil {
			s.logf("TLS is unavailable: %v", err)
		}
		return ca, err
	})
	s.transport.Listen(s.ctx, listener, nil)
	for _, k := range s.sockets {
		s.transport.Listen(s.ctx, k.listener, func(c *serve.Conn) { s.serveSocket(k, c) })
	}
	s.running.Go(s.watchSource)
	return s, nil
}

// initialize performs every step that can fail. It opens the port last, so that the mock is ready
// once a client can connect.
func (s *Server) initialize() (net.Listener, error) {
	o := &s.options
	file, err := s.openSource()
	if err != nil {
		return nil, err
	}
	s.admin = s.newAdminHandler()
	if err := s.compileSockets(file); err != nil {
		return nil, fmt.Errorf("%s: %w", o.Source, err)
	}
	if o.Redis != "" {
		shared, err := redisstore.Dial(o.Redis)
		if err != nil {
			return nil, err
		}
		s.store, s.rules.redis, s.closers = shared, shared, append(s.closers, shared.Close)
	}
	if err := s.loadInitial(file); err != nil {
		return nil, err
	}
	for name, k := range s.sockets {
		if k.listener, err = s.listen(k.Listen); err != nil {
			return nil, fmt.Errorf("socket %s: %w", name, err)
		}
	}
	listener, err := s.listen(o.Listen)
	if err != nil {
		return nil, err
	}
	s.addr = listener.Addr().String()
	return listener, s.openUpstream()
}

func (s *Server) listen(address string) (net.Listener, error) {
	l, err := netio.Listen(address, s.options.AllowRemote)
	if err == nil {
		context.AfterFunc(s.ctx, func() { l.Close() })
	}
	return l, err
}

func (s *Server) logf(format string, args ...any) { s.options.Log(fmt.Sprintf(format, args...)) }

// Addr returns the mock's host:port.
func (s *Server) Addr() string { return s.addr }

// URL returns the mock's address as a server, and as a proxy.
func (s *Server) URL() string { return "http://" + s.addr }

// Sockets returns the host:port of each socket, by name.
func (s *Server) Sockets() map[string]string {
	addrs := map[string]string{}
	for name, k := range s.sockets {
		addrs[name] = k.listener.Addr().String()
	}
	return addrs
}

// Origins returns the web origins of the recording, the main one first.
func (s *Server) Origins() (origins []string) {
	for _, t := range s.listPlayers() {
		for _, origin := range t.Origins() {
			if !slices.Contains(origins, origin) {
				origins = append(origins, origin)
			}
		}
	}
	return origins
}

func (s *Server) listPlayers() []*playback.Player {
	if players := s.players.Load(); players != nil {
		return *players
	}
	return s.extraPlayers
}

// setMainPlayer replaces the main recording. t may be nil.
func (s *Server) setMainPlayer(t *playback.Player) {
	if t == nil {
		s.players.Store(nil)
	} else {
		s.players.Store(new(append([]*playback.Player{t}, s.extraPlayers...)))
	}
}

// Client returns a client that has the mock as its proxy and trusts its certificates.
func (s *Server) Client() (*http.Client, error) {
	ca, err := s.transport.CA()
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: netio.NewProxyTransport(&url.URL{Scheme: "http", Host: s.addr}, ca.Pool(), netio.NegotiatedHTTP)}, nil
}

// State returns the store of the rules' state.
func (s *Server) State() state.Store { return s.store }

// ResetState deletes all state, and restarts the recording for every client.
func (s *Server) ResetState() error {
	for _, t := range s.listPlayers() {
		t.Rewind()
	}
	return s.store.Reset("")
}

type stateKey struct{}

// StateOf returns the state store of the mock whose Handler received r.
func StateOf(r *http.Request) state.Store {
	store, _ := r.Context().Value(stateKey{}).(state.Store)
	return store
}

// Close closes every connection, cancels pending callbacks, and waits for their goroutines. It is
// idempotent.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() (err error) {
	s.stop()
	s.transport.Wait()
	s.running.Wait()
	for _, release := range s.closers {
		err = errors.Join(err, release())
	}
	return err
}

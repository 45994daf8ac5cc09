package ui

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/url"
	"path"

	"github.com/reprise/reprise/cmd/internal/demo"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
)

// A demoShop runs as long as the workbench, so that its recording can be replayed.
type demoShop struct {
	origin string
	server *http.Server
}

func (s *Server) openShop() (origin string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shop == nil {
		listener, err := netio.Listen("", false)
		if err != nil {
			return "", err
		}
		server := &http.Server{Handler: demo.NewShop(demo.Password, 1), TLSConfig: s.options.CA.ServerConfig("127.0.0.1"), ErrorLog: log.New(io.Discard, "", 0)}
		go func() { _ = server.ServeTLS(listener, "", "") }() // ends with Close
		s.shop = &demoShop{"https://" + listener.Addr().String(), server}
	}
	return s.shop.origin, nil
}

// recordDemo records a purchase in the shop as a new session.
func (s *Server) recordDemo(ctx context.Context, _ noContent) (sessionRef, error) {
	origin, err := s.openShop()
	if err != nil {
		return sessionRef{}, err
	}
	name, file, err := s.directory.findUnusedName("demo")
	if err != nil {
		return sessionRef{}, err
	}
	roots := s.options.CA.Pool()
	r, err := recorder.Start(file, recorder.Options{Binder: s.options.Binder, Proxy: proxy.Options{CA: s.options.CA, Upstream: proxy.Upstream{Roots: roots}}})
	if err != nil {
		return sessionRef{}, err
	}
	transport := netio.NewProxyTransport(&url.URL{Scheme: "http", Host: r.Addr()}, roots, netio.OnlyHTTP1)
	defer transport.CloseIdleConnections()
	r.Step("open the shop")
	if err := errors.Join(demo.RunPurchase(ctx, markingTransport{transport, r}, origin), r.Close()); err != nil {
		r.Discard()
		return sessionRef{}, err
	}
	return sessionRef{name}, nil
}

// A markingTransport adds step marks, as a tester would.
type markingTransport struct {
	next     http.RoundTripper
	recorder *recorder.Recorder
}

var demoSteps = map[string]string{"login": "sign in", "orders": "order a mug", "pay": "pay"}

func (m markingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if step, ok := demoSteps[path.Base(r.URL.Path)]; ok {
		m.recorder.Step(step)
	}
	return m.next.RoundTrip(r)
}

// Package ui serves the workbench: a web page on which a tester records, inspects,
// edits, replays and mocks the sessions of one directory.
//
// The page, under web/, is plain ES modules. It makes typed calls, which routes.go
// lists; web/api.d.ts is generated from that list by this package's tests.
package ui

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/mock/live"
	"github.com/reprise/reprise/proxy"
)

// Options configure a workbench. Dir, Binder and CA are required.
type Options struct {
	Dir      string // contains the sessions, and their scenarios, data and rules
	Listen   string // a loopback address; by default a free port of 127.0.0.1
	Binder   *codecs.Binder
	CA       *certs.CA
	Upstream proxy.Upstream // must trust CA, which signs the certificates of the demo shop and of mocks
	Version  string         // written into exports
}

// A Server is a running workbench.
type Server struct {
	options    Options
	directory  sessionDirectory
	addr       string
	token      string
	ticket     atomic.Pointer[string]
	httpServer *http.Server
	ctx        context.Context // ends with Close
	stop       context.CancelFunc
	workers    sync.WaitGroup
	indexes    indexes
	editMutex  sync.Mutex                // held from reading a scenario or rules to writing them
	undoStacks map[string][]*transaction // by session; guarded by editMutex
	replays    runHistory[*replayRun]
	loadTests  runHistory[*loadRun]
	tasks      runHistory[*taskRun]

	trafficRules *live.Interceptor

	// mu guards the fields below.
	mu             sync.Mutex
	recording      *activeRecording
	recordingError string // of the last recording, if it failed
	mock           *mockRun
	shop           *demoShop
}

// Start serves the workbench until Close.
func Start(o Options) (*Server, error) {
	if info, err := os.Stat(o.Dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory; pass an existing directory for the sessions", o.Dir)
	}
	listener, err := netio.Listen(o.Listen, false)
	if errors.Is(err, netio.ErrRemote) {
		return nil, fmt.Errorf("%s: the workbench listens only on loopback, as in 127.0.0.1:8090; reach it from elsewhere through an SSH tunnel", o.Listen)
	} else if err != nil {
		return nil, err
	}
	s := &Server{options: o, directory: sessionDirectory(o.Dir), addr: listener.Addr().String(), token: rand.Text(), trafficRules: live.NewInterceptor(o.Binder)}
	s.undoStacks, s.replays.noun, s.loadTests.noun, s.tasks.noun = map[string][]*transaction{}, "replay", "load test", "task"
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.httpServer = &http.Server{
		Handler: guardOrigin(s.newHandler()), ReadHeaderTimeout: 30 * time.Second,
		BaseContext: func(net.Listener) context.Context { return s.ctx },
	}
	s.workers.Go(func() { _ = s.httpServer.Serve(listener) }) // ends with Close
	return s, nil
}

// URL returns the page's address, with the access token.
func (s *Server) URL() string { return "http://" + s.addr + "/#token=" + s.token }

// TicketURL returns an address that authenticates one browser, once. Unlike [Server.URL],
// it may go on a command line, which other users of the machine can read.
func (s *Server) TicketURL() string {
	ticket := rand.Text()
	s.ticket.Store(&ticket)
	return "http://" + s.addr + "/#ticket=" + ticket
}

// Close finishes the recording, stops all other jobs, and waits.
func (s *Server) Close() error {
	s.stop()
	shutdownCtx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if s.httpServer.Shutdown(shutdownCtx) != nil {
		s.httpServer.Close()
	}
	s.workers.Wait()
	s.indexes.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shop != nil {
		s.shop.server.Close()
	}
	err := s.closeMock()
	if s.recordingError != "" {
		err = errors.Join(err, errors.New(s.recordingError))
	}
	return err
}

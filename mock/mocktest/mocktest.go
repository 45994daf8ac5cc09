// Package mocktest starts a mock for the duration of a test.
package mocktest

import (
	"net/http"
	"testing"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/rule"
)

// A Server is a mock that stops at the end of its test, and writes its misses to the test log.
type Server struct {
	*mock.Server
	t testing.TB
}

// Start starts a mock on a free port. If o has no CA, an in-memory CA is generated.
func Start(t testing.TB, o mock.Options) *Server {
	t.Helper()
	var err error
	if o.CA == nil {
		o.CA, err = certs.New()
		requireNoError(t, err)
	}
	if o.Log == nil {
		o.Log = func(line string) { t.Log("mock: " + line) }
	}
	s, err := mock.Start(o)
	requireNoError(t, err)
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("mock: %v", err)
		}
	})
	return &Server{s, t}
}

// Open starts a mock from a recording, a YAML file or a WireMock directory.
func Open(t testing.TB, source string) *Server {
	t.Helper()
	return Start(t, mock.Options{Source: source})
}

// New starts a mock with rules written in YAML.
func New(t testing.TB, rules string) *Server {
	t.Helper()
	s := Start(t, mock.Options{})
	s.Add(rules)
	return s
}

// Add prepends rules written in YAML.
func (s *Server) Add(rules string) {
	s.t.Helper()
	f, err := rule.Parse("rules", []byte(rules))
	requireNoError(s.t, err)
	_, err = s.Put(f.Rules...)
	requireNoError(s.t, err)
}

// Client returns a client that sends every request to the mock, for any HTTP or HTTPS URL.
func (s *Server) Client() *http.Client {
	s.t.Helper()
	client, err := s.Server.Client()
	requireNoError(s.t, err)
	s.t.Cleanup(client.CloseIdleConnections)
	return client
}

// Received returns the journal entries that match pattern, a rule's request section in YAML.
func (s *Server) Received(pattern string) []mock.Entry {
	s.t.Helper()
	request, err := rule.ParseRequest("pattern", []byte(pattern))
	requireNoError(s.t, err)
	found, err := s.Find(request)
	requireNoError(s.t, err)
	if s.CountEvicted() > 0 {
		s.t.Errorf("mock: the journal has evicted %d requests; increase Options.Journal", s.CountEvicted())
	}
	return found
}

// Expect fails the test unless exactly count requests matched pattern.
func (s *Server) Expect(count int, pattern string) {
	s.t.Helper()
	if actual := len(s.Received(pattern)); actual != count {
		s.t.Errorf("mock: %d requests match %s, expected %d", actual, pattern, count)
	}
}

// ExpectNoMisses fails the test if any request was unmatched.
func (s *Server) ExpectNoMisses() {
	s.t.Helper()
	for _, e := range s.Journal(0) {
		if e.Miss != nil {
			s.t.Errorf("mock: request %d is unmatched: %s", e.Seq, e.Miss)
		}
	}
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("mock: %v", err)
	}
}

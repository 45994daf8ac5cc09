package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd/internal/recording"
	"github.com/reprise/reprise/mock/live"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// maxHints is how many of the proxy's latest hints are shown.
const maxHints = 3

var errNotRecording = errors.New("no recording is running")

type recordCall struct {
	sessionRef
	Source      string `json:"source"` // browser, system, device, reverse or manual
	URL         string `json:"url"`    // the start page, or the upstream server of a reverse proxy
	Listen      string `json:"listen"`
	Credentials string `json:"credentials"`
	Include     string `json:"include"`
	Insecure    bool   `json:"insecure"`
}

type recordingStatus struct {
	Session   string   `json:"session"`
	Source    string   `json:"source"`
	Addresses []string `json:"addresses"` // at which clients reach the proxy
	Paused    bool     `json:"paused"`
	Browser   bool     `json:"browser"` // the launched browser is running
	Hints     []string `json:"hints"`
	RuleCount int      `json:"ruleCount"`
	HeldCount int      `json:"heldCount"`
}

// An activeRecording is the workbench's running recording.
type activeRecording struct {
	*recording.Recording
	call      recordCall
	rules     *live.Interceptor
	addresses []string
	removed   chan struct{} // closed when the server no longer refers to it

	mu    sync.Mutex
	hints []string
}

func (r *activeRecording) addHint(hint string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.hints, hint) {
		r.hints = append(r.hints[max(0, len(r.hints)-maxHints+1):], hint)
	}
}

func (r *activeRecording) getStatus() *recordingStatus {
	status := &recordingStatus{Session: r.call.Session, Source: r.call.Source, Addresses: r.addresses, Paused: r.Paused(), Browser: r.IsClientRunning()}
	status.RuleCount, status.HeldCount = r.rules.CountRules(), len(r.rules.ListHeld())
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, hint := range r.hints {
		status.Hints = append(status.Hints, nameControls(hint))
	}
	return status
}

func (s *Server) buildRecordingOptions(in recordCall) (o recording.Options, err error) {
	proxyOptions := proxy.Options{Listen: in.Listen, CA: s.options.CA, Upstream: s.getUpstream(in.Insecure), Interceptor: workbenchInterceptor{s}}
	switch in.Source {
	case "manual":
	case "browser":
		o.Client = &recording.Browser{URL: in.URL}
	case "system":
		o.SystemProxy = true
	case "device":
		proxyOptions.Listen, proxyOptions.AllowRemote, proxyOptions.Credentials = cmp.Or(in.Listen, "0.0.0.0:8080"), true, in.Credentials
	case "reverse":
		if in.URL == "" {
			return o, errors.New("a reverse proxy needs the URL of the server, such as https://api.shop.test")
		}
		proxyOptions.Reverse = in.URL
	default:
		return o, fmt.Errorf("invalid source %q: expected browser, system, device, reverse or manual", in.Source)
	}
	proxyOptions.Include, err = proxy.ParseHosts(strings.FieldsFunc(in.Include, func(r rune) bool { return r == ' ' || r == ',' })...)
	o.Recorder = recorder.Options{Binder: s.options.Binder, Proxy: proxyOptions, Ignore: s.isWorkbenchRequest}
	return o, err
}

// isWorkbenchRequest matches the workbench's own requests, which can arrive through the
// system proxy and contain a token that must not be stored.
func (s *Server) isWorkbenchRequest(x *session.Exchange) bool {
	return x.Origin == "http://"+s.addr || x.Request.Header.Get("Authorization") == "Bearer "+s.token
}

func (s *Server) getUpstream(insecure bool) proxy.Upstream {
	u := s.options.Upstream
	u.Insecure = u.Insecure || insecure
	return u
}

func (s *Server) startRecording(_ context.Context, in recordCall) (noContent, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recording != nil {
		return noContent{}, fmt.Errorf("%s is being recorded; stop that first", s.recording.call.Session)
	}
	path, err := s.directory.resolvePath(in.Session, storage.Ext)
	if err != nil {
		return noContent{}, err
	}
	o, err := s.buildRecordingOptions(in)
	if err != nil {
		return noContent{}, err
	}
	r := &activeRecording{call: in, rules: s.trafficRules, removed: make(chan struct{})}
	o.Recorder.Proxy.Hint = r.addHint
	if r.Recording, err = recording.Start(s.ctx, path, o); err != nil {
		return noContent{}, err
	}
	r.addresses = listReachableAddresses(r.Addr())
	s.recording, s.recordingError = r, ""
	s.workers.Go(func() { s.waitForRecording(r) })
	return noContent{}, nil
}

func (s *Server) waitForRecording(r *activeRecording) {
	defer close(r.removed)
	err := r.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recording = nil
	if err != nil {
		s.recordingError = "recording " + r.call.Session + ": " + s.directory.formatError(err)
	}
}

// listReachableAddresses expands a wildcard listen address to this machine's IPv4 addresses.
func listReachableAddresses(address string) (addresses []string) {
	host, port, _ := net.SplitHostPort(address)
	if net.ParseIP(host).IsUnspecified() {
		interfaceAddresses, _ := net.InterfaceAddrs() // on an error, address is returned unchanged
		for _, a := range interfaceAddresses {
			if network, ok := a.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
				addresses = append(addresses, net.JoinHostPort(network.IP.String(), port))
			}
		}
	}
	if addresses == nil {
		return []string{address}
	}
	return addresses
}

func (s *Server) withRecording(f func(*activeRecording) error) (noContent, error) {
	s.mu.Lock()
	r := s.recording
	s.mu.Unlock()
	if r == nil {
		return noContent{}, errNotRecording
	}
	return noContent{}, f(r)
}

// openBrowser starts the browser again. Closing it does not end the recording.
func (s *Server) openBrowser(context.Context, noContent) (noContent, error) {
	return s.withRecording((*activeRecording).StartClient)
}

type pauseCall struct {
	Paused bool `json:"paused"`
}

func (s *Server) pauseRecording(_ context.Context, in pauseCall) (noContent, error) {
	return s.withRecording(func(r *activeRecording) error {
		if in.Paused {
			r.Pause()
		} else {
			r.Resume()
		}
		return nil
	})
}

func (s *Server) stopRecording(context.Context, noContent) (noContent, error) {
	return s.withRecording(func(r *activeRecording) error {
		r.Stop()
		<-r.removed
		return nil
	})
}

type markCall struct {
	sessionRef
	Text string `json:"text"`
	Note bool   `json:"note"`
}

// addMark also works for a recording that runs in another process.
func (s *Server) addMark(_ context.Context, in markCall) (noContent, error) {
	path, err := s.directory.resolvePath(in.Session, storage.Ext)
	if err != nil {
		return noContent{}, err
	}
	return noContent{}, recording.SendMark(path, in.Text, in.Note)
}

type trustCall struct {
	Undo bool `json:"undo"`
}

// setCATrust returns the trust stores that it changed.
func (s *Server) setCATrust(_ context.Context, in trustCall) ([]string, error) {
	machine, err := certs.DetectTrustEnvironment()
	if err != nil {
		return nil, err
	}
	if in.Undo {
		return s.options.CA.Untrust(machine)
	}
	return s.options.CA.Trust(machine)
}

func (s *Server) downloadCertificate(w http.ResponseWriter, _ *http.Request) error {
	setDownloadHeaders(w)
	_, err := w.Write(s.options.CA.PEM())
	return abortOnError(err)
}

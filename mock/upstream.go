package mock

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
)

// upstreamTransports connect to real servers, which the mock does only when configured to.
type upstreamTransports struct {
	direct   *http.Transport
	recorded *http.Transport // through the recorder of misses; nil without one
	grpc     *http.Transport
	origin   *url.URL // the default for requests that name no server; may be nil
	via      string   // the Via header value that detects forwarding loops
}

func (s *Server) openUpstream() (err error) {
	o, out := &s.options, &s.upstream
	out.via = "1.1 reprise-" + rand.Text()[:8]
	dialer := netio.Dialer(o.Upstream)
	out.direct, out.grpc = dialer.NewTransport(s.ctx, netio.OnlyHTTP1), dialer.NewTransport(s.ctx, netio.OnlyHTTP2)
	if o.Origin != "" {
		if out.origin, err = netio.ParseHTTPURL(o.Origin); err != nil {
			return fmt.Errorf("the origin: %w", err)
		}
	}
	if o.RecordMisses == "" {
		return nil
	}
	// The recorder has its own CA, which only this mock trusts.
	ca, err := certs.New()
	if err != nil {
		return err
	}
	password := rand.Text()
	r, err := recorder.Start(o.RecordMisses, recorder.Options{Binder: o.Binder, Proxy: proxy.Options{CA: ca, Upstream: o.Upstream, Credentials: "mock:" + password}})
	if err != nil {
		return err
	}
	recorderURL := &url.URL{Scheme: "http", Host: r.Addr(), User: url.UserPassword("mock", password)}
	out.recorded = netio.NewProxyTransport(recorderURL, ca.Pool(), netio.NegotiatedHTTP)
	out.grpc = netio.NewProxyTransport(recorderURL, ca.Pool(), netio.OnlyHTTP2)
	out.recorded.DisableCompression = true
	s.closers = append(s.closers, r.Close)
	return nil
}

// passThrough forwards a request to the real server, if that is enabled and an origin is known.
func (s *Server) passThrough(call *serve.Call) bool {
	if !s.options.PassThrough && s.options.RecordMisses == "" {
		return false
	}
	to := s.upstream.origin
	if call.Proxied && call.Host != s.addr {
		to, _ = netio.ParseHTTPURL(call.Origin)
	} else if origins := s.Origins(); to == nil && len(origins) > 0 {
		to, _ = netio.ParseHTTPURL(origins[0])
	}
	if to == nil {
		return false
	}
	s.journal.add(call, outcome{responder: to.Scheme + "://" + to.Host})
	transport := s.upstream.direct
	if call.Kind == session.GRPC {
		transport = s.upstream.grpc
	} else if s.upstream.recorded != nil {
		transport = s.upstream.recorded
	}
	call.Delegate(s.upstream.newForwarder(to, transport, forwardOverrides{}))
	return true
}

// forwardOverrides are a rule's changes to a forwarded request and its response.
type forwardOverrides struct {
	stripPrefix                   string
	requestHeader, responseHeader session.Header
	status                        int
}

func (s *Server) forwardByRule(call *serve.Call, w *worker, c *compiledRule, responseHeader session.Header) {
	overrides := forwardOverrides{stripPrefix: c.Response.StripPrefix, responseHeader: responseHeader, status: c.Response.Status}
	var to *url.URL
	address, err := c.forward.render(w)
	if err == nil {
		to, err = netio.ParseHTTPURL(address)
	}
	if err == nil {
		overrides.requestHeader, err = renderFields(nil, c.forwardHeaders, w)
	}
	if err != nil {
		call.SendText(http.StatusInternalServerError, fmt.Sprintf("reprise mock: rule %q: forward: %v", c.label, err))
		return
	}
	call.Delegate(s.upstream.newForwarder(to, s.upstream.direct, overrides))
}

// overrideHeaders replaces the fields of dst that overrides names. An empty value deletes.
func overrideHeaders(dst http.Header, overrides session.Header) {
	for _, f := range overrides {
		dst.Del(f.Name)
	}
	for _, f := range overrides {
		if f.Value != "" {
			dst.Add(f.Name, f.Value)
		}
	}
}

func (out *upstreamTransports) newForwarder(to *url.URL, transport *http.Transport, overrides forwardOverrides) http.Handler {
	forward := &httputil.ReverseProxy{
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(to)
			path, query, _ := strings.Cut(r.In.RequestURI, "?")
			path = strings.TrimPrefix(path, overrides.stripPrefix)
			overrideHeaders(r.Out.Header, overrides.requestHeader)
			if r.Out.URL.RawQuery = query; !strings.HasPrefix(path, "//") { // preserves the raw request target
				r.Out.URL.Opaque = "//" + to.Host + strings.TrimSuffix(to.EscapedPath(), "/") + path
				if transport.Proxy == nil || to.Scheme == "https" {
					r.Out.URL.Opaque = r.Out.URL.Opaque[2+len(to.Host):]
				}
			}
			r.Out.Header.Add("Via", out.via)
		},
		ModifyResponse: func(response *http.Response) error {
			overrideHeaders(response.Header, overrides.responseHeader)
			response.StatusCode = cmp.Or(overrides.status, response.StatusCode)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if failure, ok := errors.AsType[*url.Error](err); ok {
				err = failure.Err
			}
			http.Error(w, fmt.Sprintf("reprise mock: %s: %v", to.Host, err), http.StatusBadGateway)
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(strings.Join(r.Header.Values("Via"), ","), out.via) {
			http.Error(w, "reprise mock: forwarding loop: the real server's address is this mock's", http.StatusLoopDetected)
			return
		}
		forward.ServeHTTP(w, r)
	})
}

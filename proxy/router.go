package proxy

import (
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/elazarl/goproxy"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/session"
)

// matchRequests adapts a predicate to a goproxy condition.
func matchRequests(predicate func(*routedRequest) bool) goproxy.ReqConditionFunc {
	return func(r *http.Request, _ *goproxy.ProxyCtx) bool { return predicate(getRoutedRequest(r)) }
}

// newRouter lists the handlers of a request or a CONNECT, in order. The first response takes precedence.
func (p *Proxy) newRouter() *goproxy.ProxyHttpServer {
	// NewProxyHttpServer would take an upstream proxy from the environment, which may cause a loop.
	router := &goproxy.ProxyHttpServer{
		Logger: log.New(io.Discard, "", 0), KeepAcceptEncoding: true, NonproxyHandler: http.HandlerFunc(p.serveSetupPage),
		ConnectDialWithReq: func(r *http.Request, _, _ string) (net.Conn, error) {
			return p.dialer.DialOrigin(r.Context(), getRoutedRequest(r).origin)
		},
	}

	unauthenticated := router.OnRequest(matchRequests(p.isUnauthenticated))
	unauthenticated.DoFunc(func(r *http.Request, _ *goproxy.ProxyCtx) (*http.Request, *http.Response) {
		return r, newChallengeResponse(r)
	})
	unauthenticated.HandleConnectFunc(func(host string, ctx *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) {
		ctx.Resp = newChallengeResponse(ctx.Req)
		return goproxy.RejectConnect, host
	})

	// goproxy tunnels any other CONNECT without decrypting it.
	router.OnRequest(matchRequests(func(r *routedRequest) bool { return p.options.isDecrypted(r.origin) })).
		HijackConnect(func(r *http.Request, _ net.Conn, _ *goproxy.ProxyCtx) {
			routed := getRoutedRequest(r)
			routed.serveTunnel(routed.origin, "HTTP/1.1 200 Connection established\r\n\r\n")
		})

	router.OnRequest().DoFunc(func(r *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
		ctx.RoundTripper = getRoutedRequest(r).forwarder
		return r, nil
	})

	router.OnResponse().DoFunc(func(response *http.Response, ctx *goproxy.ProxyCtx) *http.Response {
		if ctx.Error == nil {
			return response
		}
		routed := getRoutedRequest(ctx.Req)
		failure := routed.recordFailure(session.Server, ctx.Error)
		routed.fault, _ = errors.AsType[Fault](ctx.Error)
		if failure.By == session.Client {
			return newTextResponse(ctx.Req, http.StatusBadRequest, failure.Cause)
		}
		return newTextResponse(ctx.Req, http.StatusBadGateway, "no response from "+routed.origin.String()+": "+failure.Cause)
	})
	return router
}

// isUnauthenticated reports whether a request needs credentials and lacks them. The credentials of a
// CONNECT apply to every request in its tunnel.
func (p *Proxy) isUnauthenticated(r *routedRequest) bool {
	if p.options.Credentials == "" || r.hasFixedOrigin() {
		return false
	}
	scheme, encoded, _ := strings.Cut(r.proxyAuthorization, " ")
	credentials, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	return err != nil || !strings.EqualFold(scheme, "Basic") || !p.acceptsCredentials(credentials)
}

func (p *Proxy) acceptsCredentials(credentials []byte) bool {
	return subtle.ConstantTimeCompare(credentials, []byte(p.options.Credentials)) == 1
}

// isSetupOrigin reports whether a client of the proxy is requesting the proxy's own address.
func (p *Proxy) isSetupOrigin(origin netio.Origin) bool {
	port, _ := strconv.Atoi(origin.Port)
	if origin.Scheme != "http" || port != p.ports[0].Addr().(*net.TCPAddr).Port {
		return false
	}
	if origin.Host == "localhost" {
		return p.isListeningOn(net.IPv4(127, 0, 0, 1), port)
	}
	ip := net.ParseIP(origin.Host)
	return ip != nil && p.isListeningOn(ip, port)
}

func newChallengeResponse(r *http.Request) *http.Response {
	response := newTextResponse(r, http.StatusProxyAuthRequired, "this proxy requires a user and a password")
	response.Header.Set("Proxy-Authenticate", `Basic realm="Reprise"`)
	response.Close = true
	return response
}

func newTextResponse(r *http.Request, status int, text string) *http.Response {
	response := goproxy.NewResponse(r, "text/plain; charset=utf-8", status, "reprise: "+text+"\n")
	response.Header.Set("X-Content-Type-Options", "nosniff")
	response.ProtoMajor, response.ProtoMinor = 1, 1
	return response
}

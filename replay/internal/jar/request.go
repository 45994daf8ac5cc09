package jar

import (
	"cmp"
	"net/netip"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/session"
)

// A Site is the destination of a request. Cookies are scoped by the recorded host as well as by the
// live one, so that two hosts that are mapped to one machine keep separate cookies, and a server may
// still name its recorded domain.
type Site struct {
	Host, Port   string // live
	RecordedHost string
	IsSecure     bool // HTTPS, or loopback, which browsers treat as secure
}

// NewSite returns the site of a recorded host that is mapped to a live origin.
func NewSite(recordedHost string, live netio.Origin) *Site {
	return &Site{Host: live.Host, Port: live.Port, RecordedHost: recordedHost, IsSecure: live.IsSecure() || netio.IsLoopback(live.Host)}
}

func (s *Site) isInDomain(domain string) bool {
	return matchesDomain(s.Host, domain) || matchesDomain(s.RecordedHost, domain)
}

// matchesDomain implements RFC 6265 section 5.1.3.
func matchesDomain(host, domain string) bool {
	prefix, ok := strings.CutSuffix(host, domain)
	return ok && (prefix == "" || prefix[len(prefix)-1] == '.' && !isIPAddress(host))
}

func isIPAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// resolveDomain returns the domain that a Domain attribute gives a cookie, which is "" for host-only.
func (s *Site) resolveDomain(attribute string) (domain string, isAllowed bool) {
	if attribute == "" {
		return "", true
	}
	if suffix, _ := publicsuffix.PublicSuffix(attribute); suffix == attribute || isIPAddress(attribute) {
		return "", attribute == s.Host || attribute == s.RecordedHost
	}
	if !s.isInDomain(attribute) {
		return "", false
	}
	return attribute, true
}

// A Request is what determines the cookies of a request, and whether those of its response are stored.
type Request struct {
	Site *Site
	Path []byte
	Policy
}

// A Policy is the part of a Request that depends on the recorded client. The zero Policy is RFC 6265.
type Policy struct {
	IsBrowser bool // cookies that Chromium rejects are not stored
	Context   Context
}

// A Context is the relation between a request and the page that caused it, as SameSite evaluates it.
type Context uint8

// The contexts, from the least to the most restricted.
const (
	SameSite             Context = iota
	CrossSiteNavigation          // top-level, with a safe method
	CrossSitePost                // top-level, with an unsafe method
	CrossSiteSubresource         // a fetch, an image or a frame
)

// GetContext infers the context of a browser's recorded request.
func GetContext(x *session.Exchange) Context {
	header := x.Request.Header
	isCrossSite, isNavigation := header.Get("Sec-Fetch-Site") == "cross-site", header.Get("Sec-Fetch-Dest") == "document"
	if header.Get("Sec-Fetch-Site") == "" { // browsers omit these fields for an insecure origin
		initiator := getRegistrableDomain(cmp.Or(header.Get("Referer"), header.Get("Origin")))
		isCrossSite = initiator != "" && initiator != getRegistrableDomain(x.Origin)
		isNavigation = strings.HasPrefix(header.Get("Accept"), "text/html")
	}
	switch {
	case !isCrossSite:
		return SameSite
	case !isNavigation:
		return CrossSiteSubresource
	case session.IsSafe(x.Request.Method):
		return CrossSiteNavigation
	}
	return CrossSitePost
}

// getRegistrableDomain returns "" for an invalid URL.
func getRegistrableDomain(rawURL string) string {
	origin, _ := netio.ParseURLOrigin(rawURL)
	if domain, err := publicsuffix.EffectiveTLDPlusOne(origin.Host); err == nil && !isIPAddress(origin.Host) {
		return domain
	}
	return origin.Host
}

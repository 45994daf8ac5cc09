package compile

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/replay/internal/jar"
	"github.com/reprise/reprise/session"
)

// A cookieUsage describes the cookies of one recorded request.
type cookieUsage struct {
	jarIndex int
	policy   jar.Policy
	// serverCookies names the cookies that a response had set, which the live jar replaces.
	// The others were set by a script or before the recording began.
	serverCookies []string
	// sendsDeletedCookie is set if one of them had been deleted, as when an unloading page sends
	// its last request just after the logout.
	sendsDeletedCookie bool
	// omitsCookies is set if the client had cookies for the request and sent none.
	omitsCookies bool
}

// analyzeCookieUsage simulates the recording with one cookie jar per client. usages is keyed by exchange ID.
func analyzeCookieUsage(recording *session.Session) (usages map[int]cookieUsage, jarCount int) {
	if recording == nil {
		return nil, 1
	}
	jarIndexes, jarCount := assignCookieJars(recording.Exchanges)
	usages, isContradicted := simulateCookieJars(recording, jarIndexes, jarCount, true)
	if isContradicted {
		usages, _ = simulateCookieJars(recording, jarIndexes, jarCount, false)
	}
	return usages, jarCount
}

// simulateCookieJars applies Chromium's storage rules to a browser's exchanges if isStrict is set. They
// are contradicted if the recorded browser returned a cookie that they reject.
func simulateCookieJars(recording *session.Session, jarIndexes map[*session.Exchange]int, jarCount int, isStrict bool) (usages map[int]cookieUsage, isContradicted bool) {
	usages = map[int]cookieUsage{}
	var (
		jars           = make([]jar.Jar, jarCount)
		expectedHeader []byte
		sites          = map[string]*jar.Site{}
		isFromServer   = map[[2]string]bool{} // by name and value
		inFlight       []*session.Exchange
	)
	// A HAR export may omit every Cookie header of a browser.
	isStripped := !slices.ContainsFunc(recording.Exchanges, func(x *session.Exchange) bool { return x.Request.Header.Get("Cookie") != "" })
	newRequest := func(x *session.Exchange) jar.Request {
		if sites[x.Origin] == nil {
			origin, _ := netio.ParseOrigin(x.Origin) // an invalid one is reported with its step
			sites[x.Origin] = jar.NewSite(origin.Host, origin)
		}
		return jar.Request{Site: sites[x.Origin], Path: []byte(x.Request.Path()), IsBrowser: isStrict && namer.IsBrowser(x)}
	}
	getKey := func(name, value string) [2]string { return [2]string{name, strings.Trim(value, `"`)} }
	for _, x := range recording.Exchanges {
		inFlight = slices.DeleteFunc(inFlight, func(earlier *session.Exchange) bool {
			if earlier.HeadersAt().After(x.Start) {
				return false
			}
			for _, line := range earlier.Response.Header.Values("Set-Cookie") {
				jars[jarIndexes[earlier]].Set(newRequest(earlier), []byte(line), earlier.Start)
			}
			return true
		})
		cookies, request := &jars[jarIndexes[x]], newRequest(x)
		isContradicted = isContradicted || sendsExcludedCookie(x, cookies, request)
		if namer.IsBrowser(x) {
			// Browsers differ in their SameSite defaults, so the recording overrides the inferred context.
			request.Context = jar.GetContext(x)
			if request.Context != jar.SameSite && sendsExcludedCookie(x, cookies, request) {
				request.Context = jar.SameSite
			}
		}
		usage := cookieUsage{jarIndex: jarIndexes[x], policy: request.Policy}
		expectedHeader = cookies.Append(expectedHeader[:0], request, x.Start)
		if _, hasCookies := x.Request.Header.Lookup("Cookie"); !hasCookies {
			usage.omitsCookies = len(expectedHeader) > 0 && (!isStripped || !namer.IsBrowser(x))
		}
		for name, value := range codecs.RequestOf(x).Cookies() {
			if !isFromServer[getKey(name, value)] {
				isFromServer[getKey(name, value)] = false
				continue
			}
			usage.serverCookies = append(usage.serverCookies, name)
			usage.sendsDeletedCookie = usage.sendsDeletedCookie || !strings.Contains("; "+string(expectedHeader), "; "+name+"=")
		}
		usages[x.ID] = usage
		if x.Response == nil || x.Response.Header.Get("Set-Cookie") == "" {
			continue
		}
		inFlight = append(inFlight, x)
		for name, value := range codecs.ResponseOf(x).Cookies() {
			if _, seen := isFromServer[getKey(name, value)]; !seen {
				isFromServer[getKey(name, value)] = true
			}
		}
	}
	return usages, isContradicted
}

// sendsExcludedCookie reports whether the recorded client sent a cookie that the jar would omit.
func sendsExcludedCookie(x *session.Exchange, cookies *jar.Jar, request jar.Request) bool {
	for name := range codecs.RequestOf(x).Cookies() {
		if cookies.ExplainOmission(name, request, x.Start) != "" {
			return true
		}
	}
	return false
}

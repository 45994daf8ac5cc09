package namer

import (
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// A Class is the category of an exchange.
type Class string

// The classes.
const (
	Page   Class = "page"   // a navigation: a document, a form submission or an intermediate redirect
	Static Class = "static" // an image, script, stylesheet, font or similar resource
	API    Class = "api"    // any other call or stream
	Noise  Class = "noise"  // analytics, advertising, and background traffic of the browser or system
)

// Classify uses only the headers of an exchange. A site that the tester navigated to is never
// Noise, regardless of its host.
func Classify(x *session.Exchange) Class {
	h := x.Request.Header
	dest := h.Get("Sec-Fetch-Dest")
	switch {
	case dest == "document" && !isPrefetch(h):
		return Page
	case NoiseReason(x) != "":
		return Noise
	case x.Kind != session.HTTP && x.Kind != "":
		return API
	case dest == "iframe" || dest == "frame" || dest == "" && isNavigation(x):
		return Page
	case isStatic(x, dest):
		return Static
	}
	return API
}

func isPrefetch(h session.Header) bool { return strings.Contains(h.Get("Sec-Purpose"), "prefetch") }

// isNavigation is the fallback for requests without Sec-Fetch-Dest, which browsers send only to
// secure origins.
func isNavigation(x *session.Exchange) bool {
	h := x.Request.Header
	return h.Get("Upgrade-Insecure-Requests") != "" ||
		strings.HasPrefix(h.Get("Accept"), "text/html") && h.Get("X-Requested-With") == "" && IsBrowser(x)
}

// IsBrowser reports whether a browser made the request.
func IsBrowser(x *session.Exchange) bool {
	return strings.HasPrefix(x.Request.Header.Get("User-Agent"), "Mozilla/")
}

var (
	staticDests = []string{
		"image", "script", "style", "font", "audio", "video", "track", "manifest",
		"worker", "sharedworker", "serviceworker", "xslt",
	}
	staticExts = []string{
		".js", ".mjs", ".css", ".map", ".wasm", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".ico", ".webp", ".avif", ".bmp",
		".woff", ".woff2", ".ttf", ".otf", ".eot", ".mp3", ".mp4", ".webm", ".ogg",
	}
	staticMedia = []string{"image/", "font/", "audio/", "video/", "text/css", "application/font-", "application/wasm"}
)

func isStatic(x *session.Exchange, dest string) bool {
	if x.Request.Method != http.MethodGet && x.Request.Method != http.MethodHead {
		return false
	}
	if slices.Contains(staticDests, dest) {
		return true
	}
	var media string
	if x.Response != nil {
		media = x.Response.Header.MediaType()
	}
	if slices.ContainsFunc(staticMedia, func(prefix string) bool { return strings.HasPrefix(media, prefix) }) {
		return true
	}
	// A script fetched by the page's code is an API response, which may contain dynamic values.
	if dest == "empty" && strings.Contains(media, "script") || x.Request.Header.Get("X-Requested-With") == "XMLHttpRequest" {
		return false
	}
	_, ext := splitExt(x.Request.Path())
	return strings.Contains(media, "script") ||
		slices.Contains(staticExts, strings.ToLower(ext)) && !strings.HasSuffix(media, "json")
}

// The reasons for classifying an exchange as Noise.
const (
	Analytics       = "analytics"
	BrowserInternal = "the browser's own traffic"
)

// NoiseReason returns why an exchange would be Noise, or "". A request to an analytics host from a
// non-browser client is intentional.
func NoiseReason(x *session.Exchange) string {
	h := x.Request.Header
	_, host, _ := strings.Cut(x.Origin, "://")
	host, _, _ = strings.Cut(host, ":")
	switch {
	case h.Get("Sec-Fetch-Site") == "none" && h.Get("Sec-Fetch-Dest") == "empty" && h.Get("Sec-Fetch-Mode") == "no-cors",
		isPrefetch(h), x.Request.Target == "/.well-known/appspecific/com.chrome.devtools.json",
		h.MediaType() == "application/ocsp-request", isInDomains(host, browserDomains):
		return BrowserInternal
	case IsBrowser(x) && isInDomains(host, analyticsDomains),
		h.Get("Sec-Fetch-Dest") == "report", h.Get("Ping-To") != "":
		return Analytics
	}
	return ""
}

func isInDomains(host string, domains map[string]bool) bool {
	for more := true; more; _, host, more = strings.Cut(host, ".") {
		if domains[host] {
			return true
		}
	}
	return false
}

var browserDomains = valueclass.NewSet(`
	clients1.google.com clients2.google.com clients3.google.com clients4.google.com android.clients.google.com
	mtalk.google.com update.googleapis.com clientservices.googleapis.com safebrowsing.googleapis.com
	content-autofill.googleapis.com optimizationguide-pa.googleapis.com passwordsleakcheck-pa.googleapis.com
	chromewebstore.googleapis.com connectivitycheck.gstatic.com gvt1.com gvt2.com pki.goog
	detectportal.firefox.com services.mozilla.com telemetry.mozilla.org aus5.mozilla.org cdn.mozilla.net
	edge.microsoft.com config.edge.skype.com smartscreen.microsoft.com events.data.microsoft.com
	msftconnecttest.com windowsupdate.com captive.apple.com ocsp.apple.com ocsp2.apple.com push.apple.com
	ocsp.digicert.com o.lencr.org c.lencr.org`)

var analyticsDomains = valueclass.NewSet(`
	google-analytics.com analytics.google.com googletagmanager.com googleadservices.com googlesyndication.com
	doubleclick.net connect.facebook.net bat.bing.com clarity.ms ads.linkedin.com snap.licdn.com
	analytics.tiktok.com analytics.twitter.com ads-twitter.com hotjar.com hotjar.io fullstory.com
	api.segment.io cdn.segment.com api-js.mixpanel.com mxpnl.com api2.amplitude.com cdn.amplitude.com
	heapanalytics.com i.posthog.com nr-data.net js-agent.newrelic.com ingest.sentry.io ingest.us.sentry.io
	ingest.de.sentry.io browser-intake-datadoghq.com browser-intake-datadoghq.eu sessions.bugsnag.com
	notify.bugsnag.com cloudflareinsights.com scorecardresearch.com quantserve.com criteo.net adnxs.com
	amazon-adsystem.com taboola.com outbrain.com demdex.net omtrdc.net hs-analytics.net mc.yandex.ru hm.baidu.com`)

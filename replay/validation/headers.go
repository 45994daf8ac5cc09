package validation

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// headerRules are the invariants of a response's status line, headers and trailers.
type headerRules struct {
	status     int
	location   string
	grpcStatus string
	mediaType  string // normalized; empty if it is not compared
	isResource bool   // an image, script, style sheet or font

	required     []string // names in lower case
	allowsOrigin bool     // Access-Control-Allow-Origin named one origin
	cookies      []cookieRule
	// setsLoginCookie is set if the request had a password and the response set a cookie.
	setsLoginCookie bool
	// inputWords are the words that the client sent, which a route may be derived from.
	inputWords wordSet
}

// A cookieRule contains the security attributes of a recorded Set-Cookie header.
type cookieRule struct {
	name                              string
	isHTTPOnly, isSecure, hasSameSite bool
}

// protectiveHeaders must be present if they were recorded.
var protectiveHeaders = []string{
	"content-security-policy", "x-frame-options", "x-content-type-options", "strict-transport-security", "referrer-policy",
	"permissions-policy", "cross-origin-opener-policy", "cross-origin-embedder-policy", "cross-origin-resource-policy",
	"access-control-allow-origin", "access-control-allow-credentials", "access-control-allow-methods",
	"access-control-allow-headers", "access-control-expose-headers",
}

func compileHeaderRules(recorded *codecs.Entity, hasPassword bool) headerRules {
	rules := headerRules{status: recorded.Status, location: recorded.Header.Get("Location"), grpcStatus: getGRPCStatus(recorded)}
	if recorded.Status == http.StatusNotModified {
		return rules
	}
	for _, name := range protectiveHeaders {
		if recorded.Header.Get(name) != "" {
			rules.required = append(rules.required, name)
		}
	}
	rules.allowsOrigin = strings.Contains(recorded.Header.Get("Access-Control-Allow-Origin"), "://")
	for _, line := range recorded.Header.Values("Set-Cookie") {
		rule, isSet := parseCookieRule(line)
		rules.setsLoginCookie = rules.setsLoginCookie || isSet && hasPassword
		if isSet && rule != (cookieRule{name: rule.name}) {
			rules.cookies = append(rules.cookies, rule)
		}
	}
	return rules
}

// parseCookieRule also reports whether the Set-Cookie header sets a value rather than deletes one.
func parseCookieRule(line string) (rule cookieRule, isSet bool) {
	pair, attributes, _ := strings.Cut(line, ";")
	name, value, _ := strings.Cut(pair, "=")
	rule.name, isSet = strings.TrimSpace(name), strings.Trim(value, `" `) != ""
	for attribute := range strings.SplitSeq(attributes, ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(attribute), "=")
		switch {
		case strings.EqualFold(key, "HttpOnly"):
			rule.isHTTPOnly = true
		case strings.EqualFold(key, "Secure"):
			rule.isSecure = true
		case strings.EqualFold(key, "SameSite"):
			rule.hasSameSite = !strings.EqualFold(value, "None")
		case strings.EqualFold(key, "Max-Age") && (value == "0" || strings.HasPrefix(value, "-")),
			strings.EqualFold(key, "Expires") && strings.Contains(value, "1970"):
			isSet = false
		}
	}
	return rule, isSet
}

// normalizeMediaType maps the media types that servers use interchangeably to one name.
func normalizeMediaType(mediaType string) string {
	switch {
	case strings.HasSuffix(mediaType, "script"):
		return "JavaScript"
	case mediaType == "application/json", mediaType == "text/json":
		return "json"
	case mediaType == "application/xml", mediaType == "text/xml":
		return "xml"
	case strings.HasPrefix(mediaType, "image/"):
		return "an image" // the format is negotiated
	case strings.Contains(mediaType, "font"):
		return "a font"
	case strings.HasPrefix(mediaType, "application/grpc"):
		return "gRPC"
	}
	return mediaType
}

// isResource reports whether a response is an image, script, style sheet or font.
func isResource(mediaType string, request *codecs.Entity) bool {
	kind, _, _ := strings.Cut(mediaType, "/")
	switch {
	case kind == "image", kind == "font", kind == "audio", kind == "video", mediaType == "text/css",
		strings.HasSuffix(mediaType, "script"), strings.Contains(mediaType, "font"), mediaType == "application/wasm":
		return true
	case request == nil:
		return false
	}
	// The response for a missing icon is a page.
	return request.Header.Get("Sec-Fetch-Dest") == "image" || strings.HasPrefix(request.Header.Get("Accept"), "image/")
}

func isRedirect(status int) bool { return status/100 == 3 && status != http.StatusNotModified }

func getGRPCStatus(entity *codecs.Entity) string {
	if status, ok := entity.Trailer.Lookup("Grpc-Status"); ok {
		return status
	}
	return entity.Header.Get("Grpc-Status")
}

// ValidateHeaders validates the status, headers and trailers of a response. state may be nil.
func (c *Check) ValidateHeaders(live *codecs.Entity, state *State) *Mismatch {
	rules := &c.headers
	if !c.acceptsStatus(live.Status) {
		mismatch := &Mismatch{Cause: CauseStatus, What: "the status differs", Path: "response/status", Recorded: formatStatus(rules.status), Live: formatStatus(live.Status)}
		if location := live.Header.Get("Location"); location != "" {
			mismatch.Live += " to " + formatRoute(location)
		}
		if live.Status < http.StatusInternalServerError {
			mismatch.AcceptLine = fmt.Sprintf("status: [%d]", live.Status)
		}
		return mismatch
	}
	if isRedirect(rules.status) && isRedirect(live.Status) {
		if location := live.Header.Get("Location"); !rules.isSameRoute(location, c.isWrite, state) {
			if mismatch := c.newMismatch(CauseRedirect, "the redirect has another target", "response/header/location", formatRoute(rules.location), formatRoute(location)); mismatch != nil {
				return mismatch
			}
		}
	}
	// The trailers of a stream arrive after its headers, and are validated by a second call.
	if rules.grpcStatus != "" {
		if status := getGRPCStatus(live); status != "" && status != rules.grpcStatus {
			message := live.Trailer.Get("Grpc-Message") + live.Header.Get("Grpc-Message")
			return c.newMismatch(CauseStatus, "the gRPC status differs", "response/trailer/grpc-status", rules.grpcStatus, strings.TrimSpace(status+" "+message))
		}
	}
	if live.Status/100 != rules.status/100 || live.Status == http.StatusNotModified {
		return nil
	}
	if rules.mediaType != "" && live.Header.Get("Content-Type") != c.contentType && c.hasComparableBody(live.Status) {
		if mediaType := normalizeMediaType(live.Header.MediaType()); mediaType != rules.mediaType && mediaType != "" {
			if mismatch := c.newMismatch(CauseFormat, "the media type differs", "response/header/content-type", rules.mediaType, mediaType); mismatch != nil {
				return mismatch
			}
		}
	}
	if mismatch := c.validateProtectiveHeaders(live); mismatch != nil {
		return mismatch
	}
	return c.validateCookies(live, state)
}

func isServed(status int) bool {
	return status == http.StatusOK || status == http.StatusNotModified || status == http.StatusPartialContent
}

func (c *Check) acceptsStatus(live int) bool {
	recorded := c.headers.status
	switch {
	case live == recorded, isServed(live) && isServed(recorded), slices.Contains(c.options.Statuses, live):
		return true
	case c.headers.isResource && recorded >= http.StatusBadRequest:
		return live < http.StatusInternalServerError // it was missing in the recording too
	}
	// An ignored status accepts no error of a class that was not recorded.
	return c.isIgnored("response/status") && (live < http.StatusBadRequest || live/100 == recorded/100)
}

// hasComparableBody reports whether the body of an accepted status is expected to be like the recorded one.
func (c *Check) hasComparableBody(live int) bool {
	recorded := c.headers.status
	switch {
	case live == recorded:
		return true
	case live == http.StatusNotModified, live == http.StatusPartialContent, recorded == http.StatusPartialContent, c.headers.isResource:
		return false
	case slices.Contains(c.options.Statuses, live):
		return live/100 == recorded/100 && live != http.StatusNoContent
	}
	return true
}

func (c *Check) validateProtectiveHeaders(live *codecs.Entity) *Mismatch {
	for _, name := range c.headers.required {
		if live.Header.Get(name) != "" || name == "strict-transport-security" && !isTLS(live) {
			continue
		}
		if mismatch := c.newMismatch(CauseHeader, "a security or CORS header is missing", "response/header/"+name, name, "none"); mismatch != nil {
			return mismatch
		}
	}
	if c.headers.allowsOrigin && live.Header.Get("Access-Control-Allow-Origin") == "*" {
		return c.newMismatch(CauseHeader, "CORS allows every origin", "response/header/access-control-allow-origin", "one origin", `"*"`)
	}
	return nil
}

func isTLS(live *codecs.Entity) bool { return strings.HasPrefix(live.Origin, "https:") }

func (c *Check) validateCookies(live *codecs.Entity, state *State) *Mismatch {
	if len(c.headers.cookies) == 0 && !c.headers.setsLoginCookie {
		return nil
	}
	setsCookie := false
	for _, field := range live.Header {
		if !field.Is("Set-Cookie") {
			continue
		}
		liveRule, isSet := parseCookieRule(field.Value)
		setsCookie = setsCookie || isSet
		index := slices.IndexFunc(c.headers.cookies, func(rule cookieRule) bool { return rule.name == liveRule.name })
		if index < 0 || !isSet {
			continue
		}
		var attribute string
		switch rule := c.headers.cookies[index]; {
		case rule.isHTTPOnly && !liveRule.isHTTPOnly:
			attribute = "HttpOnly"
		case rule.isSecure && !liveRule.isSecure && isTLS(live):
			attribute = "Secure"
		case rule.hasSameSite && !liveRule.hasSameSite:
			attribute = "SameSite"
		default:
			continue
		}
		if mismatch := c.newMismatch(CauseHeader, "a cookie lost a security attribute", "response/cookie/"+codecs.FormatXPathStep(liveRule.name), attribute, "none"); mismatch != nil {
			return mismatch
		}
	}
	if c.headers.setsLoginCookie && !setsCookie && state != nil && !state.HasCookies {
		return c.newMismatch(CauseHeader, "the login set no cookie", "response/header/set-cookie", "a cookie", "none").
			withReason("the request sent a password, and the recorded response set a cookie")
	}
	return nil
}

func formatStatus(status int) string {
	return strings.TrimSpace(strconv.Itoa(status) + " " + http.StatusText(status))
}

// formatRoute returns a URL without its tokens.
func formatRoute(location string) string {
	if location == "" {
		return "none"
	}
	return maskWords(location, func(word string) bool { return len(word) >= 10 && valueclass.IsRandom(word) })
}

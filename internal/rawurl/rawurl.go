// Package rawurl splits and unescapes URLs as clients send them. net/url rejects some of those, such
// as /100%, and changes the escaping of others.
package rawurl

import (
	"net"
	"net/url"
	"strings"
)

// Split returns the scheme and authority of an absolute URL, and its request target: the path and
// query, with a leading slash. If rawURL has no "://", isAbsolute is false and target is rawURL.
func Split(rawURL string) (origin, target string, isAbsolute bool) {
	_, rest, isAbsolute := strings.Cut(rawURL, "://")
	if !isAbsolute || rawURL[0] == '/' {
		return "", rawURL, false
	}
	if end := strings.IndexAny(rest, "/?"); end >= 0 {
		target = rest[end:]
	}
	origin = rawURL[:len(rawURL)-len(target)]
	if !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	return origin, target, true
}

// GetHostName returns the host of an authority, without its port and brackets.
func GetHostName(authority string) string {
	if host, _, err := net.SplitHostPort(authority); err == nil {
		return host
	}
	return strings.Trim(authority, "[]")
}

// UnescapePath decodes percent escapes. It returns raw unchanged if one is invalid, as servers do.
func UnescapePath(raw string) string {
	if text, err := url.PathUnescape(raw); err == nil {
		return text
	}
	return raw
}

// UnescapeQuery is like [UnescapePath], and also decodes a plus sign as a space.
func UnescapeQuery(raw string) string {
	if text, err := url.QueryUnescape(raw); err == nil {
		return text
	}
	return raw
}

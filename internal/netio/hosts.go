package netio

import (
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
)

// Hosts is a list of host patterns, created by [ParseHosts].
type Hosts []hostPattern

type hostPattern struct{ host, port, pathPrefix string }

// ParseHosts parses patterns of the form host[:port][/path]. In the host, * matches any text, and
// *.shop.test also matches shop.test. The path is a prefix. A URL is accepted as a pattern, and one
// string may contain several patterns, separated by commas, semicolons or spaces.
func ParseHosts(patterns ...string) (Hosts, error) {
	var hosts Hosts
	for text := range strings.FieldsSeq(strings.NewReplacer(",", " ", ";", " ").Replace(strings.Join(patterns, " "))) {
		withoutScheme := text
		if _, rest, ok := strings.Cut(text, "://"); ok {
			withoutScheme = rest
		}
		authority, pathPrefix, _ := strings.Cut(withoutScheme, "/")
		pattern := hostPattern{host: strings.Trim(authority, "[]")}
		if host, port, err := net.SplitHostPort(authority); err == nil {
			pattern.host, pattern.port = host, port
		}
		pattern.host = strings.ToLower(pattern.host)
		if strings.HasPrefix(pattern.host, ".") {
			pattern.host = "*" + pattern.host
		}
		if pathPrefix = strings.TrimSuffix(pathPrefix, "*"); pathPrefix != "" {
			pattern.pathPrefix = "/" + pathPrefix
		}
		if pattern.host == "" || strings.ContainsAny(pattern.host, `\^$[]()|+`) || pattern.port != "" && !isPort(pattern.port) {
			return nil, fmt.Errorf("invalid host pattern %q: expected one such as shop.test, *.shop.test:8443 or shop.test/api/", text)
		}
		hosts = append(hosts, pattern)
	}
	return hosts, nil
}

func (p hostPattern) matchesOrigin(origin Origin) bool {
	isMatch, _ := path.Match(p.host, origin.Host) // ParseHosts rejects malformed patterns
	return (isMatch || p.host == "*."+origin.Host) && (p.port == "" || p.port == origin.Port)
}

// MatchesPath reports whether a pattern matches that path of origin. Only patterns without a path
// match the empty path.
func (h Hosts) MatchesPath(origin Origin, path string) bool {
	return slices.ContainsFunc(h, func(p hostPattern) bool {
		return p.matchesOrigin(origin) && strings.HasPrefix(path, p.pathPrefix)
	})
}

// MatchesAnyPath reports whether a pattern matches at least one path of origin.
func (h Hosts) MatchesAnyPath(origin Origin) bool {
	return slices.ContainsFunc(h, func(p hostPattern) bool { return p.matchesOrigin(origin) })
}

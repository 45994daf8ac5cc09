package netio

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// An OriginMap replaces references to origins in text. The zero OriginMap replaces nothing. After
// the last Add it is safe for concurrent use.
type OriginMap struct {
	mappings []OriginMapping
	hosts    []string // the distinct source hosts, as they occur in URLs
}

// An OriginMapping replaces one origin with another.
type OriginMapping struct{ From, To Origin }

// Add adds a mapping, unless the two origins are equal.
func (m *OriginMap) Add(from, to Origin) {
	if from == to {
		return
	}
	m.mappings = append(m.mappings, OriginMapping{from, to})
	if !slices.Contains(m.hosts, from.formatHost()) {
		m.hosts = append(m.hosts, from.formatHost())
	}
}

// Mappings returns the mappings in the order in which they were added.
func (m *OriginMap) Mappings() []OriginMapping { return m.mappings }

// Hosts returns the distinct source hosts, as they occur in URLs.
func (m *OriginMap) Hosts() []string { return m.hosts }

// The encodings of the punctuation in an origin: plain, percent-encoded once or more, as an HTML
// character reference, and escaped for JSON or JavaScript.
const (
	colonPattern = `(:|%(?:25)*3a|&#0*58;|&#x0*3a;|&colon;|\\+u003a|\\+x3a)`
	slashPattern = `(?:(?:\\|%(?:25)*5c)*(?:/|%(?:25)*2f)|&#0*47;|&#x0*2f;|&sol;|\\+u002f|\\+x2f)`
)

// contextSize is how many bytes are examined on each side of a host.
const contextSize = 64

var (
	schemeBeforeHost = regexp.MustCompile(`(?i)(?:(https?|wss?|tcp|tls)?` + colonPattern + `)?(` + slashPattern + slashPattern + `)$`)
	portAfterHost    = regexp.MustCompile(`(?i)^(?:` + colonPattern + `(\d+))?`)
	// An XML namespace is an identifier that both sides compare, and not a link.
	namespaceAttribute = regexp.MustCompile(`\b(?:xmlns(?::[\w.-]+)?|targetNamespace)=["']$`)
)

// A replacement is new text for the range [start, end).
type replacement struct {
	start, end int
	text       string
}

// Rewrite replaces every reference to a source origin, and keeps its encoding. A reference is an
// absolute or scheme-relative URL, or host:port. Rewrite returns text itself if there is none.
func (m *OriginMap) Rewrite(text []byte) []byte {
	var replacements []replacement
	for _, host := range m.hosts {
		for offset := 0; ; offset += len(host) {
			index := bytes.Index(text[offset:], []byte(host))
			if index < 0 {
				break
			}
			offset += index
			if found, ok := m.findReplacement(text, offset, host); ok {
				replacements = append(replacements, found)
			}
		}
	}
	if len(replacements) == 0 {
		return text
	}
	slices.SortFunc(replacements, func(a, b replacement) int { return cmp.Compare(a.start, b.start) })
	rewritten, copiedEnd := make([]byte, 0, len(text)), 0
	for _, r := range replacements {
		if r.start >= copiedEnd {
			rewritten, copiedEnd = append(append(rewritten, text[copiedEnd:r.start]...), r.text...), r.end
		}
	}
	return append(rewritten, text[copiedEnd:]...)
}

// RewriteString is Rewrite for a string.
func (m *OriginMap) RewriteString(text string) string {
	if !slices.ContainsFunc(m.hosts, func(host string) bool { return strings.Contains(text, host) }) {
		return text
	}
	return string(m.Rewrite([]byte(text)))
}

// findReplacement parses the reference around the host at text[start:].
func (m *OriginMap) findReplacement(text []byte, start int, host string) (replacement, bool) {
	end := start + len(host)
	suffix := portAfterHost.FindSubmatch(text[end:min(end+contextSize, len(text))])
	portColon, port := string(suffix[1]), string(suffix[2])
	end += len(suffix[0])
	if rest := bytes.TrimPrefix(text[end:], []byte(".")); port == "" && len(rest) > 0 && isLabelByte(rest[0]) {
		return replacement{}, false // a longer host
	}
	var scheme, schemeColon, slashes string
	if prefix := schemeBeforeHost.FindSubmatch(text[max(start-contextSize, 0):start]); prefix != nil {
		scheme, schemeColon, slashes = strings.ToLower(string(prefix[1])), string(prefix[2]), string(prefix[3])
		start -= len(slashes)
		if scheme != "" {
			start -= len(scheme) + len(schemeColon)
		} else if colon := start - len(schemeColon); schemeColon != "" && colon > 0 && isLabelByte(text[colon-1]) {
			return replacement{}, false // another scheme
		}
	} else if port == "" || start > 0 && (text[start-1] == '.' || isLabelByte(text[start-1]) && (start < 3 || text[start-3] != '%')) {
		return replacement{}, false // a bare host is ambiguous: it may be the domain of a mail address
	}
	if namespaceAttribute.Match(text[max(start-contextSize, 0):start]) {
		return replacement{}, false
	}
	handshakeScheme, isWebSocket := handshakeSchemes[scheme]
	for _, mapping := range m.mappings {
		from, to := mapping.From, mapping.To
		if from.formatHost() != host || cmp.Or(handshakeScheme, scheme, from.Scheme) != from.Scheme || cmp.Or(port, defaultPorts[from.Scheme]) != from.Port {
			continue
		}
		rewritten := slashes + to.formatHost()
		if isWebSocket {
			rewritten = strings.Replace(to.Scheme, "http", "ws", 1) + schemeColon + rewritten
		} else if scheme != "" {
			rewritten = to.Scheme + schemeColon + rewritten
		}
		// A default port that was explicit remains explicit.
		if to.Port != defaultPorts[to.Scheme] || port == defaultPorts[from.Scheme] {
			rewritten += cmp.Or(portColon, schemeColon, ":") + to.Port
		}
		return replacement{start, end, rewritten}, true
	}
	return replacement{}, false
}

// isLabelByte reports whether c can occur in a DNS label.
func isLabelByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_'
}

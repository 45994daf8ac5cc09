package candidates

import (
	"net/url"
	"strings"

	"github.com/reprise/reprise/codecs"
)

// IsURL reports whether text has the syntax of a URL or of a relative reference.
func IsURL(text string) bool {
	if len(text) < 2 || len(text) > 1<<14 || strings.ContainsAny(text, "\n<\"") {
		return false
	}
	if text[0] == '/' || text[0] == '?' || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../") {
		return !strings.Contains(text, " ") || text[1] != ' ' && text[1] != '*' && text[1] != '/'
	}
	if scheme, _, ok := strings.Cut(text[:min(len(text), 24)], "://"); ok {
		return !strings.ContainsAny(scheme, " =;,")
	}
	path, query, ok := strings.Cut(text, "?")
	return ok && strings.Contains(query, "=") && !strings.ContainsAny(path, " =;,")
}

// SplitOrigin splits "scheme://host" or "//host" off a URL.
func SplitOrigin(text string) (origin, rest string) {
	start := strings.Index(text, "//")
	if start < 0 || start > 0 && text[start-1] != ':' || strings.ContainsAny(text[:start], "/?#") {
		return "", text
	}
	end := strings.IndexAny(text[start+2:], "/?#")
	if end < 0 {
		return text, ""
	}
	return text[:start+2+end], text[start+2+end:]
}

// NormalizeURL returns a form of a URL in which a link equals the request that followed it.
func NormalizeURL(origin, target string) string {
	if !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	return origin + strings.TrimSuffix(Unescape(target), "?")
}

// ResolveURL returns the normalized URL to which a reference in base leads, or "".
func ResolveURL(base *codecs.Entity, reference string) string {
	reference, _, _ = strings.Cut(strings.TrimSpace(reference), "#")
	if origin, rest := SplitOrigin(reference); origin != "" {
		scheme, host, _ := strings.Cut(strings.ToLower(origin), "//")
		if scheme == "" {
			scheme, _, _ = strings.Cut(base.Origin, "//")
		}
		defaultPort := ":443"
		if scheme == "http:" {
			defaultPort = ":80"
		}
		return NormalizeURL(scheme+"//"+strings.TrimSuffix(host, defaultPort), rest)
	}
	if strings.HasPrefix(reference, "/") {
		return NormalizeURL(base.Origin, reference)
	}
	from, baseErr := url.Parse(base.Target)
	to, referenceErr := url.Parse(reference)
	if baseErr != nil || referenceErr != nil || to.Scheme != "" {
		return ""
	}
	return NormalizeURL(base.Origin, from.ResolveReference(to).RequestURI())
}

// Unescape decodes percent escapes. Text with an invalid escape is returned unchanged.
func Unescape(escaped string) string {
	if text, err := url.PathUnescape(escaped); err == nil {
		return text
	}
	return escaped
}

func unescapeField(escaped string) string { return Unescape(strings.ReplaceAll(escaped, "+", " ")) }

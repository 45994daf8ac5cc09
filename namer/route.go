package namer

import (
	"strings"

	"github.com/reprise/reprise/internal/valueclass"
)

// Placeholder replaces an id segment in a route.
const Placeholder = "{id}"

// Route returns the path of a raw target with ids replaced by [Placeholder], and without the query
// and path parameters: "/orders/{id}/invoice" for "/orders/17/invoice?lang=de". It has as many
// segments as the path.
func Route(target string) string {
	var space [128]byte
	return string(appendRoute(space[:0], target))
}

func appendRoute(dst []byte, target string) []byte {
	path, _, _ := strings.Cut(target, "?")
	for more := true; more; {
		var segment string
		segment, path, more = strings.Cut(path, "/")
		segment, _, _ = strings.Cut(segment, ";")
		dst = appendSegment(dst, segment)
		if more {
			dst = append(dst, '/')
		}
	}
	return dst
}

func appendSegment(dst []byte, segment string) []byte {
	if open := strings.IndexByte(segment, '('); open > 0 && strings.HasSuffix(segment, ")") && open+2 < len(segment) {
		return append(append(dst, segment[:open]...), "("+Placeholder+")"...) // OData's Orders(17)
	}
	if isEmail(segment) {
		return append(dst, Placeholder...)
	}
	stem, ext := splitExt(segment)
	if IsID(stem) {
		return append(append(dst, Placeholder...), ext...)
	}
	return append(dst, segment...)
}

// splitExt splits off a file extension: a letter and up to four further characters.
func splitExt(segment string) (stem, ext string) {
	dot := strings.LastIndexByte(segment, '.')
	if dot <= 0 || dot == len(segment)-1 || len(segment)-dot > 6 || classes[segment[dot+1]]&(lower|upper) == 0 {
		return segment, ""
	}
	return segment[:dot], segment[dot:]
}

const (
	digit uint8 = 1 << iota
	lower
	upper
	notHex
	separator
	other
)

var classes = func() (table [256]uint8) {
	for c := range table {
		switch {
		case c >= '0' && c <= '9':
			table[c] = digit
		case c >= 'a' && c <= 'z':
			table[c] = lower
		case c >= 'A' && c <= 'Z':
			table[c] = upper
		case strings.IndexByte("-_.:=~+", byte(c)) >= 0:
			table[c] = separator
		default:
			table[c] = other
		}
		if table[c]&(lower|upper) != 0 && c|0x20 > 'f' {
			table[c] |= notHex
		}
	}
	return table
}()

// IsID reports whether a percent-encoded path segment resembles a resource identifier instead of a
// route component: a number, a UUID, a hash, a random token, a date, an e-mail address, or a word
// with a number such as ORD-1042.
func IsID(segment string) bool {
	var seen uint8
	dots := 0
	for i := range len(segment) {
		seen |= classes[segment[i]]
		if segment[i] == '.' {
			dots++
		}
	}
	switch {
	case seen&other != 0:
		return isEmail(segment) || strings.Contains(segment, "%") && isEscapedToken(segment)
	case seen&digit == 0:
		// Shorter letter-only segments are more often camel-case names, such as getAPIKeyByID.
		return len(segment) >= 14 && seen&lower != 0 && seen&upper != 0 && hasRandomPart(segment)
	case seen&(lower|upper) == 0:
		return dots == 0 || len(segment) > len("10.10.10") // 2.1 is a version
	case seen&notHex == 0 && len(segment) >= 8:
		return true
	}
	return isNumbered(segment) || hasRandomPart(segment)
}

func isEmail(segment string) bool {
	user, domain, ok := strings.Cut(segment, "@")
	if !ok {
		user, domain, _ = strings.Cut(segment, "%40")
	}
	return user != "" && strings.Contains(domain, ".") && classes[domain[0]]&digit == 0 // excludes logo@2x.png
}

var base64Escapes = strings.NewReplacer("%3D", "", "%2B", "-", "%2F", "_", "%3A", ":", "%3d", "", "%2b", "-", "%2f", "_", "%3a", ":")

func isEscapedToken(segment string) bool {
	plain := base64Escapes.Replace(segment)
	return !strings.Contains(plain, "%") && IsID(plain)
}

// isNumbered is true for INV2027, PROJ-7 and order_1042, and false for v2, sha256, step-2 and
// iso-8859-1.
func isNumbered(segment string) bool {
	prefix := strings.TrimRight(segment, "0123456789")
	digits := len(segment) - len(prefix)
	word, separated := strings.CutSuffix(prefix, "-")
	if !separated {
		word, separated = strings.CutSuffix(prefix, "_")
	}
	isUpperCase := word == strings.ToUpper(word)
	switch {
	case digits == 0 || strings.Contains(word, "."):
		return false
	case separated:
		return isUpperCase || digits >= 3
	default:
		return digits >= 5 || isUpperCase && digits >= 4
	}
}

// hasRandomPart reports whether a segment is or contains a random token. Route names
// such as oauth2-pkce-s256 join short abbreviations, so a segment whose parts are all
// short is never a token.
func hasRandomPart(segment string) bool {
	const minPartLength = 6
	for part := range strings.FieldsFuncSeq(segment, func(r rune) bool { return classes[byte(r)] == separator }) {
		if len(part) >= minPartLength && (valueclass.IsRandom(part) || len(segment) >= 20 && valueclass.IsRandom(segment)) {
			return true
		}
	}
	return false
}

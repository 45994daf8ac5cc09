package jar

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The limits of RFC 6265bis sections 5.5 and 5.6.
const (
	maxPairSize      = 4096
	maxAttributeSize = 1024
	maxAgeSeconds    = 400 * 24 * 60 * 60
)

const reasonInsecureTarget = "it is marked Secure and the target uses plain HTTP; use an https target"

type sameSite uint8

const (
	sameSiteUnspecified sameSite = iota
	sameSiteNone
	sameSiteLax
	sameSiteStrict
)

// A setCookie is a parsed Set-Cookie value. Its slices alias that value.
type setCookie struct {
	name, value, path []byte
	domain            string
	expires           time.Time
	sameSite          sameSite

	isSecure, isHTTPOnly, isPartitioned bool
}

// parseSetCookie implements RFC 6265 section 5.2, and also accepts a cookie without a name.
func parseSetCookie(line []byte, now time.Time) (c setCookie) {
	pair, attributes, _ := bytes.Cut(line, []byte(";"))
	name, value, hasName := bytes.Cut(pair, []byte("="))
	if !hasName {
		name, value = nil, pair
	}
	c.name, c.value = trimWhitespace(name), trimWhitespace(value)
	hasMaxAge := false
	for attribute := range bytes.SplitSeq(attributes, []byte(";")) {
		key, value, _ := bytes.Cut(attribute, []byte("="))
		key, value = trimWhitespace(key), trimWhitespace(value)
		switch {
		case len(value) > maxAttributeSize:
		case equalsFold(key, "path"):
			c.path = value
		case equalsFold(key, "domain") && len(value) > 0:
			c.domain = strings.ToLower(string(bytes.TrimPrefix(value, []byte("."))))
		case equalsFold(key, "secure"):
			c.isSecure = true
		case equalsFold(key, "httponly"):
			c.isHTTPOnly = true
		case equalsFold(key, "partitioned"):
			c.isPartitioned = true
		case equalsFold(key, "samesite"):
			c.sameSite = parseSameSite(value)
		case equalsFold(key, "expires") && !hasMaxAge:
			if date, ok := parseDate(value); ok {
				c.expires = date
			}
		case equalsFold(key, "max-age"):
			// Out of range, ParseInt returns the nearest value.
			if seconds, err := strconv.ParseInt(string(value), 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
				c.expires, hasMaxAge = now.Add(time.Duration(max(min(seconds, maxAgeSeconds), -1))*time.Second), true
			}
		}
	}
	return c
}

func parseSameSite(value []byte) sameSite {
	switch {
	case equalsFold(value, "none"):
		return sameSiteNone
	case equalsFold(value, "lax"):
		return sameSiteLax
	case equalsFold(value, "strict"):
		return sameSiteStrict
	}
	return sameSiteUnspecified
}

// getBrowserRejection returns why Chromium would not store the cookie (RFC 6265bis section 5.7), or "".
func (c *setCookie) getBrowserRejection(site *Site) string {
	isControl := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	switch {
	case len(c.name)+len(c.value) > maxPairSize:
		return "browsers reject a name and value of more than 4096 bytes"
	case bytes.ContainsFunc(c.name, isControl) || bytes.ContainsFunc(c.value, isControl):
		return "browsers reject a control character in a cookie"
	case c.isSecure && !site.IsSecure:
		return reasonInsecureTarget
	case c.sameSite == sameSiteNone && !c.isSecure:
		return "browsers reject SameSite=None without Secure"
	case c.isPartitioned && !c.isSecure:
		return "browsers reject Partitioned without Secure"
	case hasPrefixFold(c.name, "__Secure-") && !c.isSecure:
		return "browsers reject the prefix __Secure- without Secure"
	case hasPrefixFold(c.name, "__Host-") && (!c.isSecure || string(c.path) != "/" || c.domain != "" && !isIPAddress(c.domain)):
		return "browsers reject the prefix __Host- unless it has Secure, Path=/ and no Domain"
	case (hasPrefixFold(c.name, "__Http-") || hasPrefixFold(c.name, "__Host-Http-")) && (!c.isSecure || !c.isHTTPOnly):
		return "browsers reject the prefixes __Http- and __Host-Http- without Secure and HttpOnly"
	case len(c.name) == 0 && (hasPrefixFold(c.value, "__Secure-") || hasPrefixFold(c.value, "__Host-")):
		return "browsers reject a reserved prefix in a cookie without a name"
	}
	return ""
}

var monthNames = []string{"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"}

// parseDate implements RFC 6265 section 5.1.1, which finds the fields in any order and ignores the zone.
func parseDate(text []byte) (date time.Time, ok bool) {
	isDelimiter := func(r rune) bool {
		return r == '\t' || ' ' <= r && r <= '/' || ';' <= r && r <= '@' || '[' <= r && r <= '`' || '{' <= r && r <= '~'
	}
	year, month, day, secondOfDay := -1, -1, -1, -1
	for token := range bytes.FieldsFuncSeq(text, isDelimiter) {
		number, digitCount := parseDigits(token)
		seconds, isTime := parseTimeOfDay(token)
		switch {
		case secondOfDay < 0 && isTime:
			secondOfDay = seconds
		case day < 0 && (digitCount == 1 || digitCount == 2):
			day = number
		case month < 0 && digitCount == 0:
			month = slices.IndexFunc(monthNames, func(name string) bool { return hasPrefixFold(token, name) })
		case year < 0 && 2 <= digitCount && digitCount <= 4:
			year = number
		}
	}
	if 70 <= year && year <= 99 {
		year += 1900
	} else if 0 <= year && year <= 69 {
		year += 2000
	}
	date = time.Date(year, time.Month(month+1), day, 0, 0, secondOfDay, 0, time.UTC)
	// Chromium also accepts a year before 1601, such as .NET's minimum date. The zero time would mean never.
	return date.Add(1), year >= 0 && month >= 0 && secondOfDay >= 0 && date.Day() == day
}

// parseTimeOfDay returns 24 hours for a field that is out of range, which invalidates the date.
func parseTimeOfDay(token []byte) (seconds int, ok bool) {
	const secondsPerDay = 24 * 60 * 60
	for i := range 3 {
		number, digitCount := parseDigits(token)
		rest, hasColon := bytes.CutPrefix(token[digitCount:], []byte(":"))
		if digitCount == 0 || digitCount > 2 || i < 2 && !hasColon {
			return 0, false
		}
		if number > 59 {
			number = secondsPerDay
		}
		token, seconds = rest, seconds*60+number
	}
	return min(seconds, secondsPerDay), true
}

// parseDigits parses the leading digits of token. The number is meaningless if they overflow it.
func parseDigits(token []byte) (number, digitCount int) {
	for digitCount < len(token) && token[digitCount]-'0' <= 9 {
		number = number*10 + int(token[digitCount]-'0')
		digitCount++
	}
	return number, digitCount
}

func trimWhitespace(text []byte) []byte { return bytes.Trim(text, " \t") }

func equalsFold(text []byte, other string) bool {
	return len(text) == len(other) && bytes.EqualFold(text, []byte(other))
}

func hasPrefixFold(text []byte, prefix string) bool {
	return equalsFold(text[:min(len(text), len(prefix))], prefix)
}

// Package jar stores one virtual user's cookies as RFC 6265 specifies, with Chromium's additional rules
// (RFC 6265bis) if the recorded client was a browser. Unlike net/http/cookiejar it returns names and
// values byte for byte, supports sites that were mapped to another origin, and allocates only for a new
// cookie.
package jar

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"time"
)

// MaxCookies is the capacity of a jar. Beyond it the oldest cookie is evicted.
const MaxCookies = 1000

// laxPostMaxAge is how long Chromium sends a cookie without SameSite in a cross-site POST navigation.
const laxPostMaxAge = 2 * time.Minute

type cookie struct {
	name, path string
	domain     string // empty for a host-only cookie
	setBy      *Site
	value      []byte
	created    time.Time
	expires    time.Time // zero for a session cookie
	isSecure   bool
	sameSite   sameSite
	sequence   int
	// rejection, unless empty, is why a browser would not have stored the cookie. It is never sent.
	rejection string
}

func (c *cookie) matchesSite(site *Site) bool {
	if c.domain != "" {
		return site.isInDomain(c.domain)
	}
	return c.setBy == site || c.setBy.RecordedHost == site.RecordedHost || c.setBy.Host == site.Host && c.setBy.Port == site.Port
}

func (c *cookie) matchesPath(path []byte) bool {
	n := len(c.path)
	return len(path) >= n && string(path[:n]) == c.path && (len(path) == n || c.path[n-1] == '/' || path[n] == '/')
}

func (c *cookie) isExpired(now time.Time) bool { return !c.expires.IsZero() && !c.expires.After(now) }

func (c *cookie) isInScope(r Request, now time.Time) bool {
	return c.matchesPath(r.Path) && c.matchesSite(r.Site) && !c.isExpired(now)
}

// getOmissionReason returns why a cookie that is in scope is not sent, or "".
func (c *cookie) getOmissionReason(r Request, now time.Time) string {
	switch {
	case c.rejection != "":
		return c.rejection
	case c.isSecure && !r.Site.IsSecure:
		return reasonInsecureTarget
	case r.Context == SameSite || c.sameSite == sameSiteNone:
		return ""
	case r.Context == CrossSiteNavigation && c.sameSite != sameSiteStrict:
		return ""
	case r.Context == CrossSitePost && c.sameSite == sameSiteUnspecified && now.Sub(c.created) < laxPostMaxAge:
		return ""
	}
	return "its SameSite setting excludes this cross-site request"
}

// A Jar is not safe for concurrent use. The zero Jar is empty.
type Jar struct {
	cookies      []cookie // longer paths first, then in order of creation
	lastSequence int
	lastDeletion time.Time
}

// Set processes one Set-Cookie value from the response to r.
func (j *Jar) Set(r Request, line []byte, now time.Time) {
	parsed := parseSetCookie(line, now)
	var rejection string
	if r.IsBrowser {
		rejection = parsed.getBrowserRejection(r.Site)
	}
	if len(parsed.path) == 0 || parsed.path[0] != '/' {
		parsed.path = getDefaultPath(r.Path)
	}
	domain, isAllowed := r.Site.resolveDomain(parsed.domain)
	if !isAllowed {
		rejection = "its Domain does not match the target's host"
	}
	if len(parsed.name)+len(parsed.value) == 0 {
		return
	}
	// A rejected cookie leaves the stored one as it is.
	index := slices.IndexFunc(j.cookies, func(c cookie) bool {
		return c.name == string(parsed.name) && c.path == string(parsed.path) && c.domain == domain &&
			(c.rejection == "") == (rejection == "") && c.matchesSite(r.Site)
	})
	isNew := index < 0
	if isNew {
		index = j.insert(cookie{name: string(parsed.name), path: string(parsed.path), domain: domain, setBy: r.Site, created: now})
	}
	c := &j.cookies[index]
	c.expires, c.isSecure, c.sameSite, c.rejection = parsed.expires, parsed.isSecure, parsed.sameSite, rejection
	if !c.isExpired(now) {
		c.value = append(c.value[:0], parsed.value...)
	} else if !isNew {
		c.expires, j.lastDeletion = now, now // it keeps its last value; see BeforeDeletion
	}
}

// insert returns the index of the new cookie.
func (j *Jar) insert(c cookie) int {
	if len(j.cookies) >= MaxCookies {
		oldest := slices.MinFunc(j.cookies, func(a, b cookie) int { return a.sequence - b.sequence }).sequence
		j.cookies = slices.DeleteFunc(j.cookies, func(c cookie) bool { return c.sequence == oldest })
	}
	j.lastSequence++
	c.sequence = j.lastSequence
	index := len(j.cookies)
	for index > 0 && len(j.cookies[index-1].path) < len(c.path) {
		index--
	}
	j.cookies = slices.Insert(j.cookies, index, c)
	return index
}

func getDefaultPath(path []byte) []byte {
	if index := bytes.LastIndexByte(path, '/'); index > 0 && path[0] == '/' {
		return path[:index]
	}
	return rootPath
}

var rootPath = []byte("/")

// Append appends the value of the Cookie header for r, or nothing.
func (j *Jar) Append(dst []byte, r Request, now time.Time) []byte {
	start := len(dst)
	for i := range j.cookies {
		c := &j.cookies[i]
		if !c.isInScope(r, now) || c.getOmissionReason(r, now) != "" {
			continue
		}
		if len(dst) > start {
			dst = append(dst, "; "...)
		}
		if c.name != "" {
			dst = append(append(dst, c.name...), '=')
		}
		dst = append(dst, c.value...)
	}
	return dst
}

// ExplainOmission returns why the server's cookie with that name is not sent with r. It returns "" if
// the cookie is sent, or was never set for r's site and path.
func (j *Jar) ExplainOmission(name string, r Request, now time.Time) (explanation string) {
	for i := range j.cookies {
		if c := &j.cookies[i]; c.name == name && c.isInScope(r, now) {
			reason := c.getOmissionReason(r, now)
			if reason == "" {
				return ""
			}
			explanation = fmt.Sprintf("the cookie %q was not sent, because %s", name, reason)
		}
	}
	return explanation
}

// BeforeDeletion returns a time at which the most recently deleted cookies were still valid, or now if
// none has been deleted.
func (j *Jar) BeforeDeletion(now time.Time) time.Time {
	if j.lastDeletion.IsZero() {
		return now
	}
	return j.lastDeletion.Add(-1)
}

// Sweep removes the cookies that have expired or were deleted.
func (j *Jar) Sweep(now time.Time) {
	j.lastDeletion = time.Time{}
	j.cookies = slices.DeleteFunc(j.cookies, func(c cookie) bool { return c.isExpired(now) })
}

// Len returns the number of cookies, including rejected ones and expired ones that are not yet swept.
func (j *Jar) Len() int { return len(j.cookies) }

// Clear removes all cookies.
func (j *Jar) Clear() { j.cookies = slices.Delete(j.cookies, 0, len(j.cookies)) }

// All yields the name and value of every cookie that Len counts.
func (j *Jar) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for i := range j.cookies {
			if !yield(j.cookies[i].name, j.cookies[i].value) {
				return
			}
		}
	}
}

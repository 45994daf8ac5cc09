package engine

import (
	"bytes"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/zerocopy"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/jar"
)

// A cookieJar contains the user's jars, one per recorded client, and reads the one of the step
// that is being rendered.
type cookieJar struct {
	jars []jar.Jar
	// mirrors also receive each cookie: a login runs with empty jars, and updates those of the iteration.
	mirrors        [][]jar.Jar
	step           *compile.Step
	targetOverride []byte // replaces the target that AppendCookies receives
}

// AppendCookies appends the value of the Cookie header for a request target.
func (j *cookieJar) AppendCookies(dst []byte, _ string, target []byte) []byte {
	if j.step == nil {
		return dst
	}
	cookies := &j.jars[j.step.CookieJar]
	if cookies.Len() == 0 {
		return dst
	}
	if j.targetOverride != nil {
		target = j.targetOverride
	}
	now := time.Now()
	if j.step.SendsDeletedCookie {
		now = cookies.BeforeDeletion(now)
	}
	return cookies.Append(dst, newCookieRequest(j.step, target), now)
}

func newCookieRequest(step *compile.Step, target []byte) jar.Request {
	path, _, _ := bytes.Cut(target, []byte("?"))
	return jar.Request{Site: step.Origin.Site, Path: path, Policy: step.CookiePolicy}
}

// appendCookieHint explains a failure by a cookie that the server set and that the step needs, but that
// a browser would not have sent.
func (u *User) appendCookieHint(step *compile.Step, f *Failure) {
	cookies, isRecorded := &u.cookies.jars[step.CookieJar], map[string]bool{}
	for name := range codecs.RequestOf(step.Recorded).Cookies() {
		isRecorded[name] = true
	}
	for name := range cookies.All() {
		hint := cookies.ExplainOmission(name, newCookieRequest(step, zerocopy.ToBytes(step.Recorded.Request.Target)), time.Now())
		if hint != "" && (isRecorded[name] || step.IsManual()) {
			f.appendHint(u.redactLine(hint))
			return
		}
	}
}

func (j *cookieJar) isEmpty() bool {
	for i := range j.jars {
		if j.jars[i].Len() > 0 {
			return false
		}
	}
	return true
}

func (j *cookieJar) clearAll() {
	for i := range j.jars {
		j.jars[i].Clear()
	}
}

func (j *cookieJar) removeExpired(now time.Time) {
	for i := range j.jars {
		j.jars[i].Sweep(now)
	}
}

func (u *User) storeCookies(step *compile.Step, response *codecs.Entity, now time.Time) {
	for _, field := range response.Header {
		if !field.Is("Set-Cookie") {
			continue
		}
		request := newCookieRequest(step, zerocopy.ToBytes(response.Target))
		u.cookies.jars[step.CookieJar].Set(request, zerocopy.ToBytes(field.Value), now)
		for _, jars := range u.cookies.mirrors {
			jars[min(step.CookieJar, len(jars)-1)].Set(request, zerocopy.ToBytes(field.Value), now)
		}
	}
}

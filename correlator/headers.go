package correlator

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/valueclass"
)

// addCookies indexes the cookies of a response by their values, as sent and as decoded.
func (a *analyzer) addCookies(response *candidates.Event) {
	for name, value := range response.Entity.Cookies() {
		a.servedCookie[name] = true
		if len(value) >= 8 {
			a.cookieNames[value], a.cookieNames[candidates.Unescape(value)] = name, name
		}
	}
}

// findCookieValue returns a variable for a value that repeats a cookie of its own request, or nil.
// A script read the cookie, so a replay reads the user's cookie jar.
func (a *analyzer) findCookieValue(u *use) *Value {
	e := u.Event()
	if _, isClients := a.unsourced[sentValue{text: u.Text}]; isClients || a.cookieNames[u.Text] == "" || e.Seq > 0 || u.served != nil || !valueclass.Varies(u.Text) {
		return nil
	}
	for name, value := range e.Entity.Cookies() {
		if name != a.cookieNames[u.Text] || value != u.Text && candidates.Unescape(value) != u.Text {
			continue
		}
		expression := strconv.Quote(name)
		if suffix := candidates.GetNameSuffix(name); a.nameSuffixes[suffix] != nil {
			expression = strconv.Quote(strings.TrimSuffix(name, suffix)) + " + " + a.nameSuffixes[suffix].Name
		} else if valueclass.HasDigit(name) {
			return nil // it contains a port or a token
		}
		if expression = "cookie(" + expression + ")"; value != u.Text {
			expression = "urldecode(" + expression + ")"
		}
		v := a.declareGenerated(u, u.Text, strings.TrimSuffix(name, candidates.GetNameSuffix(name)), "{{ "+expression+" }}", "repeats a cookie")
		v.Kind = Token
		return v
	}
	return nil
}

// editHeaderNames correlates the end of a header's name, as in X-Token-7F3A.
func (a *analyzer) editHeaderNames(d *candidates.Document) {
	for i, header := range d.Event.Entity.Header {
		suffix := candidates.GetNameSuffix(header.Name)
		if suffix == "" {
			continue
		}
		if a.nameSuffixes[suffix] == nil {
			u := &use{Location: &candidates.Location{Document: d, Text: suffix}}
			for _, s := range a.sources.Lookup(suffix) {
				if s.Outer == nil && s.Row() == nil && !s.IsKey {
					u.candidates = append(u.candidates, candidate{s, evidenceRare})
				}
			}
			if u.candidates = a.keepExtractable(u); len(u.candidates) == 0 {
				continue
			}
			a.nameSuffixes[suffix] = a.getVariable(u, u.candidates[0])
		}
		v := a.nameSuffixes[suffix]
		v.Optional = false
		path := "request/header/" + d.Root.FindChild("header").Children[i].Name + "/name()"
		a.addEdit(newLocation(d.Event, path), lang.Quote(strings.TrimSuffix(header.Name, suffix))+formatTemplate(v), v)
	}
}

// addRedirect notes the response that most recently redirected to a URL.
func (a *analyzer) addRedirect(response *candidates.Event) {
	if location := response.Entity.Header.Get("Location"); location != "" && response.Entity.Status/100 == 3 {
		a.redirects[candidates.ResolveURL(response.Entity, location)] = response
	}
}

// followRedirect makes a request go where the live redirect leads, and reports whether it did. A
// constant URL remains as recorded.
func (a *analyzer) followRedirect(request *candidates.Event) bool {
	target := request.Entity.Target
	url := candidates.NormalizeURL(request.Entity.Origin, target)
	redirect := a.redirects[url]
	delete(a.redirects, url)
	if redirect == nil || !redirect.RespondsToWrite() && !valueclass.Varies(target) {
		return false
	}
	segments := strings.Split(request.Exchange.Request.Path(), "/")
	if !valueclass.Varies(target) && !slices.ContainsFunc(segments, a.isSlugOfInput) && !strings.Contains(target, ".") {
		return false
	}
	segments = slices.DeleteFunc(segments, valueclass.Varies)
	v := a.declare(&Value{
		Kind: Redirect, Source: newLocation(redirect, "response/header/location >> link"), Recorded: target, Evidence: "the request follows this redirect",
	}, redirect, strings.Join(segments[max(0, len(segments)-2):], " ")+" url")
	a.addEdit(newLocation(request, "request/url"), formatTemplate(v), v)
	a.urlEdits[url] = []Edit{{Location{Path: `regex('^\w+://[^/]+(.*)')`}, formatTemplate(v)}}
	a.undecided[request.Exchange.ID] = a.undecided[redirect.Exchange.ID]
	return true
}

// addURLEdits keeps the edits of a request's URL, as path stages, for Referer headers that name it.
func (a *analyzer) addURLEdits(request *candidates.Event, edits []Edit) {
	var kept []Edit
	for _, e := range edits {
		if part := strings.TrimPrefix(e.Path, "request/"); strings.HasPrefix(part, "segment") || strings.HasPrefix(part, "query") {
			kept = append(kept, Edit{Location{Path: "url/" + part}, e.Template})
		}
	}
	a.urlEdits[candidates.NormalizeURL(request.Entity.Origin, request.Entity.Target)] = kept
}

// editReferer makes a Referer header name the live URL of the page that it named.
func (a *analyzer) editReferer(request *candidates.Event) {
	if referer := request.Entity.Header.Get("Referer"); referer != "" {
		for _, e := range a.urlEdits[candidates.ResolveURL(request.Entity, referer)] {
			a.addEdit(newLocation(request, "request/header/referer >> "+e.Path), e.Template)
		}
	}
}

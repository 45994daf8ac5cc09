package compile

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// A recording may contain several clients with separate cookies, such as a buyer and an
// administrator. This file assigns each exchange to the cookie jar of its client.
//
// Exchanges that share a cookie value form a lineage. Two lineages are different clients if one
// still sends its value of a cookie after the other has received another value: a single jar would
// have overwritten it. All lineages without such a conflict share the first jar.

type (
	cookieName  struct{ host, name string }
	cookieValue struct{ name, value string }
)

// lineages is a disjoint-set forest over exchanges.
type lineages map[*session.Exchange]*session.Exchange

func (l lineages) findRoot(x *session.Exchange) *session.Exchange {
	for l[x] != nil {
		if grandparent := l[l[x]]; grandparent != nil {
			l[x] = grandparent
		}
		x = l[x]
	}
	return x
}

func (l lineages) merge(a, b *session.Exchange) {
	if rootA, rootB := l.findRoot(a), l.findRoot(b); rootA != rootB {
		l[rootA] = rootB
	}
}

func listCookies(entity *codecs.Entity) (cookies []cookieValue) {
	if entity != nil {
		for name, value := range entity.Cookies() {
			cookies = append(cookies, cookieValue{name, strings.Trim(value, `"`)})
		}
	}
	return cookies
}

// findLineages merges each exchange with the one that first had a cookie value that it sends. It
// also returns, for each exchange, the cookies that determined its lineage.
func findLineages(exchanges []*session.Exchange) (lineages, map[*session.Exchange][]cookieValue) {
	isServerCookie := map[string]bool{}
	for _, x := range exchanges {
		for _, cookie := range listCookies(codecs.ResponseOf(x)) {
			isServerCookie[cookie.name] = true
		}
	}
	forest, identifying := lineages{}, map[*session.Exchange][]cookieValue{}
	owners, isShared := map[cookieValue]*session.Exchange{}, map[cookieValue]bool{}
	isRandom := func(cookie cookieValue) bool { return valueclass.IsRandom(cookie.value) }
	for _, x := range exchanges {
		sent := slices.DeleteFunc(listCookies(codecs.RequestOf(x)), func(cookie cookieValue) bool { return !isServerCookie[cookie.name] || isShared[cookie] })
		// Different clients may have equal preferences, but not equal tokens.
		if slices.ContainsFunc(sent, isRandom) {
			sent = slices.DeleteFunc(sent, func(cookie cookieValue) bool { return !isRandom(cookie) })
		}
		identifying[x] = sent
		for _, cookie := range sent {
			if owners[cookie] == nil {
				owners[cookie] = x
			}
			forest.merge(x, owners[cookie])
		}
		for _, cookie := range listCookies(codecs.ResponseOf(x)) {
			if owner := owners[cookie]; owner == nil {
				owners[cookie] = x
			} else if forest.findRoot(owner) != forest.findRoot(x) {
				isShared[cookie] = true
			}
		}
	}
	return forest, identifying
}

// assignCookieJars returns the 0-based jar index of each exchange, and the number of jars.
func assignCookieJars(exchanges []*session.Exchange) (indexes map[*session.Exchange]int, jarCount int) {
	forest, identifying := findLineages(exchanges)
	type write struct {
		lineage *session.Exchange
		value   string
	}
	writes := map[cookieName][]write{} // the last write of each lineage, oldest first
	conflicts := map[*session.Exchange]map[*session.Exchange]bool{}
	addConflict := func(a, b *session.Exchange) {
		if conflicts[a] == nil {
			conflicts[a] = map[*session.Exchange]bool{}
		}
		conflicts[a][b] = true
	}
	for _, event := range session.Timeline(exchanges) {
		x := event.Exchange
		lineage, host := forest.findRoot(x), getHostname(x.Origin)
		switch event.Kind {
		case session.RequestSent:
			for _, cookie := range identifying[x] {
				for _, later := range slices.Backward(writes[cookieName{host, cookie.name}]) {
					if later.lineage == lineage {
						break
					}
					if later.value != cookie.value {
						addConflict(lineage, later.lineage)
						addConflict(later.lineage, lineage)
					}
				}
			}
		case session.ResponseHeaders:
			for _, cookie := range listCookies(codecs.ResponseOf(x)) {
				key := cookieName{host, cookie.name}
				writes[key] = append(slices.DeleteFunc(writes[key], func(w write) bool { return w.lineage == lineage }), write{lineage, cookie.value})
			}
		}
	}
	indexes, jarCount = map[*session.Exchange]int{}, 1
	indexByLineage := map[*session.Exchange]int{}
	for _, x := range exchanges {
		lineage := forest.findRoot(x)
		index, isAssigned := indexByLineage[lineage]
		if !isAssigned {
			isTaken := map[int]bool{}
			for other := range conflicts[lineage] {
				if otherIndex, ok := indexByLineage[other]; ok {
					isTaken[otherIndex] = true
				}
			}
			for isTaken[index] {
				index++
			}
			indexByLineage[lineage] = index
		}
		indexes[x], jarCount = index, max(jarCount, index+1)
	}
	return indexes, jarCount
}

package correlator

import (
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/align"
	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/internal/valueclass"
)

// documents contains the responses that a write may send back, or that may have returned to the client
// which names are unused.
type documents struct {
	latest []*candidates.Document
	// lists has the latest response for each collection to which a PUT adds a name, and
	// putNames the collection of each of those names.
	lists    map[string]*candidates.Event
	putNames map[string]string
}

const maxDocuments = 16

func newDocuments() documents {
	return documents{lists: map[string]*candidates.Event{}, putNames: map[string]string{}}
}

func (a *analyzer) addDocument(d *candidates.Document) {
	if d == nil || d.Event.Seq > 0 {
		return
	}
	route := d.Event.Route()
	a.latest = slices.DeleteFunc(a.latest, func(other *candidates.Document) bool { return other.Event.Route() == route })
	a.latest = append(a.latest[max(0, len(a.latest)+1-maxDocuments):], d)
	if !d.Event.RespondsToWrite() {
		a.lists[strings.TrimSuffix(strings.TrimSuffix(route, "/"), path.Ext(d.Event.Exchange.Request.Path()))] = d.Event
	}
}

// listRecords returns the body of d and the objects directly within it.
func listRecords(d *candidates.Document) (records [][]*codecs.Node) {
	body := d.Root.FindChild("body")
	if body == nil {
		return nil
	}
	records = append(records, []*codecs.Node{d.Root, body})
	for _, child := range body.Children[:min(len(body.Children), 8)] {
		if len(child.Children) > 0 && child.Name != "item" {
			records = append(records, []*codecs.Node{d.Root, body, child})
		}
	}
	return records
}

// findMergedDocument detects a write that sends back a document which the client has read.
func (a *analyzer) findMergedDocument(r *request) {
	if !r.Event.IsUnsafe() || r.Event.Seq > 0 {
		return
	}
	for _, requireSameRoute := range []bool{true, false} {
		for _, read := range slices.Backward(a.latest) {
			if read.Codec != r.Codec || requireSameRoute != (read.Event.Route() == r.Event.Route()) {
				continue
			}
			for _, sent := range listRecords(r.Document) {
				for _, base := range listRecords(read) {
					if isSentBack(base[len(base)-1], sent[len(sent)-1], requireSameRoute && !read.Event.RespondsToWrite()) {
						a.addMerge(r, sent, &candidates.Location{Document: read, Ancestors: base})
						return
					}
				}
			}
		}
	}
}

// isSentBack reports whether sent is base with changes, and not only the fields that a client sets.
func isSentBack(base, sent *codecs.Node, isReadOfSameURL bool) bool {
	if base.Attr("type") == "array" || sent.Attr("type") == "array" {
		return isReadOfSameURL && base.Attr("type") == sent.Attr("type")
	}
	sharedCount, equalCount, hasList := 0, 0, false
	baseFields := map[string]*codecs.Node{}
	for _, field := range base.Children {
		baseFields[field.Name] = field
	}
	for _, field := range sent.Children {
		if old := baseFields[field.Name]; old != nil {
			sharedCount++
			hasList = hasList || old.Attr("type") == "array"
			if align.IsEqual(old, field) {
				equalCount++
			}
		}
	}
	if isReadOfSameURL {
		return sharedCount*3 >= len(base.Children)*2 && (sharedCount >= 3 && equalCount >= 2 || hasList && sharedCount == len(base.Children))
	}
	// Elsewhere the document must be complete, with the fields that only a server sets.
	return sharedCount == len(base.Children) && equalCount >= 3 && equalCount*2 > sharedCount
}

func (a *analyzer) addMerge(r *request, sent []*codecs.Node, base *candidates.Location) {
	at := a.getExactLocation(&candidates.Location{Document: r.Document, Ancestors: sent})
	name := "form"
	if !base.IsInPage() {
		name = strings.Join(base.Event().RouteWords(), " ") + " document"
	}
	a.Merges = append(a.Merges, DocumentMerge{at, a.declare(&Value{
		Kind: Snapshot, Source: newLocation(base.Event(), a.paths.ElementPath(base)+"/xml()"), Uses: []Location{at},
		Evidence: "a later request sends it back with changes",
	}, base.Event(), name)})
	align.Compare(base.Node(), sent[len(sent)-1]).VisitUnchanged(func(n *codecs.Node) { r.skipped[n] = true })
}

// addPutName notes the name under which a PUT stores a record.
func (a *analyzer) addPutName(e *candidates.Event) {
	collection, name := path.Split(e.Route())
	if name = candidates.Unescape(name); e.Seq == 0 && e.Entity.Method == http.MethodPut && strings.ContainsFunc(name, unicode.IsLetter) && !valueclass.IsHighEntropy(name) {
		a.putNames[name] = strings.TrimSuffix(collection, "/")
	}
}

// declareUnusedNames finds the names that a request introduces and that the collection's list
// lacked. A PUT overwrites, so a replay must not use one that a live record has.
func (a *analyzer) declareUnusedNames(e *candidates.Event) {
	if len(a.putNames) == 0 || !e.IsUnsafe() {
		return
	}
	var names []string
	sent := candidates.Unescape(e.Entity.Target) + "\n" + string(e.Entity.Body)
	for name := range a.putNames {
		if candidates.IndexToken(sent, name) >= 0 {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(x, y string) int { return len(x) - len(y) + strings.Compare(x, y) })
	for _, name := range names {
		list := a.lists[a.putNames[name]]
		delete(a.putNames, name)
		isDerived := slices.ContainsFunc(a.phrases, func(v *Value) bool { return strings.Contains(name, v.Recorded) })
		if list != nil && !isDerived && !slices.ContainsFunc(a.sources.Lookup(name), func(s *candidates.Source) bool { return s.Event() == list || s.IsCreated }) {
			a.declareUnusedName(e, list, name)
		}
	}
}

func (a *analyzer) declareUnusedName(e, list *candidates.Event, name string) {
	literal := codecs.QuoteXPath(name)
	count := a.declare(&Value{
		Kind: Snapshot, Source: newLocation(list, "count(response/body//*[.="+literal+" or name()="+literal+"])"), Recorded: "0",
		Evidence: "how many records have the name under which a later request stores one",
	}, list, "name count")
	extension := path.Ext(name)
	if first := []rune(name)[0]; !unicode.IsLetter(first) || !isLabel(name) && !valueclass.HasDigit(name) && extension == "" {
		// It may be a fixed key, such as that of a setting, so it is not renamed. One that the
		// server has named was not chosen for being unused.
		if len(a.sources.Lookup(name)) == 0 && e.Entity.Method == http.MethodPut && path.Base(candidates.Unescape(e.Route())) == name {
			use := newLocation(e, "request/segment["+strconv.Itoa(strings.Count(e.Exchange.Request.Path(), "/"))+"]")
			a.Dependencies = append(a.Dependencies, &Dependency{use, name, Undecided, []Candidate{{Value: count}}, []Location{newLocation(e, "")}})
		}
		return
	}
	separator := "-"
	if strings.Contains(name, " ") {
		separator = " "
	}
	template := "{{ " + strconv.Quote(strings.TrimSuffix(name, extension)) + " }}" +
		`{{ user == 1 && ` + count.Name + ` == 0 ? "" : "` + separator + `" + like("000000") }}` + extension
	v := a.declare(&Value{Kind: Generated, Source: newLocation(e, ""), Template: template, Recorded: name, Evidence: "a name that no record has"}, e, "unused name")
	a.generated[name] = v
	a.phrases = append(a.phrases, v)
}

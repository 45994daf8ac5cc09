package scenario

import (
	"iter"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
)

// walkValues yields the leaves and attributes of a view, with their paths.
func walkValues(view *codecs.Node) iter.Seq2[string, codecs.Ref] {
	return func(yield func(string, codecs.Ref) bool) { visitValues(view, view.Name, yield) }
}

func visitValues(n *codecs.Node, path string, yield func(string, codecs.Ref) bool) bool {
	if n.Text != "" && !yield(path, codecs.Ref{Node: n}) {
		return false
	}
	for _, a := range n.Attrs {
		// An attribute without a span, such as type, was added by the codec.
		if a.Span.Escaping != nil && !yield(path+"/@"+codecs.FormatXPathStep(a.Name), codecs.Ref{Node: n, Attr: a.Name}) {
			return false
		}
	}
	for step, child := range n.Steps() {
		if !visitValues(child, path+"/"+step, yield) {
			return false
		}
	}
	return true
}

// listServerCookies returns the names of the cookies that the jar supplies in a replay.
func (s *Scenario) listServerCookies() map[string]bool {
	names := map[string]bool{}
	for _, x := range s.Session.Exchanges {
		if response := codecs.ResponseOf(x); response != nil {
			for name := range response.Cookies() {
				names[name] = true
			}
		}
	}
	return names
}

// walkUnsetValues yields the values of a step's request that would be sent as recorded. A
// value is yielded once: as a segment or cookie, and not again as part of the URL or header.
func walkUnsetValues(st *Step, request *lang.Subject, serverCookies map[string]bool) iter.Seq2[string, codecs.Ref] {
	isSet := map[codecs.Ref]bool{}
	for _, p := range st.Set {
		if path, err := lang.ParsePath(p.Key); err == nil && len(path.Stages()) == 0 && !path.Renames() {
			for _, ref := range path.Select(request) {
				isSet[ref] = true
			}
		}
	}
	overrides := st.listOverrides()
	return func(yield func(string, codecs.Ref) bool) {
		for path, ref := range walkValues(request.View()) {
			isComposite := path == "request/url" || path == "request/path" || strings.HasPrefix(path, "request/header/cookie")
			isFromJar := strings.HasPrefix(path, "request/cookie/") && serverCookies[ref.Node.Name]
			if !isSet[ref] && !isComposite && !isFromJar && !overrides.covers(path) && !yield(path, ref) {
				return
			}
		}
	}
}

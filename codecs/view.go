package codecs

import (
	"iter"
	"net/url"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/codecutil/xmltext"
	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/session"
)

// BuildView returns the tree on which paths are evaluated: a request, response or message with its
// start line and headers as elements, followed by body, which may be nil.
func BuildView(e *Entity, body *Node) *Node {
	var view *Node
	switch {
	case e.Type != "":
		view = Element("message")
	case e.From == session.Client:
		view = newRequestView(e).Add(newHeaderNode("header", e.Header), newPairsNode("cookie", e.Cookies()))
	default:
		view = Element("response", Leaf("status", strconv.Itoa(e.Status)), newHeaderNode("header", e.Header), newPairsNode("cookie", e.Cookies()))
	}
	if len(e.Trailer) > 0 {
		view.Add(newHeaderNode("trailer", e.Trailer))
	}
	if body != nil {
		view.Add(body)
	}
	return view
}

func newRequestView(e *Entity) *Node {
	path, query, _ := strings.Cut(e.Target, "?")
	view := Element("request", Leaf("method", e.Method), Leaf("url", e.Target), Leaf("path", path))
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		view.Add(Leaf("segment", rawurl.UnescapePath(segment)))
	}
	params, unescapeField := Element("query"), rawurl.UnescapeQuery
	if charset := e.QueryCharset(); charset != "" {
		escaping := Verbatim.WithCharset(charset)
		unescapeField = func(raw string) string {
			text, err := url.QueryUnescape(raw)
			if err != nil {
				return raw
			}
			return string(escaping.Unescape(nil, []byte(text)))
		}
	}
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" {
			name, value, _ := strings.Cut(pair, "=")
			params.Add(Leaf(unescapeField(name), unescapeField(value)))
		}
	}
	return view.Add(params)
}

func newHeaderNode(name string, header session.Header) *Node {
	n := Element(name)
	for _, f := range header {
		n.Add(Leaf(strings.ToLower(f.Name), f.Value))
	}
	return n
}

func newPairsNode(name string, pairs iter.Seq2[string, string]) *Node {
	n := Element(name)
	for key, value := range pairs {
		n.Add(Leaf(key, value))
	}
	return n
}

// Cookies yields the raw names and values of the cookies that a request sends or a response sets.
func (e *Entity) Cookies() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, f := range e.Header {
			list := f.Value
			if f.Is("Set-Cookie") {
				list, _, _ = strings.Cut(list, ";")
			} else if !f.Is("Cookie") {
				continue
			}
			for pair := range strings.SplitSeq(list, ";") {
				name, value, ok := strings.Cut(pair, "=")
				if ok && !yield(strings.TrimSpace(name), strings.TrimSpace(value)) {
					return
				}
			}
		}
	}
}

// FormatXPathStep returns the XPath step that selects the child elements called name.
func FormatXPathStep(name string) string {
	switch name {
	case "and", "or": // operators
	default:
		if xmltext.IsName(name) && !strings.ContainsFunc(name, func(r rune) bool { return r > '~' }) {
			return name
		}
	}
	return "*[name()=" + QuoteXPath(name) + "]"
}

// Steps yields a node's children, each with its XPath step. The first child with a given name has
// no position predicate, because a path selects its first match.
func (n *Node) Steps() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		seen := map[string]int{}
		for _, child := range n.Children {
			step := "text()"
			if !child.IsText {
				step = FormatXPathStep(child.Name)
			}
			if seen[step]++; seen[step] > 1 {
				step += "[" + strconv.Itoa(seen[step]) + "]"
			}
			if !yield(step, child) {
				return
			}
		}
	}
}

// QuoteXPath returns an XPath expression for the text.
func QuoteXPath(text string) string {
	switch {
	case !strings.Contains(text, "'"):
		return "'" + text + "'"
	case !strings.Contains(text, `"`):
		return `"` + text + `"`
	}
	return "concat('" + strings.ReplaceAll(text, "'", `',"'",'`) + "')"
}

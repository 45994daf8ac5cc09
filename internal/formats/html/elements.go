package html

// A kind is the set of element properties that determine nesting.
type kind uint32

const (
	void    kind = 1 << iota // has no content
	rawText                  // its content is text without character references
	rcdata                   // its content is text with character references
	block                    // closes a paragraph, and bounds the scope of inline end tags
	scope                    // bounds the scope of all tags inside it, except table parts
	foreign                  // inside it, "/>" ends an element
	paragraph
	list
	listItem
	table
	section
	row
	cell
	option
	optionGroup
	optionList
	link
	head
	body

	tablePart = table | section | row | cell
)

func getKind(name []byte) kind {
	switch string(name) {
	case "area", "base", "br", "col", "embed", "frame", "img", "input", "link", "meta", "param", "source", "track", "wbr":
		return void
	case "hr":
		return void | block
	case "script", "style", "iframe", "noembed", "noframes", "xmp":
		return rawText
	case "textarea", "title":
		return rcdata
	case "address", "article", "aside", "blockquote", "center", "details", "dialog", "div", "fieldset", "figcaption",
		"figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hgroup", "main", "nav", "pre",
		"search", "section", "summary":
		return block
	case "p":
		return block | paragraph
	case "ul", "ol", "dl", "menu":
		return block | list
	case "li", "dd", "dt":
		return block | listItem
	case "table":
		return block | scope | table
	case "thead", "tbody", "tfoot":
		return section
	case "tr", "colgroup":
		return row
	case "td", "th", "caption":
		return scope | cell
	case "template":
		return scope | table
	case "object", "noscript":
		return scope
	case "svg", "math":
		return foreign
	case "option":
		return option
	case "optgroup":
		return optionGroup
	case "select", "datalist":
		return optionList
	case "a":
		return link
	case "head":
		return head
	case "body":
		return body
	case "html":
		return body | scope
	}
	return 0
}

// getImpliedEnds returns the kinds of open element that a start tag closes, and the kinds that
// bound the search for them. Paragraphs are handled separately.
func (k kind) getImpliedEnds() (closedKinds, scopeKinds kind) {
	switch {
	case k&listItem != 0:
		return listItem, list | scope
	case k&cell != 0:
		return cell, table
	case k&row != 0:
		return cell | row, table
	case k&section != 0:
		return cell | row | section, table
	case k&option != 0:
		return option, block | scope | optionList
	case k&optionGroup != 0:
		return option | optionGroup, block | scope | optionList
	case k&link != 0:
		return link, block | scope
	case k&body != 0:
		return head, scope
	}
	return 0, 0
}

// getEndTagScope returns the kinds of open element that bound the search for an end tag's element.
func (k kind) getEndTagScope() kind {
	switch {
	case k&body != 0:
		return 0
	case k&tablePart != 0:
		return table
	case k&listItem != 0:
		return list | scope
	case k&(block|scope|link|foreign) != 0:
		return scope
	}
	return block | scope
}

func isBooleanAttr(attribute string) bool {
	switch attribute {
	case "async", "autofocus", "checked", "crossorigin", "defer", "disabled", "hidden", "multiple", "novalidate",
		"open", "readonly", "required", "selected":
		return true
	}
	return false
}

package redact

import (
	"iter"
	"regexp"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// A field is a value of a decoded tree, with the name that describes it.
type field struct {
	codecs.Ref
	name, value string
	isArgument  bool // a positional argument of a remote procedure call
}

var (
	// positionalNames are the elements of formats that have positions instead of names.
	positionalNames = valueclass.NewSet("item string value arg argument param parameter field text")
	argumentNames   = valueclass.NewSet("params args arguments param arg argument")
	// graphQLArgument binds a variable to an argument, as in "password: $p".
	graphQLArgument = regexp.MustCompile(`(\w+)\s*:\s*\$(\w+)`)
)

func isPositional(name string) bool {
	return name == "" || positionalNames[name] || valueclass.IsNumber(strings.TrimPrefix(name, "field-"))
}

func isString(node *codecs.Node) bool {
	dataType := node.Attr("type")
	return dataType == "" || strings.Contains(strings.ToLower(dataType), "str")
}

// isContent reports whether the field is data, and not a codec's annotation or an uploaded file.
func (f field) isContent() bool {
	if f.Attr != "" {
		return f.Span().Escaping != nil && !strings.HasPrefix(f.Attr, "xmlns") && !strings.HasPrefix(f.Attr, "xsi:") && f.Attr != "name" && f.Attr != "key"
	}
	_, isFile := f.Node.Lookup("filename")
	return !isFile
}

type fieldWalker struct {
	hints   *hintCache
	aliases map[string]string // GraphQL variable to argument name
	yield   func(field) bool
}

// iterateFields yields every value of a tree.
func iterateFields(root *codecs.Node, hints *hintCache) iter.Seq[field] {
	return func(yield func(field) bool) {
		walker := fieldWalker{hints: hints, yield: yield}
		walker.walk(root, "", false)
	}
}

func (w *fieldWalker) walk(node *codecs.Node, inheritedName string, inArguments bool) bool {
	name := node.Name
	if isPositional(name) && inheritedName != "" {
		name = inheritedName
	} else if alias, ok := w.aliases[name]; ok {
		name = alias
	}
	for _, attr := range node.Attrs {
		if attr.Name == "name" || attr.Name == "after" || attr.Name == "key" {
			name = attr.Value
		}
	}
	for _, attr := range node.Attrs {
		f := field{Ref: codecs.Ref{Node: node, Attr: attr.Name}, name: attr.Name, value: attr.Value}
		if attr.Name == "value" || attr.Name == "content" {
			f.name = name
		}
		if !w.yield(f) {
			return false
		}
	}
	inArguments = argumentNames[node.Name] || inArguments && isPositional(node.Name)
	if node.Text != "" && !w.yield(field{codecs.Ref{Node: node}, name, node.Text, inArguments}) {
		return false
	}
	if len(node.Children) == 0 {
		return true
	}
	if w.hints.get(name) == valueclass.NoHint {
		name = ""
	}
	label := w.readLabels(node)
	for _, child := range node.Children {
		childName := name
		if child.Name == "value" && label != "" && w.hints.get(label) >= w.hints.get(name) {
			childName = label
		}
		if !w.walk(child, childName, inArguments) {
			return false
		}
	}
	return true
}

// readLabels reads the children of node that name other values. It returns the label of a "value"
// child, as in {"name": "password", "value": "…"}, and records the aliases of a GraphQL query.
func (w *fieldWalker) readLabels(node *codecs.Node) (label string) {
	const maxChildCount = 8
	if len(node.Children) > maxChildCount {
		return ""
	}
	for _, child := range node.Children {
		switch child.Name {
		case "name", "key":
			if !valueclass.IsSecretName(label) {
				label = child.Text
			}
		case "type", "id", "field", "label":
			if w.hints.get(child.Text) >= valueclass.TokenHint {
				label = child.Text
			}
		case "query":
			for _, match := range graphQLArgument.FindAllStringSubmatch(child.Text, -1) {
				if w.hints.get(match[1]) > w.hints.get(match[2]) {
					if w.aliases == nil {
						w.aliases = map[string]string{}
					}
					w.aliases[match[2]] = match[1]
				}
			}
		}
	}
	return label
}

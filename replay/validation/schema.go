package validation

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// A dataType is a set of the types that a value may have.
type dataType uint8

const (
	typeString dataType = 1 << iota
	typeNumber
	typeBoolean
	typeArray
	typeObject
	typeNull
)

func (t dataType) String() string {
	var names []string
	for i, name := range []string{"a string", "a number", "a boolean", "a list", "an object", "null"} {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// parseType returns the type that a codec's "type" annotation declares, or 0.
func parseType(annotation string) dataType {
	switch annotation {
	case "number":
		return typeNumber
	case "boolean":
		return typeBoolean
	case "array":
		return typeArray
	case "object":
		return typeObject
	case "null":
		return typeNull
	}
	return 0
}

func isElement(node *codecs.Node) bool { return !node.IsText && !isWireName(node.Name) }

func getType(node *codecs.Node) dataType {
	for _, attribute := range node.Attrs {
		if declared := parseType(attribute.Value); attribute.Name == "type" && attribute.Span.Escaping == nil && declared != 0 {
			return declared
		}
	}
	if slices.ContainsFunc(node.Children, isElement) {
		return typeObject
	}
	return typeString
}

// A schema is the structure of a data document, in which all rows of a list share one element.
type schema struct {
	elements []*element // parents before children; the root is first
	isXML    bool

	// Set by Check.compileData.
	rows     []ownRow
	layout   *layout
	template *template
}

// An element describes the nodes at one path.
type element struct {
	name          string
	qualifiedName string // with its recorded namespace prefix
	path          string
	index         int
	depth         int
	parent        *element

	children   []*element
	byName     map[string]*element
	attributes []*element
	// entry describes the children whose names are data, such as ids or file names.
	entry *element
	// isTuple is set if children are identified by position and not by name.
	isTuple bool
	isMap   bool // every child is an entry
	isRow   bool
	isEntry bool // at or below an entry
	// row is the nearest row at or above the element, or nil.
	row *element

	types       dataType
	count       int // of recorded nodes
	filledCount int // of those that are neither null nor empty
	text        string
	hasOneText  bool
	// captureNumber is the index of path in Options.Captures plus 1, or 0.
	captureNumber int
	hasCaptures   bool // at or below it

	elementRules
}

// maxTupleLength is the length above which a list contains rows, whatever their types.
const maxTupleLength = 8

func buildSchema(document *codecs.Document, bodyPath string) *schema {
	s := &schema{isXML: document.Codec == "xml"}
	s.elements = []*element{{path: bodyPath}}
	s.addNode(s.elements[0], document.Root)
	for _, e := range s.elements[1:] {
		e.row, e.isEntry = e.parent.row, e.isEntry || e.parent.isEntry
		if e.isRow {
			e.row = e
		}
	}
	return s
}

func (s *schema) newElement(parent *element, name, step string) *element {
	e := &element{name: name, path: parent.path + "/" + step, index: len(s.elements), depth: parent.depth + 1, parent: parent}
	s.elements = append(s.elements, e)
	return e
}

// getLocalName removes an XML namespace prefix, which a server may choose freely.
func (s *schema) getLocalName(name string) string {
	if s.isXML {
		return name[strings.LastIndexByte(name, ':')+1:]
	}
	return name
}

func (e *element) addValue(nodeType dataType, text string, isFilled bool) {
	e.hasOneText = e.count == 0 || e.hasOneText && e.text == text
	if e.count++; isFilled {
		e.filledCount++
	}
	if e.text == "" {
		e.text = text
	}
	e.types |= nodeType
}

func (s *schema) addNode(e *element, node *codecs.Node) {
	nodeType, hasAttributes := getType(node), false
	for _, attribute := range node.Attrs {
		if attribute.Span.Escaping == nil {
			continue
		}
		child := e.findAttribute(attribute.Name)
		if child == nil {
			child = s.newElement(e, attribute.Name, "@"+attribute.Name)
			e.attributes = append(e.attributes, child)
		}
		text := strings.TrimSpace(attribute.Value)
		child.addValue(typeString, text, text != "")
		hasAttributes = true
	}
	if !slices.ContainsFunc(node.Children, isElement) {
		text := getLeafText(node, nodeType)
		e.addValue(nodeType, text, text != "" || hasAttributes)
		return
	}
	if e.filledCount == 0 && len(e.children) == 0 {
		e.isTuple, e.isMap = !s.isXML && isTuple(node), !s.isXML && nodeType == typeObject && isMap(node)
	}
	e.addValue(nodeType, "", true)
	position := 0
	seen := make(map[*element]bool, min(len(node.Children), 8))
	for _, childNode := range node.Children {
		if !isElement(childNode) {
			continue
		}
		child := s.getOrAddChild(e, childNode.Name, position)
		child.isRow = child.isRow || seen[child] || !e.isTuple && !s.isXML && (nodeType == typeArray || childNode.Name == "item" && node.Children[0].Name == "item" && node.Attr("type") != "object")
		seen[child] = true
		s.addNode(child, childNode)
		position++
	}
}

func getLeafText(node *codecs.Node, nodeType dataType) string {
	if nodeType == typeNull {
		return ""
	}
	return strings.TrimSpace(node.Value())
}

func (s *schema) getOrAddChild(e *element, qualifiedName string, position int) *element {
	name := s.getLocalName(qualifiedName)
	switch {
	case e.isTuple:
		if position == len(e.children) {
			e.children = append(e.children, s.newElement(e, name, codecs.FormatXPathStep(qualifiedName)+"["+strconv.Itoa(position+1)+"]"))
		}
		return e.children[position]
	case e.byName[name] != nil:
		return e.byName[name]
	case e.isMap || isDataKey(name):
		if e.entry == nil {
			e.entry = s.newElement(e, "", "*")
			e.entry.isRow, e.entry.isEntry = true, true
		}
		return e.entry
	}
	child := s.newElement(e, name, codecs.FormatXPathStep(qualifiedName))
	child.qualifiedName = qualifiedName
	if e.byName == nil {
		e.byName = map[string]*element{}
	}
	e.children, e.byName[name] = append(e.children, child), child
	return child
}

// findChild returns the element for the child node with that local name and position, or nil.
func (e *element) findChild(name string, position int) *element {
	if e.isTuple {
		if position < len(e.children) {
			return e.children[position]
		}
		return nil
	}
	if child := e.byName[name]; child != nil {
		return child
	}
	return e.entry
}

func (e *element) findAttribute(name string) *element {
	for _, attribute := range e.attributes {
		if attribute.name == name {
			return attribute
		}
	}
	return nil
}

// isTuple reports whether node is a short list of different types, such as ["event", {…}].
func isTuple(node *codecs.Node) bool {
	if len(node.Children) > maxTupleLength {
		return false
	}
	var types dataType
	for _, child := range node.Children {
		if child.Name != "item" {
			return false
		}
		types |= getType(child) &^ typeNull
	}
	return types&(types-1) != 0
}

// isMap reports whether an object has three or more members that are objects with the same fields.
func isMap(node *codecs.Node) bool {
	first := node.Children[0]
	if len(node.Children) < 3 || len(first.Children) < 2 || getType(first) != typeObject || node.Children[1].Name == first.Name {
		return false
	}
	return !slices.ContainsFunc(node.Children[1:], func(child *codecs.Node) bool {
		return !slices.EqualFunc(child.Children, first.Children, func(a, b *codecs.Node) bool { return a.Name == b.Name })
	})
}

// isDataKey reports whether a member name is a value, such as an id or a file name.
func isDataKey(name string) bool {
	switch {
	case valueclass.IsFieldNumber(name):
		return false
	case name == "", valueclass.IsDigit(name[0]), strings.ContainsAny(name, " /"), strings.Contains(name[1:], "@"):
		return true
	case valueclass.IsRandom(name):
		return !isUpperCaseCode(name) && (valueclass.HasDigit(name) || len(name) >= 8 && name != strings.ToUpper(name))
	case strings.Contains(name, ":"):
		return strings.Contains(name, ".")
	}
	return valueclass.HasDigit(name) && strings.ContainsAny(name, "-.")
}

// A leaf is one value of a document.
type leaf struct {
	element *element
	text    string
	// rowNumber is the same for the leaves of one row, and 0 outside lists.
	rowNumber int
	node      *codecs.Node
}

// listLeaves returns the values of the document that s was built from, in document order.
func (s *schema) listLeaves(root *codecs.Node) []leaf {
	var leaves []leaf
	rowCount := 0
	var visit func(e *element, node *codecs.Node, rowNumber int)
	visit = func(e *element, node *codecs.Node, rowNumber int) {
		if e.isRow {
			rowCount++
			rowNumber = rowCount
		}
		for _, attribute := range node.Attrs {
			if attribute.Span.Escaping != nil {
				leaves = append(leaves, leaf{e.findAttribute(attribute.Name), strings.TrimSpace(attribute.Value), rowNumber, node})
			}
		}
		position := 0
		for _, child := range node.Children {
			if isElement(child) {
				visit(e.findChild(s.getLocalName(child.Name), position), child, rowNumber)
				position++
			}
		}
		if position == 0 {
			leaves = append(leaves, leaf{e, getLeafText(node, getType(node)), rowNumber, node})
		}
	}
	visit(s.elements[0], root, 0)
	return leaves
}

// isSchemaless reports whether a codec inferred the element's type from the bytes.
func (e *element) isSchemaless() bool { return valueclass.IsFieldNumber(e.name) }

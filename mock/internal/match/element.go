package match

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/mock/internal/jsonpath"
	"github.com/reprise/reprise/mock/internal/pattern"
	"github.com/reprise/reprise/mock/rule"
)

// An elementPattern is an element that a request must contain, with its descendants.
type elementPattern struct {
	compareOptions
	name, space string // in XML, the local name and the namespace
	kind        string // the JSON type
	value       valuePattern
	attrs       []attribute
	children    []*elementPattern
	optional    bool
}

type attribute struct {
	name  string
	value valuePattern
}

// compareOptions apply to all elements of one pattern.
type compareOptions struct {
	codec                                          string
	exact, ordered, whole, literal, noPlaceholders bool
}

// A valuePattern is literal text or, if wildcard is set, a placeholder.
type valuePattern struct {
	text     string
	wildcard bool
	slot     lang.Slot // -1 for none
	pattern  *pattern.Regexp
}

func (v *valuePattern) matches(text string, number bool, env *lang.Env) bool {
	switch {
	case !v.wildcard:
		return text == v.text || number && normalizeValue(text) == normalizeValue(v.text)
	case v.slot >= 0:
		env.SetString(v.slot, text)
	}
	return v.pattern == nil || v.pattern.MatchString(text)
}

// normalizeValue formats equal numbers identically, and trims other text.
func normalizeValue(text string) string {
	text = strings.TrimSpace(text)
	if text == "" || text[0] > '9' || !strings.ContainsAny(text, ".eE") {
		return text
	}
	if n, err := lang.ToNumber(text); err == nil {
		if text = n.String(); strings.Contains(text, ".") {
			return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
	}
	return text
}

// LocalName returns an XML name without its prefix.
func LocalName(name string) string { return name[strings.IndexByte(name, ':')+1:] }

// An Element is a node with its ancestors, which declare its namespaces.
type Element struct {
	*codecs.Node
	Parent *Element
}

// Namespace returns the element's namespace, or "".
func (l *Element) Namespace() string {
	prefix, _, prefixed := strings.Cut(l.Name, ":")
	for ; l != nil; l = l.Parent {
		for _, a := range l.Attrs {
			if declared, ok := strings.CutPrefix(a.Name, "xmlns:"); ok && prefixed && declared == prefix || !prefixed && a.Name == "xmlns" {
				return a.Value
			}
		}
	}
	return ""
}

func isDeclaration(name string) bool { return name == "xmlns" || strings.HasPrefix(name, "xmlns:") }

// isElement excludes text nodes, and the XML codec's nodes for comments and the prolog.
func (m *compareOptions) isElement(n *codecs.Node) bool {
	return !n.IsText && (m.codec != "xml" || !strings.HasPrefix(n.Name, "Wire."))
}

func (m *compareOptions) getText(n *codecs.Node) string {
	if m.codec != "xml" {
		return n.Value()
	}
	return strings.TrimSpace(n.Value())
}

// placeholder matches the JsonUnit and XMLUnit placeholders of WireMock stubs.
var placeholder = regexp.MustCompile(`(?s)^[$#]\{(?:json-unit|xmlunit)\.([\w-]+)(?:\((.*)\))?\}(.*)$`)

func (c *compiler) compileValue(text string, options *compareOptions) (v valuePattern, kind string) {
	v = valuePattern{text: intern(text), slot: -1}
	if name := variable.FindStringSubmatch(text); name != nil && !options.literal {
		v.wildcard, v.slot = true, c.scope.Var(name[1])
	} else if strings.Contains(text, "{{") && !options.literal {
		c.fail("body", errPartial)
	} else if m := placeholder.FindStringSubmatch(text); m != nil && !options.noPlaceholders {
		var err error
		switch v.wildcard = true; m[1] {
		case "ignore":
		case "any-string", "any-number", "any-boolean", "ignore-element":
			kind = strings.TrimPrefix(m[1], "any-")
		case "regex", "matchesRegex":
			v.pattern, err = pattern.CompileAnchored(pattern.TranslateJava(m[2] + m[3]))
		case "isNumber":
			v.pattern, err = pattern.CompileAnchored(`[-+]?\d+(\.\d+)?([eE][-+]?\d+)?`)
		default:
			err = fmt.Errorf("the placeholder %s is not supported", m[1])
		}
		c.fail("body", err)
	}
	return v, kind
}

// compileElement compiles a pattern element; path lists the local names from the root.
func (c *compiler) compileElement(m *compareOptions, l *Element, path []string, required bool) *elementPattern {
	s := &elementPattern{compareOptions: *m, name: intern(l.Name)}
	addKey := func(v valuePattern, path []string) {
		if required && !v.wildcard && v.text != "" {
			c.keys = append(c.keys, key{getSharedLeafField(m.codec, path), intern(normalizeValue(v.text))})
		}
	}
	if m.codec == "xml" && l.Parent != nil {
		s.name, s.space = intern(LocalName(l.Name)), intern(l.Namespace())
		for _, a := range l.Attrs {
			if !isDeclaration(a.Name) && a.Span.Escaping != nil {
				v, _ := c.compileValue(a.Value, m)
				if s.attrs = append(s.attrs, attribute{LocalName(a.Name), v}); !strings.Contains(a.Name, ":") {
					addKey(v, append(path, "\x00"+a.Name))
				}
			}
		}
	}
	for _, child := range l.Children {
		if m.isElement(child) {
			name := child.Name
			if m.codec == "xml" {
				name = LocalName(name)
			}
			s.children = append(s.children, c.compileElement(m, &Element{child, l}, append(path, name), required))
		}
	}
	if m.codec == "json" {
		s.kind = jsonpath.GetType(l.Node)
	}
	if len(s.children) == 0 {
		var kind string
		if s.value, kind = c.compileValue(m.getText(l.Node), m); s.value.wildcard {
			if s.kind, s.optional = kind, kind == "ignore-element"; s.optional {
				s.kind = ""
			}
		}
		addKey(s.value, path)
	}
	return s
}

// leafFields allows the rules that read the same leaf to share one field.
var leafFields = struct {
	sync.Mutex
	known map[fieldID]*field
}{known: map[fieldID]*field{}}

func getSharedLeafField(codec string, path []string) *field {
	leafFields.Lock()
	defer leafFields.Unlock()
	id := fieldID{strings.Join(path, "\x01"), codec}
	if leafFields.known[id] == nil {
		if len(leafFields.known) >= 1000 {
			clear(leafFields.known)
		}
		leafFields.known[id] = newLeafField(codec, slices.Clone(path), normalizeValue)
	}
	return leafFields.known[id]
}

// compileDocument compiles a JSON or XML pattern.
func (c *compiler) compileDocument(f *field, codec, template string, m rule.Match, required bool) predicate {
	d, err := DecodeText(c.context, codec, strings.TrimSpace(template))
	if c.fail(f.name, err); err != nil {
		return nil
	}
	if f == bodyField && required {
		c.codec = codec
	}
	options := &compareOptions{codec, m.Exact, m.Ordered, m.Whole, m.Literal, m.NoPlaceholders}
	return c.compileElement(options, &Element{Node: d.Root}, nil, required && f == bodyField).newPredicate(f.name)
}

func (c *compiler) compileDecoded(template string) error {
	root, err := codecs.ParseXML([]byte(template))
	if err != nil {
		return err
	}
	if c.codec = root.Attr("codec"); c.codec != "" && c.context.Binder().Decoder(c.codec) == nil {
		return fmt.Errorf("unknown codec %q: expected one of: %s", c.codec, strings.Join(c.context.Binder().Names(), ", "))
	}
	t := c.compileElement(&compareOptions{codec: c.codec}, &Element{Node: root}, nil, true).newPredicate("body")
	c.checks = append(c.checks, condition{2, func(in *Input, difference *Difference) bool { return t(in, operand{body: true}, difference) }})
	return nil
}

func (s *elementPattern) newPredicate(field string) predicate {
	return func(in *Input, o operand, difference *Difference) bool {
		if difference != nil {
			*difference = Difference{field, "content that decodes as " + s.codec, "other content"}
		}
		var buffer [1]*codecs.Document
		for _, d := range o.decodeAll(in, s.codec, buffer[:0]) {
			w := comparison{env: &in.Env, typed: d.Codec == "json" && s.codec == "json", difference: difference}
			if w.matchElement(s, &Element{Node: d.Root}) {
				return true
			} else if difference != nil {
				difference.Field = field + difference.Field
			}
		}
		return false
	}
}

// A comparison is one match of a tree against a pattern.
type comparison struct {
	env        *lang.Env
	typed      bool
	difference *Difference // its Field is built from the leaf upwards
}

func (w *comparison) reportDifference(field, expected string, actual ...string) bool {
	if w.difference != nil {
		*w.difference = Difference{field, expected, formatValues(actual)}
	}
	return false
}

func (s *elementPattern) matchesName(l *Element) bool {
	if s.codec != "xml" {
		return l.Name == s.name && !l.IsText
	}
	return LocalName(l.Name) == s.name && (s.space == "" && !s.exact || l.Namespace() == s.space)
}

func (w *comparison) matchElement(s *elementPattern, l *Element) bool {
	if w.typed && s.kind != "" && s.kind != jsonpath.GetType(l.Node) {
		if w.difference != nil {
			*w.difference = Difference{"", "a JSON " + s.kind, "a JSON " + jsonpath.GetType(l.Node)}
		}
		return false
	}
	if !w.matchAttributes(s, l.Node) {
		return false
	}
	if len(s.children) > 0 || s.kind == "object" || s.kind == "array" {
		return w.matchChildren(s, l)
	}
	// An empty pattern element matches any content.
	if s.value.text == "" && s.codec != "json" && !s.exact {
		return true
	}
	if text := s.getText(l.Node); !s.value.matches(text, s.kind == "number", w.env) {
		return w.difference != nil && w.reportDifference("", formatValues([]string{s.value.text}), text)
	}
	return s.value.wildcard || !s.exact || w.matchChildren(s, l)
}

func (w *comparison) matchAttributes(s *elementPattern, n *codecs.Node) bool {
	for i := range s.attrs {
		expected := &s.attrs[i]
		at := slices.IndexFunc(n.Attrs, func(a codecs.Attr) bool { return !isDeclaration(a.Name) && LocalName(a.Name) == expected.name })
		if at < 0 {
			return w.difference != nil && w.reportDifference("/@"+expected.name, formatValues([]string{expected.value.text}))
		} else if !expected.value.matches(n.Attrs[at].Value, false, w.env) {
			return w.difference != nil && w.reportDifference("/@"+expected.name, formatValues([]string{expected.value.text}), n.Attrs[at].Value)
		}
	}
	for _, a := range n.Attrs {
		if s.exact && s.codec == "xml" && a.Span.Escaping != nil && !isDeclaration(a.Name) &&
			!slices.ContainsFunc(s.attrs, func(expected attribute) bool { return expected.name == LocalName(a.Name) }) {
			return w.reportDifference("/@"+a.Name, "nothing", a.Value)
		}
	}
	return true
}

// matchChildren assigns a distinct child element to each child of the pattern.
func (w *comparison) matchChildren(s *elementPattern, l *Element) bool {
	array := s.kind == "array"
	if array && (s.ordered || s.whole) && len(s.children) != len(l.Children) && (s.whole || len(s.children) > len(l.Children)) {
		return w.difference != nil && w.reportDifference("", fmt.Sprint(len(s.children), " items"), fmt.Sprint(len(l.Children), " items"))
	}
	var buffer [32]int32
	owners := buffer[:min(len(l.Children), len(buffer))] // for each element, the one-based index of its pattern
	if len(l.Children) > len(buffer) {
		owners = make([]int32, len(l.Children))
	}
	var index *childIndex
	if len(l.Children) > minIndexedChildren && len(s.children) > minIndexedChildren && !s.ordered {
		index = newChildIndex(l.Node)
	}
	var nextByName map[string]int // in ordered XML, the index after the last assigned element of each name
	moved := false
	for i, child := range s.children {
		assigned := false
		switch {
		case array && s.ordered:
			assigned = w.matchElement(child, &Element{l.Children[i], l})
		case s.codec == "xml" && s.ordered:
			if nextByName == nil {
				nextByName = map[string]int{}
			}
			w.reportDifference("", "a value")
			for j := nextByName[child.name]; j < len(l.Children) && !assigned; j++ {
				if element := (Element{l.Children[j], l}); child.matchesName(&element) && w.matchElement(child, &element) {
					assigned, owners[j], nextByName[child.name] = true, int32(i+1), j+1
				}
			}
		default:
			assigned = w.assignChild(s, l, i, owners, index, nil)
			if !assigned && w.difference == nil && len(l.Children) > 1 && i > 0 {
				assigned, moved = w.assignChild(s, l, i, owners, index, make([]bool, len(owners))), true
			}
		}
		if !assigned && !child.optional {
			if w.difference != nil {
				w.difference.Field = "/" + child.name + w.difference.Field
			}
			return false
		}
	}
	for j, owner := range owners {
		if n := l.Children[j]; owner == 0 && s.exact && !array && s.isElement(n) {
			return w.reportDifference("/"+n.Name, "nothing", n.Value())
		} else if owner > 0 && moved { // rematches, because the captured variables may originate from an earlier assignment
			w.matchElement(s.children[owner-1], &Element{n, l})
		}
	}
	return true
}

// assignChild finds an element for pattern child i. If visited is not nil, it searches for an
// augmenting path, reassigning other children.
func (w *comparison) assignChild(s *elementPattern, l *Element, i int, owners []int32, index *childIndex, visited []bool) bool {
	child := s.children[i]
	if w.difference != nil {
		w.reportDifference("", "a value")
	}
	count := len(l.Children)
	var candidates []int32
	if index != nil {
		list := index.findCandidates(child)
		for list.assignedCount < len(list.indexes) && owners[list.indexes[list.assignedCount]] != 0 {
			list.assignedCount++
		}
		if candidates = list.indexes; visited == nil {
			candidates = candidates[list.assignedCount:]
		}
		count = len(candidates)
	}
	for k := range count {
		j := (i + k) % len(l.Children) // elements are usually in the pattern's order
		if index != nil {
			j = int(candidates[k])
		}
		if visited == nil && owners[j] != 0 || visited != nil && visited[j] {
			continue
		}
		if element := (Element{l.Children[j], l}); !child.matchesName(&element) || !w.matchElement(child, &element) {
			continue
		}
		if owners[j] != 0 {
			if visited[j] = true; !w.assignChild(s, l, int(owners[j]-1), owners, index, visited) {
				continue
			}
		}
		owners[j] = int32(i + 1)
		return true
	}
	return false
}

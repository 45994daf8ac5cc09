package yamlconf

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Limits on a document.
const (
	MaxSize    = 64 << 20 // bytes
	MaxDepth   = 200      // levels of nesting
	MaxAliased = 2 << 20  // values that aliases add; every 32 bytes of text count as one more
)

const quoteTemplateHint = `a value that starts with {{ needs quotes around it, as in "{{ name }}"`

// Load parses the file at path.
func Load(path string) (*Document, error) {
	src, err := ReadFile(path, MaxSize)
	if err != nil {
		return nil, err
	}
	return Parse(path, src)
}

// Parse parses one YAML document, in UTF-8 or, with a byte order mark, UTF-16. file is
// used in positions.
func Parse(file string, src []byte) (*Document, error) {
	if len(src) > MaxSize {
		return nil, Pos{File: file}.Errorf("the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	text, err := DecodeText(file, src, nil)
	if err != nil {
		return nil, err
	}
	b := &treeBuilder{file: file, lines: strings.Split(text, "\n"), anchors: map[string]anchor{}, comments: map[int]string{}}
	doc := new(Document)
	if doc.Root, err = b.buildRoot(text); err != nil {
		return nil, err
	}
	for _, n := range b.sharing {
		n.Children = n.Clone().Children
	}
	doc.CommentsBelow = b.attachComments()
	return doc, nil
}

// A treeBuilder converts the parser's syntax tree to nodes.
type treeBuilder struct {
	file     string
	lines    []string
	comments map[int]string // by line
	chunks   mappingChunks
	anchors  map[string]anchor

	size, aliasedSize int     // in the units of MaxAliased
	sharing           []*Node // aliases, whose children are copied only if the limit is not exceeded
	members           []*Node // nodes that can have comments, in line order
}

type anchor struct {
	node Node
	size int
}

func (b *treeBuilder) getPosition(t *token.Token) Pos {
	if t == nil || t.Position == nil {
		return Pos{File: b.file}
	}
	return Pos{b.file, t.Position.Line, t.Position.Column}
}

func (b *treeBuilder) buildRoot(text string) (root *Node, err error) {
	defer func() {
		if recover() != nil { // the library panics on some malformed input
			root, err = nil, Pos{File: b.file}.Errorf("invalid YAML; check the indentation and the quotes")
		}
	}()
	tokens, err := b.tokenize(text)
	if err != nil {
		return nil, err
	}
	tokens, b.chunks = splitLargeMappings(tokens)
	body, err := b.parseTokens(tokens)
	if body == nil {
		return nil, err
	}
	root, err = b.build(body, 0)
	if err == nil && len(b.chunks) > 0 {
		// A chunk belongs to no mapping if its key has an anchor or a tag, which shifts its column.
		return nil, Pos{File: b.file}.Errorf("a mapping of more than %d keys has anchors or tags on its keys; remove them", keysPerChunk)
	}
	return root, err
}

// tokenize returns the tokens other than comments. It checks the nesting depth, because
// the parser's cost is quadratic in it.
func (b *treeBuilder) tokenize(text string) (tokens token.Tokens, err error) {
	flowDepth, dashCount := 0, 0
	for _, t := range lexer.Tokenize(text) {
		switch t.Type {
		case token.CommentType:
			b.comments[t.Position.Line] = "#" + strings.TrimRight(t.Value, " \t\n")
			continue
		case token.SequenceStartType, token.MappingStartType:
			flowDepth++
		case token.SequenceEndType, token.MappingEndType:
			flowDepth = max(flowDepth-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			if len(tokens) == 0 || tokens[len(tokens)-1].Position.Line != t.Position.Line {
				dashCount = 0
			}
			dashCount++
		}
		if flowDepth > MaxDepth || dashCount > MaxDepth {
			return nil, newDepthError(b.getPosition(t))
		}
		tokens = append(tokens, t)
	}
	// The lexer drops a tag that ends the input.
	if m := trailingTag.FindStringSubmatch(b.lines[len(b.lines)-1]); m != nil && len(tokens) > 0 && tokens[len(tokens)-1].Indicator == token.BlockStructureIndicator {
		return nil, newTagError(b.getPosition(tokens[len(tokens)-1]), m[1])
	}
	return tokens, nil
}

var trailingTag = regexp.MustCompile(`^[^#]*[:-] +(!\S*)$`)

func newTagError(pos Pos, tag string) error {
	return pos.Errorf("unknown tag %s; put quotes around a value that starts with !", tag)
}

func newDepthError(pos Pos) error {
	return pos.Errorf("nested deeper than the limit of %d levels", MaxDepth)
}

// parseTokens returns the body of the only document, or nil if there is none.
func (b *treeBuilder) parseTokens(tokens token.Tokens) (body ast.Node, err error) {
	parsed, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		pos := b.getPosition(syntax.GetToken())
		line := min(max(pos.Line, 1), len(b.lines))
		return nil, pos.Errorf("%s; %s", strings.TrimSpace(syntax.GetMessage()), suggestSyntaxFix(b.lines[max(line-2, 0):line]))
	} else if err != nil {
		return nil, Pos{File: b.file}.Wrap(err)
	}
	for _, doc := range parsed.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, b.getPosition(doc.Body.GetToken()).Errorf("found a second document; remove the --- line and merge the two")
		}
		body = doc.Body
	}
	return body, nil
}

var syntaxHints = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile("^\\s*```"), "remove the Markdown fence (the lines of backticks)"},
	{regexp.MustCompile("[\u00a0\u3000：]"), "replace the no-break space, full-width space or full-width colon on this line or the previous one"},
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`[:,\[-]\s*\{\{`), quoteTemplateHint},
}

// suggestSyntaxFix returns the likely remedy for a syntax error in the last of lines.
func suggestSyntaxFix(lines []string) string {
	for i := range lines {
		for _, h := range syntaxHints {
			if h.pattern.MatchString(lines[len(lines)-1-i]) {
				return h.hint
			}
		}
	}
	return "check the indentation, and put single quotes around a value that contains special characters"
}

func (b *treeBuilder) build(from ast.Node, depth int) (*Node, error) {
	n := new(Node)
	return n, b.fill(n, from, depth)
}

// fill sets the value of n, and leaves its member fields unchanged.
func (b *treeBuilder) fill(n *Node, from ast.Node, depth int) error {
	if from == nil {
		return nil
	}
	n.Pos = b.getPosition(from.GetToken())
	if depth > MaxDepth {
		return newDepthError(n.Pos)
	}
	b.size++
	switch from := from.(type) {
	case *ast.NullNode:
		if from.GetToken().Type != token.ImplicitNullType {
			n.Text = from.GetToken().Value
		}
	case *ast.StringNode:
		// The library reads some JSON numbers, such as 1e5, as strings.
		n.Kind, n.Text, n.Bare = Scalar, from.Value, from.Token.Type == token.StringType && jsonNumber.MatchString(from.Value)
	case *ast.LiteralNode:
		n.Kind, n.Text = Scalar, from.Value.Value
	case *ast.TagNode:
		return b.fillTagged(n, from, depth)
	case *ast.AnchorNode:
		sizeBefore := b.size
		err := b.fill(n, from.Value, depth+1)
		b.anchors[from.Name.GetToken().Value] = anchor{*n, b.size - sizeBefore}
		return err
	case *ast.AliasNode:
		return b.fillAlias(n, from.Value.GetToken().Value)
	case *ast.MappingKeyNode:
		return b.fill(n, from.Value, depth+1)
	case *ast.SequenceNode:
		return b.fillSequence(n, from, depth)
	case *ast.MappingValueNode:
		return b.fillMapping(n, []*ast.MappingValueNode{from}, depth)
	case *ast.MappingNode:
		n.Flow = from.IsFlowStyle
		return b.fillMapping(n, from.Values, depth)
	default: // a number or a boolean
		n.Kind, n.Text, n.Bare = Scalar, from.GetToken().Value, true
	}
	b.size += len(n.Text) / 32
	return nil
}

// fillTagged accepts the standard tags, such as !!str. Any other tag is almost certainly
// unquoted text, such as the expression !done, which must not be dropped.
func (b *treeBuilder) fillTagged(n *Node, from *ast.TagNode, depth int) error {
	tag := from.Start.Value
	if !strings.HasPrefix(tag, "!!") {
		return newTagError(n.Pos, tag)
	}
	err := b.fill(n, from.Value, depth+1)
	if tag == "!!str" && n.Children == nil {
		n.Kind, n.Bare = Scalar, false
	}
	return err
}

func (b *treeBuilder) fillAlias(n *Node, name string) error {
	a, ok := b.anchors[name]
	if !ok {
		return n.Pos.Errorf("no anchor is named %s; put quotes around a value that starts with *", name)
	}
	b.size, b.aliasedSize = b.size+a.size, b.aliasedSize+a.size
	if b.aliasedSize > MaxAliased {
		return n.Pos.Errorf("aliases expand to more than the limit of %d values", MaxAliased)
	}
	n.Kind, n.Bare, n.Flow, n.Pos, n.Text, n.Children = a.node.Kind, a.node.Bare, a.node.Flow, a.node.Pos, a.node.Text, a.node.Children
	b.sharing = append(b.sharing, n)
	return nil
}

func (b *treeBuilder) fillSequence(n *Node, from *ast.SequenceNode, depth int) error {
	n.Kind, n.Flow = Sequence, from.IsFlowStyle
	for i, value := range from.Values {
		pos := n.Pos
		if i < len(from.Entries) && !n.Flow {
			pos = b.getPosition(from.Entries[i].Start)
		} else if value != nil {
			pos = b.getPosition(value.GetToken())
		}
		if err := b.addMember(n, "", pos, value, depth); err != nil {
			return err
		}
	}
	return nil
}

func (b *treeBuilder) fillMapping(n *Node, pairs []*ast.MappingValueNode, depth int) error {
	n.Kind = Mapping
	pairs, err := b.appendChunks(pairs)
	if err != nil {
		return err
	}
	var merged []*Node
	keys := make(map[string]Pos, len(pairs))
	for i, pair := range pairs {
		key, err := b.build(pair.Key, depth+1)
		if err != nil {
			return err
		}
		if i == 0 && !n.Flow {
			n.Pos = key.Pos
		}
		switch first, duplicate := keys[key.Text]; {
		case key.Kind == Mapping || key.Kind == Sequence:
			err = key.Pos.Errorf(quoteTemplateHint)
		case pair.Key.IsMergeKey():
			var sources *Node
			sources, err = b.build(pair.Value, depth+1)
			merged = append(merged, sources.Items()...)
		case duplicate:
			err = key.Pos.Errorf("mapping key %q already defined at line %d", key.Text, first.Line)
		default:
			keys[key.Text] = key.Pos
			err = b.addMember(n, key.Text, key.Pos, pair.Value, depth)
		}
		if err != nil {
			return err
		}
	}
	return b.mergeMappings(n, merged, keys)
}

// mergeMappings adds to n the members of sources whose keys are not in keys.
func (b *treeBuilder) mergeMappings(n *Node, sources []*Node, keys map[string]Pos) error {
	for _, source := range sources {
		if source.Kind != Mapping {
			return source.Pos.Errorf("invalid merge key <<: expected a mapping or a list of mappings")
		}
		for _, member := range source.Children {
			if _, exists := keys[member.Key]; !exists {
				keys[member.Key] = member.KeyPos
				b.sharing = append(b.sharing, n.Add(member.Key, new(*member)))
			}
		}
	}
	return nil
}

func (b *treeBuilder) addMember(parent *Node, key string, pos Pos, value ast.Node, depth int) error {
	child := parent.Add(key, &Node{KeyPos: pos})
	// A comment on the line of an opening bracket belongs to the collection, not to its members.
	if !parent.Flow || len(b.members) == 0 || b.members[len(b.members)-1].KeyPos.Line != pos.Line {
		b.members = append(b.members, child)
	}
	err := b.fill(child, value, depth+1)
	if child.Kind == Null {
		child.Pos = pos
	}
	return err
}

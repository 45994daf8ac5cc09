package gwt

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// errUnknownLayout indicates that tokens cannot be decoded as values without the application's
// classes.
var errUnknownLayout = errors.New("unknown layout")

// The encoder indexes strings in order of first occurrence, as GWT does. The tree therefore
// records a string's index only where it must not change: where a listed token may be that index,
// or where the table has a different order.

// An interpreter performs one attempt to build the tree of a message.
type interpreter struct {
	*graph.Reader // allocates nodes and enforces limits
	*message
	typedPartCount int // the number of parts (the header, then each argument) that are decoded as values
	fixedIndexes   indexSet

	tokenIndex        int // the index of the next token
	part              int
	used              []bool
	next              int // the lowest unused string index
	headerStringCount int // the strings up to this index belong to the header alone
	objects           graph.ObjectTable
	requiredIndexes   indexSet
}

type indexSet struct {
	all  bool
	some map[int]bool
}

func interpretTokens(m *message) (children []*codecs.Node) {
	typedPartCount := math.MaxInt
	var known *indexSet
	for {
		in := interpreter{Reader: graph.NewReader(nil), message: m, typedPartCount: typedPartCount, used: make([]bool, len(m.strings)+2), next: 1}
		in.Arena = nodes.NewArena(nil, 8*len(m.tokens))
		if in.requiredIndexes.some = map[int]bool{}; known != nil {
			in.fixedIndexes = *known
		}
		err := graph.Try(func() { children = in.buildTree() })
		switch {
		case errors.Is(err, errUnknownLayout):
			typedPartCount = in.part
		case err != nil:
			graph.Abort(err)
		case known != nil:
			return children
		default:
			if in.requiredIndexes.all = in.requiredIndexes.all || hasDuplicates(m.strings); !in.requiredIndexes.all && len(in.requiredIndexes.some) == 0 {
				return children
			}
			known = &in.requiredIndexes
		}
	}
}

func hasDuplicates(table []entry) bool {
	seen := make(map[string]bool, len(table))
	for _, s := range table {
		seen[s.text] = true
	}
	return len(seen) < len(table)
}

func require(ok bool) {
	if !ok {
		graph.Abort(errUnknownLayout)
	}
}

func (in *interpreter) buildTree() (children []*codecs.Node) {
	switch {
	case in.typedPartCount == 0:
		name := in.outcome
		if name == "" {
			name = "rest"
		}
		children = append(children, in.decodeTokenList(in.NewNode(name)))
	case in.outcome != "":
		children = append(children, in.decodeValue(in.NewNode(in.outcome), object))
	default:
		children = in.decodeRequest()
	}
	require(in.tokenIndex == len(in.tokens))
	for index := in.next; index <= len(in.strings); index++ {
		if !in.used[index] {
			n := in.NewNode("unused")
			n.Text = in.takeString(n, "", index)
			children = append(children, n.Set("index", strconv.Itoa(index)))
		}
	}
	return children
}

func (in *interpreter) decodeRequest() (children []*codecs.Node) {
	for _, name := range []string{"module", "policy", "token", "service", "method"} {
		if name != "token" {
			children = append(children, in.decodeValue(in.NewNode(name), text))
		} else if in.flags&flagRPCToken != 0 {
			children = append(children, in.decodeValue(in.NewNode(name), object))
		}
	}
	in.headerStringCount = min(in.next-1, 4)
	headerCount := len(children)
	for range in.readCount() {
		arg := in.NewNode("arg")
		index := in.readIndex()
		require(index != 0)
		children = append(children, arg.Set("declared", in.takeString(arg, "declared-", index)))
	}
	for _, arg := range children[headerCount:] {
		if in.part++; in.part < in.typedPartCount {
			in.decodeValue(arg, getKind(arg.Attr("declared")))
		} else {
			in.decodeTokenList(arg)
		}
	}
	return children
}

func (in *interpreter) readToken() token {
	require(in.tokenIndex < len(in.tokens))
	in.tokenIndex++
	return in.tokens[in.tokenIndex-1]
}

func (in *interpreter) readInteger() int {
	t := in.readToken()
	v, ok := parseInteger(t.text)
	require(ok && !t.quoted)
	return int(v)
}

func (in *interpreter) readCount() int {
	count := in.readInteger()
	require(count >= 0 && count <= len(in.tokens)-in.tokenIndex)
	return count
}

func (in *interpreter) readIndex() int {
	index := in.readInteger()
	require(index >= 0 && index <= len(in.strings))
	return index
}

// takeString returns a string from the table, and records its encoding in the attributes of n that
// start with attrPrefix.
func (in *interpreter) takeString(n *codecs.Node, attrPrefix string, index int) string {
	s, first := in.strings[index-1], !in.used[index]
	if in.fixedIndexes.all || first && in.fixedIndexes.some[index] {
		n.Set(attrPrefix+"index", strconv.Itoa(index))
	}
	if !first {
		return in.CountShared(s.text)
	}
	if s.escapes != "" {
		n.Set(attrPrefix+escapestyle.Attr, s.escapes)
	}
	in.requiredIndexes.all = in.requiredIndexes.all || index != in.next
	for in.used[index] = true; in.used[in.next]; {
		in.next++
	}
	return s.text
}

func (in *interpreter) decodeValue(n *codecs.Node, k kind) *codecs.Node {
	switch k {
	case number:
		t := in.readToken()
		require(!t.quoted)
		n.Text = t.text
	case long:
		n.Text = in.FormatInt(in.readLong())
	case date:
		n.Text = graph.FormatMillis(in.readLong())
	case text:
		if index := in.readIndex(); index == 0 {
			n.Set("type", "null")
		} else {
			n.Text = in.takeString(n, "", index)
		}
	default:
		in.decodeObject(n)
	}
	return n
}

func (in *interpreter) readLong() (v int64) {
	start := in.tokenIndex
	if first := in.readToken().text; in.version >= base64Version {
		v, _ = parseLong(first)
	} else {
		low, _ := strconv.ParseFloat(first, 64)
		high, _ := strconv.ParseFloat(in.readToken().text, 64)
		v = int64(low) + int64(high)
	}
	require(slices.Equal(in.encodeLong(v), in.tokens[start:in.tokenIndex]))
	return v
}

func (in *interpreter) decodeObject(n *codecs.Node) {
	index := in.readInteger()
	require(-in.objects.Len() <= index && index <= len(in.strings))
	if index == 0 {
		n.Set("type", "null")
		return
	}
	if index < 0 {
		in.objects.ResolveReference(in.Reader, n, int64(-index-1), 0)
		return
	}
	class := in.takeString(n, "class-", index)
	l, known := findLayout(class)
	require(known && in.Depth < codecs.MaxDepth)
	self := in.objects.Add(n.Set("class", class))
	if l.value != none {
		require(in.decodeValue(n, l.value).Attr("type") == "")
		in.objects.MarkLeaf(self, graph.PreferInline)
		return
	}
	in.Enter()
	defer in.Leave()
	if l.lead != none {
		n.Add(in.decodeValue(in.NewNode(l.leadName), l.lead))
	}
	if l.item == none {
		return
	}
	for range in.readCount() {
		item := in.decodeValue(in.NewNode("item"), l.item)
		if l.pairs {
			item = in.NewPair(item, in.decodeValue(in.NewNode("value"), l.item))
		}
		n.Add(item)
	}
}

// decodeTokenList fills n with all remaining tokens. Strings are indexed in order of first
// occurrence, so a token that equals the next unused index is treated as that occurrence.
func (in *interpreter) decodeTokenList(n *codecs.Node) *codecs.Node {
	mark := in.BeginList()
	for in.tokenIndex < len(in.tokens) {
		t := in.readToken()
		child := in.NewLeaf("token", t.text)
		in.Push(child)
		v, isInteger := parseInteger(t.text)
		switch index := int(v); {
		case t.quoted || !isInteger:
			in.listLong(child, t)
		case index == in.next && index <= len(in.strings):
			if child.Name, child.Text = "string", in.takeString(child, "", index); isSignature(child.Text) {
				child.Name = "class"
			}
		case index > in.headerStringCount && index < in.next:
			in.requiredIndexes.some[index] = true
			in.AddAttr(child, "or", formatHint(in.strings[index-1].text))
		}
	}
	n.Children = in.EndList(mark)
	return n.Set("type", "tokens")
}

// formatHint returns the hint for a token that may be the index of s. It is short, because small
// numbers are very common.
func formatHint(s string) string {
	const longest = 120
	if len(s) > longest {
		return strings.ToValidUTF8(s[:longest], "") + "…"
	}
	if isSignature(s) {
		return getSimpleName(s)
	}
	return s
}

func (in *interpreter) listLong(n *codecs.Node, t token) {
	_, err := strconv.ParseFloat(t.text, 64)
	if in.version >= base64Version && (t.quoted || in.outcome == "" && err != nil) {
		if v, ok := parseLong(t.text); ok {
			n.Name, n.Text = "long", in.FormatInt(v)
			return
		}
	}
	if t.quoted {
		n.Set("quoted", "true")
	}
}

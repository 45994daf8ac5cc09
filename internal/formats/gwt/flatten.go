package gwt

import (
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// A flattener converts a tree to a message.
type flattener struct {
	message
	stringRefs []stringRef
	objects    int
	ids        graph.IDs[int]
	leaves     graph.Table[graph.LeafKey, int]
}

// A stringRef is an occurrence of a string whose table index is not yet assigned.
type stringRef struct {
	entry
	index int // the required index, or 0
	token int // the position of the token that receives the index, or -1
}

func flattenTree(root *codecs.Node) *message {
	f := flattener{message: message{version: graph.ParseIntegerAttr(root, "version", 7), flags: graph.ParseIntegerAttr(root, "flags", 0)}}
	var args []*codecs.Node
	for _, n := range graph.RequireChildren(root) {
		switch n.Name {
		case "module", "policy", "service", "method":
			f.flattenValue(n, text)
		case "result", "exception":
			f.outcome = n.Name
			f.flattenValue(n, object)
		case "token", "rest":
			f.flattenValue(n, object)
		case "arg":
			args = append(args, n)
		case "unused":
			f.addStringRef(n, "", graph.RequireText(n), -1)
		default:
			graph.Reject(n, "is not allowed in a GWT-RPC message")
		}
	}
	if root.FindChild("method") != nil {
		f.addInteger(len(args))
	} else if args != nil {
		graph.Reject(root, "is missing <method>")
	}
	for _, arg := range args {
		declared, ok := arg.Lookup("declared")
		if !ok {
			graph.Reject(arg, `needs its type, as in declared="I"`)
		}
		f.addString(arg, "declared-", declared)
	}
	for _, arg := range args {
		f.flattenValue(arg, getKind(arg.Attr("declared")))
	}
	f.buildStringTable(root)
	return &f.message
}

// buildStringTable assigns indexes: first to the strings that require one, then to the others in
// the gaps. If edits made the occurrences of one index differ, the later ones get a new index.
func (f *flattener) buildStringTable(root *codecs.Node) {
	slots, byText, last := map[int]entry{}, map[string]int{}, 0
	claimIndex := func(index int, s entry) {
		slots[index], last = s, max(last, index)
		if byText[s.text] == 0 {
			byText[s.text] = index
		}
	}
	for _, u := range f.stringRefs {
		if _, taken := slots[u.index]; u.index > 0 && !taken {
			claimIndex(u.index, u.entry)
		}
	}
	free := 1
	for _, u := range f.stringRefs {
		if u.index == 0 || slots[u.index].text != u.text {
			if u.index = byText[u.text]; u.index == 0 {
				for _, taken := slots[free]; taken; _, taken = slots[free] {
					free++
				}
				u.index = free
				claimIndex(free, u.entry)
			}
		}
		if u.token >= 0 {
			f.tokens[u.token].text = strconv.Itoa(u.index)
		}
	}
	if last > codecs.MaxNodes {
		graph.Reject(root, "has a string with the index %d", last)
	}
	f.strings = make([]entry, last)
	for index, s := range slots {
		f.strings[index-1] = s
	}
}

func (f *flattener) addInteger(v int) { f.tokens = append(f.tokens, token{text: strconv.Itoa(v)}) }

func (f *flattener) addStringRef(n *codecs.Node, attrPrefix, s string, token int) {
	index := max(0, int(graph.ParseIntegerAttr(n, attrPrefix+"index", 0)))
	f.stringRefs = append(f.stringRefs, stringRef{entry{s, n.Attr(attrPrefix + escapestyle.Attr)}, index, token})
}

func (f *flattener) addString(n *codecs.Node, attrPrefix, s string) {
	f.addStringRef(n, attrPrefix, s, len(f.tokens))
	f.tokens = append(f.tokens, token{})
}

func (f *flattener) flattenValue(n *codecs.Node, k kind) {
	switch kind := n.Attr("type"); {
	case kind == "tokens":
		f.flattenTokenList(n)
	case kind == "null" && (k == text || k == object):
		graph.RequireEmpty(n)
		f.addInteger(0)
	case kind != "":
		graph.Abort(nodes.NewAttrError(n, "type", "tokens or, for a string or object, null"))
	case k == number:
		graph.RequireText(n)
		word := nodes.TrimText(n)
		if word == "" || measureToken(word) < len(word) {
			graph.Abort(nodes.NewTextError(n, "a number"))
		}
		f.tokens = append(f.tokens, token{word, n.Attr("quoted") == "true"})
	case k == long:
		f.tokens = append(f.tokens, f.encodeLong(graph.ParseInteger(n, 64))...)
	case k == date:
		f.tokens = append(f.tokens, f.encodeLong(graph.RequireMillis(n))...)
	case k == text:
		f.addString(n, "", graph.RequireText(n))
	default:
		f.flattenObject(n)
	}
}

var listed = map[string]kind{"token": number, "long": long, "string": text, "class": text}

func (f *flattener) flattenTokenList(n *codecs.Node) {
	for _, child := range graph.RequireChildren(n) {
		if listed[child.Name] == none {
			graph.Reject(child, "cannot be among tokens: expected <token>, <long>, <string> or <class>")
		}
		f.flattenValue(child, listed[child.Name])
	}
}

func (f *flattener) flattenObject(n *codecs.Node) {
	self, isReference := f.ids.Resolve(n)
	if !isReference {
		self, isReference = f.leaves.Find(graph.LeafKeyOf(n), n.Attr("shared"), graph.PreferInline)
	}
	if isReference {
		f.addInteger(-self)
		return
	}
	l, known := findLayout(n.Attr("class"))
	if !known {
		graph.Abort(nodes.NewAttrError(n, "class", "the signature of a JDK class, such as java.lang.String/2004016611"))
	}
	f.addString(n, "class-", n.Attr("class"))
	f.objects++
	if f.ids.Define(n, f.objects); l.value != none {
		f.leaves.Add(graph.LeafKeyOf(n), f.objects)
		f.flattenValue(n, l.value)
		return
	}
	items := graph.RequireChildren(n)
	if l.lead != none {
		if len(items) == 0 || items[0].Name != l.leadName {
			graph.Reject(n, "must start with <%s>", l.leadName)
		}
		f.flattenValue(items[0], l.lead)
		items = items[1:]
	}
	if l.item != none {
		f.addInteger(len(items))
	} else if len(items) > 0 {
		graph.Reject(items[0], "is not a valid element of %s", getClassName(n.Attr("class")))
	}
	for _, item := range items {
		if l.pairs {
			var key *codecs.Node
			key, item = graph.SplitEntry(item)
			f.flattenValue(key, l.item)
		}
		f.flattenValue(item, l.item)
	}
}

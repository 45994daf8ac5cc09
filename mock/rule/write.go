package rule

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/internal/yamlconf"
)

// Marshal formats rules as a YAML list.
func Marshal(rules ...Rule) ([]byte, error) {
	var text []byte
	for _, r := range rules {
		item, err := encodeNode(r)
		if err != nil {
			return nil, err
		}
		text = append(text, formatItem(item)...)
	}
	return text, nil
}

func encodeNode(value any) (*yamlconf.Node, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return yamlconf.FromJSON(text)
}

func formatItem(item *yamlconf.Node) []byte {
	list := &yamlconf.Node{Kind: yamlconf.Sequence, Children: []*yamlconf.Node{item}}
	return (&yamlconf.Document{Root: list}).Bytes()
}

// Equivalent reports whether two rules are equal, except for their positions.
func Equivalent(a, b Rule) bool { return encodeCanonical(a) == encodeCanonical(b) }

func encodeCanonical(r Rule) string {
	text, _ := json.Marshal(r) // every field of a rule is encodable
	return string(text)
}

// Save replaces the rules of the file at path, which need not exist. It is [Format] followed by
// an atomic write.
func Save(path string, rules []Rule) error {
	src, err := yamlconf.ReadFile(path, yamlconf.MaxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := Format(path, src, rules)
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, atomicfile.Rules, text)
}

// Format returns the rule file src with its rules replaced. Unchanged rules and the rest of the
// file keep their text. A rule with the Pos of a rule in src is an edit of that rule, and keeps
// its comments.
func Format(name string, src []byte, rules []Rule) ([]byte, error) {
	document, err := yamlconf.Parse(name, src)
	if err != nil {
		return nil, err
	}
	old, err := decodeFile(name, document.Root)
	if err != nil {
		return nil, err
	}
	list := document.Root
	if isFileMapping(list) {
		list = list.Field("rules")
	}
	oldItems := slices.DeleteFunc(slices.Clone(list.Items()), func(n *yamlconf.Node) bool { return n.Kind == yamlconf.Null })
	indexByLine, indexesByContent := map[[2]int]int{}, map[string][]int{}
	for i, r := range old.Rules {
		content := encodeCanonical(r)
		indexByLine[[2]int{r.Pos.Line, r.Pos.Column}], indexesByContent[content] = i, append(indexesByContent[content], i)
	}

	layout := splitAtItems(name, src, document.Root, list, len(old.Rules))
	spliced, items := []byte(layout.before), make([]*yamlconf.Node, len(rules))
	for i, r := range rules {
		if items[i], err = encodeNode(r); err != nil {
			return nil, err
		}
		index, isEdit := indexByLine[[2]int{r.Pos.Line, r.Pos.Column}]
		equal := indexesByContent[encodeCanonical(r)]
		if len(equal) > 0 && (!isEdit || !slices.Contains(equal, index)) {
			index, isEdit = equal[0], true
		}
		if isEdit {
			items[i] = mergeNodes(oldItems[index].Clone(), items[i])
		}
		if len(equal) > 0 && layout.items != nil {
			spliced = append(spliced, layout.items[index]...)
			continue
		}
		for line := range bytes.Lines(formatItem(items[i])) {
			spliced = append(append(spliced, layout.indent...), line...)
		}
	}
	spliced = append(spliced, layout.after...)
	// Preserved text can depend on deleted text, such as an anchor.
	if reparsed, err := Parse(name, spliced); layout.items != nil && err == nil && slices.EqualFunc(reparsed.Rules, rules, Equivalent) {
		return spliced, nil
	}
	if !isFileMapping(document.Root) {
		document.Root = &yamlconf.Node{Kind: yamlconf.Mapping}
		document.Root.Add("version", &yamlconf.Node{Kind: yamlconf.Scalar, Bare: true, Text: "1"})
	}
	list = document.Root.Ensure("rules", yamlconf.Sequence)
	list.Children, list.Flow = items, false
	return document.Bytes(), nil
}

// mergeNodes returns a node with the value of edited and the comments, key order and style of
// original, which it modifies.
func mergeNodes(original, edited *yamlconf.Node) *yamlconf.Node {
	switch {
	case bytes.Equal(original.AppendJSON(nil), edited.AppendJSON(nil)):
		return original
	case original.Kind == yamlconf.Sequence && edited.Kind == yamlconf.Sequence:
		for i := range min(len(original.Children), len(edited.Children)) {
			edited.Children[i] = mergeNodes(original.Children[i], edited.Children[i])
		}
	case original.Kind == yamlconf.Mapping && edited.Kind == yamlconf.Mapping && hasSameKeyOrder(original, edited):
		original.DeleteFunc(func(member *yamlconf.Node) bool { return edited.Get(member.Key) == nil })
		for _, member := range edited.Children {
			if index := slices.Index(original.Children, original.Get(member.Key)); index >= 0 {
				original.Children[index] = mergeNodes(original.Children[index], member)
			} else {
				original.Add(member.Key, member)
			}
		}
		return original
	case original.Kind == yamlconf.Mapping && edited.Kind == yamlconf.Mapping:
		for i, member := range edited.Children {
			if previous := original.Get(member.Key); previous != nil {
				edited.Children[i] = mergeNodes(previous, member)
			}
		}
	}
	edited.Key, edited.CommentsAbove, edited.LineComment = original.Key, original.CommentsAbove, original.LineComment
	return edited
}

// hasSameKeyOrder reports whether edited is original with members removed or appended. Order is
// significant in headers, assignments and JSON bodies.
func hasSameKeyOrder(original, edited *yamlconf.Node) bool {
	next := 0
	for _, member := range original.Children {
		if next < len(edited.Children) && edited.Children[next].Key == member.Key {
			next++
		} else if edited.Get(member.Key) != nil {
			return false
		}
	}
	return true
}

// A fileLayout is the text of a file, split around the items of its rule list.
type fileLayout struct {
	before, after, indent string
	items                 []string // nil if the list is not in block style
}

func splitAtItems(name string, src []byte, root, list *yamlconf.Node, ruleCount int) (layout fileLayout) {
	text, err := yamlconf.DecodeText(name, src, nil)
	if err != nil || list == nil || list.Kind != yamlconf.Sequence || list.Flow || len(list.Children) != ruleCount || ruleCount == 0 {
		return layout
	}
	lines := strings.SplitAfter(strings.TrimSuffix(text, "\n")+"\n", "\n")
	// findStart returns the index of a node's first line, or of the comments directly above it.
	findStart := func(n *yamlconf.Node) int {
		i := max(0, min(n.KeyPos.Line, len(lines))-1)
		for i > 0 && strings.HasPrefix(strings.TrimSpace(lines[i-1]), "#") {
			i--
		}
		return i
	}
	end := len(lines)
	if i := slices.Index(root.Children, list); i >= 0 && i+1 < len(root.Children) {
		end = findStart(root.Children[i+1])
	}
	layout.after, layout.indent = strings.Join(lines[end:], ""), strings.Repeat(" ", max(0, list.Children[0].KeyPos.Column-1))
	layout.items = make([]string, ruleCount)
	for i, item := range slices.Backward(list.Children) {
		start := min(end, findStart(item))
		layout.items[i], end = strings.Join(lines[start:end], ""), start
	}
	layout.before = strings.Join(lines[:end], "")
	return layout
}

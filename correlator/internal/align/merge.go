package align

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// A Change is the difference between a document that the client read and the one that it sent
// back. It is safe for concurrent use.
type Change struct {
	base     *codecs.Node // as read; nil if the client added the node
	recorded *codecs.Node // as sent
	isEqual  bool
	isList   bool
	children []*Change      // one for each child of recorded, if both have children of one kind
	removed  []*codecs.Node // the items of a base list that were not sent back
	// keyName is the field that identifies this item of a list.
	keyName string
}

// Compare returns the change from base to sent. A base that is an HTML form represents its
// hidden fields.
func Compare(base, sent *codecs.Node) *Change {
	return compareNodes(convertForm(base), sent)
}

func convertForm(n *codecs.Node) *codecs.Node {
	if n.Name != "form" {
		return n
	}
	fields := codecs.Element("body")
	for control := range n.All() {
		if control.Name == "input" && control.Attr("type") == "hidden" && control.Attr("name") != "" {
			fields.Add(codecs.Leaf(control.Attr("name"), control.Attr("value")))
		}
	}
	return fields
}

func isList(n *codecs.Node) bool {
	return n.Attr("type") == "array" || len(n.Children) > 1 && n.Children[0].Name == n.Children[1].Name && len(n.Children[0].Children) > 0
}

var hashSeed = maphash.MakeSeed()

// hashContent returns a hash of the values in and below n that ignores the order of fields.
func hashContent(n *codecs.Node) (sum uint64) {
	if len(n.Children) == 0 {
		return maphash.Comparable(hashSeed, [2]string{n.Attr("type"), n.Text})
	}
	for i, child := range n.Children {
		if !isList(n) {
			i = 0
		}
		sum += maphash.Comparable(hashSeed, struct {
			name    string
			index   int
			content uint64
		}{child.Name, i, hashContent(child)})
	}
	return sum
}

// IsEqual reports whether two nodes have the same content.
func IsEqual(a, b *codecs.Node) bool { return hashContent(a) == hashContent(b) }

// A fieldID identifies a child by its name and its index among those of that name.
type fieldID struct {
	name  string
	index int
}

func listFieldIDs(n *codecs.Node) (ids []fieldID, byID map[fieldID]*codecs.Node) {
	byID, counts := map[fieldID]*codecs.Node{}, map[string]int{}
	for _, child := range n.Children {
		id := fieldID{child.Name, counts[child.Name]}
		counts[child.Name]++
		ids, byID[id] = append(ids, id), child
	}
	return ids, byID
}

func compareNodes(base, sent *codecs.Node) *Change {
	c := &Change{base: base, recorded: sent, isEqual: base != nil && IsEqual(base, sent)}
	switch {
	case base == nil:
	case isList(base) && (isList(sent) || len(sent.Children) == 1) || isList(sent) && len(base.Children) == 1:
		c.isList = true
		c.compareItems()
	case len(base.Children) > 0 && len(sent.Children) > 0:
		ids, _ := listFieldIDs(sent)
		_, baseFields := listFieldIDs(base)
		for i, child := range sent.Children {
			c.children = append(c.children, compareNodes(baseFields[ids[i]], child))
		}
	}
	return c
}

// compareItems pairs the items of two lists: by equal content, else by their key field.
func (c *Change) compareItems() {
	keyName := findKeyField(c.base.Children)
	byContent, byKey, isPaired := map[uint64][]*codecs.Node{}, map[string]*codecs.Node{}, map[*codecs.Node]bool{}
	for _, item := range c.base.Children {
		byContent[hashContent(item)] = append(byContent[hashContent(item)], item)
		byKey[getKey(item, keyName)] = item
	}
	for _, item := range c.recorded.Children {
		var base *codecs.Node
		if content := hashContent(item); len(byContent[content]) > 0 {
			base, byContent[content] = byContent[content][0], byContent[content][1:]
		} else if sameKey := byKey[getKey(item, keyName)]; keyName != "" && !isPaired[sameKey] {
			base = sameKey
		}
		isPaired[base] = base != nil
		child := compareNodes(base, item)
		child.keyName, c.children = keyName, append(c.children, child)
	}
	c.keyName = keyName
	c.removed = slices.DeleteFunc(slices.Clone(c.base.Children), func(item *codecs.Node) bool { return isPaired[item] })
}

// findKeyField returns the first field whose text is different in each item, or "".
func findKeyField(items []*codecs.Node) string {
	if len(items) == 0 {
		return ""
	}
fields:
	for _, field := range items[0].Children {
		isTaken := map[string]bool{"": true, "true": true, "false": true, "null": true}
		for _, item := range items {
			key := getKey(item, field.Name)
			if isTaken[key] {
				continue fields
			}
			isTaken[key] = true
		}
		return field.Name
	}
	return ""
}

func getKey(item *codecs.Node, keyName string) string {
	if field := item.FindChild(keyName); field != nil {
		return field.Text
	}
	return item.Text
}

// VisitUnchanged calls visit for each largest part of the sent document that the live document
// replaces. The key of a changed item is not among them, since it must have its live value.
func (c *Change) VisitUnchanged(visit func(*codecs.Node)) {
	if c.isEqual {
		visit(c.recorded)
		return
	}
	for _, child := range c.children {
		if c.isList || child.recorded.Name != c.keyName {
			child.VisitUnchanged(visit)
		}
	}
}

// ChangesList reports whether the client added or removed an item of a list.
func (c *Change) ChangesList() bool {
	return len(c.removed) > 0 || slices.ContainsFunc(c.children, func(child *Change) bool {
		return c.isList && child.base == nil || child.ChangesList()
	})
}

// Apply makes request, the recorded document with the scenario's edits, the live document plus
// the client's change and those edits. It may reuse the nodes of live.
func (c *Change) Apply(request, live *codecs.Node) error {
	merged, err := c.merge(request, convertForm(live))
	if err == nil {
		request.Children = merged.Children
	}
	return err
}

func (c *Change) merge(request, live *codecs.Node) (*codecs.Node, error) {
	switch {
	case c.isEqual && IsEqual(request, c.recorded):
		return live, nil
	case c.isList:
		return c.mergeItems(request, live)
	case c.children == nil || len(request.Children) == 0:
		return request, nil
	}
	merged := *request
	merged.Children = nil
	changes := map[fieldID]*Change{}
	recordedIDs, _ := listFieldIDs(c.recorded)
	for i, id := range recordedIDs {
		changes[id] = c.children[i]
	}
	requestIDs, requestFields := listFieldIDs(request)
	liveIDs, liveFields := listFieldIDs(live)
	for i, field := range request.Children {
		change, liveField := changes[requestIDs[i]], liveFields[requestIDs[i]]
		if change != nil && change.base != nil && liveField != nil {
			var err error
			if field, err = change.merge(field, liveField); err != nil {
				return nil, err
			}
		} else if change != nil && change.isEqual && IsEqual(field, change.recorded) {
			continue // the live document lacks it
		}
		merged.Add(field)
	}
	_, baseFields := listFieldIDs(c.base)
	for _, id := range liveIDs {
		if baseFields[id] == nil && requestFields[id] == nil {
			merged.Add(liveFields[id])
		}
	}
	return &merged, nil
}

func (c *Change) mergeItems(request, live *codecs.Node) (*codecs.Node, error) {
	if len(request.Children) != len(c.children) {
		return request, nil // the scenario defines the list itself
	}
	items, indexesByKey := slices.Clone(live.Children), map[string][]int{}
	keyName := findKeyField(c.base.Children)
	for i, item := range items {
		key := getKey(item, keyName)
		indexesByKey[key] = append(indexesByKey[key], i)
	}
	// Without a key field, an item is identified by all its content.
	findItem := func(item *codecs.Node, mustBeEqual bool) (int, error) {
		indexes := slices.DeleteFunc(slices.Clone(indexesByKey[getKey(item, keyName)]), func(i int) bool {
			return items[i] == nil || (mustBeEqual || keyName == "") && !IsEqual(item, items[i])
		})
		if len(indexes) != 1 {
			return 0, fmt.Errorf("the live list %s has %d items that correspond to the one which the client changed or removed, expected 1", live.Name, len(indexes))
		}
		return indexes[0], nil
	}
	var prepended, appended []*codecs.Node
	hasKeptItem := len(c.base.Children) == len(c.removed)
	for i, change := range c.children {
		item := request.Children[i]
		hasKeptItem = hasKeptItem || change.base != nil
		switch {
		case change.base == nil && hasKeptItem:
			appended = append(appended, item)
		case change.base == nil:
			prepended = append(prepended, item)
		case !change.isEqual || !IsEqual(item, change.recorded):
			index, err := findItem(item, false)
			if err == nil {
				items[index], err = change.merge(item, items[index])
			}
			if err != nil {
				return nil, err
			}
		}
	}
	isGoneByKey := map[string]bool{}
	for _, item := range c.base.Children {
		key := getKey(item, keyName)
		isGoneByKey[key] = len(indexesByKey[key]) == 0
	}
	for _, item := range c.removed {
		// The key of a removed item is not in the request, so it cannot be correlated and may
		// now be another item's.
		index, err := findItem(item, true)
		if key := getKey(item, keyName); err != nil && isGoneByKey[key] && valueclass.IsHighEntropy(key) {
			if recreated := findRecreatedItems(item, items, isGoneByKey); len(recreated) == 1 {
				index, err = recreated[0], nil
			}
		}
		if err != nil {
			return nil, err
		}
		items[index] = nil
	}
	merged := *request
	merged.Children = slices.Concat(prepended, slices.DeleteFunc(items, func(item *codecs.Node) bool { return item == nil }), appended)
	return &merged, nil
}

// findRecreatedItems returns the indexes of the live items that differ from item only where it has
// a key of the recorded list that is absent. An earlier run of a flow that replaces items leaves
// those behind. An item with no other text than keys has no counterpart.
func findRecreatedItems(item *codecs.Node, live []*codecs.Node, isGoneByKey map[string]bool) (indexes []int) {
	hasText := false
	for n := range item.All() {
		_, isKey := isGoneByKey[n.Text]
		hasText = hasText || !isKey && strings.ContainsFunc(n.Text, unicode.IsLetter) && n.Attr("type") != "boolean"
	}
	var isEquivalent func(a, b *codecs.Node) bool
	isEquivalent = func(a, b *codecs.Node) bool {
		_, isRecordedKey := isGoneByKey[b.Text]
		return a.Name == b.Name && (a.Text == b.Text || isGoneByKey[a.Text] && b.Text != "" && !isRecordedKey) && slices.EqualFunc(a.Children, b.Children, isEquivalent)
	}
	for i, other := range live {
		if hasText && other != nil && isEquivalent(item, other) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

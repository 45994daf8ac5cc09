package nodes

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise/codecs"
)

const keyPrefix = "key-"

// NewMember combines a map's key and value. The value is named by the key, and receives the key's
// attributes with the prefix "key-". A key that has children results in a pair of <key> and
// <value> instead.
func (a *Arena) NewMember(key, value *codecs.Node) *codecs.Node {
	if len(key.Children) > 0 {
		key.Name, value.Name = "key", "value"
		return a.NewNode("entry").Set("type", "pair").Add(key, value)
	}
	value.Name = key.Text
	for _, attr := range key.Attrs {
		a.AddAttr(value, keyPrefix+attr.Name, attr.Value)
	}
	return value
}

// SplitMember is the inverse of NewMember. key is nil if it is a plain string equal to the
// member's name.
func SplitMember(member *codecs.Node) (key, value *codecs.Node, err error) {
	for _, attr := range member.Attrs {
		if attr.Name == "type" && attr.Value == "pair" {
			if key, value = member.FindChild("key"), member.FindChild("value"); key == nil || value == nil || len(member.Children) != 2 {
				return nil, nil, fmt.Errorf(`<%s type="pair"> must contain one <key> and one <value>`, member.Name)
			}
			return key, value, nil
		}
		if name, ok := strings.CutPrefix(attr.Name, keyPrefix); ok {
			if key == nil {
				key = codecs.Leaf(member.Name, member.Name)
			}
			key.Set(name, attr.Value)
		}
	}
	return key, member, nil
}

// EndContainer ends the list of n's children. Children imply that a node is a container, so the
// type is set only if removing one child would leave none.
func (a *Arena) EndContainer(n *codecs.Node, mark int, kind string) {
	if n.Children = a.EndList(mark); len(n.Children) < 2 {
		a.AddAttr(n, "type", kind)
	}
}

// GetType returns the attribute "type" or, if it is absent, "object" or "string" according to the
// content of n.
func GetType(n *codecs.Node) string {
	if kind := n.Attr("type"); kind != "" {
		return kind
	}
	if len(n.Children) > 0 {
		return "object"
	}
	return "string"
}

// ListKeys returns the names of n's members, if all its keys are plain strings.
func ListKeys(n *codecs.Node) ([]string, bool) {
	keys := make([]string, len(n.Children))
	for i, member := range n.Children {
		if key, _, err := SplitMember(member); key != nil || err != nil {
			return nil, false
		}
		keys[i] = member.Name
	}
	return keys, true
}

// FindOperation returns the operation name in a message of maps and arrays: the method of a
// MessagePack-RPC call, or a member such as "method" or "event".
func FindOperation(root *codecs.Node) string {
	isName := func(n *codecs.Node) bool {
		return n != nil && GetType(n) == "string" && n.Text != "" && len(n.Text) <= 80
	}
	if items := root.Children; GetType(root) == "array" {
		isCall := len(items) == 4 && items[0].Text == "0" || len(items) == 3 && items[0].Text == "2"
		if isCall && isName(items[len(items)-2]) {
			return items[len(items)-2].Text
		}
		return ""
	}
	for _, key := range []string{"method", "event", "action", "op"} {
		if member := root.FindChild(key); isName(member) {
			return member.Text
		}
	}
	return ""
}

// MaxRecordKeys is the maximum number of keys in a record definition.
const MaxRecordKeys = 1<<16 - 1

// DecodeRecord fills n with the members of a record, which is a map whose keys were defined once
// under id. decodeValue decodes the value of one key.
func (a *Arena) DecodeRecord(n *codecs.Node, id uint64, keys []string, value func(key string) (*codecs.Node, error)) error {
	mark := a.BeginList()
	for _, key := range keys {
		a.AddSharedSize(len(key))
		member, err := value(key)
		if err != nil {
			return err
		}
		a.Push(member)
	}
	a.EndContainer(n, mark, "object")
	a.AddAttr(n, "record", a.FormatUint(id))
	return nil
}

// DecodeSequence decodes values until next reports that none remain. A single value is the root;
// several are the children of a root of type "sequence".
func (a *Arena) DecodeSequence(next func() (value *codecs.Node, more bool, err error)) (*codecs.Node, error) {
	var values []*codecs.Node
	for {
		n, more, err := next()
		if err != nil || !more && values == nil {
			return n, err
		}
		if values = append(values, n); !more {
			return codecs.Element("", values...).Set("type", "sequence"), nil
		}
	}
}

// SplitSequence is the inverse of DecodeSequence.
func SplitSequence(root *codecs.Node) ([]*codecs.Node, error) {
	if GetType(root) == "sequence" {
		return root.Children, CheckNoText(root)
	}
	return []*codecs.Node{root}, nil
}

// ValidateType returns GetType(n), or an error if the content of n is invalid for that type.
func ValidateType(n *codecs.Node) (string, error) {
	switch kind := GetType(n); kind {
	case "array", "object":
		return kind, CheckNoText(n)
	case "null", "undefined":
		if TrimText(n) != "" {
			return "", NewTextError(n, "no text; change or remove its type")
		}
		return kind, CheckNoChildren(n)
	default:
		return kind, CheckNoChildren(n)
	}
}

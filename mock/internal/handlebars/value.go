package handlebars

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	jsoncodec "github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/mock/internal/javatime"
	"github.com/reprise/reprise/mock/internal/jsonpath"
)

// A value is nil, a string, a bool, a number, a list, a multiValue, an object, a date, or a
// *codecs.Node that is a JSON object or array.
type value any

type (
	number     string // the text of a JSON number
	list       []value
	multiValue []value // prints as its first item, like a repeated query parameter
)

// An object has named members, and prints as text.
type object struct {
	text    string
	members map[string]value
	items   list // the members that are addressed by index
}

type date struct {
	time.Time
	pattern string
}

func newInteger(i int) number { return number(strconv.Itoa(i)) }

// fromJSON converts a scalar node to its value, and returns any other node unchanged.
func fromJSON(n *codecs.Node) value {
	switch jsonpath.GetType(n) {
	case "", "null":
		return nil
	case "string":
		return n.Text
	case "number":
		return normalizeNumber(n.Text)
	case "boolean":
		return n.Text == "true"
	}
	return n
}

func toJSON(v value) *codecs.Node {
	switch v := v.(type) {
	case nil:
		return codecs.Leaf("item", "").Set("type", "null")
	case *codecs.Node:
		return new(*v)
	case number:
		return codecs.Leaf("item", string(v)).Set("type", "number")
	case bool:
		return codecs.Leaf("item", strconv.FormatBool(v)).Set("type", "boolean")
	case multiValue:
		if len(v) == 1 {
			return toJSON(v[0])
		}
	case string, date:
		return codecs.Leaf("item", formatValue(v))
	}
	keys, items := listMembers(v)
	container := jsonpath.NewArray(nil)
	for i, item := range items {
		if container.Add(toJSON(item)); keys != nil {
			container.Set("type", "object").Children[i].Name = keys[i]
		}
	}
	return container
}

// listMembers returns the items of a collection, with their keys unless it is a list.
func listMembers(v value) (keys []string, items []value) {
	switch v := v.(type) {
	case list:
		return nil, v
	case multiValue:
		return nil, v
	case object:
		if v.items != nil {
			return nil, v.items
		}
		for _, key := range slices.Sorted(maps.Keys(v.members)) {
			keys, items = append(keys, key), append(items, v.members[key])
		}
	case *codecs.Node:
		for _, child := range v.Children {
			if items = append(items, fromJSON(child)); jsonpath.GetType(v) == "object" {
				keys = append(keys, child.Name)
			}
		}
	}
	return keys, items
}

func getMember(v value, name string) value {
	switch v := v.(type) {
	case object:
		if member := v.members[name]; member != nil {
			return member
		}
		for key, member := range v.members { // header names are case-insensitive
			if strings.EqualFold(key, name) {
				return member
			}
		}
	case *codecs.Node:
		if jsonpath.GetType(v) == "object" {
			return fromJSON(v.FindChild(name))
		}
	}
	index, err := strconv.Atoi(name)
	if err != nil && !slices.Contains([]string{"first", "last", "size", "length"}, name) {
		return nil
	}
	keys, items := listMembers(v)
	switch {
	case keys != nil || items == nil:
		return nil
	case name == "size" || name == "length":
		return newInteger(len(items))
	case name == "last":
		index = len(items) - 1
	case index < 0: // -1 is the item before the last
		index += len(items) - 1
	}
	if index < 0 || index >= len(items) {
		return nil
	}
	return items[index]
}

func isTruthy(v value) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case string:
		return v != ""
	case number:
		return strings.Trim(string(v), "-0.") != ""
	case list, multiValue, *codecs.Node:
		_, items := listMembers(v)
		return len(items) > 0
	}
	return true
}

func formatValue(v value) string {
	switch v := v.(type) {
	case string:
		return v
	case number:
		return string(v)
	case bool:
		return strconv.FormatBool(v)
	case object:
		return v.text
	case multiValue:
		return formatValue(getMember(v, "first"))
	case list:
		return "[" + joinValues(v, ", ") + "]"
	case date:
		text, err := javatime.Format(v.Time, v.pattern)
		if err != nil {
			return "[ERROR: " + err.Error() + "]"
		}
		return text
	case *codecs.Node:
		if jsonpath.GetType(v) == "array" {
			return formatCompactJSON(v)
		}
		return formatPrettyJSON(v)
	}
	return ""
}

// normalizeNumber formats a number with a fraction or an exponent as a Java double.
func normalizeNumber(text string) number {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !strings.ContainsAny(text, ".eE") {
		return number(text)
	}
	digits, exponent := strconv.FormatFloat(f, 'f', -1, 64), ""
	if magnitude := math.Abs(f); magnitude >= 1e7 || magnitude < 1e-3 && f != 0 {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
		exponent = "E" + strconv.Itoa(parseInteger(exponent, 0))
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return number(digits + exponent)
}

func formatCompactJSON(n *codecs.Node) string {
	unstyled := &codecs.Node{Text: n.Text, Children: n.Children} // the root's attributes include the indentation
	if kind := jsonpath.GetType(n); kind != "string" {
		unstyled.Set("type", kind)
	}
	return string(jsoncodec.Append(nil, unstyled))
}

func formatPrettyJSON(n *codecs.Node) string { return string(appendPrettyJSON(nil, n, "\n")) }

func joinValues(items []value, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = formatValue(item)
	}
	return strings.Join(texts, separator)
}

// appendPrettyJSON formats like Jackson's default pretty printer. newline includes the indentation.
func appendPrettyJSON(dst []byte, n *codecs.Node, newline string) []byte {
	kind := jsonpath.GetType(n)
	if kind != "array" && kind != "object" {
		return jsoncodec.Append(dst, n)
	}
	open, end := "[", " ]"
	if kind == "object" {
		if open, end = "{", " }"; len(n.Children) > 0 {
			end = newline + "}"
		}
	}
	dst = append(dst, open...)
	for i, child := range n.Children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if kind == "array" {
			dst = appendPrettyJSON(append(dst, ' '), child, newline)
			continue
		}
		dst = jsoncodec.Append(append(dst, newline+"  "...), codecs.Leaf("", child.Name))
		dst = appendPrettyJSON(append(dst, " : "...), child, newline+"  ")
	}
	return append(dst, end...)
}

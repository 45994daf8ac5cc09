package jsonpath

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/mock/internal/pattern"
)

// A predicate tests the value current of the document root.
type predicate func(current, root *codecs.Node) bool

// GetType returns the JSON type of a node: object, array, string, number, boolean or null. It
// returns "" for nil.
func GetType(n *codecs.Node) string {
	switch kind := n.Attr("type"); {
	case kind != "" || n == nil:
		return kind
	case len(n.Children) > 0:
		return "object"
	}
	return "string"
}

// NewArray returns an array of existing nodes, which keep their names.
func NewArray(items []*codecs.Node) *codecs.Node {
	return codecs.Element("item", items...).Set("type", "array")
}

func newNumber(value float64) *codecs.Node {
	return codecs.Leaf("item", strconv.FormatFloat(value, 'f', -1, 64)).Set("type", "number")
}

// Evaluate returns the value at the path, or nil if it is missing. A path that can select several
// values returns an array of them.
func (p *Path) Evaluate(root *codecs.Node) *codecs.Node { return p.evaluate(root, root) }

func (p *Path) evaluate(current, root *codecs.Node) *codecs.Node {
	if !p.isRelative {
		current = root
	}
	selected, isDefinite := []*codecs.Node{current}, true
	for i, s := range p.steps {
		if isDefinite && len(selected) == 0 {
			return nil
		}
		var next []*codecs.Node
		for _, n := range selected {
			next = s.appendSelected(next, n, root, i == len(p.steps)-1, p.MissingAsNull)
		}
		selected = next
		isDefinite = isDefinite && !s.isRecursive && (len(s.indexes) == 1 || len(s.names) == 1 || len(s.names) > 1 && i == len(p.steps)-1)
	}
	result := NewArray(selected)
	if isDefinite && len(selected) == 0 {
		return nil
	} else if isDefinite {
		result = selected[0]
	}
	if p.function != "" {
		return functions[p.function](result)
	}
	return result
}

func (s *step) appendSelected(selected []*codecs.Node, n, root *codecs.Node, isLast, missingAsNull bool) []*codecs.Node {
	kind := GetType(n)
	switch length := len(n.Children); {
	case s.isWildcard:
		selected = append(selected, n.Children...)
	case s.filter != nil && kind == "object" && s.filter(n, root):
		selected = append(selected, n)
	case s.names != nil && kind == "object":
		var members []*codecs.Node
		for _, name := range s.names {
			if member := n.FindChild(name); member != nil {
				members = append(members, member)
			} else if isLast && missingAsNull {
				members = append(members, codecs.Leaf(name, "").Set("type", "null"))
			}
		}
		if len(s.names) > 1 && isLast {
			members = []*codecs.Node{codecs.Element("item", members...).Set("type", "object")}
		}
		selected = append(selected, members...)
	case kind != "array":
	case s.filter != nil:
		for _, item := range n.Children {
			if s.filter(item, root) {
				selected = append(selected, item)
			}
		}
	case s.slice != nil:
		start := min(max(resolveIndex(s.slice[0], length), 0), length)
		selected = append(selected, n.Children[start:min(max(resolveIndex(s.slice[1], length), start), length)]...)
	default:
		for _, index := range s.indexes {
			if index = resolveIndex(index, length); index >= 0 && index < length {
				selected = append(selected, n.Children[index])
			}
		}
	}
	if s.isRecursive {
		for _, child := range n.Children {
			selected = s.appendSelected(selected, child, root, isLast, missingAsNull)
		}
	}
	return selected
}

func resolveIndex(index, length int) int {
	if index < 0 {
		return length + index
	}
	return index
}

// compareScalars orders two strings, or a number and a numeric value.
func compareScalars(a, b *codecs.Node) (order int, ok bool) {
	kindA, kindB := GetType(a), GetType(b)
	if kindA == "string" && kindB == "string" {
		return strings.Compare(a.Text, b.Text), true
	}
	if kindA != "number" && kindB != "number" || a == nil || b == nil {
		return 0, false
	}
	x, errA := lang.ToNumber(a.Text)
	y, errB := lang.ToNumber(b.Text)
	return x.Cmp(y), errA == nil && errB == nil
}

func isEqual(a, b *codecs.Node) bool {
	if order, ok := compareScalars(a, b); ok {
		return order == 0
	}
	return a != nil && GetType(a) == GetType(b) && a.Text == b.Text && slices.EqualFunc(a.Children, b.Children, func(x, y *codecs.Node) bool {
		return isEqual(x, y) && (GetType(a) == "array" || x.Name == y.Name)
	})
}

func isIn(value, array *codecs.Node) bool {
	return GetType(array) == "array" && slices.ContainsFunc(array.Children, func(item *codecs.Node) bool { return isEqual(value, item) })
}

func newOrderOperator(accepted ...int) func(a, b *codecs.Node) bool {
	return func(a, b *codecs.Node) bool {
		order, ok := compareScalars(a, b)
		return ok && GetType(a) == GetType(b) && slices.Contains(accepted, order)
	}
}

// newSetOperator returns an operator that is true if finding an item of a whose membership in b
// is isMember has the result expected.
func newSetOperator(isMember, expected bool) func(a, b *codecs.Node) bool {
	return func(a, b *codecs.Node) bool {
		return GetType(a) == "array" && slices.ContainsFunc(a.Children, func(item *codecs.Node) bool { return isIn(item, b) == isMember }) == expected
	}
}

func getLength(n *codecs.Node) *codecs.Node {
	switch GetType(n) {
	case "string":
		return newNumber(float64(utf8.RuneCountInString(n.Text)))
	case "array", "object":
		return newNumber(float64(len(n.Children)))
	}
	return nil
}

var operators = map[string]func(a, b *codecs.Node) bool{
	"==":  isEqual,
	"!=":  func(a, b *codecs.Node) bool { return !isEqual(a, b) },
	"===": func(a, b *codecs.Node) bool { return isEqual(a, b) && GetType(a) == GetType(b) },
	"!==": func(a, b *codecs.Node) bool { return !isEqual(a, b) || GetType(a) != GetType(b) },
	"<":   newOrderOperator(-1), "<=": newOrderOperator(-1, 0), ">": newOrderOperator(1), ">=": newOrderOperator(0, 1),
	"in":       isIn,
	"nin":      func(a, b *codecs.Node) bool { return !isIn(a, b) },
	"subsetof": newSetOperator(false, false), "anyof": newSetOperator(true, true), "noneof": newSetOperator(true, false),
	"size": func(a, b *codecs.Node) bool { return isEqual(getLength(a), b) },
	"empty": func(a, b *codecs.Node) bool {
		length := getLength(a)
		return length != nil && b != nil && strconv.FormatBool(length.Text == "0") == b.Text
	},
	"contains": func(a, b *codecs.Node) bool {
		return isIn(b, a) || GetType(a) == "string" && GetType(b) == "string" && strings.Contains(a.Text, b.Text)
	},
}

func matchesRegexp(n *codecs.Node, re *pattern.Regexp) bool {
	switch GetType(n) {
	case "array":
		return slices.ContainsFunc(n.Children, func(item *codecs.Node) bool { return matchesRegexp(item, re) })
	case "string", "number", "boolean":
		return re.MatchString(n.Text)
	}
	return re.MatchString("")
}

// newAggregate returns a function of the numbers in an array. Its result is a Java double.
func newAggregate(aggregate func([]float64) float64) func(*codecs.Node) *codecs.Node {
	return func(array *codecs.Node) *codecs.Node {
		var numbers []float64
		for _, item := range array.Children {
			if number, err := strconv.ParseFloat(item.Text, 64); err == nil && GetType(item) == "number" {
				numbers = append(numbers, number)
			}
		}
		if numbers == nil {
			return nil
		}
		result := newNumber(aggregate(numbers))
		if !strings.Contains(result.Text, ".") {
			result.Text += ".0"
		}
		return result
	}
}

func sumNumbers(numbers []float64) (sum float64) {
	for _, number := range numbers {
		sum += number
	}
	return sum
}

var functions = map[string]func(*codecs.Node) *codecs.Node{
	"length": getLength, "size": getLength,
	"min": newAggregate(slices.Min[[]float64]), "max": newAggregate(slices.Max[[]float64]), "sum": newAggregate(sumNumbers),
	"avg":   newAggregate(func(numbers []float64) float64 { return sumNumbers(numbers) / float64(len(numbers)) }),
	"first": func(n *codecs.Node) *codecs.Node { return cmp.Or(n.Children...) },
	"last":  func(n *codecs.Node) *codecs.Node { return cmp.Or(n.Children[max(0, len(n.Children)-1):]...) },
	"keys": func(n *codecs.Node) *codecs.Node {
		keys := NewArray(nil)
		for _, member := range n.Children {
			keys.Add(codecs.Leaf("item", member.Name))
		}
		return keys
	},
}

package lang

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Value is nil (a missing value), a string, a bool, an int, a [Number] or a list. Variables and
// path matches are strings, which are converted when the other operand is a number.
type Value = any

// Text formats a value as a template does. Lists and maps are formatted as JSON.
func Text(v Value) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		return string(v)
	case int:
		return strconv.Itoa(v)
	case Number:
		return v.String()
	}
	return toJSON(v)
}

func toJSON(v Value) string {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	if e.Encode(v) != nil {
		return fmt.Sprint(v)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// describeValue formats a value for an error message.
func describeValue(v Value) string {
	switch v := v.(type) {
	case nil:
		return "nil"
	case string:
		if len(v) > 200 {
			return fmt.Sprintf("%.200q…", v)
		}
		return strconv.Quote(v)
	}
	return Text(v)
}

// IsTruthy converts a value to a boolean. The false values are false, nil, 0, an empty list and the
// strings "", "0" and "false".
func IsTruthy(v Value) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case string:
		return v != "" && v != "0" && v != "false"
	}
	if list, ok := asList(v); ok {
		return len(list) > 0
	}
	n, ok := asNumber(v)
	return !ok || n.toInt().Sign() != 0
}

func asList(v Value) ([]Value, bool) {
	switch v := v.(type) {
	case []Value:
		return v, true
	case []string:
		return toList(v), true
	case []int:
		return toList(v), true
	}
	return nil, false
}

func toList[T any](items []T) []Value {
	list := make([]Value, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}

func isNumber(v Value) bool {
	switch v.(type) {
	case int, int64, Number:
		return true
	}
	return false
}

func asNumber(v Value) (Number, bool) {
	switch v := v.(type) {
	case Number:
		return v, true
	case int:
		return NumberOf(int64(v)), true
	case int64:
		return NumberOf(v), true
	case string:
		return parseNumber(v)
	}
	return Number{}, false
}

// asInt is the fast path for integers that fit in an int.
func asInt(v Value) (int, bool) {
	switch v := v.(type) {
	case int:
		return v, true
	case string:
		if v != "" && len(v) < 19 && isDigit(v[0]) && !strings.Contains(v, ".") {
			i, err := strconv.Atoi(v)
			return i, err == nil
		}
	}
	return 0, false
}

// ToNumber converts a value to a number.
func ToNumber(v Value) (Number, error) {
	n, ok := asNumber(v)
	if !ok {
		return n, fmt.Errorf("%s is not a number", describeValue(v))
	}
	return n, nil
}

// Int converts a value to an integer.
func Int(v Value) (int64, error) {
	if i, ok := asInt(v); ok {
		return int64(i), nil
	}
	n, ok := asNumber(v)
	if integer := n.roundDown(); ok && integer.Cmp(n) == 0 && integer.units.IsInt64() {
		return integer.units.Int64(), nil
	}
	return 0, fmt.Errorf("%s is not an integer", describeValue(v))
}

// narrowToInt returns n as an int if it is one, so that it can index a list.
func narrowToInt(n Number) Value {
	if i := n.toInt(); n.scale == 0 && i.IsInt64() && int64(int(i.Int64())) == i.Int64() {
		return int(i.Int64())
	}
	return n
}

func compareNumbers(a, b Value) (order int, ok bool) {
	if x, ok := asInt(a); ok {
		if y, ok := asInt(b); ok {
			return cmp.Compare(x, y), true
		}
	}
	x, okX := asNumber(a)
	y, okY := asNumber(b)
	return x.Cmp(y), okX && okY
}

// isEqual compares two strings as strings, so "007" differs from "7", and a string with a number
// numerically.
func isEqual(a, b Value) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	if isNumber(a) || isNumber(b) {
		order, ok := compareNumbers(a, b)
		return ok && order == 0
	}
	if x, ok := asList(a); ok {
		y, ok := asList(b)
		return ok && slices.EqualFunc(x, y, isEqual)
	}
	return Text(a) == Text(b)
}

// isOrdered applies <, <=, > or >=: numerically if both operands parse as numbers, else to
// strings. It is false for a nil operand, and for a number and a non-numeric string.
func isOrdered(operator string, a, b Value) bool {
	order, ok := compareNumbers(a, b)
	if !ok {
		if a == nil || b == nil || isNumber(a) || isNumber(b) {
			return false
		}
		order = strings.Compare(Text(a), Text(b))
	}
	return order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && len(operator) == 2
}

func isContained(item, container Value) bool {
	if list, ok := asList(container); ok {
		return slices.ContainsFunc(list, func(v Value) bool { return isEqual(item, v) })
	}
	if m, ok := container.(map[string]any); ok {
		_, ok = m[Text(item)]
		return ok
	}
	return item != nil && container != nil && strings.Contains(Text(container), Text(item))
}

// matchText applies matches, startsWith or endsWith. It is false for a nil operand.
func matchText(operator string, text, operand Value) (bool, error) {
	switch {
	case text == nil || operand == nil:
		return false, nil
	case operator == "startsWith":
		return strings.HasPrefix(Text(text), Text(operand)), nil
	case operator == "endsWith":
		return strings.HasSuffix(Text(text), Text(operand)), nil
	}
	pattern, err := patterns.get(Text(operand))
	return err == nil && pattern.MatchString(Text(text)), err
}

func applyArithmetic(operator string, a, b Value) (Value, error) {
	if a == nil || b == nil {
		return nil, fmt.Errorf("%s %s %s: an operand has no value", describeValue(a), operator, describeValue(b))
	}
	if operator == "+" && !isNumber(a) && !isNumber(b) {
		return Text(a) + Text(b), nil
	}
	const half = math.MaxInt / 2
	if x, ok := asInt(a); ok && -half < x && x < half {
		if y, ok := asInt(b); ok && -half < y && y < half {
			switch operator {
			case "+":
				return x + y, nil
			case "-":
				return x - y, nil
			}
		}
	}
	x, errX := ToNumber(a)
	y, errY := ToNumber(b)
	if err := cmp.Or(errX, errY); err != nil {
		if operator == "+" {
			return Text(a) + Text(b), nil
		}
		return nil, err
	}
	n, err := applyOperator(operator, x, y)
	return narrowToInt(n), err
}

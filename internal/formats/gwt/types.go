package gwt

import (
	"math"
	"strconv"
	"strings"
)

// A kind specifies how a value is encoded.
type kind uint8

const (
	none kind = iota
	number
	long
	date
	text
	object
)

// A layout is the encoding of a JDK class: a single value, or an optional leading value followed
// by a count and items.
type layout struct {
	value      kind
	lead, item kind
	leadName   string
	pairs      bool
}

var (
	listLayout = layout{item: object}
	mapLayout  = layout{item: object, pairs: true}
)

var layouts = map[string]layout{
	"java.lang.String": {value: text}, "java.math.BigDecimal": {value: text}, "java.math.BigInteger": {value: text},
	"java.lang.Boolean": {value: number}, "java.lang.Byte": {value: number}, "java.lang.Character": {value: number},
	"java.lang.Short": {value: number}, "java.lang.Integer": {value: number}, "java.lang.Long": {value: long},
	"java.lang.Float": {value: number}, "java.lang.Double": {value: number},
	"java.util.Date": {value: date}, "java.sql.Date": {value: date}, "java.sql.Time": {value: date},
	"com.google.gwt.user.client.rpc.XsrfToken": {value: text},

	"java.util.ArrayList": listLayout, "java.util.LinkedList": listLayout, "java.util.Vector": listLayout,
	"java.util.HashSet": listLayout, "java.util.LinkedHashSet": listLayout,
	"java.util.HashMap": mapLayout, "java.util.IdentityHashMap": mapLayout,
	"java.util.LinkedHashMap": {lead: number, leadName: "accessOrder", item: object, pairs: true},
	"java.util.TreeMap":       {lead: object, leadName: "comparator", item: object, pairs: true},
	"java.util.TreeSet":       {lead: object, leadName: "comparator", item: object},

	"java.util.Collections$EmptyList": {}, "java.util.Collections$EmptySet": {}, "java.util.Collections$EmptyMap": {},
	"java.util.Collections$SingletonList": {lead: object, leadName: "item"},
}

func getClassName(signature string) string {
	name, _, _ := strings.Cut(signature, "/")
	return name
}

func getSimpleName(signature string) string {
	name := getClassName(signature)
	return name[strings.LastIndexByte(name, '.')+1:]
}

// findLayout returns the layout for a signature such as java.util.ArrayList/4159755760.
func findLayout(signature string) (layout, bool) {
	name := getClassName(signature)
	if element, ok := strings.CutPrefix(name, "["); ok {
		return layout{item: getKind(strings.TrimSuffix(strings.TrimPrefix(element, "L"), ";"))}, true
	}
	l, ok := layouts[name]
	return l, ok
}

// getKind returns the kind for the declared type of an argument or an array element.
func getKind(declared string) kind {
	switch getClassName(declared) {
	case "Z", "B", "C", "S", "I", "F", "D":
		return number
	case "J":
		return long
	case "java.lang.String":
		return text
	}
	return object
}

// isSignature reports whether a string names a class, with its checksum.
func isSignature(s string) bool {
	name, sum, _ := strings.Cut(s, "/")
	_, err := strconv.ParseUint(sum, 10, 32)
	return err == nil && strings.ContainsAny(name, ".[") && !strings.ContainsAny(name, " :")
}

const longDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789$_"

func formatLong(v int64) string {
	var digits [11]byte
	i := len(digits)
	for u := uint64(v); u != 0 || i == len(digits); u >>= 6 {
		i--
		digits[i] = longDigits[u&63]
	}
	return string(digits[i:])
}

// parseLong is the inverse of formatLong. It rejects non-canonical text.
func parseLong(s string) (v int64, ok bool) {
	for i := range len(s) {
		v = v<<6 | int64(strings.IndexByte(longDigits, s[i]))
	}
	return v, formatLong(v) == s
}

// encodeLong returns the tokens of a long in this message's version.
func (m *message) encodeLong(v int64) []token {
	if m.version >= base64Version {
		return []token{{formatLong(v), m.outcome != ""}}
	}
	low := v & math.MaxUint32
	return []token{{text: m.formatDouble(float64(low))}, {text: m.formatDouble(float64(v - low))}}
}

// formatDouble formats an integral value as JavaScript does in a request, and as Java does in a
// response.
func (m *message) formatDouble(f float64) string {
	switch {
	case m.outcome == "":
		return strconv.FormatFloat(f, 'f', -1, 64)
	case math.Abs(f) < 1e7:
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'E', -1, 64), "E+")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + "E" + strings.TrimPrefix(exponent, "0")
}

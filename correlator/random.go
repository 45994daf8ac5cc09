package correlator

import (
	"regexp"
	"strings"

	"github.com/reprise/reprise/internal/valueclass"
)

var tokenGroup = regexp.MustCompile(`[^_-]+`)

// formatRandomTemplate returns a template for a random value of the same shape.
func formatRandomTemplate(value string) string {
	switch {
	case valueclass.IsUUID(value) && value != strings.ToLower(value):
		return "{{ upper(uuid()) }}"
	case valueclass.IsUUID(value):
		return "{{ uuid() }}"
	}
	class := getAlphabet(value)
	pattern := tokenGroup.ReplaceAllStringFunc(value, func(group string) string {
		prefixLength := getPrefixLength(group)
		// A word or a version in front, as in "req-…" and "00-…", is kept, and digits remain digits.
		if len(group) < len(value)/2 && (len(group) <= 2 || !valueclass.Varies(group)) {
			prefixLength = len(group)
		}
		symbol := class
		if valueclass.IsNumber(group[prefixLength:]) {
			symbol = "0"
		}
		var literal strings.Builder
		for _, c := range group[:prefixLength] {
			literal.WriteString(`\\` + string(c))
		}
		return literal.String() + strings.Repeat(symbol, len(group)-prefixLength)
	})
	return `{{ like("` + pattern + `") }}`
}

// getAlphabet returns the symbol in a pattern of like() for the characters of a token.
func getAlphabet(token string) string {
	switch {
	case strings.Trim(token, "0123456789abcdef-_") == "":
		return "h"
	case strings.Trim(token, "0123456789ABCDEF-_") == "":
		return "H"
	case token == strings.ToLower(token):
		return "z"
	}
	return "x"
}

// getPrefixLength returns how much of "ORD20270102…" is prefixLength: its letters and first digit.
func getPrefixLength(token string) int {
	if digits := strings.TrimLeftFunc(token, func(r rune) bool { return r > '9' }); len(digits) >= 8 && valueclass.IsNumber(digits) {
		return len(token) - len(digits) + 1
	}
	return 0
}

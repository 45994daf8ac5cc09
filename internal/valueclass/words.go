package valueclass

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Split returns the words of a name in lower case and in any script: "orderId", "order_id" and
// "order[id]" all give "order", "id". Digits are dropped. An acronym is one word, as in
// "parentHTTPId", and includes a plural s, as in "userIDs".
func Split(name string) []string { return appendWords(nil, name) }

// appendWords is [Split] with a buffer from the caller.
func appendWords(words []string, name string) []string {
	start, previous := -1, rune(0)
	for i, r := range name {
		isLetter := unicode.IsLetter(r)
		if start >= 0 && (!isLetter || unicode.IsUpper(r) && startsWord(previous, name[i+utf8.RuneLen(r):])) {
			words, start = append(words, strings.ToLower(name[start:i])), -1
		}
		if isLetter && start < 0 {
			start = i
		}
		previous = r
	}
	if start >= 0 {
		words = append(words, strings.ToLower(name[start:]))
	}
	return words
}

// startsWord reports whether an upper-case letter between previous and rest begins a word.
func startsWord(previous rune, rest string) bool {
	next, _ := utf8.DecodeRuneInString(strings.TrimPrefix(rest, "s"))
	return unicode.IsLower(previous) || unicode.IsUpper(previous) && unicode.IsLower(next)
}

package compile

import (
	"regexp"

	"github.com/reprise/reprise/internal/valueclass"
)

// MaxDisplayedLength is the length of the longest value that reports show. A longer one may be a
// token that resembles words.
const MaxDisplayedLength = 19

var tokenPattern = regexp.MustCompile(`[\w+=-]{16,}`)

// MaskTokens truncates every token-like substring, since a response may contain one that is in no variable.
func MaskTokens(text string) string {
	return tokenPattern.ReplaceAllStringFunc(text, func(word string) string {
		if valueclass.IsRandom(word) || len(word) > MaxDisplayedLength && valueclass.HasDigit(word) {
			return word[:4] + "…"
		}
		return word
	})
}

package redact

import (
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/valueclass"
)

// A hintCache memoizes [valueclass.GetHint], since traffic repeats few names.
type hintCache struct {
	cached map[string]valueclass.Hint
	// passwordNames are fields that carried a password in a recording, whatever their hint.
	passwordNames map[string]bool
}

const maxCachedHints = 1 << 16

func (c *hintCache) get(name string) valueclass.Hint {
	if c.passwordNames[name] {
		return valueclass.PasswordHint
	}
	hint, ok := c.cached[name]
	if !ok {
		hint = valueclass.GetHint(name)
		if c.cached == nil {
			c.cached = map[string]valueclass.Hint{}
		}
		if len(c.cached) < maxCachedHints {
			c.cached[strings.Clone(name)] = hint
		}
	}
	return hint
}

// A candidate is a value whose context indicates that it may be a secret.
type candidate struct {
	name, value string
	hint        valueclass.Hint
	start, end  int // offsets in the scanned text
	// isSetting is true in a connection string, where a server sends no labels or code.
	isSetting bool
}

// isSecret classifies the value. Whatever a client sends under a secret's name is a secret. A
// server also sends labels, messages and code under such names.
func (c candidate) isSecret(fromClient bool) bool {
	switch {
	case c.hint < valueclass.KeyHint || isBlank(c.value):
		return false
	case c.hint <= valueclass.SessionHint:
		return isOpaque(c.value)
	case fromClient || c.isSetting:
		return true
	}
	return isOpaque(c.value) || isDistinctive(c.value) && !strings.ContainsAny(c.value, " (){}<>") &&
		valueclass.HasDigit(c.value) && !isLocator(c.value)
}

func isLocator(value string) bool {
	return strings.HasPrefix(value, "/") && !valueclass.HasKeyEntropy(value) || strings.Contains(value, "://")
}

// isOpaque reports whether value as a whole is a generated token, and not a URL, address or text.
func isOpaque(value string) bool {
	const minLength = 12
	return len(value) >= minLength && !strings.ContainsAny(value, " @") && !isLocator(value) && valueclass.IsRandom(value)
}

// isDistinctive reports whether value is unlikely to occur by chance: it is long, or mixes letters
// with other characters.
func isDistinctive(value string) bool { return isMixed(value) || len(value) >= 16 }

func isMixed(value string) bool {
	return len(value) >= 6 && strings.ContainsFunc(value, unicode.IsLetter) &&
		strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) })
}

// isSearchable reports whether every occurrence of value in any text can be taken for that value.
func isSearchable(value string) bool { return isDistinctive(value) || isOpaque(value) }

// isBlank reports whether value is a flag, a mask, a template or a placeholder.
func isBlank(value string) bool {
	switch strings.ToLower(value) {
	case "true", "false", "null", "none", "undefined", "on", "off", "yes", "no", "deleted", "0", "1":
		return true
	}
	return strings.Trim(value, "*• ") == "" || strings.Contains(value, Prefix) || value == redactedText ||
		value == "{{" || strings.HasPrefix(value, "{{") && strings.HasSuffix(value, "}}")
}

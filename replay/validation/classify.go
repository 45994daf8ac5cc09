package validation

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/valueclass"
)

// Name hints are evidence that a value varies between runs. A hint can exempt a value from a
// comparison; a field without one gets the default rules, whatever its language.
var (
	identifierHints = valueclass.NewSet("id ids iid uid uuid guid pid pk sid oid etag rev revid revision seq sequence serial nonce cursor hash")
	timeHints       = valueclass.NewSet("at time timestamp ts date ms millis seconds sec secs took elapsed duration latency uptime age ttl exp expires expiry iat nbf modified mtime")
	gaugeHints      = valueclass.NewSet("count size length bytes version index position offset number remaining port progress eta")
	// stateHints distinguish a polled state from content that rotates, and a code from a counter.
	stateHints = valueclass.NewSet("status state phase stage code result")
)

// getNameWords returns the lower-case words of a field name.
func getNameWords(name string) []string { return valueclass.Split(name) }

func isIdentifierName(name string) bool {
	words := getNameWords(name)
	return len(words) > 0 && identifierHints[words[len(words)-1]]
}

// isVolatileName reports whether name suggests an identifier, a time or a gauge.
func isVolatileName(name string) bool {
	return isIdentifierName(name) || timeHints.In(name) || gaugeHints.In(name)
}

// isSameName reports whether two field names are equal except for case and separators.
func isSameName(a, b string) bool {
	if a == b {
		return a != ""
	}
	words := getNameWords(a)
	return len(words) > 0 && slices.Equal(words, getNameWords(b))
}

const (
	clockPattern = `\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp]\.?[Mm]\b\.?)?(?:Z| ?[+-]\d\d:?\d\d)?`
	datePattern  = `(?:19|20)\d\d(?:-\d\d?-|/\d\d?/|\.\d\d?\.|年\d\d?月)\d\d?日?|\d\d?月\d\d?日|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|\d\d?/\d\d?/\d\d\b` +
		`|\b20\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:T?\d{4,9}Z?)?\b`
	// A month name in any language occurs next to a day and a year. English names occur without a year too.
	namedDatePattern = `(?:\pL+\.?,? )?(?:\d\d?\.? (?:de )?\pL{3,}\.?,? (?:de )?|\pL{3,}\.? \d\d?(?:st|nd|rd|th)?,? )20\d\d` +
		`|\b(?:\d\d? )?(?:Jan|Feb|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|il|e|y|ust|tember|ober|ember)?\b\.?(?: \d\d?\b)?` +
		`|\b(?:\d\d? )?Ma(?:rch|r|y)\b\.? \d+\b|\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b`
)

var (
	clockExpression    = regexp.MustCompile(clockPattern)
	dateExpression     = regexp.MustCompile(datePattern + "|" + namedDatePattern)
	durationExpression = regexp.MustCompile(`\b\d+(?:[.,]\d+)? ?(?:ms|µs|ns|s|secs?|seconds?|min|minutes?|hours?)\b`)
	yearExpression     = regexp.MustCompile(`\b20[2-9]\d(?:[-/][01]\d)?\b`)
	// An origin changes with --target.
	originExpression = regexp.MustCompile(`(?:\bhttps?|\bwss?)(?:://[^/\s"'<>?#]+|%3A%2F%2F[\w.-]+(?:%3A\d+)?)|\b(?:localhost|\d+\.\d+\.\d+\.\d+)(?::\d+)?`)
)

// hasTimestamp reports whether text contains a time of day.
func hasTimestamp(text string) bool {
	return strings.Contains(text, ":") && clockExpression.MatchString(text)
}

// hasDate reports whether text contains a calendar date or a time of day.
func hasDate(text string) bool {
	return hasTimestamp(text) || mayHaveDate(text) && dateExpression.MatchString(text)
}

// mayHaveDate is a necessary condition for a match of dateExpression, and is much faster.
func mayHaveDate(text string) bool {
	const minDigitCount = 4 // as in 1/2/27
	const namePrefixes = "JanFebMarAprMayJunJulAugSepOctNovDecMonTueWedThuFriSatSun"
	digitCount := 0
	for i := range len(text) {
		if valueclass.IsDigit(text[i]) {
			digitCount++
		} else if valueclass.IsUpper(text[i]) && i+3 <= len(text) && strings.Contains(namePrefixes, text[i:i+3]) {
			return true
		}
	}
	return digitCount >= minDigitCount || digitCount > 0 && strings.Contains(text, "月")
}

// isUnixTime reports whether text is a Unix time in s, ms, µs or ns, within 60 days of reference.
func isUnixTime(text string, reference time.Time) bool {
	number, isNumber := parseNumber(text)
	if !isNumber || number < 1e9 {
		return false
	}
	for number > 1e11 {
		number /= 1000
	}
	return math.Abs(number-float64(reference.Unix())) < 60*24*3600
}

// isNumeric reports whether text is a decimal number, with an optional sign, fraction and exponent.
func isNumeric[T string | []byte](text T) bool {
	digitCount := 0
	for i := range len(text) {
		switch c := text[i]; {
		case valueclass.IsDigit(c):
			digitCount++
		case c == '-' || c == '+':
			if i > 0 && text[i-1]|0x20 != 'e' {
				return false
			}
		case c != '.' && (c|0x20 != 'e' || digitCount == 0):
			return false
		}
	}
	return digitCount > 0
}

func parseNumber(text string) (float64, bool) {
	if !isNumeric(text) {
		return 0, false
	}
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil
}

// isDecimal reports whether text is a number with a fraction.
func isDecimal(text string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return valueclass.IsNumber(whole) && valueclass.IsNumber(fraction)
}

// isUpperCaseCode reports whether text has the form of an enum constant, such as RJCT or 3DS_APPROVED.
func isUpperCaseCode(text string) bool {
	letterCount := 0
	for i := range len(text) {
		switch c := text[i]; {
		case valueclass.IsUpper(c):
			letterCount++
		case c != '_' && !valueclass.IsDigit(c):
			return false
		}
	}
	return letterCount > 0 && (strings.Contains(text, "_") && letterCount*2 > len(text) || len(text) <= 5 || !valueclass.IsRandom(text))
}

// isGenerated reports whether text contains a token, a long number or another generated value.
func isGenerated(text string) bool { return !isUpperCaseCode(text) && valueclass.IsRandom(text) }

const (
	maxCodeLength = 40
	// maxPhraseLength is the size above which a text is content and not a message about a result.
	maxPhraseLength = 300
)

// isCode reports whether text is a short enumerated value, in any script.
func isCode(text string) bool {
	isPunctuation := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && r != '_' && r != '-'
	}
	return text != "" && len(text) <= maxCodeLength && !strings.ContainsFunc(text, isPunctuation) && !isGenerated(text) && !hasDate(text)
}

// isPhrase reports whether text is a short message for people.
func isPhrase(text string) bool {
	return len(text) <= maxPhraseLength && !strings.ContainsAny(text, "<{\n") && (strings.Contains(text, " ") || !valueclass.IsASCII(text))
}

// isDistinctive reports whether an occurrence of text elsewhere is unlikely to be a coincidence.
func isDistinctive(text string) bool {
	switch {
	case isNumeric(text):
		return len(text) >= 5 && valueclass.IsNumber(text) && !strings.HasSuffix(text, "00") && !hasDate(text)
	case !valueclass.IsASCII(text):
		return utf8.RuneCountInString(text) >= 2 && !hasDate(text)
	}
	return len(text) >= 4 && text != "true" && text != "false" && text != "null" && !hasDate(text)
}

// A wordSet contains lower-case words. In a script without spaces, each character is a word.
type wordSet map[string]bool

// add adds the words of text, except those of tokens and numbers.
func (s wordSet) add(text string) wordSet {
	for field := range strings.FieldsSeq(text) {
		if valueclass.Varies(field) && valueclass.IsASCII(field) {
			continue
		}
		for word := range strings.FieldsFuncSeq(strings.ToLower(field), func(r rune) bool { return !unicode.IsLetter(r) }) {
			if !strings.ContainsFunc(word, isUnspacedScript) {
				s[word] = true
				continue
			}
			for _, r := range word {
				s[string(r)] = true
			}
		}
	}
	return s
}

func isUnspacedScript(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// isMostlyMissing reports whether live lacks more than half of the words of s. A rejection in any
// language has other words than the confirmation that it replaces, whereas a confirmation with
// another name or number keeps most of its own.
func (s wordSet) isMostlyMissing(live wordSet) bool {
	keptCount := 0
	for word := range s {
		if live[word] {
			keptCount++
		}
	}
	return keptCount*2 < len(s)
}

// placeholder replaces a volatile part of a value.
const placeholder = "*"

// maskVolatile replaces the origins, times, dates, durations and tokens in text with placeholders.
func maskVolatile(text string) string {
	if valueclass.HasDigit(text) || strings.Contains(text, "//") {
		text = durationExpression.ReplaceAllLiteralString(maskClock(maskOrigins(text)), placeholder)
	}
	if mayHaveDate(text) {
		text = dateExpression.ReplaceAllLiteralString(text, placeholder)
	}
	if text = maskWords(text, isToken); !strings.Contains(text, "20") {
		return text
	}
	return yearExpression.ReplaceAllLiteralString(text, placeholder)
}

func maskOrigins(text string) string {
	return originExpression.ReplaceAllLiteralString(text, placeholder)
}

func maskClock(text string) string { return clockExpression.ReplaceAllLiteralString(text, placeholder) }

// maskWords replaces each run of token characters for which isVolatile is true with a placeholder.
func maskWords(text string, isVolatile func(word string) bool) string {
	var masked strings.Builder
	for start := 0; start < len(text); {
		end := start
		for end < len(text) && valueclass.InToken(text[end]) {
			end++
		}
		if end > start && isVolatile(text[start:end]) {
			masked.WriteString(placeholder)
		} else {
			end = max(end, start+1)
			masked.WriteString(text[start:end])
		}
		start = end
	}
	return masked.String()
}

// isToken reports whether word is random. Unlike valueclass.IsRandom, it is false for business
// data that is a long number with or without a prefix, such as an amount, an SKU or an IBAN.
func isToken(word string) bool {
	number := strings.TrimLeftFunc(word, func(r rune) bool { return r >= 'A' && r <= 'Z' || r == '-' || r == '_' })
	if strings.Trim(number, "0123456789-") == "" && number != "" || isIBAN(word) {
		return false
	}
	isShortHash := len(word) >= 7 && valueclass.HasDigit(word) && strings.Trim(word, "0123456789abcdef") == ""
	return isShortHash || isGenerated(word)
}

// isIBAN reports whether word has the layout and the ISO 7064 check digits of an IBAN.
func isIBAN(word string) bool {
	if len(word) < 15 || len(word) > 34 || !valueclass.IsUpper(word[0]) || !valueclass.IsUpper(word[1]) || !valueclass.IsNumber(word[2:4]) {
		return false
	}
	remainder := 0
	for _, c := range []byte(word[4:] + word[:4]) {
		switch {
		case valueclass.IsDigit(c):
			remainder = (remainder*10 + int(c-'0')) % 97
		case valueclass.IsUpper(c):
			remainder = (remainder*100 + int(c-'A') + 10) % 97
		default:
			return false
		}
	}
	return remainder == 1
}

// quoteText returns text as one quoted line of limited length.
func quoteText(text string) string {
	const maxLength = 160
	text = collapseSpace(text)
	if len(text) > maxLength {
		text = strings.ToValidUTF8(text[:maxLength], "") + "…"
	}
	return strconv.Quote(text)
}

func collapseSpace(text string) string {
	text = strings.TrimSpace(text)
	if valueclass.IsASCII(text) && !strings.ContainsAny(text, "\t\n\v\f\r") && !strings.Contains(text, "  ") {
		return text
	}
	return strings.Join(strings.Fields(text), " ")
}

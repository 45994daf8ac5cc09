package redact

import (
	_ "embed"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/reprise/reprise/internal/valueclass"
)

// A shape identifies a secret by its own text. Its pattern runs only where one of its keywords
// occurs, and the first group is the secret.
type shape struct {
	name     string
	hint     valueclass.Hint
	keywords []string
	pattern  *regexp.Regexp
}

const (
	jwtName        = "jwt"
	cardNumberName = "card number"
)

var shapes = []shape{
	{jwtName, valueclass.TokenHint, []string{"eyJ"}, regexp.MustCompile(`^(eyJ[\w-]{8,}\.[\w-]*\.[\w.-]{15,}[\w-])`)},
	{"token", valueclass.SessionHint, []string{"Bearer ", "bearer "}, regexp.MustCompile(`^.earer ([\w.~+/-]+=*)`)},
	{"password", valueclass.PasswordHint, []string{"://"}, regexp.MustCompile(`^://[^/\s:@"'<>]{0,200}:([^/\s@"'<>$]{1,200})@\w`)},
	{"private key", valueclass.TokenHint, []string{"PRIVATE KEY-----"}, regexp.MustCompile(`^PRIVATE KEY-----\s+([\w+/=\s]{40,}?)\s*-----END`)},
}

// scanShapes yields the secrets of text that have a published pattern or a checksum.
func scanShapes(text string) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		if len(text) < minCardLength && !strings.Contains(text, "@") {
			return // too short for any shape, as most values are
		}
		for i := range shapes {
			for _, keyword := range shapes[i].keywords {
				if !shapes[i].scan(text, keyword, yield) {
					return
				}
			}
		}
		_ = scanVendorKeys(text, yield) && scanAccountNumbers(text, yield)
	}
}

func (s *shape) scan(text, keyword string, yield func(candidate) bool) bool {
	for offset := 0; ; {
		distance := strings.Index(text[offset:], keyword)
		if distance < 0 {
			return true
		}
		offset += distance
		match := s.pattern.FindStringSubmatchIndex(text[offset:])
		if match == nil {
			// Skipping the rest of the word keeps the time linear for a run of repeated keywords.
			for offset += len(keyword); offset < len(text) && isBase64(text[offset]); {
				offset++
			}
			continue
		}
		start, end := offset+match[2], offset+match[3]
		if !yield(candidate{name: s.name, value: unescapeAll(text[start:end]), hint: s.hint, start: start, end: end}) {
			return false
		}
		offset = end
	}
}

//go:generate go run generate_rules.go
//go:embed vendor_keys.tsv
var vendorKeyRules string

// A vendorRule is one keyword of a rule in vendor_keys.tsv.
type vendorRule struct {
	keyword string // in lower case
	pattern func() *regexp.Regexp
}

// hashBigram ignores letter case.
func hashBigram(text string) int { return int(text[0]&31)<<5 | int(text[1]&31) }

// loadVendorRules indexes the rules by the start of their keywords. Patterns compile on first use.
var loadVendorRules = sync.OnceValue(func() *[1 << 10][]*vendorRule {
	var index [1 << 10][]*vendorRule
	for line := range strings.Lines(vendorKeyRules) {
		if columns := strings.Split(strings.TrimSpace(line), "\t"); len(columns) == 3 {
			pattern := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(columns[2]) })
			for keyword := range strings.FieldsSeq(columns[1]) {
				index[hashBigram(keyword)] = append(index[hashBigram(keyword)], &vendorRule{keyword, pattern})
			}
		}
	}
	return &index
})

const maxKeyLength = 1024

func isKeyByte(c byte) bool { return isBase64(c) || c == '.' || c == '~' }

func scanVendorKeys(text string, yield func(candidate) bool) bool {
	for start, end := range iterateRuns(text, isKeyByte) {
		if end-start < 16 || end-start > maxKeyLength {
			continue
		}
		if from, to := findVendorKey(text[start:end]); to > 0 {
			if !yield(candidate{name: "api key", value: text[start+from : start+to], hint: valueclass.TokenHint, start: start + from, end: start + to}) {
				return false
			}
		}
	}
	return true
}

// findVendorKey returns the offsets of the first key in run, or zeros.
func findVendorKey(run string) (start, end int) {
	index := loadVendorRules()
	var triedRules []*vendorRule
	for offset := range len(run) - 1 {
		rest := run[offset:]
		for _, rule := range index[hashBigram(rest)] {
			if len(rest) < len(rule.keyword) || !strings.EqualFold(rest[:len(rule.keyword)], rule.keyword) || slices.Contains(triedRules, rule) {
				continue
			}
			if match := rule.pattern().FindStringIndex(run); match != nil && valueclass.IsRandom(run[match[0]:match[1]]) {
				return match[0], match[1]
			}
			// Vendors change the length of their keys more often than the prefix.
			prefix, key := run[:len(rule.keyword)], strings.TrimRight(run[len(rule.keyword):], ".")
			if offset == 0 && len(prefix) >= 4 && prefix == rule.keyword && !valueclass.IsAlnum(run[len(prefix)-1]) &&
				valueclass.HasKeyEntropy(key) && uuid.Validate(key) != nil && !strings.ContainsAny(key, "./") {
				return 0, len(prefix) + len(key)
			}
			triedRules = append(triedRules, rule)
		}
	}
	return 0, 0
}

const minCardLength = 13

var (
	separatorRemover = strings.NewReplacer(" ", "", "-", "")
	accountNumber    = regexp.MustCompile(`^(?:\d{13,19}|\d{4}[ -]\d{6}[ -]\d{4,5}|\d{4}(?:[ -]\d{4}){3}|[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3})?))\b`)
	// issuerRange matches the prefixes and lengths that the payment card networks assign.
	issuerRange = regexp.MustCompile(`^(?:4\d{12}|(?:4\d|5[0-8]|2[2-7]|35|6\d)\d{14}|3[47]\d{13}|3[0689]\d{12}|62\d{15,17})$`)
)

// scanAccountNumbers yields the payment card numbers and IBANs of text that have a valid checksum.
func scanAccountNumbers(text string, yield func(candidate) bool) bool {
	for start, end := range iterateRuns(text, valueclass.IsAlnum) {
		if end-start < 4 || !valueclass.IsNumber(text[start+2:start+4]) || start > 0 && strings.IndexByte(".-_", text[start-1]) >= 0 ||
			end-start < minCardLength && (end-start > 4 || end == len(text) || text[end] != ' ' && text[end] != '-') {
			continue
		}
		value := accountNumber.FindString(text[start:min(len(text), start+48)])
		compact := separatorRemover.Replace(value)
		c := candidate{value: value, hint: valueclass.TokenHint, start: start, end: start + len(value)}
		switch {
		case value == "":
			continue
		case issuerRange.MatchString(compact) && hasLuhnChecksum(compact):
			c.name = cardNumberName
		case valueclass.IsUpper(compact[0]) && len(compact) >= 15 && hasIBANChecksum(compact):
			c.name = "iban"
		default:
			continue
		}
		if !yield(c) {
			return false
		}
	}
	return true
}

func hasLuhnChecksum(digits string) bool {
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += digit/10 + digit%10
	}
	return sum%10 == 0
}

func hasIBANChecksum(iban string) bool {
	remainder := 0
	for _, c := range iban[4:] + iban[:4] {
		if c <= '9' {
			remainder = (remainder*10 + int(c-'0')) % 97
		} else {
			remainder = (remainder*100 + int(c-'A') + 10) % 97
		}
	}
	return remainder == 1
}

package redact

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/charmap"

	"github.com/reprise/reprise/internal/valueclass"
)

// Prefix starts the placeholder of a secret that the client supplied. The complete placeholder is
// the name of the environment variable from which a replay reads the secret.
const Prefix = "REPRISE_SECRET_"

// Placeholder matches such a placeholder.
var Placeholder = regexp.MustCompile(Prefix + `[A-Z0-9_]+`)

// NumberSuffix follows a placeholder that is a string only because a JSON number cannot contain it.
// It is not part of the variable's name.
const NumberSuffix = "_AS_NUMBER"

// assignPlaceholders gives each secret its placeholder and returns the variables of a replay.
func (f *finder) assignPlaceholders() (variables []string) {
	generator := placeholderGenerator{used: map[string]bool{}, countByName: map[string]int{}}
	var issuedPatterns []*pattern
	for _, s := range f.secrets {
		if s.placeholder != "" {
			generator.used[s.placeholder] = true
			continue
		}
		// A user cannot supply a preference cookie or a single-use value.
		name := strings.ToLower(s.name)
		isRequired := s.hint == valueclass.PasswordHint || s.hint != valueclass.NoHint && s.isReplayed
		s.isClientSupplied = s.isClientSupplied && isRequired && !strings.HasSuffix(name, "verifier") && !strings.HasSuffix(name, "nonce")
		if !s.isClientSupplied && s.isGlobal {
			issuedPatterns = append(issuedPatterns, &pattern{text: getSecretPart(unescapeAll(s.value)), secret: s})
		}
	}
	issued := newMatcher(issuedPatterns)

	// Shorter secrets are first, so that a token inside another has the same placeholder there.
	for _, s := range slices.SortedStableFunc(slices.Values(f.secrets), func(a, b *secret) int { return len(a.value) - len(b.value) }) {
		if s.placeholder == "" {
			s.assignSyntheticToken(&generator, issued)
		}
	}
	// A password that its field name identifies gets the variable without a number.
	for _, isNamed := range []bool{true, false} {
		for _, s := range f.secrets {
			if s.placeholder == "" && (s.reason != ByAuthentication) == isNamed {
				s.text, s.placeholder = s.value, generator.makeVariableName(s, f.isOnlyPassword(s))
				variables = append(variables, s.placeholder)
			}
		}
	}
	return variables
}

// isOnlyPassword reports whether s is the only typed secret of its exchange.
func (f *finder) isOnlyPassword(s *secret) bool {
	return s.reason == ByAuthentication && !slices.ContainsFunc(f.secrets, func(other *secret) bool {
		return other != s && other.exchange == s.exchange && other.isClientSupplied && other.hint >= valueclass.TokenHint && other.reason != ByCookie
	})
}

// assignSyntheticToken does nothing if the client supplied s and it contains no issued token.
func (s *secret) assignSyntheticToken(generator *placeholderGenerator, issued *matcher) {
	text := getSecretPart(unescapeAll(s.value))
	token, isDerived := []byte(generator.makeSyntheticToken(s.name, text)), false
	// Removing one byte from either end keeps the token from matching only itself.
	for skip := 0; skip < 2 && len(text) > 0; skip++ {
		for start, p := range issued.findLongest(text[skip : len(text)-1+skip]) {
			if p.secret.isSynthetic {
				copy(token[skip+start:], p.secret.placeholder)
				isDerived = true
			}
		}
	}
	if !s.isClientSupplied || isDerived && s.hint != valueclass.PasswordHint {
		s.text, s.placeholder, s.isSynthetic = text, string(token), true
	}
}

// A placeholderGenerator returns distinct placeholders.
type placeholderGenerator struct {
	used        map[string]bool
	countByName map[string]int
}

var specificPasswordName = regexp.MustCompile(`SECRET|(^|_)(PIN|T?OTP|CV[VC]|CODES?|ANSWER)$`)

func (g *placeholderGenerator) makeVariableName(s *secret, isOnlyPassword bool) string {
	words := slices.DeleteFunc(valueclass.Split(s.name), func(word string) bool {
		return word == "x" || strings.ContainsFunc(word, func(r rune) bool { return r > 'z' })
	})
	base := strings.ToUpper(strings.Join(words[max(0, len(words)-3):], "_"))
	isPassword := s.hint == valueclass.PasswordHint && (s.reason == ByName || s.reason == ByShape || s.reason == ByBrowser || isOnlyPassword || s.reason == ByAuthentication && isPositional(s.name))
	switch {
	case isPassword && !specificPasswordName.MatchString(base):
		base = "PASSWORD"
	case base == "":
		base = "TOKEN"
	}
	for {
		name := Prefix + base
		if g.countByName[name]++; g.countByName[name] > 1 {
			name += "_" + strconv.Itoa(g.countByName[name])
		}
		if !g.used[name] {
			g.used[name] = true
			return name
		}
	}
}

// makeSyntheticToken returns text with the length, alphabet and punctuation of value, so that a
// parser of the token accepts it. The characters depend on name and on how many tokens of that name
// came before, so exports are reproducible and reveal nothing else about value.
func (g *placeholderGenerator) makeSyntheticToken(name, value string) string {
	const maxAttempts = 20 // a very short value has few distinct tokens
	for attempt := 1; ; attempt++ {
		g.countByName[name]++
		random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(name + "\x00" + strconv.Itoa(g.countByName[name])))))
		token := generateToken(random, value)
		// The correlator must classify the token as it does the value. A long token that equals
		// value is from an earlier redaction, and remains.
		if (token != value || len(value) >= 8) && !g.used[token] && (valueclass.IsRandom(token) || !valueclass.IsRandom(value)) || attempt == maxAttempts {
			g.used[token] = true
			return token
		}
	}
}

func generateToken(random *rand.Rand, value string) string {
	const digits, lowerCase, upperCase = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	isHex := !strings.ContainsFunc(value, func(r rune) bool { return r > 'z' || r|0x20 > 'f' && r|0x20 <= 'z' })
	letterCount, marker := len(lowerCase), "REDACTED"
	if isHex {
		letterCount, marker = 6, "00000000"
	}
	var alphabet string
	if valueclass.HasDigit(value) || len(value) >= 16 {
		alphabet = digits
	}
	if strings.ContainsAny(value, upperCase) {
		alphabet += upperCase[:letterCount]
	}
	if strings.ContainsAny(value, lowerCase) || alphabet == "" {
		alphabet += lowerCase[:letterCount]
	}
	token, isUUID := []byte(value), len(value) == 36 && uuid.Validate(value) == nil
	needsMarker := len(value) >= 20 && !valueclass.IsNumber(value) // indicates that the token is synthetic
	for start, end := range iterateRuns(value, func(c byte) bool { return c >= 0x80 || valueclass.IsAlnum(c) }) {
		runAlphabet := alphabet
		if valueclass.IsNumber(value[start:end]) && !isUUID {
			runAlphabet = digits[1:] // a leading zero would be an invalid JSON number
		}
		for i := start; i < end; i++ {
			token[i] = runAlphabet[random.IntN(len(runAlphabet))]
		}
		if needsMarker && end-start >= len(marker) {
			copy(token[start:], marker)
			needsMarker = false
		}
	}
	if isUUID {
		token[14], token[19] = value[14], '8' // the version and the variant
	}
	return string(token)
}

// getSecretPart returns the part of a token that makes it a credential. For a JWT that is the
// signature, since clients read the claims.
func getSecretPart(value string) string {
	if parts := strings.Split(value, "."); len(parts) == 3 && strings.HasPrefix(value, "eyJ") && len(parts[2]) >= 16 {
		return parts[2]
	}
	return value
}

// makePatterns returns the encodings of s that [unescapeLayers] does not undo.
func (s *secret) makePatterns() []*pattern {
	isWord := !isSearchable(s.value)
	patterns := []*pattern{{text: s.text, placeholder: s.placeholder, isSynthetic: s.isSynthetic, isWord: isWord, secret: s}}
	addPattern := func(text, placeholder string) {
		patterns = append(patterns, &pattern{text: text, placeholder: placeholder, isWord: isWord, secret: s})
	}
	if strings.HasSuffix(strings.ToLower(s.name), "verifier") {
		addPattern(computePKCEChallenge(s.text), computePKCEChallenge(s.placeholder))
	}
	for _, layer := range unescapeLayers(s.text)[1:] {
		addPattern(layer.text, s.placeholder)
	}
	if latin, err := charmap.Windows1252.NewEncoder().String(s.text); err == nil && latin != s.text {
		addPattern(latin, s.placeholder)
	}
	if !isWord {
		hexText, hexPlaceholder := hex.EncodeToString([]byte(s.text)), hex.EncodeToString([]byte(s.placeholder))
		addPattern(hexText, hexPlaceholder)
		addPattern(strings.ToUpper(hexText), strings.ToUpper(hexPlaceholder))
		addPattern(encodeUTF16(s.text), encodeUTF16(s.placeholder))
	}
	return patterns
}

func computePKCEChallenge(verifier string) string {
	sum := sha256.Sum256([]byte(verifier))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// encodeUTF16 omits the last zero byte, so that the result matches in either byte order.
func encodeUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return strings.TrimSuffix(string(data), "\x00")
}

package valueclass

import "strings"

// minKeyLength is the number of random characters that carry about 64 bits in hexadecimal.
const minKeyLength = 16

// HasKeyEntropy reports whether token has enough random characters to be a key that cannot be
// guessed. It is stricter than [IsRandom]: numbers, dates and short identifiers do not qualify.
func HasKeyEntropy(token string) bool {
	if len(token) < minKeyLength {
		return false
	}
	randomLength, hexLength := 0, 0
	for piece := range strings.FieldsFuncSeq(token, func(r rune) bool { return r > 'z' || !IsAlnum(byte(r)) }) {
		if strings.Trim(piece, "0123456789abcdefABCDEF") == "" {
			hexLength += len(piece)
		}
		// IsRandom needs more than one group of a grouped key such as "K7MQ2-XWD9P".
		isGroup := len(piece) <= 6 && HasDigit(strings.TrimRight(piece, "0123456789"))
		if !IsNumber(piece) && (isGroup || IsRandom(piece)) {
			randomLength += len(piece)
		}
	}
	isUUID := hexLength >= 32 && strings.Count(token, "-") >= 4 && strings.ContainsAny(token, "abcdefABCDEF")
	return randomLength >= minKeyLength || isUUID
}

package codectest

import (
	"math/rand/v2"
	"strings"
)

// DelimiterText is a value that contains the delimiters and escapes of every text format.
const DelimiterText = "a&b=c \"d\" 'e' <f> %41+\\n ]]> &amp; ${g} `h` é😀 /?#;\t."

// CheckRandomInputs concatenates random fragments, from a fixed seed, and checks the round trip of
// every result that decodes. Some must decode. The "%s" in pattern is replaced by the
// concatenation.
func (s Subject) CheckRandomInputs(t T, pattern string, fragments ...string) {
	t.Helper()
	const attemptCount, maxFragmentCount = 1500, 12
	random, decoded := rand.New(rand.NewPCG(1, 2)), 0
	for range attemptCount {
		var input strings.Builder
		for range 1 + random.IntN(maxFragmentCount) {
			input.WriteString(fragments[random.IntN(len(fragments))])
		}
		body := []byte(strings.Replace(pattern, "%s", input.String(), 1))
		if _, err := s.Decode(body); err == nil {
			decoded++
			s.RoundTrip(t, body)
		}
	}
	if decoded < attemptCount/50 {
		t.Fatalf("only %d of %d inputs decode, too few for a meaningful check", decoded, attemptCount)
	}
}

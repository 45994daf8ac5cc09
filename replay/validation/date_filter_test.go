package validation

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMayHaveDateAcceptsEveryMatch(t *testing.T) {
	fragments := strings.Split("1|2|12|27|2027|19|-|/|.|,| | |年|月|日|T|Z|de |th|mai|März|Jan|February|Mar|May|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec|"+
		"Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday|lamp", "|")
	random, matchCount := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		var text string
		for range 1 + random.IntN(6) {
			// Half of the choices are numbers and separators.
			text += fragments[random.IntN([]int{15, len(fragments)}[random.IntN(2)])]
		}
		if !dateExpression.MatchString(text) {
			continue
		}
		if matchCount++; !mayHaveDate(text) {
			t.Fatalf("mayHaveDate(%q) is false, but dateExpression matches", text)
		}
	}
	if matchCount < 500 {
		t.Fatalf("only %d texts match, too few for a meaningful check", matchCount)
	}
}

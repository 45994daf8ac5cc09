package correlator_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const (
	digits = "0123456789"
	small  = "abcdefghijklmnopqrstuvwxyz"
	large  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// Some tokens read as words or as small numbers by chance. Few of them may be missed.
func TestTokensOfEveryShape(t *testing.T) {
	fixtures := map[string]string{
		"a header":   "GET /\n200 ¦ <meta name=guard content=@>\nPOST /x ¦ X-Guard: @",
		"a script":   "GET /\n200 ¦ <script>var a = 'x', k = '@';</script>\nPOST /x ¦ {\"proof\":\"@\"}",
		"data":       "GET /start\n200 ¦ {\"flow\":\"@\"}\nGET /steps/@/next",
		"a sentence": "POST /send\n200 ¦ <p>Enter @ below.</p>\nPOST /check ¦ answer=@",
		"a link":     "GET /\n200 ¦ <a href=/help>Help</a><a href=/go/@>Go</a>\nGET /go/@",
		"a redirect": "GET /in\n302 ¦ Location: /back?c=@\nGET /back?c=@\n200\nPOST /swap ¦ grant=@",
	}
	for _, shape := range []struct {
		alphabet string
		length   int
	}{
		{digits + "abcdef", 8}, {digits + "abcdef", 16}, {digits + small, 11}, {digits + large, 10},
		{digits + small + large, 8}, {digits + small + large + "-_", 12}, {digits + small + large + "-_", 22},
		{small, 16}, {small + large, 12}, {digits, 9},
	} {
		r := rand.New(rand.NewPCG(5, 6))
		draw := func() string {
			token := make([]byte, shape.length)
			for i := range token {
				token[i] = shape.alphabet[r.IntN(len(shape.alphabet))]
			}
			return string(token)
		}
		const sampleCount = 60
		pairs := make([]string, sampleCount)
		for i := range pairs {
			pairs[i] = "«" + draw() + "|" + draw() + "»"
		}
		for name, fixture := range fixtures {
			missed := slices.DeleteFunc(slices.Clone(pairs), func(pair string) bool {
				actual, expected, _ := replayFixture(t, strings.ReplaceAll(fixture, "@", pair))
				return slices.Equal(actual, expected)
			})
			if len(missed) > sampleCount/12 {
				t.Errorf("in %s, %d of %d were missed, such as %s", name, len(missed), sampleCount, missed[0])
			}
		}
	}
}

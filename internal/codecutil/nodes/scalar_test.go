package nodes

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestFormatFloatFastPathMatchesStrconv(t *testing.T) {
	var a Arena
	r := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		f := float64(r.Int64N(int64(math.Pow10(1+r.IntN(15))))) / math.Pow10(r.IntN(4))
		if actual, expected := a.FormatFloat(math.Float64bits(f), 8), strconv.FormatFloat(f, 'f', -1, 64); actual != expected {
			t.Fatalf("got %s, expected %s", actual, expected)
		}
	}
}

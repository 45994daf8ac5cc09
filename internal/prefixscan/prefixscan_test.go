package prefixscan

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
)

func TestIndexEqualsBytewiseSearch(t *testing.T) {
	pieces := []string{"<", "<<", "<=", "=", `="A`, "=inp", "<td>", "</a>", "<INPut", "<in", "<!", "<a ", "<ab", "é<\xff", "input", strings.Repeat("<td>x</td>", 9), strings.Repeat(" ", 61)}
	for _, prefixes := range [][]string{{"<inp", "<!", "<a "}, {"<inp", "<!", `="a`}} {
		set := NewSet(prefixes...)
		testenv.CheckProperty(t, func(t *rapid.T) {
			source := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 20).Draw(t, "source"), "")
			for start, expected := len(source), -1; start >= 0; start-- {
				if slices.ContainsFunc(prefixes, func(prefix string) bool {
					return strings.EqualFold(source[start:min(start+len(prefix), len(source))], prefix)
				}) {
					expected = start
				}
				if actual := set.Index([]byte(source), start); actual != expected {
					t.Fatalf("Index(%q, %d) = %d, expected %d", source, start, actual, expected)
				}
			}
		})
	}
}

func BenchmarkIndex(b *testing.B) {
	set, page := NewSet("<input", `="alert`), []byte(strings.Repeat(`<tr><td><a href="/orders/17">Order 17</a></td><td class="amount">1.50</td></tr>`, 1000))
	b.SetBytes(int64(len(page)))
	for b.Loop() {
		set.Index(page, 0)
	}
}

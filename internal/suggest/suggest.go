// Package suggest finds the intended name for a misspelled one, for error messages.
package suggest

import (
	"iter"
	"slices"
	"strings"
)

// Nearest returns the name with the smallest edit distance to a misspelled one, or "" if none is
// close.
func Nearest(misspelled string, names iter.Seq[string]) string {
	best, minDistance := "", 1+min((len(misspelled)+2)/3, 3)
	for _, name := range slices.Sorted(names) {
		if len(name) < len(misspelled)+minDistance && len(misspelled) < min(len(name)+minDistance, 100) {
			if d := editDistance(strings.ToLower(misspelled), strings.ToLower(name)); d < minDistance {
				best, minDistance = name, d
			}
		}
	}
	return best
}

// editDistance returns the Levenshtein distance between a and b, in bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

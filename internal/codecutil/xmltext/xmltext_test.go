package xmltext

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestWordScansEqualBytewiseScans(t *testing.T) {
	textReplacer := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;")
	attrReplacer := strings.NewReplacer(`"`, "&quot;", "\n", "&#10;", "\t", "&#9;")
	random := rand.New(rand.NewPCG(1, 2))
	for range 30_000 {
		text := bytes.Repeat([]byte("a"), random.IntN(40))
		for range min(len(text), random.IntN(6)) {
			text[random.IntN(len(text))] = byte(random.IntN(1 << (6 + 2*random.IntN(2))))
		}
		expectedOffset := slices.IndexFunc(append(text, '<'), func(c byte) bool { return c < ' ' || strings.Contains(`"&<>\`, string(c)) })
		if offset := FindSpecial(text, 0); offset != expectedOffset {
			t.Fatalf("FindSpecial(%q) = %d, expected %d", text, offset, expectedOffset)
		}
		expected := textReplacer.Replace(string(text))
		inAttr := random.IntN(2) == 0
		if inAttr {
			expected = attrReplacer.Replace(expected)
		}
		hasControl := slices.ContainsFunc(text, func(c byte) bool { return !IsValidRune(rune(c)) })
		if actual, isValid := Append(nil, text, inAttr); string(actual) != expected || isValid == hasControl {
			t.Fatalf("Append(%q, inAttr=%t) = %q, %t; expected %q, %t", text, inAttr, actual, isValid, expected, !hasControl)
		}
	}
}

func TestAppendShortEqualsAppend(t *testing.T) {
	data := []byte("0123456789abcdefghijklmnopqrstuvwxyz")
	for size := range len(data) {
		for capacity := range 40 {
			dst := append(make([]byte, 0, capacity), "ab"...)
			if actual := AppendShort(dst, data[:size]); string(actual) != "ab"+string(data[:size]) {
				t.Fatalf("appending %d bytes to a capacity of %d results in %q", size, capacity, actual)
			}
		}
	}
}

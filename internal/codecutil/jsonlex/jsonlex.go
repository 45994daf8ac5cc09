// Package jsonlex finds the ends of JSON tokens, for the codec and for the shortcuts of validation.
package jsonlex

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Constants for testing the 8 bytes of a word at once.
const ones, highs = 0x0101010101010101, 0x8080808080808080

var isSpace = [256]bool{' ': true, '\n': true, '\t': true, '\r': true}

// SkipSpace returns the offset of the first byte from i on that is not white space.
func SkipSpace(src []byte, i int) int {
	for uint(i) < uint(len(src)) && isSpace[src[i]] {
		i++
	}
	return i
}

// SkipPrefix returns the end of the short prefix if it is at src[i:], and otherwise -1.
func SkipPrefix(src []byte, i int, prefix string) int {
	for j := range len(prefix) {
		if uint(i+j) >= uint(len(src)) || src[i+j] != prefix[j] {
			return -1
		}
	}
	return i + len(prefix)
}

// FindStringEnd returns the offset of the closing quote of a string whose content starts at i, or
// -1, and whether the content has a backslash. It scans 8 bytes at a time.
func FindStringEnd(src []byte, i int) (end int, escaped bool) {
	for i < len(src) {
		if i+8 <= len(src) {
			word := binary.LittleEndian.Uint64(src[i:])
			quotes, slashes := word^(ones*'"'), word^(ones*'\\')
			found := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & highs
			if found == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(found) >> 3
		}
		switch src[i] {
		case '"':
			return i, escaped
		case '\\':
			escaped = true
			i++
		}
		i++
	}
	return -1, escaped
}

// HasEscapes reports whether src has a backslash or a control character.
func HasEscapes(src []byte) bool {
	if bytes.IndexByte(src, '\\') >= 0 {
		return true
	}
	for ; len(src) >= 8; src = src[8:] {
		if word := binary.LittleEndian.Uint64(src); (word-ones*' ')&^word&highs != 0 {
			return true
		}
	}
	return bytes.ContainsFunc(src, func(r rune) bool { return r < ' ' })
}

// FindLiteralEnd returns the end of the number, boolean or null at i, or i if there is none.
func FindLiteralEnd(src []byte, i int) int {
	if i >= len(src) {
		return i
	}
	var word string
	switch src[i] {
	case 't':
		word = "true"
	case 'f':
		word = "false"
	case 'n':
		word = "null"
	default:
		return FindNumberEnd(src, i)
	}
	if end := i + len(word); end <= len(src) && string(src[i:end]) == word {
		return end
	}
	return i
}

// FindNumberEnd returns the end of the number at start, or start if there is none. start must be in src.
func FindNumberEnd(src []byte, start int) int {
	i := start
	if src[i] == '-' {
		i++
	}
	end := FindDigitsEnd(src, i)
	if end == i {
		return start
	}
	if src[i] == '0' {
		end = i + 1
	}
	if end < len(src) && src[end] == '.' {
		if next := FindDigitsEnd(src, end+1); next > end+1 {
			end = next
		}
	}
	if end+1 < len(src) && src[end]|0x20 == 'e' {
		if i = end + 1; src[i] == '+' || src[i] == '-' {
			i++
		}
		if next := FindDigitsEnd(src, i); next > i {
			end = next
		}
	}
	return end
}

// FindDigitsEnd returns the offset of the first byte from i on that is not a digit.
func FindDigitsEnd(src []byte, i int) int {
	for uint(i) < uint(len(src)) && src[i]-'0' < 10 {
		i++
	}
	return i
}

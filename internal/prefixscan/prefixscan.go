// Package prefixscan finds the rare occurrences of "<" and "=" in a page that one of several
// prefixes follows. Calling bytes.IndexByte for each occurrence takes several times as long.
package prefixscan

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode"
)

const (
	// prefixLength is the number of bytes that are compared, including the anchor.
	prefixLength = 4
	blockSize    = 64
	lowBits      = 0x0101010101010101
	highBits     = 0x8080808080808080
)

type block = [blockSize + prefixLength]byte

// A Set contains prefixes that start with an anchor: "<" or "=". It is immutable.
type Set struct {
	// anchorMask clears the one bit in which the anchors differ, if the set has both.
	anchorMask uint64
	// accepted has, by position and byte, one bit for each prefix that accepts the byte there.
	accepted [prefixLength][256]uint64
}

// NewSet returns a set of prefixes, whose ASCII letters match in either case. Beyond 64 distinct
// prefixes, some other texts match too.
func NewSet(prefixes ...string) *Set {
	s := &Set{anchorMask: ^uint64(0)}
	var truncated []string
	for _, prefix := range prefixes {
		truncated = append(truncated, prefix[:min(len(prefix), prefixLength)])
	}
	slices.Sort(truncated)
	for index, prefix := range slices.Compact(truncated) {
		if prefix[0] == '=' {
			s.anchorMask = ^uint64(lowBits)
		}
		for position := range prefixLength {
			for c := range rune(256) {
				if position >= len(prefix) || unicode.ToLower(c) == unicode.ToLower(rune(prefix[position])) {
					s.accepted[position][c] |= 1 << (index % 64)
				}
			}
		}
	}
	return s
}

// Index returns the first offset, from start on, at which the first four bytes of a prefix are, or -1.
func (s *Set) Index(source []byte, start int) int {
	for ; start+len(block{}) <= len(source); start += blockSize {
		if offset := s.indexInBlock((*block)(source[start:])); offset < blockSize {
			return start + offset
		}
	}
	for ; start < len(source); start += blockSize {
		var padded block
		copy(padded[:], source[start:])
		if offset := s.indexInBlock(&padded); offset < blockSize {
			return start + offset
		}
	}
	return -1
}

// indexInBlock returns blockSize if no match starts in b. It has one unpredictable branch.
func (s *Set) indexInBlock(b *block) int {
	mask := s.anchorMask
	// Bit 8*i+j represents byte i of word j.
	anchors := findAnchors(b[0:], mask)>>7 | findAnchors(b[8:], mask)>>6 | findAnchors(b[16:], mask)>>5 | findAnchors(b[24:], mask)>>4 |
		findAnchors(b[32:], mask)>>3 | findAnchors(b[40:], mask)>>2 | findAnchors(b[48:], mask)>>1 | findAnchors(b[56:], mask)
	first := uint(blockSize)
	for ; anchors != 0; anchors &= anchors - 1 {
		bit := uint(bits.TrailingZeros64(anchors))
		offset := (bit>>3 | bit<<3) % blockSize
		if s.accepted[0][b[offset]]&s.accepted[1][b[offset+1]]&s.accepted[2][b[offset+2]]&s.accepted[3][b[offset+3]] != 0 {
			first = min(first, offset)
		}
	}
	return int(first)
}

// findAnchors sets the high bit of each of 8 bytes that equals "<" under mask, and of few others.
func findAnchors(source []byte, mask uint64) uint64 {
	difference := binary.LittleEndian.Uint64(source)&mask ^ '<'*lowBits
	return (difference - lowBits) &^ difference & highBits
}

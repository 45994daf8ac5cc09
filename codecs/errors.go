package codecs

import (
	"errors"
	"fmt"
)

// Limits that every decoder enforces.
const (
	MaxSize  = 64 << 20 // bytes of one body or message, after decompression
	MaxDepth = 512      // levels of nesting
	MaxNodes = 8 << 20  // nodes of one tree
)

// ErrNoCodec indicates that no rule of the binder matches an entity. A decoder returns it to defer
// to the next rule.
var ErrNoCodec = errors.New("no codec matches this content")

// A SyntaxError reports the offset of malformed input and what was expected there.
type SyntaxError struct {
	Offset   int
	Expected string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("at byte %d: expected %s", e.Offset, e.Expected)
}

// Expected returns a *SyntaxError.
func Expected(offset int, format string, args ...any) error {
	return &SyntaxError{Offset: offset, Expected: fmt.Sprintf(format, args...)}
}

// NewDepthError returns the error for nesting that exceeds [MaxDepth].
func NewDepthError(offset int) error {
	return Expected(offset, "at most %d levels of nesting", MaxDepth)
}

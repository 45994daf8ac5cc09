package javatime

import (
	"testing"
	"time"
)

// FuzzPatterns checks that no pattern, text or offset panics, and that a text that parses can be formatted.
func FuzzPatterns(f *testing.F) {
	f.Add("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2027-01-08T10:00:00.250Z", "3 days")
	f.Add("EEE, dd MMM yy", "Fri, 08 Jan 27", "-1 months")
	f.Fuzz(func(t *testing.T, pattern, text, offset string) {
		_, _ = AddOffset(time.Unix(0, 0), offset)
		_, _ = Format(time.Unix(0, 0), pattern)
		if parsed, err := Parse(text, pattern); err == nil {
			if _, err := Format(parsed, pattern); err != nil {
				t.Fatalf("pattern %q parses %q, but does not format it: %v", pattern, text, err)
			}
		}
	})
}

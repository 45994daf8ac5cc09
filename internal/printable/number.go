package printable

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// FormatMillis formats a duration in milliseconds with about three digits.
func FormatMillis(ms float64) string {
	if ms >= 999.5 {
		return FormatNumber(ms/1000) + " s"
	}
	return FormatNumber(ms) + " ms"
}

// FormatNumber formats x with about three digits, or as an integer with thousands separators.
func FormatNumber(x float64) string {
	switch size := math.Abs(x); {
	case size >= 99.95:
		return FormatInteger(int64(math.Round(x)))
	case x == math.Trunc(x):
		return strconv.Itoa(int(x))
	case size >= 9.995:
		return strconv.FormatFloat(x, 'f', 1, 64)
	case size < 0.01:
		return strconv.FormatFloat(x, 'g', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', 2, 64)
}

// FormatInteger formats an integer with thousands separators.
func FormatInteger(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// FormatGroupedCount formats a count with its noun, which is pluralized with "s".
func FormatGroupedCount(n int64, noun string) string {
	return FormatInteger(n) + " " + pluralize(noun, n)
}

// FormatCount is like [FormatGroupedCount], without thousands separators.
func FormatCount(n int, noun string) string { return strconv.Itoa(n) + " " + pluralize(noun, int64(n)) }

func pluralize(noun string, count int64) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

// FormatPercent formats a ratio between 0 and 1.
func FormatPercent(ratio float64) string { return FormatNumber(ratio*100) + "%" }

// FormatElapsed formats an elapsed time as 1:05 or 2:01:05.
func FormatElapsed(d time.Duration) string {
	s := int(d.Round(time.Second).Seconds())
	if s >= 3600 {
		return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%d:%02d", s/60, s%60)
}

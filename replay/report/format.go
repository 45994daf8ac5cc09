package report

import (
	"time"

	"github.com/reprise/reprise/internal/printable"
)

// formatDuration formats the duration of a test, given in milliseconds.
func formatDuration(ms float64) string {
	if ms < 120_000 {
		return printable.FormatMillis(ms)
	}
	return (time.Duration(ms) * time.Millisecond).Round(time.Second).String()
}

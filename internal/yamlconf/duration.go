package yamlconf

import (
	"fmt"
	"strings"
	"time"
)

var unitWords = strings.NewReplacer(" ", "", "seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h")

// ParseDuration parses a non-negative duration such as 500ms or 2 minutes.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(unitWords.Replace(strings.ToLower(text)))
	if err != nil || d < 0 {
		return 0, fmt.Errorf("invalid duration %q: expected a number with a unit, such as 500ms, 5s or 2m", text)
	}
	return d, nil
}

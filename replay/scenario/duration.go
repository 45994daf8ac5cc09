package scenario

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/yamlconf"
)

// A Duration is written with its unit, as in 500ms, 5s or 1h30m.
type Duration time.Duration

func (d *Duration) parse(text string) error {
	parsed, err := yamlconf.ParseDuration(text)
	*d = Duration(parsed)
	return err
}

func (d Duration) String() string { return time.Duration(d).String() }

// Think is a think time: the recorded one, a multiple of it such as 0.5x, a duration such as 0 or
// 2s, or a range such as 1s..3s.
type Think struct {
	Recorded bool
	Scale    float64 // factor applied to the recorded think time
	Min, Max time.Duration
}

// ParseThink parses a think time.
func ParseThink(text string) (Think, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if text == "recorded" {
		return Think{Recorded: true, Scale: 1}, nil
	}
	if factor, ok := strings.CutSuffix(text, "x"); ok {
		if scale, err := strconv.ParseFloat(factor, 64); err == nil && scale >= 0 && scale <= 1000 {
			return Think{Recorded: true, Scale: scale}, nil
		}
	}
	low, high, isRange := strings.Cut(strings.Replace(text, "..", "-", 1), "-")
	if !isRange {
		high = low
	}
	minimum, errMin := yamlconf.ParseDuration(low)
	maximum, errMax := yamlconf.ParseDuration(high)
	if cmp.Or(errMin, errMax) != nil || maximum < minimum {
		return Think{}, fmt.Errorf("invalid think time %q: expected recorded, 0.5x, 0, 2s or 1s..3s", text)
	}
	return Think{Min: minimum, Max: maximum}, nil
}

func (t *Think) parse(text string) (err error) {
	*t, err = ParseThink(text)
	return err
}

func (t Think) String() string {
	switch {
	case t.Recorded && t.Scale == 1:
		return "recorded"
	case t.Recorded:
		return strconv.FormatFloat(t.Scale, 'f', -1, 64) + "x"
	case t.Min == t.Max:
		return t.Min.String()
	}
	return t.Min.String() + ".." + t.Max.String()
}

// Pause returns the duration to wait, given the recorded think time.
func (t *Think) Pause(recorded time.Duration) time.Duration {
	switch {
	case t.Recorded:
		return time.Duration(float64(recorded) * t.Scale)
	case t.Max > t.Min:
		return t.Min + rand.N(t.Max-t.Min)
	}
	return t.Min
}

package load

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/replay/scenario"
)

// Limits of a Profile.
const (
	maxUsers = 1_000_000
	maxRate  = 1_000_000
	// defaultRateUsers is the default maximum number of virtual users in the open model.
	defaultRateUsers = 10_000
	// maxShardWait is how long a scheduled iteration waits for a virtual user before it is dropped.
	maxShardWait = 5 * time.Second
)

// A Profile defines the load over time.
//
// Without a rate the model is closed: each user begins an iteration when its last one
// ends. With a rate it is open: iterations start on time, however slow the server is.
type Profile struct {
	// Users is the number of concurrent virtual users. With a rate, it is their maximum.
	Users int
	// Rate is how many iterations start each second.
	Rate float64
	// Ramp is the first part of the test, over which the users or the rate rise from 0.
	Ramp time.Duration
	// Stages start from Users or Rate and run in order. The test ends with the last one.
	Stages []Stage
	// No iteration starts after Duration, or after Iterations have started over all users. With neither
	// and no stages, each user iterates once.
	Duration   time.Duration
	Iterations int64
}

// A Stage changes the number of users or the rate linearly to a target.
type Stage struct {
	Duration time.Duration
	Users    int
	Rate     float64
}

// ProfileOf returns the profile of a scenario's load section, which may be nil.
func ProfileOf(l *scenario.LoadPlan) Profile {
	if l == nil {
		return Profile{}
	}
	p := Profile{Users: l.Users, Rate: l.Rate, Ramp: time.Duration(l.Ramp), Duration: time.Duration(l.Duration), Iterations: int64(l.Iterations)}
	for _, s := range l.Stages {
		p.Stages = append(p.Stages, Stage{time.Duration(s.Duration), s.Users, s.Rate})
	}
	return p
}

// ParseRate parses a rate such as 50, 50/s, 600/m or 5/100ms, and returns it per second.
func ParseRate(text string) (float64, error) {
	number, unit, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(text, " ", "")), "/")
	n, err := strconv.ParseFloat(number, 64)
	if unit == "" {
		unit = "s"
	}
	if unit[0] > '9' {
		unit = "1" + unit
	}
	per, errUnit := yamlconf.ParseDuration(unit)
	if err != nil || errUnit != nil || per == 0 || !(n >= 0) {
		return 0, fmt.Errorf("invalid rate %q: expected iterations per unit of time, such as 50, 50/s or 600/m", text)
	}
	return n / per.Seconds(), nil
}

// ParseStage parses 30s:100 as a ramp to 100 users, and 30s:100/s as a ramp to a rate.
func ParseStage(text string) (s Stage, err error) {
	length, level, _ := strings.Cut(text, ":")
	if s.Duration, err = yamlconf.ParseDuration(length); err == nil && strings.Contains(level, "/") {
		s.Rate, err = ParseRate(level)
	} else if err == nil {
		s.Users, err = strconv.Atoi(strings.TrimSpace(level))
	}
	if err != nil {
		return Stage{}, fmt.Errorf("invalid stage %q: expected 30s:100 to reach 100 users in 30 seconds, or 30s:100/s to reach a rate", text)
	}
	return s, nil
}

func (p Profile) isOpen() bool {
	return p.Rate > 0 || slices.ContainsFunc(p.Stages, func(s Stage) bool { return s.Rate > 0 })
}

// normalize validates the profile and applies its defaults.
func (p Profile) normalize() (Profile, error) {
	open, staged := p.isOpen(), len(p.Stages) > 0
	for _, s := range append([]Stage{{min(p.Duration, p.Ramp), p.Users, p.Rate}}, p.Stages...) {
		switch {
		case s.Duration < 0 || s.Users < 0 || !(s.Rate >= 0) || p.Iterations < 0:
			return p, errors.New("users, rates, times and iterations cannot be negative")
		case s.Users > maxUsers:
			return p, fmt.Errorf("a test has at most %s users", printable.FormatInteger(maxUsers))
		case s.Rate > maxRate:
			return p, fmt.Errorf("a test starts at most %s iterations a second", printable.FormatInteger(maxRate))
		}
	}
	switch {
	case open && slices.ContainsFunc(p.Stages, func(s Stage) bool { return s.Users > 0 }):
		return p, errors.New("the stages set a number of users, but the test has a rate; to change the rate, write a stage as 30s:100/s")
	case staged && (p.Ramp > 0 || p.Duration > 0):
		return p, errors.New("stages have their own durations; remove the duration and the ramp, or add a stage")
	case staged && (p.buildSchedule().getDuration() == 0 || p.buildSchedule().getPeak() == 0):
		return p, errors.New("the stages generate no load; one needs a duration and a target greater than 0, as in 30s:100")
	case p.Duration > 0 && p.Ramp > p.Duration:
		return p, fmt.Errorf("the ramp of %v is part of the duration, which is only %v", p.Ramp, p.Duration)
	case open && !staged && p.Duration == 0 && p.Iterations == 0:
		return p, errors.New("a rate needs an end: set a duration, such as 1m, or a number of iterations")
	case open && p.Users == 0:
		p.Users = defaultRateUsers
	case !staged:
		p.Users = max(p.Users, 1)
	}
	return p, nil
}

// isSingleIteration reports whether the test ends after one iteration of each user.
func (p Profile) isSingleIteration() bool {
	return p.Duration == 0 && p.Iterations == 0 && len(p.Stages) == 0
}

func (p Profile) buildSchedule() schedule {
	getLevel := func(users int, rate float64) float64 {
		if p.isOpen() {
			return rate
		}
		return float64(users)
	}
	from := getLevel(p.Users, p.Rate)
	if len(p.Stages) == 0 {
		hold := unlimitedDuration
		if p.Duration > 0 {
			hold = p.Duration
		}
		return schedule{{p.Ramp, 0, from}, {hold - p.Ramp, from, from}}
	}
	var s schedule
	for _, stage := range p.Stages {
		to := getLevel(stage.Users, stage.Rate)
		s, from = append(s, segment{min(stage.Duration, unlimitedDuration-s.getDuration()), from, to}), to
	}
	return s
}

// String describes the profile in words.
func (p Profile) String() string {
	s := p.buildSchedule()
	text := printable.FormatGroupedCount(int64(s.getPeak()), "user")
	if p.isOpen() {
		text = printable.FormatNumber(s.getPeak()) + " iterations a second"
	}
	switch {
	case len(p.Stages) > 0:
		text = fmt.Sprintf("up to %s, in %s over %s", text, printable.FormatGroupedCount(int64(len(p.Stages)), "stage"), formatDuration(s.getDuration()))
	case p.Duration > 0:
		text += " for " + formatDuration(p.Duration)
	case p.isSingleIteration():
		text += ", one iteration each"
	}
	if p.Ramp > 0 {
		text += ", ramping up over " + formatDuration(p.Ramp)
	}
	if p.Iterations > 0 {
		text += ", " + printable.FormatGroupedCount(p.Iterations, "iteration") + " in all"
	}
	return text
}

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func formatDuration(d time.Duration) string { return zeroUnits.Replace(d.String()) }

// unlimitedDuration is the length of a test without a duration.
const unlimitedDuration = 100 * 365 * 24 * time.Hour

// A schedule is the number of users, or the rate, as a function of time.
type schedule []segment

type segment struct {
	length   time.Duration
	from, to float64
}

func (s schedule) getDuration() (d time.Duration) {
	for _, part := range s {
		d += part.length
	}
	return d
}

func (s schedule) getPeak() (level float64) {
	for _, part := range s {
		level = max(level, part.from, part.to)
	}
	return level
}

// getUserCount returns the number of active users at a time. The first user of a ramp starts immediately.
func (s schedule) getUserCount(at time.Duration) int {
	for _, part := range s {
		if at < part.length {
			return int(math.Ceil(part.from + (part.to-part.from)*float64(at+1)/float64(part.length)))
		}
		at -= part.length
	}
	return 0
}

// getConstantUntil returns the time up to which the level at a time remains constant.
func (s schedule) getConstantUntil(at time.Duration) (end time.Duration) {
	for _, part := range s {
		if end += part.length; at < end && part.from == part.to {
			return end
		} else if at < end {
			break
		}
	}
	return at
}

func (part segment) getArea() float64 { return (part.from + part.to) / 2 * part.length.Seconds() }

// countIterations returns the total number of scheduled iterations, if the level is a rate.
func (s schedule) countIterations() int64 {
	var area float64
	for _, part := range s {
		area += part.getArea()
	}
	return int64(math.Ceil(area - 1e-6)) // 0.1 × 30 is a little more than 3
}

// getStartTime returns when the iteration with a 0-based number starts: when the integral of the rate
// reaches that number.
func (s schedule) getStartTime(number int64) (at time.Duration) {
	left := float64(number)
	for _, part := range s {
		if area := part.getArea(); left >= area {
			left, at = left-area, at+part.length
			continue
		}
		if left == 0 {
			return at
		}
		// This root of from·t + rise·t²/2 = left is also valid if rise is 0.
		rise := (part.to - part.from) / part.length.Seconds()
		seconds := 2 * left / (part.from + math.Sqrt(max(part.from*part.from+2*rise*left, 0)))
		return at + time.Duration(math.Round(seconds*float64(time.Second)))
	}
	return at
}

// buildWeightedCycle returns a cycle of indexes, each in proportion to its weight and evenly
// distributed.
func buildWeightedCycle(weights []float64) (cycle []int) {
	const longest = 10_000
	var sum float64
	for _, w := range weights {
		sum += w
	}
	credit := make([]float64, len(weights))
	for len(cycle) < longest {
		for i, w := range weights {
			credit[i] += w / sum
		}
		next := slices.Index(credit, slices.Max(credit))
		credit[next]--
		if cycle = append(cycle, next); slices.Max(credit) < 1e-9 {
			break
		}
	}
	return cycle
}

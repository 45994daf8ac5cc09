package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/printable"
)

// A chart is laid out here, so that the page needs no script. Coordinates are percentages of the plot.
type chart struct {
	Title, Unit string
	Lines       []line
	Levels      []tick // from the top
	Times       []tick
	Slices      []hoverArea
	Empty       string // shown instead of lines that are all 0
}

type line struct{ Name, Class, Path, Area string }

type tick struct {
	At   float64
	Text string
}

// A hoverArea is the part of the plot in which the tooltip of one point appears.
type hoverArea struct {
	From, Width float64
	Text        string
}

// A series is one metric of each point, or NaN where the point has none.
type series struct {
	name, class string
	of          func(Point) float64
}

func (r *Report) buildCharts() []chart {
	if len(r.Timeline) == 0 {
		return nil
	}
	newLatencyGetter := func(of func(Latency) float64) func(Point) float64 {
		return func(p Point) float64 {
			if p.Latency.Count == 0 {
				return math.NaN()
			}
			return of(p.Latency)
		}
	}
	steps := "requests"
	if r.Messages > 0 {
		steps += " and messages"
	}
	errors := []series{{"failed steps", "bad", func(p Point) float64 { return computeRatio(float64(p.Failed), p.Seconds) }}}
	if r.Iterations.Dropped > 0 {
		errors = append(errors, series{"dropped iterations", "warm", func(p Point) float64 { return computeRatio(float64(p.Dropped), p.Seconds) }})
	}
	charts := []chart{
		r.buildChart("Throughput", steps+" a second", printable.FormatNumber, series{steps, "main", Point.PerSecond}),
		r.buildChart("Response time", "of successful steps", printable.FormatMillis,
			series{"p99", "warm", newLatencyGetter(func(l Latency) float64 { return l.P99 })},
			series{"p95", "main", newLatencyGetter(func(l Latency) float64 { return l.P95 })},
			series{"median", "calm", newLatencyGetter(func(l Latency) float64 { return l.P50 })}),
		r.buildChart("Users", "concurrent", printable.FormatNumber, series{"users", "calm", func(p Point) float64 { return float64(p.Users) }}),
		r.buildChart("Errors", "a second", printable.FormatNumber, errors...),
	}
	if r.Failed+r.Iterations.Dropped == 0 {
		charts[3].Empty = "No errors"
	}
	return charts
}

func (r *Report) buildChart(title, unit string, format func(float64) string, all ...series) chart {
	c := chart{Title: title, Unit: unit}
	end, highest := max(r.Timeline[len(r.Timeline)-1].At, 1e-6), 0.0
	x := func(seconds float64) float64 { return math.Round(1e4*seconds/end) / 100 }
	for _, p := range r.Timeline {
		text := printable.FormatElapsed(time.Duration(p.At * float64(time.Second)))
		for _, s := range all {
			if value := s.of(p); !math.IsNaN(value) {
				highest, text = max(highest, value), text+"\n"+s.name+": "+format(value)
			}
		}
		c.Slices = append(c.Slices, hoverArea{x(p.At - p.Seconds), x(p.Seconds), text})
	}
	if highest < 1e-9 {
		highest = 4
	}
	step := roundStep(highest / 4)
	if title == "Users" {
		step = math.Ceil(step)
	}
	levels := math.Floor(highest/step*1.02) + 1
	for i := levels; i >= 0; i-- {
		c.Levels = append(c.Levels, tick{math.Round(1e4-1e4*i/levels) / 100, format(i * step)})
	}
	every := getTimeStep(end / 6)
	for at := 0.0; at <= end*1.001; at += every {
		c.Times = append(c.Times, tick{x(at), printable.FormatElapsed(time.Duration(at * float64(time.Second)))})
	}
	for _, s := range all {
		var path strings.Builder
		command := "M"
		for i, p := range r.Timeline {
			value := s.of(p)
			if math.IsNaN(value) {
				command = "M"
				continue
			}
			// A line extends to the edges of its interval, so that a single point is visible.
			y := 100 - 100*value/(levels*step)
			if command == "M" {
				fmt.Fprintf(&path, "M%v %.1f", x(p.At-p.Seconds), y)
			}
			fmt.Fprintf(&path, "L%v %.1f", x(p.At-p.Seconds/2), y)
			command = "L"
			if i+1 == len(r.Timeline) || math.IsNaN(s.of(r.Timeline[i+1])) {
				fmt.Fprintf(&path, "H%v", x(p.At))
			}
		}
		l := line{Name: s.name, Class: s.class, Path: path.String()}
		if len(all) == 1 {
			l.Area = l.Path + "V100H0Z"
		}
		c.Lines = append(c.Lines, l)
	}
	return c
}

// roundStep returns the smallest of 1, 2 and 5 times a power of ten that is at least size.
func roundStep(size float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(size)))
	factors := []float64{1, 2, 5, 10}
	return power * factors[slices.IndexFunc(factors, func(f float64) bool { return f*power >= size || f == 10 })]
}

func getTimeStep(seconds float64) float64 {
	for _, step := range []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800} {
		if step >= seconds {
			return step
		}
	}
	return 3600 * math.Ceil(seconds/3600)
}

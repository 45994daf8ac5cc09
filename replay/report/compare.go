package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reprise/reprise/internal/printable"
)

// maxJSONSize bounds the input of Read.
const maxJSONSize = 64 << 20

// Read parses a report's JSON, which may be surrounded by the lines of a log.
func Read(in io.Reader) (*Report, error) {
	// PowerShell's > writes UTF-16.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxJSONSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxJSONSize {
		return nil, fmt.Errorf("the input exceeds %s: expected the JSON result of a load test", printable.Size(maxJSONSize))
	}
	var r Report
	start := max(bytes.LastIndex(text, []byte("\n{")), 0)
	if err := json.NewDecoder(bytes.NewReader(text[start:])).Decode(&r); err != nil {
		return nil, fmt.Errorf("expected the output of reprise replay --json for a load test: %w", err)
	}
	if r.Load == "" {
		return nil, errors.New("the JSON is not the result of a load test; create one with reprise replay --users N --json")
	}
	if slices.ContainsFunc(r.Timeline, func(p Point) bool {
		return p.Seconds < 1e-6 || p.At > 1e10 || p.Latency.P50+p.Latency.P95+p.Latency.P99 > 1e13
	}) {
		return nil, errors.New("the timeline has times that are out of range; create the file with reprise replay --json again")
	}
	return &r, nil
}

// A Change is one metric in two runs. A value that a run lacks is nil.
type Change struct {
	Of     string   `json:"of"` // a step, a transaction, or "" for the entire test
	Metric string   `json:"figure"`
	Before *float64 `json:"before"`
	After  *float64 `json:"after"`
	// Verdict is "worse", "better", or "" for a change within the tolerance.
	Verdict string `json:"verdict,omitempty"`

	format func(float64) string
}

// A Comparison contains the changes from an earlier run to a later one.
type Comparison struct {
	Worse   int      `json:"worse"`
	Better  int      `json:"better"`
	Notes   []string `json:"notes,omitempty"`
	Changes []Change `json:"changes"`
}

// A smaller latency change, or a percentile of fewer samples, is treated as noise.
const (
	minChangeMillis = 1
	minSampleCount  = 20
)

// Compare classifies each change that exceeds tolerance, a fraction of the earlier value. Steps are
// paired by name, so that an added step does not shift the others.
func Compare(before, after *Report, tolerance float64) *Comparison {
	c := &Comparison{}
	sameLoad := before.Load == after.Load
	if !sameLoad {
		c.Notes = append(c.Notes, fmt.Sprintf("The load differs, so throughput is not compared: %s before, and %s after.", before.Load, after.Load))
	}
	if before.Interrupted || after.Interrupted {
		c.Notes = append(c.Notes, "A run was interrupted before its end.")
	}
	add := func(change Change, direction, minChange float64) {
		if b, a := change.Before, change.After; b != nil && a != nil && math.Abs(*a-*b) > max(tolerance**b, minChange) {
			if (*a-*b)*direction > 0 {
				change.Verdict, c.Worse = "worse", c.Worse+1
			} else {
				change.Verdict, c.Better = "better", c.Better+1
			}
		}
		c.Changes = append(c.Changes, change)
	}
	disableIf := func(isExcluded bool, minChange float64) float64 {
		if isExcluded {
			return math.Inf(1)
		}
		return minChange
	}
	compareLatency := func(of, metric string, b, a Latency, pick func(Latency) float64) {
		getMeasured := func(l Latency) *float64 {
			if l.Count == 0 {
				return nil
			}
			return new(pick(l))
		}
		add(Change{Of: of, Metric: metric, Before: getMeasured(b), After: getMeasured(a), format: printable.FormatMillis}, 1, disableIf(min(b.Count, a.Count) < minSampleCount, minChangeMillis))
	}
	getP95 := func(l Latency) float64 { return l.P95 }
	add(Change{Metric: "per second", Before: &before.PerSecond, After: &after.PerSecond, format: printable.FormatNumber}, -1, disableIf(!sameLoad, 0))
	add(Change{Metric: "error rate", Before: &before.ErrorRate, After: &after.ErrorRate, format: printable.FormatPercent}, 1, 0)
	compareLatency("", "p50", before.Latency, after.Latency, func(l Latency) float64 { return l.P50 })
	compareLatency("", "p95", before.Latency, after.Latency, getP95)
	compareLatency("", "p99", before.Latency, after.Latency, func(l Latency) float64 { return l.P99 })
	compareLatency("iteration", "p95", before.Iterations.Latency, after.Iterations.Latency, getP95)
	for i, rows := range [][2][]Row{{before.Groups, after.Groups}, {before.Steps, after.Steps}} {
		var order []string
		pairs := map[string][2]Latency{}
		for side, all := range rows {
			for j, name := range numberDuplicates(all, func(r Row) string { return []string{"transaction ", ""}[i] + formatLabel(r.Scenario, 0, r.Name) }) {
				pair, known := pairs[name]
				pair[side] = all[j].Latency
				if !known {
					order = append(order, name)
				}
				pairs[name] = pair
			}
		}
		for _, name := range order {
			compareLatency(name, "p95", pairs[name][0], pairs[name][1], getP95)
		}
	}
	return c
}

// WriteText writes the comparison as a table.
func (c *Comparison) WriteText(w io.Writer) error {
	var out strings.Builder
	for _, note := range c.Notes {
		fmt.Fprintf(&out, "%s\n\n", printable.Line(note))
	}
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "before\tafter\tchange\t\t")
	for _, change := range c.Changes {
		cells := []string{"-", "-", "", change.Verdict}
		for i, metric := range []*float64{change.Before, change.After} {
			if metric != nil {
				cells[i] = change.format(*metric)
			}
		}
		if b, a := change.Before, change.After; b != nil && a != nil && *b > 0 {
			cells[2] = fmt.Sprintf("%+.0f%%", 100*(*a / *b - 1))
		}
		what := change.Metric
		if change.Of != "" {
			what += " of " + printable.Line(change.Of)
		}
		fmt.Fprintf(table, "%s\t  %s\n", strings.Join(cells, "\t"), what)
	}
	table.Flush()
	_, err := fmt.Fprintf(w, "%s\n%d worse, %d better\n", &out, c.Worse, c.Better)
	return err
}

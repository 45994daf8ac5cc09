package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/replay/internal/junit"
)

// The text form is limited to these numbers of steps and causes. The other forms list all.
const (
	maxShownSteps  = 25
	maxShownCauses = 5
)

// Label returns a name for the row that is unique over all scenarios.
func (r Row) Label() string { return formatLabel(r.Scenario, r.Step, r.Name) }

// Label returns the name of the step that failed.
func (c Cause) Label() string { return formatLabel(c.Scenario, c.Step, c.Name) }

func formatLabel(scenario string, step int, name string) string {
	if step > 0 {
		name = fmt.Sprint(step, " ", name)
	}
	if scenario != "" {
		name = scenario + ": " + name
	}
	return name
}

// Outcome returns "passed", "failed" or "interrupted".
func (r *Report) Outcome() string {
	switch {
	case r.Passed:
		return "passed"
	case r.Interrupted:
		return "interrupted"
	}
	return "failed"
}

// Totals returns the main counts as one phrase.
func (r *Report) Totals() string {
	text := printable.FormatGroupedCount(r.Requests, "request")
	if r.Messages > 0 {
		text += " and " + printable.FormatGroupedCount(r.Messages, "message")
	}
	text = fmt.Sprintf("%s in %s, %s failed", text, formatDuration(r.Millis), printable.FormatInteger(r.Failed))
	if r.PausedMillis > 0 {
		text += ", paused for " + formatDuration(r.PausedMillis)
	}
	if r.Stopped {
		text += ", stopped early"
	}
	return text
}

func (it Iterations) String() string {
	text := printable.FormatInteger(it.Passed) + " passed, " + printable.FormatInteger(it.Failed) + " failed"
	for i, n := range []int64{it.Skipped, it.Interrupted, it.Dropped} {
		if n > 0 {
			text += ", " + printable.FormatInteger(n) + " " + []string{"ended by a rule", "interrupted", "dropped"}[i]
		}
	}
	return text
}

// formatCells returns the columns of a latency table.
func (l Latency) formatCells() []string {
	if l.Count == 0 {
		return slices.Repeat([]string{"-"}, 5)
	}
	return []string{printable.FormatMillis(l.Mean), printable.FormatMillis(l.P50), printable.FormatMillis(l.P95), printable.FormatMillis(l.P99), printable.FormatMillis(l.Max)}
}

// WriteText writes the report for a terminal or a log. Its last line is the result.
func (r *Report) WriteText(w io.Writer) error {
	var out strings.Builder
	if len(r.Steps) > 0 {
		r.writeTable(&out)
		fmt.Fprintf(&out, "\nIterations  %s\nThroughput  %s a second, with up to %s; %s sent, %s received\n", r.Iterations,
			printable.FormatNumber(r.PerSecond), printable.FormatGroupedCount(int64(r.PeakUsers), "user"), printable.Size(r.Sent), printable.Size(r.Received))
	}
	for _, s := range r.Shards {
		fmt.Fprintf(&out, "Shard %s   %s, %s\n", s.Name, printable.FormatGroupedCount(s.Iterations, "iteration"), printable.FormatGroupedCount(s.Requests, "request"))
	}
	for _, o := range r.Excluded {
		fmt.Fprintf(&out, "Excluded    %s to %s (%s)\n", printable.FormatGroupedCount(int64(o.Count), "request"), o.Origin, o.Reason)
	}
	for _, c := range r.Replies {
		fmt.Fprintf(&out, "Receiver    %s: %d matched, %d late, %d duplicate, %d unmatched\n", c.Receiver, c.Matched, c.Late, c.Duplicate, c.Unmatched)
	}
	for _, c := range r.Thresholds {
		fmt.Fprintf(&out, "Threshold   %s: %s (%s)\n", c.Threshold, map[bool]string{true: "ok", false: "FAILED"}[c.Passed], c.Measured)
	}
	for i, c := range r.Failures {
		if i == maxShownCauses {
			fmt.Fprintf(&out, "\nThe report and the JSON have %s.\n", printable.FormatGroupedCount(int64(len(r.Failures)-i), "further cause"))
			break
		}
		fmt.Fprintf(&out, "\n%s × %s, at step %s\n%s", printable.FormatInteger(c.Count), c.Cause, c.Label(), c.getDetails())
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(&out, "\nWarning: %s\n", warning)
	}
	fmt.Fprintf(&out, "\n%s: %s\n", strings.ToUpper(r.Outcome()), strings.Join(append([]string{r.Totals()}, r.Problems...), "; "))
	_, err := io.WriteString(w, printable.Text(out.String()))
	return err
}

func (c Cause) getDetails() string {
	if len(c.Samples) == 0 {
		return ""
	}
	return c.Samples[0].Details
}

func (r *Report) writeTable(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer table.Flush()
	fmt.Fprintln(table, "\npassed\tfailed\tmean\tp50\tp95\tp99\tmax\t")
	writeRow := func(row Row, name string) {
		fmt.Fprintf(table, "%s\t%s\t%s\t  %s\n", printable.FormatInteger(row.Passed), printable.FormatInteger(row.Failed), strings.Join(row.Latency.formatCells(), "\t"), printable.Line(name))
	}
	steps := r.Steps
	if len(steps) > maxShownSteps {
		steps = slices.SortedStableFunc(slices.Values(steps), func(a, b Row) int {
			return cmp.Or(cmp.Compare(b.Failed, a.Failed), cmp.Compare(b.Latency.P95, a.Latency.P95))
		})[:maxShownSteps]
	}
	for _, row := range steps {
		writeRow(row, row.Label())
	}
	all := Row{Failed: r.Failed, Latency: r.Latency}
	for _, row := range r.Steps {
		all.Passed += row.Passed
	}
	if len(steps) < len(r.Steps) {
		writeRow(all, fmt.Sprintf("all %d steps, the slowest and most failing of which are above", len(r.Steps)))
	} else {
		writeRow(all, "all steps")
	}
	for _, row := range r.Groups {
		writeRow(row, "transaction "+row.Label())
	}
	for _, row := range r.Scenarios {
		writeRow(row, "iteration of "+row.Name)
	}
}

// WriteJUnit writes a test case for the entire test, for each threshold and for each step. Failures that
// the thresholds allow fail no case.
func (r *Report) WriteJUnit(w io.Writer) error {
	overall := junit.Case{Name: r.Load, Class: r.Name, Seconds: r.Millis / 1000}
	if !r.Passed {
		overall.Failure = &junit.Remark{Message: strings.Join(r.Problems, "; "), Text: r.Totals()}
	}
	suite := junit.Suite{Name: r.Name, Seconds: overall.Seconds, Cases: []junit.Case{overall}}
	for _, check := range r.Thresholds {
		c := junit.Case{Name: check.Threshold, Class: r.Name + ".thresholds"}
		if !check.Passed {
			c.Failure = &junit.Remark{Message: "measured " + check.Measured, Type: "threshold"}
		}
		suite.Cases = append(suite.Cases, c)
	}
	for _, row := range r.Steps {
		c := junit.Case{Name: row.Label(), Class: r.Name + ".steps", Seconds: row.Latency.Mean / 1000}
		switch {
		case row.Failed > 0 && !r.Passed:
			c.Failure = &junit.Remark{Message: fmt.Sprintf("%d of %d failed", row.Failed, row.Passed+row.Failed)}
			for _, cause := range r.Failures {
				if cause.Label() == c.Name {
					c.Failure.Type = cmp.Or(c.Failure.Type, cause.Cause)
					c.Failure.Text += fmt.Sprintf("%d × %s\n%s", cause.Count, cause.Cause, cause.getDetails())
				}
			}
		case row.Passed+row.Failed == 0:
			c.Skipped = &junit.Remark{Message: "never run"}
		}
		suite.Cases = append(suite.Cases, c)
	}
	return suite.Write(w)
}

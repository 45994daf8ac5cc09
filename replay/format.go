package replay

import (
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/replay/internal/junit"
)

// String formats the step as one line for a terminal.
func (s StepSummary) String() string {
	label := [...]string{Passed: "ok", Failed: "FAIL", Skipped: "skip", Abandoned: "left"}[s.Outcome]
	status := map[StepKind]string{Send: "->", Receive: "<-", Reply: "<-"}[s.Kind]
	if s.Status != 0 {
		status = fmt.Sprint(s.Status)
	}
	duration := fmt.Sprintf("%.0f ms", s.Millis)
	if s.Outcome == Skipped {
		duration = ""
	}
	line := fmt.Sprintf("%-4s %3d  %3s %8s  %-44s", label, s.Step, status, duration, printable.Line(s.Name))
	if s.ID != "" {
		line += "  " + s.ID
	}
	for _, value := range s.Values {
		line += "  " + value.Name
		if !value.IsHidden {
			line += "=" + value.Text
		}
	}
	if s.Compared != "" {
		line += "  [" + s.Compared + "]"
	}
	if s.Note != "" {
		line += "  (" + printable.Line(s.Note) + ")"
	}
	return strings.TrimRight(line, " ")
}

// Verdict formats the text that follows the step lines: the excluded traffic, the first failure and the result.
func (s *Summary) Verdict() string {
	var out strings.Builder
	for _, excluded := range s.Excluded {
		fmt.Fprintf(&out, "Excluded: %s to %s (%s)\n", printable.FormatCount(excluded.Count, "request"), printable.Line(excluded.Origin), excluded.Reason)
	}
	for _, r := range s.Replies {
		fmt.Fprintf(&out, "Receiver %s: %d matched, %d late, %d duplicate, %d unmatched\n", r.Receiver, r.Matched, r.Late, r.Duplicate, r.Unmatched)
	}
	if s.Baseline != "" {
		fmt.Fprintf(&out, "Baseline: %s\n", printable.Line(s.Baseline))
	}
	for _, step := range s.Steps {
		if step.Slowdown > 0 {
			fmt.Fprintf(&out, "Slow: step %d, %s, took %.0f ms, %g times the baseline\n", step.Step, printable.Line(step.Name), step.Millis, step.Slowdown)
		}
	}
	if f := s.Failure; f != nil {
		fmt.Fprintf(&out, "\nFirst failure, at step %d, %s:\n%s\n", f.Step+1, printable.Line(f.Name), f.Details())
	}
	label := map[Outcome]string{Passed: "PASSED", Failed: "FAILED", Skipped: "PASSED (a rule ended it early)", Interrupted: "INTERRUPTED"}[s.Outcome]
	fmt.Fprintf(&out, "%s: %s", label, printable.FormatCount(s.Requests, "request"))
	if s.Messages > 0 {
		fmt.Fprintf(&out, " and %s", printable.FormatCount(s.Messages, "message"))
	}
	fmt.Fprintf(&out, " in %.1f s, %d failed", s.Millis/1000, s.Failed)
	if s.NotRun > 0 {
		fmt.Fprintf(&out, ", %s not run", printable.FormatCount(s.NotRun, "step"))
	}
	return out.String() + "\n"
}

// WriteJUnit writes the summary as a JUnit report, with one test case per step.
func (s *Summary) WriteJUnit(w io.Writer) error { return WriteJUnit(w, s) }

// WriteJUnit writes one JUnit report, with a test suite for each summary.
func WriteJUnit(w io.Writer, summaries ...*Summary) error {
	suites := make([]junit.Suite, len(summaries))
	for i, s := range summaries {
		suites[i] = s.buildJUnitSuite()
	}
	return junit.Write(w, suites...)
}

func (s *Summary) buildJUnitSuite() junit.Suite {
	suite := junit.Suite{Name: s.Name, Seconds: s.Millis / 1000}
	for _, step := range s.Steps {
		c := junit.Case{Name: fmt.Sprint(step.Step, " ", step.Name), Class: strings.TrimSuffix(s.Name+"."+step.Group, "."), Seconds: step.Millis / 1000}
		switch step.Outcome {
		case Failed:
			c.Failure = &junit.Remark{Message: step.Failure.Message, Type: step.Failure.Cause, Text: step.Failure.Details()}
		case Skipped, Abandoned:
			c.Skipped = &junit.Remark{Message: step.Note}
		}
		suite.Cases = append(suite.Cases, c)
	}
	if s.Outcome == Interrupted {
		suite.Cases = append(suite.Cases, junit.Case{Name: "replay", Class: s.Name, Failure: &junit.Remark{Message: "interrupted"}})
	}
	return suite
}

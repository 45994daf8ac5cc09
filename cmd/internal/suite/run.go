package suite

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/report"
)

// Options configure [Run].
type Options struct {
	// Open compiles a test. It is called just before the test runs, concurrently if Parallel
	// is above 1.
	Open func(path string) (*replay.Plan, error)
	// Parallel is the maximum number of tests that run at the same time. 0 means 1.
	Parallel int
	// Done, if set, is called as each test ends. Calls do not overlap.
	Done func(*Result)
}

// A Status is the result of one test.
type Status string

// The statuses.
const (
	Passed      Status = "passed"
	Failed      Status = "failed"
	Invalid     Status = "invalid" // it could not be started
	Interrupted Status = "interrupted"
)

// CodeInvalidTest is the failure code of a test that could not be started.
const CodeInvalidTest replay.FailureCode = "invalid_test"

// A Result is the outcome of one test.
type Result struct {
	// Summary has the test's name. For a test that did not run, it has one failed step that gives the reason.
	*replay.Summary
	Path    string   `json:"path"`
	Status  Status   `json:"status"`
	Origins []string `json:"origins,omitempty"`
}

// A Report is the outcome of a suite. Its JSON form contains no secrets.
type Report struct {
	Passed bool           `json:"passed"`
	Counts map[Status]int `json:"counts"`
	Millis float64        `json:"ms"`
	Tests  []*Result      `json:"tests"` // in the order given to Run
}

// Run replays each test once. A test that fails or cannot be started does not stop the others.
func Run(ctx context.Context, tests []Test, options Options) *Report {
	start := time.Now()
	r := &Report{Counts: map[Status]int{}, Tests: make([]*Result, len(tests))}
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(max(options.Parallel, 1))
	for i, test := range tests {
		group.Go(func() error {
			result := runTest(ctx, test, options)
			mu.Lock()
			defer mu.Unlock()
			r.Tests[i] = result
			r.Counts[result.Status]++
			if options.Done != nil {
				options.Done(result)
			}
			return nil
		})
	}
	_ = group.Wait() // no goroutine returns an error
	r.Passed, r.Millis = len(tests) > 0 && r.Counts[Passed] == len(tests), float64(time.Since(start).Microseconds())/1000
	return r
}

func runTest(ctx context.Context, test Test, options Options) *Result {
	result := &Result{Path: test.Path, Status: Failed}
	if ctx.Err() != nil {
		result.Status, result.Summary = Interrupted, &replay.Summary{Name: test.Name, Outcome: replay.Interrupted, Steps: []replay.StepSummary{}}
		return result
	}
	plan, err := options.Open(test.Path)
	if err == nil {
		result.Origins = plan.Origins()
		result.Summary, err = plan.Once(ctx, replay.Hooks{})
	}
	switch {
	case err != nil:
		failure := &replay.Failure{Name: "open", Code: CodeInvalidTest, Cause: "invalid test", Message: printable.Line(err.Error())}
		step := replay.StepSummary{Step: 1, Name: "open " + test.Path, Outcome: replay.Failed, Failure: failure}
		result.Status, result.Summary = Invalid, &replay.Summary{Outcome: replay.Failed, Failed: 1, Failure: failure, Steps: []replay.StepSummary{step}}
	case result.Passed:
		result.Status = Passed
	case result.Outcome == replay.Interrupted:
		result.Status = Interrupted
	}
	result.Name = test.Name
	return result
}

// String formats the result as one line for a terminal.
func (r *Result) String() string {
	label := map[Status]string{Passed: "ok", Failed: "FAIL", Invalid: "ERROR", Interrupted: "left"}[r.Status]
	if r.Status == Invalid {
		return fmt.Sprintf("%-5s %s", label, printable.Line(r.Name))
	}
	return fmt.Sprintf("%-5s %-40s %6.1f s  %4d requests  %s", label, printable.Line(r.Name), r.Millis/1000, r.Requests, strings.Join(r.Origins, ", "))
}

// Verdict formats the text that follows the lines of the tests: each failure, and the totals.
func (r *Report) Verdict() string {
	var out strings.Builder
	for _, t := range r.Tests {
		if t.Status == Invalid {
			fmt.Fprintf(&out, "\n%s could not be started:\n%s", printable.Line(t.Name), t.Failure.Details())
		} else if f := t.Failure; f != nil && !t.Passed {
			fmt.Fprintf(&out, "\n%s failed at step %d, %s:\n%s", printable.Line(t.Name), f.Step+1, printable.Line(f.Name), f.Details())
		}
	}
	fmt.Fprintf(&out, "\n%s: %s\n", strings.ToUpper(r.getOutcome()), r.formatTotals())
	return out.String()
}

func (r *Report) getOutcome() string {
	switch {
	case r.Passed:
		return string(Passed)
	case r.Counts[Interrupted] > 0:
		return string(Interrupted)
	}
	return string(Failed)
}

func (r *Report) formatTotals() string {
	totals := fmt.Sprintf("%d of %d tests passed in %.1f s", r.Counts[Passed], len(r.Tests), r.Millis/1000)
	for _, status := range []Status{Failed, Invalid, Interrupted} {
		if r.Counts[status] > 0 {
			totals += fmt.Sprintf(", %d %s", r.Counts[status], status)
		}
	}
	return totals
}

// WriteJUnit writes one JUnit report, with a test suite for each test and a test case for each step.
func (r *Report) WriteJUnit(w io.Writer) error {
	summaries := make([]*replay.Summary, len(r.Tests))
	for i, t := range r.Tests {
		summaries[i] = t.Summary
	}
	return replay.WriteJUnit(w, summaries...)
}

// WriteHTML writes the report as one page, which has no script and loads nothing.
func (r *Report) WriteHTML(w io.Writer) error {
	page := report.SuitePage{Result: r.getOutcome(), Totals: r.formatTotals(), Started: time.Now().Add(-time.Duration(r.Millis) * time.Millisecond)}
	for _, t := range r.Tests {
		page.AddTest(t.Summary, string(t.Status), t.Origins)
	}
	return page.WriteHTML(w)
}

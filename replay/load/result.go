package load

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/replay/report"
)

// Report returns this process's metrics so far. It may be called while the test runs, but blocks the
// virtual users meanwhile.
func (t *Test) Report() (r *report.Report) {
	t.collector.withMetrics(func(all *metrics) { r = t.buildReport(all) })
	return r
}

func (t *Test) buildReport(all *metrics) *report.Report {
	r := t.newReport()
	r.Interrupted, r.Started, r.Millis = all.Interrupted, all.Started, float64(all.Elapsed.Microseconds())/1000
	r.Requests, r.Messages, r.Failed, r.Sent, r.Received = all.Requests, all.Messages, all.Failed, all.Sent, all.Received
	r.Iterations, r.Latency, r.CPUSeconds = all.Iterations, all.All.summarize(), toSeconds(all.CPU)
	r.Timeline, r.Replies, r.Warnings = all.Timeline.listPoints(), slices.Clone(all.Replies), slices.Clone(all.Warnings)
	r.Stopped, r.PausedMillis, r.PerSecond = all.Stopped, float64(all.Paused.Microseconds())/1000, all.getRate(r.Requests+r.Messages)
	if n := r.Iterations.Finished(); n > 0 {
		r.ErrorRate = float64(r.Iterations.Failed) / float64(n)
	}
	for _, p := range r.Timeline {
		r.PeakUsers = max(r.PeakUsers, p.Users)
	}
	var iterations histogram
	for i, l := range t.labels {
		counts, row := &all.Rows[i], l.Row
		row.Latency, row.FailedLatency = counts.Passed.summarize(), counts.Failed.summarize()
		row.Passed, row.Failed = row.Latency.Count, row.FailedLatency.Count
		switch l.kind {
		case kindIteration:
			iterations.merge(&counts.Passed)
			r.Scenarios = append(r.Scenarios, row)
		case kindGroup:
			r.Groups = append(r.Groups, row)
		default:
			r.Steps = append(r.Steps, row)
		}
	}
	r.Iterations.Latency = iterations.summarize()
	for _, c := range all.Causes {
		at := report.Row{Name: "(several)"}
		if c.Row >= 0 {
			at = t.labels[c.Row].Row
		}
		r.Failures = append(r.Failures, report.Cause{Cause: c.Cause, Code: c.Code, Scenario: at.Scenario, Step: at.Step, Name: at.Name, Count: c.Count, Samples: slices.Clone(c.Samples)})
	}
	slices.SortStableFunc(r.Failures, func(a, b report.Cause) int { return cmp.Compare(b.Count, a.Count) })
	t.evaluate(all, r)
	return r
}

// newReport returns the report of a test without measurements.
func (t *Test) newReport() *report.Report {
	r := &report.Report{Load: t.config.String(), Scenarios: []report.Row{}, Steps: []report.Row{}, Timeline: []report.Point{}}
	var names []string
	for _, s := range t.scenarios {
		names = append(names, t.labels[s.row].Name)
		r.Origins, r.Excluded = append(r.Origins, s.plan.Origins()...), append(r.Excluded, s.plan.Excluded()...)
	}
	slices.Sort(r.Origins)
	r.Name, r.Origins = strings.Join(names, " + "), slices.Compact(r.Origins)
	if shard := t.config.Shard; shard.Of > 1 && shard.Redis == "" {
		r.Load = "shard " + shard.String() + " of " + r.Load
	}
	return r
}

func (t *Test) evaluate(all *metrics, r *report.Report) {
	it := r.Iterations
	r.Problems = append(r.Problems, all.Problems...)
	for i, l := range t.labels {
		isCovered := slices.ContainsFunc(t.thresholds, func(th threshold) bool { return th.covers(i, l) })
		if l.kind == kindRequest && all.Rows[i].Failed.count() > 0 && !isCovered {
			problem := fmt.Sprintf("%s of %s failed", printable.FormatInteger(it.Failed), printable.FormatGroupedCount(it.Finished(), "iteration"))
			if it.Failed == 0 {
				problem = fmt.Sprintf("step %q failed outside the iterations", l.Name)
			}
			r.Problems = append(r.Problems, problem)
			break
		}
	}
	for _, th := range t.thresholds {
		check := th.evaluate(all, r)
		r.Thresholds = append(r.Thresholds, check)
		if !check.Passed {
			r.Problems = append(r.Problems, fmt.Sprintf("threshold %s failed (%s)", check.Threshold, check.Measured))
		}
	}
	switch {
	case r.Interrupted:
		r.Problems = append(r.Problems, "the test was interrupted before its end")
	case it.Finished() == 0 && (t.quota > 0 || it.Interrupted > 0):
		r.Problems = append(r.Problems, "no iteration finished")
	}
	hasDropThreshold := slices.ContainsFunc(t.thresholds, func(th threshold) bool { return th.metric == droppedStarts })
	if scheduledCount := it.Finished() + it.Interrupted + it.Dropped; it.Dropped*2 > scheduledCount && !hasDropThreshold {
		r.Problems = append(r.Problems, fmt.Sprintf("%s of %s were dropped, so the requested load was not applied", printable.FormatInteger(it.Dropped), printable.FormatGroupedCount(scheduledCount, "iteration")))
	}
	if r.Stopped {
		r.Warnings = append(r.Warnings, "the test was stopped before its end, so it applied less load than configured")
	}
	if it.Interrupted > 0 && !r.Interrupted {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s had not finished %s after the end, and may have done part of their work; increase --grace to wait for them",
			printable.FormatGroupedCount(it.Interrupted, "iteration"), formatDuration(t.config.Grace)))
	}
	if it.Dropped > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the rate was not reached: no virtual user was idle in time for %s; the server is too slow for the rate, or --users %d is too low",
			printable.FormatGroupedCount(it.Dropped, "iteration"), t.config.Users))
	}
	r.Passed = len(r.Problems) == 0
}

package load

import (
	"slices"
	"time"

	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/report"
)

// Limits on the stored details of failures. Every failure is counted.
const (
	maxCauses       = 200
	samplesPerCause = 3
	maxSamples      = 60
)

// metrics contains all measurements of one process. The metrics of shards are exchanged as JSON and
// merge without loss.
type metrics struct {
	Shard       string
	Started     time.Time
	Elapsed     time.Duration
	Paused      time.Duration // the part of Elapsed in which the test was paused
	Interrupted bool
	Stopped     bool

	Requests, Messages, Failed int64
	Sent, Received             int64
	Iterations                 report.Iterations
	CPU                        time.Duration

	Rows     []rowMetrics // parallel to Test.labels
	All      histogram
	Causes   []*failureCause
	Timeline timeline
	Replies  []replay.ReplyCount
	Warnings []string
	Problems []string // of the life cycle; they fail the test regardless of thresholds
}

// A rowMetrics counts one step, group or scenario.
type rowMetrics struct{ Passed, Failed histogram }

func (r *rowMetrics) merge(other *rowMetrics) {
	r.Passed.merge(&other.Passed)
	r.Failed.merge(&other.Failed)
}

type failureCause struct {
	Row     int // -1 for the causes beyond maxCauses
	Cause   string
	Code    replay.FailureCode
	Count   int64
	Samples []report.Sample
}

func newMetrics(rows int) *metrics {
	t := &metrics{Rows: make([]rowMetrics, rows)}
	for i := range t.Rows {
		if t.Rows[i].Failed.digits = coarsePrecision; rows > 250 {
			t.Rows[i].Passed.digits = coarsePrecision
		}
	}
	return t
}

func (t *metrics) getCause(row int, name string) *failureCause {
	if i := slices.IndexFunc(t.Causes, func(c *failureCause) bool { return c.Row == row && c.Cause == name }); i >= 0 {
		return t.Causes[i]
	}
	if len(t.Causes) >= maxCauses && row >= 0 {
		return t.getCause(-1, "other causes")
	}
	c := &failureCause{Row: row, Cause: name}
	t.Causes = append(t.Causes, c)
	return c
}

// getRate returns count per second of the time in which the test was not paused.
func (t *metrics) getRate(count int64) float64 {
	if t.Elapsed <= t.Paused {
		return 0
	}
	return float64(count) / (t.Elapsed - t.Paused).Seconds()
}

func (t *metrics) addWarning(text string) {
	if !slices.Contains(t.Warnings, text) {
		t.Warnings = append(t.Warnings, text)
	}
}

func (t *metrics) addProblem(text string) {
	if !slices.Contains(t.Problems, text) {
		t.Problems = append(t.Problems, text)
	}
}

func (t *metrics) addReplies(counts []replay.ReplyCount) {
	for _, c := range counts {
		i := slices.IndexFunc(t.Replies, func(r replay.ReplyCount) bool { return r.Receiver == c.Receiver })
		if i < 0 {
			t.Replies = append(t.Replies, c)
			continue
		}
		r := &t.Replies[i]
		r.Matched, r.Late, r.Duplicate, r.Unmatched = r.Matched+c.Matched, r.Late+c.Late, r.Duplicate+c.Duplicate, r.Unmatched+c.Unmatched
	}
}

// merge adds the metrics of a shard with the same rows.
func (t *metrics) merge(o *metrics) {
	if t.Started.IsZero() {
		t.Started = o.Started
	}
	t.Elapsed, t.Interrupted = max(t.Elapsed, o.Elapsed), t.Interrupted || o.Interrupted
	t.Paused, t.Stopped = max(t.Paused, o.Paused), t.Stopped || o.Stopped
	t.Requests, t.Messages, t.Failed = t.Requests+o.Requests, t.Messages+o.Messages, t.Failed+o.Failed
	t.Sent, t.Received, t.CPU = t.Sent+o.Sent, t.Received+o.Received, t.CPU+o.CPU
	it, other := &t.Iterations, o.Iterations
	it.Passed, it.Failed, it.Skipped = it.Passed+other.Passed, it.Failed+other.Failed, it.Skipped+other.Skipped
	it.Interrupted, it.Dropped = it.Interrupted+other.Interrupted, it.Dropped+other.Dropped
	for i := range t.Rows {
		t.Rows[i].merge(&o.Rows[i])
	}
	t.All.merge(&o.All)
	for _, c := range o.Causes {
		own := t.getCause(c.Row, c.Cause)
		own.Code, own.Count = c.Code, own.Count+c.Count
		own.Samples = append(own.Samples, c.Samples[:min(len(c.Samples), samplesPerCause-len(own.Samples))]...)
	}
	t.Timeline.merge(o.Timeline)
	t.addReplies(o.Replies)
	for _, text := range o.Problems {
		t.addProblem(text)
	}
	for _, text := range o.Warnings {
		t.addWarning("on shard " + o.Shard + ", " + text)
	}
}

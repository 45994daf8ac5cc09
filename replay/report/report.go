// Package report contains the metrics of a load test, and formats them as text, JSON, JUnit, one HTML
// page, Prometheus metrics, and a comparison with another run. A [Report] contains no secrets.
package report

import (
	"time"

	"github.com/reprise/reprise/replay"
)

// A Report is the result of a load test, or of the part that has run so far.
// Name, Passed, Requests, Messages, Failed and Millis mean what they do in a [replay.Summary].
type Report struct {
	Name        string  `json:"name"`
	Passed      bool    `json:"passed"`
	Interrupted bool    `json:"interrupted,omitempty"`
	Stopped     bool    `json:"stopped,omitempty"` // before its end, but with the grace period
	Requests    int64   `json:"requests"`          // sent
	Messages    int64   `json:"messages"`          // sent and awaited
	Failed      int64   `json:"failed"`            // steps
	Millis      float64 `json:"ms"`
	// PausedMillis is the part of Millis in which the test was paused.
	PausedMillis float64 `json:"paused_ms,omitempty"`

	Started time.Time `json:"started"`
	Load    string    `json:"load"` // a description of the profile
	Origins []string  `json:"origins"`

	Iterations Iterations `json:"iterations"`
	// ErrorRate is the fraction of the finished iterations that failed, from 0 to 1.
	ErrorRate float64 `json:"error_rate"`
	// PerSecond is the rate of requests and messages, excluding paused time.
	PerSecond float64 `json:"per_second"`
	// Latency is that of all successful requests, awaited messages and replies.
	Latency    Latency `json:"latency"`
	PeakUsers  int     `json:"peak_users"`
	Sent       int64   `json:"bytes_sent"`
	Received   int64   `json:"bytes_received"`
	CPUSeconds float64 `json:"generator_cpu_seconds"`

	Problems   []string `json:"problems,omitempty"` // why it did not pass
	Warnings   []string `json:"warnings,omitempty"` // why the metrics may mislead, and the remedy
	Thresholds []Check  `json:"thresholds,omitempty"`
	Failures   []Cause  `json:"failures,omitempty"` // the most frequent first

	Scenarios []Row   `json:"scenarios"` // their iterations, without think time
	Groups    []Row   `json:"groups,omitempty"`
	Steps     []Row   `json:"steps"`
	Timeline  []Point `json:"timeline"`

	Shards   []Shard                  `json:"shards,omitempty"`
	Excluded []replay.ExcludedTraffic `json:"left_out,omitempty"`
	Replies  []replay.ReplyCount      `json:"replies,omitempty"`
}

// Iterations counts the executions of entire scenarios by outcome.
type Iterations struct {
	Passed      int64 `json:"passed"`
	Failed      int64 `json:"failed"`
	Skipped     int64 `json:"skipped"`     // a rule ended them early, with no failure
	Interrupted int64 `json:"interrupted"` // they were running when the test ended
	Dropped     int64 `json:"dropped"`     // no virtual user was idle in time
	// Latency is that of the passed iterations, without think time. In the open model it is measured
	// from the scheduled start.
	Latency Latency `json:"latency"`
}

// Finished returns the number of iterations that were neither interrupted nor dropped.
func (it Iterations) Finished() int64 { return it.Passed + it.Failed + it.Skipped }

// A Latency summarizes a histogram, in milliseconds.
type Latency struct {
	Count int64   `json:"count"`
	Min   float64 `json:"min_ms"`
	Mean  float64 `json:"mean_ms"`
	P50   float64 `json:"p50_ms"`
	P90   float64 `json:"p90_ms"`
	P95   float64 `json:"p95_ms"`
	P99   float64 `json:"p99_ms"`
	P999  float64 `json:"p999_ms"`
	Max   float64 `json:"max_ms"`
}

// A Row contains the metrics of one step, group or scenario.
type Row struct {
	Scenario string `json:"scenario,omitempty"` // of a step or group, if there are several
	Step     int    `json:"step,omitempty"`     // 1-based, within its scenario
	Name     string `json:"name"`
	Passed   int64  `json:"passed"`
	Failed   int64  `json:"failed"`
	// Latency is that of the successes. Failures are often fast, and would lower it.
	Latency       Latency `json:"latency"`
	FailedLatency Latency `json:"failed_latency,omitzero"`
}

// A Cause is one kind of failure at one step.
type Cause struct {
	Cause    string             `json:"cause"`
	Code     replay.FailureCode `json:"code,omitempty"`
	Scenario string             `json:"scenario,omitempty"`
	Step     int                `json:"step"`
	Name     string             `json:"name"`
	Count    int64              `json:"count"`
	Samples  []Sample           `json:"samples,omitempty"`
}

// A Sample is the details of one failure, with secrets masked.
type Sample struct {
	At       time.Time `json:"at"`
	User     int       `json:"user"` // 1-based
	ID       string    `json:"correlation_id,omitempty"`
	Message  string    `json:"message"`
	Details  string    `json:"details"`
	Request  string    `json:"request,omitempty"`
	Live     string    `json:"live,omitempty"`
	Recorded string    `json:"recorded,omitempty"`
}

// A Check is a threshold with its result.
type Check struct {
	Threshold string `json:"threshold"`
	Measured  string `json:"measured"`
	Passed    bool   `json:"passed"`
}

// A Point contains what ended in one interval of the test: one second, or more in a long test.
type Point struct {
	At         float64 `json:"at_s"` // its end, from the start of the test
	Seconds    float64 `json:"seconds"`
	Users      int     `json:"users"` // the peak of concurrent virtual users
	Steps      int64   `json:"steps"` // requests and messages
	Failed     int64   `json:"failed"`
	Iterations int64   `json:"iterations"`
	Dropped    int64   `json:"dropped"`
	Latency    Latency `json:"latency"`
}

// PerSecond is the rate of requests and messages.
func (p Point) PerSecond() float64 { return computeRatio(float64(p.Steps), p.Seconds) }

// A Shard is one process's part of the test.
type Shard struct {
	Name       string `json:"name"`
	Requests   int64  `json:"requests"`
	Iterations int64  `json:"iterations"`
}

func computeRatio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

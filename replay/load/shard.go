package load

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/replay/report"
)

// Limits and defaults of a Shard.
const (
	MaxShards        = 1000
	DefaultShardWait = 2 * time.Minute
)

// A Shard is one process's part of the virtual users, the rate, the iterations and the unique data. The
// zero Shard is the entire test.
type Shard struct {
	Index int // 0-based
	Of    int
	// Redis is the URL or address through which the shards coordinate. They then start together, and
	// each reports the entire test. Without it, a shard runs and reports only its part.
	Redis string
	// Run distinguishes this test from others that use the same Redis at the same time. It defaults to
	// the scenarios' names.
	Run string
	// Wait is the timeout for the other shards to join.
	Wait time.Duration
}

// ParseShard parses I/N. Shard N equals shard 0, so that numbering may start at 1 or, as in Kubernetes,
// at 0.
func ParseShard(text string) (Shard, error) {
	index, of, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	i, errIndex := strconv.Atoi(index)
	n, errOf := strconv.Atoi(of)
	if errIndex != nil || errOf != nil || n < 1 || n > MaxShards || i < 0 || i > n {
		return Shard{}, fmt.Errorf("invalid shard %q: expected I/N, such as 2/3, with N at most %d", text, MaxShards)
	}
	return Shard{Index: i % n, Of: n}, nil
}

func (s Shard) String() string {
	if s.Index == 0 {
		return fmt.Sprintf("%d/%[1]d (or 0/%[1]d)", s.Of)
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Of)
}

// getShare returns how many of total items this shard gets in a round-robin distribution.
func (s Shard) getShare(total int64) int64 {
	n := total / int64(s.Of)
	if total%int64(s.Of) > int64(s.Index) {
		n++
	}
	return n
}

// getConfigFingerprint returns a digest of the settings that must be equal for the results of shards to
// merge.
func (t *Test) getConfigFingerprint() string {
	c := t.config
	digest := sha256.New()
	fmt.Fprintln(digest, c.Shard.Of, c.Users, c.Rate, c.Ramp, c.Stages, c.Duration, c.Iterations, c.Thresholds, t.mix, t.labels)
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// runCoordinated runs this shard simultaneously with the others, and reports on all.
func (t *Test) runCoordinated(ctx context.Context) (*report.Report, error) {
	shard, emptyReport := t.config.Shard, t.newReport()
	shard.Run, shard.Wait = cmp.Or(shard.Run, emptyReport.Name), cmp.Or(shard.Wait, DefaultShardWait)
	m, err := newShardCoordinator(shard)
	if err != nil {
		return nil, err
	}
	defer m.close()
	absent, err := m.join(ctx, t.getConfigFingerprint())
	switch {
	case ctx.Err() != nil:
		emptyReport.Interrupted, emptyReport.Problems = true, []string{"the test was interrupted before its start"}
		return emptyReport, nil
	case err != nil:
		return nil, err
	case len(absent) > 0:
		for _, s := range absent {
			emptyReport.Problems = append(emptyReport.Problems, fmt.Sprintf("shard %v did not join within %s", s, formatDuration(shard.Wait)))
		}
		return emptyReport, nil
	}
	t.generateLoad(ctx)
	var own []byte
	t.collector.withMetrics(func(all *metrics) { own, err = json.Marshal(all) })
	if err != nil {
		return nil, err
	}
	results, err := m.exchangeResults(ctx, own)
	r := t.mergeResults(results)
	if err != nil && !errors.Is(err, ctx.Err()) {
		r.Passed, r.Problems = false, append(r.Problems, "the results could not be exchanged: "+err.Error())
	}
	return r, nil
}

// mergeResults reports on the encoded metrics of all shards. Those of a missing shard are nil.
func (t *Test) mergeResults(results [][]byte) *report.Report {
	total := newMetrics(len(t.labels))
	var shards []report.Shard
	var problems []string
	for i, result := range results {
		part := &metrics{}
		err := json.Unmarshal(result, part)
		part.Shard = Shard{Index: i, Of: len(results)}.String()
		switch {
		case result == nil:
			problems = append(problems, "shard "+part.Shard+" stopped responding, and its load is not counted")
		case err != nil || !part.isMergeable(len(t.labels)):
			problems = append(problems, "the result of shard "+part.Shard+" cannot be read; run the same version of reprise everywhere")
		default:
			total.merge(part)
			shards = append(shards, report.Shard{Name: part.Shard, Requests: part.Requests, Iterations: part.Iterations.Finished()})
		}
	}
	r := t.buildReport(total)
	r.Shards, r.Problems = shards, append(problems, r.Problems...)
	r.Passed = len(r.Problems) == 0
	return r
}

// isMergeable reports whether the metrics of another process are safe to merge.
func (t *metrics) isMergeable(rows int) bool {
	for _, c := range t.Causes {
		if c == nil || c.Row >= rows {
			return false
		}
	}
	return len(t.Rows) == rows && t.Timeline.Halvings >= 0 && t.Timeline.Halvings < 32
}

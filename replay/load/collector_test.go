package load

import (
	"testing"

	"github.com/reprise/reprise/replay"
)

// If record waited for either lock, the test would deadlock.
func TestRecordDoesNotWaitForASuspendedHolder(t *testing.T) {
	const measurementCount = 3 * flushThreshold
	m := newCollector(1)
	m.buffers[0].mu.Lock()
	m.mu.Lock()
	for range measurementCount {
		m.record(0, measurement{micros: 500, kind: kindRequest, outcome: replay.Passed})
	}
	m.mu.Unlock()
	m.buffers[0].mu.Unlock()
	m.withMetrics(func(all *metrics) {
		if all.Requests != measurementCount {
			t.Errorf("counted %d requests, expected %d", all.Requests, measurementCount)
		}
	})
}

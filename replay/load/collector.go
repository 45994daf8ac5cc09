package load

import (
	"runtime"
	"sync"
	"time"

	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/report"
)

// A collector aggregates the results of all virtual users into one metrics value, so that memory grows
// with the steps and not with the users. Users append to buffers that are flushed in batches, which
// reduces lock contention. A buffer's lock is acquired before the collector's.
type collector struct {
	buffers []sampleBuffer

	mu sync.Mutex
	*metrics
	sampleCount int
	recent      report.Point // since the last timeline point
	times       histogram    // the latencies of recent
}

const flushThreshold = 256

type sampleBuffer struct {
	mu      sync.Mutex
	entries []measurement
	_       [96]byte // padding against false sharing
}

// A measurement is the result of a step, a group or an iteration.
type measurement struct {
	micros         int64
	sent, received int64
	row            int32
	kind           measurementKind
	outcome        replay.Outcome
}

type measurementKind uint8

const (
	kindRequest  measurementKind = iota
	kindReceived                 // a message or reply
	kindSent                     // a sent message, whose duration does not depend on the server
	kindUnsent                   // a step that failed before anything was sent
	kindGroup
	kindIteration
)

func newCollector(rows int) *collector {
	return &collector{buffers: make([]sampleBuffer, 4+2*runtime.GOMAXPROCS(0)), metrics: newMetrics(rows), times: histogram{digits: coarsePrecision}}
}

// record appends e to the buffer at bufferIndex or a later one. It avoids waiting for a lock: a holder
// that the scheduler or the garbage collector suspends would make thousands of users queue behind it.
func (m *collector) record(bufferIndex int, e measurement) {
	l := m.lockBuffer(bufferIndex)
	l.entries = append(l.entries, e)
	if len(l.entries) >= flushThreshold && m.mu.TryLock() {
		m.flush(l)
		m.mu.Unlock()
	}
	l.mu.Unlock()
}

// lockBuffer locks the first free buffer from index on. It waits only if none is free.
func (m *collector) lockBuffer(index int) *sampleBuffer {
	for offset := range m.buffers {
		if l := &m.buffers[(index+offset)%len(m.buffers)]; l.mu.TryLock() {
			return l
		}
	}
	l := &m.buffers[index%len(m.buffers)]
	l.mu.Lock()
	return l
}

// flush is called with both locks.
func (m *collector) flush(l *sampleBuffer) {
	for i := range l.entries {
		m.addMeasurement(&l.entries[i])
	}
	l.entries = l.entries[:0]
}

// withMetrics flushes every buffer, and calls f with the lock held.
func (m *collector) withMetrics(f func(*metrics)) {
	for i := range m.buffers {
		l := &m.buffers[i]
		l.mu.Lock()
		m.mu.Lock()
		m.flush(l)
		m.mu.Unlock()
		l.mu.Unlock()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	f(m.metrics)
}

func (m *collector) addMeasurement(e *measurement) {
	switch e.outcome {
	case replay.Passed:
		m.Rows[e.row].Passed.record(e.micros)
	case replay.Failed:
		m.Rows[e.row].Failed.record(e.micros)
	}
	switch e.kind {
	case kindGroup:
		return
	case kindIteration:
		m.countIteration(e.outcome)
		return
	case kindRequest:
		m.Requests++
	case kindReceived, kindSent:
		m.Messages++
	}
	if e.kind != kindUnsent {
		m.recent.Steps++
	}
	m.Sent, m.Received = m.Sent+e.sent, m.Received+e.received
	if e.outcome == replay.Failed {
		m.Failed++
		m.recent.Failed++
	} else if e.outcome == replay.Passed && e.kind != kindSent {
		m.All.record(e.micros)
		m.times.record(e.micros)
	}
}

func (m *collector) countIteration(outcome replay.Outcome) {
	switch it := &m.Iterations; outcome {
	case replay.Passed:
		it.Passed++
	case replay.Failed:
		it.Failed++
	case replay.Skipped:
		it.Skipped++
	default:
		it.Interrupted++
		return
	}
	m.recent.Iterations++
}

func (m *collector) recordDropped(n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Iterations.Dropped += n
	m.recent.Dropped += n
}

func (m *collector) recordWarning(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addWarning(text)
}

// recordFailure counts a failure by its cause, and keeps the first samples. Creating a sample is slow,
// so it happens outside the lock, after its slot is reserved.
func (m *collector) recordFailure(row int, f *replay.Failure, sample func() report.Sample) {
	m.mu.Lock()
	c := m.getCause(row, f.Cause)
	c.Code = f.Code
	c.Count++
	needsSample := c.Count <= samplesPerCause && m.sampleCount < maxSamples
	if needsSample {
		m.sampleCount++
	}
	if remedy := getRemedy(f.Err); remedy != "" {
		m.addWarning(remedy)
	}
	m.mu.Unlock()
	if needsSample {
		s := sample()
		m.mu.Lock()
		c.Samples = append(c.Samples, s)
		m.mu.Unlock()
	}
}

// endPoint ends a timeline point at a time since the start. It must be called within withMetrics.
func (m *collector) endPoint(at time.Duration, users int) report.Point {
	p := point{m.recent, m.times.pack()}
	p.At, p.Seconds, p.Users, p.Latency = toSeconds(at), max(toSeconds(at-m.Elapsed), 1e-6), users, m.times.summarize()
	// A final interval of less than half a second is merged into the previous point.
	m.Timeline.add(max(int(at.Round(time.Second).Seconds())-1, 0), p)
	m.Elapsed, m.recent = at, report.Point{}
	m.times.reset()
	return p.Point
}

func toSeconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }

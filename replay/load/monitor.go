package load

import (
	"errors"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// probeInterval is how often the load generator measures the lateness of its timers.
const probeInterval = 100 * time.Millisecond

// monitor ends a timeline point each second and when done is closed, and detects saturation of the load
// generator.
func (t *Test) monitor(start time.Time, done <-chan struct{}) {
	timer := time.NewTimer(probeInterval)
	defer timer.Stop()
	detector, idle, deadline := saturationDetector{cores: runtime.GOMAXPROCS(0)}, getCPUTime(), probeInterval
	for nextPoint, isDone := time.Second, false; !isDone; {
		select {
		case <-timer.C:
			detector.addProbe(time.Since(start) - deadline)
		case <-done:
			isDone = true
		}
		if at := time.Since(start); at >= nextPoint || isDone {
			nextPoint = at.Truncate(time.Second) + time.Second
			t.publishSnapshot(at, getCPUTime()-idle, &detector)
		}
		deadline = time.Since(start).Truncate(probeInterval) + probeInterval
		timer.Reset(deadline - time.Since(start))
	}
}

func (t *Test) publishSnapshot(at, cpu time.Duration, detector *saturationDetector) {
	s := Snapshot{Elapsed: at, Paused: t.clock.paused.Load(), Finishing: t.starting.Err() != nil}
	t.collector.withMetrics(func(all *metrics) {
		if warning := detector.check(cpu-all.CPU, at-all.Elapsed); warning != "" {
			all.addWarning(warning)
		}
		all.Paused = t.clock.getPausedTime()
		all.CPU, s.Recent = cpu, t.collector.endPoint(at, t.activeUsers.readPeak())
		s.Requests, s.Messages, s.Failed, s.Iterations = all.Requests, all.Messages, all.Failed, all.Iterations
		s.Latency, s.Warnings = all.All.summarize(), slices.Clone(all.Warnings)
	})
	s.Done = t.getProgress(s.Iterations)
	if t.config.Progress != nil {
		t.config.Progress(s)
	}
}

// A saturationDetector detects that the load generator, and not the server, limits the throughput.
type saturationDetector struct {
	cores                        int
	probeCount, lateCount        int // since the last call of check
	cpuBoundSeconds, lateSeconds int // consecutive seconds
}

// minSaturatedSeconds is how long a saturation must last to be reported.
const minSaturatedSeconds = 2

func (s *saturationDetector) addProbe(late time.Duration) {
	s.probeCount++
	if late > 20*time.Millisecond {
		s.lateCount++
	}
}

// check takes the CPU time of about one second, and returns a warning or "".
func (s *saturationDetector) check(cpu, wall time.Duration) string {
	if wall < time.Second/2 {
		return ""
	}
	countConsecutive := func(n *int, isTrue bool) bool {
		*n++
		if !isTrue {
			*n = 0
		}
		return *n >= minSaturatedSeconds
	}
	full := countConsecutive(&s.cpuBoundSeconds, cpu.Seconds() > 0.9*wall.Seconds()*float64(s.cores))
	behind := countConsecutive(&s.lateSeconds, 4*s.lateCount > s.probeCount)
	s.probeCount, s.lateCount = 0, 0
	const consequence = ", so the server may sustain more load, and the times include the generator's own delays; "
	switch {
	case full:
		return "the generator was the bottleneck: it used all of its CPU" + consequence + "give it more cores, or divide the test with --shard"
	case behind:
		return "the generator was the bottleneck: its timers ran late" + consequence + "run it on a machine that is less busy, or divide the test with --shard"
	}
	return ""
}

// The Winsock error codes.
const (
	wsaTooManyFiles syscall.Errno = 10024
	wsaAddressInUse syscall.Errno = 10048
	wsaNoBuffers    syscall.Errno = 10055
)

// getRemedy returns the remedy for an error of the load generator's own resources, or "".
func getRemedy(err error) string {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.EMFILE, syscall.ENFILE, wsaTooManyFiles:
		return "the generator reached its limit of open files, and each connection needs one; raise the limit, as with ulimit -n 100000, or divide the test with --shard"
	case syscall.EADDRNOTAVAIL, syscall.EADDRINUSE, wsaAddressInUse, wsaNoBuffers:
		return "the generator ran out of local ports; let the server keep connections alive, widen the range " +
			`(on Linux, sysctl -w net.ipv4.ip_local_port_range="1024 65535" net.ipv4.tcp_tw_reuse=1), or divide the test with --shard`
	}
	return ""
}

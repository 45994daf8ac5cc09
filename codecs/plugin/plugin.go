// Package plugin runs a codec or a mock handler that is written in any language. It maintains a
// pool of child processes, and exchanges JSON lines with each over standard input and output.
// docs/plugins.md describes the protocol.
package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// Options configure a plug-in.
type Options struct {
	Command   []string      // the program and its arguments; no shell is involved
	Dir       string        // the working directory; by default that of this process
	Timeout   time.Duration // for one call; 10 seconds by default
	Processes int           // the maximum; by default one per CPU (up to 8) for a codec, and 32 for a mock
	Stderr    io.Writer     // receives the plug-in's standard error; nil discards it
}

const (
	defaultMockProcesses = 32
	// minStartupTimeout is the minimum timeout of "hello", which allows for JVM startup.
	minStartupTimeout = 30 * time.Second
	// After maxFailures consecutive failures a worker backs off, so that a failing plug-in does not
	// cost a process start or a timeout per message.
	maxFailures, backoffDuration = 3, 5 * time.Second
)

// A Plugin is a running plug-in. It is safe for concurrent use.
type Plugin struct {
	options     Options
	description description
	// Codecs are CPU-bound and use only the first workers; a mock's handler may block on I/O.
	codecWorkerCount int

	mu           sync.Mutex // guards contextCount and each worker's leaseCount
	workers      []*worker
	contextCount uint64
}

// A worker is a slot in the pool. Its process starts on first use, and restarts after it exits.
type worker struct {
	leaseCount int

	mu         sync.Mutex // held during a call
	process    *process
	failures   int
	backoffErr error // returned until backoffEnd
	backoffEnd time.Time
	closed     bool
}

// Start starts the first process and requests the plug-in's description.
func Start(o Options) (*Plugin, error) {
	if len(o.Command) == 0 || o.Timeout < 0 || o.Processes < 0 {
		return nil, errors.New("invalid plug-in options: expected a Command, and a non-negative Timeout and Processes")
	}
	o.Timeout = cmp.Or(o.Timeout, 10*time.Second)
	if o.Stderr != nil {
		o.Stderr = &syncWriter{w: o.Stderr}
	}
	p := &Plugin{options: o}
	p.codecWorkerCount = cmp.Or(min(o.Processes, 256), min(runtime.GOMAXPROCS(0), 8))
	for range cmp.Or(min(o.Processes, 256), defaultMockProcesses) {
		p.workers = append(p.workers, new(worker))
	}
	var err error
	if p.workers[0].process, p.description, err = p.launch(); err != nil {
		return nil, fmt.Errorf("plug-in %q: %w", strings.Join(o.Command, " "), err)
	}
	return p, nil
}

// Name returns the name that the plug-in declared, which is also its codec's name.
func (p *Plugin) Name() string { return p.description.Name }

// Close waits for the calls in progress and terminates the processes.
func (p *Plugin) Close() {
	var stopping sync.WaitGroup
	for _, w := range p.workers {
		stopping.Go(func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.closed = true; w.process != nil {
				w.process.stop()
			}
		})
	}
	stopping.Wait()
}

func (p *Plugin) launch() (*process, description, error) {
	proc, err := startProcess(&p.options)
	if err != nil {
		return nil, description{}, err
	}
	r, err := proc.call(&call{Op: "hello", Protocol: protocolVersion}, max(p.options.Timeout, minStartupTimeout), nil)
	if err == nil {
		err = cmp.Or(r.getError(), r.validate())
	}
	if err != nil {
		proc.stop()
		return nil, description{}, err
	}
	return proc, r.description, nil
}

// acquire returns the least used of the first count workers.
func (p *Plugin) acquire(count int) *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := slices.MinFunc(p.workers[:count], func(a, b *worker) int { return a.leaseCount - b.leaseCount })
	w.leaseCount++
	return w
}

func (p *Plugin) release(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.leaseCount--
}

// call sends c to the process of w. checkProcess is called first, and may reject the process.
func (p *Plugin) call(w *worker, c *call, checkProcess func(*process) error, serve func(*reply) stateReply) (r *reply, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.closed:
		return nil, errors.New("the plug-in is closed")
	case w.backoffErr != nil && time.Now().Before(w.backoffEnd):
		return nil, w.backoffErr
	case w.process == nil || !w.process.isRunning():
		if w.process != nil {
			w.process.stop()
		}
		w.process, _, err = p.launch()
	}
	if err == nil {
		if err := checkProcess(w.process); err != nil {
			return nil, err
		}
		r, err = w.process.call(c, p.options.Timeout, serve)
	}
	if err == nil {
		w.failures = 0
		return r, r.getError()
	}
	if w.failures++; w.failures >= maxFailures {
		w.backoffErr = fmt.Errorf("the plug-in failed %d consecutive times and is suspended for %v: %w", w.failures, backoffDuration, err)
		w.backoffEnd = time.Now().Add(backoffDuration)
	}
	return nil, fmt.Errorf("the plug-in failed: %w", err)
}

// A syncWriter serializes the writes of several processes.
type syncWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *syncWriter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}

// Package load runs compiled plans with many virtual users, and measures them.
//
// [New] validates a [Config] and returns a [Test], whose Run returns a [report.Report]. The plans are
// those of a single replay, with correlation, assertions and validation enabled. Several processes
// divide one test with a [Shard] each, and coordinate through Redis.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/report"
)

// DefaultGrace is the default of Config.Grace.
const DefaultGrace = time.Minute

// A Config describes a test.
type Config struct {
	// Scenarios are compiled with replay.Options.Load.
	Scenarios []Scenario
	Profile
	// Grace is how long running iterations may take to finish after the duration has elapsed.
	Grace time.Duration
	// Thresholds, such as "p95 < 300ms", "errors < 1%" or "checkout: p99 < 2s", decide whether the test
	// passes. Any failure fails the test unless a threshold on errors allows it.
	Thresholds []string
	Shard      Shard
	// Progress, if set, is called each second and at the end, by one goroutine.
	Progress func(Snapshot)
	// Ask is the replay.Hooks.Pause of every virtual user. It may be called concurrently.
	Ask func(ctx context.Context, reason *replay.Failure) (resume bool)
}

// A Scenario is one plan of a mix.
type Scenario struct {
	Plan *replay.Plan
	// Weight is the scenario's relative share of the iterations. 0 means 1.
	Weight float64
}

// A Snapshot is the state of this process's shard of a running test.
type Snapshot struct {
	Elapsed time.Duration
	// Done is the progress from 0 to 1, by time or by iterations.
	Done                       float64
	Paused                     bool
	Finishing                  bool // no more iterations start
	Requests, Messages, Failed int64
	Iterations                 report.Iterations // without their latency
	Latency                    report.Latency    // so far
	Recent                     report.Point      // since the previous snapshot
	Warnings                   []string
}

// A Test runs once. Its methods are safe for concurrent use.
type Test struct {
	config     Config
	schedule   schedule
	scenarios  []*runningScenario
	labels     []rowLabel
	mix        []int
	thresholds []threshold
	collector  *collector
	clock      clock

	// This process runs quota iterations, whose numbers over all shards begin at firstIteration.
	firstIteration, quota int64
	startedCount          atomic.Int64
	activeUsers           gauge
	users                 sync.WaitGroup
	// starting is canceled when no more iterations may start.
	starting context.Context
	stop     context.CancelFunc
	// isGraceOver is set before the end of the grace period interrupts the users.
	isGraceOver atomic.Bool
	isStopped   atomic.Bool // by Stop
	hasRun      atomic.Bool
}

// A runningScenario is a scenario with the indexes of its rows in Test.labels.
type runningScenario struct {
	plan               *replay.Plan
	run                *replay.Run
	kinds              []measurementKind
	row, groups, steps int
}

// A rowLabel identifies what a row of metrics counts.
type rowLabel struct {
	report.Row
	kind  measurementKind // kindRequest for any step
	owner int             // the row of its scenario
	group int             // the row of a step's group, or -1
}

// New validates a configuration. It sends nothing.
func New(c Config) (*Test, error) {
	var err error
	if c.Profile, err = c.normalize(); err != nil {
		return nil, err
	}
	if len(c.Scenarios) == 0 {
		return nil, errors.New("Config.Scenarios is empty: expected at least one scenario")
	}
	if c.Shard.Of = max(c.Shard.Of, 1); c.Shard.Index < 0 || c.Shard.Index >= c.Shard.Of {
		return nil, fmt.Errorf("invalid Shard.Index %d: expected at least 0 and less than %d", c.Shard.Index, c.Shard.Of)
	}
	c.Grace = cmp.Or(c.Grace, DefaultGrace)
	t := &Test{config: c, schedule: c.buildSchedule()}
	var weights []float64
	for _, s := range c.Scenarios {
		if !(s.Weight >= 0) || math.IsInf(s.Weight, 0) {
			return nil, fmt.Errorf("%s: invalid weight %v: expected a number greater than 0", s.Plan.Name(), s.Weight)
		}
		weights = append(weights, cmp.Or(s.Weight, 1))
		t.addScenario(s.Plan)
	}
	for _, text := range c.Thresholds {
		th, err := parseThreshold(text, t.labels)
		if err != nil {
			return nil, fmt.Errorf("threshold %q: %w", text, err)
		}
		t.thresholds = append(t.thresholds, th)
	}
	t.mix, t.collector = buildWeightedCycle(weights), newCollector(len(t.labels))
	t.starting, t.stop = context.WithCancel(context.Background())
	t.clock.changed = make(chan struct{})
	t.partitionIterations()
	return t, nil
}

func (t *Test) addScenario(plan *replay.Plan) {
	s := &runningScenario{plan: plan, row: len(t.labels)}
	add := func(kind measurementKind, step int, name string, group int) {
		l := rowLabel{Row: report.Row{Step: step, Name: plan.Scrub(name)}, kind: kind, owner: s.row, group: group}
		if kind != kindIteration && len(t.config.Scenarios) > 1 {
			l.Scenario = t.labels[s.row].Name
		}
		t.labels = append(t.labels, l)
	}
	add(kindIteration, 0, t.getUniqueName(plan.Name()), -1)
	s.groups = len(t.labels)
	for _, name := range plan.Groups() {
		add(kindGroup, 0, name, -1)
	}
	s.steps = len(t.labels)
	for i, step := range plan.Steps() {
		if step.Group >= 0 {
			step.Group += s.groups
		}
		add(kindRequest, i+1, step.Name, step.Group)
		s.kinds = append(s.kinds, map[replay.StepKind]measurementKind{replay.Send: kindSent, replay.Receive: kindReceived, replay.Reply: kindReceived}[step.Kind])
	}
	t.scenarios = append(t.scenarios, s)
}

// getUniqueName numbers a scenario whose name an earlier one has, since metrics are keyed by name.
func (t *Test) getUniqueName(name string) string {
	unique := name
	for number := 2; slices.ContainsFunc(t.scenarios, func(s *runningScenario) bool { return t.labels[s.row].Name == unique }); number++ {
		unique = fmt.Sprintf("%s (%d)", name, number)
	}
	return unique
}

// partitionIterations sets this shard's iterations. Together, the shards run exactly those that one
// process would.
func (t *Test) partitionIterations() {
	c := &t.config
	total, shard := c.Iterations, c.Shard
	if c.isOpen() {
		total = min(cmp.Or(total, math.MaxInt64), t.schedule.countIterations())
	} else {
		shard.Of = min(shard.Of, int(t.schedule.getPeak())) // a shard without users gets none
		if c.isSingleIteration() {
			total = int64(c.Users)
		}
	}
	switch {
	case shard.Index >= shard.Of:
	case total == 0 && !c.isOpen():
		t.quota = math.MaxInt64
	default:
		t.quota = shard.getShare(total)
		for shard.Index--; shard.Index >= 0; shard.Index-- {
			t.firstIteration += shard.getShare(total)
		}
	}
}

// Profile returns the profile with its defaults applied.
func (t *Test) Profile() Profile { return t.config.Profile }

// Pause starts no more iterations until Resume is called; running ones finish. Paused time counts toward
// neither the duration nor a rate.
func (t *Test) Pause() { t.clock.setPaused(true) }

// Resume ends a pause.
func (t *Test) Resume() { t.clock.setPaused(false) }

// Stop ends the test as if its duration had elapsed. It sets Report.Stopped.
func (t *Test) Stop() {
	if t.starting.Err() == nil {
		t.isStopped.Store(true)
	}
	t.stop()
}

// Run runs the test. If ctx is canceled, it returns immediately with the results so far. A failed test is
// reported in the result, not as an error.
func (t *Test) Run(ctx context.Context) (*report.Report, error) {
	if t.hasRun.Swap(true) {
		return nil, errors.New("Test.Run was called twice: create a new Test for each run")
	}
	defer t.stop()
	shard := t.config.Shard
	for _, s := range t.scenarios {
		var err error
		if s.run, err = s.plan.Start(ctx, replay.DataPartition{Index: shard.Index, Of: shard.Of}); err != nil {
			return nil, err
		}
		defer s.run.Close()
	}
	if shard.Redis != "" {
		return t.runCoordinated(ctx)
	}
	t.generateLoad(ctx)
	return t.Report(), nil
}

// generateLoad runs this shard, and returns when every result is in the metrics.
func (t *Test) generateLoad(ctx context.Context) {
	start := time.Now()
	t.collector.withMetrics(func(all *metrics) { all.Started = start })
	t.clock.start(start)
	userContext, cancelUsers := context.WithCancel(ctx)
	defer cancelUsers()
	defer context.AfterFunc(ctx, t.stop)()

	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() { t.monitor(start, done) })
	if t.config.isOpen() {
		t.runOpenModel(userContext)
	} else {
		t.runClosedModel(userContext)
	}
	watcher.Go(func() {
		// The grace period begins when the duration has elapsed, not when the last iteration has
		// started.
		t.clock.waitUntil(t.starting, t.schedule.getDuration())
		t.stop()
		t.isGraceOver.Store(sleepContext(userContext, t.config.Grace) == nil)
		cancelUsers()
	})
	t.users.Wait()
	t.stop()
	cancelUsers()
	t.collector.withMetrics(func(all *metrics) {
		all.Interrupted, all.Stopped = ctx.Err() != nil, t.isStopped.Load()
		for _, s := range t.scenarios {
			all.addReplies(s.run.Replies())
		}
	})
	close(done)
	watcher.Wait()
	for _, s := range t.scenarios {
		if failure := s.run.Teardown(ctx); failure != nil {
			t.collector.withMetrics(func(all *metrics) { all.addProblem(failure.Error()) })
		}
	}
}

// A gauge is a level with its peak.
type gauge struct{ level, peak atomic.Int64 }

func (g *gauge) add(n int64) {
	level := g.level.Add(n)
	for peak := g.peak.Load(); level > peak && !g.peak.CompareAndSwap(peak, level); {
		peak = g.peak.Load()
	}
}

// readPeak returns the peak since the previous call.
func (g *gauge) readPeak() int { return int(g.peak.Swap(g.level.Load())) }

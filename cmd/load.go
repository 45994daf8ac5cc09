package cmd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/load"
	"github.com/reprise/reprise/replay/report"
	"github.com/reprise/reprise/replay/scenario"
)

// loadFlags are the flags that make a replay a load test.
type loadFlags struct {
	set             *pflag.FlagSet
	profile         load.Profile
	usesLoadSection bool
	rate            string
	stages          []string
	weights         []float64
	thresholds      []string
	grace           time.Duration
	shard           string
	coordination    load.Shard
	prometheus      string
	report          string // also used by a single replay
}

func (l *loadFlags) register(c *cobra.Command) {
	l.set = pflag.NewFlagSet("load", pflag.ContinueOnError)
	flags, p := l.set, &l.profile
	flags.BoolVar(&l.usesLoadSection, "load", false, "run the load test that the scenario's load section describes")
	flags.IntVar(&p.Users, "users", 0, "load: `N` virtual users, each of which iterates repeatedly; with --rate, their maximum")
	flags.StringVar(&l.rate, "rate", "", "load: start `R` iterations (entire sessions) per second, however slow the server is; also as 600/m")
	flags.DurationVar(&p.Duration, "duration", 0, "load: start iterations for this long")
	flags.Int64Var(&p.Iterations, "iterations", 0, "load: run `N` iterations in total, divided among the virtual users")
	flags.DurationVar(&p.Ramp, "ramp", 0, "load: increase the users or the rate from 0 over this first part of the test")
	flags.StringSliceVar(&l.stages, "stage", nil, "load: ramp linearly to a target, as `TIME:USERS` or TIME:RATE/s; repeat it for each stage")
	flags.Float64SliceVar(&l.weights, "weights", nil, "load: each scenario's share of the iterations, as `4,1`")
	flags.StringArrayVar(&l.thresholds, "threshold", nil, "load: fail unless this `CONDITION` is true, such as 'p95 < 300ms', 'errors < 1%' or 'checkout: p99 < 2s'")
	flags.DurationVar(&l.grace, "grace", load.DefaultGrace, "load: how long running iterations may take to finish after the duration has elapsed")
	flags.StringVar(&l.prometheus, "prometheus", "", "load: serve /metrics on `ADDR`, such as 127.0.0.1:9464, while the test runs")
	flags.StringVar(&l.shard, "shard", "", "load: run part `I/N` of the test")
	flags.StringVar(&l.coordination.Redis, "redis", "", "load: `URL` of the Redis through which shards synchronize and merge their results (default $REPRISE_REDIS)")
	flags.StringVar(&l.coordination.Run, "run-id", "", "load: `NAME` that distinguishes this test's shards from others in Redis (default: the scenario's)")
	flags.DurationVar(&l.coordination.Wait, "shard-wait", load.DefaultShardWait, "load: how long to wait for Redis and the other shards")
	flags.Lookup("weights").DefValue = ""
	c.Flags().AddFlagSet(flags)
	c.Flags().StringVar(&l.report, "report", "", "write a report to `FILE`, as one HTML page")
	c.Long += `

With --users, --rate, --duration, --iterations or --stage it is a load test, of one
scenario or a mix. An iteration is one run of the entire session by one virtual user. Any
failed iteration fails the test, unless a threshold on errors allows it.`
	c.Example += `
  reprise replay checkout --users 500 --ramp 1m --duration 5m --report load.html
  reprise replay checkout --rate 50 --duration 1m --threshold 'p95 < 300ms'
  reprise replay browse checkout --weights 4,1 --stage 1m:200 --stage 5m:200`
}

// isRequested reports whether the command line requests a load test.
func (l *loadFlags) isRequested() (isSet bool) {
	l.set.VisitAll(func(f *pflag.Flag) { isSet = isSet || f.Changed })
	return isSet
}

// overrideProfile applies the flags to the profile of a scenario's load section.
func (l *loadFlags) overrideProfile(p load.Profile) (_ load.Profile, err error) {
	given := l.profile
	if l.rate != "" {
		if given.Rate, err = load.ParseRate(l.rate); err != nil {
			return p, fmt.Errorf("--rate: %w", err)
		}
	}
	for name, value := range map[string]float64{
		"users": float64(given.Users), "rate": given.Rate, "duration": float64(given.Duration), "iterations": float64(given.Iterations), "grace": float64(l.grace),
	} {
		if l.set.Changed(name) && value <= 0 {
			return p, fmt.Errorf("invalid --%s: expected a value greater than 0", name)
		}
	}
	for _, text := range l.stages {
		stage, err := load.ParseStage(text)
		if err != nil {
			return p, fmt.Errorf("--stage: %w", err)
		}
		given.Stages = append(given.Stages, stage)
	}
	switch {
	case len(given.Stages) > 0, len(p.Stages) > 0 && (given.Users > 0 || given.Rate > 0 || given.Duration > 0):
		return given, nil // stages and a constant level cannot be combined
	case given.Duration > 0 || given.Iterations > 0:
		p.Duration, p.Iterations = given.Duration, given.Iterations
	}
	p.Users, p.Rate, p.Ramp = cmp.Or(given.Users, p.Users), cmp.Or(given.Rate, p.Rate), cmp.Or(given.Ramp, p.Ramp)
	return p, nil
}

// loadConfig compiles the scenarios. The load section of the first applies to all.
func (a *app) loadConfig(names []string, r *replayFlags, l *loadFlags) (config load.Config, err error) {
	options, err := r.buildOptions(a)
	if err != nil {
		return config, err
	}
	environment, err := r.environment.load(names[0])
	if err != nil {
		return config, err
	}
	first, err := environment.OpenScenario(names[0], options.Binder)
	if err != nil {
		return config, err
	}
	section := cmp.Or(first.Load, &scenario.LoadPlan{})
	if l.usesLoadSection && first.Load == nil {
		return config, fmt.Errorf("--load: %s has no load section; pass --users or --rate, and --duration", names[0])
	}
	if config.Profile, err = l.overrideProfile(load.ProfileOf(section)); err != nil {
		return config, err
	}
	options.Load = true
	if r.static == "" {
		options.Static = staticModes[section.Static]
	}
	mix := slices.Clone(section.Scenarios)
	if len(mix) == 0 {
		mix = []scenario.Weighted{{}}
	}
	for _, name := range names[1:] {
		mix = append(mix, scenario.Weighted{File: name})
	}
	if l.weights != nil && (len(l.weights) != len(mix) || slices.Min(l.weights) <= 0) {
		return config, fmt.Errorf("invalid --weights: expected one number greater than 0 for each of the %d scenarios", len(mix))
	}
	for i, w := range mix {
		s := load.Scenario{Weight: w.Weight}
		if l.weights != nil {
			s.Weight = l.weights[i]
		}
		if w.File == "" {
			s.Plan, err = environment.Compile(first, options)
		} else {
			s.Plan, err = environment.Open(w.File, options)
		}
		if err != nil {
			return config, err
		}
		config.Scenarios = append(config.Scenarios, s)
	}
	config.Thresholds, config.Grace = slices.Concat(section.Thresholds, l.thresholds), l.grace
	config.Shard, err = l.parseShard()
	return config, err
}

func (l *loadFlags) parseShard() (s load.Shard, err error) {
	if l.shard == "" {
		if l.coordination.Redis != "" {
			err = errors.New("--redis coordinates shards, and needs --shard, such as --shard 1/3")
		}
		return s, err
	}
	if s, err = load.ParseShard(l.shard); err != nil {
		return s, fmt.Errorf("--shard: %w", err)
	}
	s.Redis, s.Run, s.Wait = cmp.Or(l.coordination.Redis, os.Getenv("REPRISE_REDIS")), l.coordination.Run, l.coordination.Wait
	return s, nil
}

// A gcTuner lowers the GC percentage as the number of virtual users grows, unless GOGC is set. The heap
// is then mostly long-lived connections, and letting garbage grow to the same size, as Go does by
// default, costs much memory and saves little time.
type gcTuner struct {
	percent, originalPercent int // percent is 0 until it is lowered
}

func (t *gcTuner) adjust(userCount int) {
	const minUserCount, highestPercent, lowestPercent = 2000, 30, 20
	if userCount < minUserCount || os.Getenv("GOGC") != "" {
		return
	}
	percent := max(lowestPercent, highestPercent*minUserCount/userCount)
	if t.percent == 0 {
		t.percent, t.originalPercent = percent, debug.SetGCPercent(percent)
	} else if percent < t.percent {
		t.percent = percent
		debug.SetGCPercent(percent)
	}
}

func (t *gcTuner) restore() {
	if t.percent != 0 {
		debug.SetGCPercent(t.originalPercent)
	}
}

func (a *app) runLoad(c *cobra.Command, names []string, r *replayFlags, l *loadFlags) error {
	config, err := a.loadConfig(names, r, l)
	if err != nil {
		return err
	}
	progress := newProgressDisplay(c.ErrOrStderr())
	var gc gcTuner
	config.Progress = func(s load.Snapshot) {
		progress.show(s)
		gc.adjust(s.Recent.Users)
	}
	test, err := load.New(config)
	if err != nil {
		return err
	}
	if err := errors.Join(checkReportPath("--report", l.report), checkReportPath("--junit", r.junit)); err != nil {
		return err
	}
	if l.prometheus != "" {
		stop, err := serveMetrics(l.prometheus, r.given.ListenAnywhere, test, c.ErrOrStderr())
		if err != nil {
			return fmt.Errorf("--prometheus: %w", err)
		}
		defer stop()
	}
	defer gc.restore()
	plan := test.Report()
	fmt.Fprintf(c.ErrOrStderr(), "Load from %s against %s: %s\n", plan.Name, strings.Join(plan.Origins, ", "), plan.Load)
	for _, s := range config.Scenarios {
		if path := s.Plan.BaselinePath(); path != "" {
			fmt.Fprintf(c.ErrOrStderr(), "Baseline: %s; --no-baseline checks only the invariants, which takes less CPU time\n", path)
		}
	}
	if s := config.Shard; s.Redis != "" {
		fmt.Fprintf(c.ErrOrStderr(), "This is shard %v; waiting for Redis and the others\n", s)
	}
	result, err := test.Run(c.Context())
	progress.clear()
	if err != nil {
		return err
	}
	if r.json {
		err = errors.Join(result.WriteText(c.ErrOrStderr()), json.NewEncoder(c.OutOrStdout()).Encode(result))
	} else {
		err = result.WriteText(c.OutOrStdout())
	}
	if err = errors.Join(err, writeReport(r.junit, result.WriteJUnit), writeReport(l.report, result.WriteHTML)); err == nil && !result.Passed {
		return errFailed
	}
	return err
}

// writeReplay writes the --report of a single replay, if the flag is set.
func (l *loadFlags) writeReplay(plan *replay.Plan, summary *replay.Summary) error {
	return writeReport(l.report, func(w io.Writer) error { return report.WriteReplayHTML(w, plan, summary) })
}

// reportKinds contains the kind of file that each flag writes.
var reportKinds = map[string]atomicfile.Kind{"--junit": atomicfile.XML, "--report": atomicfile.HTML}

// checkReportPath reports an unusable path before the test instead of after it. It changes no file.
func checkReportPath(flag, path string) error {
	if path == "" {
		return nil
	}
	if err := atomicfile.Check(path, reportKinds[flag]); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

// writeReport writes a JUnit or HTML report. It does nothing if path is empty.
func writeReport(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	kind := atomicfile.HTML
	if bytes.HasPrefix(content.Bytes(), []byte("<?xml")) {
		kind = atomicfile.XML
	}
	return atomicfile.WriteBytes(path, kind, content.Bytes())
}

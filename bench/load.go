package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/replay/report"
	"github.com/reprise/reprise/storage"
)

// A loadRun contains the settings that every load generator gets.
type loadRun struct {
	*harness
	duration    time.Duration
	connections int
	hasBaseline bool
}

// A generator runs one load tool, and returns how many requests got a valid response.
type generator struct {
	name string
	run  func(chain) (count int, p *process, err error)
}

func newLoadBenchmark(flags *flag.FlagSet) func(*harness) error {
	var l loadRun
	flags.DurationVar(&l.duration, "duration", 5*time.Second, "the duration of each run")
	flags.IntVar(&l.connections, "connections", 64, "the number of connections and of virtual users")
	flags.BoolVar(&l.hasBaseline, "baseline", false, "learn a baseline of each case first")
	rounds := flags.Int("rounds", 3, "how often each generator runs; the median is reported")
	only := flags.String("cases", "", "run only these, as json,tls")
	keep := flags.String("keep", "", "also save each case's recording in this `directory`")
	return func(r *harness) error {
		l.harness = r
		if err := pinSelf(); err != nil {
			return err
		}
		chains, err := r.buildChains()
		if err != nil {
			return err
		}
		chains = append(chains, r.buildResourceChain())
		k6, wrk, vegeta := findPeer("k6") != "", findPeer("wrk") != "", findPeer("vegeta") != ""
		for _, c := range chains {
			if *only != "" && !slices.Contains(strings.Split(*only, ","), c.name) {
				continue
			}
			if *keep != "" {
				if err := storage.Save(*keep+"/"+c.name, c.recording); err != nil {
					return err
				}
			}
			generators := []generator{{"reprise", l.runReprise}}
			if k6 && c.k6 != "" {
				generators = append(generators, generator{"k6", l.runK6})
			}
			if vegeta && c.name == "json" {
				generators = append(generators, generator{"vegeta, one fixed request", l.runVegeta})
			}
			if wrk && c.name == "json" {
				generators = append(generators, generator{"wrk, one fixed request", l.runWrk})
			}
			if err := l.compare(c, generators, max(*rounds, 1)); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
		return nil
	}
}

func (l loadRun) compare(c chain, generators []generator, rounds int) error {
	if err := l.save(c); err != nil {
		return err
	}
	if l.hasBaseline {
		if _, err := l.finish(anyCore, l.reprise, "baseline", c.name); err != nil {
			return err
		}
	}
	all := make([][]rate, len(generators))
	for range rounds {
		for i, g := range generators {
			count, p, err := g.run(c)
			if err != nil {
				return err
			}
			all[i] = append(all[i], rate{name: g.name, count: count, cpu: p.ProcessState.UserTime() + p.ProcessState.SystemTime()})
		}
	}
	var medians []rate
	for i, runs := range all {
		slices.SortFunc(runs, func(a, b rate) int { return cmp.Compare(a.perCPUSecond(), b.perCPUSecond()) })
		medians = append(medians, runs[rounds/2])
		if i > 0 {
			medians[i].note = fmt.Sprintf("reprise: %.2fx", medians[0].perCPUSecond()/medians[i].perCPUSecond())
		}
	}
	return printRates(fmt.Sprintf("%s: a chain of %d steps, %s; %d connections", c.name, chainSteps, c.title, l.connections), "requests", medians)
}

// save stores a chain's recording, and verifies that a replay takes its tokens from the live responses.
func (r *harness) save(c chain) error {
	if err := storage.Save(r.getPath(c.name), c.recording); err != nil {
		return err
	}
	p, err := r.finish(anyCore, r.reprise, "replay", c.name, "--think", "0", "--json")
	extractionCount := chainSteps - 1
	if c.name == overlappingCase {
		extractionCount = 1
	}
	if err == nil && bytes.Count(p.readOutput(), []byte(`"values"`)) < extractionCount {
		err = p.newFailure("did not correlate every step")
	}
	return err
}

// finish runs a program and waits for it to succeed.
func (r *harness) finish(on core, program string, args ...string) (*process, error) {
	p, err := r.start(on, program, args...)
	if err != nil {
		return nil, err
	}
	return p, p.wait()
}

func (p *process) report() (*report.Report, error) {
	return report.Read(bytes.NewReader(p.readOutput()))
}

func (l loadRun) runReprise(c chain) (int, *process, error) {
	p, err := l.finish(measuredCore, l.reprise, "replay", c.name, "--think", "0", "--json", "--users", strconv.Itoa(l.connections), "--duration", l.duration.String())
	if err != nil {
		return 0, nil, err
	}
	result, err := p.report()
	if err != nil {
		return 0, nil, err
	}
	return int(result.Iterations.Passed) * chainSteps, p, nil
}

// k6Preamble counts the chains that passed, and prints that instead of the summary.
const k6Preamble = `
import { Counter } from 'k6/metrics';
const passed = new Counter('passed');
const origin = %q, steps = %d;
export const options = { vus: %d, duration: %q, insecureSkipTLSVerify: true };
export function handleSummary(data) {
  return { stdout: data.metrics.passed.values.count + ' of ' + data.metrics.iterations.values.count + ' passed\n' };
}
`

var k6Count = regexp.MustCompile(`(\d+) of (\d+) passed`)

func (l loadRun) runK6(c chain) (int, *process, error) {
	script := fmt.Sprintf(k6Preamble, c.recording.Exchanges[0].Origin, chainSteps, l.connections, l.duration.String()) + c.k6
	if err := errors.Join(os.WriteFile(l.getPath("k6.js"), []byte(script), 0o600), os.WriteFile(l.getPath("chain.proto"), []byte(chainProto), 0o600)); err != nil {
		return 0, nil, err
	}
	p, err := l.finish(measuredCore, "k6", "run", "--quiet", "--no-usage-report", "--address", findFreeAddress(), "k6.js")
	if err != nil {
		return 0, nil, err
	}
	counts := k6Count.FindSubmatch(p.readOutput())
	if counts == nil || !bytes.Equal(counts[1], counts[2]) {
		return 0, nil, p.newFailure("had failures")
	}
	passed, err := strconv.Atoi(string(counts[1]))
	return passed * chainSteps, p, err
}

func (c chain) getFixedURL() string {
	first := c.recording.Exchanges[0]
	return first.Origin + first.Request.Target
}

func (l loadRun) runWrk(c chain) (int, *process, error) {
	p, err := l.finish(measuredCore, "wrk", "-t1", "-c", strconv.Itoa(l.connections), "-d", fmt.Sprintf("%.0fs", max(l.duration.Seconds(), 1)), c.getFixedURL())
	if err != nil {
		return 0, nil, err
	}
	count := wrkCount.FindSubmatch(p.readOutput())
	if count == nil || bytes.Contains(p.readOutput(), []byte("Non-2xx")) {
		return 0, nil, p.newFailure("had failures")
	}
	n, err := strconv.Atoi(string(count[1]))
	return n, p, err
}

func (l loadRun) runVegeta(c chain) (int, *process, error) {
	if err := os.WriteFile(l.getPath("targets"), []byte("GET "+c.getFixedURL()+"\n"), 0o600); err != nil {
		return 0, nil, err
	}
	workers := strconv.Itoa(l.connections)
	p, err := l.finish(measuredCore, "vegeta", "attack", "-targets", "targets", "-rate", "0", "-workers", workers, "-max-workers", workers,
		"-duration", l.duration.String(), "-max-body", "0", "-output", "results")
	if err != nil {
		return 0, nil, err
	}
	reporter, err := l.finish(anyCore, "vegeta", "report", "-type", "json", "results")
	if err != nil {
		return 0, nil, err
	}
	var result struct {
		Codes map[string]int `json:"status_codes"`
	}
	err = json.Unmarshal(reporter.readOutput(), &result)
	return result.Codes["200"], p, err
}

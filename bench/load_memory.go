package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// measureUserMemory checks the peak memory of many virtual users.
func measureUserMemory(flags *flag.FlagSet) func(*harness) error {
	users := flags.Int("users", 10_000, "the number of virtual users, each with a connection")
	duration := flags.Duration("duration", 30*time.Second, "the duration of the test")
	name := flags.String("case", "json", "the case of the load benchmark")
	think := flags.String("think", "1s..3s", "the think time between steps")
	limit := flags.Int("megabytes", 500, "the limit of the resident size")
	return func(r *harness) error {
		sizes, err := r.sampleMemory(*name, "--users", strconv.Itoa(*users), "--think", *think, "--ramp", (*duration / 3).String(), "--duration", duration.String(), "--grace", "2m")
		if err != nil {
			return err
		}
		peak := slices.Max(sizes)
		fmt.Printf("at most %d MB resident\n", peak)
		if peak > *limit {
			return fmt.Errorf("that is more than %d MB", *limit)
		}
		return nil
	}
}

// loadSoak checks that memory does not grow with time.
func loadSoak(flags *flag.FlagSet) func(*harness) error {
	perSecond := flags.Int("rate", 250, "iterations per second, of 20 requests each")
	duration := flags.Duration("duration", 5*time.Minute, "the duration of the test")
	name := flags.String("case", "json", "the case of the load benchmark")
	return func(r *harness) error {
		sizes, err := r.sampleMemory(*name, "--rate", strconv.Itoa(*perSecond), "--users", "200", "--think", "0", "--duration", duration.String())
		if err != nil {
			return err
		}
		if len(sizes) < 5 {
			return errors.New("the test was too short: expected a -duration of at least 1s")
		}
		var fifths []int
		for i := range 5 {
			fifths = append(fifths, slices.Max(sizes[i*len(sizes)/5:(i+1)*len(sizes)/5]))
		}
		fmt.Println("MB resident, at most, in each fifth of the test:", fifths)
		if fifths[4] > fifths[1]*11/10+2 {
			return errors.New("memory grew by more than 10% after the second fifth")
		}
		return nil
	}
}

// sampleMemory runs a load test that must pass, and returns its resident size in MB, five times per
// second.
func (r *harness) sampleMemory(name string, args ...string) (sizes []int, _ error) {
	chains, err := r.buildChains()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(chains, func(c chain) bool { return c.name == name })
	if i < 0 {
		return nil, fmt.Errorf("unknown -case %q", name)
	}
	if err := r.save(chains[i]); err != nil {
		return nil, err
	}
	p, err := r.start(anyCore, r.reprise, append([]string{"replay", name, "--json"}, args...)...)
	if err != nil {
		return nil, err
	}
	for running := true; running; {
		if kib, err := strconv.Atoi(strings.TrimSuffix(readProcStatus(p.Process.Pid, "VmRSS"), " kB")); err == nil {
			sizes = append(sizes, kib*1024/1e6)
		}
		select {
		case <-p.ended:
			running = false
		case <-time.After(200 * time.Millisecond):
		}
	}
	result, err := p.report()
	if err != nil {
		return nil, p.newFailure("gave no result")
	}
	if !result.Passed {
		return nil, errors.Join(errors.New("the load test failed"), result.WriteText(os.Stderr))
	}
	fmt.Printf("%s: %s, with up to %d users\n", result.Load, result.Totals(), result.PeakUsers)
	return sizes, nil
}

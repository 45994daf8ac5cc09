// Bench measures Reprise against other tools, and runs soak tests. It runs on Linux, and
// all its traffic remains on loopback.
//
//	go run ./bench record
//	go run ./bench mock
//	go run ./bench load
//	go run ./bench load-crowd
//	go run ./bench load-soak
//	go run ./bench soak
//
// Peers are found on PATH; one that is missing is skipped. Rates are per second of
// CPU time, which other work on the machine disturbs far less than wall time.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// A benchmark declares its flags and returns what runs it.
type benchmark func(*flag.FlagSet) func(*harness) error

var benchmarks = map[string]benchmark{
	"codecs":     newCodecsBenchmark,
	"load":       newLoadBenchmark,
	"load-crowd": measureUserMemory,
	"load-soak":  loadSoak,
	"mock":       newMockBenchmark,
	"record":     newRecordBenchmark,
	"soak":       runSoakTests,
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 || benchmarks[args[0]] == nil {
		return fmt.Errorf("usage: go run ./bench %s [-help]", strings.Join(slices.Sorted(maps.Keys(benchmarks)), "|"))
	}
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	binary := flags.String("reprise", "", "measure this `binary`, not one built from this tree")
	measure := benchmarks[args[0]](flags)
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	r, err := newHarness(ctx, *binary)
	if err != nil {
		return err
	}
	return errors.Join(measure(r), r.close())
}

package cmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/internal/suite"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
)

// suiteFlags are the flags that apply only to a suite.
type suiteFlags struct {
	set      *pflag.FlagSet
	filter   suite.Filter
	parallel int
	list     bool
}

func (s *suiteFlags) register(c *cobra.Command) {
	s.set = pflag.NewFlagSet("suite", pflag.ContinueOnError)
	s.set.IntVar(&s.parallel, "parallel", 1, "suite: run up to `N` tests at the same time")
	s.set.StringSliceVar(&s.filter.Only, "only", nil, "suite: run the tests whose name or directory matches this `GLOB` (repeatable)")
	s.set.StringSliceVar(&s.filter.Exclude, "exclude", nil, "suite: skip the tests whose name or directory matches this `GLOB` (repeatable)")
	s.set.StringSliceVar(&s.filter.Tags, "tag", nil, "suite: run the scenarios that have this `TAG` (repeatable)")
	s.set.BoolVar(&s.list, "list", false, "suite: print the selected tests, and run none")
	c.Flags().AddFlagSet(s.set)
}

// isRequested reports whether the command line has a directory or a flag for suites.
func (s *suiteFlags) isRequested(names []string) (isRequested bool) {
	s.set.VisitAll(func(f *pflag.Flag) { isRequested = isRequested || f.Changed })
	return isRequested || slices.ContainsFunc(names, suite.IsDirectory)
}

// environmentFlags select a deployment.
type environmentFlags struct {
	name string
	vars []string
	file string // the environments file that was read, or ""
}

func (f *environmentFlags) register(c *cobra.Command) {
	c.Flags().StringVar(&f.name, "env", "", "use the targets and variables of this `NAME` in environments.yaml")
	c.Flags().StringArrayVar(&f.vars, "var", nil, "set a scenario variable, as `NAME=VALUE` (repeatable)")
}

// load returns the environment for a test or directory, and applies its process environment.
func (f *environmentFlags) load(path string) (e *suite.Environment, err error) {
	e = new(suite.Environment)
	if f.name != "" {
		if f.file, err = suite.FindEnvironments(path); err == nil {
			e, err = suite.LoadEnvironment(f.file, f.name)
		}
		if err != nil {
			return nil, fmt.Errorf("--env: %w", err)
		}
	}
	for name, value := range e.Env {
		if err := os.Setenv(name, value); err != nil {
			return nil, fmt.Errorf("--env: invalid environment variable %q: %w", name, err)
		}
	}
	for _, assignment := range f.vars {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return nil, errors.New("invalid --var: expected NAME=VALUE")
		}
		e.Vars = append(e.Vars, scenario.Pair{Key: name, Value: scenario.Literal(value)})
	}
	return e, nil
}

func (a *app) runSuite(c *cobra.Command, names []string, f *replayFlags, s *suiteFlags, reportPath string) error {
	if s.parallel < 1 {
		return fmt.Errorf("invalid --parallel %d: expected at least 1", s.parallel)
	}
	tests, err := suite.Find(names, s.filter)
	if err != nil {
		return err
	}
	if s.list {
		for _, test := range tests {
			fmt.Fprintln(c.OutOrStdout(), test.Path)
		}
		return nil
	}
	options, err := f.buildOptions(a)
	if err != nil {
		return err
	}
	environment, err := f.environment.load(names[0])
	if err != nil {
		return err
	}
	// A test need not use every --target of the suite.
	environment.Targets, options.Targets = append(environment.Targets, options.Targets...), nil
	if err := errors.Join(checkReportPath("--junit", f.junit), checkReportPath("--report", reportPath)); err != nil {
		return err
	}
	out := f.selectTextOutput(c)
	result := suite.Run(c.Context(), tests, suite.Options{
		Open:     func(path string) (*replay.Plan, error) { return environment.Open(path, options) },
		Parallel: s.parallel,
		Done:     func(r *suite.Result) { fmt.Fprintln(out, r) },
	})
	fmt.Fprint(out, result.Verdict())
	if f.json {
		err = json.NewEncoder(c.OutOrStdout()).Encode(result)
	}
	switch err = errors.Join(err, writeReport(f.junit, result.WriteJUnit), writeReport(reportPath, result.WriteHTML)); {
	case err != nil:
		return err
	case result.Counts[suite.Invalid] > 0:
		return fmt.Errorf("%d of %d tests could not be started", result.Counts[suite.Invalid], len(tests))
	case !result.Passed:
		return errFailed
	}
	return nil
}

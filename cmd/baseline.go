package cmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/validation"
)

// registerBaseline adds the flags with which a replay uses a baseline.
func (f *replayFlags) registerBaseline(c *cobra.Command) {
	c.Flags().BoolVar(&f.given.NoBaseline, "no-baseline", false, "ignore NAME.baseline.yaml, and check only the invariants")
	c.Flags().Var((*slowdownFlag)(&f.given.MaxSlowdown), "max-slowdown", "fail a step that takes more than `FACTOR` times the baseline's time, as in 3 or 2.5x")
}

// A slowdownFlag is a factor greater than 1, or 0 if it is not set.
type slowdownFlag float64

func (f *slowdownFlag) String() string { return strconv.FormatFloat(float64(*f), 'g', -1, 64) }

func (f *slowdownFlag) Type() string { return "factor" }

func (f *slowdownFlag) Set(text string) error {
	factor, err := strconv.ParseFloat(strings.TrimRight(text, "xX"), 64)
	if err != nil || !(factor > 1) {
		return errors.New("expected a factor greater than 1, such as 3")
	}
	*f = slowdownFlag(factor)
	return nil
}

func (a *app) newBaselineCommand() *cobra.Command {
	var flags replayFlags
	var runCount int
	c := &cobra.Command{
		Use:   "baseline NAME|FILE.yaml",
		Short: "Learn which values are stable on a trusted build, for later replays to check",
		Long: `Baseline replays a session several times against a build that you trust, and writes every value,
order, row count and response time that was stable to NAME.baseline.yaml. Later replays of NAME
check them. Run again, it shows what has changed and accepts it.`,
		Example: `  reprise baseline checkout
  reprise baseline checkout --target https://staging.shop.test --runs 5`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSession,
		RunE: func(c *cobra.Command, args []string) error {
			if runCount < replay.MinBaselineRuns {
				return fmt.Errorf("invalid --runs %d: expected at least %d, to see what varies", runCount, replay.MinBaselineRuns)
			}
			options, err := flags.buildOptions(a)
			if err != nil {
				return err
			}
			environment, err := flags.environment.load(args[0])
			if err != nil {
				return err
			}
			source, err := environment.OpenScenario(args[0], options.Binder)
			if err != nil {
				return err
			}
			learner, err := replay.NewBaselineLearner(source, environment.AddTargets(source, options))
			if err != nil {
				return err
			}
			return learnBaseline(c, learner, runCount)
		},
	}
	flags.register(c)
	for _, name := range []string{"json", "junit", "keep-going"} {
		_ = c.Flags().MarkHidden(name) // the flags exist
		c.Flags().Lookup(name).Value = unsupportedFlag{}
	}
	c.Flags().IntVar(&runCount, "runs", 3, "the number of replays")
	a.codecs.register(c)
	return c
}

// An unsupportedFlag replaces a flag of replay that baseline does not have.
type unsupportedFlag struct{}

func (unsupportedFlag) String() string   { return "" }
func (unsupportedFlag) Type() string     { return "string" }
func (unsupportedFlag) Set(string) error { return errors.New("it applies to replay only") }

func learnBaseline(c *cobra.Command, learner *replay.BaselineLearner, runCount int) error {
	path, plan, out := learner.Path(), learner.Plan(), c.OutOrStdout()
	if err := atomicfile.Check(path, atomicfile.Baseline); err != nil {
		return err
	}
	previous, err := validation.LoadBaseline(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; correct or delete the file", err)
	}
	c.PrintErrf("Replaying %s %d times against %s. Each replay sends the recorded writes. The result is written to %s.\n",
		plan.Name(), runCount, strings.Join(plan.Origins(), ", "), path)
	for run := range runCount {
		summary, err := learner.Replay(c.Context(), replay.Hooks{})
		if err != nil {
			return err
		}
		if !summary.Passed {
			fmt.Fprintf(out, "%sReplay %d of %d did not pass, so %s was not written.\n", summary.Verdict(), run+1, runCount, path)
			return errFailed
		}
		fmt.Fprintf(out, "Replay %d of %d passed in %.1f s\n", run+1, runCount, summary.Millis/1000)
	}
	baseline, err := learner.Learn(previous)
	if err != nil {
		return err
	}
	if previous != nil {
		writeBaselineChanges(out, baseline.ListChanges(previous), "the previous baseline")
	} else if changes := baseline.ListRecordingChanges(); len(changes) > 0 {
		writeBaselineChanges(out, changes, "the recording")
	}
	if err := atomicfile.WriteBytes(path, atomicfile.Baseline, baseline.Marshal()); err != nil {
		return err
	}
	fmt.Fprintf(out, "Wrote %s: %s for %s. Review it, and keep it with the recording.\n", path, printable.FormatCount(baseline.CountRules(), "rule"), printable.FormatCount(len(baseline.Steps), "step"))
	return nil
}

func writeBaselineChanges(out io.Writer, changes []validation.BaselineChange, reference string) {
	fmt.Fprintf(out, "Accepted %s from %s\n", printable.FormatCount(len(changes), "change"), reference)
	step := ""
	for _, change := range changes {
		if change.Step != step {
			step = change.Step
			fmt.Fprintf(out, "  %s\n", printable.Line(step))
		}
		switch path := printable.Line(change.Path); {
		case change.Before == "":
			fmt.Fprintf(out, "    + %s: %s\n", path, change.After)
		case change.After == "":
			fmt.Fprintf(out, "    - %s: %s\n", path, change.Before)
		default:
			fmt.Fprintf(out, "    ~ %s: %s -> %s\n", path, change.Before, change.After)
		}
	}
}

package cmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/cmd/internal/browser/playback"
	"github.com/reprise/reprise/replay"
)

// browserFlags select a replay of the recorded actions in a browser.
type browserFlags struct{ enabled, headed bool }

func (b *browserFlags) register(c *cobra.Command) {
	c.Flags().BoolVar(&b.enabled, "browser", false, "run the recorded actions in a headless browser, and validate its traffic")
	b.registerHeaded(c)
}

func (b *browserFlags) registerHeaded(c *cobra.Command) {
	c.Flags().BoolVar(&b.headed, "headed", false, "run the recorded actions in a browser with a window")
}

func (b *browserFlags) isRequested() bool { return b.enabled || b.headed }

// runActions replays the plan's actions, and prints each step and the verdict to out.
func (b *browserFlags) runActions(c *cobra.Command, plan *replay.Plan, options replay.Options, out io.Writer) (*playback.Result, error) {
	fmt.Fprintf(c.ErrOrStderr(), "Replaying %s in a browser against %s\n", plan.Name(), strings.Join(plan.Origins(), ", "))
	result, err := playback.Run(c.Context(), plan, playback.Options{
		Options: options, ShowBrowser: b.headed, OnStep: func(step replay.StepSummary) { fmt.Fprintln(out, step) },
	})
	if err != nil {
		return nil, err
	}
	for _, name := range result.UnevaluatedSteps {
		fmt.Fprintf(c.ErrOrStderr(), "Not evaluated in a browser replay: the rules of %s\n", name)
	}
	fmt.Fprint(out, result.Summary.Verdict())
	return result, saveScreenshots(result, c.ErrOrStderr())
}

// saveScreenshots writes the screenshots of a failure to a private temporary directory,
// since they may show secrets.
func saveScreenshots(result *playback.Result, out io.Writer) error {
	if len(result.RecordedScreenshot)+len(result.LiveScreenshot) == 0 {
		return nil
	}
	directory, err := os.MkdirTemp("", "reprise-failure-")
	if err != nil {
		return err
	}
	for i, image := range [][]byte{result.RecordedScreenshot, result.LiveScreenshot} {
		name := [...]string{"recorded", "live"}[i]
		if path := filepath.Join(directory, name+".jpg"); len(image) > 0 {
			if err := os.WriteFile(path, image, 0o600); err != nil {
				return err
			}
			fmt.Fprintf(out, "Screenshot, %-9s %s\n", name+":", path)
		}
	}
	return nil
}

func (a *app) replayInBrowser(c *cobra.Command, names []string, f *replayFlags, load *loadFlags, b *browserFlags) error {
	if load.isRequested() || len(names) > 1 {
		return errors.New("--browser replays one session or scenario with one user; load and suites run at the protocol level")
	}
	options, err := f.buildOptions(a)
	if err != nil {
		return err
	}
	environment, err := f.environment.load(names[0])
	if err != nil {
		return err
	}
	plan, err := environment.Open(names[0], options)
	if err != nil {
		return err
	}
	if err := errors.Join(checkReportPath("--junit", f.junit), checkReportPath("--report", load.report)); err != nil {
		return err
	}
	out := f.selectTextOutput(c)
	result, err := b.runActions(c, plan, options, out)
	if err != nil {
		return err
	}
	if f.json {
		err = json.NewEncoder(c.OutOrStdout()).Encode(result.Summary)
	}
	err = errors.Join(err, writeReport(f.junit, result.Summary.WriteJUnit), writeReport(load.report, result.WriteHTML))
	if err == nil && !result.Summary.Passed {
		return errFailed
	}
	return err
}

package cmd

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// secondRunFlags configure the browser run that `calibrate NAME` uses as its second recording.
type secondRunFlags struct {
	replay  replayFlags
	browser browserFlags
}

func (f *secondRunFlags) register(c *cobra.Command) {
	c.Flags().DurationVar(&f.replay.given.Timeout, "timeout", replay.DefaultTimeout, "with one recording, the maximum wait for each browser action")
	f.replay.upstream.register(c)
	f.browser.registerHeaded(c)
}

// getSecondRecording loads the second of names, or records one if there is only the first.
func (a *app) getSecondRecording(c *cobra.Command, names []string, output string, f *secondRunFlags) (*session.Session, error) {
	if len(names) == 2 {
		return storage.Load(names[1])
	}
	// Checked first, since the run writes to the application.
	if _, err := os.Stat(output); err == nil && output != "-" {
		return nil, fmt.Errorf("%s already exists; remove it, or choose another file with --output", output)
	}
	return a.recordSecondRun(c, names[0], f)
}

// recordSecondRun runs the browser actions of the session name, and returns the recording
// of that run. A failed run is not evidence, so it returns errFailed.
func (a *app) recordSecondRun(c *cobra.Command, name string, f *secondRunFlags) (*session.Session, error) {
	options, err := f.replay.buildOptions(a)
	if err != nil {
		return nil, err
	}
	plan, err := replay.Open(name, options)
	if err != nil {
		return nil, err
	}
	result, err := f.browser.runActions(c, plan, options, c.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	if !result.Summary.Passed {
		fmt.Fprintln(c.ErrOrStderr(), "No scenario was written. To calibrate without the actions, record the flow again and pass both recordings.")
		return nil, errFailed
	}
	return result.Live, nil
}

package cmd

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

func (a *app) newCalibrateCommand() *cobra.Command {
	var output string
	var secondRun secondRunFlags
	c := &cobra.Command{
		Use:   "calibrate FIRST [SECOND]",
		Short: "Compare two recordings of one flow, and write a scenario with proven correlations",
		Long: `Calibrate writes FIRST.yaml. A request value that changed together with a response value
is linked to it, and one that stayed while its candidate changed is declared constant.
Values that differ without a source are listed: the client computes them.
An existing file is never overwritten.

Without SECOND, it runs the browser actions of FIRST once, and records that run.`,
		Example: `  reprise calibrate checkout && reprise replay checkout.yaml
  reprise calibrate checkout checkout-again`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeSession,
		RunE: func(c *cobra.Command, args []string) error {
			second, err := a.getSecondRecording(c, args, cmp.Or(output, getScenarioPath(args[0])), &secondRun)
			if err != nil {
				return err
			}
			return a.calibrate(c, args[0], second, output)
		},
	}
	c.Flags().StringVarP(&output, "output", "o", "", "write to this `file`, or to standard output for -")
	secondRun.register(c)
	a.codecs.register(c)
	return c
}

// calibrate writes the scenario of the recording with a name, given a second recording of its flow.
func (a *app) calibrate(c *cobra.Command, name string, second *session.Session, output string) error {
	binder, err := a.getBinder()
	if err != nil {
		return err
	}
	first, err := storage.Load(name)
	if err != nil {
		return err
	}
	var unexplained []correlator.Location
	s, err := runUnlessInterrupted(c.Context(), func() (s *scenario.Scenario, err error) {
		s, unexplained, err = scenario.Calibrate(&scenario.Definition{Version: scenario.Version, Recording: storage.Path(name)}, first, second, binder)
		return s, err
	})
	if err != nil {
		return fmt.Errorf("calibrating %s: %w", name, err)
	}
	reportCalibration(c, s, unexplained)
	return writeScenario(c, s, cmp.Or(output, getScenarioPath(name)))
}

// maxListedValues limits the lines about values without a source.
const maxListedValues = 20

func reportCalibration(c *cobra.Command, s *scenario.Scenario, unexplained []correlator.Location) {
	counts, names := s.CountValues(), map[int]string{}
	for st := range s.All() {
		names[st.Exchange] = cmp.Or(names[st.Exchange], st.Name)
	}
	c.PrintErrf("Values: %d extracted, %d generated, %d constant.\n", counts.Extracted, counts.Generated, counts.Constant)
	if counts.Undecided > 0 {
		c.PrintErrf("Undecided: %d. Their candidates were equal in both recordings; a replay stops if one changes.\n", counts.Undecided)
	}
	if len(unexplained) > 0 {
		c.PrintErrln("These differ and have no source, so the client computes them or the tester typed them. They are sent as first recorded:")
	}
	for _, at := range unexplained[:min(len(unexplained), maxListedValues)] {
		c.PrintErrln(printable.Line(fmt.Sprintf("  exchange %d, %s: %s", at.Exchange, names[at.Exchange], at.Path)))
	}
	if len(unexplained) > maxListedValues {
		c.PrintErrf("  and %d more\n", len(unexplained)-maxListedValues)
	}
}

package cmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/replay/scenario"
)

func (a *app) newUpdateCommand() *cobra.Command {
	var isDryRun bool
	c := &cobra.Command{
		Use:   "update FILE.yaml [RECORDING]",
		Short: "Move a scenario's edits to a new recording",
		Long: `Update aligns the steps of a scenario with a new recording of the same flow, and
rewrites the file. It keeps manual edits, rules, data and comments, and regenerates the
correlations. Without RECORDING it uses the recording that the scenario names.

The exit status is 1 if an edit is unmatched or needs review. An unmatched edit is kept
as a comment at the end of the file.`,
		Example: `  reprise update checkout.yaml checkout-v2
  reprise update checkout.yaml --dry-run`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(c *cobra.Command, args []string) error {
			file, recording := args[0], append(args, "")[1]
			if !scenario.IsFile(file) {
				return fmt.Errorf("%s is not a scenario file; the first argument must end in .yaml or .yml", file)
			}
			binder, err := a.getBinder()
			if err != nil {
				return err
			}
			result, err := runUnlessInterrupted(c.Context(), func() (*scenario.UpdateResult, error) { return scenario.Update(file, recording, binder) })
			if err != nil {
				return err
			}
			printUpdate(c.OutOrStdout(), result)
			if !isDryRun {
				err = saveUpdate(c.OutOrStdout(), file, result, binder)
			}
			if err == nil && result.NeedsReview() {
				return errFailed
			}
			return err
		},
	}
	c.Flags().BoolVar(&isDryRun, "dry-run", false, "list the changes, and do not write the file")
	a.codecs.register(c)
	return c
}

func printUpdate(out io.Writer, result *scenario.UpdateResult) {
	counts := map[scenario.ChangeKind]int{}
	for _, change := range result.Changes {
		counts[change.Kind]++
		line := fmt.Sprintf("%-9s  %s", change.Kind, change.Step)
		if change.Note != "" {
			line += ": " + change.Note
		}
		fmt.Fprintln(out, printable.Line(line))
	}
	if result.IsUnverified {
		fmt.Fprintln(out, "The scenario had no lock section, so its exchange numbers were taken to be those of this recording. Check the carried edits.")
	}
	fmt.Fprintf(out, "Requests: %d matched, %d added, %d removed. Edited steps: %d carried, %d unmatched, %d to review.\n", result.MatchedCount,
		counts[scenario.Added], counts[scenario.Removed], counts[scenario.Moved], counts[scenario.Unmatched], counts[scenario.Review])
}

// saveUpdate writes the file even if it does not bind, because an edit that no longer fits
// the recording can be corrected only in the updated file.
func saveUpdate(out io.Writer, file string, result *scenario.UpdateResult, binder *codecs.Binder) error {
	if err := atomicfile.WriteBytes(file, atomicfile.Scenario, result.Source); err != nil {
		return err
	}
	if _, err := scenario.Open(file, binder); err != nil {
		fmt.Fprintf(out, "Wrote %s, which needs a correction before it can run: %v\n", file, err)
		return errFailed
	}
	fmt.Fprintf(out, "Wrote %s. Run it with: reprise replay %s\n", file, shellquote.Path(file))
	return nil
}

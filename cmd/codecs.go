package cmd

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/cmd/internal/recode"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/storage"
)

func (a *app) newCodecsCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "codecs",
		Short: "List the codecs, check them on a recording, or decode one again",
		Example: `  reprise codecs
  reprise codecs check checkout --plugin 'python3 till.py'
  reprise codecs apply checkout --proto shop.proto`,
		Args: cobra.NoArgs,
	}
	c.AddCommand(a.newCodecsCheckCommand(), a.newCodecsApplyCommand())
	return a.withBinder(c, func(_ []string, b *codecs.Binder) error {
		_, err := fmt.Fprintln(c.OutOrStdout(), strings.Join(b.Names(), "\n"))
		return err
	})
}

// withBinder completes a command that needs the codecs.
func (a *app) withBinder(c *cobra.Command, run func(args []string, b *codecs.Binder) error) *cobra.Command {
	a.codecs.register(c)
	c.RunE = func(_ *cobra.Command, args []string) error {
		b, err := a.getBinder()
		if err != nil {
			return err
		}
		return run(args, b)
	}
	return c
}

func (a *app) newCodecsCheckCommand() *cobra.Command {
	var only string
	c := &cobra.Command{
		Use:               "check NAME",
		Short:             "Check that every body of a recording round-trips through XML unchanged",
		Example:           `  reprise codecs check checkout --plugin 'python3 till.py' --codec till`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSession,
	}
	c.Flags().StringVar(&only, "codec", "", "check only this codec")
	return a.withBinder(c, func(args []string, b *codecs.Binder) error {
		if only != "" && b.Decoder(only) == nil {
			return fmt.Errorf("invalid --codec %q: expected a name that 'reprise codecs' lists", only)
		}
		result, err := recode.Check(c.Context(), args[0], b, only, newFailurePrinter(c.OutOrStdout()))
		if err != nil {
			return err
		}
		if len(result) == 0 && only != "" {
			fmt.Fprintf(c.OutOrStdout(), "The codec %s matches nothing in this recording.\n", only)
			return errFailed
		}
		return printCodecCounts(c.OutOrStdout(), "SAME", result)
	})
}

func (a *app) newCodecsApplyCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "apply NAME",
		Short: "Decode and name a recording again, with a new plug-in or schema",
		Long: `Decode and name a recording again, with a new plug-in or schema.
The recorded bytes stay as they are; only the XML and the names are replaced.`,
		Example:           `  reprise codecs apply checkout --proto shop.proto`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSession,
	}
	return a.withBinder(c, func(args []string, b *codecs.Binder) error {
		result, err := recode.Apply(c.Context(), args[0], b, newFailurePrinter(c.OutOrStdout()))
		if err != nil {
			return err
		}
		fmt.Fprintf(c.ErrOrStderr(), "Decoded %s again.\n", storage.Path(args[0]))
		return printCodecCounts(c.OutOrStdout(), "DECODED", result)
	})
}

// newFailurePrinter prints the first 20 failures; the counts include them all.
func newFailurePrinter(out io.Writer) func(recode.Failure) {
	remaining := 20
	return func(f recode.Failure) {
		if remaining--; remaining >= 0 {
			fmt.Fprintln(out, printable.Line(f.String()))
		}
	}
}

// printCodecCounts returns errFailed if any codec failed.
func printCodecCounts(out io.Writer, successHeading string, result recode.Result) error {
	table, failed := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), 0
	fmt.Fprintf(table, "CODEC\t%s\tFAILED\n", successHeading)
	for _, codec := range slices.Sorted(maps.Keys(result)) {
		if failed += result[codec].Failed; codec != "" {
			fmt.Fprintf(table, "%s\t%d\t%d\n", codec, result[codec].Succeeded, result[codec].Failed)
		}
	}
	if none := result[""]; none.Succeeded+none.Failed > 0 {
		fmt.Fprintf(table, "%d more match no codec.\n", none.Succeeded+none.Failed)
	}
	if err := table.Flush(); err != nil || failed == 0 {
		return err
	}
	return errFailed
}

package cmd

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/cmd/internal/inspect"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/storage"
)

func (a *app) newDiffCommand() *cobra.Command {
	var asJSON, exact bool
	c := &cobra.Command{
		Use:   "diff A B",
		Short: "Compare two sessions step by step",
		Long: "Compare two sessions step by step, ignoring volatile values: tokens, ids, timestamps and most headers.\n" +
			"The exit status is 1 if they differ.",
		Example: "  reprise diff monday tuesday",
		Args:    requireArgumentCount(2, 2),
		ValidArgsFunction: func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			return completeSession(c, args[min(len(args), 1):], typed)
		},
		RunE: func(c *cobra.Command, args []string) error {
			binder, err := a.getBinder()
			if err != nil {
				return err
			}
			left, err := storage.Load(args[0])
			if err != nil {
				return err
			}
			right, err := storage.Load(args[1])
			if err != nil {
				return err
			}
			out, different, ignoredCount := bufio.NewWriter(c.OutOrStdout()), 0, 0
			steps, err := runUnlessInterrupted(c.Context(), func() ([]inspect.Step, error) { return inspect.Diff(left, right, binder, exact), nil })
			if err != nil {
				return err
			}
			for _, step := range steps {
				ignoredCount += step.Ignored
				if !step.IsSame() {
					different++
				}
				if asJSON {
					_ = writeJSONLine(out, step) // Flush reports it
				} else if !step.IsSame() {
					writeStepDiff(out, step, args)
				}
			}
			if err := out.Flush(); err != nil {
				return err
			}
			c.PrintErrf("%s: %d the same, %d different.\n", printable.FormatCount(len(steps), "step"), len(steps)-different, different)
			if ignoredCount > 0 {
				c.PrintErrf("Ignored: %s in tokens, ids and timestamps; --exact lists them.\n", printable.FormatCount(ignoredCount, "difference"))
			}
			if different > 0 {
				return errFailed
			}
			return nil
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per step")
	c.Flags().BoolVar(&exact, "exact", false, "ignore nothing")
	a.codecs.register(c)
	return c
}

func writeStepDiff(out io.Writer, step inspect.Step, names []string) {
	name := printable.Line(step.Name)
	switch {
	case step.B == 0:
		fmt.Fprintf(out, "- %s  (only in %s: %d)\n", name, names[0], step.A)
	case step.A == 0:
		fmt.Fprintf(out, "+ %s  (only in %s: %d)\n", name, names[1], step.B)
	default:
		fmt.Fprintf(out, "~ %s  (%d and %d)\n", name, step.A, step.B)
	}
	for _, change := range step.Changes {
		fmt.Fprintf(out, "    %s: %s -> %s\n", printable.Line(change.Path), quoteDifference(change.A, change.B), quoteDifference(change.B, change.A))
	}
	if step.More > 0 {
		fmt.Fprintf(out, "    and %d more\n", step.More)
	}
}

// quoteDifference quotes a value, or the part of a long one where it starts to differ.
func quoteDifference(value, other *string) string {
	const shown = 70
	if value == nil {
		return "(none)"
	}
	text, same := *value, 0
	for other != nil && same < min(len(text), len(*other)) && text[same] == (*other)[same] {
		same++
	}
	if same > shown/2 {
		text = "…" + strings.ToValidUTF8(text[same-shown/4:], "")
	}
	if len(text) > shown {
		text = strings.ToValidUTF8(text[:shown], "") + "…"
	}
	return `"` + printable.Line(text) + `"`
}

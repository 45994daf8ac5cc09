package cmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/reprise/reprise/cmd/internal/inspect"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/storage"
)

func (a *app) newSessionCommands() []*cobra.Command {
	return []*cobra.Command{
		newListCommand(), a.newShowCommand(), newSearchCommand(), a.newDiffCommand(), newRecoverCommand(),
		a.newImportCommand(), a.newExportCommand(), newCACommand(), newRestoreProxyCommand(), newVersionCommand(),
	}
}

// completeSession completes a command's first argument as a session's name.
func completeSession(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	dir, _ := filepath.Split(typed)
	paths, _ := storage.List(cmp.Or(dir, "."))
	var names []string
	for _, path := range paths {
		if name := dir + storage.Name(path); strings.HasPrefix(name, typed) {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil, cobra.ShellCompDirectiveDefault // a directory, or another kind of file
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// requireArgumentCount is cobra.RangeArgs with a message that shows the usage.
func requireArgumentCount(minimum, maximum int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) < minimum || len(args) > maximum {
			return fmt.Errorf("usage: %s", c.UseLine())
		}
		return nil
	}
}

// writeJSONLine writes one object, with terminal control characters escaped.
func writeJSONLine[T any](out io.Writer, value T) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(out, printable.JSON(line.String()))
	return err
}

func newListCommand() *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:     "list [DIRECTORY]",
		Short:   "List the sessions in a directory",
		Example: "  reprise list\n  reprise list recordings --json",
		Args:    requireArgumentCount(0, 1),
		RunE: func(c *cobra.Command, args []string) error {
			paths, err := storage.List(append(args, ".")[0])
			if err != nil {
				return err
			}
			if len(paths) == 0 {
				c.PrintErrln("No sessions here. Record one with 'reprise record NAME'.")
				return nil
			}
			out := tabwriter.NewWriter(c.OutOrStdout(), 0, 0, 2, ' ', 0)
			if !asJSON {
				fmt.Fprintln(out, "NAME\tSTARTED\tLENGTH\tEXCHANGES\tSIZE\tSTATE")
			}
			var statErr error
			for _, path := range paths {
				s, err := inspect.Stat(path)
				statErr = errors.Join(statErr, err)
				switch {
				case asJSON:
					_ = writeJSONLine(out, s) // Flush reports it
				case err != nil:
					fmt.Fprintf(out, "%s\t\t\t\t%s\t%s\n", printable.Line(s.Name), printable.Size(s.Size), s.State)
				default:
					fmt.Fprintf(out, "%s\t%s\t%s\t%d\t%s\t%s\n", printable.Line(s.Name), s.Started.Format("2006-01-02 15:04"),
						s.Ended.Sub(s.Started).Round(time.Second), s.Exchanges, printable.Size(s.Size), s.State)
				}
			}
			return errors.Join(out.Flush(), statErr)
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per session")
	return c
}

func newRecoverCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "recover NAME [NEW]",
		Short:             "Save the intact records of a damaged session as a new session",
		Example:           "  reprise recover checkout    # writes checkout-recovered.reprise",
		Args:              requireArgumentCount(1, 2),
		ValidArgsFunction: completeSession,
		RunE: func(c *cobra.Command, args []string) error {
			path := storage.Path(args[0])
			name := append(args, filepath.Join(filepath.Dir(path), storage.Name(path)+"-recovered"))[1]
			s, err := storage.Recover(path, name)
			if err != nil {
				return err
			}
			c.PrintErrf("Saved %s in %s.\n", printable.FormatCount(s.Exchanges, "exchange"), storage.Path(name))
			if s.Recorded > s.Exchanges {
				c.PrintErrf("Lost: %s.\n", printable.FormatCount(s.Recorded-s.Exchanges, "exchange"))
			} else if s.Unread > 0 || !s.Ended {
				c.PrintErrln("Some records are damaged or missing, so there may have been more.")
			}
			if s.Partial > 0 {
				c.PrintErrf("Incomplete, and noted as such: %s.\n", printable.FormatCount(s.Partial, "exchange"))
			}
			return nil
		},
	}
}

// isTerminal reports whether out is a terminal.
func isTerminal(out io.Writer) bool {
	f, ok := out.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

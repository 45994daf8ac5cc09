package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/storage"
)

func (a *app) newScriptCommands() []*cobra.Command {
	var output string
	var schema bool
	c := &cobra.Command{
		Use:   "script NAME",
		Short: "Write what 'replay NAME' would do as a scenario file, to read and edit",
		Long: `Script writes NAME.yaml beside the recording: every step, and every correlation
with its evidence. The file refers to the recording and contains none of its secrets.
An existing file is never overwritten.`,
		Example: `  reprise script checkout && reprise replay checkout.yaml
  reprise script checkout --output -
  reprise script --schema > scenario.schema.json`,
		ValidArgsFunction: completeSession,
		Args: func(c *cobra.Command, args []string) error {
			if schema {
				return cobra.NoArgs(c, args)
			}
			return cobra.ExactArgs(1)(c, args)
		},
		RunE: func(c *cobra.Command, args []string) error {
			if schema {
				_, err := io.WriteString(c.OutOrStdout(), scenario.Schema)
				return err
			}
			return a.writeScript(c, args[0], output)
		},
	}
	c.Flags().StringVarP(&output, "output", "o", "", "write to this `file`, or to standard output for -")
	c.Flags().BoolVar(&schema, "schema", false, "print the JSON Schema of scenario files")
	a.codecs.register(c)
	return []*cobra.Command{c, a.newCalibrateCommand()}
}

func (a *app) writeScript(c *cobra.Command, name, output string) error {
	if scenario.IsFile(name) {
		return fmt.Errorf("%s is a scenario already; name a recording", name)
	}
	b, err := a.getBinder()
	if err != nil {
		return err
	}
	s, err := runUnlessInterrupted(c.Context(), func() (*scenario.Scenario, error) { return scenario.Open(name, b) })
	if err != nil {
		return err
	}
	return writeScenario(c, s, cmp.Or(output, getScenarioPath(name)))
}

// getScenarioPath returns the path of the scenario next to a recording.
func getScenarioPath(name string) string {
	recording := storage.Path(name)
	return filepath.Join(filepath.Dir(recording), storage.Name(recording)+".yaml")
}

// writeScenario writes a new scenario file, or to standard output for "-".
func writeScenario(c *cobra.Command, s *scenario.Scenario, output string) error {
	s.SaveAs(output)
	content, err := s.Marshal()
	if err != nil {
		return err
	}
	if output == "-" {
		_, err := c.OutOrStdout().Write(content)
		return err
	}
	if err := atomicfile.Create(output, atomicfile.Scenario, content); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists and may contain your edits; remove it, or name another file with --output", output)
	} else if err != nil {
		return err
	}
	c.PrintErrf("Wrote %s. Run it with: reprise replay %s\n", output, shellquote.Path(output))
	return nil
}

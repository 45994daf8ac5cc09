package cmd

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/cmd/internal/importexport"
	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/storage"
)

type exportFlags struct {
	har, html, text, session string
	importexport.ExportOptions
}

func (a *app) newExportCommand() *cobra.Command {
	var f exportFlags
	c := &cobra.Command{
		Use:   "export NAME (--har FILE | --html FILE | --text FILE | --session FILE)",
		Short: "Export a session without its secrets",
		Long: `Export a session. Passwords, tokens, keys and cookies are replaced by placeholders,
so the export still works as a mock, and replays once its variables are set.
The command lists what it replaced and which typed values remain.`,
		Example: `  reprise export checkout --html bug-1042.html
  reprise export checkout --har checkout.har --hide 'Mill Lane 4'
  reprise export checkout --text tests/checkout.reprise.txt
  reprise export checkout --session for-ann.reprise`,
		Args:              requireArgumentCount(1, 1),
		ValidArgsFunction: completeSession,
		RunE: func(c *cobra.Command, args []string) error {
			if f.har+f.html+f.text+f.session == "" {
				return errors.New("no output file: add --har FILE, --html FILE, --text FILE or --session FILE")
			}
			if f.KeepSecrets && len(f.Hide) > 0 {
				return errors.New("--secrets disables redaction, so --hide would have no effect; remove one of them")
			}
			binder, err := a.getBinder()
			if err != nil {
				return err
			}
			export, err := runUnlessInterrupted(c.Context(), func() (*importexport.Export, error) {
				return importexport.Open(args[0], binder, f.ExportOptions)
			})
			if err == nil {
				err = f.writeOutputs(c, export)
			}
			if err != nil {
				return err
			}
			return f.printSummary(c, export)
		},
	}
	c.Flags().StringVar(&f.har, "har", "", "write an HTTP Archive to `FILE` (- for standard output)")
	c.Flags().StringVar(&f.html, "html", "", "write a one-page report of the session to `FILE`")
	c.Flags().StringVar(&f.text, "text", "", "write the text form, for version control, to `FILE` (usually NAME.reprise.txt)")
	c.Flags().StringVar(&f.session, "session", "", "write a new session to `FILE`")
	c.Flags().StringArrayVar(&f.Hide, "hide", nil, "also replace `VALUE` (repeatable)")
	c.Flags().BoolVar(&f.KeepSecrets, "secrets", false, "keep passwords, tokens and cookies")
	c.Flags().BoolVar(&f.KeepScreenshots, "screenshots", false, "keep the screenshots of browser actions, which cannot be redacted")
	a.codecs.register(c)
	return c
}

func (f exportFlags) writeOutputs(c *cobra.Command, export *importexport.Export) error {
	writeFile := atomicfile.Write
	if f.KeepSecrets {
		writeFile = atomicfile.WritePrivate
	}
	for _, output := range []struct {
		path  string
		kind  atomicfile.Kind
		write func(io.Writer) error
	}{
		{f.har, atomicfile.HAR, func(w io.Writer) error { return export.WriteHAR(w, buildVersion()) }},
		{f.html, atomicfile.HTML, export.WriteHTML},
		{f.text, atomicfile.TextRecording, export.WriteText},
	} {
		var err error
		switch output.path {
		case "":
		case "-", "/dev/stdout":
			err = output.write(c.OutOrStdout())
		default:
			if err = writeFile(output.path, output.kind, output.write); err == nil {
				c.PrintErrf("Wrote %s.\n", output.path)
			}
		}
		if err != nil {
			return err
		}
	}
	if f.session == "" {
		return nil
	}
	if err := export.Save(f.session); err != nil {
		return err
	}
	c.PrintErrf("Wrote %s.\n", storage.Path(f.session))
	return nil
}

func (f exportFlags) printSummary(c *cobra.Command, export *importexport.Export) error {
	if count := export.CountOversizedBodies(); count > 0 && f.har != "" {
		c.PrintErrf("Bodies over %d MiB, which the HAR file omits: %d. --session keeps them.\n", storage.MaxLoaded>>20, count)
	}
	if count := len(export.Session.Actions); count > 0 && f.har != "" {
		c.PrintErrf("Browser actions, which the HAR file omits: %d. --session keeps them.\n", count)
	}
	if export.Redaction == nil {
		c.PrintErrln("The export contains passwords, tokens and cookies as they were sent.")
		return nil
	}
	return importexport.WriteListing(c.ErrOrStderr(), export.Redaction)
}

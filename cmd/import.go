package cmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/cmd/internal/importexport"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/storage"
)

func (a *app) newImportCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "import FILE [NAME]",
		Short: "Create a session from a HAR file or an exported session",
		Example: `  reprise import shop.har checkout
  reprise import playwright.zip checkout
  reprise import tests/checkout.reprise.txt
  gunzip < shop.har.gz | reprise import - checkout`,
		Args: requireArgumentCount(1, 2),
		RunE: func(c *cobra.Command, args []string) error {
			path := args[0]
			if path == "-" && len(args) == 1 {
				return errors.New("importing standard input requires a session name: reprise import - NAME")
			}
			name := append(args, storage.Name(strings.TrimSuffix(path, filepath.Ext(path))))[1]
			binder, err := a.getBinder()
			if err != nil {
				return err
			}
			var input io.ReadCloser
			var attachments fs.FS
			if path == "-" {
				input = makeInterruptible(c.Context(), c.InOrStdin())
			} else if input, err = os.Open(path); err != nil {
				return err
			} else if directory, err := os.OpenRoot(filepath.Dir(path)); err == nil {
				defer directory.Close()
				attachments = directory.FS()
			}
			defer input.Close()
			info, err := importexport.Import(c.Context(), input, attachments, name, binder)
			if err != nil {
				return fmt.Errorf("importing %s: %w", path, err)
			}
			c.PrintErrf("Imported %s into %s.\n", printable.FormatCount(info.Count, "exchange"), storage.Path(name))
			for _, note := range info.Notes {
				c.PrintErrln(printable.Line(note))
			}
			return nil
		},
	}
	a.codecs.register(c)
	return c
}

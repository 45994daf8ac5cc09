package cmd

import (
	"github.com/spf13/cobra"

	"github.com/reprise/reprise/cmd/internal/demo"
)

func newDemoCommand() *cobra.Command {
	var name string
	c := &cobra.Command{
		Use:   "demo",
		Short: "Record and replay a purchase in a built-in shop",
		Long:  "Demo runs on loopback, installs nothing and leaves no file.",
		Example: `  reprise demo
  reprise demo --keep shop && reprise script shop`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return demo.Run(c.Context(), c.OutOrStdout(), name) },
	}
	c.Flags().StringVar(&name, "keep", "", "keep the recording as `NAME`")
	return c
}

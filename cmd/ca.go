package cmd

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd/internal/sysproxy"
)

func newCACommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "ca",
		Short: "Find or trust the certificate with which HTTPS is recorded",
		Long: "Each installation has a certificate authority of its own, in $REPRISE_HOME or else your configuration directory.\n" +
			"Whoever has its key can impersonate any site to a client that trusts it. 'record --browser' needs no trust.",
		Example: `  curl --cacert "$(reprise ca path)" --proxy 127.0.0.1:8080 https://shop.test
  reprise ca trust
  reprise ca untrust`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(
		&cobra.Command{
			Use: "path", Short: "Print the path of the certificate", Args: cobra.NoArgs,
			RunE: func(c *cobra.Command, _ []string) error {
				ca, err := certs.Default()
				if err == nil {
					_, err = fmt.Fprintln(c.OutOrStdout(), ca.Path())
				}
				return err
			},
		},
		newTrustCommand("trust", "Add the certificate to the system's and the browsers' trust stores", "Trusted in", (*certs.CA).Trust),
		newTrustCommand("untrust", "Remove the certificate from the trust stores", "No longer in", (*certs.CA).Untrust),
	)
	return c
}

func newTrustCommand(name, short, outcome string, change func(*certs.CA, certs.TrustEnvironment) ([]string, error)) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			ca, err := certs.Default()
			if err != nil {
				return err
			}
			machine, err := certs.DetectTrustEnvironment()
			if err != nil {
				return err
			}
			if os.Getenv("SUDO_USER") != "" {
				c.PrintErrln("warning: under sudo this uses root's CA and browser profiles; run it without sudo, which it calls when necessary")
			}
			stores, err := change(ca, machine)
			for _, store := range stores {
				c.PrintErrln(outcome, store)
			}
			if len(stores) > 0 {
				c.PrintErrln("Restart any open browser. Firefox profiles that do not exist yet are not affected.")
			}
			return err
		},
	}
}

func newRestoreProxyCommand() *cobra.Command {
	var guard bool
	c := &cobra.Command{
		Use:     sysproxy.GuardCommand,
		Short:   "Restore the system proxy settings after a power loss during 'record --system'",
		Example: "  reprise " + sysproxy.GuardCommand,
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			home, err := certs.GetConfigDirectory()
			if err != nil {
				return err
			}
			if guard {
				_, err := sysproxy.Guard(home, c.InOrStdin())
				return err
			}
			restored, err := sysproxy.Restore(home)
			if restored {
				c.PrintErrln("The system proxy settings are as they were before the recording.")
			} else if err == nil {
				c.PrintErrln("No previous recording has left the system proxy changed.")
			}
			return err
		},
	}
	c.Flags().BoolVar(&guard, sysproxy.GuardFlag, false, "first wait for the end of standard input")
	c.Flag(sysproxy.GuardFlag).Hidden = true
	return c
}

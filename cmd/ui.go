package cmd

import (
	"fmt"
	"io"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd/internal/ui"
)

type uiFlags struct {
	upstream upstreamFlags
	listen   string
	noOpen   bool
}

func (a *app) newUICommands() []*cobra.Command {
	var f uiFlags
	c := &cobra.Command{
		Use:   "ui [DIRECTORY]",
		Short: "Open the workbench: record, inspect, edit, replay and mock in a web page",
		Long: `Serve the workbench for the sessions in DIRECTORY (default: the current one), and open it in your
browser. It listens on loopback only, and its address contains the access token.`,
		Example: `  reprise ui
  reprise ui ~/sessions --listen 127.0.0.1:8090 --no-open`,
		Args: requireArgumentCount(0, 1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: func(c *cobra.Command, args []string) error { return a.runUI(c, append(args, ".")[0], &f) },
	}
	c.Flags().StringVar(&f.listen, "listen", "", "listen on the loopback address `ADDR` (default: a free port)")
	c.Flags().BoolVar(&f.noOpen, "no-open", false, "only print the address")
	f.upstream.register(c)
	a.codecs.register(c)
	return []*cobra.Command{c}
}

func (a *app) runUI(c *cobra.Command, dir string, f *uiFlags) (err error) {
	o := ui.Options{Dir: dir, Listen: f.listen, Version: buildVersion()}
	if o.Binder, err = a.getBinder(); err != nil {
		return err
	}
	if o.CA, err = certs.Default(); err != nil {
		return err
	}
	if o.Upstream, err = f.upstream.buildUpstream(); err != nil {
		return err
	}
	o.Upstream.Roots = withOwnCA(o.Upstream.Roots)
	s, err := ui.Start(o)
	if err != nil {
		return err
	}
	fmt.Fprintln(c.ErrOrStderr(), "The workbench is at this address. Ctrl-C stops.")
	fmt.Fprintln(c.OutOrStdout(), s.URL())
	if !f.noOpen {
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		// Some launchers run until the browser exits. Without one, the printed address remains.
		go func() { _ = browser.OpenURL(s.TicketURL()) }()
	}
	<-c.Context().Done()
	return s.Close()
}

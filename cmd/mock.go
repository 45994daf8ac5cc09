package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/cmd/internal/subprocess"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/proxy"
)

func (a *app) newMockCommands() []*cobra.Command { return []*cobra.Command{a.newMockCommand()} }

type mockFlags struct {
	mock.Options
	upstream upstreamFlags
	command  *subprocess.Command // after --, or nil
}

func (a *app) newMockCommand() *cobra.Command {
	var f mockFlags
	c := &cobra.Command{
		Use:   "mock [NAME | FILE.yaml | DIR] [NAME...] [-- COMMAND...]",
		Short: "Simulate a server from a recording, rules or a WireMock directory",
		Long: `Simulate a server from the recording NAME, the rules in FILE.yaml or a WireMock
directory. One port acts as a server and as a proxy, with HTTPS and HTTP/2. Rules are
reloaded when their files change, and the admin API under /__admin adds more. The real
server is never called unless a flag or a rule enables that.

A COMMAND runs with the mock as its proxy; the mock then stops with its exit status.`,
		Example: `  reprise mock checkout
  reprise mock checkout -- npm test
  reprise mock checkout --record-misses more
  reprise mock checkout more --latency
  reprise mock bank.yaml --listen 127.0.0.1:9000
  reprise mock bank.yaml --redis redis://127.0.0.1:6379
  reprise mock src/test/resources/wiremock`,
		ValidArgsFunction: func(c *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
			names, _ := completeSession(c, nil, prefix)
			return names, cobra.ShellCompDirectiveDefault
		},
		RunE: func(c *cobra.Command, args []string) (err error) {
			if args, f.command, err = splitAtDash(c, args); err != nil {
				return err
			}
			if f.command != nil && !c.Flags().Changed("listen") {
				f.Listen = "127.0.0.1:0"
			}
			if len(args) > 0 {
				f.Source, f.More = args[0], args[1:]
			}
			return a.runMock(c, &f)
		},
	}
	flags := c.Flags()
	flags.StringVar(&f.Listen, "listen", defaultProxyAddress, "listen on `ADDR`")
	flags.BoolVar(&f.AllowRemote, "allow-remote", false, "allow a listen address other than loopback")
	flags.StringVar(&f.AdminToken, "admin-token", "", "require the bearer `TOKEN` for admin requests, and accept them from remote clients (or $REPRISE_ADMIN_TOKEN)")
	flags.StringVar(&f.Redis, "redis", "", "share rules and state with other instances through the Redis at `URL` (or $REPRISE_REDIS)")
	flags.IntVar(&f.Journal, "journal", mock.DefaultJournal, "keep the last `N` requests in the journal")
	flags.BoolVar(&f.Latency, "latency", false, "delay each response by its recorded response time")
	flags.StringSliceVar(&f.Ignore, "ignore", nil, "ignore these `FIELDS` when matching recorded requests")
	flags.BoolVar(&f.Loose, "loose", false, "respond with the nearest recorded exchange of a route, regardless of differences")
	flags.BoolVar(&f.PassThrough, "pass-through", false, "forward unmatched requests to the real server")
	flags.StringVar(&f.RecordMisses, "record-misses", "", "pass through, and record that traffic as `NAME`")
	flags.StringVar(&f.Origin, "origin", "", "the real server's `URL`, for requests that name none (default: the recording's)")
	flags.BoolVar(&f.WireMock.GlobalTemplating, "global-response-templating", false, "render every WireMock stub's response as a template")
	f.upstream.register(c)
	a.codecs.register(c)
	return c
}

func (a *app) runMock(c *cobra.Command, f *mockFlags) (err error) {
	o := f.Options
	if o.Binder, err = a.getBinder(); err != nil {
		return err
	}
	if o.Upstream, err = f.upstream.buildUpstream(); err != nil {
		return err
	}
	o.AdminToken, o.Redis = cmp.Or(o.AdminToken, os.Getenv("REPRISE_ADMIN_TOKEN")), cmp.Or(o.Redis, os.Getenv("REPRISE_REDIS"))
	o.Journal, o.Plugins = cmp.Or(o.Journal, -1), a.codecs.plugins.listMockHandlers()
	var outputLock sync.Mutex
	o.Log = func(line string) {
		outputLock.Lock()
		defer outputLock.Unlock()
		fmt.Fprintln(c.ErrOrStderr(), printable.Text(line))
	}
	s, err := mock.Start(o)
	if errors.Is(err, proxy.ErrRemote) {
		return fmt.Errorf("%w; add --allow-remote to permit it", err)
	} else if err != nil {
		return err
	}
	outputLock.Lock()
	printMockBanner(c.ErrOrStderr(), s)
	outputLock.Unlock()
	debug.FreeOSMemory() // parsing rules allocates many times the memory that they retain
	if f.command != nil {
		return runAgainstMock(c, s, f.Journal > 0, f.command)
	}
	<-c.Context().Done()
	return s.Close()
}

func printMockBanner(w io.Writer, s *mock.Server) {
	fmt.Fprintf(w, "The mock is at %s, as a server and as a proxy. Ctrl-C stops.\n", s.URL())
	if origins := s.Origins(); len(origins) > 0 {
		fmt.Fprintf(w, "It simulates %s.\n", printable.Line(strings.Join(origins, ", ")))
	}
	if rules := len(s.Rules()); rules > 0 || len(s.Origins()) == 0 {
		fmt.Fprintf(w, "Rules: %d. See %s/__admin/rules\n", rules, s.URL())
	}
	sockets := s.Sockets()
	for _, name := range slices.Sorted(maps.Keys(sockets)) {
		fmt.Fprintf(w, "The socket %s is at %s.\n", name, sockets[name])
	}
}

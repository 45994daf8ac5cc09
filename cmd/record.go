package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd/internal/recording"
	"github.com/reprise/reprise/cmd/internal/subprocess"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/mock/live"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
)

const defaultProxyAddress = "127.0.0.1:8080"

func (a *app) newRecordCommands() []*cobra.Command {
	return []*cobra.Command{a.newRecordCommand(), newMarkCommand()}
}

type recordFlags struct {
	upstream upstreamFlags
	command  *subprocess.Command // after --, or nil
	firefox  bool
	rules    string

	listen, browser, reverse, framing, credentials string
	forward, include, exclude, passThrough         []string
	system, allowRemote, quiet, noActions          bool
	timeout                                        time.Duration
}

func (a *app) newRecordCommand() *cobra.Command {
	var f recordFlags
	c := &cobra.Command{
		Use:   "record NAME [-- COMMAND...]",
		Short: "Run the proxy and record its traffic, until stopped",
		Long: `Run the proxy and record its traffic into NAME.reprise, until Ctrl-C or until the
browser that --browser opened is closed.

While it runs, type a name and Enter to mark the start of a step, "# text" to add
a note, and /pause or /resume.

A COMMAND runs with the proxy and trust settings of curl, git, Python, Node.js, Java
and Go made for it. The recording ends with the command, and returns its exit status.`,
		Example: `  reprise record checkout --browser https://shop.test
  reprise record api --listen 127.0.0.1:8080 --include '*.shop.test'
  reprise record api -- python3 client.py
  reprise record orders --reverse https://orders.shop.test
  reprise record feed --reverse tcp://127.0.0.1:9000 --framing length:4`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(c *cobra.Command, args []string) (err error) {
			switch args, f.command, err = splitAtDash(c, args); {
			case err != nil:
				return err
			case len(args) != 1:
				return fmt.Errorf("expected one session name, as in 'reprise record NAME' or 'reprise record NAME -- COMMAND', but got %q", args)
			case f.firefox && f.browser == "":
				return errors.New("--firefox needs --browser URL")
			case f.command != nil && f.browser != "":
				return errors.New("--browser and a command after -- exclude each other")
			}
			return a.runRecord(c, args[0], &f)
		},
	}
	flags := c.Flags()
	flags.StringVar(&f.listen, "listen", "", "listen on `ADDR` (default "+defaultProxyAddress+"; a free port with --browser, --system or a command)")
	flags.StringVar(&f.browser, "browser", "", "open `URL` in Chrome, Chromium or Edge, with a temporary profile that trusts the proxy")
	flags.BoolVar(&f.firefox, "firefox", false, "with --browser, open Firefox, and record the traffic only")
	flags.BoolVar(&f.noActions, "no-actions", false, "with --browser, record the traffic only: no clicks, entered text or screenshots")
	flags.BoolVar(&f.system, "system", false, "set the system's proxy to the recorder while recording")
	flags.StringVar(&f.reverse, "reverse", "", "act as a reverse proxy for the http, https, tcp or tls server at `URL`")
	flags.StringArrayVar(&f.forward, "forward", nil, "also forward a local port to a server, as `[HOST:]PORT=URL`")
	flags.StringVar(&f.framing, "framing", "", "split TCP streams into messages by `RULE`: length:4, length:2le, digits:8, 'delimiter:\\n', idle:50ms (default: inferred)")
	flags.StringArrayVar(&f.include, "include", nil, "record only these `HOSTS`, such as *.shop.test or shop.test/api/")
	flags.StringArrayVar(&f.exclude, "exclude", nil, "do not record these `HOSTS` or paths")
	flags.StringArrayVar(&f.passThrough, "pass-through", nil, "never decrypt these `HOSTS`")
	flags.StringVar(&f.credentials, "credentials", "", "require proxy authentication with `USER:PASSWORD` (or $REPRISE_CREDENTIALS)")
	flags.BoolVar(&f.allowRemote, "allow-remote", false, "allow a non-loopback --listen address without credentials")
	flags.DurationVar(&f.timeout, "timeout", proxy.DefaultTimeout, "maximum wait for response headers, and for the next bytes of a body")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print no line for each exchange")
	flags.StringVar(&f.rules, "rules", "", "edit, redirect, delay or break live traffic with the rules in `FILE`")
	f.upstream.register(c)
	a.codecs.register(c)
	for _, other := range []string{"reverse", "credentials"} {
		c.MarkFlagsMutuallyExclusive("browser", other)
	}
	c.MarkFlagsMutuallyExclusive("system", "reverse")
	return c
}

func (f *recordFlags) buildProxyOptions() (o proxy.Options, err error) {
	o = proxy.Options{
		Listen: f.listen, Reverse: f.reverse, AllowRemote: f.allowRemote, Timeout: f.timeout,
		Credentials: cmp.Or(f.credentials, os.Getenv("REPRISE_CREDENTIALS")),
	}
	if o.Listen == "" && f.browser == "" && !f.system && f.command == nil {
		o.Listen = defaultProxyAddress
	}
	for _, flag := range f.forward {
		listen, target, ok := strings.Cut(flag, "=")
		if !ok {
			return o, fmt.Errorf("invalid --forward %q: expected [HOST:]PORT=URL, such as 6380=tcp://127.0.0.1:6379", flag)
		}
		o.Forward = append(o.Forward, proxy.Forward{Listen: listen, Target: target})
	}
	var errs [5]error
	o.Include, errs[0] = proxy.ParseHosts(f.include...)
	o.Exclude, errs[1] = proxy.ParseHosts(f.exclude...)
	o.PassThrough, errs[2] = proxy.ParseHosts(f.passThrough...)
	o.Upstream, errs[3] = f.upstream.buildUpstream()
	o.CA, errs[4] = certs.Default()
	return o, errors.Join(errs[:]...)
}

func (a *app) runRecord(c *cobra.Command, name string, f *recordFlags) (err error) {
	o := recording.Options{Recorder: recorder.Options{Framing: f.framing}, SystemProxy: f.system, StopWithClient: true}
	if o.Recorder.Proxy, err = f.buildProxyOptions(); err != nil {
		return err
	}
	if o.Recorder.Binder, err = a.getBinder(); err != nil {
		return err
	}
	if f.browser != "" {
		o.Client = &recording.Browser{URL: f.browser, NoActions: f.noActions, Firefox: f.firefox}
	}
	console := recorder.NewConsole(c.ErrOrStderr())
	defer console.Close()
	o.Recorder.Proxy.Hint = func(hint string) { console.Printf("hint: %s", hint) }
	if f.rules != "" {
		if o.Recorder.Proxy.Interceptor, err = live.LoadFile(o.Recorder.Binder, f.rules, o.Recorder.Proxy.Hint); err != nil {
			return fmt.Errorf("--rules: %w", err)
		}
	}
	var command *recording.Command
	if f.command != nil {
		command = &recording.Command{Command: *f.command}
		o.Client = command
	}
	o.OnListen = func(r *recorder.Recorder) {
		if !f.quiet {
			r.Subscribe(console.Show)
		}
		printAddresses(console, r, o.Recorder.Proxy)
	}
	r, err := recording.Start(c.Context(), name, o)
	if errors.Is(err, proxy.ErrRemote) {
		return fmt.Errorf("%w; add --credentials USER:PASSWORD, or --allow-remote", err)
	} else if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w with --listen", err)
	} else if err != nil {
		return err
	}
	if command == nil && isForegroundTerminal(c.InOrStdin()) {
		console.Printf("Type a name and Enter to mark a step, \"# text\" for a note, /pause or /resume.")
		go console.ReadCommands(c.InOrStdin(), r.Recorder) // a terminal read returns only when the process exits
	}
	if err := r.Wait(); err != nil {
		return err
	}
	advice := "Many clients bypass a proxy for localhost: try --browser or --reverse"
	if command != nil {
		advice, err = bypassAdvice, checkExitStatus(command.Process)
	}
	if r.Info().Count == 0 {
		console.Printf("No request reached the proxy, so %s is empty. %s.", r.Path(), advice)
		return err
	}
	console.Printf("Recorded %s (exchanges: %d). Next: reprise show %s, or reprise replay %[3]s", r.Path(), r.Info().Count, shellquote.Path(name))
	return err
}

func printAddresses(console *recorder.Console, r *recorder.Recorder, o proxy.Options) {
	if o.Reverse != "" {
		console.Printf("Recording %s. Connect to %s instead of %s. Ctrl-C stops.", r.Path(), r.Addr(), o.Reverse)
	} else {
		console.Printf("Recording %s. The proxy is %s; http://%[2]s/ serves its CA certificate. Ctrl-C stops.", r.Path(), r.Addr())
	}
	for i, addr := range r.Forwarded() {
		console.Printf("Connect to %s instead of %s.", addr, o.Forward[i].Target)
	}
}

func isForegroundTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && ownsTerminal(file)
}

func newMarkCommand() *cobra.Command {
	var note bool
	c := &cobra.Command{
		Use:   "mark NAME TEXT",
		Short: "Mark the start of a step, or add a note, in a running recording",
		Example: `  reprise mark checkout "log in"
  reprise mark checkout --note "the total is wrong here"`,
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: completeSession,
		RunE: func(_ *cobra.Command, args []string) error {
			return recording.SendMark(args[0], strings.Join(args[1:], " "), note)
		},
	}
	c.Flags().BoolVar(&note, "note", false, "add a note, which starts no step")
	return c
}

package cmd

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/term"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
)

// replayFlags are the flags that a single replay shares with load.
type replayFlags struct {
	given       replay.Options
	upstream    upstreamFlags
	environment environmentFlags
	think       string
	static      string
	json        bool
	junit       string
}

var staticModes = map[string]replay.Static{"": replay.FetchStatic, "fetch": replay.FetchStatic, "skip": replay.SkipStatic, "browser": replay.CacheStatic}

func (a *app) newReplayCommands() []*cobra.Command {
	var f replayFlags
	var load loadFlags
	var browser browserFlags
	var suite suiteFlags
	c := &cobra.Command{
		Use:   "replay NAME|FILE.yaml|DIRECTORY...",
		Short: "Replay the client's side of a session, and validate the responses",
		Long: `Replay sends the recorded requests with dynamic values from the live server, and
validates each response against the recorded one. The exit status is 0 if it passed,
1 if it failed, and 2 if it could not start.

A directory, or several names, is a suite: each test is replayed once.`,
		Example: `  reprise replay checkout
  reprise replay checkout --target https://staging.shop.test --think 0
  reprise replay checkout --target https://api.shop.test=http://127.0.0.1:9000
  reprise replay tests --env staging --parallel 4 --junit results.xml`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			switch isLoad, isSuite := load.isRequested(), suite.isRequested(args); {
			case browser.isRequested() && isSuite:
				return errors.New("--browser replays one session or scenario, and takes no directory or suite flag")
			case browser.isRequested():
				return a.replayInBrowser(c, args, &f, &load, &browser)
			case isLoad && isSuite:
				return errors.New("a load test takes scenarios or recordings, and no directory or suite flag; name the files of the mix")
			case isLoad:
				return a.runLoad(c, args, &f, &load)
			case isSuite || len(args) > 1:
				return a.runSuite(c, args, &f, &suite, load.report)
			}
			return a.replayOnce(c, args[0], &f, &load)
		},
	}
	f.register(c)
	f.registerBaseline(c)
	suite.register(c)
	load.register(c)
	browser.register(c)
	a.codecs.register(c)
	return []*cobra.Command{c}
}

func (f *replayFlags) register(c *cobra.Command) {
	flags, o := c.Flags(), &f.given
	flags.StringArrayVar(&o.Targets, "target", nil, "map a recorded origin to a live one, as `[OLD=]NEW`; NEW alone maps the main origin")
	flags.StringVar(&f.think, "think", "", "think `TIME` between steps: 0, recorded, 0.5x, 2s or 1s..3s (default: recorded, in a single replay at most 2s)")
	flags.StringVar(&f.static, "static", "", "`MODE` for images, scripts and styles: fetch, skip, or browser (parallel and cached)")
	flags.DurationVar(&o.Timeout, "timeout", replay.DefaultTimeout, "timeout for one response or reply")
	flags.StringVar(&o.CorrelationHeader, "correlation-header", "", "`NAME` of the header with a new UUID for each request, or off (default X-Correlation-ID)")
	flags.BoolVar(&o.KeepGoing, "keep-going", false, "continue after a step fails")
	flags.BoolVar(&o.ListenAnywhere, "listen-anywhere", false, "let the scenario's receivers listen on non-loopback addresses")
	flags.BoolVar(&f.json, "json", false, "print the result as one JSON object")
	flags.StringVar(&f.junit, "junit", "", "write a JUnit report to `FILE`")
	f.environment.register(c)
	f.upstream.register(c)
	for name, values := range map[string][]string{"think": {"0", "recorded"}, "static": {"fetch", "skip", "browser"}} {
		_ = c.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flags exist
	}
}

func (f *replayFlags) buildOptions(a *app) (o replay.Options, err error) {
	o = f.given
	if f.think != "" {
		think, err := scenario.ParseThink(f.think)
		if err != nil {
			return o, fmt.Errorf("--think: %w", err)
		}
		o.Think = &think
	}
	var known bool
	switch o.Static, known = staticModes[strings.ToLower(f.static)]; {
	case !known:
		return o, fmt.Errorf("invalid --static %q: expected fetch, skip or browser", f.static)
	case o.Timeout <= 0:
		return o, fmt.Errorf("invalid --timeout %v: expected a positive duration such as 30s", o.Timeout)
	case o.CorrelationHeader != "" && !httpguts.ValidHeaderFieldName(o.CorrelationHeader):
		return o, fmt.Errorf("invalid --correlation-header %q: expected a header name, or off", o.CorrelationHeader)
	}
	if o.Upstream, err = f.upstream.buildUpstream(); err != nil {
		return o, err
	}
	o.Upstream.Roots = withOwnCA(o.Upstream.Roots)
	o.Binder, err = a.getBinder()
	return o, err
}

// withOwnCA adds this install's CA, which issues the certificates of its mocks, to roots.
// If there is no CA, it returns roots unchanged. nil means the system roots.
func withOwnCA(roots *x509.CertPool) *x509.CertPool {
	ca, err := certs.Default()
	if err == nil && roots == nil {
		roots, err = x509.SystemCertPool()
	}
	if err == nil {
		roots.AddCert(ca.Certificate().Leaf)
	}
	return roots
}

func (a *app) replayOnce(c *cobra.Command, name string, f *replayFlags, load *loadFlags) error {
	options, err := f.buildOptions(a)
	if err != nil {
		return err
	}
	environment, err := f.environment.load(name)
	if err != nil {
		return err
	}
	plan, err := environment.Open(name, options)
	if err != nil {
		return err
	}
	if err := errors.Join(checkReportPath("--junit", f.junit), checkReportPath("--report", load.report)); err != nil {
		return err
	}
	lines := f.selectTextOutput(c)
	if plan.Scenario().Load != nil {
		fmt.Fprintln(c.ErrOrStderr(), "This is a single replay; --load runs the scenario's load test")
	}
	fmt.Fprintf(c.ErrOrStderr(), "Replaying %s against %s\n", plan.Name(), strings.Join(plan.Origins(), ", "))
	summary, err := plan.Once(c.Context(), replay.Hooks{
		Step:  func(r *replay.Result) { fmt.Fprintln(lines, plan.Describe(r)) },
		Pause: askToResume(c.InOrStdin(), c.ErrOrStderr()),
	})
	if err != nil {
		return err
	}
	fmt.Fprint(lines, summary.Verdict())
	if f.json {
		err = json.NewEncoder(c.OutOrStdout()).Encode(summary)
	}
	err = errors.Join(err, writeReport(f.junit, summary.WriteJUnit), load.writeReplay(plan, summary))
	if err == nil && !summary.Passed {
		return errFailed
	}
	return err
}

// selectTextOutput returns standard output, or standard error if that is reserved for JSON.
func (f *replayFlags) selectTextOutput(c *cobra.Command) io.Writer {
	if f.json {
		return c.ErrOrStderr()
	}
	return c.OutOrStdout()
}

// askToResume returns the hook for a rule that pauses, or nil if in is not a terminal.
func askToResume(in io.Reader, out io.Writer) func(context.Context, *replay.Failure) bool {
	if file, ok := in.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	input := bufio.NewScanner(in)
	return func(ctx context.Context, failure *replay.Failure) bool {
		fmt.Fprintf(out, "Paused: %s\nPress Enter to continue, or type q to stop: ", failure.Message)
		resume := make(chan bool, 1)
		go func() { resume <- input.Scan() && !strings.HasPrefix(strings.ToLower(input.Text()), "q") }()
		select {
		case shouldResume := <-resume:
			return shouldResume
		case <-ctx.Done():
			return false
		}
	}
}

// Package cmd is Reprise's command line: flags and wiring. A binary with codecs
// of its own is a main function that calls [Main].
package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/codecs"
)

// errFailed ends a command that has already reported a failed replay or threshold.
var errFailed = errors.New("failed")

// An app contains the state that the commands share.
type app struct {
	custom []func(*codecs.Binder)
	codecs codecFlags
}

// Main runs the command line and exits. Each bind function adds rules to the
// built-in ones.
func Main(bind ...func(*codecs.Binder)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal terminates the process, in case the graceful shutdown takes too long.
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr, bind...))
}

// Run runs one command until it is done or ctx ends. It returns the exit status:
// 0 for success, 1 for a failed replay or threshold, 2 for bad usage or input; or that of
// the command after --.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer, bind ...func(*codecs.Binder)) int {
	a := &app{custom: bind}
	defer a.codecs.close()
	root := a.buildRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	var status subprocessStatus
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errFailed):
		return 1
	case errors.As(err, &status):
		return int(status)
	default:
		fmt.Fprintln(stderr, "reprise:", err)
		return 2
	}
}

func (a *app) buildRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "reprise",
		Short: "Record a session once; replay it as a test, as load, or as a mock",
		Example: `  reprise demo
  reprise record checkout --browser https://shop.test
  reprise replay checkout --target https://staging.shop.test
  reprise replay checkout --target http://127.0.0.1:8000 --users 50 --duration 1m
  reprise mock checkout`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, c.CommandPath())
	})
	root.AddCommand(slices.Concat(
		a.newRecordCommands(), a.newSessionCommands(), a.newReplayCommands(), a.newScriptCommands(),
		a.newMockCommands(), a.newCodecCommands(), a.newUICommands(),
	)...)
	root.AddCommand(a.newBaselineCommand(), newDemoCommand(), a.newUpdateCommand(), newCompareCommand(), newReportCommand(), a.newKubernetesCommand())
	return root
}

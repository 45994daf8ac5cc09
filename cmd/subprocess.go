package cmd

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd/internal/subprocess"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/mock"
)

// bypassAdvice explains the usual reason why a command's requests do not reach the proxy.
const bypassAdvice = "Go programs bypass a proxy for localhost and 127.0.0.1, so use a name such as app.localhost; " +
	"a client that ignores HTTPS_PROXY needs its own proxy setting"

// A subprocessStatus is the non-zero exit status of the command after --, which becomes Reprise's own.
type subprocessStatus int

func (s subprocessStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func checkExitStatus(process *subprocess.Process) error {
	if status := process.GetExitStatus(); status != 0 {
		return subprocessStatus(status)
	}
	return nil
}

// splitAtDash separates a command's own arguments from the command after --, which is nil without one.
func splitAtDash(c *cobra.Command, args []string) (own []string, command *subprocess.Command, err error) {
	switch dash := c.ArgsLenAtDash(); dash {
	case -1:
		return args, nil, nil
	case len(args):
		return nil, nil, errors.New("expected a command after --, such as: -- npm test")
	default:
		return args[:dash], &subprocess.Command{Args: args[dash:], Stdin: c.InOrStdin(), Stdout: c.OutOrStdout(), Stderr: c.ErrOrStderr()}, nil
	}
}

// runAgainstMock runs command with the mock as its proxy, and then stops the mock.
func runAgainstMock(c *cobra.Command, server *mock.Server, hasJournal bool, command *subprocess.Command) error {
	ca, err := certs.Default()
	var process *subprocess.Process
	if err == nil {
		mockURL := &url.URL{Scheme: "http", Host: netio.GetLocalAddress(server.Addr())}
		process, err = command.Start(c.Context(), subprocess.Endpoint{URL: mockURL, IsProxy: true, CA: ca})
	}
	if err != nil {
		return errors.Join(err, server.Close())
	}
	<-process.Done()
	isUnused := hasJournal && len(server.Journal(0)) == 0
	if err := errors.Join(process.Close(), server.Close()); err != nil {
		return err
	}
	if isUnused {
		c.PrintErrf("No request reached the mock. %s.\n", bypassAdvice)
	}
	return checkExitStatus(process)
}

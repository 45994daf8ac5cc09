// Package subprocess runs a user's command with the environment variables that make common HTTP clients
// use a proxy and trust its CA. It changes nothing outside that process and a temporary directory.
package subprocess

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/reprise/reprise/certs"
)

const (
	// interruptGracePeriod allows a command to handle the Ctrl-C that the terminal has sent to it too.
	interruptGracePeriod = 2 * time.Second
	// killDelay is how long a command may take to exit after SIGTERM.
	killDelay = 10 * time.Second
	// signalStatusBase is added to the number of a fatal signal, as shells do.
	signalStatusBase = 128
)

// A Command is a program with its arguments and standard streams.
type Command struct {
	Args           []string // the program, then its arguments
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// An Endpoint is the recorder or the mock that a command is to use.
type Endpoint struct {
	URL     *url.URL // with the user and password, if the proxy requires them
	IsProxy bool     // false for a reverse proxy, which the command finds in $REPRISE_URL
	CA      *certs.CA
}

// A Process is a running command.
type Process struct {
	cancel context.CancelFunc
	done   chan struct{}
	status int
	err    error
}

// Start starts the command. It is terminated when ctx ends.
func (c Command) Start(ctx context.Context, endpoint Endpoint) (*Process, error) {
	directory, err := os.MkdirTemp("", "reprise-trust-")
	if err != nil {
		return nil, err
	}
	p := &Process{done: make(chan struct{})}
	terminate, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(terminate, c.Args[0], c.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = c.Stdin, c.Stdout, c.Stderr, killDelay
	cmd.Cancel = func() error {
		if cmd.Process.Signal(syscall.SIGTERM) != nil {
			return cmd.Process.Kill() // Windows has no such signal
		}
		return nil
	}
	variables, err := buildEnvironment(endpoint, directory)
	if err == nil {
		cmd.Env = append(os.Environ(), variables...)
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, errors.Join(fmt.Errorf("cannot run the command after --: %w", err), os.RemoveAll(directory))
	}
	ctx, p.cancel = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { time.AfterFunc(interruptGracePeriod, cancel) })
	go func() {
		defer close(p.done)
		defer p.cancel()
		if err := cmd.Wait(); cmd.ProcessState == nil {
			p.err = err
		} else {
			p.status = getExitStatus(cmd.ProcessState)
		}
		p.err = errors.Join(p.err, os.RemoveAll(directory))
	}()
	return p, nil
}

func getExitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return signalStatusBase + int(status.Signal())
	}
	return state.ExitCode()
}

// Done is closed when the command has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Close terminates the command if it is running, and waits for it. An exit status is not an error.
func (p *Process) Close() error {
	p.cancel()
	<-p.done
	return p.err
}

// GetExitStatus waits for the command and returns its exit status.
func (p *Process) GetExitStatus() int {
	<-p.done
	return p.status
}

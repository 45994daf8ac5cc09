// Package program runs the operating system's tools, behind a function type that tests replace.
package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// timeout leaves time to type a password.
const timeout = 5 * time.Minute

// A Runner runs a program and returns its standard output. If the program is not installed, the
// error is [exec.ErrNotFound].
type Runner func(name string, args ...string) (string, error)

// Run is the production Runner. It takes no context, because it also reverts the changes of a
// cancelled command.
func Run(name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, name, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		output := bytes.TrimSpace(append(exit.Stderr, out...))
		return "", fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, output)
	}
	return string(out), err
}

package recording

import (
	"context"
	"net/url"
	"strings"

	"github.com/reprise/reprise/cmd/internal/subprocess"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/recorder"
)

// Command is a Launcher for a program that takes its proxy and trust settings from the environment.
type Command struct {
	subprocess.Command
	// Process is set by Launch.
	Process *subprocess.Process
}

// Configure changes nothing: all of a command's traffic is recorded.
func (*Command) Configure(*recorder.Options) {}

// Launch starts the command.
func (c *Command) Launch(ctx context.Context, r *Recording) (_ Client, err error) {
	options := r.options.Recorder.Proxy
	proxyURL := &url.URL{Scheme: "http", Host: netio.GetLocalAddress(r.Addr())}
	if user, password, ok := strings.Cut(options.Credentials, ":"); ok {
		proxyURL.User = url.UserPassword(user, password)
	}
	if c.Process, err = c.Start(ctx, subprocess.Endpoint{URL: proxyURL, IsProxy: options.Reverse == "", CA: r.CA()}); err != nil {
		return nil, err
	}
	return c.Process, nil
}

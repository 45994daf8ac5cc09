// Package browser starts Chrome, Chromium, Edge or Firefox with a temporary profile that uses
// and trusts the proxy, without changing any trust store.
package browser

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// Options configure the browser's proxy and start page.
type Options struct {
	Proxy string   // host:port
	SPKI  string   // the public key hash of the CA to trust
	URL   string   // the start page; the default scheme is https, or http for loopback
	Args  []string // additional command-line flags
	// DevTools opens the pipe that [Browser.DevToolsPipe] returns.
	DevTools bool
}

// A Browser is a running browser.
type Browser struct {
	stop context.CancelFunc
	done chan struct{}
	err  error
	pipe *debuggingPipe // nil without Options.DevTools
}

// shutdownTimeout is how long a browser may take to exit before it is killed.
const shutdownTimeout = 3 * time.Second

// defaultFlags disable the browser's background requests and first-run prompts.
var defaultFlags = []string{
	"--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen", "--disable-default-apps",
	"--password-store=basic", "--use-mock-keychain",
	"--disable-background-networking", "--disable-component-update", "--disable-domain-reliability", "--disable-sync",
	"--disable-client-side-phishing-detection", "--disable-component-extensions-with-background-pages",
	// Started from an elevated Windows shell, Chrome and Edge would otherwise relaunch
	// themselves and exit 0, which would end the recording.
	"--do-not-de-elevate", "--edge-skip-compat-layer-relaunch",
	"--disable-breakpad", "--no-pings", "--disable-quic",
	"--disable-features=AutofillServerCommunication,OptimizationHints,OptimizationGuideModelDownloading," +
		"NetworkTimeServiceQuerying,MediaRouter,Translate,HttpsUpgrades,ChromeWhatsNewUI,PrivacySandboxSettings4," +
		// Each of these starts a renderer for the browser's own interface.
		"PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI",
}

// preferences disable remote look-ups of typed URLs and passwords, and page preloading.
const preferences = `{"credentials_enable_service":false,"profile":{"password_manager_leak_detection":false},
"search":{"suggest_enabled":false},"net":{"network_prediction_options":2},"safebrowsing":{"enabled":false},
"signin":{"allowed":false,"allowed_on_next_startup":false},"translate":{"enabled":false}}`

// Start opens a browser. It runs until the tester closes it, ctx ends or Close is
// called; then its profile is removed.
func Start(ctx context.Context, o Options) (*Browser, error) {
	program, err := Find()
	if err != nil {
		return nil, err
	}
	profile, err := createProfile()
	if err != nil {
		return nil, fmt.Errorf("creating a browser profile: %w", err)
	}
	return startProcess(ctx, program, o.buildArguments(profile, os.Geteuid() == 0), profile, o.DevTools)
}

// startProcess runs a browser, and removes its profile directory when it exits.
func startProcess(ctx context.Context, program string, args []string, profile string, opensPipe bool) (_ *Browser, err error) {
	ctx, stop := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, program, args...)
	var stderr tailBuffer
	cmd.Stderr, cmd.WaitDelay = &stderr, shutdownTimeout
	cmd.Cancel = func() error {
		if cmd.Process.Signal(syscall.SIGTERM) != nil {
			return cmd.Process.Kill() // Windows has no such signal
		}
		return nil
	}
	b := &Browser{stop: stop, done: make(chan struct{})}
	if opensPipe {
		b.pipe, err = openDebuggingPipe(cmd)
	}
	if err == nil {
		err = cmd.Start()
	}
	if b.pipe != nil {
		b.pipe.closeChildEnds()
	}
	if err != nil {
		stop()
		b.closePipe()
		return nil, errors.Join(fmt.Errorf("starting the browser: %w", err), os.RemoveAll(profile))
	}
	go func() {
		defer close(b.done)
		defer stop()
		if exit, failed := errors.AsType[*exec.ExitError](cmd.Wait()); failed && ctx.Err() == nil && (exit.Exited() || fatalLine.Match(stderr)) {
			b.err = fmt.Errorf("%s failed with %w: %s", filepath.Base(program), exit, stderr.getLastLines())
		}
		b.closePipe()
		b.err = errors.Join(b.err, removeProfile(profile))
	}()
	return b, nil
}

func (b *Browser) closePipe() {
	if b.pipe != nil {
		_ = b.pipe.Close()
	}
}

// DevToolsPipe returns the connection for the DevTools protocol. It is closed when the browser exits.
func (b *Browser) DevToolsPipe() io.ReadWriter { return b.pipe }

// ExplainAttachError stops a browser that did not respond on its DevTools pipe. It returns
// the browser's own failure if there is one, and otherwise err.
func (b *Browser) ExplainAttachError(err error) error {
	select {
	case <-b.done:
	case <-time.After(shutdownTimeout):
	}
	return cmp.Or(b.Close(), err)
}

// IsBackgroundRequest reports whether the browser sent x for its own purposes. It is false
// for a prefetch, whose response the browser may display without a second request.
func IsBackgroundRequest(x *session.Exchange) bool {
	return namer.NoiseReason(x) == namer.BrowserInternal && x.Request.Header.Get("Sec-Purpose") == ""
}

// Done is closed once the browser has exited and its profile is removed.
func (b *Browser) Done() <-chan struct{} { return b.done }

// Close stops the browser and waits. It returns an error if the browser had already
// exited with a failure, for example because there is no display.
func (b *Browser) Close() error {
	b.stop()
	<-b.done
	return b.err
}

func createProfile() (string, error) {
	profile, err := os.MkdirTemp("", "reprise-browser-")
	if err == nil {
		err = os.Mkdir(filepath.Join(profile, "Default"), 0o700)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(profile, "Default", "Preferences"), []byte(preferences), 0o600)
	}
	return profile, err
}

// removeProfile retries, since child processes can write to profile after the browser has exited.
func removeProfile(profile string) error {
	// After SIGTERM, Chromium leaves the temporary directory of its lock socket behind.
	if socket, err := os.Readlink(filepath.Join(profile, "SingletonSocket")); err == nil {
		for _, path := range []string{socket, filepath.Join(filepath.Dir(socket), "SingletonCookie"), filepath.Dir(socket)} {
			_ = os.Remove(path)
		}
	}
	for deadline := time.Now().Add(shutdownTimeout); ; time.Sleep(50 * time.Millisecond) {
		if err := os.RemoveAll(profile); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (o Options) buildArguments(profile string, isRoot bool) []string {
	args := append([]string{
		"--user-data-dir=" + profile,
		"--proxy-server=" + netio.GetLocalAddress(o.Proxy),
		"--proxy-bypass-list=<-loopback>", // otherwise loopback requests bypass the proxy
		"--ignore-certificate-errors-spki-list=" + o.SPKI,
		"--test-type", // hides the bar that warns about the flag above
	}, defaultFlags...)
	if o.DevTools {
		// The pipe would otherwise set navigator.webdriver, which changes the behaviour of some pages.
		args = append(args, "--remote-debugging-pipe", "--disable-blink-features=AutomationControlled")
	}
	if isRoot {
		args = append(args, "--no-sandbox") // Chromium refuses to run as root with the sandbox
	}
	return append(append(args, o.Args...), NormalizeURL(o.URL))
}

// NormalizeURL adds a missing scheme. The result never starts with a dash, so it cannot be parsed as a flag.
func NormalizeURL(url string) string {
	host, _, _ := strings.Cut(url, "/")
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	switch lower := strings.ToLower(url); {
	case url == "" || url == "about:blank":
		return "about:blank"
	case strings.HasPrefix(lower, "http://") || strings.HasPrefix(lower, "https://"):
		return url
	case netio.IsLoopback(host):
		return "http://" + url
	}
	return "https://" + url
}

// A tailBuffer retains the last 4 KiB written to it.
type tailBuffer []byte

func (t *tailBuffer) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-4096):]
	return len(p), nil
}

// fatalLine matches the message that Chromium logs before it aborts. Its child processes log further errors afterwards.
var fatalLine = regexp.MustCompile(`.*:FATAL:.*`)

func (t *tailBuffer) getLastLines() []byte {
	if line := fatalLine.Find(*t); line != nil {
		return line
	}
	lines := bytes.Split(bytes.TrimSpace(*t), []byte("\n"))
	return bytes.Join(lines[max(0, len(lines)-2):], []byte("; "))
}

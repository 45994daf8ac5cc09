package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/reprise/reprise/internal/netio"
)

// firefoxStartTimeout bounds the wait for a started Firefox to open its start page.
const firefoxStartTimeout = 2 * time.Minute

// firefoxPreferences take the proxy's host and port. WebDriver adds its own, which disable most
// background requests and first-run prompts.
const firefoxPreferences = `user_pref("network.proxy.type", 1);
user_pref("network.proxy.http", %[1]q);
user_pref("network.proxy.http_port", %[2]s);
user_pref("network.proxy.ssl", %[1]q);
user_pref("network.proxy.ssl_port", %[2]s);
user_pref("network.proxy.allow_hijacking_localhost", true);
user_pref("network.proxy.testing_localhost_is_secure_when_hijacked", true);
user_pref("network.proxy.failover_direct", false);
user_pref("network.proxy.allow_bypass", false);
user_pref("network.trr.mode", 5);
user_pref("network.dns.disablePrefetch", true);
user_pref("network.http.http3.enable", false);
user_pref("dom.security.https_first", false);
user_pref("browser.search.suggest.enabled", false);
`

func isFirefox(program string) bool {
	return strings.Contains(strings.ToLower(filepath.Base(program)), "firefox")
}

// IsFirefoxDefault reports whether $REPRISE_BROWSER names Firefox, or no other browser is installed.
func IsFirefoxDefault() bool {
	if configured := os.Getenv("REPRISE_BROWSER"); configured != "" {
		return isFirefox(configured)
	}
	_, chromiumErr := Find()
	_, firefoxErr := findFirefox()
	return chromiumErr != nil && firefoxErr == nil
}

func findFirefox() (string, error) {
	if isFirefox(os.Getenv("REPRISE_BROWSER")) {
		return Find()
	}
	candidates := []string{"firefox", "firefox-esr"}
	switch runtime.GOOS {
	case "darwin":
		candidates = append(candidates, "/Applications/Firefox.app/Contents/MacOS/firefox")
	case "windows":
		candidates = append(candidates, filepath.Join(os.Getenv("ProgramFiles"), "Mozilla Firefox", "firefox.exe"))
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New("found no Firefox; install it, or set REPRISE_BROWSER to its executable")
}

// StartFirefox is Start for Firefox. It ignores Options.SPKI and Options.DevTools.
//
// Firefox has no flag that trusts one CA, and its certificate database can be written only with NSS's
// tools. So a WebDriver BiDi session makes the temporary profile accept any certificate, and the proxy
// verifies the servers'. That session also occupies the debugging port, which admits only one.
func StartFirefox(ctx context.Context, o Options) (*Browser, error) {
	program, err := findFirefox()
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(netio.GetLocalAddress(o.Proxy))
	if err != nil {
		return nil, err
	}
	profile, err := os.MkdirTemp("", "reprise-browser-")
	if err == nil {
		err = os.WriteFile(filepath.Join(profile, "user.js"), fmt.Appendf(nil, firefoxPreferences, host, port), 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("creating a browser profile: %w", err)
	}
	args := append([]string{"--profile", profile, "--no-remote", "--remote-debugging-port=0"}, o.Args...)
	if runtime.GOOS == "windows" {
		args = append(args, "--wait-for-browser", "--no-deelevate") // or the launcher process exits immediately
	}
	b, err := startProcess(ctx, program, append(args, "about:blank"), profile, false)
	if err != nil {
		return nil, err
	}
	lifetime, cancel := context.WithCancel(ctx)
	go func() {
		<-b.done
		cancel()
	}()
	if err := openInFirefox(lifetime, profile, NormalizeURL(o.URL)); err != nil {
		return nil, b.ExplainAttachError(fmt.Errorf("controlling Firefox over WebDriver BiDi: %w", err))
	}
	return b, nil
}

// openInFirefox starts a session that lasts until lifetime ends, and navigates to startURL.
func openInFirefox(lifetime context.Context, profile, startURL string) error {
	ctx, cancel := context.WithTimeout(lifetime, firefoxStartTimeout)
	defer cancel()
	address, err := waitForBiDiAddress(ctx, profile)
	if err != nil {
		return err
	}
	conn, _, err := websocket.Dial(ctx, "ws://"+address+"/session", nil)
	if err != nil {
		return err
	}
	context.AfterFunc(lifetime, func() { _ = conn.CloseNow() })
	// The default behaviour would dismiss the dialogs that the tester is to answer.
	_, err = callBiDi(ctx, conn, "session.new", json.RawMessage(`{"capabilities":{"alwaysMatch":{"acceptInsecureCerts":true,"unhandledPromptBehavior":{"default":"ignore"}}}}`))
	if err != nil {
		return err
	}
	tree, err := callBiDi(ctx, conn, "browsingContext.getTree", struct{}{})
	if err != nil {
		return err
	} else if len(tree.Contexts) == 0 {
		return errors.New("it has no window")
	}
	_, err = callBiDi(ctx, conn, "browsingContext.navigate", map[string]string{"context": tree.Contexts[0].ID, "url": startURL, "wait": "none"})
	return err
}

func waitForBiDiAddress(ctx context.Context, profile string) (string, error) {
	for {
		var server struct {
			Host string `json:"ws_host"`
			Port int    `json:"ws_port"`
		}
		if data, err := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json")); err == nil && json.Unmarshal(data, &server) == nil {
			return net.JoinHostPort(server.Host, strconv.Itoa(server.Port)), nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return "", fmt.Errorf("it did not open its debugging port: %w", ctx.Err())
		}
	}
}

// A bidiResult has the fields of the results that are read.
type bidiResult struct {
	Contexts []struct {
		ID string `json:"context"`
	} `json:"contexts"`
}

// callBiDi sends one command. No event is subscribed to, so the next message is its response.
func callBiDi[Params any](ctx context.Context, conn *websocket.Conn, method string, params Params) (bidiResult, error) {
	var response struct {
		Result         bidiResult
		Error, Message string
	}
	err := wsjson.Write(ctx, conn, struct {
		ID     int    `json:"id"`
		Method string `json:"method"`
		Params Params `json:"params"`
	}{1, method, params})
	if err == nil {
		err = wsjson.Read(ctx, conn, &response)
	}
	if err == nil && response.Error != "" {
		err = fmt.Errorf("%s: %s: %s", method, response.Error, response.Message)
	}
	return response.Result, err
}

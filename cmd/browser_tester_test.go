//go:build unix

package cmd_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/coder/websocket"

	"github.com/reprise/reprise/cmd/internal/browser/devtools"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
)

// useHeadlessChromium sets REPRISE_BROWSER to a Chromium that reaches loopback only.
func useHeadlessChromium(t testing.TB, flags string) {
	program := filepath.Join(t.TempDir(), "chromium")
	script := "#!/bin/sh\nexec " + testenv.RequireProgram(t, "chromium") + ` "$@" --headless --disable-gpu --window-size=1000,800 ` + flags +
		` --proxy-bypass-list='*;<-loopback>' --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost'`
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("REPRISE_BROWSER", program)
}

// A tester sends trusted input to the browser that `record --browser` started, through a
// debugging port that only the test opens.
type tester struct {
	t      testing.TB
	client *devtools.Client
	tab    *devtools.Tab
}

// webSocketPipe adapts a DevTools WebSocket to the NUL-terminated messages of the pipe.
type webSocketPipe struct {
	conn   *websocket.Conn
	unread bytes.Buffer
}

func (p *webSocketPipe) Read(data []byte) (int, error) {
	if p.unread.Len() == 0 {
		_, message, err := p.conn.Read(context.Background())
		if err != nil {
			return 0, err
		}
		p.unread.Write(append(message, 0))
	}
	return p.unread.Read(data)
}

func (p *webSocketPipe) Write(data []byte) (int, error) {
	return len(data), p.conn.Write(context.Background(), websocket.MessageText, data[:len(data)-1])
}

// recordActions records the session name while perform operates the browser.
func recordActions(t testing.TB, name, startURL, flags string, perform func(*tester)) {
	t.Helper()
	listener := nettest.Listen(t)
	port := listener.Addr().(*net.TCPAddr).Port
	listener.Close()
	useHeadlessChromium(t, fmt.Sprintf("--remote-debugging-port=%d", port))
	_, stop := startCommand(t, "record "+name+" --browser "+startURL+" "+flags)
	var version struct{ WebSocketDebuggerURL string }
	nettest.WaitUntil(t, "the debugging port", func() bool {
		response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/json/version", port))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return json.NewDecoder(response.Body).Decode(&version) == nil
	})
	conn, _, err := websocket.Dial(t.Context(), version.WebSocketDebuggerURL, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.CloseNow()
	conn.SetReadLimit(-1)
	u := &tester{t: t, client: devtools.NewClient(&webSocketPipe{conn: conn}, "")}
	devtools.On(u.client, page.JavascriptDialogOpening, func(s *devtools.Session, _ page.EventJavascriptDialogOpening) {
		devtools.Send(s, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true, PromptText: "Parcel two"})
	})
	if u.tab, err = u.client.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	perform(u)
	stop()
	useHeadlessChromium(t, "")
}

func sendCommand[P, R any](u *tester, command cdp.Command[P, R], params P) R {
	result, _ := devtools.Call(u.t.Context(), u.tab.Session, command, params) // fails while the tab navigates or closes
	return result
}

// waitFor evaluates a JavaScript expression until it is truthy, and returns its JSON.
func (u *tester) waitFor(expression string) (value []byte) {
	u.t.Helper()
	nettest.WaitUntil(u.t, expression, func() bool {
		reply := sendCommand(u, runtime.Evaluate, runtime.EvaluateParams{Expression: "document.readyState === 'complete' && (" + expression + ") || undefined", ReturnByValue: new(true)})
		if reply.Result == nil || reply.ExceptionDetails != nil {
			return false
		}
		value = reply.Result.Value
		return len(value) > 0
	})
	return value
}

// pointAt moves the pointer into the element that the JavaScript expression returns.
func (u *tester) pointAt(element string, buttons int64) input.DispatchMouseEventParams {
	u.t.Helper()
	var box struct{ X, Y float64 }
	json.Unmarshal(u.waitFor("((box) => box.width && {x: box.x + 16, y: box.y + Math.min(16, box.height / 2)})("+element+".getBoundingClientRect())"), &box)
	event := input.DispatchMouseEventParams{Type: "mouseMoved", X: box.X, Y: box.Y, Buttons: buttons, Button: "none"}
	if buttons != 0 {
		event.Button = "left"
	}
	sendCommand(u, input.DispatchMouseEvent, event)
	return event
}

func (u *tester) sendButton(at input.DispatchMouseEventParams, eventType input.DispatchMouseEventType, count int64) {
	at.Type, at.Button, at.ClickCount = eventType, "left", count
	sendCommand(u, input.DispatchMouseEvent, at)
}

func formatQuery(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

func (u *tester) click(selector string) {
	u.t.Helper()
	at := u.pointAt(formatQuery(selector), 0)
	u.sendButton(at, "mousePressed", 1)
	u.sendButton(at, "mouseReleased", 1)
}

func (u *tester) pressKey(key, text string, modifiers int64) {
	sendCommand(u, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: key, Text: text, Modifiers: modifiers})
	sendCommand(u, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyUp", Key: key, Modifiers: modifiers})
}

func (u *tester) fill(selector, text string) {
	u.t.Helper()
	u.click(selector)
	for _, character := range text {
		u.pressKey(string(character), string(character), 0)
	}
}

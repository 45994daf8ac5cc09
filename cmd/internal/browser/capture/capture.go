// Package capture records what a tester does in a browser: each action with its
// locators, a screenshot, and the console errors that followed.
package capture

import (
	"context"
	"encoding/json/jsontext"
	json "encoding/json/v2"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"

	"github.com/reprise/reprise/cmd/internal/browser/devtools"
	"github.com/reprise/reprise/cmd/internal/browser/pagescript"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

const (
	maxConsoleErrors      = 20 // per action
	maxConsoleErrorLength = 1000
	maxNewTextLines       = 40
)

// A Store receives the actions. [recorder.Recorder] implements it.
type Store interface {
	PutAction(*session.Action) error
	MarkAction(*session.Action)
	Paused() bool
}

// A Log is the sequence of actions of one recording, which may span several browser processes.
// It is safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	store   Store // nil until Start
	entries []*entry
	traffic trafficState
	err     error
}

// An entry is an action with the state that is needed while it can still change.
type entry struct {
	*session.Action
	tab       *devtools.Tab
	frame     *devtools.Frame // nil for an action that the page script did not report
	elementID int

	isDirty  bool // it has changed since it was stored
	isMarked bool // a step is named after it
	// needsScreenshot is true until the next screenshot of its tab is taken.
	needsScreenshot bool
}

// NewLog returns an empty log.
func NewLog() *Log { return &Log{} }

// A Capture adds the actions in one browser process to a Log.
type Capture struct {
	*Log
	client  *devtools.Client
	cancel  context.CancelFunc
	workers sync.WaitGroup
	// screenshotRequests has capacity 1, so that a burst of actions shares one screenshot.
	screenshotRequests chan *devtools.Tab
	// tabs is used only by event handlers.
	tabs map[*devtools.Tab]*tabState

	// These are guarded by Log.mu.
	result            *session.Action // the page state after the latest action
	lastActivity      time.Time       // of the latest input or page load
	pendingScreenshot struct {
		tab    *devtools.Tab
		cancel context.CancelFunc
	}
	lastScreenshot struct {
		frame *devtools.Frame
		image session.Body
	}
}

// Start attaches to the browser behind pipe, opens startURL in its first tab, and
// writes the actions to store.
func (l *Log) Start(ctx context.Context, store Store, pipe io.ReadWriter, startURL string) (*Capture, error) {
	l.mu.Lock()
	l.store = store
	l.mu.Unlock()
	c := &Capture{
		Log: l, client: devtools.NewClient(pipe, pagescript.BuildCaptureScript()),
		screenshotRequests: make(chan *devtools.Tab, 1), tabs: map[*devtools.Tab]*tabState{},
	}
	workerCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.cancel = cancel
	c.trackNavigations(workerCtx)
	devtools.On(c.client, runtime.BindingCalled, c.handleMessage)
	devtools.On(c.client, runtime.ConsoleAPICalled, c.handleConsoleCall)
	devtools.On(c.client, runtime.ExceptionThrown, func(_ *devtools.Session, e runtime.EventExceptionThrown) {
		c.addConsoleError("Uncaught " + devtools.DescribeException(e.ExceptionDetails))
	})
	devtools.On(c.client, page.FileChooserOpened, func(_ *devtools.Session, e page.EventFileChooserOpened) {
		// The events of an input that is not in the document do not reach the window.
		if frame := c.client.FindFrame(func(f *devtools.Frame) bool { return f.ID == e.FrameID }); frame != nil {
			go func() { _ = frame.InvokeWithNode(workerCtx, "listenForChanges", e.BackendNodeID) }()
		}
	})
	tab, err := c.client.Start(ctx)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("attaching to the browser: %w", err)
	}
	if isWebURL(startURL) {
		devtools.Send(tab.Session, page.Navigate, page.NavigateParams{URL: startURL})
	}
	c.workers.Go(func() { c.takeScreenshots(workerCtx) })
	return c, nil
}

// Close stores the final page state and every unsaved action. Call it while the browser
// still runs, if possible.
func (c *Capture) Close() error {
	c.cancel()
	c.workers.Wait()
	c.snapshotResult(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.result != nil {
		c.result.At = time.Now()
		c.appendEntry(&entry{Action: c.result})
	}
	c.storeChanges()
	return c.err
}

func isWebURL(url string) bool {
	url = strings.ToLower(url)
	return strings.HasPrefix(url, "http://") || strings.HasPrefix(url, "https://")
}

// appendEntry numbers e and adds it, unless the recording is paused. The caller holds mu.
func (l *Log) appendEntry(e *entry) {
	if l.store == nil || l.store.Paused() {
		return
	}
	if e.tab != nil {
		e.Tab = e.tab.Index
	}
	e.ID, e.isDirty, e.NewText = len(l.entries)+1, true, l.selectNewText(e.NewText)
	l.entries = append(l.entries, e)
}

// selectNewText keeps the lines that echo entered text, and the first and last of the others.
func (l *Log) selectNewText(lines []string) (selected []string) {
	for i, line := range lines {
		isEcho := func(e *entry) bool {
			return e.Kind == session.ActionFill && len(e.Value) > 2 && strings.Contains(line, e.Value)
		}
		if i < maxNewTextLines/2 || i >= len(lines)-maxNewTextLines/2 || slices.ContainsFunc(l.entries, isEcho) {
			selected = append(selected, line)
		}
	}
	return selected
}

// getLastEntry returns the latest entry, or an empty one that is not part of the log.
func (l *Log) getLastEntry() *entry {
	if len(l.entries) == 0 {
		return &entry{Action: &session.Action{}}
	}
	return l.entries[len(l.entries)-1]
}

// storeChanges writes the changed actions and the new step marks. The caller holds mu.
func (l *Log) storeChanges() {
	l.markSteps()
	for _, e := range l.entries {
		if e.isDirty && l.err == nil {
			e.isDirty, l.err = false, l.store.PutAction(e.Action)
		}
	}
}

func (c *Capture) addAction(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.appendEntry(e)
	c.result, c.lastActivity = nil, time.Now()
}

func (c *Capture) handleMessage(s *devtools.Session, e runtime.EventBindingCalled) {
	var m pagescript.Message
	frame := c.client.FindFrame(func(f *devtools.Frame) bool { return f.Session == s && f.ContextID == e.ExecutionContextID })
	if frame == nil || json.Unmarshal([]byte(e.Payload), &m, jsontext.AllowInvalidUTF8(true)) != nil {
		return
	}
	if m.Type == pagescript.TraverseMessage {
		c.tabs[s.Tab].isScriptTraversal = true
		return
	}
	a := &m.Action
	a.At, a.InFrame = time.UnixMilli(m.Time), !frame.IsMain()
	if a.Kind == session.ActionFill {
		a.Secret = a.Secret || valueclass.IsPasswordName(a.Target.Name) || valueclass.IsPasswordName(a.Target.CSS[strings.LastIndexByte(a.Target.CSS, ' ')+1:])
	}
	isBrowserPage := !a.InFrame && a.URL != "" && !isWebURL(a.URL) && !s.Tab.IsPopup
	if c.store.Paused() || isBrowserPage || c.updateAction(frame, &m) || a.Target == nil && a.Kind != session.ActionPress {
		return
	}
	c.addAction(&entry{Action: a, tab: s.Tab, frame: frame, elementID: m.ElementID, needsScreenshot: true})
	// The screenshot of a field is taken later, so that it shows the complete text, unless the
	// page might be left without any.
	if a.Kind != session.ActionFill || !c.hasScreenshot(frame) {
		c.requestScreenshot(s.Tab)
	}
}

// updateAction merges m into an earlier action if it continues that action, and reports whether it did.
func (c *Capture) updateAction(frame *devtools.Frame, m *pagescript.Message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, update := c.getLastEntry(), &m.Action
	isSameElement := func(e *entry) bool { return e.frame == frame && e.elementID == m.ElementID }
	if m.Type == pagescript.FileMessage || m.Type == pagescript.ToggleMessage || m.Type == pagescript.DropMessage {
		for _, earlier := range c.entries {
			if isSameElement(earlier) {
				e = earlier
			}
		}
	}
	isClick := e.Kind == session.ActionClick && e.Value == ""
	switch {
	case isClick && update.Kind == session.ActionClick && update.ClickCount > 1:
		e.ClickCount = update.ClickCount
	case !isSameElement(e):
		return false
	case m.Type == pagescript.FileMessage && m.FileIndex >= 0 && m.FileIndex < len(e.Files):
		e.Files[m.FileIndex].Content = session.NewBody(m.Content)
	case m.Type == pagescript.DropMessage:
		e.Kind, e.DropTarget = session.ActionDrag, update.DropTarget
	case m.Type == pagescript.ToggleMessage:
		e.Kind, e.ClickCount = update.Kind, 0
	case update.Kind == session.ActionFill && !update.Synthetic && (isClick || e.Kind == session.ActionFill && m.Type == pagescript.TextMessage):
		e.Kind, e.Value, e.Secret, e.Synthetic = session.ActionFill, update.Value, e.Secret || update.Secret, false
		e.ClickCount, e.needsScreenshot = min(e.ClickCount, 1), true
	case update.Kind == session.ActionSelect && e.Kind == session.ActionSelect && !update.Synthetic:
		e.Value, e.needsScreenshot = update.Value, true
	case update.Kind == session.ActionFill && e.Kind == session.ActionFill && update.Synthetic:
		// The page reformats the entered text, which it will do in a replay too.
	default:
		return false
	}
	e.isDirty, c.lastActivity = true, time.Now()
	return true
}

func (c *Capture) handleConsoleCall(_ *devtools.Session, e runtime.EventConsoleAPICalled) {
	if e.Type != "error" && e.Type != "assert" {
		return
	}
	var parts []string
	for _, argument := range e.Args {
		parts = append(parts, devtools.DescribeValue(argument))
	}
	c.addConsoleError(strings.Join(parts, " "))
}

func (c *Capture) addConsoleError(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	text = strings.ToValidUTF8(text[:min(len(text), maxConsoleErrorLength)], "")
	if e := c.getLastEntry(); !c.store.Paused() && len(e.ConsoleErrors) < maxConsoleErrors && !slices.Contains(e.ConsoleErrors, text) {
		e.ConsoleErrors, e.isDirty = append(e.ConsoleErrors, text), true
	}
}

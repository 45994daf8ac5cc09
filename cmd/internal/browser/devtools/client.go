package devtools

import (
	"context"
	json "encoding/json/v2"
	"io"
	"slices"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
)

// worldName names the isolated world, which shares the DOM with the page but no JavaScript object.
const worldName = "reprise"

// BindingName is the function with which the injected script raises [runtime.BindingCalled].
const BindingName = "sendToRecorder"

// A Session addresses the browser, a tab, or an iframe that runs in another process.
type Session struct {
	Tab *Tab // nil for the browser

	conn     *conn
	id       target.SessionID
	parent   *Session    // of an out-of-process iframe
	rootID   cdp.FrameID // the topmost frame of this session
	detached chan struct{}
}

// A Tab is a top-level page.
type Tab struct {
	Index   int // from 0, in order of opening
	Session *Session
	// IsPopup is true if a page opened the tab.
	IsPopup bool
}

// IsMainFrame reports whether id is the tab's top-level frame.
func (t *Tab) IsMainFrame(id cdp.FrameID) bool { return id == t.Session.rootID }

// IsClosed reports whether the tab has been closed.
func (t *Tab) IsClosed() bool {
	select {
	case <-t.Session.detached:
		return true
	default:
		return false
	}
}

// A Client tracks the tabs and frames of one browser, and injects a script into each document.
type Client struct {
	// Browser is the session for the commands that address no tab.
	Browser *Session
	// OnAttach, if set, is called for each tab and out-of-process iframe before its first
	// script runs. It may use [Send], but not [Call].
	OnAttach func(*Session)

	script   string
	handlers map[string][]func(*Session, message)
	running  sync.WaitGroup

	mu       sync.Mutex
	sessions map[target.SessionID]*Session
	tabs     []*Tab
	frames   []*Frame
	firstTab chan struct{}
}

// NewClient returns a client that evaluates script in an isolated world of every document.
// Register handlers with [On], then call [Client.Start].
func NewClient(pipe io.ReadWriter, script string) *Client {
	c := &Client{
		Browser: &Session{conn: newConn(pipe)}, script: script,
		handlers: map[string][]func(*Session, message){}, firstTab: make(chan struct{}),
	}
	c.sessions = map[target.SessionID]*Session{"": c.Browser}
	On(c, target.AttachedToTarget, c.attachTarget)
	On(c, target.DetachedFromTarget, c.detachTarget)
	On(c, runtime.ExecutionContextCreated, c.addFrame)
	On(c, runtime.ExecutionContextDestroyed, func(_ *Session, e runtime.EventExecutionContextDestroyed) {
		c.removeFrames(func(f *Frame) bool { return f.uniqueID == e.ExecutionContextUniqueID })
	})
	On(c, runtime.ExecutionContextsCleared, func(s *Session, _ runtime.EventExecutionContextsCleared) {
		c.removeFrames(func(f *Frame) bool { return f.Session == s })
	})
	return c
}

// On registers a handler before [Client.Start]. Handlers run on one goroutine, in the
// order of the events. A handler must not wait for a renderer, which a dialog can block.
func On[E any](c *Client, event cdp.Event[E], handle func(*Session, E)) {
	c.handlers[event.Method] = append(c.handlers[event.Method], func(s *Session, m message) {
		var params E
		if len(m.Params) == 0 || json.Unmarshal(m.Params, &params, jsonOptions) == nil {
			handle(s, params)
		}
	})
}

var autoAttach = target.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true)}

// Start attaches to the browser and returns its first tab. The client runs until the pipe is closed.
func (c *Client) Start(ctx context.Context) (*Tab, error) {
	c.running.Go(c.Browser.conn.readMessages)
	c.running.Go(func() { c.Browser.conn.dispatchEvents(c.handleEvent) })
	if _, err := Call(ctx, c.Browser, target.SetAutoAttach, autoAttach); err != nil {
		return nil, err
	}
	select {
	case <-c.firstTab:
		// The renderer reports no navigation until it has run the commands of attachTarget.
		_, err := Call(ctx, c.GetTab(0).Session, page.GetFrameTree, cdp.Empty{})
		return c.GetTab(0), err
	case <-c.Browser.conn.closed:
		return nil, ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Wait returns when the pipe is closed and every event has been handled.
func (c *Client) Wait() { c.running.Wait() }

func (c *Client) handleEvent(m message) {
	c.mu.Lock()
	s := c.sessions[m.SessionID]
	c.mu.Unlock()
	if s == nil {
		return
	}
	for _, handle := range c.handlers[m.Method] {
		handle(s, m)
	}
}

func (c *Client) attachTarget(parent *Session, e target.EventAttachedToTarget) {
	info := e.TargetInfo
	s := &Session{Tab: parent.Tab, conn: parent.conn, id: e.SessionID, rootID: cdp.FrameID(info.TargetID), detached: make(chan struct{})}
	isTab := info.Type == "page" && info.Subtype == "" && parent.Tab == nil
	if !isTab && (info.Type != "iframe" || parent.Tab == nil) {
		Send(s, runtime.RunIfWaitingForDebugger, cdp.Empty{})
		return
	}
	c.mu.Lock()
	if isTab {
		s.Tab = &Tab{Index: len(c.tabs), Session: s, IsPopup: info.OpenerID != ""}
		c.tabs = append(c.tabs, s.Tab)
	} else {
		s.parent = parent
	}
	c.sessions[s.id] = s
	c.mu.Unlock()
	Send(s, page.Enable, page.EnableParams{EnableFileChooserOpenedEvent: new(true)})
	Send(s, runtime.Enable, cdp.Empty{})
	Send(s, runtime.AddBinding, runtime.AddBindingParams{Name: BindingName, ExecutionContextName: worldName})
	Send(s, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: c.script, WorldName: worldName, RunImmediately: new(true)})
	Send(s, target.SetAutoAttach, autoAttach)
	if c.OnAttach != nil {
		c.OnAttach(s)
	}
	Send(s, runtime.RunIfWaitingForDebugger, cdp.Empty{})
	if isTab && s.Tab.Index == 0 {
		close(c.firstTab)
	}
}

func (c *Client) detachTarget(_ *Session, e target.EventDetachedFromTarget) {
	c.mu.Lock()
	s := c.sessions[e.SessionID]
	delete(c.sessions, e.SessionID)
	c.mu.Unlock()
	if s != nil {
		close(s.detached)
		c.removeFrames(func(f *Frame) bool { return f.Session == s || f.Session.Tab.Session == s })
	}
}

// GetTab returns the tab with the given index, or nil if fewer tabs have been opened.
func (c *Client) GetTab(index int) *Tab {
	c.mu.Lock()
	defer c.mu.Unlock()
	if index < 0 || index >= len(c.tabs) {
		return nil
	}
	return c.tabs[index]
}

// ListOpenTabs returns the tabs that are not closed, in order of opening.
func (c *Client) ListOpenTabs() []*Tab {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.tabs), (*Tab).IsClosed)
}

// CaptureScreenshot returns a JPEG of the tab's viewport.
func (t *Tab) CaptureScreenshot(ctx context.Context) ([]byte, error) {
	result, err := Call(ctx, t.Session, page.CaptureScreenshot, page.CaptureScreenshotParams{Format: page.CaptureScreenshotFormatJpeg, Quality: new(int64(60))})
	return result.Data, err
}

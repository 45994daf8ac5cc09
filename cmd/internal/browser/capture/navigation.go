package capture

import (
	"context"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"

	"github.com/reprise/reprise/cmd/internal/browser/devtools"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

// A tabState distinguishes the tester's navigations from those that a page starts.
type tabState struct {
	isPopup           bool
	hasCommitted      bool
	pending           *page.EventFrameStartedNavigating // the navigation that has not committed yet
	pendingSince      time.Time
	requestedURL      string // of the latest navigation that the page started
	isScriptTraversal bool
	historyIndex      int64
	dialog            page.EventJavascriptDialogOpening
}

// trackNavigations registers the handlers for tabs, navigations and dialogs.
func (c *Capture) trackNavigations(ctx context.Context) {
	var newTabRequestedAt time.Time // a link that is opened in a background tab has no opener
	c.client.OnAttach = func(s *devtools.Session) {
		if s != s.Tab.Session {
			return
		}
		state := &tabState{isPopup: s.Tab.IsPopup || time.Since(newTabRequestedAt) < 2*time.Second}
		c.tabs[s.Tab] = state
		if state.isPopup {
			c.addAction(&entry{Action: &session.Action{Kind: session.ActionPopup, At: time.Now()}, tab: s.Tab, needsScreenshot: true})
		} else if s.Tab.Index > 0 {
			c.addAction(&entry{Action: &session.Action{Kind: session.ActionNewTab, At: time.Now()}, tab: s.Tab})
		}
	}
	devtools.On(c.client, page.FrameRequestedNavigation, func(s *devtools.Session, e page.EventFrameRequestedNavigation) {
		if e.Disposition == "newTab" || e.Disposition == "newWindow" {
			newTabRequestedAt = time.Now()
		}
		// A frame or a popup can navigate another tab.
		for tab, state := range c.tabs {
			if tab.IsMainFrame(e.FrameID) && e.Disposition == "currentTab" {
				state.requestedURL = e.URL
			}
		}
	})
	devtools.On(c.client, page.FrameStartedNavigating, func(s *devtools.Session, e page.EventFrameStartedNavigating) {
		if state := c.tabs[s.Tab]; s.Tab.IsMainFrame(e.FrameID) {
			state.pending, state.pendingSince = &e, time.Now()
		}
	})
	devtools.On(c.client, page.FrameNavigated, func(s *devtools.Session, e page.EventFrameNavigated) {
		// A new tab's blank page can commit after the next navigation has started.
		if s.Tab.IsMainFrame(e.Frame.ID) && (e.Frame.URL != "about:blank" || c.tabs[s.Tab].hasCommitted) {
			c.cancelScreenshot(s.Tab)
			c.commitNavigation(ctx, s.Tab, e.Frame.URL)
		}
	})
	devtools.On(c.client, page.NavigatedWithinDocument, func(s *devtools.Session, e page.EventNavigatedWithinDocument) {
		if pending := c.tabs[s.Tab].pending; s.Tab.IsMainFrame(e.FrameID) && (pending == nil || pending.URL == e.URL) {
			c.commitNavigation(ctx, s.Tab, e.URL)
		}
	})
	devtools.On(c.client, page.LoadEventFired, func(*devtools.Session, page.EventLoadEventFired) { c.noteActivity() })
	devtools.On(c.client, page.JavascriptDialogOpening, func(s *devtools.Session, e page.EventJavascriptDialogOpening) {
		c.tabs[s.Tab].dialog = e
	})
	devtools.On(c.client, page.JavascriptDialogClosed, func(s *devtools.Session, e page.EventJavascriptDialogClosed) {
		dialog := c.tabs[s.Tab].dialog
		a := &session.Action{Kind: session.ActionDismiss, At: time.Now(), URL: dialog.URL, Message: dialog.Message}
		if e.Result || dialog.Type == "alert" {
			a.Kind, a.Value = session.ActionAccept, e.UserInput
		}
		a.Secret = a.Value != "" && valueclass.IsPasswordName(a.Message)
		c.addAction(&entry{Action: a, tab: s.Tab})
	})
}

// commitNavigation adds an action if the tester started the navigation that has reached url.
func (c *Capture) commitNavigation(ctx context.Context, tab *devtools.Tab, url string) {
	state := c.tabs[tab]
	previous := *state
	state.pending, state.requestedURL, state.isScriptTraversal = nil, "", false
	state.hasCommitted = true
	// The browser process replies to this command, even while a dialog blocks the renderer.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if history, err := devtools.Call(ctx, tab.Session, page.GetNavigationHistory, cdp.Empty{}); err == nil {
		state.historyIndex = history.CurrentIndex
	}
	if !previous.hasCommitted && (previous.pending == nil || !isWebURL(previous.pending.URL)) { // it started before the tab was attached
		previous.pending, previous.pendingSince = &page.EventFrameStartedNavigating{URL: url}, time.Now()
	}
	started := previous.pending
	if started == nil || previous.isPopup && !previous.hasCommitted || previous.requestedURL == started.URL || previous.isScriptTraversal {
		return
	}
	a := session.Action{Kind: session.ActionNavigate, At: c.findRequestTime(started.URL, previous.pendingSince)}
	count := int64(1)
	switch started.NavigationType {
	case "reload", "reloadBypassingCache":
		a.Kind = session.ActionReload
	case "historySameDocument", "historyDifferentDocument":
		distance := state.historyIndex - previous.historyIndex
		a.Kind, count = session.ActionBack, max(1, -distance)
		if distance > 0 {
			a.Kind, count = session.ActionForward, distance
		}
	default:
		if !isWebURL(started.URL) {
			return
		}
		a.Value = started.URL
	}
	for range count {
		c.addAction(&entry{Action: new(a), tab: tab, needsScreenshot: true})
	}
}

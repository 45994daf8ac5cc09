package capture

import (
	"context"
	"slices"
	"time"

	"github.com/reprise/reprise/cmd/internal/browser/devtools"
	"github.com/reprise/reprise/session"
)

const (
	storeInterval = 200 * time.Millisecond
	// idleDelay is how long there must be no input and no request before the result of an action is captured.
	idleDelay = 600 * time.Millisecond
	// resultWindow is how long after an action a request still counts as its effect.
	resultWindow = 10 * time.Second
	// screenshotTimeout bounds the wait for a tab that does not render, such as one that shows a dialog.
	screenshotTimeout = 3 * time.Second
)

func (c *Capture) requestScreenshot(tab *devtools.Tab) {
	select {
	case c.screenshotRequests <- tab:
	default:
	}
}

func (c *Capture) noteActivity() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastActivity = time.Now()
}

// takeScreenshots runs until ctx ends. The tester's input never waits for it.
func (c *Capture) takeScreenshots(ctx context.Context) {
	ticker := time.NewTicker(storeInterval)
	defer ticker.Stop()
	var snapshotAt time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case tab := <-c.screenshotRequests:
			c.takeScreenshot(ctx, tab)
		case <-ticker.C:
			c.mu.Lock()
			c.storeChanges()
			activity := c.getLastActivity()
			c.mu.Unlock()
			if activity.After(snapshotAt) && time.Since(activity) > idleDelay {
				snapshotAt = time.Now()
				c.snapshotResult(ctx)
			}
		}
	}
}

// getLastActivity returns the time of the latest input, page load or request that may have
// changed the page. The caller holds mu.
func (c *Capture) getLastActivity() time.Time {
	for _, r := range slices.Backward(c.traffic.recent) {
		if delay := r.at.Sub(c.lastActivity); delay > 0 && delay < resultWindow {
			return r.at
		}
	}
	return c.lastActivity
}

// cancelScreenshot is called when tab has loaded another document. The browser would not
// respond to a pending request for the previous one, which would delay the next screenshots.
func (c *Capture) cancelScreenshot(tab *devtools.Tab) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pendingScreenshot.tab == tab {
		c.pendingScreenshot.cancel()
	}
}

// hasScreenshot reports whether the latest screenshot shows the document of frame.
func (c *Capture) hasScreenshot(frame *devtools.Frame) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lastScreenshot.frame == frame
}

// isDocumentGone reports whether a screenshot would show another page than that of e. The page
// of a navigation is the one in which the next action occurs. The caller holds mu.
func (c *Capture) isDocumentGone(e *entry) bool {
	if e.frame == nil {
		index := slices.IndexFunc(c.entries[e.ID:], func(next *entry) bool {
			return next.tab == e.tab && (next.frame != nil || next.Kind == session.ActionNavigate)
		})
		if index < 0 {
			return false
		}
		e = c.entries[e.ID+index]
	}
	return c.client.FindFrame(func(f *devtools.Frame) bool { return f == e.frame }) == nil
}

// takeScreenshot gives a screenshot of tab to each action that was waiting for one, and returns it.
func (c *Capture) takeScreenshot(ctx context.Context, tab *devtools.Tab) session.Body {
	c.mu.Lock()
	waiting := slices.DeleteFunc(slices.Clone(c.entries), func(e *entry) bool { return !e.needsScreenshot || e.tab != tab })
	for _, e := range waiting {
		e.needsScreenshot = false
	}
	ctx, cancel := context.WithTimeout(ctx, screenshotTimeout)
	defer cancel()
	c.pendingScreenshot.tab, c.pendingScreenshot.cancel = tab, cancel
	c.mu.Unlock()
	data, err := tab.CaptureScreenshot(ctx)
	screenshot := session.NewBody(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range waiting {
		isStale := c.isDocumentGone(e)
		if err == nil && !isStale {
			e.Screenshot, e.isDirty = screenshot, true
		} else if e.frame == nil {
			e.needsScreenshot = !isStale
		} else if previous := c.lastScreenshot; !e.InFrame && previous.frame == e.frame && e.Screenshot.Size == 0 {
			e.Screenshot, e.isDirty = previous.image, true
		}
	}
	if err == nil {
		c.lastScreenshot.frame, c.lastScreenshot.image = c.client.GetMainFrame(tab), screenshot
	}
	return screenshot
}

// snapshotResult captures the page state after the latest action. It is repeated after
// each action, because a browser that the tester has closed can no longer be queried.
func (c *Capture) snapshotResult(ctx context.Context) {
	c.mu.Lock()
	entryCount := len(c.entries)
	var tab *devtools.Tab
	for _, e := range c.entries {
		if e.tab != nil && !e.tab.IsClosed() {
			tab = e.tab
		}
	}
	c.mu.Unlock()
	if tab == nil || c.store.Paused() {
		return
	}
	screenshot := c.takeScreenshot(ctx, tab)
	frame := c.client.GetMainFrame(tab)
	if frame == nil || screenshot.Size == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, screenshotTimeout)
	defer cancel()
	result, err := devtools.Invoke[session.Action](ctx, frame, "describePage", nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && len(c.entries) == entryCount {
		result.Kind, result.Tab, result.Screenshot = session.ActionWait, tab.Index, screenshot
		c.result = &result
	}
}

package playback

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"

	"github.com/reprise/reprise/cmd/internal/browser/devtools"
	"github.com/reprise/reprise/cmd/internal/browser/pagescript"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// An operation sends the input of an action. It runs once, whereas its preparation is retried.
type operation func(context.Context) error

func skipOperation(context.Context) error { return nil }

// prepareAction finds the target of the action, and returns the operation that performs it.
// It changes nothing but the scroll position and the pointer's position.
func (p *player) prepareAction(ctx context.Context, st *step) (operation, error) {
	a := st.action
	switch a.Kind {
	case session.ActionAuthenticate: // answered by handleAuthentication
		return skipOperation, nil
	case session.ActionAccept, session.ActionDismiss:
		// Whether a page asks before it is unloaded depends on timing; that dialog has no message.
		if a.Message != "" && !p.prompts.isHandled(a) {
			return nil, &actionError{CodeNotFound, fmt.Sprintf("the dialog %q did not open", a.Message)}
		}
		return skipOperation, nil
	case session.ActionNewTab:
		return func(ctx context.Context) error {
			_, err := devtools.Call(ctx, p.client.Browser, target.CreateTarget, target.CreateTargetParams{URL: "about:blank"})
			return err
		}, nil
	}
	tab := p.client.GetTab(a.Tab)
	if a.Kind == session.ActionPopup && tab != nil || a.Kind == session.ActionWait && a.Target == nil {
		return skipOperation, nil
	} else if tab == nil || tab.IsClosed() {
		return nil, &actionError{CodeNotFound, fmt.Sprintf("tab %d is not open", a.Tab+1)}
	}
	switch {
	case a.Kind == session.ActionNavigate:
		return func(ctx context.Context) error { return p.navigate(ctx, tab, a.Value) }, nil
	case a.Kind == session.ActionReload:
		return func(ctx context.Context) error {
			_, err := devtools.Call(ctx, tab.Session, page.Reload, page.ReloadParams{})
			return err
		}, nil
	case a.Kind == session.ActionBack || a.Kind == session.ActionForward:
		return func(ctx context.Context) error { return traverseHistory(ctx, tab, a.Kind) }, nil
	case a.Kind == session.ActionPress && a.Target == nil:
		return func(ctx context.Context) error { return pressKey(ctx, tab, a.Value) }, nil
	case a.Target == nil:
		return skipOperation, nil
	case a.Kind == session.ActionUpload:
		return p.prepareUpload(ctx, st, tab)
	}
	return p.prepareElementAction(ctx, st, tab)
}

func (p *player) navigate(ctx context.Context, tab *devtools.Tab, recordedURL string) error {
	url, origin := p.origins.mapURL(recordedURL)
	if !p.origins.isAllowed(origin) {
		return fmt.Errorf("the URL is not at an origin of the application under test (%s); add its origin to the scenario's include",
			strings.Join(p.origins.allowed, ", "))
	}
	path, _ := p.monitor.applyBindings(strings.TrimPrefix(url, origin))
	result, err := devtools.Call(ctx, tab.Session, page.Navigate, page.NavigateParams{URL: origin + path})
	// An HTTP error status is compared with the recording, as every response is.
	if err == nil && result.ErrorText != "" && !result.IsDownload && !strings.Contains(result.ErrorText, "HTTP_RESPONSE_CODE") {
		return errors.New("the navigation failed with " + result.ErrorText)
	}
	return err
}

func traverseHistory(ctx context.Context, tab *devtools.Tab, direction session.ActionKind) error {
	history, err := devtools.Call(ctx, tab.Session, page.GetNavigationHistory, cdp.Empty{})
	if err != nil {
		return err
	}
	index := history.CurrentIndex + 1
	if direction == session.ActionBack {
		index = history.CurrentIndex - 1
	}
	if index < 0 || index >= int64(len(history.Entries)) {
		return fmt.Errorf("the tab's history has no entry to go %s to", direction)
	}
	_, err = devtools.Call(ctx, tab.Session, page.NavigateToHistoryEntry, page.NavigateToHistoryEntryParams{EntryID: history.Entries[index].ID})
	return err
}

func (p *player) prepareUpload(ctx context.Context, st *step, tab *devtools.Tab) (operation, error) {
	var setFiles func(context.Context, []string) error
	if chooser := p.prompts.takeFileChooser(); chooser != nil {
		setFiles = func(ctx context.Context, paths []string) error {
			_, err := devtools.Call(ctx, chooser.session, dom.SetFileInputFiles, dom.SetFileInputFilesParams{Files: paths, BackendNodeID: chooser.node})
			return err
		}
	} else if e, err := p.findElement(ctx, st, tab, st.action.Target); err != nil {
		return nil, err
	} else {
		setFiles = e.setFiles
	}
	return func(ctx context.Context) error {
		paths, err := writeFiles(p.directory, st.action.Files)
		if err != nil {
			return err
		}
		return setFiles(ctx, paths)
	}, nil
}

// errMoving postpones an action until its target has the same position in two attempts.
var errMoving = &actionError{CodeNotActionable, "the element does not stop moving"}

func (p *player) prepareElementAction(ctx context.Context, st *step, tab *devtools.Tab) (operation, error) {
	a := st.action
	e, err := p.findElement(ctx, st, tab, a.Target)
	// The page normally repeats what its own script did in the recording.
	if a.Synthetic && (err != nil || e.Scripted) {
		return skipOperation, nil
	} else if err != nil {
		return nil, err
	}
	state, err := e.getState(ctx)
	if err != nil {
		return nil, err
	}
	isToggle := a.Kind == session.ActionCheck || a.Kind == session.ActionUncheck
	if isToggle && state.Checked == (a.Kind == session.ActionCheck) || a.Synthetic && a.Kind == session.ActionFill && state.Value == a.Value {
		return skipOperation, nil
	}
	var point session.Point
	if isToggle || a.ClickCount > 0 || a.Kind == session.ActionClick || a.Kind == session.ActionDrag || a.Kind == session.ActionHover {
		if point, err = e.locatePointer(ctx, a.Target); err != nil {
			return nil, err
		}
		previous := st.lastPoint
		if st.lastPoint = &point; previous == nil || math.Hypot(previous.X-point.X, previous.Y-point.Y) > 1 {
			return nil, errMoving
		}
	} else if !e.Visible && a.Kind != session.ActionPress || state.Disabled && a.Kind != session.ActionWait {
		return nil, &actionError{CodeNotActionable, "the element " + formatLocators(a.Target) + " is hidden or disabled"}
	}
	switch a.Kind {
	case session.ActionFill:
		return func(ctx context.Context) error {
			if a.ClickCount > 0 && !state.IsNativePicker {
				if err := clickAt(ctx, tab, point, a); err != nil {
					return err
				}
			}
			return e.enterText(ctx, p.getLiveText(a), state)
		}, nil
	case session.ActionPress:
		return func(ctx context.Context) error {
			if err := e.runCommand(ctx, "focusCandidate", pagescript.Command{}); err != nil {
				return err
			}
			return pressKey(ctx, tab, a.Value)
		}, nil
	case session.ActionSelect:
		// The options may still be loading, so this is retried. It changes nothing if it fails.
		labels := slices.DeleteFunc(strings.Split(p.getLiveText(a), "\n"), func(label string) bool { return label == "" && a.Value != "" })
		p.monitor.startAction(a)
		return skipOperation, e.runCommand(ctx, "selectOptions", pagescript.Command{Labels: labels})
	case session.ActionDrag:
		dropTarget, err := p.findElement(ctx, st, tab, a.DropTarget)
		if err != nil {
			return nil, err
		}
		dropPoint, err := dropTarget.locatePointer(ctx, a.DropTarget)
		return func(ctx context.Context) error { return dragBetween(ctx, tab, point, dropPoint) }, err
	case session.ActionHover, session.ActionWait:
		return skipOperation, nil
	}
	return func(ctx context.Context) error { return clickAt(ctx, tab, point, a) }, nil
}

// getLiveText returns the text to enter. A tester may have copied a dynamic id from the page.
func (p *player) getLiveText(a *session.Action) string {
	if recorded := p.recordedActions[a.ID]; a.Secret || recorded == nil || recorded.Value != a.Value {
		return a.Value
	}
	text, _ := p.monitor.applyBindings(a.Value)
	return text
}

// listFrames returns the documents in which the action may occur.
func (p *player) listFrames(a *session.Action, tab *devtools.Tab) []*devtools.Frame {
	return p.client.ListFrames(func(f *devtools.Frame) bool { return f.Session.Tab == tab && (a.ID == 0 || f.IsMain() != a.InFrame) })
}

// findElement returns the one element that target identifies.
func (p *player) findElement(ctx context.Context, st *step, tab *devtools.Tab, target *session.Element) (*element, error) {
	s := selection{target: *target, entered: p.enteredTexts, recordedAt: st.action.At}
	if target.MatchCount > 0 {
		for _, field := range []*string{&s.target.Name, &s.target.Text, &s.target.Row} {
			var inserted []string
			*field, inserted = p.monitor.applyBindings(*field)
			s.boundText = append(s.boundText, inserted...)
		}
		s.target.Label, _ = p.monitor.applyBindings(target.Label)
		s.target.TestID, _ = p.monitor.applyBindings(target.TestID)
		s.target.Keys, s.boundKeys = p.monitor.applyBindings(target.Keys)
	}
	query := pagescript.Query{Target: &s.target, IncludeHidden: st.action.Kind == session.ActionUpload && target.Box.Width == 0}
	elements, err := p.queryFrames(ctx, st.action, tab, query)
	if err == nil && st.allowsAnyLocator && target.MatchCount > 0 && !slices.ContainsFunc(elements, func(e *element) bool { return e.Visible }) {
		query.AnyLocator = true
		if elements, err = p.queryFrames(ctx, st.action, tab, query); err == nil && len(elements) == 0 {
			query.AnyLocator = false
			elements, err = p.queryFrames(ctx, st.action, tab, query)
		}
	}
	if err != nil {
		return nil, err
	}
	var matches []pagescript.Candidate
	for _, e := range elements {
		matches = append(matches, e.Candidate)
	}
	index, reason, err := s.choose(matches)
	if err != nil {
		return nil, err
	}
	if st.note = reason; query.AnyLocator {
		st.note = "the element has changed: it matches only some of its locators"
	}
	return elements[index], nil
}

func (p *player) queryFrames(ctx context.Context, a *session.Action, tab *devtools.Tab, query pagescript.Query) (elements []*element, err error) {
	frames := p.listFrames(a, tab)
	var atRecordedRoute []*element
	for _, frame := range frames {
		candidates, err := devtools.Invoke[[]pagescript.Candidate](ctx, frame, "findCandidates", query)
		if _, isScriptError := errors.AsType[*devtools.ScriptError](err); isScriptError || err != nil && len(frames) == 1 {
			return nil, err
		}
		for i, c := range candidates {
			elements = append(elements, &element{c, frame, i})
			if a.InFrame && namer.Route(getPath(c.URL)) == namer.Route(getPath(a.URL)) {
				atRecordedRoute = append(atRecordedRoute, elements[len(elements)-1])
			}
		}
	}
	if len(atRecordedRoute) > 0 {
		return atRecordedRoute, nil
	}
	return elements, nil
}

// getPath returns rawURL without its origin.
func getPath(rawURL string) string {
	parts := strings.SplitN(rawURL, "/", 4)
	return "/" + parts[len(parts)-1]
}

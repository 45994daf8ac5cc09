// Package playback runs recorded browser actions again. The browser's traffic passes
// through a recorder, and is validated against the recording.
package playback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/page"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd/internal/browser"
	"github.com/reprise/reprise/cmd/internal/browser/devtools"
	"github.com/reprise/reprise/cmd/internal/browser/pagescript"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// attachTimeout bounds the wait for a started browser's first DevTools message.
const attachTimeout = time.Minute

// Options configure a browser replay.
type Options struct {
	// Options are those that the plan was compiled with. Binder and Timeout are required.
	replay.Options
	// ShowBrowser opens a window. By default the browser is headless.
	ShowBrowser bool
	// OnStep, if set, is called with the result of each action.
	OnStep func(replay.StepSummary)
}

// A player is one run of a scenario's actions.
type player struct {
	Options
	actions         []*session.Action
	recordedActions map[int]*session.Action
	directory       string // for the live recording and for uploads
	origins         *originRules
	monitor         *monitor
	prompts         *prompts
	client          *devtools.Client

	isPerformed  map[int]bool // by the ID of the recorded action
	enteredTexts []string     // since the login
	unechoed     []enteredText
	activeTab    *devtools.Tab
	viewports    map[*devtools.Tab]session.Size
}

// Run performs the actions of the plan's scenario, and reaches only the plan's origins. A
// failed or interrupted replay is not an error: the result reports it.
func Run(ctx context.Context, plan *replay.Plan, o Options) (*Result, error) {
	p, err := newPlayer(plan, o)
	if err != nil {
		return nil, err
	}
	defer p.monitor.codecs.Close()
	defer p.monitor.observer.Close()
	if p.directory, err = os.MkdirTemp("", "reprise-replay-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(p.directory)
	// A CA for this run only: no other program needs to trust it.
	ca, err := certs.New()
	if err != nil {
		return nil, err
	}
	o.Upstream.AllowAddress = p.origins.isAllowedAddress
	r, err := recorder.Start(filepath.Join(p.directory, "live"), recorder.Options{
		Binder: o.Binder, Proxy: proxy.Options{CA: ca, Upstream: o.Upstream},
		Ignore: func(x *session.Exchange) bool {
			if !p.origins.isAllowed(x.Origin) {
				return true
			}
			p.monitor.beginRequest(x)
			return false
		},
	})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	r.Subscribe(p.monitor.handleEvent)
	b, err := p.startBrowser(ctx, browser.Options{Proxy: r.Addr(), SPKI: ca.SPKI(), DevTools: true})
	if err != nil {
		return nil, err
	}
	report := newReporter(plan, p)
	p.performActions(ctx, report, r)
	_ = b.Close() // a browser that crashed has failed an action already
	p.client.Wait()
	if err := r.Close(); err != nil {
		return nil, err
	}
	result := report.finish(plan.Scenario())
	result.Live, err = storage.Load(r.Path())
	return result, err
}

func newPlayer(plan *replay.Plan, o Options) (*player, error) {
	sc := plan.Scenario()
	actions, variables, err := sc.RenderActions()
	if err != nil {
		return nil, err
	}
	if len(actions) == 0 {
		return nil, fmt.Errorf("%s has no browser actions; record it with 'reprise record NAME --browser URL'", plan.Name())
	}
	// The final wait validates the effects of the last input.
	if last := actions[len(actions)-1]; last.Kind != session.ActionWait || last.Target != nil {
		actions = append(actions, &session.Action{Kind: session.ActionWait, Tab: last.Tab})
	}
	recording := cmp.Or(sc.Session, &session.Session{})
	p := &player{
		Options: o, actions: actions, recordedActions: map[int]*session.Action{}, isPerformed: map[int]bool{}, viewports: map[*devtools.Tab]session.Size{},
		origins: &originRules{allowed: plan.Origins(), targets: plan.Targets(), recording: recording, excluded: map[replay.ExcludedTraffic]int{}},
	}
	for _, a := range recording.Actions {
		p.recordedActions[a.ID] = a
	}
	p.prompts = &prompts{actions: actions, origins: p.origins, handled: map[*session.Action]bool{}, challenged: map[fetch.RequestID]int{}}
	observer, err := plan.NewObserver(variables)
	if err != nil {
		return nil, err
	}
	p.monitor = &monitor{
		codecs: o.Binder.NewContext(), observer: observer, origins: p.origins, bindings: newBindings(), history: valueHistory{},
		keepGoing: o.KeepGoing, isEvaluated: map[*scenario.Step]bool{},
	}
	p.monitor.recorded = listExpectations(p.monitor.codecs, sc)
	if sc.Session != nil {
		p.monitor.replies = listReplyExpectations(sc, observer.ListExpectedMessages(), p.monitor.recorded)
	}
	return p, nil
}

func (p *player) startBrowser(ctx context.Context, o browser.Options) (*browser.Browser, error) {
	if !p.ShowBrowser {
		o.Args = []string{"--headless"}
	}
	b, err := browser.Start(ctx, o)
	if err != nil {
		return nil, err
	}
	p.client = devtools.NewClient(b.DevToolsPipe(), pagescript.BuildPlaybackScript())
	p.client.OnAttach = func(s *devtools.Session) {
		devtools.Send(s, page.SetInterceptFileChooserDialog, page.SetInterceptFileChooserDialogParams{Enabled: true})
		devtools.Send(s, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	}
	devtools.On(p.client, fetch.RequestPaused, p.origins.interceptRequest)
	devtools.On(p.client, fetch.AuthRequired, p.prompts.handleAuthentication)
	devtools.On(p.client, page.JavascriptDialogOpening, p.prompts.handleDialog)
	devtools.On(p.client, page.FileChooserOpened, p.prompts.handleFileChooser)
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	if _, err = p.client.Start(ctx); err == nil {
		devtools.Send(p.client.Browser, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allowAndName", DownloadPath: p.directory})
		_, err = devtools.Call(ctx, p.client.Browser, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	}
	if err != nil {
		return nil, b.ExplainAttachError(fmt.Errorf("attaching to the browser: %w", err))
	}
	return b, nil
}

// performActions stops at the first failure. It also stores the actions in the live recording.
func (p *player) performActions(ctx context.Context, report *reporter, live *recorder.Recorder) {
	var previousAt time.Time
	for i, a := range p.actions {
		p.prompts.startAction(i)
		st := &step{action: a, startedAt: time.Now(), recordedAt: p.findRecordedTime(i), timeout: p.Timeout}
		if a.ID != 0 && !previousAt.IsZero() {
			st.recordedPause = a.At.Sub(previousAt)
			st.timeout += 2 * min(getLoadTime(p.monitor.recorded, previousAt, a.At), p.Timeout)
		}
		previousAt = a.At
		perform, err := p.waitUntilReady(ctx, st)
		for canContinueAfter(err) {
			report.failAction(ctx, i, err)
			perform, err = p.waitUntilReady(ctx, st)
		}
		if err == nil {
			report.startAction(i, st.note)
			err = p.performAction(ctx, a, perform, live)
		}
		if err != nil {
			report.failAction(ctx, i, err)
			return
		}
	}
}

// findRecordedTime returns the point of the recording whose traffic must be complete before
// the action at index. After the last recorded action, that is all of it.
func (p *player) findRecordedTime(index int) time.Time {
	for _, a := range p.actions[index : len(p.actions)-1] {
		if a.ID != 0 {
			return a.At
		}
	}
	return time.Now().AddDate(100, 0, 0)
}

func (p *player) performAction(ctx context.Context, a *session.Action, perform operation, live *recorder.Recorder) error {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	performed := session.Action{ID: slices.Index(p.actions, a) + 1, At: time.Now(), Kind: a.Kind, Tab: a.Tab, Target: a.Target, Value: p.getLiveText(a), Secret: a.Secret}
	p.monitor.startAction(a)
	err := ignoreDetached(perform(ctx))
	if errors.Is(err, context.DeadlineExceeded) {
		return &actionError{CodeTimeout, fmt.Sprintf("the page did not respond to the action within %s", p.Timeout)}
	} else if err != nil {
		return err
	}
	if p.isPerformed[a.ID] = a.ID != 0; a.Kind == session.ActionFill {
		p.noteEnteredText(a)
	}
	return live.PutAction(&performed)
}

// activateTab brings the action's tab to the front, with the recorded viewport, since a
// page's layout depends on it.
func (p *player) activateTab(tab *devtools.Tab, current *session.Action) {
	if p.activeTab != tab {
		p.activeTab = tab
		devtools.Send(tab.Session, page.BringToFront, cdp.Empty{})
	}
	remaining := p.actions[slices.Index(p.actions, current):]
	i := slices.IndexFunc(remaining, func(a *session.Action) bool { return a.Tab == tab.Index && !a.InFrame && a.Viewport.Width > 0 })
	if i >= 0 && p.viewports[tab] != remaining[i].Viewport {
		size := remaining[i].Viewport
		p.viewports[tab] = size
		devtools.Send(tab.Session, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: int64(size.Width), Height: int64(size.Height)})
	}
}

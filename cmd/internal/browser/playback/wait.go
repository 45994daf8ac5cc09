package playback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/cmd/internal/browser/devtools"
	"github.com/reprise/reprise/cmd/internal/browser/pagescript"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/session"
)

const (
	pollInterval = 40 * time.Millisecond
	// quietPeriod is how long the traffic and the page's text must not change for the page to be ready.
	quietPeriod = 150 * time.Millisecond
	// An idle page is considered ready even if it lacks some recorded text or request. It must
	// be idle for as long as the tester paused, within these bounds.
	minIdlePeriod, maxIdlePeriod = 1500 * time.Millisecond, 5 * time.Second
	// minEnteredLength is the length from which entered text identifies something.
	minEnteredLength = 3
)

// A step is one action while it is waited for.
type step struct {
	action    *session.Action
	startedAt time.Time
	// progressAt is when the wait began or a recorded request was last repeated. The timeout
	// runs from there, so that a slow page with many requests has time to load.
	progressAt time.Time
	// recordedAt is the point of the recording whose traffic must be complete.
	recordedAt time.Time
	// recordedPause is the time between the previous action and this one in the recording.
	recordedPause time.Duration
	// timeout is Options.Timeout, extended for a page that was slow in the recording too.
	timeout time.Duration

	missingLines  []string // of the action's NewText
	missingEchoes []string // entered text that the page displayed at this point of the recording
	lines         []string // of the page, at the previous poll
	changedAt     time.Time

	allowsAnyLocator bool
	lastPoint        *session.Point
	note             string
}

// waitUntilReady polls the page until the action can be performed, and returns its operation.
func (p *player) waitUntilReady(ctx context.Context, st *step) (operation, error) {
	st.changedAt, st.progressAt, st.missingLines = st.startedAt, time.Now(), slices.Clone(st.action.NewText)
	st.missingEchoes = append(st.missingEchoes, p.takeEchoes(st.action)...)
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var lastErr error = &actionError{CodeTimeout, "the page is still loading, or a script blocks it"}
	for {
		pollCtx, cancel := context.WithTimeout(ctx, st.timeout)
		operation, isFinal, err := p.pollAction(pollCtx, st)
		cancel()
		if err == nil || isFinal || errors.Is(err, devtools.ErrClosed) {
			return operation, err
		}
		if _, isScriptError := errors.AsType[*devtools.ScriptError](err); isScriptError {
			lastErr = &actionError{CodeNotActionable, err.Error()}
		} else if _, ok := errors.AsType[*actionError](err); ok || errors.As(err, new(*trafficError)) {
			lastErr = err
		}
		if time.Since(st.progressAt) > st.timeout {
			return nil, fmt.Errorf("%w (waited %s)", lastErr, st.timeout.Round(time.Second/10))
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

var errNotReady = errors.New("the page is not ready")

// pollAction makes one attempt. isFinal is true for an error that waiting cannot resolve.
func (p *player) pollAction(ctx context.Context, st *step) (_ operation, isFinal bool, err error) {
	isSettled := p.pollPage(ctx, st)
	traffic := p.monitor.getState(st.recordedAt, p.isPerformed)
	if traffic.failure != nil {
		p.monitor.dropFailure()
		return nil, true, traffic.failure
	} else if err := p.prompts.takeError(); err != nil {
		return nil, true, err
	}
	if traffic.lastPairedAt.After(st.progressAt) {
		st.progressAt = traffic.lastPairedAt
	}
	idle := min(time.Since(st.changedAt), time.Since(traffic.lastRequestAt))
	// A page with a clock or a message stream never becomes idle.
	quiet := time.Since(traffic.lastRequestAt)
	if time.Since(st.startedAt) < minIdlePeriod {
		quiet = min(idle, time.Since(traffic.lastMessageAt))
	}
	if traffic.hasPendingRequest {
		idle, quiet = 0, 0
	}
	isReady := isSettled && len(st.missingLines) == 0 && !traffic.expectsMore && quiet >= quietPeriod
	isIdle := idle > min(max(st.recordedPause, minIdlePeriod), maxIdlePeriod) && time.Since(traffic.lastMessageAt) > minIdlePeriod
	isOverdue := time.Since(st.progressAt) > min(max(3*st.recordedPause, p.Timeout/3), st.timeout*2/3)
	switch {
	case traffic.missing != nil:
		// A valid response or reply may still follow an invalid one, until the page is idle.
		return nil, isIdle && isOverdue && errors.As(traffic.missing, new(*trafficError)), traffic.missing
	case len(st.missingEchoes) > 0:
		return nil, false, &actionError{CodeMissingText, fmt.Sprintf("the page does not show the entered text %q, as it did in the recording", st.missingEchoes[0])}
	case !isReady && !isIdle && !isOverdue:
		return nil, false, errNotReady
	}
	st.allowsAnyLocator = isOverdue
	operation, err := p.prepareAction(ctx, st)
	failure, ok := errors.AsType[*actionError](err)
	return operation, ok && failure.code == CodeAmbiguous && isIdle, err
}

// pollPage updates what st still waits for, and reports whether the action's documents
// have loaded and finished their animations.
func (p *player) pollPage(ctx context.Context, st *step) (isSettled bool) {
	tab := p.client.GetTab(st.action.Tab)
	if tab == nil || tab.IsClosed() {
		return true // prepareAction reports it
	}
	p.activateTab(tab, st.action)
	frames := p.listFrames(st.action, tab)
	isSettled = len(frames) > 0
	var lines []string
	for _, frame := range frames {
		state, err := devtools.Invoke[pagescript.PageState](ctx, frame, "getPageState", nil)
		isSettled = isSettled && err == nil && state.Loaded && !state.IsAnimating
		lines = append(lines, state.Lines...)
	}
	if !slices.Equal(lines, st.lines) {
		st.lines, st.changedAt = lines, time.Now()
	}
	if len(st.missingLines) == 0 && len(st.missingEchoes) == 0 {
		return isSettled
	}
	text := strings.ToLower(collapseSpace(strings.Join(lines, " ")))
	st.missingEchoes = slices.DeleteFunc(st.missingEchoes, func(echo string) bool { return strings.Contains(text, strings.ToLower(echo)) })
	folded := foldLine(text)
	st.missingLines = slices.DeleteFunc(st.missingLines, func(line string) bool {
		line, _ = p.monitor.applyBindings(line)
		return strings.Contains(folded, foldLine(line))
	})
	return isSettled
}

func collapseSpace(text string) string { return strings.Join(strings.Fields(text), " ") }

// foldLine reduces text to its words, without those that contain a digit.
func foldLine(text string) string {
	return strings.Join(slices.DeleteFunc(splitWords(text), valueclass.HasDigit), " ")
}

// takeEchoes returns the entered texts that the page first displayed before a, in the
// recording. The live page must display them too: this is the read after the write.
func (p *player) takeEchoes(a *session.Action) (echoes []string) {
	p.unechoed = slices.DeleteFunc(p.unechoed, func(entered enteredText) bool {
		isEchoed := slices.ContainsFunc(a.NewText, func(line string) bool { return containsToken(line, entered.recorded) })
		if isEchoed {
			echoes = append(echoes, entered.live)
		}
		return isEchoed
	})
	return echoes
}

// An enteredText is the content of a field in the recording and in this run.
type enteredText struct{ recorded, live string }

// noteEnteredText is called after a text entry has been performed.
func (p *player) noteEnteredText(a *session.Action) {
	if a.Secret {
		p.enteredTexts = nil // the account name occurs in rows that this flow did not create
		return
	}
	live := collapseSpace(p.getLiveText(a))
	if len(live) < minEnteredLength || a.Synthetic {
		return
	}
	p.enteredTexts = append(p.enteredTexts, live)
	if recorded := p.recordedActions[a.ID]; recorded != nil && len(recorded.Value) >= minEnteredLength {
		entered := enteredText{collapseSpace(recorded.Value), live}
		if p.unechoed = append(p.unechoed, entered); entered.recorded != live {
			p.monitor.bindValue(entered.recorded, live)
		}
	}
}

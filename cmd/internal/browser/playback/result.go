package playback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// The failure codes of a browser replay. docs/browser.md lists them.
const (
	CodeNotFound         replay.FailureCode = "element_not_found"
	CodeAmbiguous        replay.FailureCode = "element_ambiguous"
	CodeNotActionable    replay.FailureCode = "element_not_actionable"
	CodeMissingRequest   replay.FailureCode = "request_missing"
	CodeMissingReply     replay.FailureCode = "no_reply"
	CodeMissingText      replay.FailureCode = "text_missing"
	CodeUnexpectedDialog replay.FailureCode = "unexpected_dialog"
	CodeMismatch         replay.FailureCode = "response_mismatch"
	CodeTimeout          replay.FailureCode = "timeout"
	CodeActionFailed     replay.FailureCode = "action_failed"
)

// ActionStep is the kind of every step of a browser replay.
const ActionStep replay.StepKind = "action"

const screenshotTimeout = 10 * time.Second

type actionError struct {
	code    replay.FailureCode
	message string
}

func (e *actionError) Error() string { return e.message }

// canContinueAfter reports whether err is a failure in the traffic that does not end the run.
func canContinueAfter(err error) bool {
	e, ok := errors.AsType[*trafficError](err)
	return ok && !e.EndsRun
}

// A Result is the outcome of a browser replay.
type Result struct {
	// Summary has one step per action. Its strings contain no secrets.
	Summary *replay.Summary
	// UnevaluatedSteps names the steps whose rules or await a passing run did not evaluate, such
	// as a step that only the scenario has.
	UnevaluatedSteps []string
	// Live is the recording of this run.
	Live *session.Session
	// RecordedScreenshot and LiveScreenshot show the page at the first failure, as JPEG. Each may be empty.
	RecordedScreenshot, LiveScreenshot []byte

	// These are for the HTML report, and contain no secrets.
	StartedAt time.Time
	Origins   []string
	// Details has the entered text or the row of each action, by its step number.
	Details map[int]string
	// RecordedCaption names the action of RecordedScreenshot.
	RecordedCaption string
}

// A reporter builds the result. A step is reported when the next one starts, since its
// requests are validated while the next one waits.
type reporter struct {
	player   *player
	scrubber *redact.Scrubber
	result   Result

	current      *replay.StepSummary // not reported yet
	currentSince time.Time
}

func newReporter(plan *replay.Plan, p *player) *reporter {
	var secrets []string
	for _, a := range p.actions {
		if a.Secret {
			secrets = append(secrets, a.Value)
		}
	}
	return &reporter{
		player: p, scrubber: redact.NewScrubber(p.origins.recording, p.Binder).With(secrets...),
		result: Result{
			Summary:   &replay.Summary{Name: plan.Name(), Baseline: plan.BaselinePath(), Outcome: replay.Passed, Steps: []replay.StepSummary{}},
			StartedAt: time.Now(), Origins: plan.Origins(), Details: map[int]string{},
		},
	}
}

// scrub also masks the live counterparts of the recording's secrets.
func (r *reporter) scrub(text string) string {
	scrubber := r.scrubber.With(r.player.monitor.listLiveValues(func(recorded string) bool { return r.scrubber.Scrub(recorded) != recorded })...)
	return printable.Line(scrubber.Scrub(text))
}

func (r *reporter) startAction(index int, note string) {
	r.flushStep()
	r.current = &replay.StepSummary{Step: index + 1, Name: r.scrub(r.player.actions[index].Title()), Kind: ActionStep, Outcome: replay.Passed, Note: note}
	r.currentSince = time.Now()
	if a := r.player.actions[index]; a.Kind != session.ActionNavigate { // its title has the path, and its query may have a token
		r.result.Details[index+1] = r.scrub(a.FormatDetail())
	}
}

func (r *reporter) flushStep() {
	if r.current == nil {
		return
	}
	r.current.Millis = getMillis(r.currentSince)
	r.result.Summary.Steps = append(r.result.Summary.Steps, *r.current)
	if r.player.OnStep != nil {
		r.player.OnStep(*r.current)
	}
	r.current = nil
}

func getMillis(since time.Time) float64 { return float64(time.Since(since).Microseconds()) / 1000 }

// failAction reports an error that occurred at the action with the given index. An error in
// the traffic or a dialog is an effect of the step before, and is reported there.
func (r *reporter) failAction(ctx context.Context, index int, err error) {
	summary := r.result.Summary
	if ctx.Err() != nil {
		summary.Outcome = replay.Interrupted
		return
	}
	traffic, isTraffic := errors.AsType[*trafficError](err)
	if isTraffic && traffic.Failure == nil {
		if summary.Failure == nil {
			summary.Outcome = replay.Skipped
		}
		return
	}
	failure := r.buildFailure(err)
	isEffect := isTraffic || slices.Contains([]replay.FailureCode{CodeMissingRequest, CodeMissingReply, CodeMissingText, CodeUnexpectedDialog}, failure.Code)
	if r.current == nil || !isEffect && r.current.Step != index+1 {
		r.startAction(index, "")
	}
	failure.Step, failure.Name = r.current.Step-1, r.current.Name
	if r.current.Failure == nil {
		r.current.Outcome, r.current.Failure = replay.Failed, failure
		summary.Failed++
	}
	if summary.Failure == nil {
		summary.Outcome, summary.Failure = replay.Failed, failure
		r.captureScreenshots(ctx, index)
	}
}

func (r *reporter) buildFailure(err error) *replay.Failure {
	failure := &replay.Failure{Code: CodeActionFailed, Message: err.Error()}
	if e, ok := errors.AsType[*actionError](err); ok {
		failure.Code = e.code
	} else if e, ok := errors.AsType[*trafficError](err); ok {
		f := e.Failure
		failure = &replay.Failure{
			Code: f.Code, Cause: f.Cause, Message: f.Name + ": " + f.GetHeadline(), Path: f.Path, Reason: f.Reason, Accept: f.Accept, Source: f.Source,
			Recorded: r.scrubber.Field(f.Path, f.Recorded), Live: r.scrubber.Field(f.Path, f.Live),
		}
	}
	for _, text := range []*string{&failure.Message, &failure.Path, &failure.Recorded, &failure.Live, &failure.Reason, &failure.Accept} {
		*text = r.scrub(*text)
	}
	failure.Cause = cmp.Or(r.scrub(failure.Cause), strings.ReplaceAll(string(failure.Code), "_", " "))
	return failure
}

// captureScreenshots pairs the live page with the page as it was when the tester performed
// the action at index, or the next one that has a screenshot.
func (r *reporter) captureScreenshots(ctx context.Context, index int) {
	p := r.player
	for i, a := range p.actions[index:] {
		if a.Screenshot.Size > 0 {
			r.result.RecordedScreenshot, r.result.RecordedCaption = a.Screenshot.Data, fmt.Sprintf("step %d, %s", index+i+1, r.scrub(a.Title()))
			break
		}
	}
	tab := cmp.Or(p.client.GetTab(p.actions[index].Tab), p.activeTab)
	if open := p.client.ListOpenTabs(); (tab == nil || tab.IsClosed()) && len(open) > 0 {
		tab = open[len(open)-1]
	}
	if tab != nil {
		ctx, cancel := context.WithTimeout(ctx, screenshotTimeout)
		defer cancel()
		r.result.LiveScreenshot, _ = tab.CaptureScreenshot(ctx) // the failure is reported without it
	}
}

// finish is called after the browser and the recorder have stopped.
func (r *reporter) finish(sc *scenario.Scenario) *Result {
	r.flushStep()
	p, summary := r.player, r.result.Summary
	summary.Passed, summary.Millis = summary.Outcome == replay.Passed || summary.Outcome == replay.Skipped, getMillis(r.result.StartedAt)
	summary.Requests, summary.Messages = p.monitor.requestCount, p.monitor.messageCount
	summary.NotRun, summary.Excluded = len(p.actions)-len(summary.Steps), p.origins.listExcluded()
	for st := range sc.All() {
		if (len(st.Rules) > 0 && !p.monitor.isEvaluated[st] || st.Await != nil) && summary.Outcome == replay.Passed {
			r.result.UnevaluatedSteps = append(r.result.UnevaluatedSteps, r.scrub(st.Name))
		}
	}
	return &r.result
}

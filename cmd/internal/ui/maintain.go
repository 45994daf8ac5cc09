package ui

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/reprise/reprise/cmd/internal/browser/playback"
	"github.com/reprise/reprise/cmd/internal/suite"
	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/replay/validation"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// baselineRunCount is the number of replays from which a baseline is learned.
const baselineRunCount = 3

// describeFailure returns the first failure of a replay that did not pass.
func describeFailure(summary *replay.Summary) string {
	if failure := summary.Failure; failure != nil {
		return fmt.Sprintf("step %d, %s: %s", failure.Step+1, failure.Name, failure.Message)
	}
	return summary.Outcome.String()
}

func (r *taskRun) openBaselineLearner() (*replay.BaselineLearner, error) {
	path, err := r.server.directory.findReplaySource(r.session)
	if err != nil {
		return nil, err
	}
	options, err := r.server.completeOptions(r.call.planCall, replay.Options{})
	if err != nil {
		return nil, err
	}
	source, err := scenario.Open(path, options.Binder)
	if err != nil {
		return nil, err
	}
	return replay.NewBaselineLearner(source, options)
}

func (r *taskRun) learnBaseline(ctx context.Context) (taskResult, error) {
	learner, err := r.openBaselineLearner()
	if err != nil {
		return taskResult{}, err
	}
	path := learner.Path()
	previous, err := validation.LoadBaseline(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return taskResult{}, fmt.Errorf("%w; correct or delete the file", err)
	}
	for run := 1; run <= baselineRunCount; run++ {
		r.publishProgress("Replay %d of %d, against %s.", run, baselineRunCount, strings.Join(learner.Plan().Origins(), ", "))
		summary, err := learner.Replay(ctx, replay.Hooks{})
		if err != nil {
			return taskResult{}, err
		}
		if !summary.Passed {
			return taskResult{}, fmt.Errorf("%s was not written, because replay %d of %d failed at %s", path, run, baselineRunCount, describeFailure(summary))
		}
	}
	baseline, err := learner.Learn(previous)
	if err != nil {
		return taskResult{}, err
	}
	changes, reference := baseline.ListRecordingChanges(), "the recording"
	if previous != nil {
		changes, reference = baseline.ListChanges(previous), "the previous baseline"
	}
	result := taskResult{
		State: "done", Summary: fmt.Sprintf("%s has %s for %s.", path, printable.FormatCount(baseline.CountRules(), "rule"), printable.FormatCount(len(baseline.Steps), "step")),
		Caption: fmt.Sprintf("Accepted %s from %s", printable.FormatCount(len(changes), "change"), reference), Columns: []string{"Step", "Value", "Before", "Now"},
	}
	for _, change := range changes {
		result.Rows = append(result.Rows, []string{change.Step, change.Path, cmp.Or(change.Before, "not checked"), cmp.Or(change.After, "not checked")})
	}
	if len(changes) == 0 {
		result.Notes = []string{"Nothing differs from " + reference + "."}
	}
	return result, r.writeFile(ctx, path, atomicfile.Baseline, baseline.Marshal())
}

// resolveOwnScenario returns the path of the session's scenario, unless another's has that name.
func (r *taskRun) resolveOwnScenario() (string, error) {
	directory := r.server.directory
	path, _ := directory.resolvePath(r.session, scenarioExt) // startTask has validated the name
	if source, _ := directory.findReplaySource(r.session); source != path && directory.exists(r.session+scenarioExt) {
		return "", fmt.Errorf("%s is not for the session %s; rename the file", path, r.session)
	}
	return path, nil
}

// getSecondRecording loads the selected session, or records a run of the browser actions.
func (r *taskRun) getSecondRecording(ctx context.Context) (*session.Session, error) {
	s := r.server
	if len(r.call.Others) > 0 {
		return s.directory.loadSession(r.call.Others[0])
	}
	options, err := s.completeOptions(r.call.planCall, replay.Options{Timeout: replay.DefaultTimeout})
	if err != nil {
		return nil, err
	}
	path, _ := s.directory.resolvePath(r.session, storage.Ext) // startTask has validated the name
	plan, err := replay.Open(path, options)
	if err != nil {
		return nil, err
	}
	r.publishProgress("Repeating the browser actions against %s.", strings.Join(plan.Origins(), ", "))
	result, err := playback.Run(ctx, plan, playback.Options{Options: options})
	if err != nil {
		return nil, err
	}
	if !result.Summary.Passed {
		return nil, fmt.Errorf("the browser actions failed at %s; record the flow again, and select it as “Second recording”", describeFailure(result.Summary))
	}
	return result.Live, nil
}

func (r *taskRun) calibrateScenario(ctx context.Context) (taskResult, error) {
	path, err := r.resolveOwnScenario()
	if err != nil {
		return taskResult{}, err
	}
	first, err := r.server.directory.loadSession(r.session)
	if err != nil {
		return taskResult{}, err
	}
	second, err := r.getSecondRecording(ctx)
	if err != nil {
		return taskResult{}, err
	}
	definition := &scenario.Definition{Version: scenario.Version, Recording: r.session + storage.Ext, File: path}
	calibrated, unexplained, err := scenario.Calibrate(definition, first, second, r.server.options.Binder)
	if err != nil {
		return taskResult{}, err
	}
	content, err := calibrated.Marshal()
	if err != nil {
		return taskResult{}, err
	}
	counts := calibrated.CountValues()
	result := taskResult{
		State: "done", Summary: fmt.Sprintf("%s has %d extracted, %d generated and %d constant values.", path, counts.Extracted, counts.Generated, counts.Constant),
		Caption: "These values differ and have no source, so the client computes them or you typed them. They are sent as first recorded.", Columns: []string{"Exchange", "Value"},
	}
	if counts.Undecided > 0 {
		result.Notes = []string{fmt.Sprintf("Undecided: %d. Their candidates were equal in both recordings; a replay asks you if one changes.", counts.Undecided)}
	}
	names := map[int]string{}
	for _, x := range first.Exchanges {
		names[x.ID] = x.Name
	}
	for _, location := range unexplained {
		result.Rows = append(result.Rows, []string{fmt.Sprintf("#%d %s", location.Exchange, names[location.Exchange]), location.Path})
	}
	return result, r.writeFile(ctx, path, atomicfile.Scenario, content)
}

var labelByChangeKind = map[scenario.ChangeKind]string{
	scenario.Moved: "Edit moved", scenario.Added: "New request", scenario.Removed: "Request removed",
	scenario.Unmatched: "Edit kept as a comment", scenario.Review: "Edit to review",
}

func (r *taskRun) updateScenario(ctx context.Context) (taskResult, error) {
	s := r.server
	path, err := r.resolveOwnScenario()
	if err != nil {
		return taskResult{}, err
	}
	previousName := append(slices.Clip(r.call.Others), r.session)[0]
	if !s.directory.exists(previousName + scenarioExt) {
		return taskResult{}, fmt.Errorf("%s has no scenario, so there are no edits to move", previousName)
	}
	previousPath, _ := s.directory.resolvePath(previousName, scenarioExt) // startTask has validated both names
	recordingPath, _ := s.directory.resolvePath(r.session, storage.Ext)
	update, err := scenario.Update(previousPath, recordingPath, s.options.Binder)
	if err == nil {
		err = r.writeFile(ctx, path, atomicfile.Scenario, update.Source)
	}
	if err != nil {
		return taskResult{}, err
	}
	result := taskResult{
		State: "done", Summary: fmt.Sprintf("%s is written; %s matched.", path, printable.FormatCount(update.MatchedCount, "request")),
		Caption: "Changes", Columns: []string{"Change", "Step", "Details"},
	}
	for _, change := range update.Changes {
		result.Rows = append(result.Rows, []string{labelByChangeKind[change.Kind], change.Step, change.Note})
	}
	if update.IsUnverified {
		result.Notes = append(result.Notes, "The scenario had no lock section, so its exchange numbers were taken to be those of this recording. Check the moved edits.")
	}
	_, err = scenario.Open(path, s.options.Binder)
	if err != nil {
		result.Notes = append(result.Notes, "Correct it under Values before you replay it: "+s.directory.formatError(err))
	}
	if err != nil || update.NeedsReview() {
		result.State = "review"
	}
	return result, nil
}

func (r *taskRun) runSuite(ctx context.Context) (taskResult, error) {
	s := r.server
	options, err := s.completeOptions(r.call.planCall, replay.Options{})
	if err != nil {
		return taskResult{}, err
	}
	environment := &suite.Environment{Targets: options.Targets} // a test need not use every target
	options.Targets = nil
	var tests []suite.Test
	for _, name := range slices.Concat([]string{r.session}, r.call.Others) {
		path, _ := s.directory.findReplaySource(name) // startTask has validated name
		tests = append(tests, suite.Test{Name: name, Path: path})
	}
	result := taskResult{State: "running", Summary: "0 of " + printable.FormatCount(len(tests), "session") + " finished.", Columns: []string{"Session", "Result", "Requests ", "Time ", "Details"}}
	r.publishResult(result)
	suiteReport := suite.Run(ctx, tests, suite.Options{
		Open: func(path string) (*replay.Plan, error) { return environment.Open(path, options) },
		Done: func(test *suite.Result) {
			details := strings.Join(test.Origins, ", ")
			switch test.Status {
			case suite.Invalid:
				details = test.Failure.Message
			case suite.Failed:
				details = describeFailure(test.Summary)
			}
			result.Rows = append(result.Rows, []string{test.Name, string(test.Status), fmt.Sprint(test.Requests), printable.FormatMillis(test.Millis), s.directory.formatMessage(details)})
			result.Summary = fmt.Sprintf("%d of %s finished.", len(result.Rows), printable.FormatCount(len(tests), "session"))
			r.publishResult(result)
		},
	})
	result.State, result.Summary = "failed", fmt.Sprintf("%d of %s passed.", suiteReport.Counts[suite.Passed], printable.FormatCount(len(tests), "session"))
	if suiteReport.Passed {
		result.State = "passed"
	}
	var page bytes.Buffer
	err = suiteReport.WriteHTML(&page)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reportHTML = page.Bytes()
	return result, err
}

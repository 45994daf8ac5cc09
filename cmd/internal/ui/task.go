package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/atomicfile"
)

// A taskCall starts a task of the Maintain tab.
type taskCall struct {
	planCall
	Task   string   `json:"task"`   // baseline, calibrate, update or suite
	Others []string `json:"others"` // the other sessions that the task reads
}

// A taskResult is the progress or the outcome of a task.
type taskResult struct {
	State   string     `json:"state"` // running, passed, done, review, failed or stopped; empty without a run
	Summary string     `json:"summary"`
	Notes   []string   `json:"notes"`
	Caption string     `json:"caption"` // of the table
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

// A taskRun is one execution of a task.
type taskRun struct {
	job
	server  *Server
	call    taskCall
	perform func(*taskRun, context.Context) (taskResult, error)

	mu         sync.Mutex
	result     taskResult
	edit       *transaction // what the task wrote, or nil
	reportHTML []byte
}

func (s *Server) startTask(_ context.Context, in taskCall) (runRef, error) {
	r := &taskRun{server: s, call: in, result: taskResult{State: "running"}}
	switch in.Task {
	case "baseline":
		r.perform = (*taskRun).learnBaseline
	case "calibrate":
		r.perform = (*taskRun).calibrateScenario
	case "update":
		r.perform = (*taskRun).updateScenario
	case "suite":
		r.perform = (*taskRun).runSuite
	default:
		return runRef{}, fmt.Errorf("invalid task %q: expected baseline, calibrate, update or suite", in.Task)
	}
	for _, name := range slices.Concat([]string{in.Session}, in.Others) {
		if _, err := s.directory.resolvePath(name, scenarioExt); err != nil {
			return runRef{}, err
		}
	}
	return s.tasks.startRun(s, in.Session, r)
}

func (r *taskRun) execute(ctx context.Context) {
	result, err := r.perform(r, ctx)
	switch {
	case ctx.Err() != nil && r.edit == nil:
		result.State, result.Summary = "stopped", "No file was changed."
	case err != nil:
		result = taskResult{State: "failed", Summary: err.Error()}
	}
	r.publishResult(result)
}

// publishResult replaces what the page shows.
func (r *taskRun) publishResult(result taskResult) {
	result.Summary = r.server.directory.formatMessage(result.Summary)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result = result
}

func (r *taskRun) publishProgress(format string, args ...any) {
	r.publishResult(taskResult{State: "running", Summary: fmt.Sprintf(format, args...)})
}

// writeFile writes the output of the task as an edit that can be undone, unless ctx is done.
func (r *taskRun) writeFile(ctx context.Context, path string, kind atomicfile.Kind, content []byte) error {
	s, tx := r.server, new(transaction)
	s.editMutex.Lock()
	defer s.editMutex.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := tx.writeFile(path, kind, content); err != nil {
		return err
	}
	s.pushUndo(r.session, tx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.edit = tx
	return nil
}

func (r *taskRun) getState() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result.State
}

type taskView struct {
	taskResult
	Run         int          `json:"run"`
	History     []runSummary `json:"history"`
	Task        string       `json:"task"`
	HasReport   bool         `json:"hasReport"`
	HasBaseline bool         `json:"hasBaseline"`
	HasScenario bool         `json:"hasScenario"`
	CanUndo     bool         `json:"canUndo"`  // what the task wrote is the session's last edit
	IsUndone    bool         `json:"isUndone"` // what it wrote was reverted
}

func (s *Server) getTaskView(_ context.Context, in runRef) (taskView, error) {
	if _, err := s.directory.resolvePath(in.Session, baselineExt); err != nil {
		return taskView{}, err
	}
	var view taskView
	if r, err := s.tasks.findRun(in); err == nil {
		view = r.newView()
	}
	// These are read second, so that they include what a finished task did.
	view.History = s.tasks.summarizeRuns(in.Session)
	view.HasBaseline, view.HasScenario = s.directory.exists(in.Session+baselineExt), s.directory.exists(in.Session+scenarioExt)
	return view, nil
}

func (r *taskRun) newView() taskView {
	r.server.editMutex.Lock()
	defer r.server.editMutex.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	stack := r.server.undoStacks[r.session]
	return taskView{
		taskResult: r.result, Run: r.id, Task: r.call.Task, HasReport: r.reportHTML != nil,
		CanUndo: len(stack) > 0 && stack[len(stack)-1] == r.edit, IsUndone: r.edit != nil && r.edit.isRolledBack,
	}
}

func (s *Server) stopTask(_ context.Context, in runRef) (noContent, error) {
	r, err := s.tasks.findRun(in)
	if err == nil {
		r.cancel()
		<-r.done
	}
	return noContent{}, err
}

func (s *Server) downloadTaskReport(w http.ResponseWriter, request *http.Request) error {
	r, err := s.tasks.findRun(parseRunRef(request))
	if err != nil {
		return err
	}
	r.mu.Lock()
	report := r.reportHTML
	r.mu.Unlock()
	if report == nil {
		return errors.New("this task has no report")
	}
	setDownloadHeaders(w)
	_, err = w.Write(report)
	return abortOnError(err)
}

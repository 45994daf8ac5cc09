package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/load"
	"github.com/reprise/reprise/replay/report"
)

type loadCall struct {
	planCall
	Users      int     `json:"users"`
	Rate       float64 `json:"rate"`     // iterations per second, or 0
	Duration   float64 `json:"duration"` // seconds
	Ramp       float64 `json:"ramp"`
	Iterations int64   `json:"iterations"`
	Thresholds string  `json:"thresholds"` // comma-separated
	Static     string  `json:"static"`     // skip or browser; else as recorded
}

type loadRun struct {
	job
	test *load.Test

	mu         sync.Mutex
	progress   float64
	lastAction string
	final      *report.Report
	err        error
}

func (s *Server) startLoad(_ context.Context, in loadCall) (runRef, error) {
	static := map[string]replay.Static{"skip": replay.SkipStatic, "browser": replay.CacheStatic}[in.Static]
	plan, err := s.openPlan(in.planCall, replay.Options{Load: true, Static: static})
	if err != nil {
		return runRef{}, err
	}
	toDuration := func(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
	r := new(loadRun)
	r.test, err = load.New(load.Config{
		Scenarios:  []load.Scenario{{Plan: plan}},
		Profile:    load.Profile{Users: in.Users, Rate: in.Rate, Duration: toDuration(in.Duration), Ramp: toDuration(in.Ramp), Iterations: in.Iterations},
		Thresholds: slices.DeleteFunc(strings.Split(in.Thresholds, ","), func(t string) bool { return strings.TrimSpace(t) == "" }),
		Progress: func(now load.Snapshot) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.progress = now.Done
		},
	})
	if err != nil {
		return runRef{}, err
	}
	return s.loadTests.startRun(s, in.Session, r)
}

func (r *loadRun) execute(ctx context.Context) {
	final, err := r.test.Run(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.final, r.err = final, err
}

// controlLoad allows running iterations to finish on stop, and cancels them on abort.
func (s *Server) controlLoad(_ context.Context, in controlCall) (noContent, error) {
	r, err := s.loadTests.findRun(in.runRef)
	if err != nil {
		return noContent{}, err
	}
	action, ok := map[string]func(){"pause": r.test.Pause, "resume": r.test.Resume, "stop": r.test.Stop, "abort": r.cancel}[in.Action]
	if !ok {
		return noContent{}, fmt.Errorf("invalid action %q: expected pause, resume, stop or abort", in.Action)
	}
	action()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastAction = in.Action
	return noContent{}, nil
}

type loadView struct {
	Run      int            `json:"run"`
	History  []runSummary   `json:"history"`
	State    string         `json:"state"` // running, paused, finishing or the outcome; empty without a run
	Message  string         `json:"message"`
	Warnings []string       `json:"warnings"` // those of Report, in the terms of the page
	Progress float64        `json:"progress"`
	Report   *report.Report `json:"report,omitempty"`
}

func (r *loadRun) getState() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.err != nil:
		return replay.Failed.String()
	case r.final != nil:
		return strings.ToLower(r.final.Outcome())
	case r.lastAction == "pause":
		return "paused"
	case r.lastAction == "stop" || r.lastAction == "abort":
		return "finishing"
	}
	return "running"
}

func (r *loadRun) newView() loadView {
	view := loadView{Run: r.id, State: r.getState()}
	r.mu.Lock()
	view.Progress, view.Report = r.progress, r.final
	err := r.err
	r.mu.Unlock()
	switch {
	case err != nil:
		view.Message, view.Report = nameControls(err.Error()), nil
	case view.Report != nil:
		view.Message = nameControls(strings.Join(view.Report.Problems, " "))
	default:
		view.Report = r.test.Report()
	}
	if view.Report != nil {
		for _, warning := range view.Report.Warnings {
			view.Warnings = append(view.Warnings, nameControls(warning))
		}
	}
	return view
}

func (s *Server) getLoadView(_ context.Context, in runRef) (view loadView, _ error) {
	if r, err := s.loadTests.findRun(in); err == nil {
		view = r.newView()
	}
	view.History = s.loadTests.summarizeRuns(in.Session)
	return view, nil
}

func (s *Server) downloadLoadReport(w http.ResponseWriter, request *http.Request) error {
	r, err := s.loadTests.findRun(parseRunRef(request))
	if err != nil {
		return err
	}
	view := r.newView()
	if view.Report == nil {
		return errors.New(view.Message)
	}
	setDownloadHeaders(w)
	return abortOnError(view.Report.WriteHTML(w))
}

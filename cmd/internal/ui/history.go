package ui

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// maxRunsPerSession is the number of runs of one kind that are kept for each session.
const maxRunsPerSession = 10

// A job is a replay, load test or maintenance task, which outlives the call that started it.
type job struct {
	id      int // from 1, within its history
	session string
	started time.Time
	cancel  context.CancelFunc
	done    chan struct{}
}

func (j *job) getJob() *job { return j }

func (j *job) isRunning() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// A run is a job with results.
type run interface {
	getJob() *job
	execute(context.Context)
	getState() string
}

// A runHistory contains the runs of one kind, oldest first. At most one is running.
type runHistory[R run] struct {
	noun string // such as "load test"

	mu     sync.Mutex
	runs   []R
	lastID int
}

// A runRef selects a run of a session. Run 0 is the latest.
type runRef struct {
	sessionRef
	Run int `json:"run"`
}

type runSummary struct {
	Run     int       `json:"run"`
	Started time.Time `json:"started"`
	State   string    `json:"state"`
}

// startRun executes r in the background, unless another run of this history is running.
func (h *runHistory[R]) startRun(s *Server, session string, r R) (runRef, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if count := len(h.runs); count > 0 && h.runs[count-1].getJob().isRunning() {
		return runRef{}, fmt.Errorf("a %s of %s is running; stop it first", h.noun, h.runs[count-1].getJob().session)
	}
	h.lastID++
	ctx, cancel := context.WithCancel(s.ctx)
	j := r.getJob()
	*j = job{h.lastID, session, time.Now(), cancel, make(chan struct{})}
	if runs := h.filterRuns(session); len(runs) >= maxRunsPerSession {
		h.runs = slices.DeleteFunc(h.runs, func(other R) bool { return other.getJob() == runs[0].getJob() })
	}
	h.runs = append(h.runs, r)
	s.workers.Go(func() {
		defer close(j.done)
		defer cancel()
		r.execute(ctx)
	})
	return runRef{sessionRef{session}, j.id}, nil
}

// filterRuns requires h.mu.
func (h *runHistory[R]) filterRuns(session string) []R {
	return slices.DeleteFunc(slices.Clone(h.runs), func(r R) bool { return r.getJob().session != session })
}

func (h *runHistory[R]) listRuns(session string) []R {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.filterRuns(session)
}

func (h *runHistory[R]) findRun(ref runRef) (none R, err error) {
	for _, r := range slices.Backward(h.listRuns(ref.Session)) {
		if ref.Run == 0 || r.getJob().id == ref.Run {
			return r, nil
		}
	}
	return none, fmt.Errorf("%s has no such %s; start one", ref.Session, h.noun)
}

// summarizeRuns lists the runs of a session, newest first.
func (h *runHistory[R]) summarizeRuns(session string) (summaries []runSummary) {
	for _, r := range slices.Backward(h.listRuns(session)) {
		summaries = append(summaries, runSummary{r.getJob().id, r.getJob().started, r.getState()})
	}
	return summaries
}

func (h *runHistory[R]) isRunning(session string) bool {
	return slices.ContainsFunc(h.listRuns(session), func(r R) bool { return r.getJob().isRunning() })
}

// removeSession cancels and discards the runs of a session.
func (h *runHistory[R]) removeSession(session string) {
	for _, r := range h.listRuns(session) {
		r.getJob().cancel()
		<-r.getJob().done
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.runs = slices.DeleteFunc(h.runs, func(r R) bool { return r.getJob().session == session })
}

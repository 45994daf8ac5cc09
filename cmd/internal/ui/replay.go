package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/report"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// maxRetainedBytes limits the live bodies that a replay keeps of its passed steps.
const maxRetainedBytes = 32 << 20

// A planCall has the settings that a replay and a load test share.
type planCall struct {
	sessionRef
	Targets  string `json:"targets"` // space-separated [OLD=]NEW
	Think    string `json:"think"`
	Insecure bool   `json:"insecure"`
}

// findReplaySource returns the path of the session's scenario or, if it has none, of its recording.
// A scenario that has the session's name but not its recording is ignored.
func (d sessionDirectory) findReplaySource(name string) (string, error) {
	path, err := d.resolvePath(name, scenarioExt)
	if err != nil {
		return "", err
	}
	if definition, err := scenario.Load(path); !d.exists(name+scenarioExt) || err == nil && !refersToSession(definition.Recording, name) {
		return d.resolvePath(name, storage.Ext)
	}
	return path, nil
}

// completeOptions adds the settings of a call, and those of the workbench, to options.
func (s *Server) completeOptions(in planCall, options replay.Options) (replay.Options, error) {
	options.Binder, options.Upstream, options.Targets = s.options.Binder, s.getUpstream(in.Insecure), strings.Fields(in.Targets)
	if in.Think == "" {
		return options, nil
	}
	think, err := scenario.ParseThink(in.Think)
	options.Think = &think
	return options, err
}

func (s *Server) openPlan(in planCall, options replay.Options) (*replay.Plan, error) {
	path, err := s.directory.findReplaySource(in.Session)
	if err != nil {
		return nil, err
	}
	if options, err = s.completeOptions(in, options); err != nil {
		return nil, err
	}
	return replay.Open(path, options)
}

// stepEntities are the request and the two responses of one executed step. Each may be nil.
type stepEntities struct{ request, recorded, live *codecs.Entity }

type replayRun struct {
	job
	plan *replay.Plan
	gate stepGate
	// question is set while the replay waits for an answer.
	question atomic.Pointer[question]

	// These belong to the goroutine that replays.
	pendingEntities map[int]stepEntities // by plan index, until the step is reported
	retainedBytes   int
	questionCount   int

	mu       sync.Mutex
	steps    []replay.StepSummary
	entities []stepEntities // parallel to steps
	summary  *replay.Summary
	err      error
}

type replayCall struct {
	planCall
	KeepGoing bool `json:"keepGoing"`
	Paused    bool `json:"paused"` // before the first step
}

func (s *Server) startReplay(_ context.Context, in replayCall) (runRef, error) {
	plan, err := s.openPlan(in.planCall, replay.Options{KeepGoing: in.KeepGoing, Interactive: true})
	if err != nil {
		return runRef{}, err
	}
	r := &replayRun{plan: plan, pendingEntities: map[int]stepEntities{}}
	if in.Paused {
		r.gate.pause("")
	}
	return s.replays.startRun(s, in.Session, r)
}

func (r *replayRun) execute(ctx context.Context) {
	summary, err := r.plan.Once(ctx, replay.Hooks{
		Before: func(ctx context.Context, _ int) { r.gate.waitForPermit(ctx) },
		Pause: func(ctx context.Context, failure *replay.Failure) bool {
			r.gate.pause(failure.Message)
			return r.gate.waitForPermit(ctx)
		},
		Ask:     r.awaitAnswer,
		Inspect: r.retainEntities,
		Step:    r.addStep,
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.summary, r.err = summary, err
}

func (r *replayRun) retainEntities(step int, request, recorded, live *codecs.Entity) {
	size := 0
	for _, entity := range []*codecs.Entity{request, live} {
		if entity != nil {
			size += len(entity.Body)
		}
	}
	if r.retainedBytes+size <= maxRetainedBytes {
		r.retainedBytes += size
		r.pendingEntities[step] = stepEntities{cloneEntity(request), recorded, cloneEntity(live)}
	}
}

func (r *replayRun) addStep(result *replay.Result) {
	entities, step := r.pendingEntities[result.Step], r.plan.Describe(result)
	delete(r.pendingEntities, result.Step)
	if failure := step.Failure; failure != nil {
		if entities == (stepEntities{}) {
			entities = stepEntities{failure.Request, failure.RecordedEntity, failure.LiveEntity}
		}
		step.Failure = new(*failure)
		step.Failure.Message = nameControls(failure.Message)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps, r.entities = append(r.steps, step), append(r.entities, entities)
}

// A stepGate suspends a replay before each send.
type stepGate struct {
	mu          sync.Mutex
	isPaused    bool
	cause       string // the message of the rule that paused the replay
	permitCount int    // the sends that are allowed while paused
	changed     chan struct{}
}

func (g *stepGate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

func (g *stepGate) pause(cause string) {
	g.update(func() { g.isPaused, g.cause, g.permitCount = true, cause, 0 })
}

func (g *stepGate) resume() { g.update(func() { g.isPaused, g.cause = false, "" }) }

// addPermit allows one more send. Permits accumulate, so none is lost during think time.
func (g *stepGate) addPermit() { g.update(func() { g.permitCount, g.cause = g.permitCount+1, "" }) }

// waitForPermit returns false if ctx is done first.
func (g *stepGate) waitForPermit(ctx context.Context) bool {
	for ctx.Err() == nil {
		g.mu.Lock()
		if !g.isPaused || g.permitCount > 0 {
			g.permitCount = max(0, g.permitCount-1)
			g.mu.Unlock()
			return true
		}
		changed := make(chan struct{})
		g.changed = changed
		g.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

type controlCall struct {
	runRef
	Action string `json:"action"`
}

func (s *Server) controlReplay(_ context.Context, in controlCall) (noContent, error) {
	r, err := s.replays.findRun(in.runRef)
	if err != nil {
		return noContent{}, err
	}
	switch in.Action {
	case "pause":
		r.gate.pause("")
	case "resume":
		r.gate.resume()
	case "step":
		r.gate.addPermit()
	case "stop":
		r.cancel()
		<-r.done
	default:
		err = fmt.Errorf("invalid action %q: expected pause, resume, step or stop", in.Action)
	}
	return noContent{}, err
}

type replayViewCall struct {
	runRef
	// The page already has KnownSteps steps of the run KnownRun.
	KnownRun   int `json:"knownRun"`
	KnownSteps int `json:"knownSteps"`
}

type replayView struct {
	Run       int                      `json:"run"`
	History   []runSummary             `json:"history"`
	State     string                   `json:"state"` // running, paused, waiting or the outcome; empty without a run
	Message   string                   `json:"message"`
	Question  *question                `json:"question,omitempty"` // if the state is waiting
	StepCount int                      `json:"stepCount"`          // of the plan
	Origins   []string                 `json:"origins"`
	Steps     []replay.StepSummary     `json:"steps"` // those that the page lacks
	Excluded  []replay.ExcludedTraffic `json:"excluded"`
	Millis    float64                  `json:"ms"`
}

func (r *replayRun) getState() string { return r.newView(-1).State }

// newView includes the steps from firstStep on, or none if that is negative.
func (r *replayRun) newView(firstStep int) replayView {
	view := replayView{Run: r.id, State: "running", StepCount: len(r.plan.Steps()), Origins: r.plan.Origins(), Excluded: r.plan.Excluded()}
	r.gate.mu.Lock()
	if r.gate.isPaused {
		view.State, view.Message = "paused", r.gate.cause
	}
	r.gate.mu.Unlock()
	if view.Question = r.question.Load(); view.Question != nil {
		view.State = "waiting"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if firstStep >= 0 {
		view.Steps = slices.Clone(r.steps[min(firstStep, len(r.steps)):])
	}
	if r.err != nil {
		view.State, view.Message = replay.Failed.String(), r.err.Error()
	} else if r.summary != nil {
		view.State, view.Message, view.Millis = r.summary.Outcome.String(), "", r.summary.Millis
		if failure := r.summary.Failure; failure != nil {
			view.Message = failure.Name + ": " + failure.Message
		}
	}
	view.Message = nameControls(view.Message)
	return view
}

func (s *Server) getReplayView(_ context.Context, in replayViewCall) (view replayView, _ error) {
	if r, err := s.replays.findRun(in.runRef); err == nil {
		if r.id != in.KnownRun {
			in.KnownSteps = 0
		}
		view = r.newView(max(in.KnownSteps, 0))
	}
	view.History = s.replays.summarizeRuns(in.Session)
	return view, nil
}

func parseRunRef(request *http.Request) runRef {
	id, _ := strconv.Atoi(request.URL.Query().Get("run")) // 0 selects the latest run
	return runRef{sessionRef{request.URL.Query().Get("session")}, id}
}

func (s *Server) downloadReplayReport(w http.ResponseWriter, request *http.Request) error {
	r, err := s.replays.findRun(parseRunRef(request))
	if err != nil {
		return err
	}
	r.mu.Lock()
	summary := r.summary
	r.mu.Unlock()
	if summary == nil {
		return errors.New("the replay has not finished")
	}
	setDownloadHeaders(w)
	return abortOnError(report.WriteReplayHTML(w, r.plan, summary))
}

type replayStepCall struct {
	runRef
	Index int `json:"index"` // among the executed steps
}

type replayStepView struct {
	Request  *part `json:"request,omitempty"`
	Recorded *part `json:"recorded,omitempty"`
	Live     *part `json:"live,omitempty"`
}

func (s *Server) getReplayStep(_ context.Context, in replayStepCall) (replayStepView, error) {
	r, err := s.replays.findRun(in.runRef)
	if err != nil {
		return replayStepView{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if in.Index < 0 || in.Index >= len(r.entities) {
		return replayStepView{}, fmt.Errorf("invalid step index %d: the replay has executed %d steps", in.Index, len(r.entities))
	}
	entities, ctx := r.entities[in.Index], s.options.Binder.NewContext()
	defer ctx.Close()
	return replayStepView{newPart(ctx, entities.request, nil), newPart(ctx, entities.recorded, nil), newPart(ctx, entities.live, nil)}, nil
}

// cloneEntity copies an entity that is only valid during a hook.
func cloneEntity(entity *codecs.Entity) *codecs.Entity {
	if entity == nil {
		return nil
	}
	clone := &codecs.Entity{
		Kind: entity.Kind, From: entity.From, Type: entity.Type, Channel: entity.Channel, Status: entity.Status,
		Origin: strings.Clone(entity.Origin), Method: strings.Clone(entity.Method), Target: strings.Clone(entity.Target), Body: slices.Clone(entity.Body),
	}
	for target, source := range map[*session.Header]session.Header{&clone.Header: entity.Header, &clone.Trailer: entity.Trailer, &clone.Handshake: entity.Handshake} {
		for _, header := range source {
			*target = append(*target, session.Field{Name: strings.Clone(header.Name), Value: strings.Clone(header.Value)})
		}
	}
	return clone
}

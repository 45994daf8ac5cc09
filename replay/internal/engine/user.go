package engine

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/datafeed"
	"github.com/reprise/reprise/replay/internal/transport"
)

// MaxWhile limits the consecutive executions of a step or group that has a while and no repeat.
const MaxWhile = 1000

// A User is one virtual user. Its cookies, variables, data row, codec contexts and connections
// persist between iterations. It is not safe for concurrent use.
type User struct {
	plan           *compile.Plan
	run            *Run
	hooks          Hooks
	number         int
	iterationCount int
	isInitialized  bool // the per-user variables are set

	env     lang.Env
	cookies cookieJar
	cache   map[uint64]cacheEntry
	client  transport.Client
	codecs  *codecs.Context // for requests and responses; each channel has its own
	buffers *requestBuffers
	timer   *time.Timer

	ctx           context.Context
	stopWatching  func() bool
	interruptDone chan struct{} // closed once the cancellation of ctx has closed the connections
	backgroundState
	validationState
	bindingState
	credentialState
	sessionState

	// The state of the current iteration.
	iteration       Iteration
	flow            controlFlow
	block           *compile.Block
	group           GroupResult
	result          Result
	explainedValues []Value
	jobPollState
	retryState
	canRestart bool // it began with cookies and has sent no unsafe request
}

// A controlFlow is how many of the remaining steps are skipped. A greater value takes precedence.
type controlFlow uint8

const (
	proceed controlFlow = iota
	nextGroup
	endIteration
	restartIteration // with an empty cookie jar
	stopUser
	terminateTest
	interrupted
)

// Iterate executes the plan once. It returns promptly when ctx is done. Passing the same ctx to
// every call avoids allocations.
func (u *User) Iterate(ctx context.Context) Iteration {
	u.watchContext(ctx)
	u.iteration, u.flow = Iteration{Start: time.Now()}, proceed
	if ctx.Err() != nil {
		u.flow = interrupted
	} else if u.beginIteration() {
		u.runIteration()
		if u.flow == restartIteration {
			u.restartWithoutCookies()
		}
		u.schedulePacing()
	}
	u.releaseBuffers()
	u.client.StopWorkers()
	iteration := &u.iteration
	iteration.Duration, iteration.Stop = time.Since(iteration.Start), iteration.Stop || u.flow >= stopUser
	iteration.EndsTest = u.flow == terminateTest
	switch {
	case iteration.Failure != nil:
		iteration.Outcome, u.isSessionStale = Failed, true
	case u.flow == interrupted:
		iteration.Outcome = Interrupted
	case u.flow != proceed && iteration.Outcome != Exhausted:
		iteration.Outcome = Skipped
	}
	return *iteration
}

// requestRestart restarts the iteration with an empty cookie jar if it began with cookies and
// has sent no unsafe request.
func (u *User) requestRestart() {
	if u.canRestart {
		u.flow = max(u.flow, restartIteration)
	}
}

func (u *User) restartWithoutCookies() {
	u.cookies.clearAll()
	u.flow, u.canRestart = proceed, false
	u.resetValidation()
	u.runIteration()
	if u.iteration.Failure == nil && u.flow == proceed {
		u.run.clearCookiesEachIteration.Store(true)
	}
}

// watchContext makes the cancellation of ctx close the user's connections.
func (u *User) watchContext(ctx context.Context) {
	if u.ctx != nil && u.ctx.Done() == ctx.Done() {
		u.ctx = ctx
		return
	}
	if u.stopWatching != nil && !u.stopWatching() {
		<-u.interruptDone
		u.client.Reset()
	}
	done := make(chan struct{})
	u.ctx, u.interruptDone, u.stopWatching = ctx, done, context.AfterFunc(ctx, func() {
		u.client.Interrupt()
		close(done)
	})
}

// beginIteration sets the variables of an iteration, and reports whether it can run.
func (u *User) beginIteration() bool {
	plan := u.plan
	var digits [20]byte
	u.env.Set(plan.UserSlot, strconv.AppendInt(digits[:0], int64(u.number+1), 10))
	u.env.Set(plan.IterationSlot, strconv.AppendInt(digits[:0], int64(u.iterationCount+1), 10))
	err := u.run.feed.Fill(&u.env, u.number)
	if errors.Is(err, datafeed.ErrExhausted) {
		u.iteration.Outcome, u.iteration.Stop = Exhausted, true
		return false
	}
	u.iterationCount++
	if err == nil && !u.isInitialized {
		err = u.initializeVariables()
	}
	u.isInitialized = err == nil
	if err != nil {
		u.failUnsentStep(plan.Steps[0], u.newRenderFailure(plan.Steps[0], err))
		u.flow = stopUser
		return false
	}
	u.cookies.removeExpired(u.iteration.Start)
	u.canRestart, u.retryState = false, retryState{}
	needsLogin := u.discardInvalidSession()
	u.resetValidation()
	if needsLogin {
		u.logIn()
		if u.flow == proceed {
			u.iteration.Start, u.iteration.ThinkTime = time.Now(), 0 // the login is not part of the iteration
		}
	}
	return true
}

func (u *User) initializeVariables() error {
	for name, r := range u.run.receivers {
		if slot, isUsed := u.plan.Scope.Lookup("receivers." + name); isUsed && r.address != "" {
			u.env.SetString(slot, r.address)
		}
	}
	u.importVariables(u.run.setupValues)
	u.importVariables(u.inherited)
	return u.assignVariables(u.plan.Variables)
}

// assignVariables renders the assignments. One that depends on an unset optional value remains unset.
func (u *User) assignVariables(assignments []compile.Assignment) error {
	for _, assignment := range assignments {
		err := u.env.Let(assignment.Slot, assignment.Template)
		if err == nil {
			u.explainVariable(assignment.Slot)
		} else if unset, isUnset := errors.AsType[*lang.UnsetError](err); !isUnset || !unset.Optional {
			return err
		}
	}
	return nil
}

func (u *User) runIteration() {
	u.runPhase(compile.IterationPhase)
	u.closeBackgroundCalls(keepPersistent)
	u.isFirstOfSession = false
}

func (u *User) runPhase(phase compile.Phase) {
	plan := &u.plan.Phases[phase]
	for i, block := range plan.Blocks {
		u.block = block
		first := block.Steps[0]
		u.awaitDependencies(first.Dependencies)
		isEnabled := u.evaluateCondition(first, block.If)
		for count, runAgain := 1, isEnabled; runAgain; count++ {
			u.runBlock(block, plan.GetDependenciesAfter(i))
			runAgain = u.shouldRepeat(first, &block.Control, count)
		}
		if u.flow > nextGroup {
			break
		}
		u.block = nil
		if !isEnabled || u.flow == nextGroup {
			// Later steps rely on the dependencies of the skipped ones.
			u.flow = proceed
			for _, step := range block.Steps {
				u.awaitDependencies(step.Dependencies)
			}
		}
	}
	u.awaitDependencies(plan.FinalDependencies)
}

// runBlock executes a block once. The wait for trailing counts toward the group's duration.
func (u *User) runBlock(block *compile.Block, trailing []compile.Dependency) {
	u.group = GroupResult{Group: block.Group}
	for _, step := range block.Steps {
		u.awaitDependencies(step.Dependencies)
		if u.flow != proceed {
			break
		}
		if !u.evaluateCondition(step, step.If) {
			u.skipStep(step, "its condition is false")
			continue
		}
		for count, runAgain := 1, true; runAgain; count++ {
			u.runStep(step, count > 1)
			runAgain = u.shouldRepeat(step, &step.Control, count)
		}
	}
	if block.Group < 0 || u.group.Start.IsZero() {
		return
	}
	u.awaitDependencies(trailing)
	if u.hooks.Group != nil && u.flow != restartIteration && u.flow != interrupted {
		u.group.Duration += time.Since(u.group.Start)
		u.hooks.Group(&u.group)
	}
}

// evaluateCondition reports whether the user proceeds and condition is nil or true. An evaluation error fails step.
func (u *User) evaluateCondition(step *compile.Step, condition *lang.Expr) bool {
	if condition == nil || u.flow != proceed {
		return u.flow == proceed
	}
	isTrue, err := condition.Bool(&u.env)
	if err != nil {
		u.failUnsentStep(step, u.newRenderFailure(step, err))
	}
	return isTrue
}

// shouldRepeat reports whether a step or block that has run count times runs again.
func (u *User) shouldRepeat(step *compile.Step, control *compile.Control, count int) bool {
	switch {
	case control.While == nil:
		return count < control.Repeat && u.flow == proceed
	case count == control.Repeat || !u.evaluateCondition(step, control.While):
		return false
	case control.Repeat == 0 && count == MaxWhile:
		u.failUnsentStep(step, u.newFailure(step, CodeLoopLimit, fmt.Sprintf("the while condition is still true after %d executions; set repeat to raise the limit", count)))
		return false
	}
	return true
}

func (u *User) runStep(step *compile.Step, isRepetition bool) {
	if step.Think != nil && !u.isRenewing {
		u.waitThinkTime(step.Think.Pause(step.RecordedPause))
	}
	if u.hooks.Before != nil && step.IsOutgoing() && u.flow == proceed {
		u.hooks.Before(u.ctx, u.getReportedIndex(step))
	}
	if u.ctx.Err() != nil {
		u.flow = interrupted
	}
	u.drainEvents()
	if u.flow != proceed {
		return
	}
	if u.group.Group >= 0 && u.group.Start.IsZero() {
		u.group.Start = time.Now()
	}
	u.dispatchStep(step, isRepetition)
	u.retryQueuedSteps()
}

func (u *User) dispatchStep(step *compile.Step, isRepetition bool) {
	switch {
	case step.Kind == compile.Receive:
		u.runReceiveStep(step, isRepetition)
	case step.Kind == compile.Send:
		u.runSendStep(step)
	case step.IsPoll():
		u.runPollStep(step)
	case step.IsFinalJobPoll():
		u.pollUntilComplete(step)
	default:
		u.runRequestStep(step)
	}
}

func (u *User) waitThinkTime(duration time.Duration) {
	if duration <= 0 {
		return
	}
	if !u.plan.ReadsPreviousStep {
		u.releaseBuffers()
	}
	u.client.StopWorkers()
	start := time.Now()
	u.sleepUntil(start.Add(duration))
	elapsed := time.Since(start)
	u.iteration.ThinkTime += elapsed
	if !u.group.Start.IsZero() {
		u.group.Duration -= elapsed
	}
}

// Reset discards the user's session, cookies, cache, variables and connections, without a logout.
func (u *User) Reset() {
	u.flow = interrupted // the calls end without a result
	u.closeBackgroundCalls(closeAll)
	u.sessionState = sessionState{}
	u.cookies.clearAll()
	u.env.Clear()
	u.codecs.Close()
	u.client.Reset()
	u.cache, u.isInitialized, u.credentialState = nil, false, credentialState{}
}

// Close logs the user out, unless the context of its last iteration is done, and releases its connections.
func (u *User) Close() {
	if u.ctx != nil {
		_ = u.Logout(u.ctx) // the Step hook has reported a failure
	}
	if u.stopWatching != nil {
		u.stopWatching()
	}
	u.Reset()
}

package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/jar"
)

// variableValues transfers variables, by name, between a plan and its life-cycle files.
type variableValues map[string]string

// sessionState is the progress of one user through its life cycle.
type sessionState struct {
	inherited        variableValues // set before the user's own variables
	loggedInAt       time.Time      // zero before the first login and after the logout
	isSessionStale   bool           // a failure has left the server-side session in an unknown state
	isFirstOfSession bool           // the login directly preceded the current iteration
	isRenewing       bool           // the login is being repeated within an iteration
	nextStartAt      time.Time      // the earliest start of the next iteration under pacing
	child            *User          // runs a life-cycle file at present
}

// Setup runs the plan's setup file, if it has one, and returns its result. It must be called
// before any user iterates. Every user inherits the variables that it sets.
func (r *Run) Setup(ctx context.Context, hooks Hooks) Iteration {
	var iteration Iteration
	if r.plan.Setup != nil {
		user := r.newChildUser(r.plan.Setup, 0, hooks, nil)
		defer user.Close()
		iteration = user.Iterate(ctx)
		r.setupValues = user.exportVariables()
	}
	r.needsTeardown = r.plan.Teardown != nil && iteration.Failure == nil && iteration.Outcome != Interrupted
	return iteration
}

// Teardown runs the plan's teardown file once, if the setup passed, and returns its first failure.
// It also runs if ctx is done, so that an interrupted test cleans up.
func (r *Run) Teardown(ctx context.Context, hooks Hooks) *Failure {
	if !r.needsTeardown {
		return nil
	}
	r.needsTeardown = false
	user := r.newChildUser(r.plan.Teardown, 0, hooks, r.setupValues)
	defer user.Close()
	return user.Iterate(context.WithoutCancel(ctx)).Failure
}

func (r *Run) newChildUser(plan *compile.Plan, number int, hooks Hooks, inherited variableValues) *User {
	hooks.Group = nil // only the groups of the main plan are reported
	user := r.children[plan].NewUser(number, hooks)
	user.inherited = inherited
	return user
}

// exportVariables returns the variables that are set, without data columns and counters.
func (u *User) exportVariables() variableValues {
	values := variableValues{}
	for slot := range lang.Slot(u.plan.Scope.Len()) {
		name := u.plan.Scope.Name(slot)
		if value, isSet := u.env.Get(slot); isSet && slot != u.plan.UserSlot && slot != u.plan.IterationSlot && !strings.Contains(name, ".") {
			values[name] = string(value)
		}
	}
	return values
}

func (u *User) importVariables(values variableValues) {
	for name, value := range values {
		if slot, isUsed := u.plan.Scope.Lookup(name); isUsed {
			u.env.SetString(slot, value)
		}
	}
}

// runChild runs a login or logout file for this user, and adopts its outcome and its variables.
func (u *User) runChild(plan *compile.Plan) {
	child := u.run.newChildUser(plan, u.number, u.hooks, u.exportVariables())
	defer child.Close()
	child.hasLoggedIn, child.isRenewing = u.hasLoggedIn, u.isRenewing
	child.cookies.mirrors = append(slices.Clip(u.cookies.mirrors), u.cookies.jars)
	if plan == u.plan.Logout {
		child.cookies.jars[0], u.cookies.jars[0], child.cookies.mirrors = u.cookies.jars[0], jar.Jar{}, nil
	}
	u.child = child
	iteration := child.Iterate(u.ctx)
	u.child, u.hasLoggedIn = nil, child.hasLoggedIn
	u.importVariables(child.exportVariables())
	u.iteration.Stop = u.iteration.Stop || iteration.Stop
	u.iteration.ThinkTime += iteration.ThinkTime
	if iteration.Failure != nil && u.iteration.Failure == nil {
		u.iteration.Failure = iteration.Failure
	}
	u.flow = max(u.flow, child.flow)
	if iteration.Outcome == Exhausted {
		u.iteration.Outcome = Exhausted
	}
	if iteration.Failure != nil || iteration.Outcome == Exhausted {
		u.flow = max(u.flow, endIteration)
	}
}

// discardInvalidSession clears the session if the iteration cannot continue it, and reports whether
// the user must log in.
func (u *User) discardInvalidSession() (needsLogin bool) {
	plan := u.plan
	isStale := u.isSessionStale
	u.isSessionStale = false
	if !plan.HasLogin() {
		if isStale && !plan.KeepsCookies || u.run.clearCookiesEachIteration.Load() {
			u.cookies.clearAll()
		}
		u.loggedInAt = u.iteration.Start
		u.canRestart = !plan.KeepsCookies && !plan.IsLifecycleFile() && !u.cookies.isEmpty()
		return false
	}
	lifetime := time.Duration(plan.Scenario.SessionLifetime)
	isExpired := lifetime > 0 && u.iteration.Start.Sub(u.loggedInAt) >= lifetime
	if !u.loggedInAt.IsZero() && !isStale && !isExpired {
		u.drainEvents()
		if !u.hasLostPersistentStream() {
			return false
		}
	}
	u.closeBackgroundCalls(closeAll)
	u.cookies.clearAll()
	return true
}

func (u *User) hasLostPersistentStream() bool {
	return slices.ContainsFunc(u.plan.Channels, func(channel *compile.Channel) bool {
		c := u.channels[channel.Index].call
		return channel.IsPersistent && !channel.IsPolled && c != nil && c.isEnded
	})
}

func (u *User) logIn() {
	u.loggedInAt = time.Time{}
	start := time.Now()
	if u.plan.Login != nil {
		u.runChild(u.plan.Login)
	}
	u.runPhase(compile.LoginPhase)
	u.awaitPendingRequests()
	if u.flow == proceed {
		u.loggedInAt, u.isFirstOfSession = start, !u.isRenewing
	}
}

// renewSession repeats the login within an iteration. The login starts without cookies, as it did
// in the recording, and the cookies that it receives are merged into those of the iteration.
func (u *User) renewSession() {
	group, block, jars := u.group, u.block, u.cookies.jars
	u.cookies.jars, u.cookies.mirrors, u.isRenewing = make([]jar.Jar, len(jars)), [][]jar.Jar{jars}, true
	u.logIn()
	u.cookies.jars, u.cookies.mirrors, u.isRenewing = jars, nil, false
	u.group, u.block = group, block
}

// isSessionExpired reports whether live rejects the credentials of a session that can be renewed.
// In a single replay the session is seconds old, so its loss is a failure.
func (u *User) isSessionExpired(step *compile.Step, live *codecs.Entity) bool {
	plan := u.plan
	if !plan.HasLogin() || step.Phase == compile.LoginPhase || !step.Source.IsValidated() || !plan.Options.Load && u.iterationCount <= 1 {
		return false
	}
	recorded := step.Recorded.Response
	if streams.IsAccessDenied(live.Status) {
		return (recorded == nil || recorded.Status != live.Status) && !slices.Contains(step.Source.Statuses, live.Status)
	}
	return plan.IsLoginRedirect(live.Status, live.Header) && (recorded == nil || !plan.IsLoginRedirect(recorded.Status, recorded.Header))
}

// Logout runs the logout steps and the logout file, if the user has a session, and returns their first failure.
func (u *User) Logout(ctx context.Context) *Failure {
	if u.loggedInAt.IsZero() || ctx.Err() != nil {
		return nil
	}
	u.watchContext(ctx)
	u.iteration, u.flow, u.canRestart, u.retryState = Iteration{Start: time.Now()}, proceed, false, retryState{}
	u.runPhase(compile.LogoutPhase)
	u.closeBackgroundCalls(closeAll)
	if u.plan.Logout != nil && u.flow != interrupted {
		u.runChild(u.plan.Logout)
	}
	u.releaseBuffers()
	u.loggedInAt = time.Time{}
	return u.iteration.Failure
}

func (u *User) schedulePacing() {
	if pacing := u.plan.Scenario.Pacing; pacing != nil {
		u.nextStartAt = u.iteration.Start.Add(pacing.Pause(0))
	}
}

// AwaitPacing waits until the scenario's pacing allows the next iteration, or ctx is done. Streams
// that remain open between iterations are served meanwhile.
func (u *User) AwaitPacing(ctx context.Context) {
	if u.nextStartAt.IsZero() {
		return
	}
	iterationContext := u.ctx
	u.ctx = ctx
	for ctx.Err() == nil && time.Now().Before(u.nextStartAt) {
		u.flow = proceed
		u.sleepUntil(u.nextStartAt)
		u.isSessionStale = u.isSessionStale || u.flow != proceed
	}
	u.ctx = iterationContext
}

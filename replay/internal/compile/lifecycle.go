package compile

import (
	"cmp"
	"errors"
	"net/url"
	"slices"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// Phase is the part of a virtual user's life cycle in which a step runs.
type Phase uint8

// The phases, in execution order.
const (
	LoginPhase Phase = iota
	IterationPhase
	LogoutPhase
	phaseCount
)

// A PhasePlan contains the steps of one phase.
type PhasePlan struct {
	Blocks []*Block
	// FinalDependencies are what the end of the phase waits for.
	FinalDependencies []Dependency
}

// Lifecycle is the part of a plan that runs outside the iterations.
type Lifecycle struct {
	Phases [phaseCount]PhasePlan
	// The plans of the life-cycle files. Each may be nil.
	Setup, Login, Logout, Teardown *Plan
	// AllSteps contains Plan.Steps, followed by the steps of those plans.
	AllSteps []*Step
	// IndexOffset is the index of this plan's first step in the AllSteps of the plan that refers to it.
	IndexOffset int
	// LoginPaths are the paths of the login requests and of the pages with their forms.
	LoginPaths []string
	// KeepsCookies is set if a step that sets cookies does not run in every iteration.
	KeepsCookies bool
}

// HasLogin reports whether a virtual user logs in before its first iteration.
func (l *Lifecycle) HasLogin() bool { return l.Login != nil || len(l.Phases[LoginPhase].Blocks) > 0 }

// IsLifecycleFile reports whether the plan is the setup, login, logout or teardown of another.
func (l *Lifecycle) IsLifecycleFile() bool { return l.IndexOffset > 0 }

// ListLifecyclePlans returns the plans of the life-cycle files, in execution order.
func (l *Lifecycle) ListLifecyclePlans() []*Plan {
	return slices.DeleteFunc([]*Plan{l.Setup, l.Login, l.Logout, l.Teardown}, func(plan *Plan) bool { return plan == nil })
}

// IsLoginRedirect reports whether a response with these headers redirects to the login.
func (l *Lifecycle) IsLoginRedirect(status int, header session.Header) bool {
	if status/100 != 3 {
		return false
	}
	location, err := url.Parse(header.Get("Location"))
	return err == nil && slices.Contains(l.LoginPaths, location.EscapedPath())
}

// phaseBoundaries are indexes in compiler.sequence.
type phaseBoundaries struct {
	loginEnd    int
	logoutStart int
	hasLogout   bool
	position    scenario.Pos // of the last phase key
}

// markPhase records the boundary that a step or group sets. Its steps begin at index first of the sequence.
func (c *compiler) markPhase(source *scenario.Step, first int) {
	boundaries := &c.boundaries
	switch {
	case source.Phase == scenario.Login:
		boundaries.loginEnd = len(c.sequence)
	case source.Phase == scenario.Logout && (!boundaries.hasLogout || first < boundaries.logoutStart):
		boundaries.logoutStart, boundaries.hasLogout = first, true
	default:
		return
	}
	boundaries.position = source.KeyPos("phase")
}

// assignPhases sets the phase of every step.
func (c *compiler) assignPhases() {
	loginEnd, logoutStart := c.boundaries.loginEnd, len(c.sequence)
	if c.boundaries.hasLogout {
		logoutStart = c.boundaries.logoutStart
	}
	if loginEnd >= logoutStart {
		c.recordError(c.boundaries.position, errors.New("no step is left for the iterations: phase login includes all earlier steps, and phase logout all later ones"))
		return
	}
	// The login includes what the client did not initiate: replies, resources and redirects.
	for loginEnd > 0 && loginEnd < logoutStart-1 {
		next := c.sequence[loginEnd]
		if next.IsOutgoing() && !next.Static && !next.isRedirectTargetOf(c.sequence[loginEnd-1]) {
			break
		}
		loginEnd++
	}
	for i, step := range c.sequence {
		switch {
		case i < loginEnd:
			step.Phase = LoginPhase
		case i < logoutStart:
			step.Phase = IterationPhase
		default:
			step.Phase = LogoutPhase
		}
		response := step.Recorded.Response
		setsCookies := step.IsManual() || response != nil && response.Header.Get("Set-Cookie") != ""
		c.KeepsCookies = c.KeepsCookies || setsCookies && (c.readsIterationNumber(step.If) || c.readsIterationNumber(step.Block.If))
	}
	c.LoginPaths = listLoginPaths(c.sequence[:loginEnd])
}

func (c *compiler) readsIterationNumber(condition *lang.Expr) bool {
	return condition != nil && slices.Contains(condition.Uses(), c.IterationSlot)
}

func (s *Step) isRedirectTargetOf(previous *Step) bool {
	response := previous.Recorded.Response
	if response == nil || response.Status/100 != 3 {
		return false
	}
	location, err := url.Parse(response.Header.Get("Location"))
	return err == nil && location.EscapedPath() == s.Recorded.Request.Path()
}

func listLoginPaths(steps []*Step) (paths []string) {
	var lastPage string
	for _, step := range steps {
		x := step.Recorded
		switch {
		case step.isUnsafeRequest():
			paths = append(paths, x.Request.Path(), cmp.Or(lastPage, x.Request.Path()))
		case step.Kind == Request && !step.Static && x.Response != nil && x.Response.Status/100 == 2 && x.Response.Header.MediaType() == "text/html":
			lastPage = x.Request.Path()
		}
	}
	return paths
}

// markPersistentChannels finds the channels that are opened at login and used later. They remain open
// between iterations, so their recorded close is removed.
func (c *compiler) markPersistentChannels() {
	isClose := func(step *Step) bool { return step.Kind == Send && step.Template == nil }
	for _, step := range c.sequence {
		if channel := step.Channel; channel != nil && channel.Opener.Phase == LoginPhase && step.Phase != LoginPhase && !isClose(step) {
			channel.IsPersistent = true
		}
	}
	c.sequence = slices.DeleteFunc(c.sequence, func(step *Step) bool {
		return isClose(step) && step.Channel.IsPersistent && step.Phase != LogoutPhase
	})
}

// IsPersistent reports whether the step belongs to a channel that remains open between iterations.
func (s *Step) IsPersistent() bool { return s.Channel != nil && s.Channel.IsPersistent }

// splitBlocksByPhase fills Phases. Of a group that spans phases, only the steps of the iteration remain in the group.
func (c *compiler) splitBlocksByPhase() {
	var blocks []*Block
	for _, block := range c.Blocks {
		spansPhases := block.Steps[0].Phase != block.Steps[len(block.Steps)-1].Phase
		if spansPhases && block.Control != (Control{}) {
			c.recordError(c.boundaries.position, errors.New("a group with if, repeat or while cannot span phases; set phase on the group"))
		}
		for phase := range phaseCount {
			part := new(*block)
			part.Steps = slices.DeleteFunc(slices.Clone(block.Steps), func(step *Step) bool { return step.Phase != phase })
			if len(part.Steps) == 0 {
				continue
			}
			if spansPhases && phase != IterationPhase {
				part.Group = -1
			}
			for _, step := range part.Steps {
				step.Block, step.Group = part, part.Group
				if step.Await != nil {
					step.Await.Step.Block, step.Await.Step.Group = part, part.Group
				}
			}
			blocks, c.Phases[phase].Blocks = append(blocks, part), append(c.Phases[phase].Blocks, part)
		}
	}
	c.Blocks = blocks
}

// GetDependenciesAfter returns what the step after a block waits for, which counts toward the block's duration.
func (p *PhasePlan) GetDependenciesAfter(blockIndex int) []Dependency {
	if blockIndex+1 < len(p.Blocks) {
		return p.Blocks[blockIndex+1].Steps[0].Dependencies
	}
	return p.FinalDependencies
}

// compileLifecycleFiles compiles the setup, login, logout and teardown files with the targets of c.
func (c *compiler) compileLifecycleFiles() error {
	c.AllSteps = slices.Clone(c.Steps)
	sources := c.Scenario.Lifecycle
	for _, file := range []struct {
		key    string
		source *scenario.Scenario
		plan   **Plan
	}{{"setup", sources.Setup, &c.Setup}, {"login", sources.Login, &c.Login}, {"logout", sources.Logout, &c.Logout}, {"teardown", sources.Teardown, &c.Teardown}} {
		if file.source == nil {
			continue
		}
		options := c.Options
		options.Targets, options.NoBaseline, options.MaxSlowdown, options.KeepGoing = nil, true, 0, false
		plan, err := compilePlan(file.source, options, c.purpose, c.targets.mappings)
		if err != nil {
			return err
		}
		plan.IndexOffset, *file.plan = len(c.AllSteps), plan
		for _, step := range plan.Steps {
			step.Name, step.Group = file.key+": "+step.Name, -1
			c.AllSteps = append(c.AllSteps, step)
		}
	}
	if c.Login != nil {
		c.LoginPaths = append(c.LoginPaths, listLoginPaths(c.Login.Steps)...)
	}
	return nil
}

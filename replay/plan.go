// Package replay sends the client's side of a recording to a server and validates the responses.
//
// [Open] or [Compile] builds an immutable [Plan]. [Plan.Once] replays it as a regression test.
// For load, [Plan.Start] returns a [Run], whose virtual users ([User]) each iterate the plan with
// their own cookies, variables and connections.
package replay

import (
	"cmp"
	"maps"
	"slices"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// A Plan is a compiled scenario. It is safe for concurrent use.
type Plan struct{ compiled *compile.Plan }

// A Step describes one step of a plan: its Name and Kind, its Exchange and Message in the
// recording, the index of its Group (or -1), and whether it requests a Static resource.
type Step = compile.StepInfo

// StepKind is the operation of a step.
type StepKind = compile.StepKind

// The step kinds.
const (
	Request = compile.Request // sends a request, or opens a stream
	Send    = compile.Send    // sends a message
	Receive = compile.Receive // waits for a message
	Reply   = compile.Reply   // waits on a receiver for the asynchronous reply to the previous step
)

// ExcludedTraffic is the Count of recorded requests to one Origin that a plan omits for one Reason.
type ExcludedTraffic = compile.ExcludedTraffic

// Open compiles a session, given as NAME or NAME.reprise, or a scenario file.
func Open(name string, options Options) (*Plan, error) {
	options.Binder = cmp.Or(options.Binder, builtin.Binder())
	source, err := scenario.Open(name, options.Binder)
	if err != nil {
		return nil, err
	}
	return Compile(source, options)
}

// FromSession correlates and compiles a session whose bodies are loaded.
func FromSession(recording *session.Session, options Options) (*Plan, error) {
	options.Binder = cmp.Or(options.Binder, builtin.Binder())
	source, err := scenario.FromSession(recording, options.Binder)
	if err != nil {
		return nil, err
	}
	return Compile(source, options)
}

// Compile builds the plan of a bound scenario. It sends nothing, and rejects a plan that would
// reach an origin that the options do not allow.
func Compile(source *scenario.Scenario, options Options) (*Plan, error) {
	compiled, err := compile.Compile(source, compile.Options(options))
	if err != nil {
		return nil, err
	}
	return &Plan{compiled}, nil
}

// Name returns the name of the scenario or session.
func (p *Plan) Name() string { return p.compiled.Scenario.Name }

// Scenario returns the source of the plan. It must not be modified.
func (p *Plan) Scenario() *scenario.Scenario { return p.compiled.Scenario }

// Steps describes the steps, followed by those of the setup, login, logout and teardown files. A push or heartbeat that is not awaited has no step.
func (p *Plan) Steps() []Step {
	steps := make([]Step, len(p.compiled.AllSteps))
	for i, step := range p.compiled.AllSteps {
		steps[i] = step.StepInfo
	}
	return steps
}

// Groups returns the names of the groups of steps.
func (p *Plan) Groups() []string { return slices.Clone(p.compiled.Groups) }

// Excluded lists the recorded traffic that the plan omits.
func (p *Plan) Excluded() []ExcludedTraffic { return slices.Clone(p.compiled.Excluded) }

// Origins returns the live origins of the steps, after the targets are applied.
func (p *Plan) Origins() (origins []string) {
	for _, step := range p.compiled.AllSteps {
		if step.Origin != nil && !slices.Contains(origins, step.Origin.URL) {
			origins = append(origins, step.Origin.URL)
		}
	}
	return origins
}

// Targets maps each recorded origin that a target moves to its live origin.
func (p *Plan) Targets() map[string]string { return maps.Clone(p.compiled.Targets) }

// Scrub masks the recording's passwords, tokens and cookies in text.
func (p *Plan) Scrub(text string) string {
	for _, file := range p.compiled.ListLifecyclePlans() {
		text = file.Scrubber.Scrub(text)
	}
	return p.compiled.Scrubber.Scrub(text)
}

package replay

import (
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/internal/engine"
)

// An Observer validates traffic that another client, such as a browser, sends. It applies the
// invariants, the baseline and the rules that a replay of the plan applies. The caller pairs the
// traffic with the steps of [Plan.Scenario]. It is not safe for concurrent use.
type Observer = engine.Observer

// A Verdict is the result of a step's rules: its Failure, which may be nil, and whether it EndsRun.
type Verdict = engine.Verdict

// An ExpectedMessage is a server message that Step requires, in reply to Request, which may be nil.
type ExpectedMessage = engine.ExpectedMessage

// NewObserver returns an observer whose rules can read variables. The caller must close it.
func (p *Plan) NewObserver(variables map[string]string) (*Observer, error) {
	compiled, err := compile.CompileForObserving(p.compiled.Scenario, p.compiled.Options)
	if err != nil {
		return nil, err
	}
	return engine.NewObserver(compiled, variables), nil
}

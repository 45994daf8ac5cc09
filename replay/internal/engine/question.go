package engine

import (
	"errors"

	"github.com/reprise/reprise/replay/internal/compile"
)

// askQuestion passes the refusal of a guard to the Ask hook, and amends the plan with its answer.
// It returns nil if step must be rendered again, and otherwise the error with which it fails.
func (u *User) askQuestion(step *compile.Step, renderErr error) error {
	refusal, isRefusal := errors.AsType[guardError](renderErr)
	if !isRefusal || u.hooks.Ask == nil || !u.plan.Options.Interactive || u.plan.IsLifecycleFile() || step.IgnoresFailure {
		return renderErr
	}
	revised := u.hooks.Ask(u.ctx, u.newGuardFailure(step, refusal.guard))
	if revised == nil {
		return renderErr
	}
	isValueChanged, err := u.plan.Amend(revised, refusal.guard.Use)
	if err != nil {
		return err
	}
	u.bindings = append(u.bindings, make([]binding, u.plan.Scope.Len()-len(u.bindings))...)
	// Rendering the step again produces these again.
	u.explainedValues = nil
	delete(u.guardNotes, step)
	if user := u.plan.FindUser(refusal.guard.Use); isValueChanged && user != nil && user != step {
		return u.repeatReads(user, step)
	}
	return nil
}

// repeatReads sends the safe requests from first to end again that depend on a value that an answer
// has changed, so that end does not use the identifiers of another record.
func (u *User) repeatReads(first, end *compile.Step) error {
	reads, err := u.plan.ListOutdatedReads(first, end)
	if err != nil {
		return err
	}
	earlierFailure := u.iteration.Failure
	u.runIsolated(func() {
		for _, read := range reads {
			if !u.evaluateCondition(read, read.If) {
				continue
			}
			u.dispatchStep(read, false)
			if c := u.findCall(read); c != nil {
				u.awaitCall(c)
			}
		}
	})
	if u.flow != proceed || u.iteration.Failure != earlierFailure {
		return errors.New("a request whose response this step uses failed when it was repeated with the answer")
	}
	return nil
}

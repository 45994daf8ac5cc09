package engine

import (
	"cmp"
	"fmt"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/replay/scenario"
)

var flowByAction = map[scenario.Action]controlFlow{
	scenario.Continue: proceed, scenario.Next: nextGroup, scenario.Skip: endIteration,
	scenario.Pause: stopUser, scenario.Stop: stopUser, scenario.Terminate: terminateTest,
}

// applyRules evaluates the step's rules on what it received, reports the step, and sets the
// control flow. result may already contain a failure.
func (u *User) applyRules(step *compile.Step, result *Result) {
	flow := u.getFlowAfter(step, result.Failure)
	var pausedBy *Failure
	for i := range step.Rules {
		u.env.Recorded = step.RecordedReply
		explanation := u.evaluateRule(&step.Rules[i])
		u.env.Recorded = nil
		if explanation == "" {
			continue
		}
		rule := step.Rules[i].Source
		action, label := cmp.Or(rule.Otherwise, scenario.Skip), "rule "+cmp.Or(rule.Name, rule.Expect)
		message := fmt.Sprintf("%s failed: %s", label, explanation)
		cannotPause := action == scenario.Pause && u.hooks.Pause == nil
		if cannotPause {
			message += "; its action is pause, but the run is not interactive, so the user stops"
		}
		failure := u.newFailure(step, CodeRuleFailed, message)
		failure.Cause = label
		if rule.Reported() || cannotPause {
			result.Failure = cmp.Or(result.Failure, failure)
		}
		flow = flowByAction[action]
		if flow == proceed {
			continue
		}
		if action == scenario.Pause && !cannotPause {
			pausedBy = failure
		}
		result.Note = "rule " + rule.Name + ": " + string(action)
		break
	}
	u.reportStep(step, result)
	if pausedBy != nil && u.hooks.Pause(u.ctx, pausedBy) {
		flow = proceed
	}
	// A background step may complete after its group.
	if flow != nextGroup || step.Block == u.block {
		u.flow = max(u.flow, flow)
	}
}

// getFlowAfter returns the control flow after a failure that no rule caused. failure may be nil.
func (u *User) getFlowAfter(step *compile.Step, failure *Failure) controlFlow {
	if failure == nil || step.Static && len(step.DefinedSlots) == 0 || u.plan.Options.KeepGoing && !failure.Code.isFatal() {
		return proceed
	}
	return endIteration
}

// evaluateRule returns why a rule fails. If it passes, it stores the rule's values and returns "".
func (u *User) evaluateRule(rule *compile.Rule) (explanation string) {
	if rule.If != nil {
		applies, err := rule.If.Bool(&u.env)
		if err != nil {
			return err.Error()
		}
		if !applies {
			return ""
		}
	}
	if rule.Expect != nil {
		isTrue, err := rule.Expect.Bool(&u.env)
		if err != nil {
			return err.Error()
		}
		if !isTrue {
			return cmp.Or(rule.Expect.Explain(&u.env), rule.Source.Expect)
		}
	}
	for _, store := range rule.Stores {
		switch value, err := store.Value.Eval(&u.env); {
		case err != nil:
			u.env.Unset(store.Slot)
			return err.Error()
		case value == nil:
			u.env.Unset(store.Slot)
		default:
			u.env.SetString(store.Slot, lang.Text(value))
			u.explainVariable(store.Slot)
		}
	}
	return ""
}

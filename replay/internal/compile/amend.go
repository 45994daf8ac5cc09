package compile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/scenario"
)

// FindUser returns the step that sends the value at use, or nil.
func (p *Plan) FindUser(use correlator.Location) *Step {
	index := slices.IndexFunc(p.Steps, func(step *Step) bool { return step.sends(use) })
	if index < 0 {
		return nil
	}
	return p.Steps[index]
}

func (s *Step) sends(use correlator.Location) bool {
	return s.Exchange == use.Exchange && s.Message == use.Message
}

// Amend changes an interactive plan in place, so that it sends and guards the value at use as the
// revised scenario does. Variables keep their slots, so a suspended user can continue. It reports
// whether the step that sends the value now renders it differently.
func (p *Plan) Amend(revised *scenario.Scenario, use correlator.Location) (isValueChanged bool, _ error) {
	for _, variable := range revised.Variables() {
		if variable.Optional {
			p.Scope.Optional(variable.Name)
		} else {
			p.Scope.Var(variable.Name)
		}
	}
	revisedPlan, err := compileInScope(revised, p.Scope, p.Options, forReplay, nil)
	if err != nil {
		return false, err
	}
	if !slices.EqualFunc(p.Steps, revisedPlan.Steps, func(a, b *Step) bool { return a.Kind == b.Kind && a.Exchange == b.Exchange && a.Message == b.Message }) {
		return false, errors.New("the scenario's steps have changed since this replay started; run it again")
	}
	hasOtherUse := func(g Guard) bool { return g.Use != use }
	for i, step := range p.Steps {
		revisedStep := revisedPlan.Steps[i]
		step.Guards = slices.Concat(
			slices.DeleteFunc(slices.Clone(step.Guards), func(g Guard) bool { return !hasOtherUse(g) }),
			slices.DeleteFunc(revisedStep.Guards, hasOtherUse))
		if step.IsOutgoing() && step.sends(use) {
			isValueChanged = isValueChanged || getTemplateSource(step, use.Path) != getTemplateSource(revisedStep, use.Path)
			step.Source, step.Template, step.Assignments = revisedStep.Source, revisedStep.Template, revisedStep.Assignments
			step.UsedSlots, step.MergedDocument = revisedStep.UsedSlots, revisedStep.MergedDocument
		}
	}
	return isValueChanged, nil
}

// getTemplateSource returns the template that step sets path to, without spaces, or "".
func getTemplateSource(step *Step, path string) string {
	for _, pair := range slices.Backward(step.Source.Set) {
		if pair.Key == path {
			return strings.ReplaceAll(pair.Value, " ", "")
		}
	}
	return ""
}

// ListOutdatedReads returns first, and the safe requests before end that use its response, directly
// or indirectly. It fails if one of them is part of a stream, which cannot be repeated by itself.
func (p *Plan) ListOutdatedReads(first, end *Step) (reads []*Step, _ error) {
	var outdatedSlots []lang.Slot
	for _, step := range p.Steps[first.Index:max(first.Index, end.Index)] {
		usesOutdated := slices.ContainsFunc(step.UsedSlots, func(slot lang.Slot) bool { return slices.Contains(outdatedSlots, slot) })
		if step != first && (!usesOutdated || step.Kind != Request || step.isUnsafeRequest()) {
			continue
		}
		if step.Channel != nil || step.Await != nil {
			return nil, fmt.Errorf("step %d was sent before the answer was saved, and cannot be repeated by itself; run the replay again", step.Index+1)
		}
		reads, outdatedSlots = append(reads, step), append(outdatedSlots, step.DefinedSlots...)
	}
	return reads, nil
}

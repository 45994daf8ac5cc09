package scenario

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/session"
)

// This file contains the parts of Update that change the list of steps.

// listStepNodes returns the steps under the key steps that are not groups, in order.
func (u *updater) listStepNodes() (steps []*yamlconf.Node) {
	for _, step := range u.doc.Root.Field("steps").Items() {
		if step.Field("group") == nil {
			steps = append(steps, step)
		}
		steps = append(steps, step.Field("steps").Items()...)
	}
	return steps
}

// isRecordedStep reports whether a node replays a recorded request or message, and is not
// a manual step or a group.
func isRecordedStep(step *yamlconf.Node) bool {
	return getStepID(step) != StepID{} && step.Field("message") == nil && step.Field("until") == nil
}

// expandStaticSteps gives each static resource its own step, so that it can be renumbered.
func (u *updater) expandStaticSteps() {
	for _, list := range u.listStepSequences() {
		var expanded []*yamlconf.Node
		for _, step := range list.Children {
			if len(step.Field("static").Items()) == 0 {
				expanded = append(expanded, step)
				continue
			}
			static := step.Ensure("static", yamlconf.Sequence)
			for i, id := range static.Children {
				static.Children, static.Flow = []*yamlconf.Node{id}, true
				resource := step.Clone()
				if i > 0 {
					resource.CommentsAbove, resource.LineComment = nil, ""
				}
				expanded = append(expanded, resource)
			}
		}
		list.Children = expanded
	}
}

// mergeStaticSteps is the inverse of expandStaticSteps.
func (u *updater) mergeStaticSteps() {
	formatEdits := func(step *yamlconf.Node) string {
		step = step.Clone()
		step.Field("static").Children = nil
		return string(step.AppendJSON(nil))
	}
	for _, list := range u.listStepSequences() {
		var first *yamlconf.Node // of the current sequence of static steps
		var firstEdits string
		list.Children = slices.DeleteFunc(list.Children, func(step *yamlconf.Node) bool {
			switch static := step.Field("static"); {
			case static == nil:
				first = nil
			case first != nil && len(step.CommentsAbove) == 0 && step.LineComment == "" && formatEdits(step) == firstEdits:
				first.Field("static").Children = append(first.Field("static").Children, static.Children...)
				return true
			default:
				first, firstEdits = step, formatEdits(step)
			}
			return false
		})
	}
}

// isInRecordedOrder reports whether the steps have not been reordered or repeated.
func (u *updater) isInRecordedOrder(before []*requestIdentity) bool {
	for _, step := range u.listStepNodes() {
		if id := getStepID(step); isRecordedStep(step) && u.before[id] != nil {
			i := slices.IndexFunc(before, func(r *requestIdentity) bool { return r.id == id })
			if i < 0 {
				return false
			}
			before = before[i+1:]
		}
	}
	return true
}

// findDeletedRequests returns the old ids of the requests that the user deleted from steps.
func (u *updater) findDeletedRequests(before []*requestIdentity) map[StepID]bool {
	deleted := map[StepID]bool{}
	if u.old.Steps == nil {
		return deleted
	}
	listed, hasMessageSteps := map[StepID]bool{}, map[int]bool{}
	for _, step := range u.listStepNodes() {
		id := getStepID(step)
		listed[id], hasMessageSteps[id.Exchange] = true, hasMessageSteps[id.Exchange] || id.Message != 0 || !isRecordedStep(step)
	}
	for _, r := range before {
		// The messages of a stream are implied unless one of them is listed.
		isImplied := r.id.Message != 0 && listed[StepID{Exchange: r.id.Exchange}] && !hasMessageSteps[r.id.Exchange]
		deleted[r.id] = !listed[r.id] && !isImplied
		// A deleted request that is absent may have been renamed, or be one of several equal ones.
		if m, ok := u.matches[r.id]; deleted[r.id] && (!ok || m.isAmbiguous) && !hasSafeMethod(r.name) {
			u.hasLostRestriction = true
		}
	}
	return deleted
}

func hasSafeMethod(name string) bool {
	method, _, _ := strings.Cut(name, " ")
	return method == "receive" || session.IsSafe(method)
}

// addSteps adds a step for each request that is only in the new recording, after the step
// of the request before it.
func (u *updater) addSteps(deleted map[StepID]bool) {
	nodes, hasMessageSteps := map[StepID]*yamlconf.Node{}, map[int]bool{}
	var first *yamlconf.Node
	for _, step := range u.listStepNodes() {
		if id := getStepID(step); isRecordedStep(step) {
			nodes[id], first = step, cmp.Or(first, step)
			hasMessageSteps[id.Exchange] = hasMessageSteps[id.Exchange] || id.Message != 0
		}
	}
	followers := map[*yamlconf.Node][]*yamlconf.Node{} // nil for the steps before all others
	var previous *yamlconf.Node
	for i, r := range u.after {
		if _, isMatched := u.oldIDs[r.id]; isMatched {
			previous = cmp.Or(nodes[r.id], previous)
			continue
		}
		step, note := encodeAddedStep(r), ""
		if u.isUnsafeToAdd(r) {
			step.Add("skip", encodeNode(true)).LineComment = "# added by 'reprise update'; delete this line to send the request"
			note = "skipped, because it may be a request that the old scenario did not send"
		}
		switch {
		case u.old.Steps == nil && note != "":
			u.doc.Root.Ensure("changes", yamlconf.Sequence).Add("", step)
			u.doc.Root.Field("changes").Flow = false
		case u.old.Steps == nil:
		case u.isBetweenDeleted(i, deleted) || r.id.Message != 0 && nodes[StepID{Exchange: r.id.Exchange}] == nil:
			note = "not made a step, because the requests around it are not steps"
		case r.id.Message == 0 || hasMessageSteps[r.id.Exchange]:
			nodes[r.id], hasMessageSteps[r.id.Exchange] = step, true
			followers[previous] = append(followers[previous], step)
		}
		if step.Field("skip") != nil {
			u.report(Review, r, "added and "+note)
		} else {
			u.report(Added, r, note)
		}
	}
	if first == nil && len(followers[nil]) > 0 {
		list := u.doc.Root.Ensure("steps", yamlconf.Sequence)
		list.Children, list.Flow = append(list.Children, followers[nil]...), false
	}
	for _, list := range u.listStepSequences() {
		var steps []*yamlconf.Node
		for _, step := range list.Children {
			if step == first {
				steps = append(steps, followers[nil]...)
			}
			steps = append(append(steps, step), followers[step]...)
		}
		list.Children, list.Flow = steps, list.Flow && len(steps) == len(list.Children)
	}
}

func encodeAddedStep(r *requestIdentity) *yamlconf.Node {
	st := &Step{Name: r.name, Exchange: r.id.Exchange, Send: r.step.Send, Receive: r.step.Receive}
	if r.step.Static {
		st = &Step{Resources: []int{r.id.Exchange}}
	} else if r.id.Message != 0 {
		st.Name = "" // the recorded name applies
	}
	return encodeNode(st)
}

// isWrite reports whether a bound step may change state on the server.
func (st *Step) isWrite() bool {
	return st.IsSend() || !st.IsReceive() && !session.IsSafe(st.RecordedExchange.Request.Method)
}

// isUnsafeToAdd reports whether a new request changes state and may be one that the old
// scenario skipped or deleted.
func (u *updater) isUnsafeToAdd(r *requestIdentity) bool {
	return r.step.isWrite() && (u.hasLostRestriction || !u.isComplete && u.old.Steps != nil)
}

// isBetweenDeleted reports whether the user deleted the matched requests on both sides of
// the new request at index, or on its only side.
func (u *updater) isBetweenDeleted(index int, deleted map[StepID]bool) bool {
	hasDeletedNeighbor := false
	for _, direction := range []int{-1, 1} {
		for i := index; i >= 0 && i < len(u.after); i += direction {
			if old, ok := u.oldIDs[u.after[i].id]; ok && !u.after[i].step.Static {
				if !deleted[old] {
					return false
				}
				hasDeletedNeighbor = true
				break
			}
		}
	}
	return hasDeletedNeighbor
}

// sortSteps puts a list of steps in the order of the new recording. A manual step remains
// after its predecessor, and no step leaves its group. It returns the position of the
// first recorded step, or -1.
func (u *updater) sortSteps(list *yamlconf.Node) int {
	positions, first, previous := map[*yamlconf.Node]int{}, -1, -1
	for _, step := range list.Items() {
		position := -1
		if isRecordedStep(step) {
			position = u.positions[getStepID(step)]
		} else if members := step.Field("steps"); members != nil {
			position = u.sortSteps(members)
		}
		if position >= 0 {
			previous = position
			if first < 0 || position < first {
				first = position
			}
		}
		positions[step] = previous
	}
	slices.SortStableFunc(list.Items(), func(a, b *yamlconf.Node) int { return cmp.Compare(positions[a], positions[b]) })
	return first
}

package validation

import "slices"

// A recordState is the code in a field of a nested record, such as the state of a process that a write started.
type recordState struct{ record, field, text string }

// transitionEvidence contains the states that a record went on to after a write had reported another.
type transitionEvidence struct {
	// reportedStates has the latest code that a write returned for each field. The keys have no text.
	reportedStates map[recordState]string
	laterStates    map[recordState][]string
}

func getStateField(e *element) (field recordState, isState bool) {
	if e.depth < 2 || e.parent.isRow || e.types != typeString || !isCode(e.text) || isNumeric(e.text) {
		return field, false
	}
	return recordState{record: e.parent.name, field: e.name}, true
}

// addState notes the value of e in the response to a step. A write that returns a new state has set it.
func (r *Recording) addState(step *Step, e *element) {
	field, isState := getStateField(e)
	if !isState || !e.hasOneText || step.Sent == nil {
		return
	}
	reported := recordState{field.record, field.field, r.reportedStates[field]}
	_, wasSent := r.lastSent[e.text]
	switch {
	case step.isWrite():
		r.reportedStates[field] = e.text
	case reported.text != "" && reported.text != e.text && !wasSent && !slices.Contains(r.laterStates[reported], e.text):
		r.laterStates[reported] = append(r.laterStates[reported], e.text)
	}
}

// listLaterStates returns the codes that e may already have if the server is faster than in the recording.
func (r *Recording) listLaterStates(e *element) []string {
	state, _ := getStateField(e)
	state.text = e.text
	return r.laterStates[state]
}

// isInChangingRecord reports whether e is a field of a record whose state advances by itself, so that
// its value depends on timing.
func (e *element) isInChangingRecord() bool {
	return e.parent != nil && e.parent.isChanging
}

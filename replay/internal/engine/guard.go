package engine

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/replay/internal/compile"
)

// A Choice is one way to resolve an undecided value.
type Choice struct {
	Label string `json:"label"`
	// Changes is the YAML to add to the scenario: a changes key with its list.
	Changes string `json:"changes"`
}

// A guardError is the refusal of a guard.
type guardError struct{ guard *compile.Guard }

func (e guardError) Error() string { return e.guard.Use.Path + " may address another record" }

// checkGuards decides whether the rendered request or message may be sent, and then extracts the
// values that are read from it.
func (u *User) checkGuards(step *compile.Step) error {
	for i := range step.Guards {
		g := &step.Guards[i]
		var sent []byte
		if g.Path != nil {
			sent, _ = g.Path.Append(nil, u.env.Sent)
		}
		isAllowed := g.Allows(sent, func(index int) correlator.Binding {
			value, _ := u.env.Get(g.Slots[index])
			return correlator.Binding{Alignment: u.getBinding(g.Slots[index]).alignment, Value: value}
		})
		switch {
		case isAllowed:
		case !g.IsAdvisory:
			return guardError{g}
		case u.hooks.Explain:
			u.addGuardNote(step, g)
		}
	}
	if document := step.MergedDocument; document != nil && document.IsShared && u.run.userCount.Load() > 1 {
		if !u.run.documentWrites.begin(u, step, string(u.buffers.rendered.Target()), u.getBinding(document.Slot).readAt) {
			return errLostUpdate
		}
	}
	u.extractSilently(step.SentExtractions, u.env.Sent)
	return nil
}

func (u *User) addGuardNote(step *compile.Step, g *compile.Guard) {
	note := fmt.Sprintf("%s was sent as recorded, although %s has changed", g.Use.Path, g.Variables[0])
	if g.Decision == correlator.Guess {
		note = fmt.Sprintf("%s is a guess: it was taken from %s", g.Use.Path, g.Variables[0])
	}
	if u.guardNotes == nil {
		u.guardNotes = map[*compile.Step]string{}
	}
	u.guardNotes[step] = strings.TrimPrefix(u.guardNotes[step]+"; "+note, "; ")
}

// finishGuards completes the result of a step that has guards or writes a shared document.
func (u *User) finishGuards(step *compile.Step, result *Result) {
	if note := u.guardNotes[step]; note != "" {
		result.Note = strings.TrimPrefix(result.Note+"; "+u.redactLine(note), "; ")
		delete(u.guardNotes, step)
	}
	if step.MergedDocument != nil {
		u.run.documentWrites.end(u, step)
	}
}

func (u *User) newGuardFailure(step *compile.Step, g *compile.Guard) *Failure {
	recorded := u.redactLine(g.Recorded)
	if valueclass.IsHighEntropy(g.Recorded) {
		recorded = "a token"
	}
	where := g.Use.Path
	if user := u.plan.FindUser(g.Use); user != nil && user != step {
		where = fmt.Sprintf("%s of step %d, whose response this step uses,", where, user.Index+1)
	}
	message := fmt.Sprintf("not sent: %s was %s in the recording, and may now address another record", where, recorded)
	if g.Mode == correlator.SendsExtracted {
		message = fmt.Sprintf("not sent: the scenario's path for %s does not select the row that the recording used; if any row will do, give its extractor anyRow: true", where)
	}
	f := u.newFailure(step, CodeUndecidedValue, message)
	f.Path, f.scenarioHint = g.Use.Path, u.describeScenarioFile()
	for i, c := range g.Candidates {
		slot := g.Slots[i]
		state := "is not in the live response"
		switch b := u.getBinding(slot); {
		case b.alignment == correlator.Unobserved:
			continue
		case c.Value.Kind == correlator.Snapshot:
			f.Candidates = append(f.Candidates, "the list that lacked this name in the recording now has it, so the write would overwrite that record")
			continue
		case b.alignment == correlator.Matched:
			state = "is now " + u.describeVariable(slot).Text
		case u.describeRowFailure(slot) != "":
			state = "is unknown: " + u.describeRowFailure(slot)
		}
		f.Candidates = append(f.Candidates, u.redactLine(fmt.Sprintf("%s (%s) %s; evidence: %s", g.Variables[i], u.describeSource(slot), state, c.Evidence)))
		f.Choices = append(f.Choices, Choice{"If the value comes from " + g.Variables[i] + ", link it", g.FormatLink(i)})
	}
	f.Choices = append(f.Choices, Choice{"If it is the same in every run, declare it constant", g.FormatConstant()})
	return f
}

// describeScenarioFile specifies where the lines of a choice go.
func (u *User) describeScenarioFile() string {
	s := u.plan.Scenario
	if s.File != "" {
		return "Add the lines of one choice to " + s.File + "; if it has a changes key, add them to that list."
	}
	name := shellquote.Path(s.Name)
	return fmt.Sprintf("Run 'reprise script %s', add the lines of one choice to %s.yaml, and replay that file.\nOr record the flow again and let 'reprise calibrate' decide.", name, s.Name)
}

// writeChoices formats the choices for a terminal. Their lines are not indented, so that they can be pasted.
func (f *Failure) writeChoices(out *strings.Builder) {
	for _, choice := range f.Choices {
		fmt.Fprintf(out, "\n# %s:\n%s", choice.Label, choice.Changes)
	}
	if f.scenarioHint != "" {
		fmt.Fprintf(out, "\n%s\n", f.scenarioHint)
	}
}

var errLostUpdate = errors.New("another virtual user has written this document since this one read it, and sending it would undo that change; give each user a document of their own")

// documentWrites tracks the writes of documents that the users of a run share.
type documentWrites struct {
	mutex  sync.Mutex
	latest map[string]*documentWrite // by target
}

type documentWrite struct {
	user    *User
	step    *compile.Step
	endedAt time.Time // zero while it is in flight
}

// maxTrackedDocuments bounds the memory for documents that turn out not to be shared.
const maxTrackedDocuments = 4096

// begin registers a write, unless another user's has overlapped or followed the read.
func (w *documentWrites) begin(user *User, step *compile.Step, target string, readAt time.Time) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if latest := w.latest[target]; latest != nil && latest.user != user && (latest.endedAt.IsZero() || latest.endedAt.After(readAt)) {
		return false
	}
	if w.latest == nil || len(w.latest) == maxTrackedDocuments {
		w.latest = map[string]*documentWrite{}
	}
	user.documentWrite = &documentWrite{user: user, step: step}
	w.latest[target] = user.documentWrite
	return true
}

func (w *documentWrites) end(user *User, step *compile.Step) {
	if write := user.documentWrite; write != nil && write.step == step {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		write.endedAt, user.documentWrite = time.Now(), nil
	}
}

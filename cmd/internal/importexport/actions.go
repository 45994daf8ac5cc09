package importexport

import (
	_ "embed"
	"encoding/base64"
	"html/template"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/session"
)

// maxScreenshotBytes keeps the page of a long session small enough to attach.
const maxScreenshotBytes = 15 << 20

//go:embed actions.html
var actionsSource string

// An actionView is a browser action as one step to reproduce.
type actionView struct {
	*session.Action
	Number     int // 0 for the final result
	Detail     string
	Image      template.URL
	TargetArea *session.Rect // in percent of the screenshot
	Step       *step
}

// HasFailure reports whether a request failed or an error was logged after the action.
func (v *actionView) HasFailure() bool {
	return len(v.ConsoleErrors) > 0 || slices.ContainsFunc(v.Step.Rows, func(r *row) bool { return r.IsFailed })
}

// An actionTimeline adds a session's actions to the report, in order with its marks.
type actionTimeline struct {
	builder         *reportBuilder
	all, pending    []*session.Action
	screenshotBytes int64
}

func newActionTimeline(builder *reportBuilder, actions []*session.Action) *actionTimeline {
	sorted := slices.SortedStableFunc(slices.Values(actions), func(a, b *session.Action) int { return a.At.Compare(b.At) })
	return &actionTimeline{builder: builder, all: sorted, pending: sorted}
}

// addUntil adds marks, which are due at end, and the actions up to end.
func (t *actionTimeline) addUntil(end time.Time, marks []session.Mark) {
	for _, mark := range marks {
		t.addActionsUntil(mark.At)
		// The mark that an action generated would repeat its heading.
		if mark.Kind != session.StepMark || !slices.ContainsFunc(t.all, func(a *session.Action) bool { return a.At.Equal(mark.At) }) {
			t.builder.addMarks([]session.Mark{mark})
		}
	}
	t.addActionsUntil(end)
}

func (t *actionTimeline) addActionsUntil(end time.Time) {
	for r := t.builder; len(t.pending) > 0 && !t.pending[0].At.After(end); t.pending = t.pending[1:] {
		a := t.pending[0]
		view := &actionView{Action: a, Number: len(r.Actions) + 1, Detail: printable.Line(a.FormatDetail()), TargetArea: a.GetTargetArea()}
		if a.Kind == session.ActionWait {
			view.Number = 0
		}
		if t.screenshotBytes += a.Screenshot.Size; len(a.Screenshot.Data) > 0 && t.screenshotBytes <= maxScreenshotBytes {
			view.Image = template.URL("data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(a.Screenshot.Data))
		}
		view.Step = &step{Title: printable.Line(a.Title()), At: r.formatOffset(a.At), Action: view}
		r.Steps, r.Actions = append(r.Steps, view.Step), append(r.Actions, view)
	}
}

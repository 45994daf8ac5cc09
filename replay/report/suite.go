package report

import (
	"io"
	"time"

	"github.com/reprise/reprise/replay"
)

// A SuitePage is the HTML report of several single replays.
type SuitePage struct {
	Result  string // passed, failed or interrupted
	Totals  string
	Started time.Time
	tests   []replayPage
}

// replayPage is the data of the templates for one replay.
type replayPage struct {
	*replay.Summary
	Origins []string
	Started time.Time
	Result  string
	Slowest float64
}

func newReplayPage(summary *replay.Summary, result string, origins []string) replayPage {
	page := replayPage{Summary: summary, Origins: origins, Result: result, Started: time.Now().Add(-time.Duration(summary.Millis) * time.Millisecond)}
	for _, step := range summary.Steps {
		page.Slowest = max(page.Slowest, step.Millis)
	}
	return page
}

// AddTest appends a test. result is a word such as passed or failed.
func (p *SuitePage) AddTest(summary *replay.Summary, result string, origins []string) {
	p.tests = append(p.tests, newReplayPage(summary, result, origins))
}

// WriteHTML writes the page.
func (p *SuitePage) WriteHTML(w io.Writer) error {
	return pages().ExecuteTemplate(w, "suite", struct {
		*SuitePage
		Tests []replayPage
	}{p, p.tests})
}

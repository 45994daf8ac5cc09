package importexport

import (
	"bufio"
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/reprise/reprise/cmd/internal/inspect"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// These limits keep the page of a long session small enough to attach and open. Failed requests
// are counted separately.
const (
	maxRows         = 5000
	maxDetailedRows = 500
	maxBodySize     = 8 << 10 // bytes of a body
	maxMessages     = 50      // of a stream
)

//go:embed report.html
var reportSource string

var loadReportTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(reportSource + actionsSource)) })

type report struct {
	session.Info
	Duration    string
	Redacted    bool
	FailedRows  []*row
	FailedCount int
	Omitted     int
	Steps       []*step
	Actions     []*actionView
}

type step struct {
	Title, At string
	Action    *actionView // nil for a step that the tester named
	Rows      []*row
}

// A row is a tester's note or an exchange.
type row struct {
	inspect.Summary
	Note, At, Outcome, Size, Duration string
	IsFailed                          bool
	Parts                             []part
	Collapsed                         []*row // the static resources and noise that followed it
}

type part struct{ Title, Text string }

// WriteHTML writes the report of a manual run: one page, without scripts, of its steps,
// notes, requests and failures.
func (e *Export) WriteHTML(output io.Writer) error {
	s := e.Session
	r := &reportBuilder{
		report: report{Info: s.Info, Duration: s.Ended.Sub(s.Started).Round(time.Second).String(), Redacted: e.Redaction != nil},
		ctx:    e.binder.NewContext(),
		rows:   map[bool]int{},
	}
	defer r.ctx.Close()
	marks := inspect.Marks{Pending: s.Marks}
	timeline := newActionTimeline(r, s.Actions)
	for _, x := range s.Exchanges {
		timeline.addUntil(x.Start, marks.Until(x.Start))
		r.addExchange(x)
	}
	timeline.addUntil(s.Ended, marks.Pending)
	out := bufio.NewWriter(output)
	if err := loadReportTemplate().Execute(out, r.report); err != nil {
		return err
	}
	return out.Flush()
}

type reportBuilder struct {
	report
	ctx           *codecs.Context
	rows          map[bool]int // by whether they failed
	detailedCount int
}

func (r *reportBuilder) formatOffset(t time.Time) string {
	seconds := int(max(0, t.Sub(r.Started).Seconds()))
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}

func (r *reportBuilder) getCurrentStep() *step {
	if len(r.Steps) == 0 {
		r.Steps = []*step{{}}
	}
	return r.Steps[len(r.Steps)-1]
}

func (r *reportBuilder) addMarks(marks []session.Mark) {
	for _, m := range marks {
		if m.Kind == session.StepMark {
			r.Steps = append(r.Steps, &step{Title: m.Text, At: r.formatOffset(m.At)})
		} else {
			r.getCurrentStep().Rows = append(r.getCurrentStep().Rows, &row{Note: m.Text, At: r.formatOffset(m.At)})
		}
	}
}

func (r *reportBuilder) addExchange(x *session.Exchange) {
	s := inspect.Summarize(x)
	isFailed := s.Class != namer.Noise && x.Request.Path() != "/favicon.ico" &&
		(s.Status >= 400 || x.Failure != nil && x.Failure.By == session.Server)
	if isFailed {
		r.FailedCount++
	}
	if r.rows[isFailed]++; r.rows[isFailed] > maxRows {
		r.Omitted++
		return
	}
	s.Name, s.URL = printable.Line(s.Name), printable.Line(s.URL)
	next := &row{
		Summary: s, At: r.formatOffset(x.Start), Outcome: inspect.FormatOutcome(x), IsFailed: isFailed,
		Size: printable.Size(s.ResponseSize), Duration: inspect.FormatDuration(x.Timing.End),
	}
	if s.Messages > 0 {
		next.Size = fmt.Sprintf("%d msg", s.Messages)
	}
	step := r.getCurrentStep()
	isSecondary := !isFailed && (s.Class == namer.Static || s.Class == namer.Noise || x.Request.Path() == "/favicon.ico")
	if last := len(step.Rows) - 1; isSecondary && last >= 0 && step.Rows[last].Note == "" {
		step.Rows[last].Collapsed = append(step.Rows[last].Collapsed, next)
		return
	}
	step.Rows = append(step.Rows, next)
	if isFailed && len(r.FailedRows) < maxDetailedRows {
		r.FailedRows, next.Parts = append(r.FailedRows, next), r.formatParts(x)
	} else if r.detailedCount < maxDetailedRows {
		r.detailedCount, next.Parts = r.detailedCount+1, r.formatParts(x)
	}
}

func (r *reportBuilder) formatParts(x *session.Exchange) (parts []part) {
	formatHeaders := func(first string, header session.Header) string {
		for _, f := range header {
			first += "\n" + f.Name + ": " + f.Value
		}
		return first + "\n\n"
	}
	addPart := func(title, text string) {
		parts = append(parts, part{title, printable.Text(strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")))})
	}
	if q := &x.Request; x.Kind != session.TCP {
		addPart("Request", formatHeaders(q.Method+" "+x.URL(), q.Header)+r.formatBody(codecs.RequestOf(x), &q.Body))
	}
	if a := x.Response; a != nil {
		addPart("Response", formatHeaders(fmt.Sprint(a.Status, " ", a.Reason), a.Header)+r.formatBody(codecs.ResponseOf(x), &a.Body))
	}
	for i := range x.Messages[:min(len(x.Messages), maxMessages)] {
		m := &x.Messages[i]
		addPart(fmt.Sprintf("%s from the %s: %s", r.formatOffset(m.At), m.From, m.Name), r.formatBody(codecs.MessageOf(x, m), &m.Body))
	}
	if more := len(x.Messages) - maxMessages; more > 0 {
		addPart(fmt.Sprintf("and %d more messages", more), "")
	}
	return parts
}

// formatBody returns a body as text or, if it is binary, as XML.
func (r *reportBuilder) formatBody(e *codecs.Entity, b *session.Body) string {
	var text []byte
	if plain, err := e.Inflated(); err == nil && utf8.Valid(plain.Body) && bytes.IndexByte(plain.Body, 0) < 0 {
		text = plain.Body
	} else if doc, err := r.ctx.Decode(e); err == nil {
		text = codecs.AppendXML(nil, doc.Root)
	}
	switch {
	case len(text) > maxBodySize:
		return fmt.Sprintf("%s\n… and %s more", bytes.ToValidUTF8(text[:maxBodySize], nil), printable.Size(int64(len(text)-maxBodySize)))
	case len(text) == 0 && b.Size > 0:
		return "(" + printable.Size(b.Size) + ")"
	}
	return string(text)
}

package ui

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/cmd/internal/inspect"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// maxRows limits the rows or messages of one response.
const maxRows = 500

// A manual session is mostly idle, so the waterfall has a scale for each burst of
// traffic. A burst ends at an idle period, at the next page, or at maxBurstDuration.
const (
	minBurstDuration = 200 * time.Millisecond // so that a quick exchange alone does not look slow
	minIdleDuration  = 700 * time.Millisecond
	maxBurstDuration = 5 * time.Second
)

type rowsCall struct {
	sessionRef
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
	Query  string `json:"query"`
	Deep   bool   `json:"deep"`  // the query is one text, which is also searched in headers and bodies
	Only   string `json:"only"`  // page, api, static, stream or failed
	Noise  bool   `json:"noise"` // include noise
	Open   []int  `json:"open"`  // pages whose resources are shown
	Find   int    `json:"find"`  // an exchange that is never collapsed, and whose row index is returned
}

type rows struct {
	Rows     []row    `json:"rows"`
	Total    int      `json:"total"`    // rows, including those outside the window
	Shown    int      `json:"shown"`    // exchanges among them
	Count    int      `json:"count"`    // exchanges in the session
	Noise    int      `json:"noise"`    // among those
	Found    int      `json:"found"`    // the row of Find, or -1
	Progress float64  `json:"progress"` // of reading and searching; call again until it is 1
	Live     bool     `json:"live"`
	Notes    []string `json:"notes"`
}

// A row is an exchange or a mark.
type row struct {
	Exchange    *inspect.Summary `json:"exchange,omitempty"`
	Step        string           `json:"step,omitempty"`
	Note        string           `json:"note,omitempty"`
	Nested      bool             `json:"nested"`    // it belongs to the page above
	Resources   int              `json:"resources"` // of this page
	IsFailed    bool             `json:"isFailed"`
	IsTruncated bool             `json:"isTruncated"`   // the response
	Hit         *inspect.Hit     `json:"hit,omitempty"` // of a search in bodies
	Bar         bar              `json:"bar"`
}

// A bar is an exchange in the waterfall, in fractions of its burst.
type bar struct {
	Start     float64 `json:"start"`
	FirstByte float64 `json:"firstByte"`
	End       float64 `json:"end"`
}

type burst struct{ start, end time.Time }

func (b *burst) getFraction(t time.Time) float64 {
	return min(1, float64(t.Sub(b.start))/float64(max(b.end.Sub(b.start), minBurstDuration)))
}

// A slot is a row before its exchange is read.
type slot struct {
	id, resources int
	nested        bool
	burst         *burst
	mark          *session.Mark
	hit           *inspect.Hit
}

func (s *Server) listRows(_ context.Context, in rowsCall) (out rows, err error) {
	x, err := s.openIndex(in.Session)
	if err != nil {
		return out, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	more, err := x.readEntries()
	done := len(x.entries)
	if in.Query = strings.ToLower(strings.TrimSpace(in.Query)); err == nil && in.Deep && in.Query != "" {
		var remaining int
		remaining, err = x.searchEntries(in.Query)
		done, more = done-remaining, more || remaining > 0
	}
	if err != nil {
		return out, err
	}
	info := x.Info()
	out = rows{Count: info.Count, Live: x.Live(), Notes: info.Notes, Progress: 1}
	if more {
		out.Progress = float64(done) / float64(info.Count+1)
	}
	slots := in.layOutRows(x.entries, x.Marks(), &out)
	slots = slots[min(max(in.Offset, 0), len(slots)):]
	for _, rowSlot := range slots[:min(max(in.Limit, 0), maxRows, len(slots))] {
		r, err := rowSlot.readRow(x.Reader)
		if err != nil {
			return out, err
		}
		out.Rows = append(out.Rows, r)
	}
	return out, nil
}

// layOutRows lays out the entire list, and stores its counts in out.
func (in *rowsCall) layOutRows(entries []entry, marks []session.Mark, out *rows) []slot {
	filtered, terms := in.Query != "" || in.Only != "", strings.Fields(in.Query)
	pending := inspect.Marks{Pending: marks}
	slots := make([]slot, 0, len(entries)+len(marks))
	addMarks := func(dueMarks []session.Mark) {
		for i := 0; i < len(dueMarks) && !filtered; i++ {
			slots = append(slots, slot{mark: &dueMarks[i]})
		}
	}
	current, page, isExpanded := new(burst), -1, false
	out.Found = -1
	for i := range entries {
		e := &entries[i]
		addMarks(pending.Until(e.start))
		if e.class == namer.Noise {
			if out.Noise++; !in.Noise && e.id != in.Find {
				continue
			}
		}
		if e.class == namer.Page || e.start.Sub(current.end) > minIdleDuration || e.start.Sub(current.start) > maxBurstDuration {
			current = &burst{e.start, e.start}
		}
		end := e.start
		if !e.isStream {
			end = end.Add(min(e.duration, maxBurstDuration))
		}
		if end.After(current.end) {
			current.end = end
		}
		switch {
		case filtered:
			if !in.matchesEntry(e, terms) {
				continue
			}
		case e.class == namer.Page:
			page, isExpanded = len(slots), slices.Contains(in.Open, e.id)
		case e.class == namer.Static && page >= 0:
			if slots[page].resources++; !isExpanded && !e.isFailed && e.id != in.Find {
				continue
			}
		}
		if out.Shown++; e.id == in.Find {
			out.Found = len(slots)
		}
		next := slot{id: e.id, nested: page >= 0 && page != len(slots), burst: current}
		if in.Deep && in.Query != "" {
			next.hit = e.hit
		}
		slots = append(slots, next)
	}
	if out.Progress == 1 {
		addMarks(pending.Pending)
	}
	out.Total = len(slots)
	return slots
}

// matchesEntry applies the filters. Each term must occur, or with a leading minus must not.
func (in *rowsCall) matchesEntry(e *entry, terms []string) bool {
	switch {
	case in.Only != "" && in.Only != string(e.class) && (in.Only != "stream" || !e.isStream) && (in.Only != "failed" || !e.isFailed):
		return false
	case in.Deep && in.Query != "":
		return e.hit != nil
	}
	for _, term := range terms {
		word, isNegated := strings.CutPrefix(term, "-")
		if word != "" && strings.Contains(e.filterText, word) == isNegated {
			return false
		}
	}
	return true
}

func (s slot) readRow(reader *storage.Reader) (row, error) {
	if m := s.mark; m != nil && m.Kind == session.StepMark {
		return row{Step: m.Text}, nil
	} else if m != nil {
		return row{Note: m.Text}, nil
	}
	x, err := reader.Read(s.id, storage.Headers)
	if err != nil {
		return row{}, err
	}
	summary := inspect.Summarize(x)
	summary.Messages = reader.MessageCount(x.ID)
	b := bar{s.burst.getFraction(x.Start), s.burst.getFraction(x.Start.Add(x.Timing.FirstByte)), s.burst.getFraction(x.End())}
	if x.Timing.End == 0 && x.Failure == nil {
		b.End = 1
	}
	return row{
		Exchange: &summary, Nested: s.nested, Resources: s.resources, Bar: b, Hit: s.hit,
		IsFailed: isFailedExchange(x), IsTruncated: x.Kind == session.HTTP && x.Response != nil && (x.Response.Body.Truncated || x.Failure != nil),
	}, nil
}

package engine

import (
	"fmt"
	"strings"
	"time"

	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/internal/compile"
)

// bindingState is what a user knows about its extracted variables besides their values.
type bindingState struct {
	bindings []binding // by slot
	// guardNotes has the guesses of the steps that are sent but not yet reported.
	guardNotes    map[*compile.Step]string
	documentWrite *documentWrite // in flight
}

type binding struct {
	alignment correlator.Alignment
	readAt    time.Time   // when the request for it was sent
	lastRow   *rowBinding // nil unless the variable is from a row; separate because each user has all bindings
}

type rowBinding struct {
	row       *compile.RowExtraction
	keys      []string // that the row had to contain
	equalRows []string // the values of the rows that did
}

func (u *User) getBinding(slot lang.Slot) *binding {
	if u.bindings == nil {
		u.bindings = make([]binding, u.plan.Scope.Len())
	}
	return &u.bindings[slot]
}

// rowCache contains the lists of the response from which values are being extracted.
type rowCache struct {
	matcher *correlator.RowMatcher
	rows    correlator.LiveRows
}

// useCapture sets the variable of an extraction if captures has its value, and reports whether it has.
func (u *User) useCapture(e *compile.Extraction, captures [][]byte) bool {
	if e.CaptureNumber == 0 || e.CaptureNumber > len(captures) || captures[e.CaptureNumber-1] == nil {
		return false
	}
	b := u.getBinding(e.Slot)
	b.alignment, b.readAt = correlator.Matched, u.env.SentAt
	u.env.Set(e.Slot, captures[e.CaptureNumber-1])
	return true
}

// extract sets the variable of an extraction, or unsets it, and reports whether it is set.
func (u *User) extract(e *compile.Extraction, subject *lang.Subject, cache *rowCache) bool {
	b := u.getBinding(e.Slot)
	b.alignment, b.readAt = correlator.Missing, u.env.SentAt
	if e.Row == nil {
		if u.env.Extract(e.Slot, subject, e.Paths...) {
			b.alignment = correlator.Matched
		}
		return b.alignment == correlator.Matched
	}
	u.env.Unset(e.Slot)
	if b.lastRow == nil {
		b.lastRow = new(rowBinding)
	}
	query := correlator.RowQuery{Seen: b.lastRow.equalRows, IsConcurrent: u.run.userCount.Load() > 1}
	for _, key := range e.Row.Keys {
		text, err := key.Render(&u.env)
		if err != nil {
			return false
		}
		query.Keys = append(query.Keys, text)
	}
	if excluded, isSet := u.env.Get(e.Row.Excluded); isSet && e.Row.HasExcluded {
		query.Excluded = string(excluded)
	}
	if cache.matcher != e.Row.Matcher {
		*cache = rowCache{e.Row.Matcher, e.Row.Matcher.Read(u.codecs, subject.Entity())}
	}
	match := cache.rows.Select(e.Row.Index, query)
	b.alignment, *b.lastRow = match.Alignment, rowBinding{e.Row, query.Keys, match.Equal}
	if match.Alignment == correlator.Matched {
		u.env.SetString(e.Slot, match.Value)
	}
	return match.Alignment == correlator.Matched
}

// extractSilently evaluates extractions whose absence is no failure. captures are as for extractValues.
func (u *User) extractSilently(extractions []compile.Extraction, subject *lang.Subject, captures ...[]byte) {
	var cache rowCache
	for i := range extractions {
		if !u.useCapture(&extractions[i], captures) {
			u.extract(&extractions[i], subject, &cache)
		}
	}
}

// describeRowFailure explains why a row was not selected, or returns "".
func (u *User) describeRowFailure(slot lang.Slot) string {
	alignment, b := u.getBinding(slot).alignment, u.getBinding(slot).lastRow
	if b == nil || b.row == nil || alignment == correlator.Matched {
		return ""
	}
	keys := "the recorded value"
	if len(b.keys) > 0 {
		keys = `"` + strings.Join(b.keys, `" and "`) + `"`
	}
	switch {
	case alignment == correlator.Missing && len(b.equalRows) > 0:
		return fmt.Sprintf("no row with %s is new since the list was last read, so the write that should create it did not", keys)
	case alignment == correlator.Missing && b.row.Source.Newest != "":
		return fmt.Sprintf("no row has %s, which an earlier step sent", keys)
	case alignment == correlator.Missing:
		return fmt.Sprintf("no row has %s; create that record, or change the extractor's where", keys)
	case b.row.Source.Newest != "":
		return fmt.Sprintf("%d rows have %s, and any may be another user's; make that text unique where it is sent, with a template such as 'text {{ uuid() }}'", len(b.equalRows), keys)
	case len(b.keys) == 0:
		return fmt.Sprintf("the list has %d rows where the recording had one; add a where to the extractor", len(b.equalRows))
	}
	return fmt.Sprintf("%d rows have %s; remove the duplicates, or extend the extractor's where", len(b.equalRows), keys)
}

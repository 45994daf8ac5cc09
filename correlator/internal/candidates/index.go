package candidates

import (
	"slices"
)

// A Source is a location in a server event that has a value which the client sends later.
type Source struct {
	*Location
	Field Field
	// Key is the text, or its canonical form if the client sends it only in another form.
	Key string
	// IsNew is set if no earlier event had the value under this name, and IsFirst if none had it at all.
	IsNew, IsFirst bool

	// The caller sets these. IsEcho means that the request had the value itself, IsCreated that a
	// write produced it, and VariableID identifies the variable that is extracted here, or is 0.
	IsEcho, IsCreated bool
	VariableID        int

	signature       string  // the field's name and owner
	first           *Source // the first in its event with the same text and signature
	occurrenceCount int     // of those; maintained in first
	row             *Row
	isRowKnown      bool
}

// Row returns the row that contains the source, or nil.
func (s *Source) Row() *Row {
	if !s.isRowKnown {
		s.row, s.isRowKnown = FindRow(s.Location), true
	}
	return s.row
}

// IsRepeated reports whether the event has the value more than once under this name.
func (s *Source) IsRepeated() bool { return s.first != nil && s.first.occurrenceCount > 1 }

// An Index contains the sources of each value. For each field it keeps those of the first event and
// of the latest few, so its size does not grow with the length of the recording.
type Index map[string]*history

type history struct {
	firstEvent *Event
	fields     []*fieldHistory
	byField    map[string]*fieldHistory
}

type fieldHistory struct{ first, latest []*Source }

const (
	maxLatestSources  = 3 * maxSourcesPerField
	maxFieldsPerValue = 256
)

// Add indexes a source. Sources must be added in timeline order.
func (index Index) Add(s *Source) {
	e := s.Event()
	h := index[s.Key]
	if h == nil {
		h = &history{firstEvent: e, byField: map[string]*fieldHistory{}}
		index[s.Key] = h
	}
	f := h.byField[s.signature]
	if f == nil {
		if len(h.fields) == maxFieldsPerValue {
			delete(h.byField, h.fields[0].first[0].signature)
			h.fields = h.fields[1:]
		}
		f = &fieldHistory{}
		h.fields, h.byField[s.signature] = append(h.fields, f), f
	}
	// A push may overtake the response to the write that caused it.
	s.IsFirst = h.firstEvent == e || e.Seq == 0 && e.RespondsToWrite() && e.Write.Exchange == e.Exchange && h.firstEvent.Order > e.Write.Order
	if s.IsNew = len(f.first) == 0 || f.first[0].Event() == e; s.IsNew {
		f.first = append(f.first, s)
	} else {
		f.latest = append(f.latest[max(0, len(f.latest)+1-maxLatestSources):], s)
	}
}

// Lookup returns the sources of a value, the latest event first, and within it in document order.
func (index Index) Lookup(key string) (sources []*Source) {
	if h := index[key]; h != nil {
		for _, f := range h.fields {
			sources = append(append(sources, f.first...), f.latest...)
		}
	}
	slices.SortStableFunc(sources, func(a, b *Source) int { return b.Event().Order - a.Event().Order })
	return sources
}

// CountFields returns under how many names a value has occurred.
func (index Index) CountFields(key string) int {
	if h := index[key]; h != nil {
		return len(h.fields)
	}
	return 0
}

// Package session is the data model of recorded traffic: a session of exchanges, their messages,
// the tester's marks, and the timeline that orders them. It does no I/O.
package session

import (
	"cmp"
	"slices"
	"time"
)

// A Session is one recording, loaded in memory.
type Session struct {
	Info
	Exchanges []*Exchange // in order of ID
	Marks     []Mark      // in order of time
	Actions   []*Action   // in order of ID; empty unless the recorder launched the browser
}

// Info describes a session without its traffic.
type Info struct {
	ID       string // a UUID
	Name     string
	Started  time.Time
	Ended    time.Time
	Count    int  // exchanges
	Finished bool // false while it is recorded, and after a crash
	Paused   bool // true while a live recording is paused
	Notes    []string
}

// Exchange returns the exchange with the given ID, or nil.
func (s *Session) Exchange(id int) *Exchange {
	i, ok := slices.BinarySearchFunc(s.Exchanges, id, func(e *Exchange, id int) int { return cmp.Compare(e.ID, id) })
	if !ok {
		return nil
	}
	return s.Exchanges[i]
}

// A Mark is an annotation that the tester entered while recording. A step mark names the exchanges
// that start after it, up to the next step mark.
type Mark struct {
	At   time.Time
	Kind MarkKind
	Text string
}

// MarkKind distinguishes step marks from notes.
type MarkKind string

// The kinds of mark.
const (
	StepMark MarkKind = "step"
	NoteMark MarkKind = "note"
)

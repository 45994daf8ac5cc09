package correlator

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/align"
)

// A Merge applies the change that the recorded client made to a document to its live version. It
// is safe for concurrent use.
type Merge struct{ change *align.Change }

// NewMerge compares a document as it was read with what the client sent back. A read document
// that is an HTML form represents its hidden fields.
func NewMerge(read, sent *codecs.Node) *Merge { return &Merge{align.Compare(read, sent)} }

// Apply turns request, the recorded document with a scenario's edits, into the live document
// plus the client's change and those edits. It fails if the live document lacks an item of a
// list that the client changed or removed.
func (m *Merge) Apply(request, live *codecs.Node) error { return m.change.Apply(request, live) }

// ChangesList reports whether the client added or removed an item, so that two users who send
// the document at the same time would undo each other's change.
func (m *Merge) ChangesList() bool { return m.change.ChangesList() }

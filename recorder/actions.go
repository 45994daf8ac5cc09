package recorder

import "github.com/reprise/reprise/session"

// PutAction stores a browser action, replacing an earlier state with the same ID.
func (r *Recorder) PutAction(a *session.Action) error { return r.store.PutAction(a) }

// MarkAction starts a step that is named after a, unless the tester has named a step.
func (r *Recorder) MarkAction(a *session.Action) { r.store.MarkAction(a) }

package storage

import (
	"encoding/json/jsontext"
	json "encoding/json/v2"
	"io"
	"maps"
	"slices"

	"github.com/reprise/reprise/session"
)

// The payload of an action frame is the action's ID, the action as JSON, and its list of
// bodies. A later frame with the same ID replaces an earlier one.

// PutAction stores a browser action, replacing an earlier state with the same ID.
func (w *Writer) PutAction(a *session.Action) error {
	text, err := json.Marshal(a, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	var e encoder
	e.writeLength(a.ID)
	e.writeString(string(text))
	bodies := a.ListBodies()
	e.writeLength(len(bodies))
	for _, body := range bodies {
		loaded, err := loadBody(*body)
		if err != nil {
			return err
		}
		e.writeBody(&loaded, w.storeBody(&loaded, nil, nil, StoredXML{}))
	}
	w.add(actionFrame, e)
	return nil
}

func loadBody(b session.Body) (session.Body, error) {
	if b.Loaded() {
		return b, nil
	}
	src, err := b.Open()
	if err != nil {
		return b, err
	}
	defer src.Close()
	b.Data, err = io.ReadAll(src)
	return b, err
}

// PutActions stores each of actions.
func (w *Writer) PutActions(actions []*session.Action) error {
	for _, a := range actions {
		if err := w.PutAction(a); err != nil {
			return err
		}
	}
	return nil
}

// MarkAction starts a step that is named after a. It does nothing once the tester has
// named a step, since that step lasts until the tester names the next.
func (w *Writer) MarkAction(a *session.Action) {
	if !w.hasNamedStep.Load() {
		var e encoder
		e.writeMark(session.Mark{At: a.At, Kind: session.StepMark, Text: a.Title()})
		w.add(markFrame, e)
	}
}

// Actions returns the browser actions in order of ID. Below [Bodies], screenshots and
// files have only their Size and a Stream.
func (r *Reader) Actions(detail Detail) (actions []*session.Action, err error) {
	err = r.logs.withLock(func() error {
		actions, err = (&loader{Reader: r, detail: detail}).loadActions()
		return err
	})
	return actions, err
}

func (l *loader) loadActions() (actions []*session.Action, err error) {
	for _, id := range slices.Sorted(maps.Keys(l.actions)) {
		a, err := l.loadAction(l.actions[id])
		if err != nil {
			return nil, err
		}
		actions = append(actions, a)
	}
	return actions, nil
}

func (l *loader) loadAction(offset int64) (*session.Action, error) {
	a := new(session.Action)
	var locations []bodyLocation
	err := l.logs.decodeRecord(offset, func(d *decoder) {
		d.readInt()
		if json.Unmarshal([]byte(d.readString()), a) != nil || d.readLength() != len(a.ListBodies()) {
			d.failed = true
			return
		}
		for _, body := range a.ListBodies() {
			locations = append(locations, d.readBody(body))
		}
	})
	if err != nil {
		return nil, err
	}
	for i, body := range a.ListBodies() {
		if err := l.loadBody(body, locations[i]); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// copyActions recovers each action whose record and content are intact.
func (s *recoverer) copyActions() {
	l := &loader{Reader: s.Reader, detail: Bodies}
	for _, id := range slices.Sorted(maps.Keys(s.actions)) {
		if a, err := l.loadAction(s.actions[id]); err == nil {
			_ = s.to.PutAction(a) // its bodies are loaded, and the Writer retains a write error
		}
	}
}

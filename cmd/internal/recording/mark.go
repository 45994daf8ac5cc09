package recording

import (
	"errors"
	"strings"

	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// SendMark adds a step mark, or a note, to the running recording name, which may belong
// to another process.
func SendMark(name, text string, isNote bool) error {
	mark := session.Mark{Kind: session.StepMark, Text: strings.TrimSpace(text)}
	if mark.Text == "" {
		return errors.New("the mark's text is empty: give the step's name or the note")
	}
	if isNote {
		mark.Kind = session.NoteMark
	}
	return storage.SendMark(name, mark)
}

package ui

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/reprise/reprise/internal/atomicfile"
)

// maxUndoDepth is the number of edits of one session that can be undone.
const maxUndoDepth = 50

// A transaction is the file changes of one edit.
type transaction struct {
	changes      []fileChange
	isRolledBack bool
}

// A fileChange has the content of a file before and after an edit. nil means no file.
type fileChange struct {
	path          string
	kind          atomicfile.Kind
	before, after []byte
}

func readOptionalFile(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// trackChange runs write, and records its effect on the file at path.
func (tx *transaction) trackChange(path string, kind atomicfile.Kind, write func() error) error {
	before, err := readOptionalFile(path)
	if err != nil {
		return err
	}
	writeErr := write()
	after, err := readOptionalFile(path)
	if err == nil && !bytes.Equal(before, after) {
		tx.changes = append(tx.changes, fileChange{path, kind, before, after})
	}
	return errors.Join(writeErr, err)
}

func (tx *transaction) writeFile(path string, kind atomicfile.Kind, content []byte) error {
	return tx.trackChange(path, kind, func() error { return atomicfile.WriteBytes(path, kind, content) })
}

// rollBack restores every file, unless something else has changed one of them since.
func (tx *transaction) rollBack() error {
	for _, change := range tx.changes {
		if current, err := readOptionalFile(change.path); err != nil || !bytes.Equal(current, change.after) {
			return errors.Join(fmt.Errorf("%s was changed outside the workbench, so the edit cannot be undone", change.path), err)
		}
	}
	var err error
	for _, change := range slices.Backward(tx.changes) {
		if change.before == nil {
			err = errors.Join(err, os.Remove(change.path))
		} else {
			err = errors.Join(err, atomicfile.WriteBytes(change.path, change.kind, change.before))
		}
	}
	tx.isRolledBack = err == nil
	return err
}

// runTransaction runs edit on the files of a session. It rolls back a failed edit, and makes a
// successful one undoable.
func (s *Server) runTransaction(name string, edit func(*transaction, *scenarioFile) error) (noContent, error) {
	s.editMutex.Lock()
	defer s.editMutex.Unlock()
	file, err := s.openScenarioFile(name)
	if err != nil {
		return noContent{}, err
	}
	tx := new(transaction)
	if err := edit(tx, file); err != nil {
		return noContent{}, errors.Join(err, tx.rollBack())
	}
	s.pushUndo(name, tx)
	return noContent{}, nil
}

// pushUndo requires editMutex.
func (s *Server) pushUndo(name string, tx *transaction) {
	if stack := s.undoStacks[name]; len(tx.changes) > 0 {
		s.undoStacks[name] = append(stack[max(0, len(stack)-maxUndoDepth+1):], tx)
	}
}

func (s *Server) countUndoableEdits(name string) int {
	s.editMutex.Lock()
	defer s.editMutex.Unlock()
	return len(s.undoStacks[name])
}

func (s *Server) undoEdit(_ context.Context, in sessionRef) (noContent, error) {
	s.editMutex.Lock()
	defer s.editMutex.Unlock()
	stack := s.undoStacks[in.Session]
	if len(stack) == 0 {
		return noContent{}, errors.New("there is no edit to undo")
	}
	err := stack[len(stack)-1].rollBack()
	if err == nil {
		s.undoStacks[in.Session] = stack[:len(stack)-1]
	}
	return noContent{}, err
}

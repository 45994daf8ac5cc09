// Package storage stores a session in one bbolt file, NAME.reprise.
//
// A [Writer] records, and [Save] writes a session that is already in memory. A [Reader] pages
// through a session of any size, even while another process records it, and [Load] reads one into
// memory. [Recover] copies the intact parts of a corrupt file. docs/sessions.md describes the
// format.
package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/session"
)

// Ext is the file extension of a session.
const Ext = ".reprise"

// MaxLoaded is the size of the largest body that is read into memory. A larger one
// is read through its Stream.
const MaxLoaded = 64 << 20

// ErrDamaged is wrapped by the errors of a file that [Recover] may be able to recover.
var ErrDamaged = errors.New("damaged")

// Path returns the file for a session name: NAME.reprise, unless name already has that extension
// or is the path of a session's file.
func Path(name string) string {
	if strings.EqualFold(filepath.Ext(name), Ext) {
		return name
	}
	if _, err := os.Stat(name + Ext); err != nil && (isBolt(name) || isText(name)) {
		return name
	}
	return name + Ext
}

// Name returns the name of the session at path, without its directory.
func Name(path string) string {
	base := filepath.Base(path)
	if name, ok := strings.CutSuffix(base, TextExt); ok {
		return name
	}
	if ext := filepath.Ext(base); strings.EqualFold(ext, Ext) {
		return strings.TrimSuffix(base, ext)
	}
	return base
}

// List returns the sorted paths of the sessions in dir.
func List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if !entry.IsDir() && strings.EqualFold(filepath.Ext(entry.Name()), Ext) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// Load reads a session into memory, with its bodies and messages but without their
// XML, and closes the file. Identical bodies share their Data. It also reads
// the text form; see findText.
func Load(name string) (*session.Session, error) {
	if path := findText(name); path != "" {
		return loadText(path)
	}
	r, err := Open(name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.Session(Bodies)
}

// Save writes s as a new session. On failure it leaves no file.
func Save(name string, s *session.Session) error {
	w, err := Create(name)
	if err != nil {
		return err
	}
	w.UpdateInfo(s.Info)
	for _, m := range s.Marks {
		w.Mark(m)
	}
	err = w.PutActions(s.Actions)
	for _, x := range s.Exchanges {
		if err == nil {
			err = w.PutAll(x)
		}
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		w.Discard()
	}
	return err
}

func newDamagedError(path, format string, args ...any) error {
	return fmt.Errorf("%s is %w: %s; 'reprise recover %s' copies the intact exchanges",
		path, ErrDamaged, fmt.Sprintf(format, args...), shellquote.Path(path))
}

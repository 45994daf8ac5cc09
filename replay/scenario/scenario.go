// Package scenario reads, edits and binds scenario files.
//
// A [Definition] is the content of a file. It refers to a recording, which never changes,
// and states only what differs from it: which steps run, what is extracted and what is
// set. [Definition.Bind] combines it with the recording into a [Scenario], which is
// complete and validated, and is what the replay engine compiles. [FromSession] returns
// the Scenario for a recording that has no file.
package scenario

import (
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// A Scenario is a definition bound to its recording. It must not be modified.
type Scenario struct {
	// Definition is an expanded copy: every step has its exchange, correlations and rules,
	// changes are merged, skipped steps are removed and data is loaded.
	Definition
	Session   *session.Session // nil if every step is written manually
	Main      string           // the origin that --target replaces if it names no other
	Excluded  []ExcludedTraffic
	Lifecycle Lifecycle

	fileContents   *sync.Map // of literalFiles, by name
	literalFiles   []string  // the literal arguments of file()
	signatureHints *sync.Map // the results of ExplainSignature, by *Step

	binder   *codecs.Binder
	scrubber *redact.Scrubber // removes the session's secrets from step names
	// evidenceByName has the evidence of each value that the analysis found.
	evidenceByName map[string]string
}

// GetEvidence returns why the recording suggests that the variable with a name is dynamic, or "".
// A scenario file has it only as a comment.
func (s *Scenario) GetEvidence(name string) string { return s.evidenceByName[name] }

// ExcludedTraffic is recorded traffic that is not replayed.
type ExcludedTraffic struct {
	Origin, Reason string
	Count          int
}

// IsFile reports whether name is that of a scenario file, and not of a recording.
func IsFile(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
}

// Open returns the scenario of a YAML file, or of the recording with that name. vars
// replace or add to the scenario's own.
func Open(name string, b *codecs.Binder, vars ...Pair) (*Scenario, error) {
	d, rec, err := loadWithRecording(name)
	if err != nil {
		return nil, err
	}
	d.overrideVars(vars)
	return d.Bind(rec, b)
}

func loadWithRecording(name string) (d *Definition, rec *session.Session, err error) {
	d = &Definition{Version: Version, Recording: storage.Path(name)}
	if IsFile(name) {
		if d, err = Load(name); err != nil {
			return nil, nil, err
		}
	}
	if d.Recording != "" {
		if rec, err = storage.Load(d.ResolvePath(d.Recording)); err != nil {
			return nil, nil, d.Pos.Wrap(err)
		}
	}
	return d, rec, nil
}

// FromSession returns the scenario that replays a recording unedited: the application's
// traffic, grouped by step marks and correlated.
func FromSession(rec *session.Session, b *codecs.Binder) (*Scenario, error) {
	return (&Definition{Version: Version, Name: rec.Name, Recording: storage.Path(rec.Name)}).Bind(rec, b)
}

// Files returns the paths of the scenario file, its recording and its data files, so that
// they can be copied to another machine. An absolute path in the scenario is an error.
func (s *Scenario) Files() (files []string, _ error) {
	referenced := append([]string{s.Recording, s.Setup, s.Login, s.Logout, s.Teardown}, s.literalFiles...)
	for _, name := range slices.Sorted(maps.Keys(s.Data)) {
		referenced = append(referenced, s.Data[name].CSV)
	}
	for _, file := range referenced {
		if s.File != "" && filepath.IsAbs(filepath.FromSlash(file)) {
			return nil, s.Pos.Errorf("%s will not be found on another machine; use a path relative to the scenario's directory", file)
		}
		if file != "" {
			files = append(files, s.ResolvePath(file))
		}
	}
	for _, child := range s.Lifecycle.All() {
		childFiles, err := child.Files()
		if err != nil {
			return nil, err
		}
		files = append(files, slices.DeleteFunc(childFiles, func(file string) bool { return slices.Contains(files, file) })...)
	}
	if s.File != "" {
		files = append(files, s.File)
	}
	return files, nil
}

// All yields the steps that are not groups, in order.
func (s *Scenario) All() iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for st := range withMembers(s.Steps) {
			if !st.IsGroup() && !yield(st) {
				return
			}
		}
	}
}

// Entity returns the recorded request or message of a bound step. It is nil for a group
// and for Until.
func (st *Step) Entity() *codecs.Entity {
	switch {
	case st.RecordedExchange == nil || st.Until != "":
		return nil
	case st.RecordedMessage != nil:
		return codecs.MessageOf(st.RecordedExchange, st.RecordedMessage)
	}
	return codecs.RequestOf(st.RecordedExchange)
}

// getRecordedTime returns the time at which a bound step was recorded; the zero time for a manual step.
func (st *Step) getRecordedTime() time.Time {
	switch {
	case st.RecordedMessage != nil:
		return st.RecordedMessage.At
	case st.RecordedExchange != nil && st.Until == "":
		return st.RecordedExchange.Start
	}
	return time.Time{}
}

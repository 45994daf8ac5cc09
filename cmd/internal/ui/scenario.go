package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/atomicfile"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// A scenarioFile is a session's scenario or, until the first edit, what 'reprise script' would write.
type scenarioFile struct {
	path      string
	source    []byte
	exists    bool
	recording *session.Session
	binder    *codecs.Binder
	// bound is the result of binding source, once getBound or generateSource has computed it.
	bound *scenario.Scenario
}

func (s *Server) openScenarioFile(name string) (*scenarioFile, error) {
	recording, err := s.directory.loadSession(name)
	if err != nil {
		return nil, err
	}
	file := &scenarioFile{recording: recording, binder: s.options.Binder, exists: true}
	file.path, _ = s.directory.resolvePath(name, scenarioExt) // loadSession has validated name
	if file.source, err = os.ReadFile(file.path); errors.Is(err, fs.ErrNotExist) {
		file.exists = false
		file.source, err = file.generateSource()
	}
	return file, err
}

func (f *scenarioFile) generateSource() ([]byte, error) {
	automatic, err := scenario.FromSession(f.recording, f.binder)
	if err != nil {
		return nil, err
	}
	automatic.Recording, f.bound = f.recording.Name+storage.Ext, automatic
	return automatic.Marshal()
}

// refersToSession reports whether recording, from a file in the session directory, is the session name.
func refersToSession(recording, name string) bool {
	return recording != "" && storage.Name(recording) == name && filepath.Dir(filepath.FromSlash(recording)) == "."
}

func (f *scenarioFile) parseSource(source []byte) (*scenario.Definition, error) {
	definition, err := scenario.Parse(f.path, source)
	if err != nil {
		return nil, err
	}
	if name := f.recording.Name; !refersToSession(definition.Recording, name) {
		return nil, definition.Pos.Errorf("this scenario is not for the session %s; rename the file, or set recording: %s", name, name+storage.Ext)
	}
	return definition, nil
}

func (f *scenarioFile) bindSource(source []byte) (*scenario.Scenario, error) {
	definition, err := f.parseSource(source)
	if err != nil {
		return nil, err
	}
	return definition.Bind(f.recording, f.binder)
}

// getBound binds the file's source once, since each binding analyzes the entire recording.
func (f *scenarioFile) getBound() (_ *scenario.Scenario, err error) {
	if f.bound == nil {
		f.bound, err = f.bindSource(f.source)
	}
	return f.bound, err
}

// listTemplates returns the edits of a step that are not constant, or nil if the file is invalid.
func (f *scenarioFile) listTemplates(id scenario.StepID) (pairs scenario.Pairs) {
	bound, err := f.getBound()
	if err != nil {
		return nil
	}
	for step := range bound.All() {
		for _, pair := range step.Set {
			if getStepID(step) == id && strings.Contains(pair.Value, "{{") && !strings.Contains(pair.Value, `"{{"`) {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

// validateSource checks source before it replaces the file.
func (f *scenarioFile) validateSource(source []byte) error {
	if _, isLive, _ := storage.Stat(strings.TrimSuffix(f.path, scenarioExt) + storage.Ext); isLive {
		return errors.New("stop the recording first: a scenario that is written now would lack the later exchanges")
	}
	bound, err := f.bindSource(source)
	if err != nil {
		return err
	}
	// Only compiling detects a path without a match. An error that the file already had does not
	// reject the edit, since it may take several edits to fix.
	if err := f.compilePlan(bound); err != nil {
		if previous, bindErr := f.getBound(); bindErr == nil && f.compilePlan(previous) == nil {
			return err
		}
	}
	return nil
}

func (f *scenarioFile) compilePlan(bound *scenario.Scenario) error {
	_, err := replay.Compile(bound, replay.Options{Binder: f.binder})
	return err
}

// editScenario applies change to a session's scenario file, which keeps its comments.
func (s *Server) editScenario(name string, change func(*scenario.Editor, *scenarioFile) error) (noContent, error) {
	return s.runTransaction(name, func(tx *transaction, file *scenarioFile) error { return file.applyChange(tx, change) })
}

func (f *scenarioFile) applyChange(tx *transaction, change func(*scenario.Editor, *scenarioFile) error) error {
	editor, err := scenario.Edit(f.source)
	if err == nil {
		err = change(editor, f)
	}
	if err != nil {
		return err
	}
	return f.writeSource(tx, editor.Bytes())
}

func (f *scenarioFile) writeSource(tx *transaction, source []byte) error {
	if err := f.validateSource(source); err != nil {
		return err
	}
	return tx.writeFile(f.path, atomicfile.Scenario, source)
}

func (r stepRef) getStepID() scenario.StepID {
	return scenario.StepID{Exchange: r.ID, Message: r.Message}
}

func getStepID(step *scenario.Step) scenario.StepID {
	return scenario.StepID{Exchange: step.Exchange, Message: cmp.Or(step.Send, step.Receive)}
}

type saveScenarioCall struct {
	sessionRef
	Text string `json:"text"`
	Base string `json:"base"` // the text that was edited
}

func (s *Server) saveScenario(_ context.Context, in saveScenarioCall) (noContent, error) {
	return s.runTransaction(in.Session, func(tx *transaction, file *scenarioFile) error {
		if file.exists && string(file.source) != in.Base {
			return fmt.Errorf("%s has changed since it was shown here; copy your text, and open this tab again", file.path)
		}
		return file.writeSource(tx, []byte(in.Text))
	})
}

type setCall struct {
	stepRef
	Path     string `json:"path"`
	Template string `json:"template"`
}

func (s *Server) setValue(_ context.Context, in setCall) (noContent, error) {
	return s.editScenario(in.Session, func(editor *scenario.Editor, _ *scenarioFile) error {
		editor.Set(in.getStepID(), in.Path, in.Template)
		return nil
	})
}

type ruleCall struct {
	stepRef
	Name      string          `json:"name"`
	Expect    string          `json:"expect"`
	Otherwise scenario.Action `json:"otherwise"`
}

func (s *Server) addRule(_ context.Context, in ruleCall) (noContent, error) {
	return s.editScenario(in.Session, func(editor *scenario.Editor, _ *scenarioFile) error {
		if strings.TrimSpace(in.Expect) == "" {
			return errors.New(`“Expect” is empty; enter an expression such as at("response/status") == "200"`)
		}
		editor.AddRule(in.getStepID(), &scenario.Rule{Name: in.Name, Expect: in.Expect, Otherwise: in.Otherwise})
		return nil
	})
}

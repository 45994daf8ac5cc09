package ui

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/storage"
)

// A removal is what deleting a session does.
type removal struct {
	Files     []string `json:"files"`     // the recording is first
	StopsRuns bool     `json:"stopsRuns"` // a replay, load test or task of the session is running
}

// listSessionFiles returns the names of the files that belong to the session name: its recording,
// the scenario and rules that name that recording, its baseline, and the tables that only they use.
func (d sessionDirectory) listSessionFiles(name string) ([]string, error) {
	if _, err := d.resolvePath(name, storage.Ext); err != nil {
		return nil, err
	}
	getPath := func(file string) string { return filepath.Join(string(d), file) }
	files := []string{name + storage.Ext}
	definition, err := scenario.Load(getPath(name + scenarioExt))
	hasOwnScenario := err == nil && refersToSession(definition.Recording, name)
	if hasOwnScenario {
		files = append(files, name+scenarioExt)
		for table, data := range definition.Data {
			if data.CSV == getTableFileName(name, table) && d.exists(data.CSV) && !d.isReferenced(data.CSV, name+scenarioExt) {
				files = append(files, data.CSV)
			}
		}
	}
	if (hasOwnScenario || !d.exists(name+scenarioExt)) && d.exists(name+baselineExt) {
		files = append(files, name+baselineExt)
	}
	if rules, err := rule.Load(getPath(name + rulesExt)); err == nil && refersToSession(rules.Recording, name) {
		files = append(files, name+rulesExt)
	}
	slices.Sort(files[1:])
	return files, nil
}

func (d sessionDirectory) exists(file string) bool {
	_, err := os.Lstat(filepath.Join(string(d), file))
	return err == nil
}

// isReferenced reports whether a scenario other than excludedScenario contains the name file.
func (d sessionDirectory) isReferenced(file, excludedScenario string) bool {
	entries, _ := os.ReadDir(string(d)) // the caller has just read from this directory
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		if !scenario.IsFile(entry.Name()) || entry.Name() == excludedScenario {
			return false
		}
		content, _ := os.ReadFile(filepath.Join(string(d), entry.Name()))
		return bytes.Contains(content, []byte(file))
	})
}

func (s *Server) previewRemoval(_ context.Context, in sessionRef) (removal, error) {
	files, err := s.directory.listSessionFiles(in.Session)
	return removal{files, s.replays.isRunning(in.Session) || s.loadTests.isRunning(in.Session) || s.tasks.isRunning(in.Session)}, err
}

type removeCall struct {
	sessionRef
	Files []string `json:"files"` // those of [removal.Files] to delete besides the recording
}

func (s *Server) removeSession(_ context.Context, in removeCall) (noContent, error) {
	files, err := s.directory.listSessionFiles(in.Session)
	if err != nil {
		return noContent{}, err
	}
	if _, isLive, _ := storage.Stat(filepath.Join(string(s.directory), files[0])); isLive {
		return noContent{}, fmt.Errorf("%s is being recorded; stop the recording first", in.Session)
	}
	if s.getMockedSession() == in.Session {
		return noContent{}, fmt.Errorf("the mock of %s is running; stop it first", in.Session)
	}
	s.replays.removeSession(in.Session)
	s.loadTests.removeSession(in.Session)
	s.tasks.removeSession(in.Session)
	s.editMutex.Lock()
	defer s.editMutex.Unlock()
	s.indexes.close()
	delete(s.undoStacks, in.Session)
	for index, file := range files {
		if index == 0 || slices.Contains(in.Files, file) {
			err = errors.Join(err, os.Remove(filepath.Join(string(s.directory), file)))
		}
	}
	return noContent{}, err
}

func (s *Server) getMockedSession() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mock == nil {
		return ""
	}
	return s.mock.session
}

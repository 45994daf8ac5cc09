package ui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/cmd/internal/inspect"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// The extensions of the files that belong to a session.
const (
	scenarioExt = ".yaml"
	baselineExt = ".baseline.yaml"
	rulesExt    = ".mock.yaml"
)

// A sessionDirectory contains sessions. Every file name from the page passes through resolvePath.
type sessionDirectory string

func (f sessionDirectory) resolvePath(name, ext string) (string, error) {
	if name == "" {
		return "", errors.New("the session needs a name, such as checkout")
	}
	if !filepath.IsLocal(name) || strings.HasPrefix(name, ".") || strings.ContainsAny(name, `/\:`) || strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf(`invalid name %q: it must not start with a dot or contain /, \ or a colon`, name)
	}
	return filepath.Join(string(f), name+ext), nil
}

// loadSession reads a session with its bodies.
func (f sessionDirectory) loadSession(name string) (*session.Session, error) {
	path, err := f.resolvePath(name, storage.Ext)
	if err != nil {
		return nil, err
	}
	return storage.Load(path)
}

// formatMessage adapts a message to the page: it has file names instead of paths, and controls
// instead of command-line options.
func (f sessionDirectory) formatMessage(message string) string {
	if dir := filepath.Clean(string(f)); filepath.IsAbs(dir) && dir != filepath.Dir(dir) {
		message = strings.ReplaceAll(message, dir+string(filepath.Separator), "")
	}
	return nameControls(message)
}

func (f sessionDirectory) formatError(err error) string { return f.formatMessage(err.Error()) }

type overview struct {
	Sessions         []inspect.File   `json:"sessions"` // newest first
	Recording        *recordingStatus `json:"recording,omitempty"`
	RecordingError   string           `json:"recordingError"`   // of the last recording
	ProxyCredentials string           `json:"proxyCredentials"` // of the running recording
	PausedSessions   []string         `json:"pausedSessions"`
	Mocks            []string         `json:"mocks"`   // those without a recording
	Mocking          string           `json:"mocking"` // the session whose mock is running
}

func (s *Server) getOverview(context.Context, noContent) (o overview, err error) {
	paths, err := storage.List(string(s.directory))
	for _, path := range paths {
		file, _ := inspect.Stat(path) // its state is then unreadable, and opening it reports the cause
		o.Sessions = append(o.Sessions, file)
		if file.State == "recording" {
			if info, _, _ := storage.Stat(path); info.Paused {
				o.PausedSessions = append(o.PausedSessions, file.Name)
			}
		}
	}
	o.Mocks = s.directory.listMocks()
	slices.SortStableFunc(o.Sessions, func(a, b inspect.File) int { return b.Started.Compare(a.Started) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.RecordingError = s.recordingError; s.recording != nil {
		o.Recording, o.ProxyCredentials = s.recording.getStatus(), s.recording.call.Credentials
	}
	if s.mock != nil {
		o.Mocking = s.mock.session
	}
	return o, err
}

type recoveryResult struct {
	sessionRef
	ExchangeCount int `json:"exchangeCount"`
}

// recoverSession copies the intact records of a damaged session to a new one.
func (s *Server) recoverSession(_ context.Context, in sessionRef) (recoveryResult, error) {
	damaged, err := s.directory.resolvePath(in.Session, storage.Ext)
	if err != nil {
		return recoveryResult{}, err
	}
	name, path, err := s.directory.findUnusedName(in.Session + "-recovered")
	if err != nil {
		return recoveryResult{}, err
	}
	recovered, err := storage.Recover(damaged, path)
	return recoveryResult{sessionRef{name}, recovered.Exchanges}, err
}

// findUnusedName returns name, with a numeric suffix if a session already has it.
func (f sessionDirectory) findUnusedName(name string) (unused, path string, err error) {
	unused = name
	for n := 2; ; n++ {
		if path, err = f.resolvePath(unused, storage.Ext); err != nil {
			return "", "", err
		}
		if _, err := os.Lstat(path); err != nil {
			return unused, path, nil
		}
		unused = fmt.Sprintf("%s-%d", name, n)
	}
}

// Package sysproxy sets the system's proxy on macOS, Windows and GNOME, verifies that the settings were
// stored, and restores the previous ones.
//
// The previous settings are written to a journal before anything changes. If the recorder is killed, a
// guard process restores them immediately; if that is killed too, the next [Restore] does.
package sysproxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/program"
)

// The command and the flag with which the executable must call [Guard].
const (
	GuardCommand = "restore-proxy"
	GuardFlag    = "guard"
)

// The journal is a bbolt file because of its lock, which shows whether the owner is still running.
const journalFile = "system-proxy.db"

var journalKey = []byte("undo")

// A machine is the part of the system that tests replace.
type machine struct {
	desktop
	home       string
	run        program.Runner
	startGuard func() (stop func(), err error)
}

func getLocalMachine(home string) machine {
	run := func(name string, args ...string) (string, error) {
		defer notifySettingsChanged()
		return program.Run(name, args...)
	}
	return machine{getDesktop(runtime.GOOS), home, run, startGuard}
}

// Set makes address the system's proxy until restore is called, with the journal in the directory home.
// A macOS network service that cannot be changed is reported to warn, unless none can be.
func Set(home, address string, warn func(string)) (restore func() error, err error) {
	// KDE may have gsettings installed, but its programs read other settings.
	if strings.Contains(os.Getenv("XDG_CURRENT_DESKTOP"), "KDE") {
		err = errUnsupportedDesktop
	} else {
		restore, err = getLocalMachine(home).setProxy(address, warn)
	}
	if err != nil {
		return nil, fmt.Errorf("setting the system proxy: %w", err)
	}
	return restore, nil
}

// Restore restores the settings that a killed process left changed, and reports whether there were any.
func Restore(home string) (bool, error) {
	return getLocalMachine(home).restoreAbandoned(time.Nanosecond)
}

// Guard waits for the end of pipe, whose writer is the recorder, and then restores the settings.
func Guard(home string, pipe io.Reader) (bool, error) {
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	_, _ = io.Copy(io.Discard, pipe)
	return getLocalMachine(home).restoreAbandoned(2 * time.Second)
}

func startGuard() (stop func(), err error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	guard := exec.CommandContext(context.Background(), executable, GuardCommand, "--"+GuardFlag)
	detachProcess(guard)
	pipe, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	return func() {
		_ = pipe.Close()
		_ = guard.Wait()
	}, err
}

func (m machine) openJournal(lockTimeout time.Duration) (*bolt.DB, error) {
	return bolt.Open(filepath.Join(m.home, journalFile), 0o600, &bolt.Options{Timeout: lockTimeout})
}

func (m machine) setProxy(address string, warn func(string)) (restore func() error, err error) {
	host, port, err := net.SplitHostPort(netio.GetLocalAddress(address))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(m.home, 0o700); err != nil {
		return nil, err
	}
	journal, err := m.openJournal(200 * time.Millisecond)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errors.New("another recording is the system's proxy; stop that one first")
	} else if err != nil {
		return nil, err
	}
	stopGuard := func() {}
	scopes, err := m.journalScopes(journal, host, port)
	restore = sync.OnceValue(func() error {
		defer func() { stopGuard() }()
		isRestored, err := m.undoJournal(journal)
		if isRestored {
			err = m.verifyRestored(scopes, host, port)
		}
		return errors.Join(err, journal.Close())
	})
	if err == nil {
		var stop func()
		if stop, err = m.startGuard(); err == nil {
			stopGuard = stop
			err = m.applyScopes(journal, scopes, host, port, warn)
		}
	}
	if err != nil {
		return nil, errors.Join(err, restore())
	}
	return restore, nil
}

// journalScopes reads the current settings and saves them in the journal.
func (m machine) journalScopes(journal *bolt.DB, host, port string) ([]scope, error) {
	// What a crash left would otherwise be saved as the user's own settings.
	if _, err := m.undoJournal(journal); err != nil {
		return nil, err
	}
	scopes, err := m.readScopes(m.run, host, port)
	if err != nil {
		return nil, err
	}
	return scopes, writeJournal(journal, scopes)
}

func writeJournal(journal *bolt.DB, scopes []scope) error {
	var commands [][]string
	for _, s := range scopes {
		commands = append(commands, s.undoCommands...)
	}
	encoded, err := json.Marshal(commands)
	if err != nil {
		return err
	}
	return journal.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(journalKey)
		if err != nil {
			return err
		}
		return bucket.Put(journalKey, encoded)
	})
}

// applyScopes changes every scope and reads it back, because the tools can exit with 0 without storing
// anything. It fails if no scope selects the proxy afterwards.
func (m machine) applyScopes(journal *bolt.DB, scopes []scope, host, port string, warn func(string)) error {
	for i := range scopes {
		for _, args := range scopes[i].setCommands {
			if scopes[i].err == nil {
				_, scopes[i].err = m.run(m.tool, args...)
			}
		}
	}
	current, err := m.readScopes(m.run, host, port)
	if err != nil {
		return err
	}
	var changed []scope
	var failures []error
	for _, before := range scopes {
		after := findScope(current, before.name)
		if !reflect.DeepEqual(after.undoCommands, before.undoCommands) {
			changed = append(changed, before)
		}
		if before.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w; %s", before.name, before.err, m.remedy))
		} else if !after.isApplied {
			failures = append(failures, fmt.Errorf("%s: %s did not store the settings; %s", before.name, m.tool, m.remedy))
		}
	}
	// Undoing a scope that refused the change would only fail again.
	if err := writeJournal(journal, changed); err != nil || len(failures) == len(scopes) {
		return errors.Join(append(failures, err)...)
	}
	for _, failure := range failures {
		warn("the system proxy is not set for " + failure.Error())
	}
	return nil
}

func findScope(scopes []scope, name string) scope {
	if index := slices.IndexFunc(scopes, func(s scope) bool { return s.name == name }); index >= 0 {
		return scopes[index]
	}
	return scope{}
}

func (m machine) verifyRestored(original []scope, host, port string) error {
	current, err := m.readScopes(m.run, host, port)
	for _, s := range current {
		if s.isApplied && !findScope(original, s.name).isApplied {
			return fmt.Errorf("restoring the system proxy: %s still selects the recorder; change it in the system's network settings", s.name)
		}
	}
	return err
}

func (m machine) restoreAbandoned(lockTimeout time.Duration) (bool, error) {
	if _, err := os.Stat(filepath.Join(m.home, journalFile)); err != nil {
		return false, nil // the proxy was never set
	}
	journal, err := m.openJournal(lockTimeout)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return false, nil // its owner is still running
	} else if err != nil {
		return false, err
	}
	defer journal.Close()
	return m.undoJournal(journal)
}

// undoJournal runs every command in the journal, even after one fails, and always empties it: old
// settings that were retried weeks later would overwrite newer ones.
func (m machine) undoJournal(journal *bolt.DB) (isRestored bool, err error) {
	var commands [][]string
	var undoErr error
	err = journal.Update(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(journalKey)
		if bucket == nil {
			return nil
		}
		undoErr = json.Unmarshal(bucket.Get(journalKey), &commands)
		for _, args := range commands {
			_, err := m.run(m.tool, args...)
			undoErr = errors.Join(undoErr, err)
		}
		return tx.DeleteBucket(journalKey)
	})
	if err = errors.Join(undoErr, err); err != nil {
		return false, fmt.Errorf("restoring the system proxy: %w; check it in the system's network settings", err)
	}
	return len(commands) > 0, nil
}

package certs

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/program"
	"github.com/reprise/reprise/internal/testenv"
)

// newFakeMachine returns a machine with a temporary root and home directory.
func newFakeMachine(t *testing.T, system string, run program.Runner) TrustEnvironment {
	return TrustEnvironment{OS: system, Root: t.TempDir(), Home: t.TempDir(), Sudo: true, Run: run}
}

func TestTrustIsVerifiedOnMacAndWindows(t *testing.T) {
	ca := newTemporaryCA(t)
	for system, commands := range map[string]struct{ add, remove string }{
		"darwin":  {"add-trusted-cert -r trustRoot", "delete-certificate -t -Z " + ca.getThumbprint()},
		"windows": {"-user -addstore Root " + ca.Path(), "-user -delstore Root " + ca.getThumbprint()},
	} {
		isStored, ignoresWrites := false, true
		m := newFakeMachine(t, system, func(_ string, args ...string) (string, error) {
			switch command := strings.Join(args, " "); {
			case strings.HasPrefix(command, commands.add):
				isStored = !ignoresWrites
			case strings.HasPrefix(command, commands.remove):
				isStored = false
			case !isStored:
				return "", errors.New("not found")
			}
			return ca.getThumbprint() + " " + ca.pair.Leaf.Subject.CommonName, nil
		})
		if names, err := ca.Trust(m); err == nil || len(names) > 0 {
			t.Errorf("%s: an ignored write returned %q, %v", system, names, err)
		}
		ignoresWrites = false
		_, err := ca.Trust(m)
		requireNoError(t, err)
		if _, err = ca.Untrust(m); err != nil || isStored {
			t.Errorf("%s: Untrust returned %v", system, err)
		}
	}
}

func TestTrustOnLinux(t *testing.T) {
	testenv.RequireProgram(t, "certutil")
	ca := newTemporaryCA(t)
	m := newFakeMachine(t, "linux", nil)
	anchors, bundle := filepath.Join(m.Root, "usr/local/share/ca-certificates"), filepath.Join(m.Root, "etc/ssl/certs/ca-certificates.crt")
	m.Run = func(name string, args ...string) (string, error) {
		switch {
		case name == "certutil":
			return program.Run(name, args...)
		case args[0] == "update-ca-certificates":
			return program.Run("sh", "-c", `find "$1" -type f -exec cat {} + >"$2"`, "sh", anchors, bundle)
		}
		return program.Run(args[0], args[1:]...) // without sudo, below m.Root
	}
	m.HasChromium = true
	profile := filepath.Join(m.Home, ".mozilla/firefox/a b.default")
	for _, directory := range []string{anchors, filepath.Dir(bundle), profile} {
		requireNoError(t, os.MkdirAll(directory, 0o700))
	}
	requireNoError(t, m.runCommand("certutil", "-N", "--empty-password", "-d", "sql:"+profile))

	for _, step := range []struct {
		change        func(TrustEnvironment) ([]string, error)
		expectedCount int
	}{{ca.Trust, 1}, {ca.Trust, 1}, {ca.Untrust, 0}, {ca.Untrust, 0}} {
		names, err := step.change(m)
		requireNoError(t, err)
		files, _ := os.ReadDir(anchors)
		for _, database := range []string{profile, filepath.Join(m.Home, ".pki/nssdb")} {
			listing, err := m.Run("certutil", "-L", "-d", "sql:"+database)
			requireNoError(t, err)
			if len(names) != 3 || len(files) != step.expectedCount || strings.Count(listing, "Reprise CA") != step.expectedCount {
				t.Fatalf("expected %d in each of %q, found %v and %s", step.expectedCount, names, files, listing)
			}
		}
	}
}

func TestTrustReportsWhatIsMissing(t *testing.T) {
	ca := newTemporaryCA(t)
	m := newFakeMachine(t, "linux", func(string, ...string) (string, error) { return "", exec.ErrNotFound })
	if _, err := ca.Trust(m); err == nil || !strings.Contains(err.Error(), "manually") {
		t.Errorf("with no store: %v", err)
	}
	m.DataHome = t.TempDir()
	requireNoError(t, os.MkdirAll(filepath.Join(m.DataHome, "pki/nssdb", nssDatabaseFile), 0o700))
	if _, err := ca.Trust(m); err == nil || !strings.Contains(err.Error(), "libnss3-tools") || !strings.Contains(err.Error(), m.DataHome) {
		t.Errorf("with no certutil: %v", err)
	}
}

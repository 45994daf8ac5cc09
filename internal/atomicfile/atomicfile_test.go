package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func createFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func assertOnlyFile(t *testing.T, path, expected string) {
	t.Helper()
	if actual, _ := os.ReadFile(path); string(actual) != expected {
		t.Errorf("%s contains %q, expected %q", path, actual, expected)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the directory contains %v, expected one file", entries)
	}
}

func TestWriteReplacesOnlyTheSameKind(t *testing.T) {
	for _, c := range []struct {
		name, content string
		kind          Kind
		isReplaced    bool
	}{
		{"shop.reprise", "damaged", HTML, false},
		{"backup.html", strings.Repeat("\x00", 16) + "\xed\xda\x0c\xed", HTML, false},
		{"shop.yaml", "version: 1\nrecording: shop.reprise\n", XML, false},
		{"shop.xml", "\uFEFFsteps:\n", XML, false},
		{"shop.yaml", "recording: shop.reprise\n", Baseline, false},
		{"shop.yaml", "recording: shop.reprise\nsteps:\n", Rules, false},
		{"shop.mock.yaml", "recording: shop.reprise\nrules:\n", Rules, true},
		{"shop.baseline.yaml", "steps:\n", Scenario, false},
		{"shop.txt", "reprise-session 1\n", HAR, false},
		{"users.csv", "name\nann\n", HTML, false},
		{"notes.txt", "call Ann", HTML, false},
		{"shop.har", `{"log": {}}`, JSON, false},
		{"shop.yaml", "version: 1\n", Scenario, true},
		{"shop.baseline.yaml", "steps:\n", Baseline, true},
		{"results", `<?xml version="1.0"?>`, XML, true},
		{"report.html", "old", HTML, true},
		{"empty", "", HAR, true},
	} {
		path := createFile(t, c.name, c.content)
		checkErr, err := Check(path, c.kind), WriteBytes(path, c.kind, []byte("new"))
		if (err == nil) != c.isReplaced || (checkErr == nil) != c.isReplaced {
			t.Errorf("writing %s to %s: Check returned %v and Write %v", c.kind, c.name, checkErr, err)
		}
		if c.isReplaced {
			c.content = "new"
		}
		assertOnlyFile(t, path, c.content)
	}
}

func TestFailedWriteKeepsTheFile(t *testing.T) {
	path := createFile(t, "report.html", "old")
	err := Write(path, HTML, func(output io.Writer) error {
		output.Write(make([]byte, 1<<20))
		return io.ErrUnexpectedEOF
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("error is %v, expected that of the write function", err)
	}
	assertOnlyFile(t, path, "old")
}

func TestCreateRejectsAnExistingFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.yaml")
	if err := Create(path, Scenario, []byte("first")); err != nil {
		t.Fatal(err)
	}
	if err := Create(path, Scenario, []byte("second")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("error is %v, expected fs.ErrExist", err)
	}
	assertOnlyFile(t, path, "first")
}

func TestWriteFollowsSymbolicLinks(t *testing.T) {
	target, link := createFile(t, "rules.yaml", "old"), filepath.Join(t.TempDir(), "link.yaml")
	if err := os.Symlink(target, link); err != nil {
		t.Skip(err)
	}
	if err := WriteBytes(link, Rules, []byte("new")); err != nil {
		t.Fatal(err)
	}
	assertOnlyFile(t, target, "new")
}

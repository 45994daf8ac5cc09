// Package testenv checks for test dependencies other than Go. If one is missing, the test
// is skipped with the reason, or fails if REPRISE_NO_SKIP is set, as it is in .ci/run.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// SkipOrFail skips a test whose dependency is missing, or fails it if REPRISE_NO_SKIP is set.
func SkipOrFail(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("REPRISE_NO_SKIP") != "" {
		t.Fatal("no test may skip in CI: " + reason)
	}
	t.Skip(reason)
}

// RequireProgram returns the path of a program.
func RequireProgram(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		SkipOrFail(t, "needs "+program+" on PATH")
	}
	return path
}

// FindModuleRoot returns the module's root directory.
func FindModuleRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	t.Fatal("no go.mod above the working directory")
	return ""
}

// RequireNodeModules returns the installed libraries of .ci/npm/TOPIC, for NODE_PATH.
func RequireNodeModules(t testing.TB, topic string) string {
	t.Helper()
	RequireProgram(t, "node")
	dir := filepath.Join(FindModuleRoot(t), ".ci", "npm", topic, "node_modules")
	if _, err := os.Stat(dir); err != nil {
		SkipOrFail(t, "needs: npm install --prefix .ci/npm/"+topic)
	}
	return dir
}

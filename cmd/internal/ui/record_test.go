//go:build unix

package ui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLaunchedBrowserIsConfiguredForTheProxy(t *testing.T) {
	r, program := newTestHarness(t), filepath.Join(t.TempDir(), "browser")
	call := recordCall{sessionRef: sessionRef{"visit"}, Source: "browser", URL: "http://127.0.0.1:1/cart"}
	t.Setenv("REPRISE_BROWSER", program)
	expectError(r, "record/start", call) // the program does not exist yet; the session name remains available

	os.WriteFile(program, []byte("#!/bin/sh\necho \"$@\" >&2\nexit 3\n"), 0o700)
	message := expectError(r, "record/start", call)
	for _, expected := range []string{"--proxy-server=127.0.0.1:", r.options.CA.SPKI(), "--remote-debugging-pipe"} {
		if !strings.Contains(message, expected) || strings.Contains(message, "--remote-debugging-port") {
			t.Errorf("error = %q, expected it to contain %q", message, expected)
		}
	}
}

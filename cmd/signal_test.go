//go:build unix

package cmd_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/internal/nettest"
)

const childCommandVariable = "REPRISE_TEST_SIGNALLED"

// TestSignalledProcess is the program that TestSignalsEndCommandsCleanly starts.
func TestSignalledProcess(t *testing.T) {
	line := os.Getenv(childCommandVariable)
	if line == "" {
		t.Skip("runs as a child of TestSignalsEndCommandsCleanly")
	}
	os.Args = strings.Fields("reprise " + line)
	cmd.Main()
}

func TestSignalsEndCommandsCleanly(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		useEmptyDirectory(t)
		requests := make(chan struct{}, 100)
		unresponsive := nettest.Serve(t, nettest.Listen(t), func(p nettest.Conn) { requests <- struct{}{}; p.ReadRemainder() })
		saveSession(t, "visit", newShopSession("http://"+unresponsive))
		for line, expectedStatus := range map[string]int{"record new --listen 0": 0, "mock visit --listen 0": 0, "ui --listen 0 --no-open": 0, "replay visit": 1} {
			var output screen
			child := exec.CommandContext(t.Context(), self, "-test.run=^TestSignalledProcess$")
			child.Env, child.Stdout, child.Stderr = append(os.Environ(), childCommandVariable+"="+line), &output, &output
			if err := child.Start(); err != nil {
				t.Fatal(err)
			}
			nettest.WaitUntil(t, line, func() bool {
				return expectedStatus == 1 && len(requests) > 0 || expectedStatus == 0 && loopbackAddress.MatchString(output.String())
			})
			child.Process.Signal(signal)
			child.Wait()
			if child.ProcessState.ExitCode() != expectedStatus {
				t.Errorf("%s: %v after %v:\n%s", line, child.ProcessState, signal, output.String())
			}
		}
		if listed := expectRun(t, 0, "list"); strings.Contains(listed, "interrupted") {
			t.Errorf("after %v:\n%s", signal, listed)
		}
	}
}

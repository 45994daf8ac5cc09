//go:build unix

package plugin

import (
	"os"
	"syscall"
)

// newProcessGroup shields the plug-in from Ctrl-C, because it must still decode the end of a
// recording.
func newProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// killGroup also kills the child processes of a wrapper script.
func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

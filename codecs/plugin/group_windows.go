package plugin

import (
	"os"
	"syscall"
)

// newProcessGroup shields the plug-in from Ctrl-C, because it must still decode the end of a
// recording.
func newProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func killGroup(p *os.Process) { _ = p.Kill() }

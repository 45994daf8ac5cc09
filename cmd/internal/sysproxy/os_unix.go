//go:build unix

package sysproxy

import (
	"os/exec"
	"syscall"
)

// notifySettingsChanged has nothing to do: these systems' tools notify running programs themselves.
func notifySettingsChanged() {}

// detachProcess allows the guard to outlive a signal to the recorder's process group.
func detachProcess(guard *exec.Cmd) { guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

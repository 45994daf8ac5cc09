package sysproxy

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// notifySettingsChanged makes running programs read the settings again.
func notifySettingsChanged() {
	const settingsChanged, refresh = 39, 37
	setOption := windows.NewLazySystemDLL("wininet.dll").NewProc("InternetSetOptionW")
	if setOption.Find() == nil {
		_, _, _ = setOption.Call(0, settingsChanged, 0, 0)
		_, _, _ = setOption.Call(0, refresh, 0, 0)
	}
}

// detachProcess allows the guard to outlive a closed console.
func detachProcess(guard *exec.Cmd) {
	guard.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}

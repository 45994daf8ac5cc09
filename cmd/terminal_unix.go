//go:build unix

package cmd

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// ownsTerminal reports whether file is a terminal that this process may read. It
// also ensures that a later move to the background fails that read, and does
// not suspend the process.
func ownsTerminal(file *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	if group, _ := unix.Getpgid(0); err != nil || foreground != group {
		return false
	}
	signal.Ignore(unix.SIGTTIN)
	return true
}

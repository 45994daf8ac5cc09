//go:build race

package netio

import (
	"errors"
	"syscall"
)

// callRaw uses the regular calls, from which the race detector learns that a server in the same process
// wrote its response before the client read it.
func callRaw(trap, fd uintptr, buffer []byte) (int, syscall.Errno) {
	call := syscall.Read
	if trap == syscall.SYS_WRITE {
		call = syscall.Write
	}
	size, err := call(int(fd), buffer)
	errno, _ := errors.AsType[syscall.Errno](err)
	return size, errno
}

//go:build !race

package netio

import (
	"syscall"
	"unsafe"
)

// callRaw makes the system call trap, which is a read or a write.
func callRaw(trap, fd uintptr, buffer []byte) (int, syscall.Errno) {
	size, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer)))
	return int(size), errno
}

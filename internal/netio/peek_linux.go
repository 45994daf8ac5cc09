package netio

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// peekSocket does not notify the scheduler, which costs more than a call that cannot block.
func peekSocket(fd uintptr, buffer *[1]byte) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(buffer)), 1, unix.MSG_PEEK, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

//go:build unix && !linux

package netio

import "syscall"

func peekSocket(fd uintptr, buffer *[1]byte) error {
	_, _, err := syscall.Recvfrom(int(fd), buffer[:], syscall.MSG_PEEK)
	return err
}

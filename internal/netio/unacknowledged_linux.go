package netio

import (
	"net"

	"golang.org/x/sys/unix"
)

func countUnacknowledgedBytes(socket *net.TCPConn) (count int) {
	if raw := getRawConn(socket); raw != nil {
		// On a failure count is 0, which proves nothing.
		_ = raw.Control(func(fd uintptr) { count, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) })
	}
	return count
}

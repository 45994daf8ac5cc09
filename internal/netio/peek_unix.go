//go:build unix

package netio

import (
	"errors"
	"net"
	"syscall"
)

// A socketPeeker tests whether a read would return immediately. The portable alternative is a read with a
// deadline, which always waits for that deadline on an idle connection; see BenchmarkIsIdle.
type socketPeeker struct {
	raw      syscall.RawConn
	callback func(fd uintptr) // bound once, so that peeking does not allocate
	buffer   [1]byte
	err      error
}

func newSocketPeeker(socket *net.TCPConn) *socketPeeker {
	raw := getRawConn(socket)
	if raw == nil {
		return nil
	}
	p := &socketPeeker{raw: raw}
	p.callback = func(fd uintptr) { p.err = peekSocket(fd, &p.buffer) }
	return p
}

func (p *socketPeeker) isReadable() bool {
	return p.raw.Control(p.callback) != nil || !errors.Is(p.err, syscall.EAGAIN)
}

func getRawConn(socket *net.TCPConn) syscall.RawConn {
	if socket == nil {
		return nil
	}
	raw, _ := socket.SyscallConn() // nil on failure
	return raw
}

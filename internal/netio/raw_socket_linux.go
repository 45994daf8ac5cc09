package netio

import (
	"io"
	"net"
	"os"
	"syscall"
)

// A rawSocket reads and writes without notifying the scheduler, since a call on a non-blocking socket
// cannot block. Otherwise each call after an idle moment wakes the runtime's monitor thread, and a slow
// one hands the processor to another thread. One goroutine may read while another writes.
type rawSocket struct {
	*net.TCPConn
	raw              syscall.RawConn
	reading, writing rawTransfer
}

// A rawTransfer is the state of one read or write.
type rawTransfer struct {
	trap     uintptr
	callback func(fd uintptr) bool // attempt, bound once so that no call allocates
	buffer   []byte
	size     int
	errno    syscall.Errno
}

// WithRawSyscalls returns a connection whose reads and writes cost less CPU time, or conn itself unless
// it is a TCP connection.
func WithRawSyscalls(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	s := &rawSocket{TCPConn: tcp, raw: raw, reading: rawTransfer{trap: syscall.SYS_READ}, writing: rawTransfer{trap: syscall.SYS_WRITE}}
	s.reading.callback, s.writing.callback = s.reading.attempt, s.writing.attempt
	return s
}

func (t *rawTransfer) attempt(fd uintptr) (isDone bool) {
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		t.size, t.errno = callRaw(t.trap, fd, t.buffer)
	}
	return t.errno != syscall.EAGAIN
}

// finish returns the result as the net package would. waitErr is a timeout or a local close.
func (t *rawTransfer) finish(operation string, waitErr error) (int, error) {
	size := max(t.size, 0) // it is -1 after an error
	t.buffer, t.size = nil, 0
	if waitErr == nil && t.errno != 0 {
		return 0, &net.OpError{Op: operation, Net: "tcp", Err: os.NewSyscallError(operation, t.errno)}
	}
	if wrapped, ok := waitErr.(*net.OpError); ok { //nolint:errorlint // RawConn returns this type
		wrapped.Op = operation
	}
	return size, waitErr
}

func (s *rawSocket) Read(p []byte) (int, error) {
	s.reading.buffer = p
	size, err := s.reading.finish("read", s.raw.Read(s.reading.callback))
	if size == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return size, err
}

func (s *rawSocket) Write(p []byte) (writtenCount int, err error) {
	for writtenCount < len(p) && err == nil {
		var size int
		s.writing.buffer = p[writtenCount:]
		size, err = s.writing.finish("write", s.raw.Write(s.writing.callback))
		writtenCount += size
	}
	return writtenCount, err
}

// NetConn returns the underlying connection, as tls.Conn.NetConn does.
func (s *rawSocket) NetConn() net.Conn { return s.TCPConn }

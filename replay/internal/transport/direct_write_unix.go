//go:build unix

package transport

import (
	"net"
	"syscall"

	"github.com/reprise/reprise/internal/netio"
)

// A directWriter writes a request and sleeps until the socket is readable. That saves the read which
// Go would try first, and which cannot succeed yet; see BenchmarkHTTP1Write. If the peer half-closed
// before the write, no readiness event follows, and the wait ends at the read deadline.
type directWriter struct {
	conn         net.Conn
	raw          syscall.RawConn       // of the socket under conn
	callback     func(fd uintptr) bool // writeOnce, bound once so that no request allocates
	data         []byte
	writtenCount int
	err          error
	hasWritten   bool
}

func newDirectWriter(conn net.Conn) *directWriter {
	raw, err := netio.FindSocket(conn).SyscallConn()
	if err != nil {
		return nil
	}
	w := &directWriter{conn: conn, raw: raw}
	w.callback = w.writeOnce
	return w
}

// writeAndWait returns the result of the write. The caller's read reports an error of the wait.
func (w *directWriter) writeAndWait(data []byte) (int, error) {
	w.data, w.hasWritten = data, false
	_ = w.raw.Read(w.callback)
	w.data = nil
	if !w.hasWritten { // the read deadline had passed
		return w.conn.Write(data)
	}
	return w.writtenCount, w.err
}

// writeOnce runs inside the wait for readability, so that the response's event cannot be missed.
func (w *directWriter) writeOnce(uintptr) (isDone bool) {
	if w.hasWritten {
		return true
	}
	w.hasWritten = true
	w.writtenCount, w.err = w.conn.Write(w.data)
	return w.err != nil
}

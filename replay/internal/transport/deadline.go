package transport

import (
	"net"
	"time"
)

// maxReadInterval is the longest read deadline that a socket is given. It also bounds a wait whose
// readiness event was missed; see directWriter.
const maxReadInterval = 250 * time.Millisecond

// expiredDeadline interrupts a pending read.
var expiredDeadline = time.Unix(1, 0)

// socketDeadlines sets a socket's deadlines lazily. Moving one is a timer operation, so each setting
// serves many requests.
type socketDeadlines struct{ read, write time.Time }

// armRead makes reads time out no later than due, which may be zero for never. They may time out
// earlier, in which case the caller calls rearmRead.
func (d *socketDeadlines) armRead(socket net.Conn, now, due time.Time) {
	if due.IsZero() && d.read.IsZero() || d.read.After(now) && (due.IsZero() || !d.read.After(due)) {
		return
	}
	if limit := now.Add(maxReadInterval); due.IsZero() || due.After(limit) {
		due = limit
	}
	d.setRead(socket, due)
}

// rearmRead follows a read timeout, and reports false if due has passed.
func (d *socketDeadlines) rearmRead(socket net.Conn, due time.Time) bool {
	d.setRead(socket, due)
	return due.IsZero() || time.Now().Before(due)
}

func (d *socketDeadlines) setRead(socket net.Conn, deadline time.Time) {
	d.read = deadline
	_ = socket.SetReadDeadline(deadline) // on a closed socket the read fails too
}

// clearReadDeadline follows a call that may have cleared the socket's read deadline.
func (d *socketDeadlines) clearReadDeadline() { d.read = expiredDeadline }

// armWrite makes writes time out at due or slightly later. It cannot be early, because a write timeout
// breaks a TLS connection.
func (d *socketDeadlines) armWrite(socket net.Conn, due time.Time, timeout time.Duration) {
	if slack := d.write.Sub(due); slack < 0 || slack > timeout/16 {
		d.write = due.Add(timeout / 32)
		_ = socket.SetWriteDeadline(d.write) // on a closed socket the write fails too
	}
}

//go:build !linux

package netio

import "net"

// WithRawSyscalls returns conn, since only Linux has a cheaper way to read and write it.
func WithRawSyscalls(conn net.Conn) net.Conn { return conn }

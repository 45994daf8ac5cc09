//go:build !unix

package netio

import "net"

type socketPeeker struct{}

func newSocketPeeker(*net.TCPConn) *socketPeeker { return nil }

func (*socketPeeker) isReadable() bool { return true }

//go:build !linux

package netio

import "net"

func countUnacknowledgedBytes(*net.TCPConn) int { return 0 }

//go:build !unix

package transport

import "net"

type directWriter struct{ conn net.Conn }

func newDirectWriter(conn net.Conn) *directWriter { return &directWriter{conn} }

func (w *directWriter) writeAndWait(data []byte) (int, error) { return w.conn.Write(data) }

package wire

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
)

// ServeHTTP2 serves a decrypted connection whose next bytes are the HTTP/2 preface. It returns
// once the connection and all its handlers have ended.
func ServeHTTP2(ctx context.Context, conn net.Conn, handle http.HandlerFunc) {
	// The server does not wait for its handlers, and may start one as it ends.
	var streams sync.RWMutex
	defer streams.Lock()
	listener := make(singleConnListener, 1)
	listener <- conn
	server := &http.Server{
		Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(listener)
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if streams.TryRLock() {
				defer streams.RUnlock()
				handle(w, r)
			}
		}),
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	_ = server.Serve(listener) // it ends with its connection
}

// singleConnListener accepts the connections in the channel, and is closed with the channel.
type singleConnListener chan net.Conn

func (l singleConnListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (singleConnListener) Close() error   { return nil }
func (singleConnListener) Addr() net.Addr { return &net.TCPAddr{} }

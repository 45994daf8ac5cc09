package proxy

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/wire"
)

const (
	// watchDelay is how long an exchange runs before a goroutine is started to detect a disconnect.
	watchDelay = 100 * time.Millisecond
	// halfCloseTimeout is how long the origin may send nothing after the client has half-closed.
	halfCloseTimeout = 2 * time.Second
)

// A disconnectWatcher reads from the client while a slow exchange waits for something else.
type disconnectWatcher struct {
	watchTimer     *time.Timer
	isWatching     bool
	watchDone      chan struct{}
	isClientClosed atomic.Bool
	editContext    context.Context // ends when the client closes
	cancelEdits    context.CancelFunc
}

func (h *http1Conn) startWatching() {
	h.isWatching = true
	if h.watchTimer == nil {
		h.watchDone = make(chan struct{}, 1)
		h.watchTimer = time.AfterFunc(watchDelay, h.watchClient)
	} else {
		h.watchTimer.Reset(watchDelay)
	}
}

func (h *http1Conn) stopWatching() {
	if h.isWatching && !h.watchTimer.Stop() {
		h.conn.Interrupt(h.watchDone)
	}
	h.isWatching = false
}

// watchClient ends a slow exchange whose client has disconnected or whose origin never responds.
func (h *http1Conn) watchClient() {
	defer func() { h.watchDone <- struct{}{} }()
	upstream := h.upstream
	if upstream != nil {
		defer h.startResponseTimer(upstream.Conn).Stop()
	}
	var err error
	for err == nil && len(h.conn.Buffered()) < wire.MaxHeaderBytes {
		err = h.conn.Fill()
	}
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	h.isClientClosed.Store(true)
	h.cancelEdits()
	if upstream != nil {
		// A client may half-close and still read, so only the half-close is passed on.
		_ = upstream.CloseWrite()
		_ = upstream.SetReadDeadline(time.Now().Add(halfCloseTimeout))
	}
}

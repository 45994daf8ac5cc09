package recorder

import (
	"net/http"
	"strings"
	"time"

	"github.com/reprise/reprise/session"
)

// A pauseInterval is the latest pause. end is zero while it lasts.
type pauseInterval struct{ start, end time.Time }

// Pause lets traffic pass without storing it. Open streams lose their messages until
// [Recorder.Resume]. The response to a request that was sent before the pause is still stored.
func (r *Recorder) Pause() { r.setPaused(true) }

// Resume ends a pause. A stream that was opened during the pause is stored from its next
// message on, with its handshake.
func (r *Recorder) Resume() { r.setPaused(false) }

// Paused reports whether the recording is paused.
func (r *Recorder) Paused() bool {
	p := r.pause.Load()
	return p != nil && p.end.IsZero()
}

func (r *Recorder) setPaused(isPaused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case isPaused == r.Paused():
		return
	case isPaused:
		r.pause.Store(&pauseInterval{start: time.Now()})
	default:
		r.pause.Store(&pauseInterval{r.pause.Load().start, time.Now()})
	}
	r.store.SetPaused(isPaused)
}

// wasPausedAt takes a time because a TCP message is split off some time after it is received.
func (r *Recorder) wasPausedAt(at time.Time) bool {
	p := r.pause.Load()
	return p != nil && !at.Before(p.start) && (p.end.IsZero() || at.Before(p.end))
}

// mayOutlastPause reports whether x may become a stream whose handshake has no content.
func mayOutlastPause(x *session.Exchange) bool {
	return x.Kind == session.TCP || x.Request.Method == http.MethodGet || isGRPC(x.Request.Header) ||
		strings.EqualFold(x.Request.Header.Get("Upgrade"), "websocket")
}

// admitMessage reports whether to store a message, and starts recording a dormant stream
// at its first data message after the pause.
func (t *tap) admitMessage(kind session.MessageType, at time.Time) bool {
	isData := kind == session.Text || kind == session.Binary
	if t.recorder.wasPausedAt(at) {
		if isData && !t.hasOmittedMessages {
			t.hasOmittedMessages = true
			t.addNote("messages were omitted while the recording was paused")
		}
		return false
	}
	if t.isSuspended && isData {
		t.isSuspended = false
		t.recorder.register(t)
		if t.x.Start.After(at) {
			t.x.Start = at
		}
		t.addNote("the stream was opened while the recording was paused")
	}
	return !t.isSuspended
}

package recorder_test

import (
	"net/http"
	"testing"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

func TestPauseOmitsMessagesAndResumeRecordsOpenStreams(t *testing.T) {
	r, ctx := newHarness(t, recorder.Options{}), t.Context()
	origin := r.serveHTTP(func(w http.ResponseWriter, r *http.Request) {
		conn, _ := websocket.Accept(w, r, nil)
		for kind, data, err := conn.Read(ctx); err == nil; kind, data, err = conn.Read(ctx) {
			conn.Write(ctx, kind, data)
		}
	})
	dial := func(path string) (send func(string)) {
		conn, _, err := websocket.Dial(ctx, origin+path, &websocket.DialOptions{HTTPClient: nettest.NewClient(t, r.Addr(), r.ca)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.CloseNow() })
		return func(text string) {
			conn.Write(ctx, websocket.MessageText, []byte(text))
			conn.Read(ctx)
		}
	}
	expectPaused := func(expected bool) {
		if info, _, err := storage.Stat(r.Path()); err != nil || info.Paused != expected {
			t.Errorf("Info.Paused is %v (error %v), expected %v", info.Paused, err, expected)
		}
	}

	sendEarly := dial("/early")
	sendEarly("before")
	r.Pause()
	expectPaused(true)
	sendLate, sendUnused := dial("/late"), dial("/unused")
	for _, send := range []func(string){sendEarly, sendLate, sendUnused} {
		send("private")
	}
	r.Resume()
	expectPaused(false)
	sendEarly("after")
	sendLate("after")
	r.Pause()

	stored := r.finish(0)
	expectPaused(false)
	if len(stored) != 2 || stored[1].ID != 2 || stored[1].Name != "WS /late" || stored[1].Response.Status != http.StatusSwitchingProtocols {
		t.Fatalf("stored %+v, expected /early and /late", stored)
	}
	expectMessages(t, formatMessages(stored[0], session.Client), "> text before", "> text after")
	expectMessages(t, formatMessages(stored[1]), "> text after", "< text after")
	if !stored[0].Failure.IsRecordingStop() {
		t.Errorf("failure %+v, expected the end of the recording", stored[0].Failure)
	}
}

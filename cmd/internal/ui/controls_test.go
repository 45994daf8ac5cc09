package ui

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/traffic"
)

func TestErrorsNameControlsInsteadOfFlags(t *testing.T) {
	r := newTestHarness(t)
	expectControl := func(message, control string) {
		t.Helper()
		if !strings.Contains(message, control) || regexp.MustCompile(`--[a-z]|[ ']reprise [a-z]`).MatchString(message) {
			t.Errorf("got %q, expected %s and no command or flag", message, control)
		}
	}
	untrusted := nettest.ServeHTTP(t, nettest.NewTLSConfig(nettest.NewCA(t), "http/1.1"), http.NotFound)
	ref := r.saveSession("shop", untrusted, traffic.HTTP("GET /a", "200"))
	plan := planCall{sessionRef: ref}
	mustCall[runRef](r, "replay/start", replayCall{planCall: plan})
	expectControl(r.waitForReplay(ref, "failed").Message, "“Accept any certificate”")
	expectControl(expectError(r, "exchange", exchangeRef{ref, 9}), "the Traffic tab")
	expectControl(nameControls("if you may load it, add --target "+untrusted+"="+untrusted), "as “Server”")

	mustCall[runRef](r, "task/start", taskCall{planCall: plan, Task: "calibrate"})
	var view taskView
	nettest.WaitUntil(t, "the calibration", func() bool {
		view = mustCall[taskView](r, "task", ref)
		return view.State == "failed"
	})
	expectControl(view.Summary, "“Ready browser”")

	mustCall[noContent](r, "scenario/set", setCall{newStepRef("shop", 1), "request/header/x-channel", "web"})
	r.saveSession("shop", untrusted, traffic.HTTP("GET /b", "200"))
	expectControl(expectError(r, "replay/start", replayCall{planCall: plan}), "“Update the scenario”")

	expectControl(expectError(r, "record/start", recordCall{Session: "busy", Source: "manual", Listen: r.addr}), "address")
}

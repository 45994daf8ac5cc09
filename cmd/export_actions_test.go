package cmd_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

func TestHTMLExportListsStepsToReproduce(t *testing.T) {
	useEmptyDirectory(t)
	s := traffic.Session(traffic.HTTP("POST /login", "500"))
	at := s.Exchanges[0].Start.Add(-time.Second)
	s.Actions = []*session.Action{
		{ID: 1, At: at.Add(-time.Second), Kind: session.ActionFill, Target: &session.Element{Name: "Passphrase"}, Value: "tulip harbour", Secret: true},
		{
			ID: 2, At: at, Kind: session.ActionClick, Target: &session.Element{Name: "<b>Sign in"},
			Screenshot: session.NewBody([]byte("JPEG")), ConsoleErrors: []string{"Rejected: tulip harbour"},
		},
	}
	s.Marks = []session.Mark{{At: at, Kind: session.StepMark, Text: "generated name"}, {At: at.Add(time.Millisecond), Kind: session.NoteMark, Text: "it hangs"}}
	saveSession(t, "visit", s)
	for flag, hasScreenshot := range map[string]bool{"": false, " --screenshots": true} {
		os.Remove("visit.html")
		expectRun(t, 0, "export visit --html visit.html"+flag)
		data, _ := os.ReadFile("visit.html")
		for text, expected := range map[string]bool{
			"Steps to reproduce": true, "Fill Passphrase": true, "Click &lt;b&gt;Sign in": true, "Console: Rejected": true, "it hangs": true,
			"errors follow": true, "data:image/jpeg": hasScreenshot, "tulip": false, "generated name": false,
		} {
			if strings.Contains(string(data), text) != expected {
				t.Errorf("export%s: contains %q = %t", flag, text, !expected)
			}
		}
	}
}

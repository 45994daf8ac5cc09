package cmd_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/cmd/internal/inspect"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// expectRun runs a command line, checks its exit status and that it prints each of some
// texts, and returns its standard output.
func expectRun(t testing.TB, status int, line string, expectedTexts ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	actual := cmd.Run(context.Background(), strings.Fields(line), strings.NewReader(""), &stdout, &stderr)
	output := stdout.String() + stderr.String()
	if actual != status || strings.ContainsAny(output, "\x1b\u009b") {
		t.Fatalf("%s: exit %d\n%s", line, actual, output)
	}
	for _, text := range expectedTexts {
		if !strings.Contains(output, text) {
			t.Errorf("%s does not print %q:\n%s", line, text, output)
		}
	}
	return stdout.String()
}

func saveSession(t testing.TB, name string, s *session.Session) {
	t.Helper()
	decoder := recorder.NewDecoder(builtin.Binder())
	for _, x := range s.Exchanges {
		decoder.DecodeExchange(x)
	}
	if err := storage.Save(name, s); err != nil {
		t.Fatal(err)
	}
}

const (
	visitPassword = "s3cret pass&+"
	visitToken    = "Zq8vN2xL5tR7wY1bK4mP9cH3"
	jsonField     = "\nContent-Type: application/json\n\n"
)

func newShopSession(origin string) *session.Session {
	s := traffic.Session(
		traffic.HTTP("POST /login"+jsonField+`{"user":"ann","password":"`+visitPassword+`"}`, "200"+jsonField+`{"token":"`+visitToken+`"}`),
		traffic.HTTP("GET /orders/17\nAuthorization: Bearer "+visitToken, "200"+jsonField+`{"note":"<script>\u001b[2J`+"\u009b"+`"}`),
	)
	s.Marks = []session.Mark{{At: s.Exchanges[1].Start, Kind: session.StepMark, Text: "look <b>\x1b[2J"}}
	for _, x := range s.Exchanges {
		x.Origin = origin
	}
	return s
}

func TestListShowSearchAndDiff(t *testing.T) {
	t.Chdir(t.TempDir())
	expectRun(t, 0, "list", "No sessions")
	saveSession(t, "visit", newShopSession(traffic.Origin))
	expectRun(t, 0, "list", "visit", "finished")
	expectRun(t, 0, "show visit", "-- step: look", "GET /orders/{id}", "https://shop.test/orders/17")
	expectRun(t, 0, "show visit.reprise 1", `<body codec="json">`, "<user>ann</user>")
	expectRun(t, 0, "show visit 2", "&lt;script&gt;")
	expectRun(t, 0, "show visit 2 --json", `"xml":"<exchange`)
	expectRun(t, 0, "show visit 1 --curl", "curl --url https://shop.test/login")
	expectRun(t, 0, "show visit 1 --body response", visitToken)
	expectRun(t, 0, "search visit SCRIPT", "2  GET /orders/{id}  response body:")
	expectRun(t, 0, "search visit absent", "does not occur")
	expectRun(t, 0, "__complete show vi", "visit\n")
	expectRun(t, 2, "show visit 3", "has no exchange 3")
	expectRun(t, 2, "show", "usage: reprise show NAME")
	var row inspect.Summary
	if lines := strings.Split(expectRun(t, 0, "show visit --json"), "\n"); len(lines) != 3 || json.Unmarshal([]byte(lines[1]), &row) != nil ||
		row.Status != 200 || !strings.HasPrefix(row.Step, "look") {
		t.Errorf("%q", lines)
	}

	other := newShopSession("https://staging.test")
	saveSession(t, "same", other)
	expectRun(t, 0, "diff visit same", "2 the same")
	other.Exchanges[1].Response.Status = 500
	saveSession(t, "broken", other)
	expectRun(t, 1, "diff visit broken", `response/status: "200" -> "500"`)
}

func TestListAndShowDuringARecording(t *testing.T) {
	t.Chdir(t.TempDir())
	w, err := storage.Create("live")
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	w.Progress(&session.Exchange{ID: 1, Origin: traffic.Origin, Request: session.Request{Method: "GET", Target: "/slow/1"}})
	expectRun(t, 0, "list", "recording")
	expectRun(t, 0, "show live", "open", "GET /slow/{id}")
	expectRun(t, 2, "recover live", "is being recorded")
}

func TestDamagedSessionIsRefusedAndRecovered(t *testing.T) {
	t.Chdir(t.TempDir())
	saveSession(t, "visit", newShopSession(traffic.Origin))
	data, _ := os.ReadFile("visit.reprise")
	if err := os.WriteFile("visit.reprise", bytes.ReplaceAll(data, []byte("/login"), []byte("/logim")), 0o600); err != nil {
		t.Fatal(err)
	}
	expectRun(t, 2, "show visit", "is damaged", "reprise recover")
	expectRun(t, 0, "recover visit", "Saved 1 exchange", "Lost: 1")
	expectRun(t, 0, "show visit-recovered 2", "/orders/17")
}

func TestExportsContainNoSecretAndStillReplay(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("REPRISE_HOME", t.TempDir())
	var served atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const live = "Aa1Bb2Cc3Dd4Ee5Ff6Gg7Hh8"
		var form struct{ Password string }
		json.NewDecoder(r.Body).Decode(&form)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case form.Password == visitPassword:
			io.WriteString(w, `{"token":"`+live+`"}`)
		case r.Header.Get("Authorization") == "Bearer "+live:
			served.Add(1)
			io.WriteString(w, `{"note":"<script>\u001b[2J\u009b"}`)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	saveSession(t, "visit", newShopSession(server.URL))

	expectRun(t, 0, "export visit --har a.har --html a.html --session a", "set REPRISE_SECRET_PASSWORD")
	expectRun(t, 0, "export a --secrets --text a.txt") // the session file itself is compressed
	for _, name := range []string{"a.har", "a.html", "a.txt"} {
		data, err := os.ReadFile(name)
		if text := string(data); err != nil || strings.Contains(text, "s3cret") || strings.Contains(text, visitToken) || !strings.Contains(text, "/orders/17") {
			t.Errorf("%s: %v\n%s", name, err, data)
		}
		if name == "a.html" && (bytes.Contains(data, []byte("<script")) || !bytes.Contains(data, []byte("look &lt;b&gt;"))) {
			t.Errorf("recorded text became markup:\n%s", data)
		}
	}
	expectRun(t, 0, "export visit --secrets --har whole.har", "as they were sent")
	expectRun(t, 0, "import whole.har", "Imported 2 exchanges")
	expectRun(t, 0, "show whole", "-- step: look", "GET /orders/{id}")
	expectRun(t, 0, "replay whole --think 0")

	expectRun(t, 0, "import a.har redacted", "needs REPRISE_SECRET_PASSWORD")
	t.Setenv("REPRISE_SECRET_PASSWORD", visitPassword)
	expectRun(t, 0, "replay redacted --think 0")
	expectRun(t, 0, "replay a --think 0")

	// The text form is reproducible, also from itself, and is replayed with or without an import.
	expected := expectRun(t, 0, "export visit --text -")
	expectRun(t, 0, "export visit --text t.reprise.txt")
	expectRun(t, 0, "export t.reprise.txt --text t.reprise.txt")
	if actual, _ := os.ReadFile("t.reprise.txt"); string(actual) != expected || strings.Contains(expected, visitToken) {
		t.Errorf("the text is\n%s\nexpected\n%s", actual, expected)
	}
	expectRun(t, 0, "replay t.reprise.txt --think 0")
	expectRun(t, 0, "replay t --think 0")
	expectRun(t, 0, "import t.reprise.txt", "2 exchanges into t.reprise.")
	expectRun(t, 0, "import a.reprise copy", "2 exchanges")
	expectRun(t, 0, "show t", "-- step: look", "GET /orders/{id}")
	if served.Load() != 5 {
		t.Errorf("%d replays were authenticated, expected 5", served.Load())
	}
}

func TestImportAndExportLoseNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	s := newShopSession(traffic.Origin)
	s.Exchanges[0].Start = s.Exchanges[0].Start.Add(time.Hour)
	saveSession(t, "visit", s)
	expectRun(t, 2, "export visit --har visit.reprise", "reserved for recordings")
	expectRun(t, 2, "export visit --session visit", "already exists")
	expectRun(t, 2, "export visit --har no/such.har", "cannot write no/such.har")
	text := expectRun(t, 0, "export visit --har -")
	os.WriteFile("cut.har", []byte(text[:len(text)-200]), 0o600)
	os.WriteFile("late.har", []byte(text), 0o600)
	expectRun(t, 2, "import cut.har", "truncated after 1")
	expectRun(t, 2, "import late.har visit", "already exists")
	expectRun(t, 0, "import late.har")
	expectRun(t, 0, "show late 2", "/login") // in order of time
	if left, _ := os.ReadDir("."); len(left) != 4 {
		t.Errorf("files: %v", left)
	}
}

func TestCAPathAndVersion(t *testing.T) {
	t.Setenv("REPRISE_HOME", t.TempDir())
	path := strings.TrimSpace(expectRun(t, 0, "ca path", os.Getenv("REPRISE_HOME")))
	if data, _ := os.ReadFile(path); !bytes.HasPrefix(data, []byte("-----BEGIN CERTIFICATE")) || bytes.Contains(data, []byte("PRIVATE")) {
		t.Errorf("%s contains %q", path, data)
	}
	expectRun(t, 2, "ca trsut", "unknown command")
	expectRun(t, 0, "version", "reprise ")
}

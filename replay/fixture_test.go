package replay

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// A fixture is a recording with exact timings, in milliseconds.
type fixture struct{ session.Session }

const recordedOrigin = "http://shop.test"

var epoch = time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)

func millis(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// parseEntity reads a first line, header lines and, after a blank line, a body.
func parseEntity(text string) (first string, header session.Header, body session.Body) {
	rawHeaders, content, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(rawHeaders, "\n")
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		header = append(header, session.Field{Name: name, Value: value})
	}
	if content != "" {
		if header.MediaType() == "" {
			media := "text/plain"
			if strings.ContainsAny(content[:1], "{[") {
				media = "application/json"
			}
			header = header.With("Content-Type", media)
		}
		header = header.With("Content-Length", strconv.Itoa(len(content)))
	}
	return lines[0], header, session.NewBody([]byte(content))
}

// addExchange adds an exchange. An empty response means that the client disconnected.
func (f *fixture) addExchange(start, end int, request, response string) *session.Exchange {
	x := &session.Exchange{ID: len(f.Exchanges) + 1, Kind: session.HTTP, Origin: recordedOrigin, Start: epoch.Add(millis(start))}
	line, header, body := parseEntity(request)
	method, target, _ := strings.Cut(line, " ")
	x.Name, _, _ = strings.Cut(line, "?")
	x.Request = session.Request{Method: method, Target: target, Proto: "HTTP/1.1", Header: slices.Insert(header, 0, session.Field{Name: "Host", Value: "shop.test"}), Body: body}
	if x.Timing.End = millis(end - start); response == "" {
		x.Failure = &session.Failure{By: session.Client, Cause: "disconnected"}
	} else {
		line, header, body = parseEntity(response)
		status, _ := strconv.Atoi(line)
		x.Response, x.Timing.FirstByte = &session.Response{Proto: "HTTP/1.1", Status: status, Header: header, Body: body}, x.Timing.End
	}
	f.Name, f.Exchanges = "fixture", append(f.Exchanges, x)
	return x
}

// appendExchange adds an exchange after the last.
func (f *fixture) appendExchange(request, response string) *session.Exchange {
	start := 10 * len(f.Exchanges)
	return f.addExchange(start, start+5, request, response)
}

// addWebSocket adds a WebSocket. Each message is its time, > or <, and its text.
func (f *fixture) addWebSocket(start, end int, target string, messages ...string) *session.Exchange {
	x := f.addExchange(start, start+1, "GET "+target+"\nConnection: Upgrade\nUpgrade: websocket", "101\nUpgrade: websocket")
	x.Kind, x.Timing.End = session.WebSocket, millis(end-start)
	addMessages(x, messages...)
	return x
}

func addMessages(x *session.Exchange, messages ...string) {
	for i, text := range messages {
		parts := strings.SplitN(text, " ", 3)
		at, _ := strconv.Atoi(parts[0])
		from := map[string]session.Side{">": session.Client, "<": session.Server}[parts[1]]
		x.Messages = append(x.Messages, session.Message{Seq: i + 1, From: from, Type: session.Text, At: epoch.Add(millis(at)), Body: session.NewBody([]byte(parts[2]))})
	}
}

// newOptions returns options that map the main origin to live, without think time.
func newOptions(live string) Options {
	return Options{Targets: []string{live}, Think: &scenario.Think{}, Timeout: 20 * time.Second}
}

func (f *fixture) compilePlan(t testing.TB, options Options) *Plan {
	t.Helper()
	p, err := FromSession(&f.Session, options)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// compileScenario compiles a scenario. Unless f is nil, it is the scenario's recording.
func compileScenario(t testing.TB, f *fixture, yaml string, options Options) *Plan {
	t.Helper()
	dir := t.TempDir()
	if f != nil {
		if err := storage.Save(filepath.Join(dir, "fixture"), &f.Session); err != nil {
			t.Fatal(err)
		}
		yaml = "recording: fixture.reprise\n" + yaml
	}
	file := filepath.Join(dir, "test.yaml")
	if err := os.WriteFile(file, []byte("version: 1\n"+yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := Open(file, options)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func startServer(t testing.TB, handler http.HandlerFunc) string {
	return nettest.ServeHTTP(t, nil, handler)
}

func replayOnce(t testing.TB, p *Plan) *Summary {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	summary, err := p.Once(ctx, Hooks{})
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func formatTranscript(summary *Summary) string {
	var out strings.Builder
	for _, s := range summary.Steps {
		out.WriteString(s.String() + "\n")
	}
	return out.String() + summary.Verdict()
}

func expectPass(t testing.TB, p *Plan) *Summary {
	t.Helper()
	summary := replayOnce(t, p)
	if !summary.Passed {
		t.Fatalf("the replay failed:\n%s", formatTranscript(summary))
	}
	return summary
}

// expectFailure asserts that the replay fails and that its output contains each of texts.
func expectFailure(t testing.TB, p *Plan, texts ...string) *Summary {
	t.Helper()
	summary := replayOnce(t, p)
	if out := formatTranscript(summary); summary.Outcome != Failed || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(out, text) }) {
		t.Fatalf("expected a failure with %q:\n%s", texts, out)
	}
	return summary
}

func newUser(t testing.TB, p *Plan, h Hooks) *User {
	t.Helper()
	run, err := p.Start(t.Context(), DataPartition{})
	if err != nil {
		t.Fatal(err)
	}
	u := run.NewUser(0, h)
	t.Cleanup(run.Close)
	t.Cleanup(u.Close)
	return u
}

func writeBody(w http.ResponseWriter, body string) {
	_, header, _ := parseEntity("200\n\n" + body)
	w.Header().Set("Content-Type", cmp.Or(w.Header().Get("Content-Type"), header.MediaType()))
	w.Write([]byte(body))
}

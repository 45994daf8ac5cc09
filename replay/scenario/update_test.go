package scenario_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// buildFlow returns a session with a request for each "METHOD PATH[ BODY][ -> RESPONSE]".
func buildFlow(requests ...string) *session.Session {
	r := &sessionFixture{session.Session{Info: session.Info{Name: "flow"}}}
	for _, request := range requests {
		request, response, _ := strings.Cut(request, " -> ")
		fields := append(strings.SplitN(request, " ", 3), "")
		if contentType := "application/json"; strings.HasSuffix(fields[1], ".css") {
			r.add("GET https://shop.test"+fields[1], "", "", "text/css", "a{}")
		} else {
			r.add(fields[0]+" https://shop.test"+fields[1], "", fields[2], contentType, response, "Content-Type", contentType)
		}
	}
	return &r.Session
}

// A project is a directory with flow.reprise and flow.yaml.
type project struct {
	rapid.TB
	directory string
}

func (p project) getPath() string { return filepath.Join(p.directory, "flow.yaml") }

func (p project) saveRecording(rec *session.Session) {
	path := filepath.Join(p.directory, "flow.reprise")
	os.Remove(path)
	if err := storage.Save(path, rec); err != nil {
		p.Fatal(err)
	}
}

// writeScenario generates the scenario of rec, and applies pairs of old and new text to it.
func (p project) writeScenario(rec *session.Session, replacements ...string) {
	s, err := scenario.FromSession(rec, binder)
	if err != nil {
		p.Fatal(err)
	}
	generated, _ := s.Marshal()
	source := string(generated)
	for pair := range slices.Chunk(replacements, 2) {
		if !strings.Contains(source, pair[0]) {
			p.Fatalf("%q is not in\n%s", pair[0], source)
		}
		source = strings.Replace(source, pair[0], pair[1], 1)
	}
	os.WriteFile(p.getPath(), []byte(source), 0o600)
}

// update records again, updates the scenario, and returns it without its lock, and the report.
func (p project) update(rec *session.Session) (source, report string) {
	p.saveRecording(rec)
	result, err := scenario.Update(p.getPath(), "", binder)
	if err != nil {
		p.Fatal(err)
	}
	os.WriteFile(p.getPath(), result.Source, 0o600)
	if _, err := scenario.Open(p.getPath(), binder); err != nil {
		p.Fatalf("%v in\n%s", err, result.Source)
	}
	for _, change := range result.Changes {
		report += fmt.Sprintf("%s %s; ", change.Kind, change.Step)
	}
	return string(result.Source), report
}

func (p project) listSteps() (steps []string) {
	s, err := scenario.Open(p.getPath(), binder)
	if err != nil {
		p.Fatal(err)
	}
	for st := range s.All() {
		steps = append(steps, strings.TrimSpace(st.Name+" "+string(st.RecordedExchange.Request.Body.Data)))
	}
	return steps
}

func TestChangedRecordingIsRefused(t *testing.T) {
	original := []string{"GET /cart", `POST /api {"action":"add"}`, `POST /api {"action":"delete"}`}
	for expected, requests := range map[string][]string{
		"": original,
		"exchange 2 was POST /api and is now GET /offers":     {original[0], "GET /offers", original[1], original[2]},
		"exchange 2 (POST /api) has a different request/body": {original[0], original[2], original[1]},
		"exchange 3 (POST /api) no longer exists":             original[:2],
		"now ends with 4": append(original[:3:3], "POST /pay"),
	} {
		p := project{t, t.TempDir()}
		p.writeScenario(buildFlow(original...))
		p.saveRecording(buildFlow(requests...))
		if _, err := scenario.Open(p.getPath(), binder); (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
			t.Errorf("error %v, expected %q", err, expected)
		}
	}
}

func TestScenarioWithoutLockIsProtectedByNames(t *testing.T) {
	p := project{t, t.TempDir()}
	os.WriteFile(p.getPath(), []byte("recording: flow.reprise\nsteps:\n  - {name: GET /cart, exchange: 1}\n  - {name: POST /orders, exchange: 2, skip: true}\n"), 0o600)
	rec := buildFlow("GET /cart", "GET /offers", "POST /orders")
	p.saveRecording(rec)
	if _, err := scenario.Open(p.getPath(), binder); err == nil || !strings.Contains(err.Error(), "POST /orders was exchange 2 and is now exchange 3") {
		t.Errorf("error %v", err)
	}
	if source, _ := p.update(rec); !slices.Equal(p.listSteps(), []string{"GET /cart", "GET /offers"}) {
		t.Error(source)
	}
}

func TestUpdateWithSameRecordingChangesNothing(t *testing.T) {
	p := project{t, t.TempDir()}
	rec := newShopSession()
	rec.Name = "flow"
	p.writeScenario(rec)
	expected, _ := os.ReadFile(p.getPath())
	if actual, report := p.update(rec); actual != string(expected) || report != "" {
		t.Errorf("%s\nactual\n%s\nexpected\n%s", report, actual, expected)
	}
}

func TestUpdateKeepsEditsAndRegeneratesCorrelations(t *testing.T) {
	const token, key = "Zk3vQ9xLm2Pq7RtY8wNb4HcJ", "Hq2LmZx94KdW1vB7nTc5RsYe"
	p := project{t, t.TempDir()}
	p.writeScenario(buildFlow(
		`GET /form -> {"token":"`+token+`","key":"`+key+`"}`, "GET /a.css", "GET /b.css", "POST /track", "GET /old",
		`POST /orders {"token":"`+token+`","key":"`+key+`","item":"tea"}`),
		"\nsteps:\n", "\nvars: {drink: coffee}\nsteps:\n",
		"  - {name: POST /track, exchange: 4}\n", "",
		"exchange: 5}", "exchange: 5, think: 1s}",
		"      request/body/key: ", "      # request/body/key: ",
		"    exchange: 6\n    set:\n", "    exchange: 6\n    # Mine.\n    set:\n      request/body/item: \"{{ drink }}\"\n",
	)
	rec := buildFlow(
		"GET /new", `GET /form -> {"auth":{"token":"`+token+`"},"key":"`+key+`"}`, "GET /b.css", "GET /c.css", "GET /a.css", "POST /track",
		`POST /orders {"proof":"`+token+`","key":"`+key+`","item":"tea"}`)
	source, report := p.update(rec)
	if expected := "removed 5 GET /old; unmatched 5 GET /old; carried 7 POST /orders; added 1 GET /new; added 4 GET /c.css; "; report != expected {
		t.Errorf("the report is %q", report)
	}
	for text, expected := range map[string]bool{
		"static: [3, 4, 5]": true, "response/body/auth/token": true, "request/body/proof: ": true, "# Mine.": true, "{{ drink }}": true,
		"# - {name: GET /old, exchange: 5, think: 1s}": true,
		"response/body/token":                          false, "request/body/token": false, "  request/body/key": false, "name: POST /track": false,
	} {
		if strings.Contains(source, text) != expected {
			t.Errorf("contains %q: expected %v in\n%s", text, expected, source)
		}
	}
	if again, _ := p.update(rec); again != source {
		t.Errorf("a second update changed\n%s\nto\n%s", source, again)
	}
}

// Without manual edits, an update must give what 'reprise script' gives for the new recording.
func TestUpdateRegeneratesRowExtractorsAndMerges(t *testing.T) {
	record := func(otherRows string, requests ...string) *session.Session {
		return buildFlow(append(requests,
			`POST /notes {"title":"Groceries"} -> {}`,
			`GET /notes -> [`+otherRows+`,{"id":4711,"title":"Groceries"}]`,
			`GET /notes/4711 -> {"id":4711,"title":"Groceries","color":"red","owner":"ann","pinned":false,"tags":["home"]}`,
			`PUT /notes/4711 {"id":4711,"title":"Groceries","color":"blue","owner":"ann","pinned":false,"tags":["home"]} -> {}`)...)
	}
	p := project{t, t.TempDir()}
	rec := record(`{"id":4001,"title":"Books"},{"id":4002,"title":"Films"}`, "GET /health")
	p.writeScenario(rec)
	expected, _ := os.ReadFile(p.getPath())
	p.writeScenario(record(`{"id":4001,"title":"Books"}`))
	actual, _ := p.update(rec)
	if actual != string(expected) || !strings.Contains(actual, "merge:") || !strings.Contains(actual, "where:") {
		t.Errorf("actual\n%s\nexpected\n%s", actual, expected)
	}
}

func TestUpdateRenumbersChangesAndMessages(t *testing.T) {
	p := project{t, t.TempDir()}
	os.WriteFile(p.getPath(), []byte("recording: flow.reprise\nchanges:\n  - {exchange: 8, receive: 3, timeout: 5s}\n"), 0o600)
	p.update(newShopSession())
	rec := newShopSession()
	rec.Exchanges = slices.Delete(rec.Exchanges, 1, 3)
	for i, x := range rec.Exchanges {
		x.ID = i + 1
	}
	stream := rec.Exchanges[5]
	stream.Messages = slices.Delete(stream.Messages, 1, 2)
	stream.Messages[1].Seq = 2
	if source, _ := p.update(rec); !strings.Contains(source, "{exchange: 6, receive: 2, timeout: 5s}") {
		t.Error(source)
	}
}

func TestUpdateRenumbersBrowserActions(t *testing.T) {
	record := func(fields ...string) *session.Session {
		rec := buildFlow("GET /")
		for i, field := range fields {
			rec.Actions = append(rec.Actions, &session.Action{ID: i + 1, Kind: session.ActionFill, Value: "typed " + field, Target: &session.Element{Role: "textbox", Name: field}})
		}
		return rec
	}
	p := project{t, t.TempDir()}
	p.writeScenario(record("Title", "Fax", "City"), "typed City", "Paris")
	rec := record("Country", "City", "Title")
	p.saveRecording(rec)
	if _, err := scenario.Open(p.getPath(), binder); err == nil || !strings.Contains(err.Error(), "action 1 is no longer fill Title") {
		t.Errorf("error %v", err)
	}
	source, _ := p.update(rec)
	if !strings.Contains(source, "{action: 2, do: fill, role: textbox, name: City, value: Paris}") || !strings.Contains(source, "typed Country") || strings.Contains(source, "Fax") {
		t.Error(source)
	}
}

// Whatever is added, removed or reordered, a request that the scenario skipped is not sent.
func TestUpdateNeverSendsSkippedRequest(t *testing.T) {
	directory := t.TempDir()
	const skipped = `POST /api {"action":"delete"}`
	others := rapid.SliceOfN(rapid.SampledFrom([]string{"GET /a", "GET /b", "GET /a.css", "POST /c", `POST /api {"action":"add"}`, `POST /api {"action":"list"}`}), 0, 4)
	testenv.CheckProperty(t, func(t *rapid.T) {
		p := project{t, directory}
		prefix := others.Draw(t, "old prefix")
		before := slices.Concat([]string{"GET /"}, prefix, []string{skipped}, others.Draw(t, "old suffix"))
		after := slices.Concat([]string{"GET /"}, others.Draw(t, "new prefix"), []string{skipped}, others.Draw(t, "new suffix"))
		number := fmt.Sprintf("exchange: %d", len(prefix)+2)
		p.writeScenario(buildFlow(before...), number+"}", number+", skip: true}")
		if source, _ := p.update(buildFlow(after...)); slices.Contains(p.listSteps(), skipped) {
			t.Fatal(source)
		}
	})
}

package ui

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
)

// The exchanges of the demo session.
const (
	signIn = 2
	order  = 4
	pay    = 5
)

func newStepRef(session string, id int) stepRef {
	return stepRef{exchangeRef: exchangeRef{sessionRef{session}, id}}
}

func newDemoHarness(t *testing.T) (testHarness, sessionRef) {
	r := newTestHarness(t)
	return r, mustCall[sessionRef](r, "demo", noContent{})
}

type replayStatus struct {
	State, Message string
	Steps          []struct{ Exchange int }
}

// waitForReplay waits until the latest replay of a session has one of states.
func (r testHarness) waitForReplay(in sessionRef, states ...string) (status replayStatus) {
	r.Helper()
	nettest.WaitUntil(r, strings.Join(states, " or "), func() bool {
		status = mustCall[replayStatus](r, "replay", in)
		return slices.Contains(states, status.State)
	})
	return status
}

func (r testHarness) assertReplay(in sessionRef, expected string) {
	r.Helper()
	mustCall[runRef](r, "replay/start", replayCall{planCall: planCall{sessionRef: in, Think: "0"}})
	if status := r.waitForReplay(in, "passed", "failed", "paused"); status.State != expected {
		r.Fatalf("the replay is %s, expected %s: %s\n%s", status.State, expected, status.Message, r.readFile(in.Session+".yaml"))
	}
}

func TestDisablingVariablesIsReversible(t *testing.T) {
	r, demo := newDemoHarness(t)
	generated := mustCall[scenarioView](r, "scenario", demo)
	const shortForm = "recording: demo.reprise\nchanges:\n  - exchange: 4\n    let: {mine: \"{{ uuid() }}\"}\n    set: {request/header/x-run: \"run {{ mine }}\"}\n"
	for _, expected := range []string{"# A comment.\n" + generated.Text, shortForm} {
		os.WriteFile(r.getPath("demo.yaml"), []byte(expected), 0o600)
		variables := mustCall[scenarioView](r, "scenario", demo).Variables
		for _, v := range variables {
			mustCall[noContent](r, "scenario/switch", switchCall{demo, v.Name, false})
		}
		disabled := mustCall[scenarioView](r, "scenario", demo).Variables
		if len(disabled) != len(variables) || len(disabled) < 4 || slices.ContainsFunc(disabled, func(v *variable) bool { return v.IsEnabled }) {
			t.Errorf("%d of %d variables are listed, or one is still enabled", len(disabled), len(variables))
		}
		r.assertReplay(demo, "failed")
		for _, v := range variables {
			mustCall[noContent](r, "scenario/switch", switchCall{demo, v.Name, true})
		}
		r.assertReplay(demo, "passed")
		if actual := r.readFile("demo.yaml"); actual != expected {
			t.Errorf("the scenario is\n%s\nexpected\n%s", actual, expected)
		}
	}
}

func TestValueInsideAHeaderIsCorrelatedManually(t *testing.T) {
	r, demo := newDemoHarness(t)
	variables := mustCall[scenarioView](r, "scenario", demo).Variables
	token := variables[slices.IndexFunc(variables, func(v *variable) bool { return strings.Contains(v.Source.Path, "api-token") })]
	mustCall[noContent](r, "scenario/switch", switchCall{demo, token.Name, false})
	r.assertReplay(demo, "failed")
	source := newStepRef("demo", token.Source.ID)
	uses := mustCall[[]location](r, "scenario/uses", usesCall{source, token.Recorded})
	mustCall[noContent](r, "scenario/correlate", correlateCall{source, "mine", "response/body//meta[@name='api-token']/@content", uses})
	r.assertReplay(demo, "passed")
	if len(uses) != 2 || strings.Contains(r.readFile("demo.yaml"), token.Recorded) {
		t.Errorf("uses are %+v in\n%s", uses, r.readFile("demo.yaml"))
	}
}

func newTableCall(table, column string, values ...string) tableCall {
	call := tableCall{stepRef: newStepRef("demo", signIn), Table: table, Columns: []string{column}, Path: "request/body/user"}
	for _, value := range values {
		call.Rows = append(call.Rows, []string{value})
	}
	return call
}

func TestInvalidEditChangesNothing(t *testing.T) {
	r, demo := newDemoHarness(t)
	mustCall[noContent](r, "scenario/set", setCall{newStepRef("demo", order), "request/header/x-run", "{{ uuid() }}"})
	saved := r.readFile("demo.yaml")
	form := mustCall[requestForms](r, "request", newStepRef("demo", order)).Recorded
	form.XML = "<body"
	for expected, message := range map[string]string{
		"nobody":      expectError(r, "scenario/set", setCall{newStepRef("demo", order), "request/header/x-run", "{{ nobody }}"}),
		"demo.yaml:":  expectError(r, "scenario/save", saveScenarioCall{demo, "version: 1\nstepz: []", saved}),
		"has changed": expectError(r, "scenario/save", saveScenarioCall{demo, saved, "an older text"}),
		"Traffic tab": expectError(r, "scenario/set", setCall{newStepRef("demo", order), "request/segment[9]", "x"}),
		"XML":         expectError(r, "request/keep", requestCall{stepRef: newStepRef("demo", order), requestForm: form}),
		"no values":   expectError(r, "table/add", newTableCall("users", "name")),
		"row 2":       expectError(r, "table/add", newTableCall("users", "name", "ada", "name")),
	} {
		if !strings.Contains(message, expected) || strings.Contains(message, r.options.Dir) {
			t.Errorf("the error is %q, expected %q", message, expected)
		}
	}
	if files, _ := os.ReadDir(r.options.Dir); r.readFile("demo.yaml") != saved || len(files) != 2 {
		t.Errorf("the directory contains %v, and the scenario is\n%s", files, r.readFile("demo.yaml"))
	}
}

func TestUndoRestoresEveryFile(t *testing.T) {
	r, demo := newDemoHarness(t)
	mustCall[noContent](r, "table/add", newTableCall("users", "name", "ada"))
	mustCall[noContent](r, "table/save", newTableCall("users", "name", "a;b", `"c"`))
	mustCall[noContent](r, "scenario/undo", demo)
	r.assertReplay(demo, "passed")
	source := r.readFile("demo.yaml")
	os.WriteFile(r.getPath("demo.yaml"), []byte(source+"# edited elsewhere\n"), 0o600)
	if message := expectError(r, "scenario/undo", demo); !strings.Contains(message, "changed outside") {
		t.Errorf("the error is %q, expected a conflict", message)
	}
	os.WriteFile(r.getPath("demo.yaml"), []byte(source), 0o600)
	mustCall[noContent](r, "scenario/undo", demo)
	if files, _ := os.ReadDir(r.options.Dir); len(files) != 1 {
		t.Errorf("the directory contains %v, expected only the recording", files)
	}
}

func TestRuleCanPauseTheReplay(t *testing.T) {
	r, demo := newDemoHarness(t)
	mustCall[noContent](r, "scenario/rule", ruleCall{newStepRef("demo", order), "shipped", `at("response/body/status") == "shipped"`, "pause"})
	r.assertReplay(demo, "paused")
	if message := r.waitForReplay(demo, "paused").Message; !strings.Contains(message, "shipped") {
		t.Errorf("the message is %q, expected the name of the rule", message)
	}
	mustCall[noContent](r, "replay/control", controlCall{runRef{sessionRef: demo}, "resume"})
	if steps := r.waitForReplay(demo, "passed", "failed").Steps; steps[len(steps)-1].Exchange != pay {
		t.Errorf("the steps are %v, expected the payment last", steps)
	}
}

func TestRemovalListsOnlyTheSessionsOwnFiles(t *testing.T) {
	r, demo := newDemoHarness(t)
	mustCall[noContent](r, "table/add", newTableCall("own", "name", "ada"))
	mustCall[noContent](r, "table/add", newTableCall("shared", "name", "ada"))
	os.WriteFile(r.getPath("other.yaml"), []byte("recording: demo.reprise\ndata: {a: demo.shared.csv}\n"), 0o600)
	os.WriteFile(r.getPath("demo.mock.yaml"), []byte("rules: []\n"), 0o600)
	expected := []string{"demo.reprise", "demo.own.csv", "demo.yaml"}
	if actual := mustCall[removal](r, "remove/preview", demo).Files; !slices.Equal(actual, expected) {
		t.Errorf("files are %q, expected %q", actual, expected)
	}
	mustCall[noContent](r, "remove", removeCall{demo, append(expected, "other.yaml")})
	if files, _ := os.ReadDir(r.options.Dir); len(files) != 3 {
		t.Errorf("the directory contains %v, expected the three files of others", files)
	}
}

package validation

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// renderRun returns the exchanges of a server that has orderCount orders before the flow adds one.
func renderRun(orderCount int) []string {
	listOrders := func(count int) string {
		var rows []string
		for id := count; id > 0; id-- {
			rows = append(rows, fmt.Sprintf(`{"id":%d,"product":"Lamp"}`, id))
		}
		return "GET /orders => 200 [" + strings.Join(rows, ",") + "]"
	}
	return []string{
		fmt.Sprintf(`GET /me => 200 {"admin":false,"views":%d,"seen":"2027-01-0%dT10:00:00Z","recovery":"open sesame"}`, orderCount*7, orderCount),
		`GET /products => 200 [{"name":"Pen","price":4.25},{"name":"Lamp","price":18.75}]`,
		fmt.Sprintf(`GET /help => 200 <title>Help</title><p class=fee>EUR 4.90</p><p class=legal>© 2027 Shop</p><footer>Built in %d ms</footer>`, orderCount),
		listOrders(orderCount),
		fmt.Sprintf(`POST /orders => 201 {"id":%d,"total":37.5,"balance":%d.5}`, orderCount+1, 100-orderCount),
		listOrders(orderCount + 1),
	}
}

// learnBaseline learns from three runs, with pairs of old and new text applied, and reloads the file.
func learnBaseline(t *testing.T, previous *Baseline, pairs ...string) (*Baseline, string) {
	f := compileFlow(renderRun(2), func(int) Options { return Options{SkipValues: true} })
	samples := make([]Samples, len(f.checks))
	for i, exchange := range renderRun(2) {
		_, recorded := parseExchange(exchange)
		samples[i] = Samples{Exchange: i + 1, Name: fmt.Sprint("step ", i+1), Recorded: f.checks[i].TakeSnapshot(f.ctx, recorded, nil)}
	}
	for orderCount := 3; orderCount < 6; orderCount++ {
		state := &State{}
		for i, exchange := range replaceAll(renderRun(orderCount), pairs...) {
			live := f.send(i, exchange, state)
			expectMismatch(t, "learning", f.checks[i].Validate(f.ctx, live, state), "")
			samples[i].Live = append(samples[i].Live, f.checks[i].TakeSnapshot(f.ctx, live, state))
			samples[i].Durations = append(samples[i].Durations, time.Duration(orderCount)*10*time.Millisecond)
		}
	}
	content := Learn(samples, previous, func(_, value string) bool { return value == "open sesame" }).Marshal()
	path := filepath.Join(t.TempDir(), "shop.baseline.yaml")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	baseline, err := LoadBaseline(path)
	if err != nil {
		t.Fatal(err)
	}
	return baseline, string(content)
}

func replayWithBaseline(baseline *Baseline, pairs ...string) *Mismatch {
	f := compileFlow(renderRun(2), func(stepIndex int) Options { return Options{Baseline: baseline.FindStep(stepIndex + 1)} })
	return f.replay(replaceAll(renderRun(1), pairs...), &State{})
}

func TestBaselineChecksWhatWasStable(t *testing.T) {
	baseline, content := learnBaseline(t, nil)
	if strings.Contains(content, "sesame") || strings.Contains(content, "views") || baseline.FindStep(1).Milliseconds != 40 {
		t.Errorf("unexpected baseline:\n%s", content)
	}
	const first, second = `{"id":1,"product":"Lamp"}`, `{"id":2,"product":"Lamp"}`
	const pen, lamp = `{"name":"Pen","price":4.25}`, `{"name":"Lamp","price":18.75}`
	for _, c := range []struct{ old, new, expected string }{
		{"<footer>", "<p>A new paragraph</p><footer>", ""},
		{"<p class=fee>", "<div><p class=price>", ""},
		{"<p class=fee>EUR 4.90", "<div><p class=price>EUR 49.00", `baseline "EUR 4.90", live none`},
		{"© 2027", "© 2028", ""},
		{first, `{"id":1,"product":"Desk"}`, ""},
		{`"admin":false`, `"admin":true`, `baseline "false", live "true"`},
		{"4.90", "49.00", `baseline "EUR 4.90", live "EUR 49.00"`},
		{"37.5", "38.5", "response/body/total"},
		{pen + "," + lamp, lamp + "," + pen, "order differs"},
		{pen + "," + lamp, pen, "2 rows, live 1 row"},
		{second + "," + first, first + "," + second, "baseline descending, live ascending"},
		{second, `{"id":3,"product":"Lamp"},` + second, "baseline +1, live +2"},
	} {
		expectMismatch(t, c.new, replayWithBaseline(baseline, c.old, c.new), c.expected)
	}
}

func TestLearningAgainAcceptsAChange(t *testing.T) {
	previous, _ := learnBaseline(t, nil)
	baseline, _ := learnBaseline(t, previous, "4.90", "5.90", "37.5", "39.5")
	expected := `[{step 3 response/body//p[@class='fee'] "EUR 4.90" "EUR 5.90"} {step 5 response/body/total "37.5" "39.5"}]`
	if actual := fmt.Sprint(baseline.ListChanges(previous)); actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
	expectMismatch(t, "new build", replayWithBaseline(baseline, "4.90", "5.90", "37.5", "39.5"), "")
	expectMismatch(t, "old build", replayWithBaseline(baseline), "EUR 5.90")
}

func TestLoadBaselineRejectsInvalidFiles(t *testing.T) {
	for content, expected := range map[string]string{
		"version: 2": "unsupported baseline version 2",
		"version: 1\nsteps: [{exchange: 1, value: {}}]":       `"value"`,
		"version: 1\nsteps: [{exchange: 1, sorted: {a: up}}]": `invalid order "up"`,
	} {
		path := filepath.Join(t.TempDir(), "a.baseline.yaml")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadBaseline(path); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected %q", content, err, expected)
		}
	}
}

package validation

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
)

// drawXML is like drawJSON.
func drawXML(t *rapid.T, depth int) []string {
	name := rapid.SampledFrom([]string{"id", "note", "a:note", "row"}).Draw(t, "name")
	fragments := []string{"<" + name, rapid.SampledFrom([]string{"", ` state="OPEN"`, ` state="PAID" size="2"`}).Draw(t, "attributes"), ">"}
	for range rapid.IntRange(0, 3-depth).Draw(t, "child count") {
		fragments = append(fragments, drawXML(t, depth+1)...)
	}
	return append(fragments, rapid.SampledFrom([]string{"", "5", "PAID", "Ring the bell"}).Draw(t, "text"), "</"+name+">")
}

func TestBaselineCacheEqualsTheSnapshot(t *testing.T) {
	const request = `POST /x {"note":"Ring the bell"} => 200 `
	for prefix, c := range map[string]struct {
		draw         func(*rapid.T, int) []string
		alternatives []string
	}{
		"":                      {drawJSON, append([]string{`"note": `, `"new": [1, 2], `, `"count": {"id": 1, "note": 2}, `, `{"item": 1, "item": 2}`, `"2027-01-08"`}, jsonScalars...)},
		`<?xml version="1.0"?>`: {drawXML, []string{"6", " ", "OPEN", "<!-- c -->", "<row/>", "<b:note>5</b:note>", ` state="OPEN"`, ` size="3"`, "<![CDATA[5]]>"}},
	} {
		hitCount, mismatchCount := 0, 0
		testenv.CheckProperty(t, func(t *rapid.T) {
			fragments := append([]string{prefix}, c.draw(t, 0)...)
			exchange := request + strings.Join(fragments, "")
			f, state := compileFlow([]string{exchange}, nil), &State{IsConcurrent: true}
			live := f.send(0, exchange, state)
			snapshot := f.checks[0].TakeSnapshot(f.ctx, live, state)
			baseline := Learn([]Samples{{Live: []*Snapshot{snapshot}, Durations: []time.Duration{0}}}, nil, func(string, string) bool { return false }).Steps[0]
			for _, path := range getSortedKeys(baseline.Values) {
				if rapid.Bool().Draw(t, "is deleted") {
					delete(baseline.Values, path)
				}
			}
			f = compileFlow([]string{exchange}, func(int) Options { return Options{Baseline: baseline} })
			check := f.checks[0]
			uncached := *check
			uncached.baselineCache = nil
			for range 40 {
				live = f.send(0, exchange, state)
				live.Body = []byte(mutate(t, fragments, c.alternatives))
				if check.baselineCache.hasPassed(check.computeBaselineDigest(f.ctx, live, state)) {
					hitCount++
				}
				actual, expected := check.validateBaseline(f.ctx, live, state), uncached.validateBaseline(f.ctx, live, state)
				if (actual == nil) != (expected == nil) {
					t.Fatalf("recorded %s\nlive %s\ncached: %v\nsnapshot: %v", exchange, live.Body, actual, expected)
				}
				if expected != nil {
					mismatchCount++
				}
			}
		})
		if hitCount == 0 || mismatchCount == 0 {
			t.Errorf("prefix %q: %d cache hits and %d mismatches, expected both", prefix, hitCount, mismatchCount)
		}
	}
}

func TestBaselineCacheIgnoresRowsThatChange(t *testing.T) {
	const exchange = `GET /orders => 200 {"currency":"EUR","issued":"at 2027-01-08 10:00","orders":[{"id":1}]}`
	baseline := &StepBaseline{Values: map[string]ValueList{"response/body/currency": {"EUR"}}}
	f, state := compileFlow([]string{exchange}, func(int) Options { return Options{Baseline: baseline} }), &State{IsConcurrent: true}
	expectMismatch(t, "first response", f.replay([]string{exchange}, state), "")
	other := replaceAll([]string{exchange}, `{"id":1}`, `{"id":7},{"id":8}`, "10:00", "10:01")
	if check := f.checks[0]; !check.baselineCache.hasPassed(check.computeBaselineDigest(f.ctx, f.send(0, other[0], state), state)) {
		t.Error("a response with other rows needs a snapshot")
	}
	for range 2 {
		expectMismatch(t, "other currency", f.replay(replaceAll(other, "EUR", "USD"), state), `baseline "EUR", live "USD"`)
	}
}

package playback

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

var epoch = time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)

func getTime(milliseconds int) time.Time {
	return epoch.Add(time.Duration(milliseconds) * time.Millisecond)
}

// newExchange returns an exchange of 10 ms. request has the form "METHOD TARGET [BODY]".
func newExchange(start int, request, response string) *session.Exchange {
	parts, header := strings.SplitN(request+" ", " ", 3), session.Header{{Name: "Content-Type", Value: "application/json"}}
	return &session.Exchange{
		Kind: session.HTTP, Origin: "http://127.0.0.1:9", Start: getTime(start), Timing: session.Timing{FirstByte: time.Millisecond, End: 10 * time.Millisecond},
		Request:  session.Request{Method: parts[0], Target: parts[1], Proto: "HTTP/1.1", Header: header, Body: session.NewBody([]byte(strings.TrimSpace(parts[2])))},
		Response: &session.Response{Status: 200, Header: header, Body: session.NewBody([]byte(response))},
	}
}

// newWebSocket takes messages of the form "> TEXT" (client) or "< TEXT" (server), by their time.
func newWebSocket(times []int, messages ...string) *session.Exchange {
	x := newExchange(100, "GET /socket", "")
	x.Kind, x.Response.Status, x.Response.Header, x.Timing.End = session.WebSocket, 101, nil, time.Minute
	for i, text := range messages {
		from := map[byte]session.Side{'>': session.Client, '<': session.Server}[text[0]]
		x.Messages = append(x.Messages, session.Message{Seq: i + 1, From: from, Type: session.Text, At: getTime(times[i]), Body: session.NewBody([]byte(text[2:]))})
	}
	return x
}

func nameExchanges(exchanges []*session.Exchange) {
	decoder := recorder.NewDecoder(builtin.Binder())
	defer decoder.Close()
	for i, x := range exchanges {
		x.ID = i + 1
		decoder.DecodeExchange(x)
	}
}

// A trafficCase is a run whose actions are at 0, 5 and 10 s, as in its recording.
type trafficCase struct {
	live               []*session.Exchange
	scenario, baseline string
	expected           string // a part of the first error, or "" for none
}

// findFirstError passes the live traffic to a monitor, and returns what would fail the run.
func (c *trafficCase) findFirstError(t *testing.T, recorded []*session.Exchange) error {
	t.Helper()
	directory := t.TempDir()
	nameExchanges(recorded)
	nameExchanges(c.live)
	actions := []*session.Action{
		{ID: 1, At: getTime(0), Kind: session.ActionNavigate, Value: recorded[0].Origin},
		{ID: 2, At: getTime(5000), Kind: session.ActionPress, Value: "Enter"},
		{ID: 3, At: getTime(10_000), Kind: session.ActionPress, Value: "Enter"},
	}
	if err := storage.Save(filepath.Join(directory, "flow.reprise"), &session.Session{Exchanges: recorded, Actions: actions}); err != nil {
		t.Fatal(err)
	}
	os.WriteFile(filepath.Join(directory, "flow.yaml"), []byte("recording: flow.reprise\n"+c.scenario), 0o600)
	if c.baseline != "" {
		os.WriteFile(filepath.Join(directory, "flow.baseline.yaml"), []byte(c.baseline), 0o600)
	}
	options := Options{Options: replay.Options{Binder: builtin.Binder()}}
	plan, err := replay.Open(filepath.Join(directory, "flow.yaml"), options.Options)
	if err != nil {
		t.Fatal(err)
	}
	p, err := newPlayer(plan, options)
	if err != nil {
		t.Fatal(err)
	}
	startActionsUntil := func(at time.Time) {
		for _, a := range actions {
			if !a.At.After(at) && !p.isPerformed[a.ID] {
				p.monitor.startAction(a)
				p.isPerformed[a.ID] = true
			}
		}
	}
	for _, x := range c.live {
		startActionsUntil(x.Start)
		p.monitor.beginRequest(x)
		for _, m := range x.Messages {
			startActionsUntil(m.At)
			p.monitor.handleEvent(recorder.Event{Kind: recorder.MessageStored, ID: x.ID, Message: &m})
		}
		p.monitor.handleEvent(recorder.Event{Kind: recorder.Finished, ID: x.ID, Exchange: x})
	}
	startActionsUntil(getTime(60_000))
	state := p.monitor.getState(getTime(60_000), p.isPerformed)
	if state.failure != nil {
		return state.failure
	}
	return state.missing
}

func runTrafficCases(t *testing.T, recorded []*session.Exchange, cases map[string]trafficCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			err := c.findFirstError(t, recorded)
			if (err == nil) != (c.expected == "") || err != nil && !strings.Contains(err.Error(), c.expected) {
				t.Errorf("error = %v, expected %s", err, cmp.Or(c.expected, "none"))
			}
		})
	}
}

func TestResponsesAreValidatedAsInAProtocolReplay(t *testing.T) {
	const oldList = `{"shop":"Depot","notes":[{"title":"Old note"}]}`
	formatList := func(title string) string { return strings.Replace(oldList, "]", `,{"title":"`+title+`"}]`, 1) }
	newRun := func(title string, listStart int, lists ...string) []*session.Exchange {
		run := []*session.Exchange{newExchange(10, "GET /notes", oldList), newExchange(5010, `POST /notes {"title":"`+title+`"}`, `{"saved":true}`)}
		for i, list := range lists {
			run = append(run, newExchange(listStart+100*i, "GET /notes", list))
		}
		return run
	}
	newValidRun := func() []*session.Exchange { return newRun("Buy toner", 5100, formatList("Buy toner")) }
	newDeniedRead := func(start int) *session.Exchange {
		x := newExchange(start, "GET /notes", "{}")
		x.Response.Status = 403
		return x
	}
	const (
		rule     = `changes: [{exchange: 3, rules: [{name: shop, expect: 'at("response/body/shop") == shop'}]}]` + "\n"
		baseline = "version: 1\nsteps: [{exchange: 3, name: GET /notes, ms: 10, values: {response/body/shop: Depot}}]"
	)
	runTrafficCases(t, newValidRun(), map[string]trafficCase{
		"unchanged":                           {live: newValidRun()},
		"the list repeats the live text":      {live: newRun("Buy paper", 5100, formatList("Buy paper"))},
		"the list has the recorded text":      {live: newRun("Buy paper", 5100, formatList("Buy toner")), expected: "GET /notes"},
		"the write is confirmed but lost":     {live: newRun("Buy toner", 5100, oldList), expected: "GET /notes"},
		"a repeated read shows the write":     {live: newRun("Buy toner", 5100, oldList, formatList("Buy toner"))},
		"a read overlaps the write":           {live: newRun("Buy toner", 5015, oldList)},
		"the write is not sent":               {live: newValidRun()[:1], expected: "did not send the recorded request POST /notes"},
		"a timer reads after the logout":      {live: append(newValidRun(), newDeniedRead(10_100))},
		"a recorded read is denied":           {live: append(newValidRun()[:2], newDeniedRead(5100)), expected: "403"},
		"a rule holds":                        {live: newValidRun(), scenario: rule + "vars: {shop: Depot}"},
		"a rule fails":                        {live: newValidRun(), scenario: rule + "vars: {shop: Annex}", expected: "rule shop failed"},
		"the request of a rule is not sent":   {live: newValidRun()[:2], scenario: rule + "vars: {shop: Depot}", expected: "did not send the recorded request GET /notes"},
		"a rule reads the live request":       {live: newRun("Buy paper", 5100), scenario: `changes: [{exchange: 2, rules: [{expect: 'sent("request/body/title") == "Buy paper"'}]}]`},
		"the baseline holds":                  {live: newValidRun(), baseline: baseline},
		"a value differs from the baseline":   {live: newRun("Buy toner", 5100, strings.Replace(formatList("Buy toner"), "Depot", "Annex", 1)), baseline: baseline, expected: "baseline"},
		"the scenario ignores the difference": {live: newRun("Buy toner", 5100, oldList), scenario: "changes: [{exchange: 3, ignore: [response/body/notes]}]"},
	})
}

func TestWebSocketRepliesAreRequired(t *testing.T) {
	const request, reply = `> {"type":"save","title":"Buy toner"}`, `< {"type":"saved","title":"Buy toner","stored":true}`
	newRun := func(messages ...string) []*session.Exchange {
		return []*session.Exchange{newWebSocket([]int{5010, 5020, 5030}, messages...)}
	}
	toPaper := strings.NewReplacer("toner", "paper").Replace
	runTrafficCases(t, newRun(request, reply), map[string]trafficCase{
		"unchanged":                       {live: newRun(request, reply)},
		"a push precedes the reply":       {live: newRun(request, `< {"type":"clock"}`, reply)},
		"the reply repeats the live text": {live: newRun(toPaper(request), toPaper(reply))},
		"the reply has the recorded text": {live: newRun(toPaper(request), reply), expected: "does not repeat"},
		"the write is rejected":           {live: newRun(request, strings.Replace(reply, "true", "false", 1)), expected: "false"},
		"no reply":                        {live: newRun(request, `< {"type":"clock"}`), expected: "did not send the recorded reply"},
		"a rule fails": {
			live: newRun(request, reply), expected: "rule title failed",
			scenario: `changes: [{exchange: 1, receive: 2, rules: [{name: title, expect: 'at("message/body/title") == "Other"'}]}]`,
		},
	})
}

func TestRequestsInProgressAreNotAttributedToTheNextAction(t *testing.T) {
	messages := []string{
		`> {"type":"run","nr":1}`, `< {"type":"done","nr":1}`,
		`> {"type":"inspect","nr":2}`, `< {"type":"inspected","nr":2}`,
		`> {"type":"inspect","nr":3}`, `< {"type":"inspected","nr":3}`,
	}
	// The last request follows the action at 10 s only in the recording.
	recorded := newWebSocket([]int{5010, 9900, 9910, 9990, 10_010, 10_020}, messages...)
	live := newWebSocket([]int{5010, 5020, 5030, 5040, 5050, 5060}, messages...)
	runTrafficCases(t, []*session.Exchange{recorded}, map[string]trafficCase{"faster server": {live: []*session.Exchange{live}}})
}

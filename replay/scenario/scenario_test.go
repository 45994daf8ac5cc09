package scenario_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

var binder = builtin.Binder()

const (
	csrf     = "Zk3vQ9xLm2Pq7RtY8wNb4HcJ"
	password = "correct-horse-77"
)

// A sessionFixture builds a recording, one exchange a second.
type sessionFixture struct{ session.Session }

func (r *sessionFixture) at(id int) time.Time { return time.Date(2027, 1, 2, 15, 0, id, 0, time.UTC) }

// add records "METHOD URL" as a browser's request for dest. Fields are the request's.
func (r *sessionFixture) add(line, dest, sent, contentType, received string, fields ...string) *session.Exchange {
	method, url, _ := strings.Cut(line, " ")
	slash := strings.Index(url[8:], "/") + 8
	id := len(r.Exchanges) + 1
	x := &session.Exchange{
		ID: id, Kind: session.HTTP, Origin: url[:slash], Start: r.at(id), Timing: session.Timing{Sent: 1, FirstByte: time.Millisecond, End: time.Millisecond},
		Request:  session.Request{Method: method, Target: url[slash:], Body: session.NewBody([]byte(sent))},
		Response: &session.Response{Status: 200, Header: session.Header{{Name: "Content-Type", Value: contentType}}, Body: session.NewBody([]byte(received))},
	}
	if dest != "" {
		fields = append(fields, "User-Agent", "Mozilla/5.0", "Sec-Fetch-Dest", dest)
	}
	for pair := range slices.Chunk(fields, 2) {
		x.Request.Header = append(x.Request.Header, session.Field{Name: pair[0], Value: pair[1]})
	}
	r.Exchanges = append(r.Exchanges, x)
	return x
}

func newShopSession() *session.Session {
	r := &sessionFixture{session.Session{Info: session.Info{Name: "shop"}}}
	r.add("GET https://shop.test/login", "document", "", "text/html",
		`<form method="post" action="/login"><input type="hidden" name="csrf" value="`+csrf+`"><input name="user"><input type="password" name="password"></form>`)
	r.add("GET https://shop.test/a.css", "style", "", "text/css", "a{}")
	r.add("GET https://static.shop.test/a.png", "image", "", "image/png", "png")
	r.add("GET https://cdn.other.test/lib.js", "script", "", "text/javascript", "")
	r.add("POST https://www.google-analytics.com/collect", "empty", "", "text/plain", "")
	r.add("POST https://shop.test/login", "document", "csrf="+csrf+"&user=ann&password="+password, "text/html", "<p>Hello</p>",
		"Content-Type", "application/x-www-form-urlencoded", "Referer", "https://shop.test/login")
	r.add("POST https://api.hosting.test/orders", "empty", `{"item":"tea"}`, "application/json", `{"id":"ord_8Hq2LmZx94KdW1","item":"tea"}`,
		"Content-Type", "application/json", "Origin", "https://shop.test", "Authorization", "Bearer k")
	ws := r.add("GET https://shop.test/live", "websocket", "", "", "")
	ws.Kind, ws.Response.Status, ws.Timing.End = session.WebSocket, 101, time.Minute
	addMessage := func(from session.Side, kind session.MessageType, after time.Duration, data string) {
		ws.Messages = append(ws.Messages, session.Message{Seq: len(ws.Messages) + 1, From: from, Type: kind, At: ws.Start.Add(after), Body: session.NewBody([]byte(data))})
	}
	addMessage(session.Client, session.Text, 100*time.Millisecond, `{"watch":"ord_8Hq2LmZx94KdW1"}`)
	addMessage(session.Server, session.Ping, 200*time.Millisecond, "")
	addMessage(session.Server, session.Text, 1500*time.Millisecond, `{"state":"paid"}`)
	r.add("GET https://shop.test/bye", "document", "", "text/html", "<p>Bye</p>")
	r.Marks = []session.Mark{{At: r.at(0), Kind: session.NoteMark, Text: "no group"}, {At: r.at(7), Kind: session.StepMark, Text: "order"}}
	return &r.Session
}

func bindScenario(src string, rec *session.Session) (*scenario.Scenario, error) {
	s, err := scenario.Parse("testdata/x.yaml", []byte(src))
	if err != nil {
		return nil, err
	}
	return s.Bind(rec, binder)
}

func mustBind(t *testing.T, src string) *scenario.Scenario {
	t.Helper()
	s, err := bindScenario(src, newShopSession())
	if err != nil {
		t.Fatalf("%v in\n%s", err, src)
	}
	return s
}

// describeSteps returns one line for each step.
func describeSteps(s *scenario.Scenario) string {
	var out strings.Builder
	var describe func(steps []*scenario.Step)
	describe = func(steps []*scenario.Step) {
		for _, st := range steps {
			if st.IsGroup() {
				fmt.Fprintf(&out, "[%s]\n", st.Group)
				describe(st.Steps)
				continue
			}
			fmt.Fprintf(&out, "%d.%d %s static=%v", st.Exchange, st.Send+st.Receive, st.Name, st.Static)
			for _, p := range slices.Concat(st.Let, st.Set) {
				fmt.Fprintf(&out, " %s=%s", p.Key, p.Value)
			}
			for _, e := range st.Extract {
				fmt.Fprintf(&out, " %s<%s %v", e.Name, e.Paths, e.Optional)
			}
			out.WriteString("\n")
		}
	}
	describe(s.Steps)
	return out.String()
}

func listStepIDs(s *scenario.Scenario) string {
	var ids []string
	for st := range s.All() {
		ids = append(ids, strings.TrimSuffix(fmt.Sprintf("%d.%d", st.Exchange, st.Send+st.Receive), ".0"))
	}
	return strings.Join(ids, " ")
}

func findStep(s *scenario.Scenario, name string) *scenario.Step {
	steps := slices.Collect(s.All())
	return steps[slices.IndexFunc(steps, func(st *scenario.Step) bool { return st.Name == name })]
}

// assembleStep assembles a step, with every variable that has no data set to its own name.
func assembleStep(t *testing.T, s *scenario.Scenario, st *scenario.Step) *filter.Buffer {
	t.Helper()
	scope, env, b := lang.NewScopeOf(s), new(lang.Env), new(filter.Buffer)
	for slot := range lang.Slot(scope.Len()) {
		env.SetString(slot, scope.Name(slot))
	}
	for name, table := range s.Data {
		for i, column := range table.Columns() {
			env.SetString(scope.Var(name+"."+column), table.Row(0)[i])
		}
	}
	var filters []filter.Filter
	for _, p := range st.Set {
		value, _ := scope.Template(p.Value) // Bind has validated it
		filters = append(filters, filter.Filter{Path: lang.MustParsePath(p.Key), Value: value})
	}
	for _, path := range st.Remove {
		filters = append(filters, filter.Filter{Path: lang.MustParsePath(path), Remove: true})
	}
	m, err := filter.Compile(binder.NewContext(), st.Entity(), filters, filter.Options{})
	if err == nil {
		err = m.Resolve(b, env)
	}
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func generateScenario(t *testing.T) (*scenario.Scenario, string) {
	t.Helper()
	s, err := scenario.FromSession(newShopSession(), binder)
	if err != nil {
		t.Fatal(err)
	}
	src, err := s.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return s, string(src)
}

func TestFromSession(t *testing.T) {
	s, src := generateScenario(t)
	if actual := listStepIDs(s); actual != "1 2 3 6 7 8 8.1 9 8.3" || s.Main != "https://shop.test" {
		t.Errorf("the steps are %s, at %s", actual, s.Main)
	}
	if last := s.Steps[len(s.Steps)-1]; last.Group != "order" || last.Steps[0].Exchange != 7 {
		t.Errorf("the last step is %+v", last)
	}
	expected := []scenario.ExcludedTraffic{{Origin: "https://cdn.other.test", Reason: "another site", Count: 1}, {Origin: "https://www.google-analytics.com", Reason: "analytics", Count: 1}}
	if !slices.Equal(s.Excluded, expected) {
		t.Errorf("excluded: %v", s.Excluded)
	}
	if actual := string(assembleStep(t, s, findStep(s, "POST /login")).Body()); actual != "csrf=csrf&user=ann&password="+password {
		t.Errorf("the login sends %s", actual)
	}
	if strings.Contains(src, csrf) || strings.Contains(src, password) || !strings.Contains(src, "static: [2, 3]") {
		t.Errorf("the file has a secret, or is not compact:\n%s", src)
	}
	for _, same := range []string{src, "recording: shop", strings.Replace(src, "correlate: false", "", 1)} {
		if actual := describeSteps(mustBind(t, same)); actual != describeSteps(s) {
			t.Errorf("%s\nruns\n%s\nand the recording\n%s", same, actual, describeSteps(s))
		}
	}
}

func TestEveryHostIsReplayedWithoutABrowser(t *testing.T) {
	r := new(sessionFixture)
	r.add("GET https://auth.one.test/token", "", "", "", "")
	r.add("GET https://api.two.test/a", "", "", "", "")
	r.add("GET https://api.two.test/b", "", "", "", "")
	s, err := scenario.FromSession(&r.Session, binder)
	if err != nil || listStepIDs(s) != "1 2 3" || s.Main != "https://api.two.test" {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestRecordingThatBeginsOnOpenPage(t *testing.T) {
	r := new(sessionFixture)
	r.add("POST https://api.shop.test/a", "empty", "", "", "", "Referer", "https://shop.test/")
	r.add("POST https://chat.other.test/b", "empty", "", "", "", "Referer", "https://shop.test/")
	if s, err := scenario.FromSession(&r.Session, binder); err != nil || listStepIDs(s) != "1" {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestHandWrittenScenarios(t *testing.T) {
	for src, expected := range map[string]string{
		"include: https://cdn.other.test":                                   "1 2 3 4 6 7 8 8.1 9 8.3",
		"steps: [{exchange: 7}, {exchange: 8}, {exchange: 9}]":              "7 8 8.1 9 8.3",
		"steps: [{exchange: 8}, {exchange: 8, receive: 3}]":                 "8 8.3",
		"changes: [{exchange: 8, skip: yes}, {name: GET /bye, skip: true}]": "1 2 3 6 7",
		"changes: [{group: order, skip: true}]":                             "1 2 3 6",
		"steps: [{exchange: 6, set: {request/body/csrf: mine}}]":            "6",
		"correlate: false\nsteps: [{exchange: 6}]":                          "6",
	} {
		if actual := listStepIDs(mustBind(t, "recording: shop\n"+src)); actual != expected {
			t.Errorf("%s runs %s, expected %s", src, actual, expected)
		}
	}
}

func TestUserVariablesDoNotCollideWithAutomaticOnes(t *testing.T) {
	s := mustBind(t, "recording: shop\nvars: {csrf: mine}\nchanges: [{exchange: 6, set: {request/body/user: '{{ csrf }}'}}]")
	if actual := string(assembleStep(t, s, findStep(s, "POST /login")).Body()); !strings.HasPrefix(actual, "csrf=csrf_auto&user=csrf&") {
		t.Errorf("the login sends %s", actual)
	}
	s = mustBind(t, "recording: shop\nchanges: [{exchange: 1, extract: {csrf: response/header/x-csrf}}]")
	if actual := s.Steps[0].Extract; len(actual) != 1 || actual[0].Paths[0] != "response/header/x-csrf" {
		t.Errorf("the first step extracts %v", actual)
	}
}

func TestRedactedSecretsComeFromTheEnvironment(t *testing.T) {
	t.Setenv("REPRISE_SECRET_PASSWORD", `p&"w`)
	formatBasicAuth := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("ann:"+password))
	}
	r := new(sessionFixture)
	r.add("POST https://shop.test/?key=REPRISE_SECRET_PASSWORD", "", `{"l":["a","is REPRISE_SECRET_PASSWORD."]}`, "", "",
		"Content-Type", "application/json", "Authorization", formatBasicAuth("REPRISE_SECRET_PASSWORD"))
	s, err := scenario.FromSession(&r.Session, binder)
	if err != nil {
		t.Fatal(err)
	}
	e := assembleStep(t, s, s.Steps[0]).Entity()
	if e.Target != "/?key=p%26%22w" || string(e.Body) != `{"l":["a","is p&\"w."]}` || e.Header.Get("Authorization") != formatBasicAuth(`p&"w`) {
		t.Errorf("sent %s %v %s", e.Target, e.Header, e.Body)
	}
}

func TestBindDoesNotModifyDefinition(t *testing.T) {
	src, _ := os.ReadFile("testdata/version1.yaml")
	bound, _ := scenario.Parse("testdata/x.yaml", src)
	expected, _ := scenario.Parse("testdata/x.yaml", src)
	if _, err := bound.Bind(newShopSession(), binder); err != nil || !reflect.DeepEqual(bound, expected) {
		t.Errorf("Bind modified the definition, or failed: %v", err)
	}
}

func TestVersion1(t *testing.T) {
	src, _ := os.ReadFile("testdata/version1.yaml")
	s := mustBind(t, string(src))
	pay, status := findStep(s, "pay"), assembleStep(t, s, findStep(s, "status")).Entity()
	for what, c := range map[string][2]any{
		"steps":      {listStepIDs(s), "1 2 3 6 7 8 8.1 0 0 0 0"},
		"target":     {s.Targets["https://shop.test"], "http://127.0.0.1:8000"},
		"number":     {s.Vars[0].Value, "010.50"},
		"think":      {*s.Think, scenario.Think{Min: time.Second, Max: 3 * time.Second}},
		"no think":   {pay.Think.Pause(time.Hour), time.Duration(0)},
		"change":     {pay.Timeout, scenario.Duration(time.Minute)},
		"used rule":  {fmt.Sprint(pay.Rules[0].Name, pay.Rules[0].Expect, pay.Rules[0].Otherwise, pay.Rules[0].Reported()), `quietat("response/status") < 400nextfalse`},
		"group rule": {findStep(s, "POST /login").Rules[0].Otherwise, scenario.Terminate},
		"reply":      {*s.Receivers["webhook"].Correlator.Header, "perfcake.correlation.id"},
		"request":    {status.Method + " " + status.URL(), "PUT https://shop.test/status/key"},
		"headers":    {status.Header.MediaType() + status.Header.Get("X-Key") + status.Header.Get("X-Load-Test"), "application/jsonkeyuser user"},
		"body":       {string(status.Body), "{\n\n  \"note\": \"Ann \\\"A\\\"\"\n}\n"},
		"message":    {string(assembleStep(t, s, findStep(s, "send")).Body()), "hello"},
		"load":       {s.Load.Scenarios[1].File, "testdata" + string(os.PathSeparator) + "browse.yaml"},
	} {
		if c[0] != c[1] {
			t.Errorf("%s: %v, expected %v", what, c[0], c[1])
		}
	}
}

func TestErrorsNamePositionAndRemedy(t *testing.T) {
	for src, expected := range map[string]string{
		"version: 2\nnew: 1":                                        "x.yaml:2:10: version 2 is unknown",
		"step: []":                                                  `x.yaml:2:1: unknown key "step"; did you mean steps?`,
		"steps:\n\t- exchange: 1":                                   "indent with spaces",
		"steps:\n  - exchange: one":                                 "x.yaml:3:15: invalid exchange \"one\": expected a decimal integer",
		"steps:\n  - exchange: 1\n    exchange: 2":                  "x.yaml:4:5:",
		"vars:\n  a: {{ user }}":                                    "needs quotes",
		"vars:\n  a: {{ user }} b":                                  "needs quotes",
		"vars:\n  a-b: 1":                                           `x.yaml:3:3: invalid variable name "a-b"`,
		"think: 5":                                                  "x.yaml:2:8: invalid think time \"5\"",
		"targets: {a: b}":                                           "invalid origin",
		"steps: [{exchange: 99}]":                                   "x.yaml:2:10: the recording has no exchange 99",
		"steps: [{exchange: 1, request: /}]":                        "exactly one of",
		"steps: [{exchange: 8}, {exchange: 8, send: 3}]":            "came from the server",
		"steps: [{exchange: 8, send: 1}]":                           "not open yet",
		"steps: [{exchange: 6}]":                                    `step "POST /login" needs csrf for request/body/csrf, and exchange 1`,
		"steps: [{exchange: 1, set: {request/url: '{{ token }}'}}]": `x.yaml:2:29: step "GET /login": token is never set; add an extract to an earlier step`,
		"steps: [{exchange: 1, let: {a: '{{ b }}', b: c}}]":         "b is not set until later",
		"steps: [{exchange: 1, set: {body/a: 1}}]":                  "must start with request/",
		"steps: [{exchange: 1, if: '{{ user }} == 1'}]":             "remove the {{ }}",
		"steps: [{exchange: 1, rules: [ko]}]":                       "no rule is named ko",
		"steps: [{exchange: 1, rules: [{otherwise: halt}]}]":        "invalid action",
		"steps: [{exchange: 1, await: hook}]":                       "no receiver is named hook",
		"steps: [{request: 'https://{{ user }}/'}]":                 "cannot be a template",
		"receivers: {r: {tcp: 'localhost:1'}}":                      "have no headers",
		"changes: [{exchange: 4}]":                                  "matches no step",
		"data: {a: accounts.csv}\nvars: {b: '{{ a.emial }}'}":       "has no column emial; did you mean email?",
		"data: {a: {env: {b: SCENARIO_ABSENT}}}":                    "SCENARIO_ABSENT is not set",
		"name: caf\xe9":                                             "x.yaml:2:10: the text is not UTF-8",
		"name: " + strings.Repeat("[", 100_000):                     "levels",
		"name: &a [*a, *a]":                                         "no anchor",
	} {
		if _, err := bindScenario("recording: shop\n"+src, newShopSession()); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60q:\n actual %v\nexpected %s", src, err, expected)
		}
	}
}

func FuzzParse(f *testing.F) {
	src, _ := os.ReadFile("testdata/version1.yaml")
	f.Add(string(src))
	f.Add("recording: a\nsteps:\n- exchange: 1 # one\n  set: {request/url: \"/a\\n\"}\n")
	f.Fuzz(func(t *testing.T, src string) {
		if s, err := scenario.Parse("x.yaml", []byte(src)); err == nil && s.Data == nil {
			s.Bind(newShopSession(), binder)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	src := []byte("recording: a\nsteps:\n" + strings.Repeat("  - name: GET /a\n    exchange: 1\n    set:\n      request/header/a: \"{{ a }}\"  # why\n", 5000))
	for b.Loop() {
		if _, err := scenario.Parse("x.yaml", src); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkFromSession(b *testing.B) {
	r := new(sessionFixture)
	formatToken := func(i int) string { return fmt.Sprintf("Zk3vQ9xLm2Pq%06dRtY8wNb4HcJ", i) }
	for i := range 2000 {
		r.add("POST https://shop.test/next", "", `{"token":"`+formatToken(i)+`"}`, "application/json", `{"token":"`+formatToken(i+1)+`"}`, "Content-Type", "application/json")
	}
	for b.Loop() {
		if s, err := scenario.FromSession(&r.Session, binder); err != nil || len(s.Steps[1].Set) == 0 {
			b.Fatal("not correlated:", err)
		}
	}
}

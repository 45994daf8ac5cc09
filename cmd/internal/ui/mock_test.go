package ui

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/mock/mocktest"
	"github.com/reprise/reprise/mock/rule"
)

func TestMockIsBuiltInChromium(t *testing.T) {
	r := newTestHarness(t)
	runBrowserScript(t, "mock.mjs", r.TicketURL(), "../../../mock/testdata/openapi.yaml")

	// The saved file behaves the same outside the workbench.
	s, encoder := mocktest.Open(t, r.getPath("bank.mock.yaml")), simplifiedchinese.GBK.NewEncoder()
	query, _ := encoder.String("<query><function>查询转账</function><id>甲</id></query>")
	for _, text := range []string{"处理中", "处理中", "成功 甲 3"} {
		response, err := http.Post(s.URL()+"/gateway", "text/xml", strings.NewReader(query))
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if expected, _ := encoder.String("<result>" + text + "</result>"); string(body) != expected || response.Header.Get("Content-Type") != "application/xml; charset=GBK" {
			t.Errorf("got %q with %v, expected %s in GBK", body, response.Header, text)
		}
	}
}

func TestMockThisRespondsAsRecordedInChromium(t *testing.T) {
	r, origin := newTestHarness(t), nettest.ServeHTTP(t, nil, http.NotFound)
	const envelope = `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><%s/></s:Body></s:Envelope>`
	r.saveSession("portal", origin,
		traffic.HTTP("POST /login?_=1800000000123\nContent-Type: application/x-www-form-urlencoded\n\nloginForm%3Auser=ada",
			"302\nSet-Cookie: sid=k3Jx9QpLm2Vb7Tz4; HttpOnly\nLocation: "+origin+"/home"),
		traffic.HTTP("POST /rpc"+jsonHeader+`{"jsonrpc":"2.0","id":3,"method":"balance"}`, "200"+jsonHeader+`{"jsonrpc":"2.0","id":3,"result":12.5}`),
		traffic.HTTP("POST /soap\nContent-Type: text/xml\n\n"+fmt.Sprintf(envelope, "GetRate"), "200\nContent-Type: text/xml\n\n"+fmt.Sprintf(envelope, "Rate")))
	runBrowserScript(t, "mockthis.mjs", r.TicketURL(), r.options.Dir)
}

func TestRuleFormShowsEntireRule(t *testing.T) {
	r, demo := newDemoHarness(t)
	const original = `# above
- request:
    # inside
    path: /a
    query: {q: {matches: 'x+'}, page: '2'}
    form: {"loginForm:user": ada}
  response: {json: {id: 12345678901234567890}}
  callback: [{url: 'http://127.0.0.1:1/'}]
`
	os.WriteFile(r.getPath("demo.mock.yaml"), []byte("recording: demo.reprise\nrules:\n"+original), 0o600)
	mustCall[noContent](r, "mock/save", saveRuleCall{ruleRef{sessionRef: demo}, draft{Form: &ruleForm{Path: "/first"}}})
	saved := r.readFile("demo.mock.yaml")
	if !strings.Contains(saved, original) {
		t.Errorf("an unchanged rule was rewritten:\n%s", saved)
	}
	reference := ruleRef{demo, 1, mustCall[mockView](r, "mock", demo).Rules[1].YAML}
	d := mustCall[draft](r, "mock/convert", draft{YAML: reference.Original})
	if f := d.Form; f.Query != "page: 2\n" || f.RequestBody != "loginForm:user: ada\n" || !strings.Contains(f.Other, "x+") || !strings.Contains(f.Other, "callback") {
		t.Errorf("got %+v", f)
	}
	for expected, change := range map[string]func(*ruleForm){
		"“Condition”":    func(f *ruleForm) { f.When = "1 +" },
		"unknown socket": func(f *ruleForm) { f.Socket = "host" },
		"never true":     func(f *ruleForm) { f.StateKey, f.StateWhen = "k", "state.calls > 2" },
	} {
		form := *d.Form
		change(&form)
		if actual := expectError(r, "mock/save", saveRuleCall{reference, draft{Form: &form}}); !strings.Contains(actual, expected) || r.readFile("demo.mock.yaml") != saved {
			t.Errorf("got %q, expected %q and an unchanged file", actual, expected)
		}
	}
	d.Form.Status, d.Form.Query = "503", "size: 9"
	mustCall[noContent](r, "mock/save", saveRuleCall{reference, d})
	file, err := rule.Load(r.getPath("demo.mock.yaml"))
	if err != nil || len(file.Rules) != 2 {
		t.Fatal(file, err)
	}
	edited, text := file.Rules[1], r.readFile("demo.mock.yaml")
	if q := edited.Request.Query; edited.Response.Status != 503 || len(q) != 2 || q["q"].Matches != "x+" || edited.Request.Form["loginForm:user"].Is != "ada" ||
		len(edited.Callback) != 1 || !strings.Contains(text, "12345678901234567890") || !strings.Contains(text, "# above") || !strings.Contains(text, "# inside") {
		t.Errorf("got\n%s", text)
	}
	if actual := expectError(r, "mock/remove", reference); !strings.Contains(actual, "has changed") {
		t.Error(actual)
	}
}

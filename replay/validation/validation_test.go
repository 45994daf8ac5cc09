package validation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

func TestValidateOneResponse(t *testing.T) {
	const (
		soap = `200 <?xml version="1.0"?><s:Envelope xmlns:s="urn:s"><s:Body>%s</s:Body></s:Envelope>`
		pdf  = "200 %PDF-1.7\n\xe2\xe3\x00"
	)
	for _, c := range []struct{ method, recorded, live, expected string }{
		// Harmless differences.
		{"POST", `201 {"id":1,"at":"2027-01-02T10:00:00Z","token":"a8Zk2Qw9xT41"}`, `201 {"id":207,"at":"2027-03-04T11:00:00Z","token":"Qw9xT41a8Zk2","extra":1}`, ""},
		{"GET", `200 {"rows":[{"id":1,"status":"paid"}]}`, `200 {"rows":[{"id":2,"status":"failed"},{"id":1,"status":"paid"}]}`, ""},
		{"GET", `200 {"17":{"a":1},"0c7f3a9e41":{"a":2}}`, `200 {"18":{"b":"x"}}`, ""},
		{"GET", `200 {"a":1}`, `304`, ""},
		{"POST", `302 /orders/1?at=17`, `302 https://other.test/orders/208?at=99`, ""},
		{"POST", `302 /posts/my-title`, `302 /posts/my-title-2`, ""},
		{"POST", `302 /list`, `302 /list?page=1`, ""},
		{"POST", `302 /done?state=a8Zk2Qw9xT41`, `302 /done?state=apolimenarix`, ""},
		{"POST", `200 {"message":"Order 7 saved for Ann"}`, `200 {"message":"Order 19 saved for Bo"}`, ""},
		{"POST", `200 {"ok":true,"message":"Have a nice day"}`, `200 {"ok":true,"message":"See you soon"}`, ""},
		{"POST", `200 {"at":"Monday, 4 January"}`, `200 {"at":"Friday, 5 March"}`, ""},
		{"POST", `200 {"id":1,"state":"kqzvbtrawx"}`, `200 {"id":2,"state":"apolimenar"}`, ""},
		{"POST", `200 {"nummer":"ORD-7","kommentare":3,"tag":"20270108"}`, `200 {"nummer":"ORD-12","kommentare":4,"tag":"20280301"}`, ""},
		{"POST", `200 {"beleg":48213,"betrag":5.5}`, `200 {"betrag":5.50,"beleg":90177}`, ""},
		{"POST", `200 {"items":[],"total":0}`, `200 {"items":[{"id":1,"error":"x"}],"total":1}`, ""},
		{"GET", `200 {"last":{"id":1,"title":"a"},"error":null}`, `200 {"last":{"id":2,"title":"Payment failed"},"error":null}`, ""},
		{"GET", `200 <title>News</title><h1>Talks resume</h1>`, `200 <title>News</title><h1>Talks failed</h1><p role=alert hidden>Error</p><p role=alert></p>`, ""},
		{"GET", `200 <title>List</title><p>No entries found</p>`, `200 <title>List</title><table><tr><td>1</table>`, ""},
		{"POST", `200 <p>Tallennettu: 1</p>`, `200 <div class=notice>Huolto perjantaina</div><p>Tallennettu: 22</p>`, ""},
		{"POST", `200 <title>Done</title><p>Order 1 placed on Monday</p>`, `200 <title>Done</title><p>Order 2 placed on Friday</p>`, ""},
		{"POST", `200 <h1>Notes</h1><p>Nothing here yet, add your first note</p>`, `200 <h1>Notes</h1><ul><li>Milk</li></ul>`, ""},
		{"POST", fmt.Sprintf(soap, "<a:R><a:Ok>1</a:Ok></a:R>"), fmt.Sprintf(soap, "<b:R><b:New/><b:Ok>1</b:Ok></b:R>"), ""},
		{"GET", pdf + " March | Content-Type: application/pdf", pdf + " September | Content-Type: application/pdf", ""},

		// Status, redirect and headers.
		{"GET", `200 {"a":1}`, `500 oops`, "status differs"},
		{"POST", `200 {"a":1}`, `201 {"a":1}`, "status: [201]"},
		{"POST", `302 /home`, `200 <p class=errornote>Väärä salasana</p>`, `showing "Väärä salasana"`},
		{"POST", `302 /orders/123`, `302 /orders/new`, "redirect"},
		{"POST", `302 /?page=koti`, `302 /?page=kirjaudu`, "redirect"},
		{"POST", `302 /`, `302 /?virhe=1`, "redirect"},
		{"POST", `302 /login`, `302 /login?error`, "redirect"},
		{"POST", `302 /done?rc=0`, `302 /done?rc=7`, "redirect"},
		{"POST", `302 /cb?code=a8Zk2Qw9xT41a8Zk2Qw9`, `302 /cb?error=access_denied`, "redirect"},
		{"GET", `200 a | X-Frame-Options: DENY`, `200 a`, "response/header/x-frame-options"},
		{"GET", `200 a | Access-Control-Allow-Origin: https://a.test`, `200 a | Access-Control-Allow-Origin: *`, "every origin"},
		{"GET", `200 a | Set-Cookie: s=1; HttpOnly; SameSite=Lax`, `200 a | Set-Cookie: s=2; HttpOnly; SameSite=None`, "recorded SameSite"},
		{"POST", `302 / | Set-Cookie: s=1`, `302 /`, "login set no cookie"},

		// Format and structure.
		{"GET", `200 {"a":1}`, `200 <title>Sign in</title>`, "media type"},
		{"GET", pdf + " | Content-Type: application/pdf", `200 <html>Sign in | Content-Type: application/pdf`, "another format"},
		{"GET", `200 run() | Content-Type: text/javascript`, `200 | Content-Type: text/javascript`, "empty"},
		{"GET", `200 {"a":1}`, `200 {"a":1`, "cannot be decoded"},
		{"POST", `200`, `200 {"virhe":"ei"}`, "unexpected body"},
		{"GET", "200 id,total\n1,5 | Content-Type: text/csv", "200 id,total\n | Content-Type: text/csv", "only its first line"},
		{"GET", `200 {"user":"ann"}`, `200 {"user":null}`, "is null"},
		{"GET", `200 {"total":5}`, `200 {"total":"5"}`, "another type"},
		{"GET", `200 {"rows":[{"id":1}]}`, `200 {"rows":[]}`, "list is empty"},
		{"GET", `200 {"order":{"id":1,"total":5}}`, `200 {"order":{"id":1}}`, "missing"},
		{"GET", `200 [{"id":1,"price":2},{"id":2,"price":3}]`, `200 [{"id":1},{"id":2}]`, "every row"},
		{"GET", `200 [{"price":2},{"price":3},{"price":4}]`, `200 [{"price":2},{"price":3},{"price":null}]`, "is null"},
		{"GET", fmt.Sprintf(soap, "<Sum>10.50</Sum>"), fmt.Sprintf(soap, "<Sum>NaN</Sum>"), "another type"},
		{"POST", `200 {"field-1":1,"field-2":"a8Zk2Qw9xT41"}`, `200 {"field-3":"ei"}`, "missing"},

		// The result of a write, in any language.
		{"POST", `200 {"tulos":"hyväksytty"}`, `200 {"tulos":"hylätty"}`, "value differs"},
		{"POST", `200 {"ergebnis":"GENEHMIGT"}`, `200 {"ergebnis":"ABGELEHNT"}`, "value differs"},
		{"POST", `200 {"s":"3DS_APPROVED"}`, `200 {"s":"3DS_DECLINED"}`, "value differs"},
		{"POST", `200 {"结果":"欢迎回来"}`, `200 {"结果":"密码不对"}`, "value differs"},
		{"POST", `200 {"viesti":"Tervetuloa takaisin"}`, `200 {"viesti":"Väärä salasana"}`, "value differs"},
		{"POST", `200 Tervetuloa takaisin`, `200 Väärä salasana`, "value differs"},
		{"POST", `200 OK`, `200 DENIED`, "value differs"},
		{"POST", `200 {"estetty":false}`, `200 {"estetty":true}`, "value differs"},
		{"POST", `200 {"koodi":0}`, `200 {"koodi":1001}`, "value differs"},
		{"POST", `200 {"updated":1}`, `200 {"updated":0}`, "value differs"},
		{"POST", `200 {"summa":37.5}`, `200 {"summa":3750}`, "ignore: [response/body/summa]"},
		{"POST", `200 {"sentit":12990}`, `200 {"sentit":1299000}`, "value differs"},
		{"POST", `200 [{"ok":true}]`, `200 [{"ok":false}]`, "value differs"},
		{"POST", `200 {"id":1,"fehler":null}`, `200 {"id":1,"fehler":"Kein Zugriff"}`, "value differs"},
		{"POST", `200 {}`, `200 {"virhe":"Väärä salasana"}`, "reports an error"},
		{"POST", `200 {"data":{"me":{"id":1}}}`, `200 {"data":{"me":null},"errors":[{"message":"no"}]}`, "reports an error"},
		{"POST", fmt.Sprintf(soap, "<R><return>7</return></R>"), fmt.Sprintf(soap, "<R><return>-1</return></R>"), "value differs"},
		{"POST", fmt.Sprintf(soap, `<R rc="00"/>`), fmt.Sprintf(soap, `<R rc="51"/>`), "R/@rc"},
		{"POST", fmt.Sprintf(soap, "<Paid>1</Paid>"), fmt.Sprintf(soap, "<s:Fault><faultstring>no funds</faultstring></s:Fault>"), "reports an error"},
		{"POST", "200 000eunpack ok\n0017ok refs/heads/main\n0000 | Content-Type: application/x-git-receive-pack-result",
			"200 000eunpack ok\n0031ng refs/heads/main pre-receive hook declined\n0000 | Content-Type: application/x-git-receive-pack-result", "value differs"},

		// Pages.
		{"GET", `200 <title>Koti</title><h1>Tervetuloa</h1><a href=/out>Ulos</a><form id=a></form>`, `200 <title>Pääsy evätty</title><h1>Ei oikeutta</h1>`, "another page"},
		{"GET", `200 <h1>Kauppa</h1>`, `200 <h1>Kauppa</h1><p role=alert><b>Kortti hylättiin</b></p>`, "new alert"},
		{"POST", `200 <p>Tervetuloa takaisin</p>`, `200 <p>Väärä salasana</p>`, "another result"},
		{"POST", `200 <p>Summe <b>37,50 €</b></p>`, `200 <p>Summe <b>3.750,00 €</b></p>`, "another magnitude"},
		{"POST", `200 <p>Saldo <b>37,50 €</b></p>`, `200 <p>Saldo <b>12,25 €</b></p>`, ""},
		{"GET", `200 <p>Your orders</p>`, `200 <form><input type=password></form>`, "password"},
		{"GET", `200 <input name=a>`, `200 <input name=a aria-invalid=true>`, "invalid"},
		{"GET", `200 <table><tr><td>1<tr><td>2</table>`, `200 <table></table>`, "table is empty"},
		{"GET", `200 <html><p>One</p></html>`, `200 <html><p>One</p>Fatal`, "truncated"},
	} {
		request := c.method + ` /x {"name":"ann","password":"hunter22"} => `
		expectMismatch(t, c.live, compileFlow([]string{request + c.recorded}, nil).replay([]string{request + c.live}, &State{}), c.expected)
	}
}

var shopFlow = []string{
	`POST /login {"username":"buyer1","password":"hunter22"} => 302 /account`,
	`GET /account => 200 <title>Account</title><a href="/users/buyer1">Me</a><b class=user>buyer1</b>`,
	`GET /weather?city=Paris => 200 {"city":"Paris","degrees":4}`,
	`GET /orders => 200 [{"id":1,"note":"old one","count":2}]`,
	`POST /orders {"note":"Ring the bell","count":2} => 201 {"id":2,"total":37.5}`,
	`PATCH /orders/2 {"express":true} => 200 {"saved":true}`,
	`GET /orders/2 => 200 {"id":2,"express":true}`,
	`GET /orders => 200 [{"id":1,"note":"old one","count":2},{"id":2,"note":"Ring the bell","count":2}]`,
}

func TestEchoes(t *testing.T) {
	const ownRow = `,{"id":2,"note":"Ring the bell","count":2}`
	otherID := []string{`"id":2`, `"id":31`, "/orders/2", "/orders/31"}
	fullPage := strings.Repeat(`,{"id":7,"note":"other","count":1}`, 19)
	for _, c := range []struct {
		pairs    []string
		expected string
	}{
		{nil, ""},
		{otherID, ""},
		{[]string{"buyer1", "buyer7", "Paris", "Rome", "Ring the bell", "Knock twice"}, ""},
		{[]string{`"count":2`, `"count":3`, "37.5", "56.25"}, ""},
		{[]string{ownRow, fullPage}, ""},
		{[]string{`200 [{"id":1,"note":"old one","count":2}]`, `200 []`}, ""},
		{[]string{`"city":"Paris"`, `"city":"Berlin"`}, `step 3 sent "Paris"; the recorded response repeated it; the live one has "Berlin"`},
		{[]string{">buyer1<", ">buyer2<"}, `step 1 sent "buyer1"; the recorded response repeated it; the live one has "buyer2"`},
		{[]string{`"username":"buyer1"`, `"username":"buyer7"`}, `step 1 sent "buyer7"`},
		{[]string{`"id":2,"express":true`, `"id":2,"express":false`}, "response/body/express"},
		{[]string{ownRow, ""}, "lacks the expected row"},
		{[]string{ownRow, `,{"id":2,"note":"Ring the bell","count":9}`}, "lacks the expected row"},
		// The row of an earlier replay has the same text, but not the id that this write returned.
		{append([]string{ownRow, ownRow}, otherID...), `step 5 returned "31"`},
		{[]string{"37.5", "56.25"}, "response/body/total"},
	} {
		expectMismatch(t, fmt.Sprint(c.pairs), compileFlow(shopFlow, nil).replay(replaceAll(shopFlow, c.pairs...), &State{}), c.expected)
	}
}

func TestRecordingShowsWhatVaries(t *testing.T) {
	recorded := []string{
		`POST /pay {"sum":"10.00"} => 200 {"rc":0,"saldo":90.25,"gebuehr":2.5,"tipp":"Apfel"}`,
		`POST /pay {"sum":"20.00"} => 200 {"rc":0,"saldo":70.25,"gebuehr":2.5,"tipp":"Birne"}`,
		`GET /job => 200 {"status":"running"}`,
		`GET /job => 200 {"status":"done"}`,
	}
	for _, c := range []struct{ old, new, expected string }{
		{"0.25", "1.75", ""},
		{"Birne", "Mango", ""},
		{"2.5", "3.5", "gebuehr"},
		{`"rc":0`, `"rc":-9`, "rc"},
		{"done", "running", "read this URL until"},
	} {
		expectMismatch(t, c.new, compileFlow(recorded, nil).replay(replaceAll(recorded, c.old, c.new), &State{}), c.expected)
	}
}

func TestNestedStateMayHaveAdvanced(t *testing.T) {
	recorded := []string{
		`POST /sessions {"a":1} => 200 {"kernel":{"state":"starting","clients":0},"order":{"state":"open"}}`,
		`GET /sessions => 200 [{"kernel":{"state":"idle"}}]`,
		`POST /pay {"b":1} => 200 {"order":{"state":"paid"}}`,
		`GET /order => 200 {"order":{"state":"paid"}}`,
	}
	for _, c := range []struct{ old, new, expected string }{
		{"starting", "idle", ""}, {`"clients":0`, `"clients":2`, ""}, {`"clients":0`, `"clients":-1`, "clients"},
		{"starting", "dead", "kernel/state"}, {"open", "paid", "order/state"}, {"paid", "open", "order/state"},
	} {
		expectMismatch(t, c.new, compileFlow(recorded, nil).replay(replaceAll(recorded, c.old, c.new), &State{}), c.expected)
	}
	f := compileFlow(recorded, nil)
	_, response := parseExchange(recorded[0])
	columns := f.checks[0].TakeSnapshot(f.ctx, response, nil).columns
	if !columns["response/body/kernel/clients"].isVolatile || columns["response/body/order/state"].isVolatile {
		t.Error("expected that a baseline omits the fields of the kernel, and only those")
	}
}

func TestConfirmationAfterRedirect(t *testing.T) {
	recorded := []string{
		`GET /notes => 200 <h1>Muistio</h1>`,
		`POST /notes {"a":1} => 303 /notes`,
		`GET /notes => 200 <h1>Muistio</h1><p class="flash good">Tallennettu onnistuneesti</p>`,
	}
	live := replaceAll(recorded, "good", "bad", "Tallennettu onnistuneesti", "Ei oikeutta")
	expectMismatch(t, "flash", compileFlow(recorded, nil).replay(live, &State{}), "another result")
}

func TestConfirmationOnTheFirstVisitOfAPage(t *testing.T) {
	recorded := []string{
		`POST /notes {"a":1} => 303 /notes/7`,
		`GET /notes/7 => 200 <h1>Muistio</h1><p class=flash>Tallennettu onnistuneesti</p>`,
		`GET /notes/7 => 200 <h1>Muistio</h1>`,
	}
	expectMismatch(t, "flash", compileFlow(recorded, nil).replay(replaceAll(recorded, "Tallennettu onnistuneesti", "Ei oikeutta"), &State{}), "another result")
}

func TestListInAPageMustNotBecomeEmpty(t *testing.T) {
	const items, options, links = "<li>Norte</li><li>Sur</li>", "<option>Ruiz<option>Vidal", "<li>Citas</li><li>Salir</li>"
	recorded := []string{
		`GET / => 200 <nav><ul id=menu>` + links + `</ul></nav><ul class=centros>` + items + `</ul><select name=medico>` + options + `</select><ol id=avisos><li>a<li>b</ol>`,
		`GET /otra => 200 <ol id=avisos><li>c</ol>`,
	}
	for removed, expected := range map[string]string{items: "ul[@class='centros']", options: "select[@name='medico']", "<li>Sur</li>": "", links: "", "<li>a<li>b": ""} {
		expectMismatch(t, removed, compileFlow(recorded, nil).replay(replaceAll(recorded, removed, "\t "), &State{}), expected)
	}
}

func TestRemovedRowMustBeGone(t *testing.T) {
	for _, format := range [][2]string{{`[%s{"id":1,"owner":{"id":44}}]`, `{"id":%d,"owner":{"id":9}},`}, {`<ul>%s<li><a href="/notes/1">44</a></ul>`, `<li><a href="/notes/%d">x</a>`}} {
		renderFlow := func(id int, remainingRow string) []string {
			return []string{
				"GET /notes => 200 " + fmt.Sprintf(format[0], fmt.Sprintf(format[1], id)),
				fmt.Sprintf("DELETE /notes/%d => 200 {}", id),
				"GET /notes => 200 " + fmt.Sprintf(format[0], remainingRow),
			}
		}
		f := compileFlow(renderFlow(17, ""), nil)
		expectMismatch(t, "removed", f.replay(renderFlow(44, fmt.Sprintf(format[1], 17)), &State{}), "")
		expectMismatch(t, "kept", f.replay(renderFlow(44, fmt.Sprintf(format[1], 44)), &State{}), "still has a removed row")
	}
}

func TestOptionsAcceptOnlyWhatTheyName(t *testing.T) {
	const request = "POST /x => "
	ignoreStatus, accept := Options{Ignore: []string{"response/status"}}, Options{Statuses: []int{201, 409}}
	for _, c := range []struct {
		options        Options
		live, expected string
	}{
		{Options{Ignore: []string{"response/body/state"}}, `200 {"state":"OPEN","total":5}`, ""},
		{Options{Ignore: []string{"response/body/state"}}, `200 {"state":"OPEN"}`, "response/body/total"},
		{ignoreStatus, `201 {"state":"PAID","total":5}`, ""},
		{ignoreStatus, `201 {"state":"OPEN","total":5}`, "value differs"},
		{ignoreStatus, `500 {"state":"PAID","total":5}`, "status differs"},
		{accept, `409 {"conflict":true}`, ""},
		{accept, `201 {"state":"OPEN","total":5}`, "value differs"},
		{accept, `202 {"state":"PAID","total":5}`, "status differs"},
	} {
		f := compileFlow([]string{request + `200 {"state":"PAID","total":5}`}, func(int) Options { return c.options })
		expectMismatch(t, c.live, f.replay([]string{request + c.live}, &State{}), c.expected)
	}
}

func TestDescribe(t *testing.T) {
	f := compileFlow([]string{`POST /x {"note":"Ring the bell"} => 200 {"note":"Ring the bell","paid":true} | X-Frame-Options: DENY`}, nil)
	if actual, expected := f.checks[0].Describe(), "status, type, 1 header, 2 fields, 1 value, 1 repeated value"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestResembles(t *testing.T) {
	newMessage := func(text string) *codecs.Entity {
		return &codecs.Entity{Kind: session.WebSocket, From: session.Server, Type: session.Text, Body: []byte(text)}
	}
	for _, c := range []struct {
		recorded, live string
		expected       bool
	}{
		{`{"type":"saved","id":1}`, `{"id":9,"type":"saved"}`, true},
		{`{"type":"saved","id":1}`, `{"type":"tick","id":1}`, false},
		{`{"id":1,"result":{"a":1}}`, `{"id":1,"error":{"code":4}}`, true},
		{`{"id":1,"result":{"a":1}}`, `{"heartbeat":17}`, false},
		{`["posted",{"id":1}]`, `["joined",{"id":1}]`, false},
		{`WELCOME 8f3a91c2`, `WELCOME 77aa01bc`, true},
		{`WELCOME 8f3a91c2`, `PING`, false},
	} {
		ctx := binder.NewContext()
		check := NewRecording(ctx, []Step{{Received: newMessage(c.recorded)}}).Compile(0, nil, Options{})
		if actual := check.Resembles(ctx, newMessage(c.live)); actual != c.expected {
			t.Errorf("%s resembles %s: got %v", c.live, c.recorded, actual)
		}
	}
}

func TestResemblesByMethodName(t *testing.T) {
	newReply := func(method, fields string) *codecs.Entity {
		body := append([]byte{0, 0, 0, 0, byte(len(fields))}, fields...)
		return &codecs.Entity{Kind: session.GRPC, From: session.Server, Type: session.Binary, Target: "/Shop/" + method, Body: body}
	}
	ctx := binder.NewContext()
	check := NewRecording(ctx, []Step{{Received: newReply("Get", "\x0a\x04lamp")}}).Compile(0, nil, Options{})
	general := *check
	general.kind.rawName = "" // disables the shortcut
	for _, method := range []string{"Get", "Put"} {
		for _, fields := range []string{"\x0a\x04desk", "\x10\x07", "", "\x0a\x7f"} {
			live := newReply(method, fields)
			if actual, expected := check.Resembles(ctx, live), general.Resembles(ctx, live); actual != expected || method == "Put" && actual {
				t.Errorf("%s with %q: got %v, and %v without the shortcut", method, fields, actual, expected)
			}
		}
	}
}

func TestResetKeepsTheValuesOfALogin(t *testing.T) {
	const otherUser = `GET /account => 200 <title>Account</title><b class=user>buyer2</b>`
	for isLoggingIn, expected := range map[bool]string{true: `step 1 sent "buyer1"`, false: ""} {
		f, state := compileFlow(shopFlow, nil), &State{IsLoggingIn: isLoggingIn}
		f.send(0, shopFlow[0], state)
		state.IsLoggingIn = false
		state.Reset()
		expectMismatch(t, "next iteration", f.checks[1].Validate(f.ctx, f.send(1, otherUser, state), state), expected)
	}
}

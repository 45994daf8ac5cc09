package correlator_test

import (
	"testing"
	"time"

	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/session"
)

// In these fixtures the live responses contain more, or other, values like the expected one.
func TestCompetingSources(t *testing.T) {
	runFixtures(t, map[string]string{
		"a second form of the same action": `
			GET /
			200 ¦ «|<form action=/save id=news><input type=hidden name=t value=Zz81Kq0pLm29Xv47><input name=email></form>»<form action=/save id=edit><input type=hidden name=t value=` + token + `><input name=title></form>
			POST /save ¦ t=` + token + `&title=New`,
		"a new form before it, with a token of its own": `
			GET /
			200 ¦ «|<form action=/subscribe><input type=hidden name=t value=Zz81Kq0pLm29Xv47></form>»<form action=/save><input type=hidden name=t value=` + token + `></form>
			POST /save ¦ t=` + token,
		"a banner's link of the same shape": `
			GET /
			200 ¦ «|<div class=promo><a href="/p/99">Sale</a></div>»<p><a href="/p/«2|3»">Blue pen</a></p>
			GET /p/«2|3»`,
		"cards": `
			GET /
			200 ¦ <main>«|<div class=box><h3>Hat</h3><a href=/buy?p=1>Buy</a></div>»<div class=box><h3>Mug</h3><a href=/buy?p=«1|4»>Buy</a></div><div class=box><h3>Pen</h3><a href=/buy?p=«2|5»>Buy</a></div></main>
			GET /buy?p=«2|5»`,
		"the only card": `
			GET /
			200 ¦ <main>«|<div class=box><h3>Hat</h3><a href=/buy/1>Buy</a></div>»<div class=box><h3>Pen</h3><a href=/buy/«2|5»>Buy</a></div></main>
			GET /buy/«2|5»`,
		"the only row's form": `
			GET /
			200 ¦ <table>«|<tr><td>Hat<td><form action=/add method=post><input type=hidden name=p value=1></form>»<tr><td>Pen<td><form action=/add method=post><input type=hidden name=p value=«2|6»></form></table>
			POST /add ¦ p=«2|6»`,
		"the form of the new row": `
			POST /todos ¦ title=Milk
			302 ¦ Location: /todos
			GET /todos
			200 ¦ <ul>«|<li>Milk<form action=/done method=post><input type=hidden name=id value=1></form>»<li>Milk<form action=/done method=post><input type=hidden name=id value=«1|2»></form></ul>
			POST /done ¦ id=«1|2»`,
		"the form of the new row, by its action": `
			POST /todos ¦ title=Milk
			302 ¦ Location: /todos
			GET /todos
			200 ¦ <ul>«|<li>Milk<form action=/todos/1/done method=post><input type=hidden name=t value=Zz81Kq0pLm29Xv47></form>»<li>Milk<form action=/todos/«1|2»/done method=post><input type=hidden name=t value=` + token + `></form></ul>
			POST /todos/«1|2»/done ¦ t=` + token,
		"the new row first, with a random id": `
			GET /todos
			200 ¦ <ul>«|<li><a href=/t/77aa01bc8f3a91c2>Milk</a>»</ul>
			POST /todos ¦ title=Milk
			302 ¦ Location: /todos
			GET /todos
			200 ¦ <ul><li><a href=/t/` + other + `>Milk</a>«|<li><a href=/t/77aa01bc8f3a91c2>Milk</a>»</ul>
			GET /t/` + other,
		"the new row, in the response itself": `
			GET /todos
			200 ¦ [«|{"id":"77aa01bc8f3a91c2","title":"Milk"}»]
			POST /todos ¦ {"title":"Milk"}
			200 ¦ [{"id":"` + other + `","title":"Milk"}«|,{"id":"77aa01bc8f3a91c2","title":"Milk"}»]
			DELETE /todos/` + other,
		"two new rows": `
			POST /todos ¦ title=Milk
			204
			POST /todos ¦ title=Eggs
			204
			GET /todos
			200 ¦ [«|{"id":1,"title":"Milk"},{"id":2,"title":"Eggs"},»{"id":«1|3»,"title":"Milk"},{"id":«2|4»,"title":"Eggs"}]
			DELETE /todos/«1|3»`,
		"a new row whose id outgrows a digit": `
			POST /todos ¦ title=Milk
			200 ¦ <ul>«|<li><a href=/t/9>Milk</a>»<li><a href=/t/«9|10»>Milk</a></ul>
			GET /t/«9|10»`,
		"the next page": `
			GET /list
			200 ¦ <ul class=pages>«|<li><a href="/list?c=Zz81Kq0pLm29Xv47">Back</a>»<li><a href="/list?c=` + token + `">Next</a></ul>
			GET /list?c=` + token,
		"links by their relation": `
			POST /pay
			201 ¦ {"links":[«|{"rel":"help","href":"/h/9"},»{"rel":"self","href":"/p/«1|5»"},{"rel":"approve","href":"/p/«1|5»/ok?k=` + token + `"}«|,{"rel":"void","href":"/p/5/void"}»]}
			POST /p/«1|5»/ok?k=` + token,
		"an earlier script with a variable of the same name": `
			GET /
			200 ¦ «|<script>var ads = {token: "Zz81Kq0pLm29Xv47"};</script>»<script id=app>var app = {token: "` + token + `"};</script>
			POST /x ¦ X-T: ` + token,
		"a token that was reused, and a decoy that is later": `
			POST /login
			200 ¦ {"token":"` + token + `"}
			GET /sessions ¦ X-T: ` + token + `
			200 ¦ [«|{"token":"Zz81Kq0pLm29Xv47","agent":"curl"},»{"token":"` + token + `","agent":"curl"}]
			POST /x ¦ X-T: ` + token,
		"a number that is reused after a deletion": `
			POST /notes
			201 ¦ {"id":«1|7»}
			DELETE /notes/«1|7»
			204
			POST /notes
			201 ¦ {"id":«1|8»}
			PUT /notes/«1|8»`,
		"three equal ids in one response": `
			POST /checkout
			201 ¦ {"orderId":«1|7»,"invoiceId":«1|12»,"shipment":{"id":«1|30»}}
			POST /x ¦ {"shipment_id":«1|30»,"invoice":«1|12»,"order_id":«1|7»,"warehouse_id":1}
			200
			GET /invoices/«1|12»`,
		"a known user next to a new order": `
			GET /users/42
			200 ¦ {"name":"Ann"}
			POST /orders
			201 ¦ {"id":«42|43»}
			GET /users/42/orders/«42|43»`,
		"a status next to a longer id": `
			POST /orders
			201 ¦ {"id":«1001|1002»}
			PUT /orders/«1001|1002» ¦ {"status_id":1001}`,
		"the status in the response": `
			POST /issues ¦ {"subject":"Fire"}
			201 ¦ {"id":«1|9»,"status":{"id":1,"name":"New"}}
			PUT /issues/«1|9» ¦ {"status_id":1}`,
		"a word that the server also used": `
			POST /login
			200 ¦ {"theme":"«forest|ocean»","city":"«Berlin|Lisbon»"}
			POST /trips ¦ {"to":"Berlin"}`,
		"another's post before ours": `
			GET /socket
			101
			> {"op":"post","text":"hello"}
			< {"op":"list","posts":[«|{"id":1,"text":"hello"},»{"id":«1|2»,"text":"hello"}«|,{"id":3,"text":"other"}»]}
			> {"op":"edit","id":«1|2»}`,
		"the only row of a table": `
			GET /
			200 ¦ <table>«|<tr><td>Hat<td><a href=/p/1>Osta</a>»<tr><td>Pen<td><a href=/p/«2|6»>Osta</a></table>
			GET /p/«2|6»`,
		"an attribute of XML": `
			POST /orders ¦ Content-Type: text/xml ¦ <order qty="1"/>
			200 ¦ Content-Type: text/xml ¦ <order id="«1|14»" qty="1"/>
			POST /pay ¦ Content-Type: text/xml ¦ <pay><order id="«1|14»"/><method id="1"/></pay>`,
	})
}

func TestAPushMayOvertakeTheResponse(t *testing.T) {
	const fixture = `
		GET /events
		101
		< {"changed":"Untitled.txt","dir":"/files/Untitled.txt"}
		POST /files
		201 ¦ {"name":"«Untitled.txt|Untitled1.txt»"}
		PUT /files/«Untitled.txt|Untitled1.txt»`
	recorded := parseFixture(fixture, "$1")
	recorded[0].Messages[0].At = recorded[1].Start.Add(time.Millisecond)
	a := correlator.Analyze(recorded, binder)
	actual, expected := runAnalysis(t, fixture, session.Client, a)
	assertSent(t, actual, expected, a)
}

func TestAValueFromALostResponseIsNotSentStale(t *testing.T) {
	for request, stops := range map[string]bool{
		"DELETE /orders/1": true, "GET /me ¦ Authorization: Bearer " + recordedToken: true, "GET /products/1?page=1": false,
	} {
		fixture := "POST /orders\n201\n" + request
		recorded := parseFixture(fixture, "")
		recorded[0].Notes = []string{session.NoResponseBody}
		if actual, _ := runAnalysis(t, fixture, session.Client, correlator.Analyze(recorded, binder)); (actual[1] == "stopped") != stops {
			t.Errorf("%s: sent %s", request, actual[1])
		}
	}
}

func TestOnlyAPagesOwnReadIsSkippable(t *testing.T) {
	const page = "GET /\n200 ¦ <script>var n = '" + recordedToken + "';</script>\n"
	for rest, expected := range map[string]bool{
		"GET /test?n=" + recordedToken + "\n200\nPOST /save":                     true,
		"GET /report?n=" + recordedToken + "\n200":                               false,
		"POST /save?n=" + recordedToken + "\n200\nPOST /save":                    false,
		"GET /next?n=" + recordedToken + " ¦ Accept: text/html\n200\nPOST /save": false,
	} {
		if _, _, a := replayFixture(t, page+rest); a.Values[0].SkipRequestsIfMissing != expected || a.Values[0].Optional != expected {
			t.Errorf("%s: %+v", rest, a.Values[0])
		}
	}
}

// In these fixtures one recording cannot distinguish an identifier from a constant.
func TestUndecidedWritesAreNotSent(t *testing.T) {
	for name, fixture := range map[string]string{
		"a count that equals a typed number": `
			POST /cart ¦ {"sku":"MUG"}
			200 ¦ {"id":«7|8»,"items":«2|5»}
			POST /cart/«7|8» ¦ {"items":2}`,
		"a tuple": `
			GET /socket
			101
			> ["create","Milk"]
			< ["created",«1|14»]
			> ["close",«1|14»]`,
		"a count in a tuple": `
			GET /socket
			101
			> ["join","Ann"]
			< ["online",«1|14»]
			> ["pick",1]`,
		"fields without names": `
			POST /shop.Shop/CreateOrder ¦ {"field-2":1}
			200 ¦ {"field-1":«1|14»,"field-2":1}
			POST /shop.Shop/GetProduct ¦ {"field-1":1}
			200
			POST /shop.Shop/CancelOrder ¦ {"field-1":«1|14»,"field-2":1}`,
		"a line of text": `
			GET /socket
			101
			> NEW Milk
			< OK «7|14»
			> DONE «7|14»`,
		"a typed address that a page also showed": `
			GET /
			200 ¦ {"lastVisitor":"«ann1984@example.test|bob77@example.test»"}
			POST /login ¦ {"email":"ann1984@example.test","password":"x"}`,
		"as a key of a map of amounts": `
			POST /items
			201 ¦ {"id":«3|14»}
			POST /cart ¦ {"quantities":{"«3|14»":3}}`,
		"in a language of its own": `
			POST /bestellungen
			201 ¦ {"nummer":«1|23»,"menge":1}
			PUT /bestellungen/«1|23» ¦ {"menge":1}`,
		"an id under another name": `
			POST /issues
			201 ¦ {"id":«7|8»}
			POST /close ¦ {"ticket_id":«7|8»}`,
		"a page number that equals the new id": `
			POST /orders
			201 ¦ {"id":«2|42»}
			POST /orders/export ¦ {"from":1,"to":2}`,
		"two fields that are equally likely": `
			POST /bestellungen
			201 ¦ {"stufe":1,"nummer":«1|23»}
			DELETE /bestellungen/«1|23»`,
		"a form of a page that was fetched with a guessed id": `
			POST /issues
			201 ¦ {"id":«7|8»}
			GET /tickets/«7|8»
			200 ¦ <form method=post action=/close><input type=hidden name=id value=«7|8»></form>
			POST /close ¦ id=«7|8»`,
		"the only row is another": `
			GET /users
			200 ¦ [«{"id":4,"name":"Test User"}|{"id":9,"name":"Real Customer"}»]
			DELETE /users/4`,
		"a fixed key that now exists": `
			GET /notes
			200 ¦ [{"name":"agenda"}«|,{"name":"untitled"}»]
			PUT /notes/untitled ¦ {"text":"x"}`,
	} {
		t.Run(name, func(t *testing.T) {
			actual, _, a := replayFixture(t, fixture)
			if actual[len(actual)-1] != stopped {
				t.Errorf("sent %s\n%s", actual[len(actual)-1], formatAnalysis(a))
			}
		})
	}
}

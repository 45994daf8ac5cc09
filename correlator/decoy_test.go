package correlator_test

import (
	"regexp"
	"strings"
	"testing"
)

const (
	uuidA = "«0b9f6c1e-52a7-4d3b-9e41-7c8d2f6a1b35|d41c7a90-33be-4f6a-8a12-90cc5e7b44f0»"
	fixed = "6c1e0b9f-4d3b-42a7-8e41-2f6a1b357c8d"
)

func TestConstants(t *testing.T) {
	runFixtures(t, map[string]string{
		"a quantity that equals the new id": `
			POST /carts
			201 ¦ {"id":«2|31»}
			POST /carts/«2|31»/lines?page=2 ¦ {"quantity":2,"size":"2","note":"2 of them"}`,
		"an amount that equals a longer id": `
			POST /invoices
			201 ¦ {"id":«1001|1002»}
			POST /invoices/«1001|1002»/payments ¦ {"amount":1001}`,
		"a typed text that names the id": `
			POST /rooms
			201 ¦ {"id":«101|102»}
			POST /rooms/«101|102»/notes ¦ {"text":"Dalmatians: 101"}`,
		"a typed text that a page also showed": `
			GET /
			200 ¦ <p class=latest>«Printer2000|Scanner3000»</p>
			POST /search ¦ q=Printer2000`,
		"a password that a page also showed": `
			GET /
			200 ¦ <p>Such as <code>«Xk29fLq0Zr81|Mm38aPz1Qw77»</code></p>
			POST /login ¦ user=ann&password=Xk29fLq0Zr81`,
		"a UUID that the tester typed into a page's field": `
			GET / ¦ Accept: text/html
			200 ¦ <input name=voucher>
			POST /redeem ¦ {"voucher":"` + fixed + `"}
			200 ¦ {"ok":true}`,
		"a UUID of something that exists, in a path": `
			GET / ¦ Accept: text/html
			200 ¦ <p>Hi</p>
			GET /api/products/` + fixed + `
			200 ¦ {"id":"` + fixed + `","name":"Mug"}
			POST /api/cart ¦ {"productId":"` + fixed + `"}`,
		"a UUID in the address that the tester opened": `
			GET /boards/` + fixed + ` ¦ Accept: text/html
			200 ¦ <p>Hi</p>
			POST /api/cards ¦ {"board":"` + fixed + `"}`,
		"an API key in a browser": `
			GET / ¦ Accept: text/html
			200 ¦ <p>Hi</p>
			POST /api/orders ¦ X-Api-Key: ` + fixed + ` ¦ {"quantity":1}`,
		"a UUID as a password": `
			GET / ¦ Accept: text/html
			200 ¦ <p>Hi</p>
			POST /login ¦ {"user":"ann","password":"` + fixed + `"}`,
		"a tenant in the header of one write": `
			POST /orders ¦ X-Store: ` + fixed + ` ¦ {"a":1}`,
		"the id of what an action is about": `
			POST /api/getUser ¦ {"id":"` + fixed + `"}
			200 ¦ {"id":"` + fixed + `","name":"Ann"}`,
		"a catalogue id next to a new id": `
			POST /orders
			201 ¦ {"id":«1|8»}
			GET /products/1
			200 ¦ {"id":1,"name":"Mug"}
			POST /orders/«1|8»/items ¦ {"product":{"id":1},"qty":1}`,
		"an API version and a page in the path": `
			POST /api/1/orders
			201 ¦ {"id":«1|8»}
			GET /api/1/orders/«1|8»
			200 ¦ {"id":«1|8»}
			GET /api/1/orders/page/1`,
		"the number of a call": `
			GET /socket
			101
			> {"jsonrpc":"2.0","id":1,"method":"create"}
			< {"jsonrpc":"2.0","id":1,"result":{"id":«2|7»}}
			> {"jsonrpc":"2.0","id":2,"method":"close","params":{"id":«2|7»}}`,
		"the number of a call over HTTP": `
			POST /rpc ¦ {"id":1,"method":"task.create"}
			200 ¦ {"id":1,"result":«2|7»}
			POST /rpc ¦ {"id":2,"method":"task.close","params":{"task_id":«2|7»}}`,
		"a date of birth": `
			POST /people ¦ {"born":"1984-05-06T00:00:00Z"}`,
		"a nested id of another kind": `
			POST /orders
			201 ¦ {"id":«1|8»}
			GET /product.php?id=1
			200
			POST /orders/«1|8»/items ¦ {"product":{"id":1}}`,
		"a typed code that a list also showed": `
			GET /
			200 ¦ <ul><li>Top seller <b>«SKU-104233|SKU-990112»</b></ul><form action=/find><input name=q></form>
			GET /find?q=SKU-104233`,
		"an index in a field's name": `
			POST /tags
			201 ¦ {"id":«1|14»}
			POST /posts ¦ tag%5B0%5D=a&tag%5B1%5D=b`,
		"a message's own UUID in a read": `
			GET /messages/` + fixed + ` ¦ X-Account: 1b357c8d-4d3b-42a7-8e41-2f6a6c1e0b9f`,
	})
}

func TestIDsInOtherLocations(t *testing.T) {
	runFixtures(t, map[string]string{
		"a bare number as the response": `
			POST /orders ¦ {"qty":1}
			201 ¦ Content-Type: application/json ¦ «1|17»
			POST /orders/«1|17»/pay ¦ {"qty":1}`,
		"a bare number as text": `
			POST /orders/create
			200 ¦ Content-Type: text/plain ¦ «3|17»
			GET /orders/show?id=«3|17»`,
		"under data": `
			POST /api/order/add
			200 ¦ {"code":0,"data":«5|17»}
			POST /api/order/pay ¦ {"orderId":«5|17»}`,
		"the result of a remote procedure": `
			POST /services/Desk ¦ Content-Type: text/xml ¦ <e:Envelope xmlns:e="urn:e"><e:Body><createTicket/></e:Body></e:Envelope>
			200 ¦ Content-Type: text/xml ¦ <e:Envelope xmlns:e="urn:e"><e:Body><createTicketResponse><return>«1|12»</return></createTicketResponse></e:Body></e:Envelope>
			POST /services/Desk ¦ Content-Type: text/xml ¦ <e:Envelope xmlns:e="urn:e"><e:Body><close><ticketId>«1|12»</ticketId><priority>1</priority></close></e:Body></e:Envelope>`,
		"named by its kind alone": `
			POST /start
			202 ¦ {"job":«4|19»}
			GET /jobs/«4|19»/events`,
		"in a header": `
			POST /orders
			201 ¦ X-Order-Id: «4|19»
			DELETE /orders/«4|19»`,
		"from a Location that is not followed": `
			POST /orders
			201 ¦ Location: /orders/«1|19»
			POST /payments ¦ {"order":«1|19»,"method":1}`,
		"two of a kind": `
			POST /notes ¦ {"t":"first"}
			201 ¦ {"id":«1|2»}
			POST /notes ¦ {"t":"second"}
			201 ¦ {"id":«2|3»}
			POST /merge ¦ {"noteIds":[«1|2»,«2|3»]}
			200
			DELETE /notes?ids=«1|2»%2C«2|3»`,
		"a child created with its parent": `
			POST /orders
			201 ¦ {"id":«1|5»,"customer":{"id":1},"lines":[{"id":«1|9»,"sku":"MUG"}]}
			PATCH /orders/«1|5»/lines/«1|9» ¦ {"customerId":1}`,
		"as a key": `
			POST /items
			201 ¦ {"id":«3|14»}
			POST /stock ¦ {"items":{"«3|14»":{"count":3}}}`,
		"in a field's name": `
			POST /products
			201 ¦ {"id":«3|14»}
			POST /cart ¦ product%5B«3|14»%5D=2`,
		"with an extension": `
			POST /issues.json
			201 ¦ {"issue":{"id":«1|14»}}
			PUT /issues/«1|14».json ¦ {"issue":{"status_id":1}}`,
		"in brackets": `
			POST /odata/Orders
			201 ¦ {"ID":«1|14»}
			PATCH /odata/Orders(«1|14») ¦ {"Qty":1}`,
		"in the text of a query": `
			POST /graphql ¦ {"query":"mutation { addTask { id } }"}
			200 ¦ {"data":{"addTask":{"id":«1|14»}}}
			POST /graphql ¦ {"query":"mutation { closeTask(id: «1|14», level: 1) { id } }"}`,
		"a global id in base64": `
			POST /graphql ¦ {"query":"mutation A"}
			200 ¦ {"data":{"add":{"task":{"id":"«VGFzazoz|VGFzazoxMg==»"}}}}
			POST /graphql ¦ {"query":"mutation B","variables":{"id":"«VGFzazoz|VGFzazoxMg==»"}}
			200 ¦ {"data":{"b":true}}
			POST /graphql ¦ {"query":"mutation { c(id:\"«VGFzazoz|VGFzazoxMg==»\") }"}`,
		"in the name of a channel": `
			POST /rooms
			201 ¦ {"id":«1|14»}
			GET /socket
			101
			> {"op":"join","topic":"room:«1|14»","ref":"1"}`,
		"in an attribute of a new row": `
			POST /todos ¦ title=Buy+milk
			200 ¦ <ul>«|<li data-id=1>Buy milk</li>»<li data-id=«1|2»>Buy milk</li></ul>
			DELETE /todos/«1|2»`,
		"in an element's id": `
			POST /todos ¦ title=Buy+milk
			200 ¦ <ul>«|<li id=todo-1>Buy milk</li>»<li id=todo-«1|2»>Buy milk</li></ul>
			DELETE /todos/«1|2»`,
		"in a handler": `
			POST /todos ¦ title=Buy+milk
			200 ¦ <table>«|<tr><td>Buy milk<td><button onclick="removeTodo(1)">x</button>»<tr><td>Buy milk<td><button onclick="removeTodo(«1|2»)">x</button></table>
			POST /todos/remove ¦ id=«1|2»`,
		"in an attribute that contains a URL": `
			POST /todos ¦ title=Buy+milk
			200 ¦ <ul>«|<li>Buy milk<button hx-delete="/todos/1">x</button>»<li>Buy milk<button hx-delete="/todos/«1|2»">x</button></ul>
			DELETE /todos/«1|2»`,
		"in a script's variable": `
			POST /drafts ¦ a=b
			200 ¦ <script>var page = 1, draftId = «1|23»;</script>
			POST /drafts/«1|23»/publish?page=1`,
		"in a sentence": `
			POST /orders ¦ a=b
			200 ¦ <p>Order #«7|23» was placed.</p>
			GET /orders/«7|23»`,
		"the user's own, from a sign-in": `
			POST /login ¦ {"user":"ann","password":"x"}
			200 ¦ {"id":«1|23»,"role":1}
			GET /users/«1|23»/orders?role=1`,
		"a short code": `
			POST /links
			201 ¦ {"short":"«kqzvb|mwtra»"}
			GET /s/«kqzvb|mwtra»`,
		"a code of capitals": `
			POST /bookings
			201 ¦ {"locator":"«QWERAB|ZUIOPA»"}
			POST /checkin ¦ {"locator":"«QWERAB|ZUIOPA»"}`,
		"a key with a project in front": `
			POST /issue
			201 ¦ {"key":"«AB-9|AB-10»"}
			POST /issue/«AB-9|AB-10»/comment`,
		"a one-time code": `
			POST /otp
			200 ¦ {"otp":"«400000|031877»"}
			POST /verify ¦ {"code":"«400000|031877»"}`,
		"a version of zero": `
			GET /doc
			200 ¦ {"version":«0|4»,"offset":0}
			PUT /doc ¦ {"version":«0|4»,"offset":0}`,
		"versions of two records": `
			GET /docs/a
			200 ¦ {"version":«1|4»}
			GET /docs/b
			200 ¦ {"version":«1|9»}
			PUT /docs/a ¦ {"version":«1|4»}`,
		"a version under another name": `
			GET /doc
			200 ¦ {"revision":«2|4»}
			PUT /doc ¦ {"baseRevision":«2|4»}`,
		"under a name that is written as one word": `
			GET /edit
			200 ¦ <input type=hidden name=editRevId value=«2|6»>
			POST /api ¦ do=stash&baserevid=«2|6»`,
		"a link in markup between other text": `
			POST /page ¦ title=Printer
			200 ¦ Content-Type: text/plain ¦ 9|panel|<table>«|<tr><td>Printer<td><a href="/t/1">Edit</a>»<tr><td>Printer<td><a href="/t/«1|2»">Edit</a></table>|4|state|` + token + `|
			POST /t/«1|2» ¦ state=` + token,
		"a row of a long list": `
			GET /products
			200 ¦ [` + strings.Repeat(`{"id":9,"name":"Hat"},`, 100) + `«|{"id":2,"name":"Cap"},»{"id":«2|6»,"kind":"Hat","name":"Pen"},{"id":«3|7»,"name":"Mug"}]
			POST /cart ¦ {"product_id":«2|6»}`,
		"a row of a long table": `
			GET /
			200 ¦ <table>` + strings.Repeat(`<tr><td>Hat<td><a href=/p/9>Buy</a>`, 100) + `«|<tr><td>Cap<td><a href=/p/2>Sale</a>»<tr><td>Pen<td><a href=/p/«2|6»>Sale</a><tr><td>Mug<td><a href=/p/3>Sale</a></table>
			GET /p/«2|6»`,
		"passed to a script, and requested as a bare id": `
			POST /?task=mail ¦ subject=Fire&_draft=1&html=0
			200 ¦ <html><head><script>if (window.parent && parent.mail) { parent.mail.set_draft_id("«1|4»"); }</script></head></html>
			GET /?task=mail&refresh=1
			200
			GET /?task=mail&uid=«1|4»&framed=1`,
		"a weak ETag": `
			GET /doc
			200 ¦ ETag: W/"«2|14»"
			PUT /doc ¦ If-Match: W/"«2|14»"`,
		"a cursor that is a number": `
			GET /feed
			200 ¦ {"next":«18|44»,"items":[]}
			GET /feed?after=«18|44»&limit=20`,
		"a cursor that is the last row's id": `
			GET /feed
			200 ¦ {"items":[{"id":«9|21»,"t":"«Nine|Other»"},{"id":«8|20»,"t":"«Eight|More»"}]}
			GET /feed?after=«8|20»`,
		"a record that is sent back complete": `
			GET /items/7
			200 ¦ {"name":"Mug","stock":«12|11»,"updated":"«2026-03-04T10:00:00Z|2026-05-06T11:00:00Z»","owner":"«ann|bob»","tags":["a"]}
			PUT /items/7 ¦ {"name":"Cup","stock":«12|11»,"updated":"«2026-03-04T10:00:00Z|2026-05-06T11:00:00Z»","owner":"«ann|bob»","tags":["a"]}`,
		"a total that is confirmed": `
			POST /quotes
			200 ¦ {"total":«19.99|21.5»}
			POST /pay ¦ {"total":«19.99|21.5»}`,
		"rows in another order": `
			GET /accounts
			200 ¦ [«{"id":"` + recordedToken + `","name":"Savings"},{"id":"b7Yj3Pv8wS52nC6d","name":"Checking"}|{"id":"Lk29Xm4Qa7Zr1Tb8","name":"Checking"},{"id":"` + liveToken + `","name":"Savings"}»]
			POST /transfer ¦ {"from":"` + token + `"}`,
	})
}

func TestTokensInOtherLocations(t *testing.T) {
	runFixtures(t, map[string]string{
		"a Link header": `
			GET /files
			200 ¦ Link: «|</files?page=0>; rel="prev", »</files?cursor=«kQz-aBcd|Zm9v_2Xy»>; rel="next"
			GET /files?cursor=«kQz-aBcd|Zm9v_2Xy»`,
		"a refresh": `
			POST /go
			200 ¦ <meta http-equiv=refresh content="0; url=/wait/«7|12»">
			GET /wait/«7|12»`,
		"a script that navigates": `
			POST /go
			200 ¦ <script>window.location.href = '/wait/«7|12»';</script>
			GET /wait/«7|12»`,
		"between bars": `
			POST /page
			200 ¦ Content-Type: text/plain ¦ «4|12»|updatePanel|p|«Hi|Hello there»|20|hiddenField|__STATE|«/wEPDwUKMTY3+zE5MjIwZGQ=|/wEPDwULLTE2+TY2ODcy/jlkZA==»|8|hiddenField|__GEN|CA0B0334|
			POST /page ¦ __STATE=«%2FwEPDwUKMTY3%2BzE5MjIwZGQ%3D|%2FwEPDwULLTE2%2BTY2ODcy%2FjlkZA%3D%3D»`,
		"with unusual characters": `
			GET /
			200 ¦ Content-Type: text/plain ¦ session=«00D5g!AQ8xk$Lm29.Zp_w7|00D7h!Zk1pq$Qa83.Xy_b2»;
			GET /x ¦ X-Session: «00D5g!AQ8xk$Lm29.Zp_w7|00D7h!Zk1pq$Qa83.Xy_b2»`,
		"of small letters only": `
			GET /
			200 ¦ {"csrf":"«ahovuekilo|peqimaxuzr»"}
			POST /x ¦ X-Csrf-Token: «ahovuekilo|peqimaxuzr»`,
		"of words": `
			GET /
			200 ¦ {"challenge":"«blue-horse-staple|red-fox-clip»"}
			POST /x ¦ {"challenge":"«blue-horse-staple|red-fox-clip»"}`,
		"in a comment": `
			GET /
			200 ¦ <p>Hi</p><!-- build 12, key ` + token + ` -->
			POST /x ¦ k=` + token,
		"two that were equal": `
			GET /
			200 ¦ {"readToken":"` + token + `","writeToken":"«` + recordedToken + `|Renewed0x9y8z7w6v5»"}
			POST /x ¦ {"writeToken":"«` + recordedToken + `|Renewed0x9y8z7w6v5»","readToken":"` + token + `"}`,
		"into a cookie that script sets": `
			POST /login
			200 ¦ {"jwt":"` + token + `"}
			GET /x?t=` + token + ` ¦ Cookie: auth=` + token,
		"into basic credentials": `
			POST /keys
			201 ¦ {"key":"` + token + `"}
			GET /x ¦ Authorization: Basic ` + encodeBothSides("api:"+token, encodeBase64),
		"twice percent-encoded": `
			GET /
			200 ¦ {"t":"«ab+cd/Ef12Gh34=|zz+yy/Xw98Vu76=»"}
			GET /go?next=%2Fa%3Ft%3D«ab%252Bcd%252FEf12Gh34%253D|zz%252Byy%252FXw98Vu76%253D»`,
		"after a semicolon in a path": `
			GET /
			200 ¦ <form method=post action="/in;sid=` + token + `"><input name=u></form>
			POST /in;sid=` + token + ` ¦ u=ann`,
		"in a fragment": `
			GET /authorize
			302 ¦ Location: /app#access=` + token + `&kind=bearer
			GET /me ¦ Authorization: Bearer ` + token,
		"a field with a name that changes": `
			GET /
			200 ¦ <form action=/save><input type=hidden name=task value=save><input type=hidden name=` + other + ` value=1></form>
			POST /save ¦ task=save&` + other + `=1`,
		"a form that is sent as JSON": `
			GET /
			200 ¦ <form id=f><input type=hidden name=step value=«one|two»><input name=title></form>
			POST /save ¦ {"step":"«one|two»","title":"New"}`,
		"a hidden field outside any form": `
			GET /
			200 ¦ <input type=hidden id=flow value=«apple|pear»>
			POST /save ¦ {"flow":"«apple|pear»"}`,
		"a default choice": `
			GET /
			200 ¦ <form action=/save><select name=slot><option «selected|»>Monday<option «|selected»>Friday</select><input type=radio name=r value=a «checked|»><input type=radio name=r value=b «|checked»></form>
			POST /save ¦ slot=«Monday|Friday»&r=«a|b»`,
		"a text area with line breaks": `
			GET /
			200 ¦ <form action=/save><textarea name=body>«One&#10;Two|Three&#10;Four»</textarea><input name=t></form>
			POST /save ¦ body=«One%0D%0ATwo|Three%0D%0AFour»&t=x`,
		"behind a word": `
			GET /socket
			101
			< {"session":"«431eeb37|d1b2049c»"}
			> {"join":"/queue/replies-user«431eeb37|d1b2049c»"}`,
		"in a list of names and values": `
			POST /page
			200 ¦ [{"name":"panel","value":"Hi"},{"name":"state","value":"` + token + `"}«|,{"name":"clock","value":"x"}»]
			POST /page ¦ state=` + token,
		"a hidden field with line breaks": `
			GET /
			200 ¦ <form action=/acs><input type=hidden name=r value="` + token + `&#10;«abc|def&#10;ghi»"></form>
			POST /acs ¦ r=` + token + `%0D%0A«abc|def%0D%0Aghi»`,
		"a piece of page that is loaded into a form": `
			GET /
			200 ¦ <form action=/><input type=hidden name=view value=main><input name=title></form>
			POST / ¦ view=main&title=Printer&do=add
			200 ¦ <table>«|<tr><td>Printer<td><a href="javascript:post('edit$9')">Edit</a>»<tr><td>Printer<td><a href="javascript:post('edit$«1|10»')">Edit</a></table>
			POST / ¦ view=main&title=Printer&do=edit%24«1|10»
			200 ¦ <input type=hidden name=row value=«1|10»>
			POST / ¦ view=main&title=Printer&do=close&row=«1|10»`,
		"in capitals": `
			POST /things
			201 ¦ {"id":"` + uuidA + `"}
			GET /things/` + encodeBothSides(uuidA, strings.ToUpper),
	})
}

func TestNoSecretIsWritten(t *testing.T) {
	const password, key = "Sommer-Regen!", "sk9Xq27LmZp04RtY"
	for name, fixture := range map[string]string{
		"next to a token": `
			GET /
			200 ¦ {"n":"` + recordedToken + `"}
			POST /in ¦ {"login":"ann ` + password + ` ` + recordedToken + `"}`,
		"before a token": `
			GET /
			200 ¦ {"n":"` + recordedToken + `"}
			POST /in ¦ Authorization: Custom ann:` + password + `:` + recordedToken + ` ¦ {"a":"` + key + `.` + recordedToken + `"}`,
		"in a line of a protocol": `
			GET /socket
			101
			< HELLO ` + recordedToken + `
			> AUTH ` + password + ` ` + recordedToken,
		"in the row of an id": `
			GET /new
			200 ¦ <input type=password name=p>
			POST /users ¦ {"p":"` + password + `"}
			204
			GET /users
			200 ¦ [{"id":4,"p":"` + password + `"},{"id":5,"p":"x"}]
			DELETE /users/4`,
		"in the row of a link": `
			POST /users ¦ password=` + password + `
			200 ¦ <table><tr><td>` + password + `<td><a href=/u/4>Edit</a><tr><td>b<td><a href=/u/5>Edit</a></table>
			GET /u/4`,
		"in an offered URL": `
			POST /in ¦ password=` + password + `
			200 ¦ <a href="/next/7?pw=` + password + `&k=` + key + `">Go</a>
			GET /next/7?pw=` + password + `&k=` + key,
		"as a key above a value": `
			GET /
			200 ¦ {"` + key + `":{"n":"` + recordedToken + `"}}
			POST /in ¦ {"` + key + `":{"n":"` + recordedToken + `"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			_, _, a := replayFixture(t, fixture)
			written := formatAnalysis(a)
			for _, v := range a.Values {
				written += v.Evidence
			}
			for _, secret := range []string{"Sommer", "Regen", key, recordedToken} {
				if strings.Contains(written, secret) {
					t.Errorf("%s is in\n%s", secret, written)
				}
			}
		})
	}
}

func TestGeneratedKeysKeepTheirShape(t *testing.T) {
	const page = "GET / ¦ Accept: text/html\n200 ¦ <p>Hi</p>\n"
	for _, c := range []struct{ request, recorded, shape string }{
		{"POST /pay ¦ Idempotency-Key: @", "req_9f8e7d6c5b4a3928", `req_[0-9a-z]{16}`},
		{"POST /pay ¦ Idempotency-Key: @", "ORD202701021234567", `ORD2\d{14}`},
		{"POST /customers ¦ {\"customerId\":\"@\"}\n201", fixed, `[0-9a-f-]{36}`},
		{"POST /call ¦ {\"head\":{\"MessageID\":\"urn:uuid:@\"}}", fixed, `urn:uuid:[0-9a-f-]{36}`},
		{page + "GET /ws/123/@/websocket\n101\n< o", "3fsoxt5k", `/ws/123/[0-9a-z]{8}/`},
	} {
		actual, _, a := replayFixture(t, strings.ReplaceAll(c.request, "@", c.recorded))
		if sent := actual[len(actual)-1]; strings.Contains(sent, c.recorded) || !regexp.MustCompile(c.shape).MatchString(sent) {
			t.Errorf("sent %s for %s\n%s", sent, c.recorded, formatAnalysis(a))
		}
	}
}

package correlator_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/session"
)

const (
	recordedToken, liveToken = "a8Zk2Qw9xT41mB7c", "Pq73LmX0vR5tYh29ZZ"
	token                    = "«" + recordedToken + "|" + liveToken + "»"
	other                    = "«9f8e7d6c5b4a39281706|00112233445566aabbcc»"
)

// encodeBothSides applies an encoding to both sides of a text.
func encodeBothSides(text string, encode func(string) string) string {
	return "«" + encode(difference.ReplaceAllString(text, "$1")) + "|" + encode(difference.ReplaceAllString(text, "$2")) + "»"
}

func encodeBase64(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }

func encodeJWT(claims string) string {
	return encodeBase64(`{"alg":"HS256"}`) + "." + encodeBase64(claims) + ".c2lnbmF0dXJl"
}

func TestTokens(t *testing.T) {
	runFixtures(t, map[string]string{
		"header with a prefix": `
			POST /login ¦ {"user":"ann"}
			200 ¦ {"access":"` + token + `"}
			GET /me ¦ Authorization: Bearer ` + token,
		"percent, HTML and script escapes": `
			GET /
			200 ¦ <meta name=a content="«ab+cd/Ef12Gh34&#61;|zz+yy/Xw98Vu76&#61;»"><script>var other = "x", k = "«Zx\/9y8W7v6U5t4|Aa\/1b2C3d4E5f6»";</script>
			POST /x?k=«Zx%2F9y8W7v6U5t4|Aa%2F1b2C3d4E5f6» ¦ t=«ab%2Bcd%2FEf12Gh34%3D|zz%2Byy%2FXw98Vu76%3D»`,
		"JSON in an attribute": `
			GET /
			200 ¦ <div data-props="{}"></div><div id=app data-props="{&quot;s&quot;:{&quot;t&quot;:&quot;` + token + `&quot;}}"></div>
			GET /x ¦ X-T: ` + token,
		"a claim of a JWT": `
			POST /token
			200 ¦ {"id_token":"` + encodeBothSides(`{"sub":"`+token+`"}`, encodeJWT) + `"}
			GET /users/` + token + `/notes`,
		"out of base64, and into it": `
			GET /
			200 ¦ {"blob":"` + encodeBothSides(`{"Key":"`+token+`"}`, encodeBase64) + `"}
			POST /x ¦ {"cursor":"` + encodeBothSides(`Offset:`+token, encodeBase64) + `"}`,
		"inside a sentence and inside a name": `
			POST /reset
			200 ¦ <p>«|Maintenance tonight.</p><p>»Your code is ` + token + `. Keep it.</p>
			POST /x ¦ {"file":"cart-` + token + `.json"}`,
		"a digit that a token begins with by chance": `
			POST /login ¦ {"user":"ann"}
			200 ¦ Set-Cookie: _csrf=«1-a8Zk2Qw9xT41mB7c|7-Pq73LmX0vR5tYh29»
			GET /search?uid=1`,
		"the numbers of dates and times": `
			POST /carts
			201 ¦ {"id":«17|18»,"at":"08.01.2027 17:09:«31|44»"}
			GET /slots?from=2031-05-17&days=31`,
		"a short id in a redirect that reads as a word": `
			POST /links ¦ title=Hello
			302 ¦ Location: /#«pabGbg|K7x_2w»
			GET /links/«pabGbg|K7x_2w»
			200 ¦ {"ok":true}
			POST /notes ¦ title=Other
			302 ¦ Location: /notes/«temVok|9Zq-1a»
			GET /notes/«temVok|9Zq-1a»`,
		"a text that a push only repeats": `
			POST /upload ¦ {"file":"report.txt"}
			200 ¦ {"ok":true}
			GET /progress
			101
			< {"msg":"update","orig_name":"«report.txt|other.txt»"}
			POST /join ¦ {"orig_name":"report.txt"}`,
		"JSON in a form field": `
			GET /
			200 ¦ X-Nonce: ` + token + `
			POST /x ¦ payload=%7B%22n%22%3A%22` + token + `%22%7D`,
		"a key, and in an array": `
			POST /carts
			201 ¦ {"carts":{"` + token + `":{"open":true}},"line":"` + other + `"}
			POST /x ¦ {"` + token + `":["` + other + `"]}`,
		"the middle of three redirects": `
			GET /a
			302 ¦ Location: /b
			GET /b
			302 ¦ Location: /c ¦ X-Ticket: ` + token + `
			GET /c
			302 ¦ Location: /d
			POST /e ¦ {"t":"` + token + `"}`,
		"the latest source, where it was renewed live": `
			GET /a
			200 ¦ {"csrf":"` + token + `"}
			POST /b ¦ X-Csrf: ` + token + `
			200 ¦ {"csrf":"«` + recordedToken + `|Renewed0x9y8z7w6v5»"}
			POST /c ¦ X-Csrf: «` + recordedToken + `|Renewed0x9y8z7w6v5»`,
		"a cookie that script repeats": `
			GET /
			200 ¦ Set-Cookie: XSRF=` + token + `%3D; Path=/
			POST /x ¦ Cookie: XSRF=` + token + `%3D ¦ X-Xsrf: ` + token + `=`,
		"numbers beyond 2^53": `
			POST /pairs
			201 ¦ {"a":«9007199254740993|9007199254740995»,"b":«9007199254740992|9007199254740994»}
			POST /x ¦ {"first":«9007199254740992|9007199254740994»,"second":«9007199254740993|9007199254740995»}`,
		"from HTTP to messages and back": `
			POST /session
			200 ¦ {"ticket":"` + token + `"}
			GET /socket
			101
			> {"op":"auth","ticket":"` + token + `"}
			< {"op":"room","room":"` + other + `"}
			> {"op":"join","room":"` + other + `"}
			GET /rooms/` + other,
	})
}

func TestIDs(t *testing.T) {
	runFixtures(t, map[string]string{
		"an id of 1 changes, a status of 1 does not": `
			POST /orders ¦ {"status_id":1,"quantity":1}
			201 ¦ {"id":«1|42»,"status_id":1,"quantity":1}
			PUT /orders/«1|42»?page=1 ¦ {"id":«1|42»,"status_id":1,"quantity":1,"tracker_id":1}
			200
			GET /users/1`,
		"equal ids part": `
			POST /projects
			201 ¦ {"id":«1|7»}
			POST /tickets ¦ {"projectId":«1|7»}
			201 ¦ {"id":«1|30»}
			POST /projects/«1|7»/tickets/«1|30»/comments ¦ {"ticket_id":«1|30»,"project":«1|7»}`,
		"from a Location": `
			POST /issues ¦ subject=Fire
			302 ¦ Location: https://shop.test/issues/«1|12»
			GET /issues/«1|12»
			200 ¦ <p>Fire</p>
			POST /issues/«1|12»/edit.js ¦ Referer: https://shop.test/issues/«1|12» ¦ tracker_id=1`,
		"a route in a parameter, and the bare id next to it": `
			GET /new
			200 ¦ <input type=hidden name=post_ID value=«8|9»>
			POST /index.php?route=%2Fposts%2F«8|9» ¦ {"id":«8|9»}`,
		"from an action": `
			POST /checkout
			200 ¦ {"id":«1|5»}
			GET /orders/«1|5»`,
		"a GraphQL mutation": `
			POST /graphql ¦ {"query":"mutation A"}
			200 ¦ {"data":{"createOrder":{"id":"«2|19»"}}}
			POST /graphql ¦ {"query":"mutation B","variables":{"orderId":"«2|19»","count":2}}`,
		"a version": `
			GET /doc
			200 ¦ ETag: "«3|8»" ¦ {"version":«3|9»,"pages":3}
			PUT /doc ¦ If-Match: "«3|8»" ¦ {"version":«3|9»,"pages":3}`,
		"a row by its name": `
			GET /products
			200 ¦ [«|{"id":9,"name":"Hat"},»{"id":«1|4»,"name":"Mug"},{"id":«2|6»,"name":"Pen"}]
			POST /cart ¦ {"product_id":«2|6»,"quantity":2}`,
		"the new row of a list": `
			POST /todos ¦ {"title":"Buy milk"}
			204
			GET /todos
			200 ¦ [«|{"id":1,"title":"Buy milk"},{"id":3,"title":"Walk"},»{"id":«1|2»,"title":"Buy milk"}]
			DELETE /todos/«1|2»`,
		"the new row, where ids are random": `
			GET /todos
			200 ¦ [«|{"id":"77aa01bc8f3a91c2","title":"Buy milk"}»]
			POST /todos ¦ {"title":"Buy milk"}
			204
			GET /todos
			200 ¦ [{"id":"` + other + `","title":"Buy milk"}«|,{"id":"77aa01bc8f3a91c2","title":"Buy milk"}»]
			DELETE /todos/` + other,
		"a name that the server generated": `
			POST /files ¦ {"type":"notebook"}
			201 ¦ {"name":"«Untitled.txt|Untitled1.txt»","type":"notebook"}
			PUT /files/«Untitled.txt|Untitled1.txt» ¦ {"type":"notebook","open":{"editor:«Untitled.txt|Untitled1.txt»":1}}`,
		"an order number in a banner": `
			POST /buy ¦ item=mug
			200 ¦ <div class=ok>Thanks! Order «A-1001|A-1093» is on its way.</div>
			POST /cancel ¦ order_no=«A-1001|A-1093»`,
		"between messages": `
			GET /socket
			101
			> {"op":"post","text":"hello"}
			< {"op":"posted","id":«1|14»}
			> {"op":"edit","id":«1|14»,"limit":1}`,
	})
}

func TestLinksAndForms(t *testing.T) {
	runFixtures(t, map[string]string{
		"a link in a longer list, under a banner": `
			GET /
			200 ¦ «|<div class=promo><a href="/p/99">Sale</a></div>»<ul id=shelf>«|<li><b>Hat</b> <a href="/p/8">Buy</a>»<li><b>Mug</b> <a href="/p/«1|5»">Buy</a><li><b>Pen</b> <a href="/p/«2|3»">Buy</a></ul>
			GET /p/«2|3»`,
		"the new one of equal rows": `
			POST /tickets ¦ title=Printer
			302 ¦ Location: /tickets
			GET /tickets
			200 ¦ <table>«|<tr><td><a href="/tickets/9/edit">Printer</a>»<tr><td><a href="/tickets/«1|10»/edit">Printer</a></table>
			GET /tickets/«1|10»/edit
			200 ¦ <form method=post><input name=title value=Printer></form>
			POST /tickets/«1|10»/edit ¦ title=Printer`,
		"a relative link with a nonce": `
			GET /admin/list
			200 ¦ <a href="home">Home</a><a href="out?do=logout&amp;n=` + token + `">Leave</a>
			GET /admin/out?do=logout&n=` + token,
		"a slug": `
			POST /posts ¦ title=My+Title
			200 ¦ <div class=success><a href="/posts/«my-title|my-title-2»">View</a></div>
			GET /posts/«my-title|my-title-2»`,
		"an offered URL that script adds to": `
			GET /draft
			200 ¦ <script>start({"link":"/?p=«8|31»"})</script>
			GET /?p=«8|31»&preview=true`,
		"an offered URL that script posts": `
			POST /insert ¦ title=Printer
			200
			GET /browse
			200 ¦ <table>«|<tr><td>Printer<td><a href="/edit?t=a&where=id+%3D+9">Edit</a>»<tr><td>Printer<td><a href="/edit?t=a&where=id+%3D+«2|10»">Edit</a></table>
			POST /edit ¦ ajax=true&t=a&where=id+%3D+«2|10»`,
		"a URL in JSON": `
			POST /jobs
			202 ¦ {"links":{"poll":"https://shop.test/q/«7|8»/state"}}
			GET /q/«7|8»/state`,
		"served fields are echoed, typed ones stay": `
			GET /edit
			200 ¦ <form action=/search><input type=hidden name=step value=zero></form><form action=/save><input type=hidden name=step value=«one|two»><input name=day value=«Monday|Friday»><input name=title value=«Old|Older»><textarea name=note>«Hi|Ho»</textarea></form>
			POST /save ¦ step=«one|two»&day=«Monday|Friday»&title=New&note=«Hi|Ho»`,
		"a choice by its label": `
			GET /new
			200 ¦ <form action=/save><select name=owner>«|<option value=2>Cy»<option value=«1|7»>Ann<option value=«2|9»>Bo</select></form>
			POST /save ¦ owner=«2|9»`,
		"the form of one row": `
			GET /
			200 ¦ <table>«|<tr><td>Hat<td><form action=/add><input type=hidden name=p value=1></form>»<tr><td>Mug<td><form action=/add><input type=hidden name=p value=«1|5»></form><tr><td>Pen<td><form action=/add><input type=hidden name=p value=«2|6»></form></table>
			POST /add ¦ p=«2|6»`,
		"script overwrote the served field": `
			GET /
			200 ¦ <meta name=csrf content="` + token + `"><form action=/save><input type=hidden name=csrf value="` + other + `"></form>
			POST /save ¦ csrf=` + token,
	})
}

func TestAMissingValueStopsTheUser(t *testing.T) {
	actual, _, _ := replayFixture(t, `
		POST /orders
		200 ¦ {«"id":1|"queued":true»}
		DELETE /orders/1`)
	if actual[1] != "stopped" {
		t.Errorf("sent %s", actual[1])
	}
}

func TestClientGeneratedValues(t *testing.T) {
	const key, verifier = "0b9f6c1e-52a7-4d3b-9e41-7c8d2f6a1b35", "dBjftJeZ4CVPmB92K27uhbUJU1p1rwW1gFWFOEjXk43"
	const apiKey, product = "6c1e0b9f-4d3b-42a7-8e41-2f6a1b357c8d", "1b357c8d-4d3b-42a7-8e41-2f6a6c1e0b9f"
	challenge := func(verifier string) string {
		sum := sha256.Sum256([]byte(verifier))
		return encodeBase64(string(sum[:]))
	}
	actual, expected, a := replayFixture(t, `
		GET /authorize?code_challenge=`+challenge(verifier)+` ¦ X-Tenant: `+apiKey+`
		200
		POST /token ¦ X-Tenant: `+apiKey+` ¦ code_verifier=`+verifier+`
		200
		POST /pay ¦ Idempotency-Key: `+key+` ¦ {"productId":"`+product+`","at":"2027-01-02T10:00:04.250Z"}
		200 ¦ {"key":"`+key+`"}
		GET /payments?key=`+key)
	find := func(i int, pattern string) string {
		return regexp.MustCompile(pattern).FindStringSubmatch(actual[i])[1]
	}
	liveVerifier, liveKey := find(1, `verifier=(\S+)`), find(3, `key=(\S+)`)
	if liveVerifier == verifier || liveKey == key {
		t.Fatalf("not regenerated: %q\n%s", actual, formatAnalysis(a))
	}
	renew := strings.NewReplacer(verifier, liveVerifier, challenge(verifier), challenge(liveVerifier), key, liveKey, "T10:", "T11:")
	for i := range expected {
		expected[i] = renew.Replace(expected[i])
	}
	assertSent(t, actual, expected, a)
}

func TestASignedRequestKeepsItsNonceAndTime(t *testing.T) {
	actual, expected, a := replayFixture(t, fmt.Sprintf(`POST /pay ¦ {"nonce":"%s","ts":%d,"sign":"9f8e7d6c5b4a392817069f8e7d6c5b4a"}`, recordedToken, startTime.Unix()))
	assertSent(t, actual, expected, a)
}

func TestEchoes(t *testing.T) {
	fixture := `
		GET /authorize?state=` + token + `&nonce=` + other + `
		302 ¦ Location: /back?code=Zx9y8W7v6U5t4s3R&state=` + token + `
		POST /token ¦ code=Zx9y8W7v6U5t4s3R
		200 ¦ {"id_token":"` + encodeBothSides(`{"nonce":"`+other+`"}`, encodeJWT) + `"}
		GET /socket
		101
		> {"id":«1|8»,"method":"add"}
		< {"id":«1|8»,"result":{"id":1}}`
	a := correlator.Echoes(parseFixture(fixture, "$1"), builtin.Binder())
	actual, expected := runAnalysis(t, fixture, session.Server, a)
	assertSent(t, actual, expected, a)
}

func FuzzAnalyze(f *testing.F) {
	f.Add(`<a href="/p/1?x=`+recordedToken+`">p</a><script>k="`+recordedToken+`"</script>`, "/p/1?x="+recordedToken, "a="+recordedToken+"&b=1")
	f.Add(`{"items":[{"id":1,"n":"a"}],"t":"x `+recordedToken+`."}`, "/items/1", `{"`+recordedToken+`":[1]}`)
	f.Fuzz(func(t *testing.T, response, target, body string) {
		if response == "" || body == "" {
			return
		}
		exchanges := parseFixture("POST /items\n200\nPOST /\n200", "")
		exchanges[0].Response.Header, exchanges[0].Response.Body = parseHeadersAndBody([]string{response})
		exchanges[1].Request.Header, exchanges[1].Request.Body = parseHeadersAndBody([]string{body})
		exchanges[1].Request.Target = target
		exchanges[1].Response = exchanges[0].Response
		for _, a := range []*correlator.Analysis{correlator.Analyze(exchanges, builtin.Binder()), correlator.Echoes(exchanges, builtin.Binder())} {
			for _, v := range a.Values {
				if _, err := lang.ParsePath(v.Source.Path); v.Template == "" && err != nil {
					t.Errorf("%s: %v\n%s", v.Name, err, formatAnalysis(a))
				}
			}
		}
	})
}

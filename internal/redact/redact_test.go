package redact_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

const (
	password    = `Tr0ub4dor &+"é`
	placeholder = "REPRISE_SECRET_PASSWORD"
	csrf        = "Zk3+q9/Xw1LmP0sT7vBn4Yc8RdE2hJ=="
	form        = "Content-Type: application/x-www-form-urlencoded"
	json        = "Content-Type: application/json"
	page        = "Content-Type: text/html"
)

var binder = builtin.Binder()

func redactExchanges(exchanges ...*session.Exchange) (*session.Session, redact.Result) {
	s := traffic.Session(exchanges...)
	return s, redact.Session(s, binder, redact.Options{})
}

func newLogin() *session.Exchange {
	return traffic.HTTP("POST /login\n"+form+"\nContent-Length: 1\n\nuser=ann&password="+url.QueryEscape(password), "204")
}

func decodeToXML(t *testing.T, e *codecs.Entity) string {
	t.Helper()
	doc, err := binder.NewContext().Decode(e)
	if err != nil {
		t.Fatalf("%q: %v", e.Body, err)
	}
	return string(codecs.AppendXML(nil, doc.Root))
}

func TestPasswordIsReplacedInEveryEncoding(t *testing.T) {
	encodeBase64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for encoded, expected := range map[string]string{
		"Tr0ub4dor%20%26%2b%22%c3%a9":                                      placeholder,
		"Tr0ub4dor+%26%2B%22%E9":                                           placeholder,
		"Tr0ub4dor &amp;&#43;&quot;&eacute;":                               placeholder,
		`Tr0ub4dor \u0026+\"\u00e9`:                                        placeholder,
		`Tr0ub4dor \\u0026+\\\&quot;\\xe9`:                                 placeholder,
		url.QueryEscape(url.QueryEscape(password)):                         placeholder,
		hex.EncodeToString([]byte(password)):                               hex.EncodeToString([]byte(placeholder)),
		encodeBase64("ann:" + password):                                    encodeBase64("ann:" + placeholder),
		"/a/" + encodeBase64(encodeBase64("x="+url.QueryEscape(password))): "/a/" + encodeBase64(encodeBase64("x="+placeholder)),
	} {
		x := traffic.HTTP("GET /\nX-Echo: "+encoded, "200\nContent-Type: text/plain\n\n["+encoded+"]")
		x.Notes = []string{encoded}
		_, result := redactExchanges(newLogin(), x)
		actual := []string{x.Request.Header.Get("X-Echo"), strings.Trim(string(x.Response.Body.Data), "[]"), x.Notes[0]}
		if !slices.Equal(actual, []string{expected, expected, expected}) || !slices.Equal(result.Variables, []string{placeholder}) {
			t.Errorf("%s became %q; variables %q", encoded, actual, result.Variables)
		}
	}
}

func TestBodiesStayWellFormed(t *testing.T) {
	const xml = `<body codec="%s"><echo>` + `Tr0ub4dor &amp;+"é</echo><after>kept</after></body>`
	for _, c := range []struct{ codec, contentType, encoding string }{
		{"json", "application/json", "gzip"}, {"json", "application/json", "br"}, {"json", "application/json", "zstd"},
		{"msgpack", "application/msgpack", ""}, {"cbor", "application/cbor", "deflate"},
	} {
		x := traffic.HTTP("GET /me", "200\nContent-Length: 0\nContent-Type: "+c.contentType+"\nContent-Encoding: "+c.encoding)
		root, err := codecs.ParseXML(fmt.Appendf(nil, xml, c.codec))
		if err != nil {
			t.Fatal(err)
		}
		data, err := binder.NewContext().Encode(codecs.ResponseOf(x), root)
		if err != nil {
			t.Fatal(err)
		}
		x.Response.Body = session.NewBody(data)
		x.Response.Body.XML = []byte(password)
		redactExchanges(newLogin(), x)
		actual, body := decodeToXML(t, codecs.ResponseOf(x)), x.Response.Body
		if !strings.Contains(actual, ">"+placeholder+"<") || !strings.Contains(actual, "kept") || body.XML != nil ||
			x.Response.Header.Get("Content-Length") != strconv.Itoa(len(body.Data)) {
			t.Errorf("%v: %s", c, actual)
		}
	}
}

func TestIssuedTokenKeepsItsShapeAndLinks(t *testing.T) {
	served := traffic.HTTP("GET /form", "200\n"+page+"\nSet-Cookie: s=s%3A"+url.QueryEscape(csrf)+".sig9; Path=/\nSet-Cookie: lang=en\n\n"+
		`<form method=post action=/pay><input type=hidden name=guard value="`+strings.ReplaceAll(csrf, "+", "&#43;")+`"></form>`)
	sent := traffic.HTTP("POST /pay\n"+form+"\nCookie: lang=en; s=s%3A"+url.QueryEscape(csrf)+".sig9\n\nguard="+url.QueryEscape(csrf), "204")
	_, result := redactExchanges(served, sent)
	values, _ := url.ParseQuery(string(sent.Request.Body.Data))
	actual := values.Get("guard")
	if len(actual) != len(csrf) || actual[3] != '+' || !strings.Contains(actual, "REDACTED") || result.Variables != nil {
		t.Fatalf("the token became %q; variables %q", actual, result.Variables)
	}
	cookie, _, _ := strings.Cut(served.Response.Header.Get("Set-Cookie"), ";")
	if !bytes.Contains(served.Response.Body.Data, []byte(actual)) ||
		!strings.Contains(cookie, url.QueryEscape(actual)) || sent.Request.Header.Get("Cookie") != "lang=en; "+cookie {
		t.Errorf("%s\n%s\n%v", served.Response.Body.Data, cookie, sent.Request.Header)
	}
}

func TestSecretsAreFoundByNameAndShape(t *testing.T) {
	const key = "k7Qx2mV9pL4sW8zN"
	basic := base64.StdEncoding.EncodeToString([]byte("ann:" + key))
	for request, variable := range map[string]string{
		"GET /?api_key=" + key:                                                                   "API_KEY",
		"GET /\nX-Api-Key: " + key:                                                               "API_KEY",
		"GET /\nAuthorization: Bearer " + key:                                                    "TOKEN",
		"GET /\nAuthorization: Basic " + basic:                                                   "PASSWORD",
		"GET /\nCookie: a=1; JSESSIONID=" + key:                                                  "JSESSIONID",
		"GET /\nReferer: https://a.test/?token=" + key:                                           "TOKEN",
		"POST /\n" + json + "\n\n" + `{"a":"{\"client_secret\":\"` + key + `\"}"}`:               "CLIENT_SECRET",
		"POST /\n" + json + "\n\n" + `[{"name":"password","value":"` + key + `"}]`:               "PASSWORD",
		"POST /\n" + json + "\n\n" + `{"db":"postgres://app:` + key + `@db.test/x"}`:             "PASSWORD",
		"POST /\n" + json + "\n\n" + `{"method":"login","params":["ann","` + key + `"]}`:         "PASSWORD",
		"POST /\nContent-Type: text/xml\n\n<s:Password xmlns:s='urn:s'>" + key + "</s:Password>": "PASSWORD",
	} {
		x := traffic.HTTP(request, "204")
		if strings.Contains(request, "login") {
			x.Name = "POST / login"
		}
		_, result := redactExchanges(x)
		remaining := fmt.Sprintf("%s %v %s", x.Request.Target, x.Request.Header, x.Request.Body.Data)
		if strings.Contains(remaining, key) || strings.Contains(remaining, basic) || !slices.Equal(result.Variables, []string{redact.Prefix + variable}) {
			t.Errorf("%q became %q; variables %q", request, remaining, result.Variables)
		}
	}
}

func TestNoSecretRemainsInAnyLocation(t *testing.T) {
	const multipart = "Content-Type: multipart/form-data; boundary=b\n\n--b\r\nContent-Disposition: form-data; name=\"user[pwd]\"\r\n\r\n%s\r\n--b--\r\n"
	requests := []string{
		"POST /\n" + multipart,
		"POST /\n" + json + "\n\n" + `{"query":"mutation { in(user: \"a\", password: \"%s\") }"}`,
		"POST /\n" + json + "\n\n" + `{"auth":{"password":{"value":"%s"}}}`,
		"POST /\n" + form + "\n\ndata=%%7B%%22password%%22%%3A%%22%s%%22%%7D",
		"POST /\nContent-Type: text/xml\n\n<in user='a' password='%s'/>",
		"POST /\nContent-Type: text/xml\n\n<password><![CDATA[%s]]></password>",
		"POST /\nContent-Type: text/plain\n\nuser: a\npassword: %s\n",
		"POST /\n" + json + "\n\n" + `{"broken,"password":"%s"`,
		"GET /in?user=a&password=%s", "GET /\nCookie: sid=%s", "GET /\nAuthorization: %s", "GET /\nPrivate-Token: %s",
	}
	responses := []string{
		"302\nLocation: /cb#access_token=%s&x=1", "302\nLocation: /cb?code=%s", "200\nSet-Cookie: x=\"%s\"; HttpOnly", "200\nX-Auth-Token: %s",
		"200\n" + json + "\n\n" + `{"key":"%s"}`, "200\n" + json + "\n\n" + `{"tokens":["%s"]}`,
		"200\n" + page + "\n\n<meta name=csrf-token content=%s>", "200\n" + page + "\n\n<script>var cfg={apiKey:'%s'}</script>",
		"200\n" + page + "\n\n" + `<div data-state="{&quot;token&quot;:&quot;%s&quot;}"></div>`,
		"200\nContent-Type: text/javascript\n\nwindow.csrfToken = \"%s\";",
	}
	assertRemoved := func(x *session.Exchange, value string) {
		redactExchanges(x)
		if remaining := fmt.Sprintf("%s %v %s %v %s", x.Request.Target, x.Request.Header, x.Request.Body.Data, x.Response.Header, x.Response.Body.Data); strings.Contains(remaining, value) {
			t.Errorf("%q", remaining)
		}
	}
	const random = "k7Qx2mV9pL4sW8zNc3Rt6Y"
	for _, request := range requests {
		for _, value := range []string{random, "swordfish", "x7q"} {
			assertRemoved(traffic.HTTP(fmt.Sprintf(request, value), "204"), value)
		}
	}
	for _, response := range responses {
		assertRemoved(traffic.HTTP("GET /", fmt.Sprintf(response, random)), random)
	}
}

func TestPublicTextIsUnchanged(t *testing.T) {
	const script = `this.token=null,this.line1=0;n.messageToken=e4,x={password:"Enter your password",token:"keyword"}`
	const html = `<a href="/admin/">admin</a><p>hello</p><input type=password name=p>`
	code := traffic.HTTP("GET /app.js?p=2", "200\nContent-Type: text/javascript\n\n"+script)
	home := traffic.HTTP("GET /admin/", "200\n"+page+"\n\n"+html)
	login := traffic.HTTP("POST /admin/in\n"+form+"\n\nu=admin&p=admin", "200\n"+json+"\n\n"+`{"password":"Is too short","id":"0194b8a0-1c2d-7e3f-8a4b-5c6d7e8f9a0b"}`)
	order := traffic.HTTP("GET /orders/0194b8a0-1c2d-7e3f-8a4b-5c6d7e8f9a0b", "204")
	_, result := redactExchanges(code, home, login, order)
	if actual := string(login.Request.Body.Data); actual != "u=admin&p="+placeholder || len(result.Replacements) != 1 ||
		string(code.Response.Body.Data) != script || string(home.Response.Body.Data) != html {
		t.Errorf("%d secrets; %s\n%s\n%s", len(result.Replacements), actual, code.Response.Body.Data, home.Response.Body.Data)
	}
}

func TestDictionaryPasswordIsReplacedWhereItRecurs(t *testing.T) {
	x := traffic.HTTP("POST /\n"+json+"\n\n"+`{"pin":4711,"password":"swordfish"}`, "200\n"+page+"\n\n<p>swordfish, not swordfishes</p>")
	redactExchanges(x)
	if actual := fmt.Sprintf("%s %s", x.Request.Body.Data, x.Response.Body.Data); actual !=
		`{"pin":"REPRISE_SECRET_PIN_AS_NUMBER","password":"`+placeholder+`"} <p>`+placeholder+`, not swordfishes</p>` {
		t.Error(actual)
	}
}

func TestPasswordThatIsAFieldsName(t *testing.T) {
	x := traffic.HTTP("POST /join\n"+form+"\n\npassword1=password1&password2=password1", "204")
	if redactExchanges(x); string(x.Request.Body.Data) != "password1="+placeholder+"&password2="+placeholder {
		t.Errorf("%s", x.Request.Body.Data)
	}
}

func TestJWTKeepsItsClaims(t *testing.T) {
	const claims, signature = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.", "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
	issued := traffic.HTTP("GET /", "200\n"+json+"\n\n"+`{"t":"`+claims+signature+`"}`)
	used := traffic.HTTP("GET /me\nAuthorization: Bearer "+claims+signature, "204")
	_, result := redactExchanges(issued, used)
	actual := strings.TrimPrefix(used.Request.Header.Get("Authorization"), "Bearer ")
	if !strings.HasPrefix(actual, claims+"REDACTED") || string(issued.Response.Body.Data) != `{"t":"`+actual+`"}` || result.Variables != nil {
		t.Errorf("%s; %s; %q", actual, issued.Response.Body.Data, result.Variables)
	}
}

func TestSecretInJWTClaimsIsReplaced(t *testing.T) {
	const inner = "Zq8vN2xL5tR7wY1bK4mP9cH3"
	jwt := "eyJhbGciOiJIUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"ann","refresh_token":"`+inner+`"}`)) + ".dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
	issued := traffic.HTTP("GET /", "200\n"+json+"\n\n"+`{"t":"`+jwt+`"}`)
	used := traffic.HTTP("GET /me\nAuthorization: Bearer "+jwt, "204")
	_, result := redactExchanges(issued, used)
	actual := strings.TrimPrefix(used.Request.Header.Get("Authorization"), "Bearer ")
	claims, err := base64.RawURLEncoding.DecodeString(strings.Split(actual, ".")[1])
	if err != nil || !strings.HasPrefix(string(claims), `{"sub":"ann","refresh_token":"REDACTED`) || string(issued.Response.Body.Data) != `{"t":"`+actual+`"}` || result.Variables != nil {
		t.Errorf("%s; %s; %q, %v", claims, issued.Response.Body.Data, result.Variables, err)
	}
}

func TestMessagesMarksAndRequestedValues(t *testing.T) {
	socket := traffic.Stream(session.WebSocket, `>{"type":"auth","password":"hunter22"}`, `<{"ok":"hunter22","card":"4111111111111111"}`)
	redis := traffic.Stream(session.TCP, ">*2\r\n$4\r\nAUTH\r\n$6\r\nfoobar\r\n")
	s := traffic.Session(socket, redis)
	s.Marks = []session.Mark{{At: time.Now(), Kind: session.NoteMark, Text: "typed hunter22"}}
	redact.Session(s, binder, redact.Options{Variables: map[string]string{"REPRISE_SECRET_CARD": "4111111111111111"}})
	actual := fmt.Sprintf("%s %s %s", socket.Messages[1].Body.Data, s.Marks[0].Text, redis.Messages[0].Body.Data)
	if actual != `{"ok":"`+placeholder+`","card":"REPRISE_SECRET_CARD"} typed `+placeholder+" *2\r\n$4\r\nAUTH\r\n$25\r\n"+placeholder+"_2\r\n" {
		t.Errorf("%q", actual)
	}
}

func TestUnsearchableBodyIsExcluded(t *testing.T) {
	x := traffic.HTTP("GET /", "200\nContent-Encoding: gzip\n\n\x1f\x8b\x08 truncated")
	if _, result := redactExchanges(x); len(result.Exclusions) != 1 || x.Response.Body.Size != 0 || len(x.Notes) == 0 {
		t.Errorf("%+v, %q", result, x.Notes)
	}
}

func TestScrubberHidesRecordedSecrets(t *testing.T) {
	scrubber := redact.NewScrubber(traffic.Session(newLogin()), binder).With("live-42")
	if actual := scrubber.Scrub("ann sent " + url.PathEscape(password) + " and live-42"); actual != "ann sent [redacted] and [redacted]" {
		t.Error(actual)
	}
	if actual := scrubber.Field("response/body/access_token", "abc"); actual != "[redacted]" {
		t.Error(actual)
	}
}

package mock_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/mocktest"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/mock/state"
)

type testResponse struct {
	*http.Response
	body string
}

// String returns the body, prefixed with the status unless that is 200.
func (a testResponse) String() string {
	if a.StatusCode == http.StatusOK {
		return a.body
	}
	return fmt.Sprint(a.StatusCode, " ", a.body)
}

var directClient = &http.Client{
	Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// sendRequest sends a request written as "POST /path", then headers as "Name: value", then the body.
func sendRequest(t testing.TB, client *http.Client, base string, parts ...string) testResponse {
	t.Helper()
	a, err := trySendRequest(t.Context(), client, base, parts...)
	if err != nil {
		t.Errorf("%s: %v", parts[0], err)
		return testResponse{Response: &http.Response{}}
	}
	return a
}

var headerLine = regexp.MustCompile(`^([A-Z][\w-]*): (.*)$`)

func trySendRequest(ctx context.Context, client *http.Client, base string, parts ...string) (testResponse, error) {
	method, target, _ := strings.Cut(parts[0], " ")
	header, body := http.Header{}, ""
	for _, part := range parts[1:] {
		if m := headerLine.FindStringSubmatch(part); m != nil {
			header.Add(m[1], m[2])
		} else {
			body = part
		}
	}
	r, err := http.NewRequestWithContext(ctx, method, base+target, strings.NewReader(body))
	if err != nil {
		return testResponse{}, err
	}
	r.Header, r.Host = header, header.Get("Host")
	response, err := client.Do(r)
	if err != nil {
		return testResponse{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return testResponse{response, string(text)}, err
}

func expectResponse(t testing.TB, actual fmt.Stringer, expected string) {
	t.Helper()
	if actual.String() != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func expectContains(t testing.TB, actual fmt.Stringer, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(actual.String(), part) {
			t.Errorf("%q does not have %q", actual, part)
		}
	}
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const (
	asJSON = "Content-Type: application/json"
	asForm = "Content-Type: application/x-www-form-urlencoded"
	asXML  = "Content-Type: text/xml"
)

func buildUpload(boundary, text string) []string {
	return []string{"POST /", "Content-Type: multipart/form-data; boundary=" + boundary,
		"--" + boundary + "\r\nContent-Disposition: form-data; name=\"a\"; filename=\"a.txt\"\r\n\r\n" + text + "\r\n--" + boundary + "--\r\n"}
}

func buildSOAPRequest(prefix, namespace, id string) string {
	return fmt.Sprintf(`<s:Envelope xmlns:s="urn:soap"><s:Body><%[1]s:get xmlns:%[1]s="%s"><%[1]s:id>%[3]s</%[1]s:id></%[1]s:get></s:Body></s:Envelope>`, prefix, namespace, id)
}

func TestMatching(t *testing.T) {
	type r = []string
	for _, c := range []struct {
		pattern   string
		hit, miss r
		field     string
	}{
		{`{method: put}`, r{"PUT /"}, r{"GET /"}, "method"},
		{`{host: Bank.test}`, r{"GET /", "Host: bank.test:81"}, r{"GET /", "Host: shop.test"}, "host"},
		{`{path: "/a/{x}/*.js"}`, r{"GET /a/b/c.js?d"}, r{"GET /a//c.js"}, "path"},
		{`{path: "/a/**"}`, r{"GET /a/b/c"}, r{"GET /ab"}, "path"},
		{`{path: /files/a%2Fb}`, r{"GET /files/a%2fb"}, r{"GET /files/a/b"}, "path"},
		{`{query: {b: "1;2", a: 3}}`, r{"GET /?b=1;2&a=3"}, r{"GET /?a=3&b=1"}, "query/b"},
		{`{query: {id: 007}}`, r{"GET /?id=1&id=007"}, r{"GET /?id=7"}, "query/id"},
		{`{query: {a: {absent: true}}}`, r{"GET /?b"}, r{"GET /?a"}, "query/a"},
		{`{url: {matches: '/a\?x=\d+'}}`, r{"GET /a?x=12"}, r{"GET /a?x=12z"}, "url"},
		{`{headers: {x-a: {contains: B, ignoreCase: true}}}`, r{"GET /", "X-A: abc"}, r{"GET /", "X-A: ac"}, "header/x-a"},
		{`{headers: {x-a: {not: 1}}}`, r{"GET /", "X-A: 2"}, r{"GET /", "X-A: 1"}, "header/x-a"},
		{`{cookies: {s: {any: [a, b]}}}`, r{"GET /", "Cookie: t=1; s=b"}, r{"GET /", "Cookie: s=c"}, "cookie/s"},
		{`{form: {a: "x y"}}`, r{"POST /", asForm, "b=1&a=x+y"}, r{"POST /", asForm, "a=x"}, "body/a"},
		{`{form: {a: smoke}}`, buildUpload("one", "smoke"), buildUpload("two", "fire"), "body/a"},
		{`{json: {a: {b: 1.0}}}`, r{"POST /", asForm, `{"z":0,"a":{"b":1,"c":2}}`}, r{"POST /", asJSON, `{"a":{"b":"1"}}`}, "body/a/b"},
		{`{json: {id: 9007199254740993}}`, r{"POST /", `{"id":9007199254740993}`}, r{"POST /", `{"id":9007199254740992}`}, "body/id"},
		{`{json: [{a: 1}, {a: 1, b: 2}]}`, r{"POST /", `[{"a":1,"b":2},{"a":1},3]`}, r{"POST /", `[{"a":1,"b":2}]`}, "body/item"},
		{`{body: {json: {a: 1}, exact: true}}`, r{"POST /", `{"a":1}`}, r{"POST /", `{"a":1,"b":2}`}, "body/b"},
		{`{xml: '` + buildSOAPRequest("m", "urn:m", "7") + `'}`, r{"POST /", asXML, buildSOAPRequest("ns1", "urn:m", " 7 ")}, r{"POST /", asXML, buildSOAPRequest("m", "urn:other", "7")}, "body/Envelope/Body/get"},
		{`{xml: '<a k="1"/>'}`, r{"POST /", `<a j="0" k="1"><!-- c --><b/></a>`}, r{"POST /", `<a k="2"/>`}, "body/a/@k"},
		{`{decoded: '<body codec="msgpack"><a>1</a></body>'}`, r{"POST /", "\x82\xa1a\x01\xa1b\x02"}, r{"POST /", "\x81\xa1a\x02"}, "body/a"},
		{`{at: {"request/query/q >> json/n": 5}}`, r{`GET /?q=%7B%22n%22:5%7D`}, r{"GET /?q=5"}, "request/query/q >> json/n"},
		{`{json: {n: "{{ n }}"}, when: "n > 10"}`, r{"POST /", `{"n":11}`}, r{"POST /", `{"n":9}`}, "when"},
	} {
		t.Run(c.pattern, func(t *testing.T) {
			// Among others, so that the index has to find it.
			s := mocktest.New(t, "- {name: it, request: "+c.pattern+", response: {text: hit}}\n"+
				strings.Repeat("- {request: {method: X, path: /x, query: {x: 1}, json: {x: 1}}}\n- {request: {method: Y, path: /y, xml: <y>1</y>}}\n", 2))
			expectResponse(t, sendRequest(t, directClient, s.URL(), c.hit...), "hit")
			expectContains(t, sendRequest(t, directClient, s.URL(), c.miss...), "404 ", `nearest is rule "it"; `+c.field+" differs")
		})
	}
}

func TestOrderAndPriority(t *testing.T) {
	s := mocktest.New(t, `
- {request: {path: /a}, response: {text: first}}
- {request: {path: /a}, response: {text: second}}
- {priority: 9, response: {text: last}}
- {priority: 1, request: {path: /a, query: {x: 1}}, response: {text: urgent}}`)
	for target, expected := range map[string]string{"/a": "first", "/a?x=1": "urgent", "/b": "last"} {
		expectResponse(t, sendRequest(t, directClient, s.URL(), "GET "+target), expected)
	}
	s.Add(`{request: {path: /a}, response: {text: added}}`)
	expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /a"), "added")
	s.Expect(3, "path: /a")
	s.ExpectNoMisses()
}

func TestValuesAreEscapedForContext(t *testing.T) {
	for response, expected := range map[string]string{
		`json: {a: "{{ v }}", b: "<{{ at('request/query/v') }}>", n: "{{ 1 + 1 }}", m: 1.10}`: `{"a":"\"<&\n{{ 1 }}","b":"<\"<&\n{{ 1 }}>","n":2,"m":1.10}`,
		`json: '{"a": "{{ at("request/query/v") }}", "n": {{ 2 * 3 }}}'`:                      `{"a": "\"<&\n{{ 1 }}", "n": 6}`,
		`xml: <a>{{ v[1:3] }}</a>`: `<a>&lt;&amp;</a>`,
		`{headers: {Content-Type: application/x-www-form-urlencoded}, text: "a={{ v[:3] }}"}`: `a=%22%3C%26`,
		`encode: <body codec="msgpack"><a>{{ v[1:3] }}</a></body>`:                            "\x81\xa1a\xa2<&",
		`{text: "{{ v }}", template: false}`:                                                  "{{ v }}",
	} {
		if !strings.HasPrefix(response, "{") {
			response = "\n    " + response
		}
		s := mocktest.New(t, "- request: {query: {v: '{{ v }}'}}\n  response: "+response)
		expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /?v=%22%3C%26%0A%7B%7B+1+%7D%7D"), expected)
	}
	s := mocktest.New(t, `{request: {query: {v: '{{ v }}'}}, response: {status: 418, headers: {X-V: "{{ v }}", Set-Cookie: [b=1, a=2]}}}`)
	a := sendRequest(t, directClient, s.URL(), "GET /?v=a%0D%0AX-Evil:+1")
	if a.StatusCode != http.StatusTeapot || a.Header.Get("X-Evil") != "" || fmt.Sprint(a.Header["Set-Cookie"]) != "[b=1 a=2]" {
		t.Errorf("got %d %v", a.StatusCode, a.Header)
	}
}

func TestRuleErrorsIncludePosition(t *testing.T) {
	for text, expected := range map[string]string{
		"rules:\n  - request: {pth: /a}":                          `r.yaml:2:15: unknown key "pth"`,
		"rules:\n  - response: {delay: 5}":                        "r.yaml:2:23: invalid duration \"5\"",
		"rules:\n  - response: {fault: drop}":                     `unknown fault "drop"`,
		"rules:\n  - response: {text: a, xml: <b/>}":              "more than one body",
		"rules:\n  - name: n\n    response: {text: '{{ ordr }}'}": `r.yaml:2:5: rule "n": response: ordr is never set`,
		"rules:\n  - request: {query: {a: {matches: '('}}}":       "query/a: error parsing regexp",
		"rules:\n  - request: {path: '/a?b=1'}":                   "put the query under query",
		"rules:\n  - request: {socket: s}":                        `unknown socket "s"`,
		"rules:\n  - response: {file: ../x}":                      "must be inside the mock's directory",
		"rules:\n  - response: {file: x}":                         "file x not found",
		"rules:\n  - request: {method: }":                         "method has no value",
		"rules:\n  - request: {method: 'GET, PUT'}":               "expected one method",
		"\n":                              "r.yaml is empty",
		"rules:\n  - state: {expire: 1s}": "key is required",
		"rules:\n  - response: {text: 中, charset: iso-8859-1}":        "cannot encode",
		"rules:\n  - response: {encode: '<body codec=\"nope\"/>'}":    "encode: expected",
		"rules:\n  - response:\n      text: {{ a }}":                  "needs quotes around it",
		"rules:\n  - {id: a, request: {}}\n  - {id: a, response: {}}": "duplicate rule id",
	} {
		s, err := mock.Start(mock.Options{Source: writeFile(t, filepath.Join(t.TempDir(), "r.yaml"), text)})
		if err == nil {
			s.Close()
		}
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s\ngot %v, expected %s", text, err, expected)
		}
	}
}

func TestPaymentExample(t *testing.T) {
	s := mocktest.Open(t, "../examples/mock/payment.yaml")
	for _, step := range []string{"a processing", "b processing", "a processing", "a succeeded", "b processing", "a succeeded"} {
		order, status, _ := strings.Cut(step, " ")
		expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /payments/"+order), `{"order":"`+order+`","status":"`+status+`"}`)
	}
}

func encodeGBK(text string) string {
	encoded, _ := simplifiedchinese.GBK.NewEncoder().String(text)
	return encoded
}

func TestBalanceExample(t *testing.T) {
	s := mocktest.Open(t, "../examples/mock/balance.yaml")
	call := func(function string) testResponse {
		return sendRequest(t, directClient, s.URL(), "POST /gateway", encodeGBK(`<?xml version="1.0" encoding="GBK"?><request><function>`+function+`</function><account>张三</account></request>`))
	}
	advanceClock := func(by time.Duration) {
		s.State().Update("balance 127.0.0.1", func(r state.Record) (state.Record, time.Duration) {
			r.First = time.Now().Add(-by)
			return r, time.Hour
		})
	}
	expectContains(t, call("查询余额"), encodeGBK("<account>张三</account>"), "<balance>10000.00<")
	advanceClock(40 * time.Second)
	expectContains(t, call("查询余额"), "<balance>10000.00<")
	advanceClock(60 * time.Second)
	expectContains(t, call("查询余额"), "<balance>15000.00<")

	customer := call("查询客户")
	id := regexp.MustCompile(`<idCard>(\d{17})([\dX])<`).FindStringSubmatch(customer.body)
	if id == nil || customer.Header.Get("Content-Type") != "application/xml; charset=GBK" {
		t.Fatalf("got %v %s", customer.Header, customer)
	}
	sum := 0
	for i, weight := range []int{7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2} {
		sum += weight * int(id[1][i]-'0')
	}
	if id[2][0] != "10X98765432"[sum%11] {
		t.Errorf("%s has a wrong check digit", id[0])
	}
}

const stepRules = `
- {request: {path: /step}, state: {key: k, start: {at: a}, when: 'state.at == "b"', set: {at: c}}, response: {text: second}}
- {request: {path: /step}, state: {key: k, start: {at: a}, when: 'state.at == "a"', set: {at: b}}, response: {text: first}}
- {request: {path: /step}, state: {key: k, when: 'state.at == "c"'}, response: {text: rest}}
- {request: {path: /pay}, state: {key: purse, start: {sum: "0.00"}, set: {sum: "{{ state.sum + 0.10 }}"}}, response: {text: "{{ state.sum }}"}}`

// runConcurrentRequests sends 60 requests concurrently, and checks that exactly one gets each step's response.
func runConcurrentRequests(t *testing.T, urls ...string) {
	var all sync.WaitGroup
	var lock sync.Mutex
	counts := map[string]int{}
	for i := range 60 {
		all.Go(func() {
			step, sum := sendRequest(t, directClient, urls[i%len(urls)], "GET /step"), sendRequest(t, directClient, urls[i%len(urls)], "GET /pay")
			lock.Lock()
			defer lock.Unlock()
			counts[step.String()]++
			counts[sum.String()]++
		})
	}
	all.Wait()
	if counts["first"] != 1 || counts["second"] != 1 || counts["rest"] != 58 || counts["6.00"] != 1 || len(counts) != 63 {
		t.Errorf("got %v", counts)
	}
}

func TestConcurrentStateUpdatesAreAtomic(t *testing.T) {
	runConcurrentRequests(t, mocktest.New(t, stepRules).URL())
}

func TestStateExpiresAndExplainsAMiss(t *testing.T) {
	s := mocktest.New(t, `{name: once, request: {path: /}, state: {key: k, expire: 1s, when: state.calls == 1}, response: {text: new}}`)
	expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /"), "new")
	if a := sendRequest(t, directClient, s.URL(), "GET /"); a.StatusCode != http.StatusOK { // unless the machine stalled for that second
		expectContains(t, a, `rule "once"; state differs`)
	}
	nettest.WaitUntil(t, "expiry", func() bool { return sendRequest(t, directClient, s.URL(), "GET /").body == "new" })
}

func TestDelaysAndFaults(t *testing.T) {
	s := mocktest.New(t, `
- {request: {path: /slow}, response: {delay: 60ms..80ms, text: late}}
- {request: {path: /reset}, response: {fault: reset}}
- {request: {path: /close}, response: {fault: close}}
- {request: {path: /hang}, response: {fault: hang}}
- {request: {path: /garbage}, response: {fault: garbage}}
- {request: {path: /cut}, response: {fault: cut, text: "12345678"}}`)
	start := time.Now()
	if expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /slow"), "late"); time.Since(start) < 60*time.Millisecond {
		t.Error("the response preceded its delay")
	}
	for path, expected := range map[string]string{"reset": "reset", "close": "EOF", "garbage": "malformed", "cut": "unexpected EOF"} {
		if _, err := trySendRequest(t.Context(), &http.Client{Transport: &http.Transport{}}, s.URL(), "GET /"+path); err == nil || !strings.Contains(strings.TrimPrefix(err.Error(), `Get "`+s.URL()+"/"+path), expected) {
			t.Errorf("%s: got %v", path, err)
		}
		if _, err := trySendRequest(t.Context(), s.Client(), "https://bank.test", "GET /"+path); err == nil {
			t.Errorf("%s over HTTP/2: no error", path)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := trySendRequest(ctx, directClient, s.URL(), "GET /hang"); err == nil {
		t.Error("the hang fault responded")
	}
	nettest.WaitUntil(t, "the hung handler to end", func() bool { return len(nettest.CheckGoroutineLeaks("mock.injectFault")) == 0 })
}

func TestCallbackCarriesTheCorrelationID(t *testing.T) {
	receiver := mocktest.New(t, `response: {}`)
	s := mocktest.New(t, `
- request: {json: {notify: "{{ notify }}", order: "{{ order }}"}}
  let: {receipt: "{{ uuid() }}"}
  response: {status: 202, text: "{{ receipt }}"}
  callback: {after: 20ms, url: "{{ notify }}/done?order={{ order }}", json: {receipt: "{{ receipt }}"}}`)
	receipt := sendRequest(t, directClient, s.URL(), "POST /", "X-Correlation-ID: c-1", `{"notify":"`+receiver.URL()+`","order":"a&b"}`).body
	nettest.WaitUntil(t, "the callback", func() bool { return len(receiver.Journal(0)) > 0 })
	receiver.Expect(1, `{method: POST, path: /done, query: {order: a&b}, headers: {x-correlation-id: c-1}, json: {receipt: "`+receipt+`"}}`)
}

func TestReloadKeepsOldRulesOnABadEdit(t *testing.T) {
	dir := t.TempDir()
	file := writeFile(t, filepath.Join(dir, "r.yaml"), "rules:\n  - response: {text: one}\n")
	s := mocktest.Open(t, file)
	waitForResponse := func(expected string) {
		nettest.WaitUntil(t, expected, func() bool { return sendRequest(t, directClient, s.URL(), "GET /").body == expected })
	}
	writeFile(t, file, "rules:\n  - response: {txt: two}\n")
	nettest.WaitUntil(t, "the load error", func() bool { return s.LoadError() != nil })
	if expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /"), "one"); !strings.Contains(s.LoadError().Error(), "r.yaml:2:16") {
		t.Error(s.LoadError())
	}
	writeFile(t, filepath.Join(dir, "body.txt"), "three")
	writeFile(t, file, "rules:\n  - response: {file: body.txt}\n")
	waitForResponse("three")
	writeFile(t, filepath.Join(dir, "body.txt"), "and four")
	waitForResponse("and four")
}

func TestSaveKeepsComments(t *testing.T) {
	file := writeFile(t, filepath.Join(t.TempDir(), "r.yaml"), `# The bank.
rules:
  # Unchanged.
  - {request: {path: /a}, response: {text: a}} # in flow style
  # Deleted.
  - {name: b, request: {path: /b}}
  # Edited.
  - name: c  # its name
    # Its request.
    request: {path: /c}
version: 1
`)
	s := mocktest.Open(t, file)
	edited := s.Rules()[2].Rule
	edited.Response.Text = "two\nlines"
	if _, err := s.Put(edited, rule.Rule{Request: rule.Request{Path: "/d"}, Response: rule.Response{Content: rule.Content{JSON: `{"id":9007199254740993,"n":1.10}`}}}); err != nil {
		t.Fatal(err)
	}
	if err := s.Remove("b"); err != nil {
		t.Fatal(err)
	}
	if err := s.Save(""); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(file)
	if expected := `# The bank.
rules:
  - request:
      path: /d
    response:
      json:
        id: 9007199254740993
        "n": 1.10
  # Unchanged.
  - {request: {path: /a}, response: {text: a}} # in flow style
  # Edited.
  - name: c  # its name
    # Its request.
    request: {path: /c}
    response:
      text: |-
        two
        lines
version: 1
`; string(text) != expected || len(s.Rules()) != 3 {
		t.Errorf("%d rules, and the file:\n%s", len(s.Rules()), text)
	}
}

func TestHandlerReceivesUnmatchedRequestsAndState(t *testing.T) {
	s := mocktest.Start(t, mock.Options{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		record, _ := state.Get(mock.StateOf(r), "k")
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/panic" {
			panic("oops")
		}
		fmt.Fprint(w, record.Calls, string(body))
	})})
	s.Add(`{request: {path: /rule}, state: {key: k}}`)
	sendRequest(t, directClient, s.URL(), "GET /rule")
	expectResponse(t, sendRequest(t, directClient, s.URL(), "POST /other", "x"), "1x")
	expectResponse(t, sendRequest(t, s.Client(), "https://bank.test", "POST /other", "y"), "1y")
	expectContains(t, sendRequest(t, directClient, s.URL(), "GET /panic"), "500", "oops")
}

func TestSocketExample(t *testing.T) {
	example, _ := os.ReadFile("../examples/mock/socket.yaml")
	s := mocktest.Open(t, writeFile(t, filepath.Join(t.TempDir(), "s.yaml"), strings.Replace(string(example), ":9100", ":0", 1)))
	frameText := func(text string) string { return fmt.Sprintf("%08d%s", len(encodeGBK(text)), encodeGBK(text)) }
	peer, message := nettest.Dial(t, s.Sockets()["host"]), frameText("<transfer><id>甲1</id></transfer>")
	peer.WriteString(message[:5])
	peer.WriteString(message[5:])
	peer.ExpectString(frameText("<accepted><id>甲1</id></accepted>") + frameText("<result><id>甲1</id><text>转账成功</text></result>"))
	peer.WriteString(frameText("<other/>"))
	if rest := peer.ReadRemainder(); rest != "" || s.Journal(1)[0].Miss.Field != "body/transfer" {
		t.Errorf("got %q and %+v", rest, s.Journal(1))
	}
	s.Expect(1, "{socket: host, xml: <transfer/>}")
}

func TestSocketFramings(t *testing.T) {
	s := mocktest.Open(t, writeFile(t, filepath.Join(t.TempDir(), "s.yaml"), `
sockets:
  lines: {listen: 0, framing: 'delimiter:\n', greeting: hello}
  binary: {listen: 0, framing: "length:2", codec: msgpack}
  idle: {listen: 0}
rules:
  - request: {socket: lines, body: {matches: 'INCR (?P<key>\w+)'}}
    state: {key: "{{ key }}"}
    response: {text: "{{ key }}={{ state.calls }}"}
  - request: {socket: binary, json: {a: "{{ a }}"}}
    response: {encode: '<body codec="msgpack"><b>{{ a }}</b></body>'}
  - {request: {socket: idle, json: {op: ping}}, response: {json: {op: pong}}}`))
	for name, runStream := range map[string][2]string{
		"lines":  {"INCR a\nINCR a\n", "hello\na=1\na=2\n"},
		"binary": {"\x00\x05\x81\xa1a\xa1x", "\x00\x05\x81\xa1b\xa1x"},
		"idle":   {`{"op":"ping"}`, `{"op":"pong"}`},
	} {
		peer := nettest.Dial(t, s.Sockets()[name])
		peer.WriteString(runStream[0])
		peer.ExpectString(runStream[1])
	}
}

func TestValuesAreEscapedInLocationAndAttribute(t *testing.T) {
	s := mocktest.New(t, `{request: {query: {v: "{{ v }}"}}, response: {headers: {Location: "{{ origin }}/b?v={{ v }}"}, xml: '<a b="{{ v }}"/>'}}`)
	response := sendRequest(t, directClient, s.URL(), "GET /?v=R%26D%0A%231")
	if location := response.Header.Get("Location"); location != s.URL()+"/b?v=R%26D%0A%231" || !regexp.MustCompile(`^<a b="R&amp;D&#(10|xA);#1"/>$`).MatchString(response.body) {
		t.Errorf("got Location %s and %s", location, response)
	}
}

func TestRequestWithUndeclaredCharset(t *testing.T) {
	for _, rules := range []string{
		`{request: {charset: GBK, query: {q: 北京}, xml: "<c>{{ c }}</c>"}, response: {text: "{{ c == '上海' }}"}}`,
		`{request: {query: {q: 北京}, xml: "<c>{{ c }}</c>"}, response: {charset: GBK, text: "{{ c == '上海' }}"}}`,
	} {
		s := mocktest.New(t, rules)
		expectResponse(t, sendRequest(t, directClient, s.URL(), "POST /?q=%B1%B1%BE%A9", asXML, encodeGBK("<c>上海</c>")), "true")
		expectContains(t, sendRequest(t, directClient, s.URL(), "POST /?q=%C9%CF%BA%A3", asXML, "<c/>"), "404", `got "上海"`)
	}
}

func TestForwardOverrides(t *testing.T) {
	upstream := mocktest.New(t, `response: {headers: {Cache-Control: max-age=60, X-Kept: 1}, text: "{{ at('request/path') }} {{ at('request/header/x-a') }}"}`)
	s := mocktest.New(t, `response: {forward: "`+upstream.URL()+`", stripPrefix: /api, forwardHeaders: {X-A: b}, status: 503, headers: {Cache-Control: no-store}}`)
	response := sendRequest(t, directClient, s.URL(), "GET /api/a")
	if expectResponse(t, response, "503 /a b"); fmt.Sprint(response.Header["Cache-Control"], response.Header["X-Kept"]) != "[no-store] [1]" {
		t.Errorf("got %v", response.Header)
	}
}

func TestHitsFollowUnnamedRules(t *testing.T) {
	file := writeFile(t, filepath.Join(t.TempDir(), "r.yaml"), "- request: {path: /a}\n")
	s := mocktest.Open(t, file)
	sendRequest(t, directClient, s.URL(), "GET /a")
	writeFile(t, file, "- request: {path: /b}\n- request: {path: /a}\n")
	if err := s.Reload(); err != nil || s.Rules()[0].Hits != 0 || s.Rules()[1].Hits != 1 {
		t.Errorf("got %+v, error %v", s.Rules(), err)
	}
}

func TestOpenAPIDocument(t *testing.T) {
	s := mocktest.Open(t, "testdata/openapi.yaml")
	send := func(parts ...string) testResponse { return sendRequest(t, directClient, s.URL()+"/v1", parts...) }
	if account := send("GET /accounts/42"); !regexp.MustCompile(`^{"children":\[\],"currency":"EUR","id":42,"opened":"20[-\d]+T[^"]+"}$`).MatchString(account.body) {
		t.Errorf("got %s", account)
	}
	expectResponse(t, send("GET /accounts/42", "Prefer: code=404"), `404 {"error":"not found"}`)
	expectResponse(t, send("GET /accounts/mine"), "<account><owner>A&amp;B</owner></account>")
	if created := send("POST /accounts"); created.StatusCode != http.StatusCreated || created.Header.Get("Location") != "/v1/accounts/1" {
		t.Errorf("got %s %v", created, created.Header)
	}
	for document, expected := range map[string]string{
		`swagger: "2.0"`: "expected the key",
		"openapi: 3.0.0\npaths: {/a: {$ref: 'other.yaml#/a'}}": "external reference",
	} {
		if _, err := mock.RulesFromOpenAPI([]byte(document)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %s", document, err, expected)
		}
	}
}

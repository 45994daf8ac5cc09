package filter_test

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

var binder = func() *codecs.Binder {
	b := builtin.Binder()
	b.Bind("sized", codecs.ContentType("application/x-sized"), sized{})
	b.Bind("counted", codecs.ContentType("application/x-counted"), counted{})
	b.Bind("checksum", codecs.ContentType("application/x-checksum"), checksumCodec{})
	return b
}()

// sized is a format with a length field: one byte, then that much text.
type sized struct{}

func (sized) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	return codecs.Element("", codecs.Leaf("text", string(e.Body[1:]))), nil
}

func (sized) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	return append([]byte{byte(len(root.Value()))}, root.Value()...), nil
}

// counted begins each message with its number on the channel.
type counted struct{ sized }

func (counted) Stateful() bool { return true }

func (counted) Encode(ctx *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	n := codecs.State[int](ctx)
	*n++
	return []byte(strconv.Itoa(*n) + root.Value()), nil
}

// parseEntity reads a request or response that is written with plain line feeds.
func parseEntity(text string) *codecs.Entity {
	headerBlock, body, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(headerBlock, "\n")
	e := &codecs.Entity{Kind: session.HTTP, From: session.Client, Origin: "http://old.test:8000", Body: []byte(body)}
	e.Method, e.Target, _ = strings.Cut(lines[0], " ")
	if status, err := strconv.Atoi(e.Method); err == nil {
		e.From, e.Status, e.Method, e.Target = session.Server, status, "GET", "/"
	}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		e.Header = append(e.Header, session.Field{Name: name, Value: value})
	}
	return e
}

type jar string

func (j jar) AppendCookies(dst []byte, _ string, target []byte) []byte {
	if string(target) == "/bare" {
		return dst
	}
	return append(dst, j...)
}

// compileFilters maps filters that are written "path = template", or "path" to remove.
func compileFilters(e *codecs.Entity, o filter.Options, definitions ...string) (*filter.Map, *lang.Env, error) {
	scope, env := lang.NewScope(), &lang.Env{Jar: jar("sid=live; csrf=c%201")}
	for name, value := range map[string]string{"id": "42", "odd": "a b&\"/\r\n<é", "link": "/next?page=2&t=1"} {
		env.SetString(scope.Var(name), value)
	}
	scope.Var("unset")
	scope.Optional("maybe")
	var filters []filter.Filter
	for _, w := range definitions {
		path, source, sets := strings.Cut(w, " = ")
		f := filter.Filter{Path: lang.MustParsePath(path), Remove: !sets}
		if sets {
			var err error
			if f.Value, err = scope.Template(source); err != nil {
				return nil, nil, err
			}
		}
		filters = append(filters, f)
	}
	m, err := filter.Compile(binder.NewContext(), e, filters, o)
	return m, env, err
}

func renderEntity(recorded string, o filter.Options, filters ...string) (string, error) {
	m, env, err := compileFilters(parseEntity(recorded), o, filters...)
	if err != nil {
		return "", err
	}
	out, err := m.AppendHTTP1(nil, new(filter.Buffer), env)
	return string(out), err
}

func checkRendered(t *testing.T, recorded string, o filter.Options, filters []string, expected string) {
	t.Helper()
	actual, err := renderEntity(recorded, o, filters...)
	headerBlock, body, _ := strings.Cut(expected, "\n\n")
	if expected = strings.ReplaceAll(headerBlock, "\n", "\r\n") + "\r\n\r\n" + body; actual != expected || err != nil {
		t.Errorf("%q:\nactual   %q, %v\nexpected %q", filters, actual, err, expected)
	}
}

func TestTarget(t *testing.T) {
	for filters, expected := range map[string]string{
		"request/method = GET":                                      "/a%2fb/7/?x=%7e&&y&z=1+2",
		"request/segment[2] = {{ odd }}":                            "/a%2fb/a%20b&%22%2F%0D%0A%3C%C3%A9/?x=%7e&&y&z=1+2",
		"request/query/y = {{ id }}|request/query/n = a b":          "/a%2fb/7/?x=%7e&&y=42&z=1+2&n=a+b",
		"request/segment[1]|request/segment[2] = 8|request/query/x": "/8/?&y&z=1+2",
		"request/query":                                       "/a%2fb/7/?",
		"request/query/*[2]/name() = {{ id }}":                "/a%2fb/7/?x=%7e&&42&z=1+2",
		"request/query/z >> regex('2') = {{ id }}":            "/a%2fb/7/?x=%7e&&y&z=1+42",
		"request/path = /p/{{ lower('a/b') }}":                "/p/a%2Fb?x=%7e&&y&z=1+2",
		"request/url = {{ link }}":                            "/next?page=2&t=1",
		"request/url = {{ link }}|request/query/t = {{ id }}": "/next?page=2&t=42",
		"request/url = {{ link }}|request/query/page":         "/next?t=1",
		"request/url = {{ 'https://other.test/x y' }}":        "/x%20y",
		"request/url = /s?q={{ lower('a&b') }}":               "/s?q=a%26b",
		"request/url = {{ link }}|request/path = /p/{{ id }}": "/p/42?page=2&t=1",
		"request/url = {{ maybe }}":                           "/a%2fb/7/?x=%7e&&y&z=1+2",
		"request/url = /{{ id }}/{{ maybe }}/?x=%7e&&y&z=1+2": "/42/7/?x=%7e&&y&z=1+2",
		"request/url >> regex('/(7)/') = {{ id }}":            "/a%2fb/42/?x=%7e&&y&z=1+2",
	} {
		checkRendered(t, "GET /a%2fb/7/?x=%7e&&y&z=1+2\nhost: h", filter.Options{}, strings.Split(filters, "|"), "GET "+expected+" HTTP/1.1\nhost: h")
	}
}

func TestHeader(t *testing.T) {
	const recorded = "GET /\nX-Build-JNLP-Port: 1\nAuthorization: Bearer old\nReferer: http://h/t/1/?x=%7e&y=1\nIf-None-Match: e\nX-Gone: 1\nX-Gone: 2"
	checkRendered(t, recorded, filter.Options{Drop: []string{"if-none-match"}}, []string{
		"request/header/authorization = Bearer {{ odd }}", "request/header/X-New = {{ id }}", "request/header/x-gone",
		"request/header/x-absent = {{ maybe }}", "request/header/x-build-jnlp-port = {{ maybe }}", "request/method = {{ lower('HEAD') }}",
		"request/header/referer >> url/segment[2] = {{ id }}", "request/header/referer >> url/query/y = {{ id }}",
	}, "head / HTTP/1.1\nHost: old.test:8000\nX-Build-JNLP-Port: 1\nAuthorization: Bearer a b&\"/  <é\nReferer: http://h/t/42/?x=%7e&y=42\nX-New: 42")
}

func TestCookies(t *testing.T) {
	const fields = "\nhost: h\ncookie: sid=old\naccept: */*\ncookie: theme=dark; csrf=old"
	withJar := filter.Options{Jar: func(name string) bool { return name == "sid" }}
	checkRendered(t, "GET /"+fields, filter.Options{}, nil, "GET / HTTP/1.1\nhost: h\ncookie: sid=old; theme=dark; csrf=old\naccept: */*")
	checkRendered(t, "GET /"+fields, withJar, []string{`request/header/x-csrf = {{ urldecode(cookie("csrf")) }}`},
		"GET / HTTP/1.1\nhost: h\ncookie: sid=live; csrf=c%201; theme=dark\naccept: */*\nx-csrf: c 1")
	checkRendered(t, "GET /"+fields, withJar, []string{"request/cookie/sid = a;{{ id }}", "request/cookie/theme"},
		"GET / HTTP/1.1\nhost: h\ncookie: csrf=c%201; sid=a%3B42\naccept: */*")
	checkRendered(t, "GET /\nhost: h", withJar, []string{"request/cookie/sid"}, "GET / HTTP/1.1\nhost: h\nCookie: csrf=c%201")
	checkRendered(t, "GET /bare\nhost: h\nCookie: sid=old", withJar, nil, "GET /bare HTTP/1.1\nhost: h")
	checkRendered(t, "GET /"+fields, withJar, []string{"request/header/cookie"}, "GET / HTTP/1.1\nhost: h\naccept: */*")
}

func TestResponses(t *testing.T) {
	checkRendered(t, "302\nSet-Cookie: a=1; Path=/\nSet-Cookie: b=2\nTransfer-Encoding: chunked\n\nhi", filter.Options{Reason: "Moved"},
		[]string{"response/cookie/a = {{ id }}", "response/cookie/b", "response/cookie/c = 3"},
		"HTTP/1.1 302 Moved\nSet-Cookie: a=42; Path=/\nSet-Cookie: c=3; Path=/\nContent-Length: 2\n\nhi")
	checkRendered(t, "200\n\nhi", filter.Options{Reason: "Fine"}, []string{"response/status = {{ 362 + id }}"}, "HTTP/1.1 404 Not Found\nContent-Length: 2\n\nhi")
	checkRendered(t, "204\nContent-Length: 0\nX: y", filter.Options{}, nil, "HTTP/1.1 204 No Content\nX: y")
	checkRendered(t, "200", filter.Options{Large: &session.Body{Size: 1 << 31}}, nil, "HTTP/1.1 200 OK\nContent-Length: 2147483648")
}

func formatPost(contentType, body string) string {
	return "POST /\nhost: h\ncontent-length: 1\ncontent-type: " + contentType + "\n\n" + body
}

func TestBodies(t *testing.T) {
	const json, form, xml = "application/json", "application/x-www-form-urlencoded", "text/xml"
	for _, c := range []struct{ contentType, recorded, filters, expected string }{
		{json, `{ "a" : 1.0, "b":"\u0041" }`, "request/body/a = {{ id }}", `{ "a" : 42, "b":"\u0041" }`},
		{json, `{"a":1,"b":"x"}`, "request/body/a = {{ 'x' }}|request/body/b = {{ odd }}", `{"a":"x","b":"a b&\"/\r\n<é"}`},
		{json, `{"a":"\u0041"}`, "request/body/a = {{ maybe }}", `{"a":"\u0041"}`},
		{json, `{"l":[1,2,3]}`, "request/body/l/item[1]|request/body/l/item[2] = {{ id }}", `{"l":[42,3]}`},
		{json, `{"a":1}`, "request/body/n/m = {{ id }}|request/body/q = {{ id }}|request/body/q/@type = number", `{"a":1,"n":{"m":"42"},"q":42}`},
		{json, `{"7":{"v":1}}`, "request/body/*[name()='7']/name() = {{ id }}|request/body/*[name()='7']/v = {{ id }}", `{"42":{"v":42}}`},
		{json, `{"k7":1}`, `request/body/k7/name() >> regex('\d') = {{ id }}`, `{"k42":1}`},
		{json, `"old"`, "request/body = {{ id }}", `"42"`},
		{json, `{}`, `request/body = {"s":"<{{ odd }}>","n":{{ id }},"t":{{ link }},"v":{{ verbatim("[]") }}}`,
			`{"s":"<a b&\"/\r\n<é>","n":42,"t":"/next?page=2&t=1","v":[]}`},
		{json, `{}`, `request/body = {"a":1}|request/body/a = {{ id }}`, `{"a":42}`},
		{json, `{}`, `request/body = {"a":{{ id }}}|request/body/b = {{ id }}`, `{"a":42,"b":"42"}`},
		{json, `{"a":1}`, "request/body", ``},
		{form, `a=%7e&j=%7b%22x%22%3a1,%22y%22%3a2%7d`, "request/body/j >> json/x = {{ id }}|request/body/j >> json/y = {{ 'a b' }}",
			`a=%7e&j=%7b%22x%22%3a42,%22y%22%3a%22a+b%22%7d`},
		{form, `j=%7B%22x%22%3A1%7D`, "request/body/j >> json/x", `j=%7B%7D`},
		{form, `p=a1b2`, `request/body/p >> regex('a(\d)') = {{ id }}|request/body/p >> regex('b(\d)') = {{ id }}`, `p=a42b42`},
		{xml, `<a  k='1'><b>x</b></a>`, "request/body/a/b = {{ '<' + id }}|request/body/a/@k = {{ id }}", `<a  k='42'><b>&lt;42</b></a>`},
		{xml, `<a/>`, "request/body = <a>{{ link }}<![CDATA[{{ link }}]]></a>", `<a>/next?page=2&amp;t=1<![CDATA[/next?page=2&t=1]]></a>`},
		{xml + "; charset=gbk", "<a><b>\xc4\xe3</b><c>x</c></a>", "request/body/a/c = 好{{ id }}", "<a><b>\xc4\xe3</b><c>\xba\xc342</c></a>"},
		{xml + "; charset=gbk", "", "request/body = <a>好{{ id }}</a>", "<a>\xba\xc342</a>"},
		{"text/plain", "id: 7.", `request/text >> regex('\d') = {{ id }}`, "id: 42."},
		{"application/x-sized", "\x03a-7", `request/body/text >> regex('\d') = {{ id }}`, "\x04a-42"},
		{"application/x-sized", "\x03a-7", `request/body/text = {{ maybe }}`, "\x03a-7"},
	} {
		expected := fmt.Sprintf("POST / HTTP/1.1\nhost: h\ncontent-length: %d\ncontent-type: %s\n\n%s", len(c.expected), c.contentType, c.expected)
		checkRendered(t, formatPost(c.contentType, c.recorded), filter.Options{}, strings.Split(c.filters, "|"), expected)
	}
}

func TestSignatureOfTheFinishedCompressedBody(t *testing.T) {
	e := parseEntity("POST /?sig=0\nContent-Type: application/json\nContent-Encoding: gzip")
	e.Body, _ = codecs.Deflate("gzip", []byte(`{"a":1}`))
	m, env, err := compileFilters(e, filter.Options{IDHeader: "X-Correlation-ID"},
		`request/header/x-sum = {{ hex(body()) }} {{ sent("request/query/sig") }} {{ raw("request/body/a") }} {{ recorded("request/body/a") }}`,
		"request/query/sig = {{ sentLength() }}", "request/body/a = {{ id }}")
	if err != nil {
		t.Fatal(err)
	}
	var b filter.Buffer
	if err := m.Resolve(&b, env); err != nil {
		t.Fatal(err)
	}
	sent := b.Entity()
	if actual, _ := lang.MustParsePath("request/body/a").First(env.Sent); actual != "42" {
		t.Errorf("the body has %q", actual)
	}
	if actual, expected := sent.Header.Get("x-sum"), fmt.Sprintf("%x %d {{ id }} 1", sent.Body, len(sent.Body)); actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
	first := sent.Header.Get("X-Correlation-ID")
	if m.Resolve(&b, env); first == b.UUID().String() || string(b.ID()) != b.UUID().String() || len(first) != 36 {
		t.Errorf("the IDs are %s and %s", first, b.ID())
	}
}

func TestStatefulCodecsUseTheSendersContext(t *testing.T) {
	e := parseEntity(formatPost("application/x-counted", "9x"))
	e.Type = session.Binary
	m, env, err := compileFilters(e, filter.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var one, other filter.Buffer
	var actual []string
	for _, b := range []*filter.Buffer{&one, &one, &other} {
		m.Resolve(b, env)
		actual = append(actual, string(b.Body()))
	}
	if !slices.Equal(actual, []string{"1x", "2x", "1x"}) {
		t.Errorf("got %q", actual)
	}
}

func TestErrors(t *testing.T) {
	for f, expected := range map[string]string{
		"request/body/a = {{ unset }}":               "request/body/a: unset has no value",
		"request/body/a = {{ id }}{{ maybe }}":       "maybe has no value",
		"request/body/new = {{ maybe }}":             "maybe has no value",
		"request/query/new = {{ maybe }}":            "maybe has no value",
		"request/body//none = 1":                     "matches nothing in the recorded request",
		"request/body/a >> regex('z') = 1":           "matches nothing",
		"request/header/none":                        "matches nothing",
		"response/body/a = 1":                        "must start with request/",
		"request/body/a >> link = 1":                 "is read-only",
		"request/body/a = {{ body() }}":              "cannot read the finished body",
		"request/method = {{ odd }}":                 "invalid HTTP method",
		"request/header/*[name()='a b'] = 1":         "invalid header name",
		"request/header/content-length = 5":          "always computed",
		"request/url":                                "cannot be removed",
		`request/header/x = {{ cookie("missing") }}`: "no cookie missing",
	} {
		out, err := renderEntity(formatPost("application/json", `{"a":1}`), filter.Options{}, f)
		if err == nil || !strings.Contains(err.Error(), expected) || out != "" {
			t.Errorf("%s: %q, error %v; expected %q", f, out, err, expected)
		}
	}
	_, err := renderEntity("GET /", filter.Options{}, "request/segment[1] = {{ unset }}")
	if unset, ok := errors.AsType[*lang.UnsetError](err); !ok || unset.Name != "unset" {
		t.Errorf("got %v, expected an UnsetError", err)
	}
}

func newOrigins(t testing.TB) *filter.Origins {
	o, err := filter.NewOrigins(map[string]string{"http://old.test:8000/": "https://New.test:443", "https://api.test": "http://127.0.0.1:9"})
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestOriginEncodings(t *testing.T) {
	o, encode := newOrigins(t), func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for text, expected := range map[string]string{
		"http://old.test:8000/a https://api.test.":  "https://new.test/a http://127.0.0.1:9.",
		"ws://old.test:8000 wss://api.test:443":     "wss://new.test ws://127.0.0.1:9",
		"http%3A%2F%2Fold.test%3A8000%2F":           "https%3A%2F%2Fnew.test%2F",
		"https%253a%252f%252fapi.test%252f":         "http%253a%252f%252f127.0.0.1%253a9%252f",
		`"https:\/\/api.test\/"`:                    `"http:\/\/127.0.0.1:9\/"`,
		"https:&#x2F;&#x2F;api.test":                "http:&#x2F;&#x2F;127.0.0.1:9",
		`src="//api.test/x" host="old.test:8000"`:   `src="//127.0.0.1:9/x" host="new.test"`,
		"s=" + encode(`{"to":"https://api.test/"}`): "s=" + encode(`{"to":"http://127.0.0.1:9/"}`),
		"/go/" + encode("xhttps://api.test"):        "/go/" + encode("xhttp://127.0.0.1:9"),

		"http://old.test:80001 http://old.test http://api.test https://api.test.org https://api.test:1 me@api.test ftp://api.test my-old.test:8000": "",
		"eyJhbGciOiJub25lIn0." + strings.TrimRight(encode(`{"iss":"https://api.test"}`), "=") + ".c2lnbmF0dXJlc2ln":                                 "",
	} {
		if expected == "" {
			expected = text
		}
		if actual := o.Rewrite(text); actual != expected {
			t.Errorf("%s:\n got %s\nexpected %s", text, actual, expected)
		}
	}
	for _, bad := range []string{"shop.test", "ftp://x", "http://x/app"} {
		if _, err := filter.NewOrigins(map[string]string{"http://a": bad}); err == nil {
			t.Errorf("%s passed for an origin", bad)
		}
	}
}

func TestRewritingRequestOrigins(t *testing.T) {
	o := filter.Options{Origins: newOrigins(t)}
	checkRendered(t, "POST /?to=http%3A%2F%2Fold.test%3A8000\nHost: old.test:8000\nOrigin: http://old.test:8000\nReferer: http://old.test:8000/t/1\n"+
		"Content-Type: application/json\n\n"+`{"a":"http:\/\/old.test:8000\/1","b":"https://api.test/1"}`, o,
		[]string{`request/header/referer >> regex('^http://old\.test:8000(.*)') = {{ link }}`, "request/body/b = https://api.test/{{ id }}"},
		"POST /?to=https%3A%2F%2Fnew.test HTTP/1.1\nHost: new.test\nOrigin: https://new.test\nReferer: https://new.test/next?page=2&t=1\n"+
			"Content-Type: application/json\nContent-Length: 57\n\n"+`{"a":"https:\/\/new.test\/1","b":"http://127.0.0.1:9/42"}`)
	actual, _ := renderEntity(formatPost("application/x-sized", "\x10https://api.test"), o)
	if !strings.HasSuffix(actual, "\x12http://127.0.0.1:9") {
		t.Errorf("the inner length is wrong in %q", actual)
	}
}

// A real server decodes any value unchanged from each location.
func TestValuesAreEscaped(t *testing.T) {
	m, env, err := compileFilters(parseEntity("POST /a/b?q=1\nX-V: 1\nContent-Type: application/x-www-form-urlencoded\n\nf=1&j=%7B%22k%22%3A%22v%22%7D"), filter.Options{},
		"request/segment[1] = {{ unset }}", "request/query/q = {{ unset }}", "request/header/x-v = {{ unset }}",
		"request/cookie/c = {{ unset }}", "request/body/f = {{ unset }}", "request/body/j >> json/k = {{ unset }}")
	if err != nil {
		t.Fatal(err)
	}
	testenv.CheckProperty(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[a-c\r\n\t &=%+/?#;"\\é]{0,12}`).Draw(t, "value")
		env.SetString(m.Uses()[0], value)
		out, _ := m.AppendHTTP1(nil, new(filter.Buffer), env)
		in := bufio.NewReader(strings.NewReader(string(out)))
		r, err := http.ReadRequest(in)
		if err != nil {
			t.Fatalf("%q: %v", out, err)
		}
		r.ParseForm()
		nested, _ := lang.MustParsePath("request/body/j >> json/k").First(env.Sent)
		if rest, _ := io.ReadAll(in); r.URL.Path != "/"+value+"/b" || r.URL.Query().Get("q") != value || r.PostForm.Get("f") != value ||
			nested != value || len(r.Header) != 4 || len(rest) > 0 {
			t.Fatalf("%q was read as %+v", out, r)
		}
	})
}

func newTypicalSend(t testing.TB) func() {
	body := `{"token":"old","next":"/x?id=1","items":[` + strings.Repeat(`{"id":1234,"name":"an item","price":12.5},`, 22) + `{}]}`
	m, env, err := compileFilters(parseEntity("POST /orders/7?page=1\nHost: old.test:8000\nUser-Agent: test\nAuthorization: Bearer old\nCookie: sid=old; theme=dark\nContent-Type: application/json\n\n"+body),
		filter.Options{Origins: newOrigins(t), IDHeader: "X-Correlation-ID", Jar: func(name string) bool { return name == "sid" }},
		"request/segment[2] = {{ id }}", "request/header/authorization = Bearer {{ id }}", "request/body/token = {{ odd }}",
		"request/body/next >> url/query/id = {{ id }}", "request/body/added = {{ uuid() }}", "request/query/page = {{ maybe }}")
	if err != nil {
		t.Fatal(err)
	}
	var b filter.Buffer
	var out []byte
	return func() {
		if out, err = m.AppendHTTP1(out[:0], &b, env); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRenderingAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, newTypicalSend(t)); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkRender(b *testing.B) {
	render := newTypicalSend(b)
	b.ReportAllocs()
	for b.Loop() {
		render()
	}
}

func FuzzFilters(f *testing.F) {
	f.Add("/a/b?x=1&&y", `{"a":"b=1"}`, "request/body/a >> form/b", "request/query/y/name()", "http://old.test:8000")
	f.Add("*", `[1]`, "request/segment[2]", "request/cookie", "aHR0cHM6Ly9hcGkudGVzdA==")
	o := filter.Options{Origins: newOrigins(f)}
	f.Fuzz(func(t *testing.T, target, body, set, remove, value string) {
		e := parseEntity(formatPost("application/json", body))
		e.Target = target
		setPath, errSet := lang.ParsePath(set)
		removePath, errRemove := lang.ParsePath(remove)
		if errSet != nil || errRemove != nil {
			return
		}
		m, err := filter.Compile(binder.NewContext(), e, []filter.Filter{{Path: setPath, Value: lang.Literal(value)}, {Path: removePath, Remove: true}}, o)
		var b filter.Buffer
		if err == nil && m.Resolve(&b, new(lang.Env)) == nil {
			if length, ok := b.Entity().Header.Lookup("Content-Length"); ok && length != strconv.Itoa(b.BodyLen()) {
				t.Errorf("Content-Length is %s for %q", length, b.Body())
			}
		}
	})
}

package lang

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/session"
)

var binder = builtin.Binder()

func header(pairs ...string) (h session.Header) {
	for pair := range slices.Chunk(pairs, 2) {
		h = append(h, session.Field{Name: pair[0], Value: pair[1]})
	}
	return h
}

func response(contentType, body string, fields ...string) *codecs.Entity {
	return &codecs.Entity{
		Kind: session.HTTP, From: session.Server, Origin: "https://shop.test", Method: "GET", Target: "/shop/cart/?page=1", Status: 200,
		Header: header(append([]string{"Content-Type", contentType}, fields...)...), Body: []byte(body),
	}
}

func newTestSubject(e *codecs.Entity) *Subject { return NewSubject(binder.NewContext(), e) }

var (
	page = response("text/html", `<html><body><form><input value="a&amp;b" name="csrf"><input name="q"></form>
<p>one <b>two</b> three</p><div data-x="{&quot;value&quot;:&quot;7&quot;}"></div>
<a href="/t/9/">9</a><a href="../t/10/#top">10</a><a href="mailto:x@y">m</a><a href="?q=é 100%">q</a></body></html>`,
		"Set-Cookie", "sid=abc; Path=/", "Location", "https://shop.test/cb?code=a%2Fb&x=1", "X-Twice", "1", "x-twice", "2")
	order = response("application/json", `{"id":9007199254740993,"items":[{"id":9007199254740992,"n":"a"},{"id":9007199254740993,"n":"b"}],
"a b":"odd","by":{"k17":{"v":1}},"files":["x.txt","x10.txt","x9.txt"],"next":"%7B%22a%22%3A%221%2B1%22%7D"}`)
	soap = response("text/xml", `<s:Envelope xmlns:s="urn:soap"><s:Body><Pay xmlns="urn:bank"><id>4</id></Pay></s:Body></s:Envelope>`)
	get  = &codecs.Entity{
		Kind: session.HTTP, From: session.Client, Method: "GET", Target: "/files/a%2Fb/100%?b=1;2&a+b=3+4&b=%zz&1798900727204",
		Header: header("Cookie", "a=1; b=2"),
	}
)

func TestPaths(t *testing.T) {
	for _, c := range []struct {
		in             *codecs.Entity
		path, expected string // every match, joined by |
	}{
		{page, "response/status", "200"},
		{page, "response/header/X-Twice", "1|2"},
		{page, "response/header/x-twice[2]", "2"},
		{page, "response/cookie/sid", "abc"},
		{page, "request/header/location", ""},
		{page, "response/body//input[@name='csrf']/@value", "a&b"},
		{page, "response/body//input[@name='q']/@value", ""},
		{page, "response/body//p", "one two three"},
		{page, "response/body//p/text()[2]", " three"},
		{page, "count(response/body//a)", "4"},
		{page, "response/body//a[.='10']/preceding-sibling::a/@href", "/t/9/"},
		{page, "response/body//div/@data-x >> json/value", "7"},
		{page, "response/header/location >> url/query/code", "a/b"},
		{page, "response/body//a/@href >> link", "/t/9/|/shop/t/10/|/shop/cart/?q=%C3%A9%20100%"},
		{page, `response/body//a/@href >> regex('/t/(\d+)') >> highest`, "10"},
		{page, `response/text >> regex("name=.(\w+)", 2)`, "q"},
		{page, `response/text >> regex(concat('data-x=',"(.*?)>")) >> unquote('html')`, `"{"value":"7"}"`},
		{page, `response/text >> regex('>>')`, ""},
		{order, "response/body/id", "9007199254740993"},
		{order, "response/body/items/item[id=9007199254740993]/n", "b"},
		{order, "response/body/*[name()='a b']", "odd"},
		{order, "response/body/by/*[1]/name()", "k17"},
		{order, `response/body/by/*/name() >> regex('\d+')`, "17"},
		{order, "response/body/files/item >> highest", "x10.txt"},
		{order, "response/body/next >> unquote('percent') >> json/a", "1+1"},
		{order, "response/body//n >> all", "a\nb"},
		{order, "//n", "a|b"},
		{soap, "response/body/s:Envelope/s:Body/Pay/id", "4"},
		{soap, "response/body//*[local-name()='Body' and namespace-uri()='urn:soap']//*[namespace-uri()='urn:bank']/id", "4"},
		{get, "request/segment", "files|a/b|100%"},
		{get, "request/query/b", "1;2|%zz"},
		{get, "request/query/*[name()='a b']", "3 4"},
		{get, "request/query/*[4]/name()", "1798900727204"},
		{get, "request/cookie/b", "2"},
		{get, "request/body/x", ""},
	} {
		p := MustParsePath(c.path)
		if actual := strings.Join(p.All(newTestSubject(c.in)), "|"); actual != c.expected {
			t.Errorf("all of %s: %q, expected %q", c.path, actual, c.expected)
		}
		expected, _, _ := strings.Cut(c.expected, "|")
		if actual, ok := p.First(newTestSubject(c.in)); actual != expected || ok != (expected != "") {
			t.Errorf("first of %s: %q, %v, expected %q", c.path, actual, ok, expected)
		}
	}
}

func TestBadPaths(t *testing.T) {
	for path, expected := range map[string]string{
		"":                               "empty",
		"response/body/[":                "invalid XPath",
		"response/text >> regex('(')":    "missing closing",
		"response/text >> unquote('x')":  "'percent'",
		"response/text >> regex(no)":     "invalid path stage",
		"response/text >> json/a[ >> b]": "invalid XPath",
	} {
		if _, err := ParsePath(path); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: error %v, expected %q", path, err, expected)
		}
	}
}

func TestWrongCodecHintFallsBackToBinderRules(t *testing.T) {
	s := newTestSubject(page)
	s.Expect("json")
	if actual, _ := MustParsePath("response/body//b").First(s); actual != "two" {
		t.Errorf("actual %q", actual)
	}
}

func TestReadsCompressedTextInAnotherCharset(t *testing.T) {
	body, _ := codecs.Deflate("gzip", []byte("<a>\xc4\xe3</a>"))
	e := response("text/xml; charset=gbk", string(body), "Content-Encoding", "gzip")
	for _, path := range []string{"response/body/a", "response/text >> regex('<a>(.)')"} {
		if actual, _ := MustParsePath(path).First(newTestSubject(e)); actual != "你" {
			t.Errorf("%s: %q", path, actual)
		}
	}
}

func TestScansAllocateNothing(t *testing.T) {
	ctx, s, buffer := binder.NewContext(), new(Subject), make([]byte, 0, 100)
	for path, e := range map[string]*codecs.Entity{
		"response/status": page, "response/header/location": page, "response/cookie/sid": page,
		"request/segment[2]": get, "request/query/*[name()='a b']": get,
		"response/body/items/item[2]/n": order, "response/body//input[@name='csrf']/@value": page,
	} {
		p, codec := MustParsePath(path), ctx.SelectCodec(e)
		allocations := testing.AllocsPerRun(100, func() {
			s.Reset(ctx, e)
			s.Expect(codec)
			if _, ok := p.Append(buffer, s); !ok {
				t.Fatal(path, "not found")
			}
		})
		if allocations > 0 && !testenv.HasRaceDetector {
			t.Errorf("%s: %v allocations", path, allocations)
		}
	}
}

func TestPathIsSafeForConcurrentUse(t *testing.T) {
	p := MustParsePath("response/body/items/item[position() = last() and contains(n, 'b')]/n")
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 100 {
				if actual, _ := p.First(newTestSubject(order)); actual != "b" {
					t.Errorf("actual %q", actual)
				}
			}
		})
	}
	group.Wait()
}

var smallName = rapid.SampledFrom([]string{"a", "b", "item"})

func drawMarkup(t *rapid.T, depth int) (out string) {
	for range rapid.IntRange(0, 3).Draw(t, "kids") {
		if depth == 0 || rapid.IntRange(0, 3).Draw(t, "text") == 0 {
			out += rapid.SampledFrom([]string{"x", "y&amp;", " "}).Draw(t, "words")
			continue
		}
		name := smallName.Draw(t, "name")
		attrs := rapid.SampledFrom([]string{"", ` k="1"`, ` k="2" v="p"`, ` v="q&lt;" k="1"`, ` v=""`}).Draw(t, "attrs")
		out += "<" + name + attrs + ">" + drawMarkup(t, depth-1) + "</" + name + ">"
	}
	return out
}

func drawObject(t *rapid.T, depth int) string {
	kind := rapid.IntRange(0, min(depth, 1)*3).Draw(t, "kind")
	if kind == 0 {
		return rapid.SampledFrom([]string{`1`, `"x\n"`, `""`, `null`}).Draw(t, "scalar")
	}
	var members []string
	for range rapid.IntRange(0, 3).Draw(t, "members") {
		member := drawObject(t, depth-1)
		if kind > 1 {
			member = fmt.Sprintf("%q:%s", smallName.Draw(t, "key"), member)
		}
		members = append(members, member)
	}
	if kind == 1 {
		return "[" + strings.Join(members, ",") + "]"
	}
	return "{" + strings.Join(members, ",") + "}"
}

// assertScanEqualsXPath checks that scans of the bytes and of the tree both give the XPath result.
func assertScanEqualsXPath(t *rapid.T, e *codecs.Entity, path string) {
	p := MustParsePath(path)
	decoded := newTestSubject(e)
	refs := p.Select(decoded)
	for _, s := range []*Subject{newTestSubject(e), decoded} {
		actual, result := p.xpath.scan([]byte("kept"), s, nil)
		if result == unknown || (result == present) != (len(refs) > 0) {
			t.Fatalf("%s in %s%s: the scan returns %v, XPath finds %d", path, e.Target, e.Body, result, len(refs))
		}
		if result == absent {
			continue
		}
		if all := p.All(newTestSubject(e)); !slices.EqualFunc(all, refs, func(text string, ref codecs.Ref) bool { return text == ref.Value() }) {
			t.Fatalf("%s in %s%s: all matches are %q, XPath finds %d", path, e.Target, e.Body, all, len(refs))
		}
		span, _ := p.Span(s)
		if expected := refs[0]; string(actual) != "kept"+expected.Value() || span != expected.Span() {
			t.Fatalf("%s in %s%s: the scan has %q at %v, XPath %q at %v", path, e.Target, e.Body, actual, span, expected.Value(), expected.Span())
		}
	}
}

func TestScanEqualsTree(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		e := response("application/json", drawObject(t, 4))
		if kind := rapid.SampledFrom([]string{"", "text/xml", "text/html"}).Draw(t, "type"); kind != "" {
			e = response(kind, "<a>"+drawMarkup(t, 4)+"</a>")
		}
		for range 20 {
			path := "response/body"
			steps := rapid.IntRange(0, 3).Draw(t, "steps")
			for range steps {
				for _, choices := range [][]string{
					{"/", "//", "//"}, {"a", "b", "item", "*", "*[name()='b']"},
					{"", "", "", "[@k='1']", "[@k='1' and @v='q<']", "[@type='number']", "[contains(@v,'<')][@k='1']"}, {"", "", "[1]", "[2]"},
				} {
					path += rapid.SampledFrom(choices).Draw(t, "part")
				}
			}
			if steps > 0 {
				path += rapid.SampledFrom([]string{"", "", "/@v"}).Draw(t, "attribute")
			}
			assertScanEqualsXPath(t, e, path)
		}
	})
}

func TestHeaderScanEqualsTree(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		e := *get
		e.Target = rapid.StringMatching(`/([ab/+%?&=]|%61|%2F){0,12}`).Draw(t, "target")
		e.Header = header("A", "1", "Cookie", rapid.StringMatching(`[ab=; ]{0,10}`).Draw(t, "cookies"), "a", "2")
		for _, part := range []string{"segment", "query/a", "query/ab", "header/a", "cookie/a", "trailer/a"} {
			for _, index := range []string{"", "[2]", "[3]"} {
				assertScanEqualsXPath(t, &e, "request/"+part+index)
			}
		}
		for _, path := range []string{"request/url", "request/path", "request/method", "request/status", "response/status"} {
			assertScanEqualsXPath(t, &e, path)
		}
	})
}

func TestWriteThroughStages(t *testing.T) {
	for _, c := range []struct{ stages, text, value, expected string }{
		{`json/a`, `{ "a": "x", "b": 1 }`, `"`, `{ "a": "\"", "b": 1 }`},
		{`json/c`, `{"a":1}`, "new", `{"a":1,"c":"new"}`},
		{`json/a/name()`, `{"a":1}`, "b", `{"b":1}`},
		{`url/query/q >> json/a`, `/x?q=%7B%22a%22%3A1%7D`, "2", `/x?q=%7B%22a%22%3A2%7D`},
		{`regex('id=(\d+)', 2)`, `id=1 id=2 id=3`, "77", `id=1 id=77 id=3`},
		{`unquote('html') >> regex('<(.)>')`, `&lt;a&gt;`, "&", `&lt;&amp;&gt;`},
	} {
		actual, err := MustParsePath("response/text >> "+c.stages).Stages().Write(newTestSubject(page), []byte(c.text), []byte(c.value), false)
		if string(actual) != c.expected || err != nil {
			t.Errorf("%s: %s, %v; expected %s", c.stages, actual, err, c.expected)
		}
	}
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"response/body//a[@k='1' and @v=\"2\"][3]/@href >> link", `//*/name() >> regex('a', 2) >> json//a >> highest`, "sum(//id)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		p, err := ParsePath(source)
		if err != nil || strings.Count(source, "/")+strings.Count(source, "::") > 8 {
			return
		}
		for _, e := range []*codecs.Entity{page, order, get} {
			first, ok := p.First(newTestSubject(e))
			if all := p.All(newTestSubject(e)); ok != (len(all) > 0) || ok && first != all[0] {
				t.Errorf("first is %q, all are %q", first, all)
			}
		}
	})
}

func BenchmarkExtract(b *testing.B) {
	rows := strings.Repeat(`<tr class="row"><td><a href="/items/17/">An item &amp; more</a></td><td>12.50</td></tr>`, 1200)
	large := response("text/html", `<html><body><table>`+rows+`</table><form><input type="hidden" name="csrf" value="abc"></form></body></html>`)
	small := response("application/json", `{"items":[`+strings.Repeat(`{"id":1234,"name":"an item","price":12.5},`, 23)+`{}],"token":"abc"}`)
	for _, c := range []struct {
		name, path string
		in         *codecs.Entity
	}{
		{"header", "response/header/location", page},
		{"json-1KB", "response/body/token", small},
		{"json-1KB-xpath", "response/body/items/item[name='an item']/id", small},
		{"html-100KB", "response/body//input[@name='csrf']/@value", large},
		{"html-100KB-hops", `response/body//a/@href >> regex('^/items/\d+/$') >> link >> highest`, large},
		{"html-100KB-xpath", "response/body//form[input/@name='csrf']/input/@value", large},
	} {
		b.Run(c.name, func(b *testing.B) {
			p, ctx, s, env := MustParsePath(c.path), binder.NewContext(), new(Subject), new(Env)
			codec := ctx.SelectCodec(c.in)
			b.ReportAllocs()
			for b.Loop() {
				s.Reset(ctx, c.in)
				if s.Expect(codec); !env.Extract(0, s, p) {
					b.Fatal("not found")
				}
			}
		})
	}
}

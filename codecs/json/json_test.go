package json_test

import (
	stdjson "encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/codecs/json"
)

var (
	subject = codectest.NewSubject("json", json.Codec{})
	lines   = codectest.NewSubject("ndjson", json.Lines{})
)

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		`{"id":9007199254740993,"id":1.0E+2,"a b":[true,null,{}]}`: `<body codec="json"><id type="number">9007199254740993</id><id type="number">1.0E+2</id>` +
			`<_ _name="a b" type="array"><item type="boolean">true</item><item type="null">null</item><item type="object"/></_></body>`,
		"{\n  \"a\": {\n    \"b\": \"c\"\n  }\n}\n": `<body codec="json" indent="  " colon=": " suffix="&#10;"><a><b>c</b></a></body>`,
		`{"a": "x", "b": "y"}`:                      `<body codec="json" colon=": " comma=", "><a>x</a><b>y</b></body>`,
		`{"u":"\/\u00e9\ud83d\ude00","v":"\u0041"}`: `<body codec="json" escape="slash unicode"><u>/é😀</u><v spelling="\u0041">A</v></body>`,
		`[NaN,-Infinity]`:                           `<body codec="json" type="array"><item type="number">NaN</item><item type="number">-Infinity</item></body>`,
		`{"item":"x"}`:                              `<body codec="json" type="object"><item>x</item></body>`,
		")]}'\n[]":                                  `<body codec="json" type="array" prefix=")]}'&#10;"/>`,
		`""`:                                        `<body codec="json" type="string"/>`,
	})
}

func TestEditedTrees(t *testing.T) {
	subject.ExpectBytes(t, map[string]string{
		`<body codec="json"><a><item>1</item><item type="number">2</item></a><b type="null"/></body>`: `{"a":["1",2],"b":null}`,
		`<body codec="json"><n type="number">1,"admin":true</n></body>`:                               `{"n":"1,\"admin\":true"}`,
		`<body codec="json"><v spelling="@0:\u0041">B</v></body>`:                                     `{"v":"B"}`,
		`<body codec="json"><v spelling="\">\n</v></body>`:                                            `{"v":"\\n"}`,
		`<body codec="json" indent=" "><a>1</a><added>2</added></body>`:                               "{\n \"a\":\"1\",\n \"added\":\"2\"\n}",
		`<body codec="json"/>`: `{}`,
	})
	subject.CheckEdits(t, []byte(`{"a":"x","b":[1,true,null,""],"c":{"d":"\u0041\/"}}`), codectest.DelimiterText)
}

func TestErrors(t *testing.T) {
	subject.ExpectSyntaxErrors(t, map[string]int{
		``: 0, `{"a":}`: 5, `{"a" 1}`: 5, `[1,]`: 3, `[01]`: 2, `{"a":"b`: 7, `{} x`: 3, `{a:1}`: 1,
		strings.Repeat("[", 1e6): codecs.MaxDepth,
	})
	subject.RoundTrip(t, []byte(strings.Repeat("[", codecs.MaxDepth)+strings.Repeat("]", codecs.MaxDepth)))
}

func TestLength(t *testing.T) {
	for src, expected := range map[string]string{`["a]",{}]12`: `["a]",{}]`, ` 12,3`: ` 12`, `"x"y`: `"x"`} {
		if actual := src[:json.Length([]byte(src))]; actual != expected {
			t.Errorf("the first value of %s is %s, expected %s", src, actual, expected)
		}
	}
}

func TestLines(t *testing.T) {
	lines.ExpectXML(t, map[string]string{
		"{\"a\":\"b\"}\n\"c\"": `<body codec="ndjson"><item><a>b</a></item><item end="">c</item></body>`,
	})
	lines.ExpectSyntaxErrors(t, map[string]int{"{}\n[1,]\n": 6})
	lines.CheckEdits(t, []byte("\x1e{\"a\":1}\n\x1e[2]\n"), codectest.DelimiterText)
	lines.CheckRandomInputs(t, "%s", "{}", "[1]", "2", `"a"`, "\n", "\r\n", "\x1e", " ")
}

func TestProperties(t *testing.T) {
	subject.CheckRandomInputs(t, `{"k":"%s"}`, "a", "/", `\/`, "é", `\u00e9`, `\u00E9`, `\ud83d`, `\ude00`, `\n`, "\n", `\\`, `\x`, `\"`, "<", `\u003c`, "\xff", " ", "@", `":1,"`)
	subject.CheckRandomInputs(t, `[%s0]`, " ", "\n", "\r\n  ", "1,", "[ ],", `{"item" :1 } ,`, "[\n2\n],", `{"a": {"b":[]}, "c":1},`)
}

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	for _, quoted := range []string{`"\ud83d\ude00\ud83d!\b\f\u0000"`, `"\\u0041\/"`} {
		var expected string
		if err := stdjson.Unmarshal([]byte(quoted), &expected); err != nil {
			t.Fatal(err)
		}
		if actual := subject.RoundTrip(t, []byte(quoted)).Text; actual != expected {
			t.Errorf("%s is %q, not %q", quoted, actual, expected)
		}
	}
}

func TestWalkAllocatesNothing(t *testing.T) {
	body := makeOrders(8)
	for _, action := range []codecs.VisitAction{codecs.Continue, codecs.Skip, codecs.Stop} {
		var err error
		if n := testing.AllocsPerRun(10, func() { err = json.Codec{}.Walk(body, codectest.ConstantVisitor(action)) }); n > 0 || err != nil {
			t.Errorf("move %d: %v allocations, error %v", action, n, err)
		}
	}
}

func FuzzJSON(f *testing.F) {
	subject.Fuzz(f, append(codectest.ToBytes("\uFEFF{\n\t\"\\u0069tem\" : [ 1e3, \"\\ud800\\/\" ]\n}", `)]}',[null]`), makeOrders(1))...)
}

func FuzzLines(f *testing.F) { lines.Fuzz(f, codectest.ToBytes("{\"a\":1}\n[2]\r\n", "\x1e\"\"\n")...) }

func makeOrders(n int) []byte {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(`{"id":%d,"name":"Order number %[1]d of this customer","price":19.95,"paid":true,"tags":["new","gift"],"note":"leave at the door"}`, i)
	}
	return []byte(`{"orders":[` + strings.Join(items, ",") + `],"token":"4f9d2c7e1b"}`)
}

func BenchmarkJSON(b *testing.B) {
	subject.Bench(b, "1KB", makeOrders(8))
	subject.Bench(b, "1MB", makeOrders(8000))
}

package script_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/script"
)

var subject = codectest.NewSubject("script", script.Codec{})

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		`f({"id": 0x1F, b: 'it\'s\x21'})`: `<body codec="script">f({<string after="f">id</string>: <number after="id">0x1F</number>, b: ` +
			`<string after="b" quote="'" spelling="\x21">it's!</string>})</body>`,
	})
}

func TestLiterals(t *testing.T) {
	for code, expected := range map[string]string{
		"// it's\na = 'x' /* \"no\" */":             "a=x",
		`a = /['"/]\//g.test("x") / 2 / b("y")`:     "test=x test=2 b=y",
		`if (a) /'/.exec('x'); (b) / c('y') / 1e-3`: "exec=x c=y c=1e-3",
		`i++ / f('x') / a.in / g('y'); return /'/`:  "f=x g=y",
		"t = `a${ {k: `b${c}`}.k }d`; u = 'e'":      "t=a k=b k=d u=e",
		"a = 'open\nb = \"\\u{1F600}\\101\\\n\\/\"": "b=😀A/",
		`w["token"] = "x"; h1 = c ? "y" : "z"`:      "w=token token=x c=y c=z",
	} {
		var actual []string
		for _, n := range subject.RoundTrip(t, []byte(code)).Children {
			if !n.IsText {
				actual = append(actual, n.Attr("after")+"="+n.Text)
			}
		}
		if strings.Join(actual, " ") != expected {
			t.Errorf("%s has the literals %q, not %s", code, actual, expected)
		}
	}
}

func TestEdits(t *testing.T) {
	subject.CheckEdits(t, []byte("f('a', \"b\", `$c${d}e`, 12)"), codectest.DelimiterText+"\n</script>")
}

func TestProperties(t *testing.T) {
	subject.CheckRandomInputs(t, "%s", "'", `"`, "`", "${", "}", "$", "/", "*", "\\", "\n", "\r\n", "a", "1", ".", "e", "x41", "ud83d", "(", "\xff", " ")
}

const module = `function total(e){var t=e.items.filter(function(e){return/^[a-z']+$/.test(e.name)});return t.length>0?t[0].price*1.19:"none"}/* it's */`

func FuzzScript(f *testing.F) { subject.Fuzz(f, codectest.ToBytes(module, "`a${'\\u{41}\\\n'}`")...) }

func BenchmarkScript(b *testing.B) {
	subject.Bench(b, "1KB", []byte(strings.Repeat(module, 8)))
	subject.Bench(b, "4MB", []byte(strings.Repeat(module, 30000)))
}

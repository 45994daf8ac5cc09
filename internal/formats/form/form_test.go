package form_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/form"
	"github.com/reprise/reprise/session"
)

var subject = codectest.NewSubject("form", form.Codec{})

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		"issue%5Bsubject%5D=a+b%26&x=&x=2": `<body codec="form"><_ _name="issue[subject]">a b&amp;</_><x/><x>2</x></body>`,
		"b=1;2&&flag&p=100%&":              `<body codec="form" suffix="&amp;"><b spelling=";">1;2</b><flag before="&amp;" bare="true"/><p spelling="%">100%</p></body>`,
	})
}

func TestEditedTrees(t *testing.T) {
	subject.ExpectBytes(t, map[string]string{
		`<body codec="form"><p spelling="%">%41</p><flag bare="true">on</flag><q spelling="%20">a b</q></body>`: "p=%2541&flag=on&q=a%20b",
	})
	subject.CheckEdits(t, []byte("a=1&b=&c=%7e/"), codectest.DelimiterText)
}

func TestCharset(t *testing.T) {
	latin := subject
	latin.Entity.Header = session.Header{{Name: "Content-Type", Value: "application/x-www-form-urlencoded; charset=ISO-8859-1"}}
	latin.ExpectXML(t, map[string]string{"a=caf%E9": `<body codec="form" field-charset="ISO-8859-1"><a>café</a></body>`})
	latin.CheckEdits(t, []byte("a=caf%E9"), "über")
	latin.CheckRandomInputs(t, "%s", fragments...)
}

var fragments = []string{"a", "=", "&", "+", " ", "%20", "%", "%c3", "%A9", "é", "%41", "\xff", "@", `"`}

func TestProperties(t *testing.T) { subject.CheckRandomInputs(t, "%s", fragments...) }

func TestWalkAllocatesNothing(t *testing.T) {
	body := []byte("a=1&b=%20")
	if n := testing.AllocsPerRun(10, func() { _ = form.Codec{}.Walk(body, codectest.ConstantVisitor(codecs.Continue)) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzForm(f *testing.F) { subject.Fuzz(f, codectest.ToBytes("a%5b=1+%2f&&b&=é%")...) }

func BenchmarkForm(b *testing.B) {
	const fields = "token=Zm9vYmFy%2Bc2VjcmV0&issue%5Bsubject%5D=The+printer+is+on+fire&page=1&"
	subject.Bench(b, "1KB", []byte(strings.Repeat(fields, 14)))
	subject.Bench(b, "1MB", []byte(strings.Repeat(fields, 14000)))
}

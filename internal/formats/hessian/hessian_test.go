package hessian_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/codecutil/graph/graphtest"
	"github.com/reprise/reprise/internal/formats/hessian"
	"github.com/reprise/reprise/internal/testenv"
)

type edits = []graphtest.Edit

// loadSuite has the samples that Peer.java writes in testdata, and forms that the
// specifications allow but Caucho does not write.
func loadSuite(t testing.TB) graphtest.Suite {
	s := graphtest.Suite{Subject: codectest.NewSubject("hessian", hessian.Codec{}), Samples: graphtest.Load(t, "testdata")}
	for name, body := range map[string]string{
		"wide":     "I\x00\x00\x00\x01Y\x00\x00\x00\x02S\x00\x01a\x5d\x01J\x00\x00\x00\x00\x00\x00\x00\x00X\x91N",
		"chunks":   "R\x00\x02abR\x00\x00\x01cA\x00\x01x\x21y\x02😀",
		"early":    "C\x01A\x91\x01xC\x01B\x90C\x01A\x91S\x00\x01x\x60\x91O\x92\x92\x61",
		"types":    "\x70\x02[a\x70\x02[a\x70\x91U\x90ZM\x00Z",
		"headless": "C\x03add\x91\x92",
		"message":  "p\x02\x00\x7a\x91\x92z",
		"headers":  "c\x02\x00H\x00\x02txrt\x00\x01TS\x00\x01um\x00\x01fX\x00\x04<a/>VNzMS\x00\x01kR\x00\x00\x00\x00zz",
		"unclosed": "r\x01\x00fS\x00\x04codeS\x00\x01Xz",
	} {
		s.Samples[name] = []byte(body)
	}
	return s
}

func TestDecodesToXML(t *testing.T) {
	order := []string{
		`<id type="long">42</id><owner>alice</owner><placed type="date">2027-01-02T15:04:00.000Z</placed><lines type="list">`,
		`id="1"><sku>ink</sku><quantity type="int">2</quantity><price class="java.math.BigDecimal" type="value">19.90</price>`,
		`<state class="Peer$State" type="enum">PAID</state></item></lines><last ref="1"/><notes type="map"><by>alice</by></notes>`,
	}
	values := []string{
		`<item type="int">70000</item>`, `<item type="long">1099511627776</item>`, `<item type="double">12.25</item>`, ">AQID<",
		`>é😀\x00<`, ">00000000-0000-0001-0000-000000000002<", ">1970-01-01T00:00:00.005Z<", `<_ _name="1" key-type="int">one</_>`,
	}
	loadSuite(t).ExpectFragments(t, map[string][]string{
		"call1": order, "call2": order, "bare1": order, "bare2": order, "reply1": values, "reply2": values,
		"fault1":    {`type="fault"`, "<message>no stock</message>"},
		"fault2":    {`type="fault"`, "<message>no stock</message>"},
		"envelope2": {"<method>login</method><arg>alice</arg></content>"},
		"wide":      {`width="5" type="int">1<`, `<value width="3">a</value>`, `count-width="1"`},
		"chunks":    {`chunks="2 0">abc<`, `encoding="raw">😀<`},
		"early":     {`<value class-width="1" class="A" class-shared="2"><x type="int">2</x>`, `<definition class="B" after="0"/>`},
		"types":     {`class-shared="false"`, `class-shared="2"`},
		"headless":  {`<method>add</method><arg type="int">2</arg>`},
		"message":   {`type="message"><value type="list">`},
		"headers":   {`<name>tx</name><value class="T" type="remote">u</value>`, `<k ref="1"/>`},
		"unclosed":  {"<code>X</code>"},
	})
}

func TestNames(t *testing.T) {
	s := loadSuite(t)
	s.ExpectNames(t, builtin.Binder(), "", map[string]string{"call1": "Orders.place", "call2": "Orders.place", "envelope2": "Orders.login", "reply1": ""})
	s.ExpectNames(t, builtin.Binder(), "x-application/hessian", map[string]string{"bare2": ""})
}

func TestOccurrencesOfAnEnumAreIndependent(t *testing.T) {
	loadSuite(t).CheckIndependentEdits(t, "call2", "PAID")
}

func TestMutations(t *testing.T) { loadSuite(t).CheckMutations(t) }

func TestWidthsAreKeptOrWiden(t *testing.T) {
	loadSuite(t).ExpectEditedBytes(t, edits{
		{Sample: "wide", Old: ">1<", New: ">2<", Expected: "I\x00\x00\x00\x02"},
		{Sample: "wide", Old: ">1<", New: ">4294967296<", Expected: "L\x00\x00\x00\x01\x00\x00\x00\x00"},
		{Sample: "chunks", Old: ">abc<", New: ">a<", Expected: "\x01aA"},
		{Sample: "call2", Old: ">2<", New: ">300<", Expected: "\x03pen\xc9\x2c"},
	})
}

func newPeerCommand(t *testing.T, args ...string) *exec.Cmd {
	const jar = "/usr/share/java/hessian.jar"
	testenv.RequireProgram(t, "javac")
	if _, err := os.Stat(jar); err != nil {
		testenv.SkipOrFail(t, "needs Debian's libhessian-java")
	}
	flags := []string{"-cp", jar, "--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED", "testdata/Peer.java"}
	return exec.Command(testenv.RequireProgram(t, "java"), append(flags, args...)...)
}

func TestCauchoAcceptsEdits(t *testing.T) {
	long := strings.Repeat("a😀", 30000)
	list := edits{{Sample: "envelope2", Old: "<arg>alice</arg>", New: `<arg>bob</arg><arg type="int">7</arg>`, Expected: "[login, bob, 7]"}}
	for _, version := range []string{"1", "2"} {
		for _, edit := range (edits{
			{Sample: "call", Old: "tok-1", New: long, Expected: "[place, " + long + ", 42"},
			{Sample: "call", Old: ">42<", New: ">-9000000000<", Expected: "-9000000000 alice"},
			{Sample: "call", Old: ">PAID<", New: ">OPEN<", Expected: "[penx2@19.90 OPEN, inkx2@19.90 PAID] inkx2"},
			{Sample: "call", Old: ">19.90<", New: ">1234.5<", Expected: "penx2@1234.5"},
			{Sample: "call", Old: "15:04:00.000Z", New: "15:04:00.001Z", Expected: "1798902240001"},
			{Sample: "call", Old: `<quantity type="int">2</quantity>`, New: "", Expected: "@19.90 PAID, inkx2@19.90 PAID] inkx2"},
			{Sample: "call", Old: `<lines type="list">`, New: `<lines type="list">` + strings.Repeat(`<item type="map"><a>b</a></item>`, 9),
				Expected: "{a=b}, penx2@19.90 PAID, inkx2@19.90 PAID] inkx2@19.90 PAID"},
			{Sample: "reply", Old: `"double">0<`, New: `"double">0.1234<`, Expected: "1099511627776, 0.1234, 100.0"},
			{Sample: "reply", Old: "AQID", New: strings.Repeat("AQID", 30000), Expected: strings.Repeat("1, 2, 3, ", 29999) + "1, 2, 3]"},
		}) {
			edit.Sample += version
			list = append(list, edit)
		}
	}
	loadSuite(t).ExpectAccepted(t, newPeerCommand(t, "read"), list)
}

func TestChunkSizesMatchCaucho(t *testing.T) {
	s, dir := loadSuite(t), t.TempDir()
	graphtest.Run(t, newPeerCommand(t, "write", dir, "large"))
	s.Samples = graphtest.Load(t, dir)
	expected := []string{"<item>" + strings.Repeat("x", 32767) + strings.Repeat("😀", 40000) + "</item><item>y"}
	s.ExpectFragments(t, map[string][]string{"large1": expected, "large2": expected})
}

func TestInvalidEdits(t *testing.T) {
	loadSuite(t).ExpectEditErrors(t, edits{
		{Sample: "call2", Old: ">42<", New: ">many<", Expected: `<id> contains "many": expected a 64-bit integer`},
		{Sample: "call2", Old: "<method>place</method>", New: "", Expected: "must contain one <method>"},
		{Sample: "call1", Old: "<arg>", New: "<value/><arg>", Expected: "<value> is not allowed"},
		{Sample: "reply2", Old: `<item type="null"/>`, New: `<item type="null">x</item>`, Expected: "cannot have content"},
	})
}

func TestMalformed(t *testing.T) {
	loadSuite(t).ExpectDecodeErrors(t, map[string]string{
		"H\x02\x00R\x05ab":             "at byte 7: expected 3 more characters",
		"H\x02\x00RXI\x7f\xff\xff\xff": "at byte 10: expected a value",
		"H\x02\x00RQ\x90":              "at byte 4: expected a reference to one of the 0 objects",
		"H\x02\x00R\x60":               "at byte 4: expected one of the 0 classes",
		"H\x02\x00RNN":                 "at byte 5: expected the end",
		"c\x01\x00m\x00\x01f":          "at byte 7: expected an argument or z",
		strings.Repeat("\x79", 600):    "levels of nesting",
		"C\x01A\x91S\xff\xff" + strings.Repeat("f", 0xffff) + strings.Repeat("\x60N", 1100): "expands to at most 64 MiB",
	})
}

func FuzzDecode(f *testing.F) { loadSuite(f).Fuzz(f, loadSuite(f).ListBodies()...) }

func BenchmarkCodec(b *testing.B) { loadSuite(b).BenchSizes(b, "call2", "lines") }

package amf_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/codecutil/graph/graphtest"
	"github.com/reprise/reprise/internal/formats/amf"
	"github.com/reprise/reprise/internal/testenv"
)

type edits = []graphtest.Edit

// The samples are constructed from Adobe's specifications of AMF0 and AMF3.
const (
	one   = "\x3f\xf0\x00\x00\x00\x00\x00\x00"
	epoch = "\x00\x00\x00\x00\x00\x00\x00\x00"
	id    = "\x01\x23\x45\x67\x89\xab\xcd\xef\x01\x23\x45\x67\x89\xab\xcd\xef"

	order0 = "\x03\x00\x05owner\x02\x00\x05alice\x00\x05lines\x0a\x00\x00\x00\x02" +
		"\x03\x00\x03sku\x02\x00\x03pen\x00\x05count\x00" + one + "\x00\x00\x09" +
		"\x03\x00\x03sku\x02\x00\x03ink\x00\x00\x09" +
		"\x00\x06placed\x0b" + epoch + "\x00\x00\x00\x04paid\x01\x01\x00\x00\x09"
	order3 = "\x0a\x0b\x01\x0bowner\x06\x0balice\x0blines\x09\x05\x01" +
		"\x0a\x23\x09Line\x07sku\x0bcount\x06\x07pen\x04\x02" + "\x0a\x05\x06\x02\x04\x81\x00" +
		"\x09last\x0a\x06\x05by\x06\x02\x01"
	remoting = "\x11\x0a\x33\x4fflex.messaging.messages.RemotingMessage\x13operation\x17destination\x09body" +
		"\x06\x09save\x06\x0dorders\x09\x03\x01\x0a\x0b\x01\x07sku\x06\x07pen\x01"
	oneMessage = "\x00\x03\x00\x00\x00\x01"
	unknown    = "\xff\xff\xff\xff"
)

func newSuite(subject codectest.Subject, samples map[string]string) graphtest.Suite {
	s := graphtest.Suite{Subject: subject, Samples: map[string][]byte{}}
	for name, body := range samples {
		s.Samples[name] = []byte(body)
	}
	return s
}

var values0 = newSuite(codectest.NewSubject("amf0-value", amf.Value{}), map[string]string{
	"order": order0,
	"kinds": "\x05\x06\x0d\x01\x02\x0c\x00\x00\x00\x01a\x0f\x00\x00\x00\x04<a/>\x0b" + one + "\xff\xc4" +
		"\x08\x00\x00\x00\x00\x00\x01k\x05\x00\x00\x09\x10\x00\x01T\x00\x02me\x07\x00\x01\x00\x00\x09\x07\x00\x09\x11\x06\x03a\x11\x06\x00",
})

var values3 = newSuite(codectest.NewSubject("amf3-value", amf.Value{Version: 3}), map[string]string{
	"order":   order3,
	"scalars": "\x00\x01\x02\x03\x04\xff\xff\xff\xff\x04\x80\x01\x05" + one + "\x06\x03a\x06\x03a\x06\x02\x06\x01",
	"leaves":  "\x08\x01" + epoch + "\x08\x00\x0b\x09<a/>\x0b\x02\x0c\x05\x01\x02\x0c\x04\x07\x09<a/>",
	"collections": "\x09\x03\x03k\x03\x01\x02\x0d\x03\x01" + unknown + "\x0e\x03\x00" + unknown + "\x0f\x03\x00" + one +
		"\x10\x03\x00\x03*\x01\x11\x03\x01\x04\x01\x06\x00",
	"mixed":      "\x0a\x1b\x03T\x03s\x01\x03d\x01\x01\x0a\x1b\x00\x02\x01\x01\x0a\x13\x01\x02\x01",
	"collection": "\x0a\x07\x43flex.messaging.io.ArrayCollection\x09\x03\x01\x06\x03a",
	"small":      "\x0a\x07\x07DSK\x81\x01\x06\x03b\x0c\x21" + id + "\x00\x01\x01",
	"external":   "\x09\x07\x01\x01\x0a\x07\x03Xown bytes",
})

var packets = newSuite(codectest.NewSubject("amf", amf.Packet{}), map[string]string{
	"plain": "\x00\x00\x00\x01\x00\x04auth\x01\x00\x00\x00\x04\x02\x00\x01t\x00\x02" +
		"\x00\x09Shop.find\x00\x02/1\x00\x00\x00\x06\x11\x06\x07pen" + "\x00\x09Shop.find\x00\x02/2" + unknown + "\x11\x06\x07pen",
	"remoting": oneMessage + "\x00\x04null\x00\x02/1" + unknown + "\x0a\x00\x00\x00\x01" + remoting,
	"ping":     oneMessage + "\x00\x04null\x00\x02/1" + unknown + "\x0a\x00\x00\x00\x01\x11\x0a\x07\x07DSC\x00\x00\x01\x04\x05",
	"result":   oneMessage + "\x00\x0b/1/onResult\x00\x00" + unknown + order0 + "\r\n",
	"external": "\x00\x03\x00\x00\x00\x02\x00\x01a\x00\x00\x00\x00\x00\x08\x11\x0a\x07\x03Xown\x00\x01b\x00\x00" + unknown + "\x05",
})

func TestDecodesToXML(t *testing.T) {
	values0.ExpectFragments(t, map[string][]string{
		"order": {`<owner>alice</owner><lines type="array"><item type="object"><sku>pen</sku><count type="number">1</count>`},
		"kinds": {
			`zone="-60">1970-01-01T00:00:00.001Z<`, `<value class="T" id="1"><me ref="1"/>`, `type="reference" index="9"`,
			`<value amf="3">a</value><value amf="3">a</value>`,
		},
	})
	values3.ExpectFragments(t, map[string][]string{
		"order":       {`<item class="Line" id="1"><sku>alice</sku><count type="int">128</count></item></lines><last ref="1"/><by>alice</by>`},
		"scalars":     {`"int">-1<`, `width="2">1<`, `<value>a</value><value shared="false">a</value><value shared="2">a</value><value/>`},
		"leaves":      {`type="date" shared="true">1970-01-01T00:00:00.000Z<`, `shared="true">AQI=<`},
		"collections": {`member="dynamic">true</k><item type="boolean">false<`, "<item>-1</item>", "<item>4294967295</item>", "<value>k</value>"},
		"mixed":       {`dynamic="true"><s type="null"/><d type="null" member="dynamic"/>`, `traits-shared="false"`, `dynamic="false"`},
		"collection":  {`<source type="array"><item>a</item>`},
		"small":       {"<body>b</body>", ">01234567-89AB-CDEF-0123-456789ABCDEF</clientIdBytes>", "<reserved-2-0"},
		"external":    {`count="3"`, `type="unframed"`},
	})
	packets.ExpectFragments(t, map[string][]string{
		"plain":    {`<header required="1"><name>auth</name><value>t</value></header><message><target>`, `<message length="-1">`},
		"external": {`type="unframed"`, "<target>b</target>"},
	})
}

func TestNames(t *testing.T) {
	for _, contentType := range []string{"application/x-amf", ""} {
		packets.ExpectNames(t, builtin.Binder(), contentType, map[string]string{"plain": "Shop.find", "remoting": "orders.save", "ping": "ping"})
	}
	packets.ExpectNames(t, builtin.Binder(), "application/x-amf", map[string]string{"result": ""})
}

func TestOccurrencesOfAValueAreIndependent(t *testing.T) {
	values3.CheckIndependentEdits(t, "order", "alice")
	values3.CheckIndependentEdits(t, "scalars", "a")
	values3.CheckIndependentEdits(t, "leaves", "<a/>")
}

func TestMutations(t *testing.T) {
	for _, s := range []graphtest.Suite{values0, values3, packets} {
		t.Run(s.Codec, s.CheckMutations)
	}
}

func TestLengthsAndFlagsAreRecomputed(t *testing.T) {
	packets.ExpectEditedBytes(t, edits{
		{Sample: "plain", Old: ">pen<", New: ">pencil<", Expected: "/1\x00\x00\x00\x09\x11\x06\x0dpencil\x00\x09Shop.find\x00\x02/2" + unknown + "\x11\x06\x07pen"},
		{Sample: "ping", Old: "<operation", New: "<destination>d</destination><operation", Expected: "DSC\x04\x06\x03d\x00\x01\x04\x05"},
	})
	values3.ExpectEditedBytes(t, edits{{Sample: "small", Old: "01234567", New: "ffffffff", Expected: "\x0c\x21" + unknown + id[4:]}})
}

func TestAMFJSAcceptsEdits(t *testing.T) {
	newReferenceCommand := func(version string) *exec.Cmd {
		program := exec.Command("node", "testdata/reference.js", version)
		program.Env = append(os.Environ(), "NODE_PATH="+testenv.RequireNodeModules(t, "objects"))
		return program
	}
	long := strings.Repeat("é😀", 12000)
	values0.ExpectAccepted(t, newReferenceCommand("0"), edits{
		{Sample: "order", Old: "alice", New: long, Expected: `"owner":"` + long + `"`},
		{Sample: "order", Old: `<lines type="array">`, New: `<lines type="array"><item type="number">2.5</item>`, Expected: `"lines":[2.5,{"sku":"pen"`},
		{Sample: "order", Old: "1970-01-01", New: "2027-01-02", Expected: `"placed":"2027-01-02T00:00:00.000Z"`},
		{Sample: "order", Old: "<owner>alice</owner>", New: "", Expected: `{"lines":`},
	})
	values3.ExpectAccepted(t, newReferenceCommand("3"), edits{
		{Sample: "order", Old: "alice", New: long, Expected: long + `","lines":[{"sku":"pen","count":2},{"sku":"alice","count":128}]`},
		{Sample: "order", Old: ">2<", New: ">268435456<", Expected: `"count":268435456`},
		{Sample: "order", Old: ">2<", New: ">3000000<", Expected: `"count":3000000`},
		{Sample: "order", Old: "<sku>pen</sku>", New: "<sku>pen</sku><colour>red</colour>", Expected: `"colour":"red","count":2},{"sku":"alice","count":128}]`},
		{Sample: "order", Old: "<owner>alice</owner>", New: "<first><a>b</a></first>", Expected: `"last":{"sku":"alice","count":128},"by":"alice"}`},
	})
}

func TestInvalidEdits(t *testing.T) {
	values3.ExpectEditErrors(t, edits{
		{Sample: "order", Old: ">2<", New: ">two<", Expected: `<count> contains "two"`},
		{Sample: "small", Old: "<body>", New: "<extra/><body>", Expected: "<extra> is not a valid member"},
	})
	packets.ExpectEditErrors(t, edits{{Sample: "plain", Old: "<response>/1</response>", New: "", Expected: "target, response and value"}})
}

func TestMalformed(t *testing.T) {
	values0.ExpectDecodeErrors(t, map[string]string{
		"\x0c" + unknown: "at byte 5: expected a string of 4294967295 bytes",
		"\x0a" + unknown: "at byte 5: expected a value",
		"\x04":           "at byte 0: expected an AMF0 value",
		strings.Repeat("\x0a\x00\x00\x00\x01", 600): "levels of nesting",
	})
	values3.ExpectDecodeErrors(t, map[string]string{
		"\x06\x02":                          "at byte 1: expected one of the 0 strings",
		"\x0a\x01":                          "at byte 1: expected one of the 0 traits",
		"\x09\x00":                          "at byte 1: expected a reference to one of the 0 objects",
		"\x0d" + unknown + "\x00":           "at byte 6: expected an int",
		strings.Repeat("\x09\x03\x01", 600): "levels of nesting",
		"\x06\x87\xff\x7f" + strings.Repeat("x", 0xffff) + strings.Repeat("\x06\x00", 1100): "expands to at most 64 MiB",
	})
	packets.ExpectDecodeErrors(t, map[string]string{
		oneMessage:                  "at byte 6: expected a target",
		"\x00\x00\x00\x01\x00\x09x": "at byte 6: expected a header's name of 9 bytes",
	})
}

func FuzzPacket(f *testing.F) { packets.Fuzz(f, packets.ListBodies()...) }
func FuzzValue0(f *testing.F) { values0.Fuzz(f, values0.ListBodies()...) }
func FuzzValue3(f *testing.F) { values3.Fuzz(f, values3.ListBodies()...) }

func BenchmarkPacket(b *testing.B) { packets.BenchSizes(b, "remoting", "value") }
func BenchmarkValue0(b *testing.B) { values0.BenchSizes(b, "order", "lines") }
func BenchmarkValue3(b *testing.B) { values3.BenchSizes(b, "order", "lines") }

package java_test

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/codecutil/graph/graphtest"
	"github.com/reprise/reprise/internal/formats/java"
	"github.com/reprise/reprise/internal/testenv"
)

type edits = []graphtest.Edit

// loadSuite has the samples that "java Peer.java write ." makes in testdata.
func loadSuite(t testing.TB) graphtest.Suite {
	return graphtest.Suite{Subject: codectest.NewSubject("java-serialization", java.Codec{}), Samples: graphtest.Load(t, "testdata")}
}

func TestDecodesToXML(t *testing.T) {
	loadSuite(t).ExpectFragments(t, map[string][]string{
		"order": {
			`<object class="Peer$Order"><id>42</id><lines class="java.util.ArrayList"><item class="Peer$Line"><quantity>2</quantity>`,
			`<price class="java.math.BigDecimal">0.00</price><sku>ink</sku><state class="Peer$State">PAID</state>`,
			`<notes class="java.util.LinkedHashMap"><token>tok-1</token><tries class="java.lang.Integer">1</tries></notes>`,
			`<placed class="java.util.Date">2027-01-02T15:04:05.123Z</placed>`,
		},
		"shared": {`<object>same</object><object shared="true">same</object><object>same</object>`},
		"values": {
			">-9223372036854775808<", ">-0<", ">-123456789012345678901234567890<", ">1E3<", ">AQID<", ">pw😀<",
			">00000000-0000-0001-0000-000000000002<", `Timestamp">2027-01-02T15:04:05.123Z<`, `>nul\x00 😀 \xed\xa0\x80<`,
		},
		"times": {
			">2027-01-02T15:04:05.12+01:00[Europe/Paris]<", ">2027-01-02T15:04:05.12-03:20<", ">09:30:00<", ">-PT1.5S<",
			">P1Y2M3D<", ">--02-29<", ">Asia/Tokyo<", `class="java.time.Ser"`,
		},
		"maps":       {`<object class="java.util.HashMap" capacity="2" threshold="1"><k>v</k></object>`, `<entry type="pair">`},
		"concurrent": {"</segments><k>v</k></object>"},
		"derived":    {`id="1"><name>base</name><letter>é</letter><name>derived</name><self ref="1"/>`},
		"custom":     {`fields-after="1"`, `fields="omitted"`, "<long>77</long>"},
		"proxy":      {`<interface name="java.lang.Runnable"/>`, `type="descriptor"`},
		"blocks":     {strings.Repeat("x", 1500) + `</utf><int>9</int></block><block type="block"><byte>1</byte>`},
		"reset":      {`<reset type="reset"/><object class="Peer$Base"><name>base</name>`},
		"unframed":   {`<block type="unframed"><int>7</int><utf>tok-1</utf>`},
		"aborted":    {`length="3"><item>written</item><item type="aborted">`, ">refused<"},
	})
}

func TestNames(t *testing.T) {
	loadSuite(t).ExpectNames(t, builtin.Binder(), "", map[string]string{"call": "Orders.login", "order": ""})
}

func TestOccurrencesOfAStringAreIndependent(t *testing.T) {
	loadSuite(t).CheckIndependentEdits(t, "shared", "same")
	loadSuite(t).CheckIndependentEdits(t, "shared", "PAID")
	loadSuite(t).CheckIndependentEdits(t, "shared", "https://shop.test/a")
	loadSuite(t).CheckIndependentEdits(t, "maps", "v")
}

func TestMutations(t *testing.T) { loadSuite(t).CheckMutations(t) }

func TestJDKAcceptsEdits(t *testing.T) {
	long := strings.Repeat("é😀", 9000)
	list := edits{
		{Sample: "order", Old: ">alice<", New: ">" + long + "<", Expected: "owner=" + long + ","},
		{Sample: "order", Old: ">19.90<", New: ">-12345678901234567890.125<", Expected: "price=-12345678901234567890.125,"},
		{Sample: "order", Old: ">PAID<", New: ">OPEN<", Expected: "state=OPEN], Line[sku=ink, quantity=1, price=0.00, state=PAID]"},
		{Sample: "order", Old: "2027-01-02T15:04:05.123Z", New: "2030-05-06T07:08:09+02:00", Expected: "May 06 05:08:09 UTC 2030"},
		{Sample: "order", Old: "<token>tok-1</token>", New: `<a class="java.lang.Long">5</a><b type="null"/>`, Expected: "{a=5, b=null, tries=1}"},
		{Sample: "order", Old: `<item class="Peer$Line">`, New: `<item class="Peer$Line"><sku>cap</sku></item><item class="Peer$Line">`,
			Expected: "[Line[sku=cap, quantity=0, price=null, state=null], Line[sku=pen"},
		{Sample: "shared", Old: "<object>same</object>", New: "", Expected: "[same, same, [same, 1, 1], PAID"},
		{Sample: "shared", Old: ">1<", New: ">2<", Expected: "[same, 2, 1]"},
		{Sample: "values", Old: "<item>1</item>", New: "", Expected: "[2], nul"},
		{Sample: "values", Old: "0001-0000", New: "0001-abcd", Expected: "00000000-0000-0001-abcd-000000000002"},
		{Sample: "values", Old: "05.123Z", New: "06.123456789Z", Expected: "2027-01-02 15:04:06.123456789"},
		{Sample: "times", Old: "05.12+01:00[Europe/Paris]", New: "00+09:00[Asia/Tokyo]", Expected: "2027-01-02T15:04+09:00[Asia/Tokyo]"},
		{Sample: "times", Old: "-PT1.5S", New: "-PT2H0.25S", Expected: "PT-2H-0.25S"},
		{Sample: "derived", Old: ">base<", New: ">longer base<", Expected: "longer base/derived/true"},
		{Sample: "ticket", Old: "tok-1", New: strings.Repeat("t", 3000), Expected: "7:" + strings.Repeat("t", 3000) + "]"},
		{Sample: "concurrent", Old: "<k>v</k>", New: "<k>v</k><l>w</l>", Expected: "l=w"},
	}
	loadSuite(t).ExpectAccepted(t, jdk(t), list)
}

func TestJDKAcceptsAnElementInEveryCollection(t *testing.T) {
	s := loadSuite(t)
	lists, maps := s.RoundTrip(t, s.Samples["lists"]), s.RoundTrip(t, s.Samples["maps"])
	for _, n := range lists.Children[:len(lists.Children)-1] {
		n.Add(codecs.Leaf("item", "b"))
	}
	for _, n := range maps.Children[:8] {
		n.Add(codecs.Leaf("l", "w"))
	}
	s.Samples["lists"] = s.Encode(t, string(codecs.AppendXML(nil, lists)))
	s.Samples["maps"] = s.Encode(t, string(codecs.AppendXML(nil, maps)))
	// The order of some maps changes from run to run, so the test compares the count that the JDK reports.
	s.ExpectAccepted(t, jdk(t), edits{
		{Sample: "lists", Expected: "[" + strings.Repeat("[a, b], ", 8) + "[a, b], [a, b], [a, b], [a, b], [b], [a, b], mine7[a, b]]"},
		{Sample: "maps", Expected: "sizes 2 2 2 2 2 2 2 2 1 1"},
	})
}

func jdk(t *testing.T) *exec.Cmd {
	testenv.RequireProgram(t, "javac")
	return exec.Command(testenv.RequireProgram(t, "java"), "testdata/Peer.java", "read")
}

func TestInvalidEdits(t *testing.T) {
	loadSuite(t).ExpectEditErrors(t, edits{
		{Sample: "order", Old: ">2<", New: ">3000000000<", Expected: `<quantity> contains "3000000000": expected a Java int`},
		{Sample: "order", Old: ">19.90<", New: ">free<", Expected: "expected a java.math.BigDecimal such as 19.90"},
		{Sample: "order", Old: "<id>", New: "<colour>red</colour><id>", Expected: "<colour> is not a declared field of Peer$Order"},
		{Sample: "order", Old: `"Peer$Line"`, New: `"Peer$Other"`, Expected: "which <classes> does not describe"},
		{Sample: "derived", Old: ` id="1"`, New: "", Expected: "no element before it has that id"},
		{Sample: "proxy", Old: `extends="java.lang.reflect.Proxy"`, New: `extends="$Proxy"`, Expected: "extends itself"},
	})
}

func TestMalformed(t *testing.T) {
	const (
		header  = "\xac\xed\x00\x05"
		uid     = "\x00\x00\x00\x00\x00\x00\x00\x00"
		objects = "ur\x00\x04[LA;" + uid + "\x02\x00\x00xp"
		first   = "q\x00\x7e\x00\x00"
		// A class with a writeObject method and a field can be read in several ways at each level.
		ambiguous = "sr\x00\x01A" + uid + "\x03\x00\x01L\x00\x01ft\x00\x03LA;xp"
	)
	loadSuite(t).ExpectDecodeErrors(t, map[string]string{
		"{}":                      "at byte 0: expected the header",
		header + "t\x00\x09short": "at byte 7: expected a string of 9 bytes, with 5 left",
		header + first:            "at byte 5: expected one of the 0 handles",
		header + "|\x7f\xff\xff\xff\xff\xff\xff\xff":                                     "at byte 13: expected a string of",
		header + "ur\x00\x02[J" + uid + "\x02\x00\x00xp\x7f\xff\xff\xff":                 "expected an array of 17179869176 bytes",
		header + objects + "\x7f\xff\xff\xff":                                            "expected a value, not the end",
		header + "sr\x00\x01A" + uid + "\x02\x00\x00x" + first:                           "the descriptor of a superclass",
		header + objects + strings.Repeat("\x00\x00\x00\x01u"+first, 600):                "levels of nesting",
		header + ambiguous + strings.Repeat("s"+first, 200):                              "expected",
		header + "t\xff\xff" + strings.Repeat("x", 0xffff) + strings.Repeat(first, 1100): "expands to at most 64 MiB",
	})
}

func FuzzDecode(f *testing.F) { loadSuite(f).Fuzz(f, loadSuite(f).ListBodies()...) }

func BenchmarkCodec(b *testing.B) { loadSuite(b).BenchSizes(b, "order", "lines") }

func TestConcatenatedStreams(t *testing.T) {
	s := loadSuite(t)
	body := slices.Concat(s.Samples["order"], s.Samples["shared"], s.Samples["order"])
	xml := s.XML(t, body)
	if count := strings.Count(xml, `<stream type="stream"/>`); count != 2 {
		t.Fatalf("%d <stream> separators, expected 2 in\n%s", count, xml)
	}
	editedOrder := s.Encode(t, strings.ReplaceAll(s.XML(t, s.Samples["order"]), "tok-1", "another token"))
	actual := s.Encode(t, strings.ReplaceAll(xml, "tok-1", "another token"))
	if expected := slices.Concat(editedOrder, s.Samples["shared"], editedOrder); !bytes.Equal(actual, expected) {
		t.Errorf("edited streams %q, expected %q", actual, expected)
	}
}

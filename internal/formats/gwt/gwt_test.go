package gwt_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/codecutil/graph/graphtest"
	"github.com/reprise/reprise/internal/formats/gwt"
)

type edits = []graphtest.Edit

const (
	headerCount = "https://shop.test/app/|POLICY|shop.Orders|find|"
	str         = "java.lang.String/2004016611"
	list        = "java.util.ArrayList/4159755760"
)

var suite = graphtest.Suite{
	Subject: codectest.NewSubject("gwt-rpc", gwt.Codec{}),
	Samples: map[string][]byte{
		"plain": []byte("7|0|8|" + headerCount + str + `|I|J|a\!b\\|1|2|3|4|4|5|5|6|7|8|8|-3|Ba|`),
		"list":  []byte("7|0|9|" + headerCount + "java.util.List|" + list + "|" + str + "|pen|java.lang.Integer/3438268394|1|2|3|4|1|5|6|4|7|8|9|5|-3|7|8|"),
		"map": []byte("7|0|9|" + headerCount + "java.util.Map|java.util.LinkedHashMap/3008245022|" + str +
			"|k|[I/2970817851|1|2|3|4|1|5|6|0|1|7|8|9|2|1|2|"),
		"xsrf":      []byte("7|2|6|/app/|POLICY|com.google.gwt.user.client.rpc.XsrfToken/4254043109|TOKEN|shop.Orders|find|1|2|3|4|5|6|0|"),
		"own":       []byte("7|0|8|" + headerCount + str + "|shop.Line/123|tok|pen|1|2|3|4|2|5|6|7|6|8|7|2.5|Ba|"),
		"version5":  []byte("5|0|5|" + headerCount + "J|1|2|3|4|1|5|5|4294967296|\n"),
		"shuffled":  []byte("7|0|7|" + headerCount + "spare|" + str + "|find|1|2|3|4|1|6|7|"),
		"elided":    []byte("7|3|4|/app/|POLICY|a|b|1|2|3|4|"),
		"result":    []byte(`//OK[3,2,3,2,2,1,["` + list + `","` + str + `","a\u003Db\n"],0,7]`),
		"date":      []byte(`//OK['Ba',1,["java.util.Date/3385151746"],0,7]`),
		"long5":     []byte(`//OK[4.294967296E9,5.0,1,["java.lang.Long/4227064769"],0,5]`),
		"exception": []byte(`//EX["Ba",2,1,["shop.Refused/99","x\x3Dy"+"z\uD83D\uDE00"],0,7]`),
		"pieces":    []byte(`//OK[2].concat([1,["a"].concat(["b"])],[0,7])`),
		"void":      []byte(`//OK[[],0,7]`),
	},
}

func TestDecodesToXML(t *testing.T) {
	suite.ExpectFragments(t, map[string][]string{
		"plain":     {`<method>find</method>`, `>a|b\</arg><arg declared="` + str + `">a|b\</arg><arg declared="I">-3</arg><arg declared="J">90</arg>`},
		"list":      {`3438268394">5</item><item class="java.lang.Integer/3438268394" shared="true">5</item>`},
		"map":       {"<accessOrder>0</accessOrder>", `>k</key><value class="[I/2970817851"><item>1</item><item>2</item>`},
		"xsrf":      {">TOKEN</token><service>shop.Orders</service>"},
		"own":       {`index="7">tok</arg>`, `<string>pen</string><token or="tok">7</token><token>2.5</token><long>90</long>`},
		"version5":  {">4294967301</arg>"},
		"shuffled":  {`<unused index="5">spare</unused>`, `index="7">find</arg>`},
		"elided":    {`<rest type="tokens"><string`},
		"result":    {`<result class="` + list + `"><item class="` + str + `">a=b`},
		"date":      {">1970-01-01T00:00:00.090Z</result>"},
		"long5":     {">4294967301</result>"},
		"exception": {`<exception type="tokens"><class>shop.Refused/99</class>`, ">x=yz😀</string><long>90</long>"},
		"pieces":    {"<string>a</string><string>b</string>"},
		"void":      {`<result type="tokens"/>`},
	})
}

func TestNames(t *testing.T) {
	suite.ExpectNames(t, builtin.Binder(), "text/x-gwt-rpc; charset=utf-8", map[string]string{"plain": "Orders.find", "xsrf": "Orders.find"})
	suite.ExpectNames(t, builtin.Binder(), "application/json", map[string]string{"result": "", "exception": ""})
}

func TestOccurrencesOfAStringAreIndependent(t *testing.T) {
	suite.CheckIndependentEdits(t, "plain", `a|b\`)
	suite.CheckIndependentEdits(t, "list", "pen")
	suite.CheckIndependentEdits(t, "result", "a=b\n")
}

func TestMutations(t *testing.T) { suite.CheckMutations(t) }

func TestStringTableIsRebuiltAfterEdits(t *testing.T) {
	suite.ExpectEditedBytes(t, edits{
		{Sample: "plain", Old: `>a|b\<`, New: ">c<", Expected: `|I|J|c|a\!b\\|1|2|3|4|4|5|5|6|7|8|9|-3|Ba|`},
		{Sample: "plain", Old: `<arg declared="I">-3</arg>`, New: "", Expected: `7|0|7|` + headerCount + str + `|J|a\!b\\|1|2|3|4|3|5|5|6|7|7|Ba|`},
		{Sample: "list", Old: "<item", New: `<item class="` + str + `">cap</item><item`, Expected: "|1|5|6|5|7|8|7|9|10|5|-4|7|9|"},
		// The token 7 may be a number or an index, so tok remains the seventh string.
		{Sample: "own", Old: "<arg", New: `<arg declared="I">1</arg><arg`, Expected: "|I|shop.Line/123|tok|" + str + "|pen|1|2|3|4|3|5|8|6|1|7|6|9|7|2.5|Ba|"},
		{Sample: "own", Old: `<token or="tok">7</token>`, New: "<string>new</string>", Expected: "|tok|pen|new|1|2|3|4|2|5|6|7|6|8|9|2.5|Ba|"},
		{Sample: "exception", Old: "x=yz😀", New: `say "=" \`, Expected: ` \"\u003D\" \\"]`},
		{Sample: "exception", Old: ">90<", New: ">-1<", Expected: `["P__________",2,1,`},
		{Sample: "version5", Old: ">4294967301<", New: ">-1<", Expected: "|4294967295|-4294967296|"},
	})
}

func TestInvalidEdits(t *testing.T) {
	suite.ExpectEditErrors(t, edits{
		{Sample: "plain", Old: ">-3<", New: ">1|2<", Expected: `<arg> contains "1|2": expected a number`},
		{Sample: "list", Old: "<item", New: "<item>x</item><item", Expected: "the signature of a JDK class"},
	})
}

func TestMalformed(t *testing.T) {
	suite.ExpectDecodeErrors(t, map[string]string{
		"2|0|0|":            "at byte 0: expected a version from 5 to 8",
		"7|0|2000000000|a|": "at byte 17: expected 1999999999 more strings",
		"7|0|0|1":           "at byte 7: expected |",
		`//OK[1,["a`:        "at byte 10: expected the end of a string",
		`//OK[1,0,7]`:       "a table of strings",
		"7|0|6|" + headerCount + str + "|" + strings.Repeat("x", 1<<16) + "|1|2|3|4|1100|" + strings.Repeat("5|", 1100) + strings.Repeat("6|", 1100): "expands to at most 64 MiB",
	})
}

func FuzzDecode(f *testing.F) { suite.Fuzz(f, suite.ListBodies()...) }

func BenchmarkCodec(b *testing.B) { suite.BenchSizes(b, "list", "arg") }

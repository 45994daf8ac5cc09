package xml_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/codecs/xml"
)

var subject = codectest.NewSubject("xml", xml.Codec{})

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		"<?xml version='1.0'?>\n<s:a xmlns:s=\"u\">\n  <b c=\"1\">x &amp; y</b>\n  <d/>\n</s:a>": `<body codec="xml" prefix="&lt;?xml version='1.0'?&gt;&#10;" indent="  ">` +
			`<s:a xmlns:s="u"><b c="1">x &amp; y</b><d/></s:a></body>`,
		"<a><b><![CDATA[<i>]]></b><c></c><!--d--></a>": `<body codec="xml"><a><b Wire.cdata="all">&lt;i&gt;</b><c Wire.end="tag"/><Wire.comment text="d"/></a></body>`,
		`<!DOCTYPE a [<!ENTITY e "]>">]><a>&e;</a>`:    `<body codec="xml" prefix="&lt;!DOCTYPE a [&lt;!ENTITY e &quot;]&gt;&quot;&gt;]&gt;"><a Wire.text="&amp;">&amp;e;</a></body>`,
	})
}

func TestEdits(t *testing.T) {
	subject.CheckEdits(t, []byte(`<a b="1" c='2'>x<d><![CDATA[y]]></d><e></e><f> <![CDATA[z]]> </f></a>`), codectest.DelimiterText+"\r\n")
	subject.ExpectBytes(t, map[string]string{
		`<body codec="xml" indent=" "><a><b/><c Wire.tag="c /">new</c></a></body>`: "<a>\n <b/>\n <c>new</c>\n</a>",
	})
}

func TestCharsets(t *testing.T) {
	for _, body := range []string{"<?xml version='1.0' encoding='GBK'?><a>\xd6\xd0</a>", "\xff\xfe<\x00a\x00>\x00\x2d\x4e<\x00/\x00a\x00>\x00"} {
		if actual := subject.RoundTrip(t, []byte(body)).Value(); actual != "中" {
			t.Errorf("%q has the text %q", body, actual)
		}
	}
}

func TestErrors(t *testing.T) {
	subject.ExpectSyntaxErrors(t, map[string]int{
		"": 0, "x": 0, "<a>": 3, "<a></b>": 3, "<a b=1/>": 5, "<a/><b/>": 4, `<a b="1" b="2"/>`: 0, "<a><![CDATA[</a>": 4,
		strings.Repeat("<a>", 1e5): 3 * (codecs.MaxDepth - 1),
	})
}

func TestProperties(t *testing.T) {
	subject.CheckRandomInputs(t, "<r>%s</r>", "<a/>", "<a />", "<b c='&#10;' ></b >", "<a>x</a>", "<a>\n  <b/>\n</a>", " ", "\r\n", "\n  ", "x", "&#65;", "&", ">", "&gt;",
		"<![CDATA[]]>", "<![CDATA[<]]>", "<![CDATA[ ]]>", "<!--c-->", "<?p >?>")
}

func FuzzXML(f *testing.F) {
	subject.Fuzz(f, append(codectest.ToBytes("<!DOCTYPE a><a b='&#9;'>\n <c />x<![CDATA[y]]><!--z--></a >"), makeEnvelope(1))...)
}

func makeEnvelope(orders int) []byte {
	const order = "\n    <m:order id=\"17\">\n      <m:customer>Smith &amp; Sons</m:customer>\n      <m:total currency=\"EUR\">19.95</m:total>\n    </m:order>"
	return []byte(`<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:m="urn:shop">` + "\n  <s:Body>" + strings.Repeat(order, orders) + "\n  </s:Body>\n</s:Envelope>")
}

func BenchmarkXML(b *testing.B) {
	subject.Bench(b, "1KB", makeEnvelope(7))
	subject.Bench(b, "1MB", makeEnvelope(8000))
}

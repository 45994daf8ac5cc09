package codecs_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/formats/html"
)

type losslessCodec interface {
	codecs.Decoder
	codecs.LosslessWalker
}

// A generalWalker hides the methods of [codecs.PlainVisitor] from its codec.
type generalWalker struct{ losslessCodec }

func (w generalWalker) WalkLossless(src []byte, v codecs.Visitor) error {
	return w.losslessCodec.WalkLossless(src, struct{ codecs.Visitor }{v})
}

// checkPlainXML checks that the XML of each generated body is the same with and without the
// methods of PlainVisitor, and that it encodes to the body.
func checkPlainXML(t *testing.T, codec losslessCodec, generate func(pick func(...string) string, random *rand.Rand) string) {
	newContext := func(d codecs.Decoder) *codecs.Context {
		binder := new(codecs.Binder)
		binder.WhenEntity(codecs.Not(codecs.Never)).DecodeWith("tested", d)
		return binder.NewContext()
	}
	plainContext, generalContext := newContext(codec), newContext(generalWalker{codec})
	random := rand.New(rand.NewPCG(3, 4))
	// The first choice is the usual one.
	pick := func(choices ...string) string {
		if random.IntN(4) > 0 {
			return choices[0]
		}
		return choices[random.IntN(len(choices))]
	}
	for range 8000 {
		body := generate(pick, random)
		e := newResponse("text/plain; charset=utf-8", body)
		var actual, expected bytes.Buffer
		_, _, actualErr := plainContext.WriteXML(&actual, e, 0)
		_, _, expectedErr := generalContext.WriteXML(&expected, e, 0)
		if actualErr != nil && expectedErr != nil && actualErr.Error() == expectedErr.Error() {
			continue
		}
		if actualErr != nil || expectedErr != nil || actual.String() != expected.String() {
			t.Fatalf("the XML of %q has the error %v and is\n%s\nexpected the error %v and\n%s", body, actualErr, &actual, expectedErr, &expected)
		}
		root, err := codecs.ParseXML(actual.Bytes())
		if err != nil {
			t.Fatalf("%v in\n%s", err, &actual)
		}
		if encoded, err := codec.(codecs.Encoder).Encode(plainContext, e, root); err != nil || string(encoded) != body {
			t.Fatalf("the XML of %q encodes to %q with the error %v:\n%s", body, encoded, err, &actual)
		}
	}
}

func TestPlainHTMLEqualsGeneralWalk(t *testing.T) {
	checkPlainXML(t, html.Codec{}, func(pick func(...string) string, random *rand.Rand) string {
		names := strings.Fields("div p a b li ul td tr table br img svg my-tag h1 title script option TD x:y a_b textarea")
		references := strings.Fields(`& ; = x 1 &amp; &AMP; &#38; &lt; &#60; > &gt; " &quot; ' &#39; &#x27; × &times; &times &copy &ampx &nvlt;
			&#32; &#10; &#13; &#1; &#0; &#92; &#128; &#xD800; &#xFFFE; &#59; &# &#1a; &a#1; &unknown; &#` + strings.Repeat("0", 36) + "65;")
		pickReferences := func() (text string) {
			for range 1 + random.IntN(4) {
				text += references[random.IntN(len(references))]
			}
			return text
		}
		pickText := func() string {
			return pick("one two", "", " ", "\n\t", "\r\n", "it's", `"`, "&amp;", "&amp", "&amp;lt;", "&times;", "a > b", "<", "é\u00a0😀", `\`, "\x7f") +
				pick("", " ", "'", "&amp;", strings.Repeat("long ", 60), pick("", "\x01", "\xff", "\uFFFE"), pickReferences(), pickReferences())
		}
		var page strings.Builder
		var open []string
		for range 1 + random.IntN(25) {
			switch random.IntN(3) {
			case 0:
				name := names[random.IntN(len(names))]
				page.WriteString("<" + name)
				for i := range random.IntN(3) {
					page.WriteString(pick(" ", "  ", "") + pick([]string{"id", "class"}[i], "id", "checked", "ID", "x-on", "xmlns", "-a", "a_b", "a:b", "xmlns:x", "x:y", "@a", "_a", "a.b", "é"))
					page.WriteString(pick(`="`+pickText()+`"`, "", `=""`, "=v", "="+pickReferences(), "='"+pickText()+"'", ` = "v"`))
				}
				page.WriteString(pick(">", " >", "/>", " />", "\n>", ""))
				open = append(open, name)
			case 1:
				page.WriteString(pickText() + pick("", "<!--c-->"))
			case 2:
				if last := len(open) - 1; last >= 0 {
					page.WriteString(pick("</"+open[last]+">", "</"+strings.ToUpper(open[last])+">", "</"+open[last]+" >", "</div>", ""))
					open = open[:last]
				}
			}
		}
		return page.String() + pick("\n", "<", "<a", "</a", `<a b="`)
	})
}

// The XML of a self-closing tag depends on its ancestors and on the first such tag of its page.
func TestPlainHTMLRepeatsTagInOtherContexts(t *testing.T) {
	tags := []string{"<svg>", "</svg>", "<br/>", "<br />", "<i hidden/>", "<input checked />", "<p title='a>b'>"}
	checkPlainXML(t, html.Codec{}, func(_ func(...string) string, random *rand.Rand) (page string) {
		for range 1 + random.IntN(6) {
			page += tags[random.IntN(len(tags))]
		}
		return page
	})
}

func TestPlainJSONEqualsGeneralWalk(t *testing.T) {
	checkPlainXML(t, json.Codec{}, func(pick func(...string) string, random *rand.Rand) string {
		colon := []string{":", ": "}[random.IntN(2)]
		layout := []struct{ newline, indent, comma string }{{}, {comma: " "}, {newline: "\n"}, {newline: "\r\n", indent: "  "}}[random.IntN(4)]
		escaped := []string{`"\"\\"`, `"a\/b"`, `"\u00e9\ud83d\ude00"`, `"\u003cb\u003E"`}[random.IntN(4)]
		pickSpace := func(depth int, afterComma bool) string {
			space := layout.newline + strings.Repeat(layout.indent, depth)
			if afterComma {
				space += layout.comma
			}
			return pick(space, pick(space, "", "\t", space+" "))
		}
		var generate func(depth int) string
		generate = func(depth int) string {
			if depth > 0 && random.IntN(4) >= 3-depth {
				return pick([]string{`"text"`, "-1.5e3", "true", "null", escaped}[random.IntN(5)],
					`""`, `" "`, `"a/b"`, `"a\/b"`, `"é"`, `"\u00e9"`, `"<&>"`, `"\n"`, "\"\t\"", "NaN", "0", "false",
					pick("1", "", "tru", `"`, `"\b"`, `"\uffff"`, `"\ud800"`, `"\u0041"`, `"\u000a"`, `"\r"`, `"\q"`))
			}
			isObject := random.IntN(2) == 0
			members := make([]string, random.IntN(5))
			for i := range members {
				members[i] = generate(depth+1) + pick("", pick("", " "))
				if isObject {
					members[i] = `"` + pick("key", "item", "", "1", "a b", "é", "a/b", `\u006bey`, "x:y", "@a", "<") + `"` + pick(colon, pick(colon, ":", " :")) + members[i]
				}
				members[i] = pickSpace(depth+1, i > 0) + members[i]
			}
			content := pick("", " ")
			if len(members) > 0 {
				content = strings.Join(members, ",") + pickSpace(depth, false)
			}
			if isObject {
				return "{" + content + "}"
			}
			return "[" + content + "]"
		}
		body := generate(0)
		if random.IntN(10) == 0 {
			return body[:random.IntN(len(body)+1)]
		}
		return body
	})
}

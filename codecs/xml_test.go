package codecs

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
)

func equalTrees(a, b *Node) bool {
	return a.Name == b.Name && a.Text == b.Text && a.IsText == b.IsText &&
		slices.EqualFunc(a.Attrs, b.Attrs, func(x, y Attr) bool { return x.Name == y.Name && x.Value == y.Value }) &&
		slices.EqualFunc(a.Children, b.Children, equalTrees)
}

func checkWellFormed(src []byte) error {
	for d := xml.NewDecoder(bytes.NewReader(src)); ; {
		if _, err := d.Token(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

var delimiterText = rapid.Custom(func(t *rapid.T) string {
	items := rapid.SampledFrom([]string{
		"a", "é", "名", "\x00", "\r", "\n", "\t", " ", "\\", `\x41`, "<", "&", `"`, "]]>", "\xff", "\xed\xa0\x80", "\uffff", "\ufffd",
		":", "_", "-", "1", "xmlns", "xmlns:a", "a:a", "_name", "_escaped", "_-", "_5F",
	})
	return strings.Join(rapid.SliceOfN(items, 0, 3).Draw(t, "pieces"), "")
})

func drawTree(t *rapid.T, depth int) *Node {
	n := &Node{Name: delimiterText.Draw(t, "name")}
	for range rapid.IntRange(0, 2).Draw(t, "attrs") {
		n.Set(delimiterText.Draw(t, "attr"), delimiterText.Draw(t, "value"))
	}
	if depth == 0 || rapid.Bool().Draw(t, "leaf") {
		n.Text = delimiterText.Draw(t, "text")
		return n
	}
	for range rapid.IntRange(1, 3).Draw(t, "kids") {
		if text := delimiterText.Draw(t, "run"); text != "" && rapid.Bool().Draw(t, "mixed") {
			n.Add(&Node{IsText: true, Text: text})
		}
		n.Add(drawTree(t, depth-1))
	}
	return n
}

func TestAnyTreeRoundTripsThroughXML(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		tree := drawTree(t, 3)
		src := AppendXML(nil, tree)
		if err := checkWellFormed(src); err != nil {
			t.Fatalf("%v in %s", err, src)
		}
		restored, err := ParseXML(src)
		if err != nil || !equalTrees(tree, restored) {
			t.Fatalf("%v: %s", err, src)
		}
	})
}

func TestXMLIsReadable(t *testing.T) {
	tree := Element("body", Leaf("city", `Köln \ 北京`), Leaf("a[b]", "<1>"), Leaf("raw", "a\x00\\")).Set("codec", "form")
	pattern := `<body codec="form">
  <city>Köln \ 北京</city>
  <_ _name="a[b]">&lt;1&gt;</_>
  <raw _escaped="true">a\x00\\</raw>
</body>
`
	if actual := string(AppendXML(nil, tree)); actual != pattern {
		t.Errorf("got\n%s", actual)
	}
}

func TestInvalidXMLReportsLineNumber(t *testing.T) {
	for src, pattern := range map[string]string{
		"":                               "expected an element",
		"<a>\n<b>\n</a>":                 "line 3: expected </b>",
		"<a>\n<b>":                       "line 2: <b> is not closed",
		"<a/>\n<b/>":                     "line 2: a second root",
		"<a>\nx & y</a>":                 "line 2",
		`<a _escaped="true">\q</a>`:      "a backslash begins",
		strings.Repeat("<a>", 1_000_000): "levels",
	} {
		if _, err := ParseXML([]byte(src)); err == nil || !strings.Contains(err.Error(), pattern) {
			t.Errorf("%.20q: got %v, expected %q", src, err, pattern)
		}
	}
}

func FuzzParseXML(f *testing.F) {
	f.Add([]byte(`<body codec="x"><_ _name="a b" _-_40c="1" _escaped="true">\x00</_> t <p:a xmlns:p="u"/></body>`))
	f.Fuzz(func(t *testing.T, src []byte) {
		tree, err := ParseXML(src)
		if err != nil {
			return
		}
		if restored, err := ParseXML(AppendXML(nil, tree)); err != nil || !equalTrees(tree, restored) {
			t.Fatalf("%v: %s", err, AppendXML(nil, tree))
		}
	})
}

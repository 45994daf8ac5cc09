package html_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/html"
)

var subject = codectest.NewSubject("html", html.Codec{})

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		`<a href="?a=1&amp;b=2">x &lt; y</a><br /><input required />`: `<body codec="html" self-closing=" /" void="self"><a href="?a=1&amp;b=2">x &lt; y</a><br/><input required=""/></body>`,
		`<A HREF=?a&copy=1 id='x'>&copy;</A>`: `<body codec="html"><a href="?a&amp;copy=1" id="x" Wire.of.href="&amp;" Wire.tag="A HREF=_ id=''" ` +
			`Wire.text="&amp;copy;" Wire.end="/A">©</a></body>`,
		"<!doctype html><!--c--><textarea>\n<b></textarea>": `<body codec="html"><Wire.markup text="!doctype html"/><Wire.comment text="c"/>` +
			`<textarea Wire.newline="&#10;" Wire.text="&lt; &gt;">&lt;b&gt;</textarea></body>`,
	})
}

// formatOutline writes the nesting of a tree's own elements.
func formatOutline(n *codecs.Node) string {
	var children []string
	for _, child := range n.Children {
		if !child.IsText && !strings.HasPrefix(child.Name, "Wire.") {
			children = append(children, strings.TrimSuffix(child.Name+"("+formatOutline(child)+")", "()"))
		}
	}
	return strings.Join(children, " ")
}

func TestNesting(t *testing.T) {
	for page, expected := range map[string]string{
		"<p>a<b>b<p>c<div></div>":                               "p(b) p div",
		"<ul><li>a<ul><li>b<li>c</ul><li><p>d</ul><i>":          "ul(li(ul(li li)) li(p)) i",
		"<dl><dt>a<dd>b<dt>c</dl>":                              "dl(dt dd dt)",
		"<table><thead><tr><th>a<tbody><tr><td><p>b<td><tr>":    "table(thead(tr(th)) tbody(tr(td(p) td) tr))",
		"<table><tr><td><table><tr><td></table><td></table>":    "table(tr(td(table(tr(td))) td))",
		"<div><table><tr><td></div><i></table></div><b>":        "div(table(tr(td(i)))) b",
		"<select><optgroup><option>a<option>b<optgroup>":        "select(optgroup(option option) optgroup)",
		"<span><div></span><i></i></div>":                       "span(div(i))",
		"<head><meta><title><b></title><body><img><br></br>":    "head(meta title) body(img br)",
		"<script>a<b; '</div>'</SCRIPT ><div/><i>":              "script div(i)",
		"<svg><path/><title/><g></g></svg><!-- <b> --><i a='>'": "svg(path title g)",
		"<?xml version='1.0'?><script/><p/>":                    "script p",
	} {
		if actual := formatOutline(subject.RoundTrip(t, []byte(page))); actual != expected {
			t.Errorf("%s nests as %s, not %s", page, actual, expected)
		}
	}
}

func TestDeepPagesStayWithinTheLimit(t *testing.T) {
	depth := 0
	for n := subject.RoundTrip(t, []byte(strings.Repeat("<div>", 5000)+"x"+strings.Repeat("</div>", 5000))); len(n.Children) > 0; n = n.Children[0] {
		depth++
	}
	if depth < 400 || depth > codecs.MaxDepth {
		t.Errorf("the depth is %d", depth)
	}
}

func TestEdits(t *testing.T) {
	subject.CheckEdits(t, []byte(`<p a="1" b='2' c=3 d>x < y<b></b></p><textarea><b></textarea><title></title>`), codectest.DelimiterText+"</textarea>")
	subject.ExpectBytes(t, map[string]string{
		`<body codec="html"><p b="1" c="2" Wire.tag="P a=_ b=''">x<br/></p></body>`: `<p b="1" c="2">x<br></p>`,
		`<body codec="html"><script>"&lt;/script>"</script></body>`:                 `<script>"<\/script>"</script>`,
	})
}

func TestCharset(t *testing.T) {
	if actual := subject.RoundTrip(t, []byte("<META charset=iso-8859-1><p>caf\xe9")).FindChild("p").Text; actual != "café" {
		t.Errorf("the text is %q", actual)
	}
}

func TestProperties(t *testing.T) {
	subject.CheckRandomInputs(t, "%s", "<p", "<LI", "<br", "<svg", "<script", "<textarea", "</p", "</li ", "</script", ">", ">", "/>", " a", " A", "=", `"`, "'",
		"x", "\n", "<", "&amp;", "&amp", "&#39;", "&nbsp", "<!--", "-->", " checked")
}

func TestWalkAllocatesNothing(t *testing.T) {
	body := makePage(3)
	if n := testing.AllocsPerRun(100, func() { _ = html.Codec{}.Walk(body, codectest.ConstantVisitor(codecs.Continue)) }); n > 2 { // the race detector empties pools
		t.Errorf("%v allocations", n)
	}
}

func FuzzHTML(f *testing.F) {
	subject.Fuzz(f, append(codectest.ToBytes("<P a=b a='c' d/><!--x--></i><svg><g/></svg><textarea>\n&lt</textarea><script>a</script>&#x80;<"), makePage(1))...)
}

func makePage(rows int) []byte {
	const row = `    <tr class="row odd">
      <td class="select"><input type="checkbox" name="selected" value="17"></td>
      <td class="subject"><a href="/tickets/17/change/?page=2&amp;sort=name">The printer on the second floor is on fire</a></td>
      <td class="date">January 2, 2027, 3:04 p.m.</td>
    </tr>
`
	return []byte("<!DOCTYPE html>\n<html><head><title>Tickets</title></head><body><form><table>\n" + strings.Repeat(row, rows) +
		`</table><input type="hidden" name="token" value="4f9d2c7e1b"></form></body></html>`)
}

func BenchmarkHTML(b *testing.B) {
	subject.Bench(b, "1KB", makePage(3))
	subject.Bench(b, "100KB", makePage(340))
}

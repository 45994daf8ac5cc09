package lang_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/session"
)

var seekBinder = builtin.Binder()

// assertSeekEqualsTree compares the HTML codec's seek, which skips most of a page, with the page's tree.
func assertSeekEqualsTree(t interface{ Fatalf(string, ...any) }, page string) {
	ctx := seekBinder.NewContext()
	raw := codecs.Entity{Kind: session.HTTP, From: session.Server, Status: 200, Header: session.Header{{Name: "Content-Type", Value: "text/html; charset=utf-8"}}, Body: []byte(page)}
	decoded := raw
	if decoded.Decoded, _ = ctx.Decode(&raw); decoded.Decoded == nil {
		return
	}
	for _, path := range seekPaths {
		actual, found := path.First(lang.NewSubject(ctx, &raw))
		if expected, exists := path.First(lang.NewSubject(ctx, &decoded)); actual != expected || found != exists {
			t.Fatalf("%s in %q: %q, %v; in its tree: %q, %v", path, page, actual, found, expected, exists)
		}
		var expected []string
		for _, ref := range path.Select(lang.NewSubject(ctx, &decoded)) {
			expected = append(expected, ref.Value())
		}
		if actual := path.All(lang.NewSubject(ctx, &raw)); !slices.Equal(actual, expected) {
			t.Fatalf("all of %s in %q: %q; by XPath: %q", path, page, actual, expected)
		}
	}
}

var seekPaths = func() (paths []*lang.Path) {
	for _, text := range []string{
		"input/@v", "script/@v", "form[@k='on']//input/@v", "form/input[2]/@v", "span[@k='on']//input/@v", "li//a/@v", "form[@k='on']/@v",
		"script", "span[@k='on']", "div", "form/*", "a", "table//td", "form[contains(@k,'n')]//input/@v", "tr", "tbody//td", "option", "optgroup", "select//option", "li", "input[@v='10']/@v",
	} {
		paths = append(paths, lang.MustParsePath("response/body//"+text))
	}
	return paths
}()

func TestSeekEqualsTree(t *testing.T) {
	tags := []string{"<input v='$'>", "<INPUT v=$ />", "<form k=on v=$>", "<form>", `<form t=">" k="on">`, `<form k='&#110;'>`, "</form>", "<span K = 'on'>", `<span k="o&#110;">`, "$ ", "</svg>", "</span>", "<div>", "</div>", "<p>", "<li>", "<ul>",
		"<a v=$>", "<table>", "<td>", "<svg>", "<tr>", "<tbody>", "<select>", "<option>", "<optgroup>", `<form k="on"/>`}
	odd := []string{"<script v=$>", "</script>", "<textarea>", "</TEXTAREA>", "<title/>", "<!--", "-->", "<?", "<!",
		"<div", "</div", " x=", " =", `<a t="`, `<a t = '`, `<a t="1">`, "\"", "'", ">", "/", "<", "</", " ", "text of more than thirty-two bytes"}
	testenv.CheckProperty(t, func(t *rapid.T) {
		for _, pieces := range [][]string{tags, tags, tags, append(odd, tags[:5]...)} {
			var page strings.Builder
			for i, piece := range rapid.SliceOfN(rapid.SampledFrom(pieces), 5, 30).Draw(t, "page") {
				page.WriteString(strings.ReplaceAll(piece, "$", fmt.Sprint(i)))
			}
			assertSeekEqualsTree(t, page.String())
		}
	})
}

func FuzzSeek(f *testing.F) {
	f.Add(`<a title="<input v=1>"><!-- <input v=2> --><script>"<input v=3>"</script><div><form k=on></div><input v=4><svg><title/><form k=on><input v='5'>`)
	f.Fuzz(func(t *testing.T, page string) { assertSeekEqualsTree(t, page) })
}

package validation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/testenv"
)

// mutate replaces, deletes or inserts up to three fragments.
func mutate(t *rapid.T, fragments, alternatives []string) string {
	fragments = append([]string{}, fragments...)
	for range rapid.IntRange(0, 3).Draw(t, "mutation count") {
		index := rapid.IntRange(0, len(fragments)-1).Draw(t, "index")
		alternative := rapid.SampledFrom(alternatives).Draw(t, "alternative")
		fragments[index] = rapid.SampledFrom([]string{alternative, alternative, "", fragments[index] + alternative}).Draw(t, "replacement")
	}
	return strings.Join(fragments, "")
}

// expectSameResult compares each way of validating a body with the full check of its tree.
func expectSameResult(t interface{ Fatalf(string, ...any) }, recorded, live string) {
	const request = `POST /x {"note":"Ring the bell","count":2} => 200 `
	f := compileFlow([]string{request + recorded}, nil)
	check, state := f.checks[0], &State{}
	response := f.send(0, request+recorded, state)
	response.Body = []byte(live)
	if check.walker == nil || strings.TrimSpace(live) == "" {
		return
	}
	full := check.validateTree(f.ctx, response, state)
	if actual := check.validateBody(f.ctx, response, state); (actual == nil) != (full == nil) {
		t.Fatalf("recorded %s\nlive %s\nshortcut: %v\nfull check: %v", recorded, live, actual, full)
	}
	if check.page != nil {
		if complete := check.checkPageStructure(response.Body); complete != nil && check.isStructureValidBySeek(f.ctx, response, response.Body, state) {
			t.Fatalf("recorded %s\nlive %s\nthe seek accepts it\ncomplete pass: %v", recorded, live, complete)
		}
		return
	}
	// Each data shortcut must also accept every valid body, or it would only be slower.
	for _, disable := range []func(){func() { check.data.template = nil }, func() { check.data.layout = nil }, func() {}} {
		if actual := check.isDataValid(response.Body, state); actual != (full == nil) && f.ctx.SelectCodec(response) == check.codec {
			t.Fatalf("recorded %s\nlive %s\ntemplate %v, layout %v: %v\nfull check: %v", recorded, live, check.data.template != nil, check.data.layout != nil, actual, full)
		}
		disable()
	}
}

var jsonScalars = []string{`0`, `5`, `"1.50"`, `"PAID "`, `-9`, `2`, `37.5`, `1e3`, `01`, `true`, `false`, `null`, `""`, `" "`, `"\u0020"`, `"PAID"`, `"OPEN"`, `"Ring the bell"`, `"Ring\u0020the bell"`, `"a\"b"`, `[]`, `{}`}

// drawJSON returns the fragments of a document, so that each scalar and key can be replaced.
func drawJSON(t *rapid.T, depth int) []string {
	kind := rapid.IntRange(0, 3).Draw(t, "kind")
	if depth == 3 || depth > 0 && kind >= 2 {
		return []string{rapid.SampledFrom(jsonScalars).Filter(func(text string) bool { return text != "01" }).Draw(t, "scalar")}
	}
	if kind == 0 {
		row, fragments := drawJSON(t, depth+1), []string{"["}
		for range rapid.IntRange(0, 3).Draw(t, "row count") {
			fragments = append(append(fragments, row...), ",")
		}
		return append(append(fragments, drawJSON(t, depth+1)...), "]")
	}
	fragments := []string{"{"}
	for _, key := range rapid.SliceOfN(rapid.SampledFrom([]string{"id", "note", "count", "state", "error", "item", "17"}), 1, 4).Draw(t, "keys") {
		fragments = append(append(append(fragments, `"`+key+`": `), drawJSON(t, depth+1)...), ", ")
	}
	fragments[len(fragments)-1] = "}"
	return fragments
}

func TestJSONShortcutsEqualTheFullCheck(t *testing.T) {
	testenv.CheckProperty(t, func(t *rapid.T) {
		fragments := drawJSON(t, 0)
		for range 20 {
			expectSameResult(t, strings.Join(fragments, ""), mutate(t, fragments, append([]string{`"error": `, `"note": `, "\n", `"new": 1, `, `"new" : [{"error": 1e-2}], `, `"\u006eote": `}, jsonScalars...)))
		}
	})
}

func TestCapturesEqualExtraction(t *testing.T) {
	paths := []string{"response/body/id", "response/body/note", "response/body/state/count", "response/body/item[2]", "response/body/item", "response/body/state >> regex('[A-Z].')"}
	capturedCount := 0
	testenv.CheckProperty(t, func(t *rapid.T) {
		fragments := drawJSON(t, 0)
		exchange := "GET /x => 200 " + strings.Join(fragments, "")
		f, state := compileFlow([]string{exchange}, func(int) Options { return Options{Captures: paths} }), &State{}
		for range 20 {
			live := f.send(0, exchange, state)
			live.Body = []byte(mutate(t, fragments, append([]string{`"id": `, `"note": `, `"id": 7, `}, jsonScalars...)))
			f.checks[0].Validate(f.ctx, live, state)
			for i, actual := range state.GetCaptures() {
				if actual == nil {
					continue
				}
				capturedCount++
				if expected, exists := lang.MustParsePath(paths[i]).First(lang.NewSubject(f.ctx, live)); !exists || string(actual) != expected {
					t.Fatalf("recorded %s\nlive %s\ncaptured %q at %s, expected %q", exchange, live.Body, actual, paths[i], expected)
				}
			}
		}
	})
	if capturedCount == 0 {
		t.Error("no value was captured")
	}
}

func TestPageCapturesEqualExtraction(t *testing.T) {
	paths := []string{"input/@v", "form[@id='pay']//input/@v", "span[@id='ref']", "script >> script/string[@after='key']", "a/@href >> regex('^/next.*') >> url/query/page", "div >> regex('\\d$')"}
	for i := range paths {
		paths[i] = "response/body//" + paths[i]
	}
	parts := []string{
		`<input v=$>`, `<form id=pay>`, `<form id="p&#97;y">`, `</form>`, `<span id='ref'>$`, `</span>`, `<script>key = "$"</script>`, `<script>`, `</script>`, `<a href="/next?page=$">`,
		`<a href="/other?page=$">`, `<div>$`, `<div hidden>`, `</div>`, `<p role=alert>`, `<template>`, `</template>`, `<!--`, `-->`, `text`,
	}
	capturedCounts := make([]int, len(paths))
	testenv.CheckProperty(t, func(t *rapid.T) {
		fragments := append([]string{`<!doctype html>`}, rapid.SliceOfN(rapid.SampledFrom(parts), 3, 20).Draw(t, "page")...)
		exchange := "GET /x => 200 " + strings.Join(fragments, "")
		f, state := compileFlow([]string{exchange}, func(int) Options { return Options{Captures: paths} }), &State{}
		for range 10 {
			live, page := f.send(0, exchange, state), mutate(t, fragments, parts)
			for number := 1; strings.Contains(page, "$"); number++ {
				page = strings.Replace(page, "$", fmt.Sprint(number), 1)
			}
			live.Body = []byte(page)
			f.checks[0].Validate(f.ctx, live, state)
			tree := *live
			tree.Decoded, _ = f.ctx.Decode(live)
			for i, actual := range state.GetCaptures() {
				if actual == nil {
					continue
				}
				capturedCounts[i]++
				if expected, _ := lang.MustParsePath(paths[i]).First(lang.NewSubject(f.ctx, &tree)); string(actual) != expected {
					t.Fatalf("live %s\ncaptured %q at %s, expected %q", page, actual, paths[i], expected)
				}
			}
		}
	})
	if index := slices.Index(capturedCounts, 0); index >= 0 {
		t.Errorf("no value was captured at %s", paths[index])
	}
}

func TestXMLCapturesEqualExtraction(t *testing.T) {
	const exchange = `GET /x => 200 <?xml version="1.0"?><s:r xmlns:s="urn:a"><key kind="a1">k1</key></s:r>`
	f, state := compileFlow([]string{exchange}, func(int) Options {
		return Options{Captures: []string{"response/body/*[name()='s:r']/key", "response/body/*[name()='s:r']/key/@kind"}}
	}), &State{}
	for body, expected := range map[string]string{
		`<s:r xmlns:s="urn:a"><key kind="a&amp;2"> k<!-- c -->2</key><key kind="a3">k3</key></s:r>`: `[" k2" "a&2"]`,
		`<t:r xmlns:t="urn:a"><key kind="a2">k2</key></t:r>`:                                        `["" ""]`,
	} {
		live := f.send(0, exchange, state)
		live.Body = []byte(body)
		if mismatch := f.checks[0].Validate(f.ctx, live, state); mismatch != nil || fmt.Sprintf("%q", state.GetCaptures()) != expected {
			t.Errorf("%s: captured %q with mismatch %v, expected %s", body, state.GetCaptures(), mismatch, expected)
		}
	}
}

func TestXMLShortcutEqualsTheFullCheck(t *testing.T) {
	fragments := []string{`<?xml version="1.0"?><r>`, `<rc>`, `0`, `</rc>`, `<note lang="en">`, `Ring the bell`, `</note>`, `<row><sum>1.50</sum></row>`, `<row><sum>2.50</sum></row>`, `<e/>`, `</r>`}
	alternatives := []string{` `, `-9`, `<![CDATA[0]]>`, `&#48;`, `<!-- c -->`, `<note>`, `<row/>`, `<e>No funds left</e>`, `<error>x</error>`, `<row><sum>NaN</sum></row>`, "\n  "}
	testenv.CheckProperty(t, func(t *rapid.T) {
		for range 20 {
			expectSameResult(t, strings.Join(fragments, ""), mutate(t, fragments, alternatives))
		}
	})
}

func TestPageShortcutsEqualTheFullCheck(t *testing.T) {
	parts := []string{
		`<html><head>`, `<title>Orders</title>`, `<title>Login</title>`, `<body>`, `<nav id=top>Home</nav>`, `<main>`, `<h1>Orders</h1>`, `<p class=flash role=status>Saved your order</p>`,
		`<table><tr><td>Ring the bell<tr><td>2</table>`, `<a title="Ring the bell">x</a>`, `Ring&#32;the bell`, `<form id=pay>`, `<input type=password>`, `<input TYPE = 'password'>`,
		`<li>`, `</li>`, `<p role="alert">`, `<p role = "alert">`, `<div ROLE=alert class=bad>Declined</div>`, `<input aria-invalid="true">`, `<div hidden>`, `</div>`, `<script>`, `</script>`, `<!--`, `-->`, `Some text`, `</html>`,
		`<template>`, `</template>`, `<noscript>`, `<svg>`, `</svg>`, `<div role="alert"/>`, `<a t='`, `<div class=modal hidden><input type=password></div>`,
		`<select name=size><option>S<option>M</select>`, `<select name=size> </select>`, `<footer class=end><hr id=rule><address>x</address></footer>`,
	}
	testenv.CheckProperty(t, func(t *rapid.T) {
		fragments := append([]string{`<!doctype html>`}, rapid.SliceOfN(rapid.SampledFrom(parts), 3, 12).Draw(t, "page")...)
		for range 20 {
			expectSameResult(t, strings.Join(fragments, ""), mutate(t, fragments, parts))
		}
	})
}

func FuzzLayout(f *testing.F) {
	const recorded = `{"ok":true,"error":null,"rows":[{"note":"Ring the bell","count":2,"tags":["a"]},{"note":"b","count":1.5,"tags":[]}],"pair":["a",1]}`
	f.Add(recorded)
	f.Fuzz(func(t *testing.T, live string) { expectSameResult(t, recorded, live) })
}

// renderOrders returns a list whose rows depend on seed, as JSON or as a page.
func renderOrders(seed uint64, size int, isPage bool) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var rows []string
	for length := 0; length < size; length += len(rows[len(rows)-1]) {
		format := `{"id":%d,"reference":"SO-%08X","createdAt":"2027-01-%02dT10:00:00Z","customer":{"name":"Blue widget company"},"total":%d.25}`
		if isPage {
			format = `<tr class="row" data-id="%d"><td class="cell"><a href="/orders">SO-%08X</a></td><td class="cell"><time>2027-01-%02d</time></td><td class="cell">%d.25</td></tr>`
		}
		rows = append(rows, fmt.Sprintf(format, random.IntN(1e6), random.Uint32(), 1+random.IntN(28), random.IntN(900)))
	}
	if isPage {
		return `<html><title>Orders</title><body><nav id=top>Home</nav><main><h1>Orders</h1><table>` + strings.Join(rows, "") + `</table><form id=pay></form></main></html>`
	}
	return `{"orders":[` + strings.Join(rows, ",") + `]}`
}

func prepareChangingList(size int, isPage bool) (*flow, *codecs.Entity) {
	_, live := parseExchange("GET /orders => 200 " + renderOrders(2, size, isPage))
	return compileFlow([]string{"GET /orders => 200 " + renderOrders(1, size, isPage)}, nil), live
}

func TestChangingRowsPassWithoutATree(t *testing.T) {
	for _, isPage := range []bool{false, true} {
		f, live := prepareChangingList(20_000, isPage)
		if !f.checks[0].isStreamValid(f.ctx, live, &State{}) {
			t.Errorf("page %v: the streaming pass did not accept other rows", isPage)
		}
	}
}

func BenchmarkValidateChangingRows(b *testing.B) {
	for name, isPage := range map[string]bool{"JSON": false, "HTML": true} {
		b.Run(name, func(b *testing.B) {
			f, live := prepareChangingList(60_000, isPage)
			state := &State{}
			b.SetBytes(int64(len(live.Body)))
			b.ReportAllocs()
			for b.Loop() {
				f.checks[0].Validate(f.ctx, live, state)
			}
		})
	}
}

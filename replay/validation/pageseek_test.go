package validation

import (
	"fmt"
	"strings"
	"testing"
)

// renderTickets returns a page whose rows and token depend on seed. "$" in tail is the token.
func renderTickets(seed int, tail string) string {
	var page strings.Builder
	page.WriteString(`<!doctype html><html><head><title>Tickets</title></head><body><nav id=top>Home</nav><h1>Open tickets</h1><table>`)
	for row := range 100 + 30*seed {
		fmt.Fprintf(&page, `<tr><td><a href="/t/%d">It's ticket %[1]d</a><td><form action="/t/%[1]d/close"><input name=id value=%[1]d></form></tr><!-- row -->`, seed*1000+row)
	}
	return page.String() + `</table>` + strings.ReplaceAll(tail, "$", fmt.Sprint("token", seed)) + `</body></html>`
}

func TestUsualPagesNeedOnlyASeek(t *testing.T) {
	const form, formPath = `<form action="/next"><input name="csrf" value="$"></form>`, "form[contains(@action,'/next')]//input[@name='csrf']/@value"
	for name, c := range map[string]struct{ tail, path string }{
		"form":               {form, formPath},
		"footer":             {form + `<footer><div id=about><h2>About</h2></div><div id=help></div><p class=legal>Terms</p><hr id=rule><address>Here</address></footer>`, formPath},
		"recorded alert":     {form + `<p role="alert">Maintenance tonight</p>`, formPath},
		"hidden login":       {form + `<div class="modal" hidden><div><input type="password"><p role="alert">Try again</p></div></div>`, formPath},
		"noscript":           {form + `<noscript><p role="alert">Enable scripts</p></noscript>`, formPath},
		"select":             {form + `<select name="state"><option>Open<option>Closed</select>`, formPath},
		"variable message":   {form + `<p role="status">Saved $ as a draft</p>`, formPath},
		"second script":      {`<script>init()</script><script>config = {csrf: "$"}</script>`, "script >> script/string[@after='csrf']"},
		"text":               {`<span id="reference">$</span>`, "span[@id='reference']"},
		"parameter of a URL": {`<a href="/list?cursor=$">Next</a>`, "a/@href >> regex('^/list.*') >> url/query/cursor"},
	} {
		t.Run(name, func(t *testing.T) {
			const request = "POST /tickets => 200 "
			f := compileFlow([]string{request + renderTickets(1, c.tail)}, func(int) Options { return Options{Captures: []string{"response/body//" + c.path}} })
			check, state := f.checks[0], &State{}
			live := f.send(0, request+renderTickets(2, c.tail), state)
			state.resetCaptures(1)
			if !check.isStructureValidBySeek(f.ctx, live, live.Body, state) {
				t.Error("the page needs a complete pass")
			}
			if actual := string(state.GetCaptures()[0]); actual != "token2" {
				t.Errorf("captured %q, expected token2", actual)
			}
			if !check.isStreamValid(f.ctx, live, state) {
				t.Error("the page needs a tree")
			}
		})
	}
}

func TestFindingsAfterTheRowsFailThePage(t *testing.T) {
	const request, saved, list = "POST /tickets => 200 ", `<p role="status">Ticket #1234567 saved</p>`, `<ul id="teams"><li>Red<li>Blue</ul>`
	f := compileFlow([]string{request + renderTickets(1, saved+list)}, nil)
	for tail, expected := range map[string]string{
		`<p role="status">Ticket #7654321 saved</p>` + list:                                 "",
		saved + list + `<p role="alert">Not saved</p>`:                                      "the page shows a new alert",
		saved + list + `<main class="overflow-hidden"><p role="alert">Not saved</p></main>`: "the page shows a new alert",
		saved + list + `<main class="is-hidden"><p role="alert">Not saved</p></main>`:       "",
		saved + list + `<main class="hide-empty-rows"><p role="alert">Not saved</p></main>`: "the page shows a new alert",
		saved + list + `<body hidden><p role="alert">Not saved</p>`:                         "the page shows a new alert",
		saved + list + `<template><p role="alert">Not saved</p></template>`:                 "",
		saved + list + `<input name=title aria-invalid = 'true'>`:                           "the page marks a field as invalid",
		saved + `<ul id="teams"> </ul>`:                                                     "a list is empty",
		`<p role="status">No permission</p><a href="/saved">Ticket list</a>` + list:         "the page reports another result",
	} {
		actual := ""
		if mismatch := f.replay([]string{request + renderTickets(2, tail)}, &State{}); mismatch != nil {
			actual = mismatch.What
		}
		if actual != expected {
			t.Errorf("%s: got %q, expected %q", tail, actual, expected)
		}
	}
}

func TestEscapedEchoNeedsNoTree(t *testing.T) {
	const recorded = `POST /notes {"note":"Ring Bo's bell & wait"} => 200 <html><body><p>Ring Bo&#39;s bell &amp; wait</p></body></html>`
	f := compileFlow([]string{recorded}, nil)
	for text, isEcho := range map[string]bool{"Call Zo&euml;&#x27;s office &amp; wait": true, "Call Zoë's office & wait": true, "Call Bo&#39;s office &amp; wait": false} {
		state := &State{}
		live := f.send(0, `POST /notes {"note":"Call Zoë's office & wait"} => 200 <html><body><p>`+text+`</p></body></html>`, state)
		if actual := f.checks[0].page.echoes[0].isInSource(live.Body, state); actual != isEcho {
			t.Errorf("isInSource is %v for %s, expected %v", actual, text, isEcho)
		}
	}
}

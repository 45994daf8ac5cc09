package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// The pages of this file are in styles that need more escaping and annotation than a
// pageGenerator's own.

var localizedWords = append(strings.Fields("café Müller größe naïve Zürich año São 東京 заказ"), productWords...)

func pickWords(r *rand.Rand, count int) string {
	words := make([]string, count)
	for i := range words {
		words[i] = localizedWords[r.IntN(len(localizedWords))]
	}
	return strings.Join(words, " ")
}

// renderRowPool returns rows for appendRows.
func renderRowPool(renderRow func(r *rand.Rand, id int, date string) string) []string {
	r, rows := rand.New(rand.NewPCG(2, 0)), make([]string, 20_000)
	for i := range rows {
		rows[i] = renderRow(r, 100_000+r.IntN(900_000), time.Unix(1_790_000_000+r.Int64N(30_000_000), 0).UTC().Format(time.DateOnly))
	}
	return rows
}

// newTemplatePageRenderer returns a renderer of HTML as server-side templates produce it: with
// comments, forms, icons, character references and boolean attributes in every row.
func newTemplatePageRenderer(g *pageGenerator, size int) func() []byte {
	rows := renderRowPool(func(r *rand.Rand, id int, date string) string {
		return fmt.Sprintf(`
  <!-- ticket %d -->
  <div class="card" data-id='%[1]d'>
    <img src="/avatars/%d.png" alt="" loading="lazy" />
    <h3><a href="/tickets/%[1]d?tab=notes&amp;page=1" title="%[3]s">%[3]s</a></h3>
    <p>It&#39;s %s &mdash; &quot;%s&quot;<br>%s&nbsp;&middot; <time>%s</time></p>
    <form method="post" action="/tickets/%[1]d/close"><input type="checkbox" name="notify" checked>
      <button onclick="return confirm('Close?')"><svg viewBox="0 0 16 16"><use href="#close"/></svg> Close</button></form>
  </div>`, id, r.IntN(5000), pickWords(r, 3), pickWords(r, 6), pickWords(r, 2), pickWords(r, 4), date)
	})
	return func() []byte {
		page := append(make([]byte, 0, size+size/4), "<!DOCTYPE html>\n<html><head><title>Tickets</title></head>\n<body><main>"...)
		return append(g.appendRows(page, rows, "", size), "\n</main></body></html>\n"...)
	}
}

// newEscapedListRenderer returns a renderer of JSON as Python's json.dumps produces it: with a
// space after each separator, and \u escapes.
func newEscapedListRenderer(g *pageGenerator, size int) func() []byte {
	rows := renderRowPool(func(r *rand.Rand, id int, date string) string {
		return fmt.Sprintf(`{"id": %d, "title": %s, "owner": {"id": %d, "name": %s}, "tags": [%q], "note": %s, "created": %q, "due": null, "done": %t}`,
			id, quoteASCII(pickWords(r, 4)), r.IntN(5000), quoteASCII(pickWords(r, 2)), orderStates[id%len(orderStates)],
			[]string{`""`, `null`, quoteASCII(pickWords(r, 3) + "\n\"" + pickWords(r, 1) + `"`)}[r.IntN(3)], date, id%2 == 0)
	})
	return func() []byte {
		return append(g.appendRows(append(make([]byte, 0, size+size/4), `{"results": [`...), rows, ", ", size), `], "next": null}`...)
	}
}

// quoteASCII returns a JSON string for text, which has no character above U+FFFF.
func quoteASCII(text string) string { return fmt.Sprintf("%+q", text) }

// convertToLatin1 gives some words of an ASCII page an accent, in ISO-8859-1.
func convertToLatin1(page []byte) []byte {
	page = bytes.Replace(page, []byte(`<meta charset="utf-8">`), nil, 1)
	return bytes.ReplaceAll(page, []byte("et "), []byte("\xe9t "))
}

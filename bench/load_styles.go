package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	fixture "github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

// A responseStyle is a case whose token is elsewhere, or whose content is written otherwise, than in
// the cases with rows.
type responseStyle struct {
	name, title, contentType string
	render                   func(token string) []byte
	// k6Pattern is a regular expression whose first group is the token.
	k6Pattern string
}

const (
	htmlType   = "text/html; charset=utf-8"
	latin1Type = "text/html; charset=ISO-8859-1"
	jsonType   = "application/json"
	// selectedLabel identifies the row whose id is the token.
	selectedLabel = "Blue widget order"
)

func listResponseStyles(pages *pageGenerator) []responseStyle {
	renderTemplatePage, renderEscapedList := newTemplatePageRenderer(pages, htmlRowsSize), newEscapedListRenderer(pages, jsonRowsSize)
	footer := "<footer>"
	for _, word := range productWords[:12] {
		footer += fmt.Sprintf(`<section id="%s"><h4><a href="/help/%[1]s">%[1]s</a></h4></section>`, word)
	}
	return []responseStyle{
		{"html-template", "60 kB of HTML with forms and icons in its rows, and then an alert, a footer and a script with the token", htmlType, func(token string) []byte {
			tail := `</main><p role="alert">Maintenance tonight</p>` + footer + `</footer><script>window.config = {cursor: "` + token + `"};</script>`
			return bytes.Replace(renderTemplatePage(), []byte("</main>"), []byte(tail), 1)
		}, `cursor: "(\w+)"`},
		{"json-escaped", "20 kB of JSON with spaces and escapes, and the token in a URL", jsonType, func(token string) []byte {
			return bytes.Replace(renderEscapedList(), []byte(`"next": null`), []byte(`"next": "\/list?cursor=`+token+`"`), 1)
		}, `cursor=(\w+)`},
		{"html-latin1", "60 kB of HTML in ISO-8859-1 whose rows change", latin1Type, func(token string) []byte {
			return convertToLatin1(pages.RenderHTML(htmlRowsSize, token))
		}, `name="csrf_token" value="(\w+)"`},
		{"html-select", "60 kB of HTML in which the token is the id of one row, selected by its text", htmlType, func(token string) []byte {
			return insertRow(pages.RenderHTML(htmlRowsSize, "none"), `<tr id=`, `<tr class="order"><td><a href="/orders/`+token+`">`+selectedLabel+"</a></td></tr>")
		}, `\/orders\/(\w+)">` + selectedLabel},
		{"json-select", "20 kB of JSON in which the token is the id of one row, selected by its text", jsonType, func(token string) []byte {
			return insertRow(pages.RenderJSON(jsonRowsSize, "none"), `,{"id":`, `,{"id":"`+token+`","number":"`+selectedLabel+`"}`)
		}, `"id":"(\w+)","number":"` + selectedLabel},
	}
}

// insertRow inserts row before a random occurrence of rowStart in the first half of list.
func insertRow(list []byte, rowStart, row string) []byte {
	offset := rand.IntN(len(list) / 2)
	offset += bytes.Index(list[offset:], []byte(rowStart))
	return fmt.Appendf(nil, "%s%s%s", list[:offset], row, list[offset:])
}

func (s responseStyle) buildChain(origin string) chain {
	return chain{s.name, s.title, recordChain(origin, func(_ int, sent, received string) *session.Exchange {
		return fixture.HTTP("GET /"+s.name+"?cursor="+sent, "200\nContent-Type: "+s.contentType+"\n\n"+string(s.render(received)))
	}), buildK6HTTPScript("http.get(origin + '/"+s.name+"?cursor=' + token, { tags: { name: 'list' } })", "/"+s.k6Pattern+"/.exec(r.body)[1]")}
}

package correlator_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/correlator"
	"github.com/reprise/reprise/session"
)

// buildShop returns a session of pages of about 25 KB, each with a list, and a form that is sent.
func buildShop(exchanges int) []*session.Exchange {
	r := rand.New(rand.NewPCG(1, 2))
	var fixture strings.Builder
	for n := range exchanges / 2 {
		csrf := fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64())
		fmt.Fprintf(&fixture, "GET /orders/%d\n200 ¦ ", n+1)
		addPage := func() {
			fixture.WriteString("<html><head><title>Orders</title></head><body><table id=orders>")
			for row := range 120 {
				fmt.Fprintf(&fixture, `<tr class=order><td class=number><a href="/orders/%d">Order of %c%c</a></td><td class=what>A box of blue widgets, wrapped for a birthday party</td><td>%d.99</td><td><span class=state>Shipped</span></td></tr>`,
					n+row+1, 'A'+row%26, 'a'+row/26, r.IntN(500))
			}
			fmt.Fprintf(&fixture, `</table><form action=/notes><input type=hidden name=csrf value=%s><input type=hidden name=order value=%d></form></body></html>`+"\n", csrf, n+1)
		}
		addPage()
		fmt.Fprintf(&fixture, "POST /notes ¦ csrf=%s&order=%d&text=Note+%d\n200 ¦ ", csrf, n+1, n)
		addPage()
	}
	return parseFixture(fixture.String(), "$1")
}

func TestAnalysisIsDeterministic(t *testing.T) {
	exchanges := buildShop(40)
	first := correlator.Analyze(exchanges, builtin.Binder())
	if len(first.Values) < 40 || !reflect.DeepEqual(first, correlator.Analyze(exchanges, builtin.Binder())) {
		t.Errorf("%d values, or another analysis the second time", len(first.Values))
	}
}

// buildCatalogue returns a session that fetches one long list, then each row, and then sends all their ids.
func buildCatalogue(rows int) []*session.Exchange {
	var list, visits, ids []string
	for n := 1; n <= rows; n++ {
		row := fmt.Sprintf(`{"id":%d,"name":"Widget %c%c%c","price":%d.5,"tags":["blue"]}`, n, 'A'+n%26, 'a'+n/26%26, 'a'+n/676, n%90)
		list, ids = append(list, row), append(ids, fmt.Sprint(n))
		visits = append(visits, fmt.Sprintf("GET /products/%d\n200 ¦ %s\n", n, row))
	}
	return parseFixture("GET /products\n200 ¦ ["+strings.Join(list, ",")+"]\n"+strings.Join(visits, "")+
		`POST /export ¦ {"productIds":[`+strings.Join(ids, ",")+"]}\n204", "")
}

// buildLinkPage returns a session that fetches one page with many links, and follows each.
func buildLinkPage(rows int) []*session.Exchange {
	var page, visits strings.Builder
	for n := 1; n <= rows; n++ {
		fmt.Fprintf(&page, `<tr><td>Widget %c%c%c<td><a href="/products/%d">Show</a>`, 'A'+n%26, 'a'+n/26%26, 'a'+n/676, n)
		fmt.Fprintf(&visits, "GET /products/%d\n204\n", n)
	}
	return parseFixture("GET /\n200 ¦ <table id=all>"+page.String()+"</table>\n"+visits.String(), "")
}

// buildChat returns one conversation, in which each message is posted, pushed and edited.
func buildChat(messages int) []*session.Exchange {
	r := rand.New(rand.NewPCG(3, 4))
	var fixture strings.Builder
	fixture.WriteString("GET /socket\n101\n")
	for n := 1; n <= messages/4; n++ {
		key := fmt.Sprintf("%016x", r.Uint64())
		fmt.Fprintf(&fixture, `> {"op":"post","room":1,"text":"Hello %[1]d"}
			< {"op":"posted","id":%[1]d,"key":"%[2]s","room":1}
			< {"op":"presence","room":1,"users":[{"id":1,"name":"Ann"},{"id":2,"name":"Bo"}]}
			> {"op":"edit","id":%[1]d,"key":"%[2]s","room":1}
		`, n, key)
	}
	return parseFixture(fixture.String(), "")
}

// BenchmarkAnalyze runs each kind of session at two sizes, to show that time grows in proportion.
func BenchmarkAnalyze(b *testing.B) {
	for _, c := range []struct {
		name string
		make func(int) []*session.Exchange
		size int
	}{{"pages", buildShop, 2000}, {"list", buildCatalogue, 1000}, {"links", buildLinkPage, 1000}, {"messages", buildChat, 4000}} {
		for _, n := range []int{c.size, 10 * c.size} {
			b.Run(fmt.Sprint(c.name, "/", n), func(b *testing.B) {
				exchanges := c.make(n)
				var size int64
				for _, x := range exchanges {
					size += x.Response.Body.Size
					for _, m := range x.Messages {
						size += m.Body.Size
					}
				}
				b.SetBytes(size)
				for b.Loop() {
					correlator.Analyze(exchanges, builtin.Binder())
				}
				b.ReportMetric(float64(size)/1e6, "MB")
			})
		}
	}
}

// BenchmarkSelectRow finds one row by its text in a list of 200, as each response of a load test may need.
func BenchmarkSelectRow(b *testing.B) {
	for _, c := range []struct{ contentType, list, row, rows, key, from string }{
		{"application/json", `{"orders":[%s{}]}`, `{"id":%d,"number":"PO-%[1]d","customer":{"id":7,"login":"client7"},"lines":[{"title":"oak lid","quantity":2}],"total":1.5},`,
			"response/body/orders/item", "number", "id"},
		{"text/html", `<html><body><table>%s</table></html>`, `<tr class="order"><td><a href="/orders/%d">PO-%[1]d</a></td><td><a href="/customers/7">client7</a></td><td><ul><li><span>2</span> oak lid</li></ul></td><td class="amount">1.50</td></tr>`,
			"response/body//tr", "td[1]/a", "td[1]/a/@href >> link"},
	} {
		b.Run(c.contentType, func(b *testing.B) {
			var rows []byte
			for i := range 200 {
				rows = fmt.Appendf(rows, c.row, 1000+i)
			}
			ctx := binder.NewContext()
			live := &codecs.Entity{Kind: session.HTTP, From: session.Server, Status: 200, Header: session.Header{{Name: "Content-Type", Value: c.contentType}}, Body: fmt.Appendf(nil, c.list, rows)}
			matcher, err := correlator.CompileRowMatcher(ctx, nil, []*correlator.RowSelector{{Rows: c.rows, Where: []correlator.RowKey{{Path: c.key}}, From: c.from}})
			if err != nil {
				b.Fatal(err)
			}
			b.SetBytes(int64(len(live.Body)))
			b.ReportAllocs()
			for b.Loop() {
				if match := matcher.Read(ctx, live).Select(0, correlator.RowQuery{Keys: []string{"PO-1150"}}); match.Alignment != correlator.Matched {
					b.Fatal(match)
				}
			}
		})
	}
}

package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"
)

// A pageGenerator renders order lists whose row count, text, ids and dates differ in every
// response. It samples pre-rendered rows, so that the origin is not the bottleneck. It is
// safe for concurrent use.
type pageGenerator struct {
	navigation         string
	htmlRows, jsonRows []string

	mu     sync.Mutex
	random *rand.Rand
}

var (
	productWords = strings.Fields(`acorn amber apron aspen awning barrel beacon birch bobbin boiler bronze bucket burner
		candle carbon cedar chisel cobalt collar compass cork cradle dowel easel elbow felt flange flask funnel gasket
		granite grate griddle hatch helmet hose ingot ivory jigsaw joist kiln latch lever mallet maple mesh mortar needle
		nickel paddle pewter pine piston plank quartz quilt rivet saddle satin shovel sieve slate spindle spruce stool
		tarp teak thimble tongs trowel turbine varnish vise wicker willow winch yarn`)
	orderStates = []string{"open", "picked", "shipped", "delivered", "billed"}
)

func newPageGenerator(seed uint64) *pageGenerator {
	const rowPoolSize = 20_000
	g := &pageGenerator{random: rand.New(rand.NewPCG(seed, 0))}
	for section := range 8 {
		g.navigation += fmt.Sprintf("\n  <li class=\"nav-item dropdown\"><a class=\"nav-link\" href=\"/shop/%s\">%[1]s</a>\n    <ul class=\"dropdown-menu\">", productWords[section])
		for _, word := range productWords[8*section+8 : 8*section+14] {
			g.navigation += fmt.Sprintf(`<li><a class="dropdown-item" href="/shop/%s/%s">%[2]s</a></li>`, productWords[section], word)
		}
		g.navigation += "</ul></li>"
	}
	for range rowPoolSize {
		g.addRow()
	}
	return g
}

func (g *pageGenerator) addRow() {
	r := g.random
	id, number, customerID := 100_000+r.IntN(900_000), fmt.Sprintf("PO-%08X", r.Uint32()), 1000+r.IntN(99_000)
	state, total := orderStates[r.IntN(len(orderStates))], float64(r.IntN(250_000))/100
	placedAt := time.Unix(1_790_000_000+r.Int64N(30_000_000), 0).UTC().Format(time.RFC3339)
	var htmlLines, jsonLines []string
	for range 1 + r.IntN(3) {
		words := make([]string, 2+r.IntN(3))
		for i := range words {
			words[i] = productWords[r.IntN(len(productWords))]
		}
		title, quantity := strings.Join(words, " "), 1+r.IntN(9)
		htmlLines = append(htmlLines, fmt.Sprintf(`<li><span class="quantity">%d</span> &times; %s</li>`, quantity, title))
		jsonLines = append(jsonLines, fmt.Sprintf(`{"title":%q,"quantity":%d}`, title, quantity))
	}
	g.htmlRows = append(g.htmlRows, fmt.Sprintf(`
    <tr id="order-%d" class="order">
      <td><a href="/orders/%[1]d">%s</a></td>
      <td><a class="text-muted" href="/customers/%d">client%[3]d</a></td>
      <td><ul class="list-unstyled">%s</ul></td>
      <td><span class="label label-%s">%[5]s</span></td>
      <td><time datetime="%s">%.10[6]s</time></td>
      <td class="amount">$%.2[7]f</td>
    </tr>`, id, number, customerID, strings.Join(htmlLines, ""), state, placedAt, total))
	g.jsonRows = append(g.jsonRows, fmt.Sprintf(
		`{"id":%d,"number":%q,"customer":{"id":%d,"login":"client%[3]d"},"lines":[%s],"state":%q,"placedAt":%q,"total":%.2f}`,
		id, number, customerID, strings.Join(jsonLines, ","), state, placedAt, total))
}

// appendRows appends random rows until dst is within 10% of size.
func (g *pageGenerator) appendRows(dst []byte, rows []string, separator string, size int) []byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	size += g.random.IntN(size/5+1) - size/10
	dst = append(dst, rows[g.random.IntN(len(rows))]...)
	for len(dst) < size {
		dst = append(append(dst, separator...), rows[g.random.IntN(len(rows))]...)
	}
	return dst
}

// RenderHTML returns a page of about size bytes, with token in a form after the rows.
func (g *pageGenerator) RenderHTML(size int, token string) []byte {
	page := fmt.Appendf(make([]byte, 0, size+size/4), `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<title>Orders</title>
<link rel="stylesheet" href="/assets/app.css">
<script>window.config = {locale: "en-US", pageSize: 50, features: ["search", "export"]};
document.addEventListener("click", (event) => { if (event.detail > 1 && event.target.form) event.preventDefault(); });</script>
</head>
<body>
<nav><ul class="navbar-nav">%s
</ul></nav>
<main>
  <h1>Orders</h1>
  <table class="table"><tbody>`, g.navigation)
	return fmt.Appendf(g.appendRows(page, g.htmlRows, "", size), `
  </tbody></table>
  <form method="post" action="/notes"><input type="hidden" name="csrf_token" value="%s"><button>Add note</button></form>
</main>
<footer><a href="/support">Support</a></footer>
</body>
</html>
`, token)
}

// RenderJSON returns a list of about size bytes, with token after the rows.
func (g *pageGenerator) RenderJSON(size int, token string) []byte {
	list := append(make([]byte, 0, size+size/4), `{"orders":[`...)
	return fmt.Appendf(g.appendRows(list, g.jsonRows, ",", size), `],"csrf_token":%q}`, token)
}

// RenderScript returns about size bytes of minified JavaScript.
func (g *pageGenerator) RenderScript(size int) []byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	pickWord := func() string { return productWords[g.random.IntN(len(productWords))] }
	var script []byte
	for len(script) < size {
		script = fmt.Appendf(script, `function %s%x(e,t){var n=e.%s||{};return n.%s>%d&&t<n.%s?r(%d)("%s-%s",n):null}`,
			pickWord()[:1], g.random.IntN(1<<16), pickWord(), pickWord(), g.random.IntN(100), pickWord(), g.random.IntN(9000), pickWord(), pickWord())
	}
	return script
}

package ui

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

// BenchmarkFirstRows is what the server does for the first screen of 100,000 exchanges.
func BenchmarkFirstRows(b *testing.B) {
	r := newTestHarness(b)
	r.generateSession("large", 100_000)
	for b.Loop() {
		r.indexes.close()
		mustCall[rows](r, "rows", rowsCall{sessionRef: sessionRef{"large"}, Limit: 150})
	}
}

// BenchmarkFirstScreen is the same as Chromium sees it, from asking for the page to its rows.
func BenchmarkFirstScreen(b *testing.B) {
	r := newTestHarness(b)
	r.generateSession("large", 100_000)
	for b.Loop() {
		r.indexes.close()
		reportMeasurements(b, runBrowserScript(b, "large.mjs", r.URL()))
	}
}

func reportMeasurements(b *testing.B, valueByUnit map[string]float64) {
	for unit, value := range valueByUnit {
		b.ReportMetric(value, unit)
	}
	b.ReportMetric(0, "ns/op")
}

// generateList returns a JSON list of rows and their ids, which depend on seed.
func generateList(seed string, rowCount int) (list string, ids []string) {
	var rows []string
	for index := range rowCount {
		id := fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, seed, index)))
		ids, rows = append(ids, id), append(rows, fmt.Sprintf(`{"id":%q,"title":"Report %d","price":12.5}`, id, index))
	}
	return "[" + strings.Join(rows, ",") + "]", ids
}

// saveBulkSession saves a session that reads idCount ids, reads a tenth of their records, and sends
// all of them in one write.
func (r testHarness) saveBulkSession(name, origin string, idCount int) sessionRef {
	list, ids := generateList(name, idCount)
	exchanges := []*session.Exchange{traffic.HTTP("GET /items", "200"+jsonHeader+list)}
	for _, id := range ids[:idCount/10] {
		exchanges = append(exchanges, traffic.HTTP("GET /item?id="+id, "200"+jsonHeader+"{}"))
	}
	write := traffic.HTTP("POST /archive"+jsonHeader+`{"ids":["`+strings.Join(ids, `","`)+`"]}`, "200"+jsonHeader+"{}")
	return r.saveSession(name, origin, append(exchanges, write)...)
}

// BenchmarkValuesView is what the server does for the Values tab of a session with 5,000 correlated ids.
func BenchmarkValuesView(b *testing.B) {
	r := newTestHarness(b)
	ref := r.saveBulkSession("bulk", traffic.Origin, 5000)
	benchmarkView := func(b *testing.B) {
		for b.Loop() {
			if view, err := r.getScenarioView(b.Context(), ref); err != nil || len(view.Variables) != 5000 {
				b.Fatalf("%d variables, errors %q and %v", len(view.Variables), view.Error, err)
			}
		}
	}
	b.Run("generated", benchmarkView)
	mustCall[noContent](r, "scenario/set", setCall{newStepRef("bulk", 1), "request/header/x-channel", "web"})
	b.Run("saved", benchmarkView)
}

// BenchmarkScreens reports the milliseconds from a click to the painted result in Chromium. The
// session has the given number of correlated ids, and a tenth as many steps and mock rules.
func BenchmarkScreens(b *testing.B) {
	for _, idCount := range []int{50, 500, 5000} {
		b.Run(fmt.Sprint(idCount), func(b *testing.B) {
			liveList, _ := generateList("live", idCount)
			origin := nettest.ServeHTTP(b, nil, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				io.WriteString(w, map[bool]string{true: liveList, false: "{}"}[r.URL.Path == "/items"])
			})
			document := "openapi: 3.0.3\ninfo: {title: Bulk, version: '1'}\npaths:\n"
			for index := range idCount / 10 {
				document += fmt.Sprintf("  /resource%d: {get: {responses: {'200': {description: OK, content: {application/json: {example: {id: %d}}}}}}}\n", index, index)
			}
			for b.Loop() {
				r := newTestHarness(b)
				r.saveBulkSession("bulk", origin, idCount)
				r.saveBulkSession("again", origin, idCount)
				os.WriteFile(r.getPath("openapi.yaml"), []byte(document), 0o600)
				reportMeasurements(b, runBrowserScript(b, "screens.mjs", r.URL(), r.getPath("openapi.yaml"), origin))
			}
		})
	}
}

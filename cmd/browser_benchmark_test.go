//go:build unix

package cmd_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
)

const inputDelayPage = `<!doctype html><input><table></table><script>
const delays = {pointerdown: [], input: []};
for (const type in delays) document.addEventListener(type, (event) => delays[type].push(performance.now() - event.timeStamp));
document.querySelector("table").innerHTML = Array.from({length: %d}, (_, i) =>
  "<tr><td>" + i + "<td>Customer " + i + "<td><a href='/orders/" + i + "'>Open</a><td><button>Edit</button>").join("");
</script>`

// BenchmarkCaptureDelay reports the median time from an input event to the page's own
// listener, with and without the capture of actions. Run it with -benchtime 15x.
func BenchmarkCaptureDelay(b *testing.B) {
	for _, rowCount := range []int{100, 2000} {
		for _, flags := range []string{"--no-actions", ""} {
			b.Run(fmt.Sprintf("rows=%d/capture=%t", rowCount, flags == ""), func(b *testing.B) {
				useEmptyDirectory(b)
				origin := nettest.ServeHTTP(b, nil, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, inputDelayPage, rowCount) })
				recordActions(b, "delay", origin, flags, func(u *tester) {
					for b.Loop() {
						u.fill("input", "abc")
						u.click("tr:nth-child(3) button")
					}
					var delays map[string][]float64
					json.Unmarshal(u.waitFor("delays"), &delays)
					var buttonDelays []float64
					for pair := range slices.Chunk(delays["pointerdown"], 2) {
						buttonDelays = append(buttonDelays, pair[1])
					}
					for unit, values := range map[string][]float64{"ms/click": buttonDelays, "ms/key": delays["input"]} {
						slices.Sort(values)
						b.ReportMetric(values[len(values)/2], unit)
					}
				})
			})
		}
	}
}

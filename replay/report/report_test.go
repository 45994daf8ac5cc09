package report

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/reprise/reprise/internal/printable"
)

const injection = `"><img src=x onerror=alert(1)></pre></title>` + "\x1b[2J\n\\"

func newSampleReport(p95 float64) *Report {
	l := Latency{Count: 100, P50: 5, P95: p95, P99: 900}
	return &Report{
		Name: injection, Load: "5 users", Origins: []string{injection}, Requests: 1234, PerSecond: 100, Millis: 2000, Failed: 1, Latency: l,
		Problems: []string{injection}, Warnings: []string{injection}, Thresholds: []Check{{Threshold: injection}},
		Steps:    []Row{{Step: 1, Name: injection, Passed: 100, Failed: 1, Latency: l}, {Step: 2, Name: "GET /"}},
		Groups:   []Row{{Name: "pay", Latency: l}, {Name: "pay"}},
		Failures: []Cause{{Cause: injection, Step: 1, Name: injection, Count: 1, Samples: []Sample{{Details: injection, Live: injection}}}},
		Timeline: []Point{{At: 1, Seconds: 1, Steps: 100, Users: 5, Latency: l}, {At: 2, Seconds: 1}},
	}
}

func renderReport(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextStaysText(t *testing.T) {
	r := newSampleReport(50)
	page, _ := html.Parse(strings.NewReader(renderReport(t, r.WriteHTML)))
	elements := map[string]int{}
	for n := range page.Descendants() {
		if n.Type == html.ElementNode {
			elements[n.Data]++
		}
	}
	if elements["img"]+elements["script"] > 0 || elements["svg"] != 4 {
		t.Errorf("the page has %v", elements)
	}
	if text := renderReport(t, r.WriteText) + renderReport(t, Compare(r, r, 0).WriteText); strings.Contains(text, "\x1b") {
		t.Errorf("the output has a terminal escape sequence: %q", text)
	}
	var suites struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
	}
	if err := xml.Unmarshal([]byte(renderReport(t, r.WriteJUnit)), &suites); err != nil || suites.Tests != 4 || suites.Failures != 3 {
		t.Errorf("JUnit: %+v, %v", suites, err)
	}
}

func TestMetrics(t *testing.T) {
	w := httptest.NewRecorder()
	Metrics(func() *Report { return newSampleReport(50) }).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	seen := map[string]bool{}
	for line := range strings.Lines(w.Body.String()) {
		series := line[:strings.LastIndex(line, " ")]
		if seen[series] || !strings.HasPrefix(line, "reprise_") && !strings.HasPrefix(line, "# ") {
			t.Errorf("bad or repeated line %q", line)
		}
		seen[series] = true
	}
	for _, line := range []string{"\nreprise_requests_total 1234\n", `reprise_transaction_seconds{transaction="pay",quantile="0.95"} 0.050000`, `step="1 \"><img`} {
		if !strings.Contains(w.Body.String(), line) {
			t.Errorf("no %q in\n%s", line, w.Body)
		}
	}
}

func TestCompare(t *testing.T) {
	before, after := newSampleReport(50), newSampleReport(80)
	if c := Compare(before, newSampleReport(54), 0.1); c.Worse+c.Better != 0 {
		t.Errorf("noise is reported as a change:\n%s", renderReport(t, c.WriteText))
	}
	after.PerSecond, after.ErrorRate, after.Steps = 150, 0.01, append([]Row{{Step: 1, Name: "GET /new"}}, after.Steps...)
	c := Compare(before, after, 0.1)
	if text := renderReport(t, c.WriteText); c.Worse != 4 || c.Better != 1 || !strings.Contains(text, "+60%") || !strings.Contains(text, "GET /new") {
		t.Error(text)
	}
	after.Load = "50 users"
	if c := Compare(before, after, 0.1); c.Better != 0 || len(c.Notes) != 1 {
		t.Errorf("throughput is compared under another load:\n%s", renderReport(t, c.WriteText))
	}
}

func TestReadFindsTheResult(t *testing.T) {
	compact, _ := json.Marshal(newSampleReport(50))
	indented, _ := json.MarshalIndent(newSampleReport(50), "", "  ")
	wide := []byte("\xff\xfe")
	for _, c := range compact {
		wide = append(wide, c, 0)
	}
	for _, text := range []string{string(indented), "\ufeff" + string(compact), string(wide), "0:01 5 users\r\n" + string(compact) + "\r\nPASSED\r\n"} {
		if r, err := Read(strings.NewReader(text)); err != nil || r.Requests != 1234 {
			t.Errorf("%.40q: %v", text, err)
		}
	}
	for _, text := range []string{"", "<html>", `{"requests":3,"steps":[]}`, string(compact[:100])} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), "--json") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestFormatNumbers(t *testing.T) {
	for actual, expected := range map[string]string{
		printable.FormatMillis(0.004): "0.004 ms", printable.FormatMillis(12.34): "12.3 ms", printable.FormatMillis(999.7): "1.00 s", printable.FormatNumber(1234567.8): "1,234,568", printable.FormatInteger(-123): "-123", printable.FormatPercent(0.005): "0.50%",
	} {
		if actual != expected {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
}

func FuzzRead(f *testing.F) {
	seed, _ := json.Marshal(newSampleReport(50))
	f.Add(seed)
	f.Add([]byte(`{"load":"x","timeline":[{"at_s":1e300,"seconds":1e-320,"steps":9},{"at_s":-1,"users":-3}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if r, err := Read(bytes.NewReader(text)); err == nil {
			renderReport(t, r.WriteHTML)
			renderReport(t, Compare(r, r, 0).WriteText)
		}
	})
}

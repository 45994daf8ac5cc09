package report

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Metrics serves the metrics of a running test in the Prometheus text format.
func Metrics(current func() *Report) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		current().writeMetrics(w)
	})
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// formatLabels formats alternating label names and values.
func formatLabels(pairs ...string) string {
	var all []string
	for i := 0; i < len(pairs); i += 2 {
		all = append(all, pairs[i]+`="`+labelEscapes.Replace(strings.ToValidUTF8(pairs[i+1], "?"))+`"`)
	}
	return "{" + strings.Join(all, ",") + "}"
}

func (r *Report) writeMetrics(w io.Writer) {
	var name string
	writeFamily := func(suffix, kind, help string) {
		name = "reprise_" + suffix
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	count := func(n int64, pairs ...string) {
		fmt.Fprintln(w, name+strings.TrimSuffix(formatLabels(pairs...), "{}"), n)
	}
	writeSummary := func(l Latency, pairs ...string) {
		for i, ms := range []float64{l.P50, l.P90, l.P95, l.P99} {
			if quantile := []string{"0.5", "0.9", "0.95", "0.99"}[i]; l.Count > 0 {
				fmt.Fprintf(w, "%s%s %.6f\n", name, formatLabels(append(pairs, "quantile", quantile)...), ms/1000)
			}
		}
		set := strings.TrimSuffix(formatLabels(pairs...), "{}")
		fmt.Fprintf(w, "%s_sum%s %.6f\n%[1]s_count%[2]s %[4]d\n", name, set, l.Mean*float64(l.Count)/1000, l.Count)
	}

	var users int
	if n := len(r.Timeline); n > 0 {
		users = r.Timeline[n-1].Users
	}
	writeFamily("users", "gauge", "Active virtual users.")
	count(int64(users))
	writeFamily("requests_total", "counter", "Requests sent.")
	count(r.Requests)
	writeFamily("messages_total", "counter", "Messages sent and awaited.")
	count(r.Messages)
	writeFamily("bytes_total", "counter", "Bytes of requests, responses and messages.")
	count(r.Sent, "direction", "sent")
	count(r.Received, "direction", "received")
	writeFamily("iterations_total", "counter", "Iterations, by outcome.")
	it := r.Iterations
	for i, n := range []int64{it.Passed, it.Failed, it.Skipped, it.Interrupted, it.Dropped} {
		count(n, "outcome", []string{"passed", "failed", "skipped", "interrupted", "dropped"}[i])
	}
	writeFamily("failures_total", "counter", "Failed steps, by cause.")
	for _, c := range r.Failures {
		count(c.Count, "step", c.Label(), "cause", c.Cause)
	}
	writeFamily("latency_seconds", "summary", "Latency of all successful steps, since the start.")
	writeSummary(r.Latency)
	for i, rows := range [][]Row{r.Steps, r.Groups, r.Scenarios} {
		kind := []string{"step", "transaction", "scenario"}[i]
		writeFamily(kind+"_seconds", "summary", "Latency of each successful "+kind+", since the start.")
		for j, key := range getUniqueLabels(rows) {
			writeSummary(rows[j].Latency, kind, key)
		}
	}
}

// getUniqueLabels appends a number to each label that an earlier row has.
func getUniqueLabels(rows []Row) []string { return numberDuplicates(rows, Row.Label) }

func numberDuplicates(rows []Row, name func(Row) string) []string {
	names, seen := make([]string, len(rows)), map[string]int{}
	for i, row := range rows {
		names[i] = name(row)
		seen[names[i]]++
		if seen[names[i]] > 1 {
			names[i] += fmt.Sprintf(" (%d)", seen[names[i]])
		}
	}
	return names
}

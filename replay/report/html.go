package report

import (
	_ "embed"
	"html/template"
	"io"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/replay"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	style string
)

var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(style) },
		"count": printable.FormatInteger, "counted": printable.FormatGroupedCount, "number": printable.FormatNumber, "millis": printable.FormatMillis, "percent": printable.FormatPercent, "span": formatDuration,
		"size": printable.Size, "join": strings.Join, "cells": Latency.formatCells, "sentence": formatSentence, "table": newTable,
		"wide":  func(n int) int64 { return int64(n) },
		"date":  func(t time.Time) string { return t.Format("2 January 2006, 15:04 MST") },
		"share": func(part, total float64) float64 { return math.Round(1000*computeRatio(part, total)) / 10 },
	}).Parse(pageSource))
})

func formatSentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

type table struct {
	Heading string
	Rows    []Row
	Slowest float64 // p95
}

func newTable(heading string, rows []Row) table {
	t := table{Heading: heading, Rows: rows}
	for _, row := range rows {
		t.Slowest = max(t.Slowest, row.Latency.P95)
	}
	return t
}

// WriteHTML writes the report as one page, which has no script and loads nothing.
func (r *Report) WriteHTML(w io.Writer) error {
	return pages().ExecuteTemplate(w, "load", struct {
		*Report
		Charts []chart
	}{r, r.buildCharts()})
}

// WriteReplayHTML writes a page of the same kind for a single replay of plan, which has just ended.
func WriteReplayHTML(w io.Writer, plan *replay.Plan, sum *replay.Summary) error {
	page := newReplayPage(sum, (&Report{Passed: sum.Passed, Interrupted: sum.Outcome == replay.Interrupted}).Outcome(), plan.Origins())
	return pages().ExecuteTemplate(w, "replay", page)
}

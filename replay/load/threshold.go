package load

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/suggest"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/replay/report"
)

// A threshold is [SCOPE:] METRIC OPERATOR LIMIT.
type threshold struct {
	text       string
	rows       []int // of its scope; nil for the entire test
	metric     metric
	percentile float64
	operator   string
	limit      float64 // milliseconds, a ratio, a rate or a count
}

type metric uint8

const (
	percentileTime metric = iota
	meanTime
	minTime
	maxTime
	errorRate
	throughput
	droppedStarts
)

var (
	thresholdPattern  = regexp.MustCompile(`^(?:(.*):)?([^:<>=]+)(<=|>=|==|<|>|=)([^:<>=]+)$`)
	percentilePattern = regexp.MustCompile(`^p\(?(\d+(?:\.\d+)?)\)?$`)
	operatorReplacer  = strings.NewReplacer("≤", "<=", "≥", ">=")
	separators        = strings.NewReplacer(" ", "", "_", "", "-", "")
	metricNames       = map[string]metric{
		"mean": meanTime, "avg": meanTime, "average": meanTime, "min": minTime, "max": maxTime,
		"errors": errorRate, "error": errorRate, "errorrate": errorRate, "failed": errorRate, "failures": errorRate,
		"rps": throughput, "throughput": throughput, "dropped": droppedStarts,
	}
)

func parseThreshold(text string, labels []rowLabel) (th threshold, err error) {
	th.text = strings.TrimSpace(text)
	parts := thresholdPattern.FindStringSubmatch(operatorReplacer.Replace(th.text))
	if parts == nil {
		return th, errors.New("expected a condition such as p95 < 300ms, errors < 1% or checkout: p99 < 2s")
	}
	scope, name := strings.TrimSpace(parts[1]), separators.Replace(strings.ToLower(parts[2]))
	if name == "median" || name == "med" {
		name = "p50"
	}
	var known bool
	if number := percentilePattern.FindStringSubmatch(name); number != nil {
		th.percentile, _ = strconv.ParseFloat(number[1], 64) // the pattern is that of a number
		known = th.percentile <= 100
	} else {
		th.metric, known = metricNames[name]
	}
	if !known {
		return th, fmt.Errorf("unknown metric %q: expected a percentile such as p95 or p99.9, mean, min, max, errors, rps or dropped", strings.TrimSpace(parts[2]))
	}
	th.operator = parts[3]
	if th.limit, err = th.metric.parseLimit(strings.TrimSpace(parts[4])); err != nil || scope == "" {
		return th, err
	}
	if th.metric == droppedStarts {
		return th, errors.New("dropped iterations are counted for the entire test only; remove the scope")
	}
	th.rows, err = findRows(scope, labels)
	return th, err
}

func (m metric) parseLimit(text string) (float64, error) {
	switch m {
	case throughput:
		return ParseRate(text)
	case errorRate, droppedStarts:
		number, inPercent := strings.CutSuffix(text, "%")
		limit, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if inPercent {
			limit /= 100
		}
		switch {
		case m == droppedStarts && (err != nil || inPercent || !(limit >= 0)):
			return 0, fmt.Errorf("invalid count %q: expected a number of iterations, as in dropped == 0", text)
		case m == errorRate && (err != nil || !(limit >= 0) || limit > 1 || limit == 1 && !inPercent):
			return 0, fmt.Errorf("invalid ratio %q: expected a value such as 1%% or 0.01", text)
		}
		return limit, nil
	}
	d, err := yamlconf.ParseDuration(text)
	return float64(d) / float64(time.Millisecond), err
}

// findRows returns the groups with that name, or else the steps, or else the scenarios.
func findRows(name string, labels []rowLabel) (rows []int, err error) {
	names := []string{"iteration"}
	for _, kind := range []measurementKind{kindGroup, kindRequest, kindIteration} {
		for i, l := range labels {
			if l.kind != kind {
				continue
			}
			names = append(names, l.Name)
			all := []string{l.Name, l.Label()}
			if kind == kindIteration {
				all = append(all, "iteration", "iterations")
			}
			if slices.ContainsFunc(all, func(own string) bool { return strings.EqualFold(own, name) }) {
				rows = append(rows, i)
			}
		}
		if len(rows) > 0 {
			return rows, nil
		}
	}
	if nearest := suggest.Nearest(name, slices.Values(names)); nearest != "" {
		return nil, fmt.Errorf("no transaction, step or scenario is named %q; did you mean %q?", name, nearest)
	}
	return nil, fmt.Errorf("no transaction, step or scenario is named %q; reprise script shows their names", name)
}

// evaluate compares the metrics behind r with the limit. A threshold without measurements fails.
func (th threshold) evaluate(all *metrics, r *report.Report) report.Check {
	times, finished, failed, perSecond := &all.All, r.Iterations.Finished(), r.Iterations.Failed, r.PerSecond
	if th.rows != nil {
		var scope rowMetrics
		for _, i := range th.rows {
			scope.merge(&all.Rows[i])
		}
		times, failed = &scope.Passed, scope.Failed.count()
		finished = times.count() + failed
		perSecond = all.getRate(finished)
	}
	value, format := 0.0, printable.FormatMillis
	switch {
	case th.metric == droppedStarts:
		value, format = float64(r.Iterations.Dropped), printable.FormatNumber
	case th.metric == throughput:
		value, format = perSecond, printable.FormatNumber
	case th.metric == errorRate && finished > 0:
		value, format = float64(failed)/float64(finished), printable.FormatPercent
	case th.metric == errorRate || times.count() == 0:
		return report.Check{Threshold: th.text, Measured: "nothing to measure"}
	case th.metric == percentileTime:
		value = times.getPercentile(th.percentile)
	default:
		l := times.summarize()
		value = [...]float64{meanTime: l.Mean, minTime: l.Min, maxTime: l.Max}[th.metric]
	}
	sign := [...]string{"<", "=", ">"}[cmp.Compare(value, th.limit)+1]
	return report.Check{Threshold: th.text, Measured: format(value), Passed: strings.Contains(th.operator, sign)}
}

// covers reports whether this threshold decides about the failures of a step.
func (th threshold) covers(row int, step rowLabel) bool {
	return th.metric == errorRate && (th.rows == nil ||
		slices.ContainsFunc(th.rows, func(i int) bool { return i == row || i == step.group || i == step.owner }))
}

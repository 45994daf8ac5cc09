package cmd

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/replay/load"
	"github.com/reprise/reprise/replay/report"
)

// A progressDisplay shows a load test as one updating line on a terminal, or as periodic lines in a log.
type progressDisplay struct {
	out          io.Writer
	terminal     int // the file descriptor, or -1
	warningCount int
	next         time.Duration
}

func newProgressDisplay(out io.Writer) *progressDisplay {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("CI") == "" && os.Getenv("TERM") != "dumb" {
		return &progressDisplay{out: out, terminal: int(file.Fd())}
	}
	return &progressDisplay{out: out, terminal: -1}
}

func (p *progressDisplay) show(s load.Snapshot) {
	if s.Recent.Seconds < 0.5 {
		return // the final partial interval
	}
	p.clear()
	for ; p.warningCount < len(s.Warnings); p.warningCount++ {
		fmt.Fprintln(p.out, "Warning:", printable.Line(s.Warnings[p.warningCount]))
	}
	p95 := "-"
	if s.Recent.Latency.Count > 0 {
		p95 = printable.FormatMillis(s.Recent.Latency.P95)
	}
	line := fmt.Sprintf("%s %3.0f%%  %s  %s/s  p95 %s  %s passed, %s failed", printable.FormatElapsed(s.Elapsed), 100*s.Done,
		printable.FormatGroupedCount(int64(s.Recent.Users), "user"), printable.FormatNumber(s.Recent.PerSecond()), p95, printable.FormatInteger(s.Iterations.Passed), printable.FormatInteger(s.Iterations.Failed))
	if s.Iterations.Dropped > 0 {
		line += ", " + printable.FormatInteger(s.Iterations.Dropped) + " dropped"
	}
	if s.Finishing {
		line += "  finishing"
	}
	if p.terminal < 0 {
		if s.Elapsed >= p.next {
			fmt.Fprintln(p.out, line)
			every := min(max(s.Elapsed/20, 5*time.Second), time.Minute).Truncate(5 * time.Second)
			p.next = s.Elapsed.Truncate(5*time.Second) + every
		}
		return
	}
	const cells = 12
	filled := int(s.Done * cells)
	bar := []rune(strings.Repeat("█", filled) + strings.Repeat("░", cells-filled) + " " + line)
	if width, _, err := term.GetSize(p.terminal); err == nil && width > 0 && len(bar) >= width {
		bar = bar[:width-1] // a wrapped line cannot be overwritten
	}
	fmt.Fprint(p.out, string(bar))
}

func (p *progressDisplay) clear() {
	if p.terminal >= 0 {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}

// serveMetrics serves a test's metrics to Prometheus. A bare port is on loopback.
func serveMetrics(address string, anywhere bool, test *load.Test, log io.Writer) (stop func(), err error) {
	if port, isBare := strings.CutPrefix(address, ":"); isBare {
		address = port
	}
	listener, err := netio.Listen(address, anywhere)
	if errors.Is(err, netio.ErrRemote) {
		return nil, fmt.Errorf("%w; pass --listen-anywhere to allow that", err)
	} else if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", report.Metrics(test.Report))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it returns an error when it is closed
	fmt.Fprintf(log, "Metrics at http://%s/metrics\n", listener.Addr())
	return func() { server.Close() }, nil
}

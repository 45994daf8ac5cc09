package recorder

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/session"
)

const (
	printInterval = 100 * time.Millisecond
	maxLines      = 200 // exchange lines per print interval; further ones are only counted
)

// A Console is the terminal interface of a recording: it prints a line per exchange and reads
// marks from the user. A slow or suspended terminal never blocks traffic.
type Console struct {
	out     io.Writer
	wake    chan struct{}
	stop    chan struct{}
	stopped chan struct{}

	mu    sync.Mutex
	text  []byte
	lines int
}

// NewConsole prints to out until Close.
func NewConsole(out io.Writer) *Console {
	c := &Console{out: out, wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(c.stopped)
		defer c.flush()
		tick := time.NewTicker(printInterval)
		defer tick.Stop()
		for {
			select {
			case <-c.stop:
				return
			case <-c.wake:
			case <-tick.C:
			}
			c.flush()
		}
	}()
	return c
}

// Close prints the buffered output.
func (c *Console) Close() {
	close(c.stop)
	<-c.stopped
}

func (c *Console) flush() {
	c.mu.Lock()
	c.countSkipped()
	text := c.text
	c.text = nil
	c.mu.Unlock()
	if len(text) > 0 {
		_, _ = c.out.Write(text) // there is no other output on which to report an error
	}
}

func (c *Console) countSkipped() {
	if c.lines > maxLines {
		c.text = fmt.Appendf(c.text, "      and %d more\n", c.lines-maxLines)
	}
	c.lines = 0
}

// Printf prints one line, in order with those of exchanges.
func (c *Console) Printf(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.countSkipped()
	c.text = append(fmt.Appendf(c.text, format, args...), '\n')
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Show is a subscriber for [Recorder.Subscribe]. It prints an exchange's name and never its URL,
// which may contain a token.
func (c *Console) Show(e Event) {
	x := e.Exchange
	if e.Kind == MessageStored || e.Kind == Started && x.Kind == session.HTTP {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lines++; c.lines > maxLines {
		return
	}
	status, detail := "-", "open"
	if x.Response != nil {
		status = strconv.Itoa(x.Response.Status)
	}
	if e.Kind == Finished {
		detail = x.Timing.End.Round(100 * time.Microsecond).String()
		if x.Response != nil && x.Response.Body.Size > 0 {
			detail = printable.Size(x.Response.Body.Size) + ", " + detail
		}
		if x.Failure != nil {
			detail += ": " + x.Failure.Cause
		}
	}
	c.text = fmt.Appendf(c.text, "%5d %3s %s\n", x.ID, status, printable.Line(x.Name+"  "+x.Origin+"  "+detail))
}

// ReadCommands reads typed lines until in ends: "/pause", "/resume", "# a note", or the name of a step.
func (c *Console) ReadCommands(in io.Reader, r *Recorder) {
	for lines := bufio.NewScanner(in); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		switch note, isNote := strings.CutPrefix(line, "#"); {
		case line == "":
		case strings.EqualFold(line, "/pause"):
			r.Pause()
			c.Printf("Paused: traffic passes unrecorded until /resume.")
		case strings.EqualFold(line, "/resume"):
			r.Resume()
			c.Printf("Recording again.")
		case isNote:
			r.Note(strings.TrimSpace(note))
			c.Printf("Noted.")
		default:
			r.Step(line)
			c.Printf("Step: %s", printable.Line(line))
		}
	}
}

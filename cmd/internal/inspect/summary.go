package inspect

import (
	"os"
	"strconv"
	"time"

	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// A File describes a session in a list.
type File struct {
	Name      string    `json:"name"`
	Path      string    `json:"path"`
	State     string    `json:"state"` // finished, recording, interrupted or unreadable
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"` // or the time of the last write
	Exchanges int       `json:"exchanges"`
	Size      int64     `json:"size"`
}

// Stat describes the session at path. With an error, it still returns the known fields.
func Stat(path string) (File, error) {
	info, live, err := storage.Stat(path)
	f := File{Name: storage.Name(path), Path: path, Started: info.Started, Ended: info.Ended, Exchanges: info.Count}
	if file, err := os.Stat(path); err == nil {
		f.Size = file.Size()
	}
	switch {
	case err != nil:
		f.State = "unreadable"
	case info.Finished:
		f.State = "finished"
	case live:
		f.State = "recording"
	default:
		f.State = "interrupted"
	}
	return f, err
}

// A Summary describes an exchange in a list.
type Summary struct {
	ID            int          `json:"id"`
	Name          string       `json:"name"`
	Kind          session.Kind `json:"kind"`
	Class         namer.Class  `json:"class"`
	Step          string       `json:"step,omitempty"` // the preceding step mark
	Method        string       `json:"method,omitempty"`
	URL           string       `json:"url"`
	Proto         string       `json:"proto,omitempty"`
	Status        int          `json:"status,omitempty"`
	Start         time.Time    `json:"start"`
	Millis        float64      `json:"duration_ms"`
	RequestSize   int64        `json:"request_size"`
	ResponseSize  int64        `json:"response_size"`
	RequestCodec  string       `json:"request_codec,omitempty"`
	ResponseCodec string       `json:"response_codec,omitempty"`
	Messages      int          `json:"messages,omitempty"`
	Failure       string       `json:"failure,omitempty"`
	Notes         []string     `json:"notes,omitempty"`
}

// Summarize needs only the headers of x. The caller sets Step and, if the messages are not loaded,
// Messages.
func Summarize(x *session.Exchange) Summary {
	s := Summary{
		ID: x.ID, Name: Name(x), Kind: x.Kind, Class: namer.Classify(x), Method: x.Request.Method, URL: x.URL(),
		Proto: x.Request.Proto, Start: x.Start, Millis: float64(x.Timing.End.Microseconds()) / 1000,
		RequestSize: x.Request.Body.Size, RequestCodec: x.Request.Body.Codec, Messages: len(x.Messages), Notes: x.Notes,
	}
	if r := x.Response; r != nil {
		s.Status, s.ResponseSize, s.ResponseCodec = r.Status, r.Body.Size, r.Body.Codec
	}
	if x.Failure != nil {
		s.Failure = x.Failure.Cause
	}
	return s
}

// Name returns an exchange's name, or derives one while the exchange is open.
func Name(x *session.Exchange) string {
	if x.Name != "" {
		return x.Name
	}
	return namer.Exchange(nil, x, nil)
}

// FormatOutcome returns an exchange's status or, if it has none, "failed", "open" or "ok".
func FormatOutcome(x *session.Exchange) string {
	switch {
	case x.Response != nil:
		return strconv.Itoa(x.Response.Status)
	case x.Failure != nil:
		return "failed"
	case x.Timing.End == 0:
		return "open"
	}
	return "ok"
}

// Marks iterates over a session's marks in step with a list of its exchanges.
type Marks struct {
	Pending []session.Mark // in time order
	Step    string         // the last step mark that Until returned
}

// Until removes and returns the pending marks up to t.
func (m *Marks) Until(t time.Time) []session.Mark {
	n := 0
	for ; n < len(m.Pending) && !m.Pending[n].At.After(t); n++ {
		if m.Pending[n].Kind == session.StepMark {
			m.Step = m.Pending[n].Text
		}
	}
	due := m.Pending[:n]
	m.Pending = m.Pending[n:]
	return due
}

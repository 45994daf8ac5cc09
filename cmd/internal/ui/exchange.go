package ui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/cmd/internal/inspect"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// maxPreview is how many bytes of a message its row in the message list shows.
const maxPreview = 160

type detail struct {
	Summary   inspect.Summary `json:"summary"`
	Sent      float64         `json:"sent"` // milliseconds from the start
	FirstByte float64         `json:"firstByte"`
	IsFailed  bool            `json:"isFailed"`
	IsOpen    bool            `json:"isOpen"` // it is being recorded, so the page polls
	Request   *part           `json:"request,omitempty"`
	Response  *part           `json:"response,omitempty"`
}

func toMilliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// readExchange returns an exchange. A stream comes without its messages, which are paged.
func (s *Server) readExchange(in exchangeRef) (*session.Exchange, *index, error) {
	index, err := s.openIndex(in.Session)
	if err != nil {
		return nil, nil, err
	}
	level := storage.XML
	if index.MessageCount(in.ID) > maxRows {
		level = storage.Headers
	}
	x, err := index.Read(in.ID, level)
	return x, index, err
}

func (s *Server) getExchange(_ context.Context, in exchangeRef) (detail, error) {
	x, index, err := s.readExchange(in)
	if err != nil {
		return detail{}, err
	}
	d := s.newDetail(x)
	d.IsFailed = isFailedExchange(x)
	d.IsOpen = index.Live() && x.Timing.End == 0 && x.Failure == nil
	d.Summary.Messages = index.MessageCount(x.ID)
	return d, nil
}

func (s *Server) newDetail(x *session.Exchange) detail {
	ctx := s.options.Binder.NewContext()
	defer ctx.Close()
	d := detail{Summary: inspect.Summarize(x), Sent: toMilliseconds(x.Timing.Sent), FirstByte: toMilliseconds(x.Timing.FirstByte)}
	if x.Kind != session.TCP {
		d.Request = newPart(ctx, codecs.RequestOf(x), &x.Request.Body)
	}
	if x.Response != nil {
		d.Response = newPart(ctx, codecs.ResponseOf(x), &x.Response.Body)
	}
	return d
}

func (s *Server) formatCurl(_ context.Context, in exchangeRef) (text, error) {
	x, index, err := s.readExchange(in)
	if err != nil {
		return text{}, err
	}
	command, err := inspect.FormatCurlCommand(x, index.Path())
	return text{command}, err
}

type messagesCall struct {
	exchangeRef
	Offset int `json:"offset"`
	Limit  int `json:"limit"`
}

type messagePage struct {
	Rows  []messageRow `json:"rows"`
	Total int          `json:"total"`
	Live  bool         `json:"live"`
}

type messageRow struct {
	Seq     int          `json:"seq"`
	From    session.Side `json:"from"`
	Name    string       `json:"name"`
	After   float64      `json:"after"` // milliseconds from the start of the stream
	Size    int64        `json:"size"`
	Preview string       `json:"preview"`
}

func (s *Server) readMessages(in messagesCall) (*session.Exchange, *index, error) {
	index, err := s.openIndex(in.Session)
	if err != nil {
		return nil, nil, err
	}
	x, err := index.Read(in.ID, storage.Headers)
	if err == nil {
		x.Messages, err = index.Messages(in.ID, in.Offset, min(in.Limit, maxRows))
	}
	return x, index, err
}

func (s *Server) listMessages(_ context.Context, in messagesCall) (messagePage, error) {
	x, index, err := s.readMessages(in)
	if err != nil {
		return messagePage{}, err
	}
	out := messagePage{Total: index.MessageCount(x.ID), Live: index.Live()}
	for _, m := range x.Messages {
		r := messageRow{Seq: m.Seq, From: m.From, Name: m.Name, After: toMilliseconds(m.At.Sub(x.Start)), Size: m.Body.Size}
		if m.Type == session.Text {
			r.Preview = strings.ToValidUTF8(string(m.Body.Data[:min(len(m.Body.Data), maxPreview)]), "")
		}
		out.Rows = append(out.Rows, r)
	}
	return out, nil
}

// A stepRef selects an exchange's request or response, or else one of its messages.
type stepRef struct {
	exchangeRef
	Message int `json:"message"`
}

func (s *Server) readMessage(in stepRef) (*codecs.Entity, *session.Body, error) {
	x, _, err := s.readMessages(messagesCall{in.exchangeRef, in.Message - 1, 1})
	if err != nil {
		return nil, nil, err
	}
	if len(x.Messages) == 0 || in.Message < 1 {
		return nil, nil, fmt.Errorf("exchange %d has no message %d", in.ID, in.Message)
	}
	return codecs.MessageOf(x, &x.Messages[0]), &x.Messages[0].Body, nil
}

func (s *Server) getMessage(_ context.Context, in stepRef) (part, error) {
	e, body, err := s.readMessage(in)
	if err != nil {
		return part{}, err
	}
	ctx := s.options.Binder.NewContext()
	defer ctx.Close()
	return *newPart(ctx, e, body), nil
}

// readSide returns a message, or else the request or the response.
func (s *Server) readSide(in stepRef, from session.Side) (*codecs.Entity, *session.Body, error) {
	if in.Message != 0 {
		return s.readMessage(in)
	}
	x, _, err := s.readExchange(in.exchangeRef)
	switch {
	case err != nil:
		return nil, nil, err
	case from == session.Client:
		return codecs.RequestOf(x), &x.Request.Body, nil
	case x.Response == nil:
		return nil, nil, errors.New("the exchange has no response")
	}
	return codecs.ResponseOf(x), &x.Response.Body, nil
}

// downloadBody sends a complete body, inflated.
func (s *Server) downloadBody(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	id, _ := strconv.Atoi(query.Get("id")) // no exchange has the ID 0
	seq, _ := strconv.Atoi(query.Get("message"))
	e, body, err := s.readSide(stepRef{exchangeRef{sessionRef{query.Get("session")}, id}, seq}, session.Side(query.Get("from")))
	if err != nil {
		return err
	}
	stored, err := body.Open()
	if err != nil {
		return err
	}
	defer stored.Close()
	var src io.Reader = stored
	if seq == 0 {
		if src, err = codecs.InflateStream(e.Header.Get("Content-Encoding"), stored); err != nil {
			return err
		}
	}
	setDownloadHeaders(w)
	_, err = io.Copy(w, src)
	return abortOnError(err)
}

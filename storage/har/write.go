package har

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/rawurl"
	"github.com/reprise/reprise/session"
)

// Options supply the functions that Write needs from higher packages.
type Options struct {
	Version string // of Reprise
	// Inflate undoes content encodings, as codecs.Inflate does. Without it, compressed
	// bodies are written as they were sent.
	Inflate func(encodings string, data []byte) ([]byte, error)
	// IsPage selects the exchanges that start a page. Without it, only steps do.
	IsPage func(*session.Exchange) bool
}

const timeLayout = "2006-01-02T15:04:05.000000Z07:00"

// Write writes a session unchanged, including any secrets. A body that is not Loaded is omitted,
// with a comment.
func Write(dst io.Writer, s *session.Session, o Options) error {
	out := bufio.NewWriterSize(dst, 64<<10)
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	pages, pageIDs := paginate(s, o.IsPage)
	marks := []mark{}
	for _, m := range s.Marks {
		marks = append(marks, mark(m))
	}
	logFields, err := json.Marshal(struct {
		Version string  `json:"version"`
		Creator creator `json:"creator"`
		Comment string  `json:"comment,omitempty"`
		Pages   []page  `json:"pages"`
		Marks   []mark  `json:"_marks"`
	}{"1.2", creator{creatorName, text(o.Version)}, strings.Join(s.Notes, "\n"), pages, marks})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "{\"log\":%s,\"entries\":[\n", printable.JSON(string(logFields[:len(logFields)-1])))
	for i, x := range s.Exchanges {
		if line.Reset(); i > 0 {
			line.WriteByte(',')
		}
		e := o.writeEntry(x)
		e.Page = text(pageIDs[i])
		if err := encoder.Encode(e); err != nil {
			return err
		}
		if _, err := out.WriteString(printable.JSON(line.String())); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "]}}")
	return out.Flush()
}

// paginate starts a page at each step and each navigation, but not after a redirect.
func paginate(s *session.Session, isPage func(*session.Exchange) bool) (pages []page, pageIDs []string) {
	pages = []page{}
	marks, step, redirected := s.Marks, "", false
	for _, x := range s.Exchanges {
		startsPage := len(pages) == 0
		for ; len(marks) > 0 && !marks[0].At.After(x.Start); marks = marks[1:] {
			if marks[0].Kind == session.StepMark {
				step, startsPage = marks[0].Text+": ", true
			}
		}
		if isPage != nil && isPage(x) {
			startsPage = startsPage || !redirected
			redirected = x.Response != nil && x.Response.Header.Get("Location") != ""
		}
		if startsPage {
			pages = append(pages, page{Started: x.Start.Format(timeLayout), ID: "page_" + strconv.Itoa(len(pages)+1), Title: step + x.URL()})
		}
		pageIDs = append(pageIDs, pages[len(pages)-1].ID)
	}
	return pages, pageIDs
}

func (o Options) writeEntry(x *session.Exchange) *entry {
	// The three must add up to the total, also if the response began during the upload.
	end := max(x.Timing.End, x.Timing.FirstByte, x.Timing.Sent, 0)
	firstByte := max(cmp.Or(x.Timing.FirstByte, end), 0)
	sent := min(max(x.Timing.Sent, 0), firstByte)
	e := &entry{
		Started: x.Start.Format(timeLayout), Time: toMilliseconds(end), Connection: text(strconv.Itoa(x.Conn)),
		Timings: timings{Send: toMilliseconds(sent), Wait: toMilliseconds(firstByte - sent), Receive: toMilliseconds(end - firstByte)},
		Request: writeRequest(x), Response: o.writeResponse(x), Extension: &extension{Kind: x.Kind, Framing: x.Framing},
	}
	notes := slices.Clip(x.Notes)
	if !x.Request.Body.Loaded() || x.Response != nil && !x.Response.Body.Loaded() {
		notes = append(notes, "a body is omitted because of its size")
	}
	e.Comment = text(strings.Join(notes, "\n"))
	if x.Failure != nil {
		e.Extension.FailedBy, e.Response.Error = x.Failure.By, text(x.Failure.Cause)
	}
	if x.Kind == session.SSE && x.Response != nil {
		e.Extension.Rest = x.Response.Body.Data
	}
	list := &e.Extension.Messages
	if x.Kind == session.WebSocket {
		list, e.ResourceType = &e.Frames, "websocket"
	}
	for _, m := range x.Messages {
		out := message{Type: "receive", Time: number(m.At.UnixMicro()) / 1e6, Opcode: opcodes[m.Type]}
		if m.From == session.Client {
			out.Type = "send"
		}
		out.Data, out.Encoding = encodeContent(m.Body.Data, m.Type == session.Text)
		*list = append(*list, out)
	}
	return e
}

func writeCommonFields(proto string, header, trailer session.Header, body *session.Body) commonFields {
	return commonFields{
		Proto: proto, Cookies: pairs{}, Headers: writeFields(header), Trailers: writeFields(trailer),
		HeadersSize: -1, BodySize: number(body.Size), Truncated: body.Truncated || !body.Loaded(),
	}
}

func writeFields(h session.Header) pairs {
	list := make(pairs, len(h))
	for i, f := range h {
		if list[i] = (pair{Name: f.Name, Value: text(f.Value)}); !utf8.ValidString(f.Value) {
			list[i].Bytes = []byte(f.Value)
		}
	}
	return list
}

func parseCookie(nameAndValue string) pair {
	name, value, _ := strings.Cut(strings.TrimSpace(nameAndValue), "=")
	return pair{Name: name, Value: text(value)}
}

func writeRequest(x *session.Exchange) request {
	r := &x.Request
	q := request{
		Method: cmp.Or(r.Method, http.MethodConnect), URL: x.Origin + escapeTarget(r.Target), Query: pairs{},
		commonFields: writeCommonFields(r.Proto, r.Header, r.Trailer, &r.Body),
	}
	_, query, _ := strings.Cut(r.Target, "?")
	for field := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(field, "=")
		q.Query = append(q.Query, pair{Name: rawurl.UnescapeQuery(name), Value: text(rawurl.UnescapeQuery(value))})
	}
	for _, line := range r.Header.Values("Cookie") {
		for c := range strings.SplitSeq(line, ";") {
			q.Cookies = append(q.Cookies, parseCookie(c))
		}
	}
	if len(r.Body.Data) > 0 {
		q.Data.Type = r.Header.Get("Content-Type")
		q.Data.Text, q.Data.Encoding = encodeContent(r.Body.Data, true)
	}
	return q
}

func (o Options) writeResponse(x *session.Exchange) response {
	r := cmp.Or(x.Response, new(session.Response))
	a := response{
		Status: number(r.Status), Reason: r.Reason, Redirect: text(r.Header.Get("Location")),
		Content:      content{Type: cmp.Or(r.Header.Get("Content-Type"), "x-unknown")},
		commonFields: writeCommonFields(r.Proto, r.Header, r.Trailer, &r.Body),
	}
	for _, line := range r.Header.Values("Set-Cookie") {
		c, _, _ := strings.Cut(line, ";")
		a.Cookies = append(a.Cookies, parseCookie(c))
	}
	data := r.Body.Data
	if encodings := r.Header.Get("Content-Encoding"); encodings != "" && len(data) > 0 {
		a.Content.Raw = true
		if o.Inflate != nil && !r.Body.Truncated {
			if plain, err := o.Inflate(encodings, data); err == nil {
				data, a.Content.Raw = plain, false
			}
		}
	}
	if x.Kind == session.SSE {
		data = nil
		for _, m := range x.Messages {
			data = append(data, m.Body.Data...)
		}
	}
	if a.Content.Size = number(len(data)); len(data) > 0 {
		a.Content.Text, a.Content.Encoding = encodeContent(data, true)
	}
	return a
}

package sessiontext

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/session"
)

type writer struct {
	*bufio.Writer
	err error
}

// Write writes s unchanged, including any secrets. A binary body that has XML is followed by that
// XML as a comment.
func Write(output io.Writer, s *session.Session) error {
	w := &writer{Writer: bufio.NewWriterSize(output, 64<<10)}
	w.writeLine(Signature + version)
	w.writeLine("session", quoteWord(s.ID), s.Started.UTC().Format(time.RFC3339Nano), s.Ended.UTC().Format(time.RFC3339Nano))
	w.writeNotes(s.Notes)
	marks := s.Marks
	writeMarks := func(count int) {
		for _, mark := range marks[:count] {
			w.writeLine("\nmark", mark.At.Sub(s.Started).String(), quoteWord(string(mark.Kind)), quoteIfNeeded(mark.Text))
		}
		marks = marks[count:]
	}
	for _, x := range s.Exchanges {
		for len(marks) > 0 && !marks[0].At.After(x.Start) {
			writeMarks(1)
		}
		w.writeExchange(x, s.Started)
	}
	writeMarks(len(marks))
	for _, action := range s.Actions {
		w.writeAction(action)
	}
	w.writeLine("\nend")
	if w.err != nil {
		return w.err
	}
	return w.Flush()
}

// writeLine leaves write errors to Flush.
func (w *writer) writeLine(words ...string) {
	_, _ = w.WriteString(strings.TrimRight(strings.Join(words, " "), " ") + "\n")
}

func (w *writer) writeNotes(notes []string) {
	for _, note := range notes {
		w.writeLine("note", quoteIfNeeded(note))
	}
}

func (w *writer) writeExchange(x *session.Exchange, started time.Time) {
	w.writeLine("\nexchange", quoteWord(string(x.Kind)), quoteWord(x.Origin), quoteIfNeeded(x.Name))
	// What differs between any two recordings is on one line.
	w.writeLine("at", strconv.Itoa(x.ID), strconv.Itoa(x.Conn), x.Start.Sub(started).String(),
		x.Timing.Sent.String(), x.Timing.FirstByte.String(), x.Timing.End.String())
	if x.Framing != "" {
		w.writeLine("framing", quoteIfNeeded(x.Framing))
	}
	if charset := x.Request.FormCharset; charset != "" {
		w.writeLine("form-charset", quoteIfNeeded(charset))
	}
	if x.Failure != nil {
		w.writeLine("failure", quoteWord(string(x.Failure.By)), quoteIfNeeded(x.Failure.Cause))
	}
	w.writeNotes(x.Notes)
	if r := &x.Request; x.Kind != session.TCP {
		w.writeLine("request", quoteWord(r.Method), quoteWord(r.Target), quoteIfNeeded(r.Proto))
		w.writeContent(r.Header, &r.Body, r.Trailer)
	}
	if r := x.Response; r != nil {
		w.writeLine("response", quoteWord(r.Proto), strconv.Itoa(r.Status), quoteIfNeeded(r.Reason))
		w.writeContent(r.Header, &r.Body, r.Trailer)
	}
	for i := range x.Messages {
		m := &x.Messages[i]
		w.writeLine("message", m.At.Sub(x.Start).String(), quoteWord(string(m.From)), quoteWord(string(m.Type)), quoteIfNeeded(m.Name))
		w.writeBody(&m.Body)
	}
}

func (w *writer) writeContent(header session.Header, body *session.Body, trailer session.Header) {
	for _, field := range header {
		w.writeLine(" ", quoteWord(field.Name+":"), quoteIfNeeded(field.Value))
	}
	w.writeBody(body)
	for _, field := range trailer {
		w.writeLine("trailer", quoteWord(field.Name+":"), quoteIfNeeded(field.Value))
	}
}

func (w *writer) writeAction(action *session.Action) {
	action = action.Clone()
	action.At = action.At.UTC()
	encoded, err := json.Marshal(action)
	if err != nil {
		w.err = err
	}
	w.writeLine("\naction", printable.JSON(string(encoded)))
	for index, body := range action.ListBodies() {
		if body.Size > 0 || body.Truncated {
			w.writeLine("attachment", strconv.Itoa(index))
			w.writeBody(body)
		}
	}
}

func (w *writer) writeBody(body *session.Body) {
	if body.Size == 0 && !body.Truncated {
		return
	}
	data := body.Data
	if !body.Loaded() {
		w.err = fmt.Errorf("a body of %s is too large for the text form; export a session file instead", printable.Size(body.Size))
		return
	}
	words := []string{"body"}
	if body.Codec != "" {
		words = append(words, quoteWord("codec="+body.Codec))
	}
	if body.Truncated {
		words = append(words, "truncated")
	}
	if indented, style := indentJSON(data); style != "" {
		data, words = indented, append(words, "json="+style)
	}
	w.writeLine(words...)
	if utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		w.writeText(string(data))
		return
	}
	const bytesPerLine, maxCommentSize = 72, 64 << 10
	for chunk := range slices.Chunk(data, bytesPerLine) {
		w.writeLine(string(base64Marker) + base64.StdEncoding.EncodeToString(chunk))
	}
	if len(body.XML) <= maxCommentSize {
		for line := range strings.Lines(string(body.XML)) {
			w.writeLine(string(commentMarker), printable.Line(strings.TrimRight(line, "\n")))
		}
	}
}

// indentJSON returns an empty style unless one of [jsonStyles] restores data exactly.
func indentJSON(data []byte) (indented []byte, style string) {
	if len(data) == 0 || data[0] != '{' && data[0] != '[' {
		return nil, ""
	}
	value := jsontext.Value(bytes.Clone(data))
	const maxGrowth = 16 // indentation is quadratic in the nesting depth
	if bytes.Contains(data, bytes.Repeat([]byte("["), maxGrowth)) || value.Indent(jsontext.WithIndent("  ")) != nil || len(value) > maxGrowth*len(data) {
		return nil, ""
	}
	for _, s := range jsonStyles {
		if bytes.Equal(applyJSONStyle(s.name, value), data) {
			return append(value, '\n'), s.name
		}
	}
	return nil, ""
}

func (w *writer) writeText(text string) {
	for line := range strings.Lines(text) {
		for fragment := range splitLine(line) {
			marker := fragmentMarker
			content, endsLine := strings.CutSuffix(fragment, "\n")
			if endsLine {
				marker = lineMarker
			}
			if isPlain(content) {
				w.writeLine(string(marker) + content)
			} else {
				w.writeLine(strconv.Quote(fragment))
			}
		}
	}
}

// splitLine divides a long line before tags and form fields and after statements, so that a diff
// shows the part that changed.
func splitLine(line string) iter.Seq[string] {
	const maxLineLength, minFragmentLength = 120, 40
	return func(yield func(string) bool) {
		start := 0
		for i := 1; i < len(line)-2 && len(line) > maxLineLength; i++ {
			isBoundary := line[i] == '<' && line[i+1] != '/' || line[i] == '&' || line[i-1] == ';' || line[i-1] == '}'
			if isBoundary && i-start >= minFragmentLength && line[i-1] != ' ' {
				if !yield(line[start:i]) {
					return
				}
				start = i
			}
		}
		yield(line[start:])
	}
}

// Package importexport creates sessions from HAR files and from exported sessions, and exports a
// session as HAR, as an HTML page for a bug report, as text or as a copy. An export is redacted by
// default.
package importexport

import (
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/sessiontext"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
	"github.com/reprise/reprise/storage/har"
)

// ExportOptions select what an export contains.
type ExportOptions struct {
	KeepSecrets     bool
	KeepScreenshots bool
	Hide            []string // further values to replace
}

// An Export is a session that is ready to be written in any format.
type Export struct {
	Session *session.Session
	// Redaction is nil if the secrets were kept.
	Redaction *redact.Result
	binder    *codecs.Binder
}

const redactionNote = "Passwords, tokens and cookies are replaced by placeholders."

// Open loads the session name and redacts it. The values of the REPRISE_SECRET_* environment
// variables are secrets too.
func Open(name string, binder *codecs.Binder, options ExportOptions) (*Export, error) {
	s, err := storage.Load(name)
	if err != nil {
		return nil, err
	}
	e := &Export{Session: s, binder: binder}
	if options.KeepSecrets {
		return e, nil
	}
	redaction := redact.Options{Variables: map[string]string{}, Hide: options.Hide, KeepScreenshots: options.KeepScreenshots}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, redact.Prefix) {
			redaction.Variables[name] = value
		}
	}
	e.Redaction = new(redact.Session(s, binder, redaction))
	hasNote := slices.ContainsFunc(s.Notes, func(note string) bool { return strings.HasPrefix(note, redactionNote) })
	if variables := e.Redaction.Variables; len(variables) > 0 {
		s.Notes = append(s.Notes, redactionNote+" A replay needs "+strings.Join(variables, ", ")+" in its environment.")
	} else if len(e.Redaction.Replacements) > 0 && !hasNote {
		s.Notes = append(s.Notes, redactionNote)
	}
	return e, nil
}

// CountOversizedBodies returns the number of bodies that are too large for a HAR file.
func (e *Export) CountOversizedBodies() (count int) {
	for _, x := range e.Session.Exchanges {
		if !x.Request.Body.Loaded() {
			count++
		}
		if x.Response != nil && !x.Response.Body.Loaded() {
			count++
		}
	}
	return count
}

// WriteHAR writes HAR 1.2, with that version of Reprise as its creator.
func (e *Export) WriteHAR(output io.Writer, version string) error {
	return har.Write(output, e.Session, har.Options{
		Version: version, Inflate: codecs.Inflate,
		IsPage: func(x *session.Exchange) bool { return namer.Classify(x) == namer.Page },
	})
}

// WriteText writes the text form, with response bodies inflated so that they are readable.
func (e *Export) WriteText(output io.Writer) error {
	s := *e.Session
	s.Exchanges = slices.Clone(s.Exchanges)
	for i, recorded := range s.Exchanges {
		x := *recorded
		s.Exchanges[i] = &x
		if x.Response != nil {
			x.Response = inflateResponse(*x.Response)
		}
	}
	decodeSession(&s, e.binder)
	return sessiontext.Write(output, &s)
}

func inflateResponse(response session.Response) *session.Response {
	encodings := response.Header.Get("Content-Encoding")
	if encodings == "" || len(response.Body.Data) == 0 || response.Body.Truncated {
		return &response
	}
	if data, err := codecs.Inflate(encodings, response.Body.Data); err == nil {
		response.Body.Data, response.Body.Size = data, int64(len(data))
		response.Header = response.Header.Without("Content-Encoding")
		if _, ok := response.Header.Lookup("Content-Length"); ok {
			response.Header = response.Header.With("Content-Length", strconv.Itoa(len(data)))
		}
	}
	return &response
}

// Save writes a new session.
func (e *Export) Save(name string) error {
	decodeSession(e.Session, e.binder)
	return storage.Save(name, e.Session)
}

// decodeSession derives the XML and the names of s from its current bytes.
func decodeSession(s *session.Session, binder *codecs.Binder) {
	decoder := recorder.NewDecoder(binder)
	defer decoder.Close()
	for _, x := range s.Exchanges {
		decoder.DecodeExchange(x)
	}
}

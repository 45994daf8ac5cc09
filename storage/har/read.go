package har

import (
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reprise/reprise/session"
)

// maxEntrySize is the size limit of one entry, and of one attached file.
const maxEntrySize = 256 << 20

// Read calls handle with each exchange of a HAR file, and keeps one in memory at a time. Exchanges
// are numbered in file order, which may not be chronological, and are neither decoded nor named. An
// invalid entry is skipped and reported by [Archive.Warnings]. attachments, which may be nil, has
// the files that entries refer to.
func Read(input io.Reader, attachments fs.FS, handle func(*session.Exchange) error) (*Archive, error) {
	r := &reader{handle: handle, attachments: attachments, connectionIDs: map[text]int{}}
	r.limit = &io.LimitedReader{R: transform.NewReader(input, unicode.BOMOverride(transform.Nop)), N: maxEntrySize}
	r.decoder = jsontext.NewDecoder(r.limit, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	err := r.readObject(func(name string) error {
		if name != "log" {
			return r.decoder.SkipValue()
		}
		return r.readObject(r.readLogMember)
	})
	if err == nil && !r.hasEntries {
		err = errors.New(`it has no "log" with "entries"`)
	}
	if err != nil && !errors.Is(err, r.handlerErr) {
		err = r.describeError(err)
	}
	return &r.Archive, err
}

type reader struct {
	Archive
	decoder     *jsontext.Decoder
	limit       *io.LimitedReader
	attachments fs.FS
	handle      func(*session.Exchange) error
	handlerErr  error

	hasEntries    bool
	entryNumber   int // of the entry being read, from 1; 0 outside the entries
	exchangeCount int
	lastStart     time.Time
	connectionIDs map[text]int
}

func (r *reader) describeError(err error) error {
	context := "not a HAR file"
	if r.entryNumber > 0 {
		context = fmt.Sprintf("entry %d", r.entryNumber)
	}
	syntaxError, isSyntaxError := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case r.limit.N <= 0:
		return fmt.Errorf("%s: a value exceeds the limit of %d MiB", context, maxEntrySize>>20)
	case errors.Is(err, io.EOF):
		return errors.New("the file is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the file is truncated after %d entries; export it again", max(r.exchangeCount, r.entryNumber-1))
	case isSyntaxError:
		return fmt.Errorf("%s: invalid JSON at byte %d: %w", context, syntaxError.ByteOffset, syntaxError.Err)
	}
	return fmt.Errorf("%s: %w", context, err)
}

func (r *reader) expectToken(kind jsontext.Kind) error {
	token, err := r.decoder.ReadToken()
	if err == nil && token.Kind() != kind {
		err = fmt.Errorf("expected %q at byte %d", kind.String(), r.decoder.InputOffset())
	}
	return err
}

// readObject calls readMember with the lower-case name of each member, to consume its value.
func (r *reader) readObject(readMember func(name string) error) error {
	err := r.expectToken('{')
	for err == nil && r.decoder.PeekKind() != '}' {
		var name jsontext.Token
		if name, err = r.decoder.ReadToken(); err == nil {
			err = readMember(strings.ToLower(name.String()))
		}
	}
	if err != nil {
		return err
	}
	return r.expectToken('}')
}

func readValue[T any](decoder *jsontext.Decoder) (result T, err error) {
	value, err := decoder.ReadValue()
	if err == nil {
		err = json.Unmarshal(value, &result)
	}
	return result, err
}

func (r *reader) readLogMember(name string) error {
	switch name {
	case "creator":
		c, err := readValue[creator](r.decoder)
		r.Creator = strings.TrimSpace(c.Name + " " + string(c.Version))
		return err
	case "comment":
		comment, err := readValue[text](r.decoder)
		if strings.HasPrefix(r.Creator, creatorName) && comment != "" {
			r.Notes = strings.Split(string(comment), "\n")
		}
		return err
	case "_marks":
		marks, err := readValue[[]mark](r.decoder)
		for _, m := range marks {
			r.Marks = append(r.Marks, session.Mark(m))
		}
		return err
	case "entries":
		return r.readEntries()
	}
	return r.decoder.SkipValue()
}

func (r *reader) readEntries() error {
	if err := r.expectToken('['); err != nil {
		return err
	}
	for r.hasEntries = true; r.decoder.PeekKind() != ']'; r.limit.N = maxEntrySize {
		r.entryNumber++
		value, err := r.decoder.ReadValue()
		if err != nil {
			return err
		}
		x, err := r.parseEntry(value)
		switch {
		case err != nil:
			r.invalidEntries.add(fmt.Sprintf("entry %d: %v", r.entryNumber, err))
		case x == nil:
			r.nonHTTPEntries.count++
		default:
			r.exchangeCount++
			x.ID = r.exchangeCount
			if r.handlerErr = r.handle(x); r.handlerErr != nil {
				return r.handlerErr
			}
		}
	}
	r.entryNumber = 0
	return r.expectToken(']')
}

// parseEntry returns nil for an entry that is not a request to a server.
func (r *reader) parseEntry(value jsontext.Value) (*session.Exchange, error) {
	var e entry
	err := json.Unmarshal(value, &e)
	typeError, isTypeError := errors.AsType[*json.UnmarshalTypeError](err)
	if err != nil && !isTypeError {
		return nil, err
	}
	// Unmarshal decodes the other members despite a type error, and they may suffice.
	x, err := r.convertEntry(&e)
	if isTypeError {
		problem := fmt.Errorf("%q cannot be a JSON %s", typeError.Field, typeError.Value)
		if err != nil {
			return nil, problem
		}
		r.addIgnoredPart(problem.Error())
	}
	return x, err
}

func (r *reader) addIgnoredPart(problem string) {
	r.ignoredParts.add(fmt.Sprintf("entry %d: %s", r.entryNumber, problem))
}

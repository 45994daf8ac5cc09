// Package wire reads and writes HTTP/1 headers and body framing, and splits streams into messages.
// The proxy, the replay and the mock all use it, so they agree on message boundaries. Parsing does
// not allocate.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/reprise/reprise/internal/zerocopy"
	"github.com/reprise/reprise/session"
)

// Limits on what is buffered while parsing.
const (
	MaxHeaderBytes = 256 << 10 // bytes in a header or trailer section
	MaxFields      = 2000      // fields in a header or trailer section
	MaxMessage     = 64 << 20  // bytes in one message of a stream
)

// Parse errors. All but ErrIncomplete are wrapped with their cause.
var (
	ErrIncomplete = errors.New("more bytes are needed")
	ErrMalformed  = errors.New("malformed")
	ErrTooLarge   = errors.New("too large")
)

// A HeaderBlock is the start line and header section of a request or response. It is reusable. Its
// strings alias the parsed bytes and change when those do, so call Clone before retaining any.
type HeaderBlock struct {
	Method, Target string // of a request
	Status         int    // of a response
	Reason         string
	Proto          string // "HTTP/1.0" or "HTTP/1.1"
	Header         session.Header

	Length   int64 // Content-Length, or -1
	Chunked  bool
	Close    bool // the connection ends after this message
	Upgrade  bool // Connection names "upgrade"
	Continue bool // Expect: 100-continue

	raw string
}

// Raw returns the start line and headers as they were sent, with the final blank line.
func (h *HeaderBlock) Raw() string { return h.raw }

// Clone returns a deep copy, in two allocations.
func (h *HeaderBlock) Clone() HeaderBlock {
	c := *h
	c.raw = strings.Clone(h.raw)
	base := uintptr(unsafe.Pointer(unsafe.StringData(h.raw)))
	rebase := func(s string) string {
		offset := uintptr(unsafe.Pointer(unsafe.StringData(s))) - base
		if s == "" || offset >= uintptr(len(h.raw)) {
			return strings.Clone(s)
		}
		return c.raw[offset : int(offset)+len(s)]
	}
	c.Method, c.Target, c.Reason = rebase(h.Method), rebase(h.Target), rebase(h.Reason)
	c.Header = make(session.Header, len(h.Header))
	for i, f := range h.Header {
		c.Header[i] = session.Field{Name: rebase(f.Name), Value: rebase(f.Value)}
	}
	return c
}

// ParseRequest parses the request line and headers at the start of b and returns their size. It
// rejects any request whose body two parsers might frame differently.
func (h *HeaderBlock) ParseRequest(b []byte) (int, error) {
	start := len(b) - len(bytes.TrimLeft(b, "\r\n"))
	line, offset := cutLine(b, start)
	method, rest, _ := strings.Cut(line, " ")
	if !isToken(method) && (offset > 0 || strings.TrimSuffix(line, "\r") != "") {
		return 0, newMalformedError("request line", line)
	}
	if offset == 0 {
		return 0, getIncompleteError(b)
	}
	target, proto, _ := strings.Cut(rest, " ")
	*h = HeaderBlock{Method: method, Target: target, Proto: parseRequestVersion(proto), Header: h.Header[:0]}
	if h.Proto == "" || target == "" || hasControl(target) || strings.IndexByte(target, '\t') >= 0 {
		return 0, newMalformedError("request line", line)
	}
	return h.parseHeader(b, start, offset)
}

// ParseResponse parses the status line and headers at the start of b and returns their size. Like
// a browser it ignores lines that are not fields, and accepts folded lines, whose line breaks it
// overwrites in b with spaces.
func (h *HeaderBlock) ParseResponse(b []byte) (int, error) {
	start := len(b) - len(bytes.TrimLeft(b, "\r\n"))
	line, offset := cutLine(b, start)
	if offset == 0 {
		if n := min(len(line), len("HTTP/")); !strings.EqualFold(line[:n], "HTTP/"[:n]) {
			return 0, newMalformedError("status line", line)
		}
		return 0, getIncompleteError(b)
	}
	proto, rest, _ := strings.Cut(line, " ")
	code, reason, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	status, ok := parseDecimal(code)
	*h = HeaderBlock{Status: int(status), Reason: reason, Proto: parseResponseVersion(proto), Header: h.Header[:0]}
	if !ok || len(code) != 3 || status < 100 || h.Proto == "" || hasControl(reason) {
		return 0, newMalformedError("status line", line)
	}
	return h.parseHeader(b, start, offset)
}

func (h *HeaderBlock) parseHeader(b []byte, start, offset int) (end int, err error) {
	if h.Header, end, err = parseFields(h.Header, b, offset, h.Status != 0); err != nil {
		return 0, err
	}
	h.raw = zerocopy.ToString(b[start:end])
	return end, h.parseFramingFields()
}

// parseFramingFields reads the fields that determine the body's framing and whether the connection
// persists.
func (h *HeaderBlock) parseFramingFields() error {
	h.Length = -1
	var keepAlive, encoded bool
	for _, f := range h.Header {
		switch {
		case f.Is("Content-Length"):
			for item := range strings.SplitSeq(f.Value, ",") {
				n, ok := parseDecimal(trimSpace(item))
				if !ok || h.Length >= 0 && n != h.Length {
					return newMalformedError("Content-Length", f.Value)
				}
				h.Length = n
			}
		case f.Is("Transfer-Encoding"):
			encoded = true
			h.Chunked = strings.EqualFold(trimSpace(f.Value[strings.LastIndexByte(f.Value, ',')+1:]), "chunked")
		case f.Is("Connection"):
			h.Close = h.Close || HasToken(f.Value, "close")
			h.Upgrade = h.Upgrade || HasToken(f.Value, "upgrade")
			keepAlive = keepAlive || HasToken(f.Value, "keep-alive")
		case f.Is("Expect"):
			h.Continue = strings.EqualFold(f.Value, "100-continue")
		}
	}
	if h.Proto == "HTTP/1.0" && !keepAlive {
		h.Close = true
	}
	if encoded && (!h.Chunked || h.Length >= 0 || h.Proto == "HTTP/1.0") {
		if h.Status == 0 {
			return fmt.Errorf("%w request: Transfer-Encoding must end in chunked, over HTTP/1.1 and without Content-Length", ErrMalformed)
		}
		h.Length, h.Close = -1, true
	}
	return nil
}

// parseFields appends the fields from b[offset:] up to a blank line, and returns the offset after
// that line.
func parseFields(header session.Header, b []byte, offset int, lenient bool) (session.Header, int, error) {
	for {
		line, next := cutLine(b, offset)
		switch {
		case next == 0:
			return header, 0, getIncompleteError(b)
		case next > MaxHeaderBytes:
			return header, 0, errHeaderSize
		case line == "":
			return header, next, nil
		case len(header) == MaxFields:
			return header, 0, fmt.Errorf("header section %w: the limit is %d fields", ErrTooLarge, MaxFields)
		}
		for lenient && next < len(b) && (b[next] == ' ' || b[next] == '\t') {
			more, after := cutLine(b, next)
			if after == 0 {
				return header, 0, getIncompleteError(b)
			}
			copy(b[offset+len(line):next], "  ")
			line, next = zerocopy.ToString(b[offset:next+len(more)]), after
		}
		name, value, found := strings.Cut(line, ":")
		if !isToken(name) {
			name = trimSpace(name)
			found = found && lenient && name != "" && !hasControl(name)
		}
		if !found && lenient {
			offset = next // browsers ignore a line that is not a field
			continue
		}
		if !found || strings.IndexByte(value, '\r') >= 0 || strings.IndexByte(value, 0) >= 0 {
			// The message omits the value, which may be a credential.
			return header, 0, newMalformedError("header field", name)
		}
		header = append(header, session.Field{Name: name, Value: trimSpace(value)})
		offset = next
	}
}

// cutLine returns the line at b[offset:] and the offset of the next, or the incomplete line and
// 0.
func cutLine(b []byte, offset int) (line string, next int) {
	n := bytes.IndexByte(b[offset:], '\n')
	if n < 0 {
		return zerocopy.ToString(b[offset:]), 0
	}
	next = offset + n + 1
	if n > 0 && b[next-2] == '\r' {
		n--
	}
	return zerocopy.ToString(b[offset : offset+n]), next
}

var errHeaderSize = fmt.Errorf("header section %w: the limit is %d KiB", ErrTooLarge, MaxHeaderBytes>>10)

func getIncompleteError(b []byte) error {
	if len(b) >= MaxHeaderBytes {
		return errHeaderSize
	}
	return ErrIncomplete
}

func newMalformedError(what, text string) error {
	return fmt.Errorf("%w %s %.60q", ErrMalformed, what, text)
}

func parseRequestVersion(s string) string {
	switch s {
	case "HTTP/1.1":
		return "HTTP/1.1"
	case "HTTP/1.0":
		return "HTTP/1.0"
	}
	return ""
}

// parseResponseVersion accepts what Chromium does: any letter case, and any later version as 1.1.
func parseResponseVersion(text string) string {
	const prefix = "HTTP/"
	switch {
	case len(text) <= len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix):
		return ""
	case text[len(prefix):] < "1.1":
		return "HTTP/1.0"
	}
	return "HTTP/1.1"
}

var tokenBytes = func() (table [256]bool) {
	for _, c := range "!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" {
		table[c] = true
	}
	return table
}()

func isToken(s string) bool {
	for i := range len(s) {
		if !tokenBytes[s[i]] {
			return false
		}
	}
	return s != ""
}

func hasControl(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' && s[i] != '\t' {
			return true
		}
	}
	return false
}

func trimSpace(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	for s != "" && (s[len(s)-1] == ' ' || s[len(s)-1] == '\t') {
		s = s[:len(s)-1]
	}
	return s
}

// parseDecimal accepts digits only: no sign, no space, and too few to overflow.
func parseDecimal(s string) (n int64, ok bool) {
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(s[i]-'0')
	}
	return n, s != "" && len(s) <= 18
}

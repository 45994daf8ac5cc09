package wire

import (
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/zerocopy"
	"github.com/reprise/reprise/session"
)

const maxChunkLine = 4 << 10

type bodyState uint8

const (
	bodyDone bodyState = iota
	bodySized
	bodyUntilClose
	chunkSize
	chunkData
	chunkEnd
	chunkTrailer
)

// A Body decodes the framing of one message's body. It does no I/O. The zero Body is empty.
type Body struct {
	Trailer   session.Header // set at the end of a chunked body; the caller may retain it
	state     bodyState
	remaining int64 // bytes remaining in the body or chunk; in a trailer, the bytes already searched
}

// RequestBody returns the framing of the body that follows a request's headers.
func (h *HeaderBlock) RequestBody() Body {
	switch {
	case h.Chunked:
		return Body{state: chunkSize}
	case h.Length > 0:
		return Body{state: bodySized, remaining: h.Length}
	}
	return Body{}
}

// ResponseBody returns the framing of the body that follows the headers of a response to method.
func (h *HeaderBlock) ResponseBody(method string) Body {
	switch {
	case IsBodiless(method, h.Status):
		return Body{}
	case !h.Chunked && h.Length < 0:
		return Body{state: bodyUntilClose}
	}
	return h.RequestBody()
}

// Done reports whether the complete body has been consumed.
func (b *Body) Done() bool { return b.state == bodyDone }

// UntilClose reports whether only the end of the connection ends the body.
func (b *Body) UntilClose() bool { return b.state == bodyUntilClose }

// Next consumes framing and at most one contiguous segment of content from the start of in. It
// returns that content, which is a subslice of in, and the count of bytes consumed. A count of 0
// means that the body is complete or that more bytes are needed.
func (b *Body) Next(in []byte) (data []byte, n int, err error) {
	for {
		var used int
		switch b.state {
		case bodyDone:
			return data, n, nil
		case bodyUntilClose:
			return in, len(in), nil
		case bodySized, chunkData:
			if data != nil {
				return data, n, nil
			}
			used = int(min(b.remaining, int64(len(in)-n)))
			data = in[n : n+used]
			b.advance(used)
		case chunkSize:
			used, err = b.parseSize(in[n:])
		case chunkEnd:
			used, err = b.parseEnd(in[n:])
		case chunkTrailer:
			used, err = b.parseTrailer(in[n:])
		}
		if n += used; used == 0 || err != nil {
			return data, n, err
		}
	}
}

func (b *Body) advance(n int) {
	switch b.remaining -= int64(n); {
	case b.remaining > 0:
	case b.state == chunkData:
		b.state = chunkEnd
	default:
		b.state = bodyDone
	}
}

func (b *Body) parseSize(in []byte) (int, error) {
	line, next := cutLine(in[:min(len(in), maxChunkLine)], 0)
	if next == 0 && len(in) < maxChunkLine {
		return 0, nil
	}
	digits, _, _ := strings.Cut(line, ";")
	size, err := strconv.ParseUint(strings.TrimRight(digits, " \t"), 16, 62)
	// A bare line feed here is a known request smuggling vector.
	if err != nil || next != len(line)+2 || hasControl(line) {
		return 0, newMalformedError("chunk size", line)
	}
	b.state, b.remaining = chunkData, int64(size)
	if size == 0 {
		b.state = chunkTrailer
	}
	return next, nil
}

func (b *Body) parseEnd(in []byte) (int, error) {
	if len(in) < 2 {
		return 0, nil
	}
	if in[0] != '\r' || in[1] != '\n' {
		return 0, newMalformedError("end of chunk", zerocopy.ToString(in[:2]))
	}
	b.state = chunkSize
	return 2, nil
}

func (b *Body) parseTrailer(in []byte) (int, error) {
	if line, next := cutLine(in[:min(len(in), 2)], 0); next > 0 && line == "" {
		b.state = bodyDone
		return next, nil
	}
	if !hasBlankLine(in, int(b.remaining)) {
		b.remaining = int64(len(in))
		if len(in) >= MaxHeaderBytes {
			return 0, errHeaderSize
		}
		return 0, nil
	}
	fields, n, err := parseFields(nil, in, 0, false)
	if err != nil {
		return 0, err
	}
	for i, f := range fields {
		fields[i] = session.Field{Name: strings.Clone(f.Name), Value: strings.Clone(f.Value)}
	}
	b.state, b.Trailer = bodyDone, fields
	return n, nil
}

// hasBlankLine searches b for the end of a header section, skipping the bytes already searched. It
// prevents headers that arrive byte by byte from being parsed once per byte.
func hasBlankLine(b []byte, searched int) bool {
	rest := zerocopy.ToString(b[max(0, min(searched, len(b))-2):])
	return strings.Contains(rest, "\n\r\n") || strings.Contains(rest, "\n\n")
}

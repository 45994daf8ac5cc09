package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/zerocopy"
)

// DefaultIdle is the idle time that ends a message under the zero Framing.
const DefaultIdle = 50 * time.Millisecond

type framingKind uint8

const (
	byIdle framingKind = iota
	byDelimiter
	byLength
	byVarint
	byDigits
	byBlankLine
)

// A Framing defines the message boundaries of a stream. The zero Framing is "idle:50ms".
type Framing struct {
	kind           framingKind
	idle           time.Duration
	delimiter      string
	width          int  // of the length field
	offset         int  // bytes before the length field
	adjust         int  // added to the field's value to give the bytes after it
	isLittleEndian bool // little-endian
}

// The framings of HTTP's own streams.
var (
	SSE  = Framing{kind: byBlankLine}
	GRPC = Framing{kind: byLength, width: 4, offset: 1}
)

// ParseFraming parses one of:
//
//	idle:50ms      this idle time ends a message
//	delimiter:\n   these bytes end a message, with the escapes of a Go string
//	length:4       a binary length of 1 to 8 bytes comes first; length:2le is little-endian
//	length:varint  a base-128 length comes first
//	digits:8       a length of this many decimal digits comes first
//
// A length or digits may be followed by ",offset=N" (N bytes come before it), by
// ",inclusive" (it counts the entire frame) and by ",adjust=N" (N more bytes follow
// than it declares; N may be negative). The empty string gives the zero Framing.
func ParseFraming(s string) (Framing, error) {
	var f Framing
	var err error
	kind, arg, _ := strings.Cut(s, ":")
	switch strings.ToLower(strings.TrimSpace(kind)) {
	case "", "idle":
		if arg = strings.TrimSpace(arg); arg != "" {
			if f.idle, err = time.ParseDuration(arg); f.idle <= 0 {
				err = errors.New("the idle time must be a positive duration such as 50ms")
			}
		}
	case "delimiter":
		f.kind = byDelimiter
		f.delimiter, err = unescape(arg)
	case "length":
		f.kind = byLength
		err = f.parseLength(arg)
	case "digits":
		f.kind = byDigits
		err = f.parseLength(arg)
	default:
		err = errors.New(`use idle:50ms, delimiter:\n, length:4, length:2le, length:varint or digits:8`)
	}
	if err != nil {
		return Framing{}, fmt.Errorf("framing %q: %w", s, err)
	}
	return f, nil
}

func unescape(s string) (string, error) {
	var out []byte
	for s != "" {
		if s[0] != '\\' {
			out, s = append(out, s[0]), s[1:]
			continue
		}
		r, multibyte, rest, err := strconv.UnquoteChar(s, '"')
		switch {
		case err != nil && strings.HasPrefix(s, `\0`):
			out, rest = append(out, 0), s[2:]
		case err != nil:
			return "", errors.New(`unknown escape; write a byte as \x1c`)
		case multibyte:
			out = append(out, string(r)...)
		default:
			out = append(out, byte(r))
		}
		s = rest
	}
	if len(out) == 0 {
		return "", errors.New("the delimiter is empty")
	}
	return string(out), nil
}

func (f *Framing) parseLength(arg string) (err error) {
	options := strings.Split(strings.ToLower(strings.ReplaceAll(arg, " ", "")), ",")
	width := options[0]
	if f.kind == byLength {
		width, f.isLittleEndian = strings.CutSuffix(strings.TrimSuffix(width, "be"), "le")
	}
	if f.kind == byLength && options[0] == "varint" {
		f.kind = byVarint
	} else if f.width, _ = strconv.Atoi(width); f.width < 1 || f.width > 18 || f.kind == byLength && f.width > 8 {
		return errors.New("a length has 1 to 8 bytes, or 1 to 18 digits")
	}
	inclusive := false
	for _, option := range options[1:] {
		name, value, _ := strings.Cut(option, "=")
		n, err := strconv.ParseInt(value, 10, 16)
		switch {
		case option == "inclusive" && f.kind != byVarint:
			inclusive = true
		case name == "offset" && err == nil && n >= 0:
			f.offset = int(n)
		case name == "adjust" && err == nil:
			f.adjust = int(n)
		default:
			return fmt.Errorf("unknown option %q; use offset=N, adjust=N or inclusive", option)
		}
	}
	if inclusive {
		f.adjust -= f.offset + f.width
	}
	return nil
}

// String returns the form that ParseFraming reads.
func (f Framing) String() string {
	var s string
	switch f.kind {
	case byIdle:
		return "idle:" + f.Idle().String()
	case byBlankLine:
		return "events"
	case byDelimiter:
		quoted := strconv.QuoteToASCII(f.delimiter)
		return "delimiter:" + quoted[1:len(quoted)-1]
	case byVarint:
		s = "length:varint"
	case byDigits:
		s = "digits:" + strconv.Itoa(f.width)
	case byLength:
		s = "length:" + strconv.Itoa(f.width)
	}
	if f.isLittleEndian {
		s += "le"
	}
	if f.offset > 0 {
		s += ",offset=" + strconv.Itoa(f.offset)
	}
	if f.kind != byVarint && f.adjust == -f.offset-f.width {
		s += ",inclusive"
	} else if f.adjust != 0 {
		s += ",adjust=" + strconv.Itoa(f.adjust)
	}
	return s
}

// Idle returns the idle time that ends a message, or 0 if the content defines the boundaries.
func (f Framing) Idle() time.Duration {
	if f.kind == byIdle && f.idle == 0 {
		return DefaultIdle
	}
	return f.idle
}

func (f Framing) hasLengthPrefix() bool {
	return f.kind == byLength || f.kind == byVarint || f.kind == byDigits
}

// parsePrefix returns the end offset of the length field of the first frame in b and the frame's
// total size, or zeros if that field is incomplete.
func (f Framing) parsePrefix(b []byte) (end, size int, err error) {
	end = f.offset + f.width
	if len(b) < end {
		return 0, 0, nil
	}
	var length uint64
	switch field := b[f.offset:end]; f.kind {
	case byVarint:
		var n int
		if length, n = binary.Uvarint(b[end:]); n == 0 {
			return 0, 0, nil
		} else if n < 0 {
			return 0, 0, newMalformedError("length", zerocopy.ToString(b[end:]))
		}
		end += n
	case byDigits:
		n, ok := parseDecimal(trimSpace(zerocopy.ToString(field)))
		if !ok {
			return 0, 0, newMalformedError("length", zerocopy.ToString(field))
		}
		length = uint64(n)
	default:
		for i := range field {
			if f.isLittleEndian {
				i = len(field) - 1 - i
			}
			length = length<<8 | uint64(field[i])
		}
	}
	if length > MaxMessage {
		return 0, 0, errMessageSize
	}
	if int(length)+f.adjust < 0 {
		return 0, 0, fmt.Errorf("%w frame: its length, %d, is less than its own header", ErrMalformed, length)
	}
	return end, end + int(length) + f.adjust, nil
}

var errMessageSize = fmt.Errorf("message %w: the limit is %d MiB", ErrTooLarge, MaxMessage>>20)

// Payload returns a frame without its delimiter, or without everything up to the end of its length
// field. Input that is not exactly one frame is returned unchanged.
func (f Framing) Payload(frame []byte) []byte {
	if f.hasLengthPrefix() {
		if end, size, _ := f.parsePrefix(frame); size == len(frame) {
			return frame[end:]
		}
	}
	return bytes.TrimSuffix(frame, []byte(f.delimiter))
}

// Delimiters returns the number of occurrences of the delimiter in b, which is 0 if the framing
// has none.
func (f Framing) Delimiters(b []byte) int {
	if f.kind != byDelimiter {
		return 0
	}
	return bytes.Count(b, []byte(f.delimiter))
}

// AppendFrame is the inverse of Payload. The bytes before the length field are copied from the
// template frame.
func (f Framing) AppendFrame(dst, payload, template []byte) ([]byte, error) {
	if !f.hasLengthPrefix() {
		return append(append(dst, payload...), f.delimiter...), nil
	}
	start := len(dst)
	dst = append(dst, make([]byte, f.offset)...)
	copy(dst[start:], template)
	length := len(payload) - f.adjust
	switch f.kind {
	case byVarint:
		dst = binary.AppendUvarint(dst, uint64(length))
	case byDigits:
		dst = fmt.Appendf(dst, "%0*d", f.width, length)
	default:
		for i := f.width - 1; i >= 0; i-- {
			dst = append(dst, byte(uint64(length)>>(8*i)))
		}
		if f.isLittleEndian {
			slices.Reverse(dst[len(dst)-f.width:])
		}
	}
	dst = append(dst, payload...)
	if _, size, _ := f.parsePrefix(dst[start:]); size != len(dst)-start {
		return dst[:start], fmt.Errorf("a message of %d bytes does not fit the framing %s", len(payload), f)
	}
	return dst, nil
}

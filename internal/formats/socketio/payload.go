package socketio

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
	"github.com/reprise/reprise/session"
)

// The values of the root's attribute "lengths": the length unit of a version 3 payload.
const (
	inUTF16  = "utf-16" // JavaScript string length
	inBytes  = "bytes"
	inRunes  = "characters"
	inBinary = "binary" // a payload that can contain binary data
)

var textLength = regexp.MustCompile(`^([1-9][0-9]{0,8}):`)

// Decode decodes the packets of a message or a body. If the entity does not specify the version or
// the transport, they are inferred from the content.
func (Codec) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	src, version := e.Body, parseQuery(e).Get("EIO")
	if e.Type == "" && string(src) == "ok" { // the response to a POST
		return nil, codecs.ErrNoCodec
	}
	d := &decoder{Arena: nodes.NewArena(ctx, len(src)/16), ctx: ctx, src: src, v3: version == "2" || version == "3"}
	root := new(codecs.Node)
	mayHaveLengths := e.Type == "" && (d.v3 || version == "")
	var err error
	switch {
	case mayHaveLengths && textLength.Match(src):
		d.v3 = true
		err = d.decodeTextPayload(root)
	case mayHaveLengths && len(src) > 0 && src[0] <= 1 && (d.v3 || e.Header.MediaType() == "application/octet-stream"):
		d.v3 = true
		err = d.decodeBinaryPayload(root)
	case e.Type == session.Binary, e.Type == "" && version == "" && !isText(src):
		err = newAppender(root)(d.decodeBinaryPacket(0, len(src)))
	case e.Type == session.Text:
		err = newAppender(root)(d.decodePacket(0, len(src)))
	default:
		err = d.decodeSeparatedPayload(root)
	}
	if err != nil {
		return nil, err
	}
	if d.v3 {
		root.Set("version", "3")
	}
	if root.Attr("lengths") != "" {
		root.DropSpans()
	}
	return root, nil
}

func isText(src []byte) bool {
	return len(src) > 0 && src[0] >= ' ' && utf8.Valid(src)
}

// newAppender returns a function that appends a decoded packet to root.
func newAppender(root *codecs.Node) func(*codecs.Node, error) error {
	return func(packet *codecs.Node, err error) error {
		root.Add(packet)
		return err
	}
}

func (d *decoder) decodeSeparatedPayload(root *codecs.Node) error {
	start := 0
	for packet := range bytes.SplitSeq(d.src, []byte{separator}) {
		if err := newAppender(root)(d.decodePacket(start, start+len(packet))); err != nil {
			return err
		}
		start += len(packet) + 1
	}
	return nil
}

// decodeTextPayload decodes a sequence of LENGTH:PACKET. Implementations differ in the unit of
// LENGTH.
func (d *decoder) decodeTextPayload(root *codecs.Node) (first error) {
	for _, unit := range []string{inUTF16, inBytes, inRunes} {
		bounds, err := splitTextPayload(d.src, unit)
		if err != nil {
			if first == nil {
				first = err
			}
			continue
		}
		root.Set("lengths", unit)
		for i := 0; i < len(bounds) && err == nil; i += 2 {
			err = newAppender(root)(d.decodePacket(bounds[i], bounds[i+1]))
		}
		return err
	}
	return first
}

// splitTextPayload returns the start and end offsets of each packet.
func splitTextPayload(src []byte, unit string) (bounds []int, err error) {
	for pos := 0; pos < len(src); {
		prefix := textLength.FindSubmatch(src[pos:min(pos+10, len(src))])
		if prefix == nil {
			return nil, codecs.Expected(pos, "a packet's length and a colon")
		}
		length, _ := strconv.Atoi(string(prefix[1])) // at most nine digits
		start := pos + len(prefix[0])
		remaining := length
		for pos = start; remaining > 0 && pos < len(src); {
			size, units := measureCharacter(src[pos:], unit)
			pos, remaining = pos+size, remaining-units
		}
		if remaining != 0 {
			return nil, codecs.Expected(start, "a packet of %d characters", length)
		}
		bounds = append(bounds, start, pos)
	}
	return bounds, nil
}

// measureCharacter returns the size in bytes of the first character of text, and its length in
// unit.
func measureCharacter(text []byte, unit string) (size, units int) {
	r, size := utf8.DecodeRune(text)
	switch unit {
	case inBytes:
		return size, size
	case inRunes:
		return size, 1
	}
	return size, utf16.RuneLen(r)
}

// decodeBinaryPayload decodes a sequence of: 0 for text or 1 for binary, one byte per decimal
// digit of the length, 0xFF, and the packet.
func (d *decoder) decodeBinaryPayload(root *codecs.Node) error {
	root.Set("lengths", inBinary)
	for pos := 0; pos < len(d.src); {
		start, length := pos+1, 0
		for ; start < len(d.src) && d.src[start] <= 9 && length <= len(d.src); start++ {
			length = 10*length + int(d.src[start])
		}
		if start++; d.src[pos] > 1 || length == 0 || d.src[pos+1] == 0 || start+length > len(d.src) || d.src[start-1] != 0xff {
			return codecs.Expected(pos, "a packet's kind, a length within the body, and 0xff")
		}
		read := d.decodePacket
		if d.src[pos] == 1 {
			read = d.decodeBinaryPacket
		}
		pos = start + length
		if err := newAppender(root)(read(start, pos)); err != nil {
			return err
		}
	}
	return nil
}

// Encode encodes the packets with the separators or lengths of their protocol version.
func (Codec) Encode(ctx *codecs.Context, e *codecs.Entity, root *codecs.Node) ([]byte, error) {
	var out []byte
	unit := root.Attr("lengths")
	for i, n := range root.Children {
		packet, binary, err := encodePacket(ctx, n, root.Attr("version") == "3")
		if err != nil {
			return nil, err
		}
		switch {
		case unit == inBinary:
			out = appendBinaryLength(out, len(packet), binary)
		case binary && (unit != "" || len(root.Children) > 1):
			return nil, fmt.Errorf(`<%s> requires wire="base64" in a text payload`, n.Name)
		case unit != "":
			out = appendTextLength(out, packet, unit)
		case e.Type != "" && i > 0:
			return nil, fmt.Errorf("<%s> is a second packet, and a WebSocket message contains exactly one", n.Name)
		case e.Type == "" && !binary && bytes.IndexByte(packet, separator) >= 0:
			return nil, fmt.Errorf("<%s> contains the byte 0x1e, which would end the packet", n.Name)
		case i > 0:
			out = append(out, separator)
		}
		out = append(out, packet...)
	}
	return out, nil
}

func appendTextLength(dst, packet []byte, unit string) []byte {
	length := 0
	for len(packet) > 0 {
		size, units := measureCharacter(packet, unit)
		packet, length = packet[size:], length+units
	}
	return append(strconv.AppendInt(dst, int64(length), 10), ':')
}

func appendBinaryLength(dst []byte, length int, binary bool) []byte {
	if dst = append(dst, 0); binary {
		dst[len(dst)-1] = 1
	}
	for _, digit := range []byte(strconv.Itoa(length)) {
		dst = append(dst, digit-'0')
	}
	return append(dst, 0xff)
}

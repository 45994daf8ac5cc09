package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/reprise/reprise/codecs"
)

// bind registers the codec for its media type. Reprise converts its values to XML and back.
func bind(b *codecs.Binder) {
	b.Bind("till", codecs.ContentType("application/x-till"), codecs.Values[Sale]{
		Unmarshal: unmarshal,
		Marshal:   marshal,
		Label:     func(s Sale) string { return s.Action },
	})
}

// A Sale is a cash register message. Its wire format is the action and the ticket, each terminated
// by a zero byte, followed by the lines and a checksum.
type Sale struct {
	Action string `json:"action"`
	Ticket string `json:"ticket"`
	Lines  []Line `json:"lines"`
}

// A Line is eight bytes, big-endian.
type Line struct {
	Article uint32 `json:"article"`
	Cents   int32  `json:"cents"`
}

func unmarshal(_ *codecs.Context, e *codecs.Entity) (Sale, error) {
	last := len(e.Body) - 1
	if last < 0 || e.Body[last] != checksum(e.Body[:last]) {
		return Sale{}, codecs.Expected(max(last, 0), "the checksum")
	}
	fields := bytes.SplitN(e.Body[:last], []byte{0}, 3)
	if len(fields) < 3 || len(fields[2])%8 != 0 {
		return Sale{}, codecs.Expected(last, "an action, a ticket and complete lines")
	}
	sale := Sale{string(fields[0]), string(fields[1]), make([]Line, len(fields[2])/8)}
	_, err := binary.Decode(fields[2], binary.BigEndian, sale.Lines)
	return sale, err
}

func marshal(_ *codecs.Context, _ *codecs.Entity, s Sale) ([]byte, error) {
	if strings.Contains(s.Action+s.Ticket, "\x00") {
		return nil, errors.New("a zero byte would end the action or the ticket early")
	}
	body, err := binary.Append([]byte(s.Action+"\x00"+s.Ticket+"\x00"), binary.BigEndian, s.Lines)
	return append(body, checksum(body)), err
}

func checksum(data []byte) (sum byte) {
	for _, b := range data {
		sum ^= b
	}
	return sum
}

package proxy

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/reprise/reprise/session"
)

// The bits and opcodes of a WebSocket frame header (RFC 6455 section 5.2).
const (
	finalBit, controlBit, opcodeMask = 0x80, 0x08, 0x0f
	maskBit                          = 0x80
	textOpcode                       = 1
	length16, length64               = 126, 127
)

// A messageEditor reads one direction of a WebSocket without extensions, and returns its frames with
// each data message reassembled, edited and sent as a single frame.
type messageEditor struct {
	source  io.Reader
	side    session.Side
	edit    func(*session.Message) error
	opcode  byte // of the message being reassembled
	payload []byte
	output  bytes.Buffer
}

func (e *messageEditor) Read(p []byte) (int, error) {
	for e.output.Len() == 0 {
		if err := e.processFrame(); err != nil {
			return 0, err
		}
	}
	return e.output.Read(p)
}

func (e *messageEditor) processFrame() error {
	frame, err := readWebSocketFrame(e.source, MaxEditedBodySize-len(e.payload))
	if err != nil {
		return err
	}
	if frame.flags&controlBit == 0 {
		e.opcode = max(e.opcode, frame.flags&opcodeMask) // a continuation's opcode is 0
		e.payload = append(e.payload, frame.payload...)
		if frame.flags&finalBit == 0 {
			return nil
		}
		message := session.Message{From: e.side, Type: session.Binary, Body: session.NewBody(e.payload)}
		if e.opcode == textOpcode {
			message.Type = session.Text
		}
		if err := e.edit(&message); err != nil {
			return err
		}
		frame.flags, frame.payload = finalBit|e.opcode, message.Body.Data
		e.opcode, e.payload = 0, nil
	}
	e.output.Write(frame.appendTo(e.output.AvailableBuffer()))
	return nil
}

type webSocketFrame struct {
	flags   byte   // the first byte
	mask    []byte // empty or 4 bytes
	payload []byte // unmasked
}

func readWebSocketFrame(source io.Reader, maxSize int) (frame webSocketFrame, err error) {
	read := func(size int) []byte {
		data := make([]byte, size)
		if err == nil {
			_, err = io.ReadFull(source, data)
		}
		return data
	}
	header := read(2)
	size := uint64(header[1] &^ maskBit)
	switch size {
	case length16:
		size = uint64(binary.BigEndian.Uint16(read(2)))
	case length64:
		size = binary.BigEndian.Uint64(read(8))
	}
	if size > uint64(maxSize) {
		return frame, fmt.Errorf("a rule needs a WebSocket message that exceeds %d MiB", MaxEditedBodySize>>20)
	}
	frame.flags = header[0]
	if header[1]&maskBit != 0 {
		frame.mask = read(4)
	}
	frame.payload = read(int(size))
	applyMask(frame.payload, frame.mask)
	return frame, err
}

func (f webSocketFrame) appendTo(dst []byte) []byte {
	var maskFlag byte
	if len(f.mask) > 0 {
		maskFlag = maskBit
	}
	switch size := len(f.payload); {
	case size < length16:
		dst = append(dst, f.flags, maskFlag|byte(size))
	case size < 1<<16:
		dst = binary.BigEndian.AppendUint16(append(dst, f.flags, maskFlag|length16), uint16(size))
	default:
		dst = binary.BigEndian.AppendUint64(append(dst, f.flags, maskFlag|length64), uint64(size))
	}
	dst = append(append(dst, f.mask...), f.payload...)
	applyMask(dst[len(dst)-len(f.payload):], f.mask)
	return dst
}

func applyMask(payload, mask []byte) {
	if len(mask) == 0 {
		return
	}
	for i := range payload {
		payload[i] ^= mask[i%4]
	}
}

package transport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

// isAllowedInHTTP2 reports whether an HTTP/1 field is sent as a regular HTTP/2 field.
func isAllowedInHTTP2(f session.Field) bool {
	return !f.Is("Host") && (!wire.IsHopByHop(f.Name) || f.Is("TE") && f.Value == "trailers")
}

// queueHeaders encodes the request's fields in their recorded order.
func (c *http2Conn) queueHeaders(s *http2Stream) {
	headerBlock, block := &s.response.headerBlock, c.block[:0]
	if s.id == 1 {
		block = append(block, 0x20) // sets the size of the dynamic table to 0, which satisfies any server's limit
	}
	block = appendLiteralField(block, ":method", headerBlock.Method)
	block = appendLiteralField(block, ":authority", headerBlock.Header.Get("Host"))
	block = appendLiteralField(block, ":scheme", c.origin.Scheme)
	block = appendLiteralField(block, ":path", headerBlock.Target)
	for _, f := range headerBlock.Header {
		if isAllowedInHTTP2(f) && (!s.hasStreamedRequest || !f.Is("Content-Length")) {
			block = appendLiteralField(block, f.Name, f.Value)
		}
	}
	c.block, headerBlock.Header = block, headerBlock.Header[:0]
	s.isSendClosed = !s.hasStreamedRequest && len(s.requestBody) == 0 && s.request.Large == nil
	size := min(len(block), maxFrameSize)
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: s.id, BlockFragment: block[:size], EndStream: s.isSendClosed, EndHeaders: size == len(block)})
	for block = block[size:]; len(block) > 0; block = block[size:] {
		size = min(len(block), maxFrameSize)
		_ = c.framer.WriteContinuation(s.id, size == len(block), block[:size])
	}
}

// appendLiteralField appends a literal field without indexing (RFC 7541 section 6.2.2), with its name
// in lower case. hpack.Encoder would retain the strings, which alias a reused buffer, and spend more
// time on Huffman coding than the rest of the request takes.
func appendLiteralField(dst []byte, name, value string) []byte {
	dst = appendStringLength(append(dst, 0), len(name))
	for i := range len(name) {
		c := name[i]
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return append(appendStringLength(dst, len(value)), value...)
}

// appendStringLength appends an integer with a 7-bit prefix (RFC 7541 section 5.1).
func appendStringLength(dst []byte, length int) []byte {
	const prefixLimit = 1<<7 - 1
	if length < prefixLimit {
		return append(dst, byte(length))
	}
	return binary.AppendUvarint(append(dst, prefixLimit), uint64(length-prefixLimit))
}

// processBufferedFrames handles every complete frame in the socket's buffer, so it never blocks.
func (c *http2Conn) processBufferedFrames() {
	for {
		buffered := c.socket.Buffered()
		if len(buffered) < frameHeaderSize {
			return
		}
		// The framer rejects an oversized frame by its header.
		size := int(binary.BigEndian.Uint32(buffered) >> 8)
		if size <= maxFrameSize && len(buffered) < frameHeaderSize+size {
			return
		}
		frame, err := c.framer.ReadFrame()
		if err == nil {
			err = c.processFrame(frame)
		}
		if err != nil {
			c.fail(fmt.Errorf("%w HTTP/2 frame: %w", wire.ErrMalformed, err))
			return
		}
	}
}

func (c *http2Conn) findStream(id uint32) *http2Stream {
	for _, s := range c.streams {
		if s.id == id {
			return s
		}
	}
	return nil
}

// processFrame returns only connection errors.
func (c *http2Conn) processFrame(frame http2.Frame) error {
	s := c.findStream(frame.Header().StreamID)
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		c.headerSink = headerSink{stream: s, endsStream: f.StreamEnded()}
		return c.processHeaderFragment(f.HeaderBlockFragment(), f.HeadersEnded())
	case *http2.ContinuationFrame:
		return c.processHeaderFragment(f.HeaderBlockFragment(), f.HeadersEnded())
	case *http2.DataFrame:
		c.processData(s, f)
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			c.sendWindow += int64(f.Increment)
		} else if s != nil {
			s.sendWindow += int64(f.Increment)
		}
	case *http2.SettingsFrame:
		c.processSettings(f)
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = c.framer.WritePing(true, f.Data)
		}
	case *http2.GoAwayFrame:
		c.isDraining = true
		for _, s := range slices.Clone(c.streams) {
			if s.id > f.LastStreamID {
				c.endStream(s, c.newRefusalError("GOAWAY", f.ErrCode))
			}
		}
		c.closeIfDrained()
	case *http2.RSTStreamFrame:
		switch {
		case s == nil:
		case s.response.Status == 0 && (f.ErrCode == http2.ErrCodeRefusedStream || f.ErrCode == http2.ErrCodeHTTP11Required):
			c.isDraining = true // the retry gets a new connection, which may reach another server
			c.endStream(s, c.newRefusalError("RST_STREAM", f.ErrCode))
		default:
			c.endStream(s, fmt.Errorf("the server reset the stream with %v", f.ErrCode))
		}
	case *http2.PushPromiseFrame:
		return errors.New("PUSH_PROMISE was received although push is disabled")
	}
	return nil
}

// newRefusalError returns the error of a stream that was provably not processed (RFC 9113 section 8.7).
func (c *http2Conn) newRefusalError(frameType string, code http2.ErrCode) error {
	if code == http2.ErrCodeHTTP11Required {
		c.origin.http2Support.Store(http2Unsupported)
		return errHTTP2Unsupported
	}
	return fmt.Errorf("%w (%s with %v)", ErrUnprocessed, frameType, code)
}

func (c *http2Conn) processSettings(f *http2.SettingsFrame) {
	if f.IsAck() {
		return
	}
	if size, ok := f.Value(http2.SettingInitialWindowSize); ok {
		for _, s := range c.streams {
			s.sendWindow += int64(size) - c.initialStreamSendWindow
		}
		c.initialStreamSendWindow = int64(size)
	}
	if count, ok := f.Value(http2.SettingMaxConcurrentStreams); ok {
		c.maxStreamCount = max(count, 1)
		c.origin.maxStreamCount.Store(c.maxStreamCount)
	}
	_ = c.framer.WriteSettingsAck()
}

func (c *http2Conn) processData(s *http2Stream, f *http2.DataFrame) {
	c.unacknowledgedSize += f.Length
	if c.unacknowledgedSize > connReceiveWindow/2 {
		_ = c.framer.WriteWindowUpdate(0, c.unacknowledgedSize)
		c.unacknowledgedSize = 0
	}
	if s == nil {
		return
	}
	resp, data := s.response, f.Data()
	if resp.Status == 0 || s.unread.Len() > streamReceiveWindow {
		c.resetStream(s, http2.ErrCodeProtocol, fmt.Errorf("%w response: DATA before its headers or beyond the flow-control window", wire.ErrMalformed))
		return
	}
	s.receivedSize += int64(len(data))
	if s.isStreamed {
		s.unread.Write(data)
		s.acknowledgeData(int(f.Length) - len(data)) // the padding
	} else {
		resp.Size += int64(len(data))
		if resp.needsBody(s.request) {
			resp.appendBody(data)
		}
		s.acknowledgeData(int(f.Length))
	}
	if f.StreamEnded() {
		c.completeStream(s)
	}
}

// completeStream handles END_STREAM. A body must match its content-length (RFC 9113 section 8.1.1).
func (c *http2Conn) completeStream(s *http2Stream) {
	var err error
	if declared, ok := s.response.Header.Lookup("content-length"); ok && !wire.IsBodiless(s.request.Method, s.response.Status) {
		switch length, parseErr := strconv.ParseInt(declared, 10, 64); {
		case parseErr != nil || s.receivedSize > length:
			err = fmt.Errorf("%w response: content-length is %q, and the body has %d bytes", wire.ErrMalformed, declared, s.receivedSize)
		case s.receivedSize < length:
			err = fmt.Errorf("%w after %d of %d bytes", io.ErrUnexpectedEOF, s.receivedSize, length)
		}
	}
	if s.isSendClosed {
		c.endStream(s, err)
	} else {
		c.resetStream(s, http2.ErrCodeCancel, err)
	}
}

// A headerSink receives the fields of the header block that is being decoded.
type headerSink struct {
	stream     *http2Stream // nil if the stream has ended; the block still updates the decoder's table
	endsStream bool
	status     int
	size       int // of the decoded fields
	err        error
}

func (h *headerSink) addField(f hpack.HeaderField) {
	h.size += int(f.Size())
	switch s := h.stream; {
	case s == nil || h.err != nil:
	case h.size > wire.MaxHeaderBytes:
		h.err = fmt.Errorf("header section %w: the limit is %d KiB", wire.ErrTooLarge, wire.MaxHeaderBytes>>10)
	case f.Name == ":status":
		h.status, _ = strconv.Atoi(f.Value) // 0 is rejected at the end of the block
	case f.IsPseudo() || f.Name != strings.ToLower(f.Name) || !httpguts.ValidHeaderFieldValue(f.Value):
		h.err = fmt.Errorf("%w header field %.60q", wire.ErrMalformed, f.Name)
	case s.response.Status != 0:
		s.trailer = append(s.trailer, session.Field{Name: f.Name, Value: f.Value})
	case h.status >= http.StatusOK:
		s.response.headerBlock.Header = append(s.response.headerBlock.Header, session.Field{Name: f.Name, Value: f.Value})
	}
}

func (c *http2Conn) processHeaderFragment(fragment []byte, isLast bool) error {
	if _, err := c.decoder.Write(fragment); err != nil || !isLast {
		return err
	}
	if err := c.decoder.Close(); err != nil || c.headerSink.stream == nil {
		return err
	}
	sink := c.headerSink
	s, resp := sink.stream, sink.stream.response
	isTrailer, isInterim := resp.Status != 0, resp.Status == 0 && sink.status < http.StatusOK
	switch {
	case sink.err != nil:
		c.resetStream(s, http2.ErrCodeProtocol, sink.err)
	case isTrailer && !sink.endsStream || isInterim && (sink.endsStream || sink.status < http.StatusContinue):
		c.resetStream(s, http2.ErrCodeProtocol, fmt.Errorf("%w response: a header block is neither a valid status nor a final trailer", wire.ErrMalformed))
	case !isInterim:
		if !isTrailer {
			resp.Status, resp.Header, resp.Size, c.hasResponded = sink.status, resp.headerBlock.Header, int64(len(fragment)), true
		}
		if sink.endsStream {
			c.completeStream(s)
		}
	}
	return nil
}

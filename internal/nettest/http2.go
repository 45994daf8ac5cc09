package nettest

import (
	"bytes"
	"slices"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// An HTTP2Stream is a complete request, with the framer on which to respond to it.
type HTTP2Stream struct {
	*http2.Framer
	Conn Conn
	ID   uint32
	Body string
}

// ServeHTTP2Frames starts a cleartext HTTP/2 server whose handler writes frames itself, and returns its
// origin. The server ignores flow control.
func ServeHTTP2Frames(t testing.TB, handle func(HTTP2Stream)) string {
	return "http://" + Serve(t, Listen(t), func(conn Conn) { conn.ServeHTTP2Frames(handle) })
}

// ServeHTTP2Frames calls handle for each complete request on the connection.
func (c Conn) ServeHTTP2Frames(handle func(HTTP2Stream)) {
	if !c.ExpectString(http2.ClientPreface) {
		return
	}
	framer, bodies := http2.NewFramer(c, c), map[uint32]string{}
	for err := framer.WriteSettings(); err == nil; {
		var frame http2.Frame
		if frame, err = framer.ReadFrame(); err != nil {
			return
		}
		id := frame.Header().StreamID
		if data, ok := frame.(*http2.DataFrame); ok {
			bodies[id] += string(data.Data())
		}
		if message, ok := frame.(interface{ StreamEnded() bool }); ok && message.StreamEnded() {
			handle(HTTP2Stream{framer, c, id, bodies[id]})
		}
	}
}

// Respond sends status 200 with the body and with fields, which alternate names and values.
func (s HTTP2Stream) Respond(body string, fields ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for field := range slices.Chunk(append([]string{":status", "200"}, fields...), 2) {
		_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1], Sensitive: true})
	}
	// After a failed write the next read fails too.
	_ = s.WriteHeaders(http2.HeadersFrameParam{StreamID: s.ID, BlockFragment: block.Bytes(), EndHeaders: true})
	_ = s.WriteData(s.ID, true, []byte(body))
}

// Refuse marks the stream as unprocessed, with GOAWAY or with REFUSED_STREAM.
func (s HTTP2Stream) Refuse(frameType http2.FrameType) {
	if frameType == http2.FrameGoAway {
		_ = s.WriteGoAway(max(s.ID, 2)-2, http2.ErrCodeNo, nil)
	} else {
		_ = s.WriteRSTStream(s.ID, http2.ErrCodeRefusedStream)
	}
}

package proxy

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/session"
)

const (
	frameHeaderSize = 9
	// packedTrailerName is the field that carries a request's entire trailer, because the server keeps
	// only the declared fields.
	packedTrailerName = "reprise-trailer"
)

// A headerOrderConn wraps a client's connection to net/http's HTTP/2 server, which would lose the order
// of a request's fields and reject a path such as /100%. It packs each header block into the query
// of a placeholder request, from which unpackRequest restores it. Other frames pass unchanged.
type headerOrderConn struct {
	*wire.Conn
	framer           *http2.Framer // reads from Conn, writes to output
	output           bytes.Buffer
	block            bytes.Buffer
	encoder          *hpack.Encoder // writes to block
	passThroughCount int            // bytes that are still to pass unchanged
}

func newHeaderOrderConn(conn *wire.Conn) *headerOrderConn {
	c := &headerOrderConn{Conn: conn, passThroughCount: len(http2.ClientPreface)}
	c.framer, c.encoder = http2.NewFramer(&c.output, conn), hpack.NewEncoder(&c.block)
	c.framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	c.framer.MaxHeaderListSize = wire.MaxHeaderBytes
	c.framer.SetMaxReadFrameSize(wire.MaxHeaderBytes)
	return c
}

func (c *headerOrderConn) Read(p []byte) (int, error) {
	for c.output.Len() == 0 && c.passThroughCount == 0 {
		if err := c.readFrame(); err != nil {
			return 0, err
		}
	}
	if c.output.Len() > 0 {
		return c.output.Read(p)
	}
	n, err := c.Conn.Read(p[:min(len(p), c.passThroughCount)])
	c.passThroughCount -= n
	return n, err
}

func (c *headerOrderConn) readFrame() error {
	for len(c.Buffered()) < frameHeaderSize {
		if err := c.Fill(); err != nil {
			return err
		}
	}
	if b := c.Buffered(); http2.FrameType(b[3]) != http2.FrameHeaders {
		c.passThroughCount = frameHeaderSize + int(b[0])<<16 + int(b[1])<<8 + int(b[2])
		return nil
	}
	frame, err := c.framer.ReadFrame()
	if invalid, ok := errors.AsType[http2.StreamError](err); ok {
		// The server resets a stream whose header block is empty, and keeps the connection.
		return c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: invalid.StreamID, EndHeaders: true})
	} else if err != nil {
		return err
	}
	headerBlock := frame.(*http2.MetaHeadersFrame)
	c.block.Reset()
	for _, f := range packHeaders(headerBlock) {
		if err := c.encoder.WriteField(f); err != nil {
			return err
		}
	}
	return c.framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: headerBlock.StreamID, BlockFragment: c.block.Bytes(), EndStream: headerBlock.StreamEnded(), EndHeaders: true,
	})
}

// packHeaders returns the fields that the server receives in place of a header block.
func packHeaders(headerBlock *http2.MetaHeadersFrame) []hpack.HeaderField {
	if headerBlock.Truncated {
		return nil
	}
	if len(headerBlock.PseudoFields()) == 0 {
		trailer := url.Values{}
		for _, f := range headerBlock.Fields {
			trailer.Add(f.Name, f.Value)
		}
		return []hpack.HeaderField{{Name: packedTrailerName, Value: trailer.Encode(), Sensitive: true}}
	}
	if headerBlock.PseudoValue("path") == "" {
		return headerBlock.Fields // the server rejects it
	}
	method := headerBlock.PseudoValue("method")
	fields := []hpack.HeaderField{{Name: ":method", Value: method}, {Name: ":scheme", Value: "https"}, {Name: ":path", Sensitive: true}}
	if !headerBlock.StreamEnded() {
		fields = append(fields, hpack.HeaderField{Name: "trailer", Value: packedTrailerName})
	}
	text := wire.AppendRequestLine(make([]byte, 0, 1<<10), method, headerBlock.PseudoValue("path"), "HTTP/1.1")
	var host string
	var cookies []string
	for _, f := range headerBlock.RegularFields() {
		switch f.Name {
		case "host":
			host = f.Value
		case "cookie":
			cookies = append(cookies, f.Value)
		case "content-length", "trailer", "expect", "connection", "transfer-encoding", "upgrade":
			fields = append(fields, f) // the server interprets or rejects these
		}
	}
	text = wire.AppendField(text, "host", cmp.Or(headerBlock.PseudoValue("authority"), host))
	for _, f := range headerBlock.RegularFields() {
		if f.Name == "cookie" && cookies != nil {
			// HTTP/2 splits the field only to compress it better.
			text, cookies = wire.AppendField(text, f.Name, strings.Join(cookies, "; ")), nil
		} else if f.Name != "cookie" && f.Name != "host" {
			text = wire.AppendField(text, f.Name, f.Value)
		}
	}
	fields[2].Value = "/?" + base64.RawURLEncoding.EncodeToString(append(text, "\r\n"...))
	return fields
}

// unpackRequest returns the request for which r is the placeholder.
func unpackRequest(r *http.Request) (session.Request, error) {
	text, err := base64.RawURLEncoding.DecodeString(r.URL.RawQuery)
	headerBlock := wire.HeaderBlock{Header: make(session.Header, 0, bytes.Count(text, []byte("\n")))}
	if err == nil {
		_, err = headerBlock.ParseRequest(text)
	}
	if r.Method == http.MethodConnect {
		err = errors.New("CONNECT is not supported over HTTP/2")
	}
	return session.Request{Method: headerBlock.Method, Target: headerBlock.Target, Proto: "HTTP/2.0", Header: removeProxyFields(headerBlock.Header)}, err
}

// unpackTrailer gives r the trailer that its client declared, which is filled in at the end of the
// body.
func unpackTrailer(r *http.Request) {
	packed, declared := r.Trailer, maps.Clone(r.Trailer)
	delete(declared, http.CanonicalHeaderKey(packedTrailerName))
	if r.Trailer = nil; len(declared) > 0 || r.ContentLength < 0 {
		r.Trailer, r.Body = declared, &trailerBody{r.Body, packed, declared}
	}
}

// A trailerBody unpacks a trailer at its end.
type trailerBody struct {
	io.ReadCloser
	packed, trailer http.Header
}

func (b *trailerBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) && b.trailer != nil {
		fields, _ := url.ParseQuery(b.packed.Get(packedTrailerName)) // packHeaders encoded it
		for name, values := range fields {
			b.trailer[http.CanonicalHeaderKey(name)] = values
		}
		b.trailer = nil
	}
	return n, err
}

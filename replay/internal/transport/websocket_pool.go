package transport

import (
	"context"
	"crypto/sha1"
	"encoding/base64"
	"io"
	"net/http"
	"runtime"
	"sync"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/internal/wire"
)

const (
	deflateExtension = "permessage-deflate"
	// placeholderURL is passed to websocket.Dial, whose transport ignores it.
	placeholderURL = "ws://origin"
	// acceptKeySuffix is the GUID of RFC 6455 section 1.3.
	acceptKeySuffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
)

func newDialOptions(transport http.RoundTripper, isCompressed bool) *websocket.DialOptions {
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}
	if isCompressed {
		// Context takeover would cost over a megabyte per virtual user, and tie a messageCodec to one socket.
		options.CompressionMode = websocket.CompressionNoContextTakeover
	}
	return options
}

// A messageCodec is a websocket.Conn that is attached to a socket only while it reads or writes one
// message. It has no state between messages, so idle sockets need not each retain its 10 to 14 kB.
type messageCodec struct {
	conn       *websocket.Conn
	attachment *attachment
}

// An attachment is what a messageCodec currently reads and writes.
type attachment struct {
	io.Reader
	io.Writer
}

// Close leaves the socket open, since the stream owns it.
func (*attachment) Close() error { return nil }

// RoundTrip accepts a handshake without I/O. The library has no other constructor for a client.
func (a *attachment) RoundTrip(request *http.Request) (*http.Response, error) {
	digest := sha1.Sum([]byte(request.Header.Get("Sec-WebSocket-Key") + acceptKeySuffix))
	header := request.Header.Clone()
	header.Set("Sec-WebSocket-Accept", base64.StdEncoding.EncodeToString(digest[:]))
	return &http.Response{StatusCode: http.StatusSwitchingProtocols, Header: header, Body: a}, nil
}

// A codecPool contains the idle codecs for either compressed or uncompressed sockets.
type codecPool struct {
	idle         sync.Pool
	isCompressed bool
}

func (p *codecPool) acquire(reader io.Reader, writer io.Writer) (*messageCodec, error) {
	codec, ok := p.idle.Get().(*messageCodec)
	if !ok {
		target := new(attachment)
		conn, _, err := websocket.Dial(context.Background(), placeholderURL, newDialOptions(target, p.isCompressed))
		if err != nil {
			return nil, err
		}
		conn.SetReadLimit(wire.MaxMessage)
		codec = &messageCodec{conn, target}
		// An open websocket.Conn is never collected: it has a finalizer and refers to itself.
		runtime.AddCleanup(codec, func(conn *websocket.Conn) { _ = conn.CloseNow() }, conn)
	}
	*codec.attachment = attachment{reader, writer}
	return codec, nil
}

// release detaches codec. Only one that has ended at a message boundary isReusable.
func (p *codecPool) release(codec *messageCodec, isReusable bool) {
	*codec.attachment = attachment{}
	if isReusable {
		p.idle.Put(codec)
	} else {
		_ = codec.conn.CloseNow() // it may be closed already
	}
}

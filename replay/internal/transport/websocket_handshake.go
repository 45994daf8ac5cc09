package transport

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/reprise/reprise/internal/wire"
)

// A webSocketHandshake is sent as it was recorded. coder/websocket generates its key and verifies
// its response.
type webSocketHandshake struct {
	client      *Client
	req         *Request
	headerBlock wire.HeaderBlock
	resp        Response
	conn        *http1Conn // closed when the context of send ends
	err         error      // without the library's wrapping
}

// send returns nil if the server has switched protocols, or has responded with another status.
func (h *webSocketHandshake) send(ctx context.Context) error {
	if _, err := h.headerBlock.ParseRequest(h.req.Wire); err != nil {
		return err
	}
	header := h.headerBlock.Header
	options := newDialOptions(h, strings.Contains(header.Get("Sec-WebSocket-Extensions"), deflateExtension))
	for name := range strings.SplitSeq(strings.Join(header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			options.Subprotocols = append(options.Subprotocols, name)
		}
	}
	verified, _, err := websocket.Dial(ctx, placeholderURL, options)
	switch {
	case err == nil:
		return verified.CloseNow() // it is not attached to the socket
	case h.resp.Status != 0 && h.resp.Status != http.StatusSwitchingProtocols:
		return nil
	case h.err != nil:
		return h.err
	}
	return err
}

// RoundTrip sends the recorded headers, with the key and the extensions that the library chose.
func (h *webSocketHandshake) RoundTrip(generated *http.Request) (*http.Response, error) {
	header := h.headerBlock.Header
	for _, name := range []string{"Connection", "Upgrade", "Sec-WebSocket-Version", "Sec-WebSocket-Key", "Sec-WebSocket-Extensions"} {
		_, recorded := header.Lookup(name)
		switch value := generated.Header.Get(name); {
		case value == "":
			header = header.Without(name)
		case !recorded || strings.HasPrefix(name, "Sec-"):
			header = header.With(name, value)
		}
	}
	req := *h.req
	req.Method = http.MethodGet
	req.Wire = wire.AppendHeader(wire.AppendRequestLine(nil, req.Method, h.headerBlock.Target, "HTTP/1.1"), header)
	req.isUpgrade = true
	if h.conn, _, h.err = h.client.startHTTP1(generated.Context(), &req, &h.resp); h.err != nil {
		return nil, h.err
	}
	if h.resp.Status != http.StatusSwitchingProtocols {
		return nil, fmt.Errorf("status %d", h.resp.Status)
	}
	in := &http.Response{StatusCode: h.resp.Status, Header: http.Header{}, Body: new(attachment)}
	for _, f := range h.resp.Header {
		in.Header.Add(f.Name, f.Value)
	}
	return in, nil
}

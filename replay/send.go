package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/netio"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/transport"
	"github.com/reprise/reprise/session"
)

// SendRequest sends one request to origin through the replay's transport, and returns the exchange.
//
// The request is sent with its headers in their order and letter case, without correlation,
// cookies or validation, and redirects are not followed. Host and Content-Length are set from
// origin and the body. HTTP/2 is used if request.Proto is "HTTP/2.0" and the origin supports it.
// Of the options, only Timeout and Upstream apply.
func SendRequest(ctx context.Context, origin string, request session.Request, options Options) (*session.Exchange, error) {
	destination, err := transport.NewOrigin(origin, netio.Dialer(options.Upstream))
	if err != nil {
		return nil, err
	}
	_, host, _ := strings.Cut(destination.URL, "://")
	if _, hasHost := request.Header.Lookup("Host"); !hasHost {
		request.Header = slices.Concat(session.Header{{Name: "Host"}}, request.Header)
	}
	request.Header = request.Header.With("Host", host).Without("Transfer-Encoding")
	if _, hasLength := request.Header.Lookup("Content-Length"); hasLength || request.Body.Size > 0 || !session.IsSafe(request.Method) {
		request.Header = request.Header.With("Content-Length", strconv.FormatInt(request.Body.Size, 10))
	}
	if err := validateRequest(&request); err != nil {
		return nil, err
	}
	x := &session.Exchange{Kind: session.HTTP, Origin: destination.URL, Request: request, Start: time.Now()}
	outgoing := transport.Request{
		Origin: destination, Method: request.Method, Start: x.Start, Timeout: cmp.Or(options.Timeout, DefaultTimeout),
		Wire:  wire.AppendHeader(wire.AppendRequestLine(nil, request.Method, request.Target, "HTTP/1.1"), request.Header),
		HTTP2: request.Proto == "HTTP/2.0", Keep: true, Cancellable: true,
	}
	outgoing.Clear = outgoing.HTTP2 && !destination.IsSecure()
	if request.Body.Loaded() {
		outgoing.Wire = append(outgoing.Wire, request.Body.Data...)
	} else {
		outgoing.Large = &request.Body
	}
	var client transport.Client
	defer client.Reset()
	defer context.AfterFunc(ctx, client.Interrupt)()
	var response transport.Response
	if err := client.Do(ctx, &outgoing, &response); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	x.Timing.End = time.Since(x.Start)
	x.Timing.FirstByte = x.Timing.End
	x.Response = &session.Response{Proto: "HTTP/1.1", Status: response.Status, Header: response.Header, Body: session.NewBody(response.Body), Trailer: response.Trailer}
	x.Response.Body.Truncated = len(response.Body) > codecs.MaxSize
	if destination.Multiplexes() {
		x.Response.Proto = "HTTP/2.0"
	}
	return x, nil
}

// validateRequest rejects text that would change the framing of the request.
func validateRequest(request *session.Request) error {
	if !httpguts.ValidHeaderFieldName(request.Method) {
		return fmt.Errorf("invalid method %q: expected a token such as GET or POST", request.Method)
	}
	if request.Target == "" || strings.ContainsFunc(request.Target, func(r rune) bool { return r <= ' ' }) {
		return fmt.Errorf("invalid request target %q: expected a path without spaces or control characters", request.Target)
	}
	for _, field := range request.Header {
		if !httpguts.ValidHeaderFieldName(field.Name) || !httpguts.ValidHeaderFieldValue(field.Value) {
			return fmt.Errorf("invalid header %q: expected a token as its name, and no control characters in its value", field.Name)
		}
	}
	return nil
}

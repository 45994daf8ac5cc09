package session

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func atMillis(n int) time.Time { return time.UnixMilli(int64(n)) }

func newExchange(id int, kind Kind, start, headers, end int, header ...Field) *Exchange {
	return &Exchange{
		ID: id, Kind: kind, Start: atMillis(start), Response: &Response{Status: 200, Header: header},
		Timing: Timing{FirstByte: atMillis(headers).Sub(atMillis(start)), End: atMillis(end).Sub(atMillis(start))},
	}
}

func withMessages(x *Exchange, messages ...Message) *Exchange {
	x.Messages = messages
	return x
}

func TestTimelineOrder(t *testing.T) {
	for name, c := range map[string]struct {
		exchanges []*Exchange
		expected  string
	}{
		"a long poll is dated by its body": {
			[]*Exchange{newExchange(1, HTTP, 0, 1, 900), newExchange(2, HTTP, 800, 810, 810)},
			"request1 headers1 request2 headers2 body2 body1",
		},
		"a body of known length is dated by its headers": {
			[]*Exchange{newExchange(1, HTTP, 0, 1, 900, Field{"Content-Length", "9"}), newExchange(2, HTTP, 800, 810, 810)},
			"request1 headers1 body1 request2 headers2 body2",
		},
		"equal timestamps keep the order of exchanges": {
			[]*Exchange{newExchange(1, HTTP, 0, 0, 0), newExchange(2, HTTP, 0, 0, 0)},
			"request1 headers1 body1 request2 headers2 body2",
		},
		"messages keep their order when timestamps disagree": {
			[]*Exchange{withMessages(newExchange(1, WebSocket, 0, 5, 99), Message{From: Client, At: atMillis(4)}, Message{From: Server, At: atMillis(3)})},
			"request1 headers1 client1 server1",
		},
		"a gRPC request message precedes the response headers": {
			[]*Exchange{withMessages(newExchange(1, GRPC, 0, 5, 9), Message{From: Client, At: atMillis(1)}, Message{From: Server, At: atMillis(6)})},
			"request1 client1 headers1 server1",
		},
		"an aborted request and a TCP stream have no response": {
			[]*Exchange{{ID: 1, Kind: HTTP}, {ID: 2, Kind: TCP, Messages: []Message{{From: Server}}}},
			"request1 server2",
		},
	} {
		var labels []string
		for _, e := range Timeline(c.exchanges) {
			label := [...]string{"request", "headers", "body", string(e.From())}[e.Kind]
			labels = append(labels, fmt.Sprint(label, e.Exchange.ID))
		}
		if actual := strings.Join(labels, " "); actual != c.expected {
			t.Errorf("%s: actual %q, expected %q", name, actual, c.expected)
		}
	}
}

func TestMainOriginSkipsRedirectOnlyOrigins(t *testing.T) {
	var exchanges []*Exchange
	for _, origin := range []string{"redirector", "application", "api", "api"} {
		exchanges = append(exchanges, &Exchange{Origin: origin, Response: &Response{Status: 200}})
	}
	exchanges[0].Response.Status = 301
	if actual := FindMainOrigin(exchanges, func(x *Exchange) bool { return x.Origin != "api" }); actual != "application" {
		t.Errorf("with navigations: actual %q, expected application", actual)
	}
	if actual := FindMainOrigin(exchanges, func(*Exchange) bool { return false }); actual != "api" {
		t.Errorf("without navigations: actual %q, expected api", actual)
	}
}

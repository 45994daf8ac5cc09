// Package traffic builds sessions for tests, from text.
package traffic

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/session"
)

// Origin is the origin of every HTTP exchange.
const Origin = "https://shop.test"

// Start is the start time of every session.
var Start = time.Unix(1_800_000_000, 0)

// HTTP returns an exchange. request and response each consist of a start line ("GET /cart",
// "200"), header lines, and optionally a blank line and a body.
func HTTP(request, response string) *session.Exchange {
	line, header, body := parse(request)
	method, target, _ := strings.Cut(line, " ")
	x := &session.Exchange{
		Kind: session.HTTP, Origin: Origin, Conn: 1,
		Request: session.Request{Method: method, Target: target, Proto: "HTTP/1.1", Header: header, Body: body},
		Timing:  session.Timing{Sent: time.Millisecond, FirstByte: 3 * time.Millisecond, End: 20 * time.Millisecond},
	}
	line, header, body = parse(response)
	status, _ := strconv.Atoi(line)
	x.Response = &session.Response{Proto: "HTTP/1.1", Status: status, Reason: http.StatusText(status), Header: header, Body: body}
	return x
}

func parse(text string) (first string, header session.Header, body session.Body) {
	headerText, content, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(headerText, "\n")
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		header = append(header, session.Field{Name: name, Value: value})
	}
	if content != "" {
		body = session.NewBody([]byte(content))
	}
	return lines[0], header, body
}

// Stream returns an exchange of text messages, each prefixed with ">" for the client or "<" for
// the server.
func Stream(kind session.Kind, messages ...string) *session.Exchange {
	var x *session.Exchange
	switch kind {
	case session.WebSocket:
		x = HTTP("GET /socket\nUpgrade: websocket", "101\nUpgrade: websocket")
	case session.SSE:
		x = HTTP("GET /events", "200\nContent-Type: text/event-stream")
	default:
		x = &session.Exchange{Origin: "tcp://db.test:6379", Conn: 1, Timing: session.Timing{End: 20 * time.Millisecond}}
	}
	x.Kind = kind
	for i, text := range messages {
		from := map[byte]session.Side{'>': session.Client, '<': session.Server}[text[0]]
		x.Messages = append(x.Messages, session.Message{Seq: i + 1, From: from, Type: session.Text, Body: session.NewBody([]byte(text[1:]))})
	}
	return x
}

// Session assigns IDs to the exchanges, and start times one second apart.
func Session(exchanges ...*session.Exchange) *session.Session {
	at := Start
	for i, x := range exchanges {
		at = at.Add(time.Second)
		x.ID, x.Start = i+1, at
		for j := range x.Messages {
			x.Messages[j].At = at.Add(time.Duration(j+4) * time.Millisecond)
		}
	}
	return &session.Session{Info: session.Info{Started: Start, Ended: at.Add(time.Second), Count: len(exchanges)}, Exchanges: exchanges}
}

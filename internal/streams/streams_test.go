package streams

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/session"
)

func millis(n int) time.Duration { return time.Duration(n) * time.Millisecond }

var epoch = time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)

func newExchange(start, end int, request string, status int, body string) *session.Exchange {
	method, target, _ := strings.Cut(request, " ")
	return &session.Exchange{
		Kind: session.HTTP, Origin: "http://shop.test", Start: epoch.Add(millis(start)), Timing: session.Timing{FirstByte: time.Millisecond, End: millis(end - start)},
		Request:  session.Request{Method: method, Target: target},
		Response: &session.Response{Status: status, Header: session.Header{{Name: "Content-Type", Value: "application/json"}}, Body: session.NewBody([]byte(body))},
	}
}

// newWebSocket takes messages of the form "MILLISECONDS > TEXT" (client) or "MILLISECONDS < TEXT" (server).
func newWebSocket(messages []string) *session.Exchange {
	x := newExchange(0, 100_000, "GET /", 101, "")
	x.Kind, x.Response.Header = session.WebSocket, nil
	for i, text := range messages {
		parts := strings.SplitN(text, " ", 3)
		at, _ := strconv.Atoi(parts[0])
		from := map[string]session.Side{">": session.Client, "<": session.Server}[parts[1]]
		x.Messages = append(x.Messages, session.Message{Seq: i + 1, From: from, Type: session.Text, At: epoch.Add(millis(at)), Body: session.NewBody([]byte(parts[2]))})
	}
	return x
}

// The fixtures use no English names, since the inference must not depend on them.
func TestMessageRoles(t *testing.T) {
	for name, c := range map[string]struct {
		messages []string
		expected string // per server message: its role or, for a reply, the Seq of its request
	}{
		"replies out of order echo a counter": {
			[]string{`3000 > {"nr":1,"hva":"sok"}`, `3001 > {"nr":2,"hva":"sok"}`, `3010 < {"nr":2}`, `9000 < {"nr":1}`}, "2 1",
		},
		"a counter is echoed under another name": {
			[]string{`3000 > {"nr":7}`, `3001 > {"nr":8}`, `3010 < {"svar":8}`, `3020 < {"svar":7}`}, "2 1",
		},
		"a number that repeats is not a counter": {
			[]string{`3000 > {"rom":5}`, `3001 > {"rom":5}`, `9000 < {"rom":5}`}, "push",
		},
		"progress is superseded by the result": {
			[]string{`3000 > {"nr":1}`, `3010 < {"nr":1,"fase":"start"}`, `3020 < {"nr":1,"fase":"slutt"}`}, "push 1",
		},
		"a class that arrives unsolicited is not the reply": {
			[]string{`2500 < {"kurs":10}`, `3000 > {"hva":"kjop"}`, `3005 < {"kurs":11}`, `3010 < {"kvittering":"ja"}`}, "push push 2",
		},
		"one heartbeat after a long idle time": {
			[]string{`25000 < {"hva":"tikk","tid":1700000000}`, `25001 > {"hva":"takk","tid":1700000000}`}, "keepalive",
		},
		"repeated heartbeats with a counter": {
			[]string{`300 < {"hva":"tikk","nr":1}`, `301 > {"svar":"takk"}`, `600 < {"hva":"tikk","nr":2}`, `601 > {"svar":"takk"}`}, "keepalive keepalive",
		},
		"a notification that triggers a request is not a heartbeat": {
			[]string{`25000 < {"hva":"ferdig"}`, `25001 > {"hva":"hent"}`, `25010 < {"innhold":"tekst"}`}, "push 2",
		},
	} {
		var roles []string
		for _, message := range Analyze([]*session.Exchange{newWebSocket(c.messages)}, builtin.Binder(), Hints{}).Channels[0].Messages {
			if message.Role == Reply {
				roles = append(roles, fmt.Sprint(message.ReplyTo.Message.Seq))
			} else {
				roles = append(roles, map[Role]string{Push: "push", KeepAlive: "keepalive"}[message.Role])
			}
		}
		if actual := strings.Join(roles, " "); actual != c.expected {
			t.Errorf("%s: actual %q, expected %q", name, actual, c.expected)
		}
	}
}

// In random conversations, a reply never precedes its request, and a request has at most one
// reply per schema.
func TestRepliesAreCausalInRandomConversations(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	bodies := []string{`{"nr":%d}`, `{"nr":%d,"fase":"start"}`, `{"kurs":%d}`, `[%d,"tikk"]`, `%d`, `tekst nummer %d`}
	replyCount := 0
	for range 300 {
		var messages []string
		for at := 0; len(messages) < 20; at += 1 + []int{0, 5, 300, 3000}[random.IntN(4)] {
			messages = append(messages, fmt.Sprintf("%d %c "+bodies[random.IntN(len(bodies))], at+2, "<>"[random.IntN(2)], random.IntN(12)))
		}
		type replyKey struct {
			request *Action
			schema  string
		}
		seen := map[replyKey]bool{}
		for _, message := range Analyze([]*session.Exchange{newWebSocket(messages)}, builtin.Binder(), Hints{}).Channels[0].Messages {
			if message.Role != Reply {
				continue
			}
			key := replyKey{message.ReplyTo, message.Class.schema}
			if message.ReplyTo.At.After(message.At) || message.ReplyTo.IsHeartbeat || seen[key] {
				t.Fatalf("invalid reply %d in %q", message.Message.Seq, messages)
			}
			seen[key] = true
			replyCount++
		}
	}
	if replyCount == 0 {
		t.Fatal("no conversation had a reply")
	}
}

func TestLongPollSeries(t *testing.T) {
	write := newExchange(800, 810, "POST /bestill", 200, "")
	for name, c := range map[string]struct {
		first, second     *session.Exchange
		expectedPollCount int
	}{
		"early headers and a numeric cursor": {newExchange(0, 820, "GET /nytt?fra=4", 200, `[{"nr":5}]`), newExchange(825, 900, "GET /nytt?fra=5", 200, `[]`), 2},
		"a number from no response":          {newExchange(0, 820, "GET /vare?nr=4", 200, `{}`), newExchange(825, 900, "GET /vare?nr=5", 200, `{}`), 0},
		"an authentication challenge":        {newExchange(0, 820, "GET /nytt", 401, `{}`), newExchange(825, 900, "GET /nytt", 200, `{}`), 0},
		"responses that were not held":       {newExchange(0, 10, "GET /nytt", 200, `{}`), newExchange(15, 25, "GET /nytt", 200, `{}`), 0},
	} {
		pollCount := 0
		for _, action := range Analyze([]*session.Exchange{c.first, write, c.second}, builtin.Binder(), Hints{}).Actions {
			if action.IsPoll() {
				pollCount++
			}
		}
		if pollCount != c.expectedPollCount {
			t.Errorf("%s: %d polls, expected %d", name, pollCount, c.expectedPollCount)
		}
	}
}

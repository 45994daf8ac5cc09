package mock

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/session"
)

// statusRecorder is a Writer that records only the status.
type statusRecorder struct {
	serve.Writer
	status int
}

func (l *statusRecorder) Send(r *serve.Response) { l.status = r.Status }

// BenchmarkHandle measures matching, state, rendering and the journal, without the network.
func BenchmarkHandle(b *testing.B) {
	const xml = "<request><function>query#</function><account>{{ account }}</account></request>"
	for _, c := range []struct{ name, rule, target, body string }{
		{"fixed", `{request: {path: /orders/#}, response: {text: ok}}`, "/orders/#", ""},
		{"stateful", `{request: {path: /, xml: "` + xml + `"}, state: {key: "{{ account }}"}, response: {xml: "<a>{{ account }} {{ state.calls }}</a>"}}`, "/", xml},
	} {
		for _, count := range []int{100, 10_000} {
			b.Run(fmt.Sprint(c.name, "/", count), func(b *testing.B) {
				var text strings.Builder
				requests := make([]codecs.Entity, count)
				for i := range requests {
					numbered := strings.NewReplacer("#", fmt.Sprint(i)).Replace
					text.WriteString("- " + numbered(c.rule) + "\n")
					requests[i] = codecs.Entity{Kind: session.HTTP, From: session.Client, Method: "POST", Target: numbered(c.target),
						Header: session.Header{{Name: "Content-Type", Value: "application/xml"}}, Body: []byte(numbered(c.body))}
				}
				f, err := rule.Parse("rules", []byte(text.String()))
				if err != nil {
					b.Fatal(err)
				}
				s, err := Start(Options{Rules: f.Rules})
				if err != nil {
					b.Fatal(err)
				}
				defer s.Close()
				s.rules.getSnapshot()
				client := new(statusRecorder)
				call := &serve.Call{Conn: &serve.Conn{}, Writer: client, RawHeaders: "POST / HTTP/1.1\r\n\r\n"}
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					call.Entity = requests[i*37%count]
					if s.handle(call); client.status != 200 {
						b.Fatal(client.status)
					}
				}
			})
		}
	}
}

// BenchmarkHandleRecorded measures the playback of 100 exchanges to a browser, without the network.
func BenchmarkHandleRecorded(b *testing.B) {
	header := session.Header{{Name: "Host", Value: "shop.test"}, {Name: "User-Agent", Value: "Mozilla/5.0"}, {Name: "Cookie", Value: "session=9f2c61d07ab34e58; theme=dark"}}
	for _, name := range strings.Fields("Accept Accept-Encoding Accept-Language sec-ch-ua sec-ch-ua-mobile sec-ch-ua-platform Sec-Fetch-Site Sec-Fetch-Mode Sec-Fetch-Dest Referer") {
		header = append(header, session.Field{Name: name, Value: "value"})
	}
	recording := new(session.Session)
	for i := range 100 {
		recording.Exchanges = append(recording.Exchanges, &session.Exchange{
			ID: i + 1, Kind: session.HTTP, Origin: "https://shop.test", Request: session.Request{Method: "GET", Target: fmt.Sprint("/api/orders/", i), Header: header},
			Response: &session.Response{Status: 200, Header: session.Header{{Name: "Set-Cookie", Value: "session=9f2c61d07ab34e58"}}, Body: session.NewBody([]byte("{}"))},
		})
	}
	s, err := Start(Options{Recording: recording})
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	client := new(statusRecorder)
	call := &serve.Call{Conn: &serve.Conn{}, Writer: client, IsLocalHost: true, RawHeaders: strings.Repeat("x", 700)}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		call.Entity = *codecs.RequestOf(recording.Exchanges[i*37%100])
		if s.handle(call); client.status != 200 {
			b.Fatal(client.status)
		}
	}
}

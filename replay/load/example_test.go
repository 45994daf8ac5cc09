package load_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/replay/load"
	"github.com/reprise/reprise/session"
)

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()

	// Most programs load a recording from its file, with replay.Open.
	recording := &session.Session{Info: session.Info{Name: "ping"}, Exchanges: []*session.Exchange{{
		ID: 1, Kind: session.HTTP, Name: "GET /ping", Origin: "https://shop.test",
		Request:  session.Request{Method: "GET", Target: "/ping", Proto: "HTTP/1.1", Header: session.Header{{Name: "Host", Value: "shop.test"}}},
		Response: &session.Response{Proto: "HTTP/1.1", Status: 200},
	}}}
	plan, err := replay.FromSession(recording, replay.Options{Targets: []string{server.URL}, Load: true})
	if err != nil {
		log.Fatal(err)
	}
	test, err := load.New(load.Config{
		Scenarios:  []load.Scenario{{Plan: plan}},
		Profile:    load.Profile{Users: 5, Iterations: 100},
		Thresholds: []string{"p95 < 20s"},
	})
	if err != nil {
		log.Fatal(err)
	}
	result, err := test.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Load)
	fmt.Println(result.Passed, result.Requests, result.Iterations)
	// Output:
	// 5 users, 100 iterations in all
	// true 100 100 passed, 0 failed
}

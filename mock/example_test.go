package mock_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/mock/state"
)

func printResponse(url string) {
	response, err := http.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	fmt.Println(string(body))
}

func Example() {
	s, err := mock.Start(mock.Options{Source: "../examples/mock/payment.yaml"})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	for range 3 {
		printResponse(s.URL() + "/payments/42")
	}
	// Output:
	// {"order":"42","status":"processing"}
	// {"order":"42","status":"processing"}
	// {"order":"42","status":"succeeded"}
}

func ExampleServer_Put() {
	s, err := mock.Start(mock.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	request := rule.Request{Method: "GET", Path: "/hello/{name}"}
	if _, err := s.Put(rule.Rule{Request: request, Response: rule.Response{Content: rule.Content{Text: "Hello, {{ name }}"}}}); err != nil {
		log.Fatal(err)
	}
	printResponse(s.URL() + "/hello/world")
	found, _ := s.Find(request)
	fmt.Println(len(found), found[0].Target)
	// Output:
	// Hello, world
	// 1 /hello/world
}

// Where no rule matches, a handler responds, with the same state as the rules.
func ExampleStateOf() {
	s, err := mock.Start(mock.Options{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var visits int64
		err := mock.StateOf(r).Update(r.URL.Path, func(record state.Record) (state.Record, time.Duration) {
			record.Calls++
			visits = record.Calls
			return record, time.Hour
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, "visit ", visits)
	})})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	printResponse(s.URL() + "/a")
	printResponse(s.URL() + "/a")
	// Output:
	// visit 1
	// visit 2
}

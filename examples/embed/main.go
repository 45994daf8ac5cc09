// Embed records a client, replays it and mocks its server, through the public packages alone.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/replay"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	dir, err := os.MkdirTemp("", "embed")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	name := filepath.Join(dir, "stock")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"mugs":12}`)
	}))
	defer server.Close()

	r, err := recorder.Start(name, recorder.Options{Proxy: proxy.Options{Reverse: server.URL}})
	if err != nil {
		return err
	}
	defer r.Close()
	if err := printStock(out, "recorded", "http://"+r.Addr()); err != nil {
		return err
	}
	if err := r.Close(); err != nil {
		return err
	}

	plan, err := replay.Open(name, replay.Options{})
	if err != nil {
		return err
	}
	summary, err := plan.Once(context.Background(), replay.Hooks{})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "replayed", summary.Requests, "passed:", summary.Passed)

	server.Close()
	m, err := mock.Start(mock.Options{Source: name})
	if err != nil {
		return err
	}
	defer m.Close()
	return printStock(out, "mocked", m.URL())
}

func printStock(out io.Writer, label, origin string) error {
	response, err := http.Get(origin + "/stock")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	fmt.Fprintln(out, label, string(body))
	return err
}

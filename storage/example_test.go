package storage_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	name := filepath.Join(dir, "checkout")

	w, err := storage.Create(name)
	if err != nil {
		log.Fatal(err)
	}
	w.Put(&session.Exchange{
		ID: 1, Kind: session.HTTP, Origin: "https://shop.test",
		Request:  session.Request{Method: "GET", Target: "/cart"},
		Response: &session.Response{Status: 200, Body: session.NewBody([]byte("empty"))},
	})
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}

	s, err := storage.Load(name)
	if err != nil {
		log.Fatal(err)
	}
	for _, x := range s.Exchanges {
		fmt.Printf("%s: %s\n", x.URL(), x.Response.Body.Data)
	}
	// Output: https://shop.test/cart: empty
}

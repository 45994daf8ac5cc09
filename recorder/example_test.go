package recorder_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/storage"
)

func Example() {
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"state":"PAID"}`)
	}))
	defer shop.Close()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	ca, _ := certs.New() // omit the CA to use that of this installation
	r, err := recorder.Start(filepath.Join(dir, "checkout"), recorder.Options{Proxy: proxy.Options{CA: ca}})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Host: r.Addr()})}}
	r.Step("check the order")
	if _, err := client.Get(shop.URL + "/orders/1042"); err != nil {
		log.Fatal(err)
	}
	if err := r.Close(); err != nil {
		log.Fatal(err)
	}

	stored, err := storage.Open(r.Path())
	if err != nil {
		log.Fatal(err)
	}
	defer stored.Close()
	x, _ := stored.Exchange(1)
	fmt.Printf("%s: %s\n%s", stored.Marks()[0].Text, x.Name, x.Response.Body.XML)
	// Output:
	// check the order: GET /orders/{id}
	// <body codec="json">
	//   <state>PAID</state>
	// </body>
}

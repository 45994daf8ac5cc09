package replay_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/proxy"
	"github.com/reprise/reprise/recorder"
	"github.com/reprise/reprise/replay"
)

// newShop starts a server that requires its own random token in each order.
func newShop() *httptest.Server {
	token, mux := uuid.NewString(), http.NewServeMux()
	mux.HandleFunc("GET /token", func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, token) })
	mux.HandleFunc("POST /order", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("token") != token {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	return httptest.NewServer(mux)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A session that is recorded on one server is replayed against another, which has a different
// token.
func Example() {
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	name := filepath.Join(dir, "visit")
	first, second := newShop(), newShop()
	defer first.Close()
	defer second.Close()

	rec := must(recorder.Start(name, recorder.Options{Proxy: proxy.Options{Reverse: first.URL, CA: must(certs.New())}}))
	token := must(io.ReadAll(must(http.Get("http://" + rec.Addr() + "/token")).Body))
	must(http.PostForm("http://"+rec.Addr()+"/order", map[string][]string{"token": {string(token)}}))
	must(0, rec.Close())

	plan := must(replay.Open(name, replay.Options{Targets: []string{second.URL}}))
	summary := must(plan.Once(context.Background(), replay.Hooks{}))
	for _, step := range summary.Steps {
		fmt.Println(step.Name, step.Status, step.Outcome)
	}
	// Output:
	// GET /token 200 passed
	// POST /order 200 passed
}

package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	fixture "github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

const (
	resourceCount      = 40
	pageRequestHeaders = "\nUser-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0 Safari/537.36\nAccept: */*\nAccept-Language: en-US,en;q=0.9"
)

// k6Resources fetches the resources as a batch over six connections, and discards their bodies.
const k6Resources = `import http from 'k6/http';
options.batchPerHost = 6;
const headers = Object.fromEntries(%q.trim().split('\n').map((line) => line.split(': ')));
const batch = %q.split(' ').map((path) => ['GET', origin + path, null, { headers, responseType: 'none' }]);
export default function () {
  let token = 'start';
  for (let i = 0; i < steps; i++) {
    const page = http.post(origin + '/page', { csrf: token }, { headers });
    token = /name="csrf" value="(\w+)"/.exec(page.body)[1];
    if (page.status !== 200 || http.batch(batch).some((r) => r.status !== 200)) throw new Error('step ' + i);
  }
  passed.add(1);
}`

type resource struct {
	path, mediaType string
	content         []byte
}

// newResources returns scripts, styles and images of 1 to 60 kB.
func newResources() (resources []resource) {
	for i := range resourceCount {
		kind := [...][2]string{{"js", "text/javascript"}, {"css", "text/css"}, {"png", "image/png"}, {"webp", "image/webp"}}[i%4]
		content := make([]byte, [...]int{1, 2, 4, 8, 15, 30, 60}[i%7]*1000)
		rand.Read(content)
		resources = append(resources, resource{fmt.Sprintf("/assets/%c%c.%s", 'a'+i/26, 'a'+i%26, kind[0]), kind[1], content})
	}
	return resources
}

// buildResourceChain returns a chain of pages, each followed by its static resources, six at a time.
func (r *harness) buildResourceChain() chain {
	resources := newResources()
	var paths []string
	var tags strings.Builder
	mux := http.NewServeMux()
	for _, res := range resources {
		paths = append(paths, res.path)
		fmt.Fprintf(&tags, `<link rel="preload" href="%s">`, res.path)
		mux.HandleFunc(res.path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", res.mediaType)
			w.Header().Set("Content-Length", strconv.Itoa(len(res.content)))
			_, _ = w.Write(res.content) // the generator reports a failed write
		})
	}
	renderPage := func(token string) string {
		return `<html><head><title>Shop</title>` + tags.String() + `</head><body><form method="post" action="/page"><input type="hidden" name="csrf" value="` + token + `"></form></body></html>`
	}
	mux.HandleFunc("POST /page", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, renderPage(newToken(16))) })
	server := httptest.NewServer(mux)
	go func() {
		<-r.ctx.Done()
		server.Close()
	}()

	var exchanges []*session.Exchange
	for i, sent := 0, "start"; i < chainSteps; i++ {
		received := newToken(16)
		exchanges = append(exchanges, fixture.HTTP("POST /page"+pageRequestHeaders+"\nContent-Type: application/x-www-form-urlencoded\n\ncsrf="+sent, "200\nContent-Type: text/html; charset=utf-8\n\n"+renderPage(received)))
		for _, res := range resources {
			x := fixture.HTTP("GET "+res.path+pageRequestHeaders, "200\nContent-Type: "+res.mediaType)
			x.Response.Body = session.NewBody(res.content)
			exchanges = append(exchanges, x)
		}
		sent = received
	}
	recording := buildSession(server.URL, exchanges...)
	for i, x := range recording.Exchanges {
		page, position := i/(resourceCount+1), i%(resourceCount+1)
		wave := (position + 5) / 6 // 0 for the page
		x.Start = fixture.Start.Add(time.Duration(page)*time.Second + time.Duration(wave)*10*time.Millisecond)
		x.Timing = session.Timing{FirstByte: 5 * time.Millisecond, End: 6 * time.Millisecond}
	}
	title := fmt.Sprintf("each a page with %d static resources, counted as one request", resourceCount)
	return chain{"resources", title, recording, fmt.Sprintf(k6Resources, pageRequestHeaders, strings.Join(paths, " "))}
}

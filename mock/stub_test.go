package mock_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/mocktest"
	"github.com/reprise/reprise/mock/wiremock"
)

func TestUnsupportedStubDoesNotStopOthers(t *testing.T) {
	directory := t.TempDir()
	writeFile(t, filepath.Join(directory, "mappings", "notes.json"), `{"author":"nobody"}`)
	writeFile(t, filepath.Join(directory, "mappings", "a.json"), `{"priority":1,"mappings":[
		{"priority":9,"request":{},"response":{"body":"default"}},
		{"request":{"url":"/a","headers":{"X":{"equalTo":"1"}}},"response":{"body":"supported"}},
		{"request":{"url":"/a","customMatcher":{"name":"mine"}},"response":{}},
		{"request":{"url":"/b"},"response":{"body":"{{mine 1}}","transformers":["response-template"]}},
		{"request":{"url":"/c","bodyPatterns":[{"matchesJsonPath":"$.["}]},"response":{}}]}`)
	var log sync.Map
	s := mocktest.Start(t, mock.Options{Source: directory, Log: func(line string) { log.Store(line, true) }})
	expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /a", "X: 1"), "supported")
	expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /d"), "default")
	var lines strings.Builder
	for line := range log.Range {
		fmt.Fprintln(&lines, line)
	}
	for path, reason := range map[string]string{"/a": "customMatcher", "/b": `helper "mine"`, "/c": "invalid JSONPath"} {
		expectContains(t, sendRequest(t, directClient, s.URL(), "GET "+path), "501 ", reason)
		expectContains(t, &lines, `a.json: stub "`+path+`" is not supported`, reason, "notes.json: not a stub")
	}
}

func TestStubAdminSemantics(t *testing.T) {
	s := mocktest.Start(t, mock.Options{WireMock: wiremock.Options{GlobalTemplating: true}})
	send := func(parts ...string) testResponse { return sendRequest(t, directClient, s.URL(), parts...) }
	formatStub := func(id, body string) string {
		return `{"id":"` + id + `","request":{"urlPath":"/a"},"response":{"body":"` + body + `"}}`
	}
	importStubs := func(options string, stubs ...string) {
		expectResponse(t, send("POST /__admin/mappings/import", `{"importOptions":{`+options+`},"mappings":[`+strings.Join(stubs, ",")+`]}`), "")
	}
	importStubs("", formatStub("1", "first {{request.query.q}}"), formatStub("2", "second"))
	importStubs(`"duplicatePolicy":"IGNORE"`, formatStub("1", "ignored"))
	expectResponse(t, send("GET /a?q=7"), "first 7")
	importStubs(`"deleteAllNotInImport":true`, formatStub("2", "replaced"))
	expectResponse(t, send("GET /a"), "replaced")
	send("POST /__admin/mappings/remove", formatStub("", ""))
	expectContains(t, send("GET /a"), "404")

	send("POST /__admin/mappings", `{"request":{"url":"/size"},"response":{"headers":{"Content-Length":"48213"}}}`)
	if headerBlock, get := send("HEAD /size"), send("GET /size"); headerBlock.ContentLength != 48213 || get.ContentLength != 0 {
		t.Errorf("Content-Length is %d for HEAD and %d for GET", headerBlock.ContentLength, get.ContentLength)
	}
}

func TestRequestsStayInsideFilesDirectory(t *testing.T) {
	directory := t.TempDir()
	writeFile(t, filepath.Join(directory, "__files", "help", "index.html"), "help")
	writeFile(t, filepath.Join(directory, "mappings", "a.json"), `{"request":{"urlPath":"/f"},"response":{"bodyFileName":"{{request.query.f}}","transformers":["response-template"]}}`)
	s := mocktest.Open(t, directory)
	for target, expected := range map[string]string{
		"/help/": "help", "/f?f=help/index.html": "help", "/..%2Fmappings/a.json": "404", "/f?f=../mappings/a.json": "500",
	} {
		expectContains(t, sendRequest(t, directClient, s.URL(), "GET "+target), expected)
	}
}

func TestLargeUnorderedArray(t *testing.T) {
	items := make([]map[string]any, 500)
	for i := range items {
		items[i] = map[string]any{"sku": fmt.Sprint("A", i/2), "count": i % 7}
	}
	encode := func() string {
		text, _ := json.Marshal(items)
		return string(text)
	}
	// The first pattern item also matches the element that only the second one can use.
	s := mocktest.New(t, `request: {body: {whole: true, json: [{"sku":"B"},{"sku":"B","count":1.0},`+encode()[1:]+`}}`)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	const first = `[{"sku":"B","count":1},{"sku":"B","count":2},`
	expectResponse(t, sendRequest(t, directClient, s.URL(), "POST /", first+encode()[1:]), "")
	items[0] = items[1]
	expectContains(t, sendRequest(t, directClient, s.URL(), "POST /", first+encode()[1:]), "404", "body/item")
}

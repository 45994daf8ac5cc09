package ui

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// A requestLog is a server that keeps the last request to each path, and returns it for /last?path=PATH.
type requestLog struct {
	origin string
	mu     sync.Mutex
	last   map[string]string
}

// startRequestLog responds with the JSON in responses, by path, or else with an empty object.
func startRequestLog(t testing.TB, responses map[string]string) *requestLog {
	log := &requestLog{last: map[string]string{}}
	log.origin = nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/last" {
			io.WriteString(w, log.takeRequest(r.URL.Query().Get("path")))
			return
		}
		body, _ := io.ReadAll(r.Body)
		log.mu.Lock()
		defer log.mu.Unlock()
		log.last[r.URL.Path] = fmt.Sprintf("%s %s [%s] %s", r.Method, r.RequestURI, r.Header.Get("X-Channel"), body)
		w.Header().Set("Content-Type", "application/json")
		if response, ok := responses[r.URL.Path]; ok {
			io.WriteString(w, response)
		} else {
			io.WriteString(w, "{}")
		}
	})
	return log
}

func (l *requestLog) takeRequest(path string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.last, path)
	return l.last[path]
}

const jsonHeader = "\nContent-Type: application/json\n\n"

func (r testHarness) saveSession(name, origin string, exchanges ...*session.Exchange) sessionRef {
	for _, x := range exchanges {
		x.Origin, x.Name = origin, x.Request.Method+" "+x.Request.Path()
	}
	os.Remove(r.getPath(name + storage.Ext))
	if err := storage.Save(r.getPath(name), traffic.Session(exchanges...)); err != nil {
		r.Fatal(err)
	}
	return sessionRef{name}
}

// drawJSON draws from few names and values, so that two documents have much in common.
func drawJSON(t *rapid.T, depth int) any {
	switch rapid.IntRange(0, 2*min(depth, 1)).Draw(t, "kind") {
	case 1:
		items := []any{}
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			items = append(items, drawJSON(t, depth-1))
		}
		return items
	case 2:
		members := map[string]any{}
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c d", "é"}), 0, 4).Draw(t, "names") {
			members[name] = drawJSON(t, depth-1)
		}
		return members
	}
	return rapid.SampledFrom([]any{nil, true, 10, 2.5, "10", "", "x <&> \"y\"\n", "{{ z }}"}).Draw(t, "leaf")
}

func TestSendAndKeepDeliverTheSameBytes(t *testing.T) {
	r, log := newTestHarness(t), startRequestLog(t, nil)
	count := 0
	testenv.CheckProperty(t, func(t *rapid.T) {
		newRequest := func() *session.Exchange {
			body, _ := json.Marshal(map[string]any{"first": drawJSON(t, 2), "last": drawJSON(t, 3)})
			return traffic.HTTP("POST /orders"+jsonHeader+string(body), "200"+jsonHeader+"{}")
		}
		count++
		ref, edited := r.saveSession(fmt.Sprint("case", count), log.origin, newRequest()), newRequest()
		document, _ := r.options.Binder.NewContext().Decode(codecs.RequestOf(edited))
		call := requestCall{stepRef: newStepRef(ref.Session, 1), requestForm: mustCall[requestForms](r, "request", newStepRef(ref.Session, 1)).Recorded}
		call.XML = string(codecs.AppendXML(nil, document.Root))

		mustCall[detail](r, "request/send", call)
		sent := log.takeRequest("/orders")
		mustCall[noContent](r, "request/keep", call)
		r.assertReplay(ref, "passed")
		if replayed := log.takeRequest("/orders"); replayed != sent {
			t.Fatalf("a replay delivers %s, and Send %s", replayed, sent)
		}
		var actual any
		json.Unmarshal([]byte(strings.TrimPrefix(sent, "POST /orders [] ")), &actual)
		if normalized, _ := json.Marshal(actual); !slices.Equal(normalized, edited.Request.Body.Data) {
			t.Fatalf("the server received %s, expected %s", sent, edited.Request.Body.Data)
		}
	})
}

func TestAttributeEditsOfXMLAreKept(t *testing.T) {
	r, log := newTestHarness(t), startRequestLog(t, nil)
	ref := r.saveSession("soap", log.origin, traffic.HTTP("POST /a\nContent-Type: text/xml\n\n"+`<a x="1"><b y="2">c</b><d/></a>`, "200"+jsonHeader+"{}"))
	call := requestCall{stepRef: newStepRef("soap", 1), requestForm: mustCall[requestForms](r, "request", newStepRef("soap", 1)).Recorded}
	call.XML = strings.NewReplacer(` x="1"`, ` z="3"`, ` y="2"`, "").Replace(call.XML)
	mustCall[noContent](r, "request/keep", call)
	r.assertReplay(ref, "passed")
	if actual, expected := log.takeRequest("/a"), `POST /a [] <a z="3"><b>c</b><d/></a>`; actual != expected {
		t.Errorf("the server received %s, expected %s", actual, expected)
	}
}

func TestKeptEditContainsNoRecordedSecret(t *testing.T) {
	r, demo := newDemoHarness(t)
	call := requestCall{stepRef: newStepRef("demo", signIn), requestForm: mustCall[requestForms](r, "request", newStepRef("demo", signIn)).Recorded}
	recordedXML := call.XML
	call.XML = strings.Replace(recordedXML, "<user>", "<remember>{{yes</remember><user>", 1)
	mustCall[noContent](r, "request/keep", call)
	r.assertReplay(demo, "passed")
	call.XML = strings.Replace(recordedXML, "</body>", "<copy>correct horse</copy></body>", 1)
	if message := expectError(r, "request/keep", call); !strings.Contains(message, "secret") || strings.Contains(r.readFile("demo.yaml"), "horse") {
		t.Errorf("the error is %q, and the scenario is\n%s", message, r.readFile("demo.yaml"))
	}
}

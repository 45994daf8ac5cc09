package replay

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A writeLog has the unsafe requests that a server received, as "METHOD TARGET BODY".
type writeLog struct {
	mutex  sync.Mutex
	writes []string
}

// startWriteServer responds with the body that responses has for "METHOD TARGET" or "METHOD PATH", or else with {}.
func startWriteServer(t *testing.T, responses map[string]string) (Options, *writeLog) {
	log := new(writeLog)
	return newOptions(startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method != http.MethodGet {
			log.mutex.Lock()
			defer log.mutex.Unlock()
			log.writes = append(log.writes, strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, r.RequestURI, body)))
		}
		writeBody(w, cmp.Or(responses[r.Method+" "+r.RequestURI], responses[r.Method+" "+r.URL.Path], "{}"))
	})), log
}

func (l *writeLog) expectWrites(t *testing.T, expected ...string) {
	t.Helper()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !slices.Equal(l.writes, expected) {
		t.Errorf("the server received %q, expected %q", l.writes, expected)
	}
}

func TestDeleteAddressesTheRecordedRowOrStops(t *testing.T) {
	var f fixture
	f.appendExchange("GET /users", "200\n\n"+`[{"id":7,"name":"Test User"}]`)
	f.appendExchange("DELETE /users/7", "200\n\n{}")
	// A scenario with a plain path takes the first row, whichever it is.
	const plainPath = `correlate: false
steps:
  - {exchange: 1, extract: {id: "response/body/item/id"}}
  - {exchange: 2, set: {"request/segment[2]": "{{ id }}"}}
`
	const otherRow, testRow = `{"id":7,"name":"Real Customer"}`, `{"id":9,"name":"Test User"}`
	for name, c := range map[string]struct{ scenario, list, expected string }{
		"moved":                {"", otherRow + "," + testRow, "DELETE /users/9"},
		"absent":               {"", otherRow, ""},
		"duplicated":           {"", testRow + `,{"id":10,"name":"Test User"}`, ""},
		"plain path, matching": {plainPath, testRow, "DELETE /users/9"},
		"plain path, absent":   {plainPath, otherRow, ""},
		"plain path, moved":    {plainPath, otherRow + "," + testRow, ""},
	} {
		t.Run(name, func(t *testing.T) {
			options, log := startWriteServer(t, map[string]string{"GET /users": "[" + c.list + "]"})
			plan := compileScenario(t, &f, c.scenario, options)
			if c.expected == "" {
				expectFailure(t, plan, "not sent")
				log.expectWrites(t)
				return
			}
			expectPass(t, plan)
			log.expectWrites(t, c.expected)
		})
	}
}

func TestEachPrintedChoiceResolvesAnUndecidedValue(t *testing.T) {
	var f fixture
	f.appendExchange("POST /tickets", "200\n\n"+`{"nr":7}`)
	f.appendExchange("POST /assign\n\n"+`{"ziel":7}`, "200\n\n{}")
	responses := map[string]string{"POST /tickets": `{"nr":12}`}

	options, log := startWriteServer(t, responses)
	summary := expectFailure(t, f.compilePlan(t, options), "request/body/ziel was 7 in the recording", "is now 12")
	log.expectWrites(t, "POST /tickets")
	choices := summary.Steps[1].Failure.Choices
	if len(choices) != 2 {
		t.Fatalf("choices = %q, expected a link and a constant", choices)
	}
	for i, expected := range []string{`POST /assign {"ziel":12}`, `POST /assign {"ziel":7}`} {
		options, log := startWriteServer(t, responses)
		expectPass(t, compileScenario(t, &f, choices[i].Changes, options))
		log.expectWrites(t, "POST /tickets", expected)
	}
}

func TestDocumentIsMergedOntoTheLiveOne(t *testing.T) {
	var f fixture
	f.appendExchange("GET /config", "200\n\n"+`{"theme":"dark","proxy":null,"port":80,"shares":[{"name":"docs"}]}`)
	f.appendExchange("PUT /config\n\n"+`{"theme":"dark","proxy":null,"port":80,"shares":[{"name":"docs"},{"name":"mine"}]}`, "200\n\n{}")
	options, log := startWriteServer(t, map[string]string{
		"GET /config": `{"theme":"light","proxy":null,"port":80,"shares":[{"name":"docs"},{"name":"theirs"}]}`,
	})
	expectPass(t, f.compilePlan(t, options))
	log.expectWrites(t, `PUT /config {"theme":"light","proxy":null,"port":80,"shares":[{"name":"docs"},{"name":"theirs"},{"name":"mine"}]}`)
}

func TestUnusedNameDoesNotOverwriteALiveRecord(t *testing.T) {
	var f fixture
	f.appendExchange("GET /notes", "200\n\n"+`[{"title":"Welcome"}]`)
	f.appendExchange("PUT /notes/Draft\n\n"+`{"text":"hello"}`, "200\n\n{}")
	options, log := startWriteServer(t, map[string]string{"GET /notes": `[{"title":"Welcome"},{"title":"Draft"}]`})
	expectPass(t, f.compilePlan(t, options))
	if len(log.writes) != 1 || !strings.HasPrefix(log.writes[0], "PUT /notes/Draft-") {
		t.Errorf("the server received %q, expected a PUT to Draft with a suffix", log.writes)
	}
}

func TestTokenInAnUndecodedBody(t *testing.T) {
	const recorded, sameLength = "k3Jx9QpLm2Vb7Tz4", "Zr8Wn5Yc1Hd6Fg0s"
	var f fixture
	f.appendExchange("POST /open", "200\n\n"+`{"handle":"`+recorded+`"}`)
	f.appendExchange("POST /write\nContent-Type: application/x-custom\n\n\xff\xfe\x10"+recorded+"\xff", "200\n\n{}")

	options, log := startWriteServer(t, map[string]string{"POST /open": `{"handle":"` + sameLength + `"}`})
	expectPass(t, f.compilePlan(t, options))
	log.expectWrites(t, "POST /open", "POST /write \xff\xfe\x10"+sameLength+"\xff")

	options, log = startWriteServer(t, map[string]string{"POST /open": `{"handle":"` + sameLength + `x7"}`})
	expectFailure(t, f.compilePlan(t, options), "step 2")
	log.expectWrites(t, "POST /open")
}

func TestAResponseMayRepeatASmallIDUnderAnotherName(t *testing.T) {
	var f fixture
	f.appendExchange("GET /orders", "200\n\n"+`[{"id":9,"title":"Blue mug"}]`)
	f.appendExchange("POST /orders/9/confirm", "200\n\n"+`{"bestellung":"9"}`)
	responses := map[string]string{"GET /orders": `[{"id":4,"title":"Blue mug"}]`, "POST /orders/4/confirm": `{"bestellung":"4"}`}
	options, _ := startWriteServer(t, responses)
	expectPass(t, f.compilePlan(t, options))
}

func TestAScenarioExtractsFromASentMessage(t *testing.T) {
	var f fixture
	f.addWebSocket(0, 50, "/chat", `10 > {"text":"hello"}`)
	compileScenario(t, &f, "changes: [{exchange: 1, send: 1, extract: {sent_text: message/body/text}}]", newOptions("http://127.0.0.1:1"))
}

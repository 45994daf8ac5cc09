package mock_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/mocktest"
	"github.com/reprise/reprise/mock/rule"
)

var updateCases = flag.Bool("update", false, "write the real WireMock's responses to "+casesPath)

// casesPath describes its format in its first lines.
const casesPath = "testdata/wiremock-cases.txt"

// runCases sends the stubs and requests of casesPath to a server. It reports each response that
// differs from the file or, if update is true, writes the responses to the file.
func runCases(t *testing.T, base string, update bool) {
	text, err := os.ReadFile(casesPath)
	if err != nil {
		t.Fatal(err)
	}
	var updated strings.Builder
	var stub, request, actual string
	for line := range strings.Lines(strings.ReplaceAll(string(text), "\r\n", "\n")) {
		keyword, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if keyword != "<" {
			updated.WriteString(line)
		}
		switch keyword {
		case "<":
			if actual != rest && !update {
				t.Errorf("%s\n> %s\ngot      %s\nexpected %s", stub, request, actual, rest)
			}
			continue
		case ">":
			request = rest
			parts := strings.Split(strings.NewReplacer(`\r`, "\r", `\n`, "\n").Replace(request), " | ")
			response := sendRequest(t, directClient, base, parts...)
			if actual = strconv.Itoa(response.StatusCode); response.StatusCode < 400 && response.body != "" {
				actual += " " + strconv.Quote(response.body)
			}
			for _, name := range []string{"Content-Type", "X-Result"} {
				if values := response.Header[name]; values != nil && response.StatusCode < 400 {
					actual += fmt.Sprintf(" %s=%q", name, values)
				}
			}
			updated.WriteString("< " + actual + "\n")
			continue
		case "stub":
			stub = rest
		case "request":
			stub = `{"request":` + rest + `,"response":{}}`
		case "body":
			stub = `{"request":{"bodyPatterns":[` + rest + `]},"response":{}}`
		case "template":
			stub = `{"request":{},"response":{"transformers":["response-template"],"body":` + string(rule.Quote(strings.ReplaceAll(rest, `\n`, "\n"))) + `}}`
		default:
			continue
		}
		sendRequest(t, directClient, base, "POST /__admin/mappings/reset")
		if response := sendRequest(t, directClient, base, "POST /__admin/mappings", stub); response.StatusCode != http.StatusCreated {
			t.Errorf("%s was rejected: %s", stub, response)
		}
	}
	if update {
		writeFile(t, casesPath, updated.String())
	}
}

func TestResponsesEqualWireMock(t *testing.T) {
	runCases(t, mocktest.Start(t, mock.Options{Source: "testdata/wiremock", Log: func(string) {}}).URL(), false)
}

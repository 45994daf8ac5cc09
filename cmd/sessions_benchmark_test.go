package cmd_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/session"
)

const exchangesPerLogin = 10

func formatOrder(id string) string {
	return fmt.Sprintf(`{"id":%s,"lines":[%s{}]}`, id, strings.Repeat(`{"sku":"tea-pot","price":12.5,"name":"A tea pot"},`, 20))
}

// buildAPISession returns API traffic with 1 KB of JSON in each response. Its tokens depend on seed.
func buildAPISession(exchangeCount int, seed uint64) *session.Session {
	var exchanges []*session.Exchange
	for i := range exchangeCount {
		token := fmt.Sprintf("%x-Zq8vN2xL5tR7wY1b", (seed<<32+uint64(i/exchangesPerLogin+1))*0x9E3779B97F4A7C15)
		x := traffic.HTTP(fmt.Sprintf("GET /orders/%d\nAuthorization: Bearer %s", i, token), "200"+jsonField+formatOrder(fmt.Sprint(i)))
		if i%exchangesPerLogin == 0 {
			x = traffic.HTTP("POST /login"+jsonField+`{"password":"`+visitPassword+`"}`, "200"+jsonField+`{"token":"`+token+`"}`)
		}
		exchanges = append(exchanges, x)
	}
	return traffic.Session(exchanges...)
}

// startAPIOrigin serves the requests of buildAPISession.
func startAPIOrigin(b *testing.B) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, isOrder := strings.CutPrefix(r.URL.Path, "/orders/"); isOrder {
			io.WriteString(w, formatOrder(id))
		} else {
			io.WriteString(w, `{"token":"5b1e7a90c3d2f486-Zq8vN2xL5tR7wY1b"}`)
		}
	}))
	b.Cleanup(server.Close)
	return server.URL
}

// benchmarkCommand times a command line, and removes outputFiles after each run.
func benchmarkCommand(b *testing.B, name, line string, outputFiles ...string) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			expectRun(b, 0, line)
			for _, file := range outputFiles {
				os.Remove(file)
			}
		}
	})
}

func benchmarkMockStart(b *testing.B, source string) {
	b.Run("mock "+source, func(b *testing.B) {
		for b.Loop() {
			m, err := mock.Start(mock.Options{Source: source})
			if err != nil {
				b.Fatal(err)
			}
			m.Close()
		}
	})
}

func writeBenchmarkFile(b *testing.B, path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkSessions times each command on sessions of three sizes.
func BenchmarkSessions(b *testing.B) {
	for _, exchangeCount := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprint(exchangeCount), func(b *testing.B) {
			useEmptyDirectory(b)
			saveSession(b, "s", buildAPISession(exchangeCount, 0))
			expectRun(b, 0, "export s --secrets --har s.har")
			expectRun(b, 0, "export s --secrets --text text.reprise.txt")
			for _, line := range []string{
				"list", "show s", "show s 50", "search s absent", "diff s s", "recover s out", "import s.har out", "import text.reprise.txt out",
				"export s --secrets --har out.har", "export s --har out.har", "export s --html out.html", "export s --text out.reprise.txt",
				"script s",
			} {
				benchmarkCommand(b, line, line, "out.reprise", "s.yaml")
			}
			benchmarkMockStart(b, "s")
			benchmarkCommand(b, "replay", "replay s --think 0 --target "+startAPIOrigin(b))
		})
	}
}

// BenchmarkScenarios times the commands that work on scenarios, by their total number of steps.
func BenchmarkScenarios(b *testing.B) {
	for _, stepCount := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(stepCount), func(b *testing.B) {
			useEmptyDirectory(b)
			flags := " --think 0 --target " + startAPIOrigin(b)
			saveSession(b, "first", buildAPISession(stepCount, 0))
			saveSession(b, "second", buildAPISession(stepCount, 1))
			benchmarkCommand(b, "calibrate", "calibrate first second", "first.yaml")
			benchmarkCommand(b, "baseline", "baseline second"+flags)
			benchmarkCommand(b, "replay with the baseline", "replay second"+flags)

			// The new recording lacks a login in its middle, with the requests that follow it.
			changed := buildAPISession(stepCount, 2).Exchanges
			saveSession(b, "changed", traffic.Session(append(changed[:stepCount/2], changed[stepCount/2+exchangesPerLogin:]...)...))
			expectRun(b, 0, "script first")
			benchmarkCommand(b, "update", "update first.yaml changed --dry-run")

			const stepsPerTest = 20
			if err := os.Mkdir("tests", 0o700); err != nil {
				b.Fatal(err)
			}
			for i := range stepCount / stepsPerTest {
				saveSession(b, fmt.Sprint("tests/flow", i), buildAPISession(stepsPerTest, uint64(i)))
			}
			benchmarkCommand(b, "suite", "replay tests"+flags)
		})
	}
}

// formatOpenAPI returns a document with a schema and an operation for each resource. Every schema
// refers to the next two.
func formatOpenAPI(resourceCount int) string {
	var paths, schemas strings.Builder
	for i := range resourceCount {
		fmt.Fprintf(&paths, `
  /resource%d/{id}:
    get:
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses:
        "200": {description: found, content: {application/json: {schema: {$ref: "#/components/schemas/Resource%[1]d"}}}}
        "404": {description: missing}`, i)
		fmt.Fprintf(&schemas, `
    Resource%d:
      type: object
      properties:
        id: {type: string, format: uuid}
        quantity: {type: integer}
        owner: {$ref: "#/components/schemas/Resource%d"}
        items: {type: array, items: {$ref: "#/components/schemas/Resource%d"}}`, i, i/10*10+(i+1)%10, i/10*10+(i+2)%10)
	}
	return "openapi: 3.0.3\ninfo: {title: Shop, version: '1'}\npaths:" + paths.String() + "\ncomponents:\n  schemas:" + schemas.String() + "\n"
}

// BenchmarkRules times a mock's start by its OpenAPI operations, and a recording of 1,000 requests
// by its traffic rules, of which one matches.
func BenchmarkRules(b *testing.B) {
	for _, ruleCount := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(ruleCount), func(b *testing.B) {
			useEmptyDirectory(b)
			writeBenchmarkFile(b, "openapi.yaml", formatOpenAPI(ruleCount))
			benchmarkMockStart(b, "openapi.yaml")

			rules := "rules:\n  - request: {path: '/orders/{id}'}\n    set: {response/body/id: '7'}\n"
			for i := range ruleCount - 1 {
				rules += fmt.Sprintf("  - request: {method: GET, path: '/resource%d/{id}'}\n    set: {response/body/price: '0.01'}\n", i)
			}
			writeBenchmarkFile(b, "traffic.rules", rules)
			origin := startAPIOrigin(b)
			b.Run("record --rules", func(b *testing.B) {
				for b.Loop() {
					address, stop := startCommand(b, "record out --listen 127.0.0.1:0 --rules traffic.rules --reverse "+origin)
					for i := range 1000 {
						expectEditedOrder(b, fmt.Sprint("http://", address, "/orders/", i))
					}
					stop()
					os.Remove("out.reprise")
				}
			})
		})
	}
}

func expectEditedOrder(b *testing.B, url string) {
	response, err := http.Get(url)
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != formatOrder("7") {
		b.Fatalf("GET %s returned %.80q, expected the id 7", url, body)
	}
}

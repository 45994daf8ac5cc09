package mock_test

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/mock"
	"github.com/reprise/reprise/mock/mocktest"
)

// stubCases are requests to testdata/wiremock, each followed by its expected response.
var stubCases = [][]string{
	{"GET /one?x=1", "Accept: a/B", "from a file {{request.method}}"},
	{"GET /one", "Accept: a/b", "404"},
	{"GET /rank?x", "newer"},
	{"PUT /rank", "low"},
	{"GET /ids/12?a=abc", `{"id":9007199254740993}`},
	{"GET /ids/12x?a=abc", "404"},
	{"GET /ids/12?a=abc&z=1", "404"},
	{"GET /users/7?q=x", "X-A: y", "7 users x y"},
	{"GET /users/07", "404"},
	{"GET /auth", "Authorization: Basic YTpi", "Cookie: c=1", "in"},
	{"GET /auth", "Authorization: Basic YTpj", "Cookie: c=1", "404"},
	{"GET /many?i=3&i=1", "many"},
	{"GET /many?i=3&i=1&i=2", "404"},
	{"POST /form", asForm, "a=x+y", "form"},
	{"POST /lines", "a\nb\nc", "from a file POST"},
	{"POST /lines", "a\nb\nz", "404"},
	{"POST /exact", `{"b":"any","a":[1,2]}`, "exact"},
	{"POST /exact", `{"b":"any","a":[2,1]}`, "404"},
	{"POST /exact", `{"b":1,"a":[1,2]}`, "404"},
	{"POST /exact", `{"b":"any","a":[1,2],"c":0}`, "404"},
	{"POST /order", `{"a":[2,1]}`, "order"},
	{"POST /order", `{"a":[2,1,3]}`, "404"},
	{"POST /extra", `{"a":[{"k":2},{"k":1,"j":0}],"b":0}`, "extra"},
	{"POST /extra", `{"a":[{"k":2}]}`, "404"},
	{"POST /path", `{"list":[{"n":1},{"n":2,"s":"x"}],"in":{"name":"Bob"}}`, "1 -"},
	{"POST /path", `{"list":[{"n":1,"s":"x"},{"n":2}],"in":{"name":"Bob"}}`, "404"},
	{"POST /path", `{"list":[],"name":"Bob"}`, "404"},
	{"POST /root", `{"kind":"a","list":[0]}`, "root"},
	{"POST /root", `{"kind":"b","list":[0]}`, "404"},
	{"POST /xml", "<a k='1'>\n <c></c><b>x</b></a>", "xml"},
	{"POST /xml", "<a k='1' j='2'><b>x</b><c/></a>", "404"},
	{"POST /xml", "<a k='1'><b>x</b><c/><d/></a>", "404"},
	{"POST /xpath", buildSOAPRequest("ns1", "urn:m", "7"), "7"},
	{"POST /xpath", buildSOAPRequest("m", "urn:other", "7"), "404"},
	{"POST /wrap", `{"a":{"n":1,"s":"x"}}`, `{"all":{"a":{"n":1,"s":"x"}},"n":1,"s":"x"}`},
	{"GET /step", "first"},
	{"GET /step", "410 {{ later }}"},
	{"POST /__admin/scenarios/reset", "200"},
	{"GET /step", "first"},
}

func checkStubs(t *testing.T, base string) {
	for _, c := range stubCases {
		request, expected := c[:len(c)-1], c[len(c)-1]
		if a := sendRequest(t, directClient, base, request...); a.String() != expected && fmt.Sprint(a.StatusCode) != expected {
			t.Errorf("%q: got %q, expected %q", request, a, expected)
		}
	}
	if vary := sendRequest(t, directClient, base, "GET /one?x=1", "Accept: a/b").Header["Vary"]; len(vary) < 2 || vary[0] != "Accept" || vary[1] != "Cookie" {
		t.Errorf("Vary is %q", vary)
	}
}

func TestWireMockDirectoryLoadsUnchanged(t *testing.T) {
	s := mocktest.Open(t, "testdata/wiremock")
	checkStubs(t, s.URL())
	sendRequest(t, directClient, s.URL(), "DELETE /__admin/mappings")
	expectContains(t, sendRequest(t, directClient, s.URL(), "GET /rank"), "404")
	sendRequest(t, directClient, s.URL(), "POST /__admin/mappings/reset")
	expectResponse(t, sendRequest(t, directClient, s.URL(), "GET /rank"), "newer")
}

func wireMockJar(t *testing.T) string {
	jars, _ := filepath.Glob(filepath.Join(testenv.RequireNodeModules(t, "wiremock"), "wiremock", "build", "*.jar"))
	if len(jars) == 0 {
		testenv.SkipOrFail(t, "needs WireMock's jar")
	}
	return jars[0]
}

// The expected responses must be those of WireMock itself.
func TestWireMockItselfAgrees(t *testing.T) {
	t.Parallel()
	free := nettest.Listen(t)
	address := free.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	free.Close()
	server := exec.CommandContext(t.Context(), testenv.RequireProgram(t, "java"), "-XX:TieredStopAtLevel=1", "-jar", wireMockJar(t), "--bind-address", "127.0.0.1", "--port", port, "--root-dir", "testdata/wiremock")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Wait() })
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if _, err := trySendRequest(t.Context(), directClient, "http://"+address, "GET /__admin/health"); err == nil {
			break
		}
	}
	checkStubs(t, "http://"+address)
	runCases(t, "http://"+address, *updateCases)
}

func TestWireMockJavaClient(t *testing.T) {
	t.Parallel()
	_, port, _ := net.SplitHostPort(mocktest.Start(t, mock.Options{}).Addr())
	testenv.RequireProgram(t, "javac")
	output, err := exec.CommandContext(t.Context(), testenv.RequireProgram(t, "java"), "-XX:TieredStopAtLevel=1", "-cp", wireMockJar(t), "testdata/Client.java", port).CombinedOutput()
	const expected = `saw stub: {} 404
saw verify: failed
saw find: {"sum":6}
saw events: 2 true
saw unmatched: 1
saw edit: edited 1
saw remove: 404
saw metadata: 1m
saw scenario: 404ab b
saw scenario reset: a
saw requests reset: 0
saw refused: request.customMatcher: not supported
saw reset: 404`
	if observed := regexp.MustCompile(`(?m)^saw [^\r\n]*`).FindAllString(string(output), -1); err != nil || strings.Join(observed, "\n") != expected {
		t.Errorf("%v\n%s", err, output)
	}
}

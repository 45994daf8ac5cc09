package cmd

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/storage"
)

// clientSources are programs that print the body of the URL in their argument, with default settings.
var clientSources = map[string]string{
	"Client.java": `public class Client { public static void main(String[] args) throws Exception {
		var uri = java.net.URI.create(args[0]);
		uri.toURL().openStream().transferTo(System.out);
		System.out.print(java.net.http.HttpClient.newHttpClient().send(java.net.http.HttpRequest.newBuilder(uri).build(),
			java.net.http.HttpResponse.BodyHandlers.ofString()).body());
	} }`,
	"client.go": `package main
		import ("io"; "net/http"; "os")
		func main() { response, err := http.Get(os.Args[1]); if err != nil { panic(err) }; io.Copy(os.Stdout, response.Body) }`,
	"client.mjs": `import https from "node:https";
		console.log(await (await fetch(process.argv[2])).text());
		https.get(process.argv[2], (response) => response.pipe(process.stdout));`,
	"client.py": "import sys, urllib.request\nprint(urllib.request.urlopen(sys.argv[1]).read().decode())",
}

// runWithOutput returns the exit status, the standard output and the standard error of a command line.
func runWithOutput(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	errorFile, err := os.Create(filepath.Join(t.TempDir(), "stderr")) // which two processes write to
	if err != nil {
		t.Fatal(err)
	}
	defer errorFile.Close()
	var output bytes.Buffer
	status = Run(t.Context(), args, strings.NewReader(""), &output, errorFile)
	errorOutput, _ := os.ReadFile(errorFile.Name())
	return status, output.String(), string(errorOutput)
}

func TestRealClientsAreRecordedAndMockedOverHTTPS(t *testing.T) {
	const gitReference = "0123456789012345678901234567890123456789\trefs/heads/"
	for program, client := range map[string]struct {
		args         []string
		host         string
		requestCount int
	}{
		"curl":    {[]string{"-sS"}, "127.0.0.1", 1},
		"git":     {[]string{"ls-remote"}, "127.0.0.1", 2},
		"python3": {[]string{"client.py"}, "localhost", 1},
		"node":    {[]string{"client.mjs"}, "localhost", 2},
		"java":    {[]string{"Client.java"}, "localhost", 2},
		"go":      {[]string{"run", "client.go"}, "shop.localhost", 1},
	} {
		t.Run(program, func(t *testing.T) {
			executable := testenv.RequireProgram(t, program)
			t.Chdir(t.TempDir())
			t.Setenv("REPRISE_HOME", t.TempDir())
			t.Setenv("NO_PROXY", "localhost,127.0.0.1")
			originCA := nettest.NewCA(t)
			os.WriteFile("origin.pem", originCA.PEM(), 0o600)
			for name, source := range clientSources {
				os.WriteFile(name, []byte(source), 0o600)
			}
			origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, "/HEAD") {
					io.WriteString(w, "ref: refs/heads/greeting\n")
				} else {
					io.WriteString(w, gitReference+"greeting\n")
				}
			}))
			leaf, _ := originCA.Leaf(client.host)
			origin.TLS, origin.EnableHTTP2 = nettest.NewTLSConfig(originCA, "h2", "http/1.1"), true
			origin.TLS.Certificates = append(origin.TLS.Certificates, *leaf)
			origin.StartTLS()
			defer origin.Close()
			url := strings.Replace(origin.URL, "127.0.0.1", client.host, 1)
			command := append(append([]string{"--", executable}, client.args...), url+"/shop")

			status, recorded, stderr := runWithOutput(t, append([]string{"record", "client", "--upstream-ca", "origin.pem"}, command...)...)
			s, err := storage.Load("client")
			if status != 0 || !strings.Contains(recorded, "greeting") || err != nil || len(s.Exchanges) != client.requestCount || s.Exchanges[0].Origin != url {
				t.Fatalf("record: status %d, %v\n%s%s", status, err, recorded, stderr)
			}
			origin.Close()
			if status, mocked, stderr := runWithOutput(t, append([]string{"mock", "client"}, command...)...); status != 0 || mocked != recorded {
				t.Errorf("mock: status %d\n%s%s", status, mocked, stderr)
			}
		})
	}
}

func TestCommandStatusAndEmptyRecordingAreReported(t *testing.T) {
	shell := testenv.RequireProgram(t, "sh")
	t.Chdir(t.TempDir())
	t.Setenv("REPRISE_HOME", t.TempDir())
	os.WriteFile("rules.yaml", []byte("rules: [{response: {text: hello}}]"), 0o600)
	for _, c := range []struct {
		args           []string
		expectedStatus int
		expectedText   string
	}{
		{[]string{"record", "empty", "--", shell, "-c", "exit 7"}, 7, "No request reached the proxy"},
		{[]string{"record", "killed", "--", shell, "-c", "kill -9 $$"}, 137, "app.localhost"},
		{[]string{"mock", "rules.yaml", "--", shell, "-c", "exit 3"}, 3, "No request reached the mock"},
		{[]string{"record", "missing", "--", "./no-such-program"}, 2, "no-such-program"},
		{[]string{"record", "missing", "--"}, 2, "expected a command"},
		{[]string{"record", "missing", "curl"}, 2, "NAME -- COMMAND"},
	} {
		if status, _, stderr := runWithOutput(t, c.args...); status != c.expectedStatus || !strings.Contains(stderr, c.expectedText) {
			t.Errorf("%q: status %d, expected %d\n%s", c.args, status, c.expectedStatus, stderr)
		}
	}
	if leftovers, _ := filepath.Glob("missing*"); len(leftovers) > 0 {
		t.Errorf("a failed start left %q", leftovers)
	}
}

package cmd_test

import (
	"crypto/rand"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/testenv"
)

const ledgerPassword = "sunflower-meadow-42"

var ledgerCollections = strings.Fields("accounts budgets contacts invoices notes orders payments projects tasks vendors")

// A ledgerApp stores items in collections. In version 2, a write to orders or payments needs
// a token from a new request.
type ledgerApp struct {
	version int

	mu                   sync.Mutex
	sessionID, formToken string
	titles               map[string]string // by path
	writes               []string
}

func startLedger(t *testing.T, version int) (app *ledgerApp, origin string) {
	app = &ledgerApp{version: version, sessionID: rand.Text(), formToken: rand.Text(), titles: map[string]string{}}
	return app, nettest.ServeHTTP(t, nil, app.serve)
}

func (app *ledgerApp) needsToken(collection string) bool {
	return app.version == 2 && (collection == "orders" || collection == "payments")
}

func (app *ledgerApp) serve(w http.ResponseWriter, r *http.Request) {
	app.mu.Lock()
	defer app.mu.Unlock()
	var input struct{ Password, Title, Token string }
	json.NewDecoder(r.Body).Decode(&input)
	w.Header().Set("Content-Type", "application/json")
	cookie, _ := r.Cookie("sid")
	switch path := r.URL.Path; {
	case path == "/login" && input.Password == ledgerPassword:
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: app.sessionID})
		io.WriteString(w, `{"ok":true}`)
	case cookie == nil || cookie.Value != app.sessionID:
		w.WriteHeader(http.StatusUnauthorized)
	case path == "/form":
		fmt.Fprintf(w, `{"token":%q}`, app.formToken)
	case r.Method == http.MethodPost && app.needsToken(path[1:]) && input.Token != app.formToken:
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodPost:
		id := rand.Text()
		app.titles[path+"/"+id], app.writes = input.Title, append(app.writes, path+" "+input.Title)
		fmt.Fprintf(w, `{"id":%q,"title":%q}`, id, input.Title)
	case app.titles[path] == "":
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		app.writes = append(app.writes, "DELETE /"+strings.Split(path, "/")[1])
	default:
		fmt.Fprintf(w, `{"title":%q}`, app.titles[path])
	}
}

// recordLedgerFlow signs in, and creates, reads and deletes an item. It writes tests/COLLECTION.reprise and its text form.
func recordLedgerFlow(t *testing.T, app *ledgerApp, origin, collection string) {
	name := "tests/" + collection
	os.Remove(name + ".reprise")
	address, stop := startCommand(t, "record "+name+" --listen 0 --reverse "+origin)
	jar, _ := cookiejar.New(nil)
	client := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
	send := func(method, path, body string) (result struct{ ID, Token string }) {
		request, _ := http.NewRequest(method, "http://"+address+path, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		response, err := client.Do(request)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatal(method, path, response, err)
		}
		defer response.Body.Close()
		content, _ := io.ReadAll(response.Body)
		json.Unmarshal(content, &result)
		return result
	}
	send("POST", "/login", `{"user":"ann","password":"`+ledgerPassword+`"}`)
	body := `{"title":"recorded title"}`
	if app.needsToken(collection) {
		body = `{"title":"recorded title","token":"` + send("GET", "/form", "").Token + `"}`
	}
	item := "/" + collection + "/" + send("POST", "/"+collection, body).ID
	send("GET", item, "")
	send("DELETE", item, "")
	stop()
	expectRun(t, 0, "export "+name+" --text "+name+".reprise.txt")
}

func writeTestFile(t *testing.T, path, content string) {
	t.Helper()
	os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func readTestFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func runGit(t *testing.T, args ...string) string {
	t.Helper()
	git := exec.Command(testenv.RequireProgram(t, "git"), append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	git.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	output, err := git.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", args, err, output)
	}
	return string(output)
}

func TestSuiteInGitPassesAfterApplicationChange(t *testing.T) {
	useEmptyDirectory(t)
	runGit(t, "init", "--quiet", "repository")
	repository, _ := filepath.Abs("repository")
	t.Setenv("REPRISE_HOME", t.TempDir())
	t.Setenv("REPRISE_SECRET_PASSWORD", "") // --env sets it; this restores it afterwards
	t.Setenv("STAGING_PASSWORD", ledgerPassword)
	t.Chdir(repository)
	writeTestFile(t, ".gitignore", "*.reprise\n")
	writeTestFile(t, "tests/environments.yaml", `staging:
  target: '{{ env("STAGING_URL") }}'
  vars: {title: staging title}
  env: {REPRISE_SECRET_PASSWORD: '{{ env("STAGING_PASSWORD") }}'}
`)
	app, origin := startLedger(t, 1)
	for _, collection := range ledgerCollections {
		recordLedgerFlow(t, app, origin, collection)
	}
	// Two tests get scenarios with edits: another title and an assertion, and no DELETE.
	for _, collection := range []string{"orders", "payments"} {
		expectRun(t, 0, "script tests/"+collection)
		writeTestFile(t, "tests/"+collection+".yaml", readTestFile(t, "tests/"+collection+".yaml")+`
tags: [money]
vars: {title: local title}
changes:
  - {exchange: 2, set: {request/body/title: "{{ title }}"}}
  - {exchange: 3, rules: [{expect: at("response/body/title") == title}]}
  - {exchange: 4, skip: true}  # the audit needs it
`)
	}
	commit := func() {
		runGit(t, "add", "--all")
		runGit(t, "commit", "--quiet", "--message", "Update the tests")
	}
	// runCI runs the suite in a new clone, which has only the text forms, against a new deployment.
	runCI := func(version, status int, expected ...string) *ledgerApp {
		clone := t.TempDir()
		runGit(t, "clone", "--quiet", repository, clone)
		app, origin := startLedger(t, version)
		t.Setenv("STAGING_URL", origin)
		t.Chdir(clone)
		defer t.Chdir(repository)
		expectRun(t, status, "replay tests --env staging --think 0 --parallel 3 --junit results.xml --report results.html", expected...)
		var junit struct {
			Suites []struct{} `xml:"testsuite"`
		}
		if err := xml.Unmarshal([]byte(readTestFile(t, "results.xml")), &junit); err != nil || len(junit.Suites) != 10 {
			t.Errorf("the JUnit report has %d suites: %v", len(junit.Suites), err)
		}
		if page := readTestFile(t, "results.html"); strings.Count(page, "<details") != 10 || strings.Contains(page, ledgerPassword) {
			t.Errorf("the HTML report is\n%s", page)
		}
		return app
	}
	assertEditsApplied := func(app *ledgerApp) {
		if len(app.writes) != 18 || !slices.Contains(app.writes, "/orders staging title") || slices.Contains(app.writes, "DELETE /orders") {
			t.Errorf("the suite wrote %q", app.writes)
		}
	}
	commit()
	assertEditsApplied(runCI(1, 0, "PASSED: 10 of 10 tests passed"))

	runCI(2, 1, "8 of 10 tests passed", "tests/orders failed at step 2", "403")

	app, origin = startLedger(t, 2)
	recordLedgerFlow(t, app, origin, "orders")
	recordLedgerFlow(t, app, origin, "payments")
	commit()
	if app := runCI(2, 2, "2 invalid", "reprise update"); len(app.writes) != 16 {
		t.Errorf("a scenario ran with a changed recording: %q", app.writes)
	}

	expectRun(t, 0, "update tests/orders.yaml", "added      2 GET /form", "carried    5 DELETE /orders/{id}: skip")
	expectRun(t, 0, "update tests/payments.yaml tests/payments")
	commit()
	assertEditsApplied(runCI(2, 0, "PASSED: 10 of 10 tests passed"))
	expectRun(t, 0, "replay tests --env staging --think 0 --tag money --var title=other", "2 of 2 tests passed")
	history := runGit(t, "log", "--patch")
	if strings.Contains(history, ledgerPassword) || strings.Contains(history, "Binary files") || !strings.Contains(history, "+  - {exchange: 5, skip: true}  # the audit needs it") {
		t.Errorf("the history is\n%s", history)
	}
}

func TestSuiteSelectsTests(t *testing.T) {
	useEmptyDirectory(t)
	for path, content := range map[string]string{
		"tests/a.yaml": "tags: smoke\nrecording: a.reprise\nsetup: shared/seed.yaml", "tests/a.reprise.txt": "", "tests/a.baseline.yaml": "",
		"tests/api/b.reprise": "", "tests/api/b.reprise.txt": "", "tests/api/c.yml": "steps: [{request: 'http://localhost/'}]",
		"tests/broken.yaml": "recordng: [", "tests/broken.reprise": "", "tests/shared/seed.yaml": "recording: seed", "tests/shared/seed.reprise": "",
		"tests/mock.yaml": "rules: []", "tests/environments.yaml": "", "tests/.git/d.yaml": "", "tests/data.csv": "",
	} {
		writeTestFile(t, path, content)
	}
	for flags, expected := range map[string]string{
		"":                               "a.yaml api/b.reprise api/c.yml broken.yaml",
		"--only api":                     "api/b.reprise api/c.yml",
		"--only api/* --exclude c":       "api/b.reprise",
		"--tag SMOKE":                    "a.yaml broken.yaml",
		"tests/a.yaml --exclude api,b*n": "a.yaml",
	} {
		listing := filepath.ToSlash(expectRun(t, 0, "replay tests --list "+flags))
		if actual := strings.Join(strings.Fields(strings.ReplaceAll(listing, "tests/", "")), " "); actual != expected {
			t.Errorf("%q selects %s, expected %s", flags, actual, expected)
		}
	}
	os.Mkdir("empty", 0o700)
	for line, expected := range map[string]string{
		"replay tests --only none": "none of the 4 tests", "replay empty": "contains no scenario", "replay tests --parallel 0": "--parallel",
		"replay tests --users 2": "load test", "replay tests --env staging": `no environment "staging"`, "replay tests --var a": "NAME=VALUE",
	} {
		expectRun(t, 2, line, expected)
	}
}

func TestVarsReachLifecycleFiles(t *testing.T) {
	useEmptyDirectory(t)
	paths := make(chan string, 2)
	origin := nettest.ServeHTTP(t, nil, func(_ http.ResponseWriter, r *http.Request) { paths <- r.URL.Path })
	writeTestFile(t, "seed.yaml", "vars: {tenant: local}\nsteps: [{request: '"+origin+"/seed/{{ tenant }}'}]")
	writeTestFile(t, "a.yaml", "setup: seed.yaml\nsteps: [{request: '"+origin+"/{{ tenant }}'}]")
	expectRun(t, 0, "replay . --var tenant=acme", "1 of 1 tests passed")
	if actual := <-paths + " " + <-paths; actual != "/seed/acme /acme" {
		t.Error(actual)
	}
}

func TestSuiteTargetsMayBeUnusedButNotMisspelled(t *testing.T) {
	useEmptyDirectory(t)
	origin := nettest.ServeHTTP(t, nil, func(http.ResponseWriter, *http.Request) {})
	writeTestFile(t, "a.yaml", "steps: [{request: 'http://127.0.0.1:1/'}]")
	writeTestFile(t, "b.yaml", "steps: [{request: 'http://127.0.0.1:2/'}]")
	command := "replay a.yaml b.yaml --json --target http://127.0.0.1:1=" + origin
	var result struct {
		Passed bool
		Tests  []struct{ Name, Status string }
	}
	if err := json.Unmarshal([]byte(expectRun(t, 0, command+" --target http://127.0.0.1:2="+origin)), &result); err != nil || fmt.Sprint(result) != "{true [{a passed} {b passed}]}" {
		t.Errorf("%v, %v", result, err)
	}
	expectRun(t, 2, command+" --target http://127.0.0.1:3="+origin, "1 of 2 tests passed", "b could not be started")
}

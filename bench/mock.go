package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/session"
)

// A mockBench loads one server at a time with wrk.
type mockBench struct {
	*harness
	duration, warmJava time.Duration
	rounds             int
	jar                string
}

func newMockBenchmark(flags *flag.FlagSet) func(*harness) error {
	var b mockBench
	flags.DurationVar(&b.duration, "duration", 3*time.Second, "of each run")
	flags.IntVar(&b.rounds, "rounds", 3, "interleaved runs of each server; the median is reported")
	flags.DurationVar(&b.warmJava, "warm", time.Minute, "how much CPU time WireMock gets under load before it is measured")
	flags.StringVar(&b.jar, "wiremock", "", "its standalone `jar` (default: that of .ci/npm/wiremock); none skips it")
	only := flags.String("only", "", "run one `part`: plain, recording, stateful or rules")
	return func(r *harness) (err error) {
		if b.harness = r; findPeer("wrk") == "" {
			return errors.New("the mock's benchmark needs wrk")
		}
		jars, _ := filepath.Glob(cmp.Or(b.jar, ".ci/npm/wiremock/node_modules/wiremock/build/*.jar"))
		if b.jar = ""; len(jars) > 0 && findPeer("java") != "" {
			b.jar, _ = filepath.Abs(jars[0])
		} else {
			fmt.Fprintln(os.Stderr, "WireMock is skipped; get it with: npm install --prefix .ci/npm/wiremock")
		}
		for _, part := range []struct {
			name string
			run  func() error
		}{{"plain", b.comparePlain}, {"recording", b.compareRecordings}, {"stateful", b.compareStateful}, {"rules", b.compareRuleCounts}} {
			if err == nil && (*only == "" || *only == part.name) {
				err = part.run()
			}
		}
		return err
	}
}

// A workload is the requests that wrk sends sequentially, with # replaced by 1 to count.
type workload struct {
	method, path, body string
	count              int
	header             session.Header
	isHTTP2            bool
	expectedBody       string // a substring of the first response
}

// A measuredServer is a server under a workload.
type measuredServer struct {
	name, address string
	secureAddress string // for TLS, if it is not address
	*process
	workload
	warmUp    time.Duration // of CPU time
	companion *process      // another process whose CPU time is reported
}

var kilobyte = buildOrderJSON(strings.Repeat("0", 32))

func expandNumbers(count int, text string) (all []string) {
	for i := range count {
		all = append(all, strings.ReplaceAll(text, "#", strconv.Itoa(i+1)))
	}
	return all
}

func (b *mockBench) startRuleMock(name string, w workload, rule string, flags ...string) (c measuredServer, err error) {
	c = measuredServer{name: name, address: findFreeAddress(), workload: w}
	file := b.getPath(strings.ReplaceAll(c.address, ":", "-") + ".yaml")
	if err = os.WriteFile(file, []byte(strings.Join(expandNumbers(w.count, rule), "\n")), 0o600); err == nil {
		c.process, err = b.serve(measuredCore, c.address, b.reprise, append([]string{"mock", file, "--listen", c.address}, flags...)...)
	}
	return c, err
}

func (b *mockBench) startWireMock(w workload, stub string) (c measuredServer, err error) {
	c = measuredServer{name: "WireMock, journal off", address: findFreeAddress(), workload: w, warmUp: b.warmJava}
	host, port, _ := strings.Cut(c.address, ":")
	root := b.getPath("wiremock-" + port)
	if err = os.MkdirAll(filepath.Join(root, "mappings"), 0o700); err == nil {
		err = os.WriteFile(filepath.Join(root, "mappings", "all.json"), []byte(`{"mappings":[`+strings.Join(expandNumbers(w.count, stub), ",")+"]}"), 0o600)
	}
	if err == nil {
		c.process, err = b.serve(measuredCore, c.address, "java", "-jar", b.jar, "--root-dir", root, "--bind-address", host, "--port", port,
			"--no-request-journal", "--disable-request-logging", "--disable-banner")
	}
	return c, err
}

// A serverList contains servers, and the first error from starting one.
type serverList struct {
	all []measuredServer
	err error
}

func (l *serverList) add(c measuredServer, err error) {
	l.all, l.err = append(l.all, c), cmp.Or(l.err, err)
}

var plainRule = `- {request: {method: GET, path: /orders/#}, response: {json: '` + kilobyte + `'}}`

func (b *mockBench) comparePlain() error {
	var l serverList
	w := workload{method: "GET", path: "/orders/#", count: 100, expectedBody: kilobyte}
	if findPeer("nginx") != "" {
		n, err := b.startNginx(measuredCore)
		if err != nil {
			return err
		}
		l.add(measuredServer{name: "nginx, a constant", address: n.plain, process: n.process, workload: w}, nil)
	}
	if b.jar != "" {
		l.add(b.startWireMock(w, `{"request":{"method":"GET","url":"/orders/#"},"response":{"headers":{"Content-Type":"application/json"},"body":`+strconv.Quote(kilobyte)+`}}`))
	}
	l.add(b.startRuleMock("reprise", w, plainRule))
	return b.compare("100 stubs, 1 KB responses", l)
}

const (
	bankRequest  = `<request><function>query#</function><account>A-#</account></request>`
	bankResponse = `<response><account>%s</account><calls>%s</calls><note>%s</note></response>`
)

// compareStateful gives WireMock a scenario for each stub, because it has no state per key.
func (b *mockBench) compareStateful() error {
	var l serverList
	w := workload{method: "POST", path: "/gateway", body: bankRequest, count: 100, expectedBody: "<account>A-1</account>"}
	filler := strings.Repeat("filler ", 135)
	if b.jar != "" {
		l.add(b.startWireMock(w, `{"scenarioName":"s#","requiredScenarioState":"Started","newScenarioState":"Started",
			"request":{"method":"POST","url":"/gateway","bodyPatterns":[{"matchesXPath":"/request[function='query#']"}]},
			"response":{"transformers":["response-template"],"headers":{"Content-Type":"application/xml"},
			"body":`+strconv.Quote(fmt.Sprintf(bankResponse, "{{xPath request.body '/request/account/text()'}}", "1", filler))+`}}`))
	}
	rule := `- request: {method: POST, path: /gateway, xml: "<request><function>query#</function><account>{{ account }}</account></request>"}
  state: {key: "{{ account }}"}
  response: {xml: "` + fmt.Sprintf(bankResponse, "{{ account }}", "{{ state.calls }}", filler) + `"}`
	l.add(b.startRuleMock("reprise", w, rule))
	if findPeer("redis-server") != "" {
		address := findFreeAddress()
		host, port, _ := strings.Cut(address, ":")
		redis, err := b.serve(otherCores, address, "redis-server", "--bind", host, "--port", port, "--save", "")
		if err != nil {
			return err
		}
		defer redis.kill()
		c, err := b.startRuleMock("reprise, through Redis", w, rule, "--redis", address)
		c.companion = redis
		l.add(c, err)
	}
	return b.compare("100 stubs on one URL: an XML body match, a template and state per key", l)
}

func (b *mockBench) compareRuleCounts() error {
	var byPath, byBody serverList
	for _, count := range []int{100, 10_000} {
		name := fmt.Sprint(count, " rules")
		byPath.add(b.startRuleMock(name, workload{method: "GET", path: "/orders/#", count: count, expectedBody: kilobyte}, plainRule))
		byBody.add(b.startRuleMock(name, workload{method: "POST", path: "/gateway", body: bankRequest, count: count, expectedBody: kilobyte},
			`- {request: {method: POST, path: /gateway, xml: "<request><function>query#</function></request>"}, response: {json: '`+kilobyte+`'}}`))
	}
	return cmp.Or(b.compare("A URL for each rule, all requested round-robin", byPath), b.compare("One URL, and the function in an XML body", byBody))
}

func (b *mockBench) compare(title string, l serverList) error {
	if l.err != nil {
		return l.err
	}
	warmed := make([]string, len(l.all))
	for i, c := range l.all {
		defer c.kill()
		if err := c.checkResponse(b.ctx); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		for until := c.getCPUTime() + max(c.warmUp, 500*time.Millisecond); c.getCPUTime() < until; {
			if _, err := b.measureRate(c, max(time.Second, c.warmUp/6)); err != nil {
				return err
			}
		}
		warmed[i] = readProcStatus(c.Process.Pid, "VmRSS")
	}
	runs := make([][]rate, len(l.all))
	for range b.rounds {
		for i, c := range l.all {
			measured, err := b.measureRate(c, b.duration)
			if err != nil {
				return err
			}
			runs[i] = append(runs[i], measured)
		}
	}
	var rates []rate
	for i, c := range l.all {
		slices.SortFunc(runs[i], func(a, b rate) int { return cmp.Compare(a.perCPUSecond(), b.perCPUSecond()) })
		median := runs[i][len(runs[i])/2]
		median.note += fmt.Sprintf("memory %s, then %s", warmed[i], readProcStatus(c.Process.Pid, "VmRSS"))
		rates = append(rates, median)
	}
	return printRates(title+" (one core, 64 concurrent requests)", "requests", rates)
}

// checkResponse verifies that the server sends the response on which it is measured.
func (c *measuredServer) checkResponse(ctx context.Context) error {
	r, err := http.NewRequestWithContext(ctx, c.method, "http://"+c.address+expandNumbers(1, c.path)[0], strings.NewReader(expandNumbers(1, c.body)[0]))
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/xml")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(body), c.expectedBody) {
		err = fmt.Errorf("a wrong expectedBody: %.200s", body)
	}
	return err
}

const wrkScript = `local all, at = {}, 0
function init()
  for i = 1, %d do
    local body = (%q):gsub("#", i)
    all[i] = wrk.format(%q, ((%q):gsub("#", i)), {%s}, body ~= "" and body or nil)
  end
end
function request() at = (at + 37) %% #all; return all[at + 1] end`

var wrkCount = regexp.MustCompile(`(\d+) requests in`)

func (b *mockBench) runWrk(c measuredServer, duration time.Duration) (requestCount int, _ error) {
	headers := `["Content-Type"] = "application/xml"`
	if c.body == "" {
		headers = ""
	}
	for _, f := range c.header {
		headers += fmt.Sprintf("[%q] = %q, ", f.Name, f.Value)
	}
	if err := os.WriteFile(b.getPath("load.lua"), fmt.Appendf(nil, wrkScript, c.count, c.body, c.method, c.path, headers), 0o600); err != nil {
		return 0, err
	}
	output, err := exec.CommandContext(b.ctx, "taskset", "-c", otherCores.listCPUs(), "wrk", "-t1", "-c64", "--timeout", "60s",
		"-d", fmt.Sprintf("%.0fs", duration.Seconds()), "-s", b.getPath("load.lua"), "http://"+c.address).CombinedOutput()
	found := wrkCount.FindSubmatch(output)
	if err != nil || found == nil || strings.Contains(string(output), "Non-2xx") || strings.Contains(string(output), "Socket errors") {
		return 0, fmt.Errorf("wrk failed against %s:\n%s", c.name, output)
	}
	return strconv.Atoi(string(found[1]))
}

func (b *mockBench) measureRate(c measuredServer, duration time.Duration) (rate, error) {
	other, sendLoad := cmp.Or(c.companion, c.process), b.runWrk
	if c.isHTTP2 {
		sendLoad = b.sendHTTP2Load
	}
	before, otherBefore := c.getCPUTime(), other.getCPUTime()
	count, err := sendLoad(c, duration)
	if err != nil {
		return rate{}, err
	}
	measured := rate{name: c.name, count: count, cpu: c.getCPUTime() - before}
	measured.note = fmt.Sprintf("%.0f a second; ", float64(measured.count)/duration.Seconds())
	if c.companion != nil {
		measured.note += fmt.Sprintf("%.0f per CPU-second with Redis's own; ", float64(measured.count)/(measured.cpu+other.getCPUTime()-otherBefore).Seconds())
	}
	return measured, nil
}

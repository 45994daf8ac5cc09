package cmd_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/cmd/internal/demo"
	"github.com/reprise/reprise/internal/nettest"
)

// TestGuides runs the README and each guide in an empty directory.
//
// In a console block, a line that starts with "$ " is a command, and the lines after it must
// occur in its output in that order. There, a number or UUID matches any other, and "…"
// matches any text. The exit status must be 0 unless the next command is "echo $?". Another
// block whose first line is "# FILE" is written to that file.
//
// The hosts shop.test, staging.shop.test and broken.shop.test are demo shops on loopback.
// "record --browser" records the demo purchase, and a load test is shortened.
func TestGuides(t *testing.T) {
	pages, _ := filepath.Glob("../docs/guides/*.md")
	if len(pages) == 0 {
		t.Fatal("found no guides")
	}
	for _, page := range append(pages, "../README.md") {
		text := strings.ReplaceAll(readTestFile(t, page), "\\\n", " ")
		t.Run(filepath.Base(page), func(t *testing.T) {
			g := newGuideRunner(t)
			for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
				if file := fileComment.FindStringSubmatch(block[2]); file != nil {
					writeTestFile(t, file[1], g.toLoopback.Replace(block[2][len(file[0]):]))
				} else if block[1] == "console" {
					g.runTranscript(block[2])
				}
			}
		})
	}
}

var (
	fencedBlock  = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	fileComment  = regexp.MustCompile(`^# (\S+\.\w+)\n`)
	shellWord    = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)
	variableText = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|\d[\d,.]*\d|\d`)
	assignment   = regexp.MustCompile(`^\w+=`)
	// shortLoadFlags bound the load that a guide generates.
	shortLoadFlags = map[string]string{"--users": "3", "--rate": "5", "--duration": "1s", "--ramp": "200ms"}
)

type guideRunner struct {
	t                        *testing.T
	ca                       *certs.CA
	toLoopback, fromLoopback *strings.Replacer
	lastStatus               int
}

func newGuideRunner(t *testing.T) *guideRunner {
	useEmptyDirectory(t)
	t.Setenv("REPRISE_SECRET_PASSWORD", "") // restores it after --env has set it
	os.Unsetenv("REPRISE_SECRET_PASSWORD")
	ca, err := certs.Default()
	if err != nil {
		t.Fatal(err)
	}
	g := &guideRunner{t: t, ca: ca}
	var forward, backward []string
	for host, shop := range map[string]http.Handler{
		"shop.test":         demo.NewShop(demo.Password, 1),
		"staging.shop.test": demo.NewShop(demo.Password, 700),
		"broken.shop.test":  leaveOrdersOpen(demo.NewShop(demo.Password, 700)),
	} {
		origin := nettest.ServeHTTP(t, nettest.NewTLSConfig(ca, "http/1.1"), shop.ServeHTTP)
		forward, backward = append(forward, "https://"+host, origin), append(backward, origin, "https://"+host)
	}
	g.toLoopback, g.fromLoopback = strings.NewReplacer(forward...), strings.NewReplacer(backward...)
	return g
}

// leaveOrdersOpen adds a regression to a shop: a payment has no effect on the order.
func leaveOrdersOpen(shop http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/pay") {
			shop.ServeHTTP(w, r)
			return
		}
		response := httptest.NewRecorder()
		shop.ServeHTTP(response, r)
		w.Header().Set("Content-Type", response.Header().Get("Content-Type"))
		w.WriteHeader(response.Code)
		io.WriteString(w, strings.Replace(response.Body.String(), `"paid"`, `"open"`, 1))
	}
}

func (g *guideRunner) runTranscript(transcript string) {
	commands := strings.Split("\n"+transcript, "\n$ ")[1:]
	for i, command := range commands {
		line, expected, _ := strings.Cut(command, "\n")
		output := g.fromLoopback.Replace(g.runCommand(line))
		checksStatus := i+1 < len(commands) && strings.HasPrefix(commands[i+1], "echo $?")
		if line == "echo $?" && strings.TrimSpace(expected) != output || line != "echo $?" && g.lastStatus != 0 && !checksStatus {
			g.t.Fatalf("%s: exit status %d\n%s", line, g.lastStatus, output)
		}
		remaining := strings.Split(output, "\n")
		for expectedLine := range strings.Lines(expected) {
			if strings.TrimSpace(expectedLine) == "" {
				continue
			}
			pattern := regexp.MustCompile("^" + regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(normalizeLine(expectedLine)), ".*") + "$")
			index := slices.IndexFunc(remaining, func(actual string) bool { return pattern.MatchString(normalizeLine(actual)) })
			if index < 0 {
				g.t.Fatalf("%s does not print\n%s\nbut\n%s", line, expectedLine, output)
			}
			remaining = remaining[index+1:]
		}
	}
}

func normalizeLine(line string) string {
	return variableText.ReplaceAllString(strings.Join(strings.Fields(line), " "), "0")
}

// runCommand returns the output of a command line, and sets lastStatus.
func (g *guideRunner) runCommand(line string) string {
	words := shellWord.FindAllString(g.toLoopback.Replace(line), -1)
	if comment := slices.Index(words, "#"); comment >= 0 {
		words = words[:comment]
	}
	for i, word := range words {
		words[i] = strings.Trim(word, `'"`)
	}
	for len(words) > 0 && (words[0] == "export" || assignment.MatchString(words[0])) {
		if name, value, ok := strings.Cut(words[0], "="); ok {
			g.t.Setenv(name, strings.Trim(value, `'"`))
		}
		words = words[1:]
	}
	var output string
	var err error
	switch strings.Join(words[:min(len(words), 1)], "") {
	case "":
	case "echo":
		return fmt.Sprint(g.lastStatus)
	case "reprise":
		return g.runReprise(words[1:])
	case "mkdir":
		err = os.Mkdir(words[1], 0o700)
	case "rm":
		err = os.Remove(words[1])
	case "cat":
		output = readTestFile(g.t, words[1])
	default:
		err = fmt.Errorf("the test cannot run %s; use a sh block for it", words[0])
	}
	if err != nil {
		g.t.Fatal(err)
	}
	g.lastStatus = 0
	return output
}

func (g *guideRunner) runReprise(args []string) string {
	g.lastStatus = 0
	switch browser := slices.Index(args, "--browser"); {
	case args[0] == "record" && browser >= 0:
		origin, caFile := args[browser+1], filepath.Join(g.t.TempDir(), "origin.cer")
		writeTestFile(g.t, caFile, string(g.ca.Certificate().Certificate[0]))
		address, stop := startCommand(g.t, strings.Join(slices.Replace(args, browser, browser+2, "--listen", "0", "--upstream-ca", caFile), " "))
		if err := demo.RunPurchase(g.t.Context(), nettest.NewClient(g.t, address, g.ca).Transport, origin); err != nil {
			g.t.Fatal(err)
		}
		return stop()
	case args[0] == "mock" || args[0] == "ui":
		extra := map[string]string{"mock": " --listen 0", "ui": " --listen 0 --no-open"}[args[0]]
		_, stop := startCommand(g.t, strings.Join(args, " ")+extra)
		return stop()
	}
	for i, arg := range args[:len(args)-1] {
		if value, ok := shortLoadFlags[arg]; ok {
			args[i+1] = value
		}
	}
	var output screen
	var redirected bytes.Buffer
	var stdout io.Writer = &output
	if last := len(args) - 1; last > 0 && args[last-1] == ">" {
		file := args[last]
		args, stdout = args[:last-1], &redirected
		defer func() { writeTestFile(g.t, file, redirected.String()) }()
	}
	g.lastStatus = cmd.Run(g.t.Context(), args, strings.NewReader(""), stdout, &output)
	return output.String()
}

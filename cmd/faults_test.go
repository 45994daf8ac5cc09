package cmd_test

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/internal/traffic"
	"github.com/reprise/reprise/session"
)

// useEmptyDirectory gives a test its own working directory and REPRISE_HOME.
func useEmptyDirectory(t testing.TB) {
	t.Chdir(t.TempDir())
	t.Setenv("REPRISE_HOME", t.TempDir())
}

// expectUsageError runs a command that must exit with status 2 and print expected. It is interrupted if it starts to serve instead.
func expectUsageError(t *testing.T, line, expected string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), commandTimeout)
	defer cancel()
	var output screen
	if status := cmd.Run(ctx, strings.Fields(line), strings.NewReader(""), io.Discard, &output); status != 2 || !strings.Contains(output.String(), expected) {
		t.Errorf("%s: exit %d, expected output that contains %q:\n%s", line, status, expected, output.String())
	}
}

func TestUnusableFilesAreRejectedByEveryCommand(t *testing.T) {
	useEmptyDirectory(t)
	saveSession(t, "intact", newShopSession("http://"+findFreeAddress(t)))
	intact, err := os.ReadFile("intact.reprise")
	if err != nil {
		t.Fatal(err)
	}
	random := make([]byte, 1<<16)
	rand.NewChaCha8([32]byte{}).Read(random)
	for name, data := range map[string][]byte{
		"empty": nil, "text": []byte("<html>not found</html>"), "random": random,
		"header-only": intact[:100], "truncated": intact[:2*os.Getpagesize()+100],
		"corrupted": bytes.ReplaceAll(intact, []byte("Content-Type"), []byte("Content-Typd")),
	} {
		os.WriteFile(name+".reprise", data, 0o600)
		for _, line := range []string{
			"show NAME", "show NAME 1", "search NAME x", "diff NAME intact", "replay NAME", "script NAME", "mock NAME --listen 0",
			"export NAME --har out.har", "export NAME --html out.html", "export NAME --session out", "codecs check NAME",
		} {
			expectUsageError(t, strings.ReplaceAll(line, "NAME", name), name)
		}
		expectUsageError(t, "import "+name+".reprise out", name)
		if after, _ := os.ReadFile(name + ".reprise"); !bytes.Equal(after, data) {
			t.Errorf("%s was changed", name)
		}
	}
	expectRun(t, 2, "list", "intact", "random.reprise is not a Reprise session")
	if entries, _ := os.ReadDir("."); len(entries) != 7 {
		t.Errorf("unexpected files: %v", entries)
	}
}

func TestReadOnlyDirectory(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a directory's mode does not prevent writes")
	}
	useEmptyDirectory(t)
	saveSession(t, "visit", newShopSession("http://"+findFreeAddress(t)))
	expectRun(t, 0, "export visit --har visit.har")
	directory := "locked"
	os.Mkdir(directory, 0o500)
	if os.Geteuid() == 0 {
		if runtime.GOOS != "linux" {
			t.Skip("root may write anywhere")
		}
		directory = "/proc" // rejects new files, even from root
	}
	for _, line := range []string{
		"record OUT --listen 0", "import visit.har OUT", "script visit --output OUT.yaml",
		"export visit --har OUT.har", "export visit --html OUT.html", "export visit --session OUT",
		"replay visit --junit OUT.xml", "replay visit --report OUT.html",
	} {
		expectUsageError(t, strings.ReplaceAll(line, "OUT", directory+"/out"), directory)
	}
}

func TestPortInUse(t *testing.T) {
	useEmptyDirectory(t)
	usedAddress := nettest.Listen(t).Addr().String()
	for _, line := range []string{"record new --listen ", "mock --listen ", "ui --no-open --listen "} {
		expectUsageError(t, line+usedAddress, usedAddress)
	}
	if entries, _ := os.ReadDir("."); len(entries) != 0 {
		t.Errorf("unexpected files: %v", entries)
	}
}

func TestTwoRecordersOnOneName(t *testing.T) {
	useEmptyDirectory(t)
	_, stop := startCommand(t, "record visit --listen 0")
	expectUsageError(t, "record visit --listen 0", "visit")
	expectRun(t, 0, "mark visit unharmed")
	stop()
	expectRun(t, 0, "show visit", "unharmed")
}

func TestInterruptEndsAWaitForInput(t *testing.T) {
	useEmptyDirectory(t)
	for _, line := range []string{"import - new", "decode", "encode"} {
		stdin, stdinWriter := io.Pipe()
		ctx, interrupt := context.WithCancel(t.Context())
		go func() {
			io.WriteString(stdinWriter, "{")
			interrupt()
		}()
		var output strings.Builder
		if status := cmd.Run(ctx, strings.Fields(line), stdin, io.Discard, &output); status != 2 || !strings.Contains(output.String(), "interrupted") {
			t.Errorf("%s: exit %d, %s", line, status, &output)
		}
		stdinWriter.Close()
	}
	if entries, _ := os.ReadDir("."); len(entries) != 0 {
		t.Errorf("unexpected files: %v", entries)
	}
}

func TestUnsplitEventStreamRoundTripsThroughHAR(t *testing.T) {
	useEmptyDirectory(t)
	x := traffic.Stream(session.SSE, "<data: 1\n\n")
	x.Response.Body = session.NewBody([]byte("data: the rest"))
	saveSession(t, "visit", traffic.Session(x))
	expectRun(t, 0, "export visit --har visit.har")
	expectRun(t, 0, "import visit.har again")
	expectRun(t, 0, "show again 1 --body response", "data: the rest")
}

package cmd_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/internal/testenv"
)

// serveMock runs the command until the test ends, and returns its URL.
func serveMock(t *testing.T, args ...string) string {
	ctx, stop := context.WithCancel(t.Context())
	progress, stderr := io.Pipe()
	status := make(chan int)
	go func() {
		code := cmd.Run(ctx, append([]string{"mock", "--listen", "0"}, args...), nil, io.Discard, stderr)
		stderr.Close()
		status <- code
	}()
	t.Cleanup(func() {
		if stop(); <-status != 0 {
			t.Error("the mock did not end cleanly")
		}
	})
	banner, _ := bufio.NewReader(progress).ReadString('\n')
	go io.Copy(io.Discard, progress)
	url := regexp.MustCompile(`http://[\d.:]+`).FindString(banner)
	if url == "" {
		t.Fatal(banner)
	}
	return url
}

func TestMockCallsPluginIfNoRuleMatches(t *testing.T) {
	t.Setenv("REPRISE_HOME", t.TempDir())
	testenv.RequireProgram(t, "python3")
	url := serveMock(t, "../examples/mock/payment.yaml", "--plugin", "python3 ../examples/deflate/deflate.py")
	for _, step := range [][3]string{
		{"GET", "/payments/1", "processing"}, {"POST", "/tickets", "1"}, {"POST", "/tickets", "2"},
		{"GET", "/__admin/state", `"last": "2"`}, {"GET", "/payment/1", `nearest is rule "query a payment"`},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), step[0], url+step[1], nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		if response.Body.Close(); !strings.Contains(string(body), step[2]) {
			t.Errorf("%s: got %s", step, body)
		}
	}
}

func TestMockRejectsInvalidArguments(t *testing.T) {
	t.Setenv("REPRISE_HOME", t.TempDir())
	for expected, args := range map[string][]string{
		"--allow-remote":        {"--listen", ":0"},
		"no mappings directory": {t.TempDir()},
		"absent.yaml":           {"absent.yaml"},
		"invalid Redis URL":     {"--redis", "http://user:s3cret@127.0.0.1:1"},
	} {
		var stderr strings.Builder
		status := cmd.Run(t.Context(), append([]string{"mock"}, args...), nil, io.Discard, &stderr)
		if status != 2 || !strings.Contains(stderr.String(), expected) || strings.Contains(stderr.String(), "s3cret") {
			t.Errorf("%v: status %d, %s", args, status, &stderr)
		}
	}
}

package cmd_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/reprise/reprise/cmd"
)

func TestUIPrintsAnAuthenticatedURL(t *testing.T) {
	t.Setenv("REPRISE_HOME", t.TempDir())
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printed, stdout := io.Pipe()
	status, args := make(chan int), []string{"ui", t.TempDir(), "--no-open"}
	go func() {
		code := cmd.Run(ctx, args, nil, stdout, io.Discard)
		stdout.Close()
		status <- code
	}()
	line, _ := bufio.NewReader(printed).ReadString('\n')
	address, token, _ := strings.Cut(strings.TrimSpace(line), "#token=")

	for _, call := range [][3]string{{"demo", "{}", "demo"}, {"rows", `{"session":"demo","limit":9}`, "POST /login"}} {
		request, _ := http.NewRequest(http.MethodPost, address+"api/"+call[0], strings.NewReader(call[1]))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode != http.StatusOK || !strings.Contains(string(body), call[2]) {
			t.Errorf("%s: %s %s", call[0], response.Status, body)
		}
	}
	stop()
	if code := <-status; code != 0 {
		t.Errorf("it ended with %d", code)
	}
}

package cmd_test

import (
	"bufio"
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/cmd"
	"github.com/reprise/reprise/internal/testenv"
)

func TestTokenInASerializedObjectIsCorrelated(t *testing.T) {
	testenv.RequireProgram(t, "javac")
	java, dir := testenv.RequireProgram(t, "java"), t.TempDir()
	t.Setenv("REPRISE_HOME", dir)
	const source = "testdata/TokenService.java"

	server := exec.Command(java, source)
	input, _ := server.StdinPipe()
	output, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	defer server.Wait()
	defer input.Close()
	printed := bufio.NewScanner(output)
	if !printed.Scan() {
		t.Fatal("the server did not start")
	}

	name := filepath.Join(dir, "orders")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	progress, console := io.Pipe()
	recorded := make(chan int, 1)
	go func() {
		defer console.Close()
		args := []string{"record", name, "--listen", "127.0.0.1:0", "--reverse", printed.Text()}
		recorded <- cmd.Run(ctx, args, strings.NewReader(""), io.Discard, console)
	}()
	greeting, _ := bufio.NewReader(progress).ReadString('\n')
	go io.Copy(io.Discard, progress)
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(greeting)
	if address == "" {
		t.Fatalf("record printed %q", greeting)
	}
	if out, err := exec.Command(java, source, "http://"+address).CombinedOutput(); err != nil {
		t.Fatalf("the client: %v\n%s", err, out)
	}
	stop()
	if status := <-recorded; status != 0 {
		t.Fatalf("record ends with status %d", status)
	}

	var report strings.Builder
	if status := cmd.Run(t.Context(), []string{"replay", name, "--think", "0"}, strings.NewReader(""), &report, &report); status != 0 {
		t.Fatalf("replay ends with status %d:\n%s", status, &report)
	}
	input.Close()
	var accepted []string
	for printed.Scan() {
		accepted = append(accepted, printed.Text())
	}
	if len(accepted) != 2 || accepted[0] == accepted[1] {
		t.Errorf("the server accepted the tokens %q, expected the recorded one and a new one:\n%s", accepted, &report)
	}
}

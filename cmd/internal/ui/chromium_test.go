package ui

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
)

// A scriptRunner is testdata/runner.mjs, which runs one script at a time in one Chromium.
type scriptRunner struct {
	mu      sync.Mutex
	process *exec.Cmd // nil until the first script
	input   io.WriteCloser
	replies *json.Decoder
}

var sharedRunner scriptRunner

func TestMain(m *testing.M) {
	m.Run()
	if sharedRunner.process != nil {
		sharedRunner.input.Close()
		sharedRunner.process.Wait()
	}
}

func (r *scriptRunner) startProcess(t testing.TB) {
	process := exec.Command("node", "testdata/runner.mjs", testenv.RequireProgram(t, "chromium"))
	process.Env, process.Stderr = append(os.Environ(), "NODE_PATH="+testenv.RequireNodeModules(t, "ui")), os.Stderr
	input, _ := process.StdinPipe()
	output, _ := process.StdoutPipe()
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	r.process, r.input, r.replies = process, input, json.NewDecoder(output)
}

// runBrowserScript runs a script of testdata, and returns the measurements that it exports by name.
// The first of args is the URL of a workbench.
func runBrowserScript(t testing.TB, script string, args ...string) map[string]float64 {
	t.Helper()
	r := &sharedRunner
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.process == nil {
		r.startProcess(t)
	}
	var reply struct {
		Result map[string]float64
		Error  string
	}
	json.NewEncoder(r.input).Encode(map[string]any{"script": script, "args": args})
	if err := r.replies.Decode(&reply); err != nil {
		t.Fatalf("the script runner has exited: %v", err)
	}
	if reply.Error != "" {
		t.Fatal(reply.Error)
	}
	return reply.Result
}
